"""The NLI scorer: against Transformers' own pair encoding, in a saved classifier, and on a real model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import verbalize
from tests import tiny_models
from tests.corpora import read_examples, read_unlabelled
from verbalize import VerbalizeError
from verbalize.common.progress import ignore_progress
from verbalize.data.codebook import ClassDefinition
from verbalize.data.corpus import Corpus
from verbalize.encoding.entailment import EntailmentEncoder
from verbalize.inference.storage import load_predictor, save_predictor
from verbalize.services.codebook import add_classes
from verbalize.training.config import ClassifierConfig
from verbalize.training.model_context import ModelContext
from verbalize.training.pipeline import train_classifier


@pytest.fixture(scope="module")
def nli_model(tmp_path_factory):
    return tiny_models.build_nli_model(tmp_path_factory.mktemp("nli"))


def test_log_odds_match_the_model_on_a_tokenized_pair(nli_model):
    texts, hypothesis = ["The bus is late.", "A new school opens in the town next year."], "It is about health."
    inputs = AutoTokenizer.from_pretrained(nli_model)(
        texts, [hypothesis] * 2, padding=True, return_token_type_ids=True, return_tensors="pt"
    )
    probabilities = AutoModelForSequenceClassification.from_pretrained(nli_model)(**inputs).logits.softmax(1)
    encoder = EntailmentEncoder(Path(nli_model), "tiny", 128, cached=False)
    features = encoder.encode_articles([{"text": text, "hypothesis": hypothesis} for text in texts])
    assert_close(features[:, 0], probabilities[:, 2].logit().detach(), atol=1e-4, rtol=0)


def test_model_without_an_entailment_output_is_refused(tiny_model):
    with pytest.raises(VerbalizeError, match="no output “entailment”"):
        EntailmentEncoder(Path(tiny_model()), "tiny", 128)


def test_stance_has_an_nli_model_whose_hypotheses_are_the_definitions():
    classes = [ClassDefinition("For", description="The author supports it."), ClassDefinition("Against the plan")]
    config = ClassifierConfig.from_defaults(classes, task="stance")
    assert config.hypotheses == ("The author supports it.", "This text is against the plan.")
    assert ClassifierConfig.from_defaults(classes).hypotheses == ()
    edited = config.with_class(1, replace(classes[1], description="The author opposes it."))
    assert edited.encoding_key != config.encoding_key


def test_changed_definition_is_encoded_again(config, nli_model, home):
    config, articles = replace(config, nli_model=nli_model), read_unlabelled(3)
    before = ModelContext(config).entailment_scorer
    features = before.encode_articles(articles, ignore_progress)
    after = ModelContext(config.with_class(1, replace(config.classes[1], description="It is about doctors.")))
    assert (before.find_uncached_rows(articles), after.entailment_scorer.find_uncached_rows(articles)) == (
        set(),
        {0, 1, 2},
    )
    is_equal = (after.entailment_scorer.encode_articles(articles, ignore_progress) == features).all(2).all(0)
    assert is_equal.tolist() == [True, False, True, True]


@pytest.mark.parametrize("extra_classes", [[], ["Sport", "Police", "Housing"]])
def test_classifier_with_nli_is_saved_whole(config, nli_model, tmp_path, extra_classes):
    config = replace(add_classes(config, extra_classes), nli_model=nli_model)
    classifier = train_classifier(config, Corpus(read_examples()), recipe="quick").classifier
    save_predictor(classifier, tmp_path / "classifier.zip")
    articles, loaded = read_unlabelled(6), load_predictor(tmp_path / "classifier.zip")
    actual, expected = (predictor.predict_batch(articles).probabilities for predictor in (loaded, classifier))
    np.testing.assert_allclose(actual, expected, atol=1e-4)
    log_odds = loaded.encoder.encode_articles(articles)["nli"][..., 0]
    assert torch.equal((log_odds > -9).sum(1), torch.full((6,), min(5, len(config.classes))))


@pytest.mark.slow
def test_real_model_tells_stances_apart_without_labels(real_models):
    supporting = ["The new tram is the best thing this town has done.", "I fully back the tram. Build it now!"]
    opposing = ["The tram is a waste of money and must be stopped.", "Nobody wants this awful tram."]
    classifier = verbalize.Classifier(classes=["For the tram", "Against the tram"], task="stance", **real_models)
    classifier.fit([], [], unlabelled=supporting + opposing)
    assert classifier.predict(supporting + opposing) == ["For the tram"] * 2 + ["Against the tram"] * 2
