"""The multi-label trainer, whose logits are each class's own log-odds."""

from collections.abc import Collection, Mapping, Sequence
from functools import reduce
from operator import add

import torch
from torch import Tensor

from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.data.labels import Label, to_indicators
from verbalize.scorers.article_encoder import Features
from verbalize.scorers.base import Scorer
from verbalize.scorers.head import center_scores, find_rival_logits
from verbalize.training.feature_space import FeatureSpace
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS, Hyperparameters, WeightPrior
from verbalize.training.linear_scores import HeadFit, LinearScores, ScoredRows
from verbalize.training.stacking import LabelRidges, Stack, combine_inputs, fit_stack, select_stacking_folds

_FALLBACK_LOGIT = -12.0
"""The objective ignores this logit. It is low so that the fallback class is no other class's rival."""
_THRESHOLD_ITERATION_COUNT = 8
_MIN_GAIN, _MIN_RIVAL_WEIGHT = 0.1, -0.9


class MultiLabelTrainer:
    """Self-trains each class without labels, then stacks that with the words in the text and ridges on the labels."""

    def __init__(
        self,
        scorers: Sequence[Scorer],
        features: Features,
        stated_priors: Sequence[float | None],
        hyperparameters: Hyperparameters = DEFAULT_HYPERPARAMETERS,
        space: FeatureSpace | None = None,
        fallback_index: int | None = None,
    ) -> None:
        self._settings, self._hyperparameters = hyperparameters.multi_label, hyperparameters
        class_count = len(stated_priors)
        self._centering = (class_count - 1) / (class_count - 1 + self._settings.centering_class_count)
        self._rows = ScoredRows(scorers, features, hyperparameters, space, self._centering)
        self.space, self._stated_priors = self._rows.space, stated_priors
        self._is_named = torch.arange(class_count) != (-1 if fallback_index is None else fallback_index)

    def fit_head(
        self,
        labels: Mapping[int, Label],
        folds: Sequence[list[int]] = (),
        *,
        actively_sampled: Collection[int] = (),
        progress: Progress = ignore_progress,
    ) -> HeadFit:
        """See `Trainer.fit_head`. No fold needs self-training, so without `folds` the labels are split at once."""
        progress(Step("Learning", 0, 2))
        settings, fixed_scores = self._settings, center_scores(self._rows.fixed_scores, self._centering)
        scores = self._run_self_training(fixed_scores).apply_affine(settings.label_free_gain)
        fixed_gain = settings.fixed_gain
        term_fields: dict[str, Tensor] = {}
        scores = scores.apply_affine(1.0, self._fit_offsets(scores.values + fixed_gain * fixed_scores))
        fold_count, held_out = self._hyperparameters.fold_count, scores.values
        folds = folds or [sorted(labels)[start::fold_count] for start in range(min(fold_count, len(labels)))]
        progress(Step("Learning", 1, 2))
        rows, folds = select_stacking_folds(folds, self._hyperparameters.max_stacking_rows) if folds else ([], [])
        targets = torch.from_numpy(to_indicators([labels[row] for row in rows], len(self._is_named))).float()
        is_selected = torch.tensor([float(row in actively_sampled) for row in rows])[:, None]

        def fit_weights(inputs: list[Tensor], priors: list[WeightPrior]) -> Stack:
            """Rows that are no random sample get an intercept of their own, which prediction leaves out."""
            named_inputs = [tensor.expand_as(targets)[:, self._is_named] for tensor in (*inputs, is_selected)]
            priors = [*priors, settings.intercept_prior]
            stack = fit_stack(named_inputs, priors, targets[:, self._is_named], folds, is_multi_label=True)
            return Stack(stack.weights[:-1], stack.held_out_weights[:, :-1])

        if rows and self._hyperparameters.is_enabled("stacking"):
            # The fit never sees the part of a score above an ordinary word's, so it cannot cancel a raised weight.
            ordinary_scores = self._rows.fixed_scores[rows].clamp(max=self._hyperparameters.word_score)
            inputs = [scores.values[rows], center_scores(ordinary_scores, self._centering), torch.ones(1, 1)]
            priors = [settings.label_free_prior, (fixed_gain, fixed_gain / 2), settings.intercept_prior]
            label_free = combine_inputs(inputs, fit_weights(inputs, priors).weights).sigmoid()
            ridges = LabelRidges(self.space, rows, folds, targets, label_free, self._hyperparameters)
            inputs, priors = inputs + ridges.held_out, priors + [settings.ridge_prior] * len(ridges.held_out)
            stack = fit_weights(inputs, priors)
            if stack.weights[1] < settings.min_fixed_gain:
                stack = fit_weights(inputs, [priors[0], (settings.min_fixed_gain, 1e-3), *priors[2:]])
            correction, term_fields = ridges.combine_ridges(stack.weights[3:], len(self._rows.scorers))
            scores = scores.apply_affine(stack.weights[0], stack.weights[2]) + correction
            fixed_gain, held_out = float(stack.weights[1]), scores.values.clone()
            held_out[rows] = combine_inputs(inputs, stack.held_out_weights) - fixed_gain * inputs[1]

        logits = torch.where(self._is_named, held_out + fixed_gain * fixed_scores, _FALLBACK_LOGIT)
        inputs = [logits, find_rival_logits(logits), torch.ones(len(logits), 1)]
        priors = [settings.logit_prior, settings.rival_prior, settings.intercept_prior]
        gain, rival_gain, offset = fit_weights([tensor[rows] for tensor in inputs], priors).weights.tolist()
        gain = max(gain, _MIN_GAIN)
        rival_weight = max(rival_gain / gain, _MIN_RIVAL_WEIGHT)
        logits = gain * (logits + rival_weight * inputs[1]) + offset
        # The head applies rival_weight after the offset, which therefore counts 1 + rival_weight times.
        scores = scores.apply_affine(gain * self._is_named, offset / (1 + rival_weight))
        scores = scores.apply_affine(1.0, gain * _FALLBACK_LOGIT * ~self._is_named)
        if term_fields:
            term_fields["term_weight"] *= gain * self._is_named
        head = self._rows.build_head(scores, gain * fixed_gain, rival_weight=torch.tensor(rival_weight), **term_fields)
        probabilities = logits.sigmoid()
        progress(Step("Learning", 2, 2))
        thresholds = select_thresholds(probabilities, self._hyperparameters)
        return HeadFit(head, logits, probabilities.mean(0), gain * fixed_gain * fixed_scores, thresholds)

    def _run_self_training(self, fixed_scores: Tensor) -> LinearScores:
        """Return scores of about unit variance. Each round is a ridge fit of the soft pseudo-labels, class by class."""
        hyperparameters, settings, (row_count, class_count) = self._hyperparameters, self._settings, fixed_scores.shape
        bias_weight = hyperparameters.biased_scorer_weight
        weighted_scores = [
            _standardize(scores).apply_affine(bias_weight if scorer.has_class_bias else 1 - bias_weight)
            for scorer, scores in zip(self._rows.scorers, self._rows.scorer_scores, strict=True)
        ]
        scores = anchor = _standardize(reduce(add, weighted_scores))
        if not hyperparameters.can_self_train(row_count, class_count):
            return scores
        for index in range(round_count := min(settings.round_count, hyperparameters.round_count)):
            logits = settings.label_free_gain * scores.values + settings.fixed_gain * fixed_scores
            targets = (hyperparameters.target_sharpness * (logits + self._fit_offsets(logits))).sigmoid()
            targets, ridge = targets - targets.mean(0), self.space.ridge
            weights = ridge.solve_weights(targets) if index == round_count - 1 else torch.zeros_like(anchor.weights)
            fitted = LinearScores.from_features(
                ridge.predict_leave_one_out(targets), weights[-self.space.matrix.shape[1] :], len(self._rows.scorers)
            )
            scores = _standardize(fitted).apply_affine(1 - settings.anchor_weight)
            scores += anchor.apply_affine(settings.anchor_weight)
        return scores

    def _fit_offsets(self, logits: Tensor) -> Tensor:
        """Return offsets (classes,) that make logits positive in each stated share, or else the expected one."""
        settings, class_count = self._settings, int(self._is_named.sum())
        share = min(
            settings.max_share, settings.labels_per_article * class_count ** (settings.class_count_exponent - 1)
        )
        offsets = torch.full((logits.shape[1],), -_find_upper_quantile(logits[:, self._is_named], share))
        for class_index, prior in enumerate(self._stated_priors):
            if prior:
                offsets[class_index] = -_find_upper_quantile(logits[:, class_index], prior)
        return offsets


def select_thresholds(probabilities: Tensor, hyperparameters: Hyperparameters) -> Tensor:
    """Return each class's threshold with the best expected F1, which is half that F1 (Lipton and others, 2014)."""
    thresholds = torch.full((probabilities.shape[1],), 0.5)
    for _ in range(_THRESHOLD_ITERATION_COUNT):
        is_predicted = probabilities >= thresholds
        half_f1 = (probabilities * is_predicted).sum(0) / (is_predicted.sum(0) + probabilities.sum(0)).clamp(min=1e-6)
        thresholds = half_f1.clamp(min=hyperparameters.multi_label.min_threshold)
    return thresholds.round(decimals=2)


def _standardize(scores: LinearScores) -> LinearScores:
    gains = 1 / scores.values.std(0, correction=0).clamp(min=1e-6)
    return scores.apply_affine(gains, -gains * scores.values.mean(0))


def _find_upper_quantile(values: Tensor, share: float) -> float:
    return float(values.flatten().kthvalue(max(1, round((1 - share) * values.numel()))).values)
