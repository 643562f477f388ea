"""Active learning, label issues and the fallback class, simulated with the true labels; and the passage limit."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from benchmarks.protocol import ALL_DATASETS, SEEDS, Dataset, evaluate_recipe, sample_corpus
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore
from verbalize.common.defaults import NONE_OF_THESE
from verbalize.data.codebook import ClassDefinition
from verbalize.data.corpus import Corpus, Examples, Row, get_article_key
from verbalize.evaluation.metrics import compute_class_metrics
from verbalize.services.codebook import add_classes
from verbalize.services.live_model import LiveModel, encode_into_cache, list_training_articles
from verbalize.training.config import ClassifierConfig
from verbalize.training.model_context import ModelContext

QUERY_COUNT = 64
_RANDOM_SAMPLING_COUNT = 5
_NOISY_LABEL_COUNT, _FLIPPED_LABEL_COUNT, _REVIEWED_ISSUE_COUNT = 128, 13, 20
_REMOVED_CLASS_COUNT = 3
_VALIDATION_ROW_COUNT = 300


@register_part("active-learning", ALL_DATASETS)
def measure_active_learning(dataset: Dataset, store: ResultStore) -> None:
    """Compare QUERY_COUNT labels that the Review page selects with as many random labels, and with twice as many."""

    def measure_accuracies() -> Metrics:
        corpus = sample_corpus(dataset.pool_sample, dataset.test, 0, 0)
        config = dataset.build_config(corpus)

        def measure_accuracy(rows: Corpus) -> float:
            return evaluate_recipe(config, rows).get_accuracy().value

        return {
            "no_labels": measure_accuracy(corpus),
            f"active_{QUERY_COUNT}": measure_accuracy(simulate_queries(config, corpus, dataset.pool, QUERY_COUNT)),
            **{
                f"random_{label_count}": fmean(
                    measure_accuracy(sample_corpus(dataset.pool_sample, dataset.test, label_count, seed))
                    for seed in range(_RANDOM_SAMPLING_COUNT)
                )
                for label_count in (QUERY_COUNT, 2 * QUERY_COUNT)
            },
        }

    store.measure_case("active-learning", {"data": dataset.name}, measure_accuracies)


def simulate_queries(config: ClassifierConfig, corpus: Corpus, pool: Sequence[Row], query_count: int) -> Corpus:
    """Return `corpus` after `query_count` of its unlabelled articles, queried one by one, get their `pool` labels."""
    rows_by_key = {get_article_key(row.article): row for row in pool}
    encode_into_cache(config, list_training_articles(config, corpus))
    queried_rows: list[Row] = []
    for _ in range(query_count):
        query = LiveModel(config, corpus).select_query()
        if query is None:
            raise ValueError(f"query_count is {query_count}, but only {len(queried_rows)} articles could be queried.")
        queried_rows.append(rows_by_key[get_article_key(query)])
        corpus = replace(
            corpus,
            labelled=Examples.from_rows(queried_rows),
            unlabelled=[article for article in corpus.unlabelled if article != query],
            actively_sampled=frozenset(range(len(queried_rows))),
        )
    return corpus


@register_part("label-issues", ALL_DATASETS)
def measure_label_issues(dataset: Dataset, store: ResultStore) -> None:
    """Flip some labels, and measure their recall among the top-ranked label issues."""

    def measure_seed(seed: int) -> Metrics:
        corpus = sample_corpus(dataset.pool_sample, (), _NOISY_LABEL_COUNT, seed)
        articles, labels, generator = corpus.labelled.articles, list(corpus.labelled.labels), random.Random(seed)
        flipped_indices = generator.sample(range(len(labels)), _FLIPPED_LABEL_COUNT)
        for index in flipped_indices:
            labels[index] = generator.choice(sorted(set(range(len(dataset.class_names))) - {labels[index]}))
        corpus = replace(corpus, labelled=Examples(articles, labels))
        config = dataset.build_config(corpus)
        encode_into_cache(config, list_training_articles(config, corpus))
        issues = LiveModel(config, corpus).find_label_issues()[:_REVIEWED_ISSUE_COUNT]
        issue_articles = [issue.article for issue in issues]
        return {"recall": fmean(articles[index] in issue_articles for index in flipped_indices)}

    for seed in SEEDS:
        store.measure_case("label-issues", {"data": dataset.name, "seed": seed}, partial(measure_seed, seed))


@register_part("none-of-these", ("dbpedia", "yahoo"))
def measure_fallback_class(dataset: Dataset, store: ResultStore) -> None:
    """Remove some classes, and relabel their articles as the fallback class."""

    def measure_seed(seed: int) -> Metrics:
        class_count = len(dataset.class_names)
        kept_classes = sorted(random.Random(seed).sample(range(class_count), class_count - _REMOVED_CLASS_COUNT))
        new_labels: dict[object, int] = {label: index for index, label in enumerate(kept_classes)}
        pool, test = (
            [replace(row, label=new_labels.get(row.label, len(kept_classes))) for row in rows]
            for rows in (dataset.pool_sample, dataset.test)
        )
        config = dataset.build_config(dataset.sample_corpus(0, seed))
        classes = tuple(config.classes[index] for index in kept_classes)
        config = add_classes(config.with_classes((*classes, ClassDefinition(NONE_OF_THESE))))
        report = evaluate_recipe(config, sample_corpus(pool, test, 64, seed))
        metrics = compute_class_metrics(report.true_labels, report.predicted_labels, config.names).loc[NONE_OF_THESE]
        return {"accuracy": report.get_accuracy().value, "precision": metrics["precision"], "recall": metrics["recall"]}

    for seed in SEEDS:
        store.measure_case("none-of-these", {"data": dataset.name, "seed": seed}, partial(measure_seed, seed))


@register_part("passages", ("medical_abstracts",))
def measure_passage_limits(dataset: Dataset, store: ResultStore) -> None:
    """Evaluate on pool rows, because the result selects a default. Encoding time is proportional to passages."""

    def measure_limit(max_passages: int) -> Metrics:
        pool, validation = dataset.pool[_VALIDATION_ROW_COUNT:], dataset.pool[:_VALIDATION_ROW_COUNT]
        corpus = sample_corpus(pool, validation, 64, 0, use_unlabelled=False)
        config = dataset.build_config(corpus, passages=max_passages)
        passages = ModelContext(config).encoder.split_passages(corpus.test.articles)
        return {
            "accuracy": evaluate_recipe(config, corpus).get_accuracy().value,
            "passages_per_article": len(passages.parts) / len(corpus.test),
            "truncated_fraction": fmean(passages.is_truncated),
        }

    for max_passages in (1, 4, 8):
        case = {"data": dataset.name, "max_passages": max_passages}
        store.measure_case("passages", case, partial(measure_limit, max_passages))
