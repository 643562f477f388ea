"""Tables written a chunk at a time. In the formats that spreadsheets open, no text can become a formula."""

import codecs
import csv
import datetime
import io
import json
import math
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from pathlib import PurePath
from typing import Any, BinaryIO

import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from verbalize.common import limits
from verbalize.common.errors import VerbalizeError
from verbalize.common.paths import create_temporary_directory
from verbalize.data.cells import ZeroPaddedInteger, escape_formula, format_cell, is_missing
from verbalize.data.readers.base import Dialect

type Chunks = Iterable[pd.DataFrame]

_XLSX_MAX_DIGITS = 15
_XLSX_MIN_YEAR = 1900
# datetime comes before date, its base class.
_XLSX_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def serialize_table(frame: pd.DataFrame, file_name: str = "table.csv") -> bytes:
    """Return `frame` in the format that the extension of `file_name` names."""
    check_output_capacity([frame], len(frame), file_name)
    write_chunks([frame], output := io.BytesIO(), file_name, Dialect())
    return output.getvalue()


def get_output_extension(file_name: str) -> str:
    """Return the extension, with its dot, of the writable format closest to that of the input `file_name`."""
    extension = _get_extension(file_name)
    return extension if extension in _WRITERS else ".xlsx" if extension in (".xls", ".xlsm", ".ods") else ".csv"


def check_output_name(file_name: str) -> None:
    if _get_extension(file_name) not in _WRITERS:
        raise VerbalizeError(
            f"“{file_name}” does not name a format that can be written. End it in one of: {', '.join(_WRITERS)}."
        )


def check_output_capacity(chunks: Chunks, row_count: int, file_name: str) -> None:
    """Refuse a table that the format of `file_name` cannot hold. Only XLSX has limits, and only it reads `chunks`."""
    if _get_extension(file_name) != ".xlsx":
        return
    remedy = "Write a CSV or Parquet file instead."
    limits.check_limit(row_count, limits.MAX_XLSX_ROWS, "rows for an XLSX file", remedy)
    for chunk in chunks:
        for column, values in chunk.items():
            for row_number, value in zip(chunk.index, values.tolist(), strict=True):
                if (length := len(format_cell(value))) > limits.MAX_XLSX_CELL_CHARACTERS:
                    location = f"characters for an XLSX cell in row {row_number}, column “{column}”"
                    limits.check_limit(length, limits.MAX_XLSX_CELL_CHARACTERS, location, remedy)


def write_chunks(chunks: Chunks, output: BinaryIO, file_name: str, dialect: Dialect) -> None:
    """Write in the format that `file_name` names. CSV follows `dialect`. Call `check_output_capacity` first."""
    check_output_name(file_name)
    _WRITERS[_get_extension(file_name)](chunks, output, dialect)


def _get_extension(file_name: str) -> str:
    return PurePath(file_name).suffix.lower()


def _iter_rows(chunks: Chunks) -> Iterator[tuple[Any, ...]]:
    """Yield the column names, then each row."""
    for index, chunk in enumerate(chunks):
        if index == 0:
            yield tuple(chunk.columns)
        yield from zip(*(values.tolist() for _, values in chunk.items()), strict=True)


def _is_number(value: object) -> bool:
    return type(value) is int or (isinstance(value, float | Decimal) and math.isfinite(value))


def _write_csv(chunks: Chunks, output: BinaryIO, dialect: Dialect) -> None:
    def convert_cell(value: object) -> object:
        if _is_number(value):
            # A spreadsheet that separates cells with semicolons writes decimals with a comma.
            return str(value).replace(".", ",") if dialect.delimiter == ";" else value
        return escape_formula(format_cell(value))

    is_ascii = dialect.encoding == "ascii"
    # Excel needs a byte-order mark to recognise UTF-8, and ignores that mark when a sep= line follows it.
    is_utf16 = dialect.encoding.startswith("utf-16") or (dialect.declares_delimiter and not is_ascii)
    text = codecs.getwriter("utf-16" if is_utf16 else "utf-8" if is_ascii else "utf-8-sig")(output, "replace")
    if dialect.declares_delimiter:
        text.write(f"sep={dialect.delimiter}\r\n")
    # Quoting every text keeps it in one cell, whichever delimiter the spreadsheet expects.
    writer = csv.writer(text, delimiter=dialect.delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(convert_cell, row) for row in _iter_rows(chunks))


def _write_tsv(chunks: Chunks, output: BinaryIO, dialect: Dialect) -> None:
    _write_csv(chunks, output, replace(dialect, delimiter="\t", declares_delimiter=False))


def _iter_json_objects(chunks: Chunks) -> Iterator[bytes]:
    rows = _iter_rows(chunks)
    names = next(rows)
    for row in rows:
        record = {name: None if is_missing(value) else value for name, value in zip(names, row, strict=True)}
        yield json.dumps(record, ensure_ascii=False, default=format_cell).encode(errors="backslashreplace")


def _write_json_lines(chunks: Chunks, output: BinaryIO, _: Dialect) -> None:
    output.writelines(line + b"\n" for line in _iter_json_objects(chunks))


def _write_json(chunks: Chunks, output: BinaryIO, _: Dialect) -> None:
    output.write(b"[")
    output.writelines((b",\n" if index else b"\n") + line for index, line in enumerate(_iter_json_objects(chunks)))
    output.write(b"\n]\n")


def _write_parquet(chunks: Chunks, output: BinaryIO, _: Dialect) -> None:
    import pyarrow
    from pyarrow import parquet

    def convert_column(values: pd.Series) -> pyarrow.Array:
        if values.dtype != object:
            return pyarrow.array(values)
        # An untyped column may hold other types in a later chunk, so it is written as text.
        return pyarrow.array([None if is_missing(value) else format_cell(value) for value in values], pyarrow.string())

    tables = (
        pyarrow.table([convert_column(values) for _, values in chunk.items()], names=list(chunk.columns))
        for chunk in chunks
    )
    first_table = next(tables)
    with parquet.ParquetWriter(output, first_table.schema) as writer:
        for table in chain([first_table], tables):
            writer.write_table(table)


def _write_xlsx(chunks: Chunks, output: BinaryIO, _: Dialect) -> None:
    # XlsxWriter leaves its zip open when a write fails. Closing one on a full disk would print a traceback.
    buffer = io.BytesIO()
    number_formats: dict[str, Any] = {}
    try:
        with (
            create_temporary_directory() as directory,
            xlsxwriter.Workbook(buffer, {"constant_memory": True, "use_zip64": True, "tmpdir": directory}) as workbook,
        ):
            sheet = workbook.add_worksheet()
            for row_index, row in enumerate(_iter_rows(chunks)):
                for column_index, cell in enumerate(row):
                    value, number_format = _convert_xlsx_cell(cell)
                    if number_format and number_format not in number_formats:
                        number_formats[number_format] = workbook.add_format({"num_format": number_format})
                    if number_format.startswith("yyyy"):  # A date in a column of the default width shows as ####.
                        sheet.set_column(column_index, column_index, len(_XLSX_TIME_FORMATS[datetime.datetime]))
                    if not isinstance(value, str):
                        sheet.write(row_index, column_index, value, number_formats.get(number_format))
                    elif value:
                        sheet.write_string(row_index, column_index, value)
    except FileCreateError as error:
        traceback.clear_frames(error.args[0].__traceback__)  # Closes that zip while `buffer` is still open.
        with suppress(OSError):
            sheet.row_data_fh.close()  # Otherwise its finalizer prints the same error again.
        raise error.args[0] from None  # The wrapped OSError.
    output.write(buffer.getbuffer())


def _convert_xlsx_cell(value: Any) -> tuple[Any, str]:
    """Return a value that XLSX holds exactly, and its number format. Any other value becomes text."""
    if isinstance(value, str | bool):
        return value, ""
    if isinstance(value, ZeroPaddedInteger) and value.value < 10**_XLSX_MAX_DIGITS:
        return value.value, "0" * value.width
    if _is_number(value):
        if isinstance(value, float):
            return value, ""
        digit_count = len(Decimal(value).as_tuple().digits)
        if digit_count <= _XLSX_MAX_DIGITS:
            return value, "0" if isinstance(value, int) and digit_count > 11 else ""  # Else Excel shows 1.2E+11.
    elif not is_missing(value) and not getattr(value, "tzinfo", None):
        for time_type, number_format in _XLSX_TIME_FORMATS.items():
            if isinstance(value, time_type) and getattr(value, "year", _XLSX_MIN_YEAR) >= _XLSX_MIN_YEAR:
                return value, number_format
    return format_cell(value), ""


_WRITERS: dict[str, Callable[[Chunks, BinaryIO, Dialect], None]] = {
    ".csv": _write_csv,
    ".tsv": _write_tsv,
    ".xlsx": _write_xlsx,
    ".json": _write_json,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
}
