"""The sample files in tests/fixtures/inputs, each of which stands for a kind of file that analysts bring."""

import pytest

from tests.data.sample_files import ARTICLES, INPUTS, build_csv, extract_pairs
from verbalize import VerbalizeError
from verbalize.data.tables import open_table
from verbalize.services.inspection import inspect_file


@pytest.mark.parametrize(
    "name",
    "mention_column.csv id_text_subject.csv merged_labels.xlsx hidden_first_sheet.xlsx doccano_one_label.jsonl "
    "label_studio.json fasttext.txt qualtrics.csv libreoffice.ods excel_97.xls "
    "value_labels.sav value_labels.dta".split(),
)
def test_labelled_sample_has_six_articles(name):
    inspection = inspect_file(INPUTS / name, labelled=True)
    assert (inspection.article_count, inspection.class_counts) == (6, {"Health": 3, "Sport": 3})
    assert inspection.warnings == []
    assert extract_pairs(open_table(INPUTS / name)) == ARTICLES


@pytest.mark.parametrize(
    ("name", "article_count", "first_words"),
    [
        ("heading_and_commas.csv", 3, "After a slow start, the home side"),
        ("lines_opening_quote.txt", 3, '"We were lucky," said'),
        ("lines_short_first.txt", 7, "Cup final tonight"),
        ("lines_gb2312.txt", 4, "主队在加时赛"),
    ],
)
def test_unlabelled_sample_keeps_its_first_article_whole(name, article_count, first_words):
    inspection = inspect_file(INPUTS / name)
    assert (inspection.article_count, inspection.class_counts) == (article_count, {})
    assert open_table(INPUTS / name).frame.iloc[0, 0].startswith(first_words)


@pytest.mark.parametrize("form", ["hash.csv", "list.csv", "doccano.jsonl", "columns.csv", "rows.csv"])
def test_multi_label_sample_is_counted_or_refused_as_such(form):
    inspection = inspect_file(INPUTS / f"multi_label_{form}", multi_label=True)
    assert (inspection.article_count, inspection.class_counts) == (8, {"Health": 5, "Sport": 5})
    with pytest.raises(VerbalizeError, match=r" multi-label.*one class"):
        inspect_file(INPUTS / f"multi_label_{form}", labelled=True)


def test_integer_and_float_spellings_of_a_code_are_one_class():
    assert inspect_file(INPUTS / "codes_as_floats.csv", labelled=True).class_counts == {"15": 3, "3": 3}


def test_question_wording_titles_a_qualtrics_column():
    inspection = inspect_file(INPUTS / "qualtrics.csv", text_columns=["Q1"], label_column="label")
    assert inspection.text_columns == ["Which local story mattered most to you?"]


def test_empty_texts_and_blank_labels_are_in_no_class(tmp_path):
    rows = [("text", "label"), ("One.", "007"), ("Two.", "1.1"), ("Three.", "1.10"), ("Four.", ""), ("", "007")]
    (tmp_path / "f.csv").write_bytes(build_csv(rows))
    inspection = inspect_file(tmp_path / "f.csv", labelled=True)
    assert (inspection.article_count, inspection.empty_count) == (4, 1)
    assert inspection.class_counts == {"007": 1, "1.1": 1, "1.10": 1}
