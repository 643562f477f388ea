"""Import and export of codebook files, for the app and the commands."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from verbalize.common.progress import Progress, ignore_progress
from verbalize.data.codebook import ClassDefinition
from verbalize.data.codebook_files import FIELDS, HEADINGS, Codebook, format_row, parse_codebook
from verbalize.data.normalization import get_label_key, get_name_key, strip_accents
from verbalize.data.tables import Table, open_table
from verbalize.services.codebook import add_classes
from verbalize.services.word_lists import ImportSummary
from verbalize.training.config import ClassifierConfig
from verbalize.verbalizers.core_words import derive_core_words

__all__ = [
    "HEADINGS",
    "apply_codebook",
    "create_config",
    "describe_codebook_import",
    "export_codebook",
    "list_ignored_columns",
    "read_codebook",
]

type CodebookSource = Table | str | Path | pd.DataFrame

_ATTRIBUTES = {
    "name": ("name",),
    "code": ("code", "merged_codes"),
    "group": ("group",),
    "definition": ("description",),
    "share": ("share",),
}


def read_codebook(source: CodebookSource) -> list[ClassDefinition]:
    """Return the classes of `source`, with their keywords as added words. No model is loaded."""
    return _load_codebook(source).classes


def list_ignored_columns(source: CodebookSource) -> list[str]:
    return _load_codebook(source).ignored_columns


def create_config(source: CodebookSource, progress: Progress = ignore_progress, **settings: Any) -> ClassifierConfig:
    """Return the configuration of a new project. `settings` are the keywords of `ClassifierConfig.from_defaults`."""
    classes = [ClassDefinition(definition.name) for definition in read_codebook(source)]
    return apply_codebook(ClassifierConfig.from_defaults(classes, **settings), source, progress)


def apply_codebook(
    config: ClassifierConfig, source: CodebookSource, progress: Progress = ignore_progress
) -> ClassifierConfig:
    """Update the classes that `source` lists, by name or else by code, and append those that `config` lacks.

    A column that `source` lacks changes nothing. Keywords replace the class's own words, except those of its name
    and those that are switched off. A keyword that the class already has keeps its weight and its neighbours.
    """
    codebook, classes = _load_codebook(source), list(config.classes)
    imported_classes = {}
    for imported, class_index in zip(codebook.classes, _match_classes(config, codebook), strict=True):
        if class_index is None:
            class_index = len(classes)
            classes.append(ClassDefinition(imported.name))
        definition = _update_attributes(classes[class_index], imported, codebook)
        removed_words = _list_removed_words(config, definition, imported, codebook)
        classes[class_index] = definition.without_core(removed_words).without_added(removed_words)
        imported_classes[class_index] = imported
    config = add_classes(config.with_classes(classes), progress=progress)
    return config.with_classes(
        _add_keywords(definition, imported_classes[index]) if index in imported_classes else definition
        for index, definition in enumerate(config.classes)
    )


def describe_codebook_import(config: ClassifierConfig, source: CodebookSource) -> ImportSummary:
    """Return what `apply_codebook` would change. `removed_words` includes rules. No model is loaded."""
    codebook, summary = _load_codebook(source), ImportSummary([], [], {})
    for imported, class_index in zip(codebook.classes, _match_classes(config, codebook), strict=True):
        if class_index is None:
            summary.added_classes.append(imported.name)
            continue
        previous = config.classes[class_index]
        definition = _update_attributes(previous, imported, codebook)
        lost_rules = previous.without_rules(definition.include_keywords + definition.exclude_keywords)
        removed_words = _list_removed_words(config, definition, imported, codebook)
        summary.updated_classes.append(previous.name)
        if removed := [*removed_words, *lost_rules.include_keywords, *lost_rules.exclude_keywords]:
            summary.removed_words[previous.name] = removed
    return summary


def export_codebook(config: ClassifierConfig) -> pd.DataFrame:
    """Return one row per class, in FIELDS. Weights and neighbours are in `export_word_lists`. No model is loaded."""
    rows = [format_row(definition, _list_keywords(config, definition)) for definition in config.classes]
    return pd.DataFrame(rows, columns=list(FIELDS))


def _load_codebook(source: CodebookSource) -> Codebook:
    return parse_codebook(source if isinstance(source, Table) else open_table(source, expected=HEADINGS))


def _match_classes(config: ClassifierConfig, codebook: Codebook) -> list[int | None]:
    """Return each row's class index in `config`. A row whose name is new renames the unlisted class of its code."""
    indices = [config.find_class_index(imported.name) for imported in codebook.classes]
    unlisted = {
        get_label_key(definition.code): class_index
        for class_index, definition in enumerate(config.classes)
        if definition.code and class_index not in indices
    }
    return [
        unlisted.pop(get_label_key(imported.code), None) if class_index is None else class_index
        for imported, class_index in zip(codebook.classes, indices, strict=True)
    ]


def _update_attributes(definition: ClassDefinition, imported: ClassDefinition, codebook: Codebook) -> ClassDefinition:
    names = [name for field in codebook.columns for name in _ATTRIBUTES.get(field, ())]
    cleared_rules: dict[str, Any] = {field: () for field in codebook.columns if field.endswith("_keywords")}
    definition = replace(definition, **{name: getattr(imported, name) for name in names}, **cleared_rules)
    return definition.with_rules(include=imported.include_keywords, exclude=imported.exclude_keywords)


def _list_keywords(config: ClassifierConfig, definition: ClassDefinition) -> list[str]:
    """Return the core and added words that are switched on, except those that the class's name gives."""
    name_keys = set(map(strip_accents, derive_core_words(definition.name, config.language, config.task)))
    return [
        word
        for word in (*definition.core, *definition.added)
        if definition.get_edit(word).on is not False and strip_accents(word) not in name_keys
    ]


def _list_removed_words(
    config: ClassifierConfig, definition: ClassDefinition, imported: ClassDefinition, codebook: Codebook
) -> list[str]:
    if "keywords" not in codebook.columns:
        return []
    imported_keys = set(map(get_name_key, imported.added))
    return [word for word in _list_keywords(config, definition) if get_name_key(word) not in imported_keys]


def _add_keywords(definition: ClassDefinition, imported: ClassDefinition) -> ClassDefinition:
    own_keys = set(map(get_name_key, (*definition.core, *definition.added)))
    for keyword in imported.added:
        if get_name_key(keyword) in own_keys:
            definition = definition.with_edit(keyword, on=True)
        else:
            definition = definition.with_added([keyword])
            own_keys.add(get_name_key(keyword))
    return definition
