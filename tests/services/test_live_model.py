"""The live model, word suggestions and explanations."""

from dataclasses import replace

import numpy as np
import pytest

from tests import tiny_models
from tests.corpora import read_examples, read_unlabelled
from verbalize.data.corpus import Corpus, Examples, get_article_key
from verbalize.scorers.article_encoder import ArticleEncoder
from verbalize.services.codebook import add_classes
from verbalize.services.explanation import explain_article
from verbalize.services.live_model import LiveModel, encode_into_cache, list_training_articles
from verbalize.services.suggestions import WordRecommender, apply_suggestions
from verbalize.training.pipeline import train_classifier
from verbalize.verbalizers.ablation import WordEffect

LABELLED = read_examples()
CORPUS = Corpus(LABELLED, read_unlabelled(40))


def build_live_model(config, corpus=CORPUS):
    encode_into_cache(config, list_training_articles(config, corpus))
    return LiveModel(config, corpus)


def add_active_label(corpus, article, label):
    return replace(
        corpus,
        labelled=Examples([*corpus.labelled.articles, article], [*corpus.labelled.labels, label]),
        unlabelled=[other for other in corpus.unlabelled if other != article],
        actively_sampled=corpus.actively_sampled | {len(corpus.labelled)},
    )


@pytest.fixture(scope="module")
def real_config(config, real_models):
    classes = tuple(replace(definition, core={}) for definition in config.classes)
    return add_classes(replace(config, classes=classes, **real_models))


def test_articles_grow_with_the_cache(config, home):
    articles, steps = list_training_articles(config, CORPUS), []
    empty = LiveModel(config, CORPUS)
    assert (empty.articles, empty.total_count, empty.is_usable) == ([], 72, False)
    assert (empty.select_query(), empty.find_label_issues(), WordRecommender(empty).suggest_changes()) == (None, [], [])
    assert encode_into_cache(config, articles[:10], steps.append) == steps[-1].done == 10
    assert LiveModel(config, CORPUS, load_cached=False).articles == []
    assert LiveModel(config, CORPUS).labels == dict(enumerate(LABELLED.labels[:10]))
    assert build_live_model(config).articles == articles


def test_probabilities_match_the_quick_recipe(config, monkeypatch):
    monkeypatch.setenv("VERBALIZE_PRECISION", "full")
    config = replace(config, max_tokens=100)  # A separate feature store, at this precision.
    build_live_model(config)
    corpus = add_active_label(CORPUS, CORPUS.unlabelled[20], 2)
    live_model, articles = LiveModel(config, corpus), corpus.unlabelled
    actual = live_model.predict_articles(articles).probabilities
    expected = train_classifier(config, corpus, recipe="quick").classifier.predict_batch(articles).probabilities
    np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_labelling_reuses_features_and_the_matrix_inverse(config, home, monkeypatch):
    monkeypatch.setattr("verbalize.data.corpus.MAX_SAMPLE_ROWS", 160)
    corpus = Corpus(LABELLED, read_unlabelled())
    query = build_live_model(config, corpus).select_query()
    assert query in corpus.unlabelled_sample

    encode_articles, loaded = ArticleEncoder.encode_articles, []
    labelled_corpus = add_active_label(corpus, query, 0)
    encode_into_cache(config, labelled_corpus.unlabelled_sample[-1:])
    monkeypatch.setattr(
        ArticleEncoder,
        "encode_articles",
        lambda self, articles: loaded.extend(articles) or encode_articles(self, articles),
    )
    monkeypatch.delattr("verbalize.training.feature_space.Ridge")
    live_model = LiveModel(config, labelled_corpus)
    assert loaded == [corpus.unlabelled[160]]
    assert (len(live_model.articles), live_model.articles[32], live_model.labels[32]) == (193, query, 0)
    assert live_model.select_query() in labelled_corpus.unlabelled_sample
    assert len(live_model.estimated_membership) == 193


def test_excluded_articles_are_not_queried(config):
    live_model, keys = build_live_model(config), [get_article_key(article) for article in CORPUS.unlabelled]
    assert live_model.select_query(keys[1:]) == CORPUS.unlabelled[0]
    assert live_model.select_query(keys) is None


def test_actively_sampled_rows_are_not_scored(config):
    live_model = build_live_model(config, replace(CORPUS, actively_sampled=frozenset(range(12))))
    accuracy = live_model.compute_score(np.array([-1] * 14 + LABELLED.labels[14:]))
    assert (accuracy.value, accuracy.row_count) == (0.9, 20)
    live_model = build_live_model(config, replace(CORPUS, actively_sampled=frozenset(range(32))))
    assert live_model.compute_score(live_model.predict_rows().classes) is None


def test_actively_sampled_rows_do_not_set_the_priors(config):
    corpus = replace(CORPUS, labelled=Examples(LABELLED.articles, [0] * 26 + [1, 2, 3] * 2))
    corpora = (corpus, replace(corpus, actively_sampled=frozenset(range(32))))
    random_prior, active_prior = (build_live_model(config, corpus).head_fit.priors[0] for corpus in corpora)
    assert active_prior < 0.5 < random_prior


def test_typical_words_follow_the_labels_in_any_row_order(config):
    pairs = zip(LABELLED.articles, LABELLED.labels, strict=True)
    examples = replace(
        LABELLED, articles=[{"text": article["text"] + " zebra" * (label == 2)} for article, label in pairs]
    )
    for ordered in (examples, examples.select_rows(reversed(range(len(examples))))):
        assert WordRecommender(build_live_model(config, Corpus(ordered))).suggest_typical_words(2)[0] == "zebra"


@pytest.mark.slow
def test_wrong_label_outside_the_fit_is_an_issue(real_config, monkeypatch):
    monkeypatch.setattr("verbalize.services.live_model._MAX_FIT_LABELS", 16)
    row = min(set(range(32)) - set(build_live_model(real_config, Corpus(LABELLED)).fit_rows))
    labels = [(label + (index == row)) % 4 for index, label in enumerate(LABELLED.labels)]
    issues = LiveModel(real_config, Corpus(replace(LABELLED, labels=labels))).find_label_issues()
    expected = (LABELLED.articles[row], labels[row], LABELLED.labels[row])
    assert expected in [(issue.article, issue.label, issue.predicted) for issue in issues[:2]]


@pytest.mark.slow
def test_recommender_finds_class_words_and_typos(real_config):
    health = tiny_models.CLASSES.index("Health")
    live_model = build_live_model(real_config.with_class(health, real_config.classes[health].with_added(["hospitol"])))
    recommender, words = WordRecommender(live_model), [word.word for word in live_model.context.word_lists[health]]
    assert recommender.find_typos(health) == {"hospitol": "hospital"}
    health_words = {"cancer", "diabetes", "doctors", "hospital", "hospitals", "medicine", "patients", "surgery"}
    for suggest in (recommender.suggest_mask_words, recommender.suggest_petal_words):
        assert health_words & set(map(str.lower, suggest(health)))
        assert not set(suggest(health)) & set(words)


def test_word_is_harmful_only_on_the_evidence_of_labels(config):
    articles = [
        {"text": article["text"] + " zebra okapi" * (label == 2)}
        for article, label in zip(LABELLED.articles, LABELLED.labels, strict=True)
    ]
    config = config.with_class(2, config.classes[2].with_added(["okapi"]).with_edit("okapi", weight=8))
    config = config.with_class(0, config.classes[0].with_added(["zebra"]).with_edit("zebra", weight=30))
    live_model = build_live_model(config, Corpus(replace(LABELLED, articles=articles)))
    recommender, words = WordRecommender(live_model), [word.word for word in live_model.context.word_lists[0]]
    effects = dict(zip(words, recommender.compute_effects(0), strict=True))
    assert {word: effect for word, effect in effects.items() if effect.rating == "hurts"} == {
        "zebra": WordEffect(0, 8, 2)
    }
    corrected = apply_suggestions(config, recommender.suggest_changes())
    assert corrected.classes[0].get_edit("zebra").on is False
    assert WordRecommender(build_live_model(config, Corpus(unlabelled=articles))).compute_effects(0) is None


@pytest.mark.slow
def test_explanation_ranks_relevant_evidence_first(real_config):
    predictor = train_classifier(real_config, Corpus(LABELLED), recipe="quick").classifier
    health, passage = tiny_models.CLASSES.index("Health"), "Doctors at the hospital treated many patients for flu."
    article = {"text": f"It was a quiet Monday. {passage}"}
    explanation = explain_article(predictor, real_config, LABELLED, article, health)
    assert next(iter(explanation.passages)) == passage
    assert explanation.examples.labels == [health] * 3
    assert explanation.words
    assert explanation.words.keys() <= dict(predictor.manifest.words["Health"]).keys()
    without_model = replace(real_config, sentence_model="adapted:deleted")
    assert not explain_article(predictor, without_model, LABELLED, article, health).examples
