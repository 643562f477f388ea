"""The live model's predictions: class sizes, overlaps, changes after an edit, and the effects of rules."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from verbalize.data.labels import NO_LABEL, Label, build_label_set, get_class_indices, map_labels, to_indicators
from verbalize.data.term_matching import TermExample, TermIndex
from verbalize.inference.predictor import compute_confidence
from verbalize.inference.rules import Rule, RuleKind, match_rules
from verbalize.scorers.objective import Objective
from verbalize.training.config import ClassifierConfig

_MIN_OVERLAP_ODDS = 1 / 3
"""An article is in the overlap of its top two classes if the second has at least this fraction of the probability."""


@dataclass(frozen=True)
class ClassChange:
    previous_size: int
    size: int
    gained_rows: list[int]
    lost_rows: list[int]


@dataclass(frozen=True)
class ClassOverlap:
    first: int
    second: int
    rows: list[int]

    @property
    def article_count(self) -> int:
        return len(self.rows)


@dataclass(frozen=True)
class WordUsage:
    article_count: int
    example: TermExample | None


@dataclass(frozen=True, kw_only=True)
class RuleUsage:
    keyword: str
    kind: RuleKind
    rows: list[int]
    changed_rows: list[int]
    """The rows that the rule brings into its class or keeps out of it, against the model."""
    rule_conflict_rows: list[int]
    """The rows on which another rule contradicts it."""
    conflicting_classes: list[int]
    """The classes of those other rules."""
    label_conflict_rows: list[int]
    """The labelled rows on which it contradicts the label."""

    @property
    def match_count(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False)
class ArticlePredictions:
    probabilities: np.ndarray
    """Shape (articles, classes). NaN for an article that has not been encoded."""
    objective: Objective

    @cached_property
    def classes(self) -> np.ndarray:
        """Each article's `Label`, or NO_LABEL."""
        return np.where(np.isnan(self.confidence), NO_LABEL, self.objective.select_labels(self.probabilities))

    @cached_property
    def is_member(self) -> np.ndarray:
        """Booleans of shape (articles, classes)."""
        return to_indicators(self.classes, self.probabilities.shape[1])

    @cached_property
    def confidence(self) -> np.ndarray:
        return compute_confidence(self.probabilities, self.objective)


@dataclass(frozen=True, eq=False)
class LivePredictions(ArticlePredictions):
    """One entry per row of the live model."""

    model_logits: np.ndarray
    """Shape (rows, classes), before the rules."""
    config: ClassifierConfig

    @cached_property
    def is_model_member(self) -> np.ndarray:
        """`is_member` before the rules."""
        labels = self.objective.select_labels(self.objective.compute_probabilities(self.model_logits.astype(float)))
        return to_indicators(labels, len(self.config.classes))

    @cached_property
    def is_ruled(self) -> np.ndarray:
        """Whether a rule changed the row's label."""
        return (self.is_member != self.is_model_member).any(1)

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return self.is_member.sum(0)

    def find_previous_classes(self, previous: LivePredictions) -> np.ndarray:
        """Return `previous.classes` as current labels. A single label of a deleted class becomes NO_LABEL."""
        config, previous_classes = self.config, previous.config.classes
        indices = {class_id: index for index, definition in enumerate(config.classes) for class_id in definition.ids}

        def convert_label(label: Label) -> Label | None:
            class_ids = [previous_classes[index].ids[0] for index in get_class_indices(label)]
            current = [indices[class_id] for class_id in class_ids if class_id in indices]
            return build_label_set(current, config.fallback_index) if config.multi_label else min(current, default=None)

        return map_labels(previous.classes, convert_label)

    def compare_with(self, previous: LivePredictions) -> list[ClassChange]:
        """Return one change per current class. Its rows are in descending order of confidence."""
        was_member = to_indicators(self.find_previous_classes(previous), len(self.config.classes))
        rows = np.flatnonzero((was_member != self.is_member).any(1))
        rows = rows[np.argsort(-self.confidence[rows], kind="stable")]
        return [
            ClassChange(
                int(before.sum()),
                int(after.sum()),
                rows[after[rows] & ~before[rows]].tolist(),
                rows[before[rows] & ~after[rows]].tolist(),
            )
            for before, after in zip(was_member.T, self.is_member.T, strict=True)
        ]

    def find_overlaps(self) -> list[ClassOverlap]:
        """Return the pairs of classes that compete for articles or, if multi-label, share them, largest first."""
        labels = self.classes.tolist()
        if not self.config.multi_label:
            others = np.where(self.is_member, -1, self.probabilities)
            pairs = np.sort(np.stack([self.classes, others.argmax(1)], axis=1)).tolist()
            is_close = others.max(1) >= _MIN_OVERLAP_ODDS * self.confidence
            labels = [pair if is_row_close else () for pair, is_row_close in zip(pairs, is_close, strict=True)]
        rows_by_pair = defaultdict(list)
        for row, class_indices in enumerate(labels):
            for pair in combinations(class_indices, 2):
                rows_by_pair[pair].append(row)
        overlaps = (ClassOverlap(first, second, rows) for (first, second), rows in rows_by_pair.items())
        return sorted(overlaps, key=lambda overlap: (-overlap.article_count, overlap.first, overlap.second))


def describe_class_rules(
    class_index: int, rules: Sequence[Rule], index: TermIndex, predictions: LivePredictions, labels: Mapping[int, Label]
) -> list[RuleUsage]:
    """Describe those of `rules` that belong to the class. `predictions` are those under all of `rules`."""
    config = predictions.config
    is_included, is_excluded = match_rules(rules, index, len(config.classes))
    is_own_class = np.arange(len(config.classes)) == class_index

    def describe_rule(rule: Rule) -> RuleUsage:
        rows, is_include = index.find_rows(rule.keyword), rule.kind == "include"
        was_member = predictions.is_model_member[rows, class_index]
        is_member = predictions.is_member[rows, class_index]
        if is_include:
            conflicts = np.where(is_own_class, is_excluded[rows], is_included[rows] & ~is_excluded[rows])
        else:
            conflicts = np.where(is_own_class, is_included[rows], is_excluded[rows].all(1, keepdims=True))
        if config.multi_label:  # Classes do not compete.
            conflicts &= is_own_class
        return RuleUsage(
            keyword=rule.keyword,
            kind=rule.kind,
            rows=rows.tolist(),
            changed_rows=rows[(is_member != was_member) & (is_member == is_include)].tolist(),
            rule_conflict_rows=rows[conflicts.any(1)].tolist(),
            conflicting_classes=np.flatnonzero(conflicts.any(0)).tolist(),
            label_conflict_rows=[
                row
                for row in rows.tolist()
                if row in labels and (class_index in get_class_indices(labels[row])) != is_include
            ],
        )

    return [describe_rule(rule) for rule in rules if rule.class_index == class_index]
