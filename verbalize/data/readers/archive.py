"""The members of a zip file or a directory, as sources. Nothing is extracted to disk."""

import io
import re
import unicodedata
import zipfile
from functools import partial
from pathlib import Path

import chardet

from verbalize.common import limits
from verbalize.data.readers.base import ZIP_ERRORS, Source, check_member_count, open_zip, translate_format_errors

# Files that operating systems and Office leave beside the user's.
_SYSTEM_PATH = re.compile(r"(?:^|/)(?:__MACOSX/|\.(?!\.?/)|~\$|Thumbs\.db$|desktop\.ini$|Icon\r$)", re.IGNORECASE)
_UTF8_NAME_FLAG = 0x800


def is_system_path(path: str) -> bool:
    return bool(_SYSTEM_PATH.search(path))


def list_zip_members(source: Source) -> list[Source]:
    archive = open_zip(source.read_bytes(), source.name)

    def open_member(member: zipfile.ZipInfo, name: str) -> io.BytesIO:
        limits.check_limit(member.file_size, limits.MAX_FILE_BYTES, f"bytes in “{name}”", "Split the file.")
        with translate_format_errors(source.name, "zip", *ZIP_ERRORS):
            return io.BytesIO(archive.read(member))

    names = {member: _decode_member_name(member) for member in archive.infolist()}
    return _sort_sources(
        [
            Source(name, partial(open_member, member, name), member.file_size)
            for member, name in names.items()
            if not name.endswith("/") and not is_system_path(name)
        ]
    )


def list_directory_members(directory: Path) -> list[Source]:
    sources = []
    for parent, directory_names, file_names in directory.walk():
        directory_names[:] = [name for name in directory_names if not is_system_path(f"{name}/")]
        for path in (parent / name for name in file_names if not is_system_path(name)):
            if path.is_file():
                name = unicodedata.normalize("NFC", path.relative_to(directory).as_posix())
                sources.append(Source.from_path(path, name))
                check_member_count(len(sources), directory.name)
    return _sort_sources(sources)


def _decode_member_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    # macOS and Windows both leave the encoding of a name undeclared, and zipfile then assumes CP437.
    if not member.flag_bits & _UTF8_NAME_FLAG and not name.isascii() and name == member.orig_filename:
        data = name.encode("cp437")
        encoding = chardet.detect(data, include_encodings=["utf-8", "cp850"], no_match_encoding="cp850")["encoding"]
        name = data.decode(encoding or "cp850", errors="replace")
    return unicodedata.normalize("NFC", name).replace("\\", "/")


def _sort_sources(sources: list[Source]) -> list[Source]:
    """Sort as a file manager does, with 2.txt before 10.txt."""
    return sorted(sources, key=lambda source: re.sub(r"\d+", lambda digits: digits[0].zfill(20), source.name.lower()))
