"""Cells that hold several labels: as a list, or joined by a separator that a class name may also contain."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from verbalize.common.errors import VerbalizeError
from verbalize.data.normalization import get_label_key, normalize_text

type LabelSet = tuple[str, ...]

# A separator is never last in a label, nor doubled, which leaves "C#" and "C++" whole.
_SEPARATORS = {separator: re.compile(rf"\{separator}(?!\{separator}|\s*$)") for separator in "|;#,/+"}
_COMMON_IN_NAMES = ",/+"
_LIST_LITERAL = re.compile(r"(?:c\(|[\[({])(.*)[\])}]")
_QUOTED_ITEM = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)\"""")
_MAX_PARTS_IN_NAME = 6


def parse_label_cells(
    cells: Sequence[str], classes: Iterable[str] = (), *, is_multi_label: bool = False
) -> list[LabelSet]:
    """Return the labels in each cell. A name among `classes` is never split.

    The whole column is the evidence for a separator: "Sport/Health" is two labels if each also occurs alone, whereas
    "Sci/Tech" is one. With `is_multi_label`, the separators that are rare in names need no evidence.
    """
    class_keys = {get_label_key(name) for name in classes}
    texts = {cell: normalize_text(cell) for cell in set(cells)}
    label_sets = {text: (text,) if get_label_key(text) in class_keys else _parse_list(text) for text in texts.values()}
    plain_texts = [text for text, labels in label_sets.items() if labels is None]
    for separator in _SEPARATORS:
        if splits := _split_labels(plain_texts, separator, class_keys, is_multi_label):
            label_sets |= splits
            break
    labels_by_cell = {
        cell: deduplicate_labels((text,) if (labels := label_sets[text]) is None else labels)
        for cell, text in texts.items()
    }
    return [labels_by_cell[cell] for cell in cells]


def deduplicate_labels(labels: Iterable[str]) -> LabelSet:
    """Return the first spelling of each non-blank label."""
    spellings: dict[str, str] = {}
    for label in filter(None, map(normalize_text, labels)):
        spellings.setdefault(get_label_key(label), label)
    return tuple(spellings.values())


def _parse_list(text: str) -> LabelSet | None:
    """Return the items of a list as JSON, Python, NumPy or R writes it, or None if `text` is not a list."""
    if not (match := _LIST_LITERAL.fullmatch(text)):
        return None
    try:
        return _convert_json_labels(json.loads(text), text)
    except RecursionError, ValueError:
        content = match[1]
    if content.lstrip().startswith(("'", '"')) and (items := _QUOTED_ITEM.findall(content)):
        return tuple(re.sub(r"\\(.)", r"\1", single or double) for single, double in items)
    return tuple(content.split(",")) if text.startswith("[") and "," in content else None


def _convert_json_labels(value: Any, text: str) -> LabelSet:
    items = value.get("choices") if isinstance(value, dict) else value  # Label Studio's flat exports use an object.
    if not isinstance(items, list) or any(isinstance(item, list | dict) for item in items):
        raise VerbalizeError(
            f"The label “{text[:60]}” is not a class name or a list of them. "
            "Export labels of whole texts, not of spans, or choose another label column."
        )
    return tuple(str(item) for item in items if item is not None)


def _split_labels(
    texts: Sequence[str], separator: str, class_keys: Collection[str], is_multi_label: bool
) -> dict[str, LabelSet]:
    """Return the labels of each text that `separator` joins, or nothing if the column does not use it."""
    all_parts = {text: _SEPARATORS[separator].split(text) for text in texts}
    joined = {text: parts for text, parts in all_parts.items() if len(parts) > 1 and all(map(str.strip, parts))}
    part_keys = {text: [get_label_key(part) for part in parts] for text, parts in joined.items()}
    known_keys = {*class_keys, *(get_label_key(text) for text in texts if text not in joined)}
    if separator in _COMMON_IN_NAMES:
        is_used = any(known_keys.issuperset(keys) for keys in part_keys.values())
        known_keys |= {get_label_key(text) for text, keys in part_keys.items() if known_keys.isdisjoint(keys)}
    else:
        # In a hierarchy such as "News|Sport", no part is first in one label and later in another.
        first_keys = {keys[0] for keys in part_keys.values()}
        is_used = is_multi_label or any(
            not known_keys.isdisjoint(keys) or not first_keys.isdisjoint(keys[1:]) for keys in part_keys.values()
        )
    return {text: _rejoin_names(parts, separator, known_keys) for text, parts in joined.items()} if is_used else {}


def _rejoin_names(parts: Sequence[str], separator: str, known_keys: Collection[str]) -> LabelSet:
    """Return `parts`, with each run of them that spells a known name joined again."""
    labels, start = [], 0
    while start < len(parts):
        ends = range(min(len(parts), start + _MAX_PARTS_IN_NAME), start, -1)
        end = next((end for end in ends if get_label_key(separator.join(parts[start:end])) in known_keys), start + 1)
        labels.append(separator.join(parts[start:end]))
        start = end
    return tuple(labels)
