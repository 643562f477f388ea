"""Who is labelling. A signed-in user is known, and a lone user is never asked."""

import streamlit as st

from verbalize.ui import session
from verbalize.workspace.annotators import UNNAMED, list_annotators
from verbalize.workspace.project import Project, validate_name


def is_chosen() -> bool:
    return bool(session.get_annotator()) or "annotator" in st.session_state


def render_sidebar_selector(project: Project) -> None:
    if not st.user.get("email") and (is_chosen() or any(list_annotators(project))):
        render_selector(project, "Labelling as")


def require_annotator(project: Project) -> None:
    """Once the project has a named annotator, the page ends here until this session says whose labels it gives."""
    if not is_chosen() and any(list_annotators(project)):
        render_selector(project, "Several people label in this project. Who are you?")
        st.stop()


def render_selector(project: Project, label: str) -> None:
    current = (session.get_annotator() or UNNAMED) if is_chosen() else None
    names = list(dict.fromkeys([*(name or UNNAMED for name in list_annotators(project)), *filter(None, [current])]))

    def choose_name(name: str | None) -> None:
        if name is None:
            st.session_state.pop("annotator", None)
            return
        # Otherwise "ann" could give a second opinion on the labels of "Ann".
        name = validate_name(name)
        name = next((known for known in names if known.casefold() == name.casefold()), name)
        st.session_state.annotator = "" if name == UNNAMED else name

    binding = session.bind_widget(f"annotator-{label}", current, choose_name)
    st.selectbox(label, names, None, placeholder="Type your name", accept_new_options=True, width=360, **binding)
