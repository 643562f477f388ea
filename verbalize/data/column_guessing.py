"""Inferring the role of a table's columns from their names and values."""

import re
from collections.abc import Collection

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.normalization import (
    BODY_COLUMNS,
    HEADLINE_COLUMNS,
    SUMMARY_COLUMNS,
    get_label_key,
    strip_accents,
)
from verbalize.data.tables import Table

TRUE_VALUES = frozenset("1 true x yes y oui vrai ja wahr si sì".split())
_MAX_INVALID_MARK_FRACTION = 0.2
_FALSE_VALUES = frozenset(["", *"0 false no n non faux nein falsch".split()])
_IDENTIFIER_NAME = re.compile(r"(.*[\W_])?(id|uid|uuid)|id[\W_].*|index|no\.?|n°|nr\.?|numero|unnamed: 0")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{4}|\d{4}[-/.]\d\d[-/.]\d\d")
_SAMPLE_ROW_COUNT = 1000
_MAX_LABEL_WORDS = 3


def guess_text_columns(table: Table, excluded: Collection[str | None]) -> tuple[str, ...]:
    """Return the column with the most text and the recognised text columns, ordered headline, summary, body."""
    if table.text_columns:
        return table.text_columns
    main_column = find_main_column(table, excluded)
    headlines, summaries, bodies = (
        [
            column
            for column in table.frame.columns
            if column not in excluded
            and strip_accents(column) in names
            and (column == main_column or strip_accents(column) == "text" or _is_free_text(table, column))
        ]
        for names in (HEADLINE_COLUMNS, SUMMARY_COLUMNS, BODY_COLUMNS)
    )
    if main_column not in (*headlines, *summaries, *bodies) and "text" not in map(strip_accents, bodies):
        bodies = [main_column]
    return (*headlines, *summaries, *bodies)


def find_main_column(table: Table, excluded: Collection[str | None]) -> str:
    """Return the column that holds the most prose."""
    candidates = [column for column in table.frame.columns if column not in excluded]
    if not candidates:
        raise VerbalizeError(
            f"“{table.name}” has no column of text, only {format_names(table.frame.columns)}. Add one."
        )
    return max(candidates, key=lambda column: measure_prose(table, column))


def measure_prose(table: Table, column: str) -> float:
    """Return the letter count of a sample's distinct values. One-token values, such as URLs, count a tenth."""
    return sum(
        sum(map(str.isalpha, value[:5000])) * (1 if " " in value or not value.isascii() else 0.1)
        for value in set(_sample_values(table, column))
    )


def guess_label_column(table: Table, excluded: Collection[str | None]) -> str | None:
    """Return the only column whose values could be labels, or None. No recognised name is looked for."""
    if table.text_columns or len(find_indicator_columns(table, excluded)) > 1:
        return None
    candidates = [
        column
        for column in table.frame.columns
        if column not in excluded
        and not is_identifier_name(column)
        and (values := _sample_values(table, column))
        and not all(map(_DATE.match, values))
    ]
    repeating = [column for column in candidates if 1 < table.frame[column].nunique() < len(table.frame)]
    # Values that never repeat are labels only in a file with one example a class, and then they are not numbers.
    candidates = repeating or [column for column in candidates if measure_prose(table, column)]
    return candidates[0] if len(candidates) == 1 else None


def find_indicator_columns(table: Table, excluded: Collection[str | None]) -> list[str]:
    """Return the columns that hold only marks such as 1 and 0, which are one column a class if there are several."""
    return [
        column
        for column in table.frame.columns
        if column not in excluded
        and len(values := set(table.frame[column])) < 10
        and (keys := set(map(get_label_key, values))) <= TRUE_VALUES | _FALSE_VALUES
        and keys != {""}
    ]


def find_invalid_marks(table: Table, excluded: Collection[str | None]) -> dict[str, int]:
    """Return, for each column that holds mostly marks but not only, the row number of its first other value."""
    row_numbers = {}
    for column in (name for name in table.frame.columns if name not in excluded):
        cells = table.frame[column]
        if len(values := set(cells)) < 10:
            keys = cells.map({value: get_label_key(value) for value in values})
            is_invalid = ~keys.isin(TRUE_VALUES | _FALSE_VALUES)
            if 0 < is_invalid.sum() <= _MAX_INVALID_MARK_FRACTION * (keys != "").sum():
                row_numbers[column] = int(is_invalid.idxmax())
    return row_numbers


def is_identifier_name(column: str) -> bool:
    return bool(_IDENTIFIER_NAME.fullmatch(strip_accents(column)))


def _is_free_text(table: Table, column: str) -> bool:
    """Return False for a column of numbers or categories, such as a "subject" that is Sport or Health."""
    values = _sample_values(table, column)
    is_short = sum(len(value.split()) for value in values) <= _MAX_LABEL_WORDS * len(values)
    return measure_prose(table, column) > 0 and not (is_short and len(set(values)) <= len(values) * 2 / 3)


def _sample_values(table: Table, column: str) -> list[str]:
    step = max(1, len(table.frame) // _SAMPLE_ROW_COUNT)
    return [value for value in map(str.strip, table.frame[column].iloc[::step].tolist()) if value]
