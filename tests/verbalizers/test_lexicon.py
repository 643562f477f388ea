from verbalize.verbalizers.lexicon import Lexicon

LEXICON = Lexicon(["The town hospital opened."] * 20 + ["The town bridge opened."] * 20)


def test_typo_matches_word_of_articles_and_inflection_does_not():
    assert LEXICON.find_similar_spellings("hospitl") == ["hospital"]
    assert LEXICON.find_similar_spellings("hospitals") == []


def test_typical_words_exclude_words_of_every_class():
    assert LEXICON.find_typical_words([True] * 20 + [False] * 20, 5) == ["hospital"]
