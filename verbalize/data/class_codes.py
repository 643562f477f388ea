"""Labels that give a class's code instead of its name."""

from collections.abc import Sequence
from dataclasses import replace

from verbalize.data.normalization import get_label_key
from verbalize.data.tables import Table

type ClassCodes = Sequence[Sequence[str]]
"""For each class, its codes. It is empty for a classifier that has none."""


def replace_codes(labels: Sequence[str], names: Sequence[str], codes: ClassCodes) -> list[str]:
    """Return `labels` with each code (`15`, `15.0`) replaced by its class's name. A name takes precedence."""
    name_keys = set(map(get_label_key, names))
    names_by_code = {
        get_label_key(code): name
        for name, class_codes in zip(names, codes, strict=False)
        for code in class_codes
        if get_label_key(code) not in name_keys
    }
    replacements = {label: names_by_code.get(get_label_key(label), label) for label in set(labels)}
    return [replacements[label] for label in labels]


def replace_table_codes(table: Table, label_column: str | None, names: Sequence[str], codes: ClassCodes) -> Table:
    """Apply `replace_codes` to the label column, if there is one."""
    if label_column is None or not any(codes):
        return table
    labels = replace_codes(table.frame[label_column].tolist(), names, codes)
    return replace(table, frame=table.frame.assign(**{label_column: labels}))
