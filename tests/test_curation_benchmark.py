"""The curation benchmark, on tiny models."""

from benchmarks.simulated_expert import rank_class_terms
from tests.corpora import make_articles
from tests.test_benchmarks import dataset, measure_part  # noqa: F401
from verbalize.data.corpus import Row


def test_expert_prefers_frequent_specific_content_words(config):
    texts = ["the zebras okapi lemur", "the zebras okapi lemur", "the zebra tapir", "lemur", "lemur"]
    rows = list(map(Row, make_articles(texts), [0, 0, 0, 1, 1], strict=True))
    assert rank_class_terms(config, rows) == [["zebras", "okapi", "lemur"], ["lemur"], [], []]


def test_higher_weight_moves_more_articles(measure_part):  # noqa: F811
    table = measure_part("word-weight")
    assert (table["moved_at_5"] > table["moved_at_1"]).all()
