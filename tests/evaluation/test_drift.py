"""Drift on synthetic embeddings: noisy copies of one centre for each topic."""

import numpy as np
import pytest

from verbalize.evaluation.drift import detect_drift, normalize_embeddings, select_distinct_rows

CENTRES = np.random.default_rng(0).normal(size=(6, 64))


def draw_embeddings(counts, seed):
    topics = np.repeat(range(len(counts)), counts)
    return normalize_embeddings(CENTRES[topics] + 1.5 * np.random.default_rng(seed).normal(size=(len(topics), 64)))


REFERENCE = draw_embeddings([150, 150, 100, 60, 40], 1)


def test_an_unseen_topic_is_drift_and_its_rows_are_unfamiliar():
    test = detect_drift(REFERENCE, draw_embeddings([48, 48, 32, 20, 12, 40], 2))
    assert test.has_drifted
    assert np.count_nonzero(test.unfamiliar_rows >= 160) >= 30
    assert np.count_nonzero(test.unfamiliar_rows < 160) <= 3


@pytest.mark.parametrize("counts", [[60, 60, 40, 24, 16], [10, 10, 20, 60, 100], [0, 0, 0, 0, 200], [9, 9, 6, 4, 2]])
def test_known_topics_in_any_proportions_are_not_drift(counts):
    assert not detect_drift(REFERENCE, draw_embeddings(counts, 3)).has_drifted


def test_the_reference_itself_is_not_drift():
    assert not detect_drift(REFERENCE, REFERENCE[::2]).has_drifted


def test_near_duplicates_and_empty_embeddings_are_left_out():
    embeddings = np.concatenate([REFERENCE[::10], REFERENCE[:1] + 0.001, np.zeros((1, 64))])
    assert select_distinct_rows(embeddings).tolist() == list(range(50))
