"""The class embedding scorer: cosine similarity between an article and each class in a sentence model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from torch import Tensor
from torch.nn.functional import normalize

from verbalize.common.progress import Progress
from verbalize.encoding.encoders import SentenceEncoder
from verbalize.encoding.templates import Article
from verbalize.scorers.base import Scorer
from verbalize.scorers.spec import CLASS_EMBEDDINGS

_MODEL_DIRECTORY = "sentence-model"
_PASSAGE_INVERSE_TEMPERATURE = 25.0
"""High enough that boilerplate, which is similar to no class name, has almost no weight in its article."""


@dataclass(eq=False, kw_only=True)
class ClassEmbeddingScorer(Scorer):
    """Features are sentence embeddings of shape (articles, width)."""

    kind = CLASS_EMBEDDINGS
    has_class_bias = False

    encoders: Sequence[SentenceEncoder]
    class_embeddings: Tensor
    """Shape (classes, width), from each class's name, description and label words."""
    name_embeddings: Tensor
    """The same without the label words, so that a word edit never changes passage weights and hence features."""
    model_name: str

    def encode_articles(self, articles: Sequence[Article], progress: Progress) -> Tensor:
        return self.encoders[0].encode_articles(articles, progress)

    def score_classes(self, features: Tensor) -> Tensor:
        return normalize(features, dim=1) @ self.class_embeddings.T

    def get_vectors(self, features: Tensor) -> Tensor:
        return normalize(features, dim=1)[:, None]

    def score_passages(self, features: Tensor) -> Tensor:
        return _PASSAGE_INVERSE_TEMPERATURE * (normalize(features, dim=1) @ self.name_embeddings.T).amax(1)

    def get_settings(self) -> dict[str, Any]:
        return {"model": self.model_name, "field": self.encoders[0].field, "max_tokens": self.encoders[0].max_tokens}

    def save_state(self, directory: Path) -> dict[str, Tensor]:
        self.encoders[0].save(directory / _MODEL_DIRECTORY)
        return {"class_embeddings": self.class_embeddings, "name_embeddings": self.name_embeddings}

    @classmethod
    def load_state(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], directory: Path) -> Self:
        encoder = SentenceEncoder(
            directory / _MODEL_DIRECTORY, settings["model"], settings["field"], settings["max_tokens"], cached=False
        )
        return cls(
            encoders=[encoder],
            class_embeddings=tensors["class_embeddings"],
            name_embeddings=tensors["name_embeddings"],
            model_name=settings["model"],
        )
