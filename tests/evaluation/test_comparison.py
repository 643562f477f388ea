import pytest

from verbalize.evaluation.comparison import Comparison


def compare_labels(true_labels, reference_labels, predicted_labels):
    return Comparison(
        classes=["A", "B"],
        true_labels=true_labels,
        reference_labels=reference_labels,
        predicted_labels=predicted_labels,
    )


def test_predictions_are_compared_by_mcnemars_exact_test():
    comparison = compare_labels([0] * 8, [1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1, 1, 0])
    assert str(comparison) == "Fixed 4, broke 3: no clear difference"
    assert compare_labels([0] * 8, [1] * 8, [0] * 8).p_value == pytest.approx(2 / 2**8)
    assert compare_labels([0] * 8, [0] * 8, [0] * 8).p_value == 1


def test_a_prediction_of_a_deleted_class_is_wrong_and_counts_for_no_class():
    comparison = compare_labels([0, 0, 1, 1], [0, -1, 1, -1], [0, 0, 1, 0])
    assert [score.value for score in comparison.get_scores()] == [0.5, 0.75]
    reference, _ = comparison.get_class_metrics()
    assert (reference["precision"].tolist(), reference["recall"].tolist()) == ([1, 1], [0.5, 0.5])


def test_a_label_set_is_fixed_only_if_it_becomes_exactly_right():
    comparison = compare_labels([(0, 1), (0, 1), ()], [(0,), (), ()], [(0, 1), (1,), (1,)])
    assert (comparison.improved_rows, comparison.regressed_rows) == ([0], [2])
