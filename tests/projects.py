"""Building and inspecting projects in tests."""

import shutil
from collections import Counter

import pandas as pd

from tests.browser import wait_until
from verbalize.data.columns import Columns
from verbalize.data.tables import open_table
from verbalize.services.codebook import add_classes
from verbalize.workspace import article_files, history, labelling
from verbalize.workspace.project import Project, generate_project_id
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.runs import Run

load_state = ProjectState.load


def save_config(project, config):
    return history.save_config(project, config, "An edit", expected_revision=load_state(project).revision.number)


def undo_edit(project):
    return history.undo_edit(project, expected_revision=load_state(project).revision.number)


def count_labels(project):
    state = load_state(project)
    return Counter(state.config.names[label] for label in state.corpus.labelled.labels)


def get_labels_by_text(project):
    state = load_state(project)
    pairs = zip(state.corpus.labelled.articles, state.corpus.labelled.labels, strict=True)
    return {article["text"]: state.config.names[label] for article, label in pairs}


def convert_rows(project, labels_by_text, role="labelled"):
    """Return the rows as a file to add, with a new class for each unknown label."""
    config = load_state(project).config
    new_names = sorted(set(labels_by_text.values()) - {*config.names, ""})
    new_classes = add_classes(config, new_names).classes[len(config.classes) :]
    table = open_table(pd.DataFrame(labels_by_text.items(), columns=["text", "label"]))
    return article_files.convert_table(config, table, Columns(("text",), "label"), role, new_classes=new_classes)


def add_rows(project, labels_by_text, role="labelled"):
    article_files.add_file(load_state(project), convert_rows(project, labels_by_text, role))
    return load_state(project).files[-1]


def remove_file(project, role):
    return article_files.remove_file(project, next(file for file in load_state(project).files if file.role == role))


def check_articles(project, count):
    """Label `count` holdout articles with each class in turn."""
    for index in range(count):
        state = load_state(project)
        article = labelling.list_unchecked_articles(state)[0]
        labelling.save_label(state, article, index % len(state.config.classes), "random")


def wait_for_job(job):
    wait_until(lambda: not job.get_status().is_active)
    assert job.is_done(), (job.get_status(), (job.directory / "log.txt").read_text())
    return job


def wait_for_jobs(project):
    wait_until(lambda: not any(job.get_status().is_active for job in project.list_jobs()))


def train_run(project, recipe="quick", seed=0):
    return Run(wait_for_job(Run.start(load_state(project), recipe, seed).job))


def copy_project(project):
    return Project(shutil.copytree(project.directory, Project.from_id(generate_project_id()).directory))


def erase_project(project):
    if project.exists():
        for job in project.list_jobs():
            job.cancel()
        shutil.rmtree(project.directory)
