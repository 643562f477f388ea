"""Loading a page's models and encoded articles, with progress."""

import streamlit as st

from verbalize.services import codebook
from verbalize.services.live_model import LiveModel
from verbalize.ui import job_cards, session
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import ENCODING_STAGE, ENCODINGS
from verbalize.workspace.scheduling import cancel_encoding


def load_word_lists(state: ProjectState) -> list[list[codebook.LabelWord]]:
    with st.container(), st.spinner("Loading the language model…"), session.show_progress() as progress:
        return codebook.get_word_lists(state.config, progress)


def load_live_model(state: ProjectState) -> LiveModel:
    load_word_lists(state)
    with st.container():
        jobs = state.project.list_jobs(ENCODINGS)
        status = jobs[0].get_status() if jobs else None
        # Before its encoding stage, the job may still be downloading the sentence model.
        has_models = status is None or not status.is_active or status.stage == ENCODING_STAGE
        with st.spinner("Opening the articles…"):
            live_model = LiveModel(state.config, state.corpus, load_cached=has_models)
        if (encoded_count := live_model.encoded_count) < live_model.total_count:
            if status is None or status.is_active:
                st.caption(
                    f"{encoded_count:,} of {live_model.total_count:,} articles have been read. "
                    "You can go on working meanwhile."
                )
            elif job_cards.render_unless_done(jobs[0]):
                st.button("Read the remaining articles", on_click=session.make_callback(cancel_encoding, state.project))
    return live_model
