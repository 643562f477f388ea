"""TXT files, which may hold prose, a delimited table, fastText's labelled lines or a Nexis download."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from verbalize.data.normalization import KNOWN_COLUMNS, strip_accents
from verbalize.data.readers.base import ReadRequest, RowStream, Source, Split
from verbalize.data.readers.decoding import detect_encoding, iter_lines
from verbalize.data.readers.delimited import detect_delimiter, read_delimited
from verbalize.data.readers.document import read_prose
from verbalize.data.readers.fasttext import is_fasttext_file, read_fasttext
from verbalize.data.readers.nexis import is_nexis_export, read_nexis
from verbalize.data.readers.paragraphs import list_paragraphs, split_lines

_SAMPLE_LINE_COUNT = 10_000
_MAX_WRAP_WIDTH = 100


def read_plain_text(source: Source, request: ReadRequest) -> RowStream:
    encoding = request.options.encoding or detect_encoding(source)

    def iter_text_lines() -> Iterator[str]:
        return (line.removesuffix("\n") for line in iter_lines(source, encoding))

    sample = list(islice(iter_text_lines(), _SAMPLE_LINE_COUNT))
    if is_fasttext_file(sample):
        return read_fasttext(source.name, iter_text_lines, request)
    if is_nexis_export(sample):
        source.check_size()
        return replace(read_nexis(source.name, list(iter_text_lines())), option_names=("encoding",))
    option_names = ("split", "header_row", "delimiter", "encoding")
    if (delimiter := _find_table_delimiter(sample, request)) is not None:
        options = replace(request.options, encoding=encoding, delimiter=delimiter)
        return replace(read_delimited(source, replace(request, options=options)), option_names=option_names)
    split = request.options.split or _infer_split(sample, request)
    if split != "line":
        source.check_size()

    def iter_articles() -> Iterator[tuple[int, str]]:
        next_number = 1
        for line_number, text in split_lines(iter_text_lines(), split):
            if request.keep_all_rows and split == "line" and not request.is_collection_member:
                yield from ((number, "") for number in range(next_number, line_number))
            yield line_number, text
            next_number = line_number + 1

    return read_prose(source.name, iter_articles, request, split, format="TXT", option_names=option_names)


def _find_table_delimiter(lines: Sequence[str], request: ReadRequest) -> str | None:
    """Return the delimiter if `lines` are a table, "" if that has one named column, and None for prose."""
    options = request.options
    if options.delimiter:
        return options.delimiter
    if options.split:
        return None
    if options.delimiter is None and (
        delimiter := detect_delimiter(
            (f"{line}\n" for line in lines),
            request.expected_columns,
            is_prose_likely=True,
            needs_header=request.is_collection_member,
        )
    ):
        return delimiter
    known_names = KNOWN_COLUMNS | {strip_accents(name) for name in request.expected_columns}
    first_line = next(filter(str.strip, lines), "")
    has_header = bool(options.header_row) or (
        options.header_row is None and strip_accents(first_line).strip('"') in known_names
    )
    return "" if has_header and not request.is_collection_member else None


def _infer_split(lines: Sequence[str], request: ReadRequest) -> Split:
    """Return "file" for one of many files, "paragraph" for hard-wrapped prose, and otherwise "line"."""
    if request.is_collection_member:
        return "file"
    paragraphs = [paragraph.split("\n") for paragraph in list_paragraphs(lines)]
    inner_lines = [line.rstrip() for paragraph in paragraphs for line in paragraph[:-1]]
    if len(paragraphs) < 2 or not inner_lines:
        return "line"
    widths = [len(line) for line in inner_lines]
    is_wrapped = max(widths) <= _MAX_WRAP_WIDTH and statistics.median(widths) >= 0.8 * max(widths)
    ends_mid_sentence = sum(line[-1].isalnum() or line[-1] == "," for line in inner_lines) > 0.6 * len(inner_lines)
    return "paragraph" if is_wrapped and ends_mid_sentence and len(inner_lines) < 20 * len(paragraphs) else "line"
