"""Launching jobs. Articles are encoded ahead of need, in a job that yields to any other."""

from filelock import FileLock

from verbalize.common.serialization import compute_digest
from verbalize.workspace.jobs import Job
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import ENCODINGS, EncodingRequest

ENCODING_MARGIN = 100
"""How many articles are encoded beyond the training sample. Each annotation draws one more into it."""


def schedule_encoding(state: ProjectState) -> None:
    """Start the encoding job if the articles or the encoders have changed. A cancelled job is not restarted."""
    if not state.has_articles:
        return
    project = state.project
    batch_number = len(state.annotations) // ENCODING_MARGIN
    request = EncodingRequest(
        compute_digest([state.config.encoding_key, state.files_revision, state.class_ids, batch_number])
    )
    with _get_lock(project):
        if any(job.read_record(EncodingRequest, "request") == request for job in project.list_jobs(ENCODINGS)):
            return
        cancel_encoding(project)
        if not any(job.get_status().is_active for job in project.list_jobs()):
            Job.create(project.directory / ENCODINGS, request=request)


def cancel_encoding(project: Project) -> None:
    for job in project.list_jobs(ENCODINGS):
        job.delete()


def launch_job(project: Project, kind: str, request: object, **inputs: object) -> Job:
    """Start a job, or return the active one that has the same request, as after a double click."""
    with _get_lock(project):
        for job in project.list_jobs(kind):
            if job.get_status().is_active and job.read_record(type(request), "request") == request:
                return job
        if any(job.get_status().is_active for job in project.list_jobs(ENCODINGS)):
            cancel_encoding(project)
        return Job.create(project.directory / kind, request=request, **inputs)


def _get_lock(project: Project) -> FileLock:
    return FileLock(project.directory / "scheduling.lock")
