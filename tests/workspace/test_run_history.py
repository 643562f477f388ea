"""The production run, restoring a run, comparing two runs, and the log."""

import re
import zipfile
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest

from tests import tiny_models
from tests.projects import add_rows, get_labels_by_text, load_state, remove_file, save_config, undo_edit
from verbalize import Classifier, VerbalizeError
from verbalize.common.progress import ignore_progress
from verbalize.services.codebook import add_classes
from verbalize.services.live_model import LiveModel
from verbalize.services.new_class import analyze_new_class
from verbalize.workspace import article_files, labelling
from verbalize.workspace.edit_log import read_log
from verbalize.workspace.jobs import Job, JobStatus
from verbalize.workspace.run_comparison import RunPair, describe_run_changes, run_comparison
from verbalize.workspace.run_restoration import Restoration
from verbalize.workspace.runs import Run, list_new_classes


def build_pair(project):
    return RunPair(load_state(project), Run.get_by_number(project, 1), Run.get_by_number(project, 2))


def build_restoration(project):
    return Restoration(load_state(project), Run.get_by_number(project, 1))


def test_the_production_run_is_the_default_until_another_is_promoted(trained_project, monkeypatch):
    second, first = Run.list_finished(trained_project)
    assert (Run.find_production(trained_project), Run.find_default(trained_project)) == (None, second)
    first.promote()
    assert Run.find_default(trained_project) == first
    with monkeypatch.context() as patch:
        patch.setattr("time.time", lambda: 1.0)
        second.promote()
    assert Run.find_default(trained_project) == second
    second.delete()
    assert Run.find_production(trained_project) == first
    with pytest.raises(VerbalizeError, match="has been deleted"):
        second.promote()


def test_restored_labels_are_the_runs_and_removing_their_file_takes_that_back(trained_project):
    project = trained_project
    expected, state = get_labels_by_text(project), load_state(project)
    labelling.save_correction(state, state.corpus.labelled.articles[0], (state.corpus.labelled.labels[0] + 1) % 4)
    labelling.save_label(load_state(project), state.corpus.unlabelled[0], 0, "active")
    add_rows(project, {"The ferry is late again.": "Transport"})
    later_labels, restoration = get_labels_by_text(project), build_restoration(project)
    assert str(restoration.label_changes) == "2 added, 1 changed"
    restoration.restore_labels()
    assert get_labels_by_text(project) == expected
    assert not build_restoration(project).label_changes
    with pytest.raises(VerbalizeError, match="just changed"):
        restoration.restore_labels()
    article_files.remove_file(project, load_state(project).files[-1])
    assert get_labels_by_text(project) == later_labels


def test_a_deleted_class_and_a_removed_file_are_restored_with_the_target(trained_project):
    project = trained_project
    expected, config = get_labels_by_text(project), load_state(project).config
    remove_file(project, "labelled")
    save_config(project, edited := add_classes(config.without_class(0), ["Crime"]))
    add_rows(project, {"A thief was caught.": "Crime"})
    project.set_target_precision(0.9)
    restoration = build_restoration(project)
    assert restoration.count_orphaned_labels() == 1
    with pytest.raises(VerbalizeError, match="Restore its words first"):
        restoration.restore_labels()
    restoration.restore_config()
    build_restoration(project).restore_labels()
    restoration.restore_target_precision()
    state = load_state(project)
    assert (state.config.classes, state.target_precision) == (config.classes, None)
    assert get_labels_by_text(project) == expected
    assert undo_edit(project) == [config.names[0]]
    assert load_state(project).config.classes[:-1] == edited.classes


def test_runs_are_compared_on_rows_that_neither_learnt_from_with_todays_classes(trained_project, monkeypatch):
    project = trained_project
    pair = build_pair(project)
    assert [score.value for score in pair.comparison.get_scores()] == [
        run.report.get_accuracy().value for run in (pair.reference, pair.run)
    ]
    assert (len(pair.scored_keys), pair.unscored_articles) == (56, [])
    assert describe_run_changes(pair.reference, pair.run) == ["Recipe from quick to finetune."]

    training_text, new_texts = next(iter(get_labels_by_text(project))), ["A thief was caught.", "Two men were jailed."]
    remove_file(project, "labelled")
    add_rows(project, dict.fromkeys([training_text, *new_texts], "Crime"), "test")
    pair = build_pair(project)
    assert sorted(article["text"] for article in pair.unscored_articles) == new_texts
    monkeypatch.setattr(Job, "start", lambda job: job.write_status(JobStatus("done")))
    pair.start_scoring()
    run_comparison(pair.find_scoring_job(), ignore_progress)
    pair = build_pair(project)
    assert (len(pair.scored_keys), pair.unscored_articles) == (58, [])
    for metrics in pair.comparison.get_class_metrics():
        assert metrics.loc["Crime", ["support", "recall"]].tolist() == [2, 0]
    table = pair.get_article_table([56, 57])
    assert table["run 1"].tolist() == Classifier.load(pair.reference.classifier_directory).predict(table["article"])


def test_the_log_lists_edits_labels_and_promotions_newest_first(trained_project):
    project = trained_project
    state = load_state(project)
    save_config(project, state.config.with_class(0, state.config.classes[0].with_added(["ferry"])))
    for article in state.corpus.unlabelled[:2]:
        labelling.save_label(load_state(project), article, 0, "active", annotator="coder 1")
    Run.get_by_number(project, 1).promote()
    save_config(project, replace(load_state(project).config, k=3))
    undo_edit(project)
    assert [(entry.title, entry.details) for entry in read_log(load_state(project))[:4]] == [
        ("An edit (undone)", "Neighbours for each core word from 15 to 3."),
        ("Put Run 1 (quick) into production", ""),
        ("Label articles under Review", "2 that day, by coder 1."),
        ("An edit", f"“{state.config.names[0]}”: added “ferry”."),
    ]


def test_a_prediction_file_and_the_model_card_name_the_classifier(classifier_path, run_command, tmp_path):
    manifest = Classifier.load(classifier_path).manifest
    assert re.fullmatch(rf"{manifest.created_on}-[0-9a-f]{{6}}", manifest.id)
    card = zipfile.ZipFile(classifier_path).read("README.md").decode().replace("\\", "")
    health = manifest.class_metrics["Health"]
    for line in (
        f"- Classifier ID: {manifest.id}",
        f"- Created on: {manifest.created_on}",
        "- Text columns: text",
        f"| Health | {health.precision:.1%} | {health.recall:.1%} | {health.f1:.1%} | 8 |",
    ):
        assert line in card.splitlines()
    assert manifest.id in run_command("predict", classifier_path, tiny_models.TEST, out=tmp_path / "plain.csv")
    run_command("predict", classifier_path, tiny_models.TEST, "--classifier-id", out=tmp_path / "traced.csv")
    expected = pd.read_csv(tmp_path / "plain.csv").assign(classifier_id=manifest.id)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "traced.csv"), expected)


def test_a_new_class_names_its_sources_and_offers_labelled_articles(trained_project):
    config = add_classes(load_state(trained_project).config, ["Schools"])
    save_config(trained_project, config.with_class(4, config.classes[4].with_rules(include=["school"])))
    state = load_state(trained_project)
    assert list_new_classes(state) == [4]
    live_model = LiveModel(state.config, state.corpus)
    is_taken = live_model.predict_rows().is_member[:, 4]
    earlier_labels = live_model.predict_rows(state.config.without_class(4)).classes
    effects = analyze_new_class(live_model, 4)
    assert effects.predicted.class_counts == Counter(earlier_labels[is_taken].tolist())
    expected = {row for row in live_model.term_index.find_rows("school").tolist() if row in live_model.labels}
    assert set(effects.candidate_rows[: len(expected)]) == expected != set()


def test_a_label_set_that_is_withdrawn_leaves_its_article_unlabelled(trained_project):
    save_config(trained_project, replace(load_state(trained_project).config, multi_label=True))
    expected = load_state(trained_project).corpus.labelled
    labelling.save_label(state := load_state(trained_project), state.corpus.unlabelled[0], (0, 1), "active")
    build_restoration(trained_project).restore_labels()
    assert load_state(trained_project).corpus.labelled == expected
