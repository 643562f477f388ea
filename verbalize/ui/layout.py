"""What surrounds every page: navigation, the project, its active jobs, the next step, and messages."""

from collections.abc import Sequence

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from verbalize.common.markdown import escape_markdown
from verbalize.evaluation.summary import summarize_report
from verbalize.ui import annotator_selector, dialogs, job_cards, preloading, session
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.runs import Run
from verbalize.workspace.scheduling import schedule_encoding


def render_app(pages: Sequence[StreamlitPage]) -> None:
    page, state = st.navigation(pages, position="hidden"), None
    # Always present, so that a message does not shift the page's widgets, which would reset them.
    with st.container():
        session.render_toasts()
        with session.display_errors():
            state = session.load_project_state()
        with st.sidebar, st.container(key="navigation"):
            for link_target in pages:
                session.render_page_link(link_target)
        if state:
            with session.display_errors():
                schedule_encoding(state)
            if page.url_path:
                preloading.wait_for_preloading()
            with st.sidebar, session.display_errors():
                _render_sidebar(state)
        if st.user.get("is_logged_in"):
            st.sidebar.button("Sign out", on_click=st.logout, type="tertiary")
        dialogs.render_open_dialog()
    with session.display_errors():
        if page.url_path:
            st.title(page.title, anchor=False)
            session.get_project_state()
        page.run()
    preloading.start_preloading()


def _render_sidebar(state: ProjectState) -> None:
    corpus = state.corpus
    st.subheader(escape_markdown(state.name), anchor=False)
    st.caption(
        f"{len(state.config.classes)} classes · {len(corpus.labelled):,} labelled · "
        f"{len(corpus.unlabelled):,} unlabelled"
    )
    with st.container():
        annotator_selector.render_sidebar_selector(state.project)
    job_cards.render_active_jobs(state.project)
    page_name, label = select_next_step(state)
    session.render_page_link(f"pages/{page_name}.py", f"Next: {label}", ":material/arrow_forward:")


def select_next_step(state: ProjectState) -> tuple[str, str]:
    """Return a page's name, and what to do there."""
    if run := next(iter(Run.list_finished(state.project)), None):
        changes = run.list_changes(state)
        if run == Run.find_production(state.project) and not changes:
            return "predict", "use the classifier"
        if changes:
            return "train", "train with your changes"
        if run.latest_report is None:
            return "review", "check a random sample"
        if not summarize_report(run.latest_report).is_ready:
            return "results", "see what to improve"
        return "predict", "use the classifier"
    if not state.has_articles:
        return "articles", "add articles"
    if state.previous_revision is None:
        return "label_words", "look over the words"
    return ("train", "train") if state.corpus.labelled else ("review", "label a few articles")
