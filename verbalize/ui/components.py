"""Custom components, whose scripts and styles are the files in `frontend/`."""

from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import streamlit as st

from verbalize.common.errors import VerbalizeError, translate_errors
from verbalize.ui import session

type Event = Mapping[str, Any]


def render_page_style(name: str) -> None:
    st.html(f"<style>{_read_asset(f'{name}.css')}</style>")


def render_selectable(name: str, key: str, data: Mapping[str, Any], on_open: Callable[[str], object]) -> None:
    """Render a component that reports the id of a clicked item."""

    def open_item() -> None:
        if item_id := st.session_state[key]["opened"]:
            on_open(item_id)

    _register_component(name)(key=key, data=data, on_opened_change=session.make_callback(open_item))


def render_editor(name: str, key: str, data: Mapping[str, Any], handle_event: Callable[[Event], object]) -> None:
    """Render a component that queues events, and sends each again until `results` in its data acknowledges it.

    Streamlit merges the reruns of quick successive clicks, and keeps only a widget's last value.
    """
    # By event id, the error message, or "" for an event that succeeded.
    results: dict[str, str] = st.session_state.setdefault(f"{key}-results", {})

    def handle_batch() -> None:
        previous_results = results.copy()
        results.clear()
        for event in st.session_state[key]["events"] or ():
            is_handled = event["id"] in previous_results
            results[event["id"]] = previous_results[event["id"]] if is_handled else _capture_error(handle_event, event)

    callback = session.make_callback(handle_batch)
    _register_component(name)(key=key, data={**data, "results": results}, on_events_change=callback)


def _capture_error(handle_event: Callable[[Event], object], event: Event) -> str:
    try:
        with translate_errors():
            handle_event(event)
    except VerbalizeError as error:
        return str(error)
    return ""


@cache
def _register_component(name: str) -> Callable[..., Any]:
    script, style = (_read_asset(f"common.{suffix}") + _read_asset(f"{name}.{suffix}") for suffix in ("js", "css"))
    return st.components.v2.component(name, js=script, css=style)


def _read_asset(file_name: str) -> str:
    return (files(__package__) / "frontend" / file_name).read_text("utf-8")
