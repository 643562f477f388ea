"""Class proportions, corrected by a labelled random sample: prediction-powered inference.

The estimator is PPI++ (Angelopoulos, Duchi and Zrnic, 2023) for a finite, stratified population. With f and y the
class indicators of the predictions and labels of N rows, of which n are labelled, and a weight w:

    estimate = w * mean_N(f) + mean_n(y - w * f)
    variance = (1 - n / N) * (var_n(y - w * f) + unseen_error_count / n) / n

A group's estimate is the sum over its strata, each weighted by its share of the group's rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from verbalize.common import limits
from verbalize.data.label_sets import LabelSet

KNOWN = -1
"""The stratum of the rows that were labelled without being sampled. They are counted, and correct no other row."""
UNLABELLED = -1

_NORMAL_QUANTILE = 1.959964
_UNSEEN_ERROR_COUNT = 1.25
"""The sample often has no error in a rare class, and the plain normal interval then has no width."""
MAX_UNSAMPLED_SHARE = 0.2
"""Up to this share of a group may be in strata with no labelled row. The interval allows for their worst case."""


class Method(StrEnum):
    CORRECTED = "corrected"
    FULLY_LABELLED = "fully labelled"
    COUNTED = "plain count"


@dataclass(frozen=True, kw_only=True, eq=False)
class Population:
    """Classified rows. Within each stratum, the labelled rows are a simple random sample of its articles."""

    classes: list[str]
    indicators: np.ndarray
    """The distinct sets of classes, of shape (sets, classes)."""
    predicted: np.ndarray
    """For each row, an index into `indicators`."""
    labels: np.ndarray
    """For each row, an index into `indicators`, or UNLABELLED."""
    strata: np.ndarray
    articles: np.ndarray
    """For each row, an article index. The copies of an article are sampled together, so they are one observation."""

    @classmethod
    def from_label_sets(
        cls,
        classes: Sequence[str],
        predicted: Sequence[LabelSet],
        labels: Sequence[LabelSet | None],
        *,
        strata: ArrayLike = 0,
        articles: ArrayLike | None = None,
    ) -> Population:
        """Encode one set of class names a row. None is no label. By default, every row is a different article."""
        label_sets = [names for names in dict.fromkeys([*predicted, *labels]) if names is not None]
        indices = {None: UNLABELLED} | {names: index for index, names in enumerate(label_sets)}
        return cls(
            classes=list(classes),
            indicators=np.array([[name in names for name in classes] for names in label_sets], float),
            predicted=np.array([indices[names] for names in predicted], int),
            labels=np.array([indices[names] for names in labels], int),
            strata=np.broadcast_to(strata, len(predicted)),
            articles=np.arange(len(predicted)) if articles is None else np.asarray(articles),
        )

    def __len__(self) -> int:
        return len(self.predicted)

    @cached_property
    def is_sampled(self) -> np.ndarray:
        return (self.labels != UNLABELLED) & (self.strata != KNOWN)

    @cached_property
    def sample_weights(self) -> np.ndarray:
        """For each sampled row, the number of rows of its stratum that it stands for."""
        strata = np.unique(self.strata, return_inverse=True)[1]
        sampled_strata = strata[self.is_sampled]
        return np.bincount(strata)[sampled_strata] / np.bincount(sampled_strata)[sampled_strata]

    def get_indicators(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictions and the labels of labelled `rows`, each of shape (rows, classes)."""
        return self.indicators[self.predicted[rows]], self.indicators[self.labels[rows]]

    def count_classes(self, set_indices: np.ndarray) -> np.ndarray:
        present, counts = np.unique(set_indices, return_counts=True)
        return counts @ self.indicators[present]


def estimate_prevalence(population: Population, groups: pd.Categorical) -> pd.DataFrame:
    """Return a row for each class in each non-empty group, in the order of the categories.

    The columns are group, class, prevalence, ci_lower, ci_upper, row_count, labelled_count (the sampled rows),
    predicted_share and method. A plain count has no interval.
    """
    groups, class_count = groups.remove_unused_categories(), len(population.classes)
    limits.check_limit(
        len(groups.categories), limits.MAX_GROUPS, "groups", "Choose a column with fewer values, or a longer period."
    )
    estimator = _Estimator(population)
    group_rows = np.split(np.argsort(groups.codes, kind="stable"), np.bincount(groups.codes).cumsum()[:-1])
    estimates, methods = zip(*map(estimator.estimate_group, group_rows), strict=True)
    prevalence, lower, upper = np.concatenate(estimates, axis=1)
    columns = {
        "group": np.repeat(groups.categories.to_numpy(), class_count),
        "class": population.classes * len(group_rows),
        "prevalence": prevalence,
        "ci_lower": lower,
        "ci_upper": upper,
        "row_count": np.repeat([len(rows) for rows in group_rows], class_count),
        "labelled_count": np.repeat([population.is_sampled[rows].sum() for rows in group_rows], class_count),
        "predicted_share": np.concatenate(
            [population.count_classes(population.predicted[rows]) / len(rows) for rows in group_rows]
        ),
        "method": np.repeat([method.value for method in methods], class_count),
    }
    return pd.DataFrame(columns)


def compute_audit_accuracy(population: Population) -> float:
    """Return the share of rows whose prediction is exactly their label, from the sample weighted by stratum."""
    predictions, targets = population.get_indicators(population.is_sampled)
    return float(np.average((predictions == targets).all(1), weights=population.sample_weights))


def compute_audit_metrics(population: Population) -> pd.DataFrame:
    """Return the columns class, precision, recall and labelled_count, from the sample weighted by stratum.

    Precision is NaN for a class that the sample never predicts, and recall for one that it never labels.
    """
    weights, (predictions, targets) = population.sample_weights, population.get_indicators(population.is_sampled)
    frame = pd.DataFrame({"class": population.classes})
    correct = pd.Series(weights @ (predictions * targets))
    return frame.assign(
        precision=correct / (weights @ predictions),
        recall=correct / (weights @ targets),
        labelled_count=targets.sum(0).astype(int),
    )


class _Estimator:
    """Holds what is fitted once, on the sample of all groups."""

    def __init__(self, population: Population) -> None:
        self._population = population
        predictions, targets = population.get_indicators(population.is_sampled)
        self._weight = _fit_weight(predictions, targets)
        # An unseen miss is more likely in a class that the classifier has not been seen to find. With no evidence
        # that it finds the class at all, the upper limit is close to the sample's own "rule of three".
        miss_rates = ((targets * (1 - predictions)).sum(0) + 1) / (targets.sum(0) + 1)
        self._unseen_counts = np.array(
            [np.full_like(miss_rates, _UNSEEN_ERROR_COUNT), 1 + _UNSEEN_ERROR_COUNT * miss_rates]
        )
        self._is_single_label = bool((population.indicators.sum(1) == 1).all())

    def estimate_group(self, rows: np.ndarray) -> tuple[np.ndarray, Method]:
        """Return the estimates, lower limits and upper limits, of shape (3, classes)."""
        population, row_count = self._population, len(rows)
        is_labelled = population.labels[rows] != UNLABELLED
        cells = np.unique(population.strata[rows], return_inverse=True)[1]
        sizes, sample_sizes = np.bincount(cells), np.bincount(cells, is_labelled)
        is_unsampled, sample, sample_cells = sample_sizes[cells] == 0, rows[is_labelled], cells[is_labelled]
        if is_labelled.all():
            return np.array([population.count_classes(population.labels[rows]) / row_count] * 3), Method.FULLY_LABELLED
        if is_unsampled.mean() > MAX_UNSAMPLED_SHARE or not population.is_sampled[rows].any():
            shares = population.count_classes(population.predicted[rows]) / row_count
            return np.array([shares, shares * np.nan, shares * np.nan]), Method.COUNTED

        predictions, targets = population.get_indicators(sample)
        residuals = targets - self._weight * predictions
        row_weights = sizes[sample_cells] / sample_sizes[sample_cells] / row_count
        counted = population.count_classes(population.predicted[rows[is_unsampled]]) / row_count
        sampled_counts = population.count_classes(population.predicted[rows[~is_unsampled]])
        estimate = counted + self._weight * sampled_counts / row_count + row_weights @ residuals

        # Whatever the other rows are, a proportion lies within these.
        floor = targets.sum(0) / row_count
        ceiling = floor + (~is_labelled).mean()
        centre = estimate.clip(floor, ceiling)
        estimate = _rescale_to_one(centre, floor) if self._is_single_label else centre

        scales = row_weights * np.sqrt(1 - sample_sizes[sample_cells] / sizes[sample_cells])
        # An unseen error would be shared by all the copies of its article.
        copy_counts = np.unique(population.articles[rows[~is_labelled]], return_counts=True)[1]
        unseen_scale = scales.max() * (copy_counts @ copy_counts) / copy_counts.sum()
        variance = _compute_variance(residuals, scales, population.articles[sample])
        below, above = _NORMAL_QUANTILE * np.sqrt(variance + self._unseen_counts * unseen_scale**2)
        lower = (centre - below - counted).clip(floor, estimate)
        upper = (centre + above + is_unsampled.mean() - counted).clip(estimate, ceiling)
        return np.array([estimate, lower, upper]), Method.CORRECTED


def _fit_weight(predictions: np.ndarray, targets: np.ndarray) -> float:
    """Return sum_c cov(y_c, f_c) / sum_c var(f_c) within [0, 1], from two arrays of shape (sample, classes).

    It minimizes the total variance. One weight for all classes keeps a group's estimates summing to 1.
    """
    if not len(predictions) or not (variance := predictions.var(0).sum()):
        return 0.0
    covariance = ((predictions * targets).mean(0) - predictions.mean(0) * targets.mean(0)).sum()
    return float(np.clip(covariance / variance, 0, 1))


def _compute_variance(residuals: np.ndarray, scales: np.ndarray, articles: np.ndarray) -> np.ndarray:
    """Return the variance of scales @ residuals, of shape (classes,), with each article as one cluster.

    Deviations are from the mean of all strata, which is conservative, and defined for a stratum with one row.
    """
    is_random = scales > 0
    residuals, scales = residuals[is_random], scales[is_random]
    distinct_articles, clusters = np.unique(articles[is_random], return_inverse=True)
    totals = np.zeros((cluster_count := len(distinct_articles), residuals.shape[1]))
    if cluster_count > 1:
        np.add.at(totals, clusters, scales[:, None] * (residuals - np.average(residuals, 0, scales**2)))
    return (totals**2).sum(0) * cluster_count / max(1, cluster_count - 1)


def _rescale_to_one(estimate: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return proportions that sum to 1 again after clipping, none of them below `floor`."""
    excess = estimate - floor
    return floor + excess * (1 - floor.sum()) / excess.sum() if excess.sum() > 0 else estimate
