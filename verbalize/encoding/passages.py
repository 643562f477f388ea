"""Splitting long articles into passages that each fit the token limit."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, pairwise

import numpy as np

from verbalize.encoding.packing import MAX_CHARACTERS_PER_TOKEN, truncate_texts
from verbalize.encoding.templates import ENTITY, TEXT, Article
from verbalize.encoding.vocabulary import Vocabulary

# Below 1, because a passage ends at a word boundary and the sentence model has its own tokenizer.
_FILL_RATIO = 0.9
_MAX_WORD_CHARACTERS = 30
_OFFSET_BATCH_SIZE = 128  # The tokenizer keeps about 100 bytes for each token of a batch.


@dataclass(frozen=True)
class Passages:
    parts: list[Article]
    article_indices: list[int]
    """For each part, the index of its article."""
    is_truncated: list[bool]
    """For each article, whether some of its text is in no part."""

    def count_parts(self) -> np.ndarray:
        return np.bincount(self.article_indices, minlength=len(self.is_truncated))

    def select_leading_parts(self, rows: Sequence[int], max_count: int) -> Passages:
        """Return the first `max_count` parts of each article in `rows`."""
        parts, article_indices = [], []
        for article_index, row in enumerate(rows):
            start, end = (bisect_left(self.article_indices, value) for value in (row, row + 1))
            parts += self.parts[start : min(end, start + max_count)]
            article_indices += [article_index] * min(end - start, max_count)
        return Passages(parts, article_indices, [self.is_truncated[row] for row in rows])


def split_passages(articles: Sequence[Article], vocabulary: Vocabulary, max_tokens: int, max_passages: int) -> Passages:
    """Split each article into at most `max_passages` parts of similar length, each within `max_tokens`."""
    token_ids = truncate_texts(vocabulary, articles, max_tokens + 1)
    results = [([article], len(ids) > max_tokens) for article, ids in zip(articles, token_ids, strict=True)]
    capacity = int(_FILL_RATIO * max_tokens)
    texts = {
        row: article[TEXT][: capacity * max_passages * MAX_CHARACTERS_PER_TOKEN]
        for row, article in enumerate(articles)
        if len(token_ids[row]) > max_tokens and max_passages > 1 and not article.get(ENTITY)
    }
    for rows in batched(texts, _OFFSET_BATCH_SIZE, strict=False):
        for row, offsets in zip(rows, vocabulary.list_token_offsets([texts[row] for row in rows]), strict=True):
            results[row] = _split_article(articles[row], texts[row], offsets, capacity, max_passages)
    return Passages(
        [part for parts, _ in results for part in parts],
        [article_index for article_index, (parts, _) in enumerate(results) for _ in parts],
        [is_truncated for _, is_truncated in results],
    )


def _split_article(
    article: Article, text: str, token_offsets: list[int], capacity: int, max_passages: int
) -> tuple[list[Article], bool]:
    offsets = [*token_offsets, len(text)]
    token_count = min(len(offsets) - 1, capacity * max_passages)
    part_count = math.ceil(token_count / capacity)
    ends = [_find_word_start(text, offsets[token_count * (index + 1) // part_count]) for index in range(part_count)]
    boundaries = [0, *ends]
    parts = [text[start:end].strip() for start, end in pairwise(boundaries)]
    return [{**article, TEXT: part} for part in parts if part], boundaries[-1] < len(article[TEXT])


def _find_word_start(text: str, offset: int) -> int:
    space_offset = text.rfind(" ", max(0, offset - _MAX_WORD_CHARACTERS), offset + 1)
    return offset if space_offset <= 0 or offset == len(text) else space_offset
