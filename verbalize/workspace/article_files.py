"""Adding files of articles to a project, and removing them."""

import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError
from verbalize.data.codebook import ClassDefinition
from verbalize.data.columns import Columns, extract_rows, list_label_columns, match_label_names, read_label_names
from verbalize.data.corpus import get_article_key
from verbalize.data.label_sets import LabelSet
from verbalize.data.normalization import get_label_key
from verbalize.data.tables import Table
from verbalize.services.codebook import ENTITY, MASK, TEXT
from verbalize.training.config import ClassifierConfig
from verbalize.workspace import migrations, records
from verbalize.workspace.history import append_revision, open_edit, read_labelled_class_ids, read_revisions
from verbalize.workspace.label_map import LabelMap
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.records import Role, StoredArticle, StoredFile

_MAX_OPTIONAL_FIELD_CHARACTERS = 300


@dataclass(frozen=True)
class FileData:
    """A file that is about to be added, or has just been removed."""

    file: StoredFile
    articles: list[StoredArticle]
    classes: tuple[ClassDefinition, ...] = ()
    """The classes that are added or removed with it."""


@dataclass(frozen=True)
class RemovalSummary:
    file_label_count: int
    annotation_count: int
    class_names: list[str]


def read_labels(table: Table, columns: Columns, config: ClassifierConfig) -> list[LabelSet]:
    """Return each row's labels. A single-label project raises MultiLabelError for a row with several.

    It accepts an article that is repeated with different labels, and the corpus sets those rows aside.
    """
    if columns.label and not config.multi_label:
        table = replace(table, frame=table.frame[[columns.label]])
    # Without names, no 0/1 column is ignored, and the analyst is asked about those that name no class.
    names = config.names if columns.label else []
    return read_label_names(table, columns, names, config.class_codes, multi_label=config.multi_label)


def convert_table(
    config: ClassifierConfig,
    table: Table,
    columns: Columns,
    role: Role,
    *,
    new_classes: Sequence[ClassDefinition] = (),
    label_mapping: Mapping[str, str] | None = None,
) -> FileData:
    """Convert a table's rows. `label_mapping` gives a class name, or "" for none, to labels that name no class."""
    # A JSON file can hold a lone surrogate, which neither SQLite nor Arrow accepts.
    table = replace(table, frame=table.frame.map(lambda cell: cell.encode(errors="replace").decode()))
    column_names = tuple(table.frame.columns)
    # Short columns are fields too, so that a template written later can use them.
    label_columns = [] if role == "unlabelled" else list_label_columns(table, columns)
    optional_fields = [
        name
        for name in column_names
        if name not in (columns.label, *label_columns, TEXT, MASK, ENTITY)
        and table.frame[name].str.len().max() <= _MAX_OPTIONAL_FIELD_CHARACTERS
    ]
    rows = extract_rows(table, columns, None, list(dict.fromkeys([*config.fields, *optional_fields])))
    class_ids: list[frozenset[str] | None] = [None] * len(rows)
    if role != "unlabelled":
        class_ids = _match_class_ids(
            table, columns, replace(config, classes=(*config.classes, *new_classes)), label_mapping or {}
        )
    articles = [
        StoredArticle(
            row.number,
            get_article_key(row.article),
            row.article,
            row_class_ids,
            {name: cell for name, cell in zip(column_names, cells, strict=True) if cell != row.article.get(name, "")},
        )
        for row, row_class_ids, cells in zip(rows, class_ids, table.frame.to_numpy(object).tolist(), strict=True)
    ]
    file = StoredFile(
        name=table.name,
        role=role,
        text_columns=columns.text,
        created_class_ids=tuple(definition.ids[0] for definition in new_classes),
        columns=column_names,
    )
    return FileData(file, articles, tuple(new_classes))


def count_ambiguous_articles(data: FileData) -> int:
    """Count the articles that have different labels within `data`."""
    labels_by_key = defaultdict(set)
    for article in data.articles:
        if article.class_ids is not None and article.fields[TEXT]:
            labels_by_key[article.key].add(article.class_ids)
    return sum(len(labels) > 1 for labels in labels_by_key.values())


def find_conflicting_keys(state: ProjectState, data: FileData) -> set[str]:
    """Return the keys of the articles in `data` that have a different label in the project."""
    is_test, new_ids = data.file.role == "test", set(data.file.created_class_ids)
    existing = {
        article.key: article.class_ids for file, article in state.contents.labelled if (file.role == "test") == is_test
    }
    if not is_test:
        existing |= {
            key: annotation.class_ids
            for key, annotation in state.annotations.items()
            if annotation.class_ids is not None
        }
    return {
        article.key
        for article in data.articles
        if article.class_ids is not None
        and (label := state.get_label(existing.get(article.key))) is not None
        and (label != state.get_label(article.class_ids) or not new_ids.isdisjoint(article.class_ids))
    }


def resolve_conflicts(data: FileData, conflicting_keys: set[str], *, replace_labels: bool) -> FileData:
    """Replaced labels stay stored, so removing the file restores them."""
    if replace_labels:
        return replace(data, file=replace(data.file, replaces_labels=bool(conflicting_keys)))
    articles = [
        replace(article, class_ids=None) if article.key in conflicting_keys else article for article in data.articles
    ]
    return replace(data, articles=articles)


def add_file(state: ProjectState, data: FileData) -> None:
    """Store the file and its new classes in one transaction, unless the project has changed since `state`."""
    with open_edit(state.project, state.revision.number) as connection:
        if connection.execute("SELECT files_revision FROM project").fetchone() != (state.files_revision,):
            raise VerbalizeError("The project's files have just changed. Check the list before adding this one.")
        _insert_file(connection, data, f"Add classes from {data.file.name}")


def summarize_removal(state: ProjectState, file: StoredFile) -> RemovalSummary:
    """Count the labels that removing `file` takes out of use, and name the classes that are removed with it."""
    other_articles = [
        article for other, articles in state.contents.articles.items() if other != file for article in articles
    ]
    articles = state.contents.articles[file]
    removed_keys = {article.key for article in articles} - {article.key for article in other_articles}
    annotations = [annotation for annotation in state.annotations.values() if annotation.class_ids is not None]
    used_ids = {class_id for article in other_articles for class_id in article.class_ids or ()}
    used_ids.update(*(annotation.class_ids or () for annotation in state.annotation_log))
    return RemovalSummary(
        file_label_count=sum(state.get_label(article.class_ids) is not None for article in articles),
        annotation_count=sum(annotation.key in removed_keys for annotation in annotations),
        class_names=[definition.name for definition in _find_unused_classes(state.config, file, used_ids)],
    )


def remove_file(project: Project, file: StoredFile) -> FileData:
    """Erase the file's rows and the classes that only it used. Return what `restore_file` needs."""
    with project.open_transaction(write=True) as connection:
        if (articles := records.delete_file(connection, file)) is None:
            raise VerbalizeError(f"“{file.name}” has already been removed.")
        connection.execute("UPDATE project SET files_revision = files_revision + 1")
        config = read_revisions(connection)[1].config
        if unused := _find_unused_classes(config, file, read_labelled_class_ids(connection)):
            remaining = tuple(definition for definition in config.classes if definition not in unused)
            append_revision(connection, replace(config, classes=remaining), f"Remove the classes of {file.name}")
    migrations.erase_file_from_backup(project.directory, file.id)
    return FileData(file, articles, unused)


def restore_file(project: Project, data: FileData) -> None:
    with project.open_transaction(write=True) as connection:
        _insert_file(connection, data, f"Restore the classes of {data.file.name}")


def _match_class_ids(
    table: Table, columns: Columns, config: ClassifierConfig, label_mapping: Mapping[str, str]
) -> list[frozenset[str] | None]:
    names_by_key = {get_label_key(label): name for label, name in label_mapping.items()}
    label_sets = read_labels(table, columns, config)
    mapped = {
        labels: tuple(name for label in labels if (name := names_by_key.get(get_label_key(label), label)))
        for labels in set(label_sets)
    }
    label_map, labels = (
        LabelMap.from_config(config),
        match_label_names([*map(mapped.__getitem__, label_sets)], config, table),
    )
    return [None if label is None else label_map.get_class_ids(label) for label in labels]


def _insert_file(connection: sqlite3.Connection, data: FileData, change: str) -> None:
    config = read_revisions(connection)[1].config
    existing_ids = {class_id for definition in config.classes for class_id in definition.ids}
    if classes := [definition for definition in data.classes if definition.ids[0] not in existing_ids]:
        append_revision(connection, replace(config, classes=(*config.classes, *classes)), change)
    records.insert_file(connection, data.file, data.articles)
    connection.execute("UPDATE project SET files_revision = files_revision + 1")
    row_count, labelled_count = connection.execute(
        "SELECT count(*), count(DISTINCT key) FILTER (WHERE class_ids IS NOT NULL AND role != 'test') "
        "FROM articles JOIN files ON file_id = files.id"
    ).fetchone()
    limits.check_limit(row_count, limits.MAX_ROWS, "articles in the project", "Upload a random sample of them.")
    limits.check_limit(labelled_count, limits.MAX_LABELLED_ROWS, "labelled articles", "Upload a random sample of them.")


def _find_unused_classes(config: ClassifierConfig, file: StoredFile, used_ids: set[str]) -> tuple[ClassDefinition, ...]:
    """Return the classes that `file` created and that have no other labels, if at least two classes would remain."""
    removable_ids = set(file.created_class_ids) - used_ids
    unused = tuple(definition for definition in config.classes if removable_ids.issuperset(definition.ids))
    return unused if len(config.classes) - len(unused) >= 2 else ()
