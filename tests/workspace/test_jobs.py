"""Real job processes: their order, and what survives when they are killed."""

import random
import subprocess
import sys
import time

import numpy as np

from tests import tiny_models
from tests.browser import wait_until
from tests.projects import count_labels, load_state, train_run, wait_for_job
from verbalize import Classifier
from verbalize.workspace.project import Project
from verbalize.workspace.runs import Run
from verbalize.workspace.storage import clear_cache

EDIT_LOOP = """
import sys
from dataclasses import replace
from verbalize.workspace.history import save_config
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
project = Project.find(sys.argv[1])
while True:
    revision = ProjectState.load(project).revision
    config = replace(revision.config, max_tokens=revision.number + 101)
    print(save_config(project, config, "An edit", expected_revision=revision.number), flush=True)
"""
KILLED_CREATION = """
import os
from verbalize.workspace.project import Project
with Project.create_atomically("0" * 12) as project:
    (project.directory / "project.sqlite").write_text("partial")
    os._exit(1)
"""


def test_a_killed_job_resumes_to_the_same_classifier(project):
    state, generator = load_state(project), random.Random(0)
    expected = train_run(project, "finetune")
    clear_cache()
    run = Run.start(state, "finetune")
    for stages in (("Starting", "Waiting"), ("Reading",), ("Learning", "Preparing", "Fine-tuning")):
        wait_until(lambda stages=stages: run.job.get_status().stage.startswith(stages))
        time.sleep(generator.uniform(0, 0.1))
        run.job.find_process().kill()
        wait_until(lambda: run.job.get_status().state == "interrupted")
        assert load_state(project).corpus == state.corpus
        run.job.start()
    wait_for_job(run.job)
    texts = tiny_models.read_texts()
    probabilities = [Classifier.load(item.classifier_directory).predict_proba(texts) for item in (run, expected)]
    np.testing.assert_allclose(*probabilities, atol=0.02)


def test_a_killed_process_keeps_every_acknowledged_edit(project):
    generator = random.Random(0)
    for _ in range(4):
        with subprocess.Popen([sys.executable, "-c", EDIT_LOOP, project.id], stdout=subprocess.PIPE) as process:
            first_line = process.stdout.readline()
            time.sleep(generator.uniform(0, 0.1))
            process.kill()
            acknowledged = int((first_line + process.stdout.read()).split()[-1])
        revision = load_state(project).revision
        assert revision.number >= acknowledged
        assert revision.config.max_tokens == revision.number + 100
    assert count_labels(project).total() == 32


def test_a_killed_import_leaves_nothing_after_the_next_one(home, config):
    assert subprocess.run([sys.executable, "-c", KILLED_CREATION]).returncode == 1
    assert list((home / "projects").rglob("project.sqlite"))
    project = Project.create("Next", config)
    assert list((home / "projects").iterdir()) == [project.directory]


def test_queued_jobs_start_in_order_and_can_be_cancelled(project):
    jobs = [Run.start(load_state(project), "paper", seed).job for seed in range(4)]
    for index, job in enumerate(jobs):
        wait_until(lambda job=job: job.get_status().state == "running")
        assert [later.get_status().state for later in jobs[index + 1 :]] == ["queued"] * (3 - index)
        job.cancel()
        assert job.get_status().state == "cancelled"
    for job in jobs[1:]:
        job.delete()
    assert project.list_jobs() == jobs[:1]


def test_starting_the_same_run_twice_gives_one_job(project):
    state = load_state(project)
    first, second = Run.start(state, "quick"), Run.start(state, "quick")
    assert project.list_jobs() == [first.job] == [second.job]
    first.job.cancel()
