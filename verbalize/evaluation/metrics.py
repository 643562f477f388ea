"""Accuracy with its confidence interval, per-class metrics, and calibration error.

SciPy and scikit-learn are imported on first use, because prediction and the first page need neither.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from verbalize.data.labels import Label, count_classes, has_label_sets, to_indicators, to_label_array

type Labels = Sequence[Label] | np.ndarray

ACCURACY, MICRO_F1 = "Accuracy", "Micro-F1"
_METRIC_NAMES = ["precision", "recall", "f1"]


@dataclass(frozen=True)
class Proportion:
    correct_count: int
    row_count: int

    def __str__(self) -> str:
        lower, upper = self.interval
        return (
            f"{self.value:.1%} ({self.correct_count:,} of {self.row_count:,}; 95% interval {lower:.1%} to {upper:.1%})"
        )

    @property
    def value(self) -> float:
        return self.correct_count / self.row_count

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% score interval, which is valid for small samples and near 0 or 1."""
        from scipy.stats import binomtest

        lower, upper = binomtest(self.correct_count, self.row_count).proportion_ci(method="wilson")
        return float(lower), float(upper)


@dataclass(frozen=True)
class Score:
    """The headline metric, with its 95% interval: accuracy, or micro-F1 for label sets."""

    name: str
    value: float
    interval: tuple[float, float]
    row_count: int


def mark_correct_rows(true_labels: Labels, predicted_labels: Labels) -> np.ndarray:
    """Return booleans of shape (rows,). A label set is correct only if it is exactly the true one."""
    return np.asarray(to_label_array(true_labels) == to_label_array(predicted_labels), bool)


def compute_accuracy(true_labels: Labels, predicted_labels: Labels) -> Proportion:
    is_correct = mark_correct_rows(true_labels, predicted_labels)
    return Proportion(int(is_correct.sum()), is_correct.size)


def compute_score(true_labels: Labels, predicted_labels: Labels, fallback_index: int | None = None) -> Score:
    """Return the accuracy or, for label sets, the micro-F1 over the classes other than `fallback_index`.

    F1 = 2J / (1 + J) for the proportion J = TP / (TP + FP + FN). Its interval is Wilson's for J, with counts divided
    by the design effect of an article's classes being sampled together.
    """
    if not has_label_sets(true_labels):
        accuracy = compute_accuracy(true_labels, predicted_labels)
        return Score(ACCURACY, accuracy.value, accuracy.interval, accuracy.row_count)
    is_true, is_predicted = _build_named_indicators(true_labels, predicted_labels, fallback_index)
    hits, totals = (is_true & is_predicted).sum(1), (is_true | is_predicted).sum(1)
    if not (total := int(totals.sum())):
        return Score(MICRO_F1, 0.0, (0.0, 1.0), len(hits))
    jaccard = hits.sum() / total
    variance = total * jaccard * (1 - jaccard)
    design_effect = np.square(hits - jaccard * totals).sum() / variance if variance else np.square(totals).sum() / total
    effective_count = max(1, round(total / max(1, design_effect)))
    lower, upper = Proportion(round(jaccard * effective_count), effective_count).interval
    value, lower, upper = (float(2 * ratio / (1 + ratio)) for ratio in (jaccard, lower, upper))
    return Score(MICRO_F1, value, (lower, upper), len(hits))


def compute_confusion_matrix(true_labels: Labels, predicted_labels: Labels, class_count: int) -> np.ndarray:
    """Return counts of shape (class_count, class_count), indexed by true class and then by predicted class."""
    from sklearn.metrics import confusion_matrix

    return confusion_matrix(true_labels, predicted_labels, labels=range(class_count))


def compute_class_metrics(true_labels: Labels, predicted_labels: Labels, classes: Sequence[str]) -> pd.DataFrame:
    """Return precision, recall, f1, support and `measured` for every class. An unmeasured class has NaN metrics."""
    from sklearn.metrics import precision_recall_fscore_support

    indicators = (to_indicators(labels, max(2, len(classes))) for labels in (true_labels, predicted_labels))
    *values, support = precision_recall_fscore_support(
        *indicators, labels=range(len(classes)), average=None, zero_division=0
    )
    table = pd.DataFrame(np.where(support > 0, values, np.nan).T, index=list(classes), columns=_METRIC_NAMES)
    return table.assign(support=support.astype(int), measured=support > 0)


def compute_average_metrics(
    true_labels: Labels, predicted_labels: Labels, fallback_index: int | None = None
) -> pd.DataFrame:
    """Return the micro average over all rows, and the macro and weighted averages over the measured classes.

    For label sets, the fallback class is left out: it only restates that a row has no class.
    """
    from sklearn.metrics import precision_recall_fscore_support

    excluded_index = fallback_index if has_label_sets(true_labels) else None
    is_true, is_predicted = _build_named_indicators(true_labels, predicted_labels, excluded_index)
    measured = np.flatnonzero(is_true.any(0)).tolist() or None
    averages = {
        name: precision_recall_fscore_support(is_true, is_predicted, labels=labels, average=name, zero_division=0)[:3]
        for name, labels in (("micro", None), ("macro", measured), ("weighted", measured))
    }
    return pd.DataFrame(averages, index=_METRIC_NAMES).T.assign(support=is_true.sum())


def compute_calibration_error(confidence: ArrayLike, is_correct: ArrayLike, bin_count: int = 10) -> float:
    """Return the expected calibration error over bins of equal width.

    Both inputs have shape (rows,). ECE = sum over bins of |sum(confidence - is_correct)| / rows.
    """
    confidence = np.asarray(confidence, float)
    bin_indices = np.minimum((confidence * bin_count).astype(int), bin_count - 1)
    return float(np.abs(np.bincount(bin_indices, confidence - np.asarray(is_correct))).sum() / len(confidence))


def _build_named_indicators(
    true_labels: Labels, predicted_labels: Labels, fallback_index: int | None
) -> tuple[np.ndarray, np.ndarray]:
    # scikit-learn takes a matrix of one column for a vector.
    class_count = 1 + max([1, *count_classes([*true_labels, *predicted_labels])])
    is_named = np.arange(class_count) != fallback_index
    return to_indicators(true_labels, class_count) & is_named, to_indicators(predicted_labels, class_count) & is_named
