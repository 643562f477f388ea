"""The Scorer interface."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import Tensor

from verbalize.common.progress import Progress
from verbalize.encoding.encoders import Encoder
from verbalize.encoding.passages import Passages
from verbalize.encoding.templates import Article


class Scorer(ABC):
    """One source of class scores, bound to one codebook and never modified afterwards.

    Encoding is slow and cacheable, and scoring is fast: a codebook edit builds a new scorer and reuses the features.
    Each row of a result must depend on that row's article alone. Only the three abstract methods are required.
    """

    kind: ClassVar[str]
    """The scorer's name in classifier files and in the registry."""
    has_class_bias: ClassVar[bool] = True
    """Whether some classes score higher on every article, so that scores are not comparable before calibration."""
    has_fixed_weight: ClassVar[bool] = False
    """Whether the trainer adds the scores unchanged to its own, which have unit variance, so that no fit cancels them.

    They still guide self-training, and temperature scaling applies to the sum.
    """
    reads_whole_articles: ClassVar[bool] = False
    """Whether `encode_articles` receives articles, however long, instead of their passages."""
    encoders: Sequence[Encoder] = ()
    """The models behind `encode_articles`. ArticleEncoder controls their cache and precision."""

    @abstractmethod
    def encode_articles(self, articles: Sequence[Article], progress: Progress) -> Tensor:
        """Return float32 features of shape (articles, ...). Those of a long article's passages are averaged."""

    @abstractmethod
    def score_classes(self, features: Tensor) -> Tensor | None:
        """Return scores of shape (articles, classes), on any scale. The trainer calibrates and weights them.

        None if the scorer only provides input to the linear head.
        """

    @classmethod
    @abstractmethod
    def load_state(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], directory: Path) -> Self:
        """Rebuild the scorer from the results of `get_settings` and `save_state`."""

    def get_settings(self) -> dict[str, Any]:
        """Return the JSON values to store in classifier.json."""
        return {}

    def save_state(self, directory: Path) -> dict[str, Tensor]:
        """Write any model files, which inference.archive must allow, and return the tensors for heads.safetensors."""
        return {}

    def get_vectors(self, features: Tensor) -> Tensor | None:
        """Return vectors of shape (articles, groups, width) as input to the linear head, or None to add none."""
        return None

    def get_term_ids(self, features: Tensor) -> Tensor | None:
        """Return positive ids of shape (articles, terms), padded with 0, as sparse input to the linear head."""
        return None

    def find_uncached_rows(self, articles: Sequence[Article]) -> set[int]:
        """Return the indices of the articles for which `encode_articles` would run a model."""
        return {row for encoder in self.encoders for row in encoder.find_uncached_rows(articles)}

    def compute_direct_logits(self, features: Tensor) -> Tensor | None:
        """Return logits of shape (articles, classes) that bypass the trainer and are added to the final logits."""
        return None

    def split_passages(self, articles: Sequence[Article]) -> Passages:
        """Split long articles into passages. The first scorer of a classifier does this for all of them."""
        return Passages(list(articles), list(range(len(articles))), [False] * len(articles))

    def score_passages(self, features: Tensor) -> Tensor | None:
        """Return log weights of shape (passages,) for averaging an article's passages, or None for equal weights."""
        return None

    def map_encoders(self, transform: Callable[[Encoder], Encoder]) -> Self:
        """Return a shallow copy with `transform` applied to each encoder."""
        scorer = copy.copy(self)
        scorer.encoders = [transform(encoder) for encoder in self.encoders]
        return scorer
