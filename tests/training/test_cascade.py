import random
from dataclasses import replace

import numpy as np
import pytest

from tests.corpora import make_articles
from verbalize.data.corpus import Corpus, Examples
from verbalize.encoding import precision
from verbalize.encoding.encoders import MaskEncoder
from verbalize.evaluation.report import CASCADE_STEP, LABELS_STEP
from verbalize.inference.predictor import compute_logit_margins
from verbalize.inference.storage import load_predictor, save_predictor
from verbalize.services import training
from verbalize.training import model_context

TOPIC_WORDS = [
    ["bus", "road", "train", "station", "traffic"],
    ["hospital", "doctor", "patients", "clinic", "nurses"],
    ["school", "pupils", "teachers", "college", "students"],
    ["river", "trees", "waste", "air", "water"],
]
COMMON_WORDS = ["new", "town", "council", "year", "week", "people", "plan", "more", "first", "after", "two", "old"]


def make_examples(row_count, seed, word_count=12, topic_share=0.7):
    generator = random.Random(seed)
    labels = [generator.randrange(len(TOPIC_WORDS)) for _ in range(row_count)]

    def make_word(label):
        return generator.choice(TOPIC_WORDS[label] if generator.random() < topic_share else COMMON_WORDS)

    return Examples(make_articles(" ".join(make_word(label) for _ in range(word_count)) for label in labels), labels)


CORPUS = Corpus(make_examples(120, 0), make_examples(250, 1).articles, make_examples(60, 2))
NEW_ARTICLES = [*make_examples(80, 3).articles, *make_examples(20, 4, topic_share=0.1).articles]


@pytest.fixture(scope="module")
def result(config, tiny_model):
    config = config.with_class(1, config.classes[1].with_rules(include=["zebra"], exclude=["okapi"]))
    config = config.with_class(2, replace(config.classes[2], core={**config.classes[2].core, "walrus": 30}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model_context, "get_word_model", lambda name: tiny_model("xlm-roberta"))
        return training.train(config.with_token_neighbours(), CORPUS, recipe="quick")


@pytest.fixture(scope="module")
def predictor(result, tmp_path_factory):
    save_predictor(result.classifier, path := tmp_path_factory.mktemp("cascade") / "classifier.zip")
    return load_predictor(path)


@pytest.fixture
def masked_texts(monkeypatch):
    """The texts that the masked model reads."""
    texts, build_prompts = [], MaskEncoder.build_prompts

    def record_texts(encoder, articles):
        texts.extend(article["text"] for article in articles)
        return build_prompts(encoder, articles)

    monkeypatch.setattr(MaskEncoder, "build_prompts", record_texts)
    return texts


def test_clear_articles_get_the_full_models_class_without_the_masked_model(predictor, masked_texts):
    assert [stage.kind for stage in predictor.manifest.cascade.stages] == ["tokens", "small", "sentence"]
    labels = predictor.predict_batch(NEW_ARTICLES[:80]).labels
    assert len(masked_texts) < 20
    assert (labels == replace(predictor, cascade=None).predict_batch(NEW_ARTICLES[:80]).labels).mean() >= 0.95


def test_report_has_the_stored_cascades_own_predictions(result, predictor):
    predictions = predictor.predict_batch(CORPUS.test.articles)
    assert result.report.predicted_labels == result.report.steps[CASCADE_STEP] == predictions.labels.tolist()
    np.testing.assert_allclose(result.report.confidence, predictions.confidence, atol=2e-4)


def test_drift_is_checked_with_the_small_model_alone(predictor, masked_texts):
    embeddings = predictor.embed_articles(CORPUS.unlabelled[:20])
    expected = predictor.cascade.small_encoder.encode_articles(CORPUS.unlabelled[:20]).numpy()
    np.testing.assert_allclose(embeddings, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-5)
    assert np.median((embeddings @ predictor.profile.get_unit_embeddings().T).max(1)) > 0.999
    assert not masked_texts


def test_prediction_does_not_depend_on_the_batch(predictor):
    expected = predictor.predict_batch(NEW_ARTICLES).probabilities[70:]
    actual = [predictor.predict_batch([article]).probabilities[0] for article in NEW_ARTICLES[70:]]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize(("word", "expected"), [("zebra", {1}), ("walrus", {2}), ("okapi", {0, 2, 3})])
def test_rules_and_heavy_label_words_decide_at_every_stage(predictor, word, expected):
    articles = make_articles(f"{article['text']} {word}" for article in NEW_ARTICLES)
    assert set(predictor.predict_batch(articles).labels) == expected


def test_article_longer_than_the_training_articles_gets_the_full_models_probabilities(predictor):
    articles = make_examples(3, 5, word_count=400).articles
    expected = replace(predictor, cascade=None).predict_batch(articles).probabilities
    np.testing.assert_allclose(predictor.predict_batch(articles).probabilities, expected, atol=1e-5)


def test_near_ties_in_bfloat16_are_computed_again_in_float32(result, tmp_path, monkeypatch):
    spec = result.classifier.manifest.cascade
    stages = tuple(replace(stage, min_margin=1e6) for stage in spec.stages)
    monkeypatch.setattr(precision, "_has_bfloat16_hardware", lambda device: True)  # Autocast is then emulated.
    save_predictor(result.classifier, tmp_path / "classifier.zip")
    predictor = load_predictor(tmp_path / "classifier.zip")
    expected = replace(predictor, cascade=None).predict_batch(NEW_ARTICLES[70:]).probabilities
    margins = compute_logit_margins(predictor.manifest, np.log(expected))
    tie_margin = np.median(margins)
    predictor.manifest = replace(predictor.manifest, cascade=replace(spec, stages=stages, tie_margin=tie_margin))
    errors = np.abs(np.log(predictor.predict_batch(NEW_ARTICLES[70:]).probabilities / expected)).max(1)
    assert errors[margins < 0.8 * tie_margin].max() < 1e-4 < errors[margins > 1.2 * tie_margin].min()


def test_cross_validation_does_not_leak_a_rows_label_through_the_stages(config):
    labelled = make_examples(200, 0)
    noisy_labels = [(label + (row % 4 == 0)) % 4 for row, label in enumerate(labelled.labels)]
    corpus = Corpus(Examples(labelled.articles, noisy_labels), CORPUS.unlabelled)
    report = training.train(config, corpus, recipe="quick").report
    correct_counts = [np.equal(report.steps[step], noisy_labels)[::4].sum() for step in (LABELS_STEP, CASCADE_STEP)]
    assert correct_counts[1] <= correct_counts[0] + 2


def test_later_passages_of_a_clear_article_are_not_encoded(config, masked_texts):
    corpus = Corpus(make_examples(80, 0, word_count=40), make_examples(240, 1, word_count=40).articles)
    predictor = training.train(replace(config, max_tokens=16), corpus, recipe="quick").classifier.without_cache()
    spec = predictor.manifest.cascade
    stages = tuple(replace(stage, min_margin=0 if stage.kind == "passages" else 1e6) for stage in spec.stages)
    predictor.manifest = replace(predictor.manifest, cascade=replace(spec, stages=stages))
    examples = make_examples(20, 2, word_count=40)
    masked_texts.clear()
    assert np.equal(predictor.predict_batch(examples.articles).labels, examples.labels).mean() >= 0.9
    assert len(masked_texts) == len(examples)


@pytest.mark.parametrize(("corpus", "cascade"), [(CORPUS, False), (Corpus(CORPUS.labelled), True)])
def test_no_cascade_when_turned_off_or_with_few_articles(config, corpus, cascade):
    predictor = training.train(config, corpus, recipe="quick", cascade=cascade).classifier
    assert (predictor.manifest.cascade, predictor.cascade) == (None, None)
