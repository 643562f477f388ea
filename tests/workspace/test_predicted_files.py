"""A predicted file's rows, audit sample and corrections. Its jobs run in this process."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests import tiny_models
from tests.projects import copy_project, erase_project, load_state, save_config
from verbalize.common.progress import ignore_progress
from verbalize.data.readers import ReadOptions
from verbalize.evaluation.metrics import Proportion
from verbalize.services import prediction
from verbalize.workspace import file_audit, file_corrections, labelling
from verbalize.workspace.article_table import Use
from verbalize.workspace.file_comparison import FILE, TRAINING, compare_file
from verbalize.workspace.file_table import load_file_predictions
from verbalize.workspace.jobs import Job, JobStatus
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.presets import create_example_project
from verbalize.workspace.requests import PREDICTIONS, PredictionRequest
from verbalize.workspace.runs import Run
from verbalize.workspace.tasks import TASKS

TEXTS = [f"{text} Month {index}." for index, text in enumerate(tiny_models.read_texts()[:30])]


@pytest.fixture(scope="module", autouse=True)
def _run_jobs_in_process():
    def run_job(job):
        job.write_status(JobStatus())
        TASKS[job.kind](job, ignore_progress)
        job.write_status(JobStatus("done"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Job, "start", run_job)
        yield


@pytest.fixture(scope="module")
def template(config):
    project = create_example_project(lambda _: config)
    Run.start(load_state(project), "quick")
    yield project
    erase_project(project)


@pytest.fixture
def project(template):
    yield (project := copy_project(template))
    erase_project(project)


def predict_file(project, texts=TEXTS):
    frame = pd.DataFrame({"text": texts, "outlet": [f"0{index % 3}" for index in range(len(texts))]})
    data = frame.to_csv(index=False).encode()
    request = PredictionRequest(
        run_number=1,
        file_name="may.csv",
        file_digest=hashlib.sha256(data).hexdigest(),
        read_options=ReadOptions(),
        text_columns=("text",),
    )
    return PredictedFile(Job.create(project.directory / PREDICTIONS, request=request, source=data))


def load_file_state(project, file):
    return file.load_state(load_state(project))


def label_row(project, file, row, class_index, sampling):
    labelling.save_label(load_file_state(project, file), file.rows.articles[row].fields, class_index, sampling)


def get_sample(project, file):
    return file_audit.get_audit_sample(file, load_file_state(project, file))


def test_rows_and_predictions_match_the_output_after_the_run_is_deleted(project):
    file = predict_file(project, [*TEXTS[:5], "", *TEXTS[5:]])
    Run.get_by_number(project, 1).delete()
    output = pd.read_csv(file.job.directory / "classified.csv", dtype=str, keep_default_na=False)
    assert PredictedFile.list_finished(project) == [file]
    assert list(file.rows.get_column("outlet")) == output["outlet"].tolist()
    assert [[*file.manifest.classes, ""][label] for label in file.predictions.labels] == output["predicted"].tolist()
    assert file.rows.search_words('"Month 5"').nonzero()[0].tolist() == [6]
    assert sorted(file_audit.list_audit_rows(file)) == [row for row in range(31) if row != 5]


def test_a_file_and_its_labels_change_no_training_data(project):
    before = load_state(project)
    file = predict_file(project, [before.corpus.unlabelled[0]["text"], *TEXTS])
    label_row(project, file, 0, 1, "active")
    labelling.save_batch(
        load_file_state(project, file), [file.rows.articles[1].key], 2, corrected_keys=(), annotator=""
    )
    label_row(project, file, 2, 1, "random")
    labelling.delete_annotation(project, load_file_state(project, file).annotation_log[-1])
    after = load_state(project)
    assert len(load_file_state(project, file).annotations) == 2
    assert (after.corpus, after.annotation_log) == (before.corpus, [])
    assert Run.get_by_number(project, 1).list_changes(after) == []


def test_labels_follow_the_file_and_not_the_job(project):
    file = predict_file(project)
    label_row(project, file, get_sample(project, file).next_row, 2, "random")
    assert get_sample(project, predict_file(project)).labels == [2]
    assert get_sample(project, predict_file(project, TEXTS[::-1])).labels == []


def test_an_uncertain_row_joins_the_audit_sample_only_when_it_is_drawn(project):
    file = predict_file(project)
    order = file_audit.list_audit_rows(file).tolist()
    label_row(project, file, order[0], 1, "active")
    label_row(project, file, order[9], 1, "active")
    assert get_sample(project, file) == file_audit.AuditSample([], [], 0, order[1])
    label_row(project, file, order[1], None, "random")
    label_row(project, file, order[2], 2, "random")
    assert get_sample(project, file) == file_audit.AuditSample([order[0], order[2]], [1, 2], 1, order[3])


def set_median_threshold(project):
    directory = Run.get_by_number(project, 1).classifier_directory
    predictions = prediction.predict_articles(directory, [{"text": text} for text in TEXTS])
    manifest = prediction.read_manifest(directory)
    threshold = float(np.median(predictions.confidence))
    prediction.write_metadata(directory, replace(manifest, threshold=threshold, target_precision=0.95))


def read_download(file, directory):
    return pd.read_csv(file_corrections.prepare_download(file, directory), dtype=str, keep_default_na=False)


def test_accuracy_comes_from_the_audit_sample_without_training_articles(project):
    set_median_threshold(project)
    file = predict_file(project, [*TEXTS, load_state(project).corpus.labelled.articles[0]["text"]])
    predicted, is_abstained = file.predictions.labels, file.predictions.is_abstained
    while (sample := get_sample(project, file)).next_row is not None:
        if len(sample.rows) == 19:
            assert file_audit.measure_accuracy(file, load_file_state(project, file), sample) is None
        row = sample.next_row
        label_row(project, file, row, (int(predicted[row]) + (row < 6)) % 4, "random")
    result = file_audit.measure_accuracy(file, load_file_state(project, file), sample)
    assert (result.score.value, result.score.row_count) == (24 / 30, 30)
    assert result.sure_accuracy == Proportion((~is_abstained[6:30]).sum(), (~is_abstained[:30]).sum())


def test_uncertain_articles_are_the_unlabelled_not_sure_ones(project):
    assert len(file_audit.list_uncertain_rows(predict_file(project))) == 3
    set_median_threshold(project)
    file = predict_file(project, ["", *TEXTS])
    rows = [row for row in np.argsort(file.predictions.confidence, stable=True) if file.predictions.is_abstained[row]]
    label_row(project, file, rows[1], 0, "active")
    articles = file_audit.list_uncertain_articles(file, load_file_state(project, file))
    assert rows[0] == 0
    assert [article["text"] for article in articles] == [TEXTS[row - 1] for row in rows[2:]]


def test_the_download_marks_corrections_and_keeps_the_predictions(project, tmp_path):
    file = predict_file(project, [*TEXTS, ""])
    original, names = read_download(file, tmp_path), file.manifest.classes
    audited, *_, corrected = file_audit.list_audit_rows(file).tolist()
    correction = (int(file.predictions.labels[corrected]) + 1) % 4
    label_row(project, file, audited, int(file.predictions.labels[audited]), "random")
    label_row(project, file, corrected, correction, "active")
    expected = original.assign(final_class=original["predicted"], review="", audit_label="")
    expected.loc[corrected, ["final_class", "review"]] = names[correction], "corrected"
    expected.loc[audited, ["review", "audit_label"]] = "confirmed", original["predicted"][audited]
    pd.testing.assert_frame_equal(read_download(file, tmp_path), expected)
    table = load_file_predictions(file, load_file_state(project, file)).table
    assert table.uses[[audited, corrected, 30]].tolist() == [Use.AUDIT, Use.REVIEWED, Use.EMPTY]
    assert table.plan_labelling(np.array([audited]), 0).protected_count == 1


def test_label_sets_are_scored_and_downloaded(project, tmp_path):
    directory = Run.get_by_number(project, 1).classifier_directory
    manifest = replace(
        prediction.read_manifest(directory), accuracy=None, multi_label=True, class_thresholds=(1e-9, 1e-9, 1, 1)
    )
    prediction.write_metadata(directory, manifest)
    save_config(project, replace(load_state(project).config, multi_label=True))
    file = predict_file(project, TEXTS[:2])
    label_row(project, file, 0, (0, 1), "random")
    label_row(project, file, 1, (), "random")
    result = file_audit.measure_accuracy(file, load_file_state(project, file), get_sample(project, file))
    assert (result.score.name, result.score.value) == ("Micro-F1", pytest.approx(2 / 3))
    assert read_download(file, tmp_path)[["predicted", "final_class", "review"]].to_numpy().tolist() == [
        ["Transport|Health", "Transport|Health", "confirmed"],
        ["Transport|Health", "None of these", "corrected"],
    ]


def test_training_confidence_is_that_of_the_test_articles(project):
    set_median_threshold(project)
    comparison = compare_file(predict_file(project, [row["text"] for row in load_state(project).corpus.test.articles]))
    assert comparison.mean_confidence[FILE] == pytest.approx(comparison.mean_confidence[TRAINING], abs=0.01)
    assert comparison.not_sure_shares[FILE] == pytest.approx(comparison.not_sure_shares[TRAINING], abs=0.1)


def test_training_shares_combine_labels_and_predictions(project):
    comparison = compare_file(predict_file(project, [row["text"] for row in load_state(project).corpus.unlabelled]))
    shares = comparison.class_shares.pivot(index="name", columns="source", values="share")
    assert shares.sum().tolist() == pytest.approx([1, 1])
    # The corpus also has 8 labelled articles of each class.
    assert shares[TRAINING].tolist() == pytest.approx(((196 * shares[FILE] + 8) / 228).tolist(), abs=0.05)


def test_adding_a_file_to_training_copies_its_rows_and_labels_once(project):
    file = predict_file(project)
    for row in range(10):
        label_row(project, file, row, 1, "random")
    article_count, label_count = file_corrections.add_to_project(file, project)
    state = load_state(project)
    held_out = [row for row in file.rows.articles[:10] if row.fields in labelling.list_unchecked_articles(state)]
    assert (article_count, label_count) == (30, 10 - len(held_out))
    assert (len(state.corpus.actively_sampled), len(state.corpus.audit)) == (label_count, 0)
    assert file_corrections.add_to_project(file, project) == (0, 0)
    assert [stored.name for stored in load_state(project).files].count("may.csv") == 1
