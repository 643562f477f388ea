"""bfloat16 autocast, which is about twice as fast on hardware that has it.

By default it is used only in training, and predictions are computed in float32.
"""

import os
from contextlib import AbstractContextManager
from typing import Any

import torch

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.encoding.vocabulary import Vocabulary

_PRECISIONS = ("mixed", "full", "half")
_PROBE_TEXT = "The council met on Monday, voted 7 to 2 for the new bridge, and put off the budget until spring."
_MAX_RELATIVE_ERROR = 0.08


def should_use_bfloat16(*, learning: bool) -> bool:
    precision = os.environ.get("VERBALIZE_PRECISION") or "mixed"
    if precision not in _PRECISIONS:
        raise VerbalizeError(f"VERBALIZE_PRECISION is “{precision}”. Set it to one of {format_names(_PRECISIONS)}.")
    return precision == "half" or (precision == "mixed" and learning)


def enable_autocast(device: torch.device, *, use_bfloat16: bool) -> AbstractContextManager[Any]:
    return torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16, cache_enabled=False)


def supports_bfloat16(network: Any, vocabulary: Vocabulary) -> bool:
    """Return whether the device has bfloat16 and ‖H₁₆ - H₃₂‖ < 0.08 ‖H₃₂ - mean(H₃₂)‖.

    H is the hidden states of a probe text, of shape (tokens, hidden_size), in each precision.
    """
    if not _has_bfloat16_hardware(network.device):
        return False
    ids = torch.tensor([vocabulary.add_special_tokens(vocabulary.encode(_PROBE_TEXT)[:32])])

    def compute_hidden_states(*, use_bfloat16: bool) -> torch.Tensor:
        with torch.no_grad(), enable_autocast(network.device, use_bfloat16=use_bfloat16):
            return network.base_model(input_ids=ids.to(network.device)).last_hidden_state[0].float()

    reference = compute_hidden_states(use_bfloat16=False)
    error = (compute_hidden_states(use_bfloat16=True) - reference).norm()
    return bool(error < _MAX_RELATIVE_ERROR * (reference - reference.mean(0)).norm())


def _has_bfloat16_hardware(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
