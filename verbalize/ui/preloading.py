"""Importing torch and Transformers in a thread while the analyst reads the first page."""

import threading
from importlib import import_module

import streamlit as st

_MODULE_NAMES = ("verbalize.services.suggestions", "verbalize.workspace.tasks", "altair", "scipy.stats")
_thread = threading.Thread(target=lambda: list(map(import_module, _MODULE_NAMES)), daemon=True)
_start_lock = threading.Lock()


def start_preloading() -> None:
    with _start_lock:
        if _thread.ident is None:
            _thread.start()


def wait_for_preloading() -> None:
    """Transformers cannot be imported by two threads at once."""
    start_preloading()
    if _thread.is_alive():
        with st.spinner("Getting ready…"):
            _thread.join()
