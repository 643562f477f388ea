"""Reviewing a predicted file: its random audit sample and its uncertain rows.

Every `state` here is scoped to the file, by `PredictedFile.load_state`.
"""

from dataclasses import dataclass

import numpy as np

from verbalize.data.annotations import MIN_AUDIT_ROWS
from verbalize.data.corpus import Fields, Row, select_held_out_rows
from verbalize.data.labels import Label
from verbalize.evaluation.metrics import Proportion, Score, compute_accuracy, compute_score
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project_state import ProjectState


@dataclass(frozen=True)
class AuditSample:
    """A simple random sample of a file's rows that have text. No other label estimates accuracy or prevalence."""

    rows: list[int]
    labels: list[Label]
    """They index the project's classes."""
    skipped_count: int
    next_row: int | None
    """The row to label next. None once every row has been drawn."""


@dataclass(frozen=True)
class AuditResult:
    score: Score
    sure_accuracy: Proportion | None
    """Of the sample's rows that are not marked "not sure". None if there is no threshold, or no such row."""


def list_audit_rows(file: PredictedFile) -> np.ndarray:
    """Return the rows that have text, in a random order that depends only on the file."""
    return np.random.default_rng(int(file.key, 16)).permutation(np.flatnonzero(file.rows.text_lengths))


def get_audit_sample(file: PredictedFile, state: ProjectState) -> AuditSample:
    """Return the prefix of `list_audit_rows` that has been labelled blind.

    A row that was labelled as uncertain counts only once the prefix has reached it, as does a repeat of an article.
    """
    articles, annotations = file.rows.articles, state.annotations
    blind_keys = {annotation.key for annotation in state.annotation_log if annotation.sampling in ("random", "active")}
    drawn_keys = {annotation.key for annotation in state.annotation_log if annotation.sampling == "random"}
    prefix, next_row = [], None
    for row in map(int, list_audit_rows(file)):
        key = articles[row].key
        annotation = annotations.get(key) if key in blind_keys else None
        if annotation is None or (annotation.class_ids is None and key not in drawn_keys):
            next_row = row
            break
        prefix.append((row, state.get_label(annotation.class_ids)))
    if next_row is not None:  # Otherwise the sample would grow only when its next row happens to be uncertain.
        while prefix and articles[prefix[-1][0]].key not in drawn_keys:
            prefix.pop()
    labelled = [(row, label) for row, label in prefix if label is not None]
    return AuditSample(
        [row for row, _ in labelled], [label for _, label in labelled], len(prefix) - len(labelled), next_row
    )


def measure_accuracy(file: PredictedFile, state: ProjectState, sample: AuditSample) -> AuditResult | None:
    """Score the sample's distinct articles that the run did not train on. Return None while they are too few."""
    labels_by_row = dict(zip(sample.rows, sample.labels, strict=True))
    candidates = [Row(file.rows.articles[row].fields, label, number=row) for row, label in labels_by_row.items()]
    rows = [row.number for row in select_held_out_rows(candidates, file.training_keys)[0]]
    if len(rows) < (1 if sample.next_row is None else MIN_AUDIT_ROWS):
        return None
    predicted = file.map_predicted_labels(state)

    def pair_labels(rows: list[int]) -> tuple[list[Label], list[Label]]:
        return [labels_by_row[row] for row in rows], predicted[rows].tolist()

    sure_rows = [row for row in rows if file.manifest.threshold is not None and not file.predictions.is_abstained[row]]
    return AuditResult(
        compute_score(*pair_labels(rows), state.config.fallback_index),
        compute_accuracy(*pair_labels(sure_rows)) if sure_rows else None,
    )


def list_uncertain_articles(file: PredictedFile, state: ProjectState) -> list[Fields]:
    """Return the distinct uncertain articles that have no annotation, least confident first."""
    articles = (file.rows.articles[row] for row in list_uncertain_rows(file).tolist())
    return list({article.key: article.fields for article in articles if article.key not in state.annotations}.values())


def list_uncertain_rows(file: PredictedFile) -> np.ndarray:
    """Return the "not sure" rows or, with no threshold, the least confident tenth. The least confident is first."""
    rows = np.flatnonzero(file.rows.text_lengths)
    rows = rows[np.argsort(file.predictions.confidence[rows], kind="stable")]
    return rows[: -(-len(rows) // 10)] if file.manifest.threshold is None else rows[file.predictions.is_abstained[rows]]
