"""Word statistics of the articles: words that are typical of a class, and likely corrections of a typo."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

_WORD_PATTERN = re.compile(r"[^\W\d_]{3,}")
_MAX_ARTICLES = 3000
_MAX_CHARACTERS = 1500
_MIN_SCORE = -0.5


class Lexicon:
    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = texts[:_MAX_ARTICLES]

    def find_typical_words(self, is_member: Sequence[bool], count: int) -> list[str]:
        """Return the words with the highest lower bound on log(P(word | member) / P(word | not member)).

        The bound is the smoothed log ratio of document frequencies, minus two standard errors.
        """
        word_sets = (words for words, is_selected in zip(self._word_sets, is_member, strict=False) if is_selected)
        member_frequencies = Counter(word for words in word_sets for word in words)
        member_count = sum(is_member[: len(self._word_sets)])
        other_count = len(self._word_sets) - member_count

        def score_word(word: str) -> float:
            inside = member_frequencies[word] + 0.5
            outside = self._document_frequencies[word] - member_frequencies[word] + 0.5
            log_ratio = math.log(inside / (member_count + 1) / (outside / (other_count + 1)))
            return log_ratio - 2 * math.sqrt(1 / inside + 1 / (outside + 1))

        candidates = (word for word in sorted(member_frequencies) if member_frequencies[word] > 2 and len(word) > 3)
        ranked = sorted(candidates, key=score_word, reverse=True)
        return [word for word in ranked[:count] if score_word(word) > _MIN_SCORE]

    def find_similar_spellings(self, word: str) -> list[str]:
        """Return the articles' words that are spelt nearly like `word`, if `word` itself is in no article."""
        word = word.lower()
        if word in self._document_frequencies or not _WORD_PATTERN.fullmatch(word):
            return []
        candidates = [
            other for other in self._document_frequencies if other[0] == word[0] and abs(len(other) - len(word)) < 2
        ]
        matches = difflib.get_close_matches(word, candidates, cutoff=0.82)
        # A different last letter is an inflection, not a typo.
        return [match for match in matches if not _have_same_stem(word, match)]

    @cached_property
    def _word_sets(self) -> list[set[str]]:
        return [set(_WORD_PATTERN.findall(text[:_MAX_CHARACTERS].lower())) for text in self._texts]

    @cached_property
    def _document_frequencies(self) -> Counter[str]:
        return Counter(word for words in self._word_sets for word in words)


def _have_same_stem(word: str, other: str) -> bool:
    stem_length = max(len(word), len(other)) - 1
    return word[:stem_length] == other[:stem_length]
