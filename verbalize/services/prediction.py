"""Loading and saving classifiers, and predicting with them. Only loading a full classifier imports torch."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import Progress, ignore_progress
from verbalize.data.labels import NO_LABEL
from verbalize.data.normalization import normalize_text
from verbalize.encoding.templates import TEXT, Article
from verbalize.inference.archive import stream_zip
from verbalize.inference.batch import PredictionSummary, classify_file, rewrite_output
from verbalize.inference.checkpoints import convert_records
from verbalize.inference.drift_report import DriftReport
from verbalize.inference.manifest import Manifest, read_manifest
from verbalize.inference.model_card import format_accuracy, format_student, format_teacher_comparison
from verbalize.inference.predictor import Predictions, Predictor
from verbalize.inference.reference_profile import ReferenceProfile, load_profile, save_profile
from verbalize.inference.storage import load_cached, load_predictor, save_predictor, write_metadata
from verbalize.inference.storage import save_directory as save_predictor_directory
from verbalize.services.inputs import load_rows
from verbalize.services.options import TableOptions

__all__ = [
    "NO_LABEL",
    "DriftReport",
    "Manifest",
    "PredictionSummary",
    "Predictions",
    "Predictor",
    "ReferenceProfile",
    "Texts",
    "classify_file",
    "convert_records",
    "convert_texts",
    "format_accuracy",
    "format_student",
    "format_teacher_comparison",
    "load_cached",
    "load_predictor",
    "load_profile",
    "predict_articles",
    "predict_texts",
    "read_manifest",
    "rewrite_output",
    "save_predictor",
    "save_predictor_directory",
    "save_profile",
    "stream_zip",
    "write_metadata",
]

type Texts = Iterable[str | Mapping[str, str]] | pd.DataFrame


def predict_articles(path: Path, articles: Sequence[Article], progress: Progress = ignore_progress) -> Predictions:
    """Predict with the classifier at `path`, which stays loaded until its file changes."""
    return load_cached(path).predict_batch(articles, progress)


def predict_texts(predictor: Predictor, texts: Texts, progress: Progress = ignore_progress) -> Predictions:
    return predictor.predict_batch(convert_texts(predictor.manifest, texts), progress)


def convert_texts(manifest: Manifest, texts: Texts) -> list[Article]:
    """Convert strings, or rows with the columns that the classifier was trained on."""
    items = texts if isinstance(texts, pd.DataFrame) else list(texts)
    if len(items) == 0:
        return []
    if isinstance(items, pd.DataFrame) or all(isinstance(item, Mapping) for item in items):
        return [row.article for row in load_rows(pd.DataFrame(items), manifest, TableOptions(), labelled=False)]
    if non_strings := [item for item in items if not isinstance(item, str)]:
        raise VerbalizeError(f"Every text must be a string, and one is {non_strings[0]!r:.60}. Remove or replace it.")
    return [{TEXT: normalize_text(str(text))} for text in items]
