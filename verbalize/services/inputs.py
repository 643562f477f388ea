"""Conversion of the files and data frames that the commands and the Python API take into a config and a corpus.

Rejected rows and a table's warnings are reported through `warnings.warn`.
"""

import operator
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.progress import Progress
from verbalize.data.codebook import ClassDefinition
from verbalize.data.columns import Columns, choose_columns, extract_rows, match_columns, read_label_names
from verbalize.data.corpus import (
    Corpus,
    RejectedRow,
    Row,
    build_article_pool,
    build_corpus,
    find_class_names,
    is_none_of_these,
    summarize_rejected_rows,
)
from verbalize.data.normalization import get_label_key, normalize_text
from verbalize.data.readers import ReadOptions
from verbalize.data.tables import Table, open_table, read_bytes
from verbalize.data.word_lists import read_template_lines
from verbalize.encoding.templates import ENTITY
from verbalize.inference.manifest import Manifest
from verbalize.services import codebook, codebook_files, word_lists
from verbalize.services.options import InputOptions, ModelOptions, Source, TableOptions
from verbalize.training.config import ClassifierConfig
from verbalize.training.corpus_terms import attach_corpus_terms, select_term_texts


@dataclass(frozen=True)
class TrainingInputs:
    config: ClassifierConfig
    corpus: Corpus
    text_columns: Sequence[str]


def load_training_inputs(
    options: InputOptions, progress: Progress, atomic_labels: Sequence[str] = (), *, follows_paper: bool = False
) -> TrainingInputs:
    """Read and validate every file, and only then load a model to complete the label words.

    `atomic_labels`, like the names of declared classes, are never split into several labels. `follows_paper`,
    for the paper's recipe and the studies, selects token neighbours.
    """
    options = replace(options, neighbour_source="tokens") if follows_paper else options
    sources = {"labelled": options.labelled, "unlabelled": options.unlabelled, "test": options.test}
    tables = {role: table for role, source in sources.items() if (table := load_table(source, options))}
    columns = _choose_training_columns(tables, options)
    word_classes = [] if options.words is None else word_lists.read_classes(options.words)
    word_names, labels = [definition.name for definition in word_classes], []
    codebook_classes = _read_codebook(options)
    class_names = _list_names(options.classes) or [item.name for item in codebook_classes]
    if "labelled" in tables and not class_names:
        label_sets = read_label_names(
            tables["labelled"], columns["labelled"], [*word_names, *atomic_labels], (), multi_label=options.multi_label
        )
        labels = [
            name for names in label_sets for name in names if not (options.multi_label and is_none_of_these(name))
        ]
    config = _build_config(options, _define_classes(options, class_names, word_names, find_class_names(labels)))
    # The codebook's words need the model, so only what labels are matched against is applied here.
    entries = {get_label_key(item.name): item for item in codebook_classes}
    scheme = config.with_classes(
        replace(entries.get(get_label_key(item.name), item), name=item.name, share=None) for item in config.classes
    )

    rows = {
        role: extract_rows(table, columns[role], None if role == "unlabelled" else scheme, config.fields)
        for role, table in tables.items()
    }
    training_rows, test_rows = rows.get("labelled", []) + rows.get("unlabelled", []), rows.get("test", [])
    pool = build_article_pool(training_rows)
    corpus = build_corpus(training_rows, test_rows, pool=pool)
    warn_of_rejected_rows(corpus.rejected_rows)

    config = replace(config, space=codebook.import_space(options.vectors) if options.vectors else None)
    config = attach_corpus_terms(config, select_term_texts(pool, (row.article for row in test_rows)))
    if options.codebook is not None:
        config = _apply_codebook(config, options.codebook, progress)
    if options.words is not None:
        config = word_lists.apply_word_lists(config, options.words, progress)
    text_columns = next((list(choice.text) for choice in columns.values()), _list_names(options.text_columns))
    return TrainingInputs(codebook.add_classes(config, progress=progress), corpus, text_columns)


def load_rows(
    source: Source | Iterable[str] | None, manifest: Manifest, options: TableOptions, *, labelled: bool
) -> list[Row]:
    """Read the rows of `source` as the trained classifier of `manifest` reads them. Labels index its classes."""
    if (table := load_table(source, options, manifest.text_columns)) is None:
        return []
    columns = match_columns(
        table,
        manifest.text_columns,
        text=_list_names(options.text_columns),
        label=options.label_column if labelled else None,
        labelled=labelled,
        with_entity=ENTITY in manifest.fields,
    )
    return extract_rows(table, columns, manifest if labelled else None, manifest.fields)


def load_term_texts(source: Source | None, options: TableOptions) -> tuple[str, ...]:
    """Return the texts of `source` from which training would take its terms."""
    if (table := load_table(source, options)) is None:
        return ()
    columns = choose_columns(table, text=_list_names(options.text_columns))
    return select_term_texts(build_article_pool(extract_rows(table, columns, None)))


def load_table(
    source: Source | Iterable[str] | None, options: TableOptions, known_columns: Sequence[str] = ()
) -> Table | None:
    if source is None:
        return None
    expected_columns = [*_list_names(options.text_columns), *known_columns, *filter(None, [options.label_column])]
    source = source if isinstance(source, str | Path) else build_frame(source)
    table = open_table(source, get_read_options(options), expected_columns)
    for message in table.warnings:
        warnings.warn(message, stacklevel=2)
    return table


def build_frame(texts: Iterable[str | Mapping[str, str]] | pd.DataFrame) -> pd.DataFrame:
    """Return a data frame as it is, mappings as its rows, and strings as its column `text`."""
    if isinstance(texts, pd.DataFrame):
        return texts
    rows = list(texts)
    return pd.DataFrame(rows if rows and all(isinstance(row, Mapping) for row in rows) else {"text": rows})


def get_read_options(options: TableOptions) -> ReadOptions:
    return ReadOptions(sheet=options.sheet, split=options.split)


def warn_of_rejected_rows(rejected_rows: Iterable[RejectedRow]) -> None:
    for message in summarize_rejected_rows(rejected_rows):
        warnings.warn(message, stacklevel=2)


def _choose_training_columns(tables: Mapping[str, Table], options: InputOptions) -> dict[str, Columns]:
    """Return the columns of each role's table. Only the first table must have the named text columns."""
    named_columns = _list_names(options.text_columns)
    columns: dict[str, Columns] = {}
    for role, table in tables.items():
        first_columns = next((choice.text for choice in columns.values()), ())
        has_named_columns = all(table.find_column([name]) for name in named_columns)
        columns[role] = choice = choose_columns(
            table,
            text=named_columns if has_named_columns or not first_columns else (),
            label=None if role == "unlabelled" else options.label_column,
            labelled=role != "unlabelled",
            with_entity=options.task == "entity",
            preferred=first_columns,
        )
        has_alternatives = len(table.frame.columns) > 1 + bool(choice.label)
        if first_columns and choice.text != first_columns and has_alternatives:
            warnings.warn(f"The text of “{table.name}” is read from {format_names(choice.text)}.", stacklevel=2)
    return columns


def _read_codebook(options: ModelOptions) -> list[ClassDefinition]:
    if options.codebook is None:
        return []
    if ignored_columns := codebook_files.list_ignored_columns(options.codebook):
        warnings.warn(f"These columns of the codebook are not read: {format_names(ignored_columns)}.", stacklevel=2)
    classes = codebook_files.read_codebook(options.codebook)
    class_keys = set(map(get_label_key, _list_names(options.classes)))
    if class_keys and (unknown_names := [item.name for item in classes if get_label_key(item.name) not in class_keys]):
        raise VerbalizeError(
            f"The codebook has {format_names(unknown_names)}, which --class does not name. Add it, or omit --class."
        )
    return classes


def _apply_codebook(config: ClassifierConfig, source: Source, progress: Progress) -> ClassifierConfig:
    """Apply the codebook. The shares that `config` states take precedence over its own."""
    imported = codebook_files.apply_codebook(
        config.with_classes(replace(definition, share=None) for definition in config.classes), source, progress
    )
    pairs = zip(imported.classes, config.classes, strict=True)
    return imported.with_classes(replace(new, share=stated.share or new.share) for new, stated in pairs)


def _define_classes(
    options: ModelOptions, class_names: list[str], word_names: list[str], label_names: list[str]
) -> list[ClassDefinition]:
    """Return `class_names`, or else the classes of the word list followed by the remaining labels."""
    word_keys = set(map(get_label_key, word_names))
    inferred_names = word_names + [name for name in label_names if get_label_key(name) not in word_keys]
    names = list(map(normalize_text, class_names)) or inferred_names
    if not names:
        raise VerbalizeError("There are no classes. Name them (--class), or give a codebook, words or labelled file.")
    shares = {} if options.shares is None else {str(name): float(share) for name, share in options.shares.items()}
    class_keys = set(map(get_label_key, names))
    if unknown_names := [name for name in (*word_names, *shares) if get_label_key(name) not in class_keys]:
        raise VerbalizeError(
            f"Words or a share are given for {format_names(unknown_names)}, which is not a class. "
            f"The classes are {format_names(names, 20)}. Add it, or remove its words and share."
        )
    shares = {get_label_key(name): share for name, share in shares.items()}
    return [ClassDefinition(name, share=shares.get(get_label_key(name))) for name in names]


def _build_config(options: ModelOptions, classes: list[ClassDefinition]) -> ClassifierConfig:
    templates = options.templates
    if isinstance(templates, str | Path):
        templates = read_template_lines(read_bytes(templates), str(templates))
    config = ClassifierConfig.from_defaults(
        classes,
        language=options.language,
        task=options.task,
        model=options.model,
        sentence_model=options.sentence_model,
        nli_model=options.nli_model,
        templates=templates,
        multi_label=bool(options.multi_label),
    )
    # operator.index converts the NumPy integers of a parameter grid, which JSON cannot serialize.
    return replace(
        config,
        verbalizer=options.verbalizer,
        neighbour_source=options.neighbour_source,
        k=operator.index(options.k),
        k_auto=operator.index(options.k_auto),
        max_tokens=operator.index(options.max_tokens),
        passages=operator.index(options.passages),
    )


def _list_names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))
