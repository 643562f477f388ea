"""Selecting a file's reader: by its signature where the format has one, and otherwise by its extension."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from verbalize.common.errors import VerbalizeError
from verbalize.data.readers.archive import is_system_path, list_directory_members, list_zip_members
from verbalize.data.readers.base import Reader, ReadRequest, RowStream, Source, UnreadableFileError, open_zip
from verbalize.data.readers.collection import DOCUMENT_EXTENSIONS, TABLE_EXTENSIONS, read_collection
from verbalize.data.readers.delimited import read_delimited
from verbalize.data.readers.html import read_html
from verbalize.data.readers.json_records import read_json
from verbalize.data.readers.parquet import read_parquet
from verbalize.data.readers.pdf import read_pdf
from verbalize.data.readers.plain_text import read_plain_text
from verbalize.data.readers.statistical import read_statistical
from verbalize.data.readers.word import read_word
from verbalize.data.readers.workbook import list_workbook_sheets, read_workbook

FILE_EXTENSIONS = (*TABLE_EXTENSIONS, *DOCUMENT_EXTENSIONS, "zip")

_SIGNATURE_BYTES = 1024
_READERS_BY_SIGNATURE: dict[bytes, Reader] = {
    b"PAR1": read_parquet,
    b"%PDF-": read_pdf,
    b"$FL2": read_statistical,
    b"$FL3": read_statistical,
    b"<stata_dta>": read_statistical,
    b"\xd0\xcf\x11\xe0": read_workbook,
}
_READERS_BY_EXTENSION: dict[str, Reader] = {
    **dict.fromkeys(["json", "jsonl", "ndjson"], read_json),
    **dict.fromkeys(["txt", "text", "md", "train", "valid", "test"], read_plain_text),
    **dict.fromkeys(["html", "htm"], read_html),
    **dict.fromkeys(["sav", "zsav", "dta"], read_statistical),
    **dict.fromkeys(["xlsx", "xlsm", "ods"], read_workbook),
    "parquet": read_parquet,
    "pdf": read_pdf,
    "docx": read_word,
}
# What to save each unsupported format as.
_CONVERSIONS = {
    **dict.fromkeys(["doc", "rtf", "odt", "pages", "pptx", "epub"], "DOCX"),
    **dict.fromkeys(["xlsb", "numbers", "xml"], "XLSX"),
    **dict.fromkeys(["gz", "7z", "rar", "tar"], "zip"),
}
_HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|table)\b", re.IGNORECASE)


def read_source(source: Source, request: ReadRequest) -> RowStream:
    """Return the rows of `source`. Any defect in it is raised here, before work on its rows starts."""
    if not request.is_streamed:
        source.check_size()
    stream = _select_reader(source)(source, request)
    if not stream.row_count:
        raise UnreadableFileError(f"“{stream.name}” has no rows. Choose a file with rows in it.")
    return stream


def read_path(path: str | Path, request: ReadRequest, name: str | None = None) -> RowStream:
    """Return the rows of a file, or of the files under a directory. Messages call it `name`."""
    if Path(path).is_dir():
        directory = Path(path).resolve()
        return read_collection(name or directory.name, list_directory_members(directory), request, _read_member)
    return read_source(Source.from_path(path, name), request)


def read_sources(sources: Sequence[Source], request: ReadRequest) -> RowStream:
    """Return the rows of several files as one table. A zip among them counts as a directory."""
    if not sources:
        raise VerbalizeError("No file was given. Choose at least one.")
    if len(sources) == 1:
        return read_source(sources[0], request)
    members = []
    for source in sources:
        if source.extension == "zip":
            directory = PurePosixPath(source.name).with_suffix("")
            members += [replace(member, name=f"{directory}/{member.name}") for member in list_zip_members(source)]
        elif not is_system_path(source.name):
            members.append(source)
    return read_collection(f"{sources[0].name} and {len(sources) - 1:,} more", members, request, _read_member)


def list_sheet_names(data: bytes, name: str) -> list[str]:
    """Return the visible sheets of a workbook, and an empty list for any other format."""
    source = Source.from_bytes(data, name)
    return list_workbook_sheets(source) if _select_reader(source) is read_workbook else []


def _select_reader(source: Source) -> Reader:
    if target_format := _CONVERSIONS.get(source.extension):
        raise UnreadableFileError(
            f"“{source.name}” is a .{source.extension} file, which cannot be read. Save it as {target_format}."
        )
    with source.open() as file:
        start = file.read(_SIGNATURE_BYTES)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _select_zip_reader(open_zip(source.read_bytes(), source.name))
    for signature, reader in _READERS_BY_SIGNATURE.items():
        if start.startswith(signature):
            return reader
    # Many databases export an HTML table or delimited text under the extension .xls.
    if source.extension == "xls" and _HTML_START.match(start):
        return read_html
    return _READERS_BY_EXTENSION.get(source.extension, read_delimited)


def _select_zip_reader(archive: zipfile.ZipFile) -> Reader:
    names = set(archive.namelist())
    if "xl/workbook.xml" in names or {"mimetype", "content.xml"} <= names:
        return read_workbook
    is_word = "[Content_Types].xml" in names and any(name.startswith("word/") for name in names)
    return read_word if is_word else _read_zip


def _read_zip(source: Source, request: ReadRequest) -> RowStream:
    return read_collection(source.name, list_zip_members(source), request, _read_member)


def _read_member(source: Source, request: ReadRequest) -> RowStream:
    # The limits on unpacked size hold for one level of archive.
    if _select_reader(source) is _read_zip:
        raise UnreadableFileError(f"“{source.name}” is a zip file inside another. Unpack it first.")
    return read_source(source, request)
