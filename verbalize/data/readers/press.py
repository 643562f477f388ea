"""The columns and dates that the news-database readers share."""

import datetime
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from verbalize.data.readers.base import RowStream, create_record_stream

PRESS_COLUMNS = ("headline", "date", "source", "section", "byline", "text")
YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")

# The databases' interface languages. Trying all of dateparser's 200 would take seconds.
_DATE_LANGUAGES = ["en", "fr", "de", "es", "it", "pt", "nl", "sv", "da", "pl", "ru", "ja", "zh", "ko"]
_MAX_DATE_CHARACTERS = 100


def create_press_stream(name: str, articles: Sequence[Mapping[str, object]], format_name: str) -> RowStream:
    records = [{column: article.get(column, "") for column in PRESS_COLUMNS} for article in articles]
    warnings: tuple[str, ...] = ()
    if empty_count := sum(not record["text"] for record in records):
        warnings = (f"Articles of “{name}” that have no body: {empty_count:,}. Download them as full text.",)
    return create_record_stream(name, records, format=format_name, text_columns=("headline", "text"), warnings=warnings)


def parse_date(line: str) -> datetime.date | None:
    """Return the date that `line` starts with. One in digits alone is ambiguous, and gives None."""
    year = YEAR.search(line)
    if not year or len(line) > _MAX_DATE_CHARACTERS:
        return None
    # A weekday, a time or an edition may follow the date.
    text = " ".join((line[: year.end()] if line[: year.start()].strip() else line).split())
    return _parse_date_text(text) if any(map(str.isalpha, text)) else None


@lru_cache(maxsize=2**14)
def _parse_date_text(text: str) -> datetime.date | None:
    import dateparser  # Slow to import.

    parsed = dateparser.parse(
        text, languages=_DATE_LANGUAGES, settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    )
    return parsed.date() if parsed else None
