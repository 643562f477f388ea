"""Calibration: giving every class's scores the same mean and a similar variance.

A frequent word outscores a rare one on any article. Subtracting each class's plain mean removes that bias, but also
penalizes a class that really is common. The moments are therefore computed under class-balancing row weights.
"""

import torch
from torch import Tensor

from verbalize.training.hyperparameters import Hyperparameters

_MIN_VARIANCE = 1e-6


def compute_balanced_weights(memberships: Tensor, hyperparameters: Hyperparameters) -> Tensor:
    """Map soft `memberships` (rows, classes) to row weights (rows,) that sum to 1 and are inverse to class size."""
    row_count, class_count = memberships.shape
    weights = memberships @ (1 / (memberships.sum(0) + hyperparameters.class_size_smoothing * row_count / class_count))
    return weights / weights.sum()


def get_uniform_weights(row_count: int) -> Tensor:
    return torch.full((row_count,), 1 / row_count)


def fit_calibration(
    scores: Tensor, row_weights: Tensor, hyperparameters: Hyperparameters, equalization: float | None = None
) -> tuple[Tensor, Tensor]:
    """Return gains and offsets (classes,) such that scores * gains + offsets has zero means and mean variance 1.

    Gains are proportional to variance ** (-equalization / 2), with the exponent shrunk for few rows.
    """
    equalization = hyperparameters.variance_equalization if equalization is None else equalization
    mean = row_weights @ scores
    variance = (row_weights @ (scores - mean).square()).clamp(min=_MIN_VARIANCE)
    gains = variance ** (-equalization / 2 * len(scores) / (len(scores) + hyperparameters.variance_shrinkage_rows))
    gains = gains / (variance * gains.square()).mean().sqrt()
    return gains, -mean * gains


def calibrate_scores(scores: Tensor, hyperparameters: Hyperparameters, row_weights: Tensor | None = None) -> Tensor:
    """Calibrate `scores` (rows, classes) under `row_weights`, which default to uniform."""
    row_weights = get_uniform_weights(len(scores)) if row_weights is None else row_weights
    gains, offsets = fit_calibration(scores, row_weights, hyperparameters)
    return scores * gains + offsets


def fit_unsupervised_calibration(scores: Tensor, hyperparameters: Hyperparameters) -> tuple[Tensor, Tensor]:
    """Return gains and offsets for centered `scores`, with class sizes estimated from those scores alone."""
    pseudo_labels = (hyperparameters.pseudo_label_sharpness * calibrate_scores(scores, hyperparameters)).softmax(1)
    return fit_calibration(scores, compute_balanced_weights(pseudo_labels, hyperparameters), hyperparameters)
