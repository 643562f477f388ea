"""Label words in the text, definitions and rules, in trained classifiers."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.corpora import make_articles, read_examples, read_unlabelled
from tests.tiny_models import TEST
from verbalize.data.corpus import Corpus, Examples
from verbalize.data.term_matching import TermIndex
from verbalize.evaluation import report as steps
from verbalize.inference.model_card import render_model_card
from verbalize.inference.storage import load_predictor, save_predictor
from verbalize.scorers.class_embeddings import ClassEmbeddingScorer
from verbalize.scorers.lexical import LexicalScorer
from verbalize.services import training
from verbalize.services.explanation import find_highlights
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS
from verbalize.training.lexical_weights import build_lexical_scorer
from verbalize.training.model_context import ModelContext
from verbalize.training.pipeline import train_classifier

LABELLED = read_examples()


def add_word(config, class_index, word, weight=None):
    return config.with_class(class_index, config.classes[class_index].with_added([word]).with_edit(word, weight=weight))


def append_text(articles, suffix):
    return make_articles(article["text"] + suffix for article in articles)


def test_scores_add_in_quadrature_and_discount_a_passing_mention():
    scorer = LexicalScorer(term_weights=[{"tax": 3.0, "budget": 4.0}, {"school": 1.0}], language="en", field="text")
    texts = ["taxes tax", "tax budgets school", "tax" + " word" * 799]
    assert scorer.score_index(TermIndex(texts, "en")).tolist() == [[3, 0], [5, 1], [1.5, 0]]


def test_common_shared_and_disabled_words_count_less(config):
    config = config.with_class(0, config.classes[0].with_added(["zebra", "zebras", "okapi", "lemur", "tapir"]))
    config = add_word(config.with_class(0, config.classes[0].with_edit("tapir", on=False)), 1, "okapis")
    index = TermIndex(["lemur"] * 499 + ["zebra okapi"] + ["none"] * 470, "en")
    scorer = build_lexical_scorer(config, ModelContext(config).word_lists, index, DEFAULT_HYPERPARAMETERS)
    weights = {term: weight / DEFAULT_HYPERPARAMETERS.word_score for term, weight in scorer.term_weights[0].items()}
    expected = {"zebras": 1, "okapi": math.sqrt(0.5), "lemur": math.log(0.5) / math.log(0.1)}
    assert {term: weights[term] for term in expected} == pytest.approx(expected, abs=1e-3)
    assert not {"zebra", "tapir"} & weights.keys()


@pytest.mark.parametrize("recipe", ["quick", "finetune"])
def test_contrary_labels_do_not_cancel_a_heavy_word(config, recipe, tmp_path):
    examples = LABELLED.select_rows(range(0, 32, 2))
    articles = [
        {"text": article["text"] + " Zebras." * (label == 0)}
        for article, label in zip(examples.articles, examples.labels, strict=True)
    ]
    corpus = Corpus(Examples(articles, examples.labels), read_unlabelled(40))
    save_predictor(
        train_classifier(add_word(config, 2, "zebra", 10), corpus, recipe=recipe).classifier, tmp_path / "c.zip"
    )
    predictor, unseen = load_predictor(tmp_path / "c.zip"), read_examples(TEST).articles[:12]
    assert len(set(predictor.predict_batch(unseen).labels)) > 1
    assert set(predictor.predict_batch(append_text(unseen, " ZEBRAS.")).labels) == {2}
    assert [(span.start, span.term) for span in find_highlights(predictor.manifest, {"text": "A zebra"})] == [
        (2, "zebra")
    ]


def test_word_beyond_the_token_limit_counts(config):
    config = replace(add_word(config, 2, "zebra", 20), max_tokens=32, passages=2)
    predictor = train_classifier(config, Corpus(LABELLED), recipe="quick").classifier
    long_articles = make_articles(" ".join([article["text"]] * 6) for article in LABELLED.articles[::4])
    predictions = predictor.predict_batch(append_text(long_articles, " Zebra."))
    assert predictions.is_truncated.all()
    assert set(predictions.labels) == {2} != set(predictor.predict_batch(long_articles).labels)


def test_paper_recipe_has_no_lexical_scorer_and_no_steps(config):
    result = train_classifier(config, Corpus(test=LABELLED), recipe="paper")
    assert [spec.kind for spec in result.classifier.manifest.scorers] == ["masked_lm"]
    assert result.report.get_step_table().empty


@pytest.mark.parametrize("test", [Examples(), read_examples(TEST)], ids=["cross-validation", "test"])
def test_steps_end_in_the_final_model_and_accuracy_includes_the_rules(config, test):
    config = config.with_class(3, replace(config.classes[3].with_rules(include=["the", "a"]), code="07"))
    result = train_classifier(config, Corpus(LABELLED, read_unlabelled(), test), recipe="quick")
    report, table = result.report, result.report.get_step_table()
    assert table["step"].tolist() == [
        *(steps.ENSEMBLE_STEP, steps.DEFINITIONS_STEP, steps.WORDS_STEP),
        *(steps.UNLABELLED_STEP, steps.LABELS_STEP, steps.RULES_STEP),
    ]
    assert report.steps[steps.ENSEMBLE_STEP] == report.predictions[steps.MEAN_LOGIT]
    assert report.steps[steps.RULES_STEP] == report.predicted_labels != report.steps[steps.LABELS_STEP]
    assert {report.predicted_labels[row] for row in TermIndex(report.texts, "en").find_rows("the")} == {3}
    assert table["score"][0] + table["change"].sum() == pytest.approx(report.get_accuracy().value)
    assert result.classifier.manifest.class_codes == ((), (), (), ("07",))


def test_compact_classifier_applies_the_rules(config, tmp_path):
    config = config.with_class(1, config.classes[1].with_rules(include=["zebra"], exclude=["okapi"]))
    corpus = Corpus(LABELLED, read_unlabelled(60))
    teacher = train_classifier(config, corpus, recipe="quick").classifier
    save_predictor(
        training.distil(teacher, corpus, student="static", student_model=config.sentence_model).classifier,
        tmp_path / "s.zip",
    )
    student = load_predictor(tmp_path / "s.zip")
    assert set(student.predict_batch(append_text(LABELLED.articles, " Zebras.")).labels) == {1}
    assert not student.predict_batch(append_text(LABELLED.articles, " Okapi.")).probabilities[:, 1].any()
    assert "These lines do not apply the rules" in render_model_card(student.manifest)


@pytest.mark.parametrize(("task", "language"), [("topic", "en"), ("topic", "zh"), ("entity", "it")])
def test_definition_raises_the_score_of_the_article_that_it_describes(config, task, language):
    articles = [article | {"entity": " ".join(article["text"].split()[:4])} for article in read_unlabelled(24)]
    config = replace(config, task=task, language=language)
    described = config.with_class(2, replace(config.classes[2], description=articles[0][config.sentence_field]))
    before, after = (
        train_classifier(variant, Corpus(unlabelled=articles), recipe="quick").classifier
        for variant in (config, described)
    )
    features = before.encoder.encode_articles(articles[:1])
    scores = [
        model.get_scorer(ClassEmbeddingScorer).score_classes(features["class_embeddings"]) for model in (before, after)
    ]
    assert scores[1][0, 2] > scores[0][0, 2]
    assert not np.allclose(before.compute_logits(features), after.compute_logits(features), atol=0.01)
