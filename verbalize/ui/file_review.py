"""Reviewing a predicted file, with its predictions hidden. Every `state` here is scoped to the file."""

from typing import NoReturn

import streamlit as st

from verbalize.data.annotations import MIN_AUDIT_ROWS
from verbalize.ui import file_selector, review
from verbalize.ui.formatting import format_count
from verbalize.ui.second_opinions import render_second_opinions
from verbalize.ui.tabs import render_tabs
from verbalize.workspace import file_audit
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project_state import ProjectState

AUDIT_TAB, UNCERTAIN_TAB = "Random sample", "Uncertain rows"
_TAB_KEY = "file-review-tab"


def open_review(file: PredictedFile, tab: str) -> NoReturn:
    st.session_state[_TAB_KEY] = tab
    file_selector.open_file(file, "review")


def open_audit(file: PredictedFile | None) -> NoReturn:
    """Open the random sample of a file or, given None, of the project's articles."""
    st.session_state.update({_TAB_KEY: AUDIT_TAB} if file else {"review-tab": "Check"})
    file_selector.open_file(file, "review")


def render_file_review(file: PredictedFile, state: ProjectState) -> None:
    render_tabs(
        _TAB_KEY,
        {
            AUDIT_TAB: lambda: _render_audit(file, state),
            UNCERTAIN_TAB: lambda: _render_uncertain_rows(file, state),
            "Second opinion": lambda: render_second_opinions(state),
        },
    )


def render_accuracy(file: PredictedFile, state: ProjectState, sample: file_audit.AuditSample) -> None:
    if (result := file_audit.measure_accuracy(file, state, sample)) is None:
        if sample.next_row is None or len(sample.rows) >= MIN_AUDIT_ROWS:
            st.caption("Too few of the checked articles are new to the classifier to measure its accuracy.")
        else:
            message = f"The accuracy on this file appears after {MIN_AUDIT_ROWS} randomly drawn articles are checked."
            st.progress(len(sample.rows) / MIN_AUDIT_ROWS, message)
        return
    score, sure, target = result.score, result.sure_accuracy, file.manifest.target_precision
    lines = [
        f"**{score.name} on this file: {score.value:.1%}** (95% interval {score.interval[0]:.1%} to "
        f"{score.interval[1]:.1%}), from {format_count(score.row_count, 'checked article')}."
    ]
    render_message = st.info
    if sure and target is not None:
        lower, upper = sure.interval
        verdict = f"Check more articles to tell whether that meets the target of {target:.0%}."
        if upper < target:
            render_message, verdict = st.warning, f"That is below the target of {target:.0%}."
        elif lower >= target:
            render_message, verdict = st.success, f"That meets the target of {target:.0%}."
        lines.append(f"Sure answers that are right: {sure}. {verdict}")
    counts = {"skipped": sample.skipped_count, "repeated or used in training": len(sample.rows) - score.row_count}
    if omissions := [f"{count:,} {cause}" for cause, count in counts.items() if count]:
        lines.append(f"Left out: {', '.join(omissions)}.")
    render_message("  \n".join(lines))


def _render_audit(file: PredictedFile, state: ProjectState) -> None:
    sample = file_audit.get_audit_sample(file, state)
    st.caption(
        "Rows drawn at random from this file, with the classifier's answers hidden. Stop when you like: more rows "
        f"narrow the interval. You have checked {len(sample.rows):,}."
    )
    with st.container():
        if sample.next_row is None:
            st.write("Every row of this file has been drawn.")
            review.render_undo_button(state, "random")
        else:
            review.render_query(state, file.rows.articles[sample.next_row].fields, "random", [])
    render_accuracy(file, state, sample)


def _render_uncertain_rows(file: PredictedFile, state: ProjectState) -> None:
    articles = file_audit.list_uncertain_articles(file, state)
    subject = "The least confident tenth of the rows" if file.manifest.threshold is None else "The rows marked not sure"
    st.caption(
        f"{subject}, least confident first: {len(articles):,} left. Your labels go into the download. They do not "
        "measure accuracy, because these rows are the hardest."
    )
    if articles:
        review.render_query(state, articles[0], "active", [])
    else:
        st.write("There is no uncertain row left.")
        review.render_undo_button(state, "active")
