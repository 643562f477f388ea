"""Device selection, with a fallback from a failing GPU to the CPU."""

import os
import threading
import warnings
from collections.abc import Callable
from functools import cache
from weakref import WeakSet

import torch
from torch import nn

from verbalize.common.errors import VerbalizeError
from verbalize.encoding.errors import summarize_exception

_CPU = torch.device("cpu")
# cuBLAS, cuDNN and MPS raise a plain RuntimeError, which only its message identifies.
_GPU_ERROR_MARKERS = ("CUDA", "CUBLAS", "cuDNN", "CUDNN", "MPS", "NVML")
_gpu_failed = threading.Event()
_gpu_modules: WeakSet[nn.Module] = WeakSet()


def select_device() -> torch.device:
    """Return the device that VERBALIZE_DEVICE names, else a working GPU, else the CPU."""
    return _CPU if _gpu_failed.is_set() else _resolve_device(os.environ.get("VERBALIZE_DEVICE", ""))


def move_to_device[Module: nn.Module](module: Module) -> Module:
    """Move `module` to the selected device in place. It is moved back to the CPU if the GPU later fails."""
    if select_device() != _CPU:
        _gpu_modules.add(module)
    return run_with_cpu_fallback(lambda: module.to(select_device()))


def run_with_cpu_fallback[Result](operation: Callable[[], Result]) -> Result:
    """Run `operation`. If the GPU fails, warn, use the CPU for the rest of the process, and run it again."""
    device = select_device()
    try:
        return operation()
    except RuntimeError as error:
        is_gpu_error = isinstance(error, torch.OutOfMemoryError | torch.AcceleratorError) or any(
            marker in str(error) for marker in _GPU_ERROR_MARKERS
        )
        # After a nested fallback, the operation's own tensors may be on another device than the models.
        if device == _CPU or not (is_gpu_error or _gpu_failed.is_set()):
            raise
        cause = summarize_exception(error)
    _disable_gpu(device, cause)
    return operation()


def _disable_gpu(device: torch.device, cause: str) -> None:
    if not _gpu_failed.is_set():
        _gpu_failed.set()
        _warn_of_fallback(device, cause)
    try:
        for module in list(_gpu_modules):
            module.to(_CPU)
    except RuntimeError as error:
        raise VerbalizeError(
            f"The device “{device}” failed ({cause}), and its models cannot be copied back. "
            "Start Verbalize again with VERBALIZE_DEVICE=cpu."
        ) from error


@cache
def _resolve_device(name: str) -> torch.device:
    device = name or torch.accelerator.current_accelerator(check_available=True) or _CPU
    try:
        # A matrix product also fails on a GPU that this build of torch has no kernels for.
        probe = torch.ones(2, 2, device=device)
        (probe @ probe).sum().item()
    except (AssertionError, ImportError, RuntimeError) as error:
        if name:
            raise VerbalizeError(
                f"VERBALIZE_DEVICE is “{name}”, which cannot be used ({summarize_exception(error)}). "
                "Unset it, or set it to cpu, or to a GPU of this machine such as cuda, cuda:1 or mps."
            ) from error
        _warn_of_fallback(device, summarize_exception(error))
        return _CPU
    return probe.device


def _warn_of_fallback(device: torch.device | str, cause: str) -> None:
    warnings.warn(f"The device “{device}” failed ({cause}), so the CPU is used, which is slower.", stacklevel=2)
