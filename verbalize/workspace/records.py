"""The rows of the `files`, `articles`, `cells` and `annotations` tables."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from verbalize.data.annotations import Annotation
from verbalize.data.corpus import Fields
from verbalize.workspace import search_index
from verbalize.workspace.database import decode_class_ids, encode_class_ids

type Role = Literal["labelled", "unlabelled", "test"]
ROLES: tuple[Role, ...] = ("labelled", "unlabelled", "test")


@dataclass(frozen=True, kw_only=True)
class StoredFile:
    id: int | None = None
    name: str
    role: Role
    text_columns: tuple[str, ...]
    created_class_ids: tuple[str, ...] = ()
    """The classes that were added for this file's labels."""
    replaces_labels: bool = False
    """Whether its labels override the earlier labels of the same articles."""
    created_at: float = field(default_factory=time.time)
    columns: tuple[str, ...] = ()
    """Every column, in the file's order. Empty for a file migrated from format 1, which has only its `fields`."""


@dataclass(frozen=True, slots=True)
class StoredArticle:
    row_number: int
    key: str
    fields: Fields
    class_ids: frozenset[str] | None
    cells: Fields | None = None
    """The cells that `fields` does not hold verbatim. `read_articles` omits them, to keep them out of memory."""


def get_article_ids(file_id: int | None, row_count: int) -> range:
    """Return the ids of a file's articles. They follow from the file's id, so a restored file has the same ones."""
    first_id = (file_id or 0) << 32
    return range(first_id, first_id + row_count)


def insert_file(connection: sqlite3.Connection, file: StoredFile, articles: Iterable[StoredArticle]) -> None:
    file_id = connection.execute(
        "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            file.id,
            file.name,
            file.role,
            json.dumps(file.text_columns),
            json.dumps(file.created_class_ids),
            file.replaces_labels,
            file.created_at,
            json.dumps(file.columns),
        ),
    ).lastrowid
    articles = list(articles)
    by_id = dict(zip(get_article_ids(file_id, len(articles)), articles, strict=True))
    connection.executemany(
        "INSERT INTO articles VALUES (?, ?, ?, ?, ?, ?)",
        (
            (article_id, file_id, row.row_number, row.key, json.dumps(row.fields), encode_class_ids(row.class_ids))
            for article_id, row in by_id.items()
        ),
    )
    connection.executemany(
        "INSERT INTO cells VALUES (?, ?, ?)",
        ((article_id, *cell) for article_id, row in by_id.items() for cell in (row.cells or {}).items()),
    )
    search_index.insert_texts(connection, ((article_id, row.fields["text"]) for article_id, row in by_id.items()))


def delete_file(connection: sqlite3.Connection, file: StoredFile) -> list[StoredArticle] | None:
    """Erase a file, and return its articles with their cells. Return None if it is not stored."""
    articles = list(read_articles(connection, file))
    article_ids = get_article_ids(file.id, len(articles))
    by_id, cells = dict(zip(article_ids, articles, strict=True)), read_cells(connection, article_ids)
    if not connection.execute("DELETE FROM files WHERE id = ?", (file.id,)).rowcount:
        return None
    search_index.erase_texts(connection, ((article_id, row.fields["text"]) for article_id, row in by_id.items()))
    return [replace(article, cells=cells.get(article_id)) for article_id, article in by_id.items()]


def read_files(connection: sqlite3.Connection) -> list[StoredFile]:
    return [
        StoredFile(
            id=file_id,
            name=name,
            role=role,
            text_columns=tuple(json.loads(text_columns)),
            created_class_ids=tuple(json.loads(class_ids)),
            replaces_labels=bool(replaces_labels),
            created_at=created_at,
            columns=tuple(json.loads(columns)),
        )
        for file_id, name, role, text_columns, class_ids, replaces_labels, created_at, columns in connection.execute(
            "SELECT * FROM files ORDER BY id"
        )
    ]


def read_articles(connection: sqlite3.Connection, file: StoredFile) -> Iterator[StoredArticle]:
    query = "SELECT row_number, key, fields, class_ids FROM articles WHERE file_id = ? ORDER BY id"
    for row_number, key, fields, class_ids in connection.execute(query, (file.id,)):
        yield StoredArticle(row_number, key, json.loads(fields), decode_class_ids(class_ids))


def read_cells(connection: sqlite3.Connection, article_ids: Sequence[int]) -> dict[int, dict[str, str]]:
    """Return the stored cells by article id and column name. An article with none is omitted."""
    query = "SELECT article_id, name, value FROM cells WHERE article_id IN (SELECT value FROM json_each(?))"
    cells: dict[int, dict[str, str]] = defaultdict(dict)
    for article_id, name, value in connection.execute(query, (json.dumps(list(article_ids)),)):
        cells[article_id][name] = value
    return dict(cells)


def read_column(connection: sqlite3.Connection, name: str) -> dict[int, str]:
    """Return the stored cells of one column, by article id."""
    return dict(connection.execute("SELECT article_id, value FROM cells WHERE name = ?", (name,)))


def find_long_cells(connection: sqlite3.Connection, max_length: int) -> list[int]:
    """Return the ids of the articles that have a stored cell of more than `max_length` characters."""
    rows = connection.execute("SELECT DISTINCT article_id FROM cells WHERE length(value) > ?", (max_length,))
    return [article_id for (article_id,) in rows]


def insert_annotations(connection: sqlite3.Connection, annotations: Iterable[Annotation], file_key: str = "") -> None:
    """`file_key` names the predicted file that they belong to. It is empty for the project's own articles."""
    connection.executemany(
        "INSERT INTO annotations VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (
            (
                annotation.key,
                encode_class_ids(annotation.class_ids),
                annotation.sampling,
                annotation.annotator,
                annotation.is_correction,
                annotation.created_at,
                file_key,
            )
            for annotation in annotations
        ),
    )


def read_annotations(connection: sqlite3.Connection, key: str | None = None, file_key: str = "") -> list[Annotation]:
    """Return every annotation that has `file_key`, or those of one article, oldest first."""
    condition, parameters = ("", ()) if key is None else ("AND key = ?", (key,))
    rows = connection.execute(
        f"SELECT * FROM annotations WHERE file_key = ? {condition} ORDER BY id", (file_key, *parameters)
    )
    return [
        Annotation(
            key=article_key,
            class_ids=decode_class_ids(class_ids),
            sampling=sampling,
            annotator=annotator,
            is_correction=bool(is_correction),
            created_at=created_at,
        )
        for _, article_key, class_ids, sampling, annotator, is_correction, created_at, _ in rows
    ]
