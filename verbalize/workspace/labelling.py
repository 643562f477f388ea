"""Saving and taking back the labels that are given in the app."""

import sqlite3
import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain

from verbalize.common.errors import VerbalizeError
from verbalize.data.annotations import Annotation, Sampling, select_holdout
from verbalize.data.corpus import Fields, get_article_key
from verbalize.data.labels import Label, build_label_set, get_class_indices
from verbalize.training.config import ClassifierConfig
from verbalize.workspace import records
from verbalize.workspace.history import read_revisions
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState


def add_class(config: ClassifierConfig, class_index: int, label: Label | None) -> Label:
    """Return `label` with this class. It replaces a single label, and the fallback class replaces any."""
    if not config.multi_label:
        return class_index
    kept = () if label is None or class_index == config.fallback_index else get_class_indices(label)
    return build_label_set((*kept, class_index), config.fallback_index)


def remove_class(config: ClassifierConfig, class_index: int, label: Label | None) -> Label | None:
    """Return the label set without this class. An unlabelled article stays unlabelled."""
    return (
        None if label is None else build_label_set({*get_class_indices(label)} - {class_index}, config.fallback_index)
    )


def save_label(
    state: ProjectState, article: Fields, label: Label | None, sampling: Sampling, *, annotator: str = ""
) -> None:
    """Label an article that is unlabelled in `state`, or skip it if `label` is None."""
    class_ids = None if label is None else state.label_map.get_class_ids(label)
    _save_annotation(
        state, Annotation(key=get_article_key(article), class_ids=class_ids, sampling=sampling, annotator=annotator)
    )


def save_correction(state: ProjectState, article: Fields, label: Label, *, annotator: str = "") -> None:
    """Confirm or replace an article's label. Its sampling method is unchanged."""
    key = get_article_key(article)
    annotation = Annotation(
        key=key,
        class_ids=state.label_map.get_class_ids(label),
        sampling=state.annotations[key].sampling if key in state.annotations else "file",
        annotator=annotator,
        is_correction=True,
    )
    _save_annotation(state, annotation)


def save_batch(
    state: ProjectState,
    keys: Collection[str],
    label: Label | Mapping[str, Label],
    *,
    corrected_keys: Collection[str],
    annotator: str,
) -> None:
    """Label articles found by search, with one label or each key's own. A shared `created_at` marks the batch."""
    created_at = time.time()
    annotations = [
        Annotation(
            key=key,
            class_ids=state.label_map.get_class_ids(label[key] if isinstance(label, Mapping) else label),
            sampling="search",
            annotator=annotator,
            is_correction=key in corrected_keys,
            created_at=created_at,
        )
        for key in keys
    ]
    with state.project.open_transaction(write=True) as connection:
        _require_classes(connection, frozenset(chain.from_iterable(item.class_ids or () for item in annotations)))
        revisions = connection.execute("SELECT files_revision, annotations_revision FROM project").fetchone()
        if (
            records.read_annotations(connection, file_key=state.file_key) != state.annotation_log
            if state.file_key
            else revisions != state.articles_revision
        ):
            raise VerbalizeError("The labels had just changed, perhaps in another tab. Check them, and label again.")
        _insert_annotations(connection, annotations, state.file_key)


def find_last_batch(state: ProjectState, *, annotator: str = "") -> list[Annotation]:
    """Return the annotator's latest batch of labels found by search, or an empty list."""
    found = [
        annotation
        for annotation in state.annotation_log
        if annotation.sampling == "search" and annotation.annotator == annotator
    ]
    return [annotation for annotation in found if annotation.created_at == found[-1].created_at]


def find_last_annotation(
    state: ProjectState, sampling: Sampling | None = None, *, annotator: str = ""
) -> Annotation | None:
    """Return the annotator's latest label with this sampling method or, given None, their latest correction."""
    candidates = (
        annotation
        for annotation in reversed(state.annotation_log)
        if annotation.annotator == annotator
        and (state.annotations.get(annotation.key) is annotation or annotation.sampling == "second_opinion")
    )
    if sampling is None:
        return next((annotation for annotation in candidates if annotation.is_correction), None)
    return next(
        (annotation for annotation in candidates if annotation.sampling == sampling and not annotation.is_correction),
        None,
    )


def delete_annotation(project: Project, annotation: Annotation) -> None:
    """Delete one annotation, which puts the article's previous label, if any, back in force."""
    with project.open_transaction(write=True) as connection:
        condition = "id = (SELECT max(id) FROM annotations WHERE key = ? AND created_at = ?)"
        _delete_annotations(connection, condition, (annotation.key, annotation.created_at))


def delete_batch(project: Project, member: Annotation) -> None:
    """Delete the batch that includes `member`, which puts the articles' previous labels back in force."""
    with project.open_transaction(write=True) as connection:
        condition = "sampling = 'search' AND annotator = ? AND created_at = ?"
        _delete_annotations(connection, condition, (member.annotator, member.created_at))


def list_unchecked_articles(state: ProjectState) -> list[Fields]:
    """Return the holdout articles that are still to be labelled for the audit sample."""
    return [article for article in select_holdout(state.uploaded) if get_article_key(article) not in state.annotations]


def get_excluded_keys(state: ProjectState) -> set[str]:
    """Return the keys of the articles that active learning must not query."""
    return {*state.annotations, *map(get_article_key, select_holdout(state.uploaded))}


def _require_classes(connection: sqlite3.Connection, class_ids: frozenset[str]) -> None:
    classes = read_revisions(connection)[1].config.classes
    if not class_ids <= {class_id for definition in classes for class_id in definition.ids}:
        raise VerbalizeError("That class has just been deleted, perhaps in another tab. Choose another.")


def _save_annotation(state: ProjectState, annotation: Annotation) -> None:
    expected = [stored for stored in state.annotation_log if stored.key == annotation.key]
    with state.project.open_transaction(write=True) as connection:
        _require_classes(connection, annotation.class_ids or frozenset())
        stored = records.read_annotations(connection, annotation.key, state.file_key)
        if not expected and _is_checked_by_another(stored, annotation):
            if stored[0].class_ids is not None:
                annotation = replace(annotation, sampling="second_opinion")
        elif stored != expected:
            if stored and stored[-1].class_ids == annotation.class_ids:
                return
            raise VerbalizeError("That article had just been labelled, perhaps in another tab. Its label was kept.")
        _insert_annotations(connection, [annotation], state.file_key)


def _is_checked_by_another(stored: list[Annotation], annotation: Annotation) -> bool:
    """Two people who check at the same time are shown the same article."""
    is_audit = len(stored) == 1 and stored[0].sampling == annotation.sampling == "random"
    return is_audit and stored[0].annotator != annotation.annotator


def _insert_annotations(connection: sqlite3.Connection, annotations: list[Annotation], file_key: str) -> None:
    records.insert_annotations(connection, annotations, file_key)
    if not file_key:
        _increment_annotations_revision(connection)


def _delete_annotations(connection: sqlite3.Connection, condition: str, parameters: tuple[str, float]) -> None:
    if connection.execute(f"SELECT 1 FROM annotations WHERE file_key = '' AND {condition}", parameters).fetchone():
        _increment_annotations_revision(connection)
    connection.execute(f"DELETE FROM annotations WHERE {condition}", parameters)


def _increment_annotations_revision(connection: sqlite3.Connection) -> None:
    """Not for a predicted file's labels: they are no training data, so they make no run stale."""
    connection.execute("UPDATE project SET annotations_revision = annotations_revision + 1")
