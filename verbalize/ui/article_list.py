"""Lists of articles, with their label words and rule keywords highlighted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import streamlit as st

from verbalize.data.corpus import get_article_key
from verbalize.services.codebook import ENTITY, TEXT, Article
from verbalize.services.explanation import Highlight
from verbalize.ui import components

PAGE_SIZE = 20
_EXCERPT_CHARACTERS = 260


@dataclass(frozen=True)
class ArticleCard:
    article: Article
    highlights: Sequence[Highlight]
    class_index: int | None
    """The class whose words get the primary colour."""
    caption: str = ""
    tone: Literal["gained", "lost", ""] = ""


def render_article_cards(
    key: str,
    cards: Sequence[ArticleCard],
    class_names: Sequence[str],
    on_open: Callable[[Article], object] | None = None,
    *,
    excerpt_characters: int = _EXCERPT_CHARACTERS,
) -> None:
    articles = {get_article_key(card.article): card.article for card in cards}

    def open_article(article_key: str) -> None:
        if on_open and article_key in articles:
            on_open(articles[article_key])

    data = {
        "cards": [_serialize_card(card, class_names, excerpt_characters) for card in cards],
        "canOpen": bool(on_open),
    }
    components.render_selectable("article_list", key, data, open_article)


def render_paged_cards[Item](
    key: str,
    items: Sequence[Item],
    build_card: Callable[[Item], ArticleCard],
    class_names: Sequence[str],
    on_open: Callable[[Article], object],
) -> None:
    """Render the first PAGE_SIZE items, and a button for more. Cards are built only for those shown."""
    count_key = f"{key}-count"
    count = st.session_state.get(count_key, PAGE_SIZE)
    render_article_cards(key, list(map(build_card, items[:count])), class_names, on_open)
    if len(items) > count:
        label = f"Show more ({len(items) - count:,} left)"
        st.button(label, f"{key}-more", on_click=st.session_state.update, args=({count_key: count + 2 * PAGE_SIZE},))


def split_segments(card: ArticleCard, class_names: Sequence[str], start: int, end: int) -> list[dict[str, str]]:
    """Cut `text[start:end]` at the highlights. JavaScript counts UTF-16 units, so it cannot use these offsets."""
    text, segments, offset = card.article[TEXT], [{"text": "…"}] * (start > 0), start
    for highlight in card.highlights:
        if start <= highlight.start and highlight.end <= end:
            name = class_names[highlight.class_index]
            style, title = "word" if highlight.class_index == card.class_index else "other", f"A word of {name}"
            if highlight.kind != "word":
                style, title = "rule", f"Rule: {'always' if highlight.kind == 'include' else 'never'} {name}"
            segments.append({"text": text[offset : highlight.start]})
            segments.append({"text": text[highlight.start : highlight.end], "style": style, "title": title})
            offset = highlight.end
    return [*segments, {"text": text[offset:end] + "…" * (end < len(text))}]


def _serialize_card(card: ArticleCard, class_names: Sequence[str], excerpt_characters: int) -> dict[str, Any]:
    text, excerpt = card.article[TEXT], None
    prefix = [{"text": entity, "style": "entity"}, {"text": ": "}] if (entity := card.article.get(ENTITY)) else []
    if len(text) > 1.25 * excerpt_characters:
        first = next((item.start for item in card.highlights if item.class_index == card.class_index), 0)
        start = 0 if first < 0.8 * excerpt_characters else first - excerpt_characters // 3
        start = start and max(start, text.find(" ", start, first) + 1)
        end = min(len(text), start + excerpt_characters)
        end = end if end == len(text) else max(end, text.find(" ", end, end + 20))
        excerpt = prefix + split_segments(card, class_names, start, end)
    return {
        "key": get_article_key(card.article),
        "caption": card.caption,
        "tone": card.tone,
        "segments": prefix + split_segments(card, class_names, 0, len(text)),
        "excerpt": excerpt,
    }
