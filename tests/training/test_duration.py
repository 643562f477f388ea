import pytest

from verbalize.data.corpus import Corpus, Examples
from verbalize.training import duration
from verbalize.training.model_context import ModelContext

STARTUP_SECONDS = 15


def make_articles(count):
    return [{"text": f"Report {index:04}: the night bus will run again."} for index in range(count)]


@pytest.fixture
def context(config, home, monkeypatch):
    monkeypatch.setattr(duration, "_seconds_per_character", {})
    return ModelContext(config)


@pytest.fixture
def timed_batches(monkeypatch):
    """Make every row take one second, and record the batches that are timed."""
    batches = []
    monkeypatch.setattr(duration, "_time_batch", lambda _, articles: batches.append(articles) or len(articles))
    return batches


def test_estimate_scales_one_timed_batch(context, timed_batches):
    assert duration.estimate_encoding_seconds(context, make_articles(100)) == pytest.approx(100, rel=0.03)
    assert duration.estimate_encoding_seconds(ModelContext(context.config), make_articles(900)) == pytest.approx(
        900, rel=0.03
    )
    assert len(timed_batches) == 1


def test_cached_articles_take_no_time(context, timed_batches):
    corpus = Corpus(unlabelled=make_articles(20))
    assert duration.estimate_training_seconds(context, corpus, "quick") == pytest.approx(
        STARTUP_SECONDS + 2 * 20, abs=1
    )
    context.mask_encoder.for_training().encode_articles(corpus.unlabelled)
    assert duration.estimate_training_seconds(context, corpus, "quick") == pytest.approx(STARTUP_SECONDS + 20, abs=1)


def test_fine_tuning_recipes_are_estimated_to_take_longer(context):
    corpus = Corpus(Examples(make_articles(32), [0, 1, 2, 3] * 8))
    seconds = {recipe: duration.estimate_training_seconds(context, corpus, recipe) for recipe in ("quick", "finetune")}
    assert STARTUP_SECONDS < seconds["quick"] < seconds["finetune"]
    assert duration.estimate_training_seconds(context, corpus, "paper") > STARTUP_SECONDS
    assert len(context.mask_encoder.find_uncached_rows(corpus.labelled.articles)) == 32


@pytest.mark.parametrize("recipe", ["quick", "finetune", "paper"])
def test_empty_corpus_takes_the_startup_time(context, recipe):
    assert duration.estimate_training_seconds(context, Corpus(), recipe) == STARTUP_SECONDS
