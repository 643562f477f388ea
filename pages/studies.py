import streamlit as st

from verbalize.ui import job_cards, session, study_views
from verbalize.ui.adaptation import render_adaptation
from verbalize.ui.model_loading import load_word_lists
from verbalize.ui.tabs import render_tabs
from verbalize.workspace.requests import STUDIES

state = session.get_project_state()


def render_comparisons() -> None:
    if state.config.multi_label:
        st.info("The papers' comparisons need one class an article, so a multi-label project has none.")
        return
    load_word_lists(state)
    with st.container(), session.display_errors():
        study_views.render_study_form(state)
    if jobs := {job.number: job for job in state.project.list_jobs(STUDIES) if job_cards.render_unless_done(job)}:
        st.divider()
        number = st.selectbox(
            "Finished studies", jobs, format_func=lambda number: study_views.get_study_title(jobs[number])
        )
        study_views.render_study_result(state, jobs[number])


st.caption("The comparisons of the two papers, run on your own articles.")
render_tabs("studies-tab", {"Comparisons": render_comparisons, "Adapt the model": lambda: render_adaptation(state)})
