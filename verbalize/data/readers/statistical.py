"""SPSS and Stata data files, through ReadStat. Coded values are replaced by their value labels."""

import io
from collections.abc import Mapping
from typing import Any

from verbalize.common import limits
from verbalize.data.cells import is_missing
from verbalize.data.readers.base import (
    NumberedRows,
    ReadRequest,
    RowStream,
    Source,
    check_column_count,
    check_row_count,
    check_sheet_size,
    create_stream,
    translate_format_errors,
)


def read_statistical(source: Source, request: ReadRequest) -> RowStream:
    import pyreadstat  # Slow to import.

    data = source.read_bytes()
    format_name, read_file = ("SPSS", pyreadstat.read_sav) if data[:3] == b"$FL" else ("Stata", pyreadstat.read_dta)

    def read_columns(**options: Any) -> tuple[Any, Any]:
        with translate_format_errors(
            source.name, format_name, pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError
        ):
            return read_file(io.BytesIO(data), output_format="dict", encoding=request.options.encoding, **options)

    _, metadata = read_columns(metadataonly=True)
    check_column_count(metadata.number_columns, source.name)
    check_row_count(metadata.number_rows or 0, source.name)
    check_sheet_size((metadata.number_rows or 0) * metadata.number_columns, source.name)
    columns, metadata = read_columns(row_limit=limits.MAX_ROWS + 1)  # Some writers leave the row count unknown.
    check_row_count(metadata.number_rows, source.name)
    labelled_columns = [
        [_apply_value_labels(value, metadata.variable_value_labels.get(name, {})) for value in values]
        for name, values in columns.items()
    ]

    def iter_rows() -> NumberedRows:
        return enumerate(zip(*labelled_columns, strict=True), 1)

    return create_stream(
        source.name,
        list(columns),
        metadata.number_rows,
        iter_rows,
        format=format_name,
        option_names=("encoding",),
        column_aliases={label: name for name, label in metadata.column_names_to_labels.items() if label},
    )


def _apply_value_labels(value: Any, value_labels: Mapping[Any, str]) -> Any:
    if is_missing(value):
        return None
    # SPSS stores every number as a float.
    return value_labels.get(value, int(value) if isinstance(value, float) and value.is_integer() else value)
