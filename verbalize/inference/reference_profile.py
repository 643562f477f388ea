"""What a classifier file keeps of its training corpus, to compare new files with. It holds no article text."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from verbalize.evaluation.drift import normalize_embeddings

_FILE_NAME = "profile.safetensors"


@dataclass(frozen=True, eq=False)
class ReferenceProfile:
    embeddings: np.ndarray
    """Those of a random sample of distinct articles, from `quantize_embeddings`. Shape (articles, dimension)."""
    class_shares: np.ndarray
    """The share of a random sample that has each class. Shape (classes,)."""
    confidence: np.ndarray
    """That of articles whose label the classifier did not learn. Shape (articles,), and possibly empty."""
    is_held_out: np.ndarray = field(default_factory=lambda: np.array(False))
    """A boolean scalar. False if `confidence` is that of unlabelled training articles."""

    def get_unit_embeddings(self) -> np.ndarray:
        return normalize_embeddings(self.embeddings)


def quantize_embeddings(embeddings: np.ndarray) -> np.ndarray:
    """Scale each row to fill the range of int8."""
    return (127 * embeddings / np.abs(embeddings).max(1, keepdims=True)).round().astype(np.int8)


def save_profile(profile: ReferenceProfile, directory: Path) -> None:
    (directory / _FILE_NAME).write_bytes(save(vars(profile)))


def load_profile(directory: Path, class_count: int) -> ReferenceProfile | None:
    """Return None for a classifier that has no profile, as in format 1."""
    if not (path := directory / _FILE_NAME).exists():
        return None
    profile = ReferenceProfile(**load_file(path))
    if (profile.embeddings.ndim, profile.class_shares.shape, profile.confidence.ndim) != (2, (class_count,), 1):
        raise ValueError(f"{_FILE_NAME} has a tensor of the wrong shape")
    return profile
