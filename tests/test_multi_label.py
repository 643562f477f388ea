"""Multi-label classifiers, from the commands and the estimator to a run's thresholds."""

import json
import re
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.preprocessing import MultiLabelBinarizer

import verbalize
from tests import tiny_models
from tests.corpora import make_articles
from verbalize import Classifier, VerbalizeError
from verbalize.common.progress import ignore_progress
from verbalize.data.corpus import Corpus, Examples
from verbalize.data.labels import to_indicators
from verbalize.services import training
from verbalize.services.live_model import LiveModel, encode_into_cache, list_training_articles
from verbalize.services.prediction import classify_file, convert_records, load_predictor, save_predictor_directory
from verbalize.services.suggestions import WordRecommender
from verbalize.workspace.jobs import Job
from verbalize.workspace.runs import ClassifierJob

WORDS = {"Transport": "bus", "Health": "hospital", "Education": "school", "Environment": "river"}
FILLERS = ["the council", "a new plan", "on Monday", "next year", "the town", "more money", "local people"]


def make_rows(row_count, seed):
    """Each text holds the word of each of its classes, of which it has from none to three."""
    generator = np.random.default_rng(seed)
    label_sets = [[name for name in WORDS if generator.random() < 0.3] for _ in range(row_count)]
    texts = [
        " ".join(generator.permutation([*(WORDS[name] for name in names), *generator.choice(FILLERS, 2)]))
        + f" {seed} {row}"
        for row, names in enumerate(label_sets)
    ]
    return texts, label_sets


def make_frame(row_count, seed):
    texts, label_sets = make_rows(row_count, seed)
    return pd.DataFrame({"text": texts, "label": ["|".join(names) or "None of these" for names in label_sets]})


def make_examples(row_count, seed):
    texts, label_sets = make_rows(row_count, seed)
    return Examples(make_articles(texts), [tuple(map(tiny_models.CLASSES.index, names)) for names in label_sets])


@pytest.fixture(scope="module")
def options(models):
    return models | {"recipe": "quick", "words": {name: [word] for name, word in WORDS.items()}}


@pytest.fixture(scope="module")
def classifier_path(options, tmp_path_factory):
    path = tmp_path_factory.mktemp("multi-label") / "classifier.zip"
    verbalize.train(make_frame(60, 0), multi_label=True, out=path, **options)
    return path


@pytest.fixture(scope="module")
def config(config):
    pairs = zip(config.classes, WORDS.values(), strict=True)
    return replace(config, multi_label=True).with_classes(item.with_added([word]) for item, word in pairs)


def test_train_names_the_option_and_refuses_the_papers_methods(run_failing_command, models, tmp_path):
    make_frame(24, 0).to_csv(path := tmp_path / "rows.csv", index=False)
    inputs = models | {"labelled": path, "out": tmp_path / "out.zip"}
    assert "--multi-label" in run_failing_command("train", **inputs)
    assert "one class" in run_failing_command("train", "--multi-label", recipe="paper", **inputs)
    assert "one class" in run_failing_command("study", "neighbours", "--multi-label", labelled=path, **models)


def test_fine_tuning_learns_label_sets(run_command, models, tmp_path):
    make_frame(24, 0).to_csv(path := tmp_path / "rows.csv", index=False)
    output = run_command("train", "--multi-label", labelled=path, recipe="finetune", out=tmp_path / "out.zip", **models)
    assert "micro-F1" in output
    assert Classifier.load(tmp_path / "out.zip").classes_ == sorted(WORDS)


def test_predict_joins_the_classes_that_reach_their_thresholds(classifier_path, run_command, tmp_path):
    frame = pd.concat([make_frame(40, 1), pd.DataFrame({"text": [" "], "label": ["Health"]})])
    frame.to_csv(path := tmp_path / "rows.csv", index=False)
    summary = classify_file(classifier_path, path, tmp_path / "out.csv", records_path=tmp_path / "records.npy")
    classifier, predicted = Classifier.load(classifier_path), pd.read_csv(tmp_path / "out.csv")["predicted"].fillna("")
    is_member = classifier.predict_proba(frame["text"]) >= classifier.manifest.class_thresholds
    expected = [np.array(classifier.classes_)[row].tolist() for row in is_member[:-1]]
    assert {0, 1, 2} <= set(map(len, expected))
    assert predicted.tolist() == [*("|".join(names) or "None of these" for names in expected), ""]
    assert classifier.predict(frame["text"]) == [*expected, None]
    assert (summary.empty_count, list(summary.class_counts.values())) == (1, is_member.sum(0).tolist())
    labels = convert_records(np.load(tmp_path / "records.npy"), classifier.manifest).labels
    assert np.array_equal(to_indicators(labels, 4), is_member)
    assert json.loads(run_command("evaluate", classifier_path, path, "--json"))["micro_f1"] > 0.8


def test_the_estimator_answers_in_the_form_of_y(options):
    texts, label_sets = make_rows(40, 0)
    test_texts, test_sets = make_rows(20, 1)
    estimator, binarizer = Classifier(classes=list(WORDS), **options), MultiLabelBinarizer(classes=list(WORDS)).fit([])
    from_lists = clone(estimator).fit(texts, label_sets)
    from_matrix = clone(estimator).fit(texts, binarizer.transform(label_sets))
    from_strings = clone(estimator).set_params(multi_label=True).fit(texts, make_frame(40, 0)["label"])
    predicted = from_lists.predict(test_texts)
    assert from_strings.predict(test_texts) == predicted
    assert np.array_equal(from_matrix.predict(test_texts), binarizer.transform(predicted))
    expected_score = np.mean([set(names) == set(true) for names, true in zip(predicted, test_sets, strict=True)])
    assert from_lists.score(test_texts, test_sets) == expected_score > 0.5
    assert from_matrix.score(test_texts, binarizer.transform(test_sets)) == expected_score
    with pytest.raises(VerbalizeError, match="3 columns"):
        clone(estimator).fit(texts, binarizer.transform(label_sets)[:, :3])


def test_the_compact_classifier_and_its_card_give_label_sets(classifier_path, models, tmp_path):
    options = {"student": "static", "student_model": models["sentence_model"], "out": tmp_path / "small.zip"}
    student = verbalize.compact(classifier_path, make_rows(200, 2)[0], test=make_frame(40, 1), **options)
    assert student.manifest.accuracy.micro_f1 > 0.8
    with zipfile.ZipFile(options["out"]) as archive:
        archive.extractall(tmp_path)
    snippet = re.findall(r"```python\n(.*?)```", (tmp_path / "README.md").read_text("utf-8"), re.DOTALL)[-1]
    program = snippet.replace("An article to classify.", text := "bus the town hospital")
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output.strip() == repr(student.predict([text])[0]) == "['Transport', 'Health']"


def test_changed_thresholds_reach_the_classifier_and_its_report(config, tmp_path):
    test = make_examples(30, 1)
    result = training.train(config, Corpus(make_examples(40, 0), test=test), recipe="quick")
    (directory := tmp_path / "runs" / "1" / "classifier").mkdir(parents=True)
    save_predictor_directory(result.classifier, directory)
    (job := Job(directory.parent)).write_record("report", result.report)
    trained = ClassifierJob(job).manifest

    ClassifierJob(job).apply_class_thresholds({1: 1.0})
    changed, labels = ClassifierJob(job), load_predictor(directory).predict_batch(test.articles).labels.tolist()
    assert changed.report.predicted_labels == labels != result.report.predicted_labels
    assert changed.report.get_step_table()["change"].iloc[-1] < 0
    assert changed.manifest.class_metrics["Health"].recall == 0
    assert changed.manifest.id != trained.id
    assert "thresholds were adjusted" in (directory / "README.md").read_text("utf-8")
    changed.apply_class_thresholds(dict(enumerate(changed.manifest.trained_class_thresholds)))
    assert (ClassifierJob(job).manifest, ClassifierJob(job).report) == (trained, result.report)


def test_the_live_model_follows_rules_and_finds_a_missing_class(config):
    labelled = make_examples(60, 0)
    row = next(row for row, label in enumerate(labelled.labels) if len(label) == 2)
    true_label, labelled.labels[row] = labelled.labels[row], labelled.labels[row][:1]
    corpus = Corpus(labelled, make_articles(make_rows(40, 1)[0]))
    encode_into_cache(config, list_training_articles(config, corpus), ignore_progress)
    live_model = LiveModel(config, corpus)
    assert (labelled.articles[row], true_label) in [
        (item.article, item.predicted) for item in live_model.find_label_issues()
    ]
    assert live_model.select_query() in corpus.unlabelled
    effects = WordRecommender(live_model).compute_effects(0)
    assert max(effect.helped_count - effect.harmed_count for effect in effects) >= 3

    before = live_model.predict_rows()
    after = live_model.predict_rows(config.with_class(0, config.classes[0].with_rules(include=["hospital"])))
    changes = after.compare_with(before)
    rows = live_model.term_index.find_rows("hospital")
    assert sorted(changes[0].gained_rows) == rows[~before.is_member[rows, 0]].tolist() != []
    assert not any(change.lost_rows for change in changes)
