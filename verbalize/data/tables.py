"""Tables of text, read from any supported file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import pandas as pd

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.cells import convert_to_text
from verbalize.data.normalization import get_name_key, strip_accents
from verbalize.data.readers.base import ReadOptions, ReadRequest, RowStream, Source, TableMetadata
from verbalize.data.readers.registry import read_path, read_source, read_sources


@dataclass(frozen=True)
class Table(TableMetadata):
    frame: pd.DataFrame
    """Every cell is text. The index holds the row numbers that a spreadsheet shows."""

    def head(self, row_count: int) -> Table:
        return replace(self, frame=self.frame.head(row_count))

    def find_column(self, names: Iterable[str]) -> str | None:
        """Return the column that has the first of `names`, ignoring case, spacing and accents, or None."""
        spellings = [*((column, column) for column in self.frame.columns), *self.column_aliases.items()]
        for name in names:
            for get_key in (str, get_name_key, strip_accents):
                if matches := [column for spelling, column in spellings if get_key(spelling) == get_key(name)]:
                    return matches[0]
        return None

    def get_column(self, name: str) -> str:
        if (column := self.find_column([name])) is None:
            raise VerbalizeError(
                f"“{self.name}” has no column “{name}”. Its columns are {format_names(self.frame.columns)}. "
                "Choose one of them, or rename the column in the file."
            )
        return column


def read_bytes(path: str | Path) -> bytes:
    """Return the content of a file that is within the size limit."""
    return Source.from_path(path).read_bytes()


def open_table(
    source: str | Path | pd.DataFrame, read_options: ReadOptions | None = None, expected: Sequence[str] = ()
) -> Table:
    """Read a file, a directory of files or a DataFrame."""
    if isinstance(source, pd.DataFrame):
        return Table("the table", convert_to_text(source.convert_dtypes()).set_axis(range(1, len(source) + 1)))
    request = _create_request(read_options, expected, keep_all_rows=False)
    if Path(source).is_dir():
        return _load_table(read_path(source, request))
    # Readers make several passes, which must all see one version of the file.
    return _load_table(read_source(Source.from_bytes(read_bytes(source), Path(source).name), request))


def read_table(
    data: bytes,
    name: str,
    read_options: ReadOptions | None = None,
    expected: Sequence[str] = (),
    *,
    keep_all_rows: bool = False,
) -> Table:
    """Read one file. The `expected` column names identify a header below a title.

    With `keep_all_rows`, blank rows and repeats of the header are kept, as `classify_file` keeps them.
    """
    return read_tables([(name, data)], read_options, expected, keep_all_rows=keep_all_rows)


def read_tables(
    files: Sequence[tuple[str, bytes]],
    read_options: ReadOptions | None = None,
    expected: Sequence[str] = (),
    *,
    keep_all_rows: bool = False,
) -> Table:
    """Read (name, content) pairs as one table. Directories in the names become columns."""
    sources = [Source.from_bytes(data, name) for name, data in files]
    return _load_table(read_sources(sources, _create_request(read_options, expected, keep_all_rows=keep_all_rows)))


def build_table(stream: RowStream, chunk: pd.DataFrame) -> Table:
    """Return a chunk of `stream` as text, with the stream's metadata."""
    metadata = {field.name: getattr(stream, field.name) for field in fields(TableMetadata)}
    return Table(frame=convert_to_text(chunk), **metadata)


def _create_request(read_options: ReadOptions | None, expected: Sequence[str], *, keep_all_rows: bool) -> ReadRequest:
    return ReadRequest(options=read_options or ReadOptions(), expected_columns=expected, keep_all_rows=keep_all_rows)


def _load_table(stream: RowStream) -> Table:
    return build_table(stream, pd.concat(stream.iter_chunks(stream.row_count)))
