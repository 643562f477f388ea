"""Word vectors from a corpus: the truncated SVD of its positive pointwise mutual information (PPMI) matrix."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer

_MAX_WORD_COUNT = 20_000


def write_ppmi_svd_vectors(texts: Sequence[str], path: Path, dimension: int = 100) -> None:
    """Write a vector for each word that occurs in 2 or more `texts`, in GloVe's text format, the most frequent first.

    With C[i, j] the number of texts that contain both word i and another word j,
    PPMI[i, j] = max(0, log(C[i, j] * C.sum() / (C[i].sum() * C[j].sum()))), of shape (words, words).
    """
    vectorizer = CountVectorizer(binary=True, min_df=2, max_features=_MAX_WORD_COUNT, token_pattern=r"[^\W\d_]{2,}")
    occurrences = vectorizer.fit_transform(texts).astype(float)
    matrix = (occurrences.T @ occurrences).tocoo()
    matrix.setdiag(0)
    matrix.eliminate_zeros()
    totals = np.ravel(matrix.sum(1))
    matrix.data = np.log(matrix.data * totals.sum() / (totals[matrix.row] * totals[matrix.col])).clip(min=0)
    vectors = TruncatedSVD(min(dimension, len(totals) - 1), random_state=0).fit_transform(matrix.tocsr())
    table = pd.DataFrame(vectors, index=vectorizer.get_feature_names_out())
    frequency_order = np.argsort(-np.ravel(occurrences.sum(0)), kind="stable")
    table.iloc[frequency_order].to_csv(path, sep=" ", header=False, float_format="%.5f")
