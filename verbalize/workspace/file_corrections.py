"""Using a predicted file's labels: in its download and, on request, as training data."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from verbalize.data.labels import format_labels
from verbalize.services import prediction
from verbalize.workspace import database, labelling, records
from verbalize.workspace.article_files import FileData, add_file
from verbalize.workspace.article_table import NO_CLASS, Use, load_article_table
from verbalize.workspace.file_audit import get_audit_sample
from verbalize.workspace.file_table import load_file_predictions
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState


def prepare_download(file: PredictedFile, directory: Path) -> Path:
    """Return the file's output. If it has labels, that is written into `directory` with three more columns."""
    state = file.load_state(ProjectState.load(Project(file.job.project_directory))) if file.has_rows else None
    if state is None or not state.annotations:
        return file.output_path
    predictions, names = load_file_predictions(file, state), state.config.names
    labels = predictions.table.labels
    has_label, label_names = labels != NO_CLASS, format_labels(labels, names)
    # A class that has since been deleted keeps the name that the run gave it.
    predicted_names = np.where(
        predictions.classes == NO_CLASS,
        format_labels(file.predictions.labels, file.manifest.classes),
        format_labels(predictions.classes, names),
    )
    is_audited = np.isin(np.arange(len(labels)), get_audit_sample(file, state).rows)
    columns = {
        "final_class": np.where(has_label, label_names, predicted_names),
        "review": np.where(has_label, np.where(labels == predictions.classes, "confirmed", "corrected"), ""),
        "audit_label": np.where(is_audited, label_names, ""),
    }
    prediction.rewrite_output(
        file.manifest,
        file.summary,
        np.load(file.records_path),
        file.source_path,
        output_path := directory / file.request.output_name,
        layout=file.request.read_options,
        name=file.request.file_name,
        extra_columns={name: values.astype(object) for name, values in columns.items()},
    )
    return output_path


def add_to_project(file: PredictedFile, project: Project, *, annotator: str = "") -> tuple[int, int]:
    """Copy the file's rows and labels into the training data. Return the numbers of new articles and of new labels.

    The labels count as found by search, because they are no random sample of the project. They replace no label, and
    reach no test or held-out article. Calling it again copies only the labels that are new.
    """
    state, rows = ProjectState.load(project), file.rows
    keys = {article.key for article in rows.articles if article.fields["text"]}
    if article_count := len(keys.difference(load_article_table(state).rows.keys)):
        with database.open_transaction(rows.database_path) as connection:
            cells = records.read_cells(connection, rows.ids.tolist())
        pairs = zip(rows.ids.tolist(), rows.articles, strict=True)
        articles = [replace(article, cells=cells.get(article_id)) for article_id, article in pairs]
        add_file(state, FileData(replace(rows.files[0], id=None, created_at=time.time()), articles))
        state = ProjectState.load(project)
    table = load_article_table(state)
    unlabelled_keys = set(table.rows.keys[table.rows.key_indices[table.uses == Use.UNLABELLED]])
    labels = {
        key: label
        for key, annotation in file.load_state(state).annotations.items()
        if key in unlabelled_keys and (label := state.get_label(annotation.class_ids)) is not None
    }
    if labels:
        table.check_label_limit(len(labels))
        labelling.save_batch(state, labels, labels, corrected_keys=(), annotator=annotator)
    return article_count, len(labels)
