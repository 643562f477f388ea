"""Which training methods a corpus is large enough for. This module does not import torch."""

from verbalize.data.corpus import Corpus
from verbalize.data.splits import split_folds


def can_fine_tune(corpus: Corpus) -> bool:
    """Return whether the labelled articles split into two folds, as the finetune and paper recipes require."""
    return len(split_folds(corpus.labelled, 2, 0)) > 1
