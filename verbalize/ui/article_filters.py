"""The search box and the filters above the article table."""

from datetime import date
from typing import Any

import streamlit as st

from verbalize.common.defaults import NONE_OF_THESE
from verbalize.common.markdown import escape_markdown
from verbalize.ui import session
from verbalize.ui.formatting import format_count
from verbalize.workspace.article_query import EMPTY_SET, ArticleQuery, ColumnFilter, Order, summarize_column
from verbalize.workspace.article_table import NO_CLASS, USE_TITLES, ArticleRows
from verbalize.workspace.project_state import ProjectState

_SEARCH_NOTES = {
    "Words": 'Words to find, such as: bus* "cycle lane"',
    "Meaning": "Describe the articles that you are looking for",
}
_ALL, _DISAGREEMENTS, _DUPLICATES = "All articles", "Label differs from prediction", "Near-duplicates"
_ORDERS: dict[Order, str] = {
    "file": "As in the files",
    "least_confident": "Least confident first",
    "most_confident": "Most confident first",
}
_FULL_RANGE = (0, 100)
_MAX_NEAREST_COUNT = 2000


def render_filters(state: ProjectState, rows: ArticleRows) -> ArticleQuery:
    st.session_state.filter_scope = state.file_key
    with st.container(horizontal=True, vertical_alignment="center"):
        search_container = st.container()
        mode = "Words"
        if not state.file_key:  # A predicted file's rows have no embeddings.
            mode = st.segmented_control(
                "Search by", _SEARCH_NOTES, default=mode, required=True, label_visibility="collapsed", **_bind("mode")
            )
        text = search_container.text_input(
            "Search",
            placeholder=_SEARCH_NOTES[mode],
            icon=":material/search:",
            label_visibility="collapsed",
            **_bind("text"),
        ).strip()
        more_container = st.container(width="content")
    with st.container(horizontal=True):
        labels = _render_class_filter(state, "Label", "Any label", "No label")
        predictions = _render_class_filter(state, "Prediction", "Any prediction", "No prediction")
        view = st.selectbox("Show", (_ALL, _DISAGREEMENTS, _DUPLICATES), label_visibility="collapsed", **_bind("view"))
    with more_container, st.popover("More filters", icon=":material/filter_list:"), st.container(width=380):
        options = _render_more_filters(rows, is_meaning=mode == "Meaning")
    theme_title, theme_keys = st.session_state.get(_get_key("theme"), ("", ()))
    query = ArticleQuery(
        words=text if mode == "Words" else "",
        meaning=text if mode == "Meaning" else "",
        labels=labels,
        predictions=predictions,
        only_disagreements=view == _DISAGREEMENTS,
        only_duplicates=view == _DUPLICATES,
        keys=theme_keys,
        **options,
    )
    _render_summary(query, theme_title)
    return query


def clear_filters() -> None:
    """Give the widgets new keys."""
    st.session_state.filter_generation = st.session_state.get("filter_generation", 0) + 1


def show_theme(title: str, keys: tuple[str, ...], file_key: str = "") -> None:
    """Replace the filters with one that selects the articles `keys`, of the project or of a predicted file."""
    clear_filters()
    st.session_state.filter_scope = file_key
    st.session_state[_get_key("theme")] = title, keys


def _get_key(name: str) -> str:
    return f"filter-{st.session_state.filter_scope}{st.session_state.get('filter_generation', 0)}-{name}"


def _bind(name: str) -> dict[str, Any]:
    """Return the arguments that keep a filter while the analyst is on another tab or page."""
    return {"key": _get_key(name), "persist_state": "session"}


def _render_class_filter(state: ProjectState, label: str, placeholder: str, none_title: str) -> tuple[int, ...]:
    indices = {none_title: NO_CLASS} | {name: index for index, name in enumerate(state.config.names)}
    if none_title in state.config.names:
        indices[f"({none_title})"] = NO_CLASS
    if state.config.multi_label and state.config.fallback_index is None:
        indices.setdefault(NONE_OF_THESE, EMPTY_SET)
    names = st.multiselect(label, indices, placeholder=placeholder, label_visibility="collapsed", **_bind(label))
    return tuple(indices[name] for name in names if name in indices)


def _render_more_filters(rows: ArticleRows, *, is_meaning: bool) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if is_meaning:
        default = ArticleQuery.nearest_count
        options["nearest_count"] = st.number_input(
            "Nearest articles", 1, _MAX_NEAREST_COUNT, default, 10, **_bind("count")
        )
    names = st.multiselect("Columns", rows.column_names, placeholder="Filter by a column", **_bind("columns"))
    column_filters = [_render_column_filter(rows, name) for name in names if name in rows.column_names]
    confidence = st.slider("Confidence", *_FULL_RANGE, _FULL_RANGE, format="%d%%", **_bind("confidence"))
    file_names = {file.id: f"{number}. {file.name}" for number, file in enumerate(rows.files, 1)}
    file_ids = st.multiselect(
        "File", file_names, None, file_names.__getitem__, placeholder="Any file", **_bind("files")
    )
    uses = st.multiselect("Use", USE_TITLES, None, USE_TITLES.__getitem__, placeholder="Any use", **_bind("uses"))
    return options | {
        "columns": tuple(item for item in column_filters if item != ColumnFilter(item.name)),
        "confidence": None if confidence == _FULL_RANGE else (confidence[0] / 100, confidence[1] / 100),
        "file_ids": tuple(file_ids),
        "uses": tuple(uses),
        "order": st.selectbox("Order", _ORDERS, 0, _ORDERS.__getitem__, **_bind("order")),
    }


def _render_column_filter(rows: ArticleRows, name: str) -> ColumnFilter:
    summary, label = summarize_column(rows, name), escape_markdown(name)
    key = f"column-{summary.kind}-{name}"
    if summary.kind == "text":
        return ColumnFilter(name, substring=st.text_input(f"{label} contains", **_bind(key)).strip())
    if summary.kind == "category":
        values = st.multiselect(
            f"{label} is",
            [*summary.values, ""],
            None,
            lambda value: value or "(empty)",
            placeholder="Any",
            **_bind(key),
        )
        return ColumnFilter(name, tuple(values))
    bounds: list[Any] = []
    with st.container(horizontal=True):
        for title, limit in ((f"{label} from", summary.values[0]), (f"{label} to", summary.values[-1])):
            if summary.kind == "number":
                arguments = _bind(f"{key}-{len(bounds)}")
                bounds.append(st.number_input(title, value=None, step=1.0, format="%g", placeholder=limit, **arguments))
            else:
                day = st.date_input(title, None, date(1500, 1, 1), date(2200, 1, 1), **_bind(f"{key}-{len(bounds)}"))
                bounds.append(day and day.isoformat())
    return ColumnFilter(name, minimum=bounds[0], maximum=bounds[1])


def _render_summary(query: ArticleQuery, theme_title: str) -> None:
    """Name the filters that are out of sight, since they also decide what is labelled and exported."""
    hidden_filters = [
        f"the theme “{theme_title}”" if query.keys else "",
        *(column_filter.name for column_filter in query.columns),
        "confidence" if query.confidence else "",
        format_count(len(query.file_ids), "file") if query.file_ids else "",
        ", ".join(USE_TITLES[use] for use in query.uses),
    ]
    # Always present, so that the table keeps its position in the page, and so its scroll offset.
    with st.container(horizontal=True, vertical_alignment="center"):
        if any(hidden_filters):
            st.caption(escape_markdown(f"Filtered by {'; '.join(filter(None, hidden_filters))}."), width="content")
            st.button(
                "Clear the filters",
                on_click=session.make_callback(clear_filters),
                type="tertiary",
                icon=":material/close:",
            )
