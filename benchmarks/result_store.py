"""Measurements on disk, one JSON file per case, so that an interrupted benchmark resumes."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from verbalize.common.files import write_bytes_atomically
from verbalize.common.serialization import compute_digest
from verbalize.data.labels import has_label_sets
from verbalize.evaluation.metrics import (
    Labels,
    compute_accuracy,
    compute_average_metrics,
    compute_calibration_error,
    compute_score,
    mark_correct_rows,
)

type Metrics = Mapping[str, float]

_MAX_PRINTED_COLUMNS = 8


@dataclass(frozen=True)
class ResultStore:
    directory: Path
    max_seed_count: int | None = None
    """A case whose `seed` is at least this is skipped."""

    def measure_case(self, table_name: str, case: Mapping[str, Any], measure: Callable[[], Metrics]) -> None:
        """Store the result of `measure` in a table, unless that table already has `case`."""
        path = self.directory / table_name / f"{compute_digest(case)}.json"
        if path.exists() or (self.max_seed_count is not None and case.get("seed", 0) >= self.max_seed_count):
            return
        record = {"case": case, "metrics": {name: float(value) for name, value in measure().items()}}
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes_atomically(path, json.dumps(record).encode())
        print(table_name, record, flush=True)

    def get_artifact_path(self, name: str) -> Path:
        """Return the path of a classifier or model that a later case loads."""
        (directory := self.directory / "artifacts").mkdir(parents=True, exist_ok=True)
        return directory / name

    def load_table(self, table_name: str) -> pd.DataFrame:
        """Return the metrics' means over seeds and `run_count`, indexed by the other keys of the cases."""
        records = [json.loads(path.read_bytes()) for path in (self.directory / table_name).glob("*.json")]
        keys = list(dict.fromkeys(key for record in records for key in record["case"] if key != "seed"))
        frame = pd.DataFrame([record["case"] | record["metrics"] for record in records])
        groups = frame.drop(columns="seed", errors="ignore").groupby(keys, dropna=False)
        return groups.mean().assign(run_count=groups.size())

    def format_tables(self) -> str:
        sections = []
        for table_name in sorted({path.parent.name for path in self.directory.glob("*/*.json")}):
            table = self.load_table(table_name).round(3)
            table = table.T if table.shape[1] > _MAX_PRINTED_COLUMNS else table
            sections.append(f"## {table_name}\n{table.to_string(na_rep='')}")
        return "\n\n".join(sections)


def compute_metrics(
    true_labels: Labels, predicted_labels: Labels, confidence: ArrayLike | None = None
) -> dict[str, float]:
    """Return accuracy, macro F1 and, given `confidence`, the expected calibration error.

    For label sets there is also micro-F1, and the accuracy and calibration are those of the whole set.
    """
    metrics = {
        "accuracy": compute_accuracy(true_labels, predicted_labels).value,
        "macro_f1": compute_average_metrics(true_labels, predicted_labels)["f1"]["macro"],
    }
    if has_label_sets(true_labels):
        metrics["micro_f1"] = compute_score(true_labels, predicted_labels).value
    if confidence is not None:
        is_correct = mark_correct_rows(true_labels, predicted_labels)
        metrics["calibration_error"] = compute_calibration_error(confidence, is_correct)
    return metrics


def compute_probability_metrics(true_labels: Labels, probabilities: np.ndarray) -> dict[str, float]:
    """Return `compute_metrics` for `probabilities` of shape (rows, classes)."""
    return compute_metrics(true_labels, probabilities.argmax(1), probabilities.max(1))
