"""The papers' studies. Each function imports torch only when it is called."""

import pandas as pd

from verbalize.common.progress import Progress, ignore_progress
from verbalize.data.corpus import Corpus
from verbalize.experiments.config import ACCURACY, HEADLINE, StudyConfig
from verbalize.training.config import ClassifierConfig

__all__ = [
    "StudyConfig",
    "compute_removal_effects",
    "estimate_study_seconds",
    "run_study",
    "select_headline_accuracy",
    "split_study_corpus",
]


def run_study(
    study: StudyConfig,
    config: ClassifierConfig,
    corpus: Corpus,
    *,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
) -> pd.DataFrame:
    """Return one row for each series, x, scorer and measure. Finished trials are cached."""
    from verbalize.encoding.devices import run_with_cpu_fallback
    from verbalize.experiments import runner

    return run_with_cpu_fallback(
        lambda: runner.run_study(study, config, corpus, scheduler=scheduler, progress=progress)
    )


def estimate_study_seconds(study: StudyConfig, config: ClassifierConfig, corpus: Corpus) -> float:
    from verbalize.experiments import runner

    return runner.estimate_study_seconds(study, config, corpus)


def split_study_corpus(study: StudyConfig, corpus: Corpus) -> Corpus:
    """Return the labelled rows that trials sample from, and the test rows that no trial trains on."""
    from verbalize.experiments import runner

    return runner.split_study_corpus(study, corpus)


def compute_removal_effects(table: pd.DataFrame) -> pd.DataFrame:
    """Return each metric's change from the trial with all the words, given a removal study's `table`."""
    from verbalize.experiments import runner

    return runner.compute_removal_effects(table)


def select_headline_accuracy(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of a study's `table` that hold each method's ensemble accuracy."""
    return table[(table["scorer"] == HEADLINE) & (table["measure"] == ACCURACY)].drop(columns=["scorer", "measure"])
