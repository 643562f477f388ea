"""Configuring a study, and showing its results."""

from dataclasses import replace

import streamlit as st

from verbalize.common.defaults import STUDIES, get_offered_models
from verbalize.common.markdown import escape_markdown
from verbalize.experiments.config import ACCURACY, HEADLINE, MACRO_F1, StudyConfig
from verbalize.services import codebook, experiments
from verbalize.ui import charts, downloads, job_cards, session
from verbalize.ui.chart_downloads import render_chart
from verbalize.ui.formatting import format_duration, format_time
from verbalize.workspace.jobs import Job
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import STUDIES as STUDY_JOBS
from verbalize.workspace.requests import StudyRequest
from verbalize.workspace.scheduling import launch_job

_RECIPE_TITLES = {"none": "No training", "finetune": "Fine-tune", "paper": "The paper's recipe"}
_X_TITLES = {
    "neighbours": "Neighbours a core word (k)",
    "spaces": "Neighbours a core word (k)",
    "lists": "Words a class",
}
_LABEL_COUNTS = (0, 8, 16, 32, 64, 128, 256, 512)
_START_SECONDS = 15


def render_study_form(state: ProjectState) -> None:
    config, corpus = state.config, state.corpus
    study = StudyConfig(kind=st.selectbox("Study", STUDIES, format_func=STUDIES.__getitem__))
    with st.container(horizontal=True):
        study = replace(study, recipe=st.selectbox("Training", _RECIPE_TITLES, format_func=_RECIPE_TITLES.__getitem__))
        if study.uses_labels(config):
            study = _render_label_options(study, state)
        else:
            note = "Nothing in this study learns from labels unless you choose a kind of training."
            st.selectbox("Labels to learn from", [0], disabled=True, help=note)
    study = _render_kind_options(study, state)
    seconds = _START_SECONDS + experiments.estimate_study_seconds(study, config, corpus)
    row_count = len(experiments.split_study_corpus(study, corpus).test)
    request = StudyRequest(study, config, state.articles_revision)
    start = session.make_callback(launch_job, state.project, STUDY_JOBS, request, corpus=corpus.select_training_data())
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Run the study", type="primary", on_click=start)
        basis = "test articles" if corpus.test else "labelled articles held out of training"
        st.caption(f"Up to about {format_duration(seconds)}. Scored on {row_count:,} {basis}.")


def get_study_title(job: Job) -> str:
    return f"Study {job.number}: {STUDIES[job.read_record(StudyRequest, 'request').study.kind]}"


def render_study_result(state: ProjectState, job: Job) -> None:
    request, table = job.read_record(StudyRequest, "request"), job.read_table()
    study = request.study
    if request.config != state.config or request.articles_revision not in (None, state.articles_revision):
        st.warning(
            "This study is stale: the words, settings or articles have changed since.", icon=":material/history:"
        )
    settings = [
        format_time(job.created_at),
        request.config.model,
        _RECIPE_TITLES[study.recipe],
        f"labels: {', '.join(map(str, study.labels))}",
        f"mean and deviation of {study.samplings} samplings" if table["samplings"].max() > 1 else "",
        f"scored on {table['test_rows'].iloc[0]:,} articles",
    ]
    st.caption(escape_markdown(" · ".join(filter(None, settings))))
    if study.kind == "removal":
        st.caption("The change in each figure when one class keeps only the words of its name.")
        chart = charts.plot_removal_effects(experiments.compute_removal_effects(table))
    else:
        with st.container(horizontal=True):
            measure = st.selectbox("Measure", [ACCURACY, MACRO_F1])
            rows, color_field = table[table["scorer"] != HEADLINE], "scorer"
            if study.kind != "neighbours":
                note = "The ensemble is the templates' mean score."
                scorer = st.selectbox("Answers of", dict.fromkeys(table["scorer"]), help=note)
                rows, color_field = table[table["scorer"] == scorer], "series"
        x_title = _X_TITLES.get(study.kind, "Labels")
        chart = charts.plot_study_lines(rows[rows["measure"] == measure], color_field, x_title, measure)
    render_chart(chart, f"study-{job.number}-{study.kind}")
    with st.container(horizontal=True):
        downloads.render_table_button("Download the table", table, f"study-{job.number}-{study.kind}.csv")
        job_cards.render_delete_button(job, get_study_title(job))


def _render_label_options(study: StudyConfig, state: ProjectState) -> StudyConfig:
    available_count = (
        len(experiments.split_study_corpus(replace(study, labels=(1,)), state.corpus).labelled)
        if state.corpus.labelled
        else 0
    )
    counts = [count for count in _LABEL_COUNTS if count <= available_count]
    if study.varies_labels:
        labels = sorted(st.multiselect("Labels to learn from", counts, counts[: 1 if study.kind == "models" else 5]))
    else:
        labels = [st.selectbox("Labels to learn from", counts, len(counts[:4]) - 1)]
    return replace(study, labels=tuple(labels), samplings=st.number_input("Samplings of the labels", 1, 10, 3))


def _render_kind_options(study: StudyConfig, state: ProjectState) -> StudyConfig:
    if study.kind == "models":
        names = [*codebook.list_adapted_models(), *get_offered_models(state.config.language)]
        options = [name for name in names if name != state.config.model]
        return replace(study, models=tuple(st.multiselect("Compare with", options, accept_new_options=True)))
    if study.kind == "spaces":
        spaces, note = codebook.list_spaces(), "Add word vectors under Label words, Model."
        return replace(
            study, spaces=tuple(st.multiselect("Word vectors", spaces, list(spaces), spaces.__getitem__, help=note))
        )
    if study.kind == "verbalizers":
        model = st.selectbox(
            "A chat model as a baseline",
            ["HuggingFaceTB/SmolLM2-135M-Instruct"],
            None,
            accept_new_options=True,
            placeholder="None",
            help="Any instruction-tuned model with a chat template. One that does not fit in memory is refused.",
        )
        return replace(study, instruct_model=model)
    return study
