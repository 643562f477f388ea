"""Domain adaptation: starting it, and showing its results."""

import streamlit as st

from verbalize.common.limits import MIN_ADAPTATION_ROWS
from verbalize.common.markdown import escape_markdown
from verbalize.data.corpus import Corpus
from verbalize.services import codebook
from verbalize.ui import job_cards, session
from verbalize.ui.formatting import render_percent_table
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import ADAPTATIONS, AdaptationRequest
from verbalize.workspace.scheduling import launch_job

_DEFAULT_ROW_COUNT = 2000


def render_adaptation(state: ProjectState) -> None:
    st.write(
        "The language model can go on practising on your own articles, with no labels, to pick up their vocabulary. "
        "The result can be chosen like any other model."
    )
    articles = [*state.corpus.unlabelled, *state.corpus.labelled.articles]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name of the adapted model", f"model {len(codebook.list_adapted_models()) + 1}").strip()
        row_count = st.number_input("Articles", 0, len(articles), min(len(articles), _DEFAULT_ROW_COUNT))
        request = AdaptationRequest(name, st.number_input("Passes over them", 1, 10, 1), state.config)

        def start_adaptation() -> None:
            codebook.get_adapted_directory(name)  # Raises if the name is invalid.
            launch_job(state.project, ADAPTATIONS, request, corpus=Corpus(unlabelled=articles[:row_count]))

        start = session.make_callback(start_adaptation)
        st.button("Adapt the model", type="primary", on_click=start, disabled=row_count < MIN_ADAPTATION_ROWS)
    for job in state.project.list_jobs(ADAPTATIONS):
        if job_cards.render_unless_done(job):
            model = job.read_record(AdaptationRequest, "request").name
            st.subheader(escape_markdown(model), anchor=False)
            st.caption(
                "Held-out blanks that the model filled rightly. Choose it under Label words, Model, "
                "or compare it in a study."
            )
            render_percent_table(job.read_table(), ["before", "after"], hide_index=True, placeholder="")
