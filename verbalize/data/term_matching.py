"""Finding words and phrases in texts, ignoring case, accents and inflection. This module does not import torch."""

import copy
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import filter as filter_by_pattern
from functools import lru_cache
from itertools import count

import numpy as np
import regex
import Stemmer

from verbalize.data.normalization import normalize_text

type Span = tuple[int, int]
"""The start and the exclusive end of a substring, in characters."""

# One character is one token in scripts without spaces, and in Hangul, which attaches particles to its nouns.
_UNSPACED = r"[[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]&&\w]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}\u00ad]--{_UNSPACED}]"
# Symbols are tokens, and so is the end of a clause, which stops a phrase from matching across it.
_SYMBOL = r"[\p{Sc}\p{Extended_Pictographic}%!?;。！？；、，]|(?<=\w{4})\.(?=\s)"
_TEXT_TOKEN = regex.compile(rf"(?V1)[A-Za-z][#+]+(?!\w)|{_LETTER}+|{_UNSPACED}\p{{M}}*|{_SYMBOL}")
# The same tokens, three times faster.
_ASCII_TEXT_TOKEN = re.compile(r"[A-Za-z][#+]+(?!\w)|[A-Za-z0-9]+|[$%!?;]|(?<=\w{4})\.(?=\s)", re.ASCII)
_TERM_TOKEN = regex.compile(rf"(?V1)\*?{_LETTER}+\*|\*{_LETTER}+|{_TEXT_TOKEN.pattern.removeprefix('(?V1)')}")
# Latin, Greek and Cyrillic accents, and Hebrew and Arabic vowel points. Other scripts' marks distinguish words.
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u0652]")
_LETTER_VARIANTS = str.maketrans({"œ": "oe", "æ": "ae", "ı": "i", "ł": "l", "ø": "o"})
_CONTEXT_CHARACTERS = 60
_MAX_CACHED_TERMS = 20_000


@dataclass(frozen=True)
class TermExample:
    """An occurrence of a term in text `row`. `before` and `after` have an ellipsis where the text was cut."""

    row: int
    before: str
    match: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.match + self.after


def split_tokens(text: str) -> list[str]:
    return (_ASCII_TEXT_TOKEN if text.isascii() else _TEXT_TOKEN).findall(text)


def stem_words(words: Iterable[str], language: str) -> list[str]:
    """Return Snowball stems in lower case and without accents. A language with no stemmer keeps its inflections."""
    return [_remove_accents(stem, language) for stem in _apply_stemmer(list(map(_fold_case, words)), language)]


@lru_cache(maxsize=_MAX_CACHED_TERMS)
def get_term_key(term: str, language: str) -> str:
    """Return a key that is equal for the inflections of a word or phrase."""
    return " ".join(stem_words(_split_term(term), language))


class TermIndex:
    """An inverted index of `texts`. A term is a word or a phrase, and `*` at either end of a word matches any letters.

    Whether a term matches a text does not depend on the other texts.
    """

    def __init__(self, texts: Sequence[str], language: str) -> None:
        self.texts, self.language = texts, language
        form_ids: dict[str, int] = defaultdict(count().__next__)
        # The empty form ends each text, so that no phrase spans two.
        rows = [np.fromiter(map(form_ids.__getitem__, [*split_tokens(text), ""]), np.int32) for text in texts]
        self.token_counts = np.array([len(row) - 1 for row in rows], np.int64)
        self._row_starts = np.concatenate([[0], np.cumsum(self.token_counts + 1)])
        self._form_ids = np.concatenate([np.empty(0, np.int32), *rows])
        self._sorted_positions = np.argsort(self._form_ids, kind="stable").astype(np.int32)
        self._form_starts = np.concatenate([[0], np.cumsum(np.bincount(self._form_ids))])
        self._ids_by_stem: dict[str, list[int]] = defaultdict(list)
        self._ids_by_spelling: dict[str, list[int]] = defaultdict(list)
        for form_id, (spelling, *stems) in enumerate(_compute_keys(form_ids, language)):
            self._ids_by_spelling[spelling].append(form_id)
            for stem in set(stems):
                self._ids_by_stem[stem].append(form_id)
        self._occurrences: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self._selection: tuple[TermIndex, np.ndarray, np.ndarray] | None = None
        """Set by `select_rows`: the source index, each row's row in it, and the inverse, with -1 for omitted rows."""

    def __len__(self) -> int:
        return len(self.texts)

    def select_rows(self, rows: Sequence[int]) -> TermIndex:
        """Return an index of the texts at the distinct `rows`, in that order, without tokenizing them again."""
        source_rows, inverse = np.array(rows, np.int64), np.full(len(self), -1)
        inverse[source_rows] = np.arange(len(rows))
        index = copy.copy(self)
        index.texts, index.token_counts = [self.texts[row] for row in rows], self.token_counts[source_rows]
        index._occurrences, index._selection = {}, (self, source_rows, inverse)
        return index

    def count_occurrences(self, term: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted indices of the texts that contain `term`, and its count in each. Do not modify them."""
        if term in self._occurrences:
            return self._occurrences[term]
        if self._selection:
            source, _, inverse = self._selection
            rows, counts = source.count_occurrences(term)
            order = np.argsort(rows := inverse[rows])[np.count_nonzero(rows < 0) :]
            self._occurrences[term] = rows[order], counts[order]
        else:
            rows = np.searchsorted(self._row_starts, self._find_positions(term), side="right") - 1
            self._occurrences[term] = np.unique(rows, return_counts=True)
        return self._occurrences[term]

    def find_rows(self, term: str) -> np.ndarray:
        return self.count_occurrences(term)[0]

    def count_articles(self, term: str) -> int:
        return len(self.find_rows(term))

    def find_spans(self, term: str, row: int) -> list[Span]:
        """Return the occurrences of `term` in text `row`, in order."""
        if self._selection:
            return self._selection[0].find_spans(term, self._selection[1][row])
        if not len(positions := self._find_positions(term)):
            return []
        positions = np.sort(positions) - self._row_starts[row]
        positions = positions[(positions >= 0) & (positions < self.token_counts[row])]
        spans, length = [match.span() for match in _TEXT_TOKEN.finditer(self.texts[row])], len(_split_term(term))
        return [(spans[position][0], spans[position + length - 1][1]) for position in positions]

    def find_example(self, term: str, row: int | None = None) -> TermExample | None:
        """Return the first occurrence of `term` in text `row`, by default the first text that contains it."""
        if row is None:
            row = int(rows[0]) if len(rows := self.find_rows(term)) else None
        if row is None or not (spans := self.find_spans(term, row)):
            return None
        text, (start, end) = self.texts[row], spans[0]
        before, after = text[max(0, start - _CONTEXT_CHARACTERS) : start], text[end : end + _CONTEXT_CHARACTERS]
        if len(before) < start:
            before = "…" + before.split(" ", 1)[-1]
        if end + len(after) < len(text):
            after = after.rsplit(" ", 1)[0] + "…"
        return TermExample(row, before, text[start:end], after)

    def _find_positions(self, term: str) -> np.ndarray:
        """Return the positions, in the concatenated texts, of the first token of each occurrence."""
        id_lists = list(map(self._find_form_ids, _compute_term_keys(term, self.language)))
        if not id_lists or not all(id_lists):
            return np.empty(0, np.int32)
        starts = self._form_starts
        positions = np.concatenate([self._sorted_positions[starts[index] : starts[index + 1]] for index in id_lists[0]])
        for offset, form_ids in enumerate(id_lists[1:], 1):
            positions = positions[np.isin(self._form_ids[positions + offset], form_ids)]
        return positions

    def _find_form_ids(self, keys: tuple[str, str, str]) -> list[int]:
        spelling, *stems = keys
        if not spelling:
            return []
        if "*" in spelling:
            spellings = filter_by_pattern(self._ids_by_spelling, spelling)
            return [form_id for match in spellings for form_id in self._ids_by_spelling[match]]
        return list({form_id for stem in stems for form_id in self._ids_by_stem.get(stem, ())})


def _split_term(term: str) -> list[str]:
    return _TERM_TOKEN.findall(normalize_text(term))


@lru_cache(maxsize=_MAX_CACHED_TERMS)
def _compute_term_keys(term: str, language: str) -> list[tuple[str, str, str]]:
    return _compute_keys(_split_term(term), language)


def _compute_keys(words: Iterable[str], language: str) -> list[tuple[str, str, str]]:
    """Return each word's unaccented spelling and two stems: of the word as written, and of that spelling.

    Snowball's suffix rules need the accents, so the first stem alone would miss a word typed without them.
    """
    folded = list(map(_fold_case, words))
    spellings = [_remove_accents(word, language) for word in folded]
    stems = [_remove_accents(stem, language) for stem in _apply_stemmer(folded, language)]
    accented = [spelling for word, spelling in zip(folded, spellings, strict=True) if not word.isascii()]
    other_stems = dict(zip(accented, stem_words(accented, language), strict=True))
    return [(spelling, stem, other_stems.get(spelling, stem)) for spelling, stem in zip(spellings, stems, strict=True)]


def _apply_stemmer(words: list[str], language: str) -> list[str]:
    try:
        # A Stemmer is not thread-safe, and is cheap to create without its cache.
        stemmer = Stemmer.Stemmer(regex.split("[-_]", language.lower())[0], 0)
    except KeyError, UnicodeError:
        return words
    return [stem or word for stem, word in zip(stemmer.stemWords(words), words, strict=True)]


def _fold_case(word: str) -> str:
    return word.lower() if word.isascii() else unicodedata.normalize("NFKC", word).casefold().replace("\u00ad", "")


def _remove_accents(word: str, language: str) -> str:
    if word.isascii() or language == "vi":  # Vietnamese tone marks distinguish words.
        return word
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word))).translate(
        _LETTER_VARIANTS
    )
