import pytest

from verbalize.common.errors import VerbalizeError
from verbalize.data.corpus import (
    Row,
    build_article_pool,
    build_corpus,
    find_class_names,
    get_article_key,
    match_labels,
    summarize_rejected_rows,
)


def make_rows(*pairs, file="training.csv"):
    return [Row({"text": text}, label, file, number) for number, (text, label) in enumerate(pairs, 2)]


def get_texts(articles):
    return [article["text"] for article in articles]


TRAINING_ROWS = make_rows(
    ("the bus was late", 0),
    ("", 1),
    ("conflict", 0),
    ("Conflict", 1),
    ("the bus was late", 0),
    ("unlabelled", None),
    ("held out", None),
    ("", None),
)
TEST_ROWS = make_rows(("THE BUS WAS LATE", 0), ("held out", 1), ("YORK - The bus was late.", 0), file="test.csv")


def test_empty_conflicting_and_leaked_rows_are_rejected():
    corpus = build_corpus(TRAINING_ROWS, TEST_ROWS)
    assert get_texts(corpus.labelled.articles) == ["the bus was late"]
    assert get_texts(corpus.test.articles) == ["held out"]
    assert sorted(get_texts(corpus.unlabelled)) == ["conflict", "unlabelled"]
    assert summarize_rejected_rows(corpus.rejected_rows) == [
        "“training.csv”: 2 set aside, from row 3. Has no text.",
        "“training.csv”: 1 set aside, from row 6. Repeats an earlier row.",
        "“training.csv”: 2 set aside, from row 4. Appears with different labels.",
        "“test.csv”: 1 set aside, from row 2. Is also a training article.",
        "“test.csv”: 1 set aside, from row 4. Is a near-duplicate of a training article.",
    ]


def test_cached_pool_gives_the_same_corpus_from_the_labelled_rows_alone():
    pool = build_article_pool(TRAINING_ROWS)
    corpus = build_corpus([row for row in TRAINING_ROWS if row.label is not None], TEST_ROWS, pool=pool)
    assert corpus == build_corpus(TRAINING_ROWS, TEST_ROWS)
    assert pool.exclude_examples(corpus.labelled, corpus.test).keys == list(map(get_article_key, corpus.unlabelled))


def test_article_keys_and_unlabelled_order_match_format_1():
    assert get_article_key({"text": "L’été  à Paris.", "entity": "Paris"}) == "a9c8cecac9fb0f9c1670f2e42fefa504"
    assert get_texts(build_corpus(make_rows(*((text, None) for text in "abcde"))).unlabelled) == list("dcbea")


def test_spellings_of_a_label_are_one_class():
    labels = ["Santé", "SANTÉ ", "sante\u0301", "", "0", "007", "Health", "Health", "Health.", "\uff28ealth"]
    assert (classes := find_class_names(labels)) == ["0", "007", "Health", "Santé"]
    assert match_labels(labels, classes, range(10), "f.csv") == [3, 3, 3, None, 0, 1, 2, 2, 2, 2]


def test_format_1_classes_that_differ_by_punctuation_stay_distinct():
    assert match_labels(["Health.", "health"], ["Health", "Health."], [2, 3], "f.csv") == [1, 0]


def test_unknown_label_is_refused_with_its_row_number():
    with pytest.raises(VerbalizeError, match=r"“NA” \(first in row 3\)"):
        match_labels(["Health", "NA"], ["Health"], [2, 3], "f.csv")
