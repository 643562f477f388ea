import pytest

from verbalize.data.normalization import get_label_key, get_name_key


@pytest.mark.parametrize(
    "spellings",
    [
        ["Health", "Health.", "Ｈｅａｌｔｈ", " HEALTH ; ", "health．"],
        ["Santé", "sante\u0301"],
        ["15", "15.0", "15,00"],
        ["-ve", "\u2212ve", "\u2013ve"],
    ],
)
def test_spellings_of_one_label_share_a_key(spellings):
    assert len({get_label_key(spelling) for spelling in spellings}) == 1


def test_distinct_labels_have_distinct_keys():
    labels = ["C#", "C++", "C", "+ve", "-ve", "ve", "1.1", "1.10", "007", "7", "10", "1", ".NET", "NET", ".", ""]
    assert len({get_label_key(label) for label in labels}) == len(labels)


def test_name_key_keeps_its_stored_form():
    assert get_name_key(" L’E\u0301cole  Ｈ. 15.0\u200b.") == "l'école ｈ. 15.0."
