"""Compact classifiers: accuracy, throughput beside SetFit, and the time and memory of batch prediction."""

import csv
import json
import subprocess
import sys
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import timing
from benchmarks.protocol import PAPER_DATASETS, Dataset
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore
from verbalize.evaluation.report import TEACHER
from verbalize.inference.compact import STATIC
from verbalize.services import prediction, training

BATCH_ROW_COUNTS = (100_000, 1_000_000)
_DEFAULT = "default"
_STUDENTS = (_DEFAULT, STATIC)


@register_part("compact", PAPER_DATASETS)
def measure_students(dataset: Dataset, store: ResultStore) -> None:
    def measure_student(kind: str) -> Metrics:
        corpus = dataset.sample_corpus(dataset.default_label_count, 0)
        teacher = training.train(dataset.build_config(corpus), corpus, recipe="quick", cascade=False).classifier
        result = training.distil(teacher, corpus.select_training_data(), student=None if kind == _DEFAULT else kind)
        prediction.save_predictor(result.classifier, _get_student_path(store, dataset, kind))
        report, student = result.report, result.classifier.manifest.student
        assert report is not None
        assert student is not None
        return {
            "teacher_accuracy": report.get_accuracy(TEACHER).value,
            "accuracy": report.get_accuracy().value,
            "agreement": student.agreement,
            "mb": student.bytes / 1e6,
        }

    for kind in _STUDENTS:
        store.measure_case("compact", {"data": dataset.name, "student": kind}, partial(measure_student, kind))


@register_part("compact-speed", ("ag_news",), prerequisites=("compact",))
def measure_student_speed(dataset: Dataset, store: ResultStore) -> None:
    """Run it on an idle machine."""

    def measure_throughputs() -> Metrics:
        from benchmarks._setfit_timing import load_body_encoder

        articles = [row.article for row in dataset.test]
        metrics = {"setfit": timing.measure_throughput(load_body_encoder(dataset.options.language), articles)}
        for kind in _STUDENTS:
            path = _get_student_path(store, dataset, kind)
            metrics[kind] = timing.measure_throughput(
                prediction.load_predictor(path).predict_batch, articles, len(articles)
            )
            metrics[f"{kind}_cold_seconds"] = _measure_predict_command(path, dataset, 10)["seconds"]
        return metrics

    store.measure_case("compact-speed", {"data": dataset.name}, measure_throughputs)


@register_part("batch", ("ag_news",), prerequisites=("compact",))
def measure_batch_prediction(dataset: Dataset, store: ResultStore) -> None:
    for row_count in BATCH_ROW_COUNTS:
        measure = partial(_measure_predict_command, _get_student_path(store, dataset, STATIC), dataset, row_count)
        store.measure_case("batch", {"data": dataset.name, "rows": row_count}, measure)


def _measure_predict_command(classifier_path: Path, dataset: Dataset, row_count: int) -> Metrics:
    with TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "input.csv"), Path(directory, "output.csv")
        with input_path.open("w", newline="", encoding="utf-8") as file:
            texts = islice(cycle(row.article["text"] for row in dataset.pool), row_count)
            writer = csv.writer(file)
            writer.writerow(["id", "text"])
            writer.writerows((index, f"{text} {index}") for index, text in enumerate(texts))
        command = [sys.executable, "-m", "verbalize", "predict", classifier_path, input_path, "--out", output_path]
        # A child inherits its parent's peak memory, so a small intermediate process runs the command.
        output = subprocess.check_output([sys.executable, timing.__file__, *map(str, command)], text=True)
    return json.loads(output.splitlines()[-1])


def _get_student_path(store: ResultStore, dataset: Dataset, kind: str) -> Path:
    return store.get_artifact_path(f"{dataset.name}-{kind}.zip")
