"""The paired comparison of two classifiers on the same labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from verbalize.data.labels import Label
from verbalize.evaluation.metrics import Score, compute_class_metrics, compute_score, mark_correct_rows

_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """All labels index `classes`. A negative prediction is a class that is not among them."""

    classes: Sequence[str]
    true_labels: Sequence[Label]
    reference_labels: Sequence[Label]
    predicted_labels: Sequence[Label]
    fallback_index: int | None = None

    def __str__(self) -> str:
        improved_count, regressed_count = len(self.improved_rows), len(self.regressed_rows)
        direction = "clearly better" if improved_count > regressed_count else "clearly worse"
        conclusion = direction if self.p_value < _SIGNIFICANCE_LEVEL else "no clear difference"
        return f"Fixed {improved_count}, broke {regressed_count}: {conclusion}"

    @property
    def improved_rows(self) -> list[int]:
        return self._find_rows(correct=self.predicted_labels, wrong=self.reference_labels)

    @property
    def regressed_rows(self) -> list[int]:
        return self._find_rows(correct=self.reference_labels, wrong=self.predicted_labels)

    @property
    def p_value(self) -> float:
        """McNemar's exact test: a two-sided binomial test on the discordant rows."""
        from scipy.stats import binomtest

        discordant_count = len(self.improved_rows) + len(self.regressed_rows)
        return float(binomtest(len(self.improved_rows), discordant_count).pvalue) if discordant_count else 1.0

    def get_scores(self) -> list[Score]:
        """Return the reference's score, then the other's."""
        pair = self.reference_labels, self.predicted_labels
        return [compute_score(self.true_labels, labels, self.fallback_index) for labels in pair]

    def get_class_metrics(self) -> list[pd.DataFrame]:
        """Return the reference's per-class metrics, then the other's."""
        pair = self.reference_labels, self.predicted_labels
        return [compute_class_metrics(self.true_labels, labels, self.classes) for labels in pair]

    def _find_rows(self, *, correct: Sequence[Label], wrong: Sequence[Label]) -> list[int]:
        is_selected = mark_correct_rows(self.true_labels, correct) & ~mark_correct_rows(self.true_labels, wrong)
        return np.flatnonzero(is_selected).tolist()
