"""The project and the export that commit 2d218c8 saved open whole."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.projects import count_labels, load_state, remove_file, train_run
from verbalize import Classifier, VerbalizeError
from verbalize.services import codebook
from verbalize.services.prediction import PredictionSummary
from verbalize.workspace import history, migrations, requests
from verbalize.workspace.import_export import import_project
from verbalize.workspace.project import Project
from verbalize.workspace.runs import Run

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"
TEXTS, EXPECTED = map(json.loads((FIXTURES / "expected.json").read_bytes()).get, ("texts", "project"))


@pytest.fixture
def directory(home, monkeypatch):
    monkeypatch.chdir(FIXTURES)  # The project names its models by relative paths.
    with zipfile.ZipFile("workspace.zip") as archive:
        archive.extractall(home)
    return home / "projects" / EXPECTED["id"]


def read_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.suffix != ".lock"}


def assert_same_contents(project):
    state = load_state(project)
    corpus, table = state.corpus, codebook.get_word_table(state.config)
    assert state.config.names == EXPECTED["classes"]
    for name, weights in EXPECTED["label_words"].items():
        assert dict(table[table["class"] == name][["word", "weight"]].to_numpy()) == pytest.approx(weights, abs=1e-3)
    sizes = map(len, (corpus.labelled, corpus.unlabelled, corpus.test, corpus.audit))
    assert dict(zip(("labelled", "unlabelled", "test", "checked"), sizes, strict=True)) == EXPECTED["counts"]
    assert count_labels(project) == EXPECTED["labelled_by_class"]
    assert list(history.list_versions(project)) == EXPECTED["versions"]
    files = [
        {"name": file.name, "role": file.role, "rows": len(rows)} for file, rows in state.contents.articles.items()
    ]
    assert files == EXPECTED["files"]
    for review in EXPECTED["reviews"]:
        annotation = state.annotations[review["key"]]
        class_index = state.get_class_index(annotation.class_ids)
        assert (None if class_index is None else state.config.names[class_index]) == review["class"]
        assert (annotation.sampling == "random") == (review["purpose"] == "check")
    assert sum(annotation.is_correction for annotation in state.annotation_log) == 1


def assert_same_classifier(classifier_job, expected):
    probabilities = Classifier.load(classifier_job.classifier_directory).predict_proba(TEXTS)
    np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-3)
    assert classifier_job.manifest.threshold == expected["threshold"]


def test_a_project_opens_with_its_history_and_jobs(directory):
    original = (directory / "project.sqlite").read_bytes()
    project = Project.find(directory.name)
    assert_same_contents(project)
    state = load_state(project)
    assert (state.revision.change, state.next_revision.change) == (EXPECTED["undo"], EXPECTED["redo"])
    assert state.next_revision.config.k == EXPECTED["k_after_redo"]
    for expected in EXPECTED["runs"]:
        run = Run.get_by_number(project, expected["number"])
        assert_same_classifier(run, expected)
        assert run.report.get_accuracy().correct_count == expected["accuracy"]["right"]
        assert (run.request.recipe, len(run.corpus.test)) == (expected["recipe"], 56)
    (compaction,) = EXPECTED["compactions"]
    assert_same_classifier(Run.get_by_number(project, compaction["run"]).find_distillation(), compaction)

    (job,), (expected,) = project.list_jobs(requests.PREDICTIONS), EXPECTED["predictions"]
    request = job.read_record(requests.PredictionRequest, "request")
    assert (request.run_number, request.file_name) == (expected["run"], expected["file_name"])
    assert job.read_record(PredictionSummary, "summary").row_count == len(
        pd.read_csv(job.directory / request.output_name)
    )
    (job,) = project.list_jobs(requests.STUDIES)
    assert job.read_record(requests.StudyRequest, "request").study.kind == "neighbours"
    assert len(job.read_table()) == len(EXPECTED["studies"][0]["table"])
    (job,) = project.list_jobs(requests.ADAPTATIONS)
    assert job.read_record(requests.AdaptationRequest, "request").name == "local news"
    assert (directory / "assets" / "models" / "local news").is_dir()
    # The SQLite backup API changes only the header's counters.
    assert (directory / migrations.BACKUP_DIRECTORY_NAME / "project.sqlite").read_bytes()[100:] == original[100:]


def test_a_migrated_project_trains_and_takes_a_threshold(directory):
    project = Project.find(directory.name)
    run = Run.get_by_number(project, 2)
    run.set_target_precision(0.9)
    assert_same_classifier(run, EXPECTED["runs"][1])
    assert train_run(project).job.number == 3


def test_a_failed_migration_changes_nothing(directory, monkeypatch):
    def fail(*_):
        raise VerbalizeError("The disk is full.")

    before = read_tree(directory)
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "_store_assets", fail)
        with pytest.raises(VerbalizeError, match="disk"):
            Project.find(directory.name)
    assert read_tree(directory) == before
    assert_same_contents(Project.find(directory.name))


def test_a_killed_migration_is_repeated(directory):
    original = (directory / "project.sqlite").read_bytes()
    Project.find(directory.name)
    # The state after a kill just before the commit: converted job files, and a database that SQLite rolls back.
    (directory / "project.sqlite").write_bytes(original)
    project = Project.find(directory.name)
    assert_same_contents(project)
    assert [run.request.recipe for run in Run.list_finished(project)] == ["finetune", "quick"]


def test_removing_a_file_erases_it_from_the_backup(directory):
    text = remove_file(Project.find(directory.name), "test").articles[0].fields["text"]
    assert text.encode() not in (directory / migrations.BACKUP_DIRECTORY_NAME / "project.sqlite").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_export_opens(home, monkeypatch, encoding):
    monkeypatch.chdir(FIXTURES)
    data = Path("project.json").read_text("utf-8").encode(encoding)
    assert_same_contents(import_project(io.BytesIO(data), "project.json"))
