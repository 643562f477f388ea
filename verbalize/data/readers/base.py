"""The reader interface: a `Source` and a `ReadRequest` in, a validated `RowStream` out."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal

import pandas as pd

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError, format_names

type Split = Literal["file", "paragraph", "line"]
type NumberedRows = Iterable[tuple[int, Sequence[Any]]]
"""Each row's values, with the row number that a spreadsheet or an editor shows."""
type Reader = Callable[[Source, ReadRequest], RowStream]

DELIMITERS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", "": "None: one column"}
SPLITS: dict[Split, str] = {
    "file": "One article a file",
    "paragraph": "One article a paragraph",
    "line": "One article a line",
}
# zipfile raises RuntimeError for an encrypted member and for an unknown compression method.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError)


class UnreadableFileError(VerbalizeError):
    """A file yields no text. Among many documents, it is reported and skipped."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The user's overrides. An option that is None is inferred from the file."""

    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    """The number of the row of column names, or 0 if there is none."""
    split: Split | None = None
    """The unit of a document that is one article."""

    def __post_init__(self) -> None:
        if self.split is not None and self.split not in SPLITS:
            raise VerbalizeError(f"split is “{self.split}”. Choose one of {format_names(SPLITS)}.")


@dataclass(frozen=True)
class Source:
    """A named sequence of bytes that can be opened repeatedly."""

    name: str
    open: Callable[[], IO[bytes]]
    byte_count: int

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Source:
        return cls(name, partial(io.BytesIO, data), len(data))

    @classmethod
    def from_path(cls, path: str | Path, name: str | None = None) -> Source:
        path = Path(path)
        if not path.exists() or path.is_dir():
            raise VerbalizeError(f"There is no file “{path}”. Check the name and the directory.")
        return cls(name or path.name, lambda: path.open("rb"), path.stat().st_size)

    @property
    def extension(self) -> str:
        """The lower-case extension, without its dot."""
        return PurePosixPath(self.name).suffix.lower().removeprefix(".")

    def check_size(self) -> None:
        limits.check_limit(self.byte_count, limits.MAX_FILE_BYTES, f"bytes in “{self.name}”", "Split the file.")

    def read_bytes(self) -> bytes:
        self.check_size()
        with self.open() as file:
            return file.read()


@dataclass(frozen=True, kw_only=True)
class ReadRequest:
    options: ReadOptions = field(default_factory=ReadOptions)
    expected_columns: Sequence[str] = ()
    """Names that identify the header row, besides the recognised ones."""
    keep_all_rows: bool = False
    """Keep blank rows and repeats of the header, so that output rows align with input rows."""
    is_streamed: bool = False
    """The caller holds one chunk at a time, so formats that stream are exempt from the size and row limits."""
    is_collection_member: bool = False

    def check_row_count(self, row_count: int, name: str) -> None:
        if not self.is_streamed:
            check_row_count(row_count, name)


@dataclass(frozen=True)
class Dialect:
    """How a delimited file was written, so that its predictions can be written the same way."""

    delimiter: str = ","
    encoding: str = "utf-8"
    declares_delimiter: bool = False


@dataclass(frozen=True, kw_only=True)
class TableMetadata:
    name: str = field(kw_only=False)
    format: str = "DataFrame"
    dialect: Dialect = field(default_factory=Dialect)
    warnings: tuple[str, ...] = ()
    """Sentences on what was skipped or ambiguous, for the preview and the commands."""
    option_names: tuple[str, ...] = ()
    """The fields of `ReadOptions` that apply to this format."""
    split: Split | None = None
    text_columns: tuple[str, ...] = ()
    """The columns that hold the text, where the format defines them."""
    label_column: str | None = None
    """The column that holds the label, where the format defines it."""
    column_aliases: Mapping[str, str] = field(default_factory=dict)
    """Alternative names of columns, such as a survey's question codes."""


@dataclass(frozen=True, kw_only=True)
class RowStream(TableMetadata):
    """A file that has been validated from end to end, and can be iterated repeatedly."""

    row_count: int
    iter_chunks: Callable[[int], Iterator[pd.DataFrame]]
    """Yields frames of at most the given row count, with the file's own value types and row numbers."""


def create_stream(
    name: str, columns: Sequence[str], row_count: int, iter_rows: Callable[[], NumberedRows], **metadata: Any
) -> RowStream:
    check_column_count(len(columns), name)

    def iter_chunks(chunk_size: int) -> Iterator[pd.DataFrame]:
        for batch in batched(iter_rows(), chunk_size, strict=False):
            row_numbers, rows = zip(*batch, strict=True)
            yield pd.DataFrame(list(rows), index=list(row_numbers), columns=list(columns), dtype=object)

    return RowStream(name, row_count=row_count, iter_chunks=iter_chunks, **metadata)


def create_record_stream(name: str, records: Sequence[Mapping[str, Any]], **metadata: Any) -> RowStream:
    """Return a stream of in-memory `records`, whose columns are the union of their keys."""
    check_row_count(len(records), name)
    columns = list({key: None for record in records for key in record})

    def iter_rows() -> NumberedRows:
        return enumerate(([record.get(column) for column in columns] for record in records), 1)

    return create_stream(name, columns, len(records), iter_rows, **metadata)


def count_rows(rows: Iterable[object], name: str, request: ReadRequest) -> int:
    """Count `rows`, stopping at the first one past the limit."""
    row_count = 0
    for row_count, _ in enumerate(rows, 1):
        request.check_row_count(row_count, name)
    return row_count


def check_row_count(row_count: int, name: str) -> None:
    if row_count > limits.MAX_ROWS:
        limits.check_limit(row_count, limits.MAX_ROWS, f"rows in “{name}”", "Split the file.")


def check_column_count(column_count: int, name: str) -> None:
    if column_count > limits.MAX_COLUMNS:
        limits.check_limit(column_count, limits.MAX_COLUMNS, f"columns in “{name}”", "Remove the unused columns.")


def check_sheet_size(cell_count: int, name: str) -> None:
    remedy = "Delete the cells that you do not need, or save it as CSV."
    limits.check_limit(cell_count, limits.MAX_SHEET_CELLS, f"cells (rows times columns) in “{name}”", remedy)


def check_unpacked_size(byte_count: int, name: str) -> None:
    limits.check_limit(byte_count, limits.MAX_UNPACKED_BYTES, f"bytes in “{name}” once unpacked", "Split it.")


def check_member_count(member_count: int, name: str) -> None:
    limits.check_limit(member_count, limits.MAX_MEMBERS, f"files in “{name}”", "Add them in several parts.")


def open_zip(data: bytes, name: str) -> zipfile.ZipFile:
    """Open a zip-based format within the limits. zipfile never inflates a member past its declared size."""
    with translate_format_errors(name, "zip, XLSX, ODS or DOCX", *ZIP_ERRORS):
        archive = zipfile.ZipFile(io.BytesIO(data))
    check_member_count(len(archive.infolist()), name)
    check_unpacked_size(sum(member.file_size for member in archive.infolist()), name)
    return archive


@contextmanager
def translate_format_errors(name: str, format_name: str, *error_types: type[BaseException]) -> Iterator[None]:
    """Raise a library's parsing errors as an `UnreadableFileError` that names the file."""
    try:
        yield
    except error_types as error:
        if "password" in str(error).lower():
            raise UnreadableFileError(f"“{name}” is protected by a password. Save it without one.") from error
        raise UnreadableFileError(
            f"“{name}” is damaged, or is not a {format_name} file. Save or export it again."
        ) from error
