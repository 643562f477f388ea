"""Explaining one prediction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from verbalize.common.errors import VerbalizeError
from verbalize.data.corpus import Examples
from verbalize.encoding.templates import Article
from verbalize.inference.explanation import rank_label_words, rank_passages
from verbalize.inference.full import FullPredictor
from verbalize.inference.highlights import Highlight, TermMatcher
from verbalize.inference.manifest import Manifest
from verbalize.inference.predictor import Predictor
from verbalize.inference.rules import Rule
from verbalize.scorers.masked_lm import MaskedLMScorer
from verbalize.scorers.spec import LEXICAL, MASKED_LM
from verbalize.services.live_model import LiveModel
from verbalize.training.config import ClassifierConfig
from verbalize.training.nearest_examples import find_nearest_examples

__all__ = [
    "Explanation",
    "Highlight",
    "Rule",
    "explain_article",
    "explain_live_article",
    "find_highlights",
    "find_live_highlights",
]


@dataclass(frozen=True)
class Explanation:
    words: dict[str, float]
    """The class's label words whose logits are above average on the article, highest first. Empty for a student."""
    passages: dict[str, float]
    """The class's probability for each passage classified alone, in descending order."""
    examples: Examples
    """The most similar labelled articles."""
    highlights: list[Highlight]
    """The label words and rules of all classes that are in the text."""
    rules: list[Rule]
    """The rules that match, of all classes."""


def explain_article(
    predictor: Predictor, config: ClassifierConfig, labelled: Examples, article: Article, class_index: int
) -> Explanation:
    """Collect the evidence for `class_index`. `config` and `labelled` are those that `predictor` was trained with."""
    try:
        examples = find_nearest_examples(config, labelled, article)
    except VerbalizeError:  # The sentence model was deleted; the predictor has its own copy, but no feature cache.
        examples = Examples()
    manifest, words = predictor.manifest, {}
    if isinstance(predictor, FullPredictor):
        features = predictor.encoder.encode_articles([article])[MASKED_LM]
        label_words = [word for word, _ in manifest.words[manifest.classes[class_index]]]
        words = rank_label_words(predictor.get_scorer(MaskedLMScorer), predictor.head, features, label_words)
    passages = rank_passages(lambda articles: predictor.predict_batch(articles).probabilities, article, class_index)
    matcher = _build_term_matcher(manifest)
    return Explanation(
        words, passages, examples, matcher.find_highlights(article, class_index), matcher.find_matching_rules(article)
    )


def explain_live_article(
    live_model: LiveModel, article: Article, class_index: int, *, with_passages: bool = True
) -> Explanation:
    """Collect the live model's evidence, for any article. Ranking its passages costs a forward pass for each."""
    context, matcher = live_model.context, live_model.term_matcher
    features = context.training_encoder.encode_articles([article])[MASKED_LM]
    label_words = [word.word for word in context.word_lists[class_index] if word.on]

    def predict_passages(passages: Sequence[Article]) -> np.ndarray:
        return live_model.predict_features(passages, context.training_encoder.without_cache().encode_articles(passages))

    others = [row for row in live_model.labels if live_model.articles[row] != article]
    return Explanation(
        rank_label_words(context.masked_lm_scorer, live_model.head_fit.head, features, label_words),
        rank_passages(predict_passages, article, class_index) if with_passages else {},
        find_nearest_examples(live_model.config, live_model.get_examples(others), article),
        matcher.find_highlights(article, class_index),
        matcher.find_matching_rules(article),
    )


def find_highlights(manifest: Manifest, article: Article) -> list[Highlight]:
    """Return the spans that a trained classifier matches. One without a lexical scorer matches only its rules."""
    return _build_term_matcher(manifest).find_highlights(article)


def find_live_highlights(live_model: LiveModel, article: Article) -> list[Highlight]:
    return live_model.term_matcher.find_highlights(article)


def _build_term_matcher(manifest: Manifest) -> TermMatcher:
    settings = {spec.kind: spec.settings for spec in manifest.scorers}
    term_weights = settings[LEXICAL]["terms"] if LEXICAL in settings else []
    return TermMatcher(term_weights, manifest.rules, manifest.task, manifest.language)
