"""Target precision and distillation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests import tiny_models
from tests.evaluation.reports import make_scheme
from verbalize import VerbalizeError
from verbalize.data.corpus import Corpus, Examples
from verbalize.evaluation.report import MAJORITY, build_report
from verbalize.services import training
from verbalize.services.evaluation import evaluate_examples
from verbalize.services.prediction import load_predictor


@pytest.fixture
def teacher(classifier_path):
    return load_predictor(classifier_path)


def read_class_examples(path, classes):
    frame = pd.read_csv(path)
    return Examples([{"text": text} for text in frame["text"]], [classes.index(name) for name in frame["label"]])


def build_two_level_report(row_count):
    """Half of the rows are correct at confidence 0.99, and half are wrong at 0.6."""
    labels = np.arange(row_count) % 2
    probability = np.where(np.arange(row_count) < row_count / 2, 0.99, 0.4)
    probabilities = np.where(labels[:, None] == [0, 1], probability[:, None], 1 - probability[:, None])
    examples = Examples([{"text": str(row)} for row in range(row_count)], labels.tolist())
    return build_report("test", make_scheme("AB"), examples, probabilities)


def test_a_target_precision_sets_the_threshold_and_none_clears_both(teacher):
    report = build_two_level_report(200)
    manifest, message = training.apply_target_precision(teacher.manifest, report, np.float32(0.75))
    assert (manifest.threshold, manifest.target_precision, type(manifest.target_precision)) == (0.99, 0.75, float)
    assert "100 of the 200" in message
    manifest, _ = training.apply_target_precision(manifest, report, None)
    assert (manifest.threshold, manifest.target_precision) == (None, None)


@pytest.mark.parametrize(("report", "expected_message"), [(build_two_level_report(8), "too few"), (None, "needs")])
def test_an_unreachable_target_is_kept_without_a_threshold(teacher, report, expected_message):
    manifest, message = training.apply_target_precision(replace(teacher.manifest, threshold=0.5), report, 0.95)
    assert (manifest.threshold, manifest.target_precision) == (None, 0.95)
    assert expected_message in message


def test_an_invalid_target_is_rejected_before_training(config):
    with pytest.raises(VerbalizeError, match="precision is 95"):
        training.train(replace(config, model="/missing/model"), Corpus(), target_precision=95)


def test_distillation_rows_are_the_unlabelled_then_the_labelled_and_never_the_test_rows():
    first, second, labelled, test = ({"text": text} for text in "abcd")
    corpus = Corpus(Examples([labelled], [0]), [first, second], Examples([test], [0]))
    assert training.select_distillation_rows(corpus) == [first, second, labelled]
    assert training.select_distillation_rows(corpus, 1) == [first]


def test_a_student_has_its_own_accuracy_and_threshold(teacher, models):
    teacher.manifest = replace(teacher.manifest, target_precision=0.1, threshold=0.9999)
    test = read_class_examples(tiny_models.TEST, teacher.manifest.classes)
    corpus = Corpus(unlabelled=[{"text": text} for text in tiny_models.read_texts(tiny_models.UNLABELLED)], test=test)
    result = training.distil(teacher, corpus, student="static", student_model=models["sentence_model"])
    manifest, predictions = result.classifier.manifest, result.classifier.predict_batch(test.articles)
    assert result.report.predicted_labels == predictions.labels.tolist()
    assert manifest.accuracy.correct_count == np.equal(predictions.labels, test.labels).sum()
    assert manifest.target_precision == 0.1
    assert manifest.threshold in predictions.confidence


def test_evaluation_excludes_near_duplicates_of_training_rows(teacher):
    labelled = read_class_examples(tiny_models.LABELLED, teacher.manifest.classes)
    test = read_class_examples(tiny_models.TEST, teacher.manifest.classes)
    syndicated = [{"text": f"LONDON (Wire) - {article['text']} Copyright Wire."} for article in labelled.articles]
    report = evaluate_examples(teacher, Examples(syndicated + test.articles, labelled.labels + test.labels))
    assert report.true_labels == test.labels
    assert report.get_accuracy(MAJORITY).correct_count == np.bincount(test.labels).max()
    with pytest.raises(VerbalizeError, match="No row is left"):
        evaluate_examples(teacher, labelled)
