"""Deleted projects, which can be restored until they expire."""

import time

from verbalize.common.files import reserve_temporary_path
from verbalize.common.paths import get_home_subdirectory
from verbalize.workspace.project import Project

RETENTION_DAYS = 7
_DIRECTORY_NAME = "trash"


def delete_project(project: Project) -> None:
    for job in project.list_jobs():
        job.cancel()
    deleted = Project(get_home_subdirectory(_DIRECTORY_NAME) / project.id)
    if deleted.exists():  # The project was restored from a backup since its last deletion.
        erase_project(deleted)
    project.database_path.touch()
    project.directory.rename(deleted.directory)


def list_deleted_projects() -> list[Project]:
    """Erase the expired projects, and return the rest."""
    for project in Project.list_all(_DIRECTORY_NAME):
        if time.time() - project.modified_at > RETENTION_DAYS * 24 * 3600:
            erase_project(project)
    return Project.list_all(_DIRECTORY_NAME)


def restore_project(deleted: Project) -> None:
    deleted.directory.rename(Project.from_id(deleted.id).directory)


def erase_project(deleted: Project) -> None:
    with reserve_temporary_path(deleted.directory.parent) as path:
        deleted.directory.rename(path)
