"""Bytes as lines of text."""

import io
from collections.abc import Iterator
from functools import partial
from itertools import islice

import chardet

from verbalize.common import limits
from verbalize.data.readers.base import Source, UnreadableFileError

_BLOCK_BYTES = 2**17
_SAMPLE_BLOCK_COUNT = 8
_MAX_LINE_CHARACTERS = 32 * limits.MAX_CELL_CHARACTERS


def decode_text(data: bytes, name: str) -> str:
    """Return the text of `data`, with `\\n` line endings and no byte-order mark."""
    return read_text(Source.from_bytes(data, name))


def read_text(source: Source, encoding: str | None = None) -> str:
    source.check_size()
    return "".join(iter_lines(source, encoding or detect_encoding(source)))


def detect_encoding(source: Source) -> str:
    with source.open() as file:
        # A streamed file has no size limit, and its first non-ASCII byte may come after a million rows.
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(_BLOCK_BYTES), b"")
        sample = next(blocks, b"")
        sample += b"".join(islice((block for block in blocks if not block.isascii()), _SAMPLE_BLOCK_COUNT))
    if (encoding := chardet.detect(sample, max_bytes=len(sample) or 1)["encoding"]) is None:
        raise UnreadableFileError(f"“{source.name}” is not a text file. Save it as CSV (UTF-8) or as XLSX.")
    return encoding.lower()


def iter_lines(source: Source, encoding: str) -> Iterator[str]:
    """Yield each line with its `\\n`. An empty file yields one empty string."""
    try:
        with io.TextIOWrapper(source.open(), encoding) as text:
            yield text.readline(_MAX_LINE_CHARACTERS).removeprefix("\ufeff")
            yield from iter(partial(text.readline, _MAX_LINE_CHARACTERS), "")
    except (UnicodeError, LookupError) as error:
        raise UnreadableFileError(f"“{source.name}” cannot be decoded as {encoding}. Save it as UTF-8.") from error
