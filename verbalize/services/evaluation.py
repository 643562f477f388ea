"""Evaluation of a trained classifier on labelled articles. Importing this module does not import torch."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import Progress, ignore_progress
from verbalize.data.corpus import Examples, Row, select_held_out_rows, summarize_rejected_rows
from verbalize.evaluation.report import Report, build_report
from verbalize.evaluation.summary import describe_accuracy
from verbalize.inference.predictor import Predictor
from verbalize.services.inputs import load_rows, warn_of_rejected_rows
from verbalize.services.options import Source, TableOptions


def select_held_out_examples(predictor: Predictor, examples: Examples) -> Examples:
    """Return `examples` without the rows that `predictor` was trained on, and without their near-duplicates."""
    rows = [Row(article, label) for article, label in zip(examples.articles, examples.labels, strict=True)]
    return Examples.from_rows(select_held_out_rows(rows, predictor.manifest.training_keys)[0])


def evaluate_examples(predictor: Predictor, examples: Examples, progress: Progress = ignore_progress) -> Report:
    """Score the final model and the majority baseline on the held-out `examples`, whose labels index its classes."""
    if not (examples := select_held_out_examples(predictor, examples)):
        raise _create_no_rows_error()
    probabilities = predictor.predict_batch(examples.articles, progress).probabilities
    return build_report("test", predictor.manifest, examples, probabilities)


def evaluate_table(
    predictor: Predictor, source: Source, options: TableOptions, progress: Progress = ignore_progress
) -> Report:
    """Score the held-out rows of a labelled table, and warn of the others."""
    rows = load_rows(source, predictor.manifest, options, labelled=True)
    rows, rejected_rows = select_held_out_rows(rows, predictor.manifest.training_keys)
    if not rows:
        raise _create_no_rows_error(summarize_rejected_rows(rejected_rows))
    warn_of_rejected_rows(rejected_rows)
    return evaluate_examples(predictor, Examples.from_rows(rows), progress)


def collect_metrics(report: Report) -> dict[str, Any]:
    """Return the metrics as JSON values. The overall ones are None if the rows cover too few classes."""
    if report.overall_accuracy is None:
        warnings.warn(describe_accuracy(report), stacklevel=2)
    group_report = report.merge_groups()
    return _collect_level_metrics(report) | ({"groups": _collect_level_metrics(group_report)} if group_report else {})


def get_class_table(report: Report) -> pd.DataFrame:
    """Return each class's metrics and, in a multi-label report, its threshold. The fallback class has none."""
    table = report.get_class_metrics().drop(columns="measured")
    if report.class_thresholds:
        is_fallback = np.arange(len(table)) == report.fallback_index
        table["threshold"] = np.where(is_fallback, np.nan, report.class_thresholds)
    return table


def format_metrics(report: Report) -> str:
    """Return the overall score, the per-class metrics and their averages as plain text, then those of the groups."""
    tables = [get_class_table(report), *([report.get_average_metrics()] if report.overall_accuracy else [])]
    sections = [describe_accuracy(report), *(table.round(3).to_string(na_rep="-") for table in tables)]
    if group_report := report.merge_groups():
        sections.append(f"By group. {format_metrics(group_report)}")
    return "\n\n".join(sections)


def _collect_level_metrics(report: Report) -> dict[str, Any]:
    accuracy, f1 = report.overall_accuracy, report.get_average_metrics()["f1"]
    table = get_class_table(report).dropna(subset="f1")
    metrics = {
        "accuracy": accuracy.value if accuracy else None,
        "macro_f1": float(f1["macro"]) if accuracy else None,
        "rows": len(report.true_labels),
        "interval": list(accuracy.interval) if accuracy else None,
        "classes": table.replace({np.nan: None}).to_dict("index"),
        "unmeasured_classes": report.unmeasured_classes,
    }
    if report.is_multi_label:
        score = report.overall_score
        metrics |= {"micro_f1": score and score.value, "micro_f1_interval": score and list(score.interval)}
    return metrics


def _create_no_rows_error(causes: Sequence[str] = ()) -> VerbalizeError:
    remedy = "Give labelled articles that the classifier did not learn from."
    return VerbalizeError(" ".join(["No row is left to score.", *causes, remedy]))
