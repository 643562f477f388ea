"""The step that TXT, DOCX, PDF and HTML share: from a document's lines to its articles."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from verbalize.common import limits
from verbalize.data.readers.base import (
    NumberedRows,
    ReadRequest,
    RowStream,
    Split,
    UnreadableFileError,
    count_rows,
    create_stream,
)
from verbalize.data.readers.grid import read_grid, sample_grid
from verbalize.data.readers.headers import find_known_header
from verbalize.data.readers.nexis import is_nexis_export, read_nexis
from verbalize.data.readers.paragraphs import list_paragraphs, split_lines

type CellRows = Sequence[Sequence[str]]

_MIN_TABLE_SHARE = 0.7


def read_document(
    name: str,
    lines: Sequence[str],
    request: ReadRequest,
    *,
    tables: Iterable[CellRows] = (),
    warnings: Sequence[str] = (),
    **metadata: Any,
) -> RowStream:
    """Read a laid-out document as a Nexis download, as the table that makes up most of it, or as prose."""
    if is_nexis_export(lines):
        return read_nexis(name, lines)
    if request.options.split is None and not request.is_collection_member:
        if rows := _find_main_table(lines, tables, request.expected_columns):
            metadata["option_names"] = ("header_row", "split")
            return read_grid(name, lambda: enumerate(rows, 1), request, **metadata)
        if len(list_paragraphs(lines)) > 1:
            warnings = [
                *warnings,
                f"“{name}” was read as one article. "
                "If each paragraph or line is an article, choose that (--split in a command).",
            ]
    split = request.options.split or "file"
    return read_prose(name, lambda: split_lines(lines, split), request, split, warnings=tuple(warnings), **metadata)


def read_prose(
    name: str,
    iter_articles: Callable[[], Iterable[tuple[int, str]]],
    request: ReadRequest,
    split: Split,
    **metadata: Any,
) -> RowStream:
    """Return a stream whose one column, `text`, holds the numbered texts of `iter_articles`."""

    def iter_rows() -> NumberedRows:
        for line_number, text in iter_articles():
            if len(text) > limits.MAX_CELL_CHARACTERS:
                limits.check_limit(
                    len(text),
                    limits.MAX_CELL_CHARACTERS,
                    f"characters in one article of “{name}”",
                    "Read it as one article a paragraph (--split in a command).",
                )
            yield line_number, [text]

    if not (row_count := count_rows(iter_rows(), name, request)):
        raise UnreadableFileError(f"“{name}” is empty. Choose a file with text in it.")
    return create_stream(name, ["text"], row_count, iter_rows, split=split, text_columns=("text",), **metadata)


def _find_main_table(
    lines: Sequence[str], tables: Iterable[CellRows], expected_columns: Sequence[str]
) -> CellRows | None:
    """Return the table that holds most of the text, if it has a recognised header or is a regular grid."""
    min_character_count = _MIN_TABLE_SHARE * sum(len(line.strip()) for line in lines)
    for rows in tables:
        if len(rows) > 1 and sum(len(cell) for row in rows for cell in row) >= min_character_count:
            grid = sample_grid(enumerate(rows, 1))
            # A table that only lays out a page has few rows, of varying widths.
            is_regular = len(grid) > 3 and min(map(len, grid.values())) == max(map(len, grid.values())) > 1
            if is_regular or find_known_header(grid, expected_columns):
                return rows
    return None
