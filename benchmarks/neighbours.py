"""Whole-word neighbours against the paper's token neighbours: usefulness, accuracy and lookup time."""

import csv
import statistics
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.protocol import PAPER_DATASETS, Dataset, evaluate_recipe
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore, compute_metrics
from verbalize.data.codebook import ClassDefinition
from verbalize.evaluation.report import CALIBRATED_ZERO_SHOT
from verbalize.services import codebook
from verbalize.training.config import ClassifierConfig

JUDGEMENTS_PATH = Path(__file__).with_name("neighbour_judgements.csv")
"""Model-judged: a language model decided whether an expert would keep each word as a label word for each name.

A word is useful if it is a word of the language, and its main sense points to the topic. Methods were compared on the
names whose `split` is "development".
"""
_NEIGHBOUR_COUNT = 15


@register_part("neighbour-usefulness", ("ag_news", "sib200_fr", "sib200_it"))
def measure_usefulness(dataset: Dataset, store: ResultStore) -> None:
    """Print the neighbours of 40 names in the data set's language, with no articles and no definitions."""
    language = dataset.options.language
    with JUDGEMENTS_PATH.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["language"] == language]
    classes = [ClassDefinition(row["name"], {row["name"]: 1.0}) for row in rows]

    def measure() -> Metrics:
        config = ClassifierConfig.from_defaults(classes, language=language)
        counts: dict[str, list[int]] = {"development": [], "held_out": []}
        unjudged_count = 0
        for row, label_words in zip(rows, codebook.get_word_lists(config), strict=True):
            marks = dict.fromkeys(row["useful"].split(), "") | dict.fromkeys(row["not_useful"].split(), "✗")
            words = [word.word for word in label_words if word.origin == "neighbour"]
            print(f"{row['name']}: {', '.join(marks.get(word, '?') + word for word in words)}")
            counts[row["split"]].append(sum(marks.get(word) == "" for word in words))
            unjudged_count += sum(word not in marks for word in words)
        counts["all"] = counts["development"] + counts["held_out"]
        # A missing or unjudged word counts as not useful.
        metrics = {f"useful_{split}": statistics.mean(values) / _NEIGHBOUR_COUNT for split, values in counts.items()}
        return metrics | {"name_count": len(rows), "unjudged_count": unjudged_count}

    if rows:
        store.measure_case("neighbour-usefulness", {"language": language}, measure)


@register_part(
    "neighbour-accuracy", ("sib200_fr", "sib200_it", "orangesum_fr", *PAPER_DATASETS, "banking77", "policy_speeches")
)
def measure_accuracy(dataset: Dataset, store: ResultStore) -> None:
    """Score the calibrated label words alone, and the final `quick` classifier, with no labels."""

    def measure(source: str) -> Metrics:
        corpus = dataset.sample_corpus(0, seed=0)
        config = dataset.build_config(corpus, neighbour_source="words" if source == "words" else "tokens")
        if source == "tokens, unfiltered":
            config = replace(config, format1_words=tuple(word for item in config.classes for word in item.core))
        report = evaluate_recipe(replace(config, k=0) if source == "none" else config, corpus)
        words_only = compute_metrics(report.true_labels, report.predictions[CALIBRATED_ZERO_SHOT])
        return {
            "words_only_accuracy": words_only["accuracy"],
            "final_accuracy": report.get_accuracy().value,
            "test_rows": len(report.true_labels),
            "unlabelled_rows": len(corpus.unlabelled_sample),
        }

    for source in ("none", "tokens, unfiltered", "tokens", "words"):
        store.measure_case("neighbour-accuracy", {"data": dataset.name, "neighbours": source}, partial(measure, source))


@register_part("neighbour-speed", ("policy_speeches", "sib200_fr"))
def measure_lookup_time(dataset: Dataset, store: ResultStore) -> None:
    """Time the word lists after each class gains a core word, whose embeddings are on disk and not in memory."""

    def measure() -> Metrics:
        config = dataset.build_config(dataset.sample_corpus(0, seed=0))
        edited_configs = [
            config.with_class(class_index, definition.with_core([*definition.core, words[-1].word]))
            for class_index, (definition, words) in enumerate(
                zip(config.classes, codebook.get_word_lists(config), strict=True)
            )
        ]
        for edited in edited_configs:
            codebook.get_word_lists(edited)
        # A final newline adds no term, and gives a new index with nothing in memory.
        terms = f"{config.corpus_terms}\n"
        load_seconds = _time_word_lists(replace(config, corpus_terms=terms))
        seconds = [_time_word_lists(replace(edited, corpus_terms=terms)) for edited in edited_configs]
        return {"load_seconds": load_seconds, "median_seconds": statistics.median(seconds), "max_seconds": max(seconds)}

    store.measure_case("neighbour-speed", {"data": dataset.name}, measure)


def _time_word_lists(config: ClassifierConfig) -> float:
    start_time = time.perf_counter()
    codebook.get_word_lists(config)
    return time.perf_counter() - start_time
