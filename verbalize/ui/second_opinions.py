"""A second person's blind labels of the audit sample, the agreement, and settling the disagreements."""

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.data.corpus import get_article_key
from verbalize.data.labels import Label, describe_label, get_class_indices
from verbalize.ui import annotator_selector, downloads, review, session
from verbalize.ui.article_card import render_with_definitions
from verbalize.ui.label_buttons import render_label_editor
from verbalize.workspace import annotators, labelling
from verbalize.workspace.annotators import UNNAMED, Pair
from verbalize.workspace.project_state import ProjectState

_MAX_DISAGREEMENTS = 10


def render_second_opinions(state: ProjectState) -> None:
    """The views are separate, so that nobody sees the other's labels, or the agreement so far, while labelling."""
    views = {"Label": _render_queue, "Agreement": _render_agreement, "Disagreements": _render_disagreements}
    view = "Label"
    with st.container():
        if annotators.list_pairs(state):
            view = st.segmented_control(
                "Show", views, default=view, required=True, key="opinion-view", label_visibility="collapsed"
            )
    views[view](state)


def _render_queue(state: ProjectState) -> None:
    if not annotator_selector.is_chosen():
        st.write(
            "Do two people read the codebook alike? A colleague can label the checked articles again, without seeing "
            "the first labels. You then see how well you agree on each class, and settle the disagreements."
        )
        annotator_selector.render_selector(state.project, "The colleague's name")
    elif articles := annotators.list_waiting_articles(state, session.get_annotator()):
        st.caption(f"Someone else has checked this article, and their label is hidden. {len(articles):,} left.")
        review.render_query(state, articles[0], "second_opinion", [])
    else:
        st.info("No article is waiting for your opinion. Those that someone else labels under Check appear here.")
        review.render_undo_button(state, "second_opinion")


def _render_agreement(state: ProjectState) -> None:
    st.write(escape_markdown(annotators.describe_agreement(state)))
    st.caption(
        "Alpha is 1 for perfect agreement, and 0 for chance. By convention, 0.80 is reliable and 0.67 tentative. It is "
        "rough for a class with few articles. Where it is low, sharpen the class's definition."
    )
    table = annotators.get_class_table(state)
    column_config = {"Alpha": st.column_config.NumberColumn(format="%.2f")}
    st.dataframe(table, hide_index=True, column_config=column_config, placeholder="undefined")
    downloads.render_table_button("Download the table", table, f"{state.name}-agreement.xlsx")


def _render_disagreements(state: ProjectState) -> None:
    pairs = [pair for pair in annotators.list_pairs(state) if pair.is_disputed]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f"{len(pairs):,} to settle. Until you do, the first label counts for accuracy and for class shares.",
            width="stretch",
        )
        review.render_undo_button(state, None)
    for pair in pairs[:_MAX_DISAGREEMENTS]:
        _render_disagreement(state, pair)


def _render_disagreement(state: ProjectState, pair: Pair) -> None:
    config, key = state.config, f"dispute-{get_article_key(pair.article)}"

    def save_decision(label: Label) -> None:
        labelling.save_correction(state, pair.article, label, annotator=session.get_annotator())

    with st.container(border=True):
        class_indices = sorted({*get_class_indices(pair.first.label), *get_class_indices(pair.second.label)})
        render_with_definitions(pair.article, [config.classes[index] for index in class_indices])
        with st.container(horizontal=True, vertical_alignment="center"):
            for index, opinion in enumerate((pair.first, pair.second)):
                title = f"{opinion.annotator or UNNAMED}: {describe_label(opinion.label, config.names)}"
                save = session.make_callback(save_decision, opinion.label)
                st.button(escape_markdown(title), key=f"{key}-{index}", on_click=save)
            if len(config.classes) > 2 or config.multi_label:
                render_label_editor(config, key, pair.first.label, save_decision)
