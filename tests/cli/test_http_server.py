import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import pandas as pd
import pytest

from tests import tiny_models
from tests.browser import find_free_port, is_healthy, wait_until
from verbalize.common import limits

CLASSIFIER_PATH = Path(__file__).parents[1] / "fixtures" / "format1" / "classifiers" / "minilm.zip"


@contextmanager
def run_api_server(**environment):
    port = find_free_port()
    command = [sys.executable, "-m", "verbalize", "serve-api", CLASSIFIER_PATH, f"--port={port}"]
    with subprocess.Popen(command, env=os.environ | environment) as server:
        try:
            wait_until(lambda: server.poll() is not None or is_healthy(f"http://127.0.0.1:{port}/health"))
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=120) as client:
                yield client
        finally:
            server.kill()


@pytest.fixture(scope="module")
def client():
    with run_api_server() as client:
        yield client


def test_concurrent_requests_get_the_commands_predictions(client, run_command, tmp_path):
    run_command("predict", CLASSIFIER_PATH, tiny_models.TEST, out=tmp_path / "answers.csv")
    expected = pd.read_csv(tmp_path / "answers.csv")
    with ThreadPoolExecutor(16) as executor:
        results = list(
            executor.map(lambda text: client.post("/predict", json={"texts": ["", text]}).json(), expected["text"])
        )
    for name in ("predicted", "confidence"):
        assert [result[name] for result in results] == [[None, value] for value in expected[name]]
    assert client.post("/predict", json={"texts": []}).json()["predicted"] == []


@pytest.mark.parametrize(
    ("request_options", "status", "cause"),
    [
        ({"json": {"text": "A bus."}}, 422, "body.texts"),
        ({"json": {"texts": ["A bus.", 3]}}, 422, "body.texts.1"),
        ({"json": {"texts": [{"date": "May", "author": "None"}]}}, 422, "texts: "),
        ({"json": {"texts": ["a"] * (limits.MAX_REQUEST_TEXTS + 1)}}, 422, "at most 1000"),
        ({"content": b'{"texts": [', "headers": {"content-type": "application/json"}}, 422, "JSON"),
        ({"content": b" " * (limits.MAX_REQUEST_BYTES + 1)}, 413, "10,485,760 bytes"),
        ({"content": iter([b" " * limits.MAX_REQUEST_BYTES, b" "])}, 413, "10,485,760 bytes"),
        ({"json": {"texts": []}, "headers": {"host": "example.org"}}, 400, "host"),
    ],
)
def test_an_invalid_request_names_its_cause(client, request_options, status, cause):
    response = client.post("/predict", **request_options)
    assert (response.status_code, cause in response.text) == (status, True), response.text


def test_the_openapi_page_loads_nothing_from_another_host(client, browser):
    page, urls = browser.new_page(), []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(str(client.base_url.join("docs")))
    page.get_by_text("/predict").first.wait_for()
    assert [url for url in urls if not url.startswith((str(client.base_url), "data:"))] == []


def test_a_token_is_required_beyond_loopback_and_checked_when_set(run_failing_command):
    assert "VERBALIZE_API_TOKEN" in run_failing_command("serve-api", CLASSIFIER_PATH, address="0.0.0.0")
    with run_api_server(VERBALIZE_API_TOKEN="only for this test") as client:
        headers = [{}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer only for this test"}]
        statuses = [
            client.post("/predict", json={"texts": ["A bus."]}, headers=header).status_code for header in headers
        ]
    assert statuses == [401, 401, 200]
