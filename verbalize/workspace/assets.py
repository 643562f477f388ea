"""Adapted models and word vectors. All projects share them, and each project keeps hard links to those it uses.

A copy of a project's directory, whether a backup or an export, is therefore complete.
"""

import os
import re
import shutil
from itertools import count
from pathlib import Path

from verbalize.common.files import write_atomically
from verbalize.common.paths import get_home_directory, get_home_subdirectory
from verbalize.services.codebook import list_asset_paths
from verbalize.training.config import ClassifierConfig

DIRECTORY_NAME = "assets"


def store_assets(project_directory: Path, config: ClassifierConfig) -> None:
    for path in list_asset_paths(config):
        store_asset(project_directory, path)


def store_asset(project_directory: Path, path: Path) -> None:
    _link_if_missing(path, project_directory / DIRECTORY_NAME / path.relative_to(get_home_directory()))


def create_model_directory(project_directory: Path, model: str) -> Path:
    """Create an empty asset directory, named after the last part of `model` as an adapted model may be."""
    stem = re.sub(r"[^\w -]", "-", re.split(r"[/\\:]", model.rstrip("/\\"))[-1])[:50].strip(" -") or "model"
    parent = project_directory / DIRECTORY_NAME / "models"
    directories = (parent / (f"{stem} {number}" if number > 1 else stem) for number in count(1))
    directory = next(directory for directory in directories if not directory.exists())
    directory.mkdir(parents=True)
    return directory


def restore_assets(project_directory: Path) -> None:
    """Put back in the workspace the project's assets that it lacks."""
    for kind in ("models", "spaces"):
        for path in (project_directory / DIRECTORY_NAME / kind).glob("[!.]*"):
            _link_if_missing(path, get_home_subdirectory(kind) / path.name)


def remove_deleted_assets(project_directory: Path, paths: set[Path]) -> None:
    """Remove the project's links to workspace `paths` that were deleted, so that they are not restored."""
    for path in paths:
        link = project_directory / DIRECTORY_NAME / path.relative_to(get_home_directory())
        if link.is_dir():
            shutil.rmtree(link)
        else:
            link.unlink(missing_ok=True)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # The file system has no hard links.
        shutil.copy2(source, target)


def _link_if_missing(source: Path, target: Path) -> None:
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(target) as temporary_path:
        if source.is_dir():
            shutil.copytree(source, temporary_path, copy_function=link_or_copy)
        else:
            link_or_copy(source, temporary_path)
