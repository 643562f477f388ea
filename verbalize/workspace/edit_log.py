"""A project's history as one readable log: edits, files, labels, runs and promotions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from verbalize.common.serialization import from_json
from verbalize.services.config_changes import describe_config_changes
from verbalize.training.config import ClassifierConfig
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.runs import Run

_SAMPLING_PHRASES = {"random": "in a blind check", "active": "under Review", "second_opinion": "as a second opinion"}


@dataclass(frozen=True)
class LogEntry:
    created_at: float
    """0 if the time was not recorded, as in format 1."""
    title: str
    details: str = ""


def read_log(state: ProjectState) -> list[LogEntry]:
    """Return the entries, newest first."""
    entries = [*_list_edits(state), *_list_files(state), *_list_labels(state), *_list_runs(state)]
    return sorted(entries, key=lambda entry: entry.created_at)[::-1]


def _list_edits(state: ProjectState) -> Iterator[LogEntry]:
    with state.project.open_transaction() as connection:
        rows = connection.execute("SELECT revision, change, config, created_at FROM revisions ORDER BY 1").fetchall()
    configs = [from_json(ClassifierConfig, row[2]) for row in rows]
    details = [f"Classes: {', '.join(configs[0].names)}."]
    details += [" ".join(describe_config_changes(old, new)) for old, new in pairwise(configs)]
    for (number, change, _, created_at), text in zip(rows, details, strict=True):
        yield LogEntry(created_at or 0, change + " (undone)" * (number > state.revision.number), text)


def _list_files(state: ProjectState) -> Iterator[LogEntry]:
    for file, articles in state.contents.articles.items():
        note = " Its labels replace earlier ones." * file.replaces_labels
        yield LogEntry(file.created_at, f"Add the file {file.name}", f"Rows: {len(articles):,}, {file.role}.{note}")


def _list_labels(state: ProjectState) -> Iterator[LogEntry]:
    """One entry for each day, annotator and way of labelling."""
    query = (
        "SELECT max(created_at), count(*), annotator, sampling, is_correction, file_key != '' FROM annotations "
        "WHERE class_ids IS NOT NULL GROUP BY date(created_at, 'unixepoch', 'localtime'), 3, 4, 5, 6"
    )
    with state.project.open_transaction() as connection:
        rows = connection.execute(query).fetchall()
    for created_at, count, annotator, sampling, is_correction, is_in_predicted_file in rows:
        action = "Correct or confirm labels" if is_correction else "Label articles"
        title = f"{action} {_SAMPLING_PHRASES.get(sampling, '')}".strip()
        details = (
            f"{count:,} that day{', in classified files' * is_in_predicted_file}{annotator and f', by {annotator}'}."
        )
        yield LogEntry(created_at, title, details)


def _list_runs(state: ProjectState) -> Iterator[LogEntry]:
    for run in Run.list_finished(state.project):
        verb, details = "Open" if run.request.is_imported else "Train", run.details
        yield LogEntry(run.job.created_at, f"{verb} {run.title}", f"ID {run.manifest.id}. {details.notes}".strip())
        for promoted_at in details.promotion_times:
            yield LogEntry(promoted_at, f"Put {run.title} into production")
