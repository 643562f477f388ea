"""A project's configuration over time: revisions with undo and redo, and named versions."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.serialization import from_json, to_json
from verbalize.training.config import ClassifierConfig
from verbalize.workspace import assets
from verbalize.workspace.project import Project, validate_name


@dataclass(frozen=True)
class Revision:
    number: int
    change: str
    """What led from the previous revision to this one."""
    config: ClassifierConfig


def read_revisions(connection: sqlite3.Connection) -> tuple[Revision | None, Revision, Revision | None]:
    """Return the revision that undo would select, the current one, and the one that redo would select."""

    def read_revision(condition: str, order: str) -> Revision | None:
        row = connection.execute(
            f"SELECT revision, change, config FROM revisions WHERE revision {condition} (SELECT revision FROM project) "
            f"ORDER BY revision {order} LIMIT 1"
        ).fetchone()
        return row and Revision(row[0], row[1], from_json(ClassifierConfig, row[2]))

    current = read_revision("=", "ASC")
    if current is None:
        raise VerbalizeError("The project has no current revision. Restore it from a backup or an export.")
    return read_revision("<", "DESC"), current, read_revision(">", "ASC")


@contextmanager
def open_edit(project: Project, expected_revision: int) -> Iterator[sqlite3.Connection]:
    """Yield a write transaction, unless another session has saved since `expected_revision`."""
    with project.open_transaction(write=True) as connection:
        if connection.execute("SELECT revision FROM project").fetchone() != (expected_revision,):
            raise VerbalizeError(
                "The project was changed in another tab, so this edit was not saved. "
                "The page now shows the latest state: make the edit again."
            )
        yield connection


def append_revision(connection: sqlite3.Connection, config: ClassifierConfig, change: str) -> int:
    connection.execute("DELETE FROM revisions WHERE revision > (SELECT revision FROM project)")
    connection.execute("INSERT INTO revisions VALUES (NULL, ?, ?, ?)", (change, _serialize_config(config), time.time()))
    return connection.execute("UPDATE project SET revision = last_insert_rowid() RETURNING revision").fetchall()[0][0]


def save_config(project: Project, config: ClassifierConfig, change: str, *, expected_revision: int) -> int:
    """Save `config` as a new revision, and return its number."""
    assets.store_assets(project.directory, config)
    with open_edit(project, expected_revision) as connection:
        return append_revision(connection, config, change)


def undo_edit(project: Project, *, expected_revision: int) -> list[str]:
    """Select the previous revision. Return the names of the classes that were kept because they have labels.

    The next edit discards the redo branch, so a class removed by undo would lose its labels permanently.
    """
    with open_edit(project, expected_revision) as connection:
        previous, current, _ = read_revisions(connection)
        if previous is None:
            return []
        if current.config.multi_label and not previous.config.multi_label and _has_label_sets(connection):
            raise VerbalizeError(
                "Undo would allow one class an article, and some articles have several, or none. "
                "To set their labels aside, switch that off under All classes."
            )
        previous_ids = {class_id for definition in previous.config.classes for class_id in definition.ids}
        orphaned_ids = read_labelled_class_ids(connection) - previous_ids
        kept = [definition for definition in current.config.classes if orphaned_ids.intersection(definition.ids)]
        if kept:
            try:
                config = replace(previous.config, classes=(*previous.config.classes, *kept))
            except VerbalizeError as error:
                names = format_names(definition.name for definition in kept)
                raise VerbalizeError(f"Undo must keep {names}, which has labels, but cannot: {error}") from error
            update = "UPDATE revisions SET config = ? WHERE revision = ?"
            connection.execute(update, (_serialize_config(config), previous.number))
            if config == current.config:
                connection.execute("DELETE FROM revisions WHERE revision = ?", (current.number,))
        connection.execute("UPDATE project SET revision = ?", (previous.number,))
    return [definition.name for definition in kept]


def redo_edit(project: Project, *, expected_revision: int) -> None:
    with open_edit(project, expected_revision) as connection:
        if following := read_revisions(connection)[2]:
            connection.execute("UPDATE project SET revision = ?", (following.number,))


def read_labelled_class_ids(connection: sqlite3.Connection) -> set[str]:
    """Return the ids of the classes that a file or an annotation uses."""
    rows = connection.execute(
        "SELECT class_ids FROM articles WHERE class_ids IS NOT NULL "
        "UNION SELECT class_ids FROM annotations WHERE class_ids IS NOT NULL"
    )
    return {class_id for (class_ids,) in rows for class_id in json.loads(class_ids)}


def _has_label_sets(connection: sqlite3.Connection) -> bool:
    query = "SELECT 1 FROM {} WHERE json_array_length(class_ids) != 1 LIMIT 1"
    return any(connection.execute(query.format(table)).fetchone() for table in ("articles", "annotations"))


def read_first_config(project: Project) -> ClassifierConfig:
    with project.open_transaction() as connection:
        return from_json(
            ClassifierConfig, connection.execute("SELECT config FROM revisions ORDER BY revision LIMIT 1").fetchone()[0]
        )


def list_versions(project: Project) -> dict[str, ClassifierConfig]:
    with project.open_transaction() as connection:
        rows = connection.execute("SELECT name, config FROM versions ORDER BY rowid")
        return {name: from_json(ClassifierConfig, config) for name, config in rows}


def save_version(project: Project, name: str, config: ClassifierConfig) -> None:
    name = validate_name(name)
    with project.open_transaction(write=True) as connection:
        cursor = connection.execute("INSERT OR IGNORE INTO versions VALUES (?, ?)", (name, _serialize_config(config)))
        if not cursor.rowcount:
            raise VerbalizeError(f"A version named “{name}” exists. Choose another name.")


def _serialize_config(config: ClassifierConfig) -> str:
    """The corpus terms follow the project's files, so that undo and versions never lose an upload."""
    return to_json(replace(config, corpus_terms=None)).decode()
