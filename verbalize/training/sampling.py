"""Subsampling labelled rows to a size limit."""

import random
from collections.abc import Sequence

from verbalize.data.labels import Label, list_strata


def sample_stratified(labels: Sequence[Label], max_row_count: int, seed: int) -> list[int]:
    """Return min(len(labels), max_row_count) sorted row indices, keeping class proportions to within one row."""
    # scikit-learn's stratified splitters refuse a class with one row.
    rows = sorted(random.Random(seed).sample(range(len(labels)), len(labels)), key=list_strata(labels).__getitem__)
    row_count = min(len(rows), max_row_count)
    return sorted(rows[index * len(rows) // row_count] for index in range(row_count))
