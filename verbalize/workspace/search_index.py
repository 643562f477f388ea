"""The full-text index of a project's articles: a contentless FTS5 table, keyed by article id."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterable

from verbalize.data.normalization import normalize_text

type IndexedTexts = Iterable[tuple[int, str]]
"""Pairs of an article id and its text."""

# Latin, Greek, Cyrillic, Hebrew and Arabic diacritics. In Indic scripts a combining mark is a vowel, and stays.
_DIACRITICS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\ud800-\udfff]")
_UNDECOMPOSED_LETTERS = {"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"}
# Thai, Lao, Myanmar, Khmer, kana and Han. Each character is a token, so a word of them is searched as a phrase.
_UNSPACED_CHARACTER = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
)
_QUERY_TERM = re.compile(r'["“«„]([^"“”«»]+)["“”»]|(\S+)')


def insert_texts(connection: sqlite3.Connection, texts: IndexedTexts) -> None:
    rows = ((article_id, _fold_text(text)) for article_id, text in texts)
    connection.executemany("INSERT INTO article_search (rowid, text) VALUES (?, ?)", rows)


def erase_texts(connection: sqlite3.Connection, texts: IndexedTexts) -> None:
    """Delete `texts` from the index, and leave none of their tokens in the file."""
    rows = ((article_id, _fold_text(text)) for article_id, text in texts)
    connection.executemany("INSERT INTO article_search (article_search, rowid, text) VALUES ('delete', ?, ?)", rows)
    # A deletion only appends tombstones, which hold the tokens too. Merging the segments drops both, and
    # PRAGMA secure_delete zeroes their pages. FTS5's own secure-delete option would need SQLite 3.42.
    connection.execute("INSERT INTO article_search (article_search) VALUES ('optimize')")


def split_query(query: str) -> list[str]:
    """Return the words and the quoted phrases of `query`."""
    return [phrase or word for phrase, word in _QUERY_TERM.findall(normalize_text(query))]


def find_article_ids(connection: sqlite3.Connection, query: str) -> list[int]:
    """Return the articles that have every word of `query`, ignoring case and diacritics.

    Quotation marks make a phrase, and a final `*` a prefix. Nothing else in `query` is syntax.
    """
    terms = split_query(query)
    expression = " ".join('"' + _fold_text(term).replace('"', " ") + '"' + "*" * term.endswith("*") for term in terms)
    rows = connection.execute("SELECT rowid FROM article_search WHERE text MATCH ?", (expression or '""',))
    return [article_id for (article_id,) in rows]


def _fold_text(text: str) -> str:
    """`erase_texts` must reproduce the indexed tokens, so a change to the result needs a migration."""
    if text.isascii():
        return text.lower()
    text = _DIACRITICS.sub("", unicodedata.normalize("NFKD", text).casefold())
    for letter, replacement in _UNDECOMPOSED_LETTERS.items():
        text = text.replace(letter, replacement)
    return _UNSPACED_CHARACTER.sub(r" \g<0> ", unicodedata.normalize("NFC", text))
