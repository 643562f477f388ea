"""Tabs that render only the open one."""

from collections.abc import Callable, Mapping

import streamlit as st


def render_tabs(key: str, renderers: Mapping[str, Callable[[], object]]) -> None:
    for tab, render in zip(st.tabs(list(renderers), key=key, on_change="rerun"), renderers.values(), strict=True):
        if tab.open:
            with tab:
                render()
