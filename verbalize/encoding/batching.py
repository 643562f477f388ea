"""Padding, attention masks, and grouping rows into batches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np
import torch
from torch import Tensor

_LENGTH_STEP = 16  # A smaller step pads rows less, but leaves more short batches to fill.
_MAX_CPU_PADDING = 96  # With more padding tokens, a second batch is faster.


def pad_rows(rows: Sequence[Sequence[int]], pad_value: int, min_length: int = 0) -> Tensor:
    """Return the rows as a tensor of shape (rows, max(min_length, longest row))."""
    padded = np.full((len(rows), max(min_length, *map(len, rows))), pad_value, np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return torch.from_numpy(padded)


def build_additive_mask(is_visible: Tensor) -> Tensor:
    """Map booleans (rows, queries, keys) to an attention bias (rows, 1, queries, keys): 0 if visible, else -inf."""
    return torch.where(is_visible, 0.0, torch.finfo(torch.float32).min)[:, None]


def batch_by_length(lengths: Sequence[int], device: torch.device) -> Iterator[list[int]]:
    """Yield batches of row indices in order of length, which minimises padding."""
    budget = _get_token_budget(device)
    max_padding = _MAX_CPU_PADDING if device.type == "cpu" else budget
    batch: list[int] = []
    token_count = 0
    for row in sorted(range(len(lengths)), key=lengths.__getitem__):
        padded_count = len(batch) * lengths[row]
        if batch and (padded_count + lengths[row] > budget or padded_count - token_count > max_padding):
            yield batch
            batch, token_count = [], 0
        batch.append(row)
        token_count += lengths[row]
    if batch:
        yield batch


def batch_by_fixed_shape(
    lengths: Sequence[int], device: torch.device, max_length: int, sequences_per_row: int = 1, *, is_small: bool = False
) -> Iterator[tuple[list[int], int]]:
    """Yield (row indices, padded length), such that a batch's shape depends only on the length of each of its rows.

    Kernels are chosen by shape, so a row is then rounded identically whichever rows share its batch. A short batch
    is filled by repeating its last row. Rows are padded by at least one token unless that passes `max_length`,
    because a batch without padding takes another attention kernel. `is_small` quarters a CPU's batches, for callers
    that have too few rows to fill them.
    """
    budget = _get_token_budget(device) // (4 if is_small and device.type == "cpu" else 1)
    buckets = defaultdict(list)
    for row, length in enumerate(lengths):
        padded_length = (length // _LENGTH_STEP + 1) * _LENGTH_STEP
        buckets[(padded_length, True) if padded_length <= max_length else (length, False)].append(row)
    for (padded_length, _), rows in sorted(buckets.items()):
        row_count = max(1, budget // (padded_length * sequences_per_row))
        for batch in batched(rows, row_count, strict=False):
            yield [*batch, *[batch[-1]] * (row_count - len(batch))], padded_length


def _get_token_budget(device: torch.device) -> int:
    return 1024 if device.type == "cpu" else 16384
