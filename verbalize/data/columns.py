"""Selecting a table's text, label and entity columns, and extracting articles and labels from them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from verbalize.common.defaults import NONE_OF_THESE
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.class_codes import ClassCodes, replace_codes, replace_table_codes
from verbalize.data.column_guessing import (
    TRUE_VALUES,
    find_indicator_columns,
    find_invalid_marks,
    find_main_column,
    guess_label_column,
    guess_text_columns,
    is_identifier_name,
    measure_prose,
)
from verbalize.data.corpus import Row, match_label_sets, match_labels
from verbalize.data.label_sets import LabelSet, deduplicate_labels, parse_label_cells
from verbalize.data.labels import Label
from verbalize.data.normalization import ENTITY_COLUMNS, LABEL_COLUMNS, get_label_key, get_name_key, normalize_text
from verbalize.data.tables import Table


class MultiLabelError(VerbalizeError):
    """A multi-label table was given where each article has one class."""

    def __init__(self, finding: str, alternative: str) -> None:
        super().__init__(
            f"{finding} A single-label classifier gives each article one class. Train a multi-label one "
            f"(--multi-label in a command, multi_label=True in Python), or {alternative}"
        )
        self.finding = finding


@dataclass(frozen=True)
class Columns:
    text: tuple[str, ...]
    label: str | None = None
    entity: str | None = None


class LabelScheme(Protocol):
    """What labels are matched against: a classifier's configuration, or its manifest."""

    @property
    def names(self) -> Sequence[str]: ...
    @property
    def class_codes(self) -> ClassCodes: ...
    @property
    def multi_label(self) -> bool: ...
    @property
    def fallback_index(self) -> int | None: ...


def choose_columns(
    table: Table,
    *,
    text: Sequence[str] = (),
    label: str | None = None,
    entity: str | None = None,
    labelled: bool = False,
    with_entity: bool = False,
    preferred: Sequence[str] = (),
) -> Columns:
    """Return the named columns, and a guess for the others. The caller shows the result to the user.

    `preferred` are an earlier file's text columns, which are kept if they include this table's main text.
    """
    text_columns = tuple(map(table.get_column, text))
    entity = table.get_column(entity) if entity else table.find_column(ENTITY_COLUMNS) if with_entity else None
    if label:
        label = table.get_column(label)
        if label in text_columns:
            raise VerbalizeError(f"The column “{label}” cannot be both the label and a text column. Choose another.")
    elif labelled:
        named_columns = (table.label_column, *(table.find_column([name]) for name in LABEL_COLUMNS))
        label = next((column for column in named_columns if column and column not in text_columns), None)
    if not text_columns:
        text_columns = _find_columns(table, preferred)
        if label in text_columns or find_main_column(table, {label, entity}) not in text_columns:
            text_columns = guess_text_columns(table, {label, entity})
    if labelled and label is None:
        label = guess_label_column(table, {*text_columns, entity})
    return Columns(text_columns, label, entity)


def match_columns(
    table: Table,
    known: Sequence[str],
    *,
    text: Sequence[str] = (),
    label: str | None = None,
    labelled: bool = False,
    with_entity: bool = False,
) -> Columns:
    """Return the columns to classify: `text` if given, or else those that the classifier learnt from, `known`.

    A table that lacks them is refused, unless its format defines the text or it has only one column of text.
    """
    text = text or _find_columns(table, known)
    columns = choose_columns(table, text=text, label=label, labelled=labelled, with_entity=with_entity)
    if text or not known or table.text_columns:
        return columns
    missing_names = [name for name in known if not table.find_column([name])]
    candidates = [column for column in table.frame.columns if column not in (columns.label, columns.entity)]
    if len(candidates) == 1 and len(missing_names) == len(known) and measure_prose(table, candidates[0]):
        return columns
    raise VerbalizeError(
        f"The classifier learnt from {format_names(known)}, but “{table.name}” has no {format_names(missing_names)}. "
        f"Its columns are {format_names(table.frame.columns)}. "
        "Rename them, or name the columns to classify (--text-column in a command)."
    )


def extract_articles(table: Table, columns: Columns, fields: Sequence[str] = ()) -> list[dict[str, str]]:
    """Return each row's text columns joined as `text`, with its entity and the other `fields`."""
    sources = {name: table.get_column(name) for name in fields if name != "entity" or not columns.entity}
    if columns.entity:
        sources["entity"] = columns.entity
    values = {name: [normalize_text(cell) for cell in table.frame[column]] for name, column in sources.items()}
    values["text"] = [
        normalize_text(" ".join(cells)) for cells in zip(*(table.frame[name] for name in columns.text), strict=True)
    ]
    return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


def extract_labels(table: Table, columns: Columns, classes: Sequence[str] = ()) -> list[str]:
    """Return each row's one label, or "". A multi-label table is refused; a name among `classes` is never split."""
    if columns.label is None:
        if indicator_columns := list_label_columns(table, columns):
            raise MultiLabelError(
                f"“{table.name}” has one column a class ({format_names(indicator_columns)}), as multi-label files do.",
                "name the one label column (--label-column).",
            )
        raise _create_missing_label_error(table)
    label_sets = parse_label_cells(table.frame[columns.label].tolist(), classes)
    # Without an identifier to tie them, rows with one text and different labels are a disagreement, not a set.
    other_columns = [column for column in table.frame.columns if column != columns.label]
    merged_sets = label_sets
    if any(map(is_identifier_name, other_columns)):
        merged_sets = _merge_label_sets(label_sets, [*table.frame[other_columns].itertuples(index=False, name=None)])
    if multi_label_indices := [index for index, labels in enumerate(merged_sets) if len(labels) > 1]:
        index = multi_label_indices[0]
        raise MultiLabelError(
            f"“{table.name}” is multi-label: the article in row {table.frame.index[index]} has several labels, "
            f"{format_names(merged_sets[index])} (rows like it: {len(multi_label_indices):,}).",
            "keep one label an article. If that is the name of one class, add the class first.",
        )
    return ["".join(labels) for labels in label_sets]


def extract_label_sets(
    table: Table, columns: Columns, classes: Sequence[str] = (), codes: ClassCodes = ()
) -> list[LabelSet]:
    """Return the labels of each row's article, from a list, a joined cell, one column a class, or one row a label.

    The rows of an article that is repeated all get its whole set. A row of zeros is "None of these".
    """
    if columns.label:
        known_names = [*classes, *(code for class_codes in codes for code in class_codes)]
        label_sets = parse_label_cells(table.frame[columns.label].tolist(), known_names, is_multi_label=True)
    elif label_columns := list_label_columns(table, columns, classes):
        label_sets = [
            tuple(column for column, cell in zip(label_columns, row, strict=True) if get_label_key(cell) in TRUE_VALUES)
            or (NONE_OF_THESE,) * any(map(str.strip, row))
            for row in table.frame[label_columns].itertuples(index=False, name=None)
        ]
    else:
        raise _create_missing_label_error(table)
    labels = list({label for label_set in label_sets for label in label_set})
    names = dict(zip(labels, replace_codes(labels, classes, codes), strict=True))
    label_sets = [tuple(names[label] for label in label_set) for label_set in label_sets]
    keys = [tuple(map(get_name_key, article.values())) for article in extract_articles(table, columns)]
    return _merge_label_sets(label_sets, keys)


def read_label_names(
    table: Table, columns: Columns, classes: Sequence[str], codes: ClassCodes, *, multi_label: bool
) -> list[LabelSet]:
    """Return each row's labels, with a class's name in place of its code. Without `multi_label`, at most one."""
    if multi_label:
        return extract_label_sets(table, columns, classes, codes)
    labels = extract_labels(replace_table_codes(table, columns.label, classes, codes), columns, classes)
    return [(label,) if label else () for label in labels]


def match_label_names(label_sets: Sequence[LabelSet], scheme: LabelScheme, table: Table) -> list[Label | None]:
    """Return the label of each of the table's rows, or None, given their `read_label_names`."""
    row_numbers = table.frame.index.tolist()
    if scheme.multi_label:
        return match_label_sets(label_sets, scheme.names, scheme.fallback_index, row_numbers, table.name)
    return [*match_labels(["".join(labels) for labels in label_sets], scheme.names, row_numbers, table.name)]


def list_label_columns(table: Table, columns: Columns, classes: Sequence[str] = ()) -> list[str]:
    """Return the label column or, if there is none, the 0/1 columns: only those among `classes`, if any is."""
    if columns.label:
        return [columns.label]
    class_keys = {get_label_key(name) for name in classes}
    excluded = {*columns.text, columns.entity}
    invalid_rows = find_invalid_marks(table, excluded)
    candidates = [*find_indicator_columns(table, excluded), *invalid_rows]
    label_columns = [column for column in candidates if get_label_key(column) in class_keys]
    label_columns = label_columns or (candidates if len(candidates) > 1 else [])
    # Leaving such a column out would silently lose its class.
    if column := next((column for column in label_columns if column in invalid_rows), None):
        row = invalid_rows[column]
        raise VerbalizeError(
            f"“{table.name}” has one column a class, but row {row} of “{column}” holds "
            f"{format_names([table.frame.loc[row, column]])}, which is neither 1 nor 0. Correct it."
        )
    return label_columns


def extract_rows(table: Table, columns: Columns, scheme: LabelScheme | None, fields: Sequence[str] = ()) -> list[Row]:
    """Return the table's articles, with their labels unless `scheme` is None."""
    row_numbers = table.frame.index.tolist()
    labels: list[Label | None] = [None] * len(row_numbers)
    if scheme:
        names = read_label_names(table, columns, scheme.names, scheme.class_codes, multi_label=scheme.multi_label)
        labels = match_label_names(names, scheme, table)
    label_columns = list_label_columns(table, columns, scheme.names) if scheme else [*filter(None, [columns.label])]
    if leaked_columns := [name for name in fields if table.find_column([name]) in label_columns]:
        raise VerbalizeError(
            f"A template includes the label column “{leaked_columns[0]}”, which leaks the label. Remove it."
        )
    rows = zip(extract_articles(table, columns, fields), labels, row_numbers, strict=True)
    return [Row(article, label, table.name, row_number) for article, label, row_number in rows]


def _find_columns(table: Table, names: Sequence[str]) -> tuple[str, ...]:
    """Return the columns called `names`, or an empty tuple if any is missing."""
    return tuple(map(table.get_column, names)) if all(table.find_column([name]) for name in names) else ()


def _merge_label_sets(label_sets: Sequence[LabelSet], keys: Sequence[tuple[str, ...]]) -> list[LabelSet]:
    """Return, for each row, the union of the label sets of the rows that share its key."""
    groups: defaultdict[tuple[str, ...], list[LabelSet]] = defaultdict(list)
    for key, labels in zip(keys, label_sets, strict=True):
        groups[key].append(labels)
    unions = {
        key: deduplicate_labels(label for labels in group for label in labels)
        for key, group in groups.items()
        if len(group) > 1 and any(key)
    }
    return [unions.get(key, labels) for key, labels in zip(keys, label_sets, strict=True)]


def _create_missing_label_error(table: Table) -> VerbalizeError:
    return VerbalizeError(
        f"It is not clear which column of “{table.name}” holds the labels: it has "
        f"{format_names(table.frame.columns)}. Name the label column (--label-column in a command)."
    )
