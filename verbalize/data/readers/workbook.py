"""XLSX, XLS and ODS workbooks, through calamine."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.readers.base import (
    ZIP_ERRORS,
    ReadRequest,
    RowStream,
    Source,
    open_zip,
    translate_format_errors,
)
from verbalize.data.readers.grid import read_grid, sample_grid
from verbalize.data.readers.headers import find_known_header
from verbalize.data.readers.sheet_xml import (
    CellIndex,
    SheetDetails,
    format_cell_reference,
    scan_ods_sheets,
    scan_xlsx_sheet,
)


@dataclass(frozen=True)
class _Workbook:
    reader: CalamineWorkbook
    format: str
    scan_sheet: Callable[[str], SheetDetails]
    """Enforces the limits, so it is called before the sheet is loaded."""


@dataclass(frozen=True)
class _Sheet:
    rows: list[list[Any]]
    warnings: list[str]


def read_workbook(source: Source, request: ReadRequest) -> RowStream:
    workbook = _open_workbook(source)
    sheet_name, visible_names = request.options.sheet, _list_visible_sheets(workbook)
    if sheet_name is not None and sheet_name not in workbook.reader.sheet_names:
        raise VerbalizeError(
            f"“{source.name}” has no sheet “{sheet_name}”. Its sheets are {format_names(visible_names)}."
        )
    with _translate_workbook_errors(source.name):
        sheets = {
            name: _load_sheet(workbook, name, source.name) for name in ([sheet_name] if sheet_name else visible_names)
        }
    sheet_name = _select_sheet(sheets, source.name, request.expected_columns)
    sheet = sheets.get(sheet_name, _Sheet([], []))
    return read_grid(
        f"{source.name} ({sheet_name})" if len({*visible_names, sheet_name}) > 1 else source.name,
        lambda: enumerate(sheet.rows, 1),
        request,
        warnings=sheet.warnings,
        format=workbook.format,
        option_names=("sheet", "header_row"),
    )


def list_workbook_sheets(source: Source) -> list[str]:
    return _list_visible_sheets(_open_workbook(source))


def _open_workbook(source: Source) -> _Workbook:
    data = source.read_bytes()
    open_reader = partial(CalamineWorkbook.from_filelike, io.BytesIO(data))
    with _translate_workbook_errors(source.name):
        if not data.startswith(b"PK"):
            return _Workbook(open_reader(), "XLS", lambda _: SheetDetails())
        archive = open_zip(data, source.name)
        if "content.xml" not in archive.namelist():
            return _Workbook(open_reader(), "XLSX", partial(scan_xlsx_sheet, archive, file_name=source.name))
        details = scan_ods_sheets(archive, source.name)  # First, since calamine loads every ODS sheet on opening.
        return _Workbook(open_reader(), "ODS", lambda sheet_name: details.get(sheet_name, SheetDetails()))


def _translate_workbook_errors(name: str) -> AbstractContextManager[None]:
    return translate_format_errors(name, "spreadsheet", CalamineError, SyntaxError, *ZIP_ERRORS)


def _list_visible_sheets(workbook: _Workbook) -> list[str]:
    return [
        sheet.name
        for sheet in workbook.reader.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]


def _select_sheet(sheets: dict[str, _Sheet], file_name: str, expected_columns: Sequence[str]) -> str:
    """Return the name of the only sheet with a recognised header, or else of the only one with cells."""
    grids = {name: grid for name, sheet in sheets.items() if (grid := sample_grid(enumerate(sheet.rows, 1)))}
    candidates = [name for name, grid in grids.items() if find_known_header(grid, expected_columns)] or list(grids)
    if len(candidates) > 1:
        raise VerbalizeError(
            f"“{file_name}” has several sheets: {format_names(candidates)}. Choose one (--sheet in a command)."
        )
    return next(iter([*candidates, *sheets]), "")


def _load_sheet(workbook: _Workbook, sheet_name: str, file_name: str) -> _Sheet:
    details = workbook.scan_sheet(sheet_name)
    sheet = workbook.reader.get_sheet_by_name(sheet_name, load_merged_cells=workbook.format != "ODS")
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    error_cells: dict[CellIndex, str] = {}
    for row_index, row in enumerate(rows):
        for column_index, value in enumerate(row):
            if isinstance(value, CellError):
                error_cells[row_index, column_index], row[column_index] = value.value, ""
            elif isinstance(value, float) and value.is_integer():
                row[column_index] = int(Decimal(repr(value)))  # int(1e23) would end in spurious digits.
            elif isinstance(value, str) and "\r" in value:
                row[column_index] = value.replace("\r\n", "\n").replace("\r", "\n")
    for (row_index, column_index), exact_value in details.exact_values.items():
        rows[row_index][column_index] = exact_value
    merged_ranges = details.merged_ranges if workbook.format == "ODS" else sheet.merged_cell_ranges
    # A cell merged down a column applies to each of its rows. One merged across a row is a title.
    for (first_row, column_index), (last_row, _) in merged_ranges:
        if first_row < len(rows) and column_index < len(rows[first_row]):
            for row in rows[first_row + 1 : last_row + 1]:
                row[column_index] = rows[first_row][column_index]
    return _Sheet(rows, [*_describe_unread_cells(file_name, error_cells, details.uncached_formulas)])


def _describe_unread_cells(
    file_name: str, error_cells: dict[CellIndex, str], uncached_formulas: list[CellIndex]
) -> Iterator[str]:
    if error_cells:
        cell_index, error_code = next(iter(error_cells.items()))
        yield (
            f"Cells of “{file_name}” that hold an error were read as empty: {len(error_cells):,}, "
            f"first {error_code} in {format_cell_reference(cell_index)}."
        )
    if uncached_formulas:
        yield (
            f"Formulas of “{file_name}” that have no saved result were read as empty: {len(uncached_formulas):,}, "
            f"first in {format_cell_reference(uncached_formulas[0])}. Open it in a spreadsheet and save it again."
        )
