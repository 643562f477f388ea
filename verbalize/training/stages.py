"""The stages of one fit of the linear head. Every stage is linear in the features, so the result is one matrix."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add

import torch
from torch import Tensor

from verbalize.data.splits import get_complement
from verbalize.scorers.head import multiply_narrow
from verbalize.training.calibration import (
    calibrate_scores,
    compute_balanced_weights,
    fit_calibration,
    get_uniform_weights,
)
from verbalize.training.class_priors import PriorEstimator, fit_prior_offsets
from verbalize.training.fallback import fit_fallback_offsets
from verbalize.training.feature_space import FeatureSpace
from verbalize.training.hyperparameters import Hyperparameters
from verbalize.training.label_fit import fit_labels
from verbalize.training.linear_scores import LinearScores


@dataclass(frozen=True, kw_only=True)
class Stages:
    """The stages, bound to the labels that one fit may use."""

    scorer_scores: Sequence[LinearScores]
    has_class_bias: Sequence[bool]
    guidance: Tensor
    """Shape (rows, classes). Added to the scores from which pseudo-labels are computed."""
    space: FeatureSpace
    labelled_rows: list[int]
    targets: Tensor
    """One-hot, of shape (labelled rows, classes)."""
    prior_estimator: PriorEstimator
    fallback_index: int | None
    """The class that gets exactly its prior's share of the rows, since its own scores say little."""
    hyperparameters: Hyperparameters

    def fit_scores(self, round_count: int, *, with_weights: bool) -> tuple[LinearScores, Tensor]:
        """Run the stages in order, and return the scores and the class priors."""
        row_weights, pseudo_labels = self.initialize_pseudo_labels()
        anchor = self.fit_anchor(self.calibrate_scorers(row_weights), row_weights)
        priors = self.initialize_priors(anchor, pseudo_labels)
        scores, priors = self.run_self_training(anchor, priors, round_count, with_weights)
        return self.correct_priors(scores, priors, is_self_trained=round_count > 0), priors

    def initialize_pseudo_labels(self) -> tuple[Tensor, Tensor]:
        """Return class-balancing row weights (rows,) and pseudo-labels (rows, classes) from the scorers alone."""
        hyperparameters, weighted_scores, total_weight = self.hyperparameters, [], 0.0
        for scores, has_class_bias in zip(self.scorer_scores, self.has_class_bias, strict=True):
            if has_class_bias:
                weight, values = hyperparameters.biased_scorer_weight, calibrate_scores(scores.values, hyperparameters)
            else:
                weight = 1 - hyperparameters.biased_scorer_weight
                values = scores.values / scores.values.std(0, correction=0).mean().clamp(min=1e-6)
            weighted_scores.append(weight * values)
            total_weight += weight
        pseudo_labels = self.compute_pseudo_labels(torch.stack(weighted_scores).sum(0) / total_weight)
        row_weights = self.balance_classes(pseudo_labels)
        calibrated = [calibrate_scores(scores.values, hyperparameters, row_weights) for scores in self.scorer_scores]
        priors = self._estimate_priors(pseudo_labels)
        return row_weights, self.compute_pseudo_labels(torch.stack(calibrated).mean(0), priors)

    def balance_classes(self, pseudo_labels: Tensor) -> Tensor:
        if not self.hyperparameters.is_enabled("class_balancing"):
            return get_uniform_weights(len(pseudo_labels))
        return compute_balanced_weights(pseudo_labels, self.hyperparameters)

    def calibrate_scorers(self, row_weights: Tensor) -> list[LinearScores]:
        return [
            scores.apply_affine(*fit_calibration(scores.values, row_weights, self.hyperparameters))
            for scores in self.scorer_scores
        ]

    def fit_anchor(self, calibrated: Sequence[LinearScores], row_weights: Tensor) -> LinearScores:
        """Sum the calibrated scorers, weighted and corrected by the labels, and scale the sum to unit variance."""
        if self.labelled_rows and self.hyperparameters.is_enabled("label_fit"):
            rows, matrix = self.labelled_rows, self.space.matrix
            stacked = torch.stack([scores.values[rows] for scores in calibrated], dim=-1)
            fit = fit_labels(
                stacked,
                self.space.get_label_ridge(tuple(rows), self.hyperparameters),
                self.targets,
                self.hyperparameters,
            )
            correction = self._build_feature_scores(multiply_narrow(matrix, fit.feature_weights), fit.feature_weights)
            calibrated = [
                *map(LinearScores.apply_affine, calibrated, fit.scorer_weights, strict=True),
                correction.apply_affine(1.0, fit.offsets),
            ]
        anchor = reduce(add, calibrated)
        gains, _ = fit_calibration(anchor.values, row_weights, self.hyperparameters, equalization=0)
        return anchor.apply_affine(gains)

    def initialize_priors(self, anchor: LinearScores, pseudo_labels: Tensor) -> Tensor:
        return self._update_priors(anchor, self._estimate_priors(pseudo_labels))

    def run_self_training(
        self, anchor: LinearScores, priors: Tensor, round_count: int, with_weights: bool
    ) -> tuple[LinearScores, Tensor]:
        """Repeat scores = (1 - w) * ridge_fit(pseudo-labels of scores) + w * anchor, updating the priors each round.

        Without `with_weights`, only the result's `values` are valid, and a round takes a third of the time.
        """
        hyperparameters, (row_count, class_count) = self.hyperparameters, anchor.values.shape
        supervision = len(self.labelled_rows) + hyperparameters.labels_per_class_name * class_count
        weight = min(
            hyperparameters.max_anchor_weight, hyperparameters.anchor_scale * math.sqrt(supervision / row_count)
        )
        scores = anchor
        for index in range(round_count):
            fitted = self._fit_pseudo_labels(scores.values, priors, with_weights and index == round_count - 1)
            scores = fitted.apply_affine(1 - weight) + anchor.apply_affine(weight)
            priors = self._update_priors(scores, priors)
        return scores, priors

    def correct_priors(self, scores: LinearScores, priors: Tensor, *, is_self_trained: bool) -> LinearScores:
        """Add class offsets that move the predicted proportions towards `priors`."""
        hyperparameters = self.hyperparameters
        if not hyperparameters.is_enabled("prior_correction"):
            return scores
        if not is_self_trained:
            return scores.apply_affine(1.0, hyperparameters.prior_weight * priors.log())
        offsets = fit_prior_offsets(scores.values * hyperparameters.target_sharpness, priors)
        scores = scores.apply_affine(
            1.0, hyperparameters.prior_matching_weight * offsets / hyperparameters.target_sharpness
        )
        if (index := self.fallback_index) is None:
            return scores
        values = (scores.values + self.guidance)[self._unlabelled_rows]
        return scores.apply_affine(1.0, fit_fallback_offsets(values, index, float(priors[index])))

    def compute_pseudo_labels(self, values: Tensor, priors: Tensor | None = None) -> Tensor:
        logits = self.hyperparameters.pseudo_label_sharpness * (values + self.guidance)
        if priors is not None:
            logits = logits + self.hyperparameters.pseudo_label_prior_weight * priors.log()
        return self._compute_targets(logits)

    def _fit_pseudo_labels(self, values: Tensor, priors: Tensor, with_weights: bool) -> LinearScores:
        """Regress soft targets on the features. Leave-one-out values stop a row from confirming its own target."""
        hyperparameters, ridge = self.hyperparameters, self.space.ridge
        logits = (values + self.guidance) * hyperparameters.target_sharpness
        offsets = hyperparameters.target_prior_matching_weight * fit_prior_offsets(logits, priors)
        targets = self._compute_targets(logits + offsets)
        proportions = targets.mean(0)
        standardized = (targets - proportions) / (
            proportions + hyperparameters.class_size_smoothing / len(priors)
        ).sqrt()
        weights = (
            ridge.solve_weights(standardized) if with_weights else torch.zeros(self.space.matrix.shape[1], len(priors))
        )
        scores = self._build_feature_scores(ridge.predict_leave_one_out(standardized), weights)
        equalization = hyperparameters.self_training_equalization
        return scores.apply_affine(
            *fit_calibration(scores.values, self.balance_classes(targets), hyperparameters, equalization)
        )

    def _compute_targets(self, logits: Tensor) -> Tensor:
        """Return softmax(logits), with the labelled rows replaced by their labels."""
        targets = logits.softmax(1)
        targets[self.labelled_rows] = self.targets
        return targets

    def _update_priors(self, scores: LinearScores, priors: Tensor) -> Tensor:
        return self._estimate_priors(self.compute_pseudo_labels(scores.values, priors))

    def _estimate_priors(self, pseudo_labels: Tensor) -> Tensor:
        return self.prior_estimator.estimate_priors(pseudo_labels[self._unlabelled_rows])

    def _build_feature_scores(self, values: Tensor, feature_weights: Tensor) -> LinearScores:
        return LinearScores.from_features(values, feature_weights, len(self.scorer_scores))

    @cached_property
    def _unlabelled_rows(self) -> Tensor:
        return torch.tensor(get_complement(self.labelled_rows, len(self.space.matrix)), dtype=torch.long)
