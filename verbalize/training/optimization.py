"""The optimisation loop that fine-tuning, domain adaptation and distillation share."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import get_linear_schedule_with_warmup

from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import Progress, Step
from verbalize.encoding.devices import select_device

_MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True, kw_only=True)
class OptimizerConfig:
    learning_rate: float
    epoch_count: int
    batch_size: int
    weight_decay: float = 0.01
    warmup_ratio: float = 0.1

    def count_steps(self, row_count: int) -> int:
        return self.epoch_count * math.ceil(row_count / self.batch_size)


@contextmanager
def fix_seed(seed: int) -> Iterator[None]:
    """Seed shuffling and dropout, and restore the random state of the CPU and the selected device afterwards."""
    device = select_device()
    # By default fork_rng initialises every GPU, which raises if the driver is older than torch needs.
    with torch.random.fork_rng([] if device.type == "cpu" else [device.index or 0], device_type=device.type):
        torch.manual_seed(seed)
        yield


def run_optimizer(
    parameter_groups: Sequence[dict[str, Any]],
    compute_loss: Callable[[list[int]], Tensor],
    row_count: int,
    config: OptimizerConfig,
    progress: Progress,
    stage: str,
) -> Iterator[int]:
    """Run AdamW with warmup, linear decay and gradient clipping, and yield the index of each finished epoch.

    `compute_loss` receives the row indices of a shuffled batch.
    """
    step_count = config.count_steps(row_count)
    optimizer = torch.optim.AdamW(
        parameter_groups, lr=config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    scheduler = get_linear_schedule_with_warmup(optimizer, int(config.warmup_ratio * step_count), step_count)
    parameters = [parameter.requires_grad_() for group in optimizer.param_groups for parameter in group["params"]]
    step = 0
    for epoch in range(config.epoch_count):
        for batch in torch.randperm(row_count).split(config.batch_size):
            step += 1
            with torch.enable_grad():
                loss = compute_loss(batch.tolist())
            if not loss.isfinite():
                raise VerbalizeError(
                    f"The loss is {loss.item()} at step {step} of {step_count}. "
                    "Choose another model, or the recipe “quick”."
                )
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
            progress(Step(stage, step, step_count, loss.item()))
        yield epoch
    for parameter in parameters:
        parameter.requires_grad_(False)
