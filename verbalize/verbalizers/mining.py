"""Mining label words from the model's predictions at the mask."""

from collections.abc import Sequence

import torch
from torch import Tensor

from verbalize.common import limits
from verbalize.common.defaults import MAX_TOKENS
from verbalize.data.labels import Label, to_indicators
from verbalize.encoding.encoders import MaskEncoder
from verbalize.encoding.masked_model import MaskedModel
from verbalize.encoding.templates import Article, Template

_CANDIDATE_COUNT = 1000
_BATCH_SIZE = 32


def mine_petal_words(
    model: MaskedModel, states: Tensor, labels: Sequence[Label], class_count: int, word_count: int
) -> list[list[str]]:
    """Return PETAL's words for each class, from states of shape (examples, templates, hidden_size).

    The candidates are the tokens most likely on the class's examples. They are ranked by the mean of
    log(p / (1 - p)) inside the class minus its mean outside. A class with no example gets no word.
    """
    membership = torch.from_numpy(to_indicators(labels, class_count)).float()
    likelihoods, log_odds = torch.zeros(2, class_count, model.decoder.out_features)
    total_log_odds = torch.zeros(model.decoder.out_features)
    for batch, batch_membership in zip(states.split(_BATCH_SIZE), membership.split(_BATCH_SIZE), strict=True):
        log_probabilities = _compute_logits(model, batch).log_softmax(-1)
        log_complements = torch.log1p(-log_probabilities.exp().clamp(max=1 - 1e-6))
        likelihoods += batch_membership.T @ log_probabilities.mean(1)
        batch_log_odds = (log_probabilities - log_complements).mean(1)
        log_odds += batch_membership.T @ batch_log_odds
        total_log_odds += batch_log_odds.sum(0)
    sizes = membership.sum(0)[:, None]
    contrasts = log_odds / sizes.clamp(min=1) - (total_log_odds - log_odds) / (len(labels) - sizes).clamp(min=1)
    return [
        _select_words(model, likelihood, contrast, word_count) if size else []
        for likelihood, contrast, size in zip(likelihoods, contrasts, sizes, strict=True)
    ]


def mine_distinctive_words(model: MaskedModel, states: Tensor, membership: Tensor, word_count: int) -> list[list[str]]:
    """Approximate PETAL with the logits of the mean state inside each class, minus those of the mean outside it.

    `states` has shape (articles, hidden_size), and the booleans `membership` have shape (articles, classes).
    """
    masks = torch.stack([membership.T, ~membership.T]).float()
    inside_logits, outside_logits = _compute_logits(model, masks @ states / masks.sum(2, keepdim=True).clamp(min=1))
    has_both_sides = membership.any(0) & ~membership.all(0)
    return [
        _select_words(model, inside, inside - outside, word_count) if is_usable else []
        for inside, outside, is_usable in zip(inside_logits, outside_logits, has_both_sides, strict=True)
    ]


def predict_mask_words(model: MaskedModel, template: Template, article: Article, k: int) -> list[tuple[str, float]]:
    """Return the `k` most probable tokens at the mask, with their probabilities."""
    limits.check_limit(k, limits.MAX_NEIGHBOURS, "words", "Ask for fewer.")
    state = MaskEncoder(model, [template], MAX_TOKENS).without_cache().encode_articles([article])[0, 0]
    probabilities, ids = _compute_logits(model, state).softmax(-1)[: len(model.vocabulary)].topk(max(0, k))
    return list(zip(map(model.vocabulary.decode_token, ids.tolist()), probabilities.tolist(), strict=True))


def _compute_logits(model: MaskedModel, states: Tensor) -> Tensor:
    return model.decoder(states.to(model.device)).cpu()


def _select_words(model: MaskedModel, likelihood: Tensor, score: Tensor, word_count: int) -> list[str]:
    """Return the whole words with the highest `score` among the most likely tokens. Both are (vocabulary size,)."""
    vocabulary = model.vocabulary
    candidates = likelihood[: len(vocabulary)].topk(min(_CANDIDATE_COUNT, len(vocabulary))).indices
    words = []
    for token_id in candidates[score[candidates].argsort(descending=True)].tolist():
        word = vocabulary.decode_token(token_id)
        if len(word) > 1 and word.isalpha() and vocabulary.starts_word(token_id):
            words.append(word)
        if len(words) == word_count:
            break
    return words
