"""The full classifier: scorers, and the linear head that combines them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.torch import load_file
from torch import Tensor

from verbalize.common.progress import Progress, ignore_progress
from verbalize.encoding.devices import select_device
from verbalize.encoding.encoders import SentenceEncoder
from verbalize.encoding.templates import Article
from verbalize.evaluation.drift import normalize_embeddings
from verbalize.inference.cascade import Cascade
from verbalize.inference.format1 import convert_tensors
from verbalize.inference.manifest import Manifest
from verbalize.inference.predictor import Predictions, Predictor, compute_predictions
from verbalize.scorers.article_encoder import ArticleEncoder, Features
from verbalize.scorers.base import Scorer
from verbalize.scorers.class_embeddings import ClassEmbeddingScorer
from verbalize.scorers.head import LinearHead, sum_direct_logits
from verbalize.scorers.registry import get_scorer_class
from verbalize.scorers.tensor_files import add_prefix, save_tensors, select_prefix

_TENSORS_FILE = "heads.safetensors"
_CHUNK_SIZES = ((128, 256), (1024, 4096))
"""On a CPU and on a GPU, each without and with a cascade, whose later stages need enough rows to fill a batch."""


@dataclass(repr=False, eq=False)
class FullPredictor(Predictor):
    manifest: Manifest
    encoder: ArticleEncoder
    head: LinearHead | None
    """None if the logits are the scorers' direct logits alone, as in the paper recipe."""
    cascade: Cascade | None = None
    """The weights of `manifest.cascade`."""

    def __post_init__(self) -> None:
        self.chunk_size = _CHUNK_SIZES[select_device().type != "cpu"][self.cascade is not None]

    def predict_batch(self, articles: Sequence[Article], progress: Progress = ignore_progress) -> Predictions:
        return compute_predictions(self.manifest, self._compute_batch, articles, progress)

    def embed_articles(self, articles: Sequence[Article]) -> np.ndarray:
        """Use the smallest sentence model that the classifier has."""
        encoders = (scorer.encoders[0] for scorer in self.encoder.scorers if isinstance(scorer, ClassEmbeddingScorer))
        if encoder := (self.cascade and self.cascade.small_encoder) or next(encoders, None):
            return normalize_embeddings(encoder.encode_articles(articles).numpy())
        return super().embed_articles(articles)

    def compute_logits(self, features: Features) -> Tensor:
        """Return the full model's logits before the rules, of shape (articles, classes)."""
        logits = sum_direct_logits(self.encoder.scorers, features)
        return logits + self.head.compute_logits(self.encoder.scorers, features) if self.head else logits

    def get_scorer[ScorerType: Scorer](self, scorer_class: type[ScorerType]) -> ScorerType:
        return next(scorer for scorer in self.encoder.scorers if isinstance(scorer, scorer_class))

    def for_training(self) -> FullPredictor:
        """Return a copy that produces targets for a student: at training precision, and without the rules.

        The student applies those itself, and would generalize them to other articles if it also learnt them.
        """
        predictor = self.with_training_precision()
        predictor.manifest = replace(self.manifest, rules=())
        return predictor

    def with_training_precision(self) -> FullPredictor:
        """Return a copy that finds the training articles' features in the cache."""
        return self._with_encoders(self.encoder.for_training(), SentenceEncoder.for_training)

    def without_cache(self) -> FullPredictor:
        """Return a copy that writes no features to disk."""
        return self._with_encoders(self.encoder.without_cache(), SentenceEncoder.without_cache)

    def save_state(self, directory: Path) -> None:
        tensors = add_prefix("head.", self.head.to_tensors()) if self.head else {}
        for scorer in self.encoder.scorers:
            get_scorer_class(scorer.kind)  # Refuses to write a file that could not be loaded.
            tensors |= add_prefix(f"scorer.{scorer.kind}.", scorer.save_state(directory))
        if self.cascade:
            tensors |= add_prefix("cascade.", self.cascade.save_state(directory))
        save_tensors(tensors, directory / _TENSORS_FILE)

    @classmethod
    def load_state(cls, manifest: Manifest, directory: Path) -> FullPredictor:
        tensors = convert_tensors(load_file(directory / _TENSORS_FILE), manifest.scorers)
        scorers = [
            get_scorer_class(spec.kind).load_state(
                spec.settings, select_prefix(f"scorer.{spec.kind}.", tensors), directory
            )
            for spec in manifest.scorers
        ]
        encoder, head_tensors, cascade = ArticleEncoder(scorers), select_prefix("head.", tensors), None
        if manifest.cascade:
            cascade = Cascade.load_state(manifest.cascade, select_prefix("cascade.", tensors), directory, encoder)
        return cls(manifest, encoder, LinearHead.from_tensors(head_tensors) if head_tensors else None, cascade)

    def _compute_batch(self, articles: Sequence[Article], progress: Progress) -> tuple[np.ndarray, list[bool]]:
        if self.cascade:
            return self.cascade.compute_logits(self.manifest, self.encoder, self.compute_logits, articles, progress)
        logits = self.compute_logits(self.encoder.encode_articles(articles, progress))
        return logits.numpy(), self.encoder.split_passages(articles).is_truncated

    def _with_encoders(
        self, encoder: ArticleEncoder, transform: Callable[[SentenceEncoder], SentenceEncoder]
    ) -> FullPredictor:
        predictor = copy.copy(self)  # Unlike dataclasses.replace, this keeps `temporary_directory`.
        predictor.encoder, predictor.cascade = encoder, self.cascade and self.cascade.map_encoder(transform)
        return predictor
