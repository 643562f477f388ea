"""Stacking: a logistic regression, shared by all classes, that weighs several models by their held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from verbalize.scorers.head import multiply_narrow
from verbalize.scorers.objective import build_objective
from verbalize.training.feature_space import FeatureSpace
from verbalize.training.hyperparameters import Hyperparameters, WeightPrior
from verbalize.training.linear_scores import LinearScores

_MAX_NEWTON_STEPS = 12
_STEP_SIZES = (1.0, 0.3, 0.1, 0.01)
_MIN_IMPROVEMENT = 1e-3


@dataclass(frozen=True)
class Stack:
    weights: Tensor
    """Shape (inputs,), fitted on all rows."""
    held_out_weights: Tensor
    """Shape (rows, inputs): for each row, the weights fitted without its fold."""


def fit_stack(
    inputs: Sequence[Tensor],
    priors: Sequence[WeightPrior],
    targets: Tensor,
    folds: Sequence[list[int]],
    *,
    is_multi_label: bool,
) -> Stack:
    """Return the MAP weights w of logits = sum(w[i] * inputs[i]). Inputs and `targets` have shape (rows, classes).

    A weight whose prior mean is positive does not become negative.
    """
    stacked = torch.stack([tensor.expand_as(targets) for tensor in inputs], dim=-1)
    means, deviations = torch.tensor(priors).T
    weights = _minimize_loss(stacked, targets, means, deviations, means, is_multi_label)
    held_out_weights = weights.repeat(len(targets), 1)
    for fold in folds:
        is_kept = torch.ones(len(targets), dtype=torch.bool).index_fill(0, torch.tensor(fold), False)
        held_out_weights[fold] = _minimize_loss(
            stacked[is_kept], targets[is_kept], means, deviations, weights, is_multi_label
        )
    return Stack(weights, held_out_weights)


def combine_inputs(inputs: Sequence[Tensor], weights: Tensor) -> Tensor:
    """Return the weighted sum of `inputs`, for `weights` of shape (inputs,) or (rows, inputs)."""
    pairs = zip(inputs, weights.unbind(-1), strict=True)
    return sum((tensor * weight[..., None] for tensor, weight in pairs), torch.zeros(()))


def select_stacking_folds(folds: Sequence[list[int]], max_row_count: int) -> tuple[list[int], list[list[int]]]:
    """Return at most about `max_row_count` rows of `folds`, in order, and each fold as indices into them."""
    stride = -(-sum(map(len, folds)) // max_row_count)
    folds = [fold[::stride] for fold in folds]
    rows = sorted(row for fold in folds for row in fold)
    indices = {row: index for index, row in enumerate(rows)}
    return rows, [[indices[row] for row in fold] for fold in folds]


class LabelRidges:
    """Three ridge regressions on the labelled rows, whose weights the stack decides.

    Two learn the errors of a label-free model: from the vectors with little regularization, which suits clean labels,
    and from the vectors and TF-IDF with more. The third learns the labels alone, for when the words mislead.
    """

    def __init__(
        self,
        space: FeatureSpace,
        rows: list[int],
        folds: Sequence[list[int]],
        targets: Tensor,
        label_free_probabilities: Tensor,
        hyperparameters: Hyperparameters,
    ) -> None:
        """`targets` and `label_free_probabilities` have one row for each of `rows`, and `folds` indexes them."""
        self._space, self._features, self._terms = space, space.matrix[rows], space.tfidf.matrix[rows]
        self._intercept = hyperparameters.intercept_scale**2
        vector_inverse, joint_inverse = space.get_kernel_inverses(rows, hyperparameters)
        errors, centered = targets - label_free_probabilities, targets - targets.mean(0)
        self._duals, self.held_out = [], []
        for inverse, values in ((vector_inverse, errors), (joint_inverse, errors), (joint_inverse, centered)):
            duals, held_out = multiply_narrow(inverse, values), values.clone()
            for fold in folds:
                # The residuals of a fit without the fold, from the inverse of the fit with it.
                held_out[fold] -= torch.linalg.solve(inverse[fold][:, fold], duals[fold])
            self._duals.append(duals)
            self.held_out.append(held_out)
        # Centered over all articles, so that the third favours no class for having more labels.
        mean_kernel = self._features @ space.matrix.mean(0) + self._intercept
        self._mean = (mean_kernel + torch.from_numpy(self._terms @ space.tfidf.matrix.mean(0))).float() @ self._duals[2]
        self.held_out[2] -= self._mean

    def combine_ridges(self, weights: Tensor, scorer_count: int) -> tuple[LinearScores, dict[str, Tensor]]:
        """Return the weighted sum for all rows, and the fields of LinearHead that hold its TF-IDF part."""
        tfidf = self._space.tfidf
        duals, joint_duals = combine_inputs(self._duals, weights), combine_inputs(self._duals[1:], weights[1:])
        feature_weights = multiply_narrow(self._features.T, duals)
        term_weights = self._terms.T @ joint_duals.numpy()
        values = multiply_narrow(self._space.matrix, feature_weights) + torch.from_numpy(tfidf.matrix @ term_weights)
        offsets = self._intercept * duals.sum(0) - weights[2] * self._mean
        used = torch.from_numpy(self._terms.indices).long().unique()
        term_fields = {
            "term_ids": tfidf.ids[used],
            "term_weight": tfidf.idf[used, None] * torch.from_numpy(term_weights)[used],
        }
        scores = LinearScores.from_features(values, feature_weights, scorer_count).apply_affine(1.0, offsets)
        return scores, term_fields if len(used) else {}


def _minimize_loss(
    inputs: Tensor, targets: Tensor, means: Tensor, deviations: Tensor, weights: Tensor, is_multi_label: bool
) -> Tensor:
    """Newton's method with backtracking, from `weights`. `inputs` has shape (rows, classes, inputs)."""
    if not len(targets):
        return means
    objective, precisions = build_objective(is_multi_label), deviations**-2

    def compute_loss(weights: Tensor) -> float:
        penalty = (precisions * (weights - means).square()).sum() / 2
        return float(len(targets) * objective.compute_loss(inputs @ weights, targets) + penalty)

    loss = compute_loss(weights)
    for _ in range(_MAX_NEWTON_STEPS):
        if is_multi_label:
            probabilities = (inputs @ weights).sigmoid()
            factors = (probabilities * (1 - probabilities)).sqrt()[..., None] * inputs
        else:
            probabilities = (inputs @ weights).softmax(1)
            factors = probabilities.sqrt()[..., None] * (inputs - (probabilities[..., None] * inputs).sum(1, True))
        gradient = (targets - probabilities).flatten() @ inputs.flatten(0, 1) - precisions * (weights - means)
        factors = factors.flatten(0, 1).double()
        step = torch.linalg.solve(factors.T @ factors + precisions.diag(), gradient.double()).float()
        candidates = ((compute_loss(trial := weights + size * step), trial) for size in _STEP_SIZES)
        improved = next((candidate for candidate in candidates if candidate[0] < loss - _MIN_IMPROVEMENT), None)
        if improved is None:
            break
        loss, weights = improved
    # Held-out scores of uninformative features oppose the labels, so a negative weight would learn them backwards.
    if (is_reversed := (means > 0) & (weights < 0)).any():
        means, deviations = means.masked_fill(is_reversed, 0), deviations.masked_fill(is_reversed, 1e-3)
        return _minimize_loss(inputs, targets, means, deviations, weights.masked_fill(is_reversed, 0), is_multi_label)
    return weights
