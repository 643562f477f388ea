"""Runs: training jobs, with the classifier, the reports and the compact classifier of each."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from verbalize.common import limits
from verbalize.common.defaults import STUDENT_ROWS
from verbalize.common.errors import VerbalizeError
from verbalize.data.corpus import Corpus
from verbalize.evaluation.report import Report
from verbalize.inference.manifest import Manifest, change_class_thresholds, record_evaluation
from verbalize.services import prediction, training
from verbalize.workspace.history import read_first_config
from verbalize.workspace.jobs import Job
from verbalize.workspace.label_map import LabelMap
from verbalize.workspace.project import Project, validate_name
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import (
    DISTILLATIONS,
    EVALUATIONS,
    RUNS,
    DistillationRequest,
    EvaluationRequest,
    TrainingRequest,
)
from verbalize.workspace.scheduling import launch_job

_MAX_RESCORED_RUNS = 5


@dataclass(frozen=True)
class RunDetails:
    name: str = ""
    notes: str = ""
    promotion_times: tuple[float, ...] = ()
    """When the run was put into production. The run with the latest of these is the production run."""


@dataclass(frozen=True)
class ClassifierJob:
    """A finished job that has produced a classifier: a run, or a distillation."""

    job: Job

    @property
    def classifier_directory(self) -> Path:
        return self.job.directory / "classifier"

    @property
    def manifest(self) -> Manifest:
        return prediction.read_manifest(self.classifier_directory)

    @cached_property
    def report(self) -> Report | None:
        return self.job.find_record(Report, "report")

    @cached_property
    def latest_report(self) -> Report | None:
        """The report on the newest test rows that the classifier has been scored on."""
        return self.job.find_record(Report, "rescored_report") or self.report

    def apply_target_precision(self, target: float | None) -> None:
        manifest, _ = training.apply_target_precision(self.manifest, self.latest_report, target)
        prediction.write_metadata(self.classifier_directory, manifest)

    def apply_class_thresholds(self, changes: Mapping[int, float]) -> None:
        """Change a multi-label classifier's thresholds, by class index, and all that was measured with them."""
        manifest = change_class_thresholds(self.manifest, changes)
        for name in ("report", "rescored_report"):
            if report := self.job.find_record(Report, name):
                self.job.write_record(name, report.with_class_thresholds(manifest.class_thresholds))
        updated = ClassifierJob(self.job)
        manifest = record_evaluation(manifest, updated.report) if updated.report else manifest
        manifest, _ = training.apply_target_precision(manifest, updated.latest_report, manifest.target_precision)
        prediction.write_metadata(self.classifier_directory, manifest)


@dataclass(frozen=True)
class Run(ClassifierJob):
    @classmethod
    def start(cls, state: ProjectState, recipe: str, seed: int = 0, cascade: bool = True) -> Run:
        request = TrainingRequest(
            recipe=recipe,
            seed=seed,
            cascade=cascade,
            config=state.config,
            text_columns=state.text_columns,
            articles_revision=state.articles_revision,
            target_precision=state.target_precision,
            test_digest=state.test_digest,
        )
        return cls(launch_job(state.project, RUNS, request, corpus=state.corpus.select_training_data()))

    @classmethod
    def list_finished(cls, project: Project) -> list[Run]:
        """Return the finished runs, newest first."""
        return [cls(job) for job in project.list_jobs(RUNS) if job.is_done()]

    @classmethod
    def find_production(cls, project: Project) -> Run | None:
        promoted = (run for run in cls.list_finished(project) if run.details.promotion_times)
        return max(promoted, key=lambda run: run.details.promotion_times[-1], default=None)

    @classmethod
    def find_default(cls, project: Project) -> Run | None:
        """Return the production run or, if none has been promoted, the newest finished run."""
        return cls.find_production(project) or next(iter(cls.list_finished(project)), None)

    @classmethod
    def get_by_number(cls, project: Project, number: int | None) -> Run:
        job = Job(project.directory / RUNS / str(number))
        if not job.is_done():
            raise VerbalizeError(f"Run {number} has been deleted. Choose another run.")
        return cls(job)

    @property
    def project(self) -> Project:
        return Project(self.job.project_directory)

    @cached_property
    def request(self) -> TrainingRequest:
        return self.job.read_record(TrainingRequest, "request")

    @property
    def details(self) -> RunDetails:
        return self.job.find_record(RunDetails, "details") or RunDetails()

    @property
    def title(self) -> str:
        name = self.details.name
        return f"Run {self.job.number}{f': {name}' if name else ''} ({self.request.recipe})"

    @property
    def corpus(self) -> Corpus:
        return self.job.read_record(Corpus, "corpus")

    @property
    def test_digest(self) -> str:
        """Identifies the rows of `latest_report`."""
        return self.job.find_record(str, "test_digest") or self.request.test_digest

    @property
    def is_curated(self) -> bool:
        return any(definition.edits or definition.added for definition in self.request.config.classes)

    def rename(self, name: str) -> None:
        self.job.write_record("details", replace(self.details, name=name.strip() and validate_name(name)))

    def save_notes(self, notes: str) -> None:
        limits.check_limit(len(notes), limits.MAX_NOTES_CHARACTERS, "characters in the notes", "Shorten them.")
        self.job.write_record("details", replace(self.details, notes=notes.strip()))

    def promote(self) -> None:
        """Make this the production run."""
        details = Run.get_by_number(self.project, self.job.number).details
        production = Run.find_production(self.project)
        if production != self:
            # An imported project's last promotion may have been timed by a clock that was ahead.
            promoted_at = max(time.time(), production.details.promotion_times[-1] + 1e-3 if production else 0)
            self.job.write_record("details", replace(details, promotion_times=(*details.promotion_times, promoted_at)))

    def find_distillation(self) -> ClassifierJob | None:
        """Return the newest job, in any state, that makes a compact classifier of this run."""
        return next(map(ClassifierJob, self._list_distillation_jobs()), None)

    def start_distillation(self, state: ProjectState) -> None:
        # The run's own labelled and test rows, since their labels index its classes, not the project's.
        corpus = replace(self.corpus, unlabelled=state.corpus.unlabelled[:STUDENT_ROWS])
        launch_job(self.project, DISTILLATIONS, DistillationRequest(self.job.number), corpus=corpus)

    def set_target_precision(self, target: float | None) -> None:
        """Set the thresholds of this run and of its compact classifier, and the target of later runs."""
        self.apply_target_precision(target)
        if (distillation := self.find_distillation()) and distillation.job.is_done():
            distillation.apply_target_precision(target)
        self.project.set_target_precision(target)

    def set_class_thresholds(self, changes: Mapping[int, float]) -> None:
        """Change the per-class thresholds of this run and of its compact classifier."""
        self.apply_class_thresholds(changes)
        if (distillation := self.find_distillation()) and distillation.job.is_done():
            distillation.apply_class_thresholds(changes)

    def list_changes(self, state: ProjectState) -> list[str]:
        """Name the parts of the project that have changed since the run was started."""
        old, new = self.request.config, replace(state.config, corpus_terms=self.request.config.corpus_terms)
        word_settings = {name: getattr(new, name) for name in ("classes", "k", "space", "neighbour_source")}
        is_changed = {
            "words": replace(old, **word_settings) != old,
            "templates": old.templates != new.templates,
            "settings": replace(old, **word_settings, templates=new.templates) != new,
            "articles": self.request.articles_revision != state.articles_revision,
        }
        return [name for name, differs in is_changed.items() if differs]

    def delete(self) -> None:
        for job in self._list_distillation_jobs():
            job.delete()
        self.job.delete()

    def _list_distillation_jobs(self) -> list[Job]:
        return [
            job
            for job in self.project.list_jobs(DISTILLATIONS)
            if job.read_record(DistillationRequest, "request").run_number == self.job.number
        ]


def list_new_classes(state: ProjectState) -> list[int]:
    """Return the indices of the classes that the newest run lacks or, with no run, that the first revision lacks."""
    run = next(iter(Run.list_finished(state.project)), None)
    known_ids = LabelMap.from_config(run.request.config if run else read_first_config(state.project)).class_indices
    return [index for index, ids in enumerate(state.class_ids) if known_ids.keys().isdisjoint(ids)]


def list_runs_to_rescore(state: ProjectState) -> list[Run]:
    """Return the newest runs that have the project's classes, and were last scored on other test rows."""
    if not state.corpus.test:
        return []
    runs = [
        run
        for run in Run.list_finished(state.project)[:_MAX_RESCORED_RUNS]
        if LabelMap.from_config(run.request.config) == state.label_map
    ]
    return [run for run in runs if run.test_digest != state.test_digest]


def start_rescoring(state: ProjectState) -> None:
    """Score earlier runs on the project's current test rows, so that all runs can be compared."""
    if runs := list_runs_to_rescore(state):
        for job in state.project.list_jobs(EVALUATIONS):
            if not job.get_status().is_active:
                job.delete()
        request = EvaluationRequest(state.config, tuple(run.job.number for run in runs), state.test_digest)
        launch_job(state.project, EVALUATIONS, request, corpus=Corpus(test=state.corpus.test))
