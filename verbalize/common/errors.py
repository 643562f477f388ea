"""The exception that users see, and the translation of system errors into it."""

import errno
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# torch, safetensors, pyarrow and SQLite report these conditions only in their messages.
_OUT_OF_MEMORY_MESSAGES = ("allocate memory", "out of memory")
_DISK_FULL_MESSAGES = (f"os error {errno.ENOSPC})", "disk is full", "No space left on device")


class VerbalizeError(Exception):
    """An error that the user can fix. The message names the cause and the remedy."""


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raise out-of-memory, full-disk and other I/O errors as `VerbalizeError`. Other exceptions pass through."""
    try:
        yield
    except VerbalizeError:
        raise
    except Exception as error:
        if message := describe_system_error(error):
            raise VerbalizeError(message) from error
        raise


def describe_system_error(error: BaseException) -> str | None:
    """Return the user's message for a memory or I/O error, or None for any other exception."""
    if isinstance(error, MemoryError) or any(message in str(error) for message in _OUT_OF_MEMORY_MESSAGES):
        return "Out of memory. Close other programs, or choose a smaller model."
    if any(message in str(error) for message in _DISK_FULL_MESSAGES):
        return "The disk is full. Free some space, and try again."
    if isinstance(error, OSError | sqlite3.OperationalError) or "(os error " in str(error):
        cause = getattr(error, "strerror", None) or error
        file_name = getattr(error, "filename2", None) or getattr(error, "filename", None)
        subject = f"“{file_name}”" if file_name else "A file"
        return f"{subject} could not be read or written: {cause}. Check its permissions and the free disk space."
    # A library may wrap the OSError in an exception of its own.
    wrapped_error = error.__cause__ or next((value for value in error.args if isinstance(value, OSError)), None)
    return describe_system_error(wrapped_error) if wrapped_error else None


def format_names(names: Iterable[object], max_count: int = 8) -> str:
    """Quote the first `max_count` names for a message, and count the rest."""
    quoted_names = [f"“{str(name)[:60]}”" for name in names]
    remainder = f" and {len(quoted_names) - max_count} more" if len(quoted_names) > max_count else ""
    return ", ".join(quoted_names[:max_count]) + remainder
