import pytest

from verbalize import VerbalizeError
from verbalize.data.tables import read_table
from verbalize.data.word_lists import (
    parse_class_names,
    parse_weight,
    parse_word_table,
    read_template_lines,
    split_words,
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_word_lists_and_templates_are_read_in_any_encoding(encoding):
    text = "Class;Word;Weight\r\nSanté;hôpital;0,5\r\nsanté ;médecin généraliste;\r\nÉcole;élève;2\r\n"
    word_lists = parse_word_table(read_table(text.encode(encoding), "words.csv"))
    assert {word_list.name: word_list.core for word_list in word_lists} == {
        "Santé": {"hôpital": 0.5, "médecin généraliste": 1},
        "École": {"élève": 2},
    }
    templates = ["Actualité {mask} : {text}", "{text} Cette dépêche était liée à {mask}."]
    assert read_template_lines("\r\n".join(templates).encode(encoding), "templates.txt") == templates


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (b"B,two,heavy,,,", "“heavy”"),
        (b"Total,,3,,,", "no word"),
        (b",a,,,,", "no class"),
        (b"B,two,1,guess,,", "“word_origin” holds “guess”"),
        (b"B,two,1,core,maybe,", "“switched_on” holds “maybe”"),
        (b"B,two,1,core,yes,many", "“neighbour_count” holds “many”"),
    ],
)
def test_invalid_row_raises_with_its_number(row, message):
    data = b"class,word,weight,word_origin,switched_on,neighbour_count\nA,one,1,,,\n" + row
    with pytest.raises(VerbalizeError, match=f"Row 3.*{message}"):
        parse_word_table(read_table(data, "words.csv"))


def test_list_markers_are_removed_and_hyphenated_words_are_kept():
    text = '• bus lane\r\n- "tram"; train\0,\ttram\n-ve road\n1. ferry\n12) taxi\n2.0 engine\n•cab\n* van'
    assert split_words(text) == ["bus lane", "tram", "train", "-ve road", "ferry", "taxi", "2.0 engine", "cab", "van"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sports, Business", ["Sports", "Business"]),
        ("Arts, crafts\n\nBusiness\n", ["Arts, crafts", "Business"]),
        ("- Sports\n• Business\n3. Sci/Tech\n-ve\n1.1 Roads", ["Sports", "Business", "Sci/Tech", "-ve", "1.1 Roads"]),
    ],
)
def test_class_names_are_split_and_lose_list_markers(text, expected):
    assert parse_class_names(text) == expected


@pytest.mark.parametrize(("text", "expected"), [("0,5", 0.5), (" 2.5 ", 2.5), ("1000", 1000), (3, 3)])
def test_weight_is_parsed(text, expected):
    assert parse_weight(text) == expected


@pytest.mark.parametrize("text", ["0", "-3", "1001", "nan", "heavy", ""])
def test_weight_outside_range_raises_with_value_and_limit(text):
    with pytest.raises(VerbalizeError, match=f"“{text}” is not a number above 0 and at most 1,000"):
        parse_weight(text)
