import threading

import pytest
import torch

from verbalize import VerbalizeError
from verbalize.encoding import devices
from verbalize.training.optimization import fix_seed

CPU = torch.device("cpu")
ABSENT_GPU = torch.device("cuda", 99)


@pytest.fixture(autouse=True)
def _reset_devices(monkeypatch):
    monkeypatch.delenv("VERBALIZE_DEVICE", raising=False)
    monkeypatch.setattr(devices, "_gpu_failed", threading.Event())
    clear_cache = devices._resolve_device.cache_clear
    clear_cache()
    yield
    clear_cache()


@pytest.mark.parametrize("name", ["gpu", str(ABSENT_GPU), "meta"])
def test_unusable_device_variable_raises_with_its_value(monkeypatch, name):
    monkeypatch.setenv("VERBALIZE_DEVICE", name)
    with pytest.raises(VerbalizeError, match=f"VERBALIZE_DEVICE is “{name}”"):
        devices.select_device()


def test_gpu_that_fails_at_start_falls_back_with_warning(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: ABSENT_GPU)
    with pytest.warns(UserWarning, match="“cuda:99” failed .* the CPU is used"):
        assert devices.select_device() == CPU


def test_operation_is_repeated_on_cpu_after_gpu_error(monkeypatch):
    def run_operation():
        if devices.select_device() != CPU:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return "result"

    monkeypatch.setattr(devices, "_resolve_device", lambda name: ABSENT_GPU)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        devices.run_with_cpu_fallback(lambda: torch.ones(2, 3) @ torch.ones(2, 3))
    assert devices.select_device() == ABSENT_GPU
    with pytest.warns(UserWarning, match="out of memory"):
        assert devices.run_with_cpu_fallback(run_operation) == "result"


def test_seeding_on_cpu_does_not_initialise_gpu(monkeypatch):
    def raise_driver_error(*arguments):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setenv("VERBALIZE_DEVICE", "cpu")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_rng_state", raise_driver_error)
    state = torch.get_rng_state()
    with fix_seed(3):
        assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(3))
    assert torch.equal(torch.get_rng_state(), state)
