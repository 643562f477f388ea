"""Wall-clock time, throughput and peak memory. As a script, it measures the command in its arguments."""

import json
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import batched
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch


def measure_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median duration of `repeat_count` calls."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start)
    return median(durations)


def measure_throughput[Item](
    process_batch: Callable[[Sequence[Item]], object],
    items: Sequence[Item],
    max_count: int = 200,
    batch_size: int = 2048,
) -> float:
    """Return items per second, over the first `max_count` of `items`."""
    items = items[:max_count]
    return len(items) / measure_seconds(lambda: list(map(process_batch, batched(items, batch_size, strict=False))))


def run_in_new_process[Result](measure: Callable[[], Result]) -> Result:
    """Call `measure` with an empty VERBALIZE_HOME, in a process whose peak memory is its own."""
    with (
        TemporaryDirectory() as home_directory,
        patch.dict(os.environ, VERBALIZE_HOME=home_directory),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor,
    ):
        return executor.submit(measure).result()


def get_peak_bytes(scope: int = resource.RUSAGE_SELF) -> int:
    """Return the peak resident set size, which macOS reports in bytes and Linux in KiB."""
    return resource.getrusage(scope).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    seconds = measure_seconds(lambda: subprocess.run(sys.argv[1:], check=True))
    print(json.dumps({"seconds": seconds, "peak_mb": get_peak_bytes(resource.RUSAGE_CHILDREN) / 1e6}))
