import numpy as np

from benchmarks.drift import simulate_files
from tests.evaluation.test_drift import draw_embeddings

LABELS = np.repeat(range(4), 200)


def test_only_files_with_the_held_out_topic_are_reported():
    metrics = simulate_files(draw_embeddings([200] * 4, 0), LABELS, np.arange(4), 1)
    assert metrics == {"unseen": 1, "unchanged": 0, "grown": 0}
