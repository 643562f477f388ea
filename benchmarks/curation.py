"""Whether curation controls the classifier: word weights, expert terms, advice, and the time that an edit takes."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from statistics import median

import numpy as np

from benchmarks.protocol import SEEDS, Dataset, evaluate_recipe
from benchmarks.registry import register_part
from benchmarks.result_store import Metrics, ResultStore, compute_metrics
from benchmarks.simulated_expert import add_terms, rank_class_terms
from verbalize.common import limits
from verbalize.data.corpus import Corpus
from verbalize.services.live_model import LiveModel, encode_into_cache, list_training_articles
from verbalize.services.suggestions import WordRecommender
from verbalize.training.config import ClassifierConfig

_DATASETS = ("policy_speeches", "banking77", "sib200_fr", "orangesum_fr")
_LABEL_COUNT = 100
_TERMS_PER_CLASS = 5
_ADDED_WORD_COUNT = 8
_MIN_MOVABLE_ARTICLES = 3
_MISTAKEN_WORD_COUNT = 7
_EDIT_COUNT = 7


@register_part("word-weight", _DATASETS)
def measure_word_weight(dataset: Dataset, store: ResultStore) -> None:
    for word_source in ("own class", "other class"):
        case = {"data": dataset.name, "words_from": word_source, "seed": 0}
        store.measure_case("word-weight", case, partial(_measure_moved_articles, dataset, word_source == "own class"))


@register_part("expert-terms", _DATASETS)
def measure_expert_terms(dataset: Dataset, store: ResultStore) -> None:
    store.measure_case("expert-terms", {"data": dataset.name, "seed": 0}, partial(_measure_expert_gain, dataset))


@register_part("word-advice", _DATASETS)
def measure_word_advice(dataset: Dataset, store: ResultStore) -> None:
    for label_count in (3 * len(dataset.class_names), 300):
        for seed in SEEDS:
            case = {"data": dataset.name, "labels": label_count, "seed": seed}
            store.measure_case("word-advice", case, partial(_measure_advice, dataset, label_count, seed))


@register_part("edit-time", ("policy_speeches",))
def measure_edit_time(dataset: Dataset, store: ResultStore) -> None:
    for label_count in (0, _LABEL_COUNT):
        case = {"data": dataset.name, "labels": label_count}
        store.measure_case("edit-time", case, partial(_measure_edit_seconds, dataset, label_count))


def time_edits(config: ClassifierConfig, corpus: Corpus, words: Sequence[str]) -> list[float]:
    """Add each of `words` in turn, and return the CPU seconds that the Label words page's values then take."""
    LiveModel(config, corpus).predict_rows()
    durations = []
    for word in words:
        previous, config = config, config.with_class(0, config.classes[0].with_added([word]))
        start_time = time.process_time()
        live_model = LiveModel(config, corpus)
        predictions = live_model.predict_rows()
        predictions.compare_with(live_model.predict_rows(previous))
        predictions.find_overlaps()
        WordRecommender(live_model).compute_effects(0)
        for label_word in live_model.context.word_lists[0]:
            live_model.describe_word(label_word.word, 0)
        durations.append(time.process_time() - start_time)
    return durations


def _prepare_project(dataset: Dataset, label_count: int, seed: int = 0) -> tuple[ClassifierConfig, Corpus]:
    corpus = dataset.sample_corpus(label_count, seed)
    config = dataset.build_config(corpus)
    encode_into_cache(config, list_training_articles(config, corpus))
    return config, corpus


def _measure_moved_articles(dataset: Dataset, is_own_class: bool) -> Metrics:
    """Of the unlabelled articles that contain an added word and had another class, measure those that move.

    Each word is the expert's best for a class, among those with enough such articles. It is added to that class or,
    as the hardest case, to an arbitrary other one.
    """
    config, corpus = _prepare_project(dataset, _LABEL_COUNT)
    live_model, generator, counts = LiveModel(config, corpus), random.Random(0), Counter[str]()
    before, class_count = live_model.predict_rows().classes, len(config.classes)
    ranked_terms = rank_class_terms(config, dataset.pool_sample)
    for source in generator.sample(range(class_count), min(class_count, _ADDED_WORD_COUNT)):
        target = source if is_own_class else (source + generator.randrange(1, class_count)) % class_count
        for word in ranked_terms[source]:
            rows = live_model.term_index.find_rows(word)
            if len(rows := rows[(rows >= len(corpus.labelled)) & (before[rows] != target)]) >= _MIN_MOVABLE_ARTICLES:
                counts.update(word_count=1, article_count=len(rows))
                for weight in (1, 5):
                    definition = config.classes[target].with_added([word]).with_edit(word, weight=weight)
                    after = live_model.predict_rows(config.with_class(target, definition)).classes
                    counts[f"moved_at_{weight}"] += int((after[rows] == target).sum())
                break
    return {name: count / counts["article_count"] if "moved" in name else count for name, count in counts.items()}


def _measure_expert_gain(dataset: Dataset) -> Metrics:
    """Score the test rows with no labels, before and after an expert who has read the pool adds terms."""
    corpus = dataset.sample_corpus(0, 0)
    config = dataset.build_config(corpus)
    terms = [ranked[:_TERMS_PER_CLASS] for ranked in rank_class_terms(config, dataset.pool_sample)]
    before, after = (
        compute_metrics(corpus.test.labels, evaluate_recipe(variant, corpus).predicted_labels)["macro_f1"]
        for variant in (config, add_terms(config, terms))
    )
    return {"macro_f1_before": before, "macro_f1_after": after, "gain": after - before, "test_rows": len(corpus.test)}


def _measure_advice(dataset: Dataset, label_count: int, seed: int) -> Metrics:
    """Switch off each flagged word alone, and count the removals that raise or lower the test accuracy.

    The word lists hold the expert's terms, and a few mistakes: a term of another class, at weight 1, 3 or 5.
    """
    config, corpus = _prepare_project(dataset, label_count, seed)
    generator, class_count = random.Random(seed), len(config.classes)
    terms = [ranked[:_TERMS_PER_CLASS] for ranked in rank_class_terms(config, dataset.pool_sample)]
    expert_terms = {(index, term) for index, class_terms in enumerate(terms) for term in class_terms}
    config = add_terms(config, terms)
    for target in generator.sample(range(class_count), min(class_count, _MISTAKEN_WORD_COUNT)):
        if source_terms := terms[(target + generator.randrange(1, class_count)) % class_count]:
            word, weight = generator.choice(source_terms), generator.choice((1, 3, 5))
            config = config.with_class(target, config.classes[target].with_added([word]).with_edit(word, weight=weight))
    live_model = LiveModel(config, corpus)
    features = live_model.context.training_encoder.encode_articles(corpus.test.articles)

    def count_correct(variant: ClassifierConfig) -> int:
        probabilities = LiveModel(variant, corpus).predict_features(corpus.test.articles, features)
        return int(np.equal(probabilities.argmax(1), corpus.test.labels).sum())

    recommender, baseline = WordRecommender(live_model), count_correct(config)
    flagged = [
        (index, word.word)
        for index, words in enumerate(live_model.context.word_lists)
        for word, effect in zip(words, recommender.compute_effects(index) or (), strict=False)
        if word.on and effect.rating == "hurts"
    ]
    changes = np.array(
        [
            count_correct(config.with_class(index, config.classes[index].with_edit(word, on=False))) - baseline
            for index, word in flagged
        ]
    )
    return {
        "expert_terms": len(expert_terms),
        "expert_terms_flagged": len(expert_terms.intersection(flagged)),
        "flagged": len(flagged),
        "removal_helped": int((changes > 0).sum()),
        "removal_harmed": int((changes < 0).sum()),
    }


def _measure_edit_seconds(dataset: Dataset, label_count: int) -> Metrics:
    config, corpus = _prepare_project(dataset, label_count)
    encode_into_cache(config, corpus.unlabelled[: limits.MAX_LIVE_UNLABELLED_ROWS])
    durations = time_edits(config, corpus, rank_class_terms(config, dataset.pool_sample)[0][:_EDIT_COUNT])
    return {"median_cpu_seconds": median(durations), "article_count": len(LiveModel(config, corpus).articles)}
