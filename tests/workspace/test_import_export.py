import io
import json
import shutil
import threading
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import verbalize
from tests import tiny_models
from tests.projects import check_articles, count_labels, load_state, remove_file, save_config, train_run
from tests.workspace.test_migrations import FIXTURES
from verbalize import Classifier, VerbalizeError
from verbalize.common import limits
from verbalize.services import codebook
from verbalize.workspace import article_files, history, storage
from verbalize.workspace.import_export import export_project, import_project
from verbalize.workspace.project import Project
from verbalize.workspace.runs import Run


def export_bytes(project, tmp_path, **options):
    export_project(project, tmp_path / "project.zip", **options)
    return (tmp_path / "project.zip").read_bytes()


def import_bytes(data):
    return import_project(io.BytesIO(data), "project.zip")


def rewrite_archive(data, members):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(output, "w") as target:
        for name, content in ({name: source.read(name) for name in source.namelist()} | members).items():
            target.writestr(name, content)
    return output.getvalue()


@pytest.fixture
def project_with_assets(project, config, tmp_path):
    (tmp_path / "words.vec").write_text("transport 1 0\nbus 0.9 0.1\nhealth 0 1\ndoctor 0.1 0.9\n")
    shutil.copytree(config.model, codebook.get_adapted_directory("ours"))
    save_config(project, replace(config, model="adapted:ours", space=codebook.import_space(tmp_path / "words.vec")))
    return project


def test_an_export_restores_runs_history_and_labels(trained_project, tmp_path, monkeypatch):
    project = trained_project
    history.save_version(project, "Première", load_state(project).config)
    save_config(project, replace(load_state(project).config, k=3))
    check_articles(project, 2)
    (delivered := Run.get_by_number(project, 1)).rename("Delivered")
    delivered.save_notes("For the May report.")
    delivered.promote()
    state, data = load_state(project), export_bytes(project, tmp_path)
    monkeypatch.setenv("VERBALIZE_HOME", str(tmp_path / "other"))
    copy = load_state(import_bytes(data))
    assert (copy.corpus, copy.revision, copy.previous_revision) == (
        state.corpus,
        state.revision,
        state.previous_revision,
    )
    assert list(history.list_versions(copy.project)) == ["Première"]
    texts = tiny_models.read_texts()[:8]
    for run, copied_run in zip(Run.list_finished(project), Run.list_finished(copy.project), strict=True):
        assert (copied_run.title, copied_run.manifest, copied_run.report) == (run.title, run.manifest, run.report)
        assert (copied_run.details, copied_run.job.created_at) == (
            run.details,
            pytest.approx(run.job.created_at, abs=1),
        )
        probabilities = [Classifier.load(item.classifier_directory).predict_proba(texts) for item in (run, copied_run)]
        np.testing.assert_array_equal(*probabilities)
    assert Run.find_default(copy.project).title == "Run 1: Delivered (quick)"
    assert not list(copy.project.directory.rglob("process.json"))
    assert Run.list_finished(import_bytes(export_bytes(project, tmp_path, with_jobs=False))) == []


def test_a_copy_of_the_projects_directory_trains_in_another_workspace(project_with_assets, home, tmp_path, monkeypatch):
    shutil.copytree(home / "projects", tmp_path / "other" / "projects")
    shutil.rmtree(home)
    monkeypatch.setenv("VERBALIZE_HOME", str(tmp_path / "other"))
    run = train_run(Project.find(project_with_assets.id))
    assert "bus" in dict(run.manifest.words["Transport"])


def test_an_imported_model_never_takes_the_place_of_another(project_with_assets, tiny_model, tmp_path, monkeypatch):
    weights = (codebook.get_adapted_directory("ours") / "model.safetensors").read_bytes()
    data = export_bytes(project_with_assets, tmp_path)
    monkeypatch.setenv("VERBALIZE_HOME", str(tmp_path / "other"))
    shutil.copytree(tiny_model("bert"), codebook.get_adapted_directory("ours"))
    config = load_state(import_bytes(data)).config
    assert (codebook.list_adapted_models()[config.model] / "model.safetensors").read_bytes() == weights
    assert (codebook.get_adapted_directory("ours") / "model.safetensors").read_bytes() != weights
    assert config.space in codebook.list_spaces()


def test_a_deleted_asset_stays_deleted(project_with_assets):
    storage.delete_asset(codebook.delete_adapted_model, "adapted:ours")
    Project.find(project_with_assets.id)
    assert codebook.list_adapted_models() == {}


def test_an_export_is_a_consistent_snapshot(project, tmp_path):
    stop = threading.Event()

    def replace_file_repeatedly():
        while not stop.is_set():
            article_files.restore_file(project, remove_file(project, "labelled"))

    thread = threading.Thread(target=replace_file_repeatedly)
    thread.start()
    try:
        exports = [export_bytes(project, tmp_path) for _ in range(15)]
    finally:
        stop.set()
        thread.join()
    for copy in map(import_bytes, exports):
        has_file = any(file.role == "labelled" for file in load_state(copy).files)
        assert count_labels(copy).total() == 32 * has_file


def test_an_export_may_exceed_the_limit_on_uploaded_files(project, tmp_path, monkeypatch):
    exports = export_bytes(project, tmp_path), (FIXTURES / "project.json").read_bytes()
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    assert [count_labels(import_bytes(data)).total() for data in exports] == [32, 35]


def test_an_invalid_export_leaves_nothing(project, home, tmp_path):
    data, format1 = export_bytes(project, tmp_path), (FIXTURES / "project.json").read_bytes()
    index = {"verbalize_project": 2, "files": {"project.sqlite": 0}}
    outside_link = index | {"links": {(outside := "runs/1/../../../outside"): "project.sqlite"}}
    outside_file = index | {"files": {"project.sqlite": 0, outside: 0}}
    missing_file = index | {"files": {"project.sqlite": 0, "runs/1/status.json": 0}}
    offset = data.index(b"model.safetensors", data.index(b"assets/")) + 5000
    for invalid, cause in (
        (data[:-50], "damaged"),
        (b"[]", "damaged"),
        (format1[:-50], "damaged"),
        (format1.replace(b":1.0}", b":NaN}"), "weight"),
        (rewrite_archive(data, {"verbalize_project.json": '{"verbalize_project": 99}'}), "newer"),
        (rewrite_archive(data, {"verbalize_project.json": json.dumps(outside_link)}), "damaged"),
        (rewrite_archive(data, {"verbalize_project.json": json.dumps(outside_file), outside: "x"}), "damaged"),
        (rewrite_archive(data, {"verbalize_project.json": json.dumps(missing_file)}), "lacks “runs/1/status.json”"),
        (data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :], "damaged"),
        ((FIXTURES / "classifiers" / "quick.zip").read_bytes()[:-50], "damaged"),
        (
            rewrite_archive((FIXTURES / "classifiers" / "static.zip").read_bytes(), {"student/tokenizer.json": ""}),
            "damaged",
        ),
        (rewrite_archive(data, {"project.sqlite": "not a database" * 100}), "could not be read"),
    ):
        with pytest.raises(VerbalizeError, match=cause):
            import_bytes(invalid)
    assert list((home / "projects").iterdir()) == [project.directory]


def test_a_model_from_a_directory_outside_the_workspace_is_exported(project, config, tmp_path, monkeypatch):
    directory = shutil.copytree(config.model, tmp_path / "our model.v2")
    (directory / "articles.csv").write_text("private")
    weights = (directory / "model.safetensors").read_bytes()
    save_config(project, replace(config, model=str(directory)))
    data = export_bytes(project, tmp_path)
    assert not any(name.endswith("articles.csv") for name in zipfile.ZipFile(io.BytesIO(data)).namelist())
    shutil.rmtree(directory)
    monkeypatch.setenv("VERBALIZE_HOME", str(tmp_path / "other"))
    copy = load_state(import_bytes(data)).config
    assert (copy.model, copy.sentence_model) == ("adapted:our model-v2", config.sentence_model)
    assert (codebook.list_adapted_models()[copy.model] / "model.safetensors").read_bytes() == weights


def test_an_archive_past_the_size_limit_is_neither_written_nor_unpacked(project, tmp_path, monkeypatch):
    data = export_bytes(project, tmp_path)
    monkeypatch.setattr(limits, "MAX_PROJECT_BYTES", 1000)
    with pytest.raises(VerbalizeError, match="Too many bytes in the project"):
        export_project(project, tmp_path / "large.zip")
    assert not (tmp_path / "large.zip").exists()
    with pytest.raises(VerbalizeError, match=r"Too many bytes in “project\.zip”"):
        import_bytes(data)


def test_the_commands_move_a_project(project, run_command, run_failing_command, tmp_path, monkeypatch):
    project.rename("Local news")
    assert "“Local news”" in run_failing_command("export-project", "Sport", out=tmp_path / "project.zip")
    run_command("export-project", "Local news", out=tmp_path / "project.zip")
    monkeypatch.setenv("VERBALIZE_HOME", str(tmp_path / "other"))
    assert "Local news" in run_command("import-project", tmp_path / "project.zip")
    assert count_labels(Project.get_by_name("Local news")).total() == 32


def test_a_classifier_opens_with_its_codebook_and_models(home, models, tmp_path):
    codebook_path, path = tmp_path / "codebook.csv", tmp_path / "news.zip"
    codebook_path.write_text(
        "name,code,definition,keywords,include_keywords,exclude_keywords\n"
        "Health,1,Illness and care.,doctor;nurse,vaccin*,\nTransport,2,,bus,,doctor\n"
    )
    manifest = verbalize.train(codebook=codebook_path, out=path, **models).manifest
    with path.open("rb") as file:
        state = load_state(import_project(file, path.name))
    health, transport = state.config.classes
    assert (state.name, health.code, health.description) == ("news", "1", "Illness and care.")
    assert (health.include_keywords, transport.exclude_keywords) == (("vaccin*",), ("doctor",))
    assert state.config.model in codebook.list_adapted_models()
    table = codebook.get_word_table(state.config)
    for name, rows in table.groupby("class"):
        assert dict(zip(rows["word"], rows["weight"], strict=True)) == dict(manifest.words[name])
    run = Run.find_production(state.project)
    assert (run.manifest, run.list_changes(state)) == (manifest, [])


@pytest.mark.parametrize("name", ["entity", "finetune", "minilm", "npprompt", "paper", "quick", "static"])
def test_a_format1_classifier_opens_as_a_project_with_the_same_predictions(home, name):
    path = FIXTURES / "classifiers" / f"{name}.zip"
    state, original = load_state(import_bytes(path.read_bytes())), Classifier.load(path)
    assert (tuple(state.config.names), state.config.templates) == (
        original.manifest.classes,
        original.manifest.templates,
    )
    run = Run.find_production(state.project)
    assert run.manifest == original.manifest
    rows = [{"text": text, "entity": text.split()[1]} for text in tiny_models.read_texts()[:4]]
    np.testing.assert_array_equal(
        Classifier.load(run.classifier_directory).predict_proba(rows), original.predict_proba(rows)
    )
