"""The live model's predictions, changes, word usage and rules."""

from dataclasses import replace

import numpy as np
import pytest

from tests.corpora import read_examples, read_unlabelled
from tests.services.test_live_model import CORPUS, LABELLED, build_live_model
from verbalize.data.codebook import ClassDefinition
from verbalize.data.corpus import Corpus
from verbalize.scorers.article_encoder import ArticleEncoder
from verbalize.scorers.objective import SINGLE_LABEL
from verbalize.services.explanation import explain_live_article
from verbalize.services.live_fitting import LiveFitter
from verbalize.services.live_model import LiveModel, encode_into_cache
from verbalize.services.live_predictions import LivePredictions
from verbalize.training.config import ClassifierConfig
from verbalize.training.pipeline import train_classifier


def make_predictions(probabilities, class_ids):
    config = ClassifierConfig.from_defaults(ClassDefinition(ids[0], ids=ids) for ids in class_ids)
    return LivePredictions(np.array(probabilities), SINGLE_LABEL, np.log(probabilities), config)


def test_changes_follow_class_ids_through_a_merge_and_a_deletion():
    previous = make_predictions(0.1 + 0.6 * np.eye(4), [("a",), ("b",), ("c",), ("d",)])
    current = make_predictions([[0.2, 0.8], [0.6, 0.4], [0.9, 0.1], [0.7, 0.3]], [("c",), ("a", "b")])
    assert current.find_previous_classes(previous).tolist() == [1, 1, 0, -1]
    changes = [tuple(vars(change).values()) for change in current.compare_with(previous)]
    assert changes == [(1, 3, [3, 1], []), (2, 1, [], [1])]


def test_overlaps_hold_the_close_calls():
    rows = [[0.5, 0.4, 0.1], [0.9, 0.05, 0.05], [0.1, 0.4, 0.5], [0.3, 0.6, 0.1]]
    overlaps = make_predictions(rows, [("a",), ("b",), ("c",)]).find_overlaps()
    assert [(overlap.first, overlap.second, overlap.rows) for overlap in overlaps] == [(0, 1, [0, 3]), (1, 2, [2])]


def test_classes_equal_those_of_train_inside_and_beyond_the_sample(config, monkeypatch):
    monkeypatch.setenv("VERBALIZE_PRECISION", "full")
    monkeypatch.setattr("verbalize.data.corpus.MAX_SAMPLE_ROWS", 160)
    config = replace(config, max_tokens=101)  # A separate feature store, at this precision.
    config = config.with_class(
        0, config.classes[0].with_added(["council"]).with_rules(include=["bus"], exclude=["school"])
    )
    corpus = Corpus(LABELLED, read_unlabelled())
    encode_into_cache(config, corpus.unlabelled)
    live_model = build_live_model(config, corpus)
    assert (live_model.encoded_count, len(live_model.articles)) == (192, 32 + len(corpus.unlabelled))
    expected = train_classifier(config, corpus, recipe="quick").classifier.predict_batch(corpus.unlabelled).labels
    assert live_model.predict_rows().classes[32:].tolist() == expected.tolist()
    assert live_model.classify_articles(corpus.unlabelled)[0].classes.tolist() == expected.tolist()


def test_labelled_rows_are_held_out(config):
    # The tiny model is random, so only a fit that saw a row's label would get most rows right.
    labels = np.random.default_rng(0).permutation(LABELLED.labels).tolist()
    live_model = build_live_model(config, Corpus(replace(LABELLED, labels=labels), CORPUS.unlabelled))
    assert live_model.compute_score(live_model.predict_rows().classes).value < 0.5


def test_word_edit_costs_one_fit_and_a_rule_edit_none(config, monkeypatch):
    before = build_live_model(config).predict_rows()
    monkeypatch.delattr(ArticleEncoder, "encode_articles")
    fit_head, fitted = LiveFitter.fit_head, []
    monkeypatch.setattr(LiveFitter, "fit_head", lambda self, *args: fitted.append(self) or fit_head(self, *args))
    edited_config = config.with_class(2, config.classes[2].with_added(["bus"]).with_edit("bus", weight=20))
    edited = LiveModel(edited_config, CORPUS)
    rows = edited.term_index.find_rows("bus")
    assert set(edited.predict_rows().classes[rows]) == {2} != set(before.classes[rows])
    assert edited.predict_rows(config).classes.tolist() == before.classes.tolist()
    LiveModel(edited_config.with_class(0, config.classes[0].with_rules(include=["bus"])), CORPUS).predict_rows()
    assert len(fitted) == 1


def test_definition_edit_reuses_the_features_of_short_articles(config, monkeypatch):
    before = build_live_model(config).predict_rows()
    monkeypatch.delattr(ArticleEncoder, "encode_articles")
    edited = config.with_class(0, replace(config.classes[0], description="Buses, trains and roads."))
    assert not np.allclose(LiveModel(edited, CORPUS).predict_rows().probabilities, before.probabilities)


def test_rules_report_matches_and_conflicts(config):
    texts = ["zebra", "zebra okapi", "zebra lemur", "lemur", "okapi", "none", "other", "more"]
    examples = replace(read_examples(), articles=[{"text": text} for text in texts], labels=[0, 1, 0, 0, 1, 2, 3, 3])
    config = config.with_class(0, config.classes[0].with_rules(include=["zebras"], exclude=["lemur"]))
    config = config.with_class(1, config.classes[1].with_rules(include=["okapi"]))
    live_model = build_live_model(config, Corpus(examples))
    include, exclude = live_model.describe_rules(0)
    assert (include.rows, include.rule_conflict_rows, include.conflicting_classes) == ([0, 1, 2], [1, 2], [0, 1])
    assert (include.label_conflict_rows, exclude.label_conflict_rows, exclude.rule_conflict_rows) == ([1], [2, 3], [2])
    classes = live_model.predict_rows().classes
    assert (classes[0], classes[4], 0 in classes[2:4]) == (0, 1, False)
    usage = live_model.describe_word("okapis", 1)
    assert (usage.article_count, usage.example.text) == (2, "okapi")

    explanation = explain_live_article(live_model, {"text": "A new zebra. It is here."}, 0)
    assert [(span.start, span.end, span.kind) for span in explanation.highlights if span.kind != "word"] == [
        (6, 11, "include")
    ]
    assert explanation.passages["A new zebra."] == 1


def test_uncached_articles_get_no_prediction_and_no_embedding(config):
    live_model, cached, uncached = build_live_model(config), {"text": "Only in the cache"}, {"text": "Never encoded"}
    classified, embeddings = live_model.classify_articles([cached])
    articles = [cached, uncached, live_model.articles[40]]
    predictions = live_model.predict_articles(articles)
    assert predictions.classes.tolist() == [classified.classes[0], -1, live_model.predict_rows().classes[40]]
    indices, vectors = live_model.get_embeddings(articles)
    assert indices == [0, 2]
    assert vectors[0] == pytest.approx(embeddings[0])
    assert vectors[1] @ live_model.embed_query(articles[2]["text"]) == pytest.approx(1, abs=0.01)
