"""A scorer's entry in classifier.json. This module does not import torch."""

from dataclasses import dataclass, field
from typing import Any

MASKED_LM, CLASS_EMBEDDINGS, LEXICAL = "masked_lm", "class_embeddings", "lexical"
NGRAMS, ENTAILMENT = "ngrams", "nli"


@dataclass(frozen=True)
class ScorerSpec:
    kind: str
    """A key of the scorer registry, never an import path."""
    settings: dict[str, Any] = field(default_factory=dict)
