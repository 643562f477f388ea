"""One row of the article table in full, with its explanation."""

import numpy as np
import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.data.labels import describe_label
from verbalize.ui import session
from verbalize.ui.article_card import render_article
from verbalize.ui.article_inspector import render_article_inspector
from verbalize.ui.article_labelling import render_label_selector
from verbalize.ui.formatting import render_card_title
from verbalize.workspace.article_predictions import TablePredictions
from verbalize.workspace.article_table import NO_CLASS, ArticleTable, Use
from verbalize.workspace.project_state import ProjectState

_STATE_KEY = "open_article"
_HELD_OUT_NOTE = "Held out for the random check in Review, so it is labelled there and its prediction is hidden."


def open_article(table: ArticleTable, rows: np.ndarray, index: int) -> None:
    """Open `rows[index]`. Its id is stored too, since a label may take it out of the filtered `rows`."""
    st.session_state[_STATE_KEY] = int(table.rows.ids[rows[index]]), index


def render_open_article(state: ProjectState, predictions: TablePredictions, rows: np.ndarray) -> None:
    article_id, index = st.session_state.get(_STATE_KEY, (-1, 0))
    if (row := predictions.table.rows.find_row(article_id)) is not None and not st.session_state.get("confirmation"):
        dialog = st.dialog(
            "Article", width="medium", position="right", on_dismiss=session.make_callback(_close_article)
        )
        dialog(_render_article)(state, predictions, rows, row, index)


def _close_article() -> None:
    st.session_state.pop(_STATE_KEY, None)


def _render_article(state: ProjectState, predictions: TablePredictions, rows: np.ndarray, row: int, index: int) -> None:
    table = predictions.table
    article, file = table.rows.articles[row], table.rows.files[table.rows.file_indices[row]]
    next_index = index + 1 if index < len(rows) and rows[index] == row else index
    with st.container(horizontal=True, vertical_alignment="center"):
        render_label_selector(state, table, row)
        st.space("stretch")
        for title, target_index in (("Previous", index - 1), ("Next", next_index)):
            if st.button(title, key=f"article-{title}", disabled=not 0 <= target_index < len(rows)):
                open_article(table, rows, target_index)
                st.rerun()
    render_card_title(file.name, [f"row {article.row_number:,}"])
    with st.container(), session.display_errors():
        if table.uses[row] == Use.HELD_OUT:
            st.caption(_HELD_OUT_NOTE)
            render_article(article.fields, len(article.fields["text"]))
        elif state.file_key:
            if (label := predictions.classes.item(row)) != NO_CLASS:
                name = escape_markdown(describe_label(label, state.config.names))
                st.caption(f"The run predicted {name} ({predictions.confidence[row]:.0%}).")
            render_article(article.fields, len(article.fields["text"]))
        elif table.uses[row] != Use.EMPTY:
            render_article_inspector(state, article.fields, key="open-article", with_label=False)
    cells = table.rows.read_rows([row])[0]
    with st.expander("Every column, as in the file", key="article-columns"):
        st.text("\n".join(f"{name}: {cells.get(name, '')}" for name in file.columns or cells))
