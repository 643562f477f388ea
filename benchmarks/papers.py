"""Reproductions of the MaVEN paper's results and studies, all with its token neighbours."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from benchmarks.ppmi_vectors import write_ppmi_svd_vectors
from benchmarks.protocol import Dataset, evaluate_recipe
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore
from verbalize.common.defaults import STUDIES
from verbalize.data.corpus import Corpus, Examples
from verbalize.evaluation.ensembles import MEAN_LOGIT
from verbalize.evaluation.metrics import compute_accuracy
from verbalize.evaluation.report import FINAL
from verbalize.experiments.config import UNTRAINED, StudyConfig
from verbalize.experiments.trials import INSTRUCT, Trial
from verbalize.services import codebook, experiments, training
from verbalize.training.model_context import ModelContext
from verbalize.training.zero_shot import compute_calibrated_scores

LARGE_MODEL = "FacebookAI/roberta-large"
INSTRUCT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_INSTRUCT_TEST_ROW_COUNT = 200
_ADAPTATION_ROW_COUNT, _ADAPTATION_TEST_ROW_COUNT = 700, 300
_STUDY_LABEL_COUNTS = {"verbalizers": (0, 32, 128), "automatic": (32, 128)}
_TOKEN_WEIGHTINGS: dict[str, Callable[[list[int]], Sequence[float]]] = {
    "first": lambda lengths: [index == 0 for index in range(len(lengths))],
    "mean": lambda lengths: [1] * len(lengths),
    "by_length": lambda lengths: lengths,
    "longest": lambda lengths: [index == lengths.index(max(lengths)) for index in range(len(lengths))],
}
"""Each maps the character counts of a word's tokens to the tokens' weights."""


@register_part("large-zero-shot", ("ag_news", "dbpedia"))
def measure_large_zero_shot(dataset: Dataset, store: ResultStore) -> None:
    for verbalizer in ("manual", "maven", "npprompt"):
        case = {"data": dataset.name, "model": LARGE_MODEL, "verbalizer": verbalizer, "labels": 0}
        store.measure_case("paper", case, partial(_measure_large_untrained, dataset, verbalizer, UNTRAINED))


@register_part("large-unpacked", ("dbpedia",))
def measure_large_unpacked(dataset: Dataset, store: ResultStore) -> None:
    """Use one forward pass per template, as the paper does."""
    for verbalizer in ("manual", "maven"):
        case = {"data": dataset.name, "verbalizer": verbalizer}
        store.measure_case("paper-unpacked", case, partial(_measure_large_untrained, dataset, verbalizer, "paper"))


@register_part("large-paper", ("ag_news",))
def measure_large_paper(dataset: Dataset, store: ResultStore) -> None:
    def measure_accuracy() -> Metrics:
        corpus = dataset.sample_corpus(32, 0, use_unlabelled=False)
        report = evaluate_recipe(dataset.build_paper_config(corpus, model=LARGE_MODEL), corpus, "paper")
        return {"accuracy": report.get_accuracy(MEAN_LOGIT).value}

    case = {"data": dataset.name, "model": LARGE_MODEL, "verbalizer": "maven", "labels": 32}
    store.measure_case("paper", case, measure_accuracy)


@register_part("verbalizers", ("ag_news",))
def measure_verbalizers(dataset: Dataset, store: ResultStore) -> None:
    corpus = dataset.sample_corpus(32, 0, use_unlabelled=False)
    config = dataset.build_paper_config(corpus)
    for verbalizer in ("manual", "soft", "auto", "auto-maven", "maven", "npprompt"):
        trial = Trial(replace(config, verbalizer=verbalizer), UNTRAINED if verbalizer == "npprompt" else "finetune", 32)
        case = {"data": dataset.name, "model": config.model, "verbalizer": verbalizer, "labels": 32}
        store.measure_case("paper", case, partial(_measure_trial, trial, corpus))
    corpus = replace(corpus, test=corpus.test.select_rows(range(len(corpus.test))[:_INSTRUCT_TEST_ROW_COUNT]))
    for label_count in (0, 32):
        trial = Trial(replace(config, model=INSTRUCT_MODEL), INSTRUCT, label_count)
        case = {"data": dataset.name, "model": INSTRUCT_MODEL, "verbalizer": INSTRUCT, "labels": label_count}
        store.measure_case("paper", case, partial(_measure_trial, trial, corpus))


@register_part("studies", ("ag_news", "sib200_it"))
def measure_studies(dataset: Dataset, store: ResultStore) -> None:
    """Run every study without training. The models study compares the model with a copy adapted to the pool."""
    corpus = dataset.sample_corpus(128, 0)
    config, adapted_directory = dataset.build_paper_config(corpus), store.get_artifact_path(f"{dataset.name}-adapted")

    def measure_adaptation() -> Metrics:
        if adapted_directory.exists():
            shutil.rmtree(adapted_directory)
        table = training.adapt(config, corpus.unlabelled_sample[:_ADAPTATION_ROW_COUNT], adapted_directory)
        return {", ".join(key): value for key, value in table.set_index("words").stack().items()}

    def measure_study(kind: str) -> Metrics:
        study = StudyConfig(kind=kind, labels=_STUDY_LABEL_COUNTS.get(kind, (0,)))
        if kind == "models":
            study = replace(study, models=(str(adapted_directory),), test_rows=_ADAPTATION_TEST_ROW_COUNT)
        if kind == "spaces":
            vectors_path = store.get_artifact_path(f"{dataset.name}-ppmi-svd.txt")
            write_ppmi_svd_vectors([row.article["text"] for row in dataset.pool], vectors_path)
            study = replace(study, spaces=(codebook.import_space(vectors_path, "PPMI-SVD"),))
        table = experiments.select_headline_accuracy(experiments.run_study(study, config, corpus))
        return {f"{Path(row.series).name}, {row.x}": row.mean for row in table.itertuples()}

    store.measure_case("adaptation", {"data": dataset.name}, measure_adaptation)
    for kind in STUDIES:
        store.measure_case(f"study-{kind}", {"data": dataset.name}, partial(measure_study, kind))


@register_part("word-pieces", ("sib200_fr", "sib200_it", "orangesum_fr", "kind_it_entities"))
def measure_token_weightings(dataset: Dataset, store: ResultStore) -> None:
    """Compare ways to score a word of several tokens. Evaluate on pool rows, because the result selects a default."""

    def measure_accuracies() -> Metrics:
        context, pool = (
            ModelContext(dataset.build_paper_config(Corpus(), verbalizer="manual")),
            Examples.from_rows(dataset.pool_sample),
        )
        mean_states = context.mask_encoder.for_training().encode_articles(pool.articles).mean(1)
        decoder, vocabulary = context.model.decoder, context.model.vocabulary
        # Shape (vocabulary, width + 1): each token's output weights, then its bias.
        token_parameters = torch.cat([decoder.weight, decoder.bias[:, None]], dim=1).detach().cpu()
        class_words = [[list(word.primary.token_ids) for word in words] for words in context.word_lists]

        def average_tokens(token_ids: list[int], weighting: str) -> torch.Tensor:
            lengths = [len(vocabulary.decode_token(token_id)) for token_id in token_ids]
            weights = torch.tensor(_TOKEN_WEIGHTINGS[weighting](lengths), dtype=torch.float32)
            return weights @ token_parameters[token_ids] / weights.sum()

        metrics = {}
        for weighting in _TOKEN_WEIGHTINGS:
            class_parameters = torch.stack(
                [torch.stack([average_tokens(word, weighting) for word in words]).mean(0) for words in class_words]
            )
            scores = compute_calibrated_scores((class_parameters[:, :-1], class_parameters[:, -1]), mean_states)
            metrics[weighting] = compute_accuracy(pool.labels, scores.argmax(1).numpy()).value
        return metrics | {"multi_token_word_count": sum(len(word) > 1 for words in class_words for word in words)}

    store.measure_case("word-pieces", {"data": dataset.name}, measure_accuracies)


def _measure_large_untrained(dataset: Dataset, verbalizer: str, method: str) -> Metrics:
    corpus = Corpus(test=Examples.from_rows(dataset.test))
    config = dataset.build_paper_config(corpus, model=LARGE_MODEL, verbalizer=verbalizer)
    return _measure_trial(Trial(config, method), corpus)


def _measure_trial(trial: Trial, corpus: Corpus) -> Metrics:
    """Return the accuracy of the templates' mean logit or, for a method without templates, of its final model."""
    metrics = trial.compute_metrics(corpus)
    return {"accuracy": metrics[MEAN_LOGIT if MEAN_LOGIT in metrics else FINAL].accuracy}
