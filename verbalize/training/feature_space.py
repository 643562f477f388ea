"""The part of a fit that depends on the articles alone, and is reused after a word edit or a new label."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.scorers.article_encoder import Features
from verbalize.scorers.base import Scorer
from verbalize.scorers.head import build_feature_matrix, collect_vectors, find_term_ids
from verbalize.training.hyperparameters import Hyperparameters
from verbalize.training.label_fit import build_label_ridge
from verbalize.training.ridge import Ridge, invert_gram

_MAX_CACHED_LABEL_SETS = 7
"""Enough for the live model's folds and its full fit."""
_MAX_ROWS_FOR_SEVERAL_LABEL_SETS = 4000
"""Each entry copies its rows of the feature matrix."""


@dataclass(frozen=True)
class TfidfMatrix:
    ids: Tensor
    """Shape (terms,), sorted."""
    idf: Tensor
    """Shape (terms,), scaled so that the rows of `matrix` have a mean squared norm near 1."""
    matrix: csr_array
    """Shape (rows, terms): idf / sqrt(the row's term count) where a term occurs."""


class FeatureSpace:
    def __init__(self, scorers: Sequence[Scorer], features: Features, ridge_penalty: float) -> None:
        vectors = collect_vectors(scorers, features)
        if not vectors:
            kinds = format_names(scorer.kind for scorer in scorers)
            raise VerbalizeError(f"None of the scorers [{kinds}] provides vectors. Enable one that has `get_vectors`.")
        self.centers = {kind: tensor.mean(0) for kind, tensor in vectors.items()}
        self.matrix = matrix = build_feature_matrix(vectors, self.centers)
        self._term_ids, self._ridge_penalty = find_term_ids(scorers, features), ridge_penalty

        @lru_cache(maxsize=_MAX_CACHED_LABEL_SETS if len(matrix) <= _MAX_ROWS_FOR_SEVERAL_LABEL_SETS else 1)
        def get_label_ridge(rows: tuple[int, ...], hyperparameters: Hyperparameters) -> Ridge:
            return build_label_ridge(matrix[list(rows)], hyperparameters)

        self.get_label_ridge = get_label_ridge
        self._kernel_entry: tuple[object, tuple[Tensor, Tensor]] | None = None

    @cached_property
    def ridge(self) -> Ridge:
        return Ridge(self.matrix, self._ridge_penalty)

    @cached_property
    def tfidf(self) -> TfidfMatrix:
        """Has no column for a term of only one article, so that a classifier file holds no trace of such a term."""
        term_ids = np.zeros((len(self.matrix), 0)) if self._term_ids is None else self._term_ids.numpy()
        rows, columns = term_ids.nonzero()
        ids, indices, counts = np.unique(term_ids[rows, columns], return_inverse=True, return_counts=True)
        idf = np.log((1 + len(term_ids)) / (1 + counts)) + 1
        values = idf[indices] / np.sqrt(np.count_nonzero(term_ids, axis=1))[rows]
        scale = np.sqrt(len(term_ids) / max(1e-9, np.square(values).sum()))
        matrix = csr_array(((scale * values).astype(np.float32), (rows, indices)), shape=(len(term_ids), len(ids)))
        kept = np.flatnonzero(counts > 1)
        return TfidfMatrix(torch.tensor(ids[kept]).long(), torch.tensor(scale * idf[kept]).float(), matrix[:, kept])

    def get_kernel_inverses(self, rows: list[int], hyperparameters: Hyperparameters) -> tuple[Tensor, Tensor]:
        """Return (K + λI)⁻¹ over `rows`, for the linear kernel K of the vectors, and for that with TF-IDF added."""
        entry = self._kernel_entry
        if entry is None or entry[0] != (rows, hyperparameters):
            features, terms = self.matrix[rows], self.tfidf.matrix[rows]
            gram = features @ features.T + hyperparameters.intercept_scale**2
            # An article's own rare terms have no column, but do not shorten its row: they regularize it.
            term_gram = torch.from_numpy((terms @ terms.T).toarray()).fill_diagonal_(float(self._term_ids is not None))
            term_gram.diagonal().clamp_(min=torch.from_numpy((terms * terms).sum(1)))
            joint_inverse = invert_gram(gram + term_gram, hyperparameters.joint_ridge_penalty)
            inverses = invert_gram(gram, hyperparameters.vector_ridge_penalty), joint_inverse
            entry = self._kernel_entry = (rows, hyperparameters), inverses
        return entry[1]
