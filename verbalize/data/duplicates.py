"""Near-duplicate detection by containment, against fingerprints that hold hashes and no text.

Texts are compared as word sequences, without case or punctuation. Two texts are near-duplicates by either rule:

- Span rule: a text of up to 20 words is the other text, or whole consecutive sentences of it. A short text with one
  word changed is a distinct text that shares a template, so short texts must match verbatim.
- Block rule: the indexed text is partitioned into blocks of 3 words, and the blocks found in the query cover at least
  12 words and 60% of the shorter text.

Spans and blocks that occur in more than max(2, sqrt(text_count)) indexed texts are boilerplate, and are not indexed.
"""

import hashlib
import math
import re
import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, batched, chain, combinations

import numpy as np

# Fingerprints are stored in classifier files. A change to the tokenization or the hashes needs a new version prefix.
_FINGERPRINT = re.compile(r"v1:(\d{1,6}):(\d{1,6}):([0-9a-f]{12}|):((?:[0-9a-f]{12})*):((?:[0-9a-f]{5})*)")
_SPAN_HEX_DIGITS = 12
_BLOCK_HEX_DIGITS = 5
"""Blocks do not overlap and have 20-bit hashes, so each hash has many plausible preimages and none can be chained."""
_BLOCK_SHIFT = 32 - 4 * _BLOCK_HEX_DIGITS
_BLOCK_WORDS = 3
_MAX_BLOCKS = 16
_MAX_CHARACTERS = 4000
_MIN_SPAN_WORDS, _MAX_SPAN_WORDS = 3, 20
_MAX_STORED_SPANS = 16
_MAX_ADDED_WORDS = 40
"""The length allowed for a dateline, a byline and a copyright line together."""
_MIN_MATCHED_BLOCKS = 4
_MIN_CONTAINMENT = 0.6
_MAX_LENGTH_RATIO = 4

_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED_SCRIPTS}]|[^\W{_UNSPACED_SCRIPTS}]+")
_SENTENCE_BOUNDARY = re.compile(r"[.!?:;|()\[\]©\n\u2013\u2014。]|\s-+\s|(?=\bcopyright\b)")


@dataclass(frozen=True, slots=True)
class _TextHashes:
    word_count: int
    text_hash: str
    """The hash of all the words; empty if there are none."""
    span_hashes: tuple[str, ...]
    """The hashes of runs of whole sentences, longest first; empty for a long text."""
    shingle_hashes: np.ndarray
    """uint32, shape (word_count - 2,): the hash of the 3 words from each offset."""


def compute_fingerprints(texts: Sequence[str]) -> list[str]:
    """Return one fingerprint for each text. `texts` must be distinct, since they also define what is boilerplate."""
    if not texts:
        return []
    hashed_texts = [_hash_text(text) for text in texts]
    max_frequency = max(2, math.isqrt(len(texts)))
    span_frequencies = Counter(chain.from_iterable(hashes.span_hashes for hashes in hashed_texts))
    shingles, frequencies = np.unique(
        np.concatenate([np.unique(hashes.shingle_hashes, sorted=False) for hashes in hashed_texts]), return_counts=True
    )
    boilerplate = set(shingles[frequencies > max_frequency].tolist())
    fingerprints = []
    for hashes in hashed_texts:
        blocks = [
            block for block in dict.fromkeys(hashes.shingle_hashes[::_BLOCK_WORDS].tolist()) if block not in boilerplate
        ]
        sample_size = min(len(blocks), _MAX_BLOCKS) if len(blocks) >= _MIN_MATCHED_BLOCKS else 0
        sample = {blocks[index * len(blocks) // sample_size] >> _BLOCK_SHIFT for index in range(sample_size)}
        spans = [span for span in hashes.span_hashes if span_frequencies[span] <= max_frequency]
        text_hash = hashes.text_hash if span_frequencies[hashes.text_hash] <= max_frequency else ""
        fingerprints.append(
            f"v1:{hashes.word_count}:{len(blocks)}:{text_hash}:{''.join(sorted(spans[:_MAX_STORED_SPANS]))}:"
            + "".join(f"{block:0{_BLOCK_HEX_DIGITS}x}" for block in sorted(sample))
        )
    return fingerprints


class FingerprintIndex:
    """An inverted index from hashes to fingerprints. Strings that are not fingerprints are ignored."""

    def __init__(self, fingerprints: Iterable[str]) -> None:
        self._by_text: dict[str, list[int]] = defaultdict(list)
        self._by_span: dict[str, list[int]] = defaultdict(list)
        self._sizes: dict[int, tuple[int, int, int]] = {}
        postings = []
        for index, fingerprint in enumerate(fingerprints):
            if not (match := _FINGERPRINT.fullmatch(fingerprint)):
                continue
            word_count, block_count, text_hash, spans, blocks = match.groups()
            if text_hash:
                self._by_text[text_hash].append(index)
            for span in batched(spans, _SPAN_HEX_DIGITS, strict=True):
                self._by_span["".join(span)].append(index)
            offsets = range(0, len(blocks), _BLOCK_HEX_DIGITS)
            postings += [(int(blocks[offset : offset + _BLOCK_HEX_DIGITS], 16), index) for offset in offsets]
            self._sizes[index] = int(word_count), int(block_count), len(offsets)
        from scipy.sparse import csr_array

        block_hashes, indices = np.array(postings, np.int32).reshape(-1, 2).T
        shape = 16**_BLOCK_HEX_DIGITS, max(self._sizes, default=0) + 1
        self._by_block = csr_array((np.ones(len(indices), np.int32), (block_hashes, indices)), shape)

    def find_matches(self, texts: Sequence[str]) -> list[set[int]]:
        """Return, for each text, the indices of the fingerprints of its near-duplicates."""
        matches = []
        for batch in batched(texts, 1024, strict=False):
            hashed_texts = [_hash_text(text) for text in batch]
            batch_matches = [self._match_spans(hashes) for hashes in hashed_texts]
            for row, index, matched_count in self._count_matched_blocks(hashed_texts):
                if _is_contained(matched_count, hashed_texts[row].word_count, *self._sizes[index]):
                    batch_matches[row].add(index)
            matches += batch_matches
        return matches

    def _match_spans(self, hashes: _TextHashes) -> set[int]:
        contained = (self._by_text.get(span, ()) for span in (hashes.text_hash, *hashes.span_hashes))
        return set(chain(self._by_span.get(hashes.text_hash, ()), *contained))

    def _count_matched_blocks(self, hashed_texts: Sequence[_TextHashes]) -> list[list[int]]:
        """Return (text index, fingerprint index, shared block count) for pairs with at least _MIN_MATCHED_BLOCKS."""
        from scipy.sparse import csr_array

        columns = [np.unique(hashes.shingle_hashes >> _BLOCK_SHIFT, sorted=False) for hashes in hashed_texts]
        offsets = [0, *accumulate(map(len, columns))]
        queries = csr_array(
            (np.ones(offsets[-1], np.int32), np.concatenate(columns), offsets), (len(columns), self._by_block.shape[0])
        )
        counts = (queries @ self._by_block).tocoo()
        return np.column_stack([counts.row, counts.col, counts.data])[counts.data >= _MIN_MATCHED_BLOCKS].tolist()


@lru_cache(maxsize=8)
def group_near_duplicates(texts: tuple[str, ...]) -> tuple[int, ...]:
    """Return a group id for each of the distinct `texts`: the connected components of the near-duplicate relation."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(range(len(texts)))
    for index, matches in enumerate(FingerprintIndex(compute_fingerprints(texts)).find_matches(texts)):
        for match in matches:
            groups.merge(index, match)
    return tuple(groups[index] for index in range(len(texts)))


def _is_contained(matched_count: int, query_words: int, word_count: int, block_count: int, sample_size: int) -> bool:
    """Apply the block rule, given that `matched_count` of a sample of `sample_size` blocks occur in the query."""
    if query_words > _MAX_LENGTH_RATIO * word_count + _MAX_ADDED_WORDS:
        return False
    indexed_words = block_count * _BLOCK_WORDS
    # A query far shorter than the indexed text would otherwise match on a few of the sampled blocks, by chance.
    shorter_words = min(indexed_words, max(query_words, indexed_words - _MAX_ADDED_WORDS))
    return matched_count * indexed_words >= _MIN_CONTAINMENT * shorter_words * sample_size


@lru_cache(maxsize=2**15)
def _hash_text(text: str) -> _TextHashes:
    normalized = unicodedata.normalize("NFKC", text[:_MAX_CHARACTERS]).casefold()
    words = _WORD.findall(normalized)
    word_hashes = np.fromiter(map(zlib.crc32, map(str.encode, words)), np.uint64, len(words))
    # Multiplicative hashing modulo 2**64, whose high 32 bits depend on all 3 words and on their order.
    multiplier = np.uint64(0x9E3779B97F4A7C15)
    shingles = ((word_hashes[:-2] * multiplier + word_hashes[1:-1]) * multiplier + word_hashes[2:]) * multiplier
    spans = []
    if len(words) <= _MAX_SPAN_WORDS + _MAX_ADDED_WORDS:
        sentence_lengths = (len(_WORD.findall(sentence)) for sentence in _SENTENCE_BOUNDARY.split(normalized))
        boundaries = sorted({0, *accumulate(sentence_lengths)})
        spans = [
            words[start:end]
            for start, end in combinations(boundaries, 2)
            if _MIN_SPAN_WORDS <= end - start <= _MAX_SPAN_WORDS and end - start < len(words)
        ]
    return _TextHashes(
        len(words),
        _hash_words(words) if words and len(text) <= _MAX_CHARACTERS else "",
        tuple(dict.fromkeys(map(_hash_words, sorted(spans, key=len, reverse=True)))),
        (shingles >> 32).astype(np.uint32),
    )


def _hash_words(words: Sequence[str]) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:_SPAN_HEX_DIGITS]
