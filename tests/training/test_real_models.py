"""Integration tests with pretrained models, which the first run downloads."""

import json

import pandas as pd
import pytest

import verbalize
from tests import tiny_models
from tests.corpora import read_examples, read_unlabelled
from verbalize.data.codebook import ClassDefinition
from verbalize.data.corpus import Corpus
from verbalize.services.codebook import add_classes
from verbalize.training.config import ClassifierConfig
from verbalize.training.hyperparameters import Hyperparameters
from verbalize.training.model_context import load_masked_model
from verbalize.training.pipeline import train_classifier
from verbalize.verbalizers.core_words import derive_core_words

TEST = pd.read_csv(tiny_models.TEST)
BOILERPLATE = (
    "You are receiving this message because you subscribed to our newsletter. We use cookies to improve our website. "
    "Please read our terms and conditions and our privacy policy before you continue. All rights are reserved. "
)


def compute_accuracy(classifier, texts=TEST["text"]):
    return (classifier.predict(list(texts)) == TEST["label"][: len(texts)]).mean()


@pytest.fixture(scope="module")
def classifier(real_models):
    return verbalize.train(
        tiny_models.LABELLED, unlabelled=tiny_models.read_texts(tiny_models.UNLABELLED)[:56], **real_models
    )


@pytest.mark.slow
def test_few_shot_accuracy(classifier):
    assert compute_accuracy(classifier) >= 0.9


@pytest.mark.slow
def test_fine_tuning_on_imbalanced_labels_predicts_the_unlabelled_class(real_models):
    labelled = pd.read_csv(tiny_models.LABELLED)
    counts = {"Transport": 8, "Health": 2, "Education": 2}
    rows = pd.concat(labelled[labelled["label"] == name].head(count) for name, count in counts.items())
    classifier = verbalize.train(rows, classes=tiny_models.CLASSES, recipe="finetune", **real_models)
    predicted = list(classifier.predict(TEST["text"][TEST["label"] == "Environment"]))
    assert predicted.count("Environment") >= 0.8 * len(predicted)


@pytest.mark.slow
def test_zero_shot_accuracy(real_models):
    assert compute_accuracy(verbalize.train(classes=tiny_models.CLASSES, **real_models)) >= 0.8


@pytest.mark.slow
def test_self_training_is_accurate_without_labels(real_models):
    config = add_classes(ClassifierConfig.from_defaults(map(ClassDefinition, tiny_models.CLASSES), **real_models))
    corpus = Corpus(unlabelled=read_unlabelled(), test=read_examples(tiny_models.TEST))
    self_trained, ablated = (
        train_classifier(config, corpus, hyperparameters=Hyperparameters(disabled_stages=frozenset(stages)))
        for stages in ([], ["self_training"])
    )
    # With no labels, only self-training can give the features a weight.
    assert self_trained.classifier.head.feature_weight.any()
    assert not ablated.classifier.head.feature_weight.any()
    assert self_trained.report.get_accuracy().value >= max(0.9, ablated.report.get_accuracy().value - 0.02)


@pytest.mark.slow
def test_leading_boilerplate_does_not_change_the_class(classifier):
    assert compute_accuracy(classifier, BOILERPLATE * 10 + TEST["text"][:12]) >= 0.9


@pytest.mark.slow
def test_mined_words_replace_uninformative_class_names(real_models):
    codes = dict(zip(tiny_models.CLASSES, ["PIM", "C3", "X9", "QZ"], strict=True))
    labelled, test = (pd.read_csv(path).replace({"label": codes}) for path in (tiny_models.LABELLED, tiny_models.TEST))
    manifest = verbalize.train(labelled, test=test, verbalizer="auto", recipe="quick", **real_models).manifest
    assert {"health", "medical", "doctors", "diseases"} & {word.lower() for word, _ in manifest.words["C3"]}
    assert manifest.accuracy.correct_count >= 0.85 * len(test)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Sci/Tech", ["science", "technology"]),
        ("EducationalInstitution", ["educational", "institution"]),
        ("PETROLE-GAZ", ["petrole", "gaz"]),
        ("Society & Culture", ["society", "culture"]),
    ],
)
def test_core_words_are_derived_from_class_names(real_models, name, expected):
    assert derive_core_words(name, "en", "topic", load_masked_model(real_models["model"]).vocabulary) == expected


def test_neighbours_are_words_without_token_markers(run_command, real_models):
    neighbours = json.loads(run_command("neighbours", "science", "--json", model=real_models["model"]))
    assert len(neighbours) == 15
    assert {"Science", "scientific", "sciences"} <= {neighbour["word"] for neighbour in neighbours}
    assert all(neighbour["word"].isalpha() and neighbour["word"].isascii() for neighbour in neighbours)


def test_probe_prints_probable_mask_words(run_command, real_models):
    assert "Paris" in run_command("probe", "{text} is {mask}.", "The capital of France", model=real_models["model"])
