"""A class's whole-word neighbours: read in the class's sense, and spelt as its words and edits are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice

from verbalize.common.errors import VerbalizeError
from verbalize.data.codebook import ClassDefinition
from verbalize.data.normalization import get_name_key
from verbalize.encoding.vocabulary import Vocabulary
from verbalize.verbalizers.neighbours import Neighbour
from verbalize.verbalizers.word_index import Sense, TermMatch, WordIndex

# Later additions do not change the sense, so that the neighbours stay as the analyst has reviewed them.
_MAX_SENSE_WORDS = 6
# Asking for more like one word should not return the class's neighbours again.
_SIMILAR_SENSE_WEIGHT = 0.4
_MIN_SIMILARITY = 0.01  # A weight must be positive.
# A start weight is this times the squared similarity, so 15 neighbours together weigh about half as much as their core
# word. At MaVEN's weights they outweigh it eightfold, which lost 3 points on AG News and on Banking77.
_WEIGHT_SCALE = 0.15


class ClassNeighbours:
    """Without an `index`, no word has neighbours."""

    def __init__(self, definition: ClassDefinition, vocabulary: Vocabulary, index: WordIndex | None) -> None:
        self.vocabulary, self._definition, self._index = vocabulary, definition, index
        self._own_words = (*definition.core, *definition.added)
        self._sense = Sense(definition.description, self._own_words[:_MAX_SENSE_WORDS])

    def find_neighbours(self, word: str, k: int) -> list[Neighbour]:
        """Return the `k` best neighbours, then the other words that the analyst has weighted or switched on."""
        if self._index is None:
            return []
        sense = self._sense if word in self._definition.core else replace(self._sense, max_weight=_SIMILAR_SENSE_WEIGHT)
        nearest = islice(self._create_neighbours(self._index.search_terms(word, sense)), k)
        return [*nearest, *self._create_neighbours(self._retained.get(word, ()))]

    def get_inflections(self, word: str) -> tuple[str, ...]:
        return self._index.get_inflections(word) if self._index else ()

    def _create_neighbours(self, matches: Iterable[TermMatch]) -> Iterator[Neighbour]:
        for match in matches:
            word, weight = self._spellings.get(match.key, match.word), _WEIGHT_SCALE * match.similarity**2
            try:
                token_ids = self.vocabulary.encode_word(word)
            except VerbalizeError:  # The masked model cannot spell the word.
                continue
            yield Neighbour(word, token_ids, match.similarity, self.get_inflections(word), weight)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """By stem, the one form that stands for it. An edit thus still applies when new articles favour another."""
        if (index := self._index) is None:
            return {}
        spellings: dict[str, str] = {}
        for word in (*self._own_words, *map(index.restore_spelling, self._definition.edits)):
            spellings.setdefault(index.get_key(word), word)
        for core_word in self._definition.core:
            for match in index.search_terms(core_word, self._sense):
                spellings.setdefault(match.key, match.word)
        return spellings

    @cached_property
    def _retained(self) -> dict[str, list[TermMatch]]:
        """By nearest core word, the edited neighbours, which must outlast a change of the articles or of the sense."""
        retained: dict[str, list[TermMatch]] = {word: [] for word in self._definition.core}
        if (index := self._index) is None or not retained:
            return {}
        found_keys = {match.key for word in retained for match in index.search_terms(word, self._sense)}
        for word in map(index.restore_spelling, list_retained_words(self._definition)):
            if index.get_key(word) not in found_keys:
                similarity, core_word = max(
                    (index.compute_similarity(core, self._sense, word), core) for core in retained
                )
                retained[core_word].append(TermMatch(index.get_key(word), word, max(similarity, _MIN_SIMILARITY)))
        return retained


def list_retained_words(definition: ClassDefinition) -> list[str]:
    """Return the name keys of the neighbours that the analyst has weighted or switched on."""
    own_keys = set(map(get_name_key, (*definition.core, *definition.added)))
    return [key for key, edit in definition.edits.items() if edit.retains_word and key not in own_keys]
