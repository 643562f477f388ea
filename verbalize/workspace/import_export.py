"""Exporting a project as one archive, and importing an archive or a classifier as a project."""

import filecmp
import json
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError
from verbalize.common.files import write_atomically
from verbalize.common.paths import create_temporary_directory
from verbalize.common.progress import Progress, ignore_progress
from verbalize.services import handover
from verbalize.services.codebook import get_adapted_directory
from verbalize.workspace import assets, database, migrations
from verbalize.workspace.classifier_import import import_classifier
from verbalize.workspace.history import list_versions, read_revisions
from verbalize.workspace.project import Project, generate_project_id
from verbalize.workspace.project_archive import JOB_KINDS, ArchiveIndex, extract_archive, stream_archive
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.runs import Run


def stream_project(project: Project, *, with_jobs: bool = True) -> Iterator[bytes]:
    """Take a snapshot of hard links now, and return the chunks of its archive."""
    temporary_directory = create_temporary_directory()
    snapshot = Project(Path(temporary_directory.name))
    # Jobs first: each one that is listed was started from a state that the database copy includes.
    for job in (job for kind in JOB_KINDS for job in project.list_jobs(kind) if with_jobs and job.is_done()):
        target = snapshot.directory / job.kind / str(job.number)
        try:
            shutil.copytree(
                job.directory, target, copy_function=assets.link_or_copy, ignore=shutil.ignore_patterns(".*")
            )
        except shutil.Error, FileNotFoundError:
            if job.is_done():
                raise
        if not job.is_done():  # It is being deleted.
            shutil.rmtree(target, ignore_errors=True)
    database.copy_database(project.database_path, snapshot.database_path)
    if (source := project.directory / assets.DIRECTORY_NAME).exists():
        shutil.copytree(source, snapshot.directory / assets.DIRECTORY_NAME, copy_function=assets.link_or_copy)
    job_numbers = {
        kind: max(int(path.name) for path in paths)
        for kind in JOB_KINDS
        if (paths := list((project.directory / kind).glob("[0-9]*")))
    }
    index = ArchiveIndex(job_numbers=job_numbers, local_models=_store_local_models(snapshot))
    chunks = stream_archive(snapshot.directory, index)

    def iter_chunks() -> Iterator[bytes]:
        with temporary_directory:  # It is also removed if this generator is garbage-collected.
            yield from chunks

    return iter_chunks()


def export_project(project: Project, output_path: Path, *, with_jobs: bool = True) -> None:
    with write_atomically(output_path) as temporary_path, temporary_path.open("wb") as file:
        file.writelines(stream_project(project, with_jobs=with_jobs))


def import_project(
    file: BinaryIO, name: str, project_id: str | None = None, progress: Progress = ignore_progress
) -> Project:
    """Import a project archive, a format-1 JSON export, or a classifier file."""
    project_id, local_models = project_id or generate_project_id(), {}
    try:
        with Project.create_atomically(project_id) as project:
            if not zipfile.is_zipfile(file):
                _import_format1(file, name, project)
            elif "classifier.json" in (archive := zipfile.ZipFile(file)).namelist():
                import_classifier(file, name, project)
            else:
                local_models = extract_archive(archive, name, project.directory, progress).local_models
            _validate_project(project)
            _resolve_models(project, local_models)
    except (
        AttributeError,
        EOFError,
        FileExistsError,
        LookupError,
        NotImplementedError,
        OverflowError,
        RuntimeError,
        TypeError,
        ValueError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise VerbalizeError(
            f"“{name}” is damaged, or is neither an exported project nor a classifier. Export or copy it again."
        ) from error
    project = Project.from_id(project_id)
    assets.restore_assets(project.directory)
    return project


def _store_local_models(snapshot: Project) -> dict[str, str]:
    """Add to the assets each model that is a directory outside the workspace, such as the output of `adapt`."""
    with snapshot.open_transaction() as connection:
        configs = [read_revisions(connection)[1].config, *(run.request.config for run in Run.list_finished(snapshot))]
    local_models = {}
    for model in sorted({model for config in configs for model in config.model_names}):
        if paths := handover.list_local_model_files(model):
            directory = assets.create_model_directory(snapshot.directory, model)
            local_models[directory.name] = model
            for name, path in paths.items():
                (directory / name).parent.mkdir(exist_ok=True)
                assets.link_or_copy(path.resolve(), directory / name)
    return local_models


def _import_format1(file: BinaryIO, name: str, project: Project) -> None:
    size = file.seek(0, os.SEEK_END)
    limits.check_limit(size, limits.MAX_PROJECT_BYTES, f"bytes in “{name}”", "Export a smaller project.")
    file.seek(0)
    if file.read(2) == b"PK":  # It could be too large to read into memory.
        raise zipfile.BadZipFile("the zip file is truncated")
    file.seek(0)
    stored = json.load(file)
    database.require_supported_format(stored["verbalize_project"])
    project.initialize(stored["name"], migrations.convert_config(stored["setup"]))
    with project.open_transaction(write=True) as connection:
        files = ((None, stored_file, articles) for stored_file, articles in stored["files"])
        migrations.insert_format1_data(connection, stored["versions"], files, stored["reviews"])


def _validate_project(project: Project) -> None:
    """Read everything once, so that a damaged archive is refused now and not on some later page."""
    migrations.migrate_project(project.directory)
    state = ProjectState.load(project)
    _ = (
        state.corpus,
        list_versions(project),
        [(run.request, run.details, run.manifest, run.latest_report) for run in Run.list_finished(project)],
    )
    if not all(state.class_ids):
        raise ValueError("a class has no id")


def _resolve_models(project: Project, local_models: Mapping[str, str]) -> None:
    """Name each imported model so that its name resolves, in this workspace, to its own weights."""
    for directory in list((project.directory / assets.DIRECTORY_NAME / "models").glob("*")):
        stored_name, name = local_models.get(directory.name, f"adapted:{directory.name}"), directory.name
        if _has_same_files(directory, handover.find_local_model(stored_name)):
            shutil.rmtree(directory)
            continue
        if (existing := get_adapted_directory(name)).exists() and not _has_same_files(directory, existing):
            name = f"{name[:50]} {generate_project_id()[:6]}"
            directory.rename(directory.with_name(name))
        _replace_model_name(project, stored_name, f"adapted:{name}")


def _has_same_files(directory: Path, other: Path | None) -> bool:
    names = [str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()]
    return other is not None and filecmp.cmpfiles(directory, other, names, shallow=False)[0] == names


def _replace_model_name(project: Project, old_name: str, new_name: str) -> None:
    pattern = re.compile(f'model": ?{re.escape(json.dumps(old_name, ensure_ascii=False))}')

    def replace_name(stored: str) -> str:
        return pattern.sub(f'model":"{new_name}"', stored)

    with project.open_transaction(write=True) as connection:
        connection.create_function("replace_name", 1, replace_name)
        for table in ("revisions", "versions"):
            connection.execute(f"UPDATE {table} SET config = replace_name(config)")
    for path in project.directory.glob("*/*/request.json"):
        path.write_bytes(replace_name(path.read_bytes().decode()).encode())
