"""CSV and TSV files as analysts save them give what the clean file gives, or a message that names the cause."""

import pytest

from tests.data.sample_files import ARTICLES, INPUTS, TEXTS, build_csv, read_pairs, read_texts
from verbalize import VerbalizeError
from verbalize.data.readers import ReadOptions
from verbalize.data.tables import read_table

HEADER = ["id", "text", "label"]
ROWS = [
    ["007", "Le café de l’école a rouvert, après des mois de travaux.", "Société"],
    ["008", 'Il a dit "très bien"; puis il est parti à Besançon.', "NA"],
    ["009", "Première ligne de la dépêche\net sa deuxième ligne, à côté.", "007"],
    ["010", "Le déficit coûte 3 € par habitant, selon le ministère.", "None"],
]
EXPECTED = [(" ".join(text.split()), label) for _, text, label in ROWS]
PROSE = ["After a slow start, the home side won.", "On Saturday, the sprinter won.", "From Monday, jabs are free."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|"])
@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_encoding_delimiter_and_line_ending_are_detected(encoding, delimiter, line_ending):
    assert read_pairs(build_csv([HEADER, *ROWS], delimiter, line_ending, encoding), "f.csv") == EXPECTED


@pytest.mark.parametrize("name", ["f.csv", "f.txt"])
@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"sep=;\r\n" + build_csv([HEADER, *ROWS], ";"), id="sep line"),
        pytest.param(build_csv([["Export of March"], [], HEADER, *ROWS]), id="title"),
        pytest.param(build_csv([["Articles"], HEADER, *ROWS]), id="title that is a column name"),
        pytest.param(build_csv([["March", "", ""], [""] * 3, HEADER, *ROWS[:2], [""] * 3, *ROWS[2:], []]), id="blanks"),
        pytest.param(build_csv([["", *row, ""] for row in (HEADER, *ROWS)]), id="empty columns"),
        pytest.param(build_csv([[" ID ", " Text", "LABEL "], *ROWS]), id="padded names"),
        pytest.param(build_csv([["n°", "Dépêche", "Rubrique"], *ROWS]), id="French names"),
        pytest.param(build_csv([["id", *HEADER], *([row[0], *row] for row in ROWS)]), id="repeated name"),
        pytest.param(build_csv([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]), id="concatenated exports"),
    ],
)
def test_irregular_layout_is_read_as_the_clean_table(data, name):
    assert read_pairs(data, name) == EXPECTED


@pytest.mark.parametrize("rows", [ARTICLES, [(number, *row) for number, row in enumerate(ARTICLES)]])
def test_headerless_file_keeps_its_first_row_and_warns(rows):
    table = read_table(build_csv(rows), "f.csv")
    assert table.frame.iloc[:, -2].tolist() == TEXTS
    assert "no column names" in table.warnings[0]


def test_label_that_is_a_recognised_name_does_not_make_a_header():
    rows = [(text, "Review" if label == "Sport" else label) for text, label in ARTICLES]
    assert read_pairs(build_csv(rows), "f.csv") == rows


@pytest.mark.parametrize("first_column", [["Timestamp", *["2026/03/01 10:15:00"] * 6], ["Name", *"ABCDEF"]])
def test_survey_question_is_a_column_name(first_column):
    question = "Which local story mattered most to you this week?"
    table = read_table(build_csv(zip(first_column, [question, *TEXTS], strict=True)), "f.csv")
    assert table.frame[question].tolist() == TEXTS


@pytest.mark.parametrize("header", [[], ["Articles"], ["Dispatches"]])
def test_one_column_keeps_its_unquoted_commas(header):
    assert read_texts("\n".join([*header, *PROSE]).encode(), "f.csv") == PROSE


def test_short_answers_under_a_column_name_keep_their_commas():
    assert read_texts(b"text\nyes, please\nno, thanks\nwell, maybe\n", "f.csv") == [
        "yes, please",
        "no, thanks",
        "well, maybe",
    ]


def test_tabs_separate_a_headerless_file_whose_texts_have_commas():
    rows = list(zip(["Sport", "Sport", "Health"], PROSE, strict=True))
    assert read_pairs(build_csv(rows, "\t"), "f.txt") == [(text, label) for label, text in rows]


def test_qualtrics_header_is_found_below_a_title():
    assert read_pairs(b"Spring survey,,,\n\n" + (INPUTS / "qualtrics.csv").read_bytes(), "f.csv") == ARTICLES


def test_unrecognised_name_of_a_single_column_is_reported():
    assert "“Cup final”" in read_table("\n".join(["Cup final", *TEXTS]).encode(), "f.csv").warnings[0]


def test_space_after_each_delimiter_is_still_a_table():
    assert read_pairs("\n".join(f"{text}, {label}" for text, label in ARTICLES).encode(), "f.csv") == ARTICLES


def test_options_override_detection():
    data = "a|b\nCafé|x\n".encode("mac-roman")
    table = read_table(data, "f.csv", ReadOptions(encoding="mac-roman", delimiter="", header_row=0))
    assert table.frame.to_dict("list") == {"Column 1": ["a|b", "Café|x"]}


def test_first_accent_after_a_long_ascii_prefix_is_decoded():
    data = b"text\n" + b"A plain row of text.\n" * 30_000 + "Le café est fermé.".encode()
    assert read_table(data, "f.csv").frame["text"].iloc[-1] == "Le café est fermé."


def test_keep_all_rows_keeps_blank_rows_and_repeats_of_the_header():
    table = read_table(b'text\n\nFirst one.\n\n\ntext\nLast one.\n""\n\n', "f.csv", keep_all_rows=True)
    assert table.frame["text"].to_dict() == {2: "", 3: "First one.", 4: "", 5: "", 6: "text", 7: "Last one.", 8: ""}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"text,label\nOne text,A\nTwo, texts,B\n", "Row 3 .* 3 cells"),
        (b'text,label\nOne text,A\n"An open quote,A\nA third text,B\n', "Row 3 .* quotation mark"),
    ],
)
def test_malformed_row_is_named(data, message):
    with pytest.raises(VerbalizeError, match=message):
        read_table(data, "f.csv")
