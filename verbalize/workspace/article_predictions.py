"""Predictions and embeddings for the article table: the live model's, and a job's for the articles beyond it."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import batched
from pathlib import Path

import numpy as np

from verbalize.common.files import write_atomically
from verbalize.common.progress import Progress, Step
from verbalize.common.serialization import compute_digest
from verbalize.data.corpus import get_article_key
from verbalize.data.labels import to_label_array
from verbalize.services.codebook import prune_cache
from verbalize.services.live_model import LiveModel, encode_into_cache, list_training_articles
from verbalize.workspace.article_table import NO_CLASS, ArticleTable, Use, load_article_table
from verbalize.workspace.jobs import Job
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import CLASSIFICATIONS, ClassificationRequest
from verbalize.workspace.scheduling import launch_job

_FILE_NAME = "predictions.npz"
_CHUNK_SIZE = 256


@dataclass(frozen=True)
class _StoredPredictions:
    """A finished job's output. The first four fields have one entry per article."""

    keys: np.ndarray
    is_member: np.ndarray
    """Booleans of shape (articles, classes), packed along the classes."""
    confidence: np.ndarray
    embeddings: np.ndarray
    """float16, of unit length."""
    class_ids: np.ndarray
    """The id of each class index."""
    encoding_digest: np.ndarray
    model_digest: np.ndarray


@dataclass(frozen=True)
class TablePredictions:
    """Compared by the fields that determine the predictions, so that `load_predictions` can reuse an instance."""

    table: ArticleTable
    state: ProjectState = field(compare=False)
    live_model: LiveModel | None = field(compare=False)
    model_digest: str
    live_count: int
    stored_path: Path | None

    @cached_property
    def classes(self) -> np.ndarray:
        """For each row, a `Label`, or NO_CLASS if it is not encoded or is held out for the blind audit."""
        classes = np.full(len(self.table.rows), NO_CLASS)
        if stored := self._stored:
            distinct, indices = np.unique(stored.is_member, axis=0, return_inverse=True)
            is_member = np.unpackbits(distinct, axis=1, count=len(stored.class_ids)).astype(bool)
            labels = (self.state.get_label(frozenset(stored.class_ids[row].tolist())) for row in is_member)
            current = to_label_array(NO_CLASS if label is None else label for label in labels)
            classes = np.where(self._stored_rows >= 0, current[indices[self._stored_rows]], classes)
        if self.live_model:
            classes = np.where(self._live_rows >= 0, self.live_model.predict_rows().classes[self._live_rows], classes)
        return np.where(self.table.uses == Use.HELD_OUT, NO_CLASS, classes)

    @cached_property
    def confidence(self) -> np.ndarray:
        """For each row, the predicted label's probability, or NaN."""
        confidence = self._stored.confidence[self._stored_rows] if self._stored else np.nan
        if self.live_model:
            live_confidence = self.live_model.predict_rows().confidence[self._live_rows]
            confidence = np.where(self._live_rows >= 0, live_confidence, confidence)
        return np.where(self.classes == NO_CLASS, np.nan, confidence).astype(np.float64)

    @property
    def is_abstained(self) -> np.ndarray | None:
        """None, because the live model has no threshold."""
        return None

    @cached_property
    def is_outdated(self) -> np.ndarray:
        """The mask of the rows whose prediction predates the latest change to the words, labels or files."""
        is_stale = self._stored is not None and str(self._stored.model_digest) != self.model_digest
        return (self.classes != NO_CLASS) & (self._live_rows < 0) & is_stale

    @cached_property
    def is_encoded(self) -> np.ndarray:
        return (self._live_rows >= 0) | (self._stored_rows >= 0)

    def get_embeddings(self, rows: np.ndarray) -> np.ndarray:
        """Return the unit sentence embeddings of encoded `rows`, as float32 of shape (rows, dimension)."""
        is_stored = self._stored_rows[rows] >= 0
        if self._stored and is_stored.all():
            return self._stored.embeddings[self._stored_rows[rows]].astype(np.float32)
        embeddings = self._live_embeddings[self._live_rows[rows]]
        if self._stored:
            embeddings[is_stored] = self._stored.embeddings[self._stored_rows[rows[is_stored]]]
        return embeddings

    @cached_property
    def _live_embeddings(self) -> np.ndarray:
        assert self.live_model is not None
        return self.live_model.get_embeddings(self.live_model.articles)[1]

    @cached_property
    def _live_rows(self) -> np.ndarray:
        return self.table.rows.find_key_rows(
            list(map(get_article_key, self.live_model.articles if self.live_model else ()))
        )

    @cached_property
    def _stored(self) -> _StoredPredictions | None:
        stored = _read_stored(self.stored_path) if self.stored_path else None
        return (
            stored if stored and str(stored.encoding_digest) == compute_digest(self.state.config.encoding_key) else None
        )

    @cached_property
    def _stored_rows(self) -> np.ndarray:
        return self.table.rows.find_key_rows(self._stored.keys.tolist() if self._stored else [])


def load_predictions(state: ProjectState, live_model: LiveModel | None) -> TablePredictions:
    """Without a usable `live_model`, there are only the last job's predictions."""
    live_model = live_model if live_model and live_model.is_usable else None
    paths = (job.directory / _FILE_NAME for job in state.project.list_jobs(CLASSIFICATIONS) if job.is_done())
    live_count = len(live_model.articles) if live_model else 0
    return _intern_predictions(
        TablePredictions(
            load_article_table(state), state, live_model, _compute_model_digest(state), live_count, next(paths, None)
        )
    )


def start_classification(state: ProjectState) -> Job:
    return launch_job(state.project, CLASSIFICATIONS, ClassificationRequest())


def run_classification(job: Job, progress: Progress) -> None:
    """Encode and classify every article with the live model, and delete the earlier jobs of this kind."""
    state = ProjectState.load(project := Project(job.project_directory))
    rows = load_article_table(state).rows
    articles = [rows.articles[row] for row in rows.first_rows if rows.text_lengths[row]]
    prune_cache()
    encode_into_cache(state.config, list_training_articles(state.config, state.corpus), progress)
    live_model, is_member, confidence, embeddings = LiveModel(state.config, state.corpus), [], [], []
    for index, chunk in enumerate(batched(articles, _CHUNK_SIZE, strict=False)):
        progress(Step("Reading and classifying", index * _CHUNK_SIZE, len(articles)))
        predictions, chunk_embeddings = live_model.classify_articles([article.fields for article in chunk])
        is_member.append(np.packbits(predictions.is_member, axis=1))
        confidence.append(predictions.confidence)
        embeddings.append(chunk_embeddings.astype(np.float16))
    stored = _StoredPredictions(
        keys=np.array([article.key for article in articles]),
        is_member=np.concatenate(is_member),
        confidence=np.concatenate(confidence),
        embeddings=np.concatenate(embeddings),
        class_ids=np.array([ids[0] for ids in state.class_ids]),
        encoding_digest=np.array(compute_digest(state.config.encoding_key)),
        model_digest=np.array(_compute_model_digest(state)),
    )
    with write_atomically(job.directory / _FILE_NAME) as path, path.open("wb") as file:
        np.savez(file, **vars(stored))
    for earlier in project.list_jobs(CLASSIFICATIONS):
        if earlier.number < job.number:
            earlier.delete()


def _compute_model_digest(state: ProjectState) -> str:
    """Identify the live model by its inputs, so that undoing a change makes a job's predictions current again."""
    annotations = state.annotation_log
    last_time = annotations[-1].created_at if annotations else 0
    return compute_digest([state.revision.number, [file.id for file in state.files], len(annotations), last_time])


@lru_cache(maxsize=2)
def _intern_predictions(predictions: TablePredictions) -> TablePredictions:
    return predictions


@lru_cache(maxsize=1)
def _read_stored(path: Path) -> _StoredPredictions:
    with np.load(path) as arrays:
        return _StoredPredictions(**arrays)
