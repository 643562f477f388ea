"""Ridge regression of the full model's logits on one stage's inputs."""

from collections.abc import Callable

import torch
from torch import Tensor

from verbalize.inference.cascade import StageHead
from verbalize.inference.stage_inputs import StageInput
from verbalize.scorers.article_encoder import Features
from verbalize.training.ridge import Ridge

_RIDGE_PENALTY = 0.7
_TOKEN_SCALE, _STATIC_SCALE = 0.55, 0.7
"""Relative to a sentence embedding, after each block of features is scaled to unit variance."""


class StageRegression:
    """One matrix inverse for the final model and those of all folds. Of the rows of `inputs`, `fit_indices` train."""

    def __init__(self, inputs: StageInput, fit_indices: list[int]) -> None:
        self._inputs, self._fit_indices = inputs, fit_indices
        tokens = torch.from_numpy(inputs.tokens[fit_indices].toarray())
        blocks = [tokens, *(embeddings[fit_indices] for embeddings in inputs.embeddings)]
        block_scales = [_TOKEN_SCALE, _STATIC_SCALE, *[1.0] * (len(blocks) - 2)]
        self._scales = torch.cat(
            [
                torch.full((block.shape[1],), scale / max(1e-3, float(block.var(0).sum().sqrt())))
                for block, scale in zip(blocks, block_scales, strict=True)
            ]
        )
        features = torch.cat(blocks, 1)
        self._mean = features.mean(0)
        self._ridge = Ridge(features.sub_(self._mean).mul_(self._scales), _RIDGE_PENALTY)

    def fit_head(
        self, compute_logits: Callable[[Features], Tensor], targets: Tensor
    ) -> tuple[StageHead, Tensor, float]:
        """Fit a model's logits `targets` (fitted rows, classes).

        Return the head, its logits (rows, classes), each from a fit without that row, and their root mean square error.
        """
        known_logits, token_count = compute_logits(self._inputs.features), self._inputs.tokens.shape[1]
        residuals = targets - known_logits[self._fit_indices]
        mean = residuals.mean(0)
        weights = self._scales[:, None] * self._ridge.solve_weights(residuals - mean)
        head = StageHead(weights[:token_count], weights[token_count:], mean - self._mean @ weights)
        estimates = head.compute_residuals(self._inputs)
        estimates[self._fit_indices] = self._ridge.predict_leave_one_out(residuals - mean) + mean
        error = float((estimates[self._fit_indices] - residuals).square().mean().sqrt())
        return head, known_logits + estimates, max(1e-6, error)
