"""The Predictor interface and its result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.data.labels import NO_LABEL
from verbalize.encoding.templates import TEXT, Article, require_fields
from verbalize.inference.manifest import Manifest
from verbalize.inference.reference_profile import ReferenceProfile
from verbalize.inference.rules import apply_rules, index_articles
from verbalize.inference.word_hashing import embed_words
from verbalize.scorers.objective import SINGLE_LABEL, Objective

_BATCH_SIZE = 4096

type LogitFunction = Callable[[Sequence[Article], Progress], tuple[np.ndarray, Sequence[bool]]]
"""Maps articles with non-empty texts to logits of shape (articles, classes) and a truncation flag per article."""


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """Each array has one entry per article."""

    labels: np.ndarray
    """A `Label` each: class indices, or tuples of them with dtype object. NO_LABEL for an empty text."""
    probabilities: np.ndarray
    """Shape (articles, classes). For an empty text: uniform, or 0 if multi-label."""
    confidence: np.ndarray
    """The probability of the label, rounded to 4 decimal places. 0 for an empty text."""
    is_abstained: np.ndarray
    """Whether the confidence is below the manifest's threshold. All False if there is no threshold."""
    is_truncated: np.ndarray
    """Whether the article exceeded the token limit."""


class Predictor(ABC):
    """A trained classifier. An article's prediction does not depend on the other articles in its batch."""

    manifest: Manifest
    chunk_size = 128
    """The number of rows in one checkpoint of batch prediction and in one cluster task: a few seconds of work."""
    temporary_directory: object = None
    """Keeps alive the extracted archive from which the weights are memory-mapped."""
    profile: ReferenceProfile | None = None

    @abstractmethod
    def predict_batch(self, articles: Sequence[Article], progress: Progress = ignore_progress) -> Predictions: ...

    @abstractmethod
    def save_state(self, directory: Path) -> None:
        """Write every member of the classifier file except classifier.json, the profile and the model card."""

    def embed_articles(self, articles: Sequence[Article]) -> np.ndarray:
        """Return the unit vectors that `profile` is compared with, of shape (articles, dimension)."""
        return embed_words([article[TEXT] for article in articles], self.manifest.language)


def compute_predictions(
    manifest: Manifest, compute_logits: LogitFunction, articles: Sequence[Article], progress: Progress
) -> Predictions:
    """Call `compute_logits` on the non-empty articles in batches, then apply the rules, objective and threshold."""
    require_fields(manifest.fields, articles)
    logits = np.zeros((len(articles), len(manifest.classes)))
    is_truncated = np.zeros(len(articles), bool)
    has_text = np.array([bool(article[TEXT].strip()) for article in articles], bool)
    rows = np.flatnonzero(has_text).tolist()
    for index, batch in enumerate(map(list, batched(rows, _BATCH_SIZE, strict=False))):

        def report_progress(step: Step, offset: int = index * _BATCH_SIZE) -> None:
            progress(Step("Classifying", offset + step.done, len(rows)))

        batch_articles = [articles[row] for row in batch]
        batch_logits, is_truncated[batch] = compute_logits(batch_articles, report_progress)
        logits[batch] = apply_manifest_rules(manifest, batch_logits, batch_articles)
    objective = manifest.objective
    probabilities = objective.compute_probabilities(logits)
    if manifest.multi_label:
        probabilities[~has_text] = 0
    confidence = np.where(has_text, compute_confidence(probabilities, objective), 0.0)
    return Predictions(
        labels=np.where(has_text, objective.select_labels(probabilities), NO_LABEL),
        probabilities=probabilities,
        confidence=confidence,
        is_abstained=confidence < (manifest.threshold or 0),
        is_truncated=is_truncated,
    )


def apply_manifest_rules(manifest: Manifest, logits: np.ndarray, articles: Sequence[Article]) -> np.ndarray:
    if not manifest.rules:
        return logits
    index = index_articles(articles, manifest.task, manifest.language)
    return apply_rules(logits, manifest.rules, index, manifest.objective)


def compute_logit_margins(manifest: Manifest, logits: np.ndarray) -> np.ndarray:
    """Return the smallest change of a logit that would change each row's label. It is infinite where rules decide."""
    if not manifest.multi_label:
        ranked = np.partition(logits, -2, axis=1)
        return ranked[:, -1] - ranked[:, -2]
    thresholds = np.clip(manifest.class_thresholds, 1e-9, 1 - 1e-9)
    distances = np.abs(logits - np.log(thresholds / (1 - thresholds)))
    return (distances if manifest.fallback_index is None else np.delete(distances, manifest.fallback_index, 1)).min(1)


def compute_confidence(probabilities: np.ndarray, objective: Objective = SINGLE_LABEL) -> np.ndarray:
    """Return each predicted label's probability, rounded as in output files so that a threshold agrees with them."""
    labels = objective.select_labels(probabilities)
    return objective.compute_label_probabilities(probabilities, labels).astype(float).round(4)
