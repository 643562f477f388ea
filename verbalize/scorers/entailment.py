"""The NLI scorer: whether an article entails each class's definition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from verbalize.common.progress import Progress
from verbalize.encoding.encoders import SentenceEncoder
from verbalize.encoding.entailment import HYPOTHESIS, EntailmentEncoder
from verbalize.encoding.templates import TEXT, Article
from verbalize.scorers.base import Scorer
from verbalize.scorers.spec import ENTAILMENT

MAX_HYPOTHESES_PER_ARTICLE = 5
"""Each costs a forward pass. With more classes, a sentence model shortlists this many for each article."""
_REJECTED_LOG_ODDS = -9.0
"""The score of a class that is not shortlisted: about the lowest that NLI models give."""
_MODEL_DIRECTORY, _SHORTLIST_DIRECTORY = "nli-model", "shortlist-model"


@dataclass(eq=False, kw_only=True)
class EntailmentScorer(Scorer):
    """Features have shape (articles, classes, 1 + width): the log-odds of entailment, then the model's state.

    With a shortlist, the width is 0.
    """

    kind = ENTAILMENT
    has_class_bias = False

    encoders: Sequence[Any]
    """An EntailmentEncoder and, for a shortlist, a SentenceEncoder."""
    hypotheses: Sequence[str]
    hypothesis_embeddings: Tensor | None = None
    """Shape (classes, width), with unit rows. None if there is no shortlist."""
    model_name: str

    def encode_articles(self, articles: Sequence[Article], progress: Progress) -> Tensor:
        shortlists = self._select_shortlists(articles)
        features = self.encoders[0].encode_articles(self._build_pairs(articles, shortlists), progress)
        features = features.unflatten(0, shortlists.shape)
        if self.hypothesis_embeddings is None:
            return features
        log_odds = torch.full((len(articles), len(self.hypotheses)), _REJECTED_LOG_ODDS)
        return log_odds.scatter(1, shortlists, features[..., 0])[..., None]

    def find_uncached_rows(self, articles: Sequence[Article]) -> set[int]:
        uncached = {row for encoder in self.encoders[1:] for row in encoder.find_uncached_rows(articles)}
        rows = [row for row in range(len(articles)) if row not in uncached]
        shortlists = self._select_shortlists(candidates := [articles[row] for row in rows])
        pair_indices = self.encoders[0].find_uncached_rows(self._build_pairs(candidates, shortlists))
        return uncached | {rows[index // shortlists.shape[1]] for index in pair_indices}

    def score_classes(self, features: Tensor) -> Tensor:
        return features[..., 0]

    def get_vectors(self, features: Tensor) -> Tensor | None:
        return features[..., 1:] if self.hypothesis_embeddings is None else None

    def get_settings(self) -> dict[str, Any]:
        max_tokens = [encoder.max_tokens for encoder in self.encoders]
        return {"model": self.model_name, "hypotheses": list(self.hypotheses), "max_tokens": max_tokens}

    def save_state(self, directory: Path) -> dict[str, Tensor]:
        for encoder, name in zip(self.encoders, (_MODEL_DIRECTORY, _SHORTLIST_DIRECTORY), strict=False):
            encoder.save(directory / name)
        return {} if self.hypothesis_embeddings is None else {"hypothesis_embeddings": self.hypothesis_embeddings}

    @classmethod
    def load_state(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], directory: Path) -> Self:
        name, (max_tokens, *shortlist_max_tokens) = settings["model"], settings["max_tokens"]
        shortlist_encoders = [
            SentenceEncoder(directory / _SHORTLIST_DIRECTORY, _SHORTLIST_DIRECTORY, TEXT, token_count, cached=False)
            for token_count in shortlist_max_tokens
        ]
        return cls(
            encoders=[
                EntailmentEncoder(directory / _MODEL_DIRECTORY, name, max_tokens, cached=False),
                *shortlist_encoders,
            ],
            hypotheses=settings["hypotheses"],
            hypothesis_embeddings=tensors.get("hypothesis_embeddings"),
            model_name=name,
        )

    def _select_shortlists(self, articles: Sequence[Article]) -> Tensor:
        """Return class indices of shape (articles, hypotheses per article)."""
        if self.hypothesis_embeddings is None:
            return torch.arange(len(self.hypotheses)).expand(len(articles), -1)
        similarities = normalize(self.encoders[1].encode_articles(articles), dim=1) @ self.hypothesis_embeddings.T
        return similarities.topk(MAX_HYPOTHESES_PER_ARTICLE).indices

    def _build_pairs(self, articles: Sequence[Article], shortlists: Tensor) -> list[Article]:
        return [
            {TEXT: article[TEXT], HYPOTHESIS: self.hypotheses[class_index]}
            for article, shortlist in zip(articles, shortlists.tolist(), strict=True)
            for class_index in shortlist
        ]
