"""Comparing two runs: what changed between them, and their predictions on the same held-out rows."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from verbalize.common.errors import format_names
from verbalize.common.progress import Progress
from verbalize.common.serialization import compute_digest
from verbalize.data.annotations import MIN_AUDIT_ROWS
from verbalize.data.corpus import Corpus, Examples, Fields, Row, get_article_key, select_held_out_rows
from verbalize.data.labels import Label, format_label
from verbalize.data.splits import get_complement
from verbalize.evaluation.comparison import Comparison
from verbalize.services import prediction
from verbalize.services.codebook import ENTITY, TEXT
from verbalize.services.config_changes import describe_config_changes
from verbalize.workspace.file_audit import get_audit_sample
from verbalize.workspace.jobs import Job
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import COMPARISONS, ComparisonRequest
from verbalize.workspace.run_labels import build_label_converter, compare_labels, index_labels
from verbalize.workspace.runs import Run
from verbalize.workspace.scheduling import launch_job

_MAX_SCORED_ROWS = 2000
"""A comparison that has this many rows scores no further ones."""


@dataclass(frozen=True)
class _StoredPredictions:
    """A run's predictions of held-out rows that are in neither of its reports, by article key."""

    class_thresholds: tuple[float, ...] = ()
    labels: dict[str, Label] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class RunPair:
    """Two runs, judged against the project's current classes and labels."""

    state: ProjectState
    reference: Run
    run: Run

    @cached_property
    def scored_keys(self) -> list[str]:
        """The keys of the rows of `comparison`."""
        return [key for key in self._rows if all(key in labels for labels in self._predictions)]

    @cached_property
    def unscored_articles(self) -> list[Fields]:
        """The articles that can join the comparison, once the runs that have not predicted them do."""
        keys = self._rows.keys() - self.scored_keys
        for run, labels in zip((self.reference, self.run), self._predictions, strict=True):
            rows = [Row(*self._rows[key]) for key in sorted(keys) if key not in labels]
            held_out = select_held_out_rows(rows, run.manifest.training_keys)[0]
            keys &= {*labels, *(get_article_key(row.article) for row in held_out)}
        return [self._rows[key][0] for key in sorted(keys)[: max(0, _MAX_SCORED_ROWS - len(self.scored_keys))]]

    @cached_property
    def comparison(self) -> Comparison:
        config = self.state.config
        reference_labels, predicted_labels = (
            list(map(build_label_converter(run.request.config, config), (labels[key] for key in self.scored_keys)))
            for run, labels in zip((self.reference, self.run), self._predictions, strict=True)
        )
        return Comparison(
            classes=config.names,
            true_labels=[self._rows[key][1] for key in self.scored_keys],
            reference_labels=reference_labels,
            predicted_labels=predicted_labels,
            fallback_index=config.fallback_index,
        )

    def count_corrected_rows(self) -> int:
        corrected_keys = {key for key, annotation in self.state.annotations.items() if annotation.is_correction}
        return len(corrected_keys.intersection(self.scored_keys))

    def get_article_table(self, rows: list[int]) -> pd.DataFrame:
        """Return these rows of `comparison`, with each run's prediction in that run's class names."""
        keys = [self.scored_keys[row] for row in rows]
        articles = [self._rows[key][0] for key in keys]
        columns = {"label": [format_label(self._rows[key][1], self.state.config.names) for key in keys]}
        for run, labels in zip((self.reference, self.run), self._predictions, strict=True):
            names = run.request.config.names
            columns[f"run {run.job.number}"] = [format_label(labels[key], names) for key in keys]
        if any(entities := [article.get(ENTITY, "") for article in articles]):
            columns["entity"] = entities
        return pd.DataFrame(columns | {"article": [article[TEXT] for article in articles]})

    def find_scoring_job(self) -> Job | None:
        """Return the job, in any state, that scores `unscored_articles`."""
        jobs = self.state.project.list_jobs(COMPARISONS)
        return next((job for job in jobs if job.read_record(ComparisonRequest, "request") == self._request), None)

    def start_scoring(self) -> None:
        if not self.unscored_articles:
            return
        for job in self.state.project.list_jobs(COMPARISONS):
            if not job.get_status().is_active:
                job.delete()
        launch_job(self.state.project, COMPARISONS, self._request, corpus=Corpus(unlabelled=self.unscored_articles))

    @cached_property
    def _request(self) -> ComparisonRequest:
        runs = sorted((self.reference, self.run), key=lambda run: run.job.number)
        inputs = [list(map(get_article_key, self.unscored_articles)), [run.manifest.class_thresholds for run in runs]]
        return ComparisonRequest(tuple(run.job.number for run in runs), compute_digest(inputs))

    @cached_property
    def _predictions(self) -> list[dict[str, Label]]:
        return [_read_predictions(self.reference), _read_predictions(self.run)]

    @cached_property
    def _rows(self) -> dict[str, tuple[Fields, Label]]:
        """The test rows and all audit samples and, where those are too few, the labels that came in files."""
        corpus = self.state.corpus
        rows: dict[str, tuple[Fields, Label]] = {}
        for file in PredictedFile.list_finished(self.state.project):
            sample = get_audit_sample(file, file.load_state(self.state))
            rows |= index_labels(Examples([file.rows.articles[row].fields for row in sample.rows], sample.labels))
        rows |= index_labels(corpus.audit) | index_labels(corpus.test)
        if len(rows) < MIN_AUDIT_ROWS:
            random_rows = get_complement(list(corpus.actively_sampled), len(corpus.labelled))
            rows |= index_labels(corpus.labelled.select_rows(random_rows))
        return rows


def describe_run_changes(old: Run, new: Run) -> list[str]:
    """Return a sentence for each difference in what the two runs learnt from, and how."""
    changes = describe_config_changes(old.request.config, new.request.config)
    if not (old.request.is_imported or new.request.is_imported):
        old_corpus, new_corpus = old.corpus, new.corpus
        convert_label = build_label_converter(old.request.config, new.request.config)
        if label_changes := compare_labels(old_corpus.labelled, new_corpus.labelled, convert_label):
            changes.append(f"Labels: {label_changes}.")
        old_keys, new_keys = (
            set(map(get_article_key, [*corpus.labelled.articles, *corpus.unlabelled]))
            for corpus in (old_corpus, new_corpus)
        )
        if old_keys != new_keys:
            changes.append(
                f"Articles to learn from: {len(new_keys - old_keys):,} new, {len(old_keys - new_keys):,} gone."
            )
    before, after = _describe_settings(old), _describe_settings(new)
    old_thresholds = dict(zip(old.manifest.classes, old.manifest.class_thresholds, strict=False))
    thresholds = zip(new.manifest.classes, new.manifest.class_thresholds, strict=False)
    if names := [
        name for name, threshold in thresholds if abs(old_thresholds.get(name, threshold) - threshold) >= 0.01
    ]:
        changes.append(f"Other thresholds for {format_names(names)}.")
    return changes + [
        f"{title} from {before[title]} to {value}." for title, value in after.items() if before[title] != value
    ]


def run_comparison(job: Job, progress: Progress) -> None:
    articles = job.read_record(Corpus, "corpus").unlabelled
    for number in job.read_record(ComparisonRequest, "request").run_numbers:
        run = Run.get_by_number(Project(job.project_directory), number)
        known_labels, stored = _read_predictions(run), _read_stored_predictions(run)
        if unscored := [article for article in articles if get_article_key(article) not in known_labels]:
            labels = prediction.predict_articles(run.classifier_directory, unscored, progress).labels.tolist()
            stored.labels.update(zip(map(get_article_key, unscored), labels, strict=True))
            run.job.write_record("held_out_predictions", stored)


def _describe_settings(run: Run) -> dict[str, str]:
    manifest = run.manifest
    return {
        "Recipe": manifest.recipe,
        "Seed": str(manifest.seed),
        "Fast stages": "on" if manifest.cascade else "off",
        "Target precision": "none" if manifest.target_precision is None else f"{manifest.target_precision:.0%}",
        "Threshold": "none" if manifest.threshold is None else f"{manifest.threshold:.2f}",
    }


def _read_predictions(run: Run) -> dict[str, Label]:
    """Return the run's prediction of each row that it was not trained on, or that cross-validation held out."""
    labels = _read_stored_predictions(run).labels
    for report in filter(None, (run.report, run.latest_report)):
        labels.update(zip(report.keys, report.predicted_labels, strict=True))
    return labels


def _read_stored_predictions(run: Run) -> _StoredPredictions:
    stored, thresholds = run.job.find_record(_StoredPredictions, "held_out_predictions"), run.manifest.class_thresholds
    return stored if stored and stored.class_thresholds == thresholds else _StoredPredictions(thresholds)
