"""Estimating class priors from pseudo-labels, label counts and the codebook."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from verbalize.training.hyperparameters import Hyperparameters

REFERENCE_CLASS_COUNT = 8
"""The class count for which the hyperparameters that scale with it are stated."""
_SCALING_ITERATION_COUNT = 12


@dataclass(frozen=True)
class PriorEstimator:
    stated_priors: Sequence[float | None]
    label_counts: Tensor | None
    """Randomly sampled labels per class. None if the sample was balanced, and so carries no information on priors."""
    hyperparameters: Hyperparameters

    def estimate_priors(self, pseudo_labels: Tensor) -> Tensor:
        """Map the unlabelled rows' `pseudo_labels` (rows, classes) to priors (classes,). Stated priors override."""
        priors = self._estimate_from_pseudo_labels(pseudo_labels)
        if self.label_counts is not None and self.label_counts.any():
            # A class with no label may have been added after the labelling, so it keeps its pseudo-label prior.
            is_labelled = self.label_counts > 0
            total = priors[is_labelled].sum()
            priors[is_labelled] = total * self._compute_posterior_mean(
                priors[is_labelled] / total, self.label_counts[is_labelled]
            )
        stated = torch.tensor([float(prior or 0) for prior in self.stated_priors], dtype=priors.dtype)
        unstated = priors * (stated == 0)
        remainder = (1 - stated.sum()).clamp(min=0.01)
        priors = stated + remainder * unstated / unstated.sum().clamp(min=1e-9)
        return priors / priors.sum()

    def _estimate_from_pseudo_labels(self, pseudo_labels: Tensor) -> Tensor:
        """Shrink the log proportions towards uniform by the fraction of their variance that noise explains."""
        hyperparameters, (row_count, class_count) = self.hyperparameters, pseudo_labels.shape
        proportions = (pseudo_labels.sum(0) + 0.5) / (row_count + 0.5 * class_count)
        variance = (proportions * class_count - 1).square().mean().clamp(min=1e-9)
        class_factor = (class_count / REFERENCE_CLASS_COUNT) ** hyperparameters.error_imbalance_exponent
        noise_variance = (hyperparameters.error_imbalance * class_factor) ** 2 + (class_count - 1) / (row_count + 1)
        shrinkage = (1 - noise_variance / variance).clamp(min=0)
        return (proportions.log() * hyperparameters.prior_skew_exponent * shrinkage).softmax(0)

    def _compute_posterior_mean(self, priors: Tensor, counts: Tensor) -> Tensor:
        """Average Dirichlet posterior means over the candidate concentrations, weighted by marginal likelihood."""
        concentrations = torch.tensor(self.hyperparameters.prior_concentrations)[:, None] * len(priors)
        alphas, totals = concentrations * priors, concentrations + counts.sum()
        log_likelihoods = (concentrations.lgamma() - totals.lgamma())[:, 0] + (
            (alphas + counts).lgamma() - alphas.lgamma()
        ).sum(1)
        return log_likelihoods.softmax(0) @ ((alphas + counts) / totals)


def is_balanced_sample(counts: Tensor, hyperparameters: Hyperparameters) -> bool:
    """Test whether `counts` are more even than a random sample of equal classes: the lower tail of chi-square."""
    if counts.max() - counts.min() <= 1:
        return True
    chi_square = (counts - counts.mean()).square().sum() / counts.mean()
    p_value = torch.special.gammainc(torch.tensor((len(counts) - 1) / 2), chi_square / 2)
    return bool(p_value < hyperparameters.balanced_sample_p_value)


def fit_prior_offsets(logits: Tensor, priors: Tensor) -> Tensor:
    """Return offsets (classes,) such that softmax(logits + offsets) has mean `priors`, by iterative scaling."""
    odds, scales = logits.softmax(1).clamp(min=1e-20), torch.ones_like(priors)
    for _ in range(_SCALING_ITERATION_COUNT):
        mean_probabilities = scales * ((1 / (odds @ scales)) @ odds) / len(odds)
        scales = scales * priors / mean_probabilities.clamp(min=1e-6)
        scales = (scales / scales.max()).clamp(min=1e-8)
    return scales.log()


def compute_sampling_offsets(targets: Tensor, selected_rows: Collection[int], priors: Tensor) -> Tensor:
    """Return log(class share among `selected_rows` / prior) in those rows of `targets`, and 0 in the others.

    Added to the logits while fitting but not in prediction, it absorbs the class shares of a non-random sample.
    """
    rows, offsets, priors = list(selected_rows), torch.zeros_like(targets), priors.clamp(min=1e-4)
    pseudo_count = len(priors) / 2
    offsets[rows] = ((targets[rows].sum(0) / priors + pseudo_count) / (len(rows) + pseudo_count)).log()
    return offsets
