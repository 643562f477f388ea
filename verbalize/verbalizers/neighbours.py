"""Nearest neighbours by cosine similarity in an embedding space, searched with FAISS."""

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from types import ModuleType
from typing import Any, Protocol, Self

import numpy as np

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError
from verbalize.encoding.vocabulary import Vocabulary
from verbalize.verbalizers.function_words import get_all_function_words

# More than the limit, because punctuation and byte tokens are filtered out after the search.
_CANDIDATE_COUNT = 8 * limits.MAX_NEIGHBOURS


@dataclass(frozen=True)
class Neighbour:
    word: str
    token_ids: tuple[int, ...]
    similarity: float
    inflections: tuple[str, ...] = ()
    """The other forms of the word, which share its row."""
    weight: float | None = None
    """Its start weight under a core word of weight 1. None is the similarity, as in MaVEN."""


class NeighbourSource(Protocol):
    vocabulary: Vocabulary

    def find_neighbours(self, word: str, k: int) -> list[Neighbour]: ...

    def get_inflections(self, word: str) -> tuple[str, ...]: ...


class NeighbourIndex(ABC):
    """Searches `vectors` (rows, dimension). The masked model's `vocabulary` tokenizes the words that are found."""

    def __init__(self, vocabulary: Vocabulary, vectors: np.ndarray) -> None:
        self.vocabulary, self._vectors = vocabulary, vectors
        self._index = build_faiss_index(normalize_vectors(vectors))
        self._cached_neighbours: dict[str, list[Neighbour]] = {}

    def find_neighbours(self, word: str, k: int) -> list[Neighbour]:
        """Return the `k` nearest words with a positive similarity, except for the word's own rows."""
        require_valid_query(word, k)
        if word not in self._cached_neighbours:
            self._cached_neighbours[word] = list(islice(self._search_index(word), limits.MAX_NEIGHBOURS))
        return self._cached_neighbours[word][:k]

    def get_inflections(self, word: str) -> tuple[str, ...]:
        return ()

    def _search_index(self, word: str) -> Iterator[Neighbour]:
        rows = self._get_query_rows(word)
        return self._search_rows(rows, rows)

    def _search_rows(self, query_rows: Sequence[int], own_rows: Sequence[int]) -> Iterator[Neighbour]:
        if query_rows:
            query = normalize_vectors(self._vectors[list(query_rows)].mean(0))[None]
            similarities, rows = self._index.search(query, min(_CANDIDATE_COUNT, self._index.ntotal))
            for similarity, row in zip(similarities[0].tolist(), rows[0].tolist(), strict=True):
                is_candidate = row not in own_rows and similarity > 0
                if is_candidate and (neighbour := self._create_neighbour(row, similarity, len(own_rows))):
                    yield neighbour

    @abstractmethod
    def _get_query_rows(self, word: str) -> tuple[int, ...]:
        """Return the rows whose mean is the word's vector."""

    @abstractmethod
    def _create_neighbour(self, row: int, similarity: float, query_row_count: int) -> Neighbour | None:
        """Return None if the row is not a usable word."""


class ModelIndex(NeighbourIndex):
    """Searches the masked model's input embeddings.

    The mean of a word's several tokens lies near function words, and so do pieces such as the "for" of "forage".
    For such a word, function words are removed from the query and from the result.
    """

    _unfiltered_words: frozenset[str] = frozenset()

    def with_unfiltered_words(self, words: Iterable[str]) -> Self:
        """Return a view in which `words` have the neighbours that they had in format 1."""
        index = copy.copy(self)
        index._unfiltered_words, index._cached_neighbours = frozenset(words), {}
        return index

    def _search_index(self, word: str) -> Iterator[Neighbour]:
        token_ids = self._get_query_rows(word)
        if len(token_ids) == 1 or word in self._unfiltered_words:
            yield from super()._search_index(word)
            return
        function_words = get_all_function_words()
        query_ids = [index for index in token_ids if self.vocabulary.decode_token(index).lower() not in function_words]
        neighbours = self._search_rows(query_ids, token_ids)
        yield from (neighbour for neighbour in neighbours if neighbour.word.lower() not in function_words)

    def _get_query_rows(self, word: str) -> tuple[int, ...]:
        return self.vocabulary.encode_word(word)

    def _create_neighbour(self, row: int, similarity: float, query_row_count: int) -> Neighbour | None:
        word = self.vocabulary.decode_token(row)
        # The nearest tokens to a mean of subwords are mostly other subwords.
        is_subword = query_row_count > 1 and not (len(word) > 3 and self.vocabulary.starts_word(row))
        return Neighbour(word, (row,), similarity) if self.vocabulary.is_wordlike(row) and not is_subword else None


def require_valid_query(word: str, k: int) -> None:
    limits.check_limit(k, limits.MAX_NEIGHBOURS, "neighbours", "Ask for fewer.")
    if k < 0 or not word.strip():
        raise VerbalizeError(f"The word is “{word}” and k is {k}. Give a word, and ask for 0 or more neighbours.")


def build_faiss_index(vectors: np.ndarray) -> Any:
    """Return an exact inner-product index of `vectors` (rows, dimension)."""
    index = import_faiss().IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return index


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors (..., dimension) to unit L2 norm."""
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors)).clip(1e-12)[..., None]


def import_faiss() -> ModuleType:
    """Import FAISS so that it does not crash on macOS, where it and torch each bundle an OpenMP runtime.

    That needs KMP_DUPLICATE_LIB_OK, which importing `verbalize` sets, torch imported first, and one FAISS thread.
    """
    import torch  # noqa: F401, I001
    import faiss

    if sys.platform == "darwin":
        faiss.omp_set_num_threads(1)
    return faiss
