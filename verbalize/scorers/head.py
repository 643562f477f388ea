"""The linear head that combines scorers into final logits."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from verbalize.scorers.article_encoder import Features
from verbalize.scorers.base import Scorer
from verbalize.scorers.tensor_files import add_prefix, select_prefix


def center_scores(scores: Tensor, fraction: float = 1.0) -> Tensor:
    """Subtract `fraction` of the mean over the last dimension: differences between classes carry the information."""
    return scores - fraction * scores.mean(-1, keepdim=True)


def multiply_narrow(matrix: Tensor, narrow: Tensor) -> Tensor:
    """Return `matrix @ narrow`, for a `narrow` of few columns. On a CPU, the transposed product is faster."""
    return (narrow.T.contiguous() @ matrix.T).T.contiguous()


def collect_vectors(scorers: Sequence[Scorer], features: Features) -> dict[str, Tensor]:
    """Return vectors of shape (articles, groups, width) by kind, for the scorers that provide them."""
    vectors = {scorer.kind: scorer.get_vectors(features[scorer.kind]) for scorer in scorers}
    return {kind: tensor for kind, tensor in vectors.items() if tensor is not None}


def build_feature_matrix(vectors: Mapping[str, Tensor], centers: Mapping[str, Tensor]) -> Tensor:
    """Center, normalize and concatenate `vectors` into rows of unit norm, to which each scorer contributes equally."""
    blocks = [
        normalize(tensor - centers[kind], dim=-1).flatten(1) / math.sqrt(tensor.shape[1])
        for kind, tensor in vectors.items()
    ]
    return torch.cat(blocks, dim=1) / math.sqrt(len(blocks))


def find_term_ids(scorers: Sequence[Scorer], features: Features) -> Tensor | None:
    """Return the term ids, of shape (articles, terms), of the first scorer that provides any."""
    term_ids = (scorer.get_term_ids(features[scorer.kind]) for scorer in scorers)
    return next((ids for ids in term_ids if ids is not None), None)


def find_rival_logits(logits: Tensor) -> Tensor:
    """Return, for each entry of `logits` (articles, classes), the highest of the other classes."""
    first, second = logits.topk(2).values.split(1, dim=1)
    return torch.where(logits == first, second, first)


@dataclass(frozen=True, kw_only=True)
class LinearHead:
    """logits = feature_matrix @ feature_weight + sum(gains[kind] * center_scores(scores[kind])) + terms + bias."""

    centers: Mapping[str, Tensor]
    """By scorer kind, the mean training vectors, of shape (groups, width)."""
    gains: Mapping[str, Tensor]
    """By scorer kind, of shape (classes,). The scores and vectors of a scorer that is absent take no part."""
    feature_weight: Tensor
    bias: Tensor
    centering: Tensor | None = None
    """A scalar, the `fraction` of `center_scores`. None is 1."""
    term_ids: Tensor | None = None
    term_weight: Tensor | None = None
    """Shape (term ids, classes). An article adds the sum of its terms' rows, over the root of its term count."""
    rival_weight: Tensor | None = None
    """A scalar, for multi-label: finally, each logit gains this times the highest logit of the other classes."""

    def compute_logits(self, scorers: Sequence[Scorer], features: Features, matrix: Tensor | None = None) -> Tensor:
        """Return shape (articles, classes). Pass the feature `matrix` of these articles if it is known."""
        term_ids = find_term_ids(scorers, features)
        scorers = [scorer for scorer in scorers if scorer.kind in self.gains]
        if matrix is None:
            matrix = build_feature_matrix(collect_vectors(scorers, features), self.centers)
        logits = multiply_narrow(matrix, self.feature_weight)
        for scorer in scorers:
            if (scores := scorer.score_classes(features[scorer.kind])) is not None:
                fraction = 1.0 if self.centering is None else float(self.centering)
                logits += self.gains[scorer.kind] * center_scores(scores, fraction)
        logits += self.bias + self._score_terms(term_ids)
        return logits if self.rival_weight is None else logits + self.rival_weight * find_rival_logits(logits)

    def scale_logits(self, factor: float, fixed_kinds: Collection[str] = ()) -> LinearHead:
        """Return a head whose logits are this one's times `factor`, except for the terms of `fixed_kinds`."""
        return replace(
            self,
            gains={kind: gain if kind in fixed_kinds else factor * gain for kind, gain in self.gains.items()},
            feature_weight=factor * self.feature_weight,
            bias=factor * self.bias,
            term_weight=None if self.term_weight is None else factor * self.term_weight,
        )

    def to_tensors(self) -> dict[str, Tensor]:
        tensors = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        return tensors | add_prefix("center.", self.centers) | add_prefix("gain.", self.gains)

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Tensor]) -> LinearHead:
        others = {name: tensor for name, tensor in tensors.items() if "." not in name}
        return cls(centers=select_prefix("center.", tensors), gains=select_prefix("gain.", tensors), **others)

    def _score_terms(self, term_ids: Tensor | None) -> Tensor:
        if term_ids is None or self.term_ids is None or self.term_weight is None:
            return torch.zeros(())
        is_term = term_ids > 0
        ids, counts = term_ids[is_term].long(), is_term.sum(1)
        indices = torch.searchsorted(self.term_ids, ids).clamp(max=len(self.term_ids) - 1)
        is_known = (self.term_ids[indices] == ids).float()
        sums = embedding_bag(
            indices, self.term_weight, counts.cumsum(0) - counts, mode="sum", per_sample_weights=is_known
        )
        return sums / counts.clamp(min=1).sqrt()[:, None]


def sum_direct_logits(scorers: Sequence[Scorer], features: Features) -> Tensor:
    """Return the sum of the scorers' direct logits, of shape (articles, classes), or a scalar 0 if there are none."""
    terms = (scorer.compute_direct_logits(features[scorer.kind]) for scorer in scorers)
    return sum((term for term in terms if term is not None), torch.zeros(()))
