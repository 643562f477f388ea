"""Accuracy of the recipes and of SetFit, ablations of the quick recipe, and robustness to class imbalance."""

import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

from benchmarks.protocol import (
    ALL_DATASETS,
    MULTI_LABEL_DATASETS,
    PAPER_DATASETS,
    SEEDS,
    Dataset,
    evaluate_recipe,
    sample_corpus,
)
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore, compute_metrics, compute_probability_metrics
from verbalize.data.corpus import Corpus, Examples, Row
from verbalize.evaluation.ensembles import MEAN_LOGIT
from verbalize.evaluation.report import CALIBRATED_ZERO_SHOT, ZERO_SHOT
from verbalize.training.hyperparameters import Hyperparameters, Stage
from verbalize.training.pipeline import train_classifier
from verbalize.training.recipes import list_training_articles

_CLASS_PERCENTAGES = {4: (70, 15, 10, 5), 10: (50, 15, 10, 7, 5, 4, 3, 2, 2, 2)}
"""The imbalanced class distribution, by class count."""


@register_part("quick", (*ALL_DATASETS, *MULTI_LABEL_DATASETS))
def measure_quick(dataset: Dataset, store: ResultStore) -> None:
    label_counts = (0, 32, 64, 128) if dataset.is_from_paper else (dataset.default_label_count,)
    for label_count in (
        [count for count in (0, 100, 800) if count < len(dataset.pool)] if dataset.is_multi_label else label_counts
    ):
        _measure_recipe(dataset, store, "quick", label_count, SEEDS if label_count else SEEDS[:1], use_unlabelled=True)
    if dataset.is_from_paper:
        _measure_recipe(dataset, store, "quick", 32, SEEDS, use_unlabelled=False)


@register_part("finetune", PAPER_DATASETS)
def measure_finetune(dataset: Dataset, store: ResultStore) -> None:
    for use_unlabelled in (True, False):
        _measure_recipe(dataset, store, "finetune", dataset.default_label_count, SEEDS, use_unlabelled=use_unlabelled)
    _measure_recipe(dataset, store, "finetune", 128, SEEDS[:1], use_unlabelled=True)


@register_part("paper", PAPER_DATASETS)
def measure_paper(dataset: Dataset, store: ResultStore) -> None:
    """Measure the published recipe with the same model and rows as the other recipes."""
    _measure_recipe(dataset, store, "paper", dataset.default_label_count, SEEDS, use_unlabelled=False)


@register_part("setfit", ALL_DATASETS)
def measure_setfit(dataset: Dataset, store: ResultStore) -> None:
    def measure_seed(seed: int) -> Metrics:
        from benchmarks._setfit_baseline import SetFitBaseline

        corpus = dataset.sample_corpus(dataset.default_label_count, seed, use_unlabelled=False)
        baseline = SetFitBaseline.train_model(dataset, corpus.labelled, seed)
        if seed == SEEDS[0]:
            baseline.save_model(store.get_artifact_path(f"{dataset.name}-setfit"))
        return compute_probability_metrics(corpus.test.labels, baseline.predict_probabilities(corpus.test.articles))

    case = {"data": dataset.name, "method": "setfit", "labels": dataset.default_label_count, "unlabelled": False}
    for seed in SEEDS if dataset.is_from_paper else SEEDS[:1]:
        store.measure_case("accuracy", case | {"seed": seed}, partial(measure_seed, seed))


@register_part("ablation", ALL_DATASETS)
def measure_ablations(dataset: Dataset, store: ResultStore) -> None:
    """Add the quick recipe's components cumulatively, then disable each scorer and each stage alone."""

    def measure_seed(seed: int) -> Metrics:
        corpus = dataset.sample_corpus(dataset.default_label_count, seed)
        config = dataset.build_config(corpus)
        result = train_classifier(config, corpus, recipe="quick", seed=seed)
        assert result.report is not None
        kinds = [scorer.kind for scorer in result.classifier.manifest.scorers]

        def measure_ablation(rows: Corpus, stages: Iterable[Stage] = (), scorers: Iterable[str] = ()) -> float:
            hyperparameters = Hyperparameters(disabled_stages=frozenset(stages), disabled_scorers=frozenset(scorers))
            report = train_classifier(config, rows, recipe="quick", seed=seed, hyperparameters=hyperparameters).report
            assert report is not None
            return report.get_accuracy().value

        # Labels also reach the priors and the pseudo-labels, so disabling the label fit would not exclude them.
        unlabelled_corpus = Corpus(unlabelled=list_training_articles(corpus), test=corpus.test)
        return {
            "label_words": result.report.get_accuracy(ZERO_SHOT).value,
            "plus_calibration": result.report.get_accuracy(CALIBRATED_ZERO_SHOT).value,
            **{
                f"plus_{kinds[index]}": measure_ablation(unlabelled_corpus, ["self_training"], kinds[index + 1 :])
                for index in range(1, len(kinds))
            },
            "plus_labels": measure_ablation(corpus, ["self_training"]),
            "plus_self_training": result.report.get_accuracy().value,
            **{f"without_{kind}": measure_ablation(corpus, scorers=[kind]) for kind in kinds},
            **{f"without_{stage}": measure_ablation(corpus, [stage]) for stage in get_args(Stage)},
        }

    for seed in SEEDS:
        store.measure_case("ablation", {"data": dataset.name, "seed": seed}, partial(measure_seed, seed))


@register_part("imbalance", ("ag_news", "yahoo"))
def measure_imbalance(dataset: Dataset, store: ResultStore) -> None:
    """Resample the pool and the test rows to one imbalanced distribution, with each class the largest in turn."""
    class_count = len(dataset.class_names)

    def measure_resample(largest_class: int, label_count: int, is_balanced: bool) -> Metrics:
        other_classes = [index for index in range(class_count) if index != largest_class]
        class_order = [largest_class, *random.Random(largest_class).sample(other_classes, len(other_classes))]
        percentages = dict(zip(class_order, _CLASS_PERCENTAGES[class_count], strict=True))
        pool, test = (resample_classes(rows, percentages) for rows in (dataset.pool_sample, dataset.test))
        corpus = sample_corpus(pool, test, label_count, largest_class, is_balanced=is_balanced)
        report = evaluate_recipe(dataset.build_config(corpus), corpus)
        metrics = compute_metrics(report.true_labels, report.predicted_labels)
        zero_shot_metrics = compute_metrics(report.true_labels, report.predictions[ZERO_SHOT])
        return metrics | {f"{name}_gain": metrics[name] - zero_shot_metrics[name] for name in metrics}

    for label_count, is_balanced in ((0, False), (32, False), (32, True)):
        for largest_class in range(class_count):
            case = {"data": dataset.name, "labels": label_count, "balanced": is_balanced, "seed": largest_class}
            store.measure_case("imbalance", case, partial(measure_resample, largest_class, label_count, is_balanced))


def resample_classes(rows: Sequence[Row], percentages: Mapping[int, int]) -> list[Row]:
    """Return the largest subset of `rows` in which each class index has its value in `percentages`."""
    rows_by_class = {label: [row for row in rows if row.label == label] for label in percentages}
    scale = min(len(rows_by_class[label]) / percentage for label, percentage in percentages.items())
    return [
        row for label, percentage in percentages.items() for row in rows_by_class[label][: round(scale * percentage)]
    ]


def _measure_recipe(
    dataset: Dataset, store: ResultStore, recipe: str, label_count: int, seeds: Sequence[int], *, use_unlabelled: bool
) -> None:
    def measure_seed(seed: int) -> Metrics:
        corpus = dataset.sample_corpus(label_count, seed, use_unlabelled=use_unlabelled)
        config = dataset.build_recipe_config(corpus, recipe)
        report = evaluate_recipe(config, corpus, recipe, seed)
        metrics = compute_metrics(report.true_labels, report.predicted_labels, report.confidence)
        metrics["ensemble_micro_f1" if dataset.is_multi_label else "ensemble_accuracy"] = report.get_score(
            MEAN_LOGIT
        ).value
        if recipe == "quick" and label_count:
            cross_validation = evaluate_recipe(config, replace(corpus, test=Examples()), recipe, seed)
            lower, upper = cross_validation.get_score().interval
            metrics["interval_coverage"] = lower <= report.get_score().value <= upper
        return metrics

    case = {"data": dataset.name, "method": recipe, "labels": label_count, "unlabelled": use_unlabelled}
    for seed in seeds:
        store.measure_case("accuracy", case | {"seed": seed}, partial(measure_seed, seed))
