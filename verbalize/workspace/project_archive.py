"""The zip format of an exported project: its database, its finished jobs and its assets."""

import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.progress import Progress, Step
from verbalize.common.serialization import from_json, write_record
from verbalize.common.zip_streams import CHUNK_BYTES, stream_files
from verbalize.workspace import assets, database, requests

INDEX_NAME = "verbalize_project.json"
JOB_KINDS = (requests.RUNS, requests.PREDICTIONS, requests.DISTILLATIONS, requests.STUDIES, requests.ADAPTATIONS)
# No component starts with a dot, so no member lies outside the project. A process id means nothing on another machine.
_MEMBER_NAME = re.compile(
    rf"project\.sqlite|(({'|'.join(JOB_KINDS)})/\d+|assets/(models|spaces))"
    r"(?!.*/(process\.json|log\.txt)$)(/\w[\w .-]*)+"
)
_UNCOMPRESSED_SUFFIXES = (".safetensors", ".npy", ".onnx", ".bin")
_REMEDY = "Delete some runs or classified files, or export it without the runs."


@dataclass(frozen=True)
class ArchiveIndex:
    verbalize_project: int = database.FORMAT
    files: dict[str, float] = field(default_factory=dict)
    """Every member, with its modification time, which dates a job. A zip's own timestamps have no time zone."""
    links: dict[str, str] = field(default_factory=dict)
    """Files that are omitted because they are identical to a member, such as two runs' pretrained weights."""
    job_numbers: dict[str, int] = field(default_factory=dict)
    """The highest number of each kind of job, so that a deleted or omitted job's number is not reused."""
    local_models: dict[str, str] = field(default_factory=dict)
    """For each directory of `assets/models` that was copied from outside the workspace, its path in configurations."""


def stream_archive(directory: Path, index: ArchiveIndex) -> Iterator[bytes]:
    """Return the chunks of the archive of a snapshot. A snapshot that no import would accept is refused at once."""
    paths: dict[str, Path] = {}
    names_by_inode: dict[int, str] = {}
    links = {}
    for path in sorted(directory.rglob("*")):
        if path.is_file() and _MEMBER_NAME.fullmatch(name := path.relative_to(directory).as_posix()):
            inode = path.stat().st_ino  # Some network file systems report 0 for every file.
            if inode and names_by_inode.setdefault(inode, name) != name:
                links[name] = names_by_inode[inode]
            else:
                paths[name] = path
    _check_limits("the project", len(paths) + len(links), sum(path.stat().st_size for path in paths.values()))
    files = {name: path.stat().st_mtime for name, path in paths.items()}
    write_record(directory / INDEX_NAME, replace(index, files=files, links=links))
    paths = {INDEX_NAME: directory / INDEX_NAME, **paths}
    return stream_files(paths, {name for name, path in paths.items() if path.suffix not in _UNCOMPRESSED_SUFFIXES})


def extract_archive(archive: zipfile.ZipFile, name: str, directory: Path, progress: Progress) -> ArchiveIndex:
    """Extract the members that the index lists. `zipfile` checks each one's CRC-32, and stops at its stated size."""
    index = _read_index(archive)
    if invalid_names := [member for member in (*index.files, *index.links) if not _MEMBER_NAME.fullmatch(member)]:
        raise ValueError(f"{invalid_names[0]!r} is not a valid member name")
    if missing_names := {*index.files, *index.links.values()} - {*archive.namelist()}.intersection(index.files):
        raise VerbalizeError(
            f"“{name}” is damaged: it lacks {format_names(sorted(missing_names), 3)}. Export it again."
        )
    byte_count, done_bytes = sum(archive.getinfo(member).file_size for member in index.files), 0
    _check_limits(f"“{name}”", len(index.files) + len(index.links), byte_count)
    if byte_count > (free_bytes := shutil.disk_usage(directory).free):
        raise VerbalizeError(
            f"“{name}” takes {byte_count / 1e9:.1f} GB once unpacked, and {free_bytes / 1e9:.1f} GB is free. "
            "Free some space, and try again."
        )
    for member in (*index.files, *index.links):
        (directory / member).parent.mkdir(parents=True, exist_ok=True)
    for member, modified_at in index.files.items():
        with archive.open(member) as source, (directory / member).open("xb") as target:
            while chunk := source.read(CHUNK_BYTES):
                progress(Step("Unpacking and checking", done_bytes := done_bytes + target.write(chunk), byte_count))
        os.utime(directory / member, (modified_at, modified_at))
    for link_name, member in index.links.items():
        assets.link_or_copy(directory / member, directory / link_name)
    for kind in set(JOB_KINDS).intersection(index.job_numbers):
        (directory / kind / str(index.job_numbers[kind])).mkdir(parents=True, exist_ok=True)
    return index


def _read_index(archive: zipfile.ZipFile) -> ArchiveIndex:
    if archive.getinfo(INDEX_NAME).file_size > limits.MAX_FILE_BYTES:
        raise ValueError(f"{INDEX_NAME} exceeds {limits.MAX_FILE_BYTES} bytes")
    stored = archive.read(INDEX_NAME)
    database.require_supported_format(json.loads(stored)["verbalize_project"])
    return from_json(ArchiveIndex, stored)


def _check_limits(subject: str, file_count: int, byte_count: int) -> None:
    limits.check_limit(file_count, limits.MAX_MEMBERS, f"files in {subject}", _REMEDY)
    limits.check_limit(byte_count, limits.MAX_PROJECT_BYTES, f"bytes in {subject} once unpacked", _REMEDY)
