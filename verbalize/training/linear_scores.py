"""Class scores that are linear in the features, and their conversion to a LinearHead."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.scorers.article_encoder import Features
from verbalize.scorers.base import Scorer
from verbalize.scorers.head import LinearHead, center_scores
from verbalize.training.feature_space import FeatureSpace
from verbalize.training.hyperparameters import Hyperparameters


@dataclass(frozen=True)
class LinearScores:
    """Class scores of the training rows, with the linear map that scores any other article."""

    values: Tensor
    """Shape (rows, classes)."""
    weights: Tensor
    """Shape (scorers + features, classes): each scorer's gains, then the feature weights."""
    offsets: Tensor
    """Shape (classes,)."""

    @classmethod
    def from_features(cls, values: Tensor, feature_weights: Tensor, scorer_count: int) -> LinearScores:
        gains = feature_weights.new_zeros(scorer_count, feature_weights.shape[1])
        return cls(values, torch.cat([gains, feature_weights]), feature_weights.new_zeros(feature_weights.shape[1]))

    def apply_affine(self, gains: Tensor | float, offsets: Tensor | float = 0.0) -> LinearScores:
        return LinearScores(self.values * gains + offsets, self.weights * gains, self.offsets * gains + offsets)

    def __add__(self, other: LinearScores) -> LinearScores:
        return LinearScores(self.values + other.values, self.weights + other.weights, self.offsets + other.offsets)


@dataclass(frozen=True)
class HeadFit:
    head: LinearHead
    logits: Tensor
    """The head's logits, of shape (rows, classes). A row in a fold has those of the fit without that fold's labels."""
    priors: Tensor
    fixed_logits: Tensor
    """The part of `logits` that comes from the scorers with a fixed weight."""
    thresholds: Tensor | None = None
    """For multi-label, the probability from which each class is predicted."""


class ScoredRows:
    """The enabled scorers' class scores of the training rows."""

    def __init__(
        self,
        scorers: Sequence[Scorer],
        features: Features,
        hyperparameters: Hyperparameters,
        space: FeatureSpace | None = None,
        centering: float = 1.0,
    ) -> None:
        """Pass the `space` of an earlier fit on the same features to reuse it. `centering` is LinearHead's."""
        kinds = [scorer.kind for scorer in scorers]
        if unknown_kinds := hyperparameters.disabled_scorers - set(kinds):
            raise VerbalizeError(
                f"`disabled_scorers` contains {format_names(unknown_kinds)}. Use {format_names(kinds)}."
            )
        scorers = [scorer for scorer in scorers if scorer.kind not in hyperparameters.disabled_scorers]
        self.space = space or FeatureSpace(scorers, features, hyperparameters.ridge_penalty)
        scores = {scorer.kind: scorer.score_classes(features[scorer.kind]) for scorer in scorers}
        self.raw_scores = {kind: values for kind, values in scores.items() if values is not None}
        self._fixed_kinds = [scorer.kind for scorer in scorers if scorer.has_fixed_weight]
        self.scorers = [item for item in scorers if item.kind in self.raw_scores and not item.has_fixed_weight]
        """Those whose weights the trainer fits."""
        self._centering = centering
        self.scorer_scores = [self._build_scorer_scores(index) for index in range(len(self.scorers))]
        self.fixed_scores = sum(
            (self.raw_scores[kind] for kind in self._fixed_kinds), torch.zeros_like(self.scorer_scores[0].values)
        )

    def build_head(self, scores: LinearScores, fixed_gain: float, **options: Tensor) -> LinearHead:
        """Return the head of `scores` + fixed_gain * fixed_scores. `options` are further fields of LinearHead."""
        gains = {scorer.kind: scores.weights[index] for index, scorer in enumerate(self.scorers)}
        return LinearHead(
            centers=self.space.centers,
            gains=gains | {kind: torch.full_like(scores.offsets, fixed_gain) for kind in self._fixed_kinds},
            feature_weight=scores.weights[len(self.scorers) :],
            bias=scores.offsets,
            centering=torch.tensor(self._centering),
            **options,
        )

    def _build_scorer_scores(self, scorer_index: int) -> LinearScores:
        values = self.raw_scores[self.scorers[scorer_index].kind]
        weights = values.new_zeros(len(self.scorers) + self.space.matrix.shape[1], values.shape[1])
        weights[scorer_index] = 1
        return LinearScores(center_scores(values, self._centering), weights, values.new_zeros(values.shape[1]))
