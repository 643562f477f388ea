"""A cascade's entry in classifier.json. This module does not import torch."""

from dataclasses import dataclass
from typing import Literal

type StageKind = Literal["tokens", "small", "sentence", "passages"]


@dataclass(frozen=True, kw_only=True)
class Stage:
    """What a stage reads, besides what the stages before it read.

    tokens: the static embeddings of all tokens. small: the small sentence model. sentence: the classifier's sentence
    model. passages: every scorer, on the first passages of an article that has more.
    """

    kind: StageKind
    passage_count: int = 1
    min_margin: float = 0
    """The logit margin from which the stage's prediction is final."""
    logit_scale: float = 1
    """Applied to a final prediction's logits, which regression has shrunk, so that its confidence is calibrated."""
    exit_share: float = 0
    """The proportion of the training articles whose prediction it made, each left out of the stage's fit."""


@dataclass(frozen=True, kw_only=True)
class CascadeSpec:
    stages: tuple[Stage, ...]
    small_model: str | None
    """None if the classifier's sentence model is the smallest."""
    max_passage_count: int
    """A longer article is unlike those on which the margins were selected, so only the full model predicts it."""
    tie_margin: float
    """A bfloat16 margin within this distance of a decision is computed again in float32."""
    agreement: float = 1
    """The proportion of the training articles on which the cascade, leaving each out, agrees with the full model."""
