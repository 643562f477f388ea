"""Renaming, adding, merging and deleting classes. Labels and word edits follow their class."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from verbalize.data.labels import get_class_indices
from verbalize.data.normalization import normalize_text
from verbalize.services import codebook
from verbalize.training.config import ClassifierConfig
from verbalize.ui import dialogs, session
from verbalize.ui.formatting import format_count
from verbalize.workspace.history import save_config
from verbalize.workspace.project_state import ProjectState

MULTI_LABEL_NOTE = "A multi-label project asks of each class separately whether it applies: several may, or none."
_COLUMNS = {
    "Name": st.column_config.TextColumn(required=True),
    "Code": st.column_config.TextColumn(help="Optional: a label in your files may give this instead of the name."),
    "Group": st.column_config.TextColumn(),
    "Share": st.column_config.NumberColumn(
        "Rough share (%)", min_value=0.1, max_value=99.9, help="Optional: how much of all articles you expect here."
    ),
    "Fallback": st.column_config.CheckboxColumn(
        "Everything else", help="This class is no topic of its own: it takes the articles that match no other class."
    ),
}


def render_class_editor(state: ProjectState) -> None:
    config, key = state.config, session.make_revision_key("classes")
    rows = [
        (item.name, item.code, item.group, item.share and 100 * item.share, index == config.fallback_index)
        for index, item in enumerate(config.classes)
    ]
    frame = pd.DataFrame(rows, columns=list(_COLUMNS)).astype({"Share": float})
    st.caption("Double-click a cell to change it. Renaming a class keeps its words and its labels.")
    save = session.make_callback(
        session.save_edit, "Change a class", lambda current: _apply_cells(current, st.session_state[key]["edited_rows"])
    )
    st.data_editor(frame, column_config=_COLUMNS, hide_index=True, key=key, on_change=save, placeholder="")

    def select_class(label: str) -> Any:
        indices = range(len(config.classes))
        return st.selectbox(label, indices, None, config.names.__getitem__, key=session.make_revision_key(label))

    add_column, merge_column, delete_column = st.columns(3, border=True)
    with add_column, st.form("new-class-form", border=False):
        st.text_input("New class", key="new-class")
        st.form_submit_button("Add class", on_click=session.make_callback(_add_class))
    with merge_column:
        source, target = select_class("Merge"), select_class("Into")
        is_incomplete = None in (source, target) or source == target
        build_merge = partial(_build_merge, state, source, target)
        dialogs.render_confirm_button("Merge classes", "merge-classes", build_merge, disabled=is_incomplete)
    with delete_column:
        build_deletion = partial(_build_deletion, state, class_index := select_class("Delete"))
        dialogs.render_confirm_button("Delete class", "delete-class", build_deletion, disabled=class_index is None)


def render_label_mode(state: ProjectState) -> None:
    st.toggle(
        "An article can have several classes",
        help=MULTI_LABEL_NOTE,
        **session.bind_widget("multi-label", state.config.multi_label, partial(_change_label_mode, state)),
    )


def save_label_mode(state: ProjectState, *, multi_label: bool) -> None:
    change = "Allow several classes an article" if multi_label else "Allow one class an article"
    config = replace(state.config, multi_label=multi_label)
    st.session_state.expected_revision = save_config(
        state.project, config, change, expected_revision=state.revision.number
    )


def _change_label_mode(state: ProjectState, multi_label: bool) -> None:
    if multi_label == state.config.multi_label:  # Streamlit also calls back when the toggle leaves the page.
        return
    unusable_count = sum(len(get_class_indices(label)) != 1 for label in state.list_labels())
    if multi_label or not unusable_count:
        save_label_mode(state, multi_label=multi_label)
        return
    st.session_state.confirmation = dialogs.Confirmation(
        "Allow one class an article?",
        [
            f"{format_count(unusable_count, 'article')} with several classes, or with none, would count as unlabelled. "
            "Switching back restores their labels."
        ],
        "Allow one class",
        partial(save_label_mode, state, multi_label=False),
    )


def _add_class() -> None:
    name = normalize_text(st.session_state["new-class"])
    session.save_edit(f"Add the class {name}", lambda config: codebook.add_classes(config, [name]))
    st.session_state["new-class"] = ""


def _build_merge(state: ProjectState, source: int, target: int) -> dialogs.Confirmation:
    source_name, target_name = state.config.names[source], state.config.names[target]
    labels = format_count(state.count_labels(source), "label")
    return _build_confirmation(
        state,
        f"Merge “{source_name}” into “{target_name}”",
        f"Its words and its {labels} go to “{target_name}”. Undo separates them again.",
        "Merge the classes",
        state.config.with_merged(source, target),
    )


def _build_deletion(state: ProjectState, class_index: int) -> dialogs.Confirmation:
    labels = format_count(state.count_labels(class_index), "label")
    effect = "keep their other classes" if state.config.multi_label else "become unlabelled, and can be labelled again"
    return _build_confirmation(
        state,
        f"Delete the class “{state.config.names[class_index]}”",
        f"It has {labels}. Those articles {effect}. Undo brings the labels back.",
        "Delete the class",
        state.config.without_class(class_index),
    )


def _build_confirmation(
    state: ProjectState, change: str, note: str, button_label: str, config: ClassifierConfig
) -> dialogs.Confirmation:
    save = partial(save_config, state.project, config, change, expected_revision=state.revision.number)
    return dialogs.Confirmation(f"{change}?", [note], button_label, save)


def _apply_cells(config: ClassifierConfig, edited_rows: dict[int, dict[str, Any]]) -> ClassifierConfig:
    for class_index, cells in edited_rows.items():
        definition = config.classes[class_index]
        definition = replace(
            definition,
            name=normalize_text(cells.get("Name", definition.name) or ""),
            code=normalize_text(cells.get("Code", definition.code) or ""),
            group=normalize_text(cells.get("Group", definition.group) or ""),
            share=(cells["Share"] and cells["Share"] / 100) if "Share" in cells else definition.share,
        )
        config = config.with_class(class_index, definition)
        if "Fallback" in cells:
            config = config.with_fallback(class_index if cells["Fallback"] else None)
    return config
