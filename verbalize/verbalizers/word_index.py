"""Nearest neighbours among whole words and phrases, in a sentence model's space, searched with FAISS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from verbalize.common import limits
from verbalize.common.progress import Progress, ignore_progress
from verbalize.data.normalization import get_name_key
from verbalize.data.term_matching import get_term_key
from verbalize.encoding.encoders import SentenceEncoder
from verbalize.verbalizers.neighbours import build_faiss_index, normalize_vectors
from verbalize.verbalizers.terms import Term

# A multilingual model guesses the language of a lone word: the Italian "salute" lies among military words.
_PROMPTS = {
    "en": ("This text is about {}.", "Topic: {}"),
    "fr": ("Ce texte parle de {}.", "Thème : {}", "Actualité {}"),
    "it": ("Questo testo parla di {}.", "Argomento: {}", "Notizie di {}"),
    "de": ("Dieser Text handelt von {}.", "Thema: {}"),
    "es": ("Este texto trata de {}.", "Tema: {}"),
    "nl": ("Deze tekst gaat over {}.", "Onderwerp: {}"),
    "pt": ("Este texto fala de {}.", "Assunto: {}"),
}
_PROMPTED_WEIGHT = 0.7
_DESCRIPTION_WEIGHT, _OTHER_WORD_WEIGHT = 1.3, 0.5
_HUBNESS_WEIGHT = 0.5
_CORPUS_BONUS = 0.04
_HUBNESS_SAMPLE_SIZE, _HUBNESS_NEIGHBOUR_COUNT = 1500, 10
_PROMPT_SAMPLE_SIZE = 64
_SEARCH_COUNT = 8 * limits.MAX_NEIGHBOURS
_CANDIDATE_COUNT = limits.MAX_NEIGHBOURS + 10
_MAX_PHRASES_WITH_QUERY = 2
_SIMILARITY_DIGITS = 4


@dataclass(frozen=True)
class Sense:
    """What a word is read together with: its class's definition and words, which start as those of its name."""

    description: str = ""
    words: tuple[str, ...] = ()
    max_weight: float = 1.8
    """The limit on their weight in a query, in which the word's is 1."""


@dataclass(frozen=True)
class TermMatch:
    key: str
    """The stem, which the inflections of a term share."""
    word: str
    similarity: float


class WordIndex:
    """Searches `terms`, each mapped to whether the articles contain it.

    A vector is a unit embedding minus the mean over terms, scaled to unit length. A term's score for a query q is
    q·v - 0.5 hubness + a bonus if the articles contain it, where hubness is its mean similarity to its nearest terms:
    words that the model does not know lie close to each other, and to every query.
    """

    def __init__(
        self, terms: Mapping[Term, bool], language: str, encoder: SentenceEncoder, progress: Progress = ignore_progress
    ) -> None:
        self.language, self._encoder = language, encoder
        self._words = [term[0] for term in terms]
        self._keys = [get_term_key(word, language) for word in self._words]
        self._terms_by_form = {get_name_key(form): term for term in terms for form in term}
        articles = [{encoder.field: word} for word in self._words]
        embeddings = normalize_vectors(encoder.encode_articles(articles, progress, "Indexing words").numpy())
        self._prompts = _PROMPTS.get(language, ())
        # With few terms, their mean would remove what they mean.
        self._means = {"{}": embeddings.sum(0) / (len(embeddings) + 10)}
        self._vectors = normalize_vectors(embeddings - self._means["{}"])
        self._biases = _CORPUS_BONUS * np.array([*terms.values()]) - _HUBNESS_WEIGHT * _compute_hubness(self._vectors)
        # With the bias as a further dimension, the inner product with (q, 1) is the score.
        self._index = build_faiss_index(np.column_stack([self._vectors, self._biases]).astype(np.float32))
        self.search_terms = lru_cache(maxsize=4096)(self._search_terms)
        self._embed_word = lru_cache(maxsize=4096)(self._embed_word_in_prompts)

    def get_key(self, word: str) -> str:
        """Return the stem of the word's term, which is also that of its irregular forms."""
        return get_term_key(self._terms_by_form.get(get_name_key(word), (word,))[0], self.language)

    def get_inflections(self, word: str) -> tuple[str, ...]:
        name_key = get_name_key(word)
        return tuple(form for form in self._terms_by_form.get(name_key, ()) if get_name_key(form) != name_key)

    def restore_spelling(self, name_key: str) -> str:
        forms = self._terms_by_form.get(name_key, ())
        return next((form for form in forms if get_name_key(form) == name_key), name_key)

    def compute_similarity(self, word: str, sense: Sense, other: str) -> float:
        return round(float(self._build_query(word, sense) @ self._embed_word(other)), _SIMILARITY_DIGITS)

    def _search_terms(self, word: str, sense: Sense) -> list[TermMatch]:
        """Return up to MAX_NEIGHBOURS terms with distinct stems other than that of `word`, the best first."""
        query = self._build_query(word, sense)
        rows = self._find_candidate_rows(query, self.get_key(word))
        similarities = self._vectors[rows] @ query
        if rows and self._prompts and self.language != "en":
            # Reading every term in a prompt would double the time of indexing, so only the candidates are.
            prompted = self._embed_phrases([self._words[row] for row in rows], self._prompts[0])
            similarities = (1 - _PROMPTED_WEIGHT) * similarities + _PROMPTED_WEIGHT * (prompted @ query)
        # Rounding keeps the order the same where embeddings differ in their last bits.
        scores = (similarities + self._biases[rows]).round(_SIMILARITY_DIGITS)
        matches = [
            TermMatch(self._keys[row], self._words[row], round(similarity, _SIMILARITY_DIGITS))
            for _, row, similarity in sorted(zip(-scores, rows, similarities.tolist(), strict=True))
        ]
        return [match for match in matches if match.similarity > 0][: limits.MAX_NEIGHBOURS]

    def _find_candidate_rows(self, query: np.ndarray, query_key: str) -> list[int]:
        _, found = self._index.search(np.append(query, np.float32(1))[None], min(_SEARCH_COUNT, len(self._words)))
        rows: dict[str, int] = {}
        phrase_count = 0
        for row in found[0].tolist():
            key = self._keys[row]
            if key == query_key or key in rows:
                continue
            # Phrases that contain the word are the nearest of all, and would fill the list.
            contains_query = f" {query_key} " in f" {key} "
            phrase_count += contains_query
            if not contains_query or phrase_count <= _MAX_PHRASES_WITH_QUERY:
                rows[key] = row
        return list(rows.values())[:_CANDIDATE_COUNT]

    def _build_query(self, word: str, sense: Sense) -> np.ndarray:
        """Return the unit vector of word + context, where context = 1.3 definition + 0.5 Σ other words.

        Words that agree add up to a long context, which overrides the word's usual sense, up to `sense.max_weight`.
        """
        vector = self._embed_word(word)
        context = np.zeros_like(vector)
        if sense.description:
            context += _DESCRIPTION_WEIGHT * self._embed_word(sense.description)
        for other in sense.words:
            if self.get_key(other) != self.get_key(word):
                context += _OTHER_WORD_WEIGHT * self._embed_word(other)
        return normalize_vectors(vector + context / max(1.0, float(np.linalg.norm(context)) / sense.max_weight))

    def _embed_word_in_prompts(self, word: str) -> np.ndarray:
        return normalize_vectors(
            np.sum([self._embed_phrases([word], prompt)[0] for prompt in ("{}", *self._prompts)], 0)
        )

    def _embed_phrases(self, words: Sequence[str], prompt: str) -> np.ndarray:
        """Return unit vectors (words, dimension), without the component that `prompt` gives to any word."""

        def encode_words(words: Sequence[str]) -> np.ndarray:
            return normalize_vectors(self._encoder.encode_phrases(list(map(prompt.format, words))).numpy())

        if prompt not in self._means:
            self._means[prompt] = encode_words(self._words[: 50 * _PROMPT_SAMPLE_SIZE : 50]).mean(0)
        return normalize_vectors(encode_words(words) - self._means[prompt])


def _compute_hubness(vectors: np.ndarray) -> np.ndarray:
    """Return (terms,): the mean similarity to the nearest terms of a sample, or zeros if there are too few terms."""
    if len(vectors) < _HUBNESS_SAMPLE_SIZE:
        return np.zeros(len(vectors))
    sample = vectors[np.linspace(0, len(vectors) - 1, _HUBNESS_SAMPLE_SIZE, dtype=int)]
    similarities, _ = build_faiss_index(sample).search(vectors, _HUBNESS_NEIGHBOUR_COUNT)
    return similarities[:, 1:].mean(1)  # The nearest may be the term itself.
