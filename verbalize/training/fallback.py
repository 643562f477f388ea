"""The fallback class, which takes the articles that match no named class."""

from collections.abc import Sequence

import torch
from torch import Tensor

from verbalize.training.hyperparameters import Hyperparameters

_ITERATION_COUNT = 40
_INITIAL_SHARPNESS = 3.0
_MIN_SHARE = 0.03


def estimate_fallback_share(
    scores: Sequence[Tensor], guidance: Tensor, fallback_index: int, hyperparameters: Hyperparameters
) -> float:
    """Estimate the share without labels, from each scorer's `scores` and the log-odds `guidance` (rows, classes).

    A named class shows as a bump in the upper tail of its own scores. This fits a Gaussian mixture with one shared
    covariance, a component for each bump and one for the remainder, by expectation-maximization.
    """
    leads = torch.stack([_standardize(values - values[:, [fallback_index]]) for values in scores]).mean(0)
    logits = _standardize(leads)
    logits[:, fallback_index] = hyperparameters.initial_match_score
    memberships = (_INITIAL_SHARPNESS * logits).softmax(1)
    inputs = _standardize(torch.cat(list(scores), dim=1))
    gram, ridge = inputs.T @ inputs, hyperparameters.mixture_covariance_ridge * torch.eye(inputs.shape[1])
    for _ in range(_ITERATION_COUNT):
        sizes = memberships.sum(0) + 1e-3
        means = memberships.T @ inputs / sizes[:, None]
        weights = torch.linalg.solve((gram - (means.T * sizes) @ means) / len(inputs) + ridge, means.T)
        memberships = (inputs @ weights - (means * weights.T).sum(1) / 2 + sizes.log() + guidance).softmax(1)
    # Inverts: mixture share = share * retention + (1 - share) * unmatched_rate.
    retention = (1 - hyperparameters.absorption_rate) ** (memberships.shape[1] - 1)
    retention, unmatched_rate = max(retention, hyperparameters.min_retention), hyperparameters.unmatched_rate
    share = (float(memberships[:, fallback_index].mean()) - unmatched_rate) / (retention - unmatched_rate)
    return min(max(share, _MIN_SHARE), 1 - _MIN_SHARE)


def fit_fallback_offsets(values: Tensor, fallback_index: int, share: float) -> Tensor:
    """Return offsets (classes,) with which the fallback class wins in a proportion `share` of the rows of `values`."""
    index, offsets = torch.tensor([fallback_index]), torch.zeros(values.shape[1])
    leads = values.index_fill(1, index, -torch.inf).amax(1) - values[:, fallback_index]
    return offsets.index_fill(0, index, leads.quantile(share))


def _standardize(values: Tensor) -> Tensor:
    return (values - values.mean(0)) / values.std(0).clamp(min=1e-6)
