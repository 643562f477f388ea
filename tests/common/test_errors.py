import errno
import os
import sqlite3

import pytest

from verbalize.common.errors import VerbalizeError, format_names, translate_errors

DISK_FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("error", "expected_message"),
    [
        (DISK_FULL, "The disk is full"),
        (RuntimeError("I/O error: No space left on device (os error 28)"), "The disk is full"),
        (sqlite3.OperationalError("database or disk is full"), "The disk is full"),
        (Exception(OSError(errno.EFBIG, "File too large")), "File too large"),
        (PermissionError(errno.EACCES, "Permission denied", "out.csv"), "“out.csv” could not be read or written"),
        (RuntimeError("CUDA out of memory"), "Out of memory"),
        (MemoryError(), "Out of memory"),
    ],
)
def test_system_errors_are_translated(error, expected_message):
    with pytest.raises(VerbalizeError, match=expected_message), translate_errors():
        raise error


def test_programming_errors_are_not_translated():
    with pytest.raises(KeyError), translate_errors():
        raise KeyError("name")


def test_format_names_counts_the_names_that_it_omits():
    assert format_names("abcd", 2) == "“a”, “b” and 2 more"
