"""The differences between two configurations, as sentences for the analyst. No model is loaded."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields

from verbalize.common.errors import format_names
from verbalize.data.codebook import ClassDefinition
from verbalize.data.normalization import get_name_key
from verbalize.training.config import ClassifierConfig

_MAX_NAMED_WORDS = 12
_SETTING_TITLES = {
    "model": "language model",
    "nli_model": "NLI model",
    "k": "neighbours for each core word",
    "k_auto": "words to mine for each class",
    "max_tokens": "tokens for each passage",
    "space": "word vectors",
    "description": "definition",
    "neighbour_count": "neighbours for each core word",
    "share": "rough share",
    "is_fallback": "takes the articles that fit no other class",
    "multi_label": "several classes for each article",
}
_NON_SETTINGS = {
    *("classes", "templates", "corpus_terms", "format1_words"),
    *("name", "ids", "core", "added", "edits", "include_keywords", "exclude_keywords", "merged_codes", "source_keys"),
}


def describe_config_changes(old: ClassifierConfig, new: ClassifierConfig) -> list[str]:
    changes = []
    old_classes = {definition.ids[0]: definition for definition in old.classes}
    new_classes = {class_id: definition for definition in new.classes for class_id in definition.ids}
    for class_id, definition in old_classes.items():
        if (successor := new_classes.get(class_id)) is None:
            changes.append(f"Deleted the class “{definition.name}”.")
        elif successor.ids[0] != class_id and successor.ids[0] in old_classes:
            changes.append(f"Merged “{definition.name}” into “{successor.name}”.")
    for definition in new.classes:
        if (previous := old_classes.get(definition.ids[0])) is None:
            changes.append(f"Added the class “{definition.name}”.")
        elif parts := list(_describe_class_changes(previous, definition)):
            changes.append(f"“{definition.name}”: {'; '.join(parts)}.")
    changes += [f"Added the template “{source}”." for source in new.templates if source not in old.templates]
    changes += [f"Removed the template “{source}”." for source in old.templates if source not in new.templates]
    return changes + [f"{part[0].upper()}{part[1:]}." for part in _describe_settings(old, new)]


def _describe_class_changes(old: ClassDefinition, new: ClassDefinition) -> Iterator[str]:
    if old.name != new.name:
        yield f"renamed from “{old.name}”"
    yield from _describe_lists("", [*old.core, *old.added], [*new.core, *new.added])
    yield from _describe_lists("the rule always with ", old.include_keywords, new.include_keywords)
    yield from _describe_lists("the rule never with ", old.exclude_keywords, new.exclude_keywords)
    removed_keys = set(map(get_name_key, {*old.core, *old.added} - {*new.core, *new.added}))
    keys = [key for key in {**old.edits, **new.edits} if key not in removed_keys]
    for verb, (before, after) in (("switched off", (old, new)), ("switched on", (new, old))):
        if words := [key for key in keys if after.get_edit(key).on is False and before.get_edit(key).on is not False]:
            yield f"{verb} {format_names(words, _MAX_NAMED_WORDS)}"
    old_weights, new_weights = _collect_weights(old), _collect_weights(new)
    for key in {**old_weights, **new_weights}:
        if key not in removed_keys and old_weights.get(key) != new_weights.get(key):
            yield f"weight of “{key}” {_describe_values(old_weights.get(key), new_weights.get(key), 'the default')}"
    yield from _describe_settings(old, new)


def _collect_weights(definition: ClassDefinition) -> Mapping[str, float]:
    """Return the weights that differ from the default, by name key."""
    weights = {get_name_key(word): weight for word, weight in definition.core.items() if weight != 1}
    return weights | {key: edit.weight for key, edit in definition.edits.items() if edit.weight}


def _describe_lists(noun: str, old: Iterable[str], new: Iterable[str]) -> Iterator[str]:
    old, new = list(old), list(new)
    for verb, words, others in (("added", new, old), ("removed", old, new)):
        if difference := [word for word in words if word not in others]:
            yield f"{verb} {noun}{format_names(difference, _MAX_NAMED_WORDS)}"


def _describe_settings[Record: (ClassifierConfig, ClassDefinition)](old: Record, new: Record) -> Iterator[str]:
    for name in (field.name for field in fields(old) if field.name not in _NON_SETTINGS):
        if (before := getattr(old, name)) != (after := getattr(new, name)):
            yield f"{_SETTING_TITLES.get(name, name.replace('_', ' '))} {_describe_values(before, after, 'none')}"


def _describe_values(old: object, new: object, missing: str) -> str:
    def format_value(value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, int | float):
            return f"{value:g}"
        return f"“{value}”" if value else missing

    return f"from {format_value(old)} to {format_value(new)}"
