"""Uploading files, and confirming how they are read."""

import io
import zipfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, Literal

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.markdown import escape_markdown
from verbalize.common.serialization import compute_digest
from verbalize.data.columns import Columns, choose_columns, list_label_columns, match_columns
from verbalize.data.readers import DELIMITERS, FILE_EXTENSIONS, SPLITS, ReadOptions, list_sheet_names
from verbalize.data.tables import Table, read_tables

MAX_UPLOAD_MEGABYTES = limits.MAX_FILE_BYTES // 2**20
_AUTOMATIC = "Automatic"
_ENCODINGS = ("utf-8", "utf-16", "windows-1252", "mac-roman")
_OPTION_NAMES = ("split", "header_row", "delimiter", "encoding")
_PREVIEW_ROW_COUNT, _PREVIEW_CHARACTERS = 5, 300


@dataclass(frozen=True)
class Upload:
    """The files of one uploader, which are read as one table."""

    key: str
    files: Sequence[tuple[str, bytes]]
    """Each file's relative path and content."""

    def pack_files(self) -> Upload:
        """Return an upload of one file, as a job takes it. Several files become a zip."""
        if len(self.files) == 1:
            return self
        with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
            for name, data in self.files:
                archive.writestr(zipfile.ZipInfo(name), data)
        return Upload(f"{self.key}-zip", [(f"{len(self.files)} files.zip", output.getvalue())])


def render_uploader(label: str, key: str, note: str | None = None) -> UploadedFile | None:
    return st.file_uploader(label, FILE_EXTENSIONS, key=key, help=note, max_upload_size=MAX_UPLOAD_MEGABYTES)


def render_article_uploader(label: str, key: str, note: str, *, accepts_several: bool) -> Upload | None:
    """Upload a file or a directory. With `accepts_several`, a second file is added to the first and not swapped."""
    uploader_container = st.container()
    modes: dict[str, bool | Literal["directory"]] = {
        **({"One or more files": True} if accepts_several else {"One file": False, "Several files": True}),
        "A whole folder": "directory",
    }
    mode = st.radio("What to upload", modes, key=f"{key}-mode", horizontal=True, label_visibility="collapsed")
    uploaded = uploader_container.file_uploader(
        label, FILE_EXTENSIONS, modes[mode], key=f"{key}-{mode}", help=note, max_upload_size=MAX_UPLOAD_MEGABYTES
    )
    if not (files := [uploaded] if isinstance(uploaded, UploadedFile) else uploaded):
        return None
    return Upload(compute_digest([file.file_id for file in files]), [(file.name, file.getvalue()) for file in files])


def render_preview(
    upload: Upload, expected_columns: Sequence[str], *, keep_all_rows: bool = False
) -> tuple[Table, ReadOptions]:
    """Show the first rows, and the options of the file's format. A refused file gets every option, to correct it."""
    key, sheet = upload.key, None
    if len(sheet_names := _list_sheet_names(key, upload)) > 1:
        sheet = st.selectbox("Sheet", sheet_names, key=f"sheet-{key}")
    values: dict[str, Any] = {name: st.session_state.get(f"{name}-{key}") for name in _OPTION_NAMES}
    read_options, options_container, table = ReadOptions(sheet=sheet, **values), st.container(), None
    try:
        table = _read_table(key, asdict(read_options), tuple(expected_columns), keep_all_rows, upload)
    finally:
        chosen_names = [name for name, value in values.items() if value is not None]
        with options_container:
            _render_read_options(key, {*(table.option_names if table else _OPTION_NAMES), *chosen_names}, table)
    for warning in table.warnings:
        st.warning(escape_markdown(warning))
    preview = table.frame.head(_PREVIEW_ROW_COUNT)
    st.dataframe(preview.map(lambda cell: cell[:_PREVIEW_CHARACTERS].encode(errors="replace").decode()))
    return table, read_options


def render_training_columns(
    table: Table, preferred: Sequence[str], key: str, *, labelled: bool, with_entity: bool
) -> Columns:
    guess = choose_columns(table, labelled=labelled, with_entity=with_entity, preferred=preferred)
    return _render_column_selectors(table, guess, key, labelled=labelled, with_entity=with_entity)


def render_prediction_columns(table: Table, learnt: Sequence[str], key: str) -> Columns:
    """Preselect the columns that the classifier learnt from. If the file lacks them, the analyst must choose."""
    guess = Columns(())
    with suppress(VerbalizeError):
        guess = match_columns(table, learnt)
    if not guess.text:
        names = escape_markdown(format_names(learnt))
        st.warning(f"This file lacks the columns that the classifier learnt from: {names}. Choose those with the text.")
    return _render_column_selectors(table, guess, key, labelled=False, with_entity=False)


def _render_column_selectors(table: Table, guess: Columns, key: str, *, labelled: bool, with_entity: bool) -> Columns:
    names = list(table.frame.columns)
    key = f"{key}-{table.name}-{names}-{guess}"

    def select_column(label: str, default: str | None) -> str | None:
        return st.selectbox(label, names, names.index(default) if default else None, key=f"{label}-{key}")

    with st.container(horizontal=True):
        text = st.multiselect(
            "Text columns", names, guess.text, help="They are joined in this order.", key=f"text-{key}"
        )
        label = select_column("Label column", guess.label) if labelled else None
        entity = select_column("Entity column", guess.entity) if with_entity else None
    if text and labelled and not label:
        if not (class_columns := list_label_columns(table, Columns(tuple(text), entity=entity))):
            raise VerbalizeError(
                "Choose the label column above. If the articles have no labels, add them as unlabelled."
            )
        st.caption(f"With no label column, each of these is a class: {escape_markdown(format_names(class_columns))}.")
    if not text or (with_entity and not entity):
        raise VerbalizeError("Choose the columns above.")
    return choose_columns(table, text=text, label=label, entity=entity, with_entity=with_entity)


def _render_read_options(key: str, names: Collection[str], table: Table | None) -> None:
    if "split" in names:
        placeholder = f"{_AUTOMATIC}: {SPLITS[table.split].lower()}" if table and table.split else _AUTOMATIC
        st.selectbox(
            "What is one article?",
            SPLITS,
            None,
            SPLITS.__getitem__,
            placeholder=placeholder,
            key=f"split-{key}",
            width=360,
        )
    if {"header_row", "delimiter", "encoding"}.isdisjoint(names):
        return
    with st.expander("If the preview looks wrong"), st.container(horizontal=True):
        if "header_row" in names:
            note = "Enter 0 if the file has no column names."
            st.number_input(
                "Row of column names", 0, 999, None, placeholder=_AUTOMATIC, help=note, key=f"header_row-{key}"
            )
        if "delimiter" in names:
            st.selectbox(
                "Separator", DELIMITERS, None, DELIMITERS.__getitem__, placeholder=_AUTOMATIC, key=f"delimiter-{key}"
            )
        if "encoding" in names:
            st.selectbox("Encoding", _ENCODINGS, None, placeholder=_AUTOMATIC, key=f"encoding-{key}")


@st.cache_resource(max_entries=4, ttl=600, show_spinner="Reading…")
def _read_table(
    upload_key: str, options: dict[str, Any], expected_columns: tuple[str, ...], keep_all_rows: bool, _upload: Upload
) -> Table:
    return read_tables(_upload.files, ReadOptions(**options), expected_columns, keep_all_rows=keep_all_rows)


@st.cache_resource(max_entries=4, ttl=600, show_spinner=False)
def _list_sheet_names(upload_key: str, _upload: Upload) -> list[str]:
    name, data = _upload.files[0]
    return list_sheet_names(data, name) if len(_upload.files) == 1 else []
