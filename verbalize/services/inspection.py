"""Reporting what is read from a file, with no model loaded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from verbalize.data.columns import (
    choose_columns,
    extract_articles,
    list_label_columns,
    read_label_names,
)
from verbalize.data.corpus import find_class_names, get_article_key, is_none_of_these
from verbalize.data.label_sets import LabelSet
from verbalize.data.normalization import get_label_key
from verbalize.data.readers import ReadOptions
from verbalize.data.tables import open_table


@dataclass(frozen=True, kw_only=True)
class FileInspection:
    name: str
    format: str
    article_count: int
    """The rows that have text. In a multi-label file, the rows of one article count once."""
    empty_count: int
    class_counts: dict[str, int]
    """The number of articles in each class. Empty unless labels were requested."""
    columns: list[str]
    text_columns: list[str]
    label_columns: list[str]
    warnings: list[str]


def inspect_file(
    path: str | Path,
    *,
    labelled: bool = False,
    multi_label: bool = False,
    text_columns: Sequence[str] = (),
    label_column: str | None = None,
    read_options: ReadOptions | None = None,
) -> FileInspection:
    """Read a file or directory as training would. `multi_label` and `label_column` each imply `labelled`."""
    labelled = labelled or multi_label or label_column is not None
    table = open_table(path, read_options, [*text_columns, *filter(None, [label_column])])
    columns = choose_columns(table, text=text_columns, label=label_column, labelled=labelled)
    articles = extract_articles(table, columns)
    label_sets: list[LabelSet] = [()] * len(articles)
    if labelled:
        label_sets = read_label_names(table, columns, (), (), multi_label=multi_label)
    label_sets_by_article = {
        get_article_key(article) if multi_label else index: label_set
        for index, (article, label_set) in enumerate(zip(articles, label_sets, strict=True))
        if article["text"]
    }
    return FileInspection(
        name=table.name,
        format=table.format,
        article_count=len(label_sets_by_article),
        empty_count=sum(not article["text"] for article in articles),
        class_counts=_count_classes(list(label_sets_by_article.values()), multi_label=multi_label),
        columns=list(table.frame.columns),
        text_columns=list(columns.text),
        label_columns=list_label_columns(table, columns) if labelled else [],
        warnings=list(table.warnings),
    )


def _count_classes(label_sets: Sequence[LabelSet], *, multi_label: bool) -> dict[str, int]:
    labels = [label for label_set in label_sets for label in label_set if not (multi_label and is_none_of_these(label))]
    counts = Counter(map(get_label_key, labels))
    return {name: counts[get_label_key(name)] for name in find_class_names(labels)}
