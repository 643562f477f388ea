import numpy as np

from verbalize.data.themes import find_themes


def test_theme_terms_omit_function_words_shared_words_and_inflections():
    texts = [
        "The council wants the choir to sing.",
        "The council paid for the choirs.",
        "The choir thanked the council.",
        "The council cleared the flood.",
        "A flood closed the council.",
    ]
    other_texts = [f"Council meeting {number} ended." for number in range(10)]
    embeddings = np.array([[1, 0], [0.9, 0.1], [0.8, 0.2], [0, 1], [0.1, 0.9]], np.float32)
    themes = find_themes(texts, embeddings, other_texts, 2, "en", lambda _: np.ones(2))
    assert [(sorted(theme.indices), theme.terms) for theme in themes] == [([0, 1, 2], ["choir"]), ([3, 4], ["flood"])]
    assert themes[0].indices[0] == 1


def test_terms_far_from_the_centroid_are_dropped():
    texts, terms = ["alas choir hymn organ tenor psalm"] * 3, {"choir", "hymn", "organ", "tenor", "psalm"}
    themes = find_themes(texts, np.ones((3, 1)), ["A flood."] * 9, 1, "en", lambda term: np.array([term in terms]))
    assert set(themes[0].terms) == terms


def test_identical_texts_without_terms_are_one_theme():
    themes = find_themes(["1", "2", "3"], np.ones((3, 2), np.float32), [], 2, "xx", lambda _: np.ones(2))
    assert [(len(theme.indices), theme.terms) for theme in themes] == [(3, [])]
