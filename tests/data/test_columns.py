import pandas as pd
import pytest

from tests.data.sample_files import ARTICLES, INPUTS, TEXTS
from tests.evaluation.reports import make_scheme
from verbalize import VerbalizeError
from verbalize.data.columns import (
    Columns,
    choose_columns,
    extract_label_sets,
    extract_labels,
    extract_rows,
    match_columns,
)
from verbalize.data.tables import open_table

LABELS = [label for _, label in ARTICLES]
TITLES = [" ".join(text.split()[:4]) for text in TEXTS]
DATES = ["2026-03-01 10:15:00"] * 3 + ["2026-03-02 10:15:00"] * 3


def build_table(**columns):
    return open_table(pd.DataFrame(columns))


def build_labelled_table(labels):
    return build_table(text=[f"Text {index}." for index in range(len(labels))], label=labels), Columns(
        ("text",), "label"
    )


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Chapô": TEXTS, "Titre": TITLES}, ("Titre", "Chapô")),
        ({"Titre": TITLES, "Dépêche": TEXTS}, ("Titre", "Dépêche")),
        ({"subject": TITLES, "body": TEXTS}, ("subject", "body")),
        ({"subject": LABELS, "article": range(6), "text": TEXTS}, ("text",)),
        ({"url": [f"https://example.org/{text.replace(' ', '-')}" for text in TEXTS], "Q1": TITLES}, ("Q1",)),
        ({"text": TITLES, "notes": TEXTS}, ("text",)),
    ],
)
def test_text_columns_are_guessed_with_the_headline_first(columns, expected):
    assert choose_columns(build_table(**columns)).text == expected


def test_identifiers_and_dates_are_never_guessed_as_the_label():
    assert choose_columns(build_table(id=range(6), day=DATES, text=TEXTS, beat=LABELS), labelled=True).label == "beat"
    table = build_table(serial=range(6), day=DATES, text=TEXTS)
    with pytest.raises(VerbalizeError, match=r"not clear .*--label-column"):
        extract_labels(table, choose_columns(table, labelled=True))


def test_entity_column_is_ordinary_unless_requested():
    assert choose_columns(build_table(mention=TEXTS)) == Columns(("mention",))
    table = build_table(text=TEXTS, entity=TITLES)
    assert extract_rows(table, choose_columns(table), None)[0].article == {"text": TEXTS[0]}
    assert choose_columns(table, with_entity=True).entity == "entity"


def test_earlier_choice_is_kept_only_if_it_includes_the_main_text():
    table = build_table(title=TITLES, body=TEXTS)
    assert choose_columns(table, preferred=["title"]).text == ("title", "body")
    assert choose_columns(table, preferred=["Body"]).text == ("body",)
    assert choose_columns(table, preferred=["text"]).text == ("title", "body")


@pytest.mark.parametrize(
    ("columns", "known", "options", "expected"),
    [
        ({"BODY": TEXTS, "Title": TITLES}, ["title"], {}, ("Title",)),
        ({"day": DATES, "story": TEXTS}, [], {}, ("story",)),
        ({"story": TEXTS}, ["title", "body"], {}, ("story",)),
        ({"story": TEXTS, "label": LABELS}, ["text"], {"labelled": True}, ("story",)),
        ({"text": TITLES, "story": TEXTS}, ["text"], {"text": ["story"]}, ("story",)),
    ],
)
def test_match_columns_accepts_an_unambiguous_table(columns, known, options, expected):
    assert match_columns(build_table(**columns), known, **options).text == expected


@pytest.mark.parametrize("columns", [{"day": DATES, "story": TEXTS}, {"day": DATES}, {"title": TITLES}])
def test_match_columns_names_the_missing_columns(columns):
    with pytest.raises(VerbalizeError, match=r"learnt from “title”, “body”.* has no .*“body”.*--text-column"):
        match_columns(build_table(**columns), ["title", "body"])


def test_match_columns_uses_the_text_that_a_document_format_defines():
    assert match_columns(open_table(INPUTS / "nexis.txt"), ["Titre", "Chapô"]).text == ("headline", "text")


def test_extract_rows_maps_labels_and_names_an_unknown_one():
    table, columns = build_labelled_table(["Health.", "", "Ｈｅａｌｔｈ", "0"])
    assert [row.label for row in extract_rows(table, columns, make_scheme(["0", "Health"]))] == [1, None, 1, 0]
    with pytest.raises(VerbalizeError, match=r"(?s)(?=.*row 4)(?=.*“0”)"):
        extract_rows(table, columns, make_scheme(["Health"]))


def test_label_column_cannot_be_text_or_a_template_field():
    table, columns = build_labelled_table(LABELS)
    with pytest.raises(VerbalizeError, match="both the label and a text column"):
        choose_columns(table, text=["label"], label="label")
    with pytest.raises(VerbalizeError, match="leaks the label"):
        extract_rows(table, columns, make_scheme(["Sport", "Health"]), fields=["Label"])


@pytest.mark.parametrize(
    "cell",
    [
        *(separator.join(["Sport", "Health"]) for separator in ("|", "#", "; ", ",", " / ", " + ")),
        *['["Sport", "Health"]', "['Sport' 'Health']", "('Sport', 'Health')", 'c("Sport", "Health")'],
        *["[Sport, Health]", '{"choices": ["Sport", "Health"]}'],
    ],
)
def test_combination_is_a_label_set_and_never_a_class(cell):
    table, columns = build_labelled_table(["Sport", "Health", cell, "[]"])
    assert extract_label_sets(table, columns) == [("Sport",), ("Health",), ("Sport", "Health"), ()]
    with pytest.raises(VerbalizeError, match=r"multi-label.*row 3.*“Sport”, “Health”"):
        extract_labels(table, columns)


def test_separator_inside_a_class_name_is_kept():
    labels = ["Sci/Tech", "Tech", "C#", "C", "C++", "Arts, culture", "Arts", "+ve", "[deleted]", "Health (general)"]
    table, columns = build_labelled_table(labels)
    assert extract_labels(table, columns) == labels
    assert extract_label_sets(table, columns) == [(label,) for label in labels]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["C#", "Sci/Tech", "C##Sci/Tech"], ("C#", "Sci/Tech")),
        (["Arts, culture", "Sport|Arts, culture"], ("Sport", "Arts, culture")),
        (["Arts, culture", "Sport", "Law", "Law, Sport", "Arts, culture, Sport"], ("Arts, culture", "Sport")),
    ],
)
def test_class_name_with_a_separator_survives_in_a_combination(labels, expected):
    label_sets = extract_label_sets(*build_labelled_table(labels))
    assert (label_sets[0], label_sets[-1]) == ((labels[0],), expected)


def test_declared_class_is_never_split():
    labels = ["Hate", "Abuse", "Hate/Abuse"]
    assert extract_labels(*build_labelled_table(labels), classes=labels) == labels


def test_one_text_with_two_labels_and_no_identifier_is_left_to_deduplication():
    table = build_table(text=TEXTS[:1] * 2, label=["Sport", "Health"])
    assert extract_labels(table, Columns(("text",), "label")) == ["Sport", "Health"]


def test_classes_select_among_indicator_columns():
    table = build_table(text=TEXTS[:2], Sport=["x", ""], Health=[True, True], verified=[1, 0])
    assert extract_label_sets(table, Columns(("text",)), ["Sport", "Health"]) == [("Sport", "Health"), ("Health",)]
