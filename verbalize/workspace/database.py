"""The schema of `project.sqlite`, and connections to it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

from verbalize.common.errors import VerbalizeError

FORMAT = 2
FILE_NAME = "project.sqlite"

_SCHEMA = """
CREATE TABLE project (
    name TEXT NOT NULL,
    revision INTEGER NOT NULL,
    files_revision INTEGER NOT NULL DEFAULT 0,
    annotations_revision INTEGER NOT NULL DEFAULT 0,
    target_precision REAL
);
CREATE TABLE revisions (
    revision INTEGER PRIMARY KEY AUTOINCREMENT, change TEXT NOT NULL, config TEXT NOT NULL, created_at REAL
);
CREATE TABLE versions (name TEXT PRIMARY KEY, config TEXT NOT NULL);
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    text_columns TEXT NOT NULL,
    created_class_ids TEXT NOT NULL DEFAULT '[]',
    replaces_labels INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL DEFAULT 0,
    columns TEXT NOT NULL DEFAULT '[]'
);
CREATE TABLE articles (
    id INTEGER PRIMARY KEY,
    file_id INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
    row_number INTEGER NOT NULL,
    key TEXT NOT NULL,
    fields TEXT NOT NULL,
    class_ids TEXT
);
CREATE INDEX articles_by_file ON articles (file_id);
CREATE INDEX labelled_articles ON articles (file_id) WHERE class_ids IS NOT NULL;
CREATE TABLE cells (
    article_id INTEGER NOT NULL REFERENCES articles ON DELETE CASCADE, name TEXT NOT NULL, value TEXT NOT NULL
);
CREATE INDEX cells_by_article ON cells (article_id);
CREATE INDEX cells_by_name ON cells (name);
CREATE VIRTUAL TABLE article_search USING fts5(
    text, content = '', columnsize = 0, tokenize = "unicode61 remove_diacritics 0 categories 'L* N* M* Co'"
);
CREATE TABLE annotations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL,
    class_ids TEXT,
    sampling TEXT NOT NULL,
    annotator TEXT NOT NULL DEFAULT '',
    is_correction INTEGER NOT NULL DEFAULT 0,
    created_at REAL NOT NULL DEFAULT 0,
    file_key TEXT NOT NULL DEFAULT ''
);
CREATE INDEX annotations_by_key ON annotations (key)
"""


@contextmanager
def open_transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield a connection to an existing file. The transaction commits if the block succeeds."""
    try:
        with closing(_connect(path)) as connection, connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection
    except sqlite3.DatabaseError as error:
        raise VerbalizeError(
            f"The project could not be read or saved ({error}), and is unchanged. Check your free disk space."
        ) from error


def create_schema(connection: sqlite3.Connection) -> None:
    # One statement at a time, because executescript commits the open transaction.
    for statement in _SCHEMA.split(";"):
        connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {FORMAT}")


def read_format(connection: sqlite3.Connection) -> int:
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    require_supported_format(version)
    return version


def require_supported_format(version: int) -> None:
    if version > FORMAT:
        raise VerbalizeError(f"The project was saved by a newer Verbalize (format {version}). Upgrade to open it.")


def copy_database(source: Path, target: Path) -> None:
    """Write a consistent snapshot of `source`, whatever other processes do meanwhile."""
    with closing(_connect(source)) as connection, closing(sqlite3.connect(target)) as copy:
        connection.backup(copy)


def encode_class_ids(class_ids: Iterable[str] | None) -> str | None:
    return None if class_ids is None else json.dumps(sorted(class_ids))


@lru_cache(maxsize=1024)
def decode_class_ids(stored: str | None) -> frozenset[str] | None:
    return None if stored is None else frozenset(json.loads(stored))


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=60, isolation_level=None)
    connection.execute("PRAGMA foreign_keys = ON")
    # Some SQLite builds default to leaving deleted text in the file.
    connection.execute("PRAGMA secure_delete = ON")
    # An imported project's schema comes from another machine.
    connection.execute("PRAGMA trusted_schema = OFF")
    return connection
