import numpy as np

from verbalize.services.article_search import find_nearest


def test_nearest_rows_are_ordered_by_cosine():
    embeddings = np.array([[1, 0], [0, 1], [0.6, 0.8]], np.float32)
    assert find_nearest(embeddings, np.array([0, 1]), 5).tolist() == [1, 2, 0]
