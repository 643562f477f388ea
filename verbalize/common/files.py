"""Atomic writes, and temporary paths that are removed even after their process is killed."""

import os
import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from verbalize.common.errors import VerbalizeError

_TEMPORARY_NAME = re.compile(r"(\.[0-9a-f]{32}\.part)(\.lock)?")
_LOCK_GRACE_SECONDS = 60
_REPLACE_RETRY_DELAYS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a new directory, and rename it to `path` if the block succeeds."""
    with reserve_temporary_path(path.parent) as temporary_path:
        yield temporary_path
        for delay in _REPLACE_RETRY_DELAYS:
            with suppress(PermissionError):  # On Windows, while any process has `path` open.
                temporary_path.replace(path)
                return
            time.sleep(delay)
        temporary_path.replace(path)


def write_bytes_atomically(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


@contextmanager
def reserve_temporary_path(directory: Path) -> Iterator[Path]:
    """Yield an unused hidden path in `directory`, and remove whatever is at that path afterwards.

    A file lock marks the path as in use. The operating system releases it when the process dies, and the next call
    for the same `directory` then removes the path.
    """
    remove_abandoned_paths(directory)
    path = directory / f".{uuid.uuid4().hex}.part"
    try:
        # Not thread-local: a finalizer may leave this block from any thread.
        with FileLock(_get_lock_path(path), thread_local=False):
            yield path
    finally:
        _remove_temporary_path(path)


def remove_abandoned_paths(directory: Path) -> None:
    """Remove the temporary paths in `directory` whose process has died."""
    for name in {match[1] for entry in directory.iterdir() if (match := _TEMPORARY_NAME.fullmatch(entry.name))}:
        path, lock_path = directory / name, _get_lock_path(directory / name)
        with suppress(OSError):  # Includes filelock.Timeout, which means that the owner is alive.
            # The owner of a new lock file may not have locked it yet. It creates `path` only afterwards.
            if path.exists() or time.time() - lock_path.stat().st_mtime > _LOCK_GRACE_SECONDS:
                with FileLock(lock_path, timeout=0):
                    pass
                _remove_temporary_path(path)


def require_writable(output_path: str | Path, *, keep: Iterable[object] = ()) -> None:
    """Raise, before any work is done, if `output_path` cannot be written or is one of the input paths in `keep`."""
    path = Path(output_path)
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise VerbalizeError(f"“{output_path}” cannot be written. Give a file name in an existing, writable directory.")
    input_paths = [Path(value) for value in keep if isinstance(value, str | Path)]
    if path.exists() and any(input_path.exists() and path.samefile(input_path) for input_path in input_paths):
        raise VerbalizeError(f"“{output_path}” is also an input, and would be overwritten. Give another output name.")


def _get_lock_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.lock")


def _remove_temporary_path(path: Path) -> None:
    # On Windows a memory-mapped file cannot be removed. A later sweep removes it.
    shutil.rmtree(path, ignore_errors=True)
    for file in (path, _get_lock_path(path)):
        with suppress(OSError):
            file.unlink()
