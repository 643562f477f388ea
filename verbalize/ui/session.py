"""The project that a browser session has open, and how its edits are saved."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import streamlit as st
from streamlit.runtime.scriptrunner import add_script_run_ctx, get_script_run_ctx

from verbalize.common.errors import VerbalizeError, translate_errors
from verbalize.common.markdown import escape_markdown
from verbalize.common.progress import Progress, Step
from verbalize.services.codebook import validate_config
from verbalize.training.config import ClassifierConfig
from verbalize.workspace.history import save_config
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState


def load_project_state() -> ProjectState | None:
    """Load the project that the URL names, so that reload, Back and a copied link all show the same one."""
    project_id = st.query_params.get("project", "")
    if project_id != st.session_state.get("project_id"):
        creation_id = st.session_state.get("creation_id")
        st.session_state.clear()
        st.session_state.update(project_id=project_id, creation_id=creation_id)
    st.session_state.project_state = None
    if project := Project.find(project_id):
        st.session_state.project_state = state = ProjectState.load(project)
        st.session_state.expected_revision = state.revision.number
    return st.session_state.project_state


def get_project_state() -> ProjectState:
    """Return the state that is on screen. With no project open, the page ends here."""
    return st.session_state.project_state or stop_with_link(
        "No project is open.", "pages/start.py", "Open or create one"
    )


def get_annotator() -> str:
    """Return the signed-in user, or else the name that this session has given. It is empty for a lone user."""
    return str(st.user.get("email") or st.session_state.get("annotator", ""))


def open_project(project: Project, page_name: str) -> NoReturn:
    st.switch_page(f"pages/{page_name}.py", query_params={"project": project.id})


def render_page_link(page: Any, label: str | None = None, icon: str | None = None) -> None:
    """Link to a page of the open project. Streamlit's own navigation would drop the project from the URL."""
    project_id = st.session_state.get("project_id")
    st.page_link(page, label=label, icon=icon, query_params={"project": project_id} if project_id else None)


def render_link_card(reason: str, page: str, action: str) -> None:
    with st.container(border=True):
        st.write(reason)
        render_page_link(page, action, ":material/arrow_forward:")


def stop_with_link(reason: str, page: str, action: str) -> NoReturn:
    render_link_card(reason, page, action)
    st.stop()


def save_edit(change: str, edit: Callable[[ClassifierConfig], ClassifierConfig]) -> None:
    """Apply `edit` to the configuration that this session last saw, validate the result, and save it."""
    state = ProjectState.load(get_project_state().project)
    if (config := edit(state.config)) != state.config:
        with show_progress() as progress:
            validate_config(config, state.config, progress)
        st.session_state.expected_revision = save_config(
            state.project, config, change, expected_revision=st.session_state.expected_revision
        )


def make_callback(action: Callable[..., object], *arguments: Any, **options: Any) -> Callable[[], None]:
    """Bind a widget's action to its arguments now. Callbacks run before the page, so an error is kept for it."""
    return partial(_run_callback, partial(action, *arguments, **options))


def bind_widget[Value](key: str, value: Value, save: Callable[[Value], object]) -> dict[str, Any]:
    """Return the arguments of a widget that shows a stored `value` and calls `save` with each new one.

    The key is stable, so the widget keeps its focus and any text being typed while other edits are saved.
    """
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    return {"key": key, "on_change": make_callback(lambda: save(st.session_state[key]))}


def bind_config_field(config: ClassifierConfig, field_name: str, change: str) -> dict[str, Any]:
    def save_field(value: object) -> None:
        save_edit(change, lambda current: replace(current, **{field_name: value}))  # type: ignore[arg-type]

    return bind_widget(f"config-{field_name}", getattr(config, field_name), save_field)


def make_revision_key(*parts: object) -> str:
    """Return a key that resets its widget when the configuration changes or an edit is refused."""
    return "-".join(map(str, (*parts, st.session_state.expected_revision, st.session_state.get("error_count", 0))))


def queue_toast(message: str, icon: str = ":material/info:") -> None:
    st.session_state.setdefault("toasts", []).append((message, icon))


def render_toasts() -> None:
    for message, icon in st.session_state.pop("toasts", ()):
        st.toast(escape_markdown(message), icon=icon, duration="long")


@contextmanager
def display_errors() -> Iterator[None]:
    """Show an error in place, and continue with the page."""
    try:
        with translate_errors():
            yield
    except VerbalizeError as error:
        st.error(escape_markdown(error), icon=":material/error:")


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a progress callback whose bar appears only if it is called, as during a download."""
    script_context = get_script_run_ctx()
    placeholder, last_update = None, None

    def update_bar(step: Step) -> None:
        nonlocal placeholder, last_update
        add_script_run_ctx(threading.current_thread(), script_context)  # Downloads report from their own threads.
        percent = min(100, 100 * step.done // max(1, step.total))
        if last_update != (step.stage, percent):
            placeholder, last_update = placeholder or st.empty(), (step.stage, percent)
            placeholder.progress(percent, escape_markdown(step.stage))

    try:
        yield update_bar
    finally:
        if placeholder:
            placeholder.empty()


def _run_callback(action: Callable[[], object]) -> None:
    with _defer_reruns():
        try:
            with translate_errors():
                action()
        except VerbalizeError as error:
            queue_toast(str(error), ":material/error:")
            st.session_state.error_count = st.session_state.get("error_count", 0) + 1


@contextmanager
def _defer_reruns() -> Iterator[None]:
    """Streamlit aborts a callback when the next click arrives, which loses its edit, and has no public way not to."""
    script_context: Any = get_script_run_ctx()
    runner = script_context.session_state._yield_callback.__self__
    was_executing, runner._execing = runner._execing, False
    try:
        yield
    finally:
        runner._execing = was_executing
