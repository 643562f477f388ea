import numpy as np
import pytest

from verbalize.verbalizers.ablation import WordEffect, compute_word_effect


def test_effect_counts_only_the_predictions_that_the_word_decides():
    logits = np.array([[0, 1, 0], [0, 0, 1], [0, 0, 1], [0, 1, 0], [0, 9, 0], [1, 0, 0], [0, 1, 0]], float)
    labels = np.array([0, 2, 2, 1, 1, 0, 2])
    assert compute_word_effect(labels, (logits + 2 * np.eye(3)[0]).argmax(1), logits.argmax(1), 0) == WordEffect(
        1, 3, closest_class=2
    )


@pytest.mark.parametrize(
    ("helped_count", "harmed_count", "expected"),
    [
        (0, 0, "little effect"),
        (0, 2, "little effect"),
        (0, 3, "hurts"),
        (1, 4, "little effect"),
        (1, 5, "hurts"),
        (3, 0, "helps"),
    ],
)
def test_rating_needs_a_significant_sign_test(helped_count, harmed_count, expected):
    assert WordEffect(helped_count, harmed_count, 0).rating == expected
