"""Temperature scaling: one factor on the logits, chosen so that confidence matches accuracy."""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor

from verbalize.scorers.objective import SINGLE_LABEL
from verbalize.training.calibration import calibrate_scores
from verbalize.training.class_priors import REFERENCE_CLASS_COUNT
from verbalize.training.hyperparameters import Hyperparameters


def estimate_scale_from_margins(scores: Tensor, hyperparameters: Hyperparameters) -> float:
    """Estimate the scale of `scores` (rows, classes) without labels, from the top-two margins' mean and variation."""
    first, second = scores.topk(2).values.T
    margins = (first - second).clamp(min=1e-3)
    excess_variation = _compute_shrinkage(len(margins), hyperparameters) * (
        margins.std(correction=0) / margins.mean() - hyperparameters.typical_margin_variation
    )
    class_factor = (scores.shape[1] / REFERENCE_CLASS_COUNT) ** hyperparameters.margin_class_exponent
    scale = hyperparameters.target_margin * class_factor / margins.mean().clamp(min=0.5)
    return float(scale * torch.exp(-hyperparameters.margin_variation_slope * excess_variation))


def compute_disagreement_discount(
    scorer_scores: Sequence[Tensor], label_count: int, hyperparameters: Hyperparameters
) -> float:
    """Return a factor in (0, 1] that falls with the mean correlation between the scorers' (rows, classes) scores."""
    if len(scorer_scores) < 2:
        return 1.0
    calibrated = [calibrate_scores(scores, hyperparameters) for scores in scorer_scores]
    agreement = torch.stack([(first * second).mean() for first, second in combinations(calibrated, 2)]).mean()
    typical = hyperparameters.typical_agreement
    deficit = typical - agreement.clamp(hyperparameters.min_agreement, typical)
    slope = hyperparameters.disagreement_slope * _compute_shrinkage(len(calibrated[0]), hyperparameters)
    return float(torch.exp(-slope * deficit / (1 + label_count / hyperparameters.disagreement_half_life)))


def fit_scale_to_labels(prior_scale: float, scores: Tensor, targets: Tensor, hyperparameters: Hyperparameters) -> float:
    """Return the MAP scale of held-out `scores`, by grid search under a log-normal prior around `prior_scale`."""
    log_factors = torch.linspace(-2.5, 1.5, 81)
    losses = [SINGLE_LABEL.compute_loss(scores * prior_scale * log_factor.exp(), targets) for log_factor in log_factors]
    penalties = log_factors.square() / (2 * hyperparameters.log_scale_deviation**2)
    return float(prior_scale * log_factors[(len(scores) * torch.stack(losses) + penalties).argmin()].exp())


def _compute_shrinkage(row_count: int, hyperparameters: Hyperparameters) -> float:
    return row_count / (row_count + hyperparameters.statistic_shrinkage_rows)
