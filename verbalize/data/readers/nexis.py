"""Nexis downloads, from the lines of any document format.

In the classic layout, each article starts with "1 of 9 DOCUMENTS", then has its source, date and headline, fields
such as "LENGTH:", the body, and more fields. In the Nexis Uni layout, each has its headline, source and date, fields,
"Body", the body, and ends with "End of Document". Field names are in the language of the interface.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from verbalize.data.normalization import normalize_text, strip_accents
from verbalize.data.readers.base import RowStream
from verbalize.data.readers.paragraphs import list_paragraphs
from verbalize.data.readers.press import YEAR, create_press_stream, parse_date

_OF = "(?:of|de|sur|von|van|di)"
_START_MARKER = re.compile(
    rf"(?:FOCUS - )?(?:\d+ {_OF} \d+ do[ck]ument\w*|do[ck]umento? \d+ {_OF} \d+(?: do[ck]ument\w*)?)", re.IGNORECASE
)
_END_MARKER = re.compile(
    r"end of document|fin d[ue] document|ende des dokuments|einde van (?:het )?document|fine? del documento",
    re.IGNORECASE,
)
_BODY_MARKERS = frozenset(["body", "corps", "corps du texte", "texte", "text", "textkorper", "hauptteil", "tekst"])
_TRAILER_MARKERS = frozenset(["classification", "klassifizierung", "graphic", "graphique", "grafik"])
_COPYRIGHT = re.compile(r"(?:copyright|©|\(c\))\s", re.IGNORECASE)
_EDITION = re.compile(r".{0,30}\b(?:[eé]dition|ausgabe)\b.{0,20}|correction appended", re.IGNORECASE)
_PAGE_NUMBER = re.compile(r"(?:page|seite) \d+ (?:of|sur|von) \d+", re.IGNORECASE)
_FIELD = re.compile(r"([^\W\d][\w -]{1,24}?) ?:\s*(.*)", re.DOTALL)
_FIELD_NAMES = {
    "headline": "headline titre uberschrift",
    "section": "section rubrique rubrik sectie seccion sezione",
    "byline": "byline auteur autor autore",
    "length": "length longueur lange laenge lengte longitud lunghezza",
    "highlight": "highlight encart",
    "load_date": "load-date date-chargement date-de-chargement update ladedatum",
    "other": "dateline source series name type url graphic graphique grafik language langue sprache taal subject sujet "
    "publication-type type-publication document-type journal-code code-revue zeitungs-code correction correction-date "
    "distribution origine-depeche notes",
}
_FIELD_KINDS = {name: kind for kind, names in _FIELD_NAMES.items() for name in names.split()}
_MAX_HEADER_PARAGRAPHS = 20
_CENTRED_INDENT = " " * 8

type Article = dict[str, object]


def is_nexis_export(lines: Sequence[str]) -> bool:
    has_marker = any(_is_marker(line, _START_MARKER) or _is_marker(line, _END_MARKER) for line in lines)
    return has_marker and any(_parse_field(line)[0] in ("length", "load_date") for line in lines)


def read_nexis(name: str, lines: Sequence[str]) -> RowStream:
    lines = [line for line in lines if not _is_marker(line, _PAGE_NUMBER)]
    if any(_is_marker(line, _END_MARKER) for line in lines):
        *sections, remainder = _split_at_markers(lines, _END_MARKER)
        if any(_parse_field(paragraph)[0] == "length" for paragraph in remainder):
            sections.append(remainder)
        articles = [_parse_uni_article(paragraphs) for paragraphs in sections if paragraphs]
    else:
        _, *sections = _split_at_markers(lines, _START_MARKER)
        articles = [_parse_classic_article(paragraphs) for paragraphs in sections if paragraphs]
    return create_press_stream(name, articles, "Nexis")


def _parse_classic_article(paragraphs: list[str]) -> Article:
    kinds = [_parse_field(paragraph, is_upper_case=True)[0] for paragraph in paragraphs]
    # Without any field, the body follows the source, the date and the headline.
    first_field = next((index for index, kind in enumerate(kinds[:8]) if kind and kind != "load_date"), 3)
    body_start = _find_end_of_fields(kinds, first_field)
    header = [paragraph for paragraph in paragraphs[:first_field] if not _COPYRIGHT.match(paragraph.strip())]
    source, *other_lines = [line for paragraph in header for line in paragraph.split("\n")] or [""]
    date_line = _find_date_line(other_lines)
    headline = [
        paragraph
        for paragraph in header[1:]
        if date_line not in paragraph.split("\n")
        and not paragraph.startswith(_CENTRED_INDENT)
        and not _EDITION.fullmatch(normalize_text(paragraph))
    ]
    # The fields after the body surround the load date, and the copyright notice comes last.
    indices = range(len(paragraphs) - 1, body_start - 1, -1)
    copyright_index = next((index for index in indices[:3] if _COPYRIGHT.match(paragraphs[index].strip())), len(kinds))
    body_end = next((index for index in indices if _is_load_date(paragraphs[index])), copyright_index)
    while body_end > body_start and kinds[body_end - 1] == "other":
        body_end -= 1
    body = [re.sub(r"^\s*(?:BODY|TEXTE?):", "", paragraph) for paragraph in paragraphs[body_start:body_end]]
    return _create_article(" ".join(headline), source, date_line, paragraphs[first_field:body_start], body)


def _parse_uni_article(paragraphs: list[str]) -> Article:
    """The first article's `paragraphs` start with the cover page, so the header is located from its end."""
    kinds = [_parse_field(paragraph)[0] for paragraph in paragraphs]
    names = [strip_accents(paragraph) if len(paragraph) < 30 else "" for paragraph in paragraphs]
    length_index = kinds.index("length") if "length" in kinds else 0
    marker_indices = (index for index in range(length_index, len(names)) if names[index] in _BODY_MARKERS)
    header_end = next(marker_indices, None)
    if header_end is None or (length_index and header_end > length_index + _MAX_HEADER_PARAGRAPHS):
        header_end = body_start = _find_end_of_fields(kinds, length_index)
    else:
        body_start = header_end + 1
    trailer_indices = (
        index
        for index in range(body_start, len(paragraphs))
        if names[index] in _TRAILER_MARKERS or _is_load_date(paragraphs[index])
    )
    body = paragraphs[body_start : next(trailer_indices, len(paragraphs))]
    header = paragraphs[max(0, header_end - _MAX_HEADER_PARAGRAPHS) : header_end]
    copyright_indices = (index for index in reversed(range(len(header))) if _COPYRIGHT.match(header[index].strip()))
    first_lines = [paragraph.split("\n")[0] for paragraph in header[: next(copyright_indices, len(header))]]
    date_line = _find_date_line(line for line in reversed(first_lines) if not _parse_field(line)[0])
    date_index = max((index for index, line in enumerate(first_lines) if line == date_line), default=2)
    headline, source = ["", "", *header[:date_index]][-2:]
    return _create_article(headline, source, date_line, header[date_index + 1 :], body)


def _create_article(
    headline: str, source: str, date_line: str | None, field_paragraphs: Iterable[str], body: Sequence[str]
) -> Article:
    fields = dict(map(_parse_field, field_paragraphs))
    return {
        "headline": fields.get("headline") or normalize_text(headline),
        "date": parse_date(date_line := normalize_text(date_line or "")) or date_line,
        "source": normalize_text(source),
        "section": fields.get("section", ""),
        "byline": fields.get("byline", ""),
        "text": "\n\n".join(filter(None, map(normalize_text, [fields.get("highlight", ""), *body]))),
    }


def _find_end_of_fields(kinds: Sequence[str | None], start: int) -> int:
    """Return the index after the header's last field. A field with an unlisted name may precede the length."""
    window = kinds[start : start + 8]
    end = start + window.index("length") if "length" in window else start
    while end < len(kinds) and kinds[end] not in (None, "load_date"):
        end += 1
    return end


def _find_date_line(lines: Iterable[str]) -> str | None:
    """Return the first of `lines` that is a date or, as in a monthly's "March 2024", has a year."""
    candidates = [line for line in lines if YEAR.search(line)][:2]
    return next((line for line in candidates if parse_date(line.strip())), candidates[0] if candidates else None)


def _parse_field(paragraph: str, *, is_upper_case: bool = False) -> tuple[str | None, str]:
    """Return the kind and value of a paragraph such as "SECTION: Sport", or (None, "") for any other."""
    match = _FIELD.match(paragraph.strip().replace("\xa0", " "))
    if not match or (is_upper_case and not match[1].isupper()):
        return None, ""
    kind = _FIELD_KINDS.get(strip_accents(match[1]).replace(" ", "-"))
    return (kind, normalize_text(match[2])) if kind else (None, "")


def _is_load_date(paragraph: str) -> bool:
    """German names this field "UPDATE", which can also start a paragraph of an English body."""
    kind, value = _parse_field(paragraph)
    return kind == "load_date" and len(value.split()) <= 5 and bool(YEAR.search(value))


def _is_marker(line: str, marker: re.Pattern[str]) -> bool:
    return len(line) < 200 and bool(marker.fullmatch(" ".join(line.split())))


def _split_at_markers(lines: Iterable[str], marker: re.Pattern[str]) -> Iterator[list[str]]:
    """Yield the paragraphs before, between and after the lines that match `marker`."""
    section: list[str] = []
    for line in lines:
        if _is_marker(line, marker):
            yield list_paragraphs(section)
            section = []
        else:
            section.append(line)
    yield list_paragraphs(section)
