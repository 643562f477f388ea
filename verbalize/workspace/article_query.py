"""Selecting and ordering rows of the article table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from verbalize.data.labels import get_class_indices
from verbalize.services.article_search import Theme, find_nearest, find_themes
from verbalize.workspace.article_predictions import TablePredictions
from verbalize.workspace.article_table import NO_CLASS, NO_GROUP, ArticleRows, Use

type Order = Literal["file", "least_confident", "most_confident"]
type ColumnKind = Literal["category", "number", "date", "text"]

EMPTY_SET = -2
"""In a query, selects the multi-label rows that have none of the classes."""
_MAX_CATEGORIES = 500
_MAX_CATEGORY_CHARACTERS = 120
_MIN_RANGE_VALUES = 13
_NUMBER = re.compile(r"[+-]?\d{1,15}(\.\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?")
_MAX_BACKGROUND_ROWS = 3000


@dataclass(frozen=True)
class ColumnSummary:
    kind: ColumnKind
    values: list[str]
    """The distinct non-empty values, sorted. Empty for the kind "text"."""


@dataclass(frozen=True)
class ColumnFilter:
    """A row passes if its cell meets every condition that is set. Bounds are numbers or ISO dates, and inclusive."""

    name: str
    values: tuple[str, ...] = ()
    substring: str = ""
    minimum: float | str | None = None
    maximum: float | str | None = None


@dataclass(frozen=True, kw_only=True)
class ArticleQuery:
    """An empty field does not filter."""

    words: str = ""
    meaning: str = ""
    nearest_count: int = 50
    """The number of rows that a search by meaning returns."""
    labels: tuple[int, ...] = ()
    predictions: tuple[int, ...] = ()
    only_disagreements: bool = False
    only_duplicates: bool = False
    confidence: tuple[float, float] | None = None
    file_ids: tuple[int | None, ...] = ()
    uses: tuple[Use, ...] = ()
    columns: tuple[ColumnFilter, ...] = ()
    keys: tuple[str, ...] = ()
    order: Order = "file"
    """Near-duplicates are ordered by group instead. Under "file", a search by meaning has its nearest row first."""


@lru_cache(maxsize=4)
def select_rows(predictions: TablePredictions, query: ArticleQuery) -> np.ndarray:
    """Return the rows that match `query`, in its order. The array is cached: do not modify it."""
    rows = np.flatnonzero(_compute_mask(predictions, query))
    if query.meaning:
        rows = rows[predictions.is_encoded[rows]]
        if predictions.live_model is None or not len(rows):
            return rows[:0]
        embedding = predictions.live_model.embed_query(query.meaning)
        rows = rows[find_nearest(predictions.get_embeddings(rows), embedding, query.nearest_count)]
    if query.only_duplicates:
        return rows[np.argsort(predictions.table.rows.duplicate_groups[rows], kind="stable")]
    if query.order != "file":  # NaN sorts last either way.
        sign = 1 if query.order == "least_confident" else -1
        return rows[np.argsort(sign * predictions.confidence[rows], kind="stable")]
    return rows


@lru_cache(maxsize=16)
def summarize_column(rows: ArticleRows, name: str) -> ColumnSummary:
    """Choose the kind of filter that suits a column."""
    values = [value for value in rows.get_column(name).categories if value]
    if len(values) >= _MIN_RANGE_VALUES:
        if all(map(_NUMBER.fullmatch, values)):
            return ColumnSummary("number", sorted(values, key=float))
        if all(map(_ISO_DATE.fullmatch, values)):
            return ColumnSummary("date", sorted(values))
    if len(values) <= _MAX_CATEGORIES and max(map(len, values), default=0) <= _MAX_CATEGORY_CHARACTERS:
        return ColumnSummary("category", sorted(values, key=str.casefold))
    return ColumnSummary("text", [])


def list_class_rows(predictions: TablePredictions, class_index: int) -> np.ndarray:
    """Return a row for each encoded article that has this label, or has none and this prediction.

    Test and audit articles are left out, so that no class is built from the articles that measure it.
    """
    table = predictions.table
    classes = np.where(table.labels == NO_CLASS, predictions.classes, table.labels)
    rows = np.flatnonzero(_match_classes(classes, [class_index]) & table.is_labellable & predictions.is_encoded)
    return rows[np.unique(table.rows.key_indices[rows], return_index=True)[1]]


@lru_cache(maxsize=8)
def find_class_themes(predictions: TablePredictions, class_index: int, theme_count: int) -> list[Theme]:
    """Return the themes of a class. Their `indices` point into `list_class_rows`."""
    if predictions.live_model is None:
        return []
    table, rows = predictions.table, list_class_rows(predictions, class_index)
    other_rows = np.setdiff1d(np.flatnonzero(table.is_labellable), rows)
    other_rows = np.random.default_rng(0).permutation(other_rows)[:_MAX_BACKGROUND_ROWS]
    texts, other_texts = ([table.rows.articles[row].fields["text"] for row in part] for part in (rows, other_rows))
    language, embed_term = predictions.state.config.language, predictions.live_model.embed_query
    return find_themes(texts, predictions.get_embeddings(rows), other_texts, theme_count, language, embed_term)


def _compute_mask(predictions: TablePredictions, query: ArticleQuery) -> np.ndarray:
    table, rows = predictions.table, predictions.table.rows
    mask = rows.search_words(query.words) if query.words else np.ones(len(rows), bool)
    if query.labels:
        mask &= _match_classes(table.labels, query.labels)
    if query.predictions:
        mask &= _match_classes(predictions.classes, query.predictions)
    if query.only_disagreements:
        mask &= (table.labels != NO_CLASS) & (predictions.classes != NO_CLASS) & (table.labels != predictions.classes)
    if query.only_duplicates:
        mask &= rows.duplicate_groups != NO_GROUP
    if query.confidence:
        mask &= (predictions.confidence >= query.confidence[0]) & (predictions.confidence <= query.confidence[1])
    if query.file_ids:
        mask &= np.array([file.id in query.file_ids for file in rows.files])[rows.file_indices]
    if query.uses:
        mask &= np.isin(table.uses, query.uses)
    if query.keys:
        mask &= rows.find_key_rows(query.keys) >= 0
    for column_filter in query.columns:
        mask &= _match_column(rows.get_column(column_filter.name), column_filter)
    return mask


def _match_classes(labels: np.ndarray, class_indices: Sequence[int]) -> np.ndarray:
    """Return the mask of the labels that hold any of `class_indices`, which may include NO_CLASS and EMPTY_SET."""
    codes, distinct = pd.factorize(labels)
    matches = [
        not {*(get_class_indices(label) or [EMPTY_SET])}.isdisjoint(class_indices) for label in distinct.tolist()
    ]
    return np.array(matches, bool)[codes]


def _match_column(column: pd.Categorical, column_filter: ColumnFilter) -> np.ndarray:
    """Test each distinct value once."""
    values, mask = column.categories, np.ones(len(column.categories), bool)
    if column_filter.values:
        mask &= values.isin(column_filter.values)
    if substring := column_filter.substring.casefold():
        mask &= np.array([substring in value.casefold() for value in values])
    for bound, compare in ((column_filter.minimum, np.greater_equal), (column_filter.maximum, np.less_equal)):
        if isinstance(bound, str):
            mask &= (values != "") & compare(np.array(values, f"U{len(bound)}"), bound)
        elif bound is not None:
            mask &= compare(pd.to_numeric(values, errors="coerce").to_numpy(float), bound)
    return mask[column.codes]
