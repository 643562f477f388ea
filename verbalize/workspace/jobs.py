"""Background jobs. Each is a detached process whose state is a directory, so a page only polls files."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Literal

import pandas as pd
import psutil
from filelock import FileLock

from verbalize.common.files import write_bytes_atomically
from verbalize.common.paths import get_home_directory
from verbalize.common.serialization import read_record, write_record
from verbalize.workspace.processes import ProcessIdentity, enqueue_process

type JobState = Literal["queued", "running", "done", "failed", "cancelled", "interrupted"]

_DETACHED_FLAGS = getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)


@dataclass(frozen=True)
class JobStatus:
    state: JobState = "queued"
    stage: str = "Starting"
    done: int = 0
    total: int = 0
    seconds: float = 0
    seconds_left: float | None = None
    """Of the current stage."""
    losses: dict[str, list[float]] = field(default_factory=dict)
    error: str = ""
    warnings: tuple[str, ...] = ()

    @property
    def is_active(self) -> bool:
        return self.state in ("queued", "running")


def get_launch_lock() -> FileLock:
    """Return the lock that is held from a job's launch until its process is recorded."""
    return FileLock(get_home_directory() / "launch.lock")


@dataclass(frozen=True)
class Job:
    directory: Path

    @classmethod
    def create(cls, parent: Path, **inputs: object) -> Job:
        """Number a new job, store its inputs, and start it. Bytes are stored unchanged, and other values as JSON."""
        parent.mkdir(exist_ok=True)
        last_number = max((int(path.name) for path in parent.iterdir() if path.name.isdigit()), default=0)
        for number in count(last_number + 1):
            with suppress(FileExistsError):
                (parent / str(number)).mkdir()
                break
        job = cls(parent / str(number))
        for name, value in inputs.items():
            if isinstance(value, bytes):
                write_bytes_atomically(job.directory / name, value)
            else:
                job.write_record(name, value)
        job.start()
        return job

    @classmethod
    def list_in(cls, parent: Path) -> list[Job]:
        """Return the jobs under `parent`, newest first."""
        return sorted((cls(path.parent) for path in parent.glob("*/status.json")), key=lambda job: -job.number)

    @property
    def number(self) -> int:
        return int(self.directory.name)

    @property
    def kind(self) -> str:
        return self.directory.parent.name

    @property
    def project_directory(self) -> Path:
        return self.directory.parents[1]

    @property
    def created_at(self) -> float:
        # Unlike the request, which a migration rewrites, the status file is not modified once a job has ended.
        return (self.directory / "status.json").stat().st_mtime - self._read_status().seconds

    def read_record[Record](self, record_type: type[Record], name: str) -> Record:
        return read_record(record_type, self.directory / f"{name}.json")

    def find_record[Record](self, record_type: type[Record], name: str) -> Record | None:
        with suppress(FileNotFoundError):
            return self.read_record(record_type, name)
        return None

    def write_record(self, name: str, record: object) -> None:
        write_record(self.directory / f"{name}.json", record)

    def read_table(self) -> pd.DataFrame:
        return pd.read_json(self.directory / "table.json", orient="table")

    def write_table(self, table: pd.DataFrame) -> None:
        write_bytes_atomically(self.directory / "table.json", table.to_json(orient="table").encode())

    def get_status(self) -> JobStatus:
        status = self._read_status()
        if status.is_active and self.find_process() is None:
            with get_launch_lock():
                # The job may have started or finished since the first read.
                if self.find_process() is None and (status := self._read_status()).is_active:
                    return replace(status, state="interrupted")
        return status

    def is_done(self) -> bool:
        return self._read_status().state == "done"

    def write_status(self, status: JobStatus) -> None:
        self.write_record("status", status)

    def start(self) -> None:
        """Start or restart the job. The features that it had encoded are in the cache."""
        with get_launch_lock(), (self.directory / "log.txt").open("ab") as log:
            if self.find_process() is not None:
                return
            self.write_status(JobStatus())
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "verbalize.workspace.worker", str(self.directory)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | {"PYTHONPATH": _get_import_path()},
                start_new_session=True,
                creationflags=_DETACHED_FLAGS,
            )
            identity = ProcessIdentity.from_pid(process.pid)
            self.write_record("process", identity)
            enqueue_process(identity)
        threading.Thread(target=process.wait, daemon=True).start()

    def cancel(self) -> None:
        with suppress(psutil.NoSuchProcess):
            if process := self.find_process():
                for member in (*process.children(recursive=True), process):
                    member.kill()
        while self.find_process():
            time.sleep(0.01)
        if (status := self._read_status()).is_active:
            self.write_status(replace(status, state="cancelled"))

    def delete(self) -> None:
        self.cancel()
        (self.directory / "status.json").unlink(missing_ok=True)
        # The empty directory stays, so that the number is never reused.
        for path in self.directory.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def find_process(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, ValueError):
            return self.read_record(ProcessIdentity, "process").find_process()
        return None

    def _read_status(self) -> JobStatus:
        try:
            return self.read_record(JobStatus, "status")
        except FileNotFoundError, ValueError:
            return JobStatus("interrupted")


def _get_import_path() -> str:
    """Let the job import this copy of the package, even from a checkout that is not installed."""
    return os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
