"""The rows whose class proportions a project can estimate: those of its own files, and of the files it classified."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from verbalize.common import limits
from verbalize.common.defaults import NONE_OF_THESE
from verbalize.data.cells import deduplicate_names
from verbalize.data.corpus import get_article_key, get_text_key
from verbalize.data.dates import DateOrder, WrittenDate, parse_dates
from verbalize.data.label_sets import LabelSet
from verbalize.data.labels import Label, get_class_indices
from verbalize.evaluation.prevalence import KNOWN, Population
from verbalize.services.live_model import LiveModel
from verbalize.workspace import file_audit
from verbalize.workspace.article_predictions import TablePredictions, load_predictions
from verbalize.workspace.article_table import NO_CLASS, ArticleRows, Use, load_article_table
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.records import StoredFile
from verbalize.workspace.runs import Run

type Source = StoredFile | PredictedFile

_PROBED_ROW_COUNT = 50


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassifiedFile:
    """One source's rows that have text. The lists have one entry for each of `rows`."""

    source: Source
    table: ArticleRows
    rows: list[int]
    predicted: list[LabelSet | None]
    """None for an article that has not been encoded yet."""
    labels: list[LabelSet | None]
    """Those of the audit sample, and of the rows of the stratum KNOWN."""
    strata: list[int]
    leaked_count: int = 0
    """The audit labels that the classifier trained on, which therefore correct nothing."""

    @property
    def audit_count(self) -> int:
        return sum(
            label is not None and stratum != KNOWN for label, stratum in zip(self.labels, self.strata, strict=True)
        )

    @property
    def known_count(self) -> int:
        return self.strata.count(KNOWN)

    def read_column(self, name: str) -> list[str]:
        return self.table.get_column(name)[self.rows].tolist()


@dataclass(frozen=True, eq=False)
class Selection:
    """The files that are counted together."""

    state: ProjectState
    files: list[ClassifiedFile]

    @property
    def unread_count(self) -> int:
        return sum(file.predicted.count(None) for file in self.files)

    @cached_property
    def population(self) -> Population:
        """Requires `unread_count` to be 0."""
        predicted = [names or () for file in self.files for names in file.predicted]
        labels = [names for file in self.files for names in file.labels]
        other_names = sorted({name for names in {*predicted, *labels} for name in names or ()})
        strata, articles, offset = [], [], len(load_article_table(self.state).rows)
        for file in self.files:
            if isinstance(file.source, PredictedFile):  # Its sample is drawn by row, and the project's by article.
                articles.append(offset + np.arange(len(file.rows)))
                strata.append(np.where(np.equal(file.strata, KNOWN), KNOWN, offset + np.array(file.strata, int)))
                offset += len(file.rows) + 2
            else:
                articles.append(file.table.key_indices[file.rows])
                strata.append(np.array(file.strata, int))
        return Population.from_label_sets(
            list(dict.fromkeys([*self.state.config.names, *other_names])),
            predicted,
            labels,
            strata=np.concatenate(strata),
            articles=np.concatenate(articles),
        )

    def list_repeated_files(self) -> list[str]:
        """Return the names of the classified files whose copy in the project is selected too."""
        copies = {(file.source.name, len(file.rows)) for file in self.files if isinstance(file.source, StoredFile)}
        return [
            file.source.request.file_name
            for file in self.files
            if isinstance(file.source, PredictedFile) and (file.source.request.file_name, len(file.rows)) in copies
        ]

    def list_columns(self) -> list[str]:
        """Return the columns that do not hold the articles' text."""
        return list(self._probed_cells)

    def list_date_columns(self) -> list[str]:
        """Return the columns that are mostly dates, with those of 5-digit numbers, which may be ids, last."""
        columns = {
            name: cells
            for name, cells in self._probed_cells.items()
            if 2 * sum(map(parse_dates(cells, "day-first").__contains__, cells)) > len(cells)
        }
        return sorted(columns, key=lambda name: all(cell.isdigit() and len(cell) != 4 for cell in columns[name]))

    def read_column(self, name: str) -> list[str]:
        return [cell for file in self.files for cell in file.read_column(name)]

    def read_file_names(self) -> list[str]:
        titles = index_by_title([file.source for file in self.files])
        return [name for title, file in zip(titles, self.files, strict=True) for name in [title] * len(file.rows)]

    def read_dates(self, name: str, order: DateOrder | None) -> list[WrittenDate | None]:
        """Raise AmbiguousDateError if `order` is needed. Each file may have a format of its own."""
        columns = [file.read_column(name) for file in self.files]
        return [date for cells in columns for date in map(parse_dates(cells, order).get, cells)]

    @cached_property
    def _probed_cells(self) -> dict[str, list[str]]:
        """By column, the non-blank cells of a few rows spread over each file."""
        columns: dict[str, list[str]] = {}
        for file in filter(lambda file: file.rows, self.files):
            stored = file.table.files[file.table.file_indices[file.rows[0]]]
            for cells in file.table.read_rows(file.rows[:: 1 + len(file.rows) // _PROBED_ROW_COUNT]):
                for name in stored.columns or cells:
                    if name not in (*stored.text_columns, "text"):
                        columns.setdefault(name, []).extend(filter(None, [cells.get(name, "").strip()]))
        return columns


def list_sources(state: ProjectState) -> list[Source]:
    """Return the project's files, then the classified ones.

    A file that several runs have classified appears once: with the production run's answers, or else the newest.
    """
    production = Run.find_production(state.project)
    files = sorted(
        PredictedFile.list_finished(state.project),
        key=lambda file: (production is not None and file.request.run_number == production.job.number, file.job.number),
    )
    return [*state.files, *sorted({file.key: file for file in files}.values(), key=lambda file: file.job.number)]


def select_default_sources(sources: Sequence[Source]) -> list[Source]:
    """Labelled files come last, because their articles are often chosen to balance the classes."""
    candidates = (
        [source for source in sources if isinstance(source, PredictedFile)],
        [source for source in sources if isinstance(source, StoredFile) and source.role == "unlabelled"],
    )
    return list(next(filter(None, candidates), sources))


def get_title(source: Source) -> str:
    return source.title if isinstance(source, PredictedFile) else f"{source.name} ({source.role})"


def index_by_title(sources: Sequence[Source]) -> dict[str, Source]:
    """Two of the project's files may have the same name."""
    return dict(zip(deduplicate_names([*map(get_title, sources)]), sources, strict=True))


def load_selection(state: ProjectState, sources: Sequence[Source], live_model: LiveModel | None) -> Selection:
    """`live_model` classifies the project's own files. It never trains on their audit sample."""
    stored = tuple(source for source in sources if isinstance(source, StoredFile))
    files = _classify_project_files(load_predictions(state, live_model), stored) if stored else []
    predicted = [_read_predicted_file(state, source) for source in sources if isinstance(source, PredictedFile)]
    return Selection(state, [*files, *predicted])


@lru_cache(maxsize=2)
def _classify_project_files(predictions: TablePredictions, sources: tuple[StoredFile, ...]) -> list[ClassifiedFile]:
    """The table's own predictions will not do: they hide the audit articles, and may come from several models."""
    state, table = predictions.state, predictions.table.rows
    file_rows = [
        np.flatnonzero((table.file_indices == table.files.index(source)) & (table.text_lengths > 0)).tolist()
        for source in sources
    ]
    pool_keys = set(map(get_article_key, state.uploaded.unlabelled))
    row_labels = _name_labels(predictions.table.labels.tolist(), state.config.names)
    articles = {
        table.articles[row].key: table.articles[row].fields
        for rows in file_rows
        for row in rows
        if row_labels[row] is None or table.articles[row].key in pool_keys
    }
    limits.check_limit(len(articles), limits.MAX_COUNTED_ROWS, "articles to count", "Classify the file on Predict.")
    predicted: dict[str, LabelSet | None] = dict.fromkeys(articles)
    if predictions.live_model:
        classes = predictions.live_model.predict_articles(list(articles.values())).classes
        predicted = dict(zip(articles, _name_labels(classes.tolist(), state.config.names), strict=True))
    audit_keys = {key for key, annotation in state.annotations.items() if annotation.sampling == "random"}
    row_strata = _list_file_strata(state)[table.file_indices[table.first_rows[table.key_indices]]]
    sampled_strata = set(row_strata[predictions.table.uses == Use.AUDIT].tolist())

    def describe_row(row: int) -> _Row:
        key, label, stratum = table.articles[row].key, row_labels[row], int(row_strata[row])
        # The audit sample stands for the articles that were labelled in the app too, so their cross-validated
        # predictions are counted in place of their labels.
        is_known = key not in articles or (label is not None and stratum not in sampled_strata)
        return _Row(predicted.get(key), label, key in audit_keys, KNOWN if is_known else stratum)

    return [_build_file(source, table, rows, describe_row) for source, rows in zip(sources, file_rows, strict=True)]


def _list_file_strata(state: ProjectState) -> np.ndarray:
    """Files share a stratum unless an article was audited between their additions, which samples the earlier more."""
    times = sorted(annotation.created_at for annotation in state.annotation_log if annotation.sampling == "random")
    return np.unique([bisect_left(times, file.created_at) for file in state.files], return_inverse=True)[1]


def _read_predicted_file(state: ProjectState, file: PredictedFile) -> ClassifiedFile:
    file_state, table, names = file.load_state(state), file.rows, state.config.names
    run_names = [
        f"{name} (deleted)" if index is None else names[index]
        for name, index in zip(file.manifest.classes, file.map_classes(state), strict=True)
    ]
    predicted = _name_labels(file.predictions.labels.tolist(), run_names)
    row_labels = _name_labels(load_article_table(file_state).labels.tolist(), names)
    audit_rows, rows = set(file_audit.get_audit_sample(file, file_state).rows), np.flatnonzero(table.text_lengths)
    training_keys, labelled = file.training_keys, state.corpus.labelled
    training_labels = dict(
        zip(map(get_article_key, labelled.articles), _name_labels(labelled.labels, names), strict=True)
    )
    key_length = len(get_text_key({"text": ""}))

    def describe_row(row: int) -> _Row:
        key = table.articles[row].key
        if key[:key_length] not in training_keys:
            is_known = row_labels[row] is not None and not audit_rows
            return _Row(predicted[row], row_labels[row], row in audit_rows, KNOWN if is_known else 0)
        # The run's errors on other rows say nothing about these, nor its errors on these about the others.
        label = row_labels[row] or training_labels.get(key)
        return _Row(predicted[row], label, row in audit_rows, KNOWN if label else 1)

    return _build_file(file, table, rows.tolist(), describe_row)


@dataclass(frozen=True, slots=True)
class _Row:
    predicted: LabelSet | None
    label: LabelSet | None
    is_audited: bool
    stratum: int


def _build_file(
    source: Source, table: ArticleRows, rows: list[int], describe_row: Callable[[int], _Row]
) -> ClassifiedFile:
    entries = list(map(describe_row, rows))
    return ClassifiedFile(
        source=source,
        table=table,
        rows=rows,
        predicted=[entry.label if entry.stratum == KNOWN else entry.predicted for entry in entries],
        labels=[entry.label if entry.is_audited or entry.stratum == KNOWN else None for entry in entries],
        strata=[entry.stratum for entry in entries],
        leaked_count=sum(entry.is_audited and entry.stratum == KNOWN for entry in entries),
    )


def _name_labels(labels: Iterable[Label], names: Sequence[str]) -> list[LabelSet | None]:
    labels = list(labels)
    label_sets = {
        label: None
        if label == NO_CLASS
        else tuple(names[index] for index in get_class_indices(label)) or (NONE_OF_THESE,)
        for label in set(labels)
    }
    return [label_sets[label] for label in labels]
