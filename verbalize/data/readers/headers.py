"""Locating the column names among the first rows of a grid of cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest

from verbalize.data.normalization import KNOWN_COLUMNS, strip_accents

type Grid = Mapping[int, Sequence[str]]
"""The non-blank rows, by row number."""

_CANDIDATE_ROW_COUNT = 30
_MAX_NAME_WIDTH = 40
_MAX_NAME_WORDS = 4
_NUMBER_OR_DATE = re.compile(r"[+-]?\d[\d\s.,:/+TZ-]*([AP]M)?( ?(GMT|UTC)\S*)?")
_QUALTRICS_IMPORT_ID = re.compile(r"""\{\s*["']ImportId""")


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    """Empty if the grid has no header."""
    first_data_row: int
    aliases: Sequence[str] = ()
    """A second name for each column."""
    rows: Sequence[Sequence[str]] = field(default_factory=list)
    """The header's own rows, which recur in the data where exports were concatenated."""
    is_ambiguous: bool = False


def find_header(grid: Grid, expected_columns: Sequence[str], header_row: int | None) -> Header:
    """Return the header at `header_row`, or infer it if that is None."""
    if qualtrics_header := _find_qualtrics_header(grid, header_row):
        return qualtrics_header
    if header_row is not None:
        return _create_header(grid, header_row)
    if (row_number := find_known_header(grid, expected_columns)) is not None:
        return _create_header(grid, row_number)
    cell_counts = {number: len(_get_filled_cells(row)) for number, row in islice(grid.items(), _CANDIDATE_ROW_COUNT)}
    max_count = max(cell_counts.values())
    row_number = next(number for number, count in cell_counts.items() if count > 1 or max_count == 1)
    if is_header_row(grid, row_number):
        return _create_header(grid, row_number, is_ambiguous=max_count == 1 or is_prose(grid[row_number][0]))
    # Blank rows above the first row are data, unless they follow a title.
    return Header((), 1 if row_number == min(grid) else row_number, is_ambiguous=max_count > 1)


def find_known_header(grid: Grid, expected_columns: Iterable[str] = ()) -> int | None:
    """Return the number of the first row that holds a recognised column name and is about as wide as the data."""
    known_names = KNOWN_COLUMNS | {strip_accents(name) for name in expected_columns}
    candidates = [(number, _get_filled_cells(row)) for number, row in islice(grid.items(), _CANDIDATE_ROW_COUNT)]
    if not candidates:
        return None
    typical_width = Counter(len(cells) for _, cells in candidates).most_common(1)[0][0]
    for index, (number, cells) in enumerate(candidates):
        has_known_name = any(len(cell) < 500 and strip_accents(cell) in known_names for cell in cells)
        next_cells = candidates[index + 1][1] if index + 1 < len(candidates) else []
        is_title = len(cells) == 1 < len(next_cells) and any(strip_accents(cell) in known_names for cell in next_cells)
        if has_known_name and not is_title and len(cells) >= typical_width - 1:
            # A label such as "Review" is a recognised name too.
            return None if any(map(is_prose, cells)) and _has_recurring_cell(grid, number) else number
        if len(cells) >= max(typical_width, 3) or (len(cells) >= typical_width and any(map(is_prose, next_cells))):
            break
    return None


def is_header_row(grid: Grid, row_number: int) -> bool:
    """Return whether a row with no recognised name holds column names, judged against the rows below it."""
    if _has_recurring_cell(grid, row_number):
        return False
    row = grid[row_number]
    for column_index, cell in enumerate(row):
        values = _get_column_values(grid, row_number, column_index)
        if cell.strip() and len(values) > 1 and all(map(_NUMBER_OR_DATE.fullmatch, values)):
            return not _NUMBER_OR_DATE.fullmatch(cell.strip())
    # A survey's columns are named by its questions.
    return not any(is_prose(cell) and not _is_question_title(grid, row_number, index) for index, cell in enumerate(row))


def is_prose(cell: str) -> bool:
    # One character of a script that is written without spaces counts as about half a word.
    wide_count = sum(unicodedata.east_asian_width(character) == "W" for character in cell[: _MAX_NAME_WIDTH + 1])
    return len(cell.strip()) > _MAX_NAME_WIDTH or len(cell.split()) + wide_count // 2 > _MAX_NAME_WORDS


def _is_question_title(grid: Grid, row_number: int, column_index: int) -> bool:
    values = _get_column_values(grid, row_number, column_index)
    is_among_questions = sum(value.endswith("?") for value in values) > len(values) / 20
    return len(grid[row_number]) > 1 and grid[row_number][column_index].strip().endswith("?") and not is_among_questions


def _create_header(grid: Grid, row_number: int, *, is_ambiguous: bool = False) -> Header:
    names = grid.get(row_number, [])
    return Header(names, row_number + 1, rows=[names], is_ambiguous=is_ambiguous)


def _find_qualtrics_header(grid: Grid, header_row: int | None) -> Header | None:
    """Qualtrics writes a row of question codes, a row of their wording and, in CSV only, a row of import IDs."""
    if header_row == 0:
        return None
    top_rows = list(islice(((number, row) for number, row in grid.items() if number >= (header_row or 0)), 10))
    for (_, codes), (wording_number, wording), (third_number, third_row) in zip(
        top_rows[: 1 if header_row else None], top_rows[1:], top_rows[2:], strict=False
    ):
        has_import_ids = any(map(_QUALTRICS_IMPORT_ID.match, third_row))
        if has_import_ids or _is_qualtrics_wording(codes, wording):
            names = [title.strip() or code for code, title in zip_longest(codes, wording, fillvalue="")]
            rows = [codes, wording, third_row] if has_import_ids else [codes, wording]
            return Header(names, (third_number if has_import_ids else wording_number) + 1, aliases=codes, rows=rows)
    return None


def _is_qualtrics_wording(codes: Sequence[str], wording: Sequence[str]) -> bool:
    """Older exports have the code V1 where newer ones have ResponseId. A response has digits under StartDate."""
    pairs = {code.lower(): title for code, title in zip(codes, wording, strict=False)}
    start_date_title = pairs.get("startdate", "") if "responseid" in pairs else ""
    return pairs.get("v1") == "ResponseID" or (bool(start_date_title) and not re.search(r"\d", start_date_title))


def _has_recurring_cell(grid: Grid, row_number: int) -> bool:
    return any(
        cell.strip() in _get_column_values(grid, row_number, index) for index, cell in enumerate(grid[row_number])
    )


def _get_column_values(grid: Grid, row_number: int, column_index: int) -> list[str]:
    """Return the non-blank cells below `row_number`, ignoring repeats of that whole row."""
    rows = (row for number, row in grid.items() if number > row_number and row != grid[row_number])
    return [cell for row in rows if column_index < len(row) and (cell := row[column_index].strip())]


def _get_filled_cells(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]
