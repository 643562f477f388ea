"""The saved and deleted projects, and the workspace's disk usage."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import streamlit as st

from verbalize.common.errors import VerbalizeError
from verbalize.common.markdown import escape_markdown
from verbalize.common.paths import get_home_subdirectory
from verbalize.services import codebook
from verbalize.ui import dialogs, downloads, session
from verbalize.ui.formatting import format_count, format_size, format_time, render_card_title
from verbalize.workspace import storage, trash
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.runs import Run


def render_projects(projects: list[Project]) -> None:
    for project in projects:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            with session.display_errors():
                name, size = project.get_name(), format_size(storage.measure_disk_usage(project.directory))
                render_card_title(name, [format_time(project.modified_at), size])
                # A link adds one entry to the browser's history, where st.switch_page adds two.
                with st.container(key=f"open-{project.id}", width="content"):
                    st.page_link(
                        "pages/label_words.py",
                        label="**Open**",
                        icon=":material/folder_open:",
                        query_params={"project": project.id},
                    )
                dialogs.render_rename_button(f"rename-{project.id}", name, project.rename)
                with st.popover("Export", key=f"export-{project.id}", on_change="rerun") as popover:
                    if popover.open and Project.find(project.id):
                        _render_export_links(project, name, size)
            dialogs.render_confirm_button("Delete", f"delete-{project.id}", partial(_build_deletion, project))


def render_deleted_projects() -> None:
    if not (projects := trash.list_deleted_projects()):
        return
    with st.expander(f"Recently deleted ({len(projects)})", key="deleted-projects", on_change="rerun"):
        st.caption(f"A deleted project is erased after {trash.RETENTION_DAYS} days.")
        for project in projects:
            with st.container(horizontal=True, vertical_alignment="center"):
                name = _get_name(project)
                render_card_title(name, [f"deleted {format_time(project.modified_at)}"])
                st.button(
                    "Restore",
                    key=f"restore-{project.id}",
                    on_click=session.make_callback(trash.restore_project, project),
                )
                build_confirmation = partial(
                    dialogs.Confirmation,
                    f"Erase “{name}”?",
                    ["Its articles, labels, words and runs are erased from this computer. This cannot be undone."],
                    "Erase for good",
                    partial(trash.erase_project, project),
                )
                dialogs.render_confirm_button("Erase now", f"erase-{project.id}", build_confirmation)


def render_storage() -> None:
    cache_size = format_size(storage.measure_disk_usage(get_home_subdirectory("cache")))
    st.write(f"What the models have read takes **{cache_size}**. It can all be read again.")
    st.button("Clear the cache", on_click=session.make_callback(storage.clear_cache))
    for name, directory in codebook.list_adapted_models().items():
        title = f"the model {name} ({format_size(storage.measure_disk_usage(directory))})"
        _render_asset_button(title, name, codebook.delete_adapted_model)
    for space, name in codebook.list_spaces().items():
        _render_asset_button(f"the word vectors {name}", space, codebook.delete_space)


def _render_export_links(project: Project, name: str, size: str) -> None:
    downloads.render_export_link(f"Everything (up to {size})", project, f"{name}.verbalize.zip", with_jobs=True)
    downloads.render_export_link("Without the runs", project, f"{name}-no-runs.verbalize.zip", with_jobs=False)
    st.caption(
        "To hand the project over, take Everything: it gives the same answers on another computer. "
        "Both hold the articles, labels, words, history, word vectors and adapted models."
    )


def _render_asset_button(title: str, name: str, delete: Callable[[str], None]) -> None:
    note = "Trained classifiers keep working. Projects that use it will need another choice under Label words, Model."
    confirmation = dialogs.Confirmation(
        f"Delete {title}?", [note], "Delete for good", partial(storage.delete_asset, delete, name)
    )
    dialogs.render_confirm_button(f"Delete {escape_markdown(title)}", f"delete-asset-{name}", lambda: confirmation)


def _build_deletion(project: Project) -> dialogs.Confirmation:
    contents = ""
    with suppress(VerbalizeError):  # An unreadable project can be deleted too.
        state = ProjectState.load(Project.find(project.id) or project)
        label_count = sum(map(state.count_labels, range(len(state.config.classes))))
        run_count = len(Run.list_finished(project))
        contents = f"It holds {format_count(label_count, 'label')} and {format_count(run_count, 'run')}."
    note = f"You can restore it from Recently deleted for {trash.RETENTION_DAYS} days."
    return dialogs.Confirmation(
        f"Delete “{_get_name(project)}”?",
        [contents, note],
        "Delete the project",
        partial(trash.delete_project, project),
    )


def _get_name(project: Project) -> str:
    with suppress(VerbalizeError):
        return project.get_name()
    return project.id
