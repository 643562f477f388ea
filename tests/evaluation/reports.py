from types import SimpleNamespace

from verbalize.evaluation.report import FINAL, Report


def make_report(true_labels, predicted_labels, confidence=None, classes="AB"):
    keys = [str(index) for index in range(len(true_labels))]
    return Report(
        basis="test",
        classes=list(classes),
        keys=keys,
        texts=keys,
        entities=[""] * len(keys),
        true_labels=list(true_labels),
        predictions={FINAL: list(predicted_labels)},
        confidence=[1.0] * len(keys) if confidence is None else list(confidence),
    )


def make_report_with_errors(row_count, error_count):
    """Two balanced classes that share the errors equally."""
    true_labels = [index % 2 for index in range(row_count)]
    return make_report(true_labels, [label ^ (index < error_count) for index, label in enumerate(true_labels)])


def make_scheme(classes, **fields):
    """Stand in for the manifest or the configuration that labels and reports take their classes from."""
    defaults = {"class_codes": (), "class_groups": (), "class_thresholds": (), "fallback_index": None}
    return SimpleNamespace(classes=classes, names=classes, **defaults | {"multi_label": False} | fields)
