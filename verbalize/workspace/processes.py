"""Identifying job processes, and running them one at a time in the order in which they were started."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from verbalize.common.paths import get_home_subdirectory
from verbalize.common.serialization import read_record, write_record

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class ProcessIdentity:
    """Process ids are reused, so each is stored with its process's start time."""

    pid: int
    start_time: float

    @classmethod
    def from_pid(cls, pid: int) -> ProcessIdentity:
        return cls(pid, _get_start_time(psutil.Process(pid)))

    def find_process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(_get_start_time(process) - self.start_time) < 1 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def enqueue_process(identity: ProcessIdentity) -> None:
    """Append a process to the workspace's queue. The caller holds the launch lock."""
    last_number = max((int(path.stem) for path in _list_queue_entries()), default=0)
    write_record(get_home_subdirectory("queue") / f"{last_number + 1}.json", identity)


def wait_for_earlier_processes(pid: int) -> None:
    """Block until every process queued before `pid` has exited."""
    for path in _list_queue_entries():
        with suppress(FileNotFoundError):
            identity = read_record(ProcessIdentity, path)
            if identity.pid == pid and identity.find_process():
                return
            while identity.find_process():
                time.sleep(_POLL_SECONDS)
            path.unlink()


def _list_queue_entries() -> list[Path]:
    return sorted(get_home_subdirectory("queue").glob("*.json"), key=lambda path: int(path.stem))


def _get_start_time(process: psutil.Process) -> float:
    # Linux derives the value from the boot time, which changes when the clock is set.
    return process.create_time() - (psutil.boot_time() if psutil.LINUX else 0)
