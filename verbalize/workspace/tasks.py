"""The task of each kind of job."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import Progress, Step
from verbalize.data.corpus import Corpus
from verbalize.services import codebook, evaluation, experiments, live_model, prediction, training
from verbalize.training.pipeline import TrainingResult
from verbalize.workspace import assets, requests
from verbalize.workspace.article_predictions import run_classification
from verbalize.workspace.jobs import Job
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.run_comparison import run_comparison
from verbalize.workspace.runs import ClassifierJob, Run, start_rescoring
from verbalize.workspace.scheduling import ENCODING_MARGIN
from verbalize.workspace.storage import link_identical_weights


def run_encoding(job: Job, progress: Progress) -> None:
    state = ProjectState.load(Project(job.project_directory))
    corpus, sample_size = state.corpus, len(state.corpus.unlabelled_sample)
    articles = [
        *live_model.list_training_articles(state.config, corpus),
        *corpus.unlabelled[sample_size : sample_size + ENCODING_MARGIN],
    ]
    codebook.prune_cache()
    live_model.encode_into_cache(state.config, articles, progress)


def run_training(job: Job, progress: Progress) -> None:
    run = Run(job)
    request = run.request
    result = training.train(
        request.config,
        run.corpus,
        recipe=request.recipe,
        seed=request.seed,
        cascade=request.cascade,
        text_columns=request.text_columns,
        target_precision=request.target_precision,
        progress=progress,
    )
    progress(Step("Saving", 0, 1))
    _save_result(result, run)
    earlier_directories = [earlier.classifier_directory for earlier in Run.list_finished(run.project)]
    link_identical_weights(run.classifier_directory, earlier_directories)
    if (state := ProjectState.load(run.project)).test_digest == request.test_digest:
        start_rescoring(state)


def run_evaluation(job: Job, progress: Progress) -> None:
    request, test = job.read_record(requests.EvaluationRequest, "request"), job.read_record(Corpus, "corpus").test
    for run in Run.list_finished(Project(job.project_directory)):
        if run.job.number not in request.run_numbers or run.test_digest == request.test_digest:
            continue
        if run.corpus.test != test:  # A run migrated from format 1 has no digest.
            predictor = prediction.load_predictor(run.classifier_directory)
            with suppress(VerbalizeError):  # It has trained on every one of these rows.
                report = evaluation.evaluate_examples(predictor, test, progress)
                run.job.write_record("rescored_report", replace(report, classes=request.config.names))
        else:
            (run.job.directory / "rescored_report.json").unlink(missing_ok=True)
        run.job.write_record("test_digest", request.test_digest)


def run_prediction(job: Job, progress: Progress) -> None:
    request, project = job.read_record(requests.PredictionRequest, "request"), Project(job.project_directory)
    run = Run.get_by_number(project, request.run_number)
    source: ClassifierJob = run
    if request.distillation_number is not None:
        source = ClassifierJob(Job(project.directory / requests.DISTILLATIONS / str(request.distillation_number)))
    summary = prediction.classify_file(
        source.classifier_directory,
        PredictedFile(job).source_path,
        job.directory / request.output_name,
        text_columns=request.text_columns,
        layout=request.read_options,
        name=request.file_name,
        progress=progress,
        classifier_id=True,
        records_path=PredictedFile(job).records_path,
    )
    progress(Step("Saving", 0, 1))
    PredictedFile(job).store_inputs(run.request.config, source.classifier_directory)
    job.write_record("summary", summary)


def run_distillation(job: Job, progress: Progress) -> None:
    run_number = job.read_record(requests.DistillationRequest, "request").run_number
    run = Run.get_by_number(Project(job.project_directory), run_number)
    teacher = prediction.load_predictor(run.classifier_directory)
    _save_result(training.distil(teacher, job.read_record(Corpus, "corpus"), progress=progress), ClassifierJob(job))
    # The target and the thresholds may have been changed while the student was training.
    if run.manifest.class_thresholds != teacher.manifest.class_thresholds:
        ClassifierJob(job).apply_class_thresholds(dict(enumerate(run.manifest.class_thresholds)))
    ClassifierJob(job).apply_target_precision(run.manifest.target_precision)


def run_study(job: Job, progress: Progress) -> None:
    request, corpus = job.read_record(requests.StudyRequest, "request"), job.read_record(Corpus, "corpus")
    job.write_table(experiments.run_study(request.study, request.config, corpus, progress=progress))


def run_adaptation(job: Job, progress: Progress) -> None:
    request, corpus = job.read_record(requests.AdaptationRequest, "request"), job.read_record(Corpus, "corpus")
    directory = codebook.get_adapted_directory(request.name)
    table = training.adapt(request.config, corpus.unlabelled, directory, epochs=request.epochs, progress=progress)
    assets.store_asset(job.project_directory, directory)
    job.write_table(table)


def _save_result[Classifier: prediction.Predictor](result: TrainingResult[Classifier], target: ClassifierJob) -> None:
    shutil.rmtree(target.classifier_directory, ignore_errors=True)
    target.classifier_directory.mkdir()
    prediction.save_predictor_directory(result.classifier, target.classifier_directory)
    if result.report:
        target.job.write_record("report", result.report)


TASKS: dict[str, Callable[[Job, Progress], None]] = {
    requests.ENCODINGS: run_encoding,
    requests.CLASSIFICATIONS: run_classification,
    requests.RUNS: run_training,
    requests.EVALUATIONS: run_evaluation,
    requests.COMPARISONS: run_comparison,
    requests.PREDICTIONS: run_prediction,
    requests.DISTILLATIONS: run_distillation,
    requests.STUDIES: run_study,
    requests.ADAPTATIONS: run_adaptation,
}
