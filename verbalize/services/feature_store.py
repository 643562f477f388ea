"""Encoded articles held in memory, so that an edit or a new label neither encodes nor loads them again."""

import threading
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import batched

import torch
from torch import Tensor

from verbalize.common.paths import get_home_directory
from verbalize.common.serialization import compute_digest
from verbalize.data.term_matching import TermIndex
from verbalize.encoding.templates import TEXT, Article
from verbalize.inference.rules import index_articles
from verbalize.scorers.article_encoder import ArticleEncoder, Features, select_rows
from verbalize.scorers.spec import MASKED_LM
from verbalize.training.config import ClassifierConfig
from verbalize.training.feature_space import FeatureSpace
from verbalize.training.trainer import HeadFit
from verbalize.verbalizers.lexicon import Lexicon

_CHUNK_SIZE = 256
_SPARE_ROW_COUNT = 256
_MAX_UNUSED_ROWS = 5000
_MAX_TERM_INDEX_SELECTIONS = 4
_store_lock = threading.Lock()


@dataclass(eq=False)
class FitInputs:
    """The rows of a fit, as sorted store indices, with their feature space and the results that depend on it."""

    indices: list[int]
    space: FeatureSpace
    other_rows: tuple[list[int], Tensor] | None = None
    """The store indices of the rows outside the fit, and their feature matrix."""
    fits: dict[Hashable, tuple[HeadFit, Tensor]] = field(default_factory=dict)
    """The latest fits, with the logits of all rows, in order of use."""


class FeatureStore:
    """Append-only, so an article's index does not depend on its label or its position in a corpus.

    The passage weights of a long article depend on the classes' names and definitions, so its features are stored
    under a `pooling_key` too. Those of any other article outlive a change of classes.
    """

    def __init__(self) -> None:
        self.fit_inputs: FitInputs | None = None
        """Those of the last fit, whose matrix inverse is the slow part of the next one."""
        self._indices: dict[Hashable, int] = {}
        self._articles: list[Article] = []
        self._features: dict[str, Tensor] = {}
        self._mean_states = torch.empty(0)
        self._lexicon: tuple[list[int], Lexicon] | None = None
        self._term_index: TermIndex | None = None
        self._term_index_selections: dict[tuple[int, ...], TermIndex] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._indices)

    def find_indices(self, articles: Sequence[Article], pooling_key: str) -> list[int | None]:
        """Return each article's store index, or None if it is not stored."""
        indices = self._indices
        return [indices.get(key, indices.get((key, pooling_key))) for key in map(_get_content_key, articles)]

    def load_cached(self, encoder: ArticleEncoder, articles: Sequence[Article], pooling_key: str) -> None:
        """Add articles from the disk cache. The encoding job runs in order, so the first incomplete chunk ends it."""
        with self._lock:
            pairs = zip(articles, self.find_indices(articles, pooling_key), strict=True)
            missing = {_get_content_key(article): article for article, index in pairs if index is None}
            for chunk in batched(missing.values(), _CHUNK_SIZE, strict=False):
                cached = [chunk[row] for row in encoder.find_cached_rows(chunk)]
                if cached:
                    self._append_rows(encoder, cached, pooling_key)
                if len(cached) < len(chunk):
                    break

    def get_scoring_features(self, indices: Sequence[int]) -> Features:
        """Return features that give the same class scores as `get_features`, with the templates already averaged."""
        return select_rows(self._features | {MASKED_LM: self._mean_states[:, None]}, indices)

    def get_term_index(self, indices: Sequence[int], task: str, language: str) -> TermIndex:
        """Return the index of the texts at `indices`. All calls on one store must pass one `task` and `language`."""
        with self._lock:
            if self._term_index is None or len(self._term_index) <= max(indices, default=-1):
                self._term_index, self._term_index_selections = index_articles(self._articles, task, language), {}
            if (key := tuple(indices)) not in self._term_index_selections:
                recent = list(self._term_index_selections.items())[1 - _MAX_TERM_INDEX_SELECTIONS :]
                self._term_index_selections = dict(recent) | {key: self._term_index.select_rows(indices)}
            return self._term_index_selections[key]

    def get_features(self, indices: Sequence[int]) -> Features:
        return select_rows(self._features, indices)

    def get_mean_states(self, indices: Sequence[int]) -> Tensor:
        """Return mask states averaged over templates, of shape (indices, width)."""
        return self._mean_states[torch.tensor(indices, dtype=torch.long)]

    def get_lexicon(self, sorted_indices: list[int]) -> Lexicon:
        entry = self._lexicon
        if entry is None or entry[0] != sorted_indices:
            entry = self._lexicon = sorted_indices, Lexicon([self._articles[index][TEXT] for index in sorted_indices])
        return entry[1]

    def _append_rows(self, encoder: ArticleEncoder, articles: Sequence[Article], pooling_key: str) -> None:
        start, features = len(self), encoder.encode_articles(articles)
        passage_counts = Counter(encoder.split_passages(articles).article_indices)
        self._features = {
            kind: _write_rows(self._features.get(kind, torch.empty(0)), start, rows) for kind, rows in features.items()
        }
        self._mean_states = _write_rows(self._mean_states, start, features[MASKED_LM].mean(1))
        self._articles += articles
        # Published last, because readers take no lock.
        for row, key in enumerate(map(_get_content_key, articles)):
            self._indices[(key, pooling_key) if passage_counts[row] > 1 else key] = start + row


def get_feature_store(config: ClassifierConfig, article_count: int) -> FeatureStore:
    """Return the store for the features of `config`, replacing one that is far larger than `article_count`."""
    with _store_lock:
        stores = _get_store_holder(get_home_directory(), config.encoding_key, config.language, config.task)
        if len(stores[0]) > article_count + _MAX_UNUSED_ROWS:
            stores[0] = FeatureStore()
        return stores[0]


def get_pooling_key(config: ClassifierConfig) -> str:
    """Return a digest of what determines the passage weights of long articles."""
    return compute_digest([(definition.name, definition.description) for definition in config.classes])


@lru_cache(maxsize=3)
def _get_store_holder(*cache_key: Hashable) -> list[FeatureStore]:
    return [FeatureStore()]


def _get_content_key(article: Article) -> Hashable:
    return frozenset(article.items())


def _write_rows(buffer: Tensor, start: int, rows: Tensor) -> Tensor:
    """Write `rows` at `start`, and return `buffer` or a larger copy. Spare capacity makes most appends copy nothing."""
    end = start + len(rows)
    if end > len(buffer):
        previous, buffer = buffer, rows.new_empty(end + max(_SPARE_ROW_COUNT, end // 4), *rows.shape[1:])
        if start:
            buffer[:start] = previous[:start]
    buffer[start:end] = rows
    return buffer
