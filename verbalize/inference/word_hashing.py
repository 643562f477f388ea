"""Embeddings that need no model, for a classifier that has no sentence model: a weighted sum of hashed words."""

import hashlib
from collections.abc import Sequence

import numpy as np

from verbalize.data.term_matching import split_tokens, stem_words
from verbalize.evaluation.drift import normalize_embeddings

_DIGEST_BYTES = 64
_MAX_CHARACTERS = 2000
_FREQUENCY_SMOOTHING = 1e-3


def embed_words(texts: Sequence[str], language: str) -> np.ndarray:
    """Return unit vectors of shape (texts, 512). A stem adds its hash's bits, weighted by a / (a + frequency)."""
    from wordfreq import available_languages, get_frequency_dict

    frequencies = get_frequency_dict(language, "small") if language in available_languages("small") else {}
    embeddings = np.zeros((len(texts), 8 * _DIGEST_BYTES), np.float32)
    for row, text in enumerate(texts):
        words = sorted({token.casefold() for token in split_tokens(text[:_MAX_CHARACTERS]) if token[0].isalpha()})
        digests = b"".join(hashlib.blake2b(stem.encode()).digest() for stem in stem_words(words, language))
        bits = np.unpackbits(np.frombuffer(digests, np.uint8).reshape(len(words), _DIGEST_BYTES), axis=1)
        weights = [_FREQUENCY_SMOOTHING / (_FREQUENCY_SMOOTHING + frequencies.get(word, 0)) for word in words]
        embeddings[row] = np.array(weights) @ (bits - 0.5)
    return normalize_embeddings(embeddings)
