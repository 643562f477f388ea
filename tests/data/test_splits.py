from collections import Counter

import pytest

from tests import tiny_models
from verbalize.data.corpus import Examples
from verbalize.data.splits import sample_balanced, split_folds


def test_rows_of_one_sentence_share_a_fold():
    articles = [{"text": f"Sentence {index // 3}", "entity": str(index)} for index in range(24)]
    folds = split_folds(Examples(articles, [index % 2 for index in range(24)]), 4, 0)
    assert sorted(index for fold in folds for index in fold) == list(range(24))
    assert sum(len({index // 3 for index in fold}) for fold in folds) == 8


@pytest.mark.parametrize("fold_count", [2, 8])
def test_near_duplicates_share_a_fold(fold_count):
    texts = tiny_models.read_texts()[:40]
    copies = [f"LEEDS (Newswire) - {text} Copyright 2024 Newswire. All rights reserved." for text in texts]
    examples = Examples([{"text": text} for text in texts + copies], [index % 4 for index in range(80)])
    for fold in split_folds(examples, fold_count, 0):
        assert len(fold) == 80 // fold_count
        assert fold[len(fold) // 2 :] == [index + 40 for index in fold[: len(fold) // 2]]


@pytest.mark.parametrize(("fold_count", "expected_sizes"), [(2, [4, 4]), (4, [2] * 4), (20, [1] * 8)])
def test_folds_are_stratified_with_two_labels_per_class(fold_count, expected_sizes):
    examples = Examples([{"text": str(index)} for index in range(8)], [index // 2 for index in range(8)])
    folds = split_folds(examples, fold_count, 0)
    assert [len({examples.labels[index] for index in fold}) for fold in folds] == expected_sizes


def test_prefix_of_a_balanced_sample_is_balanced():
    labels = [0] * 20 + [1] * 5 + [2] * 3
    indices = sample_balanced(labels, 0)
    assert sorted(indices) == list(range(28))
    assert Counter(labels[index] for index in indices[:9]) == {0: 3, 1: 3, 2: 3}
