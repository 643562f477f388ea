"""Searching articles by meaning, and clustering them into themes, from their sentence embeddings."""

import numpy as np

from verbalize.data.themes import MIN_THEME_ARTICLES, Theme, find_themes
from verbalize.verbalizers.neighbours import import_faiss

__all__ = ["MIN_THEME_ARTICLES", "Theme", "find_nearest", "find_themes"]


def find_nearest(embeddings: np.ndarray, query: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` unit `embeddings` with the highest cosine to `query`, highest first."""
    faiss = import_faiss()
    queries = np.ascontiguousarray(query[None], np.float32)
    return faiss.knn(queries, embeddings, min(count, len(embeddings)), faiss.METRIC_INNER_PRODUCT)[1][0]
