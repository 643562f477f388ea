"""fastText's supervised format: one text a line, with a `__label__name` token for each label."""

import re
from collections.abc import Callable, Iterable, Sequence

from verbalize.data.readers.base import NumberedRows, ReadRequest, RowStream, count_rows, create_stream
from verbalize.data.readers.paragraphs import split_lines

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def is_fasttext_file(lines: Sequence[str]) -> bool:
    return sum(bool(_LABEL.search(line)) for line in lines) > sum(bool(line.strip()) for line in lines) / 2


def read_fasttext(name: str, iter_lines: Callable[[], Iterable[str]], request: ReadRequest) -> RowStream:
    def iter_rows() -> NumberedRows:
        for line_number, line in split_lines(iter_lines(), "line"):
            labels = [label.removesuffix(",") for label in _LABEL.findall(line)]
            # fastText's own data sets keep the comma of the CSV files from which they were converted.
            text = _LABEL.sub("", line).strip().removeprefix(", ")
            yield line_number, [text, labels if len(labels) > 1 else "".join(labels)]

    return create_stream(
        name,
        ["text", "label"],
        count_rows(iter_rows(), name, request),
        iter_rows,
        format="fastText",
        option_names=("encoding",),
        text_columns=("text",),
        label_column="label",
    )
