"""A predicted file in the article table. Every `state` here is scoped to the file, by `PredictedFile.load_state`."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from verbalize.data.labels import to_label_array
from verbalize.workspace.article_predictions import TablePredictions
from verbalize.workspace.article_table import NO_CLASS, ArticleTable, Use
from verbalize.workspace.file_audit import get_audit_sample
from verbalize.workspace.label_map import LabelMap
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project_state import ProjectState


@dataclass(frozen=True)
class FilePredictions(TablePredictions):
    """The run's predictions, in place of the live model's. No row is encoded."""

    file: PredictedFile

    @cached_property
    def classes(self) -> np.ndarray:
        return self.file.map_predicted_labels(self.state)

    @cached_property
    def confidence(self) -> np.ndarray:
        return np.where(self.table.uses == Use.EMPTY, np.nan, self.file.predictions.confidence)

    @property
    def is_abstained(self) -> np.ndarray | None:
        return None if self.file.manifest.threshold is None else self.file.predictions.is_abstained


@dataclass(frozen=True)
class _TableKey:
    file: PredictedFile
    label_map: LabelMap
    annotations_revision: int
    state: ProjectState = field(compare=False)


def load_file_predictions(file: PredictedFile, state: ProjectState) -> FilePredictions:
    """Return the file's table, which is built again only when the classes or the file's labels have changed."""
    return _build_predictions(_TableKey(file, state.label_map, state.annotations_revision, state))


@lru_cache(maxsize=2)
def _build_predictions(key: _TableKey) -> FilePredictions:
    file, state, rows = key.file, key.state, key.file.rows
    labels_by_key = {
        article_key: label
        for article_key, annotation in state.annotations.items()
        if (label := state.get_label(annotation.class_ids)) is not None
    }
    indices = rows.find_key_rows(list(labels_by_key))
    labels = to_label_array([*labels_by_key.values(), NO_CLASS])[indices]
    uses = np.where(indices >= 0, Use.REVIEWED, Use.UNLABELLED).astype(np.int8)
    # By article, so that the audit label cannot be replaced through a repeat of its row.
    uses[np.isin(rows.key_indices, rows.key_indices[get_audit_sample(file, state).rows])] = Use.AUDIT
    uses[rows.text_lengths == 0] = Use.EMPTY
    return FilePredictions(ArticleTable(rows, labels, uses), state, None, "", 0, None, file)
