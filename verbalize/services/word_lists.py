"""Import and export of word lists, for the app, the commands and the presets."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from verbalize.common.progress import Progress, ignore_progress
from verbalize.data.codebook import ClassDefinition, WordEdit
from verbalize.data.normalization import get_name_key
from verbalize.data.tables import Table, open_table
from verbalize.data.word_lists import EXPORT_COLUMNS, SWITCH_VALUES, WordList, parse_word_table
from verbalize.services.codebook import LabelWord, add_classes, get_word_lists
from verbalize.training.config import ClassifierConfig

type WordSource = Table | str | Path | pd.DataFrame | Mapping[str, Iterable[str]]

_WEIGHT_DIGITS = 6
_WEIGHT_TOLERANCE = 1e-5


@dataclass(frozen=True)
class ImportSummary:
    added_classes: list[str]
    updated_classes: list[str]
    removed_words: dict[str, list[str]]
    """By class name, the core and added words that the import replaces and does not list again."""


def read_classes(source: WordSource) -> list[ClassDefinition]:
    """Return the classes that `source` names, with their core and added words. No model is loaded."""
    return [word_list.to_definition() for word_list in _read_word_lists(source)]


def apply_word_lists(
    config: ClassifierConfig, source: WordSource, progress: Progress = ignore_progress
) -> ClassifierConfig:
    """Replace the words of the classes that `source` names, and append those that `config` lacks.

    A plain list gives core words with `config.k` neighbours each. An export gives exactly the words that it lists.
    Other classes keep their words, or get default words if they have none.
    """
    word_lists = _read_word_lists(source)
    classes = list(config.classes)
    for word_list in word_lists:
        imported = word_list.to_definition()
        if imported.neighbour_count == config.k:
            imported = replace(imported, neighbour_count=None)
        if not (imported.core or imported.added):
            imported = imported.with_added(word_list.neighbours)
        if (class_index := config.find_class_index(word_list.name)) is None:
            classes.append(imported)
        else:
            classes[class_index] = classes[class_index].with_words_of(imported)
    config = add_classes(config.with_classes(classes), progress=progress)
    for word_list in word_lists:
        if word_list.neighbours and (class_index := config.find_class_index(word_list.name)) is not None:
            config = _match_neighbours(config, class_index, word_list, progress)
    return config


def describe_import(config: ClassifierConfig, source: WordSource) -> ImportSummary:
    """Return what `apply_word_lists` would change. No model is loaded."""
    summary = ImportSummary([], [], {})
    for word_list in _read_word_lists(source):
        if (class_index := config.find_class_index(word_list.name)) is None:
            summary.added_classes.append(word_list.name)
            continue
        definition = config.classes[class_index]
        summary.updated_classes.append(definition.name)
        listed_keys = set(map(get_name_key, (*word_list.core, *word_list.added, *word_list.neighbours)))
        if removed := [word for word in (*definition.core, *definition.added) if get_name_key(word) not in listed_keys]:
            summary.removed_words[definition.name] = removed
    return summary


def export_word_lists(config: ClassifierConfig, progress: Progress = ignore_progress) -> pd.DataFrame:
    """Return every label word, switched on or off, in EXPORT_COLUMNS."""
    switch_names = {edit: name for name, edit in SWITCH_VALUES.items()}
    rows = []
    for class_index, words in enumerate(get_word_lists(config, progress)):
        definition, count = config.classes[class_index], config.get_neighbour_count(class_index)
        own_words = [(word, "core", weight) for word, weight in definition.core.items()]
        own_words += [(word, "added", 1.0) for word in definition.added]
        for word, origin, start_weight in own_words:
            edit = definition.get_edit(word)
            switch = switch_names[replace(edit, weight=None)] if edit.on is False else "yes"
            rows.append((definition.name, word, edit.weight or start_weight, origin, switch, start_weight, count))
        for neighbour in filter(_is_neighbour, words):
            weight = float(f"{neighbour.weight:.{_WEIGHT_DIGITS}g}")
            rows.append(
                (definition.name, neighbour.word, weight, "neighbour", "yes" if neighbour.on else "no", math.nan, count)
            )
    return pd.DataFrame(rows, columns=list(EXPORT_COLUMNS))


def _read_word_lists(source: WordSource) -> list[WordList]:
    if isinstance(source, Mapping):
        pairs = [
            (name, word) for name, words in source.items() for word in ([words] if isinstance(words, str) else words)
        ]
        source = pd.DataFrame(pairs, columns=["class", "word"])
    return parse_word_table(source if isinstance(source, Table) else open_table(source))


def _is_neighbour(word: LabelWord) -> bool:
    return word.primary.origin == "neighbour"


def _match_neighbours(
    config: ClassifierConfig, class_index: int, word_list: WordList, progress: Progress
) -> ClassifierConfig:
    """Edit a class so that its neighbours are those of `word_list`.

    Neighbours without a row are switched off. Rows that the model does not give as neighbours become added words.
    """

    def find_words(definition: ClassDefinition) -> dict[str, LabelWord]:
        words = get_word_lists(config.with_class(class_index, definition), progress)[class_index]
        return {get_name_key(word.word): word for word in words}

    definition = config.classes[class_index]
    expected = {get_name_key(word): edit for word, edit in word_list.neighbours.items()}
    previous = None
    while definition != previous:  # An added word changes the class's sense, and so its neighbours.
        previous, found = definition, find_words(definition)
        # An edited weight retains a neighbour whose rank is beyond the neighbour count.
        for key in (key for key in expected if key not in found):
            definition = definition.with_edit(key, weight=expected[key].weight)
        found = find_words(definition)
        definition = definition.with_added(
            word for word, edit in word_list.neighbours.items() if edit.on and get_name_key(word) not in found
        )
    for key, word in find_words(definition).items():
        edit = expected.get(key, WordEdit(on=False) if _is_neighbour(word) else WordEdit())
        if edit.on is not None and edit.on != word.on:
            definition = definition.with_edit(key, on=edit.on)
        if edit.weight and not math.isclose(edit.weight, word.weight, rel_tol=_WEIGHT_TOLERANCE):
            definition = definition.with_edit(key, weight=edit.weight)
    return config.with_class(class_index, definition)
