"""The use cases that start from files or data frames, shared by the commands and the Python API."""

import operator
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from verbalize.common.errors import VerbalizeError
from verbalize.common.files import require_writable, write_bytes_atomically
from verbalize.common.progress import Progress
from verbalize.data.class_codes import replace_codes
from verbalize.data.corpus import build_corpus, match_labels
from verbalize.data.writers import check_output_name, serialize_table
from verbalize.evaluation.report import Report
from verbalize.experiments.config import StudyConfig
from verbalize.inference.manifest import Manifest
from verbalize.inference.predictor import Predictor
from verbalize.services import experiments, training
from verbalize.services.codebook import import_space
from verbalize.services.inputs import TrainingInputs, load_rows, load_training_inputs, warn_of_rejected_rows
from verbalize.services.options import InputOptions, Source, TableOptions


def train_from_inputs(
    inputs: TrainingInputs, *, recipe: str | None, seed: int, precision: float | None, cascade: bool, progress: Progress
) -> Predictor:
    """Train a classifier that does not cache the texts that it classifies. Warn if `precision` is not reached."""
    if precision is not None and not (inputs.corpus.labelled or inputs.corpus.test):
        raise VerbalizeError("A target precision needs labelled articles to be measured on. Add some, or omit it.")
    result = training.train(
        inputs.config,
        inputs.corpus,
        recipe=recipe,
        seed=operator.index(seed),
        text_columns=inputs.text_columns,
        target_precision=precision,
        cascade=cascade,
        progress=progress,
    )
    _warn_if_precision_is_missed(result.classifier.manifest, result.report)
    return result.classifier.without_cache()


def distil_from_tables(
    teacher: Predictor,
    unlabelled: Source | Iterable[str],
    test: Source | None,
    options: TableOptions,
    **distillation_options: Any,
) -> Predictor:
    """Distil `teacher` on `unlabelled`, with the keywords of `training.distil`. Warn if its precision is missed."""
    corpus = build_corpus(
        load_rows(unlabelled, teacher.manifest, options, labelled=False),
        load_rows(test, teacher.manifest, options, labelled=True),
    )
    warn_of_rejected_rows(corpus.rejected_rows)
    result = training.distil(teacher, corpus, **distillation_options)
    _warn_if_precision_is_missed(result.classifier.manifest, result.report)
    if teacher.manifest.threshold is not None and teacher.manifest.target_precision is None:
        warnings.warn(
            "The full classifier does not record its target precision, so the compact one marks no answer as not "
            "sure. Train the full one again with --precision.",
            stacklevel=2,
        )
    return result.classifier


def run_study_from_options(
    study: StudyConfig, options: InputOptions, scheduler: str | None, progress: Progress
) -> pd.DataFrame:
    """Run `study`, whose `spaces` are the paths of word vector files."""
    study = replace(study, spaces=tuple(map(import_space, study.spaces)))
    inputs = load_training_inputs(options, progress, follows_paper=True)
    return experiments.run_study(study, inputs.config, inputs.corpus, scheduler=scheduler, progress=progress)


def adapt_from_options(
    options: InputOptions, output_directory: str | Path, *, epochs: int, seed: int, progress: Progress
) -> pd.DataFrame:
    require_writable(output_directory)
    inputs = load_training_inputs(options, progress, follows_paper=True)
    articles = [*inputs.corpus.unlabelled, *inputs.corpus.labelled.articles]
    return training.adapt(inputs.config, articles, Path(output_directory), epochs=epochs, seed=seed, progress=progress)


def require_writable_table(output_path: str | Path, input_paths: Iterable[object]) -> None:
    """Raise, before any work is done, if `write_table` could not write to `output_path`."""
    require_writable(output_path, keep=input_paths)
    check_output_name(Path(output_path).name)


def write_table(table: pd.DataFrame, output_path: Path) -> None:
    write_bytes_atomically(output_path, serialize_table(table, output_path.name))


def match_class_names(labels: list[str], manifest: Manifest) -> list[int | None]:
    """Return the class index of each label, or None for a blank one."""
    labels = replace_codes(labels, manifest.classes, manifest.class_codes)
    return match_labels(labels, manifest.classes, range(len(labels)), "y")


def _warn_if_precision_is_missed(manifest: Manifest, report: Report | None) -> None:
    if manifest.target_precision is not None and manifest.threshold is None:
        warnings.warn(training.apply_target_precision(manifest, report, manifest.target_precision)[1], stacklevel=2)
