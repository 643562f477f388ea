"""Default core words, derived from a class's name."""

import re

from verbalize.common.defaults import NONE_OF_THESE
from verbalize.data.normalization import get_name_key, normalize_text, strip_accents
from verbalize.encoding.vocabulary import Vocabulary

_STOP_WORDS = {
    "en": "a an and at by for from in into is my of on or the to via with",
    "fr": "à au aux d de des du en et l la le les ou par pour sur un une",
    "it": "a al alla con d da dei del dell della delle di e ed i il in l la le o per un una",
}
_FALLBACK_WORDS = {"en": "other", "fr": "autre", "it": "altro"}
_MAX_SPELLINGS = 2000
_NEGATIONS = {"not", "no", "non", "pas", "sans", "senza", "without"}
_ABBREVIATIONS = {
    "en": {
        "sci": "science",
        "tech": "technology",
        "biz": "business",
        "gov": "government",
        "govt": "government",
        "edu": "education",
        "econ": "economy",
        "env": "environment",
        "intl": "international",
        "mgmt": "management",
        "misc": "miscellaneous",
        "org": "organization",
        "loc": "location",
        "pos": "positive",
        "neg": "negative",
    }
}
# At the mask, "great" is far more probable than "positive".
_SENTIMENT_WORDS = {
    "en": {"positive": ("great", "good"), "negative": ("terrible", "bad"), "neutral": ("okay",)},
    "fr": {"positif": ("excellent", "bien"), "negatif": ("mauvais", "nul"), "neutre": ("moyen",)},
    "it": {"positivo": ("ottimo", "bello"), "negativo": ("pessimo", "brutto"), "neutro": ("normale",)},
}


def derive_core_words(name: str, language: str, task: str, vocabulary: Vocabulary | None = None) -> list[str]:
    """`Sci/Tech` gives science and technology, and `PETROLE-GAZ` pétrole and gaz if `vocabulary` has the accent."""
    if get_name_key(name) == get_name_key(NONE_OF_THESE):
        return [_FALLBACK_WORDS.get(language, _FALLBACK_WORDS["en"])]
    stop_words = _STOP_WORDS.get(language, "").split()
    abbreviations = _ABBREVIATIONS.get(language, {})
    pieces = split_class_name(name)
    words: list[str] = []
    for piece in pieces:
        lower = piece.lower()
        is_acronym = piece.isupper() and len(piece) > 1 and (not name.isupper() or len(name) <= 3)
        if lower in stop_words and not is_acronym:
            continue
        word = abbreviations.get(lower) or (piece if is_acronym else _select_spelling(piece, language, vocabulary))
        words.append(f"{words.pop()} {word}" if words and words[-1] in _NEGATIONS else word)
    if task == "sentiment":
        words += [extra for word in words for extra in _SENTIMENT_WORDS.get(language, {}).get(strip_accents(word), ())]
    return list(dict.fromkeys(words)) or [normalize_text(name)]


def split_class_name(name: str) -> list[str]:
    """Split at punctuation, and at camel-case boundaries."""
    name = normalize_text(name)
    pairs = zip(name, name[1:] + " ", strict=True)
    spaced = "".join(
        character + " " * (character.islower() and next_character.isupper()) for character, next_character in pairs
    )
    # A hyphen between lowercase letters (high-tech, part-time) is inside a word.
    separators = r"[\s/\\&,;:_+|.()\[\]'’\"!?–—]+|(?<![a-zà-ÿ])-|-(?![a-zà-ÿ])"
    return [piece for piece in re.split(separators, spaced) if piece]


def _select_spelling(piece: str, language: str, vocabulary: Vocabulary | None) -> str:
    """Return the lowercase form, unless the capitalised or an accented form has fewer tokens."""
    if vocabulary is None:
        return piece.lower()
    spellings = [piece.lower()]
    if piece.isupper() and language != "en":
        spellings += _list_accented_spellings(piece.lower())
    elif piece.istitle() and len(vocabulary.encode(" " + piece)) == 1:
        spellings.append(piece)
    return min(spellings, key=lambda spelling: len(vocabulary.encode(" " + spelling)))


def _list_accented_spellings(word: str) -> list[str]:
    """Return the ways to restore the accents that an uppercase spelling omits."""
    accents = {"e": "éè", "a": "à", "o": "ô"}
    spellings = [""]
    for character in word:
        spellings = [prefix + letter for prefix in spellings for letter in character + accents.get(character, "")][
            :_MAX_SPELLINGS
        ]
    return spellings
