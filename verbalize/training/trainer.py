"""The trainer: fits a linear head over any list of scorers, from labelled and unlabelled rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import torch
from torch import Tensor

from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.data.labels import Label, to_indicators
from verbalize.scorers.article_encoder import Features
from verbalize.scorers.base import Scorer
from verbalize.scorers.head import center_scores
from verbalize.training.class_priors import PriorEstimator, compute_sampling_offsets, is_balanced_sample
from verbalize.training.config import ClassifierConfig
from verbalize.training.fallback import estimate_fallback_share
from verbalize.training.feature_space import FeatureSpace
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS, Hyperparameters
from verbalize.training.linear_scores import HeadFit, LinearScores, ScoredRows
from verbalize.training.multi_label import MultiLabelTrainer
from verbalize.training.stacking import LabelRidges, combine_inputs, fit_stack, select_stacking_folds
from verbalize.training.stages import Stages
from verbalize.training.temperature_scaling import (
    compute_disagreement_discount,
    estimate_scale_from_margins,
    fit_scale_to_labels,
)

__all__ = ["HeadFit", "Trainer", "build_trainer"]


def build_trainer(
    scorers: Sequence[Scorer],
    features: Features,
    config: ClassifierConfig,
    hyperparameters: Hyperparameters = DEFAULT_HYPERPARAMETERS,
    space: FeatureSpace | None = None,
) -> Trainer | MultiLabelTrainer:
    trainer_class = MultiLabelTrainer if config.multi_label else Trainer
    stated_priors = [definition.share for definition in config.classes]
    return trainer_class(scorers, features, stated_priors, hyperparameters, space, config.fallback_index)


class Trainer:
    """Single-label. Fits by self-training, with and without the labels, then stacks both with ridges on the labels."""

    def __init__(
        self,
        scorers: Sequence[Scorer],
        features: Features,
        stated_priors: Sequence[float | None],
        hyperparameters: Hyperparameters = DEFAULT_HYPERPARAMETERS,
        space: FeatureSpace | None = None,
        fallback_index: int | None = None,
    ) -> None:
        """`stated_priors` has one entry per class. Pass the `space` of a trainer on the same features to reuse it."""
        self._rows = ScoredRows(scorers, features, hyperparameters, space)
        self.space, self._stated_priors, self._hyperparameters = self._rows.space, stated_priors, hyperparameters
        self._fallback_index = fallback_index if hyperparameters.is_enabled("fallback_share") else None

    def fit_head(
        self,
        labels: Mapping[int, Label],
        folds: Sequence[list[int]] = (),
        *,
        actively_sampled: Collection[int] = (),
        progress: Progress = ignore_progress,
    ) -> HeadFit:
        """Fit on all rows. `labels` maps some of them to class indices, and `folds` partitions those.

        Rows in `actively_sampled` are no random sample: they train the head, but not the priors or the temperature.
        Stacking needs at least two folds.
        """
        hyperparameters, (row_count, class_count) = self._hyperparameters, self._rows.fixed_scores.shape
        targets = torch.from_numpy(
            to_indicators((labels.get(row, -1) for row in range(row_count)), class_count)
        ).float()

        def count_random_labels(rows: Iterable[int]) -> Tensor:
            return targets[[row for row in rows if row not in actively_sampled]].sum(0)

        is_representative = self._is_representative(count_random_labels(labels))
        can_self_train = hyperparameters.can_self_train(row_count - len(labels), class_count)
        round_count = hyperparameters.round_count if can_self_train else 0

        def build_stages(rows: list[int], counted_rows: Iterable[int]) -> Stages:
            label_counts = count_random_labels(counted_rows) if is_representative else None
            return self._build_stages(rows, targets[rows], label_counts, has_unlabelled_rows=can_self_train)

        step_count = len(folds) + 2
        progress(Step("Learning", 0, step_count))
        scores, priors = build_stages(list(labels), labels).fit_scores(round_count, with_weights=True)
        held_out_values = scores.values.clone()
        for index, fold in enumerate(folds, 1):
            progress(Step("Learning", index, step_count))
            stages = build_stages(kept_rows := sorted(set(labels) - set(fold)), kept_rows)
            fold_scores, _ = stages.fit_scores(min(round_count, hyperparameters.fold_round_count), with_weights=False)
            held_out_values[fold] = fold_scores.values[fold]
        progress(Step("Learning", step_count - 1, step_count))
        fixed_scores = center_scores(self._rows.fixed_scores)
        validation_rows = [row for fold in folds for row in fold if row not in actively_sampled]
        scale = self._fit_temperature_scale(held_out_values + fixed_scores, targets, validation_rows, len(labels))
        scores, logits, fixed_gain = scores.apply_affine(scale), scale * held_out_values, scale
        term_fields: dict[str, Tensor] = {}
        if len(folds) > 1 and hyperparameters.is_enabled("stacking"):
            label_free, _ = build_stages([], labels).fit_scores(round_count, with_weights=True)
            label_free = label_free.apply_affine(self._fit_temperature_scale(label_free.values, targets, [], 0))
            selected_rows = set(actively_sampled) if is_representative else set(labels)
            stacked, logits, term_fields = self._stack_models(
                scores, logits, label_free, targets, folds, compute_sampling_offsets(targets, selected_rows, priors)
            )
            # A fixed score counts in standard deviations of the other scores, whatever the stack made of them.
            fixed_gain *= float(
                center_scores(stacked.values).std() / center_scores(scores.values).std().clamp(min=1e-6)
            )
            scores = stacked
        progress(Step("Learning", step_count, step_count))
        head, fixed_logits = self._rows.build_head(scores, fixed_gain, **term_fields), fixed_gain * fixed_scores
        return HeadFit(head, logits + fixed_logits, priors, fixed_logits)

    def _stack_models(
        self,
        scores: LinearScores,
        held_out_logits: Tensor,
        label_free: LinearScores,
        targets: Tensor,
        folds: Sequence[list[int]],
        sampling_offsets: Tensor,
    ) -> tuple[LinearScores, Tensor, dict[str, Tensor]]:
        """Return the stack's scores, its logits with the labelled rows held out, and the head's TF-IDF fields."""
        hyperparameters = self._hyperparameters
        rows, folds = select_stacking_folds(folds, hyperparameters.max_stacking_rows)
        ridges = LabelRidges(
            self.space, rows, folds, targets[rows], label_free.values[rows].softmax(1), hyperparameters
        )
        inputs = [held_out_logits[rows], label_free.values[rows], *ridges.held_out]
        priors = [hyperparameters.self_trained_prior, hyperparameters.label_free_prior]
        priors += [hyperparameters.ridge_prior] * len(ridges.held_out) + [hyperparameters.sampling_offset_prior]
        stack = fit_stack([*inputs, sampling_offsets[rows]], priors, targets[rows], folds, is_multi_label=False)
        weights = stack.weights[:-1]
        correction, term_fields = ridges.combine_ridges(weights[2:], len(self._rows.scorers))
        correction += label_free.apply_affine(weights[1])
        logits = weights[0] * held_out_logits + correction.values
        logits[rows] = combine_inputs(inputs, stack.held_out_weights[:, :-1])
        return scores.apply_affine(weights[0]) + correction, logits, term_fields

    def _is_representative(self, label_counts: Tensor) -> bool:
        """Return False for labels that look evenly picked, or picked from the named classes alone."""
        lacks_fallback = self._fallback_index is not None and not label_counts[self._fallback_index]
        return not (lacks_fallback or is_balanced_sample(label_counts, self._hyperparameters))

    def _build_stages(
        self, rows: list[int], targets: Tensor, label_counts: Tensor | None, *, has_unlabelled_rows: bool
    ) -> Stages:
        hyperparameters, stated_priors = self._hyperparameters, list(self._stated_priors)
        fallback_index = self._fallback_index if has_unlabelled_rows else None
        if fallback_index is not None and not stated_priors[fallback_index]:
            counts = torch.zeros(len(stated_priors)) if label_counts is None else label_counts
            weight = hyperparameters.fallback_estimate_weight
            share = float((counts[fallback_index] + weight * self._fallback_share) / (counts.sum() + weight))
            stated_priors[fallback_index] = max(0.01, min(share, 0.99 - sum(filter(None, stated_priors))))
        return Stages(
            scorer_scores=self._rows.scorer_scores,
            has_class_bias=[scorer.has_class_bias for scorer in self._rows.scorers],
            guidance=hyperparameters.fixed_score_guidance * self._rows.fixed_scores,
            space=self.space,
            labelled_rows=rows,
            targets=targets,
            prior_estimator=PriorEstimator(stated_priors, label_counts, hyperparameters),
            fallback_index=fallback_index,
            hyperparameters=hyperparameters,
        )

    @cached_property
    def _fallback_share(self) -> float:
        assert self._fallback_index is not None
        scores = [self._rows.raw_scores[scorer.kind] for scorer in self._rows.scorers]
        return estimate_fallback_share(scores, self._rows.fixed_scores, self._fallback_index, self._hyperparameters)

    def _fit_temperature_scale(self, values: Tensor, targets: Tensor, rows: list[int], label_count: int) -> float:
        hyperparameters = self._hyperparameters
        if not hyperparameters.is_enabled("temperature_scaling"):
            return 1.0
        scale = estimate_scale_from_margins(values, hyperparameters) * compute_disagreement_discount(
            [scores.values for scores in self._rows.scorer_scores], label_count, hyperparameters
        )
        return fit_scale_to_labels(scale, values[rows], targets[rows], hyperparameters) if rows else scale
