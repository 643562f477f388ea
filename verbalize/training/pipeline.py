"""The training entry point: fit a recipe, assemble the predictor, and evaluate it on held-out rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.progress import Progress, ignore_progress
from verbalize.data.corpus import Corpus, Examples, get_training_keys
from verbalize.data.labels import count_classes
from verbalize.data.splits import get_complement, split_folds
from verbalize.encoding.hub import get_public_name
from verbalize.encoding.templates import require_fields
from verbalize.evaluation.report import (
    CALIBRATED_ZERO_SHOT,
    ENSEMBLE_STEP,
    FINE_TUNING_STEP,
    RULES_STEP,
    ZERO_SHOT,
    Basis,
    Report,
    build_report,
)
from verbalize.inference.full import FullPredictor
from verbalize.inference.manifest import Manifest, record_evaluation
from verbalize.inference.predictor import Predictor, apply_manifest_rules
from verbalize.inference.rules import list_rules
from verbalize.scorers.base import Scorer
from verbalize.scorers.objective import build_objective, list_class_thresholds
from verbalize.scorers.spec import ScorerSpec
from verbalize.training.automatic_words import apply_mined_words
from verbalize.training.cascade_fit import add_cascade
from verbalize.training.config import ClassifierConfig, get_default_recipe
from verbalize.training.eligibility import can_fine_tune
from verbalize.training.finetune_recipe import fit_finetune
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS, Hyperparameters
from verbalize.training.model_context import ModelContext
from verbalize.training.recipes import FitResult, fit_paper, fit_quick, list_training_articles
from verbalize.training.zero_shot import compute_calibrated_scores
from verbalize.verbalizers.verbalizer import compute_class_scores

_RECIPES = {"finetune": fit_finetune, "quick": fit_quick, "paper": fit_paper}
_MINING_FOLD_COUNT = 3


@dataclass(frozen=True)
class TrainingResult[PredictorType: Predictor = FullPredictor]:
    classifier: PredictorType
    report: Report | None
    """None if no labelled article can be held out."""


def train_classifier(
    config: ClassifierConfig,
    corpus: Corpus,
    *,
    recipe: str | None = None,
    seed: int = 0,
    text_columns: Sequence[str] = (),
    cascade: bool = False,
    extra_scorers: Sequence[Scorer] = (),
    hyperparameters: Hyperparameters = DEFAULT_HYPERPARAMETERS,
    progress: Progress = ignore_progress,
) -> TrainingResult:
    """Train on `corpus`, with `extra_scorers` in addition to the built-in ones."""
    recipe = recipe or get_default_recipe(config, corpus)
    if recipe not in _RECIPES:
        raise VerbalizeError(f"recipe is “{recipe}”, which is not a recipe. Use one of {format_names(_RECIPES)}.")
    if recipe == "paper":
        config.require_single_label("The paper recipe")
        config = config.with_token_neighbours()
    if not 0 <= seed < 2**32:
        raise VerbalizeError(f"seed is {seed}, which is out of range. Use an integer from 0 to {2**32 - 1}.")
    require_fields(config.fields, [*list_training_articles(corpus), *corpus.test.articles])

    def fit_and_evaluate(corpus: Corpus) -> TrainingResult:
        context = ModelContext(config, progress, extra_scorers)
        if config.mines_words:
            context = ModelContext(apply_mined_words(context, corpus.labelled), progress, extra_scorers)
        fit = _RECIPES[recipe](context, corpus, seed, hyperparameters)
        manifest = replace(
            _build_manifest(context.config, corpus, fit, recipe), seed=seed, text_columns=tuple(text_columns)
        )
        predictor = FullPredictor(manifest, fit.encoder, fit.head)
        report = _evaluate_fit(context, corpus, fit, predictor)
        if cascade:
            predictor, report = add_cascade(context, corpus, fit, predictor, report)
        return TrainingResult(predictor, report)

    result = fit_and_evaluate(corpus)
    predictor, report = result.classifier, result.report
    if config.mines_words and not corpus.test:
        # Mining used every label, so the held-out scores are biased. A second training leaves a fold out of it.
        split = _split_validation_corpus(corpus, seed)
        report = fit_and_evaluate(split).report if split else None
        report = report and replace(report, basis="validation")
    predictor.manifest = record_evaluation(predictor.manifest, report)
    return TrainingResult(predictor, report)


def _build_manifest(config: ClassifierConfig, corpus: Corpus, fit: FitResult, recipe: str) -> Manifest:
    word_weights = torch.stack([verbalizer.get_word_weights() for verbalizer in fit.verbalizers]).mean(0)
    words = defaultdict(list)
    for (class_index, variant, _), weight in zip(fit.verbalizers[0].entries, word_weights.tolist(), strict=True):
        words[config.names[class_index]].append((variant.word, round(weight, 4)))
    return Manifest(
        classes=tuple(config.names),
        class_codes=tuple(config.class_codes),
        class_groups=config.class_groups,
        fallback_index=config.fallback_index,
        multi_label=config.multi_label,
        class_thresholds=list_class_thresholds(fit.thresholds),
        language=config.language,
        task=config.task,
        recipe=recipe,
        verbalizer=config.verbalizer,
        model=get_public_name(config.model),
        sentence_model=get_public_name(config.sentence_model) if fit.head else None,
        templates=config.templates,
        fields=tuple(config.fields),
        max_tokens=fit.masked_lm_scorer.encoders[0].max_tokens,
        passages=fit.masked_lm_scorer.max_passages,
        scorers=tuple(ScorerSpec(scorer.kind, scorer.get_settings()) for scorer in fit.encoder.scorers),
        words=dict(words),
        rules=list_rules(config.classes),
        labelled_rows=len(corpus.labelled),
        unlabelled_rows=len(corpus.unlabelled_sample) if fit.head else 0,
        training_keys=get_training_keys(corpus.labelled.articles),
    )


def _evaluate_fit(context: ModelContext, corpus: Corpus, fit: FitResult, predictor: FullPredictor) -> Report | None:
    """Evaluate on the test rows if there are any, and otherwise on the recipe's held-out scores."""
    scorer = fit.masked_lm_scorer

    def encode_pretrained_states(examples: Examples) -> Tensor:
        return context.mask_encoder.encode_articles(examples.articles, context.progress, "Scoring the baselines")

    def select_labels(logits: np.ndarray, thresholds: Tensor | None) -> np.ndarray:
        objective = build_objective(context.config.multi_label, thresholds, context.config.fallback_index)
        return objective.select_labels(objective.compute_probabilities(logits))

    def assemble_report(
        basis: Basis,
        examples: Examples,
        states: Tensor,
        template_scores: Tensor,
        logits: Tensor,
        step_logits: dict[str, Tensor],
    ) -> Report:
        word_map, mean_states = context.masked_lm_scorer.word_map, states.mean(1)
        baselines = {ZERO_SHOT: compute_class_scores(word_map, mean_states)}
        if fit.training_states is not None:
            baselines[CALIBRATED_ZERO_SHOT] = compute_calibrated_scores(
                word_map, mean_states, fit.training_states.mean(1)
            )
        final_logits = apply_manifest_rules(predictor.manifest, logits.double().numpy(), examples.articles)
        step_scores: dict[str, ArrayLike] = {}
        if fit.calibrated_templates:
            step_scores[ENSEMBLE_STEP] = fit.calibrated_templates.score_templates(states).mean(1)
            for name, values in step_logits.items():
                step_scores[name] = select_labels(values.double().numpy(), fit.steps[name].thresholds)
            # The last step takes `logits` itself, which has the scorers' direct logits too.
            last_step = FINE_TUNING_STEP if scorer.template_weight else [*step_logits][-1]
            step_scores[last_step] = select_labels(logits.double().numpy(), fit.thresholds)
            if predictor.manifest.rules:
                step_scores[RULES_STEP] = select_labels(final_logits, fit.thresholds)
        return build_report(
            basis,
            predictor.manifest,
            examples,
            predictor.manifest.objective.compute_probabilities(final_logits),
            baselines=baselines,
            template_scores=template_scores,
            steps=step_scores,
        )

    if corpus.test:
        features = fit.encoder.encode_articles(corpus.test.articles, context.progress, "Scoring the test articles")
        is_fully_tuned = scorer.encoders[0].model is not context.model
        states = encode_pretrained_states(corpus.test) if is_fully_tuned else scorer.get_vectors(features[scorer.kind])
        template_scores = scorer.score_templates(features[scorer.kind])
        steps = {name: step.head.compute_logits(fit.encoder.scorers, features) for name, step in fit.steps.items()}
        return assemble_report("test", corpus.test, states, template_scores, predictor.compute_logits(features), steps)
    if (held_out := fit.held_out) is None:
        return None
    # Actively sampled rows are no random sample, so they cannot estimate accuracy.
    indices = [index for index, row in enumerate(held_out.rows) if row not in corpus.actively_sampled]
    if not indices:
        return None
    rows = [held_out.rows[index] for index in indices]
    examples = corpus.labelled.select_rows(rows)
    states = encode_pretrained_states(examples) if fit.training_states is None else fit.training_states[rows]
    steps = {name: step.logits[rows] for name, step in fit.steps.items()}
    return assemble_report(
        held_out.basis, examples, states, held_out.template_scores[indices], held_out.logits[indices], steps
    )


def _split_validation_corpus(corpus: Corpus, seed: int) -> Corpus | None:
    """Hold out one fold, whose randomly sampled rows become the test rows. None if either side is too small."""
    fold = split_folds(corpus.labelled, _MINING_FOLD_COUNT, seed)[0]
    training_rows = get_complement(fold, len(corpus.labelled))
    split = replace(
        corpus,
        labelled=corpus.labelled.select_rows(training_rows),
        test=corpus.labelled.select_rows(row for row in fold if row not in corpus.actively_sampled),
        actively_sampled=frozenset(index for index, row in enumerate(training_rows) if row in corpus.actively_sampled),
    )
    return split if split.test and len(count_classes(split.labelled.labels)) > 1 and can_fine_tune(split) else None
