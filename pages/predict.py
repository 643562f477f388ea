import streamlit as st

from verbalize.ui import prediction, session
from verbalize.ui.classifier_downloads import render_downloads
from verbalize.ui.file_cards import render_file_cards
from verbalize.ui.run_selector import render_run_selector
from verbalize.ui.tabs import render_tabs

state = session.get_project_state()
run = render_run_selector(state, prefers_production=True)


def render_files() -> None:
    with st.container(), session.display_errors():
        prediction.render_file_form(run)
    render_file_cards(state)


render_tabs(
    "predict-tab",
    {
        "Try a text": lambda: prediction.render_text_form(run),
        "Classify a file": render_files,
        "Download": lambda: render_downloads(state, run),
    },
)
