"""Progress bars and cards for background jobs."""

from collections.abc import Callable

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.ui import dialogs, session
from verbalize.ui.formatting import format_duration
from verbalize.workspace import requests
from verbalize.workspace.jobs import Job, JobStatus
from verbalize.workspace.project import Project

_TITLES = {
    requests.ENCODINGS: "Reading",
    requests.CLASSIFICATIONS: "All articles",
    requests.EVALUATIONS: "Scoring earlier runs",
    requests.COMPARISONS: "Comparing runs",
    requests.RUNS: "Run {}",
    requests.PREDICTIONS: "File {}",
    requests.DISTILLATIONS: "Compact classifier {}",
    requests.STUDIES: "Study {}",
    requests.ADAPTATIONS: "Adaptation {}",
}
_STOPPED_MESSAGES = {
    "interrupted": "was interrupted. What it had finished is kept.",
    "cancelled": "was cancelled.",
    "failed": "failed.",
}


def get_job_title(job: Job) -> str:
    return _TITLES[job.kind].format(job.number)


def render_active_jobs(project: Project) -> None:
    """Show the active jobs, and rerun the app when one ends or the first articles have been encoded."""
    jobs = [job for job in project.list_jobs() if job.get_status().is_active]

    def get_milestones() -> list[tuple[bool, bool]]:
        statuses = [(job, job.get_status()) for job in jobs]
        return [
            (
                status.is_active,
                job.kind == requests.ENCODINGS and status.stage == requests.ENCODING_STAGE and status.done > 0,
            )
            for job, status in statuses
        ]

    rendered_milestones = get_milestones()

    @st.fragment(run_every=1 if jobs else None)
    def render_bars() -> None:
        if get_milestones() != rendered_milestones or not all(is_active for is_active, _ in rendered_milestones):
            st.rerun()
        for job in jobs:
            _render_bar(job, job.get_status())

    render_bars()


def render_unless_done(job: Job, render_details: Callable[[JobStatus], None] | None = None) -> bool:
    """Show an unfinished job, with buttons to cancel or resume it. Return whether it is done."""
    status, key = job.get_status(), f"{job.kind}-{job.number}"
    for warning in status.warnings:
        st.warning(f"{get_job_title(job)}: {escape_markdown(warning)}")
    if status.state == "done":
        return True

    @st.fragment(run_every=1)
    def render_progress() -> None:
        _render_bar(job, current_status := job.get_status())
        if render_details:
            render_details(current_status)

    with st.container(border=True):
        if status.is_active:
            render_progress()
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button("Cancel", key=f"cancel-{key}", on_click=session.make_callback(job.cancel))
                st.caption("It goes on if you close this tab or restart the app.")
        else:
            st.warning(f"{get_job_title(job)} {_STOPPED_MESSAGES[status.state]} {escape_markdown(status.error)}")
            with st.container(horizontal=True):
                resume = session.make_callback(job.start)
                st.button("Resume", key=f"resume-{key}", on_click=resume, icon=":material/play_arrow:")
                if job.kind != requests.ENCODINGS:
                    render_delete_button(job, get_job_title(job), label="Discard")
    return False


def render_delete_button(
    job: Job, name: str, note: str = "", *, label: str = "Delete", delete: Callable[[], None] | None = None
) -> None:
    confirmation = dialogs.Confirmation(
        f"{label} {name}?",
        [note, "Your articles, labels and words are not affected."],
        f"{label} for good",
        delete or job.delete,
    )
    dialogs.render_confirm_button(label, f"delete-{job.kind}-{job.number}", lambda: confirmation)


def _render_bar(job: Job, status: JobStatus) -> None:
    prefix = "" if job.kind == requests.ENCODINGS and status.total else f"{get_job_title(job)}: "
    suffix = "" if status.seconds_left is None else f", about {format_duration(status.seconds_left)} left"
    st.progress(min(1.0, status.done / max(1, status.total)), prefix + escape_markdown(status.stage) + suffix)
