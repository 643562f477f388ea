"""Class definitions: each class's label words, and the edits made to them."""

import math
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.normalization import get_name_key, normalize_text


@dataclass(frozen=True)
class WordEdit:
    on: bool | None = None
    """None is the default: on, unless the word is a neighbour of switched-off core words only."""
    weight: float | None = None
    """None keeps the word's start weight."""
    keeps_neighbours: bool = False
    """Whether a switched-off core word's neighbours stay on, as they did in format 1."""
    off_under: tuple[str, ...] = ()
    """The core words as whose neighbour the word is off: those of a merged class that had switched it off."""

    def __post_init__(self) -> None:
        if self.weight is not None:
            _require_positive_weight(self.weight)

    @property
    def retains_word(self) -> bool:
        """Whether the word stays in the list when it is no longer among the nearest neighbours."""
        return bool(self.weight or self.on)


@dataclass(frozen=True)
class ClassDefinition:
    name: str
    core: Mapping[str, float] = field(default_factory=dict)
    """The words whose neighbours are searched, with their start weights."""
    added: tuple[str, ...] = ()
    """The words that are scored without neighbours."""
    edits: Mapping[str, WordEdit] = field(default_factory=dict)
    """By name key, so that an edit applies to all spelling variants and to any neighbour count."""
    description: str = ""
    """The class's definition."""
    share: float | None = None
    """The expected proportion of articles in this class, between 0 and 1."""
    ids: tuple[str, ...] = field(default_factory=lambda: (uuid.uuid4().hex[:12],))
    """The ids that stored labels refer to: the class's own, then those of the classes merged into it."""
    neighbour_count: int | None = None
    """The number of neighbours of each core word. None uses the configuration's `k`."""
    code: str = ""
    """The class's code in the analyst's codebook, which a label may give instead of the name."""
    merged_codes: tuple[str, ...] = ()
    """The codes of the classes merged into this one, which labels may still give."""
    group: str = ""
    include_keywords: tuple[str, ...] = ()
    """The words and phrases that put an article in this class, whatever the model predicts."""
    exclude_keywords: tuple[str, ...] = ()
    """The words and phrases that keep an article out of this class, whatever the model predicts."""
    source_keys: tuple[str, ...] = ()
    """The keys of the articles from which the analyst took a word or a rule, which are no longer held out."""
    is_fallback: bool | None = None
    """Whether the class takes the articles that match no other class. None leaves that to its name, such as Other."""

    def __post_init__(self) -> None:
        if not normalize_text(self.name):
            raise VerbalizeError("A class needs a name. Type one.")
        for weight in self.core.values():
            _require_positive_weight(weight)
        keywords = self.include_keywords + self.exclude_keywords
        max_length = max(map(len, (self.name, self.code, self.group, *self.core, *self.added, *keywords)))
        limits.check_limit(max_length, limits.MAX_NAME_CHARACTERS, "characters in a class name or word", "Shorten it.")
        limits.check_limit(
            len(self.core) + len(self.added), limits.MAX_WORDS_PER_CLASS, f"words in “{self.name}”", "Remove some."
        )
        limits.check_limit(len(keywords), limits.MAX_WORDS_PER_CLASS, f"rules in “{self.name}”", "Remove some.")
        if contradictions := _select_words(self.include_keywords, self.exclude_keywords):
            raise VerbalizeError(
                f"“{self.name}” both includes and excludes {format_names(contradictions)}. Remove one of the rules."
            )
        if self.share is not None and not 0 < self.share < 1:
            raise VerbalizeError(
                f"The share of “{self.name}” is {100 * self.share:g}%, and must lie between 0 and 100%. "
                "Correct it, or leave it out."
            )
        if not 0 <= (self.neighbour_count or 0) <= limits.MAX_NEIGHBOURS:
            raise VerbalizeError(
                f"The neighbour count of “{self.name}” is {self.neighbour_count}. "
                f"Give a number from 0 to {limits.MAX_NEIGHBOURS}."
            )

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.code, *self.merged_codes)))

    def get_edit(self, word: str) -> WordEdit:
        return self.edits.get(get_name_key(word), WordEdit())

    def enables_neighbours(self, core_word: str) -> bool:
        edit = self.get_edit(core_word)
        return edit.on is not False or edit.keeps_neighbours

    def with_core(self, words: Iterable[str]) -> ClassDefinition:
        core = {word: self.core.get(word, 1.0) for word in words}
        remaining = self.without_core(_remove_words(self.core, core))
        return replace(remaining, core=core)._enable_words(word for word in core if word not in self.core)

    def without_core(self, words: Iterable[str]) -> ClassDefinition:
        """Remove core words in any spelling, with their edits."""
        removed_keys = set(map(get_name_key, words)) & set(map(get_name_key, self.core))
        unused_keys = removed_keys - set(map(get_name_key, self.added))
        return replace(
            self,
            core={word: weight for word, weight in self.core.items() if get_name_key(word) not in removed_keys},
            edits={key: edit for key, edit in self.edits.items() if key not in unused_keys},
        )

    def with_added(self, words: Iterable[str]) -> ClassDefinition:
        words = list(words)
        added = dict.fromkeys([*self.added, *(word for word in words if word not in self.core)])
        return replace(self, added=tuple(added))._enable_words(words)

    def without_added(self, words: Iterable[str]) -> ClassDefinition:
        """Remove added words in any spelling, with their edits."""
        removed_keys = set(map(get_name_key, words)) & set(map(get_name_key, self.added))
        unused_keys = removed_keys - set(map(get_name_key, self.core))
        return replace(
            self,
            added=tuple(word for word in self.added if get_name_key(word) not in removed_keys),
            edits={key: edit for key, edit in self.edits.items() if key not in unused_keys},
        )

    def with_edit(self, word: str, *, on: bool | None = None, weight: float | None = None) -> ClassDefinition:
        """Switch a word on or off, or set its weight. None leaves that property unchanged."""
        key, edit = get_name_key(word), self.get_edit(word)
        if weight is not None:
            edit = replace(edit, weight=weight)
        if on is not None:
            # True is stored only where it overrides a switched-off core word, so that off then on leaves no edit.
            is_default = on and (key in self._own_keys or all(map(self.enables_neighbours, self.core)))
            edit = WordEdit(None if is_default else on, edit.weight)
        edits = {**self.edits, key: edit}
        return replace(self, edits={key: edit for key, edit in edits.items() if edit != WordEdit()})

    def with_rules(self, *, include: Iterable[str] = (), exclude: Iterable[str] = ()) -> ClassDefinition:
        """Add include and exclude keywords. A keyword that had the opposite rule loses it."""
        include, exclude = tuple(include), tuple(exclude)
        return replace(
            self,
            include_keywords=_deduplicate_words((*_remove_words(self.include_keywords, exclude), *include)),
            exclude_keywords=_deduplicate_words((*_remove_words(self.exclude_keywords, include), *exclude)),
        )

    def without_rules(self, keywords: Iterable[str]) -> ClassDefinition:
        """Remove the include and exclude rules of `keywords`, in any spelling."""
        keywords = tuple(keywords)
        return replace(
            self,
            include_keywords=_remove_words(self.include_keywords, keywords),
            exclude_keywords=_remove_words(self.exclude_keywords, keywords),
        )

    def with_rules_of(self, other: ClassDefinition) -> ClassDefinition:
        return replace(self, include_keywords=other.include_keywords, exclude_keywords=other.exclude_keywords)

    def with_words_of(self, other: ClassDefinition) -> ClassDefinition:
        """Take the words, edits and neighbour count of `other`, and keep this class's identity and rules."""
        return replace(
            self,
            core=other.core,
            added=other.added,
            edits=other.edits,
            neighbour_count=other.neighbour_count,
            # The union, because the rules stay, and an imported list may hold the same words.
            source_keys=tuple(dict.fromkeys(self.source_keys + other.source_keys)),
        )

    def merge_with(self, other: ClassDefinition) -> ClassDefinition:
        """Absorb `other`. An edit made in one class never applies to a core or added word of the other.

        A neighbour that `other` switched off stays on where it neighbours one of this class's core words. Where both
        classes edit a word, this class's edit applies. The include rules of both apply. An exclude rule stays only if
        both had it, because it would otherwise remove articles of the other class.
        """
        core = {**other.core, **self.core}
        own_keys, other_keys = self._own_keys, other._own_keys
        other_core = tuple(word for word in other.core if word not in self.core)
        edits = {
            key: replace(edit, on=None, off_under=other_core) if edit.on is False and key not in other_keys else edit
            for key, edit in other.edits.items()
            if key not in own_keys
        }
        edits |= {key: edit for key, edit in self.edits.items() if key in own_keys or key not in other_keys}
        total_share = self.share + other.share if self.share and other.share else None
        return replace(
            self,
            core=core,
            added=tuple(word for word in dict.fromkeys(self.added + other.added) if word not in core),
            edits=edits,
            description=" ".join(dict.fromkeys(filter(None, (self.description, other.description)))),
            share=total_share if total_share and total_share < 1 else None,
            ids=self.ids + other.ids,
            merged_codes=tuple(filter(None, (*self.merged_codes, other.code, *other.merged_codes))),
            source_keys=tuple(dict.fromkeys(self.source_keys + other.source_keys)),
            group=self.group or other.group,
            include_keywords=_deduplicate_words(self.include_keywords + other.include_keywords),
            exclude_keywords=_select_words(self.exclude_keywords, other.exclude_keywords),
        )

    @property
    def _own_keys(self) -> set[str]:
        return set(map(get_name_key, (*self.core, *self.added)))

    def _enable_words(self, words: Iterable[str]) -> ClassDefinition:
        definition = self
        for word in words:
            if definition.get_edit(word).on is False:
                definition = definition.with_edit(word, on=True)
        return definition


def _deduplicate_words(words: Iterable[str]) -> tuple[str, ...]:
    """Return the first spelling of each word that is not blank."""
    spellings: dict[str, str] = {}
    for word in filter(None, map(normalize_text, words)):
        spellings.setdefault(get_name_key(word), word)
    return tuple(spellings.values())


def _select_words(words: Iterable[str], selected: Iterable[str]) -> tuple[str, ...]:
    keys = set(map(get_name_key, selected))
    return tuple(word for word in words if get_name_key(word) in keys)


def _remove_words(words: Iterable[str], removed: Iterable[str]) -> tuple[str, ...]:
    keys = set(map(get_name_key, removed))
    return tuple(word for word in words if get_name_key(word) not in keys)


def _require_positive_weight(weight: float) -> None:
    if not 0 < weight < math.inf:
        raise VerbalizeError(f"The weight is {weight:g}, and must be above 0. To leave a word out, switch it off.")
