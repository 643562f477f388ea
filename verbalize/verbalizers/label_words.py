"""A class's label words: core words, their neighbours and added words, with the edits applied."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from verbalize.common import limits
from verbalize.data.codebook import ClassDefinition, WordEdit
from verbalize.data.normalization import get_name_key
from verbalize.verbalizers.neighbours import NeighbourSource

type Origin = Literal["core", "added", "neighbour"]


@dataclass(frozen=True)
class Variant:
    """One spelling of a word. Its logit is the mean of its tokens' logits."""

    word: str
    token_ids: tuple[int, ...]
    origin: Origin
    core_word: str
    similarity: float
    start_weight: float
    inflections: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelWord:
    variants: tuple[Variant, ...]
    """The spellings that share a name key: core and added words first, then neighbours by similarity."""
    edit: WordEdit
    on: bool

    @property
    def primary(self) -> Variant:
        return self.variants[0]

    @property
    def word(self) -> str:
        return self.primary.word

    @property
    def inflections(self) -> tuple[str, ...]:
        """The other spellings and inflected forms that this row stands for."""
        forms = dict.fromkeys(form for variant in self.variants for form in (variant.word, *variant.inflections))
        return tuple(form for form in forms if form != self.word)

    @property
    def origin(self) -> Origin:
        return self.primary.origin

    @property
    def core_word(self) -> str:
        """The core word whose neighbour this is: itself for a core word, and empty for an added word."""
        return self.primary.core_word

    @property
    def similarity(self) -> float:
        return self.primary.similarity

    @property
    def weight(self) -> float:
        return self.edit.weight or self.primary.start_weight

    @property
    def weighted_variants(self) -> list[tuple[Variant, float]]:
        """Each variant with the weight start_weight * weight / primary.start_weight."""
        return [(variant, variant.start_weight * self.weight / self.primary.start_weight) for variant in self.variants]


def build_label_words(definition: ClassDefinition, index: NeighbourSource, k: int) -> list[LabelWord]:
    """Return the core words, the added words and the `k` nearest neighbours of each core word."""

    def create_variant(word: str, origin: Origin, core_word: str, weight: float) -> Variant:
        token_ids = index.vocabulary.encode_word(word)
        return Variant(word, token_ids, origin, core_word, 1.0, weight, index.get_inflections(word))

    own = [create_variant(word, "core", word, weight) for word, weight in definition.core.items()]
    own += [create_variant(word, "added", "", 1.0) for word in definition.added]
    within_k, beyond_k = _find_neighbour_variants(definition, index, k)

    def is_enabled(variant: Variant) -> bool:
        if variant.origin != "neighbour":
            return True
        is_excluded = variant.core_word in definition.get_edit(variant.word).off_under
        return definition.enables_neighbours(variant.core_word) and not is_excluded

    groups: dict[str, list[Variant]] = defaultdict(list)
    seen_token_ids = set()
    # A token in two neighbourhoods counts once: under an enabled core word if any, and at its higher similarity.
    for variant in own + sorted(within_k, key=lambda variant: (not is_enabled(variant), -variant.similarity)):
        if variant.token_ids not in seen_token_ids:
            seen_token_ids.add(variant.token_ids)
            groups[get_name_key(variant.word)].append(variant)
    # A neighbour that the analyst has weighted or switched on stays, however small k becomes.
    for variant in sorted(beyond_k, key=lambda variant: -variant.similarity):
        if get_name_key(variant.word) not in groups and definition.get_edit(variant.word).retains_word:
            groups[get_name_key(variant.word)].append(variant)

    label_words = []
    for primary, *others in groups.values():
        edit = definition.get_edit(primary.word)
        if is_enabled(primary) and edit.on is not False:
            others = list(filter(is_enabled, others))
        on = is_enabled(primary) if edit.on is None else edit.on
        label_words.append(LabelWord((primary, *others), edit, on))
    # The order does not depend on what is switched off, so that a row of the editor stays where it is.
    return sorted(label_words, key=lambda word: (word.primary.origin == "neighbour", -word.primary.similarity))


def find_shared_words(word_lists: Sequence[Sequence[LabelWord]]) -> dict[str, list[int]]:
    """Return, by name key, the class indices of each word that is switched on in more than one class."""
    class_indices = defaultdict(list)
    for class_index, words in enumerate(word_lists):
        for word in words:
            if word.on:
                class_indices[get_name_key(word.word)].append(class_index)
    return {key: indices for key, indices in class_indices.items() if len(indices) > 1}


def _find_neighbour_variants(
    definition: ClassDefinition, index: NeighbourSource, k: int
) -> tuple[list[Variant], list[Variant]]:
    """Return the neighbours of rank below `k`, and those of higher rank that an edit may refer to."""
    within_k: list[Variant] = []
    beyond_k: list[Variant] = []
    for core_word, weight in definition.core.items():
        neighbours = index.find_neighbours(core_word, limits.MAX_NEIGHBOURS if definition.edits else k)
        for rank, neighbour in enumerate(neighbours):
            word, similarity = neighbour.word, neighbour.similarity
            start_weight = weight * (neighbour.weight or similarity)
            variant = Variant(
                word, neighbour.token_ids, "neighbour", core_word, similarity, start_weight, neighbour.inflections
            )
            (within_k if rank < k else beyond_k).append(variant)
    return within_k, beyond_k
