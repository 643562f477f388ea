"""The default classifier: its accuracy beside the full model's, its speed beside SetFit's, and serve-api."""

import http.client
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import psutil

from benchmarks.protocol import Dataset
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore
from benchmarks.timing import measure_seconds, measure_throughput
from verbalize.data.labels import to_label_array
from verbalize.encoding.templates import TEXT
from verbalize.inference.full import FullPredictor
from verbalize.services import prediction, training

DATASETS = ("ag_news", "medical_abstracts", "sib200_fr")
CLIENT_COUNT, REQUEST_COUNT = 16, 10_000
_TIMED_CHARACTERS = 15_000
"""The full model is timed on this much text."""


@register_part("cascade", DATASETS)
def measure_cascade(dataset: Dataset, store: ResultStore) -> None:
    def measure_accuracy() -> Metrics:
        corpus = dataset.sample_corpus(dataset.default_label_count, 0)
        predictor = training.train(dataset.build_config(corpus), corpus).classifier
        prediction.save_predictor(predictor, path := _get_classifier_path(store, dataset))
        labels, full_labels = (
            model.predict_batch(corpus.test.articles).labels for model in (predictor, replace(predictor, cascade=None))
        )
        true_labels, spec = to_label_array(corpus.test.labels), predictor.manifest.cascade
        return {
            "training_rows": len(corpus.labelled) + len(corpus.unlabelled_sample),
            "test_rows": len(labels),
            "accuracy": (labels == true_labels).mean(),
            "full_accuracy": (full_labels == true_labels).mean(),
            "agreement": (labels == full_labels).mean(),
            "mb": path.stat().st_size / 1e6,
            **{f"exit_{stage.kind}_{stage.passage_count}": stage.exit_share for stage in (spec.stages if spec else ())},
        }

    store.measure_case("cascade", {"data": dataset.name}, measure_accuracy)


@register_part("cascade-speed", DATASETS, prerequisites=("cascade",))
def measure_cascade_speed(dataset: Dataset, store: ResultStore) -> None:
    """Time a loaded classifier, which has no feature cache, on the test rows. Run it on an idle machine."""

    def measure_throughputs() -> Metrics:
        from benchmarks._setfit_timing import load_body_encoder

        start = time.perf_counter()
        predictor = prediction.load_predictor(_get_classifier_path(store, dataset))
        load_seconds, articles = time.perf_counter() - start, [row.article for row in dataset.test]
        assert isinstance(predictor, FullPredictor)
        # Evenly spaced by length, so that the sample costs per row what all the rows do.
        step = max(1, sum(len(article[TEXT]) for article in articles) // _TIMED_CHARACTERS)
        sample = sorted(articles, key=lambda article: len(article[TEXT]))[step // 2 :: step]
        predictor.predict_batch(sample[:8])
        metrics = {
            # On all rows, because a sample would pad its batches of 32 far more.
            "setfit": measure_throughput(load_body_encoder(dataset.options.language), articles, len(articles)),
            "cascade": measure_throughput(predictor.predict_batch, articles, len(articles), predictor.chunk_size),
            "full": measure_throughput(replace(predictor, cascade=None).predict_batch, sample, len(sample)),
        }
        return metrics | {"speed_up": metrics["cascade"] / metrics["setfit"], "load_seconds": load_seconds}

    store.measure_case("cascade-speed", {"data": dataset.name}, measure_throughputs)


@register_part("serve-api", ("ag_news",), prerequisites=("cascade",))
def measure_http_server(dataset: Dataset, store: ResultStore) -> None:
    """Send one text a request. The clients share the server's machine. Run it on an idle machine."""
    store.measure_case("serve-api", {"data": dataset.name}, partial(_measure_requests, dataset, store))


def _measure_requests(dataset: Dataset, store: ResultStore) -> Metrics:
    from tests.browser import find_free_port, is_healthy, wait_until

    path, port = _get_classifier_path(store, dataset), find_free_port()
    predictor, articles = prediction.load_predictor(path), [row.article for row in dataset.test]
    expected = [predictor.manifest.classes[label] for label in predictor.predict_batch(articles).labels]
    batch_rate = measure_throughput(predictor.predict_batch, articles, len(articles), predictor.chunk_size)
    rows = list(islice(cycle(range(len(articles))), REQUEST_COUNT))
    results: list[tuple[int, Any]] = []

    def send_requests(client_rows: list[int]) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=600)
        for row in client_rows:
            body = json.dumps({"texts": [articles[row][TEXT]]}).encode()
            connection.request("POST", "/predict", body, {"content-type": "application/json"})
            results.append((row, json.load(connection.getresponse()).get("predicted")))
        connection.close()

    def run_clients(rows: list[int]) -> None:
        with ThreadPoolExecutor(CLIENT_COUNT) as executor:
            list(executor.map(send_requests, [rows[start::CLIENT_COUNT] for start in range(CLIENT_COUNT)]))

    with subprocess.Popen([sys.executable, "-m", "verbalize", "serve-api", path, f"--port={port}"]) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_healthy(f"http://127.0.0.1:{port}/health"))
            seconds, memory = 0.0, {}
            for name, part in (("first_tenth", rows[: len(rows) // 10]), ("end", rows[len(rows) // 10 :])):
                seconds += measure_seconds(partial(run_clients, part))
                memory[f"mb_after_{name}"] = psutil.Process(server.pid).memory_info().rss / 1e6
        finally:
            server.kill()
    return memory | {
        "requests_per_second": len(rows) / seconds,
        "share_of_batch_throughput": len(rows) / seconds / batch_rate,
        "errors": sum(predicted is None for _, predicted in results),
        "other_classes": sum(predicted != [expected[row]] for row, predicted in results),
    }


def _get_classifier_path(store: ResultStore, dataset: Dataset) -> Path:
    return store.get_artifact_path(f"{dataset.name}-default.zip")
