import datetime

import pytest

from tests.data.sample_files import ARTICLES, INPUTS, ROWS, TEXTS, build_xlsx, edit_zip_member, read_pairs
from verbalize import VerbalizeError
from verbalize.data.readers import ReadOptions, list_sheet_names
from verbalize.data.tables import read_table


def test_several_sheets_need_a_choice_and_get_distinct_names():
    data = build_xlsx(Notes=[["text"], ["Read me first."]], Articles=[["A title"], [], *ROWS])
    with pytest.raises(VerbalizeError, match=r"Notes.*Articles"):
        read_table(data, "f.xlsx")
    assert read_pairs(data, "f.xlsx", ReadOptions(sheet="Articles")) == ARTICLES
    names = [read_table(data, "f.xlsx", ReadOptions(sheet=sheet)).name for sheet in list_sheet_names(data, "f.xlsx")]
    assert names == ["f.xlsx (Notes)", "f.xlsx (Articles)"]
    with pytest.raises(VerbalizeError, match=r"no sheet “Other”.*Notes"):
        read_table(data, "f.xlsx", ReadOptions(sheet="Other"))


def test_only_visible_sheets_of_workbooks_are_listed():
    def hide_first_sheet(workbook):
        workbook["Old"].sheet_state = "hidden"

    assert list_sheet_names(build_xlsx(hide_first_sheet, Old=ROWS, New=ROWS), "f.xlsx") == ["New"]
    assert list_sheet_names((INPUTS / "nexis.docx").read_bytes(), "f.docx") == []
    assert list_sheet_names(b"text\nOne.\n", "f.csv") == []


def test_cells_are_read_as_the_spreadsheet_shows_them():
    def pad_first_value(workbook):
        workbook.active["B2"].number_format = "000"

    values = [7, 0, 1.0, 1.5, 1e23, None, datetime.date(2026, 3, 1), datetime.datetime(2026, 3, 1, 9, 30), 424242]
    data = build_xlsx(pad_first_value, Sheet=[["text", "value"], *(["One_x000D_\nTwo", value] for value in values)])
    data = edit_zip_member(data, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"424242", b"1234567890123456781"))
    frame = read_table(data, "f.xlsx").frame
    assert frame["value"].tolist() == [
        *["007", "0", "1", "1.5", "1" + "0" * 23, ""],
        *["2026-03-01", "2026-03-01 09:30:00", "1234567890123456781"],
    ]
    assert set(frame["text"]) == {"One\nTwo"}


def test_errors_and_uncached_formulas_are_reported():
    data = build_xlsx(Sheet=[*ROWS[:2], [TEXTS[1], "#N/A"], [TEXTS[2], "=B2"], [TEXTS[3], "=B2"]])
    table = read_table(data, "f.xlsx")
    assert table.frame["label"].tolist() == ["Sport", "", "", ""]
    assert "1, first #N/A in B3" in table.warnings[0]
    assert "no saved result were read as empty: 2, first in B4" in table.warnings[1]


def test_cached_formulas_give_their_result_and_no_warning():
    cells = b'<c r="B2" t="str"><f>"Sport"</f><v>Sport</v></c><c r="C2" t="str"><f>""</f><v></v></c></row></sheetData>'
    data = build_xlsx(Sheet=[ROWS[0], TEXTS[:1]])
    data = edit_zip_member(data, "xl/worksheets/sheet1.xml", lambda xml: xml.replace(b"</row></sheetData>", cells))
    assert read_pairs(data, "f.xlsx") == ARTICLES[:1]
    assert read_table(data, "f.xlsx").warnings == ()


def test_title_merged_across_columns_is_not_a_header():
    data = build_xlsx(lambda workbook: workbook.active.merge_cells("A1:B1"), Sheet=[["Spring export"], *ROWS])
    assert read_pairs(data, "f.xlsx") == ARTICLES


def test_ods_label_merged_down_a_column_applies_to_each_row():
    cell = b'<table:table-cell office:value-type="string" office:string-value="Sport"><text:p>Sport</text:p>'
    cell += b"</table:table-cell>"

    def merge_labels(xml):
        xml = xml.replace(cell, cell.replace(b" office", b' table:number-rows-spanned="3" office', 1), 1)
        assert xml.count(cell) == 2
        return xml.replace(cell, b"<table:covered-table-cell/>")

    data = edit_zip_member((INPUTS / "libreoffice.ods").read_bytes(), "content.xml", merge_labels)
    assert read_pairs(data, "f.ods") == ARTICLES


def test_qualtrics_workbook_has_two_header_rows():
    rows = [["StartDate", "ResponseId", "Q1", "code"], ["Start Date", "Response ID", "What mattered most?"]]
    rows += [[datetime.date(2026, 3, 1), f"R_{index}", *row] for index, row in enumerate(ARTICLES)]
    table = read_table(build_xlsx(Sheet=rows), "f.xlsx")
    assert table.frame.columns.tolist() == ["Start Date", "Response ID", "What mattered most?", "code"]
    assert table.frame[table.get_column("Q1")].tolist() == TEXTS


@pytest.mark.parametrize(("start", "separator", "end"), [("<table><tr><td>", "<td>", "<tr><td>"), ("", "\t", "\n")])
def test_text_exported_under_the_extension_xls_is_read(start, separator, end):
    assert read_pairs((start + end.join(map(separator.join, ROWS))).encode(), "f.xls") == ARTICLES
