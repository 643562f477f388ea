"""Second opinions: another person's blind labels of the audit sample, their agreement, and their adjudication.

While two labels disagree, the first one counts. Dropping disputed articles would leave only the easy ones in the
sample. A correction adjudicates, and does not change the agreement, which is between the blind labels.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from verbalize.common.errors import format_names
from verbalize.data.annotations import Annotation
from verbalize.data.corpus import Fields
from verbalize.data.labels import Label, to_indicators
from verbalize.evaluation.agreement import compute_alpha, compute_class_agreement
from verbalize.workspace.article_table import load_article_table
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState

UNNAMED = "(no name)"
"""How the empty name of a lone user is shown."""


@dataclass(frozen=True)
class Opinion:
    annotator: str
    label: Label


@dataclass(frozen=True)
class Pair:
    article: Fields
    first: Opinion
    second: Opinion
    is_adjudicated: bool

    @property
    def is_disputed(self) -> bool:
        return self.first.label != self.second.label and not self.is_adjudicated


def list_annotators(project: Project) -> list[str]:
    """Return everyone who has labelled in the project or in one of its predicted files. A lone user is ""."""
    with project.open_transaction() as connection:
        return [name for (name,) in connection.execute("SELECT DISTINCT annotator FROM annotations ORDER BY 1")]


def list_pairs(state: ProjectState) -> list[Pair]:
    """Return the audit articles that two people have labelled, in the order of the sample."""
    pairs = []
    for article, annotations in _list_audited_articles(state):
        if match := _match_opinions(state, annotations):
            first, second = (
                Opinion(annotation.annotator, label)
                for annotation in match
                if (label := state.get_label(annotation.class_ids)) is not None
            )
            pairs.append(Pair(article, first, second, state.annotations[match[0].key] is not match[0]))
    return pairs


def list_waiting_articles(state: ProjectState, annotator: str) -> list[Fields]:
    """Return the audit articles that have one person's label, and that `annotator` has neither labelled nor skipped."""
    return [
        article
        for article, annotations in _list_audited_articles(state)
        if all(annotation.annotator != annotator for annotation in annotations)
        and not _match_opinions(state, annotations)
    ]


def describe_agreement(state: ProjectState) -> str:
    """Return plain text that includes the annotators' names. Requires a pair."""
    pairs = list_pairs(state)
    first, second = [pair.first.label for pair in pairs], [pair.second.label for pair in pairs]
    names = sorted({opinion.annotator or UNNAMED for pair in pairs for opinion in (pair.first, pair.second)})
    agreed_count = sum(pair.first.label == pair.second.label for pair in pairs)
    if state.config.multi_label:  # Each class is a yes-or-no decision of its own.
        first, second = (to_indicators(labels, len(state.class_ids)).ravel().tolist() for labels in (first, second))
    alpha = compute_alpha(first, second)
    return (
        f"The two labels agree on {agreed_count:,} of {len(pairs):,} articles, and Krippendorff's alpha is "
        f"{'undefined' if math.isnan(alpha) else f'{alpha:.2f}'}. Annotators: {format_names(names)}. "
        f"Disagreements still to settle: {sum(pair.is_disputed for pair in pairs):,}."
    )


def get_class_table(state: ProjectState) -> pd.DataFrame:
    """Return the agreement on each class that either person has used, lowest first, with the analyst's headings."""
    pairs = list_pairs(state)
    table = compute_class_agreement(
        [pair.first.label for pair in pairs], [pair.second.label for pair in pairs], state.config.names
    )
    titles = {"class": "Class", "alpha": "Alpha", "both_count": "Chosen by both", "one_count": "Chosen by one"}
    table = table[table["both_count"] + table["one_count"] > 0]
    return table.sort_values("alpha", kind="stable").rename(columns=titles)


def _list_audited_articles(state: ProjectState) -> list[tuple[Fields, list[Annotation]]]:
    """Return each article of the files that has an audit label in force, with its annotations of both kinds."""
    logs: dict[str, list[Annotation]] = defaultdict(list)
    for annotation in state.annotation_log:
        if annotation.sampling in ("random", "second_opinion"):
            logs[annotation.key].append(annotation)
    keys = [
        key
        for key, log in logs.items()
        if key in state.annotations and state.annotations[key].class_ids is not None and _select_labels(state, log)[0]
    ]
    rows = load_article_table(state).rows
    key_indices = rows.keys.get_indexer(pd.Index(keys, dtype=object))
    return [
        (rows.articles[rows.first_rows[key_index]].fields, logs[key])
        for key, key_index in zip(keys, key_indices, strict=True)
        if key_index >= 0
    ]


def _select_labels(state: ProjectState, log: list[Annotation]) -> tuple[list[Annotation], list[Annotation]]:
    """Return the audit labels and the second opinions, without skips and labels of deleted classes."""
    labels = [annotation for annotation in log if state.get_label(annotation.class_ids) is not None]
    return (
        [annotation for annotation in labels if annotation.sampling == "random"],
        [annotation for annotation in labels if annotation.sampling == "second_opinion"],
    )


def _match_opinions(state: ProjectState, log: list[Annotation]) -> tuple[Annotation, Annotation] | None:
    """Return two people's blind labels. A correction is blind only if it preceded the second opinion."""
    firsts, seconds = _select_labels(state, log)
    for second in seconds:
        blind = [first for first in firsts if not first.is_correction or first.created_at < second.created_at]
        if blind and blind[-1].annotator != second.annotator:
            return blind[-1], second
    return None
