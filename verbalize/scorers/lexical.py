"""The lexical scorer: a label word or phrase in the text counts for its class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from verbalize.common.progress import Progress
from verbalize.data.term_matching import TermIndex
from verbalize.encoding.templates import Article
from verbalize.scorers.base import Scorer
from verbalize.scorers.spec import LEXICAL

_FULL_WEIGHT_TOKENS = 200
"""One occurrence in this many tokens has the term's full weight. A rarer one is a passing mention, and has less."""


def find_term_strengths(index: TermIndex, term: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that contain `term`, and its strength in each: sqrt(min(1, occurrences * 200 / tokens))."""
    rows, counts = index.count_occurrences(term)
    return rows, np.sqrt(np.minimum(1, counts * _FULL_WEIGHT_TOKENS / index.token_counts[rows]))


@dataclass(eq=False, kw_only=True)
class LexicalScorer(Scorer):
    """Features are the class scores themselves, of shape (articles, classes), so they depend on the codebook.

    score = sqrt(sum over the class's terms of (weight * strength)²). One term gives its
    weight, and further terms add less and less, so that a class gains little from having a long list.
    """

    kind = LEXICAL
    has_fixed_weight = True
    reads_whole_articles = True

    term_weights: Sequence[Mapping[str, float]]
    """One mapping per class."""
    language: str
    field: str
    """The column that is searched."""

    def encode_articles(self, articles: Sequence[Article], progress: Progress) -> Tensor:
        return self.score_index(TermIndex([article[self.field] for article in articles], self.language))

    def score_index(self, index: TermIndex) -> Tensor:
        """Return the features of the texts in `index`."""
        squares = np.zeros((len(index), len(self.term_weights)))
        for class_index, weights in enumerate(self.term_weights):
            for term, weight in weights.items():
                rows, strengths = find_term_strengths(index, term)
                squares[rows, class_index] += (weight * strengths) ** 2
        return torch.from_numpy(np.sqrt(squares)).float()

    def score_classes(self, features: Tensor) -> Tensor:
        return features

    def get_settings(self) -> dict[str, Any]:
        return {"language": self.language, "field": self.field, "terms": list(map(dict, self.term_weights))}

    @classmethod
    def load_state(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], directory: Path) -> Self:
        return cls(term_weights=settings["terms"], language=settings["language"], field=settings["field"])
