"""What the last edit changed in the quick classifier, and the articles of the selected class."""

from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import streamlit as st

from verbalize.common.errors import VerbalizeError
from verbalize.common.markdown import escape_markdown
from verbalize.data.corpus import get_article_key
from verbalize.data.labels import NO_LABEL, Label, describe_label, get_class_indices
from verbalize.services.codebook import TEXT
from verbalize.services.explanation import Highlight, find_live_highlights
from verbalize.services.live_model import LiveModel
from verbalize.services.live_predictions import LivePredictions
from verbalize.ui import article_inspector, session, versions
from verbalize.ui.article_list import ArticleCard, render_paged_cards
from verbalize.ui.formatting import format_count
from verbalize.ui.word_editor import get_editor_state
from verbalize.workspace.labelling import list_unchecked_articles
from verbalize.workspace.project_state import ProjectState


class ListedRow(NamedTuple):
    row: int
    caption: str
    tone: Literal["gained", "lost", ""] = ""


def render_effects(state: ProjectState, live_model: LiveModel, class_index: int) -> None:
    predictions, previous = live_model.predict_rows(), _predict_previous(state, live_model)
    _render_figures(state, live_model, class_index, predictions, previous)
    editor_state, class_id = get_editor_state(), state.config.classes[class_index].ids[0]
    if editor_state.searched_word and editor_state.searched_word[0] == class_id:
        word = editor_state.searched_word[1]
        rows = _list_matches(live_model, class_index, predictions, word)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{format_count(len(rows), 'article')} with “{escape_markdown(word)}”**", width="stretch")
            st.button("Close", on_click=setattr, args=(editor_state, "searched_word", None), type="tertiary")
        _render_rows(state, live_model, class_index, rows, word)
        return
    views = {
        "Moved": _list_moves(live_model, class_index, predictions, previous),
        "In the class": _list_members(live_model, class_index, predictions),
        "Errors": _list_errors(live_model, class_index, predictions),
    }
    if not live_model.labels:
        del views["Errors"]
    # The key changes with the revision, so that each edit shows its own effect.
    view = st.segmented_control(
        "Articles",
        views,
        default="Moved" if views["Moved"] else "In the class",
        required=True,
        key=f"effect-view-{state.revision.number}-{class_id}",
        label_visibility="collapsed",
        width="stretch",
    )
    _render_rows(state, live_model, class_index, views[view])
    if not views[view]:
        st.caption("There are none.")


def _predict_previous(state: ProjectState, live_model: LiveModel) -> LivePredictions | None:
    previous = state.previous_revision and state.previous_revision.config
    if previous and previous.encoding_key == state.config.encoding_key:
        with suppress(VerbalizeError):  # Its word vectors may have been deleted.
            return live_model.predict_rows(previous)
    return None


def _render_figures(
    state: ProjectState,
    live_model: LiveModel,
    class_index: int,
    predictions: LivePredictions,
    previous: LivePredictions | None,
) -> None:
    size = int(predictions.class_sizes[class_index])
    size_change = size - predictions.compare_with(previous)[class_index].previous_size if previous else 0
    st.metric(
        f"Articles in {escape_markdown(state.config.names[class_index])}",
        f"{size:,} of {len(live_model.articles):,}",
        f"{size_change:+,}" if size_change else None,
        delta_color="off",
        help="As the classifier that Train gives with the quick recipe would classify them.",
    )
    with st.container(key="last-edit", gap=None):
        if previous:
            st.markdown(_describe_moves(class_index, predictions, previous))
            st.caption(f"Last edit: {escape_markdown(state.revision.change)}.")
            st.button(
                "Take it back",
                on_click=session.make_callback(versions.undo_edit, state),
                type="tertiary",
                icon=":material/undo:",
            )
    with st.container():
        if score := live_model.compute_score(predictions.classes):
            previous_score = previous and live_model.compute_score(predictions.find_previous_classes(previous))
            change = score.value - previous_score.value if previous_score else 0
            if state.config.multi_label:
                result = f"F1 of {score.value:.1%}{f' ({100 * change:+.1f})' if change else ''} on"
            else:
                correct_count, change = round(score.value * score.row_count), round(change * score.row_count)
                result = f"right on {correct_count:,}{f' ({change:+})' if change else ''} of"
            st.caption(
                f"All classes: {result} your {score.row_count:,} labelled articles. "
                "You tune against these, so expect less on new ones."
            )


def _describe_moves(class_index: int, predictions: LivePredictions, previous: LivePredictions) -> str:
    change = predictions.compare_with(previous)[class_index]
    if not (moved_count := int((predictions.find_previous_classes(previous) != predictions.classes).sum())):
        return "**No article moved**"
    other_count = moved_count - len(change.gained_rows) - len(change.lost_rows)
    others = f", {other_count:,} moved elsewhere" if other_count else ""
    return f"**{len(change.gained_rows):,} gained, {len(change.lost_rows):,} lost**{others}"


def _list_moves(
    live_model: LiveModel, class_index: int, predictions: LivePredictions, previous: LivePredictions | None
) -> list[ListedRow]:
    if previous is None:
        return []
    change, previous_classes = (
        predictions.compare_with(previous)[class_index],
        predictions.find_previous_classes(previous),
    )
    names = live_model.config.names
    lead = ("Gained. It was", "Lost. It is now") if live_model.config.multi_label else ("Gained from", "Lost to")

    def describe_move(prefix: str, label: Label) -> str:
        return f"{prefix} {'a deleted class' if label == NO_LABEL else describe_label(label, names)}"

    gained = [ListedRow(row, describe_move(lead[0], previous_classes[row]), "gained") for row in change.gained_rows]
    lost = [ListedRow(row, describe_move(lead[1], predictions.classes[row]), "lost") for row in change.lost_rows]
    return [*lost, *gained] if len(lost) > len(gained) else [*gained, *lost]


def _list_members(live_model: LiveModel, class_index: int, predictions: LivePredictions) -> list[ListedRow]:
    """The least confident come first, since errors are likeliest there."""
    rows, probabilities = (
        np.flatnonzero(predictions.is_member[:, class_index]),
        predictions.probabilities[:, class_index],
    )
    rows = rows[np.argsort(probabilities[rows], kind="stable")]
    is_model_member = predictions.is_model_member[:, class_index]
    return [
        ListedRow(row, f"{probabilities[row]:.0%} sure" if is_model_member[row] else "By a rule")
        for row in rows.tolist()
    ]


def _list_errors(live_model: LiveModel, class_index: int, predictions: LivePredictions) -> list[ListedRow]:
    return [
        ListedRow(row, f"Predicted {describe_label(predictions.classes[row], live_model.config.names)}", "lost")
        for row, label in live_model.labels.items()
        if (class_index in get_class_indices(label)) != predictions.is_member[row, class_index]
    ]


def _list_matches(live_model: LiveModel, class_index: int, predictions: LivePredictions, word: str) -> list[ListedRow]:
    """Articles in other classes come first, since they show whether the word is ambiguous."""
    names, is_member = live_model.config.names, predictions.is_member[:, class_index]
    return [
        ListedRow(row, f"In {describe_label(predictions.classes[row], names)}", "" if is_member[row] else "lost")
        for row in sorted(live_model.term_index.find_rows(word).tolist(), key=is_member.__getitem__)
    ]


def _render_rows(
    state: ProjectState, live_model: LiveModel, class_index: int, rows: list[ListedRow], word: str = ""
) -> None:
    names = live_model.config.names

    def build_card(item: ListedRow) -> ArticleCard:
        article, label = live_model.articles[item.row], live_model.labels.get(item.row)
        if word and live_model.config.sentence_field == TEXT:
            spans = live_model.term_index.find_spans(word, item.row)
            highlights = [Highlight(start, end, word, class_index, "word", 0.0) for start, end in spans]
        else:
            highlights = find_live_highlights(live_model, article)
        caption = item.caption + ("" if label is None else f" · labelled {describe_label(label, names)}")
        return ArticleCard(article, highlights, class_index, caption, item.tone)

    # The audit sample must be labelled without having seen its predictions.
    hidden_keys = set(map(get_article_key, list_unchecked_articles(state)))
    shown_rows = [item for item in rows if get_article_key(live_model.articles[item.row]) not in hidden_keys]
    render_paged_cards("effect-articles", shown_rows, build_card, names, article_inspector.open_dialog)
    if hidden_count := len(rows) - len(shown_rows):
        st.caption(f"Not shown: {format_count(hidden_count, 'article')} kept for the blind check under Review.")
