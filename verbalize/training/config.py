"""The configuration of a classifier: its classes, models, templates and verbalizer."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from verbalize.common import limits
from verbalize.common.defaults import (
    DEFAULT_K,
    MAX_TOKENS,
    NEIGHBOUR_SOURCES,
    PASSAGES,
    TASKS,
    VERBALIZERS,
    get_default_model,
    get_default_nli_model,
    get_default_sentence_model,
    get_default_templates,
    get_fallback_names,
    get_hypothesis_template,
)
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.codebook import ClassDefinition
from verbalize.data.corpus import Corpus
from verbalize.data.labels import SEPARATOR
from verbalize.data.normalization import get_label_key, get_name_key
from verbalize.encoding.templates import ENTITY, TEXT, Template, get_template_columns, parse_templates
from verbalize.training.eligibility import can_fine_tune
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS

_MIN_VALUES = {"k": 0, "k_auto": 1, "max_tokens": 8, "passages": 1}
_MAX_TOTAL_SHARE = 1.05  # Shares are estimates, and may be rounded up.
_WORDS_PER_TOKEN = 0.65


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig:
    classes: tuple[ClassDefinition, ...]
    language: str
    task: str
    model: str
    sentence_model: str
    templates: tuple[str, ...]
    multi_label: bool = False
    """Whether an article may have any number of classes."""
    nli_model: str = ""
    """The NLI model that tests each class's definition on an article. Empty for none."""
    k: int = DEFAULT_K
    """The number of neighbours of each core word, in classes that set no `neighbour_count`."""
    max_tokens: int = MAX_TOKENS
    passages: int = PASSAGES
    verbalizer: str = "maven"
    k_auto: int = DEFAULT_K
    """The number of words per class that the automatic verbalizers mine."""
    space: str | None = None
    """The id of the imported word vectors in which neighbours are searched. It overrides `neighbour_source`."""
    neighbour_source: str = "tokens"
    """A key of NEIGHBOUR_SOURCES. The default is what configurations stored without this field used."""
    corpus_terms: str | None = field(default=None, repr=False)
    """The terms of the training articles, one per line, from `attach_corpus_terms`. Revisions do not store them."""
    format1_words: tuple[str, ...] = ()
    """The core words of a migrated project, whose token neighbours may include function words, as they did."""

    def __post_init__(self) -> None:
        if len(self.classes) < 2:
            found = f"only {format_names(self.names)}" if self.classes else "none"
            raise VerbalizeError(f"A classifier needs at least two classes, and there is {found}. Name them all.")
        limits.check_limit(len(self.classes), limits.MAX_CLASSES, "classes", "Merge some.")
        limits.check_limit(self.k, limits.MAX_NEIGHBOURS, "neighbours", "Ask for fewer.")
        limits.check_limit(self.passages, limits.MAX_PASSAGES, "passages", "Ask for fewer.")
        _refuse_duplicates(_find_duplicates(self.names, get_name_key))
        if duplicates := _find_duplicates(chain(*self.class_codes), get_label_key):
            raise VerbalizeError(f"Several classes have the code “{duplicates[0][0]}”. Give each its own code.")
        if self.multi_label and (joined_names := [name for name in self.names if SEPARATOR in name]):
            raise VerbalizeError(
                f"The class name {format_names(joined_names)} has “{SEPARATOR}”, which separates the classes of a "
                "multi-label article. Rename it."
            )
        for parameter in ("model", "sentence_model"):
            if not getattr(self, parameter).strip():
                raise VerbalizeError(f"“{parameter}” is empty. Give a model's name or directory.")
        if self.task not in TASKS:
            raise VerbalizeError(f"“{self.task}” is not a kind of task. Choose one of {format_names(TASKS)}.")
        if self.verbalizer not in VERBALIZERS:
            raise VerbalizeError(f"“{self.verbalizer}” is not a verbalizer. Choose one of {format_names(VERBALIZERS)}.")
        if self.neighbour_source not in NEIGHBOUR_SOURCES:
            raise VerbalizeError(
                f"“neighbour_source” is “{self.neighbour_source}”. Choose one of {format_names(NEIGHBOUR_SOURCES)}."
            )
        for parameter, minimum in _MIN_VALUES.items():
            if (value := getattr(self, parameter)) < minimum:
                raise VerbalizeError(f"“{parameter}” is {value}. Give at least {minimum}.")
        total_share = sum(definition.share or 0 for definition in self.classes)
        if total_share > _MAX_TOTAL_SHARE and not self.multi_label:
            raise VerbalizeError(f"The classes' shares add up to {total_share:.0%}, more than 100%. Lower some.")
        parse_templates(self.templates)

    @classmethod
    def from_defaults(
        cls,
        classes: Iterable[ClassDefinition],
        *,
        language: str = "en",
        task: str = "topic",
        model: str | None = None,
        sentence_model: str | None = None,
        nli_model: str | None = None,
        templates: Iterable[str] | None = None,
        multi_label: bool = False,
    ) -> ClassifierConfig:
        """Create a configuration with the default models and templates of `language` and `task`."""
        sources = get_default_templates(language, task) if templates is None else templates
        config = cls(
            classes=tuple(classes),
            language=language,
            task=task,
            model=model or get_default_model(language),
            sentence_model=sentence_model or get_default_sentence_model(language),
            templates=tuple(template.source for template in parse_templates(sources)),
            nli_model=get_default_nli_model(language) * (task == "stance") if nli_model is None else nli_model,
            multi_label=multi_label,
            neighbour_source="words",
        )
        config.require_distinct_names()
        return config

    @property
    def names(self) -> list[str]:
        return [definition.name for definition in self.classes]

    @property
    def class_codes(self) -> list[tuple[str, ...]]:
        """For each class, the codes that a label may give instead of its name."""
        return [definition.codes for definition in self.classes]

    @property
    def class_groups(self) -> tuple[str, ...]:
        """Each class's group, or "". Empty if no class has one."""
        groups = tuple(definition.group for definition in self.classes)
        return groups if any(groups) else ()

    @property
    def fallback_index(self) -> int | None:
        """The index of the class for articles that match no other: the one marked as such, else one named so."""
        marks = [definition.is_fallback for definition in self.classes]
        if True in marks:
            return marks.index(True)
        keys = {get_label_key(name): index for index, name in enumerate(self.names) if marks[index] is None}
        return next((keys[name] for name in get_fallback_names(self.language) if name in keys), None)

    @property
    def model_names(self) -> list[str]:
        return list(filter(None, (self.model, self.sentence_model, self.nli_model)))

    @property
    def parsed_templates(self) -> tuple[Template, ...]:
        return parse_templates(self.templates)

    @property
    def fields(self) -> list[str]:
        """The columns that every article must have, besides its text."""
        return list(dict.fromkeys(get_template_columns(self.parsed_templates) + [ENTITY] * (self.task == "entity")))

    @property
    def uses_neighbours(self) -> bool:
        return self.verbalizer in ("maven", "auto-maven", "npprompt")

    @property
    def uses_whole_words(self) -> bool:
        # NPPrompt is trained only by the paper's recipe.
        return self.neighbour_source == "words" and self.space is None and self.verbalizer != "npprompt"

    @property
    def mines_words(self) -> bool:
        return self.verbalizer in ("auto", "auto-maven")

    @property
    def max_word_count(self) -> int:
        """The approximate number of words of an article that are encoded."""
        return int(_WORDS_PER_TOKEN * self.max_tokens * self.passages)

    @property
    def encoding_key(self) -> tuple[object, ...]:
        """Equal for configurations that encode articles identically."""
        models = self.model, self.sentence_model, self.nli_model, self.hypotheses
        return *models, self.sentence_field, self.templates, self.max_tokens, self.passages

    @property
    def hypotheses(self) -> tuple[str, ...]:
        """For each class, the statement that the NLI model tests: its definition, or else its name in a sentence."""
        if not self.nli_model:
            return ()
        template = get_hypothesis_template(self.language, self.task)
        return tuple(item.description or template.format(item.name.lower()) for item in self.classes)

    @property
    def sentence_field(self) -> str:
        # A sentence may hold entities of several types, so its embedding would say little about this one.
        return ENTITY if self.task == "entity" else TEXT

    def get_neighbour_count(self, class_index: int) -> int:
        """Return the number of neighbours of each core word of a class."""
        count = self.classes[class_index].neighbour_count
        # The neighbours of "other" are arbitrary words, which would count in the text.
        default = 0 if self.uses_whole_words and class_index == self.fallback_index else self.k
        return (default if count is None else count) if self.uses_neighbours else 0

    def with_neighbour_count(self, class_index: int, count: int | None) -> ClassifierConfig:
        return self.with_class(class_index, replace(self.classes[class_index], neighbour_count=count))

    def with_fallback(self, class_index: int | None) -> ClassifierConfig:
        """Make the class at `class_index` the only fallback class. None leaves no fallback class."""
        names = get_fallback_names(self.language)

        def get_mark(index: int) -> bool | None:
            return index == class_index if index == class_index or get_label_key(self.names[index]) in names else None

        return self.with_classes(
            replace(definition, is_fallback=get_mark(index)) for index, definition in enumerate(self.classes)
        )

    def with_token_neighbours(self) -> ClassifierConfig:
        """Return the configuration that the paper's recipe and the studies use."""
        return replace(self, neighbour_source="tokens", corpus_terms=None)

    def find_class_index(self, name: str) -> int | None:
        """Return the index of the class with this name key or, failing that, this label key."""
        for get_key in (get_name_key, get_label_key):
            if get_key(name) in (keys := list(map(get_key, self.names))):
                return keys.index(get_key(name))
        return None

    def require_distinct_names(self, previous: ClassifierConfig | None = None) -> None:
        """Raise if two class names have the same label key, unless `previous` already had both.

        The constructor compares only name keys, because format 1 allowed both "Health" and "Health.".
        """
        known_names = set(previous.names if previous else ())
        if not known_names.issuperset(self.names):
            duplicates = _find_duplicates(self.names, get_label_key)
            _refuse_duplicates([names for names in duplicates if not known_names.issuperset(names)])

    def require_single_label(self, subject: str) -> None:
        if self.multi_label:
            raise VerbalizeError(
                f"{subject} follows the papers, which give each article one class, and these labels are multi-label. "
                "Train with the quick or finetune recipe."
            )

    def with_classes(self, classes: Iterable[ClassDefinition]) -> ClassifierConfig:
        config = replace(self, classes=tuple(classes))
        config.require_distinct_names(self)
        return config

    def with_class(self, class_index: int, definition: ClassDefinition) -> ClassifierConfig:
        return self.with_classes((*self.classes[:class_index], definition, *self.classes[class_index + 1 :]))

    def without_class(self, class_index: int) -> ClassifierConfig:
        return self.with_classes(self.classes[:class_index] + self.classes[class_index + 1 :])

    def with_merged(self, class_index: int, into: int) -> ClassifierConfig:
        """Merge the class at `class_index` into the class at index `into`."""
        merged = self.classes[into].merge_with(self.classes[class_index])
        return self.with_classes(
            merged if index == into else definition
            for index, definition in enumerate(self.classes)
            if index != class_index
        )


def upgrade_config(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a format-1 configuration, parsed from JSON, so that it gives the same label words.

    In format 1 a switched-off core word kept its neighbours, and `on: true` was the default, not an override.
    """

    def upgrade_class(definition: Mapping[str, Any]) -> dict[str, Any]:
        core_keys = set(map(get_name_key, definition.get("core", ())))
        edits = {}
        for key, edit in definition.get("edits", {}).items():
            is_off = edit.get("on") is False
            edits[key] = {**edit, "on": False if is_off else None, "keeps_neighbours": is_off and key in core_keys}
        return {**definition, "edits": edits}

    core_words = dict.fromkeys(word for definition in stored["classes"] for word in definition.get("core", ()))
    return {**stored, "classes": list(map(upgrade_class, stored["classes"])), "format1_words": list(core_words)}


def get_default_recipe(config: ClassifierConfig, corpus: Corpus) -> str:
    if config.verbalizer == "npprompt":
        return "paper"
    hyperparameters = DEFAULT_HYPERPARAMETERS
    has_few_labels = len(corpus.labelled) < hyperparameters.min_fine_tuning_labels
    if has_few_labels and hyperparameters.can_self_train(len(corpus.unlabelled_sample), len(config.classes)):
        return "quick"
    return "finetune" if can_fine_tune(corpus) else "quick"


def _find_duplicates(names: Iterable[str], get_key: Callable[[str], str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[get_key(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _refuse_duplicates(duplicates: list[list[str]]) -> None:
    if duplicates:
        raise VerbalizeError(f"{format_names(duplicates[0])} name the same class. Keep one, or rename one.")
