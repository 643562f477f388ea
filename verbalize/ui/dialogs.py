"""Modal dialogs. Each is bound to one item when it opens, and closes once its action has run."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.ui import session


@dataclass(frozen=True)
class Confirmation:
    title: str
    paragraphs: Sequence[str]
    """Plain text. Empty strings are omitted."""
    button_label: str
    action: Callable[[], object] | None = None
    """None for a dialog whose body has its own buttons."""
    render_body: Callable[[], None] | None = None
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


def render_confirm_button(
    label: str, key: str, build_confirmation: Callable[[], Confirmation], *, disabled: bool = False
) -> None:
    """Render a button that opens a confirmation, which is built on click because counting labels takes time."""

    def open_dialog() -> None:
        st.session_state.confirmation = build_confirmation()

    st.button(label, key=key, on_click=session.make_callback(open_dialog), disabled=disabled)


def render_rename_button(key: str, name: str, rename: Callable[[str], None]) -> None:
    def save_name() -> None:
        rename(st.session_state[f"{key}-name"])
        st.session_state[key] = False

    with st.popover("Rename", key=key, on_change="rerun"), st.form(f"{key}-form", border=False):
        st.text_input("Name", name, key=f"{key}-name", width=300)
        st.form_submit_button("Save the name", on_click=session.make_callback(save_name))


def render_open_dialog() -> None:
    """Called on every rerun, so that a job that ends meanwhile does not close the dialog."""
    if confirmation := st.session_state.get("confirmation"):
        dialog = st.dialog(
            escape_markdown(confirmation.title),
            width="large" if confirmation.render_body else "small",
            on_dismiss=session.make_callback(_close_dialog),
        )
        dialog(_render_confirmation)(confirmation)


def _render_confirmation(confirmation: Confirmation) -> None:
    for paragraph in filter(None, confirmation.paragraphs):
        st.write(escape_markdown(paragraph))
    if confirmation.render_body:
        with st.container(), session.display_errors():
            confirmation.render_body()
    with st.container(horizontal=True):
        is_confirmed = st.button(confirmation.button_label, type="primary", key=f"confirm-{confirmation.key}")
        is_cancelled = confirmation.action and st.button("Cancel", key=f"cancel-{confirmation.key}")
    if is_confirmed or is_cancelled:
        if st.session_state.pop("confirmation", None) and is_confirmed and confirmation.action:
            session.make_callback(confirmation.action)()
        st.rerun()


def _close_dialog() -> None:
    st.session_state.pop("confirmation", None)
