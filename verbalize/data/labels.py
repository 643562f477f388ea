"""An article's label: one class index or, in a multi-label project, a sorted tuple of class indices.

A label set holds the fallback class if and only if it holds no other class. Without a fallback class it may be empty.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import pandas as pd

from verbalize.common.defaults import NONE_OF_THESE

type Label = int | tuple[int, ...]

NO_LABEL = -1
"""In an array of labels, marks a row that has none. It differs from the empty label set."""
SEPARATOR = "|"


def get_class_indices(label: Label) -> tuple[int, ...]:
    return label if isinstance(label, tuple) else (label,)


def build_label_set(class_indices: Iterable[int], fallback_index: int | None) -> tuple[int, ...]:
    named = tuple(sorted(set(class_indices) - {fallback_index}))
    return named if named or fallback_index is None else (fallback_index,)


def has_label_sets(labels: Iterable[Label]) -> bool:
    return any(isinstance(label, tuple) for label in labels)


def count_classes(labels: Iterable[Label]) -> Counter[int]:
    """Return the number of labels that hold each class index."""
    return Counter(index for label in labels for index in get_class_indices(label))


def format_label(label: Label, classes: Sequence[str], separator: str = SEPARATOR) -> str:
    return separator.join(classes[index] for index in get_class_indices(label)) or NONE_OF_THESE


def describe_label(label: Label, classes: Sequence[str]) -> str:
    """Return `format_label` for a sentence. Class names often contain commas and "and"."""
    return format_label(label, classes, " + ")


def to_label_array(labels: Iterable[Label]) -> np.ndarray:
    """Return an array of shape (rows,), which `==` compares by row. Label sets have dtype object."""
    if isinstance(labels, np.ndarray):
        return labels
    labels = list(labels)
    return np.fromiter(labels, object if has_label_sets(labels) else int, len(labels))


def map_labels(labels: np.ndarray, convert: Callable[[Label], Label | None]) -> np.ndarray:
    """Convert each distinct label once. NO_LABEL is kept, and stands for a result of None."""
    codes, distinct = pd.factorize(labels)
    converted = (None if label == NO_LABEL else convert(label) for label in distinct.tolist())
    return to_label_array(NO_LABEL if label is None else label for label in converted)[codes]


def format_labels(labels: np.ndarray, classes: Sequence[str], missing: str | None = "") -> np.ndarray:
    """Return `format_label` of each label, or `missing` for NO_LABEL, with dtype object."""
    codes, distinct = pd.factorize(labels)
    names = [missing if label == NO_LABEL else format_label(label, classes) for label in distinct.tolist()]
    return np.array(names, object)[codes]


def to_indicators(labels: Iterable[Label], class_count: int) -> np.ndarray:
    """Return booleans of shape (rows, classes). NO_LABEL has no class."""
    codes, distinct = pd.factorize(to_label_array(labels))
    indicators = np.zeros((len(distinct), class_count), bool)
    for row, label in enumerate(distinct.tolist()):
        indicators[row, get_class_indices(label)] = label != NO_LABEL
    return indicators[codes]


def from_indicators(indicators: np.ndarray, fallback_index: int | None = None) -> np.ndarray:
    """Return an array of label sets from booleans of shape (rows, classes), whose fallback column is ignored."""
    label_sets = (build_label_set(row.nonzero()[0].tolist(), fallback_index) for row in indicators)
    return np.fromiter(label_sets, object, len(indicators))


def list_strata(labels: Sequence[Label]) -> list[int]:
    """Return each label's rarest class among `labels`, or -1 for an empty set, by which to stratify a sample."""
    counts = count_classes(labels)
    return [min(get_class_indices(label), key=counts.__getitem__, default=-1) for label in labels]


def compute_set_probabilities(
    probabilities: np.ndarray, is_member: np.ndarray, fallback_index: int | None
) -> np.ndarray:
    """Return prod(p if member else 1 - p) over the named classes. Both arrays have shape (rows, classes)."""
    factors = np.where(is_member, probabilities, 1 - probabilities)
    return factors.prod(1) if fallback_index is None else np.delete(factors, fallback_index, 1).prod(1)
