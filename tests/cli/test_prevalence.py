import pandas as pd
import pytest


@pytest.fixture
def classified_path(tmp_path):
    """The classifier calls half of the Health articles Sport. Every tenth row is checked."""
    rows = [(year, "Health" if row < 400 else "Sport", row) for year in (2026, 2027) for row in range(1000)]
    frame = pd.DataFrame(rows, columns=["year", "truth", "row"])
    frame["predicted"] = frame["truth"].where(frame["row"] >= 200, "Sport")
    frame["truth"] = frame["truth"].str.lower().where(frame["row"] % 10 == 0, "")
    frame.to_csv(tmp_path / "classified.csv", index=False, sep=";")
    return tmp_path / "classified.csv"


def test_checked_rows_correct_the_counts(run_command, classified_path, tmp_path):
    output = run_command(
        "estimate-prevalence", classified_path, label_column="truth", group_by="year", out=tmp_path / "p.xlsx"
    )
    assert "2,000, of which 200" in output
    health = pd.read_excel(tmp_path / "p.xlsx", engine="calamine").query("`class` == 'Health'")
    assert (health["group"].tolist(), health["prevalence"].tolist()) == ([2026, 2027], pytest.approx([0.4, 0.4]))
    assert health["ci_lower"].between(0.3, 0.39).all()


def test_without_labels_the_counts_are_named_as_plain(capture_command, classified_path, tmp_path):
    assert "plain counts" in capture_command("estimate-prevalence", classified_path, out=tmp_path / "p.csv").err
    result = pd.read_csv(tmp_path / "p.csv").set_index("class")
    assert (result.loc["Health", "prevalence"], result["ci_lower"].isna().all()) == (0.2, True)


def test_periods_need_the_order_of_an_ambiguous_date(capture_command, tmp_path):
    dates = ["01/02/2027", "03/02/2027", "01/03/2027", "soon"]
    pd.DataFrame({"day": dates, "predicted": [*"abaa"]}).to_csv(path := tmp_path / "in.csv", index=False)
    arguments = ["estimate-prevalence", path, "--group-by=day", "--period=month", f"--out={tmp_path / 'p.csv'}"]
    assert "“01/02/2027” may have the day or the month first" in capture_command(*arguments, exit_status=1).err
    assert "(“soon”)" in capture_command(*arguments, date_order="day-first").err
    shares = pd.read_csv(tmp_path / "p.csv").query("`class` == 'a'").set_index("group")["prevalence"]
    assert list(shares.items()) == [("2027-02", 0.5), ("2027-03", 1), ("(no date)", 1)]


def test_a_multi_label_cell_counts_for_each_of_its_classes(run_command, tmp_path):
    rows = [("Tax|Jobs/Pay", "jobs/pay; tax"), ("Tax", "Tax;Jobs/Pay"), ("Jobs/Pay", "Tax"), ("None of these",) * 2]
    pd.DataFrame(rows, columns=["predicted", "label"]).to_csv(tmp_path / "in.csv", index=False)
    run_command("estimate-prevalence", tmp_path / "in.csv", out=tmp_path / "p.csv")
    shares = pd.read_csv(tmp_path / "p.csv").set_index("class")["prevalence"].to_dict()
    assert shares == {"Tax": 0.75, "Jobs/Pay": 0.5, "None of these": 0.25}


def test_strata_keep_a_sample_to_its_own_rows(capture_command, classified_path, tmp_path):
    frame = pd.read_csv(classified_path, sep=";")
    frame.assign(audit_label=frame["truth"].where(frame["year"] == 2026)).to_csv(classified_path, index=False)
    output = capture_command("estimate-prevalence", classified_path, strata="year", out=tmp_path / "p.csv")
    assert "strata that give them no audit label" in output.err
    assert pd.read_csv(tmp_path / "p.csv").set_index("class").loc["Health", "prevalence"] == 0.2


def test_the_labels_of_an_article_export_are_not_taken_for_a_sample(run_failing_command, tmp_path):
    (path := tmp_path / "in.csv").write_text("label,predicted,use,source_file,source_row\na,a,Training,x.csv,2\n")
    assert "not all a random sample" in run_failing_command("estimate-prevalence", path, out=tmp_path / "p.csv")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label_column": "year"}, "is a predicted class"),
        ({"group_by": "party"}, "no column “party”"),
        ({"period": "year"}, "needs a column of dates"),
        ({"group_by": "year", "period": "month"}, "is a date that gives the month"),
    ],
)
def test_a_wrong_column_is_named(run_failing_command, classified_path, tmp_path, options, cause):
    assert cause in run_failing_command("estimate-prevalence", classified_path, out=tmp_path / "p.csv", **options)
