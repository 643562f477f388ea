"""Templates: prompts with one mask, and fields that an article fills."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError, format_names

MASK = "mask"
TEXT = "text"
ENTITY = "entity"

type Article = Mapping[str, str]
"""A row's fields: `text` is its text columns joined, and any other key is a column."""

_TOKEN_PATTERN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]|[^{}]+")


@dataclass(frozen=True)
class TemplatePart:
    """Literal text, or the name of a field."""

    value: str
    is_field: bool = False


@dataclass(frozen=True)
class Template:
    source: str
    parts: tuple[TemplatePart, ...]

    @classmethod
    def parse(cls, source: str) -> Template:
        source = source.strip()
        parts = []
        for match in _TOKEN_PATTERN.finditer(source):
            if match[1] and match[1].strip():
                name = match[1].strip()
                parts.append(TemplatePart(name.lower() if name.lower() in (MASK, TEXT) else name, is_field=True))
            elif match[0] in ("{{", "}}"):
                parts.append(TemplatePart(match[0][0]))
            elif match[0][0] in "{}":
                raise VerbalizeError(
                    f"The template “{source}” has a stray brace. Write a field as {{name}}, or a plain brace twice."
                )
            else:
                parts.append(TemplatePart(match[0]))
        fields = [part.value for part in parts if part.is_field]
        if fields.count(MASK) != 1:
            raise VerbalizeError(f"The template “{source}” needs exactly one {{mask}}, and has {fields.count(MASK)}.")
        if fields.count(TEXT) > 1:
            raise VerbalizeError(f"The template “{source}” has {{text}} more than once. Keep one.")
        if len(fields) == 1:
            raise VerbalizeError(f"The template “{source}” uses nothing of the article. Add {{text}} to it.")
        return cls(source, tuple(parts))

    @property
    def has_text(self) -> bool:
        return TemplatePart(TEXT, is_field=True) in self.parts

    def fill_fields(self, article: Article) -> list[TemplatePart]:
        """Substitute the article's columns. The mask and the text remain fields, and adjacent literals are joined."""
        filled: list[TemplatePart] = []
        for part in self.parts:
            if part.is_field and part.value not in (MASK, TEXT):
                part = TemplatePart(article[part.value])
            if filled and not part.is_field and not filled[-1].is_field:
                part = TemplatePart(filled.pop().value + part.value)
            filled.append(part)
        return filled

    def render_preview(self, article: Article, *, max_characters: int = 160) -> str:
        """Return the filled template, with underscores for the mask and the text cut to `max_characters`."""
        text = article[TEXT]
        values = {MASK: "_____", TEXT: text if len(text) <= max_characters else text[:max_characters].rstrip() + "…"}
        return "".join(values[part.value] if part.is_field else part.value for part in self.fill_fields(article))


def parse_templates(sources: Iterable[str]) -> tuple[Template, ...]:
    """Parse one template per line, skipping blank and repeated lines."""
    lines = dict.fromkeys(source.strip() for source in sources if source.strip())
    if not 1 <= len(lines) <= limits.MAX_TEMPLATES:
        raise VerbalizeError(
            f"There are {len(lines)} templates. Give between 1 and {limits.MAX_TEMPLATES}, one per line."
        )
    return tuple(Template.parse(line) for line in lines)


def get_template_columns(templates: Iterable[Template]) -> list[str]:
    """Return the columns that the templates name, besides the text."""
    names = (part.value for template in templates for part in template.parts if part.is_field)
    return [name for name in dict.fromkeys(names) if name not in (MASK, TEXT)]


def require_fields(columns: Sequence[str], articles: Iterable[Article]) -> None:
    for article in articles:
        if missing := [name for name in columns if name not in article]:
            raise VerbalizeError(
                f"The templates use the column {format_names(missing)}, but the articles have only "
                f"{format_names(article)}. Add the column, or change the templates."
            )
