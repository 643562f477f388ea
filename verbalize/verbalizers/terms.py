"""The words and phrases that whole-word neighbours are drawn from: a language's common words, and a corpus's terms.

Importing this module does not import torch.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, pairwise

import regex
import wordfreq
from simplemma.strategies import DefaultDictionaryFactory

from verbalize.data.term_matching import get_term_key
from verbalize.verbalizers.function_words import get_function_words, list_frequent_words

type Term = tuple[str, ...]
"""The inflected forms of one word or phrase, the most frequent first."""

MAX_COMMON_WORDS = 20_000
MAX_ARTICLES = 5000
_MAX_CHARACTERS = 2_000_000
_MAX_CORPUS_WORDS = 4000
_MAX_CORPUS_PHRASES = 500
_MAX_WORD_LENGTH = 30
_MAX_ENGLISH_RATIO = 8
_MIN_PHRASE_COUNT = 3
# Of the articles that have the rarer of a phrase's two words, the proportion that must have the phrase.
_MIN_PHRASE_RATIO = 0.2
# A word that the dictionary lacks may be a typo or a name, and needs more evidence.
_MIN_UNKNOWN_COUNT, _MIN_NAME_COUNT = 2, 8
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]+")
_LATIN = regex.compile(r"\p{Latin}")
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*(?:-\p{L}[\p{L}\p{M}]*)*")
_TEXT_WORD = regex.compile(rf"(?<![\w#&@/]){_WORD.pattern}(?!\w)")
_PHRASE_LINKS = {
    "en": (" of ",),
    "fr": (" de ", " d'", " du ", " des ", " de la ", " de l'", " à "),
    "it": (" di ", " d'", " del ", " della ", " dell'", " dei ", " delle ", " da "),
}


def get_base_language(language: str) -> str:
    """Return "pt" for "pt-BR"."""
    return re.split("[-_]", language.lower())[0]


@lru_cache(maxsize=4)
def list_common_terms(language: str, word_count: int) -> list[Term]:
    """Return the content words among the `word_count` most frequent, or none for a language that wordfreq lacks.

    Frequency lists come from the web. The dictionary removes their names, fragments and foreign words.
    """
    words = list_frequent_words(language, word_count)
    if dictionary := _load_dictionary(language):
        words = [_restore_spelling(word, dictionary, language) for word in words]
        words = [word for word in words if word in dictionary]
    elif sum(bool(_LATIN.match(word)) for word in words) < len(words) / 2:
        words = [word for word in words if not _LATIN.search(word)]
    if words and language != "en":
        # Dictionaries list loanwords such as "trip" and "driver", which the model would read as English.
        own, english = (wordfreq.get_frequency_dict(code, "small") for code in (language, "en"))
        words = [word for word in words if english.get(word, 0) < _MAX_ENGLISH_RATIO * own.get(word, 1)]
    return _group_inflections(_select_content_words(words, language), language)


def extract_corpus_terms(texts: Sequence[str], language: str) -> list[Term]:
    """Return the words and phrases that occur in the most `texts`. The order of the texts does not matter."""
    dictionary, links = _load_dictionary(language), {" ", *_PHRASE_LINKS.get(language, ())}
    function_words = get_function_words(language)
    spellings: Counter[str] = Counter()
    word_counts: Counter[str] = Counter()
    phrase_counts: Counter[tuple[str, str, str]] = Counter()
    for text in texts:
        text = text[: _MAX_CHARACTERS // len(texts)].replace("’", "'")
        matches = [match for match in _TEXT_WORD.finditer(text) if len(match[0]) > 2 or _UNSPACED.match(match[0])]
        matches = [match for match in matches if match[0].lower() not in function_words]
        words = {word for match in matches for word in _split_unspaced(match[0], language)}
        spellings.update(words)
        word_counts.update({word.lower() for word in words})
        phrases = {
            (first[0], link, second[0])
            for first, second in pairwise(matches)
            if (link := text[first.end() : second.start()]) in links
        }
        spellings.update(map("".join, phrases))
        phrase_counts.update({(first.lower(), link, second.lower()) for first, link, second in phrases})
    preferred = {word.lower(): word for word in reversed(_sort_by_count(spellings))}

    def choose_spelling(word: str) -> str:
        is_lowercase = word in dictionary or 3 * spellings[word] >= word_counts[word]
        return word if is_lowercase else preferred[word]

    def has_evidence(word: str) -> bool:
        if not dictionary or word in dictionary or _restore_spelling(word, dictionary, language) in dictionary:
            return True
        return word_counts[word] >= (_MIN_UNKNOWN_COUNT if choose_spelling(word) == word else _MIN_NAME_COUNT)

    content_words = _select_content_words(filter(has_evidence, _sort_by_count(word_counts)), language)
    content_word_set = set(content_words)
    collocations = (
        first + link + second
        for first, link, second in _sort_by_count(phrase_counts, _MIN_PHRASE_COUNT)
        if {first, second} <= content_word_set
        # A capitalised pair is mostly a piece of a name, such as "Business Machines".
        and preferred[first + link + second] == first + link + second
        and phrase_counts[first, link, second] >= _MIN_PHRASE_RATIO * min(word_counts[first], word_counts[second])
    )
    terms = _group_inflections(map(choose_spelling, content_words), language)[:_MAX_CORPUS_WORDS]
    return terms + [(phrase,) for phrase in islice(collocations, _MAX_CORPUS_PHRASES)]


def serialize_terms(terms: Iterable[Term]) -> str:
    return "\n".join(map("\t".join, terms))


def parse_terms(text: str) -> list[Term]:
    return [tuple(line.split("\t")) for line in text.splitlines()]


def merge_terms(common_terms: Sequence[Term], corpus_terms: Sequence[Term], language: str) -> dict[Term, bool]:
    """Return each term, and whether the corpus has it. A common term keeps its first form, and so its embedding."""
    forms = [form for term in (*common_terms, *corpus_terms) for form in term]
    corpus_forms = {form for term in corpus_terms for form in term}
    return {term: not corpus_forms.isdisjoint(term) for term in _group_inflections(dict.fromkeys(forms), language)}


@lru_cache(maxsize=2)
def _load_dictionary(language: str) -> Mapping[str, str]:
    """Return the lemma of each word form, or nothing for a language that simplemma lacks."""
    try:
        return DefaultDictionaryFactory(cache_max_size=0).get_dictionary(language)
    except ValueError:
        return {}


def _restore_spelling(word: str, dictionary: Mapping[str, str], language: str) -> str:
    """German capitalises every noun. In other languages, a word that is known only capitalised is a name."""
    return word.capitalize() if language == "de" and word.capitalize() in dictionary else word


def _select_content_words(words: Iterable[str], language: str) -> list[str]:
    function_words, dictionary = get_function_words(language), _load_dictionary(language)
    return [
        word
        for word in words
        if (2 if _LATIN.match(word) else 1) < len(word) <= _MAX_WORD_LENGTH
        and _WORD.fullmatch(word)
        and function_words.isdisjoint((word.lower(), dictionary.get(word)))
    ]


def _group_inflections(words: Iterable[str], language: str) -> list[Term]:
    """Group by lemma where there is a dictionary, since a stem also joins unrelated words ("pêche" and "péché")."""
    dictionary, groups = _load_dictionary(language), defaultdict(list)
    for word in words:
        groups[dictionary.get(word, word).lower() if dictionary else get_term_key(word, language)].append(word)
    return list(map(tuple, groups.values()))


def _split_unspaced(word: str, language: str) -> Iterator[str]:
    """Yield `word` or, in a script without spaces, the common words of two to four characters in it."""
    if not _UNSPACED.search(word):
        yield word
        return
    pieces = (word[start : start + length] for length in (2, 3, 4) for start in range(len(word) - length + 1))
    yield from filter(_get_common_words(language).__contains__, pieces)


@lru_cache(maxsize=2)
def _get_common_words(language: str) -> frozenset[str]:
    return frozenset(list_frequent_words(language, MAX_COMMON_WORDS))


def _sort_by_count[Key: (str, tuple[str, str, str])](counts: Counter[Key], min_count: int = 1) -> list[Key]:
    return sorted((key for key in counts if counts[key] >= min_count), key=lambda key: (-counts[key], key))
