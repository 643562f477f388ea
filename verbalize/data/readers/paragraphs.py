"""Documents as lines of text with a blank line between paragraphs, and their division into articles."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from verbalize.data.readers.base import Split


def split_lines(lines: Iterable[str], split: Split) -> Iterator[tuple[int, str]]:
    """Yield each non-blank unit of `lines`, which have no line endings, with the number of its first line."""
    if split == "line":
        yield from ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    elif split == "paragraph":
        for is_filled, group in groupby(enumerate(lines, 1), lambda numbered_line: bool(numbered_line[1].strip())):
            if is_filled:
                numbers, paragraph_lines = zip(*group, strict=True)
                yield numbers[0], "\n".join(paragraph_lines)
    elif paragraphs := list_paragraphs(lines):
        yield 1, "\n\n".join(paragraphs)


def list_paragraphs(lines: Iterable[str]) -> list[str]:
    return [paragraph for _, paragraph in split_lines(lines, "paragraph")]
