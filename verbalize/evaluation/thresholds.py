"""Selective prediction: a confidence threshold whose precision reaches a target on new rows.

The method is multi-start fixed-sequence testing (Angelopoulos et al., "Learn then Test", 2021). Each candidate
threshold gets an exact one-sided binomial test of "precision <= target". A sequence tests candidates from high to low
and stops at its first failure, so it needs no correction for their number. Two sequences at level 0.1 bound the
probability of returning a threshold that misses the target by 0.2, whether or not the confidence is calibrated.

Where a target is out of reach, every threshold that passes by chance misses it. So a candidate whose own mean
confidence is below the target is tested at level 0.01, which makes misses rare among the thresholds returned too.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError
from verbalize.evaluation.metrics import Proportion
from verbalize.evaluation.report import Report
from verbalize.evaluation.summary import describe_unmeasured_classes

CONFIDENCE_DECIMALS = 4
"""Predictions are accepted where round(confidence, CONFIDENCE_DECIMALS) >= threshold."""
_SIGNIFICANCE_LEVEL = 0.1
_STRICT_SIGNIFICANCE_LEVEL = 0.01
_START_COVERAGES = (0.1, 0.5)
"""The first suits precision that falls steeply with coverage. The second has more rows where it is nearly flat."""
_MAX_PROJECTED_POINTS = 50


@dataclass(frozen=True, kw_only=True)
class ThresholdChoice:
    threshold: float | None = None
    """None if the report does not support the target."""
    coverage: float = 0
    precision: Proportion | None = None
    """Observed on the report's rows that reach `threshold`."""
    required_row_count: int | None = None
    """Without a threshold: the estimated total of evaluated rows needed, or None if more rows would not suffice."""
    message: str


def compute_precision_curve(report: Report) -> pd.DataFrame:
    """Return one row for each distinct confidence, descending, with statistics of the rows that reach it."""
    confidence = np.round(report.confidence, CONFIDENCE_DECIMALS)
    negated_thresholds, indices, row_counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    accepted_counts = row_counts.cumsum()
    correct_counts = np.bincount(indices, report.is_correct).cumsum().astype(int)
    return pd.DataFrame(
        {
            "threshold": -negated_thresholds,
            "accepted_count": accepted_counts,
            "correct_count": correct_counts,
            "coverage": accepted_counts / len(confidence),
            "precision": correct_counts / accepted_counts,
            "mean_confidence": np.bincount(indices, confidence).cumsum() / accepted_counts,
        }
    )


def validate_target_precision(target_precision: float | None) -> None:
    if target_precision is not None and not 0 < target_precision <= 1:
        raise VerbalizeError(f"precision is {target_precision}. Give a value above 0 and at most 1, such as 0.95.")


def select_threshold(report: Report, target_precision: float) -> ThresholdChoice:
    """Return the lowest threshold that the report's rows support, or the reason why there is none."""
    validate_target_precision(target_precision)
    target = f"{100 * target_precision:.6g}%"
    unmeasured = describe_unmeasured_classes(report.unmeasured_classes)
    if target_precision == 1:
        return ThresholdChoice(message="No number of scored articles can promise 100%. Choose a lower target.")
    if report.overall_accuracy is None:
        return ThresholdChoice(message=f"The scored articles cover too few classes to promise {target}. {unmeasured}")

    curve, row_count = compute_precision_curve(report), len(report.true_labels)
    if (index := _run_test_sequences(curve, target_precision)) is not None:
        point = curve.iloc[index]
        precision = Proportion(int(point["correct_count"]), int(point["accepted_count"]))
        return ThresholdChoice(
            threshold=float(point["threshold"]),
            coverage=float(point["coverage"]),
            precision=precision,
            message=(
                f"With a confidence of {point['threshold']:.4f} or more, {precision.row_count:,} of the {row_count:,} "
                f"scored articles ({point['coverage']:.0%}) get a sure answer, and {precision.correct_count:,} are "
                f"right. That leaves enough margin to expect {target} on new articles like them. {unmeasured}"
            ).strip(),
        )
    if required_row_count := _estimate_required_rows(curve, target_precision):
        return ThresholdChoice(
            required_row_count=required_row_count,
            message=(
                f"{row_count:,} scored articles are too few to promise {target}. It would take about "
                f"{required_row_count:,} or more. Label more articles, or choose a lower target."
            ),
        )
    return ThresholdChoice(
        message=(
            f"Even the most confident answers on the {row_count:,} scored articles are not clearly right more than "
            f"{target} of the time. Improve the classifier, or choose a lower target."
        )
    )


def _select_levels(curve: pd.DataFrame, target_precision: float) -> np.ndarray:
    return np.where(curve["mean_confidence"] >= target_precision, _SIGNIFICANCE_LEVEL, _STRICT_SIGNIFICANCE_LEVEL)


def _count_allowed_errors(row_counts: np.ndarray, levels: np.ndarray, target_precision: float) -> np.ndarray:
    """Return the greatest e with BinomialCDF(e; row_count, 1 - target_precision) < level, or -1 if there is none."""
    from scipy.stats import binom

    return binom.ppf(levels, row_counts, 1 - target_precision) - 1


def _run_test_sequences(curve: pd.DataFrame, target_precision: float) -> int | None:
    """Return the last index of `curve` that a sequence accepts."""
    accepted_counts = curve["accepted_count"].to_numpy()
    error_counts = accepted_counts - curve["correct_count"].to_numpy()
    allowed_errors = _count_allowed_errors(accepted_counts, _select_levels(curve, target_precision), target_precision)
    # The candidates depend on confidence alone. They are the points where one more error is first allowed, and full
    # coverage: a test in between would allow no more errors than the previous one, and could only end the sequence.
    is_candidate = np.diff(allowed_errors, prepend=-1) > 0
    is_candidate[-1] = True
    passed_indices = []
    for start_coverage in _START_COVERAGES:
        for index in np.flatnonzero(is_candidate & (accepted_counts >= start_coverage * accepted_counts[-1])):
            if error_counts[index] > allowed_errors[index]:
                break
            passed_indices.append(int(index))
    return max(passed_indices, default=None)


def _estimate_required_rows(curve: pd.DataFrame, target_precision: float) -> int | None:
    """Return the row count, to within 10%, at which a point of `curve` would pass at its precision and coverage."""
    points = curve[curve["coverage"] >= _START_COVERAGES[0]]
    points = points.iloc[:: -(len(points) // _MAX_PROJECTED_POINTS + 1)]
    coverages, precisions = points["coverage"].to_numpy(), points["precision"].to_numpy()
    levels, row_count = _select_levels(points, target_precision), int(curve["accepted_count"].iloc[-1])
    while (row_count := row_count + row_count // 10 + 1) <= limits.MAX_LABELLED_ROWS:
        accepted_counts = np.ceil(row_count * coverages)
        allowed_errors = _count_allowed_errors(accepted_counts, levels, target_precision)
        if (accepted_counts * (1 - precisions) <= allowed_errors).any():
            return row_count
    return None
