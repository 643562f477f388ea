"""Clustering articles into themes, with their typical terms. This module does not import torch."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from verbalize.data.term_matching import split_tokens, stem_words

MIN_THEME_ARTICLES = 3
_MAX_FIT_ARTICLES = 3000
_MAX_TEXT_CHARACTERS = 1500
_TERM_COUNT, _CANDIDATE_COUNT = 5, 12
_MIN_TERM_CHARACTERS = 3
_MIN_TERM_ARTICLES = 2
_MIN_FREQUENCY_RATIO = 2
_STOP_WORD_COUNT = 150


@dataclass(frozen=True)
class Theme:
    indices: np.ndarray
    """Its articles, nearest to the centroid first."""
    terms: list[str]
    """Its typical words, most typical first."""


def find_themes(
    texts: Sequence[str],
    embeddings: np.ndarray,
    other_texts: Sequence[str],
    theme_count: int,
    language: str,
    embed_term: Callable[[str], np.ndarray],
) -> list[Theme]:
    """Cluster `texts` by k-means on `embeddings`, of shape (texts, dimension). Return the largest theme first.

    A theme's candidate terms are those that set it apart from the other themes and from `other_texts`. The ones
    nearest to its centroid are kept, which drops words of style such as "example".
    """
    from sklearn.cluster import KMeans

    sample = np.random.default_rng(0).permutation(len(texts))[:_MAX_FIT_ARTICLES].tolist()
    cluster_count = min(theme_count, len(np.unique(embeddings[sample], axis=0)))
    kmeans = KMeans(cluster_count, n_init=4, random_state=0).fit(embeddings[sample])
    distances = kmeans.transform(embeddings)
    clusters = distances.argmin(1)
    occurrences, terms = _index_terms([*(texts[index] for index in sample), *other_texts], language)
    text_clusters = np.concatenate([clusters[sample], np.full(len(other_texts), -1)])
    themes = []
    for cluster in np.unique(clusters[sample]):
        indices = np.flatnonzero(clusters == cluster)
        candidates = [terms[column] for column in _rank_terms(occurrences, text_clusters == cluster)]
        similarities = np.array([embed_term(term) @ kmeans.cluster_centers_[cluster] for term in candidates])
        typical_terms = [candidates[index] for index in np.sort(np.argsort(-similarities)[:_TERM_COUNT])]
        themes.append(Theme(indices[np.argsort(distances[indices, cluster])], typical_terms))
    return sorted(themes, key=lambda theme: -len(theme.indices))


def _index_terms(texts: Sequence[str], language: str) -> tuple[Any, list[str]]:
    """Return a sparse 0/1 matrix of shape (texts, stems), and the most frequent spelling of each stem."""
    from sklearn.feature_extraction import DictVectorizer
    from wordfreq import available_languages, top_n_list

    stop_words = set(top_n_list(language, _STOP_WORD_COUNT)) if language in available_languages() else set()
    token_lists = [split_tokens(text[:_MAX_TEXT_CHARACTERS]) for text in texts]
    counts = Counter(token for tokens in token_lists for token in tokens)
    words = [
        word
        for word in counts
        if word.lower() not in stop_words
        # An ideograph is a token on its own.
        and word[0].isalpha()
        and (len(word) >= _MIN_TERM_CHARACTERS or (len(word) == 1 and word.lower() == word.upper()))
    ]
    stems = dict(zip(words, stem_words(words, language), strict=True))
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for word, stem in stems.items():
        spellings[stem][word.lower() if word.lower() in counts else word] += counts[word]
    vectorizer = DictVectorizer()
    occurrences = vectorizer.fit_transform(
        {stems[token]: 1 for token in tokens if token in stems} for tokens in token_lists
    )
    return occurrences, [spellings[stem].most_common(1)[0][0] for stem in vectorizer.feature_names_]


def _rank_terms(occurrences: Any, is_member: np.ndarray) -> list[int]:
    """Return the columns with the highest p * log(p / q): document frequencies inside, and smoothed outside."""
    inside_counts, outside_counts = is_member.astype(float) @ occurrences, (~is_member).astype(float) @ occurrences
    inside, outside = inside_counts / is_member.sum(), (outside_counts + 1) / ((~is_member).sum() + 2)
    columns = np.flatnonzero((inside_counts >= _MIN_TERM_ARTICLES) & (inside >= _MIN_FREQUENCY_RATIO * outside))
    scores = inside[columns] * np.log(inside[columns] / outside[columns])
    return columns[np.argsort(-scores, kind="stable")[:_CANDIDATE_COUNT]].tolist()
