"""Fine-tuning the top layers of a masked language model, with one forward pass through the frozen layers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import Progress, Step
from verbalize.encoding.encoders import MaskEncoder, group_by_template
from verbalize.encoding.packing import flatten_prompts
from verbalize.encoding.precision import enable_autocast
from verbalize.encoding.templates import Article
from verbalize.scorers.objective import Objective
from verbalize.training.calibration import compute_balanced_weights
from verbalize.training.hyperparameters import Hyperparameters
from verbalize.training.optimization import OptimizerConfig, fix_seed, run_optimizer
from verbalize.verbalizers.verbalizer import Verbalizer


@dataclass(frozen=True)
class FineTunedLayers:
    layers: nn.ModuleList
    verbalizer: Verbalizer
    offsets: Tensor
    """Shape (templates, classes)."""


class FineTuner:
    """Caches the input activations of the top layers, which every epoch and every fold starts from."""

    def __init__(
        self,
        encoder: MaskEncoder,
        articles: Sequence[Article],
        objective: Objective,
        learning_rate: float,
        hyperparameters: Hyperparameters,
        progress: Progress,
    ) -> None:
        self._encoder, self._model, self._use_bfloat16 = encoder, encoder.model, encoder.use_bfloat16
        self._learning_rate, self._hyperparameters, self._progress = learning_rate, hyperparameters, progress
        self._objective = objective
        self._layer_count = len(self._model.copy_top_layers(hyperparameters.tuned_layer_count))
        self._prompts = encoder.build_prompts(articles)
        self._activations: dict[int, list[Tensor]] = {}
        for rows in encoder.batch_prompts(self._prompts):
            progress(Step("Preparing to fine-tune", len(self._activations), len(articles)))
            sequences = flatten_prompts([self._prompts[row] for row in rows])
            with torch.no_grad(), self._enable_autocast():
                states, activations = self._model.compute_states_and_top_input(sequences, self._layer_count)
            unpadded = (
                padded[: len(sequence.ids)].clone() for padded, sequence in zip(activations, sequences, strict=True)
            )
            self._activations |= {row: [next(unpadded) for _ in self._prompts[row]] for row in rows}
        self._require_separable_layers(rows, states)

    def tune_layers(
        self,
        rows: Sequence[int],
        targets: Tensor,
        sampling_offsets: Tensor,
        verbalizer: Verbalizer,
        offsets: Tensor,
        seed: int,
        stage: str,
    ) -> FineTunedLayers:
        """Train the top layers, word weights and `offsets` on `targets`, probabilities of shape (rows, classes).

        `sampling_offsets`, of the same shape, are added to the scores in the loss alone.
        """
        device, hyperparameters = self._model.device, self._hyperparameters
        tuned = FineTunedLayers(
            self._model.copy_top_layers(self._layer_count).train(), verbalizer.to(device), offsets.clone().to(device)
        )

        def compute_loss(batch: list[int]) -> Tensor:
            scores = self._score_batch([rows[index] for index in batch], tuned)
            scores = scores + sampling_offsets[batch, None].to(device)
            return self._objective.compute_loss(scores, targets[batch, None].to(device))

        word_rate = hyperparameters.word_learning_rate
        parameter_groups: list[dict] = [
            {"params": list(tuned.layers.parameters())},
            {"params": [tuned.offsets], "lr": word_rate, "weight_decay": 0.0},
            {"params": list(verbalizer.parameters()), "lr": verbalizer.learning_rate or word_rate, "weight_decay": 0.0},
        ]
        schedule = OptimizerConfig(
            learning_rate=self._learning_rate,
            epoch_count=hyperparameters.get_epoch_count(len(rows)),
            batch_size=hyperparameters.fine_tuning_batch_size,
        )
        with fix_seed(seed):
            list(run_optimizer(parameter_groups, compute_loss, len(rows), schedule, self._progress, stage))
        tuned.layers.eval()
        return tuned

    def center_offsets(self, rows: Sequence[int], targets: Tensor, tuned: FineTunedLayers) -> FineTunedLayers:
        """Subtract the class-balanced mean scores. Otherwise a class with no labels would never be predicted."""
        row_weights = compute_balanced_weights(targets, self._hyperparameters)
        means = torch.tensordot(row_weights, self.score_rows(rows, tuned), dims=1)
        return replace(tuned, offsets=tuned.offsets - means.to(tuned.offsets.device))

    @torch.no_grad()
    def score_rows(self, rows: Sequence[int], tuned: FineTunedLayers) -> Tensor:
        """Return class scores of shape (rows, templates, classes)."""
        scores = torch.empty(len(rows), *tuned.offsets.shape)
        for batch in self._encoder.batch_prompts([self._prompts[row] for row in rows]):
            scores[batch] = self._score_batch([rows[index] for index in batch], tuned).cpu()
        return scores

    def _score_batch(self, rows: Sequence[int], tuned: FineTunedLayers) -> Tensor:
        return tuned.verbalizer(self._compute_states(rows, tuned.layers)) + tuned.offsets

    def _enable_autocast(self) -> AbstractContextManager[Any]:
        return enable_autocast(self._model.device, use_bfloat16=self._use_bfloat16)

    def _compute_states(self, rows: Sequence[int], layers: nn.ModuleList) -> Tensor:
        prompts = [self._prompts[row] for row in rows]
        activations = pad_sequence([tensor for row in rows for tensor in self._activations[row]], batch_first=True)
        with self._enable_autocast():
            states = self._model.compute_states_from_top(flatten_prompts(prompts), layers, activations)
        return group_by_template(states, prompts)

    def _require_separable_layers(self, rows: list[int], full_pass_states: Tensor) -> None:
        """Raise unless running the top layers on the cached activations reproduces the full forward pass."""
        expected = group_by_template(full_pass_states, [self._prompts[row] for row in rows])
        try:
            states = self._compute_states(rows, self._model.copy_top_layers(self._layer_count))
            is_separable = torch.allclose(states, expected, atol=1e-2)
        except IndexError, RuntimeError, TypeError:
            is_separable = False
        if not is_separable:
            raise VerbalizeError(
                f"The top {self._layer_count} layers of the model “{self._model.name}” cannot run separately from the "
                "others, which the finetune recipe requires. Use the quick or paper recipe."
            )
