"""Detecting topics that a reference sample lacks, from embeddings alone.

A row of a new topic is far from the reference, and close to other rows of its file. With both sets pooled:

    excess  = normal score of the leave-one-out kernel ridge prediction that the row is from the file
    novelty = z-score of the cosine distance to the row's 3 nearest reference rows
    score   = excess + novelty / 2
    weight  = max(0, log(0.03 / p)), where p is the share of reference rows with a higher score

Without drift p is uniform, so the mean weight is 0.03. A known class that has grown raises it too, but raises the
scores of that class's reference rows as well. So only a row that outscores its reference neighbours is unfamiliar.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

MAX_REFERENCE_ROWS, MIN_REFERENCE_ROWS = 1000, 100
MAX_FILE_ROWS, MIN_FILE_ROWS = 300, 30
_DUPLICATE_COSINE = 0.95
_RIDGE_PENALTY, _KERNEL_OFFSET = 3.0, 0.1
_NOVELTY_NEIGHBOURS, _NOVELTY_WEIGHT = 3, 0.5
_TAIL_SHARE = 0.03
_MARGIN_NEIGHBOURS, _MIN_MARGIN = 5, 1.0
_MIN_UNFAMILIAR_WEIGHT_SHARE = 0.5
_MIN_EXCESS_WEIGHT, _CALIBRATION_VARIANCE = 0.045, 1 / 200 + 1 / 1000
"""The threshold's height above _TAIL_SHARE for 200 file rows and 1,000 reference rows. It rises for fewer."""


@dataclass(frozen=True)
class DriftTest:
    has_drifted: bool
    unfamiliar_rows: np.ndarray
    """Indices into the file's embeddings. A file without drift has a few by chance."""


def normalize_embeddings(embeddings: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(embeddings, axis=1, keepdims=True)
    return (embeddings / np.maximum(norms, 1e-9)).astype(np.float32)


def select_distinct_rows(embeddings: np.ndarray) -> np.ndarray:
    """Return the rows that nearly repeat no earlier row, so that a reprinted story does not count as a topic."""
    centred = normalize_embeddings(embeddings - embeddings.mean(0))
    is_repeat = np.tril(centred @ centred.T > _DUPLICATE_COSINE, -1).any(1)
    return np.flatnonzero(~is_repeat & embeddings.any(1) & centred.any(1))


def detect_drift(reference: np.ndarray, embeddings: np.ndarray) -> DriftTest:
    """Both arrays hold unit embeddings of distinct articles, of shape (rows, dimension)."""
    reference_count, row_count = len(reference), len(embeddings)
    pooled = normalize_embeddings(np.concatenate([reference, embeddings]) - reference.mean(0))
    cosines = pooled @ pooled.T
    excess = _compute_excess(cosines, reference_count)
    np.fill_diagonal(cosines, -1)
    neighbours = np.argpartition(-cosines[:, :reference_count], _MARGIN_NEIGHBOURS)[:, :_MARGIN_NEIGHBOURS]
    distances = 1 - np.sort(np.take_along_axis(cosines, neighbours, 1))[:, -_NOVELTY_NEIGHBOURS:].mean(1)
    novelty = (distances - distances[:reference_count].mean()) / max(distances[:reference_count].std(), 1e-9)
    scores = excess + _NOVELTY_WEIGHT * novelty

    higher_counts = reference_count - np.searchsorted(np.sort(scores[:reference_count]), scores[reference_count:])
    weights = np.log(_TAIL_SHARE * (reference_count + 1) / (higher_counts + 1)).clip(0)
    margins = (scores - scores[neighbours].mean(1))[reference_count:]
    unfamiliar_rows = np.flatnonzero((weights > 0) & (margins > _MIN_MARGIN))
    variance_ratio = max(1, (1 / row_count + 1 / reference_count) / _CALIBRATION_VARIANCE)
    has_drifted = (
        weights.mean() >= _TAIL_SHARE + _MIN_EXCESS_WEIGHT * math.sqrt(variance_ratio)
        and weights[unfamiliar_rows].sum() >= _MIN_UNFAMILIAR_WEIGHT_SHARE * weights.sum()
    )
    return DriftTest(bool(has_drifted), unfamiliar_rows)


def _compute_excess(cosines: np.ndarray, reference_count: int) -> np.ndarray:
    """With A the inverse of the penalized kernel, the leave-one-out prediction of y is y - A y / diag(A)."""
    row_count = len(cosines)
    is_from_file = np.arange(row_count) >= reference_count
    inverse = np.linalg.inv(
        cosines.clip(0) ** 2 + _KERNEL_OFFSET + _RIDGE_PENALTY * np.eye(row_count, dtype=np.float32)
    )
    ranks = (is_from_file - inverse @ is_from_file / inverse.diagonal()).argsort().argsort()
    return np.array([NormalDist().inv_cdf((rank + 1) / (row_count + 1)) for rank in ranks.tolist()])
