import datetime

import pytest

from verbalize.data.dates import PERIODS, AmbiguousDateError, WrittenDate, format_period, parse_dates

MARCH_5 = WrittenDate(datetime.date(1987, 3, 5))


def test_common_spellings_give_the_same_day():
    cells = [
        *("1987-03-05", "1987-03-05 23:10:00", "1987-03-05T23:10:00.5+01:00", "1987-03-05T23:10:00Z", "1987/3/5"),
        *("19870305", "31841", "31841.75", "31841,75", "5-MAR-1987", " 5-MAR-1987 11:00:35.54", "05-Mar-87"),
        *("March 5th, 1987", "Thu, 05 Mar 1987 10:00:00 -0500", "5 March 1987, 3:10 PM", "05MAR1987"),
        *("jeudi 5 mars 1987 à 14h30", "le 5 mars 1987", "giovedì 5 marzo 1987", "5. März 1987"),
    ]
    assert parse_dates(cells) == dict.fromkeys(cells, MARCH_5)


@pytest.mark.parametrize(
    ("cell", "start", "precision"),
    [
        ("1er août 2020", "2020-08-01", "day"),
        ("mar. 5 janv. 2021", "2021-01-05", "day"),
        ("3 fevrier 2021", "2021-02-03", "day"),
        ("1° giu 2020", "2020-06-01", "day"),
        ("1700000000", "2023-11-14", "day"),
        ("dicembre 2020", "2020-12-01", "month"),
        ("Mar-21", "2021-03-01", "month"),
        ("2020-10", "2020-10-01", "month"),
        ("10.2020", "2020-10-01", "month"),
        ("202010", "2020-10-01", "month"),
        ("T3 2020", "2020-07-01", "quarter"),
        ("2020-Q4", "2020-10-01", "quarter"),
        ("1987", "1987-01-01", "year"),
        ("1987.0", "1987-01-01", "year"),
    ],
)
def test_a_date_keeps_its_precision(cell, start, precision):
    assert parse_dates([cell]) == {cell: WrittenDate(datetime.date.fromisoformat(start), precision)}


def test_other_cells_are_not_dates():
    assert (
        parse_dates(["", "n/a", "May", "March 27", "12", "3.5", "31/02/2020", "2020-13-01", "Route 66", "9999"]) == {}
    )


def test_the_column_settles_the_order_of_day_and_month():
    assert parse_dates(["05/03/1987", "25/03/1987"])["05/03/1987"] == MARCH_5
    assert parse_dates(["3/5/87", "3/25/87"], "day-first")["3/5/87"] == MARCH_5
    assert parse_dates(["03.03.1987"])["03.03.1987"].start.day == 3


@pytest.mark.parametrize("others", [[], ["25/03/1987", "03/25/1987"]])
def test_an_unsettled_order_must_be_given(others):
    with pytest.raises(AmbiguousDateError, match="03/05/1987"):
        parse_dates(["03/05/1987", *others])
    dates = parse_dates(["03/05/1987", *others], "month-first")
    assert [str(date.start) for date in dates.values()] == ["1987-03-05", *["1987-03-25"] * len(others)]


def test_periods_follow_the_iso_calendar():
    date = WrittenDate(datetime.date(2027, 1, 2))
    names = [format_period(date.get_period_start(period), period) for period in PERIODS]
    assert names == ["2027-01-02", "2026-W53", "2027-01", "2027-Q1", "2027"]
    assert WrittenDate(date.start, "year").get_period_start("quarter") is None
