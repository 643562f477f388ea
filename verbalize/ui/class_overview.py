"""The overview of all classes: their words, sizes and overlaps."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import permutations
from typing import Any

import streamlit as st

from verbalize.common.errors import format_names
from verbalize.data.codebook import ClassDefinition
from verbalize.data.normalization import get_name_key
from verbalize.services import codebook
from verbalize.services.live_model import LiveModel
from verbalize.training.config import ClassifierConfig
from verbalize.ui import components
from verbalize.ui.formatting import format_count

_MAX_OVERLAPS = 2
_MAX_NAMED_WORDS = 2


def render_class_overview(live_model: LiveModel, on_open: Callable[[str], object]) -> None:
    config = live_model.config
    word_lists = codebook.get_word_lists(config)
    predictions = live_model.predict_rows() if live_model.is_usable else None
    article_counts: dict[int, Counter[int]] = defaultdict(Counter)
    for overlap in predictions.find_overlaps() if predictions else ():
        for first, second in permutations((overlap.first, overlap.second)):
            article_counts[first][second] = overlap.article_count
    shared, rows = codebook.find_shared_words(word_lists), []
    for class_index, definition in enumerate(config.classes):
        words = [word for word in word_lists[class_index] if word.on]
        shared_words = defaultdict(list)
        for word in words:
            for other_index in set(shared.get(get_name_key(word.word), ())) - {class_index}:
                shared_words[other_index].append(word.word)
        rows.append(
            {
                "id": definition.ids[0],
                "name": definition.name,
                "details": _describe_class(definition),
                "size": int(predictions.class_sizes[class_index]) if predictions else None,
                "words": [word.word for word in words],
                "ownCount": sum(word.origin != "neighbour" for word in words),
                "overlaps": _build_overlaps(config, article_counts[class_index], shared_words),
                "overlapCount": article_counts[class_index].total() if predictions else len(shared_words),
            }
        )
    condition = "is given both" if config.multi_label else "is a close call between them"
    st.caption(
        f"Click a class to edit its words. Two classes overlap where they share words, or where an article {condition}."
    )
    components.render_selectable("class_overview", "class-overview", {"classes": rows}, on_open)


def _describe_class(definition: ClassDefinition) -> str:
    rule_count = len(definition.include_keywords + definition.exclude_keywords)
    code = definition.code and f"Code {definition.code}"
    rules = format_count(rule_count, "rule") if rule_count else ""
    return " · ".join(filter(None, (code, definition.group, rules)))


def _build_overlaps(
    config: ClassifierConfig, article_counts: Counter[int], shared_words: dict[int, list[str]]
) -> list[dict[str, Any]]:
    def get_rank(index: int) -> tuple[int, int]:
        return -article_counts[index], -len(shared_words.get(index, ()))

    overlaps, classes, noun = [], config.classes, "shared article" if config.multi_label else "close call"
    for index in sorted(article_counts.keys() | shared_words.keys(), key=get_rank)[:_MAX_OVERLAPS]:
        parts = [format_count(article_counts[index], noun)] * (article_counts[index] > 0)
        if words := shared_words.get(index):
            parts.append(f"shares {format_names(words) if len(words) <= _MAX_NAMED_WORDS else f'{len(words)} words'}")
        overlaps.append({"id": classes[index].ids[0], "name": classes[index].name, "text": "; ".join(parts)})
    return overlaps
