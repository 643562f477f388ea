"""The supervised fit: scorer weights, and a linear correction on the feature matrix."""

from dataclasses import dataclass

import torch
from torch import Tensor

from verbalize.training.hyperparameters import Hyperparameters
from verbalize.training.ridge import Ridge

_CURVATURE_BOUND = 0.3
_FEATURE_STEP_COUNT = 15
_SCORER_STEP_COUNT = 6
_SCORER_STEP_SIZE = 0.7


@dataclass(frozen=True)
class LabelFit:
    scorer_weights: Tensor
    """Shape (scorers,)."""
    feature_weights: Tensor
    """Shape (features, classes)."""
    offsets: Tensor
    """Shape (classes,)."""


def build_label_ridge(features: Tensor, hyperparameters: Hyperparameters) -> Ridge:
    """Invert the labelled rows' `features` (rows, features), with a constant column for the intercept."""
    design_matrix = torch.cat([features, features.new_full((len(features), 1), hyperparameters.intercept_scale)], dim=1)
    return Ridge(design_matrix, 1 / (_CURVATURE_BOUND * hyperparameters.feature_weight_variance))


def fit_labels(scores: Tensor, ridge: Ridge, targets: Tensor, hyperparameters: Hyperparameters) -> LabelFit:
    """Fit one-hot `targets` (rows, classes) from `scores` (rows, classes, scorers) and `build_label_ridge`'s result.

    The feature weights are the sum of a logistic fit, which corrects the scorers' errors, and a ridge fit.
    """
    # Logit adjustment: added only while fitting, so that a class is not favoured for having more labels.
    log_counts = (targets.sum(0) + 1).log()
    scorer_weights = _fit_scorer_weights(scores, targets, log_counts, hyperparameters.scorer_weight_penalty)
    initial_logits = scores @ scorer_weights + log_counts

    intercept, variance = hyperparameters.intercept_scale, hyperparameters.feature_weight_variance
    # Newton's method in the dual with a constant Hessian bound, so that one inverse serves every step.
    dual_weights, correction = torch.zeros_like(targets), torch.zeros_like(targets)
    for _ in range(_FEATURE_STEP_COUNT):
        gradient = targets - (initial_logits + correction).softmax(1) - dual_weights
        step = ridge.compute_residuals(gradient)
        dual_weights, correction = dual_weights + step, correction + (gradient - step) / _CURVATURE_BOUND
    ridge_weights = ridge.solve_weights(targets - targets.mean(0))
    weights = variance * (ridge.features.T @ dual_weights) + hyperparameters.label_ridge_weight * ridge_weights
    # The correction favours the classes that have labels, so it fades as the counts become uneven.
    counts = targets.sum(0)
    weights *= (counts.quantile(0.25) / counts.mean()).clamp(max=1).square()
    return LabelFit(scorer_weights, weights[:-1], weights[-1] * intercept)


def _fit_scorer_weights(scores: Tensor, targets: Tensor, offsets: Tensor, penalty: float) -> Tensor:
    """Minimize cross_entropy(scores @ weights + offsets) + penalty / 2 * |weights - 1|² by damped Newton steps."""
    weights = torch.ones(scores.shape[-1])
    for _ in range(_SCORER_STEP_COUNT):
        probabilities = (scores @ weights + offsets).softmax(1)
        deviations = scores - (probabilities[..., None] * scores).sum(1, keepdim=True)
        gradient = torch.einsum("rc,rcs->s", targets - probabilities, scores) - penalty * (weights - 1)
        hessian = (probabilities[..., None] * deviations).flatten(0, 1).T @ deviations.flatten(0, 1)
        step = torch.linalg.solve(hessian + penalty * torch.eye(len(weights)), gradient)
        weights = weights + _SCORER_STEP_SIZE * step
    return weights.clamp(min=0)
