"""A Dask scheduler and workers on loopback."""

import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import verbalize
from tests import tiny_models
from verbalize import VerbalizeError
from verbalize.common import cluster

COMPACT_PATH = tiny_models.EXAMPLES.parents[1] / "tests" / "fixtures" / "format1" / "classifiers" / "static.zip"


@pytest.fixture
def address():
    """The address of a scheduler that has no worker."""
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=0, **options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as local_cluster:
        yield local_cluster.scheduler_address


def test_a_cluster_with_no_worker_times_out(address, monkeypatch):
    monkeypatch.setattr(cluster, "WORKER_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(VerbalizeError, match=f"dask worker {address}"):
        list(cluster.map_tasks(abs, [-1], address))


def test_an_address_with_no_scheduler_is_reported(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(VerbalizeError, match="No Dask scheduler responds"):
            list(cluster.map_tasks(abs, [-1], f"tcp://127.0.0.1:{unused.getsockname()[1]}"))


def test_a_cluster_gives_the_local_results_although_a_worker_is_killed(address, models, tmp_path, home):
    texts = tiny_models.read_texts()
    frame = pd.DataFrame({"text": [f"{texts[row % len(texts)]} {row}" for row in range(12_000)]})
    frame.to_csv(source := tmp_path / "in.csv", index=False)
    verbalize.classify_file(COMPACT_PATH, source, tmp_path / "local.csv")
    arguments = [sys.executable, "-m", "dask", "worker", address, "--nthreads", "1", "--no-nanny", "--no-dashboard"]
    arguments += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        workers = [stack.enter_context(subprocess.Popen(arguments)) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.kill)
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)

        def kill_one_worker(step):
            if step.done > 0:
                workers[0].kill()
                workers[0].wait()

        output_path = tmp_path / "remote.csv"
        verbalize.classify_file(COMPACT_PATH, source, output_path, scheduler=address, progress=kill_one_worker)
        assert workers[0].returncode is not None
        remote_table = verbalize.study("lists", tiny_models.LABELLED, scheduler=address, **models)
    assert output_path.read_bytes() == (tmp_path / "local.csv").read_bytes()
    shutil.rmtree(home / "cache")
    pd.testing.assert_frame_equal(remote_table, verbalize.study("lists", tiny_models.LABELLED, **models))
