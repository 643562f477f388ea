"""Labelling rows of the article table, and undoing that."""

from functools import partial
from typing import Literal

import numpy as np
import streamlit as st

from verbalize.common.defaults import NONE_OF_THESE
from verbalize.common.errors import format_names
from verbalize.common.markdown import escape_markdown
from verbalize.data.corpus import get_article_key
from verbalize.data.labels import Label, describe_label
from verbalize.ui import dialogs, session
from verbalize.ui.formatting import format_count
from verbalize.ui.label_buttons import render_label_set_selector
from verbalize.workspace import labelling
from verbalize.workspace.article_table import NO_CLASS, ArticleTable, LabellingPlan
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.scheduling import cancel_encoding

type _Action = Literal["add", "remove"]

_MAX_UNCONFIRMED_COUNT = 100


def render_bulk_controls(state: ProjectState, table: ArticleTable, rows: np.ndarray, selected: np.ndarray) -> None:
    """Offer to label the `selected` rows or, if there are none, all the filtered `rows`."""
    names = state.config.names
    name = st.selectbox(
        "Class to give",
        names,
        None,
        placeholder="Class to give",
        label_visibility="collapsed",
        key="bulk-class",
        width=190,
    )
    target = selected if len(selected) else rows
    class_index, subject = (
        names.index(name) if name in names else 0,
        f"{len(selected):,} selected" if len(selected) else f"all {len(rows):,}",
    )
    actions: dict[str, _Action] = (
        {"Add to": "add", "Remove from": "remove"} if state.config.multi_label else {"Label": "add"}
    )
    for title, action in actions.items():
        st.button(
            f"{title} {subject}",
            # The key changes with the target, so that a click on a button that is out of date does nothing.
            key=f"label-{hash((target.tobytes(), name, action))}",
            on_click=session.make_callback(_label_rows, state, table, target, class_index, action),
            disabled=name not in names or not len(target),
            type="primary" if action == "add" else "secondary",
        )


def render_undo_button(state: ProjectState) -> None:
    if not (batch := labelling.find_last_batch(state, annotator=session.get_annotator())):
        return
    labels = {state.get_label(annotation.class_ids) for annotation in batch}
    names = sorted(
        "a deleted class" if label is None else describe_label(label, state.config.names) for label in labels
    )
    st.button(
        f"Undo {format_count(len(batch), 'label')}",
        help=f"Take back the last labels given here: {escape_markdown(format_names(names, 3))}.",
        key=f"undo-batch-{batch[0].created_at}",
        icon=":material/undo:",
        on_click=session.make_callback(labelling.delete_batch, state.project, batch[0]),
    )


def render_label_selector(state: ProjectState, table: ArticleTable, row: int) -> None:
    """Show one row's label, and save another as soon as it is chosen."""
    config, is_disabled = state.config, not table.is_labellable[row]
    old_label = None if table.labels[row] == NO_CLASS else table.labels.item(row)
    key = session.make_revision_key("article-label", table.rows.ids[row], state.annotations_revision)
    label: Label | None
    if config.multi_label:
        label, empty_label = (
            render_label_set_selector(config, old_label, key=key, disabled=is_disabled),
            state.get_label(frozenset()),
        )
        if (
            old_label is None
            and label == empty_label
            and not st.button(NONE_OF_THESE, key=f"{key}-none", disabled=is_disabled)
        ):
            label = None
    else:
        label = st.selectbox(
            "This article's label",
            range(len(config.classes)),
            old_label,
            config.names.__getitem__,
            key=key,
            placeholder="No label",
            label_visibility="collapsed",
            disabled=is_disabled,
            width=240,
        )
    if label is not None and label != old_label:
        message = f"Labelled 1 article “{describe_label(label, config.names)}”."
        session.make_callback(lambda: _save_plan(state, table.plan_labelling(np.array([row]), label), message))()
        st.rerun()  # In a dialog, only the dialog would be run again.


def _label_rows(state: ProjectState, table: ArticleTable, rows: np.ndarray, class_index: int, action: _Action) -> None:
    config, name = state.config, state.config.names[class_index]
    plan = table.plan_labelling(
        rows, partial(labelling.add_class if action == "add" else labelling.remove_class, config, class_index)
    )
    replaced_count, article_count = len(plan.replaced_keys), format_count(len(plan.keys), "article")
    message = f"Labelled {article_count} “{name}”." if action == "add" else f"Removed “{name}” from {article_count}."
    is_additive = config.multi_label and action == "add" and class_index != config.fallback_index
    # A first class for an unlabelled article also says that no other class applies, which the analyst may not mean.
    surprising_count = len(plan.keys) - replaced_count if is_additive else replaced_count
    if not surprising_count and len(plan.keys) <= _MAX_UNCONFIRMED_COUNT:
        _save_plan(state, plan, message)
        return
    title = f"Replace {format_count(replaced_count, 'label')}?" if replaced_count else f"Label {article_count}?"
    paragraphs = [
        f"This gives “{name}” to {article_count}, of which {replaced_count or 'none'} had another label. "
        "You can undo it.",
        "To keep those labels, cancel and set the label filter to No label." if replaced_count else "",
    ]
    if is_additive:
        title = f"Add “{name}” to {article_count}?"
        paragraphs = [
            "They keep their other classes. You can undo it.",
            f"{surprising_count:,} of them have no label yet. The model will learn that they are in no other class, "
            "so add their other classes too, or label them one by one under Review." * (surprising_count > 0),
        ]
    elif action == "remove":
        title, paragraphs = (
            f"Remove “{name}” from {article_count}?",
            ["They keep their other classes. You can undo it."],
        )
    st.session_state.confirmation = dialogs.Confirmation(
        title,
        [*paragraphs, _describe_protected(plan)],
        f"{'Label' if action == 'add' else 'Change'} {article_count}",
        partial(_save_plan, state, plan, message),
    )


def _save_plan(state: ProjectState, plan: LabellingPlan, message: str) -> None:
    if plan.keys:
        annotator = session.get_annotator()
        labelling.save_batch(state, plan.keys, plan.labels, corrected_keys=plan.replaced_keys, annotator=annotator)
        if not state.file_key and not plan.replaced_keys.union(
            map(get_article_key, state.corpus.unlabelled_sample)
        ).issuperset(plan.keys):
            cancel_encoding(state.project)  # The next rerun starts it again, with the new training articles.
    session.queue_toast(
        f"{message if plan.keys else 'No label was changed.'} {_describe_protected(plan)}", ":material/sell:"
    )


def _describe_protected(plan: LabellingPlan) -> str:
    if not plan.protected_count:
        return ""
    return f"Left alone, to keep accuracy honest: {format_count(plan.protected_count, 'test or held-out article')}."
