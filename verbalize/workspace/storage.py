"""The workspace's disk usage, and freeing it."""

import filecmp
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from verbalize.common.files import write_atomically
from verbalize.common.paths import get_home_subdirectory
from verbalize.services import codebook
from verbalize.workspace.assets import remove_deleted_assets
from verbalize.workspace.project import Project
from verbalize.workspace.scheduling import cancel_encoding

_MAX_COMPARED_RUNS = 3


def measure_disk_usage(directory: Path) -> int:
    """Return the size in bytes. A file with several hard links counts once."""
    sizes = {}
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError):  # A job may be replacing it.
            status = path.stat()
            sizes[status.st_ino] = status.st_size * path.is_file()
    return sum(sizes.values())


def link_identical_weights(directory: Path, other_directories: Iterable[Path]) -> None:
    """Replace pretrained weights that an earlier run also holds, about 1 GB, with hard links."""
    for other_directory in list(other_directories)[:_MAX_COMPARED_RUNS]:
        for path in directory.glob("*/*.safetensors"):
            other_path = other_directory / path.relative_to(directory)
            with suppress(OSError):  # The file system may have no hard links.
                if not path.samefile(other_path) and filecmp.cmp(path, other_path, shallow=False):
                    with write_atomically(path) as temporary_path:
                        os.link(other_path, temporary_path)


def clear_cache() -> None:
    for project in Project.list_all():
        cancel_encoding(project)
    codebook.clear_cache()


def delete_asset(delete: Callable[[str], None], name: str) -> None:
    """Delete an adapted model or a word vector space with `delete(name)`, and every project's links to it."""

    def list_paths() -> set[Path]:
        return {path for kind in ("models", "spaces") for path in get_home_subdirectory(kind).iterdir()}

    paths = list_paths()
    delete(name)
    deleted_paths = paths - list_paths()
    for project in Project.list_all():
        remove_deleted_assets(project.directory, deleted_paths)
