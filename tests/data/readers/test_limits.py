"""A file at a limit is read. One past it, or a damaged one, is refused by name."""

import json
import re

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from tests.data.sample_files import (
    INPUTS,
    ROWS,
    build_csv,
    build_docx,
    build_pdf,
    build_xlsx,
    build_zip,
    edit_zip_member,
)
from verbalize import VerbalizeError
from verbalize.common import limits
from verbalize.data.readers import workbook
from verbalize.data.tables import open_table, read_table
from verbalize.data.writers import serialize_table

TABLE_NAMES = ["f.csv", "f.xlsx", "f.json", "f.jsonl", "f.parquet"]
SAMPLE_NAMES = "excel_97.xls libreoffice.ods value_labels.sav value_labels.dta fasttext.txt label_studio.json".split()
SIX_ROW_FILES = {
    **{name: serialize_table(pd.DataFrame(ROWS[1:], columns=ROWS[0]), name) for name in TABLE_NAMES},
    **{name: (INPUTS / name).read_bytes() for name in SAMPLE_NAMES},
    "f.txt": b"One line of text.\n" * 6,
    "f.zip": build_zip({f"{index}.txt": "One text." for index in range(6)}),
}


def assert_limit_is_exact(monkeypatch, limit_name, value, data, name):
    monkeypatch.setattr(limits, limit_name, value)
    assert len(read_table(data, name).frame) > 0
    monkeypatch.setattr(limits, limit_name, value - 1)
    with pytest.raises(VerbalizeError, match=rf"{re.escape(name)}.*the limit is {value - 1:,},"):
        read_table(data, name)


@pytest.mark.parametrize("name", SIX_ROW_FILES)
def test_row_limit_holds_in_every_format(monkeypatch, name):
    assert_limit_is_exact(monkeypatch, "MAX_ROWS", 6, SIX_ROW_FILES[name], name)


@pytest.mark.parametrize("name", SIX_ROW_FILES)
def test_size_limit_holds_in_every_format(monkeypatch, name):
    assert_limit_is_exact(monkeypatch, "MAX_FILE_BYTES", len(SIX_ROW_FILES[name]), SIX_ROW_FILES[name], name)


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_column_limit_is_500(name):
    frame = pd.DataFrame([["A text."] * 501], columns=["text", *(f"c{index}" for index in range(500))])
    assert read_table(serialize_table(frame.iloc[:, :500], name), name).frame.shape == (1, 500)
    with pytest.raises(VerbalizeError, match=r"columns .* the limit is 500"):
        read_table(serialize_table(frame, name), name)


@pytest.mark.parametrize(
    ("limit_name", "value", "name", "data"),
    [
        ("MAX_MEMBERS", 6, "f.zip", SIX_ROW_FILES["f.zip"]),
        ("MAX_UNPACKED_BYTES", 2000, "f.zip", build_zip({"a.txt": "a " * 500, "b.txt": "b " * 500})),
        ("MAX_PDF_PAGES", 3, "f.pdf", build_pdf(*[["One page."]] * 3)),
        ("MAX_SHEET_CELLS", 14, "f.xlsx", SIX_ROW_FILES["f.xlsx"]),
        ("MAX_SHEET_CELLS", 14, "f.ods", SIX_ROW_FILES["libreoffice.ods"]),
        ("MAX_SHEET_CELLS", 12, "f.sav", SIX_ROW_FILES["value_labels.sav"]),
        ("MAX_CELL_CHARACTERS", 9, "f.docx", build_docx(["One text."])),
    ],
    ids=["members", "unpacked", "pages", "XLSX cells", "ODS cells", "SPSS cells", "article"],
)
def test_format_limit_is_exact(monkeypatch, limit_name, value, name, data):
    assert_limit_is_exact(monkeypatch, limit_name, value, data, name)


@pytest.mark.parametrize(
    ("name", "data"), [("f.xlsx", SIX_ROW_FILES["f.xlsx"]), ("f.docx", build_docx(["A text."]))], ids=["XLSX", "DOCX"]
)
def test_office_file_that_unpacks_past_the_limit_is_refused(monkeypatch, name, data):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 10**6)
    read_table(data, name)
    with pytest.raises(VerbalizeError, match="once unpacked"):
        read_table(edit_zip_member(data, "docProps/app.xml", lambda xml: xml + b" " * 10**6), name)


def test_directory_past_the_member_limit_is_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_MEMBERS", 2)
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text("One text.")
    with pytest.raises(VerbalizeError, match="the limit is 2"):
        open_table(tmp_path)


def test_csv_cell_limit_is_a_million_characters():
    assert len(read_table(b"text,label\nA text.,A\n" + b"word " * 200_000 + b",B\n", "f.csv").frame) == 2
    with pytest.raises(VerbalizeError, match=r"Row 3.*1,000,000 characters"):
        read_table(b"text,label\nA text.,A\n" + b"word " * 200_000 + b"s,B\n", "f.csv")


@pytest.mark.parametrize(
    ("row_numbers", "column", "message"),
    [(range(2, 1_000_003), b"A", "rows .* the limit is 1,000,000"), ([1_000_000], b"SA", "rows times columns")],
    ids=["1,000,001 rows", "stray distant cell"],
)
def test_oversized_sheet_is_refused_before_it_is_loaded(monkeypatch, row_numbers, column, message):
    class UnloadableWorkbook:
        def __init__(self, file):
            opened = CalamineWorkbook.from_filelike(file)
            self.sheet_names, self.sheets_metadata = opened.sheet_names, opened.sheets_metadata

    monkeypatch.setattr(workbook, "CalamineWorkbook", type("Loader", (), {"from_filelike": UnloadableWorkbook}))
    rows = b"".join(b'<row><c r="%b%d"><v>1</v></c></row>' % (column, number) for number in row_numbers)
    data = edit_zip_member(
        build_xlsx(Sheet=[["text"]]), "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"</row>", b"</row>" + rows)
    )
    with pytest.raises(VerbalizeError, match=message):
        read_table(data, "f.xlsx")


def test_ods_padding_is_ignored_and_a_stray_distant_cell_is_refused():
    padding = b'<table:table-row table:number-rows-repeated="1000000">'
    padding += b'<table:table-cell table:number-columns-repeated="16000"/></table:table-row>'
    stray_row = b'<table:table-row><table:table-cell table:number-columns-repeated="90"/>'
    stray_row += b'<table:table-cell office:value-type="float" office:value="1"/></table:table-row>'

    def append_rows(rows):
        data, end_tag = SIX_ROW_FILES["libreoffice.ods"], b"</table:table>"
        return edit_zip_member(data, "content.xml", lambda xml: xml.replace(end_tag, rows + end_tag))

    assert read_table(append_rows(padding), "f.ods").frame.shape == (6, 2)
    with pytest.raises(VerbalizeError, match="rows times columns"):
        read_table(append_rows(padding + stray_row), "f.ods")


@pytest.mark.parametrize("name", [name for name in SIX_ROW_FILES if not name.endswith(("txt", "csv"))])
def test_truncated_file_is_refused_by_name(name):
    data = SIX_ROW_FILES[name]
    with pytest.raises(VerbalizeError, match=re.escape(name)):
        read_table(data[: len(data) * 2 // 5], name)


@pytest.mark.parametrize("extension", "csv txt json jsonl html docx pdf xlsx xls ods sav dta parquet zip".split())
@pytest.mark.parametrize("data", [b"", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))], ids=["empty", "image"])
def test_empty_or_misnamed_file_is_refused_by_name(extension, data):
    with pytest.raises(VerbalizeError, match=rf"“f\.{extension}”"):
        read_table(data, f"f.{extension}")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("f.csv", build_csv(ROWS[:1]), "no rows"),
        ("f.json", json.dumps([]).encode(), "no rows"),
        ("f.rtf", rb"{\rtf1 A text.}", "Save it as DOCX"),
        ("f.zip", build_zip({"a.png": "x"}), "only “a.png”"),
        ("f.zip", build_zip({"a.txt": SIX_ROW_FILES["f.zip"]}), "inside another"),
        ("f.html", b"<div>" * 5000 + b"A text.", "not valid HTML"),
    ],
    ids=["header only", "empty list", "RTF", "no documents", "nested zip", "deep HTML"],
)
def test_file_with_nothing_to_read_is_refused_with_its_cause(name, data, message):
    with pytest.raises(VerbalizeError, match=message):
        read_table(data, name)
