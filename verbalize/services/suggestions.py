"""Suggestions for label words, from the live model's articles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit, xlogy

from verbalize.data.labels import to_label_array
from verbalize.data.normalization import get_name_key
from verbalize.scorers.lexical import find_term_strengths
from verbalize.scorers.spec import LEXICAL
from verbalize.services.live_model import LiveModel
from verbalize.training.automatic_words import mine_label_words
from verbalize.training.config import ClassifierConfig
from verbalize.verbalizers.ablation import WordEffect, compute_word_effect
from verbalize.verbalizers.mining import mine_distinctive_words

__all__ = ["WordEffect", "WordRecommender", "WordSuggestion", "apply_suggestions"]

_MAX_SUGGESTIONS = 12


@dataclass(frozen=True)
class WordSuggestion:
    """A word to switch off."""

    class_index: int
    word: str
    reason: str


class WordRecommender:
    def __init__(self, live_model: LiveModel) -> None:
        self._live_model, self._context = live_model, live_model.context

    def compute_effects(self, class_index: int) -> list[WordEffect] | None:
        """Return one effect per word of the class's word list, or None if there are no labels to measure it on."""
        if not (self._live_model.is_usable and self._live_model.labels):
            return None
        weights, words = (
            self._live_model.fitter.lexical_scorer.term_weights[class_index],
            self._context.word_lists[class_index],
        )
        own_words = [word for word in words if word.on and word.origin != "neighbour"]
        # Switching off a class's only word switches off its neighbours too, which is no option.
        return [
            self._compute_effect(class_index, word.word, weights.get(word.word, 0.0) * ([word] != own_words))
            for word in words
        ]

    def suggest_mask_words(self, class_index: int) -> list[str]:
        """Return words that the model predicts at the mask more for this class's articles than for the others."""
        if not (live_model := self._live_model).is_usable:
            return []
        is_member = live_model.estimated_membership[:, [class_index]]
        words = mine_distinctive_words(self._context.model, live_model.mean_states, is_member, 4 * _MAX_SUGGESTIONS)
        return self._select_new_words(class_index, words[0])

    def suggest_typical_words(self, class_index: int) -> list[str]:
        """Return words that occur more in this class's articles than in the others."""
        if not self._live_model.is_usable:
            return []
        lexicon, rows = self._live_model.get_lexicon()
        is_member = self._live_model.estimated_membership[rows, class_index].tolist()
        return self._select_new_words(class_index, lexicon.find_typical_words(is_member, 3 * _MAX_SUGGESTIONS))

    def suggest_petal_words(self, class_index: int) -> list[str]:
        """Return PETAL's words, mined from the labelled articles."""
        examples = self._live_model.get_examples(self._live_model.labels)
        words = mine_label_words(self._context, examples, 3 * _MAX_SUGGESTIONS)[class_index]
        return self._select_new_words(class_index, words)

    def find_typos(self, class_index: int) -> dict[str, str]:
        """Map each of the analyst's words that is in no article to a similar spelling that has fewer tokens."""
        definition, (lexicon, _) = self._context.config.classes[class_index], self._live_model.get_lexicon()

        def count_tokens(word: str) -> int:
            return len(self._context.model.vocabulary.encode(" " + word))

        return {
            word: spelling
            for word in (*definition.core, *definition.added)
            if count_tokens(word) > 1 and not self._live_model.term_index.count_articles(word)
            for spelling in lexicon.find_similar_spellings(word)[:1]
            if count_tokens(spelling) < count_tokens(word)
        }

    def suggest_changes(self) -> list[WordSuggestion]:
        """Return the harmful words, except core words, whose neighbours would be switched off with them.

        No addition is suggested: words mined from labels or predictions lowered held-out accuracy as often as not.
        """
        config = self._context.config
        names = config.names
        return [
            WordSuggestion(
                class_index,
                word.word,
                f"Gets {effect.harmed_count} of your labelled articles wrong, and corrects {effect.helped_count}"
                + f". It takes articles from {names[effect.closest_class]}" * (not config.multi_label),
            )
            for class_index, words in enumerate(self._context.word_lists)
            for word, effect in zip(words, self.compute_effects(class_index) or (), strict=False)
            if effect.rating == "hurts" and word.origin != "core"
        ]

    def _compute_effect(self, class_index: int, term: str, weight: float) -> WordEffect:
        """Measure what `term` adds in the lexical scorer, with the rest of the fit unchanged."""
        live_model = self._live_model
        rows, strengths = find_term_strengths(live_model.term_index, term)
        rows, strengths = (array[rows < len(live_model.labels)] for array in (rows, strengths))
        if not (weight and len(rows)):
            return WordEffect(0, 0, class_index)
        scores = live_model.fitter.lexical_scores.numpy()[rows, class_index]
        scores_without = np.sqrt(np.maximum(0, scores**2 - (weight * strengths) ** 2))
        word_logits = float(live_model.head_fit.head.gains[LEXICAL][class_index]) * (scores - scores_without)
        predictions = live_model.predict_rows()
        probabilities, objective = predictions.probabilities[rows], predictions.objective
        logits = logit(probabilities) if live_model.config.multi_label else xlogy(1, probabilities)
        logits[:, class_index] -= word_logits
        without_word = objective.select_labels(objective.compute_probabilities(logits))
        labels = to_label_array(live_model.labels[row] for row in rows)
        return compute_word_effect(labels, predictions.classes[rows], without_word, class_index)

    def _select_new_words(self, class_index: int, words: list[str]) -> list[str]:
        """Keep the first spelling of each word that is not in the class's word list."""
        listed_keys = {get_name_key(word.word) for word in self._context.word_lists[class_index]}
        spellings: dict[str, str] = {}
        for word in words:
            spellings.setdefault(get_name_key(word), word)
        return [word for key, word in spellings.items() if key not in listed_keys][:_MAX_SUGGESTIONS]


def apply_suggestions(config: ClassifierConfig, suggestions: Iterable[WordSuggestion]) -> ClassifierConfig:
    classes = list(config.classes)
    for suggestion in suggestions:
        classes[suggestion.class_index] = classes[suggestion.class_index].with_edit(suggestion.word, on=False)
    return replace(config, classes=tuple(classes))
