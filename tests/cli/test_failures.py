"""Commands under system failures: a full disk, a killed process, and model downloads from a local mock hub."""

import hashlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest

from tests import tiny_models

COMPACT_PATH = Path(__file__).parents[1] / "fixtures" / "format1" / "classifiers" / "static.zip"
MODEL_NAME, COMMIT = "example/tiny", "1" * 40

PROGRAM = """
import json, os, signal, sys
sys.addaudithook(lambda event, arguments: {audit_hook})
from verbalize.cli.main import main
for arguments in json.loads(sys.argv[1]):
    print("exit status", main(arguments))
"""
EXIT_ON_CONNECTION = 'event in ("socket.connect", "socket.getaddrinfo", "socket.sendto") and os._exit(9)'
KILL_BEFORE_RENAME = (
    'event == "os.rename" and os.path.basename(arguments[1]).startswith("killed.") '
    "and signal.raise_signal(signal.SIGKILL)"
)


def run_in_subprocess(*commands, audit_hook="None", environment=None):
    """Run the commands in turn in one new process, so that torch is imported once."""
    arguments = [sys.executable, "-c", PROGRAM.format(audit_hook=audit_hook), json.dumps(commands, default=str)]
    process = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | (environment or {}))
    assert "Traceback" not in process.stderr, process.stderr
    return process


def list_exit_statuses(process):
    return [int(status) for status in re.findall(r"^exit status (\d+)", process.stdout, re.MULTILINE)]


@contextmanager
def limit_file_size():
    """Make writes fail beyond 100 kB, in this process and its children, as on a full disk."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, hard_limit))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft_limit, hard_limit))


@pytest.fixture
def train_arguments(models):
    model_options = ["--model", models["model"], "--sentence-model", models["sentence_model"]]
    return ["train", "--labelled", tiny_models.LABELLED, "--recipe", "quick", *model_options]


@pytest.fixture
def output_directory(tmp_path):
    (directory := tmp_path / "output").mkdir()
    return directory


def test_a_full_disk_keeps_the_previous_classifier(train_arguments, output_directory, home, run_failing_command):
    output_path = Path(shutil.copy(COMPACT_PATH, output_directory))
    with limit_file_size():
        message = run_failing_command(*train_arguments, out=output_path)
    assert "space" in message
    assert output_path.read_bytes() == COMPACT_PATH.read_bytes()
    assert list(output_directory.iterdir()) == [output_path]


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
def test_a_full_disk_during_predict_prints_no_traceback(tmp_path, output_directory, extension):
    shutil.unpack_archive(COMPACT_PATH, tmp_path / "classifier")
    incompressible = [hashlib.shake_128(bytes([row])).hexdigest(2000) for row in range(100)]
    pd.DataFrame({"text": "The night bus.", "notes": incompressible}).to_csv(tmp_path / "in.csv", index=False)
    output_path = output_directory / f"out.{extension}"
    arguments = ["predict", tmp_path / "classifier", tmp_path / "in.csv", "--out", output_path]
    with limit_file_size():
        process = run_in_subprocess(arguments)
    assert list_exit_statuses(process) == [1]
    assert "space" in process.stderr.splitlines()[-1]
    assert not output_path.exists()


@pytest.mark.parametrize(("command_name", "extension"), [("train", "zip"), ("predict", "csv")])
def test_the_next_run_removes_what_a_killed_command_left(
    train_arguments, output_directory, home, command_name, extension, run_command
):
    output_path = output_directory / f"killed.{extension}"
    arguments = train_arguments if command_name == "train" else ["predict", COMPACT_PATH, tiny_models.TEST]
    process = run_in_subprocess([*arguments, "--out", output_path], audit_hook=KILL_BEFORE_RENAME)
    assert process.returncode == -signal.SIGKILL
    abandoned_directories = [path.parent for path in home.glob("scratch/*/classifier.json")]
    assert abandoned_directories
    assert list(output_directory.rglob("*.part"))
    if command_name == "predict":  # A copy, because this process may have loaded COMPACT_PATH already.
        arguments[1] = shutil.copy(COMPACT_PATH, home)
    run_command(*arguments, out=output_path)
    assert list(output_directory.iterdir()) == [output_path]
    assert not any(directory.exists() for directory in abandoned_directories)


class HubHandler(BaseHTTPRequestHandler):
    """The parts of the Hugging Face Hub's HTTP API that a download uses, for one model. `failing_names` fail once."""

    def do_HEAD(self):
        self.send_headers()

    def do_GET(self):
        self.wfile.write(self.send_headers())

    def send_headers(self):
        path, files = urlsplit(self.path).path, self.server.files
        name, status = path.rpartition("/")[2], 200
        if path.startswith(f"/api/models/{MODEL_NAME}/tree/"):
            entries = [
                {"type": "file", "path": name, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}
                for name, content in files.items()
            ]
            body = json.dumps(entries).encode()
        elif path.startswith(f"/api/models/{MODEL_NAME}"):
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": MODEL_NAME, "sha": COMMIT, "siblings": siblings}).encode()
        elif self.command == "GET" and name in self.server.failing_names:
            self.server.failing_names.remove(name)
            body, status = b"", 400
        elif path.startswith(f"/{MODEL_NAME}/resolve/") and name in files:
            body = files[name]
        else:
            body, status = b"", 404
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tiny_model):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.files = {path.name: path.read_bytes() for path in Path(tiny_model()).iterdir()}
        server.failing_names = set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_downloaded_after_a_failure_and_then_used_with_no_connection(hub, train_arguments, tmp_path, home):
    environment = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(tmp_path / "hub"),
        "HF_HUB_CACHE": str(tmp_path / "hub" / "cache"),
        "HF_HUB_OFFLINE": "0",
        "NO_PROXY": "127.0.0.1",
    }
    hub.failing_names = {"tokenizer.json"}
    neighbours = ["neighbours", "bus", "--model", MODEL_NAME]
    process = run_in_subprocess(neighbours, neighbours, environment=environment)
    assert list_exit_statuses(process) == [1, 0]
    assert "could not be downloaded" in process.stderr
    assert f"Downloading {MODEL_NAME}" in process.stderr

    train = [*train_arguments, "--model", MODEL_NAME, "--out", tmp_path / "c.zip"]
    predict = ["predict", tmp_path / "c.zip", tiny_models.LABELLED, "--out", tmp_path / "out.csv"]
    process = run_in_subprocess(train, predict, audit_hook=EXIT_ON_CONNECTION, environment=environment)
    assert list_exit_statuses(process) == [0, 0]
    assert len(pd.read_csv(tmp_path / "out.csv")) == 32
