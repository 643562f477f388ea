"""Mapping a function over items, in this process or on a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from verbalize.common.errors import VerbalizeError

SCHEDULER_VARIABLE = "VERBALIZE_SCHEDULER"
CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 60
"""How long a cluster may have no worker: enough for one to start or restart."""


def get_scheduler_address() -> str | None:
    return os.environ.get(SCHEDULER_VARIABLE) or None


def map_tasks[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str | None = None
) -> Iterator[Result]:
    """Yield `function(item)` in order. At most two items per worker thread are read ahead, which bounds memory."""
    address = scheduler or get_scheduler_address()
    return _map_on_cluster(function, items, address) if address else map(function, items)


def _map_on_cluster[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], address: str
) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise VerbalizeError("A scheduler needs Dask. Install it with: pip install distributed") from error
    try:
        client = Client(address, set_as_default=False, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise VerbalizeError(f"No Dask scheduler responds at “{address}”. Start one, or check the address.") from error
    pending_futures: deque[Any] = deque()
    with client:
        try:
            for item in items:
                # A closure, because Dask would otherwise search the item for task keys.
                pending_futures.append(client.submit(lambda item=item: function(item), pure=False))
                while len(pending_futures) > 2 * max(1, sum(client.nthreads().values())):
                    yield _wait_for_result(pending_futures.popleft(), address)
            while pending_futures:
                yield _wait_for_result(pending_futures.popleft(), address)
        except KilledWorker as error:
            raise VerbalizeError("Several Dask workers died on the same task. Give them more memory.") from error
        except (CommClosedError, CancelledError) as error:
            raise VerbalizeError(
                f"The connection to the Dask scheduler at “{address}” was lost. Restart it, and try again."
            ) from error


def _wait_for_result(future: Any, address: str) -> Any:
    """Wait for as long as the task takes, provided that the cluster has a worker."""
    while not future.done():
        try:
            future.client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise VerbalizeError(
                f"The Dask scheduler at “{address}” has had no worker for {WORKER_TIMEOUT_SECONDS} seconds. "
                f"Start one with: dask worker {address}"
            ) from error
        with suppress(TimeoutError):
            future.exception(timeout=1)
    return future.result()
