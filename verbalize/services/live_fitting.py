"""Fitting the quick recipe on the features in a FeatureStore, with everything that an edit leaves unchanged reused."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from verbalize.data.labels import Label
from verbalize.data.term_matching import TermIndex
from verbalize.scorers.article_encoder import Features
from verbalize.scorers.base import Scorer
from verbalize.scorers.head import build_feature_matrix, collect_vectors
from verbalize.scorers.lexical import LexicalScorer
from verbalize.services.feature_store import FeatureStore, FitInputs
from verbalize.training.feature_space import FeatureSpace
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS
from verbalize.training.lexical_weights import build_lexical_scorer
from verbalize.training.model_context import ModelContext
from verbalize.training.trainer import HeadFit, build_trainer

_MAX_DEFERRED_FRACTION = 0.01
"""Of unlabelled rows that a fit may omit to reuse the last matrix inverse: each label draws one into the sample."""


def select_fit_inputs(
    store: FeatureStore, scorers: Sequence[Scorer], labelled: set[int], unlabelled: Collection[int]
) -> FitInputs:
    """Return the inputs of a fit on these store indices, or the store's previous ones if they differ by few rows."""
    expected, previous = labelled.union(unlabelled), store.fit_inputs
    can_reuse = previous and labelled <= set(previous.indices) <= expected
    if previous and can_reuse and len(previous.indices) >= (1 - _MAX_DEFERRED_FRACTION) * len(expected):
        return previous
    indices = sorted(expected)
    space = FeatureSpace(scorers, store.get_features(indices), DEFAULT_HYPERPARAMETERS.ridge_penalty)
    inputs = store.fit_inputs = FitInputs(indices, space)
    return inputs


@dataclass(frozen=True, kw_only=True)
class LiveFitter:
    """Fits one configuration. Rows are those of a live model."""

    context: ModelContext
    store: FeatureStore
    inputs: FitInputs
    store_indices: list[int]
    """The store index of each row."""
    fit_rows: list[int]
    """The row of each of `inputs.indices`."""
    training_index: TermIndex
    """The texts of the rows that Train would use."""
    term_index: TermIndex
    actively_sampled: Collection[int]

    @cached_property
    def lexical_scorer(self) -> LexicalScorer:
        context = self.context
        return build_lexical_scorer(context.config, context.word_lists, self.training_index, DEFAULT_HYPERPARAMETERS)

    @property
    def scorers(self) -> list[Scorer]:
        return [*self.context.encoder.scorers, self.lexical_scorer]

    @cached_property
    def fit_indices(self) -> dict[int, int]:
        """Maps each of `fit_rows` to its position among them."""
        return {row: index for index, row in enumerate(self.fit_rows)}

    def fit_head(self, labels: Mapping[int, Label], folds: Sequence[Sequence[int]] = ()) -> HeadFit:
        """Fit on the `labels` of `fit_rows`, and ignore those of other rows."""
        indices, features = self.fit_indices, self._get_scoring_features(self.fit_rows)
        return build_trainer(self.scorers, features, self.context.config, space=self.inputs.space).fit_head(
            {indices[row]: label for row, label in labels.items() if row in indices},
            [[indices[row] for row in fold] for fold in folds],
            actively_sampled={indices[row] for row in self.actively_sampled if row in indices},
        )

    def compute_logits(self, fit: HeadFit, labelled_rows: Collection[int]) -> Tensor:
        """Return the logits of every row, before the rules. Those of `labelled_rows` in the fit are held out."""
        other_rows = [row for row in range(len(self.store_indices)) if row not in self.fit_indices]
        logits = torch.empty(len(self.store_indices), len(self.context.config.classes))
        logits[self.fit_rows] = self._apply_head(fit, self.fit_rows, self.inputs.space.matrix)
        if other_rows:
            logits[other_rows] = self._apply_head(fit, other_rows, self._get_feature_matrix(other_rows))
        rows = [row for row in labelled_rows if row in self.fit_indices]
        logits[rows] = fit.logits[[self.fit_indices[row] for row in rows]]
        return logits

    def score_articles(self, fit: HeadFit, features: Features, index: TermIndex) -> Tensor:
        """Return the logits of any articles, from their `features` and the `index` of their texts."""
        features = {**features, LexicalScorer.kind: self.lexical_scorer.score_index(index)}
        return fit.head.compute_logits(self.scorers, features)

    @cached_property
    def lexical_scores(self) -> Tensor:
        return self.lexical_scorer.score_index(self.term_index)

    def _get_scoring_features(self, rows: list[int]) -> Features:
        features = self.store.get_scoring_features([self.store_indices[row] for row in rows])
        return {**features, LexicalScorer.kind: self.lexical_scores[rows]}

    def _apply_head(self, fit: HeadFit, rows: list[int], feature_matrix: Tensor) -> Tensor:
        return fit.head.compute_logits(self.scorers, self._get_scoring_features(rows), feature_matrix)

    def _get_feature_matrix(self, rows: list[int]) -> Tensor:
        entry, indices = self.inputs.other_rows, [self.store_indices[row] for row in rows]
        if entry is None or entry[0] != indices:
            vectors = collect_vectors(self.context.encoder.scorers, self.store.get_features(indices))
            entry = self.inputs.other_rows = indices, build_feature_matrix(vectors, self.inputs.space.centers)
        return entry[1]
