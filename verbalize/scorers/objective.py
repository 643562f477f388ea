"""Objectives: how logits become probabilities, a loss and labels. This module does not import torch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from verbalize.data.labels import compute_set_probabilities, from_indicators, to_indicators

if TYPE_CHECKING:
    from torch import Tensor

DEFAULT_CLASS_THRESHOLD = 0.5


class Objective(Protocol):
    def compute_probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Map logits of shape (articles, classes) to probabilities of the same shape."""

    def compute_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Return the mean loss of `logits` (..., classes) against target probabilities that broadcast to them."""

    def select_labels(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the predicted `Label` of each row of `probabilities`, in an array of shape (articles,)."""

    def compute_label_probabilities(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the probability that each row's label is exactly the one in `labels`."""

    def compute_margins(self, probabilities: np.ndarray) -> np.ndarray:
        """Return how far each row is from another label. A small margin means an uncertain prediction."""

    def constrain_logits(self, logits: np.ndarray, is_included: np.ndarray, is_excluded: np.ndarray) -> np.ndarray:
        """Return `logits` with infinities where rules decide. No class is both included and excluded in a row."""


class SingleLabelObjective:
    """Exactly one class per article: softmax, cross-entropy and argmax."""

    def compute_probabilities(self, logits: np.ndarray) -> np.ndarray:
        odds = np.exp(logits - logits.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def compute_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return -(targets * logits.log_softmax(-1)).sum(-1).mean()

    def select_labels(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(1)

    def compute_label_probabilities(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return probabilities[np.arange(len(labels)), labels]

    def compute_margins(self, probabilities: np.ndarray) -> np.ndarray:
        ranked = np.sort(probabilities, axis=1)
        return ranked[:, -1] - ranked[:, -2]

    def constrain_logits(self, logits: np.ndarray, is_included: np.ndarray, is_excluded: np.ndarray) -> np.ndarray:
        """The model chooses among several included classes. Rules that would forbid every class are ignored."""
        is_allowed = np.where(is_included.any(1, keepdims=True), is_included, ~is_excluded)
        return np.where(is_allowed | is_excluded.all(1, keepdims=True), logits, -np.inf)


@dataclass(frozen=True)
class MultiLabelObjective:
    """Any number of classes per article: sigmoid, binary cross-entropy and a threshold per class.

    The fallback class's logit and threshold are ignored: it is predicted where no other class is.
    """

    class_thresholds: tuple[float, ...] = ()
    """The probability from which each class is predicted. Empty for DEFAULT_CLASS_THRESHOLD."""
    fallback_index: int | None = None

    def compute_probabilities(self, logits: np.ndarray) -> np.ndarray:
        probabilities = np.exp(-np.logaddexp(0, -logits))
        if (index := self.fallback_index) is not None:
            probabilities[:, index] = np.delete(1 - probabilities, index, 1).prod(1)
        return probabilities

    def compute_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return (logits.logaddexp(logits.new_zeros(())) - targets * logits).sum(-1).mean()

    def select_labels(self, probabilities: np.ndarray) -> np.ndarray:
        return from_indicators(probabilities >= self._thresholds, self.fallback_index)

    def compute_label_probabilities(self, probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
        is_member = to_indicators(labels, probabilities.shape[1])
        return compute_set_probabilities(probabilities, is_member, self.fallback_index)

    def compute_margins(self, probabilities: np.ndarray) -> np.ndarray:
        distances = np.abs(probabilities - self._thresholds)
        return (distances if self.fallback_index is None else np.delete(distances, self.fallback_index, 1)).min(1)

    def constrain_logits(self, logits: np.ndarray, is_included: np.ndarray, is_excluded: np.ndarray) -> np.ndarray:
        """Including the fallback class excludes every class that is not included itself. Excluding it has no effect."""
        if self.fallback_index is not None:
            is_excluded = is_excluded | is_included[:, [self.fallback_index]]
        return np.where(is_included, np.inf, np.where(is_excluded, -np.inf, logits))

    @property
    def _thresholds(self) -> np.ndarray:
        return np.array(self.class_thresholds or DEFAULT_CLASS_THRESHOLD)


SINGLE_LABEL: Objective = SingleLabelObjective()
MULTI_LABEL: Objective = MultiLabelObjective()


def build_objective(
    is_multi_label: bool, class_thresholds: Iterable[float] | Tensor | None = None, fallback_index: int | None = None
) -> Objective:
    return (
        MultiLabelObjective(list_class_thresholds(class_thresholds), fallback_index) if is_multi_label else SINGLE_LABEL
    )


def list_class_thresholds(values: Iterable[float] | Tensor | None) -> tuple[float, ...]:
    """Round a fit's float32 thresholds, so that the stored ones are those that a page shows."""
    return () if values is None else tuple(round(float(value), 4) for value in values)
