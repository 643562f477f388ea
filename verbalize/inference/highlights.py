"""The spans of an article in which label words and rules matched. This module does not import torch."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from verbalize.encoding.templates import TEXT, Article
from verbalize.inference.rules import Rule, RuleKind, index_articles


@dataclass(frozen=True)
class Highlight:
    start: int
    end: int
    term: str
    class_index: int
    kind: Literal["word"] | RuleKind
    weight: float = 0.0
    """A word's weight in the lexical scorer. 0 for a rule."""


@dataclass(frozen=True)
class TermMatcher:
    """A classifier's label words, with one mapping to weights per class, and its rules."""

    term_weights: Sequence[Mapping[str, float]]
    rules: Sequence[Rule]
    task: str
    language: str

    def find_matching_rules(self, article: Article) -> list[Rule]:
        index = index_articles([article], self.task, self.language)
        return [rule for rule in self.rules if index.count_articles(rule.keyword)]

    def find_highlights(self, article: Article, preferred_class: int | None = None) -> list[Highlight]:
        """Return disjoint spans of the text, in order.

        Of overlapping ones, an exclude rule is kept, then an include rule, the higher weight, and `preferred_class`.
        """
        index = index_articles([article], self.task, self.language)
        # An entity's spans are shown at its first occurrence in the sentence.
        if (offset := article[TEXT].find(index.texts[0])) < 0:
            return []
        entries: list[tuple[str, int, Literal["word"] | RuleKind, float]] = [
            (rule.keyword, rule.class_index, rule.kind, 0.0) for rule in self.rules
        ]
        for class_index, weights in enumerate(self.term_weights):
            entries += [(term, class_index, "word", weight) for term, weight in weights.items()]
        highlights = [
            Highlight(offset + start, offset + end, *entry)
            for entry in entries
            for start, end in index.find_spans(entry[0], 0)
        ]
        highlights.sort(
            key=lambda span: (
                span.kind != "exclude",
                span.kind == "word",
                -span.weight,
                span.class_index != preferred_class,
            )
        )
        return sorted(_select_disjoint(highlights), key=lambda highlight: highlight.start)


def _select_disjoint(highlights: Iterable[Highlight]) -> Iterable[Highlight]:
    covered: set[int] = set()
    for highlight in highlights:
        if covered.isdisjoint(characters := range(highlight.start, highlight.end)):
            covered.update(characters)
            yield highlight
