"""Rows of the article table as frames: a page to show, and a whole selection to export."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from verbalize.common import limits
from verbalize.data.cells import deduplicate_names
from verbalize.data.labels import format_labels
from verbalize.data.readers.base import Dialect
from verbalize.data.term_matching import TermIndex
from verbalize.data.writers import check_output_capacity, write_chunks
from verbalize.workspace import database, records, search_index
from verbalize.workspace.article_predictions import TablePredictions
from verbalize.workspace.article_table import USE_TITLES, ArticleRows

_CHUNK_SIZE = 10_000
_CONFIDENCE_DECIMALS = 4
_PAGE_CELL_CHARACTERS = 150
_EXCERPT_CHARACTERS, _CONTEXT_CHARACTERS, _MAX_SCANNED_CHARACTERS = 150, 60, 5000
_PAGE_TITLES = {
    "duplicate_group": "Group",
    "label": "Label",
    "predicted": "Predicted",
    "confidence": "Confidence",
    "not_sure": "Not sure",
    "prediction_outdated": "Outdated",
    "annotator": "Labelled by",
    "use": "Use",
    "source_file": "File",
}


def build_page(
    predictions: TablePredictions, rows: np.ndarray, words: str = "", *, with_groups: bool = False
) -> pd.DataFrame:
    """Return an excerpt that shows the searched `words`, the computed columns, and the files' other columns."""
    article_rows = predictions.table.rows
    computed = _compute_columns(predictions, rows, rows, with_groups=with_groups)
    titled = {title: computed[name] for name, title in _PAGE_TITLES.items() if name in computed}
    leading = {"Group": titled.pop("Group")} if with_groups else {}
    texts = [article_rows.articles[row].fields["text"] for row in rows]
    leading["Text"] = _build_excerpts(texts, words, predictions.state.config.language)
    sole_text_columns = {file.text_columns[0] for file in article_rows.files if len(file.text_columns) == 1}
    names = [name for name in article_rows.column_names if name not in {"text", *sole_text_columns}]
    cells = article_rows.read_rows(rows)
    original = {name: [row_cells.get(name, "")[:_PAGE_CELL_CHARACTERS] for row_cells in cells] for name in names}
    original = _rename_collisions(original, [*leading, *titled])
    file_names = titled.pop("File")
    return pd.DataFrame(leading | titled | original | {"File": file_names})


def export_rows(predictions: TablePredictions, rows: np.ndarray, file_name: str, *, with_groups: bool = False) -> bytes:
    """Return `rows` in the format that `file_name` names: every column of their files, then the computed ones."""
    article_rows = predictions.table.rows
    names = article_rows.list_columns(np.unique(article_rows.file_indices[rows]))

    def build_chunk(start: int) -> pd.DataFrame:
        chunk = rows[start : start + _CHUNK_SIZE]
        cells, computed = (
            article_rows.read_rows(chunk),
            _compute_columns(predictions, chunk, rows, with_groups=with_groups),
        )
        original = {name: [row_cells.get(name, "") for row_cells in cells] for name in names}
        return pd.DataFrame(
            _rename_collisions(original, list(computed)) | computed, index=range(start + 1, start + len(chunk) + 1)
        )

    starts = range(0, len(rows) or 1, _CHUNK_SIZE)
    check_output_capacity(map(build_chunk, starts), len(rows), file_name)
    write_chunks(map(build_chunk, starts), output := io.BytesIO(), file_name, Dialect())
    return output.getvalue()


def fits_xlsx(article_rows: ArticleRows, rows: np.ndarray) -> bool:
    """Return whether every cell of `rows` is within the length that XLSX allows."""
    with database.open_transaction(article_rows.database_path) as connection:
        article_ids = records.find_long_cells(connection, limits.MAX_XLSX_CELL_CHARACTERS)
    is_too_long = np.isin(article_rows.ids[rows], article_ids)
    return not (is_too_long | (article_rows.text_lengths[rows] > limits.MAX_XLSX_CELL_CHARACTERS)).any()


def _build_excerpts(texts: Sequence[str], words: str, language: str) -> list[str]:
    """Each excerpt starts with its text, or just before the first search term if it would not show that."""
    starts = [0] * len(texts)
    if terms := search_index.split_query(words):
        index = TermIndex([text[:_MAX_SCANNED_CHARACTERS] for text in texts], language)
        for row in index.find_rows(terms[0]).tolist():
            start, end = index.find_spans(terms[0], row)[0]
            if end > _EXCERPT_CHARACTERS and start > _CONTEXT_CHARACTERS:
                starts[row] = texts[row].find(" ", start - _CONTEXT_CHARACTERS, start) + 1 or start
    return [
        "…" * (start > 0) + text[start : start + _EXCERPT_CHARACTERS] + "…" * (len(text) > start + _EXCERPT_CHARACTERS)
        for text, start in zip(texts, starts, strict=True)
    ]


def _compute_columns(
    predictions: TablePredictions, rows: np.ndarray, all_rows: np.ndarray, *, with_groups: bool
) -> dict[str, Any]:
    """`rows` are a chunk of `all_rows`, and every chunk gets the same columns."""
    table, class_names = predictions.table, predictions.state.config.names
    columns = {
        "label": format_labels(table.labels[rows], class_names),
        "predicted": format_labels(predictions.classes[rows], class_names),
        "confidence": predictions.confidence[rows].round(_CONFIDENCE_DECIMALS),
    }
    if predictions.is_abstained is not None:
        columns["not_sure"] = predictions.is_abstained[rows]
    if predictions.is_outdated[all_rows].any():
        columns["prediction_outdated"] = predictions.is_outdated[rows]
    annotations = predictions.state.annotations
    if any(annotation.annotator for annotation in annotations.values()):
        keys = (table.rows.articles[row].key for row in rows)
        columns["annotator"] = [annotations[key].annotator if key in annotations else "" for key in keys]
    if with_groups:
        columns["duplicate_group"] = table.rows.duplicate_groups[rows]
    return columns | {
        "use": [USE_TITLES[use] for use in table.uses[rows].tolist()],
        "source_file": [table.rows.files[index].name for index in table.rows.file_indices[rows]],
        "source_row": [table.rows.articles[row].row_number for row in rows],
    }


def _rename_collisions(original: Mapping[str, Any], computed_names: Sequence[str]) -> dict[str, Any]:
    """The computed column keeps its name, so that an export that is added again gives the current labels."""
    reserved = {name.casefold() for name in computed_names}
    names = [f"{name} (original)" if name.casefold() in reserved else name for name in original]
    return dict(zip(deduplicate_names(names), original.values(), strict=True))
