"""Stratified splits of labelled articles that keep duplicates and near-duplicates on one side."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from verbalize.data.corpus import Examples, Fields, get_text_key
from verbalize.data.duplicates import group_near_duplicates
from verbalize.data.labels import Label, list_strata


def group_articles(articles: Sequence[Fields]) -> list[list[int]]:
    """Return the row indices of each group of equal or near-duplicate texts, in order of first occurrence."""
    texts_by_key = {get_text_key(article): article["text"] for article in articles}
    group_ids = dict(zip(texts_by_key, group_near_duplicates(tuple(texts_by_key.values())), strict=True))
    groups = defaultdict(list)
    for index, article in enumerate(articles):
        groups[group_ids[get_text_key(article)]].append(index)
    return list(groups.values())


def split_folds(examples: Examples, fold_count: int, seed: int) -> list[list[int]]:
    """Return the row indices of at most `fold_count` stratified, non-empty folds that split no group."""
    # scikit-learn's StratifiedGroupKFold refuses fewer labels per class than folds, which is the usual case here.
    groups, strata = group_articles(examples.articles), list_strata(examples.labels)
    random.Random(seed).shuffle(groups)
    groups.sort(key=lambda group: strata[group[0]])

    folds: list[list[int]] = [[] for _ in range(min(fold_count, len(groups)))]
    class_counts: Counter[tuple[int, int]] = Counter()
    for group in groups:
        stratum = strata[group[0]]
        fold_index = min(range(len(folds)), key=lambda index: (class_counts[index, stratum], len(folds[index])))
        folds[fold_index] += group
        class_counts.update((fold_index, strata[index]) for index in group)
    return [sorted(fold) for fold in folds if fold]


def sample_balanced(labels: Sequence[Label | None], seed: int) -> list[int]:
    """Return the row indices in a random round-robin order over the classes, so that any prefix is balanced."""
    indices_by_class = defaultdict(list)
    for index in random.Random(seed).sample(range(len(labels)), len(labels)):
        indices_by_class[labels[index]].append(index)
    return [index for indices in zip_longest(*indices_by_class.values()) for index in indices if index is not None]


def get_complement(indices: Iterable[int], row_count: int) -> list[int]:
    return sorted(set(range(row_count)) - set(indices))
