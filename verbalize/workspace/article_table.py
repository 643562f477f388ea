"""Every row of a project's files as one table, with the label and the use of each. A row is an index into it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from verbalize.common import limits
from verbalize.data.annotations import select_holdout
from verbalize.data.corpus import Examples, get_article_key, get_text_key
from verbalize.data.duplicates import group_near_duplicates
from verbalize.data.labels import NO_LABEL, Label, to_label_array
from verbalize.workspace import records, search_index
from verbalize.workspace.database import open_transaction
from verbalize.workspace.label_map import LabelMap
from verbalize.workspace.project_state import FileContents, ProjectState

NO_CLASS = NO_LABEL
NO_GROUP = 0


class Use(IntEnum):
    UNLABELLED = 0
    TRAINING = 1
    HELD_OUT = 2
    """Reserved for the audit sample, and not yet checked."""
    AUDIT = 3
    TEST = 4
    EMPTY = 5
    REVIEWED = 6
    """Labelled in a predicted file, outside its audit sample."""


USE_TITLES = {
    Use.UNLABELLED: "Unlabelled",
    Use.TRAINING: "Training",
    Use.HELD_OUT: "Held out",
    Use.AUDIT: "Checked",
    Use.TEST: "Test",
    Use.EMPTY: "No text",
    Use.REVIEWED: "Reviewed",
}


class ArticleRows:
    """The part of the table that depends only on the files. Rows with the same article key share a key index."""

    def __init__(self, contents: FileContents) -> None:
        self.database_path, self.files = contents.database_path, list(contents.articles)
        self.articles = [article for articles in contents.articles.values() for article in articles]
        row_counts = [len(articles) for articles in contents.articles.values()]
        id_ranges = [
            records.get_article_ids(file.id, count) for file, count in zip(self.files, row_counts, strict=True)
        ]
        self.ids = np.concatenate([np.empty(0, np.int64), *(np.arange(ids.start, ids.stop) for ids in id_ranges)])
        self.file_indices = np.repeat(np.arange(len(self.files)), row_counts)
        self.key_indices, self.keys = pd.Index([article.key for article in self.articles], dtype=object).factorize()
        self.first_rows = np.unique(self.key_indices, return_index=True)[1]
        """For each key index, its first row."""
        self.text_lengths = np.array([len(article.fields["text"]) for article in self.articles], np.int64)
        self._columns: dict[str, pd.Categorical] = {}

    def __len__(self) -> int:
        return len(self.articles)

    @cached_property
    def column_names(self) -> list[str]:
        return self.list_columns(range(len(self.files)))

    def list_columns(self, file_indices: Iterable[int]) -> list[str]:
        """Return the columns of these files, in order of first appearance, and `text` if their text columns differ."""
        files = [(self.files[index], np.searchsorted(self.file_indices, index)) for index in file_indices]
        names = [name for file, first_row in files for name in file.columns or self.articles[first_row].fields]
        return list(dict.fromkeys(names + ["text"] * (len({file.text_columns for file, _ in files}) > 1)))

    def find_key_rows(self, keys: Sequence[str]) -> np.ndarray:
        """Return, for each row, the index of its article key in `keys`, or -1."""
        key_indices, indices = self.keys.get_indexer(pd.Index(keys, dtype=object)), np.full(len(self.keys), -1)
        indices[key_indices[key_indices >= 0]] = np.flatnonzero(key_indices >= 0)
        return indices[self.key_indices]

    def find_row(self, article_id: int) -> int | None:
        return next(iter(np.flatnonzero(self.ids == article_id).tolist()), None)

    def search_words(self, query: str) -> np.ndarray:
        """Return the mask of the rows that have every word of `query`."""
        with open_transaction(self.database_path) as connection:
            return np.isin(self.ids, np.array(search_index.find_article_ids(connection, query), np.int64))

    def read_rows(self, rows: Iterable[int]) -> list[dict[str, str]]:
        """Return every cell of `rows`, by column name. `text` is the article's, unless its file has such a column."""
        rows = list(rows)
        article_ids = self.ids[rows].tolist()
        with open_transaction(self.database_path) as connection:
            cells = records.read_cells(connection, article_ids)
        pairs = zip(rows, article_ids, strict=True)
        return [{**self.articles[row].fields, **cells.get(article_id, {})} for row, article_id in pairs]

    def get_column(self, name: str) -> pd.Categorical:
        """Return a column's stripped values, which are "" in a file that lacks it."""
        if name not in self._columns:
            with open_transaction(self.database_path) as connection:
                cells = records.read_column(connection, name)
            pairs = zip(self.ids.tolist(), self.articles, strict=True)
            values = [cells.get(article_id, article.fields.get(name, "")).strip() for article_id, article in pairs]
            self._columns[name] = pd.Categorical.from_codes(*pd.Index(values, dtype=object).factorize())
        return self._columns[name]

    @cached_property
    def duplicate_groups(self) -> np.ndarray:
        """For each row, the number of its group of near-duplicates, largest group first, or NO_GROUP."""
        limits.check_limit(
            len(self.keys), limits.MAX_DUPLICATE_SEARCH_ROWS, "articles to compare", "Use a smaller project for this."
        )
        # The articles about the entities of one sentence share their text, and are not duplicates of each other.
        articles = [self.articles[row].fields for row in self.first_rows]
        text_indices, texts = pd.Index([article["text"] for article in articles], dtype=object).factorize()
        text_groups = np.array(group_near_duplicates(tuple(texts)), np.int64)[text_indices]
        entities = [article.get("entity", "") for article in articles]
        groups = pd.MultiIndex.from_arrays([text_groups, entities]).factorize()[0][self.key_indices]
        sizes = np.bincount(groups, self.text_lengths > 0)
        numbers = np.argsort(np.argsort(-sizes, kind="stable")) + 1
        return np.where(sizes[groups] > 1, numbers[groups], NO_GROUP)


@dataclass(frozen=True)
class LabellingPlan:
    """What labelling some rows would do. Counts are of distinct articles."""

    labels: dict[str, Label]
    """By key, the new label of each article whose label would change."""
    replaced_keys: frozenset[str]
    """Those of `keys` that have another label."""
    protected_count: int
    """The test and audit articles, which are left as they are."""

    @property
    def keys(self) -> list[str]:
        return list(self.labels)


@dataclass(frozen=True, eq=False)
class ArticleTable:
    rows: ArticleRows
    labels: np.ndarray
    """For each row, a `Label` or NO_CLASS."""
    uses: np.ndarray

    def plan_labelling(self, rows: np.ndarray, change: Label | Callable[[Label | None], Label | None]) -> LabellingPlan:
        """`change` is the new label, or computes it from the old one. Raise if MAX_LABELLED_ROWS would be exceeded."""

        def list_keys(selected_rows: np.ndarray) -> list[str]:
            return self.rows.keys[np.unique(self.rows.key_indices[selected_rows])].tolist()

        changed_rows = rows[self.is_labellable[rows]]
        keys = self.rows.keys[self.rows.key_indices[changed_rows]]
        old_labels = dict(zip(keys, self.labels[changed_rows].tolist(), strict=True))
        changes = {
            old: change(None if old == NO_CLASS else old) if callable(change) else change
            for old in set(old_labels.values())
        }
        labels = {key: new for key, old in old_labels.items() if (new := changes[old]) is not None and new != old}
        plan = LabellingPlan(
            labels,
            frozenset(key for key in labels if old_labels[key] != NO_CLASS),
            len(list_keys(rows[np.isin(self.uses[rows], (Use.HELD_OUT, Use.AUDIT, Use.TEST))])),
        )
        self.check_label_limit(len(plan.keys) - len(plan.replaced_keys))
        return plan

    def check_label_limit(self, added_count: int) -> None:
        label_count = len(np.unique(self.rows.key_indices[np.isin(self.uses, (Use.TRAINING, Use.REVIEWED))]))
        limits.check_limit(
            label_count + added_count, limits.MAX_LABELLED_ROWS, "labelled articles", "Narrow the search first."
        )

    @cached_property
    def is_labellable(self) -> np.ndarray:
        """The mask of the rows that may be labelled outside the audit."""
        return np.isin(self.uses, (Use.UNLABELLED, Use.TRAINING, Use.REVIEWED))


@dataclass(frozen=True)
class _TableKey:
    rows: ArticleRows
    label_map: LabelMap
    annotations_revision: int
    state: ProjectState = field(compare=False)


def load_article_table(state: ProjectState) -> ArticleTable:
    """Return the table of `state`, which is built again only when its files, classes or labels have changed."""
    rows = load_article_rows(state.contents)
    return _build_table(_TableKey(rows, state.label_map, state.annotations_revision, state))


load_article_rows = lru_cache(maxsize=4)(ArticleRows)


@lru_cache(maxsize=2)
def _build_table(key: _TableKey) -> ArticleTable:
    rows, state = key.rows, key.state
    labels, uses = (
        np.full(len(rows), NO_CLASS, object if key.label_map.multi_label else int),
        np.full(len(rows), Use.UNLABELLED, np.int8),
    )

    def assign_rows(keys: Sequence[str], key_labels: Sequence[Label], use: Use, mask: np.ndarray | bool = True) -> None:
        indices = rows.find_key_rows(keys)
        is_assigned = (indices >= 0) & mask
        labels[is_assigned], uses[is_assigned] = to_label_array(key_labels)[indices[is_assigned]], use

    def assign_examples(examples: Examples, use: Use, mask: np.ndarray | bool = True) -> None:
        assign_rows(list(map(get_article_key, examples.articles)), examples.labels, use, mask)

    # A later assignment overrides an earlier one.
    random_labels = {
        article_key: state.get_label(annotation.class_ids)
        for article_key, annotation in state.annotations.items()
        if annotation.sampling == "random"
    }
    held_out_keys = [*map(get_article_key, select_holdout(state.uploaded)), *random_labels]
    assign_rows(held_out_keys, [NO_CLASS] * len(held_out_keys), Use.HELD_OUT)
    checked = {article_key: label for article_key, label in random_labels.items() if label is not None}
    assign_rows(list(checked), list(checked.values()), Use.AUDIT)
    if test_keys := set(map(get_text_key, state.uploaded.test.articles)):
        key_length = len(next(iter(test_keys)))
        uses[np.array([article_key[:key_length] in test_keys for article_key in rows.keys])[rows.key_indices]] = (
            Use.TEST
        )
    assign_examples(state.corpus.labelled, Use.TRAINING)
    is_test_file = np.array([file.role == "test" for file in rows.files], bool)[rows.file_indices]
    for row in np.flatnonzero(is_test_file):
        label = state.get_label(rows.articles[row].class_ids)
        labels[row], uses[row] = NO_CLASS if label is None else label, Use.TEST
    assign_examples(state.uploaded.test, Use.TEST, uses == Use.TEST)
    uses[rows.text_lengths == 0] = Use.EMPTY
    return ArticleTable(rows, labels, uses)
