import random

import pytest

from tests import tiny_models
from verbalize.data.corpus import Row, get_text_key, get_training_keys, select_held_out_rows

TEXTS = tiny_models.read_texts(tiny_models.TEST)
SHORT_TEXTS = [
    "what is my balance",
    "My card was declined.",
    "I lost my card. Can you block it?",
    "我的银行卡丢了怎么办",
]
DISCLAIMER = (
    "This message and its attachments are confidential and intended only for the named recipient. If you received it "
    "in error, please notify the sender at once and delete every copy from your system."
)


def add_boilerplate(text):
    return f"LONDON, March 3 (Newswire) - {text} Copyright 2024 The Newswire Company. All rights reserved."


def generate_text(word_count, seed):
    return " ".join(f"word{number}" for number in random.Random(seed).choices(range(5000), k=word_count))


def find_leaked_texts(training_texts, test_texts):
    training_keys = get_training_keys({"text": text} for text in training_texts)
    held_out_rows, _ = select_held_out_rows([Row({"text": text}, 0) for text in test_texts], training_keys)
    return [text for text in test_texts if text not in {row.article["text"] for row in held_out_rows}]


@pytest.mark.parametrize("texts", [TEXTS[:40], SHORT_TEXTS, [generate_text(900, 0)]], ids=["news", "short", "long"])
def test_copies_with_a_dateline_and_copyright_line_are_found_in_both_directions(texts):
    copies = [add_boilerplate(text) for text in texts]
    assert find_leaked_texts(texts, [*copies, *TEXTS[40:]]) == copies
    assert find_leaked_texts(copies, [*texts, *TEXTS[40:]]) == texts


def test_copies_from_two_agencies_match():
    text = generate_text(60, 0)
    assert find_leaked_texts([add_boilerplate(text)], [f"By our staff in Paris: {text} © Daily Paper"])


@pytest.mark.parametrize("word_count", [20, 60, 600])
def test_edits_of_one_word_in_twenty_are_found(word_count):
    words = generate_text(word_count, 0).split()
    edited = " ".join(["edited"] + [word for index, word in enumerate(words) if index % 20 != 7])
    assert find_leaked_texts([" ".join(words)], [edited, generate_text(word_count, 1)]) == [edited]


@pytest.mark.parametrize(
    ("training_text", "test_text"),
    [
        ("what is the interest rate on my savings account", "what is the interest rate on my checking account"),
        ("My card was declined. What should I do?", "My transfer is pending. What should I do?"),
        ("the film is good", "nobody could say that the film is good or even watchable"),
        ("Thank you very much.", f"{generate_text(300, 0)}. Thank you very much."),
        ("👍", "👎"),
    ],
)
def test_distinct_texts_that_share_a_phrase_are_scored(training_text, test_text):
    assert not find_leaked_texts([training_text], [test_text])


def test_shared_boilerplate_is_ignored_even_where_it_is_most_of_the_text():
    texts = [f"{generate_text(14, seed)}. {DISCLAIMER}" for seed in range(16)]
    copy = add_boilerplate(texts[0])
    assert find_leaked_texts(texts[:8], [*texts[8:], copy]) == [copy]


def test_format_1_keys_find_exact_duplicates():
    rows = [Row({"text": text}, 0) for text in (TEXTS[0].upper(), TEXTS[1])]
    held_out_rows, [rejected_row] = select_held_out_rows(rows, (get_text_key({"text": TEXTS[0]}),))
    assert held_out_rows == rows[1:]
    assert rejected_row.cause == "Is also a training article"


def test_stored_keys_are_stable():
    text = "The night bus will run again from May. The council says that fares will not rise this year."
    assert get_training_keys([{"text": text}]) == (
        "0936fe9cee7e7c96",
        "v1:18:6:2b0dcf7f8fce:8a3a6ffa1112fdeca2eeaa20:08fd8173cb1e092228182fba47b92d",
    )


def test_key_size_is_independent_of_text_length():
    assert sum(map(len, get_training_keys([{"text": generate_text(5000, 0)}]))) < 130
