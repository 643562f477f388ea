"""Training, distillation and domain adaptation. Each function imports torch only when it is called."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from verbalize.common import limits
from verbalize.common.defaults import STUDENT_ROWS
from verbalize.common.progress import Progress, ignore_progress
from verbalize.data.corpus import Corpus, get_article_key
from verbalize.encoding.templates import Article
from verbalize.evaluation.report import Report
from verbalize.evaluation.thresholds import select_threshold, validate_target_precision
from verbalize.inference.manifest import Manifest, assign_id
from verbalize.inference.predictor import Predictor
from verbalize.training.config import ClassifierConfig, get_default_recipe
from verbalize.training.eligibility import can_fine_tune

if TYPE_CHECKING:
    from verbalize.training.pipeline import TrainingResult

__all__ = [
    "adapt",
    "apply_target_precision",
    "can_fine_tune",
    "distil",
    "estimate_training_seconds",
    "get_default_recipe",
    "select_distillation_rows",
    "train",
]

_NO_THRESHOLD_MESSAGE = "No answer is marked as not sure."


def train(
    config: ClassifierConfig,
    corpus: Corpus,
    *,
    recipe: str | None = None,
    seed: int = 0,
    text_columns: Sequence[str] = (),
    target_precision: float | None = None,
    cascade: bool = True,
    progress: Progress = ignore_progress,
) -> TrainingResult:
    """Train a classifier. If no threshold reaches `target_precision`, it is returned with no threshold."""
    from verbalize.encoding.devices import run_with_cpu_fallback
    from verbalize.training.pipeline import train_classifier
    from verbalize.training.profiling import build_profile

    validate_target_precision(target_precision)
    result = run_with_cpu_fallback(
        lambda: train_classifier(
            config, corpus, recipe=recipe, seed=seed, text_columns=text_columns, cascade=cascade, progress=progress
        )
    )
    result.classifier.profile = build_profile(result.classifier, corpus, result.report, progress)
    descriptions = tuple(definition.description for definition in config.classes)
    keys = list(map(get_article_key, [*corpus.labelled.articles, *corpus.unlabelled_sample]))
    manifest = assign_id(
        replace(result.classifier.manifest, class_descriptions=descriptions), [keys, corpus.labelled.labels]
    )
    result.classifier.manifest, _ = apply_target_precision(manifest, result.report, target_precision)
    return result


def apply_target_precision(manifest: Manifest, report: Report | None, target: float | None) -> tuple[Manifest, str]:
    """Return `manifest` with `target` and the threshold that reaches it on `report`, and a message for the analyst.

    The threshold is None if `target` is None or out of reach.
    """
    validate_target_precision(target)
    manifest = replace(manifest, threshold=None, target_precision=None if target is None else float(target))
    if target is None:
        return manifest, f"There is no target precision. {_NO_THRESHOLD_MESSAGE}"
    if report is None:
        message = f"The target precision of {100 * target:.6g}% needs labelled test articles to be measured on."
        return manifest, f"{message} {_NO_THRESHOLD_MESSAGE}"
    choice = select_threshold(report, target)
    if choice.threshold is None:
        return manifest, f"{choice.message} {_NO_THRESHOLD_MESSAGE}"
    return replace(manifest, threshold=choice.threshold), choice.message


def select_distillation_rows(corpus: Corpus, max_row_count: int = STUDENT_ROWS) -> list[Article]:
    """Return the articles that a student trains on: the unlabelled ones, in random order, then the labelled ones."""
    return [*corpus.unlabelled, *corpus.labelled.articles][: max(0, max_row_count)]


def distil(
    teacher: Predictor,
    corpus: Corpus,
    *,
    student: str | None = None,
    student_model: str | None = None,
    max_row_count: int = STUDENT_ROWS,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> TrainingResult[Predictor]:
    """Train a compact classifier, with its own accuracy and its own threshold for the teacher's target precision.

    Both are measured on `corpus.test`, or else on labelled rows that neither classifier trained on. Labels index the
    teacher's classes.
    """
    from verbalize.encoding.devices import run_with_cpu_fallback
    from verbalize.training.distillation import distil_classifier
    from verbalize.training.pipeline import TrainingResult
    from verbalize.training.profiling import build_profile

    limits.check_limit(max_row_count, limits.MAX_STUDENT_ROWS, "articles to distil on", "Ask for fewer.")
    articles = select_distillation_rows(corpus, max_row_count)
    predictor, report = run_with_cpu_fallback(
        lambda: distil_classifier(
            teacher, articles, corpus, student=student, student_model=student_model, seed=seed, progress=progress
        )
    )
    predictor.profile = build_profile(predictor, corpus, report, progress)
    predictor.manifest = assign_id(predictor.manifest, [list(map(get_article_key, articles)), seed])
    if (target := teacher.manifest.target_precision) is not None:
        predictor.manifest, _ = apply_target_precision(predictor.manifest, report, target)
    return TrainingResult(predictor, report)


def estimate_training_seconds(config: ClassifierConfig, corpus: Corpus, recipe: str) -> float:
    from verbalize.training import duration
    from verbalize.training.model_context import ModelContext

    return duration.estimate_training_seconds(ModelContext(config), corpus, recipe)


def adapt(
    config: ClassifierConfig,
    articles: Sequence[Article],
    output_directory: Path,
    *,
    epochs: int = 1,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> pd.DataFrame:
    """Continue masked-language training on `articles`. Return held-out fill-mask accuracy, before and after."""
    from verbalize.encoding.devices import run_with_cpu_fallback
    from verbalize.training.adaptation import adapt_model
    from verbalize.training.model_context import ModelContext

    return run_with_cpu_fallback(
        lambda: adapt_model(ModelContext(config, progress), articles, output_directory, epochs=epochs, seed=seed)
    )
