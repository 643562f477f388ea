"""Training time, throughput and memory of the recipes and of SetFit."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.protocol import Dataset
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore, compute_metrics, compute_probability_metrics
from benchmarks.timing import get_peak_bytes, measure_throughput, run_in_new_process
from verbalize.data.corpus import Corpus
from verbalize.encoding.encoders import MaskEncoder
from verbalize.encoding.hub import fetch_model_directory
from verbalize.evaluation.metrics import compute_accuracy
from verbalize.services import prediction, training
from verbalize.training.model_context import ModelContext
from verbalize.training.zero_shot import compute_calibrated_scores
from verbalize.verbalizers.verbalizer import compute_class_scores

METHODS = ("quick", "finetune", "paper", "setfit")


@register_part("speed", ("ag_news",))
def measure_speed(dataset: Dataset, store: ResultStore) -> None:
    """Time training from models on disk, with no unlabelled text and a cold cache. Run it on an idle machine."""
    corpus = dataset.sample_corpus(dataset.default_label_count, 0, use_unlabelled=False)
    for method in METHODS:
        measure = partial(_time_training, method, dataset, corpus, _get_model_directory(store, dataset, method))
        case = {"data": dataset.name, "method": method}
        store.measure_case("training-time", case, partial(run_in_new_process, measure))
    for packed in (True, False):
        measure = partial(_time_encoding, dataset, corpus, packed)
        store.measure_case(
            "encoding-time", {"data": dataset.name, "packed": packed}, partial(run_in_new_process, measure)
        )


@register_part("speed-accuracy", ("ag_news",), prerequisites=("speed",))
def measure_timed_accuracy(dataset: Dataset, store: ResultStore) -> None:
    """Evaluate the classifiers and encoders that `speed` timed."""
    corpus = dataset.sample_corpus(dataset.default_label_count, 0, use_unlabelled=False)
    for method in METHODS:
        measure = partial(_evaluate_model, method, dataset, corpus, _get_model_directory(store, dataset, method))
        store.measure_case("timed-accuracy", {"data": dataset.name, "method": method}, measure)
    for packed in (True, False):
        measure = partial(_evaluate_encoding, dataset, corpus, packed)
        store.measure_case("encoding-accuracy", {"data": dataset.name, "packed": packed}, measure)


def _get_model_directory(store: ResultStore, dataset: Dataset, method: str) -> Path:
    return store.get_artifact_path(f"{dataset.name}-timed-{method}")


def _time_training(method: str, dataset: Dataset, corpus: Corpus, output_directory: Path) -> Metrics:
    output_directory.mkdir(exist_ok=True)
    predict_batch: Callable[..., object]
    if method == "setfit":
        from benchmarks._setfit_baseline import SetFitBaseline, get_body_name

        fetch_model_directory(get_body_name(dataset))  # Excludes the download from the time.
        start = time.perf_counter()
        baseline = SetFitBaseline.train_model(dataset, corpus.labelled, 0)
        predict_batch, save_model = baseline.predict_probabilities, partial(baseline.save_model, output_directory)
    else:
        start = time.perf_counter()
        result = training.train(dataset.build_recipe_config(corpus, method), Corpus(corpus.labelled), recipe=method)
        predict_batch = result.classifier.without_cache().predict_batch
        save_model = partial(prediction.save_predictor_directory, result.classifier, output_directory)
    metrics = {"seconds": time.perf_counter() - start, "peak_gb": get_peak_bytes() / 1e9}
    metrics["texts_per_second"] = measure_throughput(predict_batch, corpus.test.articles)
    save_model()
    return metrics


def _evaluate_model(method: str, dataset: Dataset, corpus: Corpus, directory: Path) -> Metrics:
    if method == "setfit":
        from benchmarks._setfit_baseline import SetFitBaseline

        probabilities = SetFitBaseline.load_model(dataset, directory).predict_probabilities(corpus.test.articles)
        return compute_probability_metrics(corpus.test.labels, probabilities)
    predictions = prediction.load_predictor(directory).predict_batch(corpus.test.articles)
    return compute_metrics(corpus.test.labels, predictions.labels, predictions.confidence)


def _build_mask_encoder(context: ModelContext, packed: bool) -> MaskEncoder:
    return MaskEncoder(context.model, context.config.parsed_templates, context.config.max_tokens, packed=packed)


def _time_encoding(dataset: Dataset, corpus: Corpus, packed: bool) -> Metrics:
    encoder = _build_mask_encoder(ModelContext(dataset.build_config(corpus)), packed)
    return {"texts_per_second": measure_throughput(encoder.encode_articles, corpus.test.articles)}


def _evaluate_encoding(dataset: Dataset, corpus: Corpus, packed: bool) -> Metrics:
    context = ModelContext(dataset.build_config(corpus))
    encoder, word_map = _build_mask_encoder(context, packed), context.masked_lm_scorer.word_map
    test_states, labelled_states = (
        encoder.encode_articles(examples.articles).mean(1) for examples in (corpus.test, corpus.labelled)
    )
    scores = {
        "zero_shot": compute_class_scores(word_map, test_states),
        "calibrated": compute_calibrated_scores(word_map, test_states, labelled_states),
    }
    return {
        name: compute_accuracy(corpus.test.labels, values.argmax(1).numpy()).value for name, values in scores.items()
    }
