"""The default recipe on analysts' coding jobs, beside the commonest class, a logistic regression and SetFit."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import mode

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

from benchmarks.protocol import SEEDS, Dataset, sample_corpus
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore, compute_metrics
from verbalize.data.corpus import Corpus, Row
from verbalize.data.labels import count_classes, from_indicators, to_indicators
from verbalize.evaluation.report import CASCADE_STEP, LABELS_STEP
from verbalize.scorers.head import build_feature_matrix, collect_vectors
from verbalize.services import training
from verbalize.training.config import ClassifierConfig
from verbalize.training.model_context import ModelContext

_LABEL_COUNTS = {
    "policy_speeches": (0, 100),
    "assistant_requests": (0, 100),
    "stance_feminism": (0, 100),
    "irony": (100, 500),
    "banking_multi": (0, 100, 800),
    "newswire_multi": (0, 100),
    "sst2": (0, 32),
    "sib200_fr": (0, 32),
    "ag_news": (0, 32, 128),
    "dbpedia": (0, 32, 128),
    "yahoo": (0, 32, 128),
}
_PENALTY = 0.01
"""For rows of unit norm, scikit-learn's default of 1 predicts little but the commonest class."""
_PAIR_COUNT = 5
_SMALL_CLASS_SHARES = (0.015, 0.06)


@register_part("default", tuple(_LABEL_COUNTS))
def measure_default(dataset: Dataset, store: ResultStore) -> None:
    """The default recipe where it is `quick`, and the baselines on the same rows."""
    _measure_methods(dataset, store, {"quick": partial(_measure_recipe, "quick"), **_BASELINES})


@register_part("default-finetune", tuple(_LABEL_COUNTS))
def measure_default_finetune(dataset: Dataset, store: ResultStore) -> None:
    """The default recipe where it is `finetune`."""
    for label_count, seed, corpus in _list_corpora(dataset):
        if training.get_default_recipe(config := dataset.build_config(corpus), corpus) == "finetune":
            case = {"data": dataset.name, "labels": label_count, "method": "finetune", "seed": seed}
            store.measure_case("default", case, partial(_measure_recipe, "finetune", config, corpus, seed))


@register_part("default-setfit", tuple(_LABEL_COUNTS))
def measure_default_setfit(dataset: Dataset, store: ResultStore) -> None:
    """SetFit with a MiniLM body, at each data set's lowest label count above 0."""
    from benchmarks._setfit_baseline import SetFitBaseline

    def measure_seed(corpus: Corpus, seed: int) -> Metrics:
        baseline = SetFitBaseline.train_model(dataset, corpus.labelled, seed, is_small=True)
        return compute_metrics(corpus.test.labels, baseline.predict_labels(corpus.test.articles))

    label_count = min(filter(None, _LABEL_COUNTS[dataset.name]))
    for seed in SEEDS:
        case = {"data": dataset.name, "labels": label_count, "method": "setfit", "seed": seed}
        store.measure_case("default", case, partial(measure_seed, dataset.sample_corpus(label_count, seed), seed))


@register_part("rare-classes", ("policy_speeches",))
def measure_rare_classes(dataset: Dataset, store: ResultStore) -> None:
    """Random pairs of small classes, with every other class as Other. The seed selects the pair and the labels."""
    counts = count_classes(row.label for row in dataset.pool if row.label is not None)
    low, high = (share * len(dataset.pool) for share in _SMALL_CLASS_SHARES)
    small_classes = [index for index, count in sorted(counts.items()) if low <= count <= high]
    random.Random(0).shuffle(small_classes)

    def measure_pair(pair: list[int], label_count: int, seed: int, measure: _Method) -> Metrics:
        def relabel_rows(rows: Sequence[Row]) -> list[Row]:
            return [replace(row, label=pair.index(row.label) if row.label in pair else len(pair)) for row in rows]

        config = dataset.build_config(dataset.sample_corpus(0, 0))
        assert config.fallback_index is not None
        fallback = replace(config.classes[config.fallback_index], description="")
        config = config.with_classes([*(config.classes[index] for index in pair), fallback])
        corpus = sample_corpus(relabel_rows(dataset.pool), relabel_rows(dataset.test), label_count, seed)
        return measure(config, corpus, seed)

    for seed in range(_PAIR_COUNT):
        for label_count in (0, 100):
            for method, measure in _select_methods(
                {"quick": partial(_measure_recipe, "quick"), **_BASELINES}, label_count
            ):
                case = {"data": f"{dataset.name} pairs", "labels": label_count, "method": method, "seed": seed}
                pair = small_classes[2 * seed : 2 * seed + 2]
                store.measure_case("default", case, partial(measure_pair, pair, label_count, seed, measure))


type _Method = Callable[[ClassifierConfig, Corpus, int], Metrics]


def _list_corpora(dataset: Dataset) -> Iterator[tuple[int, int, Corpus]]:
    for label_count in _LABEL_COUNTS[dataset.name]:
        for seed in SEEDS if label_count else SEEDS[:1]:
            yield label_count, seed, dataset.sample_corpus(label_count, seed)


def _select_methods(methods: dict[str, _Method], label_count: int) -> list[tuple[str, _Method]]:
    return [(name, method) for name, method in methods.items() if label_count or name != "logistic"]


def _measure_methods(dataset: Dataset, store: ResultStore, methods: dict[str, _Method]) -> None:
    # The configuration depends on the pool's texts, and not on which of them have labels.
    config = dataset.build_config(dataset.sample_corpus(0, 0))
    for label_count, seed, corpus in _list_corpora(dataset):
        for method, measure in _select_methods(methods, label_count):
            case = {"data": dataset.name, "labels": label_count, "method": method, "seed": seed}
            store.measure_case("default", case, partial(measure, config, corpus, seed))


def _measure_recipe(recipe: str, config: ClassifierConfig, corpus: Corpus, seed: int) -> Metrics:
    """Also return the score before the last step. `finetune` gets no cascade, which would double its time."""
    report = training.train(config, corpus, recipe=recipe, seed=seed, cascade=recipe == "quick").report
    assert report is not None
    scores = report.get_step_table().set_index("step")["score"]
    metrics = compute_metrics(report.true_labels, report.predicted_labels, report.confidence)
    if recipe == "finetune":
        return metrics | {"without_fine_tuning": scores[LABELS_STEP]}
    return metrics | {"without_cascade": scores.drop(CASCADE_STEP, errors="ignore").iloc[-1]}


def _measure_commonest(config: ClassifierConfig, corpus: Corpus, seed: int) -> Metrics:
    return compute_metrics(corpus.test.labels, [mode(corpus.test.labels)] * len(corpus.test))


def _measure_logistic(config: ClassifierConfig, corpus: Corpus, seed: int) -> Metrics:
    encoder = ModelContext(config).encoder
    labelled, test = (
        collect_vectors(encoder.scorers, encoder.encode_articles(examples.articles))
        for examples in (corpus.labelled, corpus.test)
    )
    centers = {kind: vectors.mean(0) for kind, vectors in labelled.items()}
    inputs, test_inputs = (build_feature_matrix(vectors, centers).numpy() for vectors in (labelled, test))
    model = LogisticRegression(alpha=_PENALTY, max_iter=1000)
    if not config.multi_label:
        return compute_metrics(corpus.test.labels, model.fit(inputs, corpus.labelled.labels).predict(test_inputs))
    targets = to_indicators(corpus.labelled.labels, len(config.classes)).astype(int)
    is_predicted = np.asarray(OneVsRestClassifier(model).fit(inputs, targets).predict(test_inputs), bool)
    return compute_metrics(corpus.test.labels, from_indicators(is_predicted, config.fallback_index))


_BASELINES: dict[str, _Method] = {"commonest": _measure_commonest, "logistic": _measure_logistic}
