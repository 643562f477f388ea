"""A report summarized for the analyst."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from verbalize.common.errors import format_names
from verbalize.data.labels import count_classes, get_class_indices, to_indicators
from verbalize.evaluation.metrics import Proportion
from verbalize.evaluation.report import BASIS_DESCRIPTIONS, MAJORITY, Report

MIN_EVALUATED_ROWS = 50
"""With fewer rows, the 95% interval of an accuracy of 85% is wider than 20 points."""
_MIN_READY_ACCURACY = 0.8
_MIN_READY_RECALL = 0.8


@dataclass(frozen=True, kw_only=True)
class EvaluationSummary:
    headline: str
    uncertainty: str
    weakest_class: str
    unmeasured_classes: str
    """Empty if every class is measured."""
    sample_size_advice: str
    """Empty from MIN_EVALUATED_ROWS rows. It depends on the row count alone."""
    next_step: str
    is_ready: bool


def describe_unmeasured_classes(names: Sequence[str]) -> str:
    """Return a sentence that names the unmeasured classes, or "" if there are none."""
    return f"Not measured, because no scored article belongs to them: {format_names(names, 20)}." if names else ""


def describe_accuracy(report: Report) -> str:
    """Return the overall accuracy with its counts and interval, if it may be shown, and the unmeasured classes."""
    if accuracy := report.overall_accuracy:
        description = f"Accuracy: {accuracy}, on {BASIS_DESCRIPTIONS[report.basis]}."
        if report.is_multi_label:
            score, macro_f1 = report.get_score(), report.get_average_metrics()["f1"]["macro"]
            description = (
                f"Micro-F1: {score.value:.1%} (95% interval {score.interval[0]:.1%} to {score.interval[1]:.1%}), "
                f"macro-F1: {macro_f1:.1%}, on {BASIS_DESCRIPTIONS[report.basis]}. Every class right: {accuracy}."
            )
    else:
        description = f"No overall accuracy. {_describe_class_coverage(report)}"
    return f"{description} {describe_unmeasured_classes(report.unmeasured_classes)}".strip()


def summarize_report(report: Report) -> EvaluationSummary:
    score, baseline = report.overall_score, report.get_score(MAJORITY)
    headline, uncertainty = "No overall accuracy yet", _describe_class_coverage(report)
    if score:
        lower, upper = score.interval
        # An accuracy of 99.6% must not be displayed as 100%.
        percent = f"{1 if score.value == 1 else min(score.value, 0.99):.0%}"
        headline = f"F1 score of {percent}" if report.is_multi_label else f"Right {percent} of the time"
        uncertainty = (
            f"Measured on {score.row_count:,} {BASIS_DESCRIPTIONS[report.basis]}. The true figure very likely lies "
            f"between {lower:.0%} and {upper:.0%}. Always giving the commonest class would score {baseline.value:.0%}."
        )
        if report.is_multi_label:
            uncertainty += (
                " F1 falls both when a class is missed and when one is wrongly given. "
                f"{report.get_accuracy().value:.0%} of the articles get exactly their classes."
            )

    weakest_class, words_to_review, has_weak_class = _describe_weakest_class(report)

    sample_size_advice = ""
    if len(report.true_labels) < MIN_EVALUATED_ROWS:
        sample_size_advice = (
            f"Too few articles were scored to be sure: {len(report.true_labels)}, where {MIN_EVALUATED_ROWS} or more "
            "are advised. Check a random sample under Review, or add a test file."
        )

    is_ready = False
    if score and (score.value < _MIN_READY_ACCURACY or score.value <= baseline.value or has_weak_class):
        next_step = (
            f"Improve the classifier: look at the label words{words_to_review}, label more articles under Review, "
            "then train again."
        )
    elif report.unmeasured_classes:
        next_step = f"Label some articles of {format_names(report.unmeasured_classes)}, so that they can be measured."
    elif sample_size_advice:
        next_step = "Score more articles before you rely on the classifier."
    else:
        next_step, is_ready = "Read a few of the errors. If you can accept them, the classifier is ready to use.", True
    return EvaluationSummary(
        headline=headline,
        uncertainty=uncertainty,
        weakest_class=weakest_class,
        unmeasured_classes=describe_unmeasured_classes(report.unmeasured_classes),
        sample_size_advice=sample_size_advice,
        next_step=next_step,
        is_ready=is_ready,
    )


def _describe_class_coverage(report: Report) -> str:
    return (
        f"The {len(report.true_labels):,} scored articles cover only {len(count_classes(report.true_labels))} of the "
        f"{len(report.classes)} classes."
    )


def _find_weakest_class(report: Report) -> tuple[str, str, Proportion]:
    """Return the class with the lowest upper bound on recall, its most frequent wrong prediction, and its recall.

    The upper bound keeps one error in a class of one row from outranking a large class with low recall.
    """
    errors = [
        (*get_class_indices(label), *get_class_indices(predicted))
        for label, predicted in zip(report.true_labels, report.predicted_labels, strict=True)
        if label != predicted
    ]
    row_counts, error_counts = count_classes(report.true_labels), Counter(label for label, _ in errors)
    recalls = {label: Proportion(row_counts[label] - count, row_counts[label]) for label, count in error_counts.items()}
    weakest = min(recalls, key=lambda label: (recalls[label].value >= _MIN_READY_RECALL, recalls[label].interval[1]))
    [(confused, _)] = Counter(predicted for label, predicted in errors if label == weakest).most_common(1)
    return report.classes[weakest], report.classes[confused], recalls[weakest]


def _describe_weakest_class(report: Report) -> tuple[str, str, bool]:
    """Return a sentence, the words " of" and the classes to review, and whether the class is too weak to rely on."""
    if report.is_correct.all():
        return "No article was misclassified.", "", False
    if report.is_multi_label:
        return _describe_weakest_label_set_class(report)
    name, confused_name, recall = _find_weakest_class(report)
    sentence = (
        f"The weakest class is “{name}”: it gets {recall.correct_count} of {recall.row_count} right, "
        f"and is most often taken for “{confused_name}”."
    )
    return sentence, f" of “{name}” and “{confused_name}”", recall.value < _MIN_READY_RECALL


def _describe_weakest_label_set_class(report: Report) -> tuple[str, str, bool]:
    """The weakest class has the lowest upper bound on TP / (TP + FP + FN)."""
    is_true, is_predicted = (
        to_indicators(labels, len(report.classes)) for labels in (report.true_labels, report.predicted_labels)
    )
    hits, totals = (is_true & is_predicted).sum(0).tolist(), (is_true | is_predicted).sum(0).tolist()
    candidates = [index for index, hit in enumerate(hits) if hit < totals[index] and index != report.fallback_index]
    index = min(candidates, key=lambda index: Proportion(hits[index], totals[index]).interval[1])
    name, hit, support = report.classes[index], hits[index], int(is_true[:, index].sum())
    sentence = (
        f"The weakest class is “{name}”: it is found in {hit} of its {support} articles, "
        f"and wrongly given to {totals[index] - support}."
    )
    return sentence, f" of “{name}”", 2 * hit / (hit + totals[index]) < _MIN_READY_RECALL
