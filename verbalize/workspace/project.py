"""A project is a directory with `project.sqlite`, a directory for each job, and the assets that it needs."""

import re
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.files import write_atomically
from verbalize.common.paths import get_home_subdirectory
from verbalize.common.serialization import to_json
from verbalize.data.normalization import normalize_text
from verbalize.training.config import ClassifierConfig
from verbalize.workspace import assets, database, migrations
from verbalize.workspace.jobs import Job


def generate_project_id() -> str:
    return uuid.uuid4().hex[:12]


def validate_name(name: str) -> str:
    """Return the normalized name of a project, run or version."""
    name = normalize_text(name)
    limits.check_limit(len(name), limits.MAX_NAME_CHARACTERS, "characters in the name", "Shorten it.")
    if not name:
        raise VerbalizeError("The name is empty. Type one.")
    return name


@dataclass(frozen=True)
class Project:
    directory: Path

    @classmethod
    def from_id(cls, project_id: str) -> Project:
        return cls(get_home_subdirectory("projects") / project_id)

    @classmethod
    def find(cls, project_id: str) -> Project | None:
        """Return the project, migrated to the current format and with its assets in the workspace."""
        project = cls.from_id(project_id)
        if project.id != project_id or not project.exists():
            return None
        migrations.migrate_project(project.directory)
        assets.restore_assets(project.directory)
        return project

    @classmethod
    def get_by_name(cls, name: str) -> Project:
        names = _read_names()
        matches = [
            project for project, stored_name in names.items() if normalize_text(name) in (stored_name, project.id)
        ]
        if len(matches) > 1:
            ids = format_names(project.id for project in matches)
            raise VerbalizeError(f"Several projects are named “{name}”. Rename one, or give one of the ids {ids}.")
        if not (matches and (project := cls.find(matches[0].id))):
            raise VerbalizeError(
                f"No project is named “{name}”. Projects: {format_names(names.values(), 20) or 'none'}."
            )
        return project

    @classmethod
    def list_all(cls, parent_name: str = "projects") -> list[Project]:
        """Return the projects, most recently modified first. They are not migrated until they are found by id."""
        projects = filter(cls.exists, map(cls, get_home_subdirectory(parent_name).iterdir()))
        return sorted(projects, key=lambda project: -project.modified_at)

    @classmethod
    @contextmanager
    def create_atomically(cls, project_id: str) -> Iterator[Project]:
        """Yield a project in an empty temporary directory, which is published only if the block succeeds."""
        with write_atomically(cls.from_id(project_id).directory) as directory:
            directory.mkdir()
            yield (project := cls(directory))
            project.rename(_make_unique(project.get_name()))

    @classmethod
    def create(cls, name: str, config: ClassifierConfig, project_id: str | None = None) -> Project:
        project_id = project_id or generate_project_id()
        with cls.create_atomically(project_id) as project:
            project.initialize(name, config)
        return cls.from_id(project_id)

    @property
    def id(self) -> str:
        return self.directory.name

    @property
    def database_path(self) -> Path:
        return self.directory / database.FILE_NAME

    @property
    def modified_at(self) -> float:
        return self.database_path.stat().st_mtime

    def exists(self) -> bool:
        return bool(re.fullmatch("[0-9a-f]{12}", self.id)) and self.database_path.exists()

    def initialize(self, name: str, config: ClassifierConfig) -> None:
        self.database_path.touch()
        with self.open_transaction(write=True) as connection:
            database.create_schema(connection)
            revision = (to_json(config).decode(), time.time())
            connection.execute("INSERT INTO revisions VALUES (1, 'Create the project', ?, ?)", revision)
            connection.execute("INSERT INTO project (name, revision) VALUES (?, 1)", (validate_name(name),))
        assets.store_assets(self.directory, config)

    def open_transaction(self, *, write: bool = False) -> AbstractContextManager[sqlite3.Connection]:
        return database.open_transaction(self.database_path, write=write)

    def get_name(self) -> str:
        with self.open_transaction() as connection:
            database.read_format(connection)
            return connection.execute("SELECT name FROM project").fetchone()[0]

    def rename(self, name: str) -> None:
        with self.open_transaction(write=True) as connection:
            connection.execute("UPDATE project SET name = ?", (validate_name(name),))

    def set_target_precision(self, target: float | None) -> None:
        with self.open_transaction(write=True) as connection:
            connection.execute("UPDATE project SET target_precision = ?", (target,))

    def list_jobs(self, kind: str | None = None) -> list[Job]:
        """Return the jobs of one kind, newest first, or those of every kind."""
        directories = [self.directory / kind] if kind else sorted(self.directory.iterdir())
        return [job for directory in directories for job in Job.list_in(directory)]


def _read_names() -> dict[Project, str]:
    names = {}
    for project in Project.list_all():
        with suppress(VerbalizeError):  # An unreadable project must not prevent the use of another.
            names[project] = project.get_name()
    return names


def _make_unique(name: str) -> str:
    existing_names = set(_read_names().values())
    stem = name[: limits.MAX_NAME_CHARACTERS - 8]
    candidates = (f"{stem} ({number})" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate not in existing_names)
