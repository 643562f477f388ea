from dataclasses import replace

import pytest

from tests.evaluation.reports import make_report, make_report_with_errors, make_scheme
from verbalize.common.serialization import from_json, to_json
from verbalize.data.corpus import Examples
from verbalize.evaluation.report import FINAL, MAJORITY, Report, build_report
from verbalize.evaluation.summary import describe_accuracy, summarize_report


def test_labels_of_one_class_give_no_overall_accuracy():
    report = make_report([1] * 40, [1] * 40, classes="ABCD")
    summary = summarize_report(report)
    assert report.overall_accuracy is None
    assert report.unmeasured_classes == ["A", "C", "D"]
    assert not summary.is_ready
    for text in (str(summary), describe_accuracy(report)):
        assert "%" not in text
        assert all(f"“{name}”" in text for name in "ACD")


@pytest.mark.parametrize(
    ("class_count", "measured_count", "row_count", "is_shown"),
    [(77, 76, 760, True), (77, 26, 32, True), (77, 26, 760, False), (4, 3, 60, True), (4, 2, 60, False)],
)
def test_overall_accuracy_needs_most_classes(class_count, measured_count, row_count, is_shown):
    labels = [index % measured_count for index in range(row_count)]
    report = make_report(labels, labels, classes=[f"Class {index}" for index in range(class_count)])
    assert (report.overall_accuracy is not None) == is_shown
    assert f"“Class {measured_count}”" in summarize_report(report).unmeasured_classes
    assert not summarize_report(report).is_ready


def test_majority_baseline_is_the_most_frequent_evaluated_class():
    examples = Examples([{"text": text} for text in "abcd"], [1, 1, 1, 0])
    report = build_report("test", make_scheme("AB"), examples, [[0.1, 0.9], [0.6, 0.4], [0.2, 0.8], [0.7, 0.3]])
    assert report.predictions == {MAJORITY: [1, 1, 1, 1], FINAL: [1, 0, 1, 0]}
    assert report.confidence == [0.9, 0.6, 0.8, 0.7]
    assert from_json(Report, to_json(report)) == report
    assert replace(report, predictions={MAJORITY: [0] * 4, FINAL: [0] * 4}).get_accuracy(MAJORITY).value == 0.75


@pytest.mark.parametrize("row_count", [32, 1000])
def test_next_step_at_47_percent_is_to_improve(row_count):
    summary = summarize_report(make_report_with_errors(row_count, round(0.53 * row_count)))
    assert summary.headline == "Right 47% of the time"
    assert summary.next_step.startswith("Improve")
    assert not summary.is_ready


def test_weak_class_blocks_readiness_at_high_accuracy():
    summary = summarize_report(make_report([0] * 95 + [1] * 5, [0] * 97 + [1] * 3))
    assert summary.next_step.startswith("Improve")
    assert not summary.is_ready


def test_accurate_classifier_is_ready_only_with_enough_rows():
    assert summarize_report(make_report_with_errors(80, 4)).is_ready
    assert not summarize_report(make_report_with_errors(20, 0)).is_ready


@pytest.mark.parametrize(("row_count", "has_advice"), [(30, True), (80, False)])
def test_sample_size_advice_depends_only_on_row_count(row_count, has_advice):
    summaries = [summarize_report(make_report_with_errors(row_count, error_count)) for error_count in (0, 9, 11, 20)]
    [advice] = {summary.sample_size_advice for summary in summaries}
    assert bool(advice) == has_advice


def test_headline_does_not_round_up_to_100_percent():
    assert summarize_report(make_report_with_errors(1000, 2)).headline == "Right 99% of the time"


def test_weakest_class_has_the_lowest_upper_bound_on_recall():
    summary = summarize_report(make_report([0] * 20 + [1], [0] * 6 + [1] * 14 + [0]))
    assert summary.weakest_class == "The weakest class is “A”: it gets 6 of 20 right, and is most often taken for “B”."
