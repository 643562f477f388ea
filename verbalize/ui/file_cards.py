"""The card of a predicted file: its download, its drift, its comparison with the training corpus, and its review."""

from functools import partial
from typing import NoReturn

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.services.prediction import DriftReport
from verbalize.ui import article_filters, charts, dialogs, downloads, file_review, file_selector, job_cards, session
from verbalize.ui.article_card import render_excerpt
from verbalize.ui.chart_downloads import render_chart
from verbalize.ui.formatting import format_count, format_time, render_card_title
from verbalize.workspace import file_audit, file_corrections
from verbalize.workspace.file_comparison import FILE, TRAINING, FileComparison, compare_file
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import PREDICTIONS

_EXAMPLE_COUNT = 2


def render_file_cards(state: ProjectState) -> None:
    """Only one card is open, by default the newest, so that one file's rows are in memory."""
    jobs = state.project.list_jobs(PREDICTIONS)
    numbers = [job.number for job in jobs]
    newest_number, open_number = st.session_state.get("open_file", (None, None))
    if open_number not in numbers or newest_number != numbers[0]:
        open_number = next(iter(numbers), None)
    for job in jobs:
        if job_cards.render_unless_done(job):
            with st.container(border=True, key=f"file-{job.number}"):
                file, is_open = PredictedFile(job), job.number == open_number
                with st.container(horizontal=True, vertical_alignment="center"):
                    description = _render_title(file)
                    with st.container(horizontal=True, width="content"):
                        if file.has_rows and not is_open:
                            open_card = session.make_callback(
                                st.session_state.update, open_file=(numbers[0], job.number)
                            )
                            st.button("Details", key=f"details-{job.number}", on_click=open_card)
                        _render_actions(file, description)
                if file.has_rows and is_open and (comparison := compare_file(file)):
                    _render_drift(file, file.summary.drift)
                    _render_review(file, file.load_state(state))
                    _render_comparison(file, comparison)


def _render_title(file: PredictedFile) -> str:
    """Return the description that tells the file from others of its name."""
    request, summary = file.request, file.summary
    counts = {
        "not sure": summary.not_sure_count,
        "with no text": summary.empty_count,
        "too long to read to the end": summary.truncated_count,
    }
    details = [
        f"run {request.run_number or '(deleted)'}{', compact' * (request.distillation_number is not None)}",
        format_time(file.job.created_at),
        f"{format_count(summary.row_count, 'row')} from {', '.join(request.text_columns)}",
        *(f"{count:,} {description}" for description, count in counts.items() if count),
        "drifted" if summary.drift and summary.drift.has_drifted else "",
    ]
    render_card_title(request.file_name, details)
    return f"“{request.file_name}” ({details[0]}, {details[1]})"


def _render_actions(file: PredictedFile, description: str) -> None:
    request, path = file.request, file.output_path
    name = f"{request.file_name.rpartition('.')[0]}-run-{request.run_number}-{path.name}"
    downloads.render_generated_link(
        "Download the answers", path, name, partial(file_corrections.prepare_download, file)
    )
    note = "Any labels that you gave its rows return if you classify the same file again."
    job_cards.render_delete_button(file.job, f"the answers for {description}", note * file.has_rows)


def _render_drift(file: PredictedFile, report: DriftReport | None) -> None:
    if report is None:
        return
    if not report.has_drifted:
        st.caption(report.message)
        return
    st.warning(report.message, icon=":material/explore:")
    articles_by_number = {article.row_number: article for article in file.rows.articles}
    for index, cluster in enumerate(report.clusters):
        articles = [articles_by_number[number] for number in cluster.row_numbers]
        title = ", ".join(cluster.terms) or "No typical word"
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with st.container(gap=None):
                render_card_title(title, [])
                for article in articles[:_EXAMPLE_COUNT]:
                    render_excerpt(article.fields)
            if st.button(f"Read {len(articles):,}", key=f"cluster-{file.job.number}-{index}"):
                _open_table(file, title, tuple(article.key for article in articles))


def _render_review(file: PredictedFile, state: ProjectState) -> None:
    number, uncertain_count = file.job.number, len(file_audit.list_uncertain_articles(file, state))
    with st.container(horizontal=True):
        if st.button("Check a random sample", key=f"audit-{number}", type="primary"):
            file_review.open_review(file, file_review.AUDIT_TAB)
        label = f"Review {format_count(uncertain_count, 'uncertain row')}"
        if st.button(label, key=f"uncertain-{number}", disabled=not uncertain_count):
            file_review.open_review(file, file_review.UNCERTAIN_TAB)
        if st.button("Show its rows", key=f"rows-{number}"):
            _open_table(file)
        dialogs.render_confirm_button("Add to training", f"add-{number}", partial(_confirm_addition, file, state))
    with st.container():
        file_review.render_accuracy(file, state, file_audit.get_audit_sample(file, state))
        if label_count := sum(annotation.class_ids is not None for annotation in state.annotations.values()):
            st.caption(f"The download has your {format_count(label_count, 'label')} beside the predictions.")


def _open_table(file: PredictedFile, title: str = "", keys: tuple[str, ...] = ()) -> NoReturn:
    article_filters.show_theme(title, keys, file.key)
    file_selector.open_file(file, "articles")


def _confirm_addition(file: PredictedFile, state: ProjectState) -> dialogs.Confirmation:
    def add_articles() -> None:
        counts = file_corrections.add_to_project(file, state.project, annotator=session.get_annotator())
        session.queue_toast(f"Added {format_count(counts[0], 'article')} and {format_count(counts[1], 'label')}.")

    paragraphs = [
        "Its articles join the project's, so that the next run learns from them. So do the labels that you gave them, "
        "except on articles that are held out or already labelled. The predictions are not copied.",
        "To take them out again, remove the file under Articles.",
    ]
    return dialogs.Confirmation(f"Train on “{file.request.file_name}”?", paragraphs, "Add the articles", add_articles)


def _render_comparison(file: PredictedFile, comparison: FileComparison) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        st.markdown("**Classes**")
        chart = charts.plot_paired_bars(comparison.class_shares, "Articles given the class")
        render_chart(chart, f"file-{file.job.number}-classes")
    with right:
        st.markdown("**Confidence**")
        chart = charts.plot_paired_bars(comparison.confidence_shares, "Articles with that confidence")
        render_chart(chart, f"file-{file.job.number}-confidence")
        for title, values in (
            ("Mean confidence", comparison.mean_confidence),
            ("Not sure", comparison.not_sure_shares),
        ):
            if values:
                training = f", against {values[TRAINING]:.0%} on the training articles" if TRAINING in values else ""
                st.markdown(escape_markdown(f"{title}: {values[FILE]:.0%}{training}."))
        if (profile := file.profile) and len(profile.confidence):
            st.caption(
                f"The training figures are from {len(profile.confidence):,} articles that were held out."
                if profile.is_held_out
                else "The classifier learnt from those training articles, so it is usually less sure of any new file."
            )
