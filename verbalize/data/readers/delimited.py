"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import clevercsv

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError
from verbalize.data.cells import unescape_formula
from verbalize.data.readers.base import DELIMITERS, Dialect, NumberedRows, ReadRequest, RowStream, Source
from verbalize.data.readers.decoding import detect_encoding, iter_lines
from verbalize.data.readers.grid import read_grid, sample_grid
from verbalize.data.readers.headers import Grid, find_known_header, is_header_row, is_prose

_UNUSED_DELIMITER = "\x1f"
_SAMPLE_LINE_COUNT = 60
_SAMPLE_CHARACTERS = 200_000
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


def read_delimited(source: Source, request: ReadRequest) -> RowStream:
    encoding = request.options.encoding or detect_encoding(source)
    declaration = _DECLARATION.fullmatch(next(iter_lines(source, encoding)))
    delimiter = request.options.delimiter
    if delimiter is None:
        delimiter = detect_delimiter(iter_lines(source, encoding), request.expected_columns)

    def iter_rows() -> NumberedRows:
        return _parse_rows(islice(iter_lines(source, encoding), bool(declaration), None), delimiter, source.name)

    return read_grid(
        source.name,
        iter_rows,
        request,
        delimiter=delimiter,
        format="TSV" if delimiter == "\t" else "CSV",
        dialect=Dialect(delimiter or ",", encoding, bool(declaration)),
        option_names=("header_row", "delimiter", "encoding"),
    )


def detect_delimiter(
    lines: Iterable[str], expected_columns: Sequence[str], *, is_prose_likely: bool = False, needs_header: bool = False
) -> str:
    """Return the delimiter of `lines`, or "" if they are one column.

    With `is_prose_likely`, only a regular table counts, and with `needs_header`, only one with a recognised header.
    """
    sample = "".join(islice(filter(str.strip, lines), _SAMPLE_LINE_COUNT))[:_SAMPLE_CHARACTERS]
    if declaration := _DECLARATION.match(sample):
        return declaration[1]
    sniffed = "" if needs_header else _sniff_delimiter(sample)
    candidates = [delimiter for delimiter in (sniffed, *DELIMITERS) if delimiter and delimiter in sample]
    grids = {delimiter: _parse_sample(sample, delimiter) for delimiter in candidates}
    # Commas in unquoted prose can outnumber the true delimiter, but they do not split a header into known names.
    for delimiter, grid in grids.items():
        header = grid.get(find_known_header(grid, expected_columns) or 0, ())
        if len(header) > 1 and not any(map(is_prose, header)) and (not is_prose_likely or _is_regular(grid)):
            return delimiter
    return sniffed if sniffed and _is_table(sample, grids[sniffed], sniffed, is_prose_likely) else ""


def _sniff_delimiter(sample: str) -> str:
    if "\t" in sample and _is_regular(_parse_sample(sample, "\t")):  # Prose has no regular tabs, but may have commas.
        return "\t"
    # Only the positions of the punctuation matter, and the sniffer is slow on prose.
    outline = re.sub(r'[^,;\t|"\n]+', "x", sample).rstrip("\n")
    dialect = clevercsv.Sniffer().sniff(outline, delimiters=list(filter(None, DELIMITERS))) if outline else None
    return (dialect.delimiter or "") if dialect else ""


def _is_table(sample: str, grid: Grid, delimiter: str, is_prose_likely: bool) -> bool:
    """Return whether `delimiter` separates columns, rather than the clauses of one column of prose."""
    wide_rows = {number: row for number, row in grid.items() if len(row) > 1}
    if not wide_rows:
        return False
    has_narrow_first_row = min(grid) not in wide_rows
    if (is_prose_likely or has_narrow_first_row) and not _is_regular(grid):
        return False
    if delimiter in "\t|":
        return not is_prose_likely or any(row[0].strip() for row in wide_rows.values())  # Else tabs indent paragraphs.
    # In prose, punctuation is followed by a space or a closing quotation mark, or groups the digits of a number.
    separator = re.compile(rf"{delimiter}(?![ \xa0”’]|(?<=\d,)\d{{3}}\b)")
    lines = re.sub(r'"[^"]*"', "x", sample).splitlines()
    if sum(bool(separator.search(line)) for line in lines) > len(wide_rows) / 2:
        return True
    # Then only a header or a column of labels proves a table, and neither ends a sentence.
    last_cells = [row[-1] for row in wide_rows.values()]
    has_column_name = has_narrow_first_row and find_known_header(grid) == min(grid)
    if has_column_name or last_cells[0].endswith((".", "!")) or is_prose(last_cells[0]):
        return not is_prose_likely and not has_narrow_first_row and _has_label_column(wide_rows, 0)
    return _is_regular(grid) and (_has_label_column(wide_rows, -1) or is_header_row(grid, min(wide_rows)))


def _has_label_column(grid: Grid, column_index: int) -> bool:
    values = [row[column_index] for row in grid.values()]
    return len(set(values)) <= len(values) / 2 and not any(map(is_prose, values))


def _is_regular(grid: Grid) -> bool:
    """Return whether nearly all rows have one width above 1, allowing for a title and a truncated last row."""
    width, row_count = Counter(map(len, grid.values())).most_common(1)[0]
    return width > 1 and row_count > max(1, len(grid) / 2) and row_count >= 0.8 * (len(grid) - 3)


def _parse_sample(sample: str, delimiter: str) -> Grid:
    _raise_field_size_limit()
    return sample_grid(enumerate(csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True), 1))


def _parse_rows(lines: Iterable[str], delimiter: str, name: str) -> NumberedRows:
    _raise_field_size_limit()
    reader = csv.reader(lines, delimiter=delimiter or _UNUSED_DELIMITER, strict=True, skipinitialspace=True)
    row_number = 0
    try:
        for row_number, row in enumerate(reader, 1):
            yield row_number, [*map(unescape_formula, row)]
    except csv.Error as error:
        cause = (
            f"a cell of more than {limits.MAX_CELL_CHARACTERS:,} characters, or a quotation mark that is never closed"
            if "field limit" in str(error)
            else "a stray quotation mark. Put the cell in quotes and double the quotes inside it"
        )
        raise VerbalizeError(f"Row {row_number + 1} of “{name}” has {cause}. Correct that row.") from error


def _raise_field_size_limit() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_CELL_CHARACTERS))
