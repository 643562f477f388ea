"""Opening a downloaded classifier as a project, whose run 1 is that classifier."""

import shutil
from pathlib import Path
from typing import BinaryIO

from verbalize.common import limits
from verbalize.data.corpus import Corpus
from verbalize.services import handover
from verbalize.workspace import assets
from verbalize.workspace.jobs import Job, JobStatus
from verbalize.workspace.project import Project
from verbalize.workspace.requests import RUNS, TrainingRequest
from verbalize.workspace.runs import Run


def import_classifier(file: BinaryIO, name: str, project: Project) -> None:
    """Fill the empty directory of `project`."""
    run = Run(Job(project.directory / RUNS / "1"))
    run.classifier_directory.mkdir(parents=True)
    manifest = handover.unpack_classifier(file, name, run.classifier_directory)

    def store_model(model: str, source: Path) -> str:
        directory = assets.create_model_directory(project.directory, model)
        shutil.copytree(source, directory, copy_function=assets.link_or_copy, dirs_exist_ok=True)
        return f"adapted:{directory.name}"

    config = handover.rebuild_config(manifest, run.classifier_directory, store_model)
    project.initialize(Path(name).stem[: limits.MAX_NAME_CHARACTERS].strip() or "Classifier", config)
    project.set_target_precision(manifest.target_precision)
    request = TrainingRequest(
        recipe=manifest.recipe,
        seed=manifest.seed,
        config=config,
        text_columns=manifest.text_columns,
        articles_revision=(0, 0),
        target_precision=manifest.target_precision,
        is_imported=True,
    )
    run.job.write_record("request", request)
    run.job.write_record("corpus", Corpus())
    run.job.write_status(JobStatus("done"))
    run.save_notes(f"Opened from the file “{name}”.")
    run.promote()
