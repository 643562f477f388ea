import pytest

from verbalize.verbalizers.terms import extract_corpus_terms, list_common_terms, merge_terms

TEXTS = [
    "The health insurance of doctors and children, at https://x.org/qwerty.",
    "A doctor cut the cost of living. Health insurance pays.",
    "Doctors say health insurance raises the cost of living in Zzyzx, a tyop.",
    "The cost of living worries a child.",
    *["Business Machines"] * 3,
]


def test_corpus_terms_are_content_words_and_phrases_with_inflections_grouped():
    terms = extract_corpus_terms(TEXTS, "en")
    assert {("doctors", "doctor"), ("child", "children"), ("health insurance",), ("cost of living",)} <= set(terms)
    forms = {form.lower() for term in terms for form in term}
    assert forms.isdisjoint({"the", "and", "zzyzx", "tyop", "qwerty", "business machines"})
    assert extract_corpus_terms(TEXTS[::-1], "en") == terms


@pytest.mark.parametrize(
    ("language", "included", "excluded"),
    [
        ("en", {"war", "health"}, {"the", "with", "jackson", "don't"}),
        ("fr", {"santé", "guerre"}, {"sont", "pour", "the", "love", "londres"}),
        ("it", {"salute", "guerra"}, {"della", "questa", "the", "john"}),
        ("de", {"Gesundheit"}, {"und", "the"}),
        ("zh", {"经济"}, {"the", "的"}),
    ],
)
def test_common_terms_have_no_function_words_names_or_foreign_words(language, included, excluded):
    forms = {form for term in list_common_terms(language, 4000) for form in term}
    assert included <= forms
    assert not excluded & forms


def test_language_without_common_words_uses_the_articles_alone():
    assert list_common_terms("und", 4000) == []
    terms = extract_corpus_terms(["Afya ya watoto and wazee"], "und")
    assert terms == [("Afya",), ("watoto",), ("wazee",)]


def test_unspaced_text_gives_common_words():
    assert {("经济",), ("增长",)} <= set(extract_corpus_terms(["中国经济增长放缓。"], "zh"))


def test_merging_keeps_the_common_form_first_and_marks_corpus_terms():
    merged = merge_terms([("doctor",), ("road",)], [("doctors",), ("tram",)], "en")
    assert merged == {("doctor", "doctors"): True, ("road",): False, ("tram",): True}
