import pytest
from hypothesis import given
from hypothesis import strategies as st

from verbalize.data.term_matching import TermIndex, get_term_key, split_tokens


@pytest.mark.parametrize(
    ("language", "term", "text", "expected"),
    [
        ("en", "tax", "Taxes, a taxi, and the TAX's cost", ["Taxes", "TAX"]),
        ("en", "interest rate", "Interest-rates rose; of interest. Rates fell", ["Interest-rates"]),
        ("en", "art", "A party starts", []),
        ("en", "immigra*", "Immigrants and emigration", ["Immigrants"]),
        ("en", "C++", "C, C# and c++", ["c++"]),
        ("en", "-", "a - b", []),
        ("fr", "sécurité", "La SECURITE et les sécurités", ["SECURITE", "sécurités"]),
        ("fr", "economie", "L’économie, l'e\u0301conomie", ["économie", "e\u0301conomie"]),
        ("fr", "journal", "Des journaux", ["journaux"]),
        ("fr", "oeuvre", "Ses œuvres", ["œuvres"]),
        ("it", "scuola", "Le scuole", ["scuole"]),
        ("pt-BR", "escola", "As escolas", ["escolas"]),
        ("de", "*steuer", "Die Mehrwertsteuer", ["Mehrwertsteuer"]),
        ("ru", "школа", "В школах", ["школах"]),
        ("zh", "经济", "中国经济增长。已经，济南", ["经济"]),
        ("zh", "GDP", "中国GDP增长", ["GDP"]),
        ("ja", "ガス", "天然ガスとカス", ["ガス"]),
        ("th", "กีฬา", "ข่าวกีฬาวันนี้", ["กีฬา"]),
        ("ko", "경제", "한국 경제가 성장", ["경제"]),
        ("vi", "má", "ma và má", ["má"]),
        ("xx", "word", "Words, word", ["word"]),
    ],
)
def test_spans_cover_the_occurrences(language, term, text, expected):
    assert [text[start:end] for start, end in TermIndex([text], language).find_spans(term, 0)] == expected


def test_index_counts_each_text_once_and_no_phrase_spans_two_texts():
    index = TermIndex(["tax taxes", "", "a new tax", "cut", "Tax cuts"], "en")
    assert index.find_rows("tax").tolist() == [0, 2, 4]
    assert index.find_rows("tax cut").tolist() == [4]
    assert index.count_articles("tax cut plan") == 0
    assert TermIndex([], "en").count_articles("tax") == 0


def test_example_is_cut_at_word_boundaries():
    index = TermIndex(["none", "alpha " * 20 + "Schools" + " omega" * 20], "en")
    example = index.find_example("school")
    assert (example.row, example.match) == (1, "Schools")
    assert example.text == "…" + "alpha " * 9 + "Schools" + " omega" * 9 + "…"
    assert index.find_example("absent") is None


def test_inflections_share_a_key():
    assert get_term_key("Écoles primaires", "fr") == get_term_key("école primaire", "fr") != get_term_key("école", "fr")


def test_selected_rows_are_renumbered():
    index = TermIndex(["tax", "none", "a tax and taxes", "tax"], "en").select_rows([2, 1, 0])
    assert [array.tolist() for array in index.count_occurrences("tax")] == [[0, 2], [2, 1]]
    assert (index.find_spans("tax", 0), index.token_counts.tolist()) == ([(2, 5), (10, 15)], [4, 1, 1])


@given(st.text("abC1_#+.*$%!?;-' \n\x1c\x0b", max_size=40) | st.text(st.characters(max_codepoint=127), max_size=40))
def test_ascii_text_has_the_same_tokens_beside_an_accented_word(text):
    assert split_tokens(f"é,{text}") == ["é", *split_tokens(text)]
