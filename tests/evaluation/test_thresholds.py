import numpy as np
import pytest

from tests.evaluation.reports import make_report, make_report_with_errors
from verbalize.common.errors import VerbalizeError
from verbalize.evaluation.metrics import Proportion
from verbalize.evaluation.thresholds import select_threshold
from verbalize.inference.predictor import compute_confidence


def make_scored_report(is_correct, confidence):
    true_labels = np.arange(len(confidence)) % 2
    return make_report(true_labels.tolist(), np.where(is_correct, true_labels, 1 - true_labels).tolist(), confidence)


@pytest.mark.parametrize(
    ("beta_parameters", "row_count", "target", "overconfidence", "min_threshold_count"),
    [
        ((4, 0.5), 32, 0.95, 0, 0),
        ((4, 0.5), 32, 0.9, 0, 20),
        ((4, 0.5), 200, 0.95, 0, 80),
        ((5, 1), 200, 0.95, 0, 20),
        ((4, 0.5), 200, 0.95, 0.6, 80),
    ],
)
def test_four_thresholds_in_five_reach_the_target_on_new_rows(
    beta_parameters, row_count, target, overconfidence, min_threshold_count
):
    generator = np.random.default_rng(0)

    def sample_rows(count):
        """Return each row's probability of being correct, and its confidence."""
        probabilities = generator.beta(*beta_parameters, count)
        return probabilities, probabilities + overconfidence * (1 - probabilities)

    new_probabilities, new_confidence = sample_rows(50_000)
    precisions = []
    for _ in range(100):
        probabilities, confidence = sample_rows(row_count)
        choice = select_threshold(make_scored_report(generator.random(row_count) < probabilities, confidence), target)
        if choice.threshold is not None:
            precisions.append(new_probabilities[new_confidence.round(4) >= choice.threshold].mean())
        elif choice.required_row_count:
            assert choice.required_row_count > row_count
            assert f"{choice.required_row_count:,}" in choice.message
        else:
            assert "Improve the classifier" in choice.message
    assert len(precisions) >= min_threshold_count
    assert sum(precision >= target for precision in precisions) >= 0.8 * len(precisions)


def test_barely_attainable_target_rarely_gets_a_threshold():
    # Only the top 15% of Beta(8, 2) averages 0.95, which is 30 of 200 rows: too few to pass the test.
    generator = np.random.default_rng(0)
    reports = (make_scored_report(generator.random(200) < row, row) for row in generator.beta(8, 2, (100, 200)))
    assert sum(select_threshold(report, 0.95).threshold is not None for report in reports) <= 2


def test_95_percent_needs_45_correct_rows():
    # 0.95 ** 45 < 0.1 < 0.95 ** 44
    assert select_threshold(make_report_with_errors(45, 0), 0.95).precision == Proportion(45, 45)
    assert select_threshold(make_report_with_errors(44, 0), 0.95).threshold is None
    assert 45 <= select_threshold(make_report_with_errors(32, 0), 0.95).required_row_count <= 50


def test_underconfident_classifier_gets_a_threshold_from_enough_rows():
    assert select_threshold(make_scored_report([True] * 100, [0.6] * 100), 0.95).coverage == 1


def test_errors_among_the_most_confident_rows_do_not_block_a_threshold():
    report = make_scored_report(np.arange(1000) >= 10, np.linspace(1, 0.96, 1000))
    assert select_threshold(report, 0.95).coverage == 1


def test_threshold_accepts_the_same_rows_as_rounded_confidence():
    confidence = np.array([0.97996] * 30 + [0.98004] * 30 + [0.97994] * 30, np.float32)
    choice = select_threshold(make_scored_report(np.arange(90) < 60, confidence.tolist()), 0.95)
    assert choice.threshold == 0.98
    assert choice.precision == Proportion(60, 60)
    assert (compute_confidence(confidence[:, None]) >= choice.threshold).sum() == 60


@pytest.mark.parametrize(
    ("report", "target", "expected_text"),
    [
        (make_report_with_errors(200, 40), 0.95, "Improve the classifier"),
        (make_report_with_errors(200, 0), 1, "lower target"),
        (make_report([0] * 200, [0] * 200), 0.95, "“B”"),
    ],
)
def test_unsupported_target_is_explained(report, target, expected_text):
    choice = select_threshold(report, target)
    assert (choice.threshold, choice.required_row_count) == (None, None)
    assert expected_text in choice.message


@pytest.mark.parametrize("target", [0, 95, float("nan")])
def test_target_out_of_range_is_refused(target):
    with pytest.raises(VerbalizeError, match="above 0 and at most 1"):
        select_threshold(make_report_with_errors(10, 0), target)
