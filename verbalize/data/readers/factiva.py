"""Factiva's HTML downloads. Only their markup is relied on, so the interface language does not matter."""

import re
from contextlib import suppress
from datetime import date

from lxml import etree

from verbalize.data.normalization import normalize_text
from verbalize.data.readers.base import RowStream, UnreadableFileError
from verbalize.data.readers.press import YEAR, create_press_stream, parse_date

# An article's classes are "article" and its language, as in "article frArticle".
_FIND_ARTICLES = etree.XPath("//div[starts-with(@class, 'article ') and contains(@class, 'Article')]")
_FIND_PARAGRAPHS = etree.XPath(".//*[contains(@class, 'articleParagraph')]")
_FIND_HEADLINES = etree.XPath(".//div[@id='hd'] | .//div[span[contains(@class, 'Headline')]]")
_FIND_RESULT_LIST = etree.XPath("//div[@class='leadFields']")
# The codes of the layout "Full Article/Report plus Indexing".
_FIELD_COLUMNS = {"HD": "headline", "PD": "date", "SN": "source", "SE": "section", "BY": "byline"}
_ACCESSION_DATE = re.compile(r"article-\w{8}(\d{8})")
_TIME = re.compile(r"\d{1,2}[:h]\d\d")


def is_factiva_export(root: etree._Element) -> bool:
    articles = _FIND_ARTICLES(root)
    return any(_FIND_PARAGRAPHS(article) or _FIND_HEADLINES(article) for article in articles) or bool(
        _FIND_RESULT_LIST(root)
    )


def read_factiva(name: str, root: etree._Element) -> RowStream:
    if not (articles := _FIND_ARTICLES(root)):
        raise UnreadableFileError(f"“{name}” is a Factiva list of headlines. Download the articles in Article Format.")
    return create_press_stream(name, [_parse_article(article) for article in articles], "Factiva")


def _parse_article(article: etree._Element) -> dict[str, object]:
    fields = _parse_indexed_fields(article) or _parse_positional_fields(article)
    date_text = fields.get("date", "")
    text = "\n\n".join(filter(None, map(_extract_text, _FIND_PARAGRAPHS(article))))
    return {**fields, "date": parse_date(date_text) or _find_accession_date(article) or date_text, "text": text}


def _parse_indexed_fields(article: etree._Element) -> dict[str, str]:
    rows = ([*map(_extract_text, row.findall("td"))] for row in article.iter("tr"))
    fields = {_FIELD_COLUMNS[row[0]]: row[1] for row in rows if len(row) == 2 and row[0] in _FIELD_COLUMNS}
    return fields if "date" in fields else {}


def _parse_positional_fields(article: etree._Element) -> dict[str, str]:
    """The unmarked lines are, in order: section, headline, byline, word count, date, time and source."""
    blocks = [block for block in article.iterdescendants("div") if block.find(".//div") is None]
    lines = [_extract_text(block) for block in blocks]
    headline_index = next((blocks.index(block) for block in _FIND_HEADLINES(article) if block in blocks), -1)
    fields = {"byline": next((_extract_text(block) for block in blocks if block.get("class") == "author"), "")}
    if headline_index >= 0:
        fields |= {"headline": lines[headline_index], "section": next(filter(None, lines[:headline_index]), "")}
    lines = [line for line in lines[headline_index + 1 :] if line and line != fields["byline"]]
    # A word count can look like a year, but has no second number.
    candidates = [index for index, line in enumerate(lines) if YEAR.search(line) and len(re.findall(r"\d+", line)) > 1]
    if candidates:
        date_index = next((index for index in candidates if parse_date(lines[index])), candidates[0])
        sources = (line for line in lines[date_index + 1 :] if not _TIME.search(line))
        fields |= {"date": lines[date_index], "source": next(sources, "")}
    return fields


def _find_accession_date(article: etree._Element) -> date | None:
    if match := _ACCESSION_DATE.match(article.getparent().get("id", "")):
        with suppress(ValueError):
            return date.fromisoformat(match[1])
    return None


def _extract_text(element: etree._Element) -> str:
    return normalize_text("".join(element.itertext()))
