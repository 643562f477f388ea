"""Undo and redo, and named versions."""

import pandas as pd
import streamlit as st

from verbalize.common.errors import format_names
from verbalize.common.markdown import escape_markdown
from verbalize.services import codebook
from verbalize.training.config import ClassifierConfig
from verbalize.ui import session
from verbalize.workspace import history
from verbalize.workspace.project_state import ProjectState


def render_undo_buttons(state: ProjectState) -> None:
    changes = {
        "Undo": (state.previous_revision and state.revision.change, undo_edit),
        "Redo": (state.next_revision and state.next_revision.change, _redo_edit),
    }
    for label, (change, action) in changes.items():
        st.button(
            label,
            icon=f":material/{label.lower()}:",
            on_click=session.make_callback(action, state),
            disabled=not change,
            help=escape_markdown(f"{label}: {change}") if change else None,
            key=label,
        )


def render_versions(state: ProjectState) -> None:
    def save_version() -> None:
        history.save_version(state.project, st.session_state["version-name"], state.config)

    with st.form("version", clear_on_submit=True, border=False):
        st.text_input("Save the words and templates as", key="version-name", width=420)
        st.form_submit_button("Save version", on_click=session.make_callback(save_version))
    if not (versions := history.list_versions(state.project)):
        return
    name = st.selectbox("Compare with", list(versions)[::-1], width=420)
    restored = codebook.restore_version(state.config, versions[name])
    if (differences := _diff_configs(restored, state.config)).empty:
        st.caption("Its words, rules and templates are the same as now.")
    else:
        st.dataframe(differences, hide_index=True, placeholder="not used")
    restore = session.make_callback(session.save_edit, f"Restore {name}", lambda _: restored)
    st.button("Restore this version", on_click=restore, disabled=restored == state.config)
    st.caption("Words, rules, templates and models go back. Your classes and labels stay as they are.")


def undo_edit(state: ProjectState) -> None:
    if kept_names := history.undo_edit(state.project, expected_revision=state.revision.number):
        session.queue_toast(
            f"Undo keeps a class that has labels: {format_names(kept_names)}. You can delete it under All classes."
        )


def _redo_edit(state: ProjectState) -> None:
    history.redo_edit(state.project, expected_revision=state.revision.number)


def _diff_configs(old: ClassifierConfig, new: ClassifierConfig) -> pd.DataFrame:
    """Return the words, rules and templates that differ."""
    old_entries, new_entries = _list_entries(old), _list_entries(new)
    rows = [
        (*key, old_entries.get(key), new_entries.get(key))
        for key in old_entries | new_entries
        if old_entries.get(key) != new_entries.get(key)
    ]
    return pd.DataFrame(rows, columns=["Class", "Word", "Then", "Now"])


def _list_entries(config: ClassifierConfig) -> dict[tuple[str, str], str]:
    table = codebook.get_word_table(config)
    entries = {(name, word): f"weight {weight:.3g}" for name, word, weight in table.itertuples(index=False)}
    for definition in config.classes:
        entries |= {(definition.name, f"{keyword} (rule)"): "always" for keyword in definition.include_keywords}
        entries |= {(definition.name, f"{keyword} (rule)"): "never" for keyword in definition.exclude_keywords}
    return entries | {("(template)", source): "used" for source in config.templates}
