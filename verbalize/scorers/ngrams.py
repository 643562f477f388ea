"""The n-gram scorer: an article's words and word pairs, whose TF-IDF weights the trainer learns from labels."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from verbalize.common.progress import Progress
from verbalize.data.term_matching import split_tokens
from verbalize.encoding.templates import Article
from verbalize.scorers.base import Scorer
from verbalize.scorers.spec import NGRAMS

_MAX_TERMS = 512
_MAX_CHARACTERS = 2500
_HASH_MODULUS = 2**24 - 1
"""float32 holds every integer up to 2²⁴ exactly."""


@dataclass(eq=False, kw_only=True)
class NgramScorer(Scorer):
    """Features have shape (articles, 512): the hashes of an article's first distinct terms, padded with 0."""

    kind = NGRAMS
    reads_whole_articles = True

    field: str

    def encode_articles(self, articles: Sequence[Article], progress: Progress) -> Tensor:
        features = np.zeros((len(articles), _MAX_TERMS), np.float32)
        for row, article in enumerate(articles):
            tokens = split_tokens(article[self.field][:_MAX_CHARACTERS].casefold())
            pairs = pairwise(["", *tokens])
            terms = dict.fromkeys(term for previous, token in pairs for term in (token, f"{previous} {token}"))
            hashes = [1 + zlib.crc32(term.encode()) % _HASH_MODULUS for term in list(terms)[:_MAX_TERMS]]
            features[row, : len(hashes)] = hashes
        return torch.from_numpy(features)

    def score_classes(self, features: Tensor) -> None:
        return None

    def get_term_ids(self, features: Tensor) -> Tensor:
        return features

    def get_settings(self) -> dict[str, Any]:
        return {"field": self.field}

    @classmethod
    def load_state(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], directory: Path) -> Self:
        return cls(field=settings["field"])
