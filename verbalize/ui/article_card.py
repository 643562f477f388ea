"""An article's text, with its entity highlighted."""

from collections.abc import Sequence

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.data.codebook import ClassDefinition
from verbalize.services.codebook import ENTITY, TEXT, Article

_MAX_CHARACTERS, _EXCERPT_CHARACTERS = 3000, 140
_MAX_UNSCROLLED_DEFINITIONS, _SCROLLED_HEIGHT = 6, 420


def render_with_definitions(article: Article, classes: Sequence[ClassDefinition], key: str | None = None) -> None:
    """Show the article beside the definitions of `classes`. With `key`, the article gets a border."""
    defined = [definition for definition in classes if definition.description]
    left, right = st.columns([3, 2]) if defined else (st.container(), None)
    with left.container(border=key is not None, key=key):
        render_article(article)
    if right:
        lines = (f"**{escape_markdown(item.name)}**: {escape_markdown(item.description)}" for item in defined)
        is_long = len(defined) > _MAX_UNSCROLLED_DEFINITIONS
        right.container(height=_SCROLLED_HEIGHT if is_long else "content", border=is_long).caption("\n\n".join(lines))


def render_article(article: Article, max_characters: int = _MAX_CHARACTERS) -> None:
    text, entity = article[TEXT], article.get(ENTITY)
    start = max(0, text.find(entity) - max_characters // 2) if entity else 0
    text = "…" * (start > 0) + text[start : start + max_characters] + "…" * (len(text) > start + max_characters)
    if not entity:
        st.text(text)
        return
    before, mention, after = text.partition(entity)
    highlight = f":orange-background[{escape_markdown(entity)}]"
    if mention:
        prefix = escape_markdown(before) + " " * before.endswith(" ")
        st.markdown(prefix + highlight + " " * after.startswith(" ") + escape_markdown(after))
    else:
        st.markdown(f"{highlight}\n\n{escape_markdown(text)}")


def render_excerpt(article: Article) -> None:
    text = article[TEXT]
    st.caption(escape_markdown(text[:_EXCERPT_CHARACTERS] + "…" * (len(text) > _EXCERPT_CHARACTERS)))
