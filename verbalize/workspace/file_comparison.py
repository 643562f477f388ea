"""A predicted file's class proportions and confidence, beside those of its classifier's training corpus."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from verbalize.workspace.predicted_files import PredictedFile

FILE, TRAINING = "This file", "Training articles"
_BIN_EDGES = np.arange(11) / 10


@dataclass(frozen=True)
class FileComparison:
    """The tables have the columns `name`, `source` and `share`. A source is omitted where it has no data."""

    class_shares: pd.DataFrame
    confidence_shares: pd.DataFrame
    mean_confidence: dict[str, float]
    not_sure_shares: dict[str, float]
    """Empty if the classifier has no threshold."""


def compare_file(file: PredictedFile) -> FileComparison | None:
    """Return None if no row has text."""
    summary, manifest, profile = file.summary, file.manifest, file.profile
    if not (text_count := summary.row_count - summary.empty_count):
        return None
    shares = {FILE: np.array([summary.class_counts[name] for name in manifest.classes]) / text_count}
    confidence = {FILE: file.predictions.confidence[file.rows.text_lengths > 0]}
    if profile:
        shares[TRAINING] = profile.class_shares
        if len(profile.confidence):
            confidence[TRAINING] = profile.confidence
    order = np.argsort(-sum(shares.values(), np.zeros(len(manifest.classes))), stable=True)
    bin_names = [f"{start:.0%} to {start + 0.1:.0%}" for start in _BIN_EDGES[:-1]]
    histograms = {source: np.histogram(values, _BIN_EDGES)[0] / len(values) for source, values in confidence.items()}
    threshold = manifest.threshold
    return FileComparison(
        _stack_sources(pd.DataFrame(shares, list(manifest.classes)).iloc[order]),
        _stack_sources(pd.DataFrame(histograms, bin_names)[::-1]),
        {source: float(values.mean()) for source, values in confidence.items()},
        {source: float((values < threshold).mean()) for source, values in confidence.items() if threshold is not None},
    )


def _stack_sources(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(names="name").melt("name", var_name="source", value_name="share")
