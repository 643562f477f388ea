"""A scorer from outside the package is trained, saved, loaded and used for prediction."""

import numpy as np
import pytest

from tests.corpora import make_articles, read_examples, read_unlabelled
from tests.scorers.toy_scorer import KeywordScorer
from verbalize import VerbalizeError
from verbalize.data.corpus import Corpus, Examples
from verbalize.inference.storage import load_predictor, save_predictor
from verbalize.scorers import registry
from verbalize.training.pipeline import train_classifier

KEYWORDS = ["qqa", "qqb", "qqc", "qqd"]


@pytest.fixture(autouse=True)
def _isolate_registry(monkeypatch):
    monkeypatch.setattr(registry, "_SCORER_CLASSES", dict(registry._SCORER_CLASSES))


def make_keyword_examples(articles):
    """Label the articles arbitrarily, so that only a keyword identifies the class."""
    labels = np.random.default_rng(0).permutation(np.arange(len(articles)) % 4).tolist()
    texts = [f"{article['text']} {KEYWORDS[label]}" for article, label in zip(articles, labels, strict=True)]
    return Examples(make_articles(texts), labels)


def test_registered_scorer_is_trained_saved_and_loaded(config, tmp_path):
    registry.register_scorer(KeywordScorer)
    corpus = Corpus(make_keyword_examples(read_examples().articles), test=make_keyword_examples(read_unlabelled(40)))
    baseline = train_classifier(config, corpus, recipe="quick")
    result = train_classifier(config, corpus, recipe="quick", extra_scorers=[KeywordScorer(KEYWORDS, 0.0)])
    assert baseline.report.get_accuracy().value < 0.85
    assert result.report.get_accuracy().value > 0.9

    save_predictor(result.classifier, tmp_path / "classifier.zip")
    loaded = load_predictor(tmp_path / "classifier.zip")
    assert [spec.kind for spec in loaded.manifest.scorers] == [
        "masked_lm",
        "class_embeddings",
        "ngrams",
        "keywords",
        "lexical",
    ]
    actual, expected = (predictor.predict_batch(corpus.test.articles) for predictor in (loaded, result.classifier))
    np.testing.assert_allclose(actual.probabilities, expected.probabilities, atol=1e-5)
    assert actual.labels.tolist() == result.report.predicted_labels

    del registry._SCORER_CLASSES["keywords"]
    with pytest.raises(VerbalizeError, match="“keywords” is not registered"):
        load_predictor(tmp_path / "classifier.zip")
    with pytest.raises(VerbalizeError, match="“keywords” is not registered"):
        save_predictor(result.classifier, tmp_path / "other.zip")


@pytest.mark.parametrize("recipe", ["quick", "finetune"])
def test_labels_do_not_cancel_direct_logits(config, recipe):
    examples = make_keyword_examples(read_examples().articles[:16])
    contradicting = Examples(examples.articles, [(label + 1) % 4 for label in examples.labels])
    scorer = KeywordScorer(KEYWORDS, 100.0)
    result = train_classifier(config, Corpus(contradicting), recipe=recipe, extra_scorers=[scorer])
    assert result.classifier.predict_batch(examples.articles).labels.tolist() == examples.labels
    assert result.report.predicted_labels == examples.labels


def test_scorer_kinds_are_unique(config):
    with pytest.raises(VerbalizeError, match="already registered by MaskedLMScorer"):
        registry.register_scorer(type("Duplicate", (KeywordScorer,), {"kind": "masked_lm"}))
    with pytest.raises(VerbalizeError, match="distinct kinds"):
        train_classifier(config, Corpus(), extra_scorers=[KeywordScorer(KEYWORDS, 0.0)] * 2)
