"""Comparing a random sample of a file with a classifier's reference profile."""

import heapq
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from verbalize.data.themes import find_themes
from verbalize.encoding.templates import TEXT, Article
from verbalize.evaluation import drift
from verbalize.inference.predictor import Predictor

_ARTICLES_PER_CLUSTER, _MAX_CLUSTERS = 12, 5
_MAX_PRINTED_ROWS = 8


@dataclass(frozen=True)
class UnfamiliarCluster:
    terms: tuple[str, ...]
    row_numbers: tuple[int, ...]
    """As a spreadsheet shows them, most typical first."""


@dataclass(frozen=True)
class DriftReport:
    has_drifted: bool | None
    """None if the file could not be checked."""
    message: str
    clusters: tuple[UnfamiliarCluster, ...] = ()

    def __str__(self) -> str:
        lines = [self.message]
        for cluster in self.clusters:
            numbers = ", ".join(map(str, cluster.row_numbers[:_MAX_PRINTED_ROWS]))
            rest = f" and {count} more" if (count := len(cluster.row_numbers) - _MAX_PRINTED_ROWS) > 0 else ""
            lines.append(f"  {', '.join(cluster.terms) or 'No typical word'}: rows {numbers}{rest}")
        return "\n".join(lines)


class ArticleSampler:
    """Keeps the distinct texts with the lowest hashes: a random sample that ignores the rows' order and chunking."""

    def __init__(self) -> None:
        self._rows_by_hash: dict[int, tuple[int, Article]] = {}

    def add_rows(self, row_numbers: Iterable[int], articles: Sequence[Article]) -> None:
        rows = self._rows_by_hash
        for row_number, article in zip(row_numbers, articles, strict=True):
            if article[TEXT]:
                rows.setdefault(zlib.crc32(article[TEXT].encode(errors="replace")), (row_number, article))
        self._rows_by_hash = {key: rows[key] for key in heapq.nsmallest(drift.MAX_FILE_ROWS, rows)}

    def get_articles(self) -> dict[int, Article]:
        """Return the sample by row number."""
        return dict(self._rows_by_hash.values())


def check_drift(predictor: Predictor, sample: dict[int, Article]) -> DriftReport:
    """Test a file's `sample`, by row number, for topics that the training corpus lacks, and cluster their articles."""
    if (profile := predictor.profile) is None:
        return _report_unchecked("this classifier has no profile of its training articles. Train it again to get one")
    if len(profile.embeddings) < drift.MIN_REFERENCE_ROWS:
        return _report_unchecked(f"the classifier learnt from fewer than {drift.MIN_REFERENCE_ROWS} different articles")
    rows, articles = np.arange(0), list(sample.values())
    if len(articles) >= drift.MIN_FILE_ROWS:
        rows = drift.select_distinct_rows(embeddings := predictor.embed_articles(articles))
    if len(rows) < drift.MIN_FILE_ROWS:
        return _report_unchecked(f"the file has fewer than {drift.MIN_FILE_ROWS} different articles")
    test = drift.detect_drift(profile.get_unit_embeddings(), embeddings[rows])
    if not test.has_drifted:
        message = f"No drift found: the {len(rows)} articles compared show no new topic."
        if predictor.manifest.student or not predictor.manifest.sentence_model:
            message += " This classifier compares only their words, and so misses many new topics."
        return DriftReport(False, message)

    unfamiliar_rows = rows[test.unfamiliar_rows]
    themes = find_themes(
        [articles[row][TEXT] for row in unfamiliar_rows],
        embeddings[unfamiliar_rows],
        [articles[row][TEXT] for row in np.setdiff1d(rows, unfamiliar_rows)],
        min(_MAX_CLUSTERS, max(1, round(len(unfamiliar_rows) / _ARTICLES_PER_CLUSTER))),
        predictor.manifest.language,
        lambda term: predictor.embed_articles([dict.fromkeys(articles[0], term)])[0],
    )
    row_numbers = np.array(list(sample))[unfamiliar_rows]
    return DriftReport(
        True,
        f"This file has drifted: at least {len(unfamiliar_rows)} of the {len(rows)} articles compared are unlike those "
        "that the classifier learnt from. Its measured accuracy may not hold here.",
        tuple(UnfamiliarCluster(tuple(theme.terms), tuple(row_numbers[theme.indices].tolist())) for theme in themes),
    )


def _report_unchecked(reason: str) -> DriftReport:
    return DriftReport(None, f"Drift was not checked: {reason}.")
