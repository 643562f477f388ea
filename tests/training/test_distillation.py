import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import transformers

from tests import tiny_models
from tests.corpora import read_examples, read_unlabelled
from verbalize import VerbalizeError
from verbalize.data.corpus import Corpus, Examples, get_training_keys
from verbalize.evaluation.metrics import Proportion
from verbalize.evaluation.report import TEACHER
from verbalize.inference.storage import load_predictor, save_predictor
from verbalize.services.training import distil
from verbalize.training import distillation
from verbalize.training.distillation import (
    distil_classifier,
    select_static_margin,
    select_student_kind,
    split_distillation_rows,
)

CLASSES = sorted(tiny_models.CLASSES)
"""The class order of `classifier_path`."""
LABELLED, TEST = (
    Examples(examples.articles, [CLASSES.index(tiny_models.CLASSES[label]) for label in examples.labels])
    for examples in map(read_examples, (tiny_models.LABELLED, tiny_models.TEST))
)
UNLABELLED = read_unlabelled()
TRAINING_KEYS = get_training_keys(LABELLED.articles)


@pytest.fixture(scope="module")
def teacher(classifier_path):
    predictor = load_predictor(classifier_path)
    predictor.manifest = replace(predictor.manifest, threshold=0.3, target_precision=0.95)
    return predictor


@pytest.fixture(scope="module", params=["static", "minilm"])
def result(request, teacher, models):
    corpus = Corpus(LABELLED, UNLABELLED, TEST)
    return distil(teacher, corpus, student=request.param, student_model=models["sentence_model"])


@pytest.fixture(scope="module")
def student_path(result, tmp_path_factory):
    save_predictor(result.classifier, path := tmp_path_factory.mktemp("student") / "student.zip")
    return path


def predict_class_names(path, articles):
    return [CLASSES[label] for label in load_predictor(path).predict_batch(articles).labels]


def run_model_card(path, directory, monkeypatch, capsys):
    shutil.unpack_archive(path, directory)
    program = re.findall(r"```python\n(.*?)```", (directory / "README.md").read_text(), re.DOTALL)[-1]
    assert "verbalize" not in program
    monkeypatch.chdir(directory)
    for article in TEST.articles[:10]:
        exec(program.replace('"An article to classify."', repr(article["text"])), {})
    return capsys.readouterr().out.splitlines()


def test_saved_student_and_teacher_are_scored_on_the_same_rows(result, teacher, student_path):
    student = load_predictor(student_path)
    accuracy = student.manifest.accuracy
    assert accuracy.row_count == len(TEST)
    assert accuracy.correct_count == (student.predict_batch(TEST.articles).labels == TEST.labels).sum()
    teacher_correct_count = (teacher.predict_batch(TEST.articles).labels == TEST.labels).sum()
    assert student.manifest.student.teacher_correct_count == teacher_correct_count
    assert result.report.get_accuracy(TEACHER) == Proportion(teacher_correct_count, len(TEST))


def test_student_fits_the_teachers_predictions(result, teacher):
    expected = teacher.predict_batch(UNLABELLED).labels
    agreement = (result.classifier.predict_batch(UNLABELLED).labels == expected).mean()
    assert agreement > np.bincount(expected).max() / len(expected) + 0.1


def test_student_keeps_the_target_precision_but_not_the_teachers_threshold(result):
    assert (result.classifier.manifest.target_precision, result.classifier.manifest.threshold) == (0.95, None)


def test_student_gets_a_threshold_from_its_own_report(classifier_path, models):
    teacher = load_predictor(classifier_path)
    teacher.manifest = replace(teacher.manifest, threshold=0.9999, target_precision=0.05)
    result = distil(teacher, Corpus(LABELLED, UNLABELLED, TEST), student="static", student_model=models["model"])
    assert result.classifier.manifest.threshold in np.round(result.report.confidence, 4)


def test_student_prediction_is_independent_of_its_batch(result):
    batch = result.classifier.predict_batch(TEST.articles).probabilities
    assert np.array_equal(result.classifier.predict_batch(TEST.articles[5:6]).probabilities[0], batch[5])


def test_student_predicts_without_torch_or_scikit_learn(student_path, tmp_path):
    arguments = ["-X", "importtime", "-m", "verbalize", "predict", student_path, tiny_models.TEST]
    process = subprocess.run(
        [sys.executable, *arguments, "--out", tmp_path / "out.csv"], capture_output=True, check=True
    )
    assert not re.search(rb"\| +(torch|transformers|sklearn|scipy)\b", process.stderr)
    assert pd.read_csv(tmp_path / "out.csv")["predicted"].tolist() == predict_class_names(student_path, TEST.articles)


def test_model_card_has_counts_and_code_that_runs_without_verbalize(student_path, tmp_path, monkeypatch, capsys):
    shutil.unpack_archive(student_path, tmp_path)
    model_card, student = (tmp_path / "README.md").read_text(), load_predictor(student_path).manifest.student
    prose = model_card.replace("\\", "")
    assert student.compared_count == 100
    assert f"{student.agreement_count} of 100; 95% interval" in prose
    assert f"{student.teacher_correct_count} of {len(TEST)}; 95% interval" in prose
    assert run_model_card(student_path, tmp_path, monkeypatch, capsys) == predict_class_names(
        student_path, TEST.articles[:10]
    )


@pytest.mark.parametrize(("error_rows", "expected"), [([], 1), ([10, 150], 152), ([380, 390], None)])
def test_static_stage_answers_down_to_the_margin_at_which_its_errors_pass_the_limit(error_rows, expected):
    regrets = np.isin(np.arange(400), error_rows) * 1.0
    assert select_static_margin(np.arange(1.0, 401), regrets + (np.arange(400) == 399) * 0.5) == expected


def test_static_stage_answers_for_clear_articles_and_minilm_for_the_rest(
    teacher, models, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(distillation, "select_student_kind", lambda *agreements: "minilm")
    monkeypatch.setattr(distillation, "select_static_margin", lambda margins, regrets: np.median(margins))
    student, _ = distil_classifier(teacher, UNLABELLED[:60], Corpus(), student_model=models["sentence_model"])

    def predict_probabilities(margin):
        manifest = replace(student.manifest, student=replace(student.manifest.student, static_margin=margin))
        return replace(student, manifest=manifest).predict_batch(TEST.articles).probabilities

    static, minilm = predict_probabilities(0), predict_probabilities(1e6)
    is_clear = np.diff(np.sort(np.log(static))[:, -2:]) >= student.manifest.student.static_margin
    assert 0 < is_clear.mean() < 1
    np.testing.assert_array_equal(
        student.predict_batch(TEST.articles).probabilities, np.where(is_clear, static, minilm)
    )
    save_predictor(student, path := tmp_path / "student.zip")
    assert run_model_card(path, tmp_path, monkeypatch, capsys) == predict_class_names(path, TEST.articles[:10])


def test_distilbert_student_runs_and_has_no_accuracy_without_unseen_labels(teacher, tmp_path):
    tokenizer = tiny_models.build_tokenizer("wordpiece")
    config = transformers.DistilBertConfig(vocab_size=len(tokenizer), dim=32, n_layers=1, n_heads=2, hidden_dim=32)
    transformers.DistilBertModel(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    student, report = distil_classifier(
        teacher, UNLABELLED[:60], Corpus(LABELLED), student="minilm", student_model=str(tmp_path)
    )
    assert student.predict_batch(TEST.articles).probabilities.shape == (len(TEST), 4)
    assert (report, student.manifest.accuracy, student.manifest.threshold) == (None, None, None)


def test_evaluation_rows_are_unseen_by_the_teacher_and_the_student():
    labelled = Examples([*LABELLED.articles, *TEST.articles[:20]], [*LABELLED.labels, *TEST.labels[:20]])
    corpus = Corpus(labelled, actively_sampled=frozenset({len(LABELLED)}), audit=TEST.select_rows(range(20, 30)))
    copy = {"text": f"LEEDS (Newswire) - {TEST.articles[20]['text']}"}
    split = split_distillation_rows([*UNLABELLED, copy, *labelled.articles], corpus, TRAINING_KEYS, 0)
    assert split.basis == "validation"
    assert sorted(map(TEST.articles.index, split.evaluation.articles)) == list(range(1, 30))
    assert not any(article in split.training_articles for article in [copy, *split.compared_articles])


def test_labelled_rows_alone_leave_most_articles_for_training():
    split = split_distillation_rows(TEST.articles, Corpus(TEST), TRAINING_KEYS, 0)
    assert (len(split.training_articles), len(split.held_out_articles), len(split.evaluation)) == (28, 14, 14)


def test_too_few_articles_are_refused():
    with pytest.raises(VerbalizeError, match="at least 50 articles, and there are 49"):
        split_distillation_rows(UNLABELLED[:49], Corpus(), (), 0)


@pytest.mark.parametrize(
    ("row_count", "static_error_count", "expected_kind"), [(11, 0, "minilm"), (400, 4, "static"), (400, 12, "minilm")]
)
def test_static_student_is_selected_only_on_sufficient_evidence(row_count, static_error_count, expected_kind):
    assert select_student_kind(np.arange(row_count) >= static_error_count, np.ones(row_count, bool)) == expected_kind
