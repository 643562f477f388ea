"""Building the reference profile of a trained classifier."""

import numpy as np

from verbalize.common.progress import Progress, Step
from verbalize.data.annotations import MIN_AUDIT_ROWS
from verbalize.data.corpus import Corpus, get_article_key
from verbalize.data.labels import to_indicators
from verbalize.evaluation.drift import MAX_REFERENCE_ROWS, select_distinct_rows
from verbalize.evaluation.report import Report
from verbalize.inference.full import FullPredictor
from verbalize.inference.predictor import Predictor
from verbalize.inference.reference_profile import ReferenceProfile, quantize_embeddings

_MAX_PREDICTED_ROWS = 300
"""A fine-tuned classifier encodes them again, so they are few."""


def build_profile(
    predictor: Predictor, corpus: Corpus, report: Report | None, progress: Progress
) -> ReferenceProfile | None:
    """Return None if `corpus` has no training article.

    Training inflates a row's confidence, even by self-training. So it comes from the held-out rows of `report`, unless
    those are too few.
    """
    labelled_count, unlabelled = len(corpus.labelled), corpus.unlabelled_sample
    articles = sorted([*corpus.labelled.articles, *unlabelled], key=get_article_key)[:MAX_REFERENCE_ROWS]
    if not articles:
        return None
    progress(Step(stage := "Profiling the training articles", 0, 1))
    if isinstance(predictor, FullPredictor):
        predictor = predictor.with_training_precision()
    embeddings = predictor.embed_articles(articles)
    class_count = len(predictor.manifest.classes)
    class_counts = to_indicators(corpus.labelled.labels, class_count).sum(0).astype(float)
    confidence = np.array(report.confidence if report else [], float)
    is_held_out = len(confidence) >= MIN_AUDIT_ROWS or not unlabelled
    if unlabelled:
        predictions = predictor.predict_batch(
            unlabelled[:_MAX_PREDICTED_ROWS], lambda step: progress(Step(stage, step.done, step.total))
        )
        class_counts += len(unlabelled) * to_indicators(predictions.labels.tolist(), class_count).mean(0)
        if not is_held_out:
            confidence = predictions.confidence
    return ReferenceProfile(
        quantize_embeddings(embeddings[select_distinct_rows(embeddings)]),
        class_counts / (labelled_count + len(unlabelled)),
        confidence,
        np.array(is_held_out),
    )
