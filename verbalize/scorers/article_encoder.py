"""Encoding whole articles: every passage by every scorer, averaged into one feature row per article."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.encoding.encoders import Encoder
from verbalize.encoding.passages import Passages
from verbalize.encoding.templates import Article
from verbalize.scorers.base import Scorer

type Features = Mapping[str, Tensor]
"""Each scorer's features by its kind, with articles as the first dimension."""

_CHUNK_SIZE = 1024


def select_rows(features: Features, rows: Sequence[int] | Tensor) -> Features:
    indices = torch.as_tensor(rows, dtype=torch.long)
    return {kind: tensor[indices] for kind, tensor in features.items()}


@dataclass(frozen=True)
class ArticleEncoder:
    scorers: Sequence[Scorer]

    def __post_init__(self) -> None:
        kinds = [scorer.kind for scorer in self.scorers]
        if not kinds or len(set(kinds)) < len(kinds):
            raise VerbalizeError(f"`scorers` must be non-empty and have distinct kinds; got [{format_names(kinds)}].")

    def split_passages(self, articles: Sequence[Article]) -> Passages:
        return self.scorers[0].split_passages(articles)

    def encode_articles(
        self, articles: Sequence[Article], progress: Progress = ignore_progress, stage: str = "Reading"
    ) -> Features:
        chunks = []
        # With no articles, one empty chunk gives tensors of the right shapes.
        for start in range(0, len(articles) or 1, _CHUNK_SIZE):
            chunk = articles[start : start + _CHUNK_SIZE]

            def report_progress(step: Step, start: int = start, size: int = len(chunk)) -> None:
                progress(Step(stage, start + size * step.done // step.total, len(articles)))

            features = dict(self.encode_passages(self.split_passages(chunk), report_progress))
            for scorer in self.scorers:
                if scorer.reads_whole_articles:
                    features[scorer.kind] = scorer.encode_articles(chunk, ignore_progress)
            chunks.append(features)
        return {kind: torch.cat([features[kind] for features in chunks]) for kind in chunks[0]}

    def encode_passages(self, passages: Passages, progress: Progress = ignore_progress) -> Features:
        """Return one row per article, from the scorers that read passages."""
        return self._pool_passages(passages, self._encode_passages(passages, progress))

    def find_cached_rows(self, articles: Sequence[Article]) -> list[int]:
        """Return the indices of the articles whose passages are all in every encoder's cache."""
        passages = self.split_passages(articles)
        uncached_rows = {
            passages.article_indices[index]
            for scorer in self.scorers
            for index in scorer.find_uncached_rows(passages.parts)
        }
        return [row for row in range(len(articles)) if row not in uncached_rows]

    def select_leading_passages(self, articles: Sequence[Article]) -> list[Article]:
        """Return the passage with the highest weight in each article."""
        passages = self.split_passages(articles)
        if len(passages.parts) == len(articles):
            return list(articles)
        weights = self._compute_passage_weights(passages, self._encode_passages(passages, ignore_progress))
        leading = {passages.article_indices[index]: passages.parts[index] for index in weights.argsort().tolist()}
        return [leading[row] for row in range(len(articles))]

    def without_cache(self) -> ArticleEncoder:
        return ArticleEncoder([scorer.map_encoders(lambda encoder: encoder.without_cache()) for scorer in self.scorers])

    def for_training(self) -> ArticleEncoder:
        return ArticleEncoder([scorer.map_encoders(lambda encoder: encoder.for_training()) for scorer in self.scorers])

    def with_memory_cache(self) -> ArticleEncoder:
        return ArticleEncoder([scorer.map_encoders(Encoder.with_memory_cache) for scorer in self.scorers])

    @property
    def _passage_scorers(self) -> list[Scorer]:
        return [scorer for scorer in self.scorers if not scorer.reads_whole_articles]

    def _encode_passages(self, passages: Passages, progress: Progress) -> Features:
        features, scorers = {}, self._passage_scorers
        for index, scorer in enumerate(scorers):

            def report_progress(step: Step, index: int = index) -> None:
                progress(Step(step.stage, index * step.total + step.done, max(1, len(scorers) * step.total)))

            features[scorer.kind] = scorer.encode_articles(passages.parts, report_progress)
        return features

    def _pool_passages(self, passages: Passages, features: Features) -> Features:
        """Return each article's weighted mean of its passages' features."""
        article_count = len(passages.is_truncated)
        if len(passages.parts) == article_count:
            return features
        weights, article_indices = (
            self._compute_passage_weights(passages, features),
            torch.tensor(passages.article_indices),
        )
        return {
            kind: tensor.new_zeros(article_count, *tensor.shape[1:]).index_add(
                0, article_indices, torch.einsum("p,p...->p...", weights, tensor)
            )
            for kind, tensor in features.items()
        }

    def _compute_passage_weights(self, passages: Passages, features: Features) -> Tensor:
        """Return the softmax, within each article, of the scorers' summed passage scores."""
        scores = [scorer.score_passages(features[scorer.kind]) for scorer in self._passage_scorers]
        odds = sum((score for score in scores if score is not None), torch.zeros(len(passages.parts))).exp()
        article_indices = torch.tensor(passages.article_indices)
        return odds / odds.new_zeros(len(passages.is_truncated)).index_add(0, article_indices, odds)[article_indices]
