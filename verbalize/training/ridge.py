"""Ridge regression in closed form, with one matrix inverse for any number of targets."""

from functools import cached_property

import torch
from torch import Tensor

from verbalize.scorers.head import multiply_narrow


def invert_gram(gram: Tensor, penalty: float) -> Tensor:
    """Return (gram + penalty * I)⁻¹. `gram` is modified."""
    gram.diagonal().add_(penalty)
    return torch.cholesky_inverse(torch.linalg.cholesky(gram))


class Ridge:
    """For `features` X of shape (rows, features) and targets Y of shape (rows, outputs), with no intercept.

    Inverts the smaller of X Xᵀ + λI and XᵀX + λI, so the cost is linear in the larger dimension.
    """

    def __init__(self, features: Tensor, penalty: float) -> None:
        self.features, self._penalty = features, penalty
        self._is_dual = features.shape[0] <= features.shape[1]
        self._inverse = invert_gram(features @ features.T if self._is_dual else features.T @ features, penalty)

    def solve_weights(self, targets: Tensor) -> Tensor:
        """Return W = (XᵀX + λI)⁻¹ XᵀY, of shape (features, outputs)."""
        if self._is_dual:
            return multiply_narrow(self.features.T, multiply_narrow(self._inverse, targets))
        return self._inverse @ (self.features.T @ targets)

    def compute_residuals(self, targets: Tensor) -> Tensor:
        """Return Y - XW."""
        if self._is_dual:
            return self._penalty * multiply_narrow(self._inverse, targets)
        return targets - self.features @ self.solve_weights(targets)

    def predict_leave_one_out(self, targets: Tensor) -> Tensor:
        """Return each row's prediction by a fit on the other rows: Y - residuals / (1 - leverage)."""
        return targets - self.compute_residuals(targets) / self._leverage_complement[:, None]

    @cached_property
    def _leverage_complement(self) -> Tensor:
        if self._is_dual:
            return self._penalty * self._inverse.diagonal()
        return 1 - ((self.features @ self._inverse) * self.features).sum(1)
