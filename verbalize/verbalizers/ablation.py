"""The effect of a label word on held-out labelled articles, and whether it is statistically supported.

Only labels are evidence. The model's own predictions would call a word harmful whenever it corrects the model.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import betainc

from verbalize.data.labels import count_classes, has_label_sets

_MIN_POSTERIOR_PROBABILITY = 0.9


@dataclass(frozen=True)
class WordEffect:
    helped_count: int
    """The labelled articles that are classified correctly with the word, and wrongly without it."""
    harmed_count: int
    """The reverse."""
    closest_class: int
    """The most frequent label of the harmed articles, or the word's own class if there are none."""

    @property
    def rating(self) -> Literal["helps", "hurts", "little effect"]:
        """The result of a Bayesian sign test under a uniform prior. Counts of 3 to 0 or 5 to 1 are significant."""
        harm_probability = betainc(self.helped_count + 1, self.harmed_count + 1, 0.5)
        if max(harm_probability, 1 - harm_probability) < _MIN_POSTERIOR_PROBABILITY:
            return "little effect"
        return "hurts" if harm_probability > 0.5 else "helps"


def compute_word_effect(
    labels: np.ndarray, with_word: np.ndarray, without_word: np.ndarray, class_index: int
) -> WordEffect:
    """Compare held-out predictions with and without a word. A label set is judged on the word's class alone."""

    def mark_correct_rows(predicted: np.ndarray) -> np.ndarray:
        if not has_label_sets(labels):
            return predicted == labels
        return np.array([(class_index in a) == (class_index in b) for a, b in zip(predicted, labels, strict=True)])

    was_correct, is_correct = mark_correct_rows(without_word), mark_correct_rows(with_word)
    harmed_labels = labels[was_correct & ~is_correct].tolist()
    [(closest_class, _)] = count_classes(sorted(harmed_labels)).most_common(1) or [(class_index, 0)]
    return WordEffect(int((is_correct & ~was_correct).sum()), len(harmed_labels), closest_class)
