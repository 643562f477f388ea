"""Knowledge distillation of a full classifier into a compact student, and the student's evaluation."""

import math
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from transformers import AutoModel

from verbalize.common import limits
from verbalize.common.defaults import get_default_student_model
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.paths import create_temporary_directory
from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.data.corpus import Corpus, Examples, Row, get_text_key, select_held_out_rows
from verbalize.data.splits import get_complement, group_articles
from verbalize.encoding.hub import fetch_model_directory, get_public_name
from verbalize.encoding.precision import should_use_bfloat16, supports_bfloat16
from verbalize.encoding.pretrained import get_max_length, load_pretrained
from verbalize.encoding.templates import Article
from verbalize.evaluation.report import TEACHER, Basis, Report, build_report
from verbalize.inference.compact import MINILM, STATIC, WEIGHT_FILES, StudentPredictor, tokenize_articles
from verbalize.inference.full import FullPredictor
from verbalize.inference.manifest import Student, record_evaluation
from verbalize.inference.predictor import Predictions, Predictor, compute_logit_margins
from verbalize.inference.storage import load_predictor, save_predictor
from verbalize.training.students import train_minilm_student, train_static_student

_MAX_TOKENS = {STATIC: 1024, MINILM: 192}
_TARGET_COMPARED_ROWS = 100
_MAX_HELD_OUT_ROWS = 400
_MAX_STATIC_LOSS = 0.004
"""The accuracy that a static first stage may be expected to cost the MiniLM student."""
_AGREEMENT_TOLERANCE = 0.02
"""The agreement that may be given up for the static student's speed."""


@dataclass(frozen=True)
class DistillationSplit:
    """Disjoint rows. No training article is a near-duplicate of a row of the other two."""

    training_articles: list[Article]
    held_out_articles: list[Article]
    evaluation: Examples
    """Labelled rows that the teacher did not train on."""
    basis: Basis

    @property
    def compared_articles(self) -> list[Article]:
        """The articles on which agreement with the teacher is measured."""
        return [*self.evaluation.articles, *self.held_out_articles]


def distil_classifier(
    teacher: Predictor,
    articles: Sequence[Article],
    corpus: Corpus,
    *,
    student: str | None = None,
    student_model: str | None = None,
    seed: int = 0,
    progress: Progress = ignore_progress,
) -> tuple[Predictor, Report | None]:
    """Train a student on `articles`, which are distinct and shuffled, and evaluate it on labelled rows of `corpus`.

    The report has the teacher's predictions too. The student is measured after a save and load, and has no threshold:
    its confidence is not the teacher's.
    """
    if not isinstance(teacher, FullPredictor):
        raise VerbalizeError("This classifier is compact already. Give the full one.")
    if student not in (None, *WEIGHT_FILES):
        raise VerbalizeError(f"student is “{student}”. Choose one of {format_names(WEIGHT_FILES)}.")
    split = split_distillation_rows(articles, corpus, teacher.manifest.training_keys, seed)

    def report_teacher_progress(step: Step) -> None:
        progress(replace(step, stage="Asking the full classifier"))

    soft_targets = teacher.for_training().predict_batch(split.training_articles, report_teacher_progress).probabilities
    teacher_predictions = teacher.predict_batch(split.compared_articles, report_teacher_progress)
    student_model = student_model or get_default_student_model(teacher.manifest.language)
    students, candidates, agreements = {}, {}, {}
    for kind in [student] if student else [STATIC, MINILM]:
        students[kind] = trained = _train_student(
            kind, student_model, teacher, split.training_articles, soft_targets, seed, progress
        )
        candidates[kind] = _measure_student(trained, split.compared_articles, teacher_predictions.labels)
        agreements[kind] = candidates[kind][1].labels == teacher_predictions.labels
    kind, row_count = student or select_student_kind(agreements[STATIC], agreements[MINILM]), len(split.evaluation)
    predictor, predictions = candidates[kind]
    if not student and kind == MINILM and not teacher.manifest.multi_label:
        held_out = (
            split.held_out_articles,
            teacher_predictions.probabilities[row_count:],
            predictions.labels[row_count:],
        )
        if cascade := _add_static_stage(students[MINILM], students[STATIC], *held_out):
            predictor, predictions = _measure_student(cascade, split.compared_articles, teacher_predictions.labels)
    if not row_count:
        return predictor, None

    report = build_report(
        split.basis,
        predictor.manifest,
        split.evaluation,
        predictions.probabilities[:row_count],
        baselines={TEACHER: teacher_predictions.labels[:row_count]},
    )
    manifest = record_evaluation(predictor.manifest, report)
    if manifest.accuracy and manifest.student:
        measurements = replace(
            manifest.student,
            teacher_correct_count=report.get_accuracy(TEACHER).correct_count,
            teacher_micro_f1=report.get_score(TEACHER).value if report.is_multi_label else None,
        )
        manifest = replace(manifest, student=measurements)
    predictor.manifest = manifest
    return predictor, report


def split_distillation_rows(
    articles: Sequence[Article], corpus: Corpus, teacher_training_keys: Sequence[str], seed: int
) -> DistillationSplit:
    """Evaluate on `corpus.test`, or else on the audit sample and some labelled rows, and hold out more `articles`."""
    if (text_count := len(set(map(get_text_key, articles)))) < limits.MIN_STUDENT_ROWS:
        raise VerbalizeError(
            f"A student needs at least {limits.MIN_STUDENT_ROWS} articles, and there are {text_count}. "
            "Add some: it does best with thousands."
        )

    def select_unseen_rows(examples: Examples) -> list[Row]:
        rows = list(map(Row, examples.articles, examples.labels, strict=True))
        return select_held_out_rows(rows, teacher_training_keys)[0]

    max_withheld_count = min(_MAX_HELD_OUT_ROWS, len(articles) // 4)
    rows = select_unseen_rows(corpus.test)
    basis: Basis = "test" if rows else "validation"
    if not rows:
        labelled = corpus.labelled.select_rows(get_complement(corpus.actively_sampled, len(corpus.labelled)))
        unseen_rows = select_unseen_rows(labelled)
        sample = random.Random(seed).sample(unseen_rows, min(len(unseen_rows), max_withheld_count))
        rows = [*select_unseen_rows(corpus.audit), *sample]
    evaluation = Examples.from_rows(rows)

    held_out_count = min(max_withheld_count, max(len(articles) // 8, _TARGET_COMPARED_ROWS - len(evaluation)))
    training_indices: list[int] = []
    held_out_indices: list[int] = []
    for group in group_articles([*articles, *evaluation.articles]):
        if group[-1] < len(articles):
            is_held_out = len(held_out_indices) + len(group) <= held_out_count
            (held_out_indices if is_held_out else training_indices).extend(group)
    if not training_indices or not (held_out_indices or evaluation):
        raise VerbalizeError(
            f"The {len(articles):,} articles are near-duplicates of each other or of the test articles. Add others."
        )
    return DistillationSplit(
        [articles[index] for index in sorted(training_indices)],
        [articles[index] for index in held_out_indices],
        evaluation,
        basis,
    )


def select_student_kind(static_agrees: np.ndarray, minilm_agrees: np.ndarray) -> str:
    """Return STATIC only if its agreement is within the tolerance of MiniLM's by a margin of one standard error.

    Both inputs are boolean, of shape (rows,). With b rows where only MiniLM agrees and c where only the static student
    does, the bound is (b - c + sqrt(b + c + 1)) / rows. The choice reads no true label.
    """
    deficit = int(minilm_agrees.sum()) - int(static_agrees.sum())
    standard_error = math.sqrt(np.count_nonzero(static_agrees != minilm_agrees) + 1)
    return STATIC if deficit + standard_error <= _AGREEMENT_TOLERANCE * len(static_agrees) else MINILM


def select_static_margin(margins: np.ndarray, regrets: np.ndarray) -> float | None:
    """Return the lowest of `margins` down to which the summed `regrets` stay within the limit, or None for too few."""
    order = np.argsort(-margins, kind="stable")
    # The half error allows for those that a small sample does not show.
    is_over_limit = np.cumsum(regrets[order]) + 0.5 > _MAX_STATIC_LOSS * len(margins)
    exit_count = int(np.argmax([*is_over_limit, True]))
    margin = float(margins[order[exit_count - 1]]) if exit_count > len(margins) / 5 else math.inf
    return margin if math.isfinite(margin) else None


def _add_static_stage(
    minilm: StudentPredictor,
    static: StudentPredictor,
    articles: list[Article],
    teacher_probabilities: np.ndarray,
    minilm_labels: np.ndarray,
) -> StudentPredictor | None:
    """Let the static student answer where that lowers the teacher's probability of the label little, on average."""
    student, weights = minilm.manifest.student, minilm.weights | static.weights
    assert student is not None

    def build_cascade(margin: float) -> StudentPredictor:
        manifest = replace(minilm.manifest, student=replace(student, static_margin=margin))
        return StudentPredictor(manifest, minilm.tokenizer, weights)

    predictions, rows = build_cascade(0).predict_batch(articles), np.arange(len(articles))
    with np.errstate(divide="ignore"):
        margins = compute_logit_margins(minilm.manifest, np.log(predictions.probabilities))
    regrets = teacher_probabilities[rows, minilm_labels] - teacher_probabilities[rows, predictions.labels]
    margin = select_static_margin(margins, regrets)
    return None if margin is None else build_cascade(math.ceil(1000 * margin) / 1000)


def _train_student(
    kind: str,
    model: str,
    teacher: Predictor,
    articles: list[Article],
    soft_targets: np.ndarray,
    seed: int,
    progress: Progress,
) -> StudentPredictor:
    network, vocabulary, _ = load_pretrained(AutoModel, fetch_model_directory(model, progress), model)
    max_tokens = _MAX_TOKENS[kind] if kind == STATIC else min(_MAX_TOKENS[kind], get_max_length(network))
    tokenizer = Tokenizer.from_str(vocabulary.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    token_ids = [encoding.ids for encoding in tokenize_articles(tokenizer, articles, teacher.manifest.fields)]
    targets, objective = torch.tensor(soft_targets).float(), teacher.manifest.objective
    if kind == STATIC:
        weights = train_static_student(network, token_ids, targets, objective)
    else:
        use_bfloat16 = should_use_bfloat16(learning=True) and supports_bfloat16(network, vocabulary)
        weights = train_minilm_student(
            network, token_ids, targets, objective, use_bfloat16=use_bfloat16, seed=seed, progress=progress
        )
    student = Student(kind=kind, model=get_public_name(model), training_row_count=len(articles))
    manifest = replace(
        record_evaluation(teacher.manifest, None), student=student, threshold=None, max_tokens=max_tokens, passages=1
    )
    return StudentPredictor(manifest, tokenizer, {kind: weights})


def _measure_student(
    student: Predictor, articles: list[Article], teacher_labels: np.ndarray
) -> tuple[Predictor, Predictions]:
    """Return the reloaded student, with size, speed and agreement in its manifest, and its predictions."""
    with create_temporary_directory() as directory:
        save_predictor(student, path := Path(directory) / "student.zip")
        byte_count, student = path.stat().st_size, load_predictor(path)
    start_time = time.perf_counter()
    predictions = student.predict_batch(articles)
    elapsed_seconds = time.perf_counter() - start_time
    assert student.manifest.student is not None
    measurements = replace(
        student.manifest.student,
        agreement_count=int((predictions.labels == teacher_labels).sum()),
        compared_count=len(articles),
        texts_per_second=len(articles) / elapsed_seconds,
        bytes=byte_count,
    )
    student.manifest = replace(student.manifest, student=measurements)
    return student, predictions
