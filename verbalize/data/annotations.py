"""Annotations: labels given in the app, which override those that came in files."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from verbalize.data.corpus import (
    Corpus,
    Examples,
    Fields,
    Row,
    get_article_key,
    get_training_keys,
    select_held_out_rows,
)
from verbalize.data.labels import Label

type Sampling = Literal["random", "active", "search", "file", "second_opinion"]

MIN_AUDIT_ROWS = 20
_MAX_HOLDOUT_ROWS = 400
_HOLDOUT_FRACTION = 0.2


@dataclass(frozen=True, kw_only=True)
class Annotation:
    key: str
    """The article's key. An annotation outlives its file, so adding the file again restores it."""
    class_ids: frozenset[str] | None
    """None if the article was skipped."""
    sampling: Sampling
    """How the article was selected. Only a random sample estimates accuracy or prevalence.

    A second opinion is another person's blind label of an audit article. It measures agreement, and is never in force.
    """
    annotator: str = ""
    is_correction: bool = False
    """Whether it confirms or replaces an earlier label."""
    created_at: float = field(default_factory=time.time)


def select_holdout(uploaded: Corpus) -> list[Fields]:
    """Return the unlabelled articles reserved for the audit sample. Active learning never queries them."""
    row_count = min(_MAX_HOLDOUT_ROWS, int(_HOLDOUT_FRACTION * len(uploaded.unlabelled)))
    return uploaded.unlabelled[: -1 - row_count : -1]


def apply_annotations(
    uploaded: Corpus, unlabelled_keys: Sequence[str], labels: Mapping[str, tuple[Label, Sampling]]
) -> Corpus:
    """Return the corpus with `labels`, a label and a sampling method by article key, applied."""
    labelled = [
        Row(article, labels.get(get_article_key(article), (label,))[0])
        for article, label in zip(uploaded.labelled.articles, uploaded.labelled.labels, strict=True)
    ]
    audited: list[Row] = []
    unlabelled = []
    for key, article in zip(unlabelled_keys, uploaded.unlabelled, strict=True):
        if key not in labels:
            unlabelled.append(article)
        else:
            label, sampling = labels[key]
            (audited if sampling == "random" else labelled).append(Row(article, label))

    training_keys = get_training_keys([row.article for row in labelled])
    test_rows = list(map(Row, uploaded.test.articles, uploaded.test.labels, strict=True))
    audit, test = (Examples.from_rows(select_held_out_rows(rows, training_keys)[0]) for rows in (audited, test_rows))
    return replace(
        uploaded,
        labelled=Examples.from_rows(labelled),
        unlabelled=unlabelled,
        test=test or (audit if len(audit) >= MIN_AUDIT_ROWS else Examples()),
        actively_sampled=frozenset(range(len(uploaded.labelled), len(labelled))),
        audit=audit,
    )
