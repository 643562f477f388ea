"""Labelled, unlabelled and test articles, deduplicated so that no test row leaks into training."""

import hashlib
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, compress

from verbalize.common import limits
from verbalize.common.defaults import NONE_OF_THESE
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.duplicates import FingerprintIndex, compute_fingerprints
from verbalize.data.labels import Label, build_label_set, get_class_indices
from verbalize.data.normalization import get_label_key, get_name_key, normalize_text

MAX_SAMPLE_ROWS = 2000
_MAX_SAMPLE_CHARACTERS = 2_000_000
_MAX_ENCODED_CHARACTERS = 4000
_KEY_LENGTH = 16
_EXCERPT_CHARACTERS = 200

type Fields = Mapping[str, str]


@dataclass(frozen=True)
class Row:
    """An article, its label if it has one, and its source file and row number."""

    article: Fields
    label: Label | None = None
    file: str = ""
    number: int = 0


@dataclass(frozen=True)
class RejectedRow:
    file: str
    row: int
    cause: str
    text: str


@dataclass(frozen=True)
class Examples:
    articles: list[Fields] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> Examples:
        """Collect the labelled rows."""
        pairs = [(row.article, row.label) for row in rows if row.label is not None]
        return cls([article for article, _ in pairs], [label for _, label in pairs])

    def __len__(self) -> int:
        return len(self.articles)

    @property
    def class_indices(self) -> list[int]:
        """The labels, for methods that take one class per article."""
        indices = [label for label in self.labels if not isinstance(label, tuple)]
        if len(indices) < len(self):
            raise VerbalizeError("This method takes one class per article, and the labels are multi-label.")
        return indices

    def select_rows(self, indices: Iterable[int]) -> Examples:
        return Examples.from_rows(Row(self.articles[index], self.labels[index]) for index in indices)


@dataclass(frozen=True)
class Corpus:
    labelled: Examples = field(default_factory=Examples)
    unlabelled: list[Fields] = field(default_factory=list)
    """Sorted by article key, so that any prefix is a stable random sample."""
    test: Examples = field(default_factory=Examples)
    rejected_rows: list[RejectedRow] = field(default_factory=list)
    actively_sampled: frozenset[int] = frozenset()
    """Indices of the labelled rows that active learning selected, which are not a probability sample."""
    audit: Examples = field(default_factory=Examples)
    """A random sample that the analyst labelled without seeing predictions."""

    @property
    def unlabelled_sample(self) -> list[Fields]:
        """The prefix of `unlabelled` that recipes train on, bounded in rows and in characters."""
        prefix = self.unlabelled[:MAX_SAMPLE_ROWS]
        lengths = accumulate(min(len(article["text"]), _MAX_ENCODED_CHARACTERS) for article in prefix)
        return prefix[: bisect(list(lengths), _MAX_SAMPLE_CHARACTERS)]

    def select_training_data(self) -> Corpus:
        """Return a copy with only the rows that recipes read."""
        return Corpus(self.labelled, self.unlabelled_sample, self.test, actively_sampled=self.actively_sampled)


@dataclass(frozen=True)
class ArticlePool:
    """Distinct articles sorted by article key. It does not depend on labels, so it outlives a change of classes."""

    keys: list[str]
    articles: list[Fields]
    rejected_rows: list[RejectedRow]

    def exclude_examples(self, labelled: Examples, test: Examples) -> ArticlePool:
        """Return the pool without the `labelled` articles, and without any article that has a `test` text."""
        labelled_keys, test_keys = set(map(get_article_key, labelled.articles)), set(map(get_text_key, test.articles))
        mask = [key not in labelled_keys and key[:_KEY_LENGTH] not in test_keys for key in self.keys]
        return ArticlePool(list(compress(self.keys, mask)), list(compress(self.articles, mask)), self.rejected_rows)


def get_text_key(article: Fields) -> str:
    """Return a stored key that is equal for texts that differ only by case and spacing."""
    return _hash_text(article["text"])


def get_article_key(article: Fields) -> str:
    """Return the text key, followed by the entity's key if there is one."""
    return get_text_key(article) + (_hash_text(article["entity"]) if article.get("entity") else "")


def get_training_keys(articles: Iterable[Fields]) -> tuple[str, ...]:
    """Return the text keys and near-duplicate fingerprints of `articles`, for `select_held_out_rows`."""
    return _compute_training_keys(tuple(article["text"] for article in articles))


def find_class_names(labels: Iterable[str]) -> list[str]:
    """Return the distinct labels, each in its most frequent spelling."""
    names: dict[str, str] = {}
    for label, _ in Counter(normalize_text(label) for label in labels).most_common():
        if label:
            names.setdefault(get_label_key(label), label)
    limits.check_limit(
        len(names), limits.MAX_CLASSES, "different labels", "Check that the right column is the label column."
    )
    return sorted(names.values(), key=get_name_key)


def match_labels(
    labels: Sequence[str], classes: Sequence[str], row_numbers: Sequence[int], file_name: str
) -> list[int | None]:
    """Return each label's class index, or None for an empty label."""
    # A format-1 project may have both "Health" and "Health." as classes, so the stricter key takes precedence.
    by_name_key = {get_name_key(name): index for index, name in enumerate(classes)}
    by_label_key = {get_label_key(name): index for index, name in enumerate(classes)}
    class_indices = {
        label: by_name_key.get(get_name_key(label), by_label_key.get(get_label_key(label)))
        for label in set(labels)
        if label
    }
    unknown_labels: dict[str, int] = {}
    for label, row_number in zip(labels, row_numbers, strict=True):
        if label and class_indices[label] is None:
            unknown_labels.setdefault(label, row_number)
    if unknown_labels:
        raise VerbalizeError(
            f"“{file_name}” has labels that are not classes: {format_names(unknown_labels)} "
            f"(first in row {min(unknown_labels.values())}). "
            f"The classes are {format_names(classes, 20)}. Correct the labels, or add them as classes."
        )
    return [class_indices.get(label) for label in labels]


def match_label_sets(
    label_sets: Sequence[Sequence[str]],
    classes: Sequence[str],
    fallback_index: int | None,
    row_numbers: Sequence[int],
    file_name: str,
) -> list[Label | None]:
    """Return each row's class indices, or None if it has no label. "None of these" need not be a class."""
    pairs = [(label, number) for labels, number in zip(label_sets, row_numbers, strict=True) for label in labels]
    if not any(map(is_none_of_these, classes)):
        pairs = [(label, number) for label, number in pairs if not is_none_of_these(label)]
    names = [label for label, _ in pairs]
    indices = dict(zip(names, match_labels(names, classes, [number for _, number in pairs], file_name), strict=True))
    return [
        build_label_set((index for label in labels if (index := indices.get(label)) is not None), fallback_index)
        if labels
        else None
        for labels in label_sets
    ]


def is_none_of_these(label: str) -> bool:
    return get_label_key(label) == get_label_key(NONE_OF_THESE)


def build_article_pool(rows: Iterable[Row]) -> ArticlePool:
    """Hash, deduplicate and sort the articles of all training `rows`, labelled or not."""
    articles: dict[str, Fields] = {}
    rejected_rows = []
    for row in rows:
        if row.article["text"]:
            articles.setdefault(get_article_key(row.article), row.article)
        else:
            rejected_rows.append(_reject_row(row, "Has no text"))
    keys = sorted(articles)
    return ArticlePool(keys, [articles[key] for key in keys], rejected_rows)


def build_corpus(training: Sequence[Row], test: Sequence[Row] = (), *, pool: ArticlePool | None = None) -> Corpus:
    """Deduplicate the rows, and record the cause of each rejection.

    Given `pool`, a cached `build_article_pool(training)`, `training` need hold only the labelled rows.
    """
    labelled_rows, duplicate_rows = deduplicate_labelled(
        [row for row in training if row.label is not None and row.article["text"]]
    )
    limits.check_limit(
        len(labelled_rows), limits.MAX_LABELLED_ROWS, "labelled articles", "Train on a random sample of them."
    )
    labelled = Examples.from_rows(labelled_rows)
    test_rows, rejected_test_rows = select_held_out_rows(test, get_training_keys(labelled.articles) if test else ())
    held_out = Examples.from_rows(test_rows)
    pool = (pool or build_article_pool(training)).exclude_examples(labelled, held_out)
    return Corpus(labelled, pool.articles, held_out, [*pool.rejected_rows, *duplicate_rows, *rejected_test_rows])


def select_held_out_rows(rows: Sequence[Row], training_keys: Collection[str]) -> tuple[list[Row], list[RejectedRow]]:
    """Split `rows` into those that may be scored and the rest: unlabelled, repeated, or leaked from training.

    `training_keys` comes from `get_training_keys`. Text keys alone, as in a format-1 manifest, find exact duplicates.
    """
    distinct_rows, rejected_rows = deduplicate_labelled([row for row in rows if row.label is not None])
    rejected_rows += [_reject_row(row, "Has no label to score against") for row in rows if row.label is None]
    if not (distinct_rows and training_keys):
        return distinct_rows, rejected_rows
    causes = _find_leak_causes(tuple(row.article["text"] for row in distinct_rows), frozenset(training_keys))
    pairs = list(zip(distinct_rows, causes, strict=True))
    rejected_rows += [_reject_row(row, cause) for row, cause in pairs if cause]
    return [row for row, cause in pairs if not cause], rejected_rows


def deduplicate_labelled(rows: Sequence[Row]) -> tuple[list[Row], list[RejectedRow]]:
    """Keep the first row of each article key, and no row of a key whose labels conflict."""
    rows_by_key = defaultdict(list)
    rejected_rows = [_reject_row(row, "Has no text") for row in rows if not row.article["text"]]
    for row in rows:
        if row.article["text"]:
            rows_by_key[get_article_key(row.article)].append(row)
    distinct_rows = []
    for duplicates in rows_by_key.values():
        if len({row.label for row in duplicates}) > 1:
            rejected_rows += [_reject_row(row, "Appears with different labels") for row in duplicates]
        else:
            distinct_rows.append(duplicates[0])
            # A multi-label file may give an article one row for each of its classes.
            row_count = max(1, len(get_class_indices(duplicates[0].label or 0)))
            rejected_rows += [_reject_row(row, "Repeats an earlier row") for row in duplicates[row_count:]]
    return distinct_rows, rejected_rows


def summarize_rejected_rows(rejected_rows: Iterable[RejectedRow]) -> list[str]:
    """Return one line for each file and cause."""
    row_numbers = defaultdict(list)
    for rejected_row in rejected_rows:
        row_numbers[rejected_row.file, rejected_row.cause].append(rejected_row.row)
    return [
        f"“{file}”: {len(numbers):,} set aside, from row {min(numbers)}. {cause}."
        for (file, cause), numbers in row_numbers.items()
    ]


@lru_cache(maxsize=4)
def _compute_training_keys(texts: tuple[str, ...]) -> tuple[str, ...]:
    texts_by_key = {_hash_text(text): text for text in texts}
    return tuple(sorted({*texts_by_key, *compute_fingerprints(list(texts_by_key.values()))}))


@lru_cache(maxsize=8)
def _find_leak_causes(texts: tuple[str, ...], training_keys: frozenset[str]) -> tuple[str | None, ...]:
    causes: list[str | None] = []
    for text, matches in zip(texts, FingerprintIndex(training_keys).find_matches(texts), strict=True):
        if _hash_text(text) in training_keys:
            causes.append("Is also a training article")
        else:
            causes.append("Is a near-duplicate of a training article" if matches else None)
    return tuple(causes)


@lru_cache(maxsize=2**16)
def _hash_text(text: str) -> str:
    return hashlib.sha256(get_name_key(text).encode(errors="replace")).hexdigest()[:_KEY_LENGTH]


def _reject_row(row: Row, cause: str) -> RejectedRow:
    return RejectedRow(row.file, row.number, cause, row.article["text"][:_EXCERPT_CHARACTERS])
