"""Fitting a cascade's stages to the full model's logits, and selecting the margins at which articles exit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from verbalize.common.progress import Step
from verbalize.data.corpus import Corpus, Examples, get_article_key
from verbalize.data.labels import to_indicators
from verbalize.data.splits import group_articles, split_folds
from verbalize.encoding.encoders import FineTunedEncoder
from verbalize.encoding.hub import get_public_name
from verbalize.encoding.templates import Article
from verbalize.evaluation.report import CASCADE_STEP, FINAL, Report, build_report
from verbalize.inference.cascade import Cascade, StageHead
from verbalize.inference.cascade_spec import CascadeSpec, Stage
from verbalize.inference.full import FullPredictor
from verbalize.inference.manifest import Manifest
from verbalize.inference.predictor import apply_manifest_rules, compute_logit_margins
from verbalize.inference.stage_inputs import StageInput, StageReader, TokenEmbedder, count_tokens
from verbalize.scorers.article_encoder import Features, select_rows
from verbalize.scorers.head import LinearHead
from verbalize.training.model_context import ModelContext
from verbalize.training.recipes import FitResult, list_training_articles
from verbalize.training.stage_regression import StageRegression

MIN_ROW_COUNT = 300
"""On fewer articles, a loss of _MAX_LOSS could not be told from none."""
MAX_FINE_TUNED_ROW_COUNT = 600
"""Fine-tuned layers have no feature cache, so their logits cost another forward pass."""
_MAX_FIT_ROW_COUNT = 4000
_MAX_LOSS, _MAX_MACRO_LOSS = 0.0045, 0.01
"""The accuracy and the macro-F1 that the cascade may be expected to lose."""
_MIN_REGRET = {False: 0.5, True: 0.4}
"""By multi_label, the least that a disagreement counts, in case the full model is underconfident."""
_MIN_EXIT_SHARE = 0.1
_FOLD_COUNT = 3
_TOKEN_STAGE_CAUTION = 2.0
"""The log of how much cheaper the second stage is than the later ones. Escalating to it is worth a smaller risk."""
_TIE_RATIO = 0.06
"""Of the logits' standard deviation: about ten times that of a margin's rounding error in bfloat16."""
_MIN_SCALED_ROW_COUNT = 20
_LOGIT_SCALES = np.geomspace(0.5, 2, 71)
_PASSAGE_COUNTS = (1, 3)


@dataclass(frozen=True)
class _StageFit:
    stage: Stage
    head: StageHead
    logits: np.ndarray
    """Shape (rows, classes), after the rules, each from a fit without its row."""
    scaled_margins: np.ndarray
    """The margins in units of `error`. Negative infinity where the stage does not apply."""
    error: float
    """The root mean square difference from the full model's logits."""

    def get_threshold(self, caution: float) -> float:
        return max(0, caution + _TOKEN_STAGE_CAUTION * (self.stage.kind == "tokens"))


@dataclass(frozen=True, kw_only=True)
class _Teacher:
    """The full model's logits of the training articles."""

    predictor: FullPredictor
    articles: Sequence[Article]
    fit_rows: list[int]
    logits: Tensor
    """Valid for `fit_rows`."""
    folds: Sequence[tuple[list[int], LinearHead, Tensor]]
    """A fold's rows, the head that was fitted without their labels, and that head's logits."""
    unseen_logits: Tensor
    """`logits`, with those of a labelled row from a model that has not seen its label."""

    def fit_stage(self, stage: Stage, rows: np.ndarray, inputs: StageInput) -> _StageFit:
        manifest, scorers = self.predictor.manifest, self.predictor.encoder.scorers
        is_fitted = np.isin(rows, self.fit_rows)
        regression = StageRegression(inputs, np.flatnonzero(is_fitted).tolist())
        head, estimates, error = regression.fit_head(self.predictor.compute_logits, self.logits[rows[is_fitted]])
        # The other rows' logits reveal a labelled row's label, so it takes the stage's error on its fold's model.
        for fold, fold_head, fold_logits in self.folds:
            compute_logits = partial(fold_head.compute_logits, scorers)
            _, fold_estimates, fold_error = regression.fit_head(compute_logits, fold_logits[rows[is_fitted]])
            indices = np.flatnonzero(np.isin(rows, fold)).tolist()
            errors = (fold_estimates[indices] - fold_logits[rows[indices]]) * error / fold_error
            estimates[indices] = self.unseen_logits[rows[indices]] + errors
        logits, margins = np.zeros(self.logits.shape), np.full(len(self.logits), -np.inf)
        logits[rows] = apply_manifest_rules(manifest, estimates.double().numpy(), [self.articles[row] for row in rows])
        margins[rows] = compute_logit_margins(manifest, logits[rows]) / error
        return _StageFit(stage, head, logits, margins, error)


def add_cascade(
    context: ModelContext, corpus: Corpus, fit: FitResult, full: FullPredictor, report: Report | None
) -> tuple[FullPredictor, Report | None]:
    """Return the predictor with a cascade and its own report, or both unchanged if a cascade would gain nothing."""
    articles, label_count = list_training_articles(corpus), len(corpus.labelled)
    if fit.fit_without_rows is None or len(articles) < MIN_ROW_COUNT:
        return full, report
    # A near-duplicate would give away a row that is left out. Unlabelled rows, which come last, are preferred.
    distinct_rows = sorted((group[-1] for group in group_articles(articles)), key=lambda row: row < label_count)
    if len(distinct_rows) < MIN_ROW_COUNT:
        return full, report

    def report_progress(step: Step) -> None:
        context.progress(replace(step, stage="Making it faster"))

    token_encoder = context.small_sentence_encoder
    small_encoder = None if token_encoder is context.sentence_encoder else token_encoder
    embedder = TokenEmbedder.from_counts(token_encoder, count_tokens(token_encoder, articles))
    reader = StageReader.from_articles(full.encoder, small_encoder, embedder, articles).for_training()
    is_fine_tuned = isinstance(fit.masked_lm_scorer.encoders[0], FineTunedEncoder)
    fit_rows = distinct_rows[: MAX_FINE_TUNED_ROW_COUNT if is_fine_tuned else _MAX_FIT_ROW_COUNT]
    features = (
        reader.encode_rows(fit_rows, report_progress) if is_fine_tuned else select_rows(fit.training_features, fit_rows)
    )
    teacher = _build_teacher(full, fit, corpus, fit_rows, features)
    stages = [Stage(kind="tokens"), *[Stage(kind="small")] * bool(small_encoder), Stage(kind="sentence")]
    stages += [Stage(kind="passages", passage_count=count) for count in _PASSAGE_COUNTS if not is_fine_tuned]
    fits = [
        teacher.fit_stage(stage, eligible, reader.read_rows(stage, eligible.tolist(), report_progress))
        for stage in stages
        if np.isin(eligible := np.flatnonzero(reader.find_eligible_rows(stage)), fit_rows).sum() >= MIN_ROW_COUNT // 2
    ]

    manifest, rows = full.manifest, sorted({*fit_rows, *(row for row in distinct_rows if row < label_count)})
    full_logits = apply_manifest_rules(manifest, teacher.unseen_logits.double().numpy(), articles)
    caution = _select_caution(manifest, fits, full_logits, rows)
    logits, exit_stages = _simulate_cascade(fits, full_logits, caution)
    exit_shares = np.bincount(exit_stages[rows], minlength=len(fits) + 1) / len(rows)
    if 1 - exit_shares[-1] < _MIN_EXIT_SHARE:
        return full, report
    agrees = _select_labels(manifest, logits[rows]) == _select_labels(manifest, full_logits[rows])
    stages = []
    for index, stage_fit in enumerate(fits):
        exit_rows = np.compress(exit_stages[rows] == index, rows)
        scale = _fit_logit_scale(manifest, logits[exit_rows], full_logits[exit_rows])
        logits[exit_stages == index] *= scale
        min_margin, share = stage_fit.error * stage_fit.get_threshold(caution), round(float(exit_shares[index]), 4)
        stages.append(replace(stage_fit.stage, min_margin=min_margin, logit_scale=scale, exit_share=share))
    spec = CascadeSpec(
        stages=tuple(stages),
        small_model=get_public_name(small_encoder.name) if small_encoder else None,
        max_passage_count=int(np.quantile(reader.passages.count_parts(), 0.95)) + 1,
        tie_margin=_TIE_RATIO * float(teacher.logits[fit_rows].std(0).mean()),
        agreement=round(float(agrees.mean()), 4),
    )
    cascade = Cascade(embedder, [stage.head for stage in fits], small_encoder)
    predictor = replace(full, manifest=replace(manifest, cascade=spec), cascade=cascade)
    if report is None:
        return predictor, None
    if corpus.test:
        probabilities = predictor.predict_batch(corpus.test.articles, report_progress).probabilities
        return predictor, _replace_final_model(report, predictor.manifest, corpus.test, probabilities)
    rows_by_key = {get_article_key(article): row for row, article in enumerate(corpus.labelled.articles)}
    rows = [rows_by_key[key] for key in report.keys]
    probabilities = manifest.objective.compute_probabilities(logits[rows])
    return predictor, _replace_final_model(report, predictor.manifest, corpus.labelled.select_rows(rows), probabilities)


def _build_teacher(
    full: FullPredictor, fit: FitResult, corpus: Corpus, fit_rows: list[int], features: Features
) -> _Teacher:
    assert fit.fit_without_rows is not None
    articles = list_training_articles(corpus)
    logits = torch.zeros(len(articles), len(full.manifest.classes))
    logits[fit_rows] = full.compute_logits(features)
    scorers, unseen_logits = full.encoder.scorers, logits.clone()
    folds = []
    for fold in split_folds(corpus.labelled, _FOLD_COUNT, full.manifest.seed):
        head = fit.fit_without_rows(fold).head
        folds.append((fold, head, fold_logits := head.compute_logits(scorers, fit.training_features)))
        unseen_logits[fold] = fold_logits[fold]
    if fit.held_out:
        unseen_logits[fit.held_out.rows] = fit.held_out.logits
    return _Teacher(
        predictor=full, articles=articles, fit_rows=fit_rows, logits=logits, folds=folds, unseen_logits=unseen_logits
    )


def _simulate_cascade(
    fits: Sequence[_StageFit], full_logits: np.ndarray, caution: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's logits, and the index of the stage that gave them: len(fits) for the full model."""
    exits = [fit.scaled_margins >= fit.get_threshold(caution) for fit in fits]
    stage_indices = np.argmax([*exits, np.ones(len(full_logits), bool)], axis=0)
    logits = full_logits.copy()
    for index, fit in enumerate(fits):
        logits[stage_indices == index] = fit.logits[stage_indices == index]
    return logits, stage_indices


def _select_caution(manifest: Manifest, fits: Sequence[_StageFit], full_logits: np.ndarray, rows: list[int]) -> float:
    """Return the lowest margin, in units of a stage's error, down to which the expected loss stays within its limits.

    If the full model's probabilities p are calibrated, a row's expected loss of accuracy is its regret,
    p(the full model's label) - p(the cascade's label). No true label is read.
    """
    objective, class_count = manifest.objective, len(manifest.classes)
    probabilities = objective.compute_probabilities(full_logits)
    full_labels = objective.select_labels(probabilities)
    full_confidence = objective.compute_label_probabilities(probabilities, full_labels)
    full_indicators = to_indicators(full_labels, class_count)
    # One error costs a class of n rows about 1 / 2n of its F1.
    class_weights = 1 / (2 * full_indicators[rows].sum(0) + 10) / class_count
    losses = np.zeros((len(fits) + 1, len(full_logits), 2))
    for index, fit in enumerate(fits):
        labels = _select_labels(manifest, fit.logits)
        regrets = full_confidence - objective.compute_label_probabilities(probabilities, labels)
        regrets = np.where(labels == full_labels, 0, regrets.clip(_MIN_REGRET[manifest.multi_label]))
        is_changed = to_indicators(labels, class_count) != full_indicators
        losses[index] = np.stack([regrets / len(rows), regrets * (is_changed @ class_weights)], axis=1)
    selected = 1e6  # No row exits, except where rules decide. JSON has no infinity.
    for caution in np.arange(12, -_TOKEN_STAGE_CAUTION, -0.05):
        stage_indices = _simulate_cascade(fits, full_logits, caution)[1]
        loss, macro_loss = losses[stage_indices[rows], rows].sum(0)
        # The half error allows for those that a small sample does not show.
        if loss + 0.5 / len(rows) > _MAX_LOSS or macro_loss > _MAX_MACRO_LOSS:
            break
        selected = float(caution)
    return selected


def _fit_logit_scale(manifest: Manifest, logits: np.ndarray, full_logits: np.ndarray) -> float:
    """Return the scale at which the mean confidence is the full model's mean probability of the same labels."""
    if manifest.multi_label or len(logits) < _MIN_SCALED_ROW_COUNT:  # A scale would move logits past class thresholds.
        return 1.0
    objective, labels = manifest.objective, logits.argmax(1)

    def compute_mean_probability(values: np.ndarray) -> float:
        return objective.compute_label_probabilities(objective.compute_probabilities(values), labels).mean()

    expected = compute_mean_probability(full_logits)
    return float(min(_LOGIT_SCALES, key=lambda scale: abs(compute_mean_probability(scale * logits) - expected)))


def _select_labels(manifest: Manifest, logits: np.ndarray) -> np.ndarray:
    return manifest.objective.select_labels(manifest.objective.compute_probabilities(logits))


def _replace_final_model(report: Report, manifest: Manifest, examples: Examples, probabilities: np.ndarray) -> Report:
    final = build_report(report.basis, manifest, examples, probabilities)
    return replace(
        final,
        predictions=report.predictions | {FINAL: final.predicted_labels},
        steps=report.steps | {CASCADE_STEP: final.predicted_labels},
    )
