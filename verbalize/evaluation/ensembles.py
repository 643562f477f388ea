"""The paper's three ensembles of templates, and labels from scores that have no thresholds."""

import numpy as np

from verbalize.data.labels import from_indicators

VOTE, MEAN_PROBABILITY, MEAN_LOGIT = "Vote", "Mean probability", "Mean logit"


def select_top_classes(
    scores: np.ndarray, set_sizes: np.ndarray | None = None, fallback_index: int | None = None
) -> np.ndarray:
    """Return each row's best class or, given `set_sizes` (articles,), the label set of that many best named classes."""
    if set_sizes is None:
        return scores.argmax(1)
    return from_indicators(_mark_top_classes(scores, set_sizes, fallback_index), fallback_index)


def predict_by_template(
    logits: np.ndarray, set_sizes: np.ndarray | None = None, fallback_index: int | None = None
) -> dict[str, np.ndarray]:
    """Return each template's labels, then each ensemble's, from `logits` (articles, templates, classes).

    A tied vote goes to the tied class with the highest mean probability.
    """
    from scipy.special import softmax

    by_template = logits.transpose(1, 0, 2)
    mean_probabilities = softmax(logits.astype(float), axis=-1).mean(1)
    vote_counts = sum(_mark_top_classes(scores, set_sizes, fallback_index) for scores in by_template)
    scores_by_method = {f"Template {number}": scores for number, scores in enumerate(by_template, 1)} | {
        VOTE: vote_counts + mean_probabilities / 2,
        MEAN_PROBABILITY: mean_probabilities,
        MEAN_LOGIT: logits.mean(1),
    }
    return {name: select_top_classes(scores, set_sizes, fallback_index) for name, scores in scores_by_method.items()}


def _mark_top_classes(scores: np.ndarray, set_sizes: np.ndarray | None, fallback_index: int | None) -> np.ndarray:
    if set_sizes is None:
        return scores.argmax(1)[:, None] == np.arange(scores.shape[1])
    scores = np.where(np.arange(scores.shape[1]) == fallback_index, -np.inf, scores)
    return (-scores).argsort(1, stable=True).argsort(1) < set_sizes[:, None]
