"""Running a study. Each trial's metrics are cached, so an interrupted study resumes."""

import random
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from statistics import fmean

import pandas as pd

from verbalize.common.cluster import get_scheduler_address, map_tasks
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.paths import get_home_subdirectory
from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.common.serialization import compute_digest, read_record, to_json, write_record
from verbalize.data.corpus import Corpus
from verbalize.data.splits import get_complement, split_folds
from verbalize.evaluation.ensembles import MEAN_LOGIT
from verbalize.evaluation.report import FINAL, covers_enough_classes, find_unmeasured_classes
from verbalize.experiments.config import ACCURACY, CLASS_F1, HEADLINE, MACRO_F1, UNTRAINED, StudyConfig
from verbalize.experiments.trial_grids import ALL_WORDS, build_points
from verbalize.experiments.trials import INSTRUCT, MAJORITY_BASELINE, Trial, TrialMetrics
from verbalize.training.config import ClassifierConfig
from verbalize.training.duration import estimate_encoding_seconds, estimate_training_seconds
from verbalize.training.model_context import ModelContext

_MIN_TEST_ROWS = 5
_UNTRAINED_TRIAL_SECONDS = 0.3
_CACHED_QUICK_TRIAL_SECONDS = 3.0


@dataclass(frozen=True)
class _TrialResult:
    metrics: dict[str, TrialMetrics]


def split_study_corpus(study: StudyConfig, corpus: Corpus) -> Corpus:
    """Return the labelled rows that trials sample from, and test rows that no trial trains on."""
    labelled, test = corpus.labelled, corpus.test
    if not test:
        labelled = labelled.select_rows(get_complement(corpus.actively_sampled, len(labelled)))
        fold = split_folds(labelled, 3 if max(study.labels) else 1, 0)[0] if labelled else []
        labelled, test = labelled.select_rows(get_complement(fold, len(labelled))), labelled.select_rows(fold)
    if len(test) < _MIN_TEST_ROWS:
        raise VerbalizeError(
            f"A study needs {_MIN_TEST_ROWS} labelled articles to score on, and has {len(test)}. "
            "Add a test file, or more labels."
        )
    if max(study.labels) > len(labelled):
        raise VerbalizeError(
            f"The study asks for {max(study.labels)} labels, and {len(labelled)} are free to learn from. Ask for fewer."
        )
    # A prefix would miss classes in a test file that is sorted by label.
    indices = sorted(random.Random(0).sample(range(len(test)), min(len(test), study.test_rows)))
    return Corpus(labelled, corpus.unlabelled_sample, test.select_rows(indices))


def run_study(
    study: StudyConfig,
    config: ClassifierConfig,
    corpus: Corpus,
    *,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
) -> pd.DataFrame:
    """Return a row for each series, x, scorer and measure, with the mean and standard deviation over samplings."""
    config.require_single_label("A study")
    corpus, points = _prepare_corpus(study, config, corpus), build_points(study, config.with_token_neighbours())
    shared_key = [compute_package_digest(), compute_digest(to_json(corpus).decode())]
    paths = [
        get_home_subdirectory("cache")
        / f"{compute_digest([*shared_key, point.trial.compute_cache_key(progress)])}.json"
        for point in points
    ]
    results = {path: result for path in paths if (result := _read_cached_result(path))}
    pending = {path: point.trial for path, point in zip(paths, points, strict=True) if path not in results}
    finished_count = 0

    def report_progress(step: Step) -> None:
        percent = 99 * step.done // max(1, step.total)
        progress(Step("Running the trials", 100 * finished_count + percent, 100 * len(pending)))

    task = partial(_run_trial, corpus, ignore_progress if scheduler or get_scheduler_address() else report_progress)
    for path, result in zip(pending, map_tasks(task, pending.values(), scheduler), strict=True):
        write_record(path, result)
        results[path] = result
        finished_count += 1
        report_progress(Step("", 0, 1))

    rows = []
    for point, path in zip(points, paths, strict=True):
        by_scorer = results[path].metrics
        for scorer, metrics in {HEADLINE: by_scorer.get(MEAN_LOGIT) or by_scorer[FINAL], **by_scorer}.items():
            measures = {ACCURACY: metrics.accuracy, MACRO_F1: fmean(metrics.f1.values())}
            if study.kind == "removal":
                measures |= {CLASS_F1 + name: f1 for name, f1 in metrics.f1.items()}
            rows += [(point.series, point.x, scorer, *measure) for measure in measures.items()]
    keys = ["series", "x", "scorer", "measure"]
    values = pd.DataFrame(rows, columns=[*keys, "value"]).groupby(keys, sort=False)["value"]
    table = values.agg(mean="mean", deviation="std", samplings="size").reset_index()
    return table.assign(test_rows=len(corpus.test))


def compute_removal_effects(table: pd.DataFrame) -> pd.DataFrame:
    """Return each metric's change from the trial with all the words, given a removal study's `table`."""
    headline = table[table["scorer"] == HEADLINE]
    baseline = headline[headline["x"] == ALL_WORDS].set_index("measure")["mean"]
    ablations = headline[headline["x"] != ALL_WORDS]
    changes = ablations.assign(change=ablations["mean"] - ablations["measure"].map(baseline))
    return changes[["x", "measure", "change"]].dropna()


def estimate_study_seconds(study: StudyConfig, config: ClassifierConfig, corpus: Corpus) -> float:
    """Estimate the duration as if every model had the size of `config.model`, and no trial were cached."""
    corpus, context = _prepare_corpus(study, config, corpus), ModelContext(config.with_token_neighbours())
    trials = {
        to_json(point.trial): point.trial for point in build_points(study, config.with_token_neighbours())
    }.values()
    encoding_seconds = estimate_encoding_seconds(context, corpus.test.articles)
    fixed_seconds = {MAJORITY_BASELINE: 0.0, UNTRAINED: _UNTRAINED_TRIAL_SECONDS, INSTRUCT: 2 * encoding_seconds}

    @cache
    def estimate_recipe_seconds(recipe: str, label_count: int) -> float:
        return estimate_training_seconds(context, Trial(config, recipe, label_count).sample_corpus(corpus), recipe)

    seconds = encoding_seconds * len({trial.config.model for trial in trials if trial.method == UNTRAINED})
    for trial in trials:
        if trial.method in fixed_seconds:
            seconds += fixed_seconds[trial.method]
        else:
            seconds += estimate_recipe_seconds(trial.method, trial.label_count)
        if trial.method == "quick":  # Later quick trials find their features in the cache.
            fixed_seconds["quick"] = _CACHED_QUICK_TRIAL_SECONDS
    return seconds


@cache
def compute_package_digest() -> str:
    """Identify the package's version by its source, since an upgrade from git need not change the version number."""
    return compute_digest([path.read_text("utf-8") for path in sorted(Path(__file__).parents[1].rglob("*.py"))])


def _prepare_corpus(study: StudyConfig, config: ClassifierConfig, corpus: Corpus) -> Corpus:
    corpus = split_study_corpus(study, corpus)
    if not covers_enough_classes(corpus.test.labels, len(config.classes)):
        raise VerbalizeError(
            f"The {len(corpus.test):,} articles to score on cover too few classes for an overall accuracy. "
            f"Add labelled articles of {format_names(find_unmeasured_classes(corpus.test.labels, config.names))}."
        )
    return corpus


def _run_trial(corpus: Corpus, progress: Progress, trial: Trial) -> _TrialResult:
    return _TrialResult(trial.compute_metrics(corpus, progress))


def _read_cached_result(path: Path) -> _TrialResult | None:
    with suppress(FileNotFoundError, ValueError):
        return read_record(_TrialResult, path)
    return None
