import streamlit as st

from verbalize.ui import annotator_selector, review, session
from verbalize.ui.file_review import render_file_review
from verbalize.ui.file_selector import render_file_selector
from verbalize.ui.second_opinions import render_second_opinions
from verbalize.ui.tabs import render_tabs

state = session.get_project_state()
file = render_file_selector(state.project, "review")
if not (file or state.has_articles):
    session.stop_with_link(
        "There is nothing to review yet. Unlabelled articles are enough to start.", "pages/articles.py", "Add articles"
    )
annotator_selector.require_annotator(state.project)
if file:
    render_file_review(file, file.load_state(state))
    st.stop()

render_tabs(
    "review-tab",
    {
        "Teach": lambda: review.render_active_learning(state),
        "Check": lambda: review.render_audit(state),
        "Doubtful labels": lambda: review.render_label_issues(state),
        "Second opinion": lambda: render_second_opinions(state),
    },
)
