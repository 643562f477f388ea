"""Estimating class proportions: grouping rows by a column or by period, and reading a classified file."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.annotations import MIN_AUDIT_ROWS
from verbalize.data.corpus import find_class_names
from verbalize.data.dates import AmbiguousDateError, DateOrder, Period, WrittenDate, format_period, parse_dates
from verbalize.data.label_sets import LabelSet, parse_label_cells
from verbalize.data.normalization import get_label_key, normalize_text
from verbalize.data.readers import ReadOptions
from verbalize.data.tables import open_table
from verbalize.evaluation.prevalence import MAX_UNSAMPLED_SHARE, Method, Population, estimate_prevalence

ALL, BLANK, NO_DATE = "all", "(blank)", "(no date)"

_PREDICTED_COLUMN = "predicted"
# Fewer names than training accepts, because a column such as "category" or "topic" may be a grouping.
_TRUE_LABEL_COLUMNS = ("audit_label", "label", "true label", "true_label", "etiquette", "etichetta")
_ARTICLE_EXPORT_COLUMNS = frozenset({"use", "source_file", "source_row"})


def group_by_value(cells: Sequence[str]) -> pd.Categorical:
    """Return the cells as groups in natural order, so that 9 precedes 10. Blank cells are the last group."""

    def get_sort_key(name: str) -> tuple[bool, list[str]]:
        return name == BLANK, [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.lower())]

    names = {cell: normalize_text(cell) or BLANK for cell in dict.fromkeys(cells)}
    return pd.Categorical([names[cell] for cell in cells], sorted(dict.fromkeys(names.values()), key=get_sort_key))


def group_by_period(dates: Sequence[WrittenDate | None], period: Period) -> pd.Categorical:
    """Return each date's period, in time order. Missing dates, and those too vague for `period`, are the last group."""
    starts = {date: date and date.get_period_start(period) for date in set(dates)}
    names = {date: format_period(start, period) if start else NO_DATE for date, start in starts.items()}
    return pd.Categorical([names[date] for date in dates], [*sorted(set(names.values()) - {NO_DATE}), NO_DATE])


def list_spanned_periods(dates: Sequence[WrittenDate | None], period: Period) -> list[str]:
    """Return the name of every period from the first of `dates` to the last."""
    starts = [start for date in set(dates) if date and (start := date.get_period_start(period))]
    days = pd.date_range(min(starts), max(starts)).date if starts else ()
    return list(dict.fromkeys(format_period(day, period) for day in days))


def list_caveats(table: pd.DataFrame) -> list[str]:
    """Name the groups of an `estimate_prevalence` table whose figures are uncorrected, or rest on few labels."""
    groups = table.drop_duplicates("group").set_index("group")
    is_counted, label_counts = groups["method"] == Method.COUNTED, groups["labelled_count"]
    if is_counted.all() and not label_counts.any():
        return ["With no audit sample, these are plain counts of the predictions, with no interval."]
    plain = "are plain counts of the predictions, with no interval"
    masks = {
        f"{plain}: none of their articles has an audit label": is_counted & (label_counts == 0),
        f"{plain}: over {MAX_UNSAMPLED_SHARE:.0%} of their articles come from files or strata that give them no audit "
        "label": is_counted & (label_counts > 0),
        f"rest on fewer than {MIN_AUDIT_ROWS} audit labels, so read their intervals, not the estimates": (
            (groups["method"] == Method.CORRECTED) & (label_counts < MIN_AUDIT_ROWS)
        ),
    }
    return [
        f"The figures{'' if len(groups) == 1 else f' for {format_names(groups.index[mask], 4)}'} {caveat}."
        for caveat, mask in masks.items()
        if mask.any()
    ]


def estimate_file_prevalence(
    path: str | Path,
    *,
    label_column: str | None = None,
    group_by: str | None = None,
    period: Period | None = None,
    date_order: DateOrder | None = None,
    strata: str | None = None,
    multi_label: bool = False,
    sheet: str | None = None,
) -> pd.DataFrame:
    """Return each class's proportion in each group.

    The labelled rows must be a random sample of the file or, given `strata`, of each value of that column.
    """
    if period and not group_by:
        raise VerbalizeError(f"--period {period} needs a column of dates. Name it with --group-by.")
    if date_order and not period:
        raise VerbalizeError(f"--date-order {date_order} applies to periods. Add --period.")
    expected_columns = [_PREDICTED_COLUMN, *filter(None, [label_column, group_by, strata])]
    table = open_table(path, ReadOptions(sheet=sheet), expected_columns)
    has_prediction = table.frame[table.get_column(_PREDICTED_COLUMN)].map(normalize_text) != ""
    if not has_prediction.any():
        raise VerbalizeError(f"The column “{_PREDICTED_COLUMN}” of “{table.name}” is empty. Give a classified file.")
    if not has_prediction.all():
        warnings.warn(f"{(~has_prediction).sum():,} rows have no prediction, and are left out.", stacklevel=2)

    def read_column(name: str | None, default: str = "") -> list[str]:
        if name is None:
            return [default] * int(has_prediction.sum())
        return table.frame[table.get_column(name)][has_prediction].tolist()

    if label_column is None:
        label_column = table.find_column(_TRUE_LABEL_COLUMNS)
        if label_column == "label" and _ARTICLE_EXPORT_COLUMNS.issubset(table.frame.columns):
            raise VerbalizeError(
                f"“{table.name}” is an export of the Articles page, whose labels are not all a random sample. "
                "Use the Prevalence page, or name a column of randomly sampled labels with --label-column."
            )
    predicted, labels = _parse_cells(read_column(_PREDICTED_COLUMN), read_column(label_column), multi_label)
    classes = _match_classes(predicted, labels, label_column)
    population = Population.from_label_sets(
        list(classes.values()),
        _respell_labels(predicted, classes),
        [names or None for names in _respell_labels(labels, classes)],
        strata=group_by_value(read_column(strata)).codes,
    )
    cells = read_column(group_by, ALL)
    groups = _group_dates(cells, str(group_by), period, date_order) if period else group_by_value(cells)
    result = estimate_prevalence(population, groups)
    for caveat in list_caveats(result):
        warnings.warn(caveat, stacklevel=2)
    return result


def _parse_cells(predicted: list[str], labels: list[str], multi_label: bool) -> tuple[list[LabelSet], list[LabelSet]]:
    """Predictions are joined by | only, so that a class such as "Health/Education" stays whole."""
    distinct_cells = {normalize_text(cell) for cell in set(predicted)}
    whole_names = [cell for cell in distinct_cells if "|" not in cell]
    predicted_sets = parse_label_cells(predicted, whole_names, is_multi_label=multi_label)
    names = {name for label_set in set(predicted_sets) for name in label_set}
    is_multi_label = multi_label or any(len(label_set) > 1 for label_set in predicted_sets)
    return predicted_sets, parse_label_cells(labels, names, is_multi_label=is_multi_label)


def _match_classes(predicted: Iterable[LabelSet], labels: Iterable[LabelSet], column: str | None) -> dict[str, str]:
    """Return the names of the predicted classes, then those of the other labels, by label key."""
    classes, label_names = (
        {get_label_key(name): name for name in find_class_names(name for names in label_sets for name in names)}
        for label_sets in (predicted, labels)
    )
    unpredicted = {key: name for key, name in label_names.items() if key not in classes}
    if unpredicted and unpredicted == label_names:
        raise VerbalizeError(
            f"No label in the column “{column}” ({format_names(unpredicted.values())}) is a predicted class "
            f"({format_names(classes.values())}). Name the column of true labels with --label-column."
        )
    if unpredicted:
        warnings.warn(f"Some labels are never predicted: {format_names(unpredicted.values())}.", stacklevel=3)
    return classes | unpredicted


def _respell_labels(label_sets: Sequence[LabelSet], classes: Mapping[str, str]) -> list[LabelSet]:
    spellings = {names: tuple(classes[get_label_key(name)] for name in names) for names in set(label_sets)}
    return [spellings[names] for names in label_sets]


def _group_dates(cells: list[str], column: str, period: Period, order: DateOrder | None) -> pd.Categorical:
    try:
        # The order of the day and the month does not change the year.
        dates = parse_dates(cells, order or ("day-first" if period == "year" else None))
    except AmbiguousDateError as error:
        raise VerbalizeError(f"{error} Add --date-order day-first or --date-order month-first.") from error
    groups = group_by_period([dates.get(cell) for cell in cells], period)
    undated = [cells[row] for row in np.flatnonzero(groups == NO_DATE)]
    examples = format_names(dict.fromkeys(undated), 3)
    if len(undated) == len(cells):
        raise VerbalizeError(
            f"No cell of the column “{column}” ({examples}) is a date that gives the {period}. "
            "Choose another --group-by or --period."
        )
    if undated:
        message = f"{len(undated):,} rows have no date that gives the {period} ({examples}), and are in “{NO_DATE}”."
        warnings.warn(message, stacklevel=3)
    return groups
