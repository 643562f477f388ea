"""The finetune recipe: the quick recipe, blended by cross-validation with fine-tuned templates."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn.functional import pad

from verbalize.data.corpus import Corpus
from verbalize.data.labels import to_indicators
from verbalize.data.splits import get_complement, split_folds
from verbalize.encoding.encoders import FineTunedEncoder
from verbalize.encoding.templates import Article
from verbalize.evaluation.report import LABELS_STEP
from verbalize.scorers.masked_lm import TemplateHead
from verbalize.scorers.objective import build_objective
from verbalize.training.class_priors import compute_sampling_offsets
from verbalize.training.config import ClassifierConfig
from verbalize.training.fine_tuning import FineTunedLayers, FineTuner
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS, Hyperparameters
from verbalize.training.model_context import ModelContext
from verbalize.training.recipes import FitResult, HeldOutScores, QuickRecipe, require_two_folds
from verbalize.training.sampling import sample_stratified
from verbalize.training.stacking import combine_inputs, fit_stack
from verbalize.training.zero_shot import fit_initial_offsets

_FIXED_WEIGHT = (1.0, 1e-3)


def select_pseudo_labelled(
    config: ClassifierConfig, corpus: Corpus, hyperparameters: Hyperparameters = DEFAULT_HYPERPARAMETERS
) -> Sequence[Article]:
    """Return the unlabelled articles that fine-tuning uses with the head's pseudo-labels."""
    sample = corpus.unlabelled_sample
    can_self_train = hyperparameters.can_self_train(len(sample), len(config.classes))
    return sample[: hyperparameters.pseudo_labelled_row_count] if can_self_train else []


def fit_finetune(context: ModelContext, corpus: Corpus, seed: int, hyperparameters: Hyperparameters) -> FitResult:
    """Blend the quick recipe's head with templates whose top layers and word weights are fine-tuned."""
    require_two_folds(corpus, "finetune")
    config, recipe = context.config, QuickRecipe(context, corpus, hyperparameters)
    quick = recipe.fit_classifier(seed)
    assert quick.held_out is not None
    fit = quick.steps[LABELS_STEP]
    tuning_rows = sample_stratified(corpus.labelled.labels, hyperparameters.max_fine_tuning_rows, seed)
    examples = corpus.labelled.select_rows(tuning_rows)
    pseudo_labelled = select_pseudo_labelled(config, corpus, hyperparameters)
    settings = hyperparameters.with_pseudo_labels if pseudo_labelled else hyperparameters.without_pseudo_labels
    targets = torch.from_numpy(to_indicators(examples.labels, len(config.classes))).float()
    selected_rows = [index for index, row in enumerate(tuning_rows) if row in corpus.actively_sampled]
    sampling_offsets = compute_sampling_offsets(targets, selected_rows, fit.priors)
    offsets = fit_initial_offsets(
        context.build_verbalizer().get_linear_map(),
        recipe.states,
        fit.priors if config.multi_label else None,
        hyperparameters,
    )
    tuner = FineTuner(
        context.mask_encoder.for_training(),
        context.training_encoder.select_leading_passages([*examples.articles, *pseudo_labelled]),
        build_objective(config.multi_label),
        settings.learning_rate,
        hyperparameters,
        context.progress,
    )

    def tune_without_fold(fold: list[int], stage: str) -> FineTunedLayers:
        all_targets = targets
        if pseudo_labelled:
            pseudo_labels = recipe.compute_pseudo_labels({tuning_rows[index] for index in fold}, seed)
            all_targets = torch.cat([targets, pseudo_labels[: len(pseudo_labelled)]])
        rows = get_complement(fold, len(all_targets))
        row_offsets = pad(sampling_offsets, (0, 0, 0, len(pseudo_labelled)))[rows]
        tuned = tuner.tune_layers(
            rows, all_targets[rows], row_offsets, context.build_verbalizer(), offsets, seed, stage
        )
        return tuned if pseudo_labelled or config.multi_label else tuner.center_offsets(rows, targets[rows], tuned)

    scores = torch.empty(len(tuning_rows), *offsets.shape)
    folds = split_folds(examples, hyperparameters.fine_tuning_fold_count, seed)
    for number, fold in enumerate(folds, 1):
        stage = f"Measuring accuracy, part {number} of {len(folds)}"
        scores[fold] = settings.gain * tuner.score_rows(fold, tune_without_fold(fold, stage))

    # The blend scales the head's logits, and leaves the direct logits and those of fixed weight whole.
    inputs = [(fit.logits - fit.fixed_logits)[tuning_rows], scores.mean(1)]
    unscaled_logits = quick.held_out.logits[tuning_rows] - inputs[0]
    deviation = hyperparameters.blend_deviation
    priors = [(1 - settings.template_weight, deviation), (settings.template_weight, deviation)]
    priors += [hyperparameters.sampling_offset_prior, _FIXED_WEIGHT]
    is_scored = torch.tensor(
        [not config.multi_label or index != config.fallback_index for index in range(len(offsets.T))]
    )
    stack_inputs = [tensor[:, is_scored] for tensor in (*inputs, sampling_offsets, unscaled_logits)]
    stack_folds = split_folds(examples, hyperparameters.fold_count, seed)
    stack = fit_stack(stack_inputs, priors, targets[:, is_scored], stack_folds, is_multi_label=config.multi_label)
    min_weight = hyperparameters.min_blend_weight
    head_weight, template_weight = stack.weights[:2].clamp(min=min_weight).tolist()
    logits = unscaled_logits + combine_inputs(inputs, stack.held_out_weights[:, :2].clamp(min=min_weight))

    tuned = tune_without_fold([], "Fine-tuning")
    scorer = replace(
        quick.masked_lm_scorer,
        encoders=[FineTunedEncoder(context.mask_encoder, tuned.layers)],
        template_head=TemplateHead.from_calibration(
            tuned.verbalizer.get_linear_map(), torch.full_like(offsets, settings.gain), settings.gain * tuned.offsets
        ),
        template_weight=template_weight,
    )
    return replace(
        quick,
        masked_lm_scorer=scorer,
        head=fit.head.scale_logits(
            head_weight, [other.kind for other in quick.other_scorers if other.has_fixed_weight]
        ),
        verbalizers=[tuned.verbalizer],
        held_out=HeldOutScores("cross-validation", tuning_rows, scores, logits),
    )
