"""The entry point of a job's process: wait in the queue, run the task, and record its progress."""

import sys
import time
import traceback
import warnings
from dataclasses import replace
from pathlib import Path

import psutil

from verbalize.common.errors import VerbalizeError, translate_errors
from verbalize.common.progress import Step
from verbalize.workspace.jobs import Job, JobStatus, get_launch_lock
from verbalize.workspace.processes import ProcessIdentity, wait_for_earlier_processes

_WRITE_INTERVAL_SECONDS = 0.4


class _StatusWriter:
    def __init__(self, job: Job) -> None:
        self._job, self._status = job, JobStatus("running")
        self._start_time = self._write_time = time.monotonic()
        self._stage_start = (self._start_time, 0)
        job.write_status(self._status)

    def __call__(self, step: Step) -> None:
        now, is_new_stage = time.monotonic(), step.stage != self._status.stage
        if is_new_stage:
            self._stage_start = (now, step.done)
        if step.loss is not None:
            self._status.losses.setdefault(step.stage, []).append(round(step.loss, 4))
        start_time, start_count = self._stage_start
        completed_count = step.done - start_count
        seconds_left = (now - start_time) * (step.total - step.done) / completed_count if completed_count > 0 else None
        self._status = replace(
            self._status, stage=step.stage, done=step.done, total=step.total, seconds_left=seconds_left
        )
        if is_new_stage or now - self._write_time > _WRITE_INTERVAL_SECONDS:
            self._write_status()

    def add_warning(self, message: Warning | str, category: type[Warning], filename: str, *_: object) -> None:
        print(f"{filename}: {message}", file=sys.stderr)
        # Libraries' warnings are for the log. Verbalize's own, such as a fallback to the CPU, are for the analyst.
        if category is UserWarning and Path(filename).is_relative_to(Path(__file__).parents[1]):
            self._status = replace(self._status, warnings=(*self._status.warnings, str(message)))

    def write_result(self, error: str = "") -> None:
        self._status = replace(self._status, state="failed" if error else "done", error=error)
        self._write_status()

    def _write_status(self) -> None:
        self._write_time = time.monotonic()
        self._job.write_status(replace(self._status, seconds=self._write_time - self._start_time))


def run_job(job: Job) -> None:
    # A lower priority keeps the pages responsive while the job uses every core.
    psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(10, psutil.Process().nice())))
    with get_launch_lock():  # The launcher has queued this process by the time that it releases the lock.
        job.write_status(JobStatus(stage="Waiting for another job to finish"))
    wait_for_earlier_processes(job.read_record(ProcessIdentity, "process").pid)
    status_writer = _StatusWriter(job)
    warnings.showwarning = status_writer.add_warning  # type: ignore[assignment]
    try:
        with translate_errors():
            from verbalize.workspace.tasks import TASKS  # Imported late, so that a queued job uses little memory.

            TASKS[job.kind](job, status_writer)
    except VerbalizeError as error:
        status_writer.write_result(str(error))
    except Exception as error:
        traceback.print_exc()
        status_writer.write_result(f"An unexpected {type(error).__name__} stopped the job. See its log.txt.")
    else:
        status_writer.write_result()


if __name__ == "__main__":
    run_job(Job(Path(sys.argv[1])))
