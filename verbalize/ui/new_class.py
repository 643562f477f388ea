"""A new class: the classes that it takes articles from, and the labelled articles that may belong to it."""

from collections.abc import Sequence

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.data.corpus import get_article_key
from verbalize.data.labels import describe_label
from verbalize.services.live_model import LiveModel
from verbalize.services.new_class import ClassSources, NewClassEffects, analyze_new_class
from verbalize.ui import session
from verbalize.ui.article_card import render_article
from verbalize.ui.formatting import format_count
from verbalize.workspace import labelling
from verbalize.workspace.project_state import ProjectState

_PAGE_SIZE = 10
_EXCERPT_CHARACTERS = 400


def render_new_class(state: ProjectState, live_model: LiveModel, class_index: int, *, expanded: bool = False) -> None:
    definition = state.config.classes[class_index]
    if not live_model.is_usable:
        return
    title = f"“{escape_markdown(definition.name)}” is new: see what it takes from the other classes"
    key = f"new-class-{definition.ids[0]}-{expanded}"
    with st.expander(title, expanded, icon=":material/call_split:", key=key, on_change="rerun") as expander:
        if expander.open:
            effects = analyze_new_class(live_model, class_index)
            _render_sources(live_model, effects)
            _render_candidates(state, live_model, class_index, effects.candidate_rows)


def _render_sources(live_model: LiveModel, effects: NewClassEffects) -> None:
    config = live_model.config

    def describe_sources(sources: ClassSources) -> str:
        counts = sources.class_counts.most_common()
        names = ", ".join(f"{count:,} from {escape_markdown(config.names[index])}" for index, count in counts)
        return f"**{sources.row_count:,}** of the {len(live_model.articles):,} articles{': ' * bool(names)}{names}."

    st.write(
        f"It gets {describe_sources(effects.predicted)}" + " They can keep those classes too." * config.multi_label
    )
    if effects.candidate_rows and effects.label_free.row_count > effects.predicted.row_count:
        st.write(f"Your earlier labels hold it back. Without them it would get {describe_sources(effects.label_free)}")
    elif not effects.predicted.row_count:
        st.write("Give it more words, or a definition.")


def _render_candidates(state: ProjectState, live_model: LiveModel, class_index: int, rows: list[int]) -> None:
    definition = state.config.classes[class_index]
    seen_keys: set[str] = st.session_state.setdefault(f"seen-for-{definition.ids[0]}", set())
    rows_by_key = {key: row for row in rows if (key := get_article_key(live_model.articles[row])) not in seen_keys}
    keys, name = list(rows_by_key)[:_PAGE_SIZE], escape_markdown(definition.name)

    def save_labels(keys: Sequence[str]) -> None:
        labels = {
            key: labelling.add_class(state.config, class_index, live_model.labels[rows_by_key[key]])
            for key in keys
            if st.session_state[f"relabel-{definition.ids[0]}-{key}"]
        }
        if labels:
            labelling.save_batch(state, labels, labels, corrected_keys=labels, annotator=session.get_annotator())
            message = f"Labelled {format_count(len(labels), 'article')} as {definition.name}. Undo is on Articles."
            session.queue_toast(message, ":material/check:")
        seen_keys.update(keys)

    if keys:
        st.write(f"**{format_count(len(rows_by_key), 'labelled article')} may belong to it.** Tick those that do.")
        with st.form(f"relabel-{definition.ids[0]}", border=False):
            for key in keys:
                label = escape_markdown(describe_label(live_model.labels[rows_by_key[key]], state.config.names))
                tick_column, text_column = st.columns([1, 3])
                tick_column.checkbox(
                    f"{label} {'+' if state.config.multi_label else '→'} {name}",
                    key=f"relabel-{definition.ids[0]}-{key}",
                )
                with text_column:
                    render_article(live_model.articles[rows_by_key[key]], _EXCERPT_CHARACTERS)
            action = f"Label the ticked ones {name}, and keep the rest"
            st.form_submit_button(action, type="primary", on_click=session.make_callback(save_labels, keys))
    elif live_model.labels:
        st.write(f"No {'other ' * bool(seen_keys)}labelled article seems to belong to it.")
    if state.corpus.test:
        st.caption(
            "Test and checked articles are not offered, since that would flatter the accuracy. "
            "If they were labelled before this class existed, label new ones to measure it."
        )
