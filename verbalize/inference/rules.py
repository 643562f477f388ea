"""Include and exclude rules, which override any predictor. This module does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from verbalize.data.codebook import ClassDefinition
from verbalize.data.term_matching import TermIndex
from verbalize.encoding.templates import ENTITY, TEXT, Article
from verbalize.scorers.objective import SINGLE_LABEL, Objective

type RuleKind = Literal["include", "exclude"]


@dataclass(frozen=True)
class Rule:
    class_index: int
    kind: RuleKind
    keyword: str


def list_rules(classes: Sequence[ClassDefinition]) -> tuple[Rule, ...]:
    rules = []
    for class_index, definition in enumerate(classes):
        rules += [Rule(class_index, "include", keyword) for keyword in definition.include_keywords]
        rules += [Rule(class_index, "exclude", keyword) for keyword in definition.exclude_keywords]
    return tuple(rules)


def get_searched_field(task: str) -> str:
    """Return the column in which words and rules are searched. A sentence may hold entities of several classes."""
    return ENTITY if task == "entity" else TEXT


def index_articles(articles: Sequence[Article], task: str, language: str) -> TermIndex:
    return TermIndex([article[get_searched_field(task)] for article in articles], language)


def match_rules(rules: Sequence[Rule], index: TermIndex, class_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return whether any include rule, and whether any exclude rule, matches. Both have shape (articles, classes)."""
    matches = {kind: np.zeros((len(index), class_count), bool) for kind in ("include", "exclude")}
    for rule in rules:
        matches[rule.kind][index.find_rows(rule.keyword), rule.class_index] = True
    return matches["include"], matches["exclude"]


def apply_rules(
    logits: np.ndarray, rules: Sequence[Rule], index: TermIndex, objective: Objective = SINGLE_LABEL
) -> np.ndarray:
    """Return `logits` (articles, classes) constrained by the rules. Within a class, exclusion overrides inclusion."""
    is_included, is_excluded = match_rules(rules, index, logits.shape[1])
    return objective.constrain_logits(logits, is_included & ~is_excluded, is_excluded)
