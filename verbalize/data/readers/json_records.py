"""JSON and JSON Lines, which include doccano's exports."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.readers.base import (
    NumberedRows,
    ReadRequest,
    RowStream,
    Source,
    check_column_count,
    create_record_stream,
    create_stream,
)
from verbalize.data.readers.decoding import detect_encoding, iter_lines, read_text
from verbalize.data.readers.label_studio import is_label_studio_export, read_label_studio

type Record = dict[str, Any]

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def read_json(source: Source, request: ReadRequest) -> RowStream:
    """Read either format. Tools name JSON Lines files `.json` and the reverse, so the content decides."""
    encoding = request.options.encoding or detect_encoding(source)
    first_lines = list(islice(filter(str.strip, iter_lines(source, encoding)), 2))
    is_named_json_lines = source.extension != "json"
    if not first_lines or (_parse_record(first_lines[0]) is not None and (len(first_lines) > 1 or is_named_json_lines)):
        return _read_json_lines(source, request, encoding)
    try:
        document = _parse_json(read_text(source, encoding))
    except (RecursionError, ValueError) as error:
        location = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise VerbalizeError(f"“{source.name}” is not valid JSON{location}. Correct it, or export it again.") from error
    records = _find_records(document, source.name)
    if is_label_studio_export(records):
        return read_label_studio(source.name, records)
    return create_record_stream(source.name, records, format="JSON", option_names=("encoding",))


def _read_json_lines(source: Source, request: ReadRequest, encoding: str) -> RowStream:
    def iter_records() -> Iterator[tuple[int, Record]]:
        for line_number, line in enumerate(iter_lines(source, encoding), 1):
            if not line.strip():
                continue
            if (record := _parse_record(line)) is None:
                raise VerbalizeError(
                    f'Line {line_number} of “{source.name}” is not a JSON object such as {{"text": "…"}}. '
                    "Correct that line."
                )
            yield line_number, record

    row_count = 0
    columns: dict[str, None] = {}
    for row_count, (_, record) in enumerate(iter_records(), 1):
        request.check_row_count(row_count, source.name)
        columns |= dict.fromkeys(record)
        check_column_count(len(columns), source.name)

    def iter_rows() -> NumberedRows:
        return ((number, [record.get(column) for column in columns]) for number, record in iter_records())

    return create_stream(
        source.name, list(columns), row_count, iter_rows, format="JSON Lines", option_names=("encoding",)
    )


def _parse_json(text: str) -> Any:
    value = json.loads(text)
    if _SURROGATE_ESCAPE.search(text):
        # A text truncated inside an emoji holds a lone surrogate, which tokenizers and writers reject.
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def _parse_record(line: str) -> Record | None:
    try:
        value = _parse_json(line)
    except RecursionError, ValueError:
        return None
    return value if isinstance(value, dict) else None


def _find_records(document: Any, name: str) -> list[Record]:
    """Return the rows of an array, of an object that wraps one, or of any of the orientations that pandas writes."""
    match document:
        case list() if all(isinstance(item, dict) for item in document):
            return document
        case list() if all(isinstance(item, str | None) for item in document):
            return [{"text": item} for item in document]
        case {"columns": list(columns), "data": list(rows)} if all(isinstance(row, list) for row in rows):
            return [dict(zip(map(str, columns), row, strict=False)) for row in rows]
        case dict():
            return _find_object_records(document, name)
    raise VerbalizeError(f'“{name}” is not a JSON list of objects such as [{{"text": "…"}}]. Export it in that form.')


def _find_object_records(document: Record, name: str) -> list[Record]:
    values = list(document.values())
    record_keys = [key for key, value in document.items() if isinstance(value, list) and value and _is_records(value)]
    if len(record_keys) > 1:
        raise VerbalizeError(f"“{name}” holds several lists: {format_names(record_keys)}. Save one of them alone.")
    if record_keys:
        return document[record_keys[0]]
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not _is_records(values):
        return [document]
    if all(key.isdigit() for key in values[0]):
        return [{column: cells.get(key) for column, cells in document.items()} for key in values[0]]
    return [{"id": key} | record for key, record in document.items()]


def _is_records(items: list[Any]) -> bool:
    return all(isinstance(item, dict) for item in items)
