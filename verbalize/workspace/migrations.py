"""Migrating a project, with its jobs, from format 1 to format 2."""

import json
import shutil
import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from verbalize.common.errors import VerbalizeError
from verbalize.common.files import write_atomically, write_bytes_atomically
from verbalize.common.serialization import from_json, rename_keys, to_json
from verbalize.data.annotations import Annotation, Sampling
from verbalize.data.corpus import get_article_key
from verbalize.services.codebook import get_adapted_directory
from verbalize.training.config import ClassifierConfig, upgrade_config
from verbalize.workspace import assets, database, records
from verbalize.workspace.processes import ProcessIdentity

BACKUP_DIRECTORY_NAME = "format-1-backup"

_RENAMED_KEYS = {
    "request.json": {"setup": "config", "layout": "read_options", "run": "run_number"},
    "corpus.json": {"problems": "rejected_rows", "picked": "actively_sampled", "checked": "audit"},
    "report.json": {"truth": "true_labels"},
    "process.json": {"began": "start_time"},
    "summary.json": {
        "rows": "row_count",
        "cut": "truncated_count",
        "not_sure": "not_sure_count",
        "counts": "class_counts",
    },
}

type Format1File = tuple[int | None, Mapping[str, Any], Iterable[Mapping[str, Any]]]
"""A file's id, its properties and its articles, as a format-1 export holds them."""


def migrate_project(directory: Path) -> None:
    """Back up and migrate a format-1 project. A project in the current format is left as it is.

    The SQLite commit decides the format. Job files are always converted from their backups, so a migration that was
    killed is repeated from the start, and one that fails is rolled back.
    """
    if _is_current(directory):
        return
    with FileLock(directory / "migration.lock"):
        if _is_current(directory):
            return
        backup = _create_backup(directory)
        job_files = [path.relative_to(backup) for path in backup.glob("*/*/*.json")]
        try:
            with database.open_transaction(directory / database.FILE_NAME, write=True) as connection:
                _migrate_tables(connection, backup / database.FILE_NAME)
                for path in job_files:
                    write_bytes_atomically(directory / path, _convert_job_file(backup, path))
                _store_assets(directory, connection)
        except BaseException:
            for path in job_files:
                write_bytes_atomically(directory / path, (backup / path).read_bytes())
            shutil.rmtree(backup)
            raise
        shutil.rmtree(directory / "reading", ignore_errors=True)


def erase_file_from_backup(directory: Path, file_id: int | None) -> None:
    """A removed file's text must not survive in the backup. File ids are the same in both formats."""
    if (path := directory / BACKUP_DIRECTORY_NAME / database.FILE_NAME).exists():
        with database.open_transaction(path, write=True) as connection:
            connection.execute("DELETE FROM files WHERE id = ?", (file_id,))


def convert_config(stored: dict[str, Any]) -> ClassifierConfig:
    return from_json(ClassifierConfig, json.dumps(upgrade_config(stored)))


def insert_format1_data(
    connection: sqlite3.Connection,
    versions: Mapping[str, dict[str, Any]],
    files: Iterable[Format1File],
    reviews: Iterable[Mapping[str, Any]],
) -> None:
    """Fill format-2 tables from the records of a format-1 project or export."""
    for name, config in versions.items():
        connection.execute("INSERT INTO versions VALUES (?, ?)", (name, to_json(convert_config(config)).decode()))
    for file_id, file, articles in files:
        if file["role"] not in records.ROLES:
            raise ValueError(f"role is {file['role']!r}")
        stored_file = records.StoredFile(
            id=file_id, name=file["name"], role=file["role"], text_columns=tuple(file["text_columns"]), created_at=0
        )
        records.insert_file(connection, stored_file, map(_convert_article, articles))
    query = "SELECT key FROM articles JOIN files ON file_id = files.id WHERE class_ids IS NOT NULL AND role != 'test'"
    labelled_keys = {key for (key,) in connection.execute(query)}
    records.insert_annotations(connection, (_convert_review(review, labelled_keys) for review in reviews))


def _is_current(directory: Path) -> bool:
    with database.open_transaction(directory / database.FILE_NAME) as connection:
        return database.read_format(connection) == database.FORMAT


def _create_backup(directory: Path) -> Path:
    backup = directory / BACKUP_DIRECTORY_NAME
    if backup.exists():  # From a migration that was killed, which may have converted some job files.
        return backup
    for path in directory.glob("*/*/process.json"):
        stored = json.loads(path.read_bytes())
        if ProcessIdentity(stored["pid"], stored["began"]).find_process():
            raise VerbalizeError("A job of the earlier Verbalize is still running. Open the project when it has ended.")
    with write_atomically(backup) as temporary_directory:
        temporary_directory.mkdir()
        database.copy_database(directory / database.FILE_NAME, temporary_directory / database.FILE_NAME)
        for path in directory.glob("[!.]*/*/*.json"):
            if path.name in _RENAMED_KEYS and path.parents[1].name != "reading":
                target = temporary_directory / path.relative_to(directory)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, target)
    return backup


def _migrate_tables(connection: sqlite3.Connection, backup_path: Path) -> None:
    for table in ("articles", "files", "reviews", "versions", "setups", "project"):
        connection.execute(f"DROP TABLE {table}")
    database.create_schema(connection)
    with database.open_transaction(backup_path) as source:
        source.row_factory = sqlite3.Row

        def read_rows(query: str, json_column: str, *parameters: object) -> Iterable[dict[str, Any]]:
            for row in source.execute(query, parameters):
                yield {**row, json_column: json.loads(row[json_column])}

        connection.execute(
            "INSERT INTO project VALUES (?, ?, ?, ?, NULL)", source.execute("SELECT * FROM project").fetchone()
        )
        for row in read_rows("SELECT * FROM setups", "setup"):
            values = (row["revision"], row["change"], to_json(convert_config(row["setup"])).decode())
            connection.execute("INSERT INTO revisions VALUES (?, ?, ?, NULL)", values)
        articles_query = "SELECT * FROM articles WHERE file = ? ORDER BY number"
        insert_format1_data(
            connection,
            {row["name"]: row["setup"] for row in read_rows("SELECT * FROM versions ORDER BY rowid", "setup")},
            (
                (file["id"], file, read_rows(articles_query, "fields", file["id"]))
                for file in read_rows("SELECT * FROM files", "text_columns")
            ),
            source.execute("SELECT * FROM reviews ORDER BY rowid").fetchall(),
        )


def _convert_article(article: Mapping[str, Any]) -> records.StoredArticle:
    fields = article["fields"]
    return records.StoredArticle(article["number"], get_article_key(fields), fields, _as_set(article["class_id"]))


def _convert_review(review: Mapping[str, Any], labelled_keys: set[str]) -> Annotation:
    is_correction = review["key"] in labelled_keys
    sampling: Sampling = "random" if review["purpose"] == "check" else "active"
    return Annotation(
        key=review["key"],
        class_ids=_as_set(review["class_id"]),
        sampling="file" if is_correction else sampling,
        is_correction=is_correction,
        created_at=0,
    )


def _as_set(class_id: str | None) -> frozenset[str] | None:
    return None if class_id is None else frozenset([class_id])


def _convert_job_file(backup: Path, path: Path) -> bytes:
    stored = rename_keys(json.loads((backup / path).read_bytes()), _RENAMED_KEYS[path.name])
    if "config" in stored:
        stored["config"] = upgrade_config(stored["config"])
    if path.name == "summary.json":
        request = json.loads((backup / path.with_name("request.json")).read_bytes())
        stored |= {"empty_count": 0, "text_columns": request["text_columns"], "warnings": []}
    if "classifier" in stored:
        kind, number, _ = stored.pop("classifier").split("/")
        stored |= {"run_number": int(number)}
        if kind == "compactions":
            request_path = backup / kind / number / "request.json"
            run_number = json.loads(request_path.read_bytes())["run"] if request_path.exists() else None
            stored |= {"run_number": run_number, "distillation_number": int(number)}
    return json.dumps(stored, ensure_ascii=False).encode()


def _store_assets(directory: Path, connection: sqlite3.Connection) -> None:
    for (config,) in connection.execute("SELECT config FROM revisions UNION SELECT config FROM versions").fetchall():
        assets.store_assets(directory, from_json(ClassifierConfig, config))
    for path in directory.glob("adaptations/*/request.json"):
        if (model_directory := get_adapted_directory(json.loads(path.read_bytes())["name"])).exists():
            assets.store_asset(directory, model_directory)
