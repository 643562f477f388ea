"""Duration estimates, from the rows that a recipe encodes and the measured time of a sample batch."""

import time
from collections.abc import Sequence

from verbalize.common.serialization import compute_digest
from verbalize.data.corpus import Corpus
from verbalize.encoding.encoders import Encoder, MaskEncoder, SentenceEncoder
from verbalize.encoding.passages import split_passages
from verbalize.encoding.templates import TEXT, Article
from verbalize.scorers.entailment import MAX_HYPOTHESES_PER_ARTICLE
from verbalize.training import maven
from verbalize.training.cascade_fit import MAX_FINE_TUNED_ROW_COUNT, MIN_ROW_COUNT
from verbalize.training.finetune_recipe import select_pseudo_labelled
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS
from verbalize.training.model_context import ModelContext
from verbalize.training.recipes import list_training_articles

_STARTUP_SECONDS = 15
"""Starting the job process, loading the models and saving the classifier."""
_TRAINING_STEP_RATIO = 3.8
"""The time of a forward pass, a backward pass and an optimizer step, relative to the forward pass alone."""
_MAX_INSPECTED_ROWS = 200
_TIMED_CHARACTERS = 7000
"""About two batches on a CPU."""
_CHARACTERS_PER_TOKEN = 4
_ROW_OVERHEAD_CHARACTERS = 100
"""Stands for a row's template and special tokens."""

_seconds_per_character: dict[str, float] = {}


def estimate_training_seconds(context: ModelContext, corpus: Corpus, recipe: str) -> float:
    if recipe == "paper":
        encoder = MaskEncoder(context.model, context.config.parsed_templates, maven.MAX_TOKENS, packed=False)
        # Each epoch trains on one half of the labelled rows and validates on the other.
        pass_count = maven.SCHEDULE.epoch_count * (1.5 * _TRAINING_STEP_RATIO + 1) / 2
        training_seconds = pass_count * _estimate_pass_seconds(encoder, corpus.labelled.articles)
        return _STARTUP_SECONDS + training_seconds + _estimate_pass_seconds(encoder, corpus.test.articles)

    seconds = float(_STARTUP_SECONDS)
    training_passages, training_scale = _sample_passages(context, list_training_articles(corpus))
    test_passages, test_scale = _sample_passages(context, corpus.test.articles)
    for test_encoder in (context.mask_encoder, context.sentence_encoder):
        training_encoder = test_encoder.for_training()
        uncached = [training_passages[index] for index in training_encoder.find_uncached_rows(training_passages)]
        seconds += training_scale * _estimate_pass_seconds(training_encoder, uncached)
        seconds += test_scale * _estimate_pass_seconds(test_encoder, test_passages)
    if scorer := context.entailment_scorer:
        # A hypothesis is about as long as the templates, and an NLI model as large as the masked one.
        uncached = [training_passages[index] for index in scorer.find_uncached_rows(training_passages)]
        pass_seconds = training_scale * _estimate_pass_seconds(context.mask_encoder, uncached)
        pass_seconds += test_scale * _estimate_pass_seconds(context.mask_encoder, test_passages)
        seconds += min(len(scorer.hypotheses), MAX_HYPOTHESES_PER_ARTICLE) * pass_seconds
    if recipe == "finetune" and corpus.labelled:
        hyperparameters = DEFAULT_HYPERPARAMETERS
        row_count = min(len(corpus.labelled), hyperparameters.max_fine_tuning_rows)
        row_count += len(select_pseudo_labelled(context.config, corpus))
        tuned_fraction = min(1, hyperparameters.tuned_layer_count / context.model.network.config.num_hidden_layers)
        fit_count = hyperparameters.fine_tuning_fold_count  # Each fold omits its own rows, and the final fit none.
        pass_count = 1 + fit_count * hyperparameters.get_epoch_count(row_count) * _TRAINING_STEP_RATIO * tuned_fraction
        sample_seconds = _estimate_pass_seconds(context.mask_encoder.for_training(), training_passages)
        seconds += pass_count * row_count * sample_seconds / len(training_passages)
        if (article_count := len(list_training_articles(corpus))) >= MIN_ROW_COUNT:  # The cascade's targets.
            sample_share = min(1, MAX_FINE_TUNED_ROW_COUNT / article_count)
            seconds += (1 + tuned_fraction) * sample_share * training_scale * sample_seconds
        seconds += tuned_fraction * test_scale * _estimate_pass_seconds(context.mask_encoder, test_passages)
    return seconds


def estimate_encoding_seconds(context: ModelContext, articles: Sequence[Article]) -> float:
    """Estimate one uncached pass of the masked model over the first passage of each article."""
    return _estimate_pass_seconds(context.mask_encoder, articles)


def _sample_passages(context: ModelContext, articles: Sequence[Article]) -> tuple[Sequence[Article], float]:
    """Return the passages of an evenly spaced sample of `articles`, and the ratio len(articles) / sample size."""
    if not articles:
        return [], 0
    sample, config = articles[:: max(1, len(articles) // _MAX_INSPECTED_ROWS)], context.config
    passages = split_passages(sample, context.model.vocabulary, config.max_tokens, config.passages).parts
    return passages, len(articles) / len(sample)


def _estimate_pass_seconds(encoder: MaskEncoder | SentenceEncoder, articles: Sequence[Article]) -> float:
    """Return characters * seconds per character. The rate is measured once for each encoder in a process."""
    if not articles:
        return 0

    def count_characters(rows: Sequence[Article]) -> int:
        max_characters = _CHARACTERS_PER_TOKEN * encoder.max_tokens
        return sum(min(len(row[TEXT]), max_characters) + _ROW_OVERHEAD_CHARACTERS for row in rows)

    key = compute_digest([encoder.cache_key, encoder.use_bfloat16, str(encoder.device)])
    if key not in _seconds_per_character:
        # Rows of equal length, because a real pass sorts by length and pads little. The prefix defeats deduplication.
        median = sorted(articles, key=lambda article: len(article[TEXT]))[len(articles) // 2]
        row_count = max(1, _TIMED_CHARACTERS // count_characters([median]))
        sample = [{**median, TEXT: f"{index} {median[TEXT]}"} for index in range(row_count)]
        _seconds_per_character[key] = _time_batch(encoder.without_cache(), sample) / count_characters(sample)
    return count_characters(articles) * _seconds_per_character[key]


def _time_batch(encoder: Encoder, articles: Sequence[Article]) -> float:
    encoder.encode_articles(articles[:1])  # The first call includes one-time initialization.
    start_time = time.perf_counter()
    encoder.encode_articles(articles)
    return time.perf_counter() - start_time
