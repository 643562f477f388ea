"""Evidence for one class in one article: label words and passages."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import batched

import numpy as np
from torch import Tensor

from verbalize.data.normalization import get_name_key
from verbalize.encoding.templates import ENTITY, TEXT, Article
from verbalize.scorers.head import LinearHead
from verbalize.scorers.masked_lm import MaskedLMScorer
from verbalize.verbalizers.verbalizer import get_word_rows

_MAX_WORDS = 6
_MAX_PASSAGES = 12
_MAX_CHARACTERS = 5000


def rank_label_words(
    scorer: MaskedLMScorer, head: LinearHead | None, features: Tensor, label_words: Sequence[str]
) -> dict[str, float]:
    """Return the top `label_words` for one article's `features`, with each logit's excess over the training mean."""
    model = scorer.encoders[0].model
    state = scorer.get_vectors(features)[0].mean(0)
    if head and scorer.kind in head.centers:
        state = state - head.centers[scorer.kind].mean(0)
    spellings = {get_name_key(word): word for word in reversed(label_words)}
    words = list(spellings.values())
    word_vectors = get_word_rows([*map(model.vocabulary.encode_word, words)], model.decoder)[:, :-1].cpu()
    scores = ((word_vectors - model.decoder.weight.mean(0).cpu()) @ state).tolist()
    ranked = sorted(zip(words, scores, strict=True), key=lambda pair: -pair[1])
    return {word: score for word, score in ranked[:_MAX_WORDS] if score > 0}


def rank_passages(
    predict_probabilities: Callable[[Sequence[Article]], np.ndarray], article: Article, class_index: int
) -> dict[str, float]:
    """Return the class's probability for each group of sentences classified alone, in descending order."""
    sentences = re.split(r"(?<=[.!?])\s+(?=[^a-z])", article[TEXT][:_MAX_CHARACTERS])
    if len(sentences) < 2 or article.get(ENTITY):
        return {}
    group_size = math.ceil(len(sentences) / _MAX_PASSAGES)
    passages = [" ".join(group) for group in batched(sentences, group_size, strict=False)]
    probabilities = predict_probabilities([{**article, TEXT: passage} for passage in passages])
    return dict(sorted(zip(passages, probabilities[:, class_index].tolist(), strict=True), key=lambda pair: -pair[1]))
