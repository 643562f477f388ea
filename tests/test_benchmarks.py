"""Runs the in-process benchmark parts on tiny models, so that a change to the package cannot break them unnoticed."""

from collections import Counter
from itertools import cycle, islice
from typing import get_args

import numpy as np
import pandas as pd
import pytest

from benchmarks import accuracy, cascade, review
from benchmarks.__main__ import main
from benchmarks.ppmi_vectors import write_ppmi_svd_vectors
from benchmarks.protocol import Dataset
from benchmarks.registry import run_part
from benchmarks.result_store import ResultStore
from tests.tiny_models import CLASSES, LABELLED, TEST, UNLABELLED
from verbalize.data.corpus import get_article_key
from verbalize.training.hyperparameters import Stage
from verbalize.verbalizers.vector_files import read_vectors


@pytest.fixture(scope="module")
def dataset(models, tmp_path_factory):
    """The example articles. The unlabelled ones get arbitrary labels, since the models' weights are random."""
    directory = tmp_path_factory.mktemp("local_news")
    unlabelled = pd.read_csv(UNLABELLED)
    unlabelled["label"] = list(islice(cycle(CLASSES), len(unlabelled)))
    pd.concat([pd.read_csv(LABELLED), unlabelled]).to_csv(directory / "pool.csv", index=False)
    pd.read_csv(TEST).to_csv(directory / "test.csv", index=False)
    dataset = Dataset(directory)
    vars(dataset.options).update(models)
    return dataset


@pytest.fixture
def measure_part(dataset, tmp_path):
    """Run a part with one seed, and return one of its tables."""

    def load_part_table(part_name, table_name=None):
        run_part(part_name, dataset, store := ResultStore(tmp_path, max_seed_count=1))
        return store.load_table(table_name or part_name)

    return load_part_table


def test_store_resumes_and_averages_over_seeds(tmp_path, capsys):
    store = ResultStore(tmp_path, max_seed_count=2)
    for seed, value in ((0, 0.5), (1, 0.75), (1, 0.0), (2, 0.0)):
        store.measure_case("accuracy", {"data": "news", "seed": seed}, lambda value=value: {"accuracy": value})
    assert store.load_table("accuracy").loc["news"].to_dict() == {"accuracy": 0.625, "run_count": 2}
    with pytest.raises(SystemExit):
        main([str(tmp_path), "quik"])
    assert "PART is quik" in capsys.readouterr().err


def test_sampling_partitions_the_pool_and_excludes_test_rows(dataset):
    corpus = dataset.sample_corpus(20, 0)
    labelled, unlabelled, test = (
        set(map(get_article_key, articles))
        for articles in (corpus.labelled.articles, corpus.unlabelled, corpus.test.articles)
    )
    assert (len(labelled), len(unlabelled), len(test)) == (20, len(dataset.pool) - 20, len(pd.read_csv(TEST)))
    assert len(labelled | unlabelled | test) == len(dataset.pool) + len(test)
    assert dataset.sample_corpus(20, 1).labelled != corpus.labelled
    assert not dataset.sample_corpus(20, 0, use_unlabelled=False).unlabelled


def test_only_the_paper_recipe_uses_token_neighbours(dataset):
    corpus = dataset.sample_corpus(8, 0)
    assert dataset.build_recipe_config(corpus, "quick").neighbour_source == "words"
    assert dataset.build_recipe_config(corpus, "paper").neighbour_source == "tokens"


def test_ablation_ends_at_the_quick_recipe(measure_part):
    quick, ablation = measure_part("quick", "accuracy").iloc[0], measure_part("ablation").iloc[0]
    assert ablation["plus_self_training"] == quick["accuracy"]
    components = ("masked_lm", "class_embeddings", "lexical", *get_args(Stage))
    assert ablation[[f"without_{name}" for name in components]].nunique() > 1
    # Temperature scaling does not change the most probable class.
    assert ablation["without_temperature_scaling"] == quick["accuracy"]


def test_imbalance_resamples_to_the_stated_percentages(dataset, measure_part):
    rows = accuracy.resample_classes(dataset.test, {2: 70, 0: 15, 1: 10, 3: 5})
    assert Counter(row.label for row in rows) == {2: 14, 0: 3, 1: 2, 3: 1}
    table = measure_part("imbalance")
    assert table.index.droplevel("data").tolist() == [(0, False), (32, False), (32, True)]
    assert table.notna().all(axis=None)


def test_queries_get_their_pool_labels(dataset):
    initial_corpus = dataset.sample_corpus(0, 0)
    corpus = review.simulate_queries(dataset.build_config(initial_corpus), initial_corpus, dataset.pool, 3)
    labels_by_text = {row.article["text"]: row.label for row in dataset.pool}
    assert corpus.labelled.labels == [labels_by_text.pop(article["text"]) for article in corpus.labelled.articles]
    assert {article["text"] for article in corpus.unlabelled} == set(labels_by_text)
    assert corpus.actively_sampled == {0, 1, 2}


def test_most_flipped_labels_are_among_all_label_issues(measure_part, monkeypatch):
    # Even a random model contradicts 3 of 4 flipped labels.
    monkeypatch.setattr(review, "_REVIEWED_ISSUE_COUNT", None)
    assert measure_part("label-issues").iloc[0]["recall"] > 0.4


def test_removed_classes_become_the_fallback_class(measure_part):
    # They are 3 of the 4 classes, so even random predictions have a precision near 0.75.
    assert measure_part("none-of-these").iloc[0]["precision"] > 0.5


def test_token_weightings_agree_on_single_token_words(measure_part):
    metrics = measure_part("word-pieces").iloc[0]
    assert metrics["multi_token_word_count"] == 0
    assert metrics[["first", "mean", "by_length", "longest"]].nunique() == 1


def test_ppmi_vectors_are_nearest_for_words_with_shared_contexts(tmp_path):
    texts = ["bus road ticket", "tram road ticket", "nurse ward patient", "doctor ward patient"] * 2
    write_ppmi_svd_vectors(texts, path := tmp_path / "vectors.txt")
    words, vectors = read_vectors(path, path.name)
    assert set(words[:4]) == {"road", "ticket", "ward", "patient"}
    unit_vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    similarities = dict(zip(words, unit_vectors @ unit_vectors[words.index("bus")], strict=True))
    assert (similarities["tram"], similarities["nurse"]) == pytest.approx((1, 0), abs=0.01)


@pytest.mark.slow
def test_served_classifier_gives_the_loaded_ones_classes(measure_part, monkeypatch):
    monkeypatch.setattr(cascade, "REQUEST_COUNT", 200)
    metrics = measure_part("serve-api").iloc[0]
    assert (metrics["errors"], metrics["other_classes"]) == (0, 0)


@pytest.mark.slow
def test_cold_start_parts_reach_feedback_and_a_classifier(dataset, measure_part):
    assert measure_part("first-feedback").iloc[0]["encoded_rows"] >= 2
    assert measure_part("first-classifier").iloc[0]["rows"] == len(dataset.pool)
