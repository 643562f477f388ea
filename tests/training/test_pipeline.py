import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import verbalize
from tests import tiny_models
from tests.corpora import read_examples, read_unlabelled
from verbalize import Classifier, VerbalizeError
from verbalize.common.defaults import RECIPES, VERBALIZERS
from verbalize.data.corpus import Corpus, get_article_key
from verbalize.encoding import precision
from verbalize.evaluation.report import MAJORITY
from verbalize.training.hyperparameters import Hyperparameters
from verbalize.training.model_context import ModelContext
from verbalize.training.pipeline import train_classifier

LABELLED_SAMPLE = pd.read_csv(tiny_models.LABELLED).groupby("label").head(2)
TEXTS = tiny_models.read_texts()[:12]
ONE_TEMPLATE = ["{mask} news: {text}"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_same_seed_gives_same_probabilities(models, recipe):
    first, second, other = (
        verbalize.train(LABELLED_SAMPLE, recipe=recipe, seed=seed, templates=ONE_TEMPLATE, **models).predict_proba(
            TEXTS
        )
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, second)
    assert recipe == "quick" or not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("verbalizer", "recipe"),
    [(name, "paper") for name in VERBALIZERS] + [(name, "finetune") for name in VERBALIZERS if name != "npprompt"],
)
def test_probabilities_survive_save_and_load(models, tmp_path, verbalizer, recipe):
    options = {"verbalizer": verbalizer, "recipe": recipe, "templates": ONE_TEMPLATE, "k_auto": 2, "k": 3}
    trained = verbalize.train(LABELLED_SAMPLE, out=tmp_path / "c.zip", **options, **models)
    loaded = Classifier.load(tmp_path / "c.zip")
    assert loaded.manifest.verbalizer == verbalizer
    assert np.allclose(loaded.predict_proba(TEXTS), trained.predict_proba(TEXTS), atol=1e-5)


@pytest.mark.parametrize("architecture", tiny_models.ARCHITECTURES)
def test_fine_tuning_changes_word_weights(tiny_model, architecture):
    options = {"model": tiny_model(architecture), "sentence_model": tiny_model(architecture)}
    quick, tuned = (
        verbalize.train(LABELLED_SAMPLE, recipe=recipe, **options).manifest for recipe in ("quick", "finetune")
    )
    before, after = dict(quick.words["Health"]), dict(tuned.words["Health"])
    assert before.keys() == after.keys()
    assert before != after


def test_paper_recipe_has_one_model_per_template(models):
    manifest = verbalize.train(
        LABELLED_SAMPLE, recipe="paper", templates=[*ONE_TEMPLATE, "{text} {mask}."], **models
    ).manifest
    assert (manifest.scorers[0].settings["model_count"], manifest.accuracy.row_count) == (2, len(LABELLED_SAMPLE) // 2)


@pytest.mark.parametrize("recipe", ["quick", "finetune"])
def test_test_rows_do_not_affect_the_classifier(models, recipe):
    test = pd.read_csv(tiny_models.TEST)
    first, second = (
        verbalize.train(LABELLED_SAMPLE, test=rows, recipe=recipe, **models).predict_proba(TEXTS)
        for rows in (test, test.head(9).assign(label="Health"))
    )
    assert np.array_equal(first, second)


@pytest.mark.parametrize("recipe", ["quick", "finetune"])
def test_random_labels_cross_validate_near_chance(models, recipe):
    rows = pd.DataFrame({"text": tiny_models.read_texts() + tiny_models.read_texts(tiny_models.UNLABELLED)[:56]})
    rows["label"] = np.random.default_rng(0).permutation(tiny_models.CLASSES * 28)
    unlabelled = [f"{text} {number}" for text in tiny_models.read_texts(tiny_models.LABELLED) for number in range(5)]
    manifest = verbalize.train(rows, unlabelled=unlabelled, recipe=recipe, **models).manifest
    assert (manifest.accuracy.row_count, manifest.labelled_rows) == (112, 112)
    assert manifest.accuracy.correct_count < 45


def test_training_rows_are_excluded_from_the_test_set(models):
    test = pd.concat(
        [
            pd.read_csv(tiny_models.TEST).groupby("label").head(2),
            LABELLED_SAMPLE.assign(text=LABELLED_SAMPLE["text"].str.upper() + " "),
        ]
    )
    with pytest.warns(UserWarning, match="training"):
        assert verbalize.train(LABELLED_SAMPLE, test=test, recipe="quick", **models).manifest.accuracy.row_count == 8


@pytest.mark.parametrize(("texts", "message"), [("one text", "list of texts"), (["a", None], "must be a string")])
def test_predict_refuses_invalid_texts(classifier_path, texts, message):
    with pytest.raises(VerbalizeError, match=message):
        Classifier.load(classifier_path).predict(texts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "no classes"),
        ({"classes": ["One"]}, "at least two classes"),
        ({"classes": ["Sport", " sport"]}, "same class"),
        ({"classes": [f"class {number}" for number in range(301)]}, "limit is 300"),
        ({"classes": ["A", "B"], "recipe": "finetune"}, "two labelled articles"),
        ({"classes": ["A", "B"], "shares": {"C": 0.5}}, "not a class"),
        ({"classes": ["Health", "Transport"], "labelled": LABELLED_SAMPLE}, "Education"),
        ({"labelled": LABELLED_SAMPLE, "templates": ["{title} {mask}"]}, "title"),
    ],
)
def test_invalid_input_is_refused(models, options, message):
    with pytest.raises(VerbalizeError, match=message):
        verbalize.train(**options, **models)


def test_input_file_is_not_overwritten(models, tmp_path):
    LABELLED_SAMPLE.to_csv(path := tmp_path / "labels.csv")
    with pytest.raises(VerbalizeError):
        verbalize.train(path, out=path, **models)
    assert len(pd.read_csv(path)) == len(LABELLED_SAMPLE)


def test_finetune_fills_its_row_limit(config):
    hyperparameters = Hyperparameters(max_fine_tuning_rows=31, max_epoch_count=1, min_epoch_count=1)
    steps = []
    result = train_classifier(config, Corpus(read_examples()), hyperparameters=hyperparameters, progress=steps.append)
    assert {step.total for step in steps if step.stage == "Preparing to fine-tune"} == {31}
    assert len(result.report.keys) == 31
    assert len({step.done for step in steps if step.stage == "Learning"}) > hyperparameters.fold_count


@pytest.mark.parametrize(("verbalizer", "recipe"), [("auto", "quick"), ("maven", "finetune"), ("maven", "paper")])
def test_actively_sampled_rows_are_not_scored(config, verbalizer, recipe):
    config, examples = replace(config, verbalizer=verbalizer, templates=tuple(ONE_TEMPLATE)), read_examples()
    corpus = Corpus(examples, actively_sampled=frozenset(range(0, 32, 2)))
    keys = train_classifier(config, corpus, recipe=recipe).report.keys
    assert keys
    assert set(keys) <= set(map(get_article_key, examples.articles[1::2]))


def test_no_report_if_every_label_is_actively_sampled(config):
    corpus = Corpus(read_examples(), actively_sampled=frozenset(range(32)))
    result = train_classifier(replace(config, verbalizer="auto"), corpus, recipe="quick")
    assert (result.report, result.classifier.manifest.accuracy) == (None, None)


def test_single_class_test_set_gives_true_majority_baseline_and_no_accuracy(config):
    examples = read_examples()
    test = examples.select_rows(row for row, label in enumerate(examples.labels) if label == 2)
    result = train_classifier(config, Corpus(test=test))
    assert result.report.get_accuracy(MAJORITY).value == 1
    assert result.classifier.manifest.accuracy is None
    assert result.classifier.manifest.unmeasured_classes == ("Transport", "Health", "Environment")


@pytest.mark.parametrize("float_type", [np.float32, np.float64])
def test_shares_accept_numpy_floats(models, float_type):
    actual, expected = (
        verbalize.train(LABELLED_SAMPLE, shares={"Health": share}, recipe="quick", **models).predict_proba(TEXTS)
        for share in (float_type(0.5), 0.5)
    )
    assert np.array_equal(actual, expected)


def test_bfloat16_training_does_not_depend_on_cache_contents(config, home, tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "_has_bfloat16_hardware", lambda device: True)  # Autocast is then emulated.
    # Copies, because a loaded model remembers whether it supports bfloat16.
    paths = {name: str(shutil.copytree(getattr(config, name), tmp_path / name)) for name in ("model", "sentence_model")}
    config, examples, articles = replace(config, **paths), read_examples(), read_unlabelled(12)
    context = ModelContext(config)
    assert context.mask_encoder.for_training().use_bfloat16
    expected = train_classifier(config, Corpus(examples), recipe="quick").classifier.predict_batch(articles)
    shutil.rmtree(home / "cache")
    context.training_encoder.encode_articles([*examples.articles[::-3], {"text": "Short."}, *articles])
    actual = train_classifier(config, Corpus(examples), recipe="quick").classifier.predict_batch(articles)
    # Label words are embedded in float32, whose rounding is far below that of bfloat16.
    assert actual.probabilities == pytest.approx(expected.probabilities, abs=2e-6)
