"""Two runs side by side: on Results, and before one replaces the other in production."""

import pandas as pd
import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.ui import dialogs, job_cards, session
from verbalize.ui.formatting import format_count, render_percent_table, render_sentences
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.run_comparison import RunPair, describe_run_changes
from verbalize.workspace.runs import Run

_METRIC_TITLES = {"f1": "F1", "precision": "Precision", "recall": "Recall"}


def render_comparison(state: ProjectState, run: Run) -> None:
    production = Run.find_production(state.project)
    others = [other for other in Run.list_finished(state.project) if other != run]
    if not others:
        st.info("Train another run to compare the two, article by article.")
        return
    runs = {other.title: other for other in sorted(others, key=lambda other: other != production)}
    pair = RunPair(state, runs[st.selectbox("Compare with", runs, width=340)], run)
    _render_pair(pair)
    if not pair.scored_keys:
        return
    for title, rows in (("Fixed", pair.comparison.improved_rows), ("Broke", pair.comparison.regressed_rows)):
        if rows:
            st.write(f"**{title}**")
            column_config = {"article": st.column_config.TextColumn(width="large")}
            st.dataframe(pair.get_article_table(rows), hide_index=True, column_config=column_config, row_height=56)


def render_promotion_button(state: ProjectState, run: Run) -> None:
    def build_confirmation() -> dialogs.Confirmation:
        note = "Predict will use it unless you choose another, however many runs you train later."
        title, label = f"Put {run.title} into production?", "Put it into production"
        if (production := Run.find_production(state.project)) is None or production == run:
            return dialogs.Confirmation(title, [note], label, run.promote)
        RunPair(state, production, run).start_scoring()

        def render_body() -> None:
            runs = (Run.get_by_number(state.project, item.job.number) for item in (production, run))
            _render_pair(RunPair(session.get_project_state(), *runs))

        note = f"It replaces {production.title}, which is kept. {note}"
        return dialogs.Confirmation(title, [note], label, run.promote, render_body=render_body)

    dialogs.render_confirm_button("Put into production", f"promote-{run.job.number}", build_confirmation)


def _render_pair(pair: RunPair) -> None:
    with st.container():
        if pair.unscored_articles:
            _render_scoring(pair)
        elif not pair.scored_keys:
            st.info(
                "No labelled article was held out of both runs, so they cannot be compared. "
                "Add a test file, or check a random sample under Review."
            )
    if pair.scored_keys:
        _render_metrics(pair)
    st.write(f"**What changed from run {pair.reference.job.number} to run {pair.run.job.number}**")
    render_sentences(describe_run_changes(pair.reference, pair.run) or ["Nothing."])


def _render_scoring(pair: RunPair) -> None:
    articles = format_count(len(pair.unscored_articles), f"{'more ' * bool(pair.scored_keys)}held-out article")
    job = pair.find_scoring_job()
    if job is None or job_cards.render_unless_done(job):
        start = session.make_callback(pair.start_scoring)
        st.button(f"Measure both runs on {articles}", on_click=start, icon=":material/fact_check:")


def _render_metrics(pair: RunPair) -> None:
    comparison, names = pair.comparison, [f"run {run.job.number}" for run in (pair.reference, pair.run)]
    st.subheader(f"{names[1].capitalize()} against {names[0]}. {comparison}", anchor=False)
    with st.container(horizontal=True):
        for run, score in zip((pair.reference, pair.run), comparison.get_scores(), strict=True):
            interval = f"95% interval: {score.interval[0]:.1%} to {score.interval[1]:.1%}"
            st.metric(f"{score.name} of {escape_markdown(run.title)}", f"{score.value:.1%}", help=interval, width=320)
    st.caption(
        f"On the same {format_count(len(pair.scored_keys), 'article')}, held out of both runs, with today's classes "
        "and labels. A class with few articles can change a lot by chance."
    )
    if corrected_count := pair.count_corrected_rows():
        st.caption(
            f"You reviewed {corrected_count:,} of their labels with a model's answer in view, "
            "which can flatter the run that is most like that model."
        )
    tables = comparison.get_class_metrics()
    columns = {"Change in F1": tables[1]["f1"] - tables[0]["f1"]} | {
        f"{title}, {name}": table[metric]
        for metric, title in _METRIC_TITLES.items()
        for name, table in zip(names, tables, strict=True)
    }
    render_percent_table(
        pd.DataFrame({"Articles": tables[0]["support"]} | columns).rename_axis("Class"),
        list(columns),
        column_config={"Change in F1": st.column_config.NumberColumn(format="%+.1f")},
        placeholder="not measured",
    )
