"""Use cases for classes, label words, templates and models.

Importing this module does not import torch: the functions that need a model import it when they are called.
"""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from verbalize.common import limits
from verbalize.common.defaults import NONE_OF_THESE
from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import Progress, ignore_progress
from verbalize.data.codebook import ClassDefinition
from verbalize.data.normalization import get_name_key
from verbalize.encoding.cache import clear_cache, prune_cache
from verbalize.encoding.hub import get_adapted_directory, list_adapted_models
from verbalize.encoding.templates import (
    ENTITY,
    MASK,
    TEXT,
    Article,
    Template,
    get_template_columns,
    parse_templates,
    require_fields,
)
from verbalize.training.config import ClassifierConfig
from verbalize.training.corpus_terms import build_corpus_terms
from verbalize.verbalizers.core_words import derive_core_words
from verbalize.verbalizers.label_words import LabelWord, find_shared_words
from verbalize.verbalizers.neighbours import Neighbour, require_valid_query
from verbalize.verbalizers.word_vectors import delete_space, import_space, list_space_paths, list_spaces

if TYPE_CHECKING:
    from verbalize.training.model_context import ModelContext

__all__ = [
    "ENTITY",
    "MASK",
    "TEXT",
    "Article",
    "LabelWord",
    "Neighbour",
    "Template",
    "add_classes",
    "add_fallback_class",
    "clear_cache",
    "delete_adapted_model",
    "delete_space",
    "find_corpus_neighbours",
    "find_neighbours",
    "find_shared_words",
    "find_similar_words",
    "find_word_neighbours",
    "get_adapted_directory",
    "get_word_lists",
    "get_word_table",
    "import_space",
    "list_adapted_models",
    "list_asset_paths",
    "list_spaces",
    "predict_mask_words",
    "prune_cache",
    "replace_templates",
    "restore_version",
    "validate_config",
]


def add_classes(
    config: ClassifierConfig, names: Iterable[str] = (), progress: Progress = ignore_progress
) -> ClassifierConfig:
    """Append classes, and give every class that has no words the core words of its name."""
    config = config.with_classes((*config.classes, *map(ClassDefinition, names)))
    context = _create_context(config, progress)
    for class_index, definition in enumerate(config.classes):
        if not (definition.core or definition.added):
            words = derive_core_words(definition.name, config.language, config.task, context.model.vocabulary)
            config = config.with_class(class_index, definition.with_core(words))
    return config


def add_fallback_class(config: ClassifierConfig) -> ClassifierConfig:
    """Make "None of these" the fallback class, after adding it if there is no class of that name."""
    config = add_classes(config, [NONE_OF_THESE] if config.find_class_index(NONE_OF_THESE) is None else [])
    return config.with_fallback(config.find_class_index(NONE_OF_THESE))


def validate_config(
    config: ClassifierConfig, previous: ClassifierConfig | None = None, progress: Progress = ignore_progress
) -> None:
    """Raise unless the models load, the templates leave room for text, and every class has a word switched on.

    The encoders are not checked again if they are those of `previous`.
    """
    if previous is not None:
        config.require_distinct_names(previous)
    if previous is None or config.encoding_key != previous.encoding_key:
        context = _create_context(config, progress)
        context.mask_encoder.packer.require_text_capacity()
        _ = context.sentence_encoder
        _ = context.entailment_scorer
    for name, words in zip(config.names, get_word_lists(config, progress), strict=True):
        if not any(word.on for word in words):
            raise VerbalizeError(f"“{name}” needs at least one label word. Add another, or leave one switched on.")


def replace_templates(
    config: ClassifierConfig, lines: Iterable[str], articles: Iterable[Article] = ()
) -> ClassifierConfig:
    """Set the templates, one per line. Raise if they name a column that one of `articles` lacks."""
    templates = parse_templates(lines)
    require_fields(get_template_columns(templates), articles)
    return replace(config, templates=tuple(template.source for template in templates))


def restore_version(current: ClassifierConfig, version: ClassifierConfig) -> ClassifierConfig:
    """Return the words, rules, templates and model settings of `version` with the classes of `current`.

    Class ids, names, codes, groups, descriptions and shares are those of `current`, so no label is lost. A class added
    since keeps its words, and a class merged since gets the words of all its parts.
    """
    saved_by_id = {definition.ids[0]: definition for definition in version.classes}
    classes = []
    for definition in current.classes:
        parts = [saved_by_id[class_id] for class_id in definition.ids if class_id in saved_by_id]
        saved = reduce(ClassDefinition.merge_with, parts or [definition])
        classes.append(definition.with_words_of(saved).with_rules_of(saved))
    return replace(version, classes=tuple(classes), corpus_terms=current.corpus_terms, multi_label=current.multi_label)


def get_word_lists(config: ClassifierConfig, progress: Progress = ignore_progress) -> list[list[LabelWord]]:
    """Return each class's label words, switched on or off."""
    return _create_context(config, progress).word_lists


def get_word_table(config: ClassifierConfig, progress: Progress = ignore_progress) -> pd.DataFrame:
    """Return the words that are switched on, in the columns class, word and weight."""
    pairs = zip(config.names, get_word_lists(config, progress), strict=True)
    rows = [(name, word.word, round(word.weight, 4)) for name, words in pairs for word in words if word.on]
    return pd.DataFrame(rows, columns=["class", "word", "weight"])


def find_neighbours(
    model: str, space: str | None, word: str, k: int, progress: Progress = ignore_progress
) -> list[Neighbour]:
    """Return the `k` words nearest to `word` in the stored `space`, or in the model's embeddings if it is None."""
    from verbalize.training.model_context import load_masked_model, load_neighbour_index

    return load_neighbour_index(load_masked_model(model, progress), space).find_neighbours(word, k)


def find_word_neighbours(
    config: ClassifierConfig, word: str, k: int, progress: Progress = ignore_progress
) -> list[Neighbour]:
    """Return the `k` words nearest to `word`, outside any class, in the neighbour source of `config`."""
    require_valid_query(word, k)
    return _create_context(config, progress).get_neighbour_source(ClassDefinition(word)).find_neighbours(word, k)


def find_corpus_neighbours(
    texts: tuple[str, ...], language: str, sentence_model: str, word: str, k: int, progress: Progress = ignore_progress
) -> list[Neighbour]:
    """Return the `k` terms of `texts` nearest to `word`, by descending similarity. No masked model tokenizes them."""
    from verbalize.training.model_context import load_word_index
    from verbalize.verbalizers.word_index import Sense

    require_valid_query(word, k)
    terms = build_corpus_terms(texts, language)
    if not (terms and (index := load_word_index(sentence_model, language, terms, progress, with_common_words=False))):
        raise VerbalizeError(f"No words of the language “{language}” are in the articles. Check --language.")
    matches = sorted(index.search_terms(word, Sense())[:k], key=lambda match: -match.similarity)
    return [Neighbour(match.word, (), match.similarity, index.get_inflections(match.word)) for match in matches]


def find_similar_words(config: ClassifierConfig, class_index: int, word: str, count: int = 12) -> list[Neighbour]:
    """Return the nearest neighbours of `word`, in the class's sense, that its word list does not hold."""
    require_valid_query(word, count)
    context = _create_context(config, ignore_progress)
    source = context.get_neighbour_source(config.classes[class_index])
    listed_keys = {get_name_key(listed.word) for listed in context.word_lists[class_index]}
    neighbours: dict[str, Neighbour] = {}
    for neighbour in source.find_neighbours(word, limits.MAX_NEIGHBOURS):
        if (key := get_name_key(neighbour.word)) not in listed_keys | {get_name_key(word)}:
            neighbours.setdefault(key, neighbour)
    return list(neighbours.values())[:count]


def predict_mask_words(
    model: str, template: str, article: Article, k: int, progress: Progress = ignore_progress
) -> list[tuple[str, float]]:
    """Return the `k` most probable words at the template's mask, with their probabilities."""
    from verbalize.training.model_context import load_masked_model
    from verbalize.verbalizers import mining

    parsed_template = Template.parse(template)
    return mining.predict_mask_words(load_masked_model(model, progress), parsed_template, article, k)


def delete_adapted_model(model: str) -> None:
    """Delete the model of this name, a key of `list_adapted_models()`, if it exists."""
    if directory := list_adapted_models().get(model):
        shutil.rmtree(directory)


def list_asset_paths(config: ClassifierConfig) -> list[Path]:
    """Return the adapted model directories and word vector files in the workspace that `config` needs."""
    adapted_models = list_adapted_models()
    paths = [adapted_models[name] for name in config.model_names if name in adapted_models]
    return paths + (list_space_paths(config.space) if config.space else [])


def _create_context(config: ClassifierConfig, progress: Progress) -> ModelContext:
    from verbalize.training.model_context import ModelContext

    return ModelContext(config, progress)
