"""Serialization of dataclasses to and from JSON."""

import hashlib
import json
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from verbalize.common.files import write_bytes_atomically

_get_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def compute_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def to_json(record: object) -> bytes:
    return _get_adapter(type(record)).dump_json(record)


def from_json[Record](record_type: type[Record], text: bytes | str) -> Record:
    """Unknown keys raise ValidationError, so that a renamed field cannot silently take its default."""
    return _get_adapter(record_type).validate_json(text, extra="forbid")


def rename_keys(record: Mapping[str, Any], new_names: Mapping[str, str]) -> dict[str, Any]:
    return {new_names.get(key, key): value for key, value in record.items()}


def write_record(path: Path, record: object) -> None:
    write_bytes_atomically(path, to_json(record))


def read_record[Record](record_type: type[Record], path: Path) -> Record:
    return from_json(record_type, path.read_bytes())
