"""The list of runs on the Train page."""

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.services import prediction
from verbalize.services.training import apply_target_precision
from verbalize.ui import charts, job_cards, session
from verbalize.ui.formatting import format_duration, format_size, format_time, render_card_title
from verbalize.ui.run_comparison import render_promotion_button
from verbalize.ui.run_restoration import render_restore_button
from verbalize.ui.run_views import render_rescoring_button
from verbalize.workspace.jobs import JobStatus
from verbalize.workspace.label_map import LabelMap
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import RUNS
from verbalize.workspace.runs import ClassifierJob, Run
from verbalize.workspace.storage import measure_disk_usage


def render_run_list(state: ProjectState) -> None:
    render_rescoring_button(state)
    production, newest = Run.find_production(state.project), next(iter(Run.list_finished(state.project)), None)
    for job in state.project.list_jobs(RUNS):
        if not job_cards.render_unless_done(job, _render_loss_curve):
            continue
        run = Run(job)
        with st.container(border=True, key=f"run-{job.number}"):
            _render_run_card(state, run, newest or run, production)
            if run == newest:
                render_threshold_warning(run)
                _render_loss_curve(job.get_status())


def describe_run_accuracy(run: Run, reference: Run) -> str:
    """Give an accuracy only if it was measured on rows that `reference` was scored on, so that the two compare."""
    report, reference_report = run.latest_report, reference.latest_report
    if report is None and run.manifest.accuracy:
        return f"{prediction.format_accuracy(run.manifest).rstrip('.')}, before it was downloaded"
    if report is None or (accuracy := report.overall_accuracy) is None:
        return "accuracy not measured"
    if (
        reference_report
        and not (report.basis == reference_report.basis and set(report.keys) == set(reference_report.keys))
        and not (run.test_digest and run.test_digest == reference.test_digest)
    ):
        return "scored on other articles"
    has_same_classes = LabelMap.from_config(run.request.config) == LabelMap.from_config(reference.request.config)
    caveat = "" if has_same_classes else ", with other classes"
    if report.is_multi_label:
        return f"F1 of {report.get_score().value:.1%} on {accuracy.row_count:,}{caveat}"
    return f"{accuracy.value:.1%} of {accuracy.row_count:,} right{caveat}"


def render_threshold_warning(classifier_job: ClassifierJob) -> None:
    manifest = classifier_job.manifest
    if manifest.target_precision is not None and manifest.threshold is None:
        _, reason = apply_target_precision(manifest, classifier_job.latest_report, manifest.target_precision)
        st.warning(f"This classifier has no threshold, so it marks no answer as not sure. {escape_markdown(reason)}")


def _render_run_card(state: ProjectState, run: Run, newest: Run, production: Run | None) -> None:
    job = run.job
    with st.container(horizontal=True, vertical_alignment="center"):
        details = [
            describe_run_accuracy(run, newest),
            format_time(job.created_at),
            "" if run.request.is_imported else f"took {format_duration(job.get_status().seconds)}",
            format_size(measure_disk_usage(job.directory)),
            f"ID {run.manifest.id}",
        ]
        render_card_title(run.title, details)
        if run == production:
            st.badge("In production", icon=":material/verified:", color="green")
    if notes := run.details.notes:
        st.text(notes)
    with st.container(horizontal=True, vertical_alignment="center"):
        if run == newest:
            session.render_page_link("pages/results.py", "See the results", ":material/bar_chart:")
        if run != production:
            render_promotion_button(state, run)
        _render_details_form(run)
        render_restore_button(run)
        note = "Its compact classifier, if it has one, is deleted too."
        if run == production:
            note = f"It is in production. Predict will use the run that was before it, or else the newest. {note}"
        job_cards.render_delete_button(job, run.title, note, delete=run.delete)


def _render_details_form(run: Run) -> None:
    key, details = f"run-details-{run.job.number}", run.details

    def save_details() -> None:
        run.rename(st.session_state[f"{key}-name"])
        run.save_notes(st.session_state[f"{key}-notes"])
        st.session_state[key] = False

    with st.popover("Name and notes", key=key, on_change="rerun"), st.form(f"{key}-form", border=False):
        st.text_input("Name", details.name, key=f"{key}-name", width=420)
        placeholder = "What is new in it, and what it was used for"
        st.text_area("Notes", details.notes, key=f"{key}-notes", width=420, placeholder=placeholder)
        st.form_submit_button("Save", on_click=session.make_callback(save_details))


def _render_loss_curve(status: JobStatus) -> None:
    if status.losses:
        st.caption("The loss during fine-tuning.")  # Also keeps the chart's toolbar off the buttons above.
        st.altair_chart(charts.plot_losses(status.losses))
