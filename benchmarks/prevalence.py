"""Coverage and width of the intervals for class proportions, over many audit samples of one population."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import norm

from benchmarks.protocol import Dataset, sample_corpus
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore
from verbalize.evaluation.prevalence import UNLABELLED, Population, estimate_prevalence
from verbalize.services.live_model import LiveModel, encode_into_cache, list_training_articles

_DATASETS = ("policy_speeches", "assistant_requests", "sib200_fr")
_SAMPLE_SHARE, _MAX_SAMPLE_SIZE = 0.2, 400
_SAMPLE_COUNT = 500
_RARE_SHARE = 0.02
_ERROR_RATES = {"errors_8_and_16": (0.08, 0.16), "errors_20_and_40": (0.2, 0.4)}
_LABEL_COUNT = 64


@register_part("prevalence", _DATASETS)
def measure_prevalence(dataset: Dataset, store: ResultStore) -> None:
    """Simulate classifiers whose errors differ between two groups of the pool's rows."""

    def measure_classifier(error_rates: tuple[float, float]) -> Metrics:
        labels, generator = np.array([row.label for row in dataset.pool]), np.random.default_rng(0)
        groups = split_groups(labels, generator)
        return simulate_audits(labels, simulate_predictions(labels, groups, error_rates, generator), groups)

    for name, error_rates in _ERROR_RATES.items():
        case = {"data": dataset.name, "classifier": name}
        store.measure_case("prevalence", case, partial(measure_classifier, error_rates))


@register_part("prevalence-quick", _DATASETS)
def measure_quick_prevalence(dataset: Dataset, store: ResultStore) -> None:
    """Use the predictions of the `quick` recipe, for the pool rows whose labels it has not seen."""

    def measure_classifier() -> Metrics:
        corpus = sample_corpus(dataset.pool_sample, (), _LABEL_COUNT, 0)
        config = dataset.build_config(corpus)
        encode_into_cache(config, list_training_articles(config, corpus))
        rows = [row for row in dataset.pool_sample if row.article not in corpus.labelled.articles]
        predicted = LiveModel(config, corpus).classify_articles([row.article for row in rows])[0].classes
        labels = np.array([row.label for row in rows])
        return simulate_audits(labels, predicted, split_groups(labels, np.random.default_rng(0)))

    store.measure_case("prevalence", {"data": dataset.name, "classifier": "quick"}, measure_classifier)


def split_groups(labels: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Return 0 or 1 for each row. Each class leans to one group, so the groups have different proportions."""
    return (generator.random(len(labels)) < generator.uniform(0.3, 0.7, labels.max() + 1)[labels]).astype(int)


def simulate_predictions(
    labels: np.ndarray, groups: np.ndarray, error_rates: tuple[float, float], generator: np.random.Generator
) -> np.ndarray:
    """Half of a class's errors go to one class, which differs by group. The rest go to any other class."""
    class_count = labels.max() + 1
    usual_shifts = generator.integers(1, class_count, (2, class_count))[groups, labels]
    is_usual = generator.random(len(labels)) < 0.5
    shifts = np.where(is_usual, usual_shifts, generator.integers(1, class_count, len(labels)))
    is_error = generator.random(len(labels)) < np.array(error_rates)[groups]
    return (labels + is_error * shifts) % class_count


def simulate_audits(
    labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray, sample_count: int = _SAMPLE_COUNT
) -> Metrics:
    """Compare with Wilson's interval from the audit sample alone, which gets the same finite-population correction."""
    row_count, class_count = len(labels), max(labels.max(), predicted.max()) + 1
    sample_size = min(_MAX_SAMPLE_SIZE, int(_SAMPLE_SHARE * row_count))
    population = Population(
        classes=list(map(str, range(class_count))),
        indicators=np.eye(class_count),
        predicted=predicted,
        labels=labels,
        strata=np.zeros(row_count, int),
        articles=np.arange(row_count),
    )

    def compute_shares(classes: np.ndarray, mask: np.ndarray | bool = True) -> np.ndarray:
        counts = [np.bincount(classes[mask & (groups == group)], minlength=class_count) for group in (0, 1)]
        return np.concatenate([count / count.sum() for count in counts])

    expected, generator = compute_shares(labels), np.random.default_rng(0)
    intervals, sample_intervals, errors = [], [], []
    for _ in range(sample_count):
        is_sampled = generator.permutation(row_count) < sample_size
        audited = replace(population, labels=np.where(is_sampled, labels, UNLABELLED))
        table = estimate_prevalence(audited, pd.Categorical(groups))
        intervals.append(table[["ci_lower", "ci_upper"]].to_numpy().T)
        errors.append(np.abs(table["prevalence"] - expected).mean())
        sizes = (table["labelled_count"] / (1 - table["labelled_count"] / table["row_count"])).to_numpy()
        sample_intervals.append(_compute_wilson_interval(compute_shares(labels, is_sampled), sizes))

    def summarize_intervals(limits: list[np.ndarray]) -> tuple[np.ndarray, float]:
        lower, upper = np.stack(limits, axis=1)
        return ((lower <= expected + 1e-12) & (expected - 1e-12 <= upper)).mean(0), (upper - lower).mean()

    (coverage, width), (sample_coverage, sample_width) = map(summarize_intervals, (intervals, sample_intervals))
    is_rare = (expected > 0) & (expected < _RARE_SHARE)
    return {
        "row_count": row_count,
        "sample_size": sample_size,
        "accuracy": (labels == predicted).mean(),
        "coverage": coverage.mean(),
        "rare_count": is_rare.sum(),
        "rare_coverage": coverage[is_rare].mean() if is_rare.any() else np.nan,
        "min_coverage": coverage.min(),
        "width": width,
        "sample_coverage": sample_coverage.mean(),
        "sample_width": sample_width,
        "narrower_by": 1 - width / sample_width,
        "error": np.mean(errors),
        "count_error": np.abs(compute_shares(predicted) - expected).mean(),
    }


def _compute_wilson_interval(shares: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return limits of shape (2, shares). SciPy's takes whole counts only, and these sizes are effective ones."""
    pull = norm.ppf(0.975) ** 2 / sizes
    margin = np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    return (shares + pull / 2 + np.array([-margin, margin])) / (1 + pull)
