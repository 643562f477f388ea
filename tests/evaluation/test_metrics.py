import numpy as np
import pytest

from verbalize.evaluation import metrics
from verbalize.evaluation.ensembles import predict_by_template

TRUE_LABELS, PREDICTED_LABELS = [0, 0, 0, 0, 1, 1], [0, 0, 1, 2, 1, 1]


def test_class_metrics_list_unmeasured_classes_without_values():
    table = metrics.compute_class_metrics(TRUE_LABELS, PREDICTED_LABELS, list("ABCD"))
    assert table.loc["A", ["precision", "recall", "f1"]].tolist() == pytest.approx([1, 0.5, 2 / 3])
    assert table["support"].tolist() == [4, 2, 0, 0]
    assert table["measured"].tolist() == [True, True, False, False]
    assert table.loc[["C", "D"], ["precision", "recall", "f1"]].isna().all(axis=None)


def test_averages_count_predictions_of_an_unmeasured_class_as_errors():
    averages = metrics.compute_average_metrics(TRUE_LABELS, PREDICTED_LABELS)
    assert averages.loc["micro", ["precision", "recall", "f1"]].tolist() == pytest.approx([4 / 6] * 3)
    assert averages.loc["weighted", "f1"] == pytest.approx((4 * 2 / 3 + 2 * 0.8) / 6)
    assert averages.loc["macro", "f1"] == pytest.approx((2 / 3 + 0.8) / 2)
    macro_f1 = metrics.compute_average_metrics(TRUE_LABELS, PREDICTED_LABELS)["f1"]["macro"]
    assert macro_f1 == pytest.approx((2 / 3 + 0.8) / 2)


def test_confusion_matrix_is_indexed_by_true_then_predicted_class():
    assert metrics.compute_confusion_matrix(TRUE_LABELS, PREDICTED_LABELS, 3).tolist() == [
        [2, 1, 1],
        [0, 2, 0],
        [0] * 3,
    ]


def test_proportion_prints_its_counts_and_wilson_interval():
    assert str(metrics.Proportion(11, 11)) == "100.0% (11 of 11; 95% interval 74.1% to 100.0%)"


def test_calibration_error_weights_bins_by_row_count():
    error = metrics.compute_calibration_error([0.95, 0.95, 0.95, 0.55], [True, True, False, True])
    assert error == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.45)


def test_ensembles_can_disagree():
    logits = np.array([[[0.1, 0, -9], [0.1, 0, -9], [0.1, 0, -9], [0, 5, -9], [0, 0.5, 90]]])
    predictions = {name: labels[0] for name, labels in predict_by_template(logits).items() if "Template" not in name}
    assert predictions == {"Vote": 0, "Mean probability": 1, "Mean logit": 2}
