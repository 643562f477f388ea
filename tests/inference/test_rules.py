"""Rules and highlights, on known texts."""

import numpy as np
import pytest

from verbalize.data.term_matching import TermIndex
from verbalize.inference.highlights import TermMatcher
from verbalize.inference.rules import Rule, apply_rules

RULES = [
    Rule(0, "exclude", "veto"),
    Rule(0, "exclude", "ban"),
    Rule(1, "include", "tax"),
    Rule(1, "exclude", "tax return"),
    Rule(1, "exclude", "ban"),
    Rule(2, "include", "school"),
    Rule(2, "exclude", "ban"),
]


@pytest.mark.parametrize(
    ("text", "expected_allowed"),
    [
        ("Nothing matches", [0, 1, 2]),
        ("Two vetoes", [1, 2]),
        ("New SCHOOLS", [2]),
        ("School taxes", [1, 2]),
        ("Tax returns", [0, 2]),
        ("A school's tax return", [2]),
        ("A ban excludes every class", [0, 1, 2]),
    ],
)
def test_rules_allow_the_expected_classes(text, expected_allowed):
    logits = apply_rules(np.array([[3.0, 2.0, 1.0]]), RULES, TermIndex([text], "en"))[0]
    assert logits.tolist() == [3.0 - index if index in expected_allowed else -np.inf for index in range(3)]


def test_overlapping_highlights_keep_the_rule_then_the_higher_weight():
    matcher = TermMatcher([{"return": 1.0, "bus": 0.2}, {}, {"bus lane": 0.7}], RULES, "topic", "en")
    article = {"text": "Bus lanes, a bus and tax returns"}
    spans = [
        (article["text"][span.start : span.end], span.class_index, span.kind)
        for span in matcher.find_highlights(article)
    ]
    assert spans == [("Bus lanes", 2, "word"), ("bus", 0, "word"), ("tax returns", 1, "exclude")]
    assert matcher.find_matching_rules(article) == RULES[2:4]


def test_entity_task_matches_the_entity_alone():
    matcher = TermMatcher([{}, {}, {}], RULES, "entity", "en")
    article = {"text": "A tax on Elm School", "entity": "Elm School"}
    assert [(span.start, span.end) for span in matcher.find_highlights(article)] == [(13, 19)]
    assert matcher.find_matching_rules(article) == [Rule(2, "include", "school")]
