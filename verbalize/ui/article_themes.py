"""The themes inside a class, each of which can become a class."""

import math
from collections.abc import Callable
from itertools import cycle

import streamlit as st

from verbalize.data.codebook import ClassDefinition
from verbalize.data.normalization import normalize_text
from verbalize.services.article_search import MIN_THEME_ARTICLES
from verbalize.ui import article_filters, session
from verbalize.ui.article_browser import load_table_predictions, render_coverage
from verbalize.ui.article_card import render_excerpt
from verbalize.ui.formatting import format_count, render_card_title
from verbalize.workspace.article_query import find_class_themes, list_class_rows
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.records import StoredArticle

_DEFAULT_MAX_THEMES, _MAX_THEMES = 6, 20
_EXAMPLE_COUNT = 2


def render_themes(state: ProjectState, open_table: Callable[[], None]) -> None:
    predictions, names = load_table_predictions(state), state.config.names
    default = state.config.fallback_index or 0
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Themes inside", names, default, key="theme-class", persist_state="session", width=280)
        rows = list_class_rows(predictions, class_index := names.index(name))
        theme_count = st.number_input(
            "Number of themes",
            2,
            _MAX_THEMES,
            None,
            placeholder="Automatic",
            key="theme-count",
            persist_state="session",
            width=170,
        )
        st.caption(
            f"{format_count(len(rows), 'article')} with this label or, if unlabelled, this prediction.", width="stretch"
        )
    if len(rows) < 2 * MIN_THEME_ARTICLES:
        st.info(f"Themes appear once a class has {2 * MIN_THEME_ARTICLES} articles that have been read.")
    else:
        theme_count = theme_count or min(_DEFAULT_MAX_THEMES, round(math.sqrt(len(rows) / 2)))
        with st.container(), st.spinner("Looking for themes…"):
            themes = find_class_themes(predictions, class_index, min(theme_count, len(rows) // MIN_THEME_ARTICLES))
        for theme, column in zip(themes, cycle(st.columns(2)), strict=False):
            with column, st.container(border=True):
                articles = [predictions.table.rows.articles[row] for row in rows[theme.indices]]
                _render_theme(state, theme.terms, articles, open_table)
    render_coverage(state, predictions)


def _render_theme(
    state: ProjectState, terms: list[str], articles: list[StoredArticle], open_table: Callable[[], None]
) -> None:
    title, keys = ", ".join(terms) or "No typical word", tuple(article.key for article in articles)
    key = session.make_revision_key("theme", hash(keys))

    def show_articles() -> None:
        article_filters.show_theme(title, keys)
        open_table()

    def add_class() -> None:
        definition = ClassDefinition(normalize_text(st.session_state[f"{key}-name"])).with_core(terms)
        session.save_edit(
            f"Add the class {definition.name}", lambda config: config.with_classes((*config.classes, definition))
        )
        session.queue_toast(
            f"“{definition.name}” is now a class. Here are its theme's articles: label those that belong."
        )
        st.session_state["bulk-class"] = definition.name
        show_articles()

    render_card_title(title, [])
    for article in articles[:_EXAMPLE_COUNT]:
        render_excerpt(article.fields)
    with st.container(horizontal=True, vertical_alignment="center"):
        if terms:
            candidates = (term[0].upper() + term[1:] for term in terms)
            name = next((name for name in candidates if state.config.find_class_index(name) is None), "")
            st.text_input("Name of the new class", name, key=f"{key}-name", label_visibility="collapsed")
            st.button("Make it a class", key=f"{key}-add", on_click=session.make_callback(add_class))
        st.button(
            f"Read {len(articles):,}",
            key=f"{key}-show",
            on_click=session.make_callback(show_articles),
            help="Show its articles in the table.",
        )
