"""Choosing between the project's articles and a predicted file, on Articles and on Review."""

from typing import Literal, NoReturn

import streamlit as st

from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project import Project

type PageName = Literal["articles", "review"]

_PROJECT_ARTICLES = 0


def render_file_selector(project: Project, page_name: PageName) -> PredictedFile | None:
    """Return None for the project's own articles, which are selected again whenever the analyst returns to the page."""
    files, key = {file.job.number: file for file in PredictedFile.list_finished(project)}, f"{page_name}-file"
    titles = {_PROJECT_ARTICLES: "The project's articles"} | {number: file.title for number, file in files.items()}
    # Always present, so that the first predicted file does not shift the page's widgets.
    container = st.container()
    if not files:
        return None
    number = container.selectbox(
        "Articles of", titles, format_func=titles.__getitem__, key=key, width=420, label_visibility="collapsed"
    )
    return files.get(number)


def open_file(file: PredictedFile | None, page_name: PageName) -> NoReturn:
    st.session_state[f"{page_name}-file"] = file.job.number if file else _PROJECT_ARTICLES
    st.switch_page(f"pages/{page_name}.py", query_params={"project": st.session_state.project_id})
