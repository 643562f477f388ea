"""What calamine does not report about a sheet, read from the workbook's XML."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree
from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from verbalize.data.cells import ZeroPaddedInteger
from verbalize.data.readers.base import check_column_count, check_row_count, check_sheet_size

type CellIndex = tuple[int, int]
"""Zero-based (row, column)."""

_BLOCK_BYTES = 2**22
# Regular expressions scan a million rows in a second, where an XML parser takes ten.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^<>]*?\br="([A-Z]{1,3})(\d+)"[^<>]*(?<!/)><[^/]')
_INTEGER_CELL = re.compile(rb"<(?:\w+:)?c(\s[^<>]*)><(?:\w+:)?v>(\d{1,100})<")
_LONG_INTEGER = re.compile(rb"v>\d{16}")
_UNCACHED_FORMULA = re.compile(
    rb"<(?:\w+:)?c(\s[^<>]*)><(?:\w+:)?f\b(?:[^<>]*/>|[^<>]*>[^<]*</[\w:]+>)(?:<[\w:]*v\s*/>|<[\w:]*v></[\w:]+>)?</"
)
_ATTRIBUTE = re.compile(r'(\w+)="([^"]*)"')
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass(frozen=True)
class SheetDetails:
    uncached_formulas: list[CellIndex] = field(default_factory=list)
    exact_values: dict[CellIndex, int | ZeroPaddedInteger] = field(default_factory=dict)
    """Integers that a float misrepresents: those shown with leading zeros, and those of more than 15 digits."""
    merged_ranges: list[tuple[CellIndex, CellIndex]] = field(default_factory=list)
    """The first and last cell of each range. Only for ODS, since calamine reports those of other formats."""


def format_cell_reference(cell_index: CellIndex) -> str:
    return xl_rowcol_to_cell(*cell_index)


def scan_xlsx_sheet(archive: zipfile.ZipFile, sheet_name: str, file_name: str) -> SheetDetails:
    """Check the limits on rows, columns and cells, and collect the sheet's details."""
    details, padded_widths, row_count, column_count = SheetDetails(), _find_padded_styles(archive), 0, 0
    for block in _iter_row_blocks(archive, _find_sheet_member(archive, sheet_name)):
        if cells := _FILLED_CELL.findall(block):
            column_letters, row_numbers = map(set, zip(*cells, strict=True))
            row_count += len(row_numbers)
            column_count = max(
                column_count, *(xl_cell_to_rowcol(f"{name.decode()}1")[1] + 1 for name in column_letters)
            )
            _check_extent(row_count, max(map(int, row_numbers)), column_count, file_name)
        for attribute_text in _UNCACHED_FORMULA.findall(block) if b"f>" in block else ():
            attributes = _parse_attributes(attribute_text)
            if attributes.get("t") != "str" and "r" in attributes:  # With t="str", the result is an empty string.
                details.uncached_formulas.append(xl_cell_to_rowcol(attributes["r"]))
        if padded_widths or _LONG_INTEGER.search(block):
            details.exact_values.update(_iter_exact_values(block, padded_widths))
    return details


def scan_ods_sheets(archive: zipfile.ZipFile, file_name: str) -> dict[str, SheetDetails]:
    """Check the limits on rows, columns and cells, and collect each sheet's merged ranges."""
    details: dict[str, SheetDetails] = {}
    row_index = row_count = column_count = 0
    with archive.open("content.xml") as file:
        for _, row in etree.iterparse(file, tag=f"{_ODS_TABLE}table-row", resolve_entities=False):
            sheet_name = next(row.iterancestors(f"{_ODS_TABLE}table"), row).get(f"{_ODS_TABLE}name", "")
            if sheet_name not in details:
                details[sheet_name] = SheetDetails()
                row_index = row_count = column_count = 0
            column_index = filled_width = 0
            for cell in row:
                if (span := int(cell.get(f"{_ODS_TABLE}number-rows-spanned", 1))) > 1:
                    merged_range = (row_index, column_index), (row_index + span - 1, column_index)
                    details[sheet_name].merged_ranges.append(merged_range)
                column_index += int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1))
                filled_width = column_index if cell.get(_ODS_VALUE_TYPE) else filled_width
            repeat_count = int(row.get(f"{_ODS_TABLE}number-rows-repeated", 1))
            row_index += repeat_count
            if filled_width:
                row_count, column_count = row_count + repeat_count, max(column_count, filled_width)
                _check_extent(row_count, row_index, column_count, file_name)
            row.clear()
    return details


def _check_extent(filled_row_count: int, last_row_number: int, column_count: int, file_name: str) -> None:
    """calamine allocates every cell up to the last filled one, so a stray distant cell could exhaust the memory."""
    check_row_count(filled_row_count - 1, file_name)  # One row is the header.
    check_column_count(column_count, file_name)
    check_sheet_size(last_row_number * column_count, file_name)


def _iter_exact_values(
    block: bytes, padded_widths: dict[str, int]
) -> Iterator[tuple[CellIndex, int | ZeroPaddedInteger]]:
    for attribute_text, digits in _INTEGER_CELL.findall(block):
        attributes = _parse_attributes(attribute_text)
        width = padded_widths.get(attributes.get("s", "0"))
        if attributes.get("t", "n") == "n" and "r" in attributes and (width or len(digits) > 15):
            yield xl_cell_to_rowcol(attributes["r"]), ZeroPaddedInteger(int(digits), width) if width else int(digits)


def _parse_attributes(attribute_text: bytes) -> dict[str, str]:
    return dict(_ATTRIBUTE.findall(attribute_text.decode(errors="replace")))


def _parse_member(archive: zipfile.ZipFile, member_name: str) -> etree._Element:
    return etree.fromstring(archive.read(member_name), etree.XMLParser(resolve_entities=False))


def _find_sheet_member(archive: zipfile.ZipFile, sheet_name: str) -> str:
    sheets = _parse_member(archive, "xl/workbook.xml").iter("{*}sheet")
    relationships = _parse_member(archive, "xl/_rels/workbook.xml.rels").iter("{*}Relationship")
    targets = {relationship.get("Id"): relationship.get("Target") for relationship in relationships}
    relationship_ids = {sheet.get("name"): sheet.xpath("string(@*[local-name()='id'])") for sheet in sheets}
    target = targets[relationship_ids[sheet_name]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _find_padded_styles(archive: zipfile.ZipFile) -> dict[str, int]:
    """Return the width of each cell style whose number format is a run of zeros, by style index."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = _parse_member(archive, "xl/styles.xml")
    widths = {
        number_format.get("numFmtId"): len(code)
        for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
        if re.fullmatch("00+", code := number_format.get("formatCode", ""))
    }
    return {
        str(index): widths[style.get("numFmtId")]
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if style.get("numFmtId") in widths
    }


def _iter_row_blocks(archive: zipfile.ZipFile, member_name: str) -> Iterator[bytes]:
    """Yield the member's XML in blocks that end at the end of a row."""
    parts: list[bytes] = []
    with archive.open(member_name) as file:
        while block := file.read(_BLOCK_BYTES):
            complete_rows, separator, remainder = block.rpartition(b"row>")
            if separator:
                yield b"".join([*parts, complete_rows])
                parts.clear()
            parts.append(remainder)
    yield b"".join(parts)
