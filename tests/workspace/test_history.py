import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from tests.projects import add_rows, count_labels, load_state, save_config, undo_edit
from verbalize import VerbalizeError
from verbalize.services.codebook import add_classes, restore_version
from verbalize.workspace import history, labelling, trash
from verbalize.workspace.project import Project


def test_undo_and_redo_select_revisions(project, config):
    save_config(project, replace(config, k=3))
    undo_edit(project)
    assert load_state(project).revision.config == config
    history.redo_edit(project, expected_revision=load_state(project).revision.number)
    assert load_state(project).config.k == 3


def test_an_edit_of_a_stale_revision_is_refused(project, config):
    revision = load_state(project).revision.number
    history.save_config(project, replace(config, k=3), "First tab", expected_revision=revision)
    with pytest.raises(VerbalizeError, match="another tab"):
        history.save_config(project, replace(config, k=4), "Second tab", expected_revision=revision)
    assert load_state(project).config.k == 3


def test_labels_follow_renaming_merging_and_deleting(project, config):
    renamed = config.with_class(0, replace(config.classes[0], name="Travel"))
    save_config(project, merged := renamed.with_merged(3, 1))
    assert count_labels(project) == {"Travel": 8, "Health": 16, "Education": 8}
    save_config(project, merged.without_class(0))
    assert count_labels(project) == {"Health": 16, "Education": 8}
    undo_edit(project)
    assert count_labels(project)["Travel"] == 8


def test_undo_then_an_edit_keeps_the_labels_of_an_uploaded_class(project, config):
    save_config(project, replace(config, k=3))
    add_rows(project, {"The band played all night.": "Music", "A choir sang.": "Music"})
    assert undo_edit(project) == ["Music"]
    assert undo_edit(project) == ["Music"]
    state = load_state(project)
    assert (state.config.k, state.previous_revision) == (config.k, None)
    save_config(project, replace(state.config, k=7))
    assert count_labels(project)["Music"] == 2


def test_undo_removes_a_class_with_no_labels(project, config):
    save_config(project, add_classes(config, ["Music"]))
    assert undo_edit(project) == []
    assert load_state(project).revision.config == config


def test_restoring_a_version_keeps_later_classes_and_their_labels(project, config):
    history.save_version(project, "First", config)
    save_config(project, add_classes(config.with_class(0, config.classes[0].with_added(["bus"])), ["Music"]))
    state = load_state(project)
    labelling.save_label(state, state.corpus.unlabelled[0], 4, "active")
    save_config(project, restore_version(state.config, history.list_versions(project)["First"]))
    assert load_state(project).config.classes[0].added == ()
    assert count_labels(project)["Music"] == 1


def test_projects_get_distinct_names_and_can_be_renamed(project, config):
    copy = Project.create(project.get_name(), config)
    assert copy.get_name() == "Example: local news (2)"
    copy.rename(" March  delivery ")
    assert load_state(copy).name == "March delivery"


def test_a_deleted_project_can_be_restored_until_it_expires(project, monkeypatch):
    labels = count_labels(project)
    trash.delete_project(project)
    assert (Project.list_all(), Project.find(f"../trash/{project.id}")) == ([], None)
    trash.restore_project(*trash.list_deleted_projects())
    assert count_labels(project) == labels
    trash.delete_project(project)
    monkeypatch.setattr(trash, "RETENTION_DAYS", -1)
    assert trash.list_deleted_projects() == []
    assert not list(project.directory.parents[1].rglob("project.sqlite"))


def test_a_newer_project_is_refused(project):
    with closing(sqlite3.connect(project.database_path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(VerbalizeError, match="newer"):
        Project.find(project.id)
