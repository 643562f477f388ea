"""Atomic writes, and the removal of what a killed process leaves."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

from verbalize import VerbalizeError
from verbalize.common import files
from verbalize.common.files import require_writable, write_atomically, write_bytes_atomically
from verbalize.common.paths import create_temporary_directory

BLOCKED_WRITER = """
import sys
from pathlib import Path
from verbalize.common.files import write_atomically
from verbalize.common.paths import create_temporary_directory
with create_temporary_directory() as directory, write_atomically(Path(sys.argv[1])) as temporary_path:
    Path(directory, "weights").write_text("weights")
    temporary_path.write_text("partial")
    print(directory, temporary_path, sep="\\n", flush=True)
    sys.stdin.read()
"""


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_temporary_paths_are_removed_only_after_their_process_dies(home, tmp_path):
    (output_directory := tmp_path / "output").mkdir()
    (output_directory / "download.part").write_text("another program's file")

    def write_another_file():
        with create_temporary_directory():
            write_bytes_atomically(output_directory / "second", b"complete")

    arguments = [sys.executable, "-c", BLOCKED_WRITER, output_directory / "first"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        scratch_directory, temporary_path = (Path(process.stdout.readline().strip()) for _ in range(2))
        write_another_file()
        assert (scratch_directory / "weights").read_text() == "weights"
        assert temporary_path.read_text() == "partial"
        process.kill()
    write_another_file()
    assert list_names(home / "scratch") == []
    assert list_names(output_directory) == ["download.part", "second"]


def test_a_lock_file_without_its_path_is_removed_after_the_grace_period(tmp_path):
    (lock_path := tmp_path / f".{'a' * 32}.part.lock").touch()
    files.remove_abandoned_paths(tmp_path)
    assert lock_path.exists()
    os.utime(lock_path, (0, 0))
    files.remove_abandoned_paths(tmp_path)
    assert list_names(tmp_path) == []


def test_a_scratch_directory_lives_until_it_is_garbage_collected(home):
    first = create_temporary_directory()
    create_temporary_directory().cleanup()
    assert Path(first.name).is_dir()
    del first
    gc.collect()
    assert list_names(home / "scratch") == []


def test_a_failed_write_keeps_the_old_content(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(ZeroDivisionError), write_atomically(path) as temporary_path:
        temporary_path.write_text(f"new {1 / 0}")
    assert (list_names(tmp_path), path.read_text()) == (["file"], "old")


def test_a_directory_is_written_atomically(tmp_path):
    with write_atomically(tmp_path / "model") as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "weights").touch()
    assert (list_names(tmp_path), list_names(tmp_path / "model")) == (["model"], ["weights"])


@pytest.mark.parametrize(("failure_count", "expected_content"), [(2, "new"), (3, "old")])
def test_replace_is_retried_while_the_file_is_open_on_windows(tmp_path, monkeypatch, failure_count, expected_content):
    errors, replace_file = [PermissionError(13, "Access is denied")] * failure_count, os.replace

    def replace_unless_open(source, destination):
        if errors:
            raise errors.pop()
        replace_file(source, destination)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(files, "_REPLACE_RETRY_DELAYS", (0, 0))
    (path := tmp_path / "file").write_text("old")
    if expected_content == "old":
        with pytest.raises(PermissionError):
            write_bytes_atomically(path, b"new")
    else:
        write_bytes_atomically(path, b"new")
    assert (list_names(tmp_path), path.read_text()) == (["file"], expected_content)


def test_an_output_in_a_missing_directory_or_equal_to_an_input_is_rejected(tmp_path):
    (source := tmp_path / "articles.csv").touch()
    with pytest.raises(VerbalizeError, match="cannot be written"):
        require_writable(tmp_path / "missing" / "out.csv")
    with pytest.raises(VerbalizeError, match="also an input"):
        require_writable(source, keep=[None, str(source)])
