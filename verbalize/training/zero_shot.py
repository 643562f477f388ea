"""Calibrated class scores from the label words alone."""

import torch
from torch import Tensor

from verbalize.scorers.head import center_scores
from verbalize.scorers.masked_lm import TemplateHead
from verbalize.training.calibration import fit_unsupervised_calibration
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS, Hyperparameters
from verbalize.verbalizers.verbalizer import LinearMap, compute_class_scores


def fit_template_calibration(
    linear: LinearMap, states: Tensor, hyperparameters: Hyperparameters
) -> tuple[Tensor, Tensor]:
    """Return gains and offsets (templates, classes) for the centered scores of `states` (rows, templates, width)."""
    template_scores = center_scores(compute_class_scores(linear, states)).unbind(1)
    calibrations = [fit_unsupervised_calibration(scores, hyperparameters) for scores in template_scores]
    gains, offsets = zip(*calibrations, strict=True)
    return torch.stack(gains), torch.stack(offsets)


def fit_initial_offsets(
    linear: LinearMap, states: Tensor, class_shares: Tensor | None, hyperparameters: Hyperparameters
) -> Tensor:
    """Return offsets (templates, classes) that remove the words' bias from raw scores, for fine-tuning to start from.

    With `class_shares` (classes,), for multi-label, the scores become log-odds whose mean probability is about those.
    """
    if class_shares is None:
        gains, offsets = fit_template_calibration(linear, states, hyperparameters)
        return offsets / gains
    scores = compute_class_scores(linear, states).detach()
    return class_shares.logit(eps=1e-3) - scores.mean(0) - scores.var(0, correction=0) / 4


def build_calibrated_head(linear: LinearMap, states: Tensor, hyperparameters: Hyperparameters) -> TemplateHead:
    weight, bias = linear
    centered = center_scores(weight.T).T, center_scores(bias)
    return TemplateHead.from_calibration(centered, *fit_template_calibration(linear, states, hyperparameters))


def compute_calibrated_scores(
    linear: LinearMap, mean_states: Tensor, calibration_states: Tensor | None = None
) -> Tensor:
    """Score `mean_states` (rows, width), calibrated on `calibration_states` or else on those same rows."""
    scores = center_scores(compute_class_scores(linear, mean_states))
    reference = (
        scores if calibration_states is None else center_scores(compute_class_scores(linear, calibration_states))
    )
    gains, offsets = fit_unsupervised_calibration(reference, DEFAULT_HYPERPARAMETERS)
    return scores * gains + offsets
