"""Importing and exporting codebooks and word lists."""

from collections.abc import Callable

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from verbalize.common.errors import format_names
from verbalize.common.markdown import escape_markdown
from verbalize.data.tables import Table, read_table
from verbalize.services import codebook_files, word_lists
from verbalize.training.config import ClassifierConfig
from verbalize.ui import downloads, file_form, session
from verbalize.ui.formatting import format_count
from verbalize.workspace.project_state import ProjectState

CODEBOOK_NOTE = (
    "A table with a row for each class: its name and, if you have them, its code, group, definition, keywords, "
    "include keywords, exclude keywords and share."
)


def render_codebook_transfer(state: ProjectState) -> None:
    left, right = st.columns(2, border=True)
    with left, session.display_errors():
        st.subheader("Codebook", anchor=False)
        st.caption(CODEBOOK_NOTE)
        downloads.render_table_button(
            "Export the codebook", codebook_files.export_codebook(state.config), "codebook.csv"
        )
        _render_import(
            state,
            "codebook",
            read_codebook_upload,
            codebook_files.describe_codebook_import,
            codebook_files.apply_codebook,
        )
    with right, session.display_errors():
        st.subheader("Word list", anchor=False)
        st.caption(
            "A table with a row for each word: its class, the word and, if you wish, its weight. "
            "An export also holds every neighbour and switch."
        )
        downloads.render_table_button("Export the words", word_lists.export_word_lists(state.config), "words.csv")
        _render_import(
            state, "word list", _read_word_list_upload, word_lists.describe_import, word_lists.apply_word_lists
        )


def read_codebook_upload(file: UploadedFile) -> Table:
    """Read a codebook, and name the columns that will not be used."""
    table = read_table(file.getvalue(), file.name, expected=codebook_files.HEADINGS)
    if ignored_columns := codebook_files.list_ignored_columns(table):
        st.warning(f"These columns are not used: {escape_markdown(format_names(ignored_columns))}.")
    return table


def render_codebook_preview(table: Table) -> None:
    frame = pd.DataFrame(
        {
            "Code": definition.code,
            "Name": definition.name,
            "Group": definition.group,
            "Keywords": ", ".join(definition.added),
            "Always": ", ".join(definition.include_keywords),
            "Never": ", ".join(definition.exclude_keywords),
            "Share": f"{definition.share:.1%}" if definition.share else "",
            "Definition": definition.description,
        }
        for definition in codebook_files.read_codebook(table)
    )
    st.caption(f"{format_count(len(frame), 'class')}, as they will be read:")
    st.dataframe(
        frame.loc[:, frame.map(bool).any()],
        hide_index=True,
        row_height=56,
        column_config=dict.fromkeys(("Keywords", "Definition"), st.column_config.TextColumn(width="medium")),
    )


def _read_word_list_upload(file: UploadedFile) -> Table:
    return read_table(file.getvalue(), file.name)


def _render_import(
    state: ProjectState,
    noun: str,
    read_upload: Callable[[UploadedFile], Table],
    describe_import: Callable[[ClassifierConfig, Table], word_lists.ImportSummary],
    apply_import: Callable[[ClassifierConfig, Table], ClassifierConfig],
) -> None:
    if not (file := file_form.render_uploader(f"Import a {noun}", f"{noun}-{state.revision.number}")):
        return
    table = read_upload(file)
    summary = describe_import(state.config, table)
    if summary.added_classes:
        st.info(f"New classes: {escape_markdown(format_names(summary.added_classes, 20))}.")
    if removed := [f"{name}: {', '.join(words)}" for name, words in summary.removed_words.items() if words]:
        st.warning(f"The file replaces these words, which Undo brings back. {escape_markdown('; '.join(removed))}")

    def save_import() -> None:
        session.save_edit(f"Import {file.name}", lambda config: apply_import(config, table))
        session.queue_toast(f"Imported {file.name}.", ":material/check:")

    class_count = len(summary.added_classes) + len(summary.updated_classes)
    label = f"Use this {noun} for {format_count(class_count, 'class')}"
    st.button(label, on_click=session.make_callback(save_import), type="primary")
