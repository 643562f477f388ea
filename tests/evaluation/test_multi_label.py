"""Reports on label sets and on groups, against answers worked out by hand."""

import numpy as np
import pytest

from tests.evaluation.reports import make_scheme
from verbalize.common.serialization import from_json, to_json
from verbalize.data.corpus import Examples
from verbalize.evaluation.ensembles import MEAN_LOGIT, VOTE
from verbalize.evaluation.metrics import compute_score
from verbalize.evaluation.report import MAJORITY, Report, build_report
from verbalize.evaluation.summary import summarize_report
from verbalize.services.evaluation import collect_metrics, format_metrics

TRUE_LABELS = [(0,), (0, 1), (1, 2), (3,)]
PROBABILITIES = [[0.9, 0.1, 0.1, 0], [0.8, 0.4, 0.1, 0], [0.6, 0.7, 0.9, 0], [0.1, 0.2, 0.1, 0.6]]


def build_example_report(labels=TRUE_LABELS, probabilities=PROBABILITIES, template_scores=None, **fields):
    examples = Examples([{"text": str(row)} for row in range(len(labels))], labels)
    scheme = make_scheme(["A", "B", "C", "Other"], **{"class_thresholds": (0.5,) * 4, "fallback_index": 3} | fields)
    return build_report("test", scheme, examples, probabilities, template_scores=template_scores)


def test_f1_leaves_out_the_fallback_class():
    report = build_example_report()
    assert report.predicted_labels == [(0,), (0,), (0, 1, 2), (3,)]
    assert report.get_score().value == pytest.approx(2 * 4 / (2 * 4 + 1 + 1))
    assert report.get_average_metrics()["f1"]["macro"] == pytest.approx((4 / 5 + 2 / 3 + 1) / 3)
    assert report.get_accuracy().correct_count == 2
    assert report.confidence[0] == pytest.approx(0.9**3)
    assert report.predictions[MAJORITY] == [(0,)] * 4
    assert report.get_prediction_table()["predicted"].tolist() == ["A", "A", "A|B|C", "Other"]
    assert "“B”: it is found in 1 of its 2 articles" in summarize_report(report).weakest_class
    assert from_json(Report, to_json(report)) == report


def test_other_thresholds_rescore_the_report():
    report = build_example_report().with_class_thresholds((0.7, 0.3, 0.5, 0.5))
    assert report.predicted_labels == TRUE_LABELS
    assert report.confidence[1] == pytest.approx(0.8 * 0.4 * 0.9)
    assert collect_metrics(report)["classes"]["B"] == {
        "precision": 1,
        "recall": 1,
        "f1": 1,
        "support": 2,
        "threshold": 0.3,
    }


def test_a_template_gives_as_many_classes_as_the_final_model():
    scores = np.tile([[3.0, 2, 1, 9], [1, 3, 2, 9], [1, 2, 9, 9]], (4, 1, 1))
    predictions = build_example_report(
        template_scores=scores, probabilities=[[0.9, 0.9, 0, 0]] * 3 + [[0] * 4]
    ).predictions
    assert predictions["Template 1"] == [(0, 1)] * 3 + [(3,)]
    assert predictions[VOTE][0] == predictions[MEAN_LOGIT][0] == (1, 2)


def test_the_interval_of_micro_f1_covers_the_true_value():
    generator = np.random.default_rng(0)

    def sample_score(row_count):
        is_true = generator.random((row_count, 6)) < 0.3
        # Errors come together in a row, which an interval over independent decisions would not allow for.
        is_predicted = is_true ^ ((generator.random((row_count, 1)) < 0.25) & (generator.random((row_count, 6)) < 0.6))
        return compute_score(*([tuple(np.flatnonzero(row)) for row in rows] for rows in (is_true, is_predicted)))

    expected = 2 * 0.3 * 0.85 / (2 * 0.3 * 0.85 + 0.15)
    intervals = [sample_score(60).interval for _ in range(200)]
    assert 0.9 <= np.mean([lower <= expected <= upper for lower, upper in intervals]) <= 0.99


@pytest.mark.parametrize(
    ("labels", "thresholds", "expected_f1"),
    [
        ([1, 0, 2, 3], (), {"AB": 1, "C": 1, "Other": 1}),
        (TRUE_LABELS, (0.5, 0.5, 0.95, 0.5), {"AB": 1, "C": 0, "Other": 1}),
    ],
)
def test_an_error_within_a_group_is_right_by_group(labels, thresholds, expected_f1):
    report = build_example_report(labels, class_thresholds=thresholds, class_groups=("AB", "AB", "", ""))
    metrics = collect_metrics(report)
    assert metrics["classes"]["B"]["recall"] < 1
    assert {name: values["f1"] for name, values in metrics["groups"]["classes"].items()} == expected_f1
    assert "By group." in format_metrics(report)
    assert "groups" not in collect_metrics(build_example_report(labels, class_thresholds=thresholds))
