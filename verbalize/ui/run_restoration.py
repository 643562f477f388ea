"""Restoring a run's words, labels and threshold, each with its own button."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.ui import dialogs, session
from verbalize.ui.formatting import format_count, render_sentences
from verbalize.workspace.run_restoration import Restoration
from verbalize.workspace.runs import Run


def render_restore_button(run: Run) -> None:
    note = "The run itself never changes. This puts the project back as it was then, to work on from there."
    build_dialog = partial(
        dialogs.Confirmation, f"Restore {run.title}", [note], "Done", render_body=partial(_render_steps, run)
    )
    dialogs.render_confirm_button("Restore", f"restore-run-{run.job.number}", build_dialog)


def _render_steps(run: Run) -> None:
    restoration = Restoration(state := session.get_project_state(), Run.get_by_number(run.project, run.job.number))
    changes, note = restoration.config_changes, "Undo on Label words takes this back."
    if changes and (label_count := restoration.count_orphaned_labels()):
        note = f"The classes added since go, with their {format_count(label_count, 'label')}. {note}"
    _render_step("words", changes, note, restoration.restore_config)
    if not run.request.is_imported:
        changes = [f"{restoration.label_changes}."] if restoration.label_changes else []
        note = (
            f"This adds the file “{restoration.label_file_name}” under Articles, Files. Removing it brings back "
            "today's labels. Test and checked articles keep theirs."
        )
        _render_step("labels", changes, note, restoration.restore_labels)
    then, now = (
        "none" if value is None else f"{value:.0%}" for value in (run.manifest.target_precision, state.target_precision)
    )
    changes = [f"Target precision from {then} to {now}."] if then != now else []
    note = "Each new run gets its own threshold for the target precision."
    _render_step("threshold", changes, note, restoration.restore_target_precision)


def _render_step(noun: str, changes: list[str], note: str, restore: Callable[[], None]) -> None:
    with st.container(border=True):
        st.write(f"**{noun.capitalize()}:** {'changed since the run' if changes else 'the same as in the run'}")
        if changes:
            render_sentences(changes)
            st.caption(escape_markdown(note))
            if st.button(f"Restore the {noun}", icon=":material/history:", on_click=session.make_callback(restore)):
                st.rerun()  # A dialog reruns alone, and so would keep the state from before the click.
