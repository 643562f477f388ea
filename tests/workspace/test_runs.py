from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import verbalize
from tests import tiny_models
from tests.projects import check_articles, load_state, remove_file, train_run, wait_for_job, wait_for_jobs
from verbalize.ui.layout import select_next_step
from verbalize.ui.run_list import describe_run_accuracy
from verbalize.workspace.runs import Run, list_runs_to_rescore


def make_report_accurate(classifier_job):
    """Replace the predictions of a tiny random model with ones that support a threshold."""
    report = classifier_job.report
    labels = [(label + (row < 6)) % 4 for row, label in enumerate(report.true_labels)]
    confidence = [0.3 if row < 6 else 0.99 for row in range(len(labels))]
    classifier_job.job.write_record(
        "report", replace(report, predictions={"Final model": labels}, confidence=confidence)
    )


def test_earlier_runs_are_rescored_on_checked_articles(trained_project):
    project = trained_project
    remove_file(project, "test")
    check_articles(project, 25)
    assert len(list_runs_to_rescore(load_state(project))) == 2
    newest = train_run(project)
    assert describe_run_accuracy(Run.get_by_number(project, 1), newest) == "scored on other articles"
    wait_for_jobs(project)
    earlier = Run.get_by_number(project, 1)
    assert earlier.latest_report.keys == newest.report.keys
    predicted = verbalize.Classifier.load(earlier.classifier_directory).predict(earlier.latest_report.texts)
    assert predicted == earlier.latest_report.get_prediction_table()["predicted"].tolist()
    assert "of 25 right" in describe_run_accuracy(earlier, newest)
    assert list_runs_to_rescore(load_state(project)) == []


@pytest.mark.slow
def test_a_target_precision_reaches_later_runs_and_the_compact_classifier(trained_project, monkeypatch):
    project, run = trained_project, Run.get_by_number(trained_project, 1)
    make_report_accurate(run)
    run = Run.get_by_number(project, 1)
    run.start_distillation(load_state(project))
    make_report_accurate(type(run.find_distillation())(wait_for_job(run.find_distillation().job)))
    run.set_target_precision(0.9)
    assert [item.manifest.threshold for item in (run, run.find_distillation())] == [0.99, 0.99]
    assert train_run(project).manifest.target_precision == 0.9
    run.set_target_precision(None)
    assert run.find_distillation().manifest.threshold is None
    run.delete()
    assert not list(project.directory.glob("compactions/*/classifier"))


def test_the_next_step_follows_the_accuracy(trained_project):
    state, run = load_state(trained_project), Run.get_by_number(trained_project, 2)
    assert run.report.get_accuracy().value < 0.8
    assert select_next_step(state) == ("results", "see what to improve")
    report = run.report
    run.job.write_record("report", replace(report, predictions={"Final model": report.true_labels}))
    assert select_next_step(state) == ("predict", "use the classifier")


@pytest.mark.parametrize(("number", "recipe"), [(1, "quick"), (2, "finetune")])
def test_the_app_the_command_and_python_train_the_same_classifier(
    trained_project, models, run_command, tmp_path, number, recipe
):
    files = {"unlabelled": tiny_models.UNLABELLED, "test": tiny_models.TEST}
    class_options = [f"--class={name}" for name in tiny_models.CLASSES]
    run_command(
        "train", *class_options, labelled=tiny_models.LABELLED, recipe=recipe, out=tmp_path / "c.zip", **files, **models
    )
    classifiers = [
        verbalize.Classifier.load(Run.get_by_number(trained_project, number).classifier_directory),
        verbalize.Classifier.load(tmp_path / "c.zip"),
        verbalize.train(
            pd.read_csv(tiny_models.LABELLED), classes=tiny_models.CLASSES, recipe=recipe, **files, **models
        ),
    ]
    expected, *others = (classifier.predict_proba(tiny_models.read_texts()) for classifier in classifiers)
    for probabilities in others:
        np.testing.assert_allclose(probabilities, expected, atol=1e-4)
