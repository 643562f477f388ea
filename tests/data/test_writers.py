import csv
import datetime
import io
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verbalize import VerbalizeError
from verbalize.data.tables import read_table
from verbalize.data.writers import check_output_capacity, get_output_extension, serialize_table

CELLS = st.text("abé€ ,;\t\"'\n0", max_size=12).map(lambda text: f"x{text}x") | st.sampled_from(
    ["007", "NA", "1e5", "+ve", "-ve", "=A1", "'tis", "-2.5"]
)


def read_first_column(frame):
    return openpyxl.load_workbook(io.BytesIO(serialize_table(frame, "t.xlsx"))).active["A"]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx", "t.json", "t.jsonl", "t.parquet"])
@settings(max_examples=25)
@given(rows=st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=5))
def test_table_survives_a_round_trip(name, rows):
    frame = read_table(serialize_table(pd.DataFrame(rows, columns=["id", "text", "label"]), name), name).frame
    assert list(frame.itertuples(index=False, name=None)) == rows


def test_no_cell_becomes_a_formula():
    frame = pd.DataFrame({"=title": ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "{=A1}", "-2.5"]})
    cells = [row[0] for row in csv.reader(io.StringIO(serialize_table(frame).decode("utf-8-sig")))]
    assert cells == ["'=title", "'=1+1", "'@SUM(A1)", "'+cmd", "'-2+3", "{=A1}", "-2.5"]
    expected = [(text, "s") for text in ["=title", *frame["=title"]]]
    assert [(cell.value, cell.data_type) for cell in read_first_column(frame)] == expected


def test_xlsx_value_that_a_number_or_date_cannot_hold_becomes_text():
    moment = datetime.datetime(2026, 3, 1, 9, 30)
    expected = {
        999_999_999_999_999: 999_999_999_999_999,
        1_000_000_000_000_001: "1000000000000001",
        Decimal("1.25"): 1.25,
        float("inf"): "inf",
        moment: moment,
        moment.replace(tzinfo=datetime.UTC): "2026-03-01 09:30:00+00:00",
        datetime.date(1850, 1, 1): "1850-01-01",
        pd.NaT: None,
        True: True,
    }
    frame = pd.DataFrame({"value": pd.Series(list(expected), dtype=object)})
    assert [cell.value for cell in read_first_column(frame)[1:]] == list(expected.values())


def test_xlsx_capacity_is_exact():
    assert len(read_first_column(pd.DataFrame({"text": ["x" * 32_767]}))[1].value) == 32_767
    with pytest.raises(VerbalizeError, match="column “text”: the limit is 32,767"):
        serialize_table(pd.DataFrame({"text": ["x" * 32_768]}), "t.xlsx")
    check_output_capacity([], 1_048_575, "t.xlsx")
    with pytest.raises(VerbalizeError, match="the limit is 1,048,575"):
        check_output_capacity([], 1_048_576, "t.xlsx")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a.TSV", ".tsv"), ("a.json", ".json"), ("a.xls", ".xlsx"), ("a.ods", ".xlsx"), ("a.zip", ".csv"), ("a", ".csv")],
)
def test_output_extension_is_the_closest_writable_one(name, expected):
    assert get_output_extension(name) == expected
