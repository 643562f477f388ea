from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.prevalence import simulate_audits, simulate_predictions, split_groups
from verbalize import VerbalizeError
from verbalize.common import limits
from verbalize.evaluation.prevalence import (
    KNOWN,
    Population,
    compute_audit_accuracy,
    compute_audit_metrics,
    estimate_prevalence,
)

INTERVAL = ["ci_lower", "ci_upper"]


def create_population(predicted, labels, **options):
    """Each character is a row's class. A dot is no label."""
    label_sets = [None if name == "." else (name,) for name in labels]
    return Population.from_label_sets("abc", [(name,) for name in predicted], label_sets, **options)


def estimate_table(population, groups=None):
    table = estimate_prevalence(population, pd.Categorical([*(groups or "x" * len(population))]))
    return table.set_index(["group", "class"])


def test_intervals_cover_each_class_and_are_narrower_than_the_samples():
    generator = np.random.default_rng(0)
    labels = generator.choice(5, 4000, p=[0.4, 0.3, 0.2, 0.09, 0.01])
    groups = split_groups(labels, generator)
    metrics = simulate_audits(labels, simulate_predictions(labels, groups, (0.08, 0.16), generator), groups, 150)
    assert min(metrics["coverage"], metrics["rare_coverage"]) >= 0.93
    assert metrics["narrower_by"] >= 0.25


def test_a_rare_class_that_is_never_predicted_is_covered():
    # 2.3 rows of the class are expected in a sample, which has none one time in eleven.
    labels = np.where(np.arange(8000) < 92, 2, np.arange(8000) % 2)
    metrics = simulate_audits(labels, labels % 2, np.arange(8000) // 2 % 2, 150)
    assert metrics["rare_coverage"] >= 0.93


def test_a_fully_labelled_group_is_exact_and_an_unlabelled_one_has_no_interval():
    table = estimate_table(create_population("aabbaaab", "abbb...."), "xxxxyyyy")
    assert table.loc[("x", "b"), ["prevalence", *INTERVAL]].tolist() == [0.75] * 3
    assert table.loc[("y", "a"), ["prevalence", "method"]].tolist() == [0.75, "plain count"]
    assert table.loc["y", INTERVAL].isna().all(axis=None)


def test_a_tiny_sample_gives_possible_proportions_and_a_wide_interval():
    table = estimate_table(
        create_population("ab" * 10 + "a" * 19 + "b", "ab" * 10 + "." * 19 + "c"), "x" * 20 + "y" * 20
    )
    rows = table.loc["y"]
    assert rows["prevalence"].sum() == pytest.approx(1)
    assert rows.loc["c", INTERVAL].tolist() == pytest.approx([0.05, 1])
    assert rows.loc["a", INTERVAL].tolist() == pytest.approx([0, 0.95])


def test_each_stratum_is_corrected_at_its_own_sampling_rate():
    # Half of the first 100 rows are b, and 80 of them are labelled. None of the other 900 is, and 10 are labelled.
    labels = "ab" * 40 + "." * 20 + "a" * 10 + "." * 890
    population = create_population("a" * 1000, labels, strata=[0] * 100 + [1] * 900)
    assert estimate_table(population).loc[("x", "b"), "prevalence"] == pytest.approx(0.05)
    assert compute_audit_metrics(population).loc[0, ["precision", "recall"]].tolist() == pytest.approx([0.95, 1])
    assert compute_audit_accuracy(population) == pytest.approx(0.95)


@pytest.mark.parametrize(("unsampled_count", "expected"), [(25, [0.8, 1]), (26, [0, np.nan])])
def test_a_sample_does_not_correct_another_stratum(unsampled_count, expected):
    row_count = 100 + unsampled_count
    population = create_population(
        "a" * row_count, "b" * 50 + "." * (row_count - 50), strata=np.arange(row_count) // 100
    )
    row = estimate_table(population).loc[("x", "b")]
    assert row[["prevalence", "ci_upper"]].tolist() == pytest.approx(expected, nan_ok=True)


def test_known_labels_are_counted_and_are_not_a_sample():
    row = estimate_table(create_population("bbaa", "bb..", strata=[KNOWN, KNOWN, 0, 0])).loc[("x", "b")]
    assert row[["prevalence", "labelled_count", "method"]].tolist() == [0.5, 0, "plain count"]


def test_copies_of_an_article_are_one_observation():
    predicted, labels = "ab" * 100, "abab" * 9 + "bbaa" + "." * 160
    single = create_population(predicted, labels)
    arrays = {name: np.tile(getattr(single, name), 5) for name in ("predicted", "labels", "strata", "articles")}
    expected, actual = (estimate_table(population) for population in (single, replace(single, **arrays)))
    # The third class is never seen, so its allowance depends only on the sample's size.
    assert actual.loc[("x", "c"), "ci_upper"] == pytest.approx(expected.loc[("x", "c"), "ci_upper"])
    assert actual.loc[("x", "a"), "ci_lower"] == pytest.approx(expected.loc[("x", "a"), "ci_lower"])


def test_too_many_groups_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_GROUPS", 2)
    with pytest.raises(VerbalizeError, match="Too many groups"):
        estimate_table(create_population("aaa", "..."), "xyz")
