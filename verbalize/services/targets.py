"""The `y` of the scikit-learn estimator: one label per row, a collection of labels per row, or an indicator matrix."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from verbalize.common.defaults import NONE_OF_THESE
from verbalize.common.errors import VerbalizeError
from verbalize.data.corpus import is_none_of_these
from verbalize.data.label_sets import parse_label_cells
from verbalize.data.labels import NO_LABEL, build_label_set

_COLLECTION_TYPES = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True)
class Targets:
    rows: list[tuple[Any, ...] | None]
    """Each row's labels, or None if it is unlabelled. Those of an indicator matrix are column indices."""
    is_multi_label: bool
    column_names: list[str] | None = None
    """Only for an indicator matrix."""

    def format_cells(self, names: Mapping[Any, str]) -> list[str]:
        """Return the label column of a table, given each label's class name."""
        rows = [labels and [names[label] for label in labels] for labels in self.rows]
        if not self.is_multi_label:
            return ["".join(row or ()) for row in rows]
        return ["" if row is None else json.dumps(row or [NONE_OF_THESE]) for row in rows]

    def index_rows(self, indices: Mapping[Any, int], fallback_index: int | None) -> list[tuple[int, ...] | None]:
        """Return each row's sorted class indices, given each label's. An unknown label becomes NO_LABEL."""
        return [
            None
            if labels is None
            else build_label_set((indices.get(label, NO_LABEL) for label in labels), fallback_index)
            for labels in self.rows
        ]


def name_labels(labels: Sequence[Any], class_names: Sequence[str]) -> dict[Any, str]:
    """Return the class name of each label. Integer labels index `class_names`, unless that is empty."""
    names = dict(enumerate(class_names))
    if not (names and labels and all(isinstance(label, int | np.integer) for label in labels)):
        return {label: str(label) for label in labels}
    if unknown_labels := [label for label in labels if label not in names]:
        raise VerbalizeError(f"y has the label {unknown_labels[0]}, and `classes` has only {len(names)} names.")
    return {label: names[label] for label in labels} | names


def read_targets(y: Any, class_names: Sequence[str], *, multi_label: bool) -> Targets:
    """`y` is multi-label if `multi_label` is set, or if any row has other than one label."""
    values = y.toarray() if issparse(y) else y.to_numpy() if isinstance(y, pd.DataFrame) else y
    values = list(values if isinstance(values, Iterable) else np.asarray(values, object))
    rows = [tuple(row) if isinstance(row, _COLLECTION_TYPES) else None if pd.isna(row) else (row,) for row in values]
    widths = {len(row) for row in rows if row is not None}
    if len(widths) == 1 and (width := widths.pop()) > 1 and all(_is_mark(cell) for row in rows for cell in row or ()):
        names = y.columns if isinstance(y, pd.DataFrame) else class_names or range(width)
        if len(names) != width:
            raise VerbalizeError(f"y has {width} columns, and `classes` has {len(names)} names. Give one per column.")
        indices = [row and tuple(np.flatnonzero(row).tolist()) for row in rows]
        return Targets(list(indices), True, list(map(str, names)))
    if multi_label and all(isinstance(row, str) for row in values if isinstance(row, (str, *_COLLECTION_TYPES))):
        cells = [row if isinstance(row, str) else "" for row in values]
        label_sets = parse_label_cells(cells, class_names, is_multi_label=True)
        rows = [labels or None if cell else row for cell, labels, row in zip(cells, label_sets, rows, strict=True)]
    rows = [None if row and all(map(pd.isna, row)) else row for row in rows]
    if not multi_label and all(row is None or len(row) == 1 for row in rows):
        return Targets(rows, False)
    return Targets([row and tuple(label for label in row if not is_none_of_these(str(label))) for row in rows], True)


def _is_mark(cell: object) -> bool:
    return isinstance(cell, int | float | np.number | np.bool_) and cell in (0, 1)
