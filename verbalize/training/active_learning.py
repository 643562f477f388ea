"""Query selection, and detection of label issues."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from verbalize.data.corpus import Examples
from verbalize.data.labels import Label, to_label_array
from verbalize.encoding.templates import Article
from verbalize.scorers.objective import SINGLE_LABEL, Objective

_CANDIDATE_FRACTION = 0.15
_MAX_CANDIDATES = 300


@dataclass(frozen=True)
class LabelIssue:
    article: Article
    label: Label
    predicted: Label
    probability: float
    """The probability of `label`, from a fit that did not use it."""


def select_query(
    logits: Tensor,
    features: Tensor,
    labelled_rows: Sequence[int],
    excluded_rows: Collection[int] = (),
    objective: Objective = SINGLE_LABEL,
) -> int | None:
    """Return the row to label next, or None if every row is labelled or excluded.

    Among the rows with the smallest margins, it maximizes sum(max(0, similarity to a candidate - that candidate's
    similarity to its nearest labelled row)²). `features` (rows, width) has rows of unit norm.
    """
    unavailable_rows = {*labelled_rows, *excluded_rows}
    margins = objective.compute_margins(objective.compute_probabilities(logits.numpy()))
    ranked_rows = [row for row in margins.argsort().tolist() if row not in unavailable_rows]
    if not ranked_rows:
        return None
    candidates = ranked_rows[: max(1, min(_MAX_CANDIDATES, int(_CANDIDATE_FRACTION * len(ranked_rows))))]
    vectors, coverage = features[candidates], torch.zeros(len(candidates))
    if labelled_rows:
        coverage = (vectors @ features[list(labelled_rows)].T).amax(1).clamp(min=0)
    coverage_gains = (vectors @ vectors.T - coverage).clamp(min=0).square().sum(1)
    return candidates[int(coverage_gains.argmax())]


def find_label_issues(
    examples: Examples, held_out_logits: Tensor, objective: Objective = SINGLE_LABEL
) -> list[LabelIssue]:
    """Return the examples whose label differs from the prediction, in ascending order of the label's probability."""
    class_probabilities = objective.compute_probabilities(held_out_logits.double().numpy())
    predicted = objective.select_labels(class_probabilities).tolist()
    probabilities = objective.compute_label_probabilities(class_probabilities, to_label_array(examples.labels)).tolist()
    issues = map(LabelIssue, examples.articles, examples.labels, predicted, probabilities, strict=True)
    return sorted((issue for issue in issues if issue.predicted != issue.label), key=lambda issue: issue.probability)
