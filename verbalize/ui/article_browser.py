"""The table of all articles, with its labelling controls and its export."""

import math
from functools import partial

import numpy as np
import streamlit as st

from verbalize.ui import article_dialog, article_labelling, downloads, job_cards, session
from verbalize.ui.article_filters import render_filters
from verbalize.ui.formatting import format_count
from verbalize.ui.model_loading import load_live_model
from verbalize.workspace.article_export import build_page, export_rows, fits_xlsx
from verbalize.workspace.article_predictions import TablePredictions, load_predictions, start_classification
from verbalize.workspace.article_query import ArticleQuery, select_rows
from verbalize.workspace.article_table import NO_CLASS, NO_GROUP, Use
from verbalize.workspace.file_table import load_file_predictions
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import CLASSIFICATIONS, ENCODINGS

PAGE_SIZE = 100
_OPEN_COLUMN = "Open the article"
# Streamlit wraps text only in rows higher than 4 rem.
_HEADER_HEIGHT, _ROW_HEIGHT, _VISIBLE_ROW_COUNT = 35, 62, 7
# The grid's own download and search see only the page on screen, with its texts truncated.
_TOOLBAR_STYLE = """<style>
[class*="st-key-articles-table"] [data-testid="stElementToolbarButton"]:has(
    button[aria-label^="Download"], button[aria-label^="Search"]
) { display: none; }
</style>"""
_COLUMN_CONFIG = {
    "Group": st.column_config.NumberColumn(width=60),
    "Text": st.column_config.TextColumn(width=370),
    "Label": st.column_config.TextColumn(width=125),
    "Confidence": st.column_config.NumberColumn(format="%.0f%%", width=85),
    "Outdated": st.column_config.CheckboxColumn(help="The prediction is from before your last change."),
    "Use": st.column_config.TextColumn(help="Held-out, checked and test articles only measure accuracy."),
}


def load_table_predictions(state: ProjectState) -> TablePredictions:
    """If the models cannot be loaded, show why, and return a table that lacks their predictions."""
    with st.container(), session.display_errors():
        predictions = load_predictions(state, load_live_model(state) if state.has_articles else None)
        with st.spinner("Classifying…"):
            _ = predictions.classes
        return predictions
    return load_predictions(state, None)


def render_browser(state: ProjectState, file: PredictedFile | None = None) -> None:
    """Show the project's articles, or the rows of `file`."""
    state = file.load_state(state) if file else state
    predictions = load_file_predictions(file, state) if file else load_table_predictions(state)
    query = render_filters(state, predictions.table.rows)
    toolbar, table_container = st.container(horizontal=True, vertical_alignment="center"), st.container()
    with table_container, st.spinner("Comparing the articles…" if query.only_duplicates else "Searching…"):
        rows = select_rows(predictions, query)
    with table_container:
        hint = " :gray[· Tick some to label only those.]" if len(rows) else ""
        st.markdown(_describe_rows(predictions, query, rows) + hint)
        selected = _render_table(state, predictions, query, rows) if len(rows) else rows
    with toolbar:
        article_labelling.render_bulk_controls(state, predictions.table, rows, selected)
        article_labelling.render_undo_button(state)
        st.space("stretch")
        _render_export(state, predictions, query, rows)
    if not state.file_key:
        render_coverage(state, predictions)
    article_dialog.render_open_article(state, predictions, rows)


def render_coverage(state: ProjectState, predictions: TablePredictions) -> None:
    """Say how many articles have been encoded, and offer the job that encodes and classifies the rest."""
    jobs = state.project.list_jobs(CLASSIFICATIONS)
    if jobs and not job_cards.render_unless_done(jobs[0]):
        return
    total_count = int((predictions.table.uses != Use.EMPTY).sum())
    encoded_count, outdated_count = int(predictions.is_encoded.sum()), int(predictions.is_outdated.sum())
    notes = []
    if encoded_count < total_count:
        notes.append(f"Predictions, themes and search by meaning cover {encoded_count:,} of {total_count:,} articles.")
    if outdated_count:
        notes.append(f"Outdated by your last change: {format_count(outdated_count, 'prediction')}.")
    is_encoding = any(job.get_status().is_active for job in state.project.list_jobs(ENCODINGS))
    if notes and state.has_articles and not is_encoding:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(" ".join(notes), width="stretch")
            st.button(
                "Read and classify the rest" if encoded_count < total_count else "Update the predictions",
                help="It runs in the background. If you cancel it, what has been read is kept.",
                on_click=session.make_callback(start_classification, state),
            )


def _describe_rows(predictions: TablePredictions, query: ArticleQuery, rows: np.ndarray) -> str:
    article_rows = predictions.table.rows
    if query.meaning:
        return f"**{len(rows):,} nearest** of {predictions.is_encoded.sum():,} read"
    if query.only_duplicates:
        group_count = len(set(article_rows.duplicate_groups[rows].tolist()) - {NO_GROUP})
        return f"**{format_count(len(rows), 'article')}** in {format_count(group_count, 'group')}"
    return f"**{format_count(len(rows), 'article')}**" + f" of {len(article_rows):,}" * (len(rows) < len(article_rows))


def _render_table(
    state: ProjectState, predictions: TablePredictions, query: ArticleQuery, rows: np.ndarray
) -> np.ndarray:
    """Render one page of `rows`, and return the selected ones."""
    table_container, page_count, page_number = st.container(), math.ceil(len(rows) / PAGE_SIZE), 1
    with st.container(horizontal=True, horizontal_alignment="right"):
        if page_count > 1:
            page_number = st.pagination(page_count, key=f"page-{hash(query)}", persist_state="page")
    start = (min(page_number, page_count) - 1) * PAGE_SIZE
    page_rows = rows[start : start + PAGE_SIZE]
    article_ids = predictions.table.rows.ids[page_rows]
    # A selection is stored by position, so it must not outlive the rows that it was made on.
    key = f"articles-table-{state.file_key}{hash(article_ids.tobytes())}"
    if st.session_state.get("selection_revision") != state.annotations_revision:  # Labelling clears the selection.
        st.session_state.selection_revision = state.annotations_revision
        if key in st.session_state and st.session_state[key]["selection"]["rows"]:
            st.session_state[key] = {"selection": {"rows": []}}

    def open_article() -> None:
        article_dialog.open_article(predictions.table, rows, start + st.session_state[f"open-{key}"]["row"])

    open_column = st.column_config.ButtonColumn(
        "", width=60, type="tertiary", key=f"open-{key}", on_click=session.make_callback(open_article)
    )
    source = (
        "the run that classified this file" if state.file_key else "the quick classifier, with your words and labels"
    )
    predicted_column = st.column_config.TextColumn(width=125, help=f"By {source}.")
    st.html(_TOOLBAR_STYLE)
    frame = build_page(predictions, page_rows, query.words, with_groups=query.only_duplicates)
    frame.insert(0, _OPEN_COLUMN, "Open", allow_duplicates=True)
    event = table_container.dataframe(
        frame.assign(Confidence=100 * frame["Confidence"]),
        height=_HEADER_HEIGHT + _ROW_HEIGHT * min(len(frame), _VISIBLE_ROW_COUNT),
        row_height=_ROW_HEIGHT,
        hide_index=True,
        column_config=_COLUMN_CONFIG | {_OPEN_COLUMN: open_column, "Predicted": predicted_column},
        key=key,
        on_select="rerun",
        selection_mode="multi-row",
        placeholder="",
        alt="The project's articles",
    )
    return page_rows[np.array(event.selection.rows, np.int64)]


def _render_export(state: ProjectState, predictions: TablePredictions, query: ArticleQuery, rows: np.ndarray) -> None:
    popover = st.popover("Export", icon=":material/download:", key="export", on_change="rerun", disabled=not len(rows))
    if not popover.open:
        return
    popover.caption(f"{format_count(len(rows), 'article')}, with every column, label and prediction.")
    if missing_count := int((predictions.classes[rows] == NO_CLASS).sum()):
        popover.caption(f"With no prediction, being held out or not yet read: {missing_count:,}.")
    is_xlsx_possible = fits_xlsx(predictions.table.rows, rows)
    for extension in ("csv", "xlsx") if is_xlsx_possible else ("csv",):
        name = downloads.sanitize_file_name(f"{state.name}-articles.{extension}")
        export = partial(export_rows, predictions, rows, name, with_groups=query.only_duplicates)
        popover.download_button(f"Export to {extension.upper()}", export, name, on_click="ignore", width="stretch")
    if not is_xlsx_possible:
        popover.caption("An article is too long for a cell of an XLSX file.")
