"""Cell values and column names as text, and the escaping that keeps a CSV cell from running as a formula."""

import datetime
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d[\d.,]*(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class ZeroPaddedInteger:
    """A number that its spreadsheet shows with leading zeros, such as 007."""

    value: int
    width: int

    def __str__(self) -> str:
        return str(self.value).zfill(self.width)


def is_missing(value: object) -> bool:
    return pd.isna(value) is True


def format_cell(value: object) -> str:
    """Return `value` as text: empty if it is missing, ISO 8601 for a date, JSON for a list or an object."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    if is_missing(value):
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def convert_to_text(frame: pd.DataFrame) -> pd.DataFrame:
    cells = [[*map(format_cell, row)] for row in frame.itertuples(index=False, name=None)]
    return pd.DataFrame(cells, index=frame.index, columns=deduplicate_names([*map(str, frame.columns)]), dtype=object)


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Return column names with blank ones filled in and repeated ones numbered."""
    unique_names: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for column_number, name in enumerate(names, 1):
        name = stem = name or f"Column {column_number}"
        while name in unique_names:
            counts[stem] += 1
            name = f"{stem} ({counts[stem] + 1})"
        unique_names[name] = None
    return list(unique_names)


def escape_formula(text: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would evaluate."""
    return f"'{text}" if _is_formula(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`, so that the class `+ve` is read back as it was written."""
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)
