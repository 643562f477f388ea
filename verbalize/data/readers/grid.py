"""A grid of cells, from any format, as a table with column names."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from verbalize.common.errors import VerbalizeError
from verbalize.data.cells import deduplicate_names, format_cell
from verbalize.data.normalization import normalize_text
from verbalize.data.readers.base import NumberedRows, ReadRequest, RowStream, check_column_count, create_stream
from verbalize.data.readers.headers import Grid, Header, find_header

_SAMPLE_ROW_COUNT = 1000


def sample_grid(rows: NumberedRows) -> Grid:
    """Return the first non-blank `rows` as text."""
    filled_rows = ((number, cells) for number, row in rows if (cells := _trim_row(row)))
    return {number: [*map(format_cell, cells)] for number, cells in islice(filled_rows, _SAMPLE_ROW_COUNT)}


def read_grid(
    name: str,
    iter_rows: Callable[[], NumberedRows],
    request: ReadRequest,
    *,
    delimiter: str | None = None,
    warnings: Sequence[str] = (),
    **metadata: Any,
) -> RowStream:
    """Find the header, drop empty columns and validate every row. `delimiter` is given for delimited text."""
    grid = sample_grid(iter_rows())
    if not grid:
        raise VerbalizeError(" ".join([f"“{name}” is empty.", *warnings, "Choose a file with rows in it."]))
    check_column_count(max(map(len, grid.values())), name)
    header = find_header(grid, request.expected_columns, request.options.header_row)
    names = dict(enumerate(map(normalize_text, header.names)))
    width = len(names) or Counter(map(len, grid.values())).most_common(1)[0][0]

    def iter_data_rows() -> NumberedRows:
        return _iter_data_rows(iter_rows(), header, keep_all_rows=request.keep_all_rows)

    row_count, used_indices = 0, {index for index, column_name in names.items() if column_name}
    for row_count, (row_number, row) in enumerate(iter_data_rows(), 1):
        request.check_row_count(row_count, name)
        check_column_count(len(row), name)
        # A delimiter inside an unquoted cell shifts the rest of its row into the wrong columns.
        if delimiter and len(row) > width:
            raise VerbalizeError(
                f"Row {row_number} of “{name}” has {len(row)} cells, but the table has {width} columns. "
                f"Put quotes round any cell that holds “{delimiter}”, or give the extra column a name."
            )
        if len(used_indices) < max(width, len(row)):
            used_indices.update(index for index, cell in enumerate(row) if not _is_blank(cell))
    indices = sorted(used_indices)
    columns = deduplicate_names([names.get(index, "") for index in indices])

    def iter_table_rows() -> NumberedRows:
        for row_number, row in iter_data_rows():
            yield row_number, [row[index] if index < len(row) else "" for index in indices]

    aliases = {
        header.aliases[index]: column
        for index, column in zip(indices, columns, strict=True)
        if index < len(header.aliases)
    }
    all_warnings = (*warnings, *_describe_ambiguous_header(name, header))
    return create_stream(
        name, columns, row_count, iter_table_rows, warnings=all_warnings, column_aliases=aliases, **metadata
    )


def _iter_data_rows(rows: NumberedRows, header: Header, *, keep_all_rows: bool) -> NumberedRows:
    """Yield the rows below `header`. Empty lines at the end of a file are never rows."""
    next_number = header.first_data_row
    for row_number, row in rows:
        if row_number < header.first_data_row or not row:
            continue
        cells = _trim_row(row)
        if keep_all_rows:
            yield from ((number, []) for number in range(next_number, row_number))
            yield row_number, cells
            next_number = row_number + 1
        elif cells and cells not in header.rows:
            yield row_number, cells


def _describe_ambiguous_header(name: str, header: Header) -> Iterator[str]:
    if header.is_ambiguous and header.names:
        yield (
            f"“{normalize_text(max(header.names, key=len))}” was read as a column name of “{name}”. "
            "If it is an article, add a first row of column names."
        )
    elif header.is_ambiguous:
        yield f"“{name}” seems to have no column names, so its first row was read as an article."


def _trim_row(row: Sequence[Any]) -> list[Any]:
    cells = list(row)
    while cells and _is_blank(cells[-1]):
        cells.pop()
    return cells


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()
