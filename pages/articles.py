from functools import partial

import streamlit as st

from verbalize.ui import article_upload, file_list, session
from verbalize.ui.article_browser import render_browser
from verbalize.ui.article_themes import render_themes
from verbalize.ui.file_selector import render_file_selector
from verbalize.ui.tabs import render_tabs

TAB_KEY, TABLE_TAB, FILES_TAB = "articles-tab", "Table", "Files"

state = session.get_project_state()


def open_table() -> None:
    st.session_state[TAB_KEY] = TABLE_TAB


def render_files() -> None:
    with st.container():
        article_upload.render_upload_form(state)
    if state.files:
        st.header("In this project", anchor=False)
    file_list.render_file_list(state)
    file_list.render_corpus_summary(state)


def render_empty() -> None:
    st.info("There are no articles yet. Add some under Files.")


if file := render_file_selector(state.project, "articles"):
    st.caption(
        "A file that a run has classified. Labels given here go into its download, and nothing learns from them."
    )
    render_browser(state, file)
    st.stop()

st.session_state.setdefault(TAB_KEY, TABLE_TAB if state.files else FILES_TAB)
render_tabs(
    TAB_KEY,
    {
        TABLE_TAB: partial(render_browser, state) if state.files else render_empty,
        "Themes": partial(render_themes, state, open_table) if state.files else render_empty,
        FILES_TAB: render_files,
    },
)
