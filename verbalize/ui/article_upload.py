"""Adding a file of articles to the project."""

from itertools import cycle
from typing import Literal

import streamlit as st

from verbalize.common.defaults import NONE_OF_THESE
from verbalize.common.errors import format_names
from verbalize.common.markdown import escape_markdown
from verbalize.data.codebook import ClassDefinition
from verbalize.data.columns import Columns, MultiLabelError
from verbalize.data.corpus import find_class_names
from verbalize.data.normalization import get_label_key
from verbalize.data.tables import Table
from verbalize.services import codebook
from verbalize.ui import file_form, session
from verbalize.ui.class_editor import save_label_mode
from verbalize.ui.formatting import format_count
from verbalize.workspace.article_files import (
    FileData,
    add_file,
    convert_table,
    count_ambiguous_articles,
    find_conflicting_keys,
    read_labels,
    resolve_conflicts,
)
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.records import ROLES, Role

_ROLE_NOTES = {
    "labelled": "Articles with their classes. Eight a class is a good start. A blank label means unlabelled.",
    "unlabelled": "Optional, and often worth more than a hundred labels: up to 2,000 of them are learnt from.",
    "test": "Optional: labelled articles that are only ever used to measure accuracy.",
}
_FORMATS_NOTE = (
    "A table, a Nexis or Factiva download, or many documents, loose or in a zip. "
    "In a zip or a folder, the name of each document's folder can be its label."
)
_NEW_CLASS, _NO_LABEL, _NO_CLASS = -1, -2, -3


def render_upload_form(state: ProjectState) -> None:
    role = st.segmented_control(
        "Add a file of",
        ROLES,
        default="labelled",
        required=True,
        format_func=lambda role: f"{role.capitalize()} articles",
    )
    st.caption(_ROLE_NOTES[role])
    uploader_key = f"articles-{state.files_revision}"
    if upload := file_form.render_article_uploader("Files", uploader_key, _FORMATS_NOTE, accepts_several=True):
        with session.display_errors():
            table, _ = file_form.render_preview(upload, state.text_columns)
            columns = file_form.render_training_columns(
                table,
                state.text_columns,
                upload.key,
                labelled=role != "unlabelled",
                with_entity=codebook.ENTITY in state.config.fields,
            )
            _render_confirmation(state, table, columns, role, upload.key)


def _render_confirmation(state: ProjectState, table: Table, columns: Columns, role: Role, key: str) -> None:
    config = state.config
    try:
        label_sets = [] if role == "unlabelled" else read_labels(table, columns, config)
    except MultiLabelError as error:
        st.warning(f"{escape_markdown(error.finding)} In this project each article has one class.")
        _render_conversion(state, "primary")
        if columns.label:
            st.caption("If that label is the name of one class, add the class under Label words instead.")
        return
    choices = _render_label_choices(state, [label for labels in label_sets for label in labels], key)
    label = f"Add {format_count(len(table.frame), 'article')}"
    if None in choices.values():
        st.button(label, type="primary", disabled=True)
        return
    new_names = [name for name, choice in choices.items() if choice == _NEW_CLASS]
    meanings = {_NO_LABEL: "", _NO_CLASS: NONE_OF_THESE, **dict(enumerate(config.names))}
    label_mapping = {name: meanings[choice or 0] for name, choice in choices.items() if choice != _NEW_CLASS}

    def convert_file(new_classes: tuple[ClassDefinition, ...]) -> FileData:
        return convert_table(config, table, columns, role, new_classes=new_classes, label_mapping=label_mapping)

    conflicting_keys: set[str] = set()
    replace_labels = False
    if label_sets:
        data = convert_file(tuple(map(ClassDefinition, new_names)))
        conflicting_keys = find_conflicting_keys(state, data)
        if ambiguous_count := count_ambiguous_articles(data):
            st.warning(
                f"This file repeats {format_count(ambiguous_count, 'article')} with different labels. "
                "An article has one class here, so those labels will be set aside."
            )
            if not config.multi_label:
                _render_conversion(state, "secondary")
    if conflicting_keys:
        st.warning(f"This file gives another label to {format_count(len(conflicting_keys), 'labelled article')}.")
        options = {True: "Replace the old labels with this file's", False: "Keep the old labels"}
        replace_labels = st.radio("Which labels count?", options, 0, options.__getitem__, key=f"replace-{key}")
        st.caption("Removing this file later brings the old labels back.")

    def save_file() -> None:
        new_classes = codebook.add_classes(config, new_names).classes[len(config.classes) :] if new_names else ()
        add_file(state, resolve_conflicts(convert_file(new_classes), conflicting_keys, replace_labels=replace_labels))

    st.button(label, type="primary", key=f"add-{key}", on_click=session.make_callback(save_file))


def _render_conversion(state: ProjectState, button_type: Literal["primary", "secondary"]) -> None:
    convert = session.make_callback(save_label_mode, state, multi_label=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Make the project multi-label", type=button_type, on_click=convert)
        st.caption("An article can then have any number of classes. Your words and labels are kept.")


def _render_label_choices(state: ProjectState, labels: list[str], key: str) -> dict[str, int | None]:
    """Ask what each label that names no class means: a class index, _NEW_CLASS, _NO_LABEL or _NO_CLASS."""
    config = state.config
    class_keys = set(map(get_label_key, [*config.names, *[NONE_OF_THESE] * config.multi_label]))
    widget_keys = {
        label: f"meaning-{key}-{state.revision.number}-{label}"
        for label in find_class_names(labels)
        if get_label_key(label) not in class_keys
    }
    if not widget_keys:
        return {}

    def fill_remaining() -> None:
        for widget_key in widget_keys.values():
            if st.session_state.get(widget_key) is None:
                st.session_state[widget_key] = _NEW_CLASS

    names = escape_markdown(format_names(widget_keys))
    st.warning(f"Some labels are not among your classes: {names}. Say what each one means.")
    options = {_NEW_CLASS: "A new class", _NO_LABEL: "Unlabelled"}
    options |= ({_NO_CLASS: "No class: ignore it"} if config.multi_label else {}) | dict(enumerate(config.names))
    choices = {
        label: column.selectbox(escape_markdown(label), options, None, options.__getitem__, key=widget_key)
        for (label, widget_key), column in zip(widget_keys.items(), cycle(st.columns(4)), strict=False)
    }
    st.button("Make the rest new classes", on_click=fill_remaining, disabled=None not in choices.values())
    return choices
