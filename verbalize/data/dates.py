"""Dates as people write them in a column, and the calendar periods that they fall in."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

from verbalize.common.errors import VerbalizeError
from verbalize.data.normalization import get_label_key, strip_accents

type Period = Literal["day", "week", "month", "quarter", "year"]
type DateOrder = Literal["day-first", "month-first"]

PERIODS: tuple[Period, ...] = get_args(Period.__value__)
"""Shortest first."""

_MONTH_LANGUAGES = ["en", "fr", "it", "de", "es", "pt", "nl"]
_MAX_CHARACTERS = 60
_EXCEL_EPOCH = datetime.date(1899, 12, 30)
_YEAR = r"(?:1[5-9]|20)\d\d"
_TIME = re.compile(r"(?:(?<=\d)t|\b)\d{1,2}(?::\d\d|h(?:\d\d)?\b)(?::\d\d(?:[.,]\d+)?)?(?: ?[+-]\d\d:?\d\d)?")
_QUARTERS = [
    re.compile(rf"(?P<year>{_YEAR})[ /-]?[qt](?P<quarter>[1-4])"),
    re.compile(rf"[qt](?P<quarter>[1-4])[ /-]?(?P<year>{_YEAR})"),
]
# "mar" is also Tuesday in French and Italian, and a weekday comes first.
_WORD = re.compile(r"(?<![^\W\d])[^\W\d]{3,}")


class AmbiguousDateError(VerbalizeError):
    def __init__(self, example: str) -> None:
        super().__init__(f"The date “{example}” may have the day or the month first, and the others do not settle it.")
        self.example = example


@dataclass(frozen=True)
class WrittenDate:
    start: datetime.date
    precision: Period = "day"

    def get_period_start(self, period: Period) -> datetime.date | None:
        """Return the first day of its period, or None if the date is too vague. Weeks start on Monday."""
        if PERIODS.index(period) < PERIODS.index(self.precision):
            return None
        if period in ("day", "week"):
            return self.start - datetime.timedelta(self.start.weekday() if period == "week" else 0)
        month_count = {"month": 1, "quarter": 3, "year": 12}[period]
        return self.start.replace(month=self.start.month - (self.start.month - 1) % month_count, day=1)


def format_period(start: datetime.date, period: Period) -> str:
    """Return 2027-01-04, 2027-W01, 2027-01, 2027-Q1 or 2027. Such names sort in time order."""
    formats = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m", "quarter": f"%Y-Q{(start.month + 2) // 3}"}
    return start.strftime(formats.get(period, "%Y"))


def parse_dates(cells: Iterable[str], order: DateOrder | None = None) -> dict[str, WrittenDate]:
    """Return the date of each distinct cell of one column, omitting the cells that are not dates.

    Whether the day or the month is first is inferred from the cells that have one reading only, such as 25/03/2027.
    If they do not agree or there are none, `order` decides. Without it, raise AmbiguousDateError.
    """
    readings = {cell: _list_readings(cell) for cell in dict.fromkeys(cells)}
    evidence = {index for pair in readings.values() for index in (0, 1) if pair[index] and not pair[1 - index]}
    if len(evidence) == 1:
        (index,) = evidence
    else:
        index = int(order == "month-first")
        examples = (cell for cell, pair in readings.items() if all(pair) and pair[0] != pair[1])
        if order is None and (example := next(examples, None)):
            raise AmbiguousDateError(example)
    return {cell: date for cell, pair in readings.items() if (date := pair[index] or pair[1 - index])}


def _list_readings(cell: str) -> tuple[WrittenDate | None, WrittenDate | None]:
    """Return the reading with the day first and that with the month first. Most formats give the same twice."""
    if len(cell) > _MAX_CHARACTERS:
        return None, None
    text = get_label_key(cell)
    if re.fullmatch(r"\d+([.,]\d+)?", text) and not re.fullmatch(rf"\d\d?\.{_YEAR}|{_YEAR}\.\d\d", text):
        return (date := _parse_number(re.split("[.,]", text)[0])), date
    return _parse_text(_TIME.sub(" ", text).strip())


def _parse_number(digits: str) -> WrittenDate | None:
    if re.fullmatch(_YEAR, digits):
        return _create_date(digits, precision="year")
    if len(digits) == 5:  # An Excel serial number, from 1927 on. An earlier one cannot be told from a year.
        return WrittenDate(_EXCEL_EPOCH + datetime.timedelta(int(digits)))
    if len(digits) == 6:
        return _create_date(digits[:4], digits[4:], precision="month")
    if len(digits) in (8, 14):
        return _create_date(digits[:4], digits[4:6], digits[6:8])
    if len(digits) in (10, 13) and digits.startswith("1"):  # Unix time, in seconds or milliseconds.
        return WrittenDate(datetime.datetime.fromtimestamp(int(digits[:10]), datetime.UTC).date())
    return None


@lru_cache(maxsize=2**15)
def _parse_text(text: str) -> tuple[WrittenDate | None, WrittenDate | None]:
    if match := next(filter(None, (pattern.fullmatch(text) for pattern in _QUARTERS)), None):
        return (date := _create_date(match["year"], 3 * int(match["quarter"]) - 2, precision="quarter")), date
    numbers = re.findall(r"\d+", text)
    if len(numbers) not in (1, 2, 3):
        return None, None
    is_year_first = len(numbers[0]) == 4
    year, others = (numbers[0], numbers[1:]) if is_year_first else (numbers[-1], numbers[:-1])
    date = None
    if len(others) == 2:
        if not is_year_first:
            return _create_date(year, others[1], others[0]), _create_date(year, others[0], others[1])
        date = _create_date(year, others[0], others[1])
    elif month := next(filter(None, map(_find_month, reversed(_WORD.findall(text)))), None):
        if others:
            date = _create_date(year, month, others[0])
        elif len(year) == 4 or re.fullmatch(r"\D+-\d\d", text):  # Excel's "Mar-27", but not "March 27".
            date = _create_date(year, month, precision="month")
    elif others and len(year) == 4 and re.fullmatch(r"\d+[./-]\d+", text):
        date = _create_date(year, others[0], precision="month")
    return date, date


@lru_cache(maxsize=2**10)
def _find_month(word: str) -> int | None:
    """Only month names go to dateparser, which takes milliseconds for each cell and guesses at what is missing."""
    from dateparser.languages.loader import default_loader  # Slow to import.

    names = "january february march april may june july august september october november december".split()
    for language in _MONTH_LANGUAGES:
        info = default_loader.get_locale(language).info
        for month, name in enumerate(names, 1):
            if strip_accents(word) in map(strip_accents, info[name]):
                return month
    return None


def _create_date(
    year: str, month: int | str = 1, day: int | str = 1, *, precision: Period = "day"
) -> WrittenDate | None:
    """Return None for a date that does not exist. A year of two digits is no later than next year."""
    if len(year) == 2:
        last_year = datetime.date.today().year + 1
        year = str(last_year - (last_year - int(year)) % 100)
    with suppress(ValueError, OverflowError):
        if re.fullmatch(_YEAR, year):
            return WrittenDate(datetime.date(int(year), int(month), int(day)), precision)
    return None
