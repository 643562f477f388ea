"""A file that a run has classified: its rows, its predictions and its labels, all apart from the training data."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from verbalize.common.serialization import compute_digest, to_json
from verbalize.data.columns import match_columns
from verbalize.data.labels import get_class_indices, map_labels
from verbalize.data.tables import read_table
from verbalize.services import prediction
from verbalize.services.codebook import ENTITY
from verbalize.training.config import ClassifierConfig
from verbalize.workspace import database, records
from verbalize.workspace.article_files import convert_table
from verbalize.workspace.article_table import ArticleRows, load_article_rows
from verbalize.workspace.jobs import Job
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import FileContents, ProjectState
from verbalize.workspace.requests import PREDICTIONS, PredictionRequest


@dataclass(frozen=True)
class _ClassifierRecord:
    """A copy, because the run may be deleted, or given another threshold."""

    manifest: prediction.Manifest
    class_ids: tuple[str, ...]
    """The id of each of the manifest's classes."""


@dataclass(frozen=True)
class PredictedFile:
    """A prediction job. A row is an index into `rows.articles`, and into every array of `predictions`."""

    job: Job

    @classmethod
    def list_finished(cls, project: Project) -> list[PredictedFile]:
        """Return the files, newest first, except those of format 1."""
        return [file for file in map(cls, project.list_jobs(PREDICTIONS)) if file.job.is_done() and file.has_rows]

    @cached_property
    def request(self) -> PredictionRequest:
        return self.job.read_record(PredictionRequest, "request")

    @cached_property
    def summary(self) -> prediction.PredictionSummary:
        return self.job.read_record(prediction.PredictionSummary, "summary")

    @property
    def title(self) -> str:
        return f"File {self.job.number}: {self.request.file_name} (run {self.request.run_number})"

    @cached_property
    def key(self) -> str:
        """Identifies the rows. Another run's predictions of the same file have the same key, and so the same labels."""
        request = self.request
        source_id = request.file_digest or self.job.number  # A resumed format-1 job has no digest.
        return compute_digest([source_id, to_json(request.read_options).decode(), request.text_columns])

    @property
    def has_rows(self) -> bool:
        """False for a format-1 job, which kept only its output."""
        return self._database_path.exists()

    @property
    def source_path(self) -> Path:
        return self.job.directory / "source"

    @property
    def output_path(self) -> Path:
        """Not `request.output_name`, because format 1 answered every text file with a CSV."""
        return next(self.job.directory.glob("classified.*"))

    @property
    def records_path(self) -> Path:
        return self.job.directory / "records.npy"

    @property
    def manifest(self) -> prediction.Manifest:
        return self._classifier.manifest

    @cached_property
    def training_keys(self) -> frozenset[str]:
        """The manifest's, which are stored apart because few pages need them."""
        return frozenset(self.job.find_record(list[str], "training_keys") or ())

    @property
    def profile(self) -> prediction.ReferenceProfile | None:
        return prediction.load_profile(self.job.directory, len(self.manifest.classes))

    @property
    def rows(self) -> ArticleRows:
        return load_article_rows(_load_contents(self._database_path))

    @cached_property
    def predictions(self) -> prediction.Predictions:
        """Its labels index `manifest.classes`. `map_classes` converts them to the project's."""
        return prediction.convert_records(np.load(self.records_path), self.manifest)

    def map_classes(self, state: ProjectState) -> list[int | None]:
        """Return the project's index of each of the manifest's classes, or None for one that has been deleted."""
        return [state.get_class_index(frozenset([class_id])) for class_id in self._classifier.class_ids]

    def map_predicted_labels(self, state: ProjectState) -> np.ndarray:
        """Return each row's prediction as a label of the project, or NO_LABEL if it has no text or no such label."""
        class_ids = self._classifier.class_ids
        return map_labels(
            self.predictions.labels,
            lambda label: state.get_label(frozenset(class_ids[index] for index in get_class_indices(label))),
        )

    def load_state(self, state: ProjectState) -> ProjectState:
        """Return `state` with this file's rows and labels. A label saved through it belongs to this file."""
        with state.project.open_transaction() as connection:
            log = records.read_annotations(connection, file_key=self.key)
        return replace(
            state,
            file_key=self.key,
            contents=_load_contents(self._database_path),
            annotation_log=log,
            annotations_revision=hash(tuple(log)),
        )

    def store_inputs(self, config: ClassifierConfig, classifier_directory: Path) -> None:
        """Store the classifier's description, and the rows in a database of their own with the project's schema."""
        request, manifest = self.request, prediction.read_manifest(classifier_directory)
        if profile := prediction.load_profile(classifier_directory, len(manifest.classes)):
            prediction.save_profile(profile, self.job.directory)
        class_ids = tuple(definition.ids[0] for definition in config.classes)
        self.job.write_record("classifier", _ClassifierRecord(replace(manifest, training_keys=()), class_ids))
        self.job.write_record("training_keys", list(manifest.training_keys))
        table = read_table(
            self.source_path.read_bytes(),
            request.file_name,
            request.read_options,
            [*request.text_columns, *manifest.text_columns],
            keep_all_rows=True,
        )
        columns = match_columns(table, (), text=request.text_columns, with_entity=ENTITY in manifest.fields)
        data = convert_table(config, table, columns, "unlabelled")
        self._database_path.write_bytes(b"")
        with database.open_transaction(self._database_path, write=True) as connection:
            database.create_schema(connection)
            records.insert_file(connection, data.file, data.articles)

    @property
    def _database_path(self) -> Path:
        return self.job.directory / "rows.sqlite"

    @cached_property
    def _classifier(self) -> _ClassifierRecord:
        return self.job.read_record(_ClassifierRecord, "classifier")


@lru_cache(maxsize=4)
def _load_contents(database_path: Path) -> FileContents:
    """A finished job's rows never change, and its number is never reused."""
    with database.open_transaction(database_path) as connection:
        articles = {file: list(records.read_articles(connection, file)) for file in records.read_files(connection)}
    return FileContents(articles, database_path)
