"""Downloads from a local server that imitates the Hugging Face Hub."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

COMMIT = "a" * 40
MODULES = [{"path": ""}, {"path": "1_Pooling"}, {"path": "2_Dense"}, {"path": "3_Normalize"}]
REQUIRED_FILES = {
    "config.json", "modules.json", "model.safetensors", "1_Pooling/config.json", "2_Dense/config.json",
    "2_Dense/pytorch_model.bin",
}  # fmt: skip
FILES = {name: name.encode() for name in (*REQUIRED_FILES, "pytorch_model.bin", "onnx/config.json", "custom.py")}
FILES["modules.json"] = json.dumps(MODULES).encode()
PROGRAM = "import sys; from verbalize.encoding.hub import fetch_model_directory as fetch; print(fetch(sys.argv[1]))"


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers = 200, {"X-Repo-Commit": COMMIT}
        if "/tree/" in self.path:
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in FILES.items()
            ]
            body = json.dumps(entries).encode()
        elif self.path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": "test/model", "sha": COMMIT, "siblings": siblings}).encode()
        elif self.path.startswith("/test/gated/"):
            status, headers, body = 401, {"X-Error-Code": "GatedRepo"}, b""
        else:
            body = FILES[self.path.split("/", 5)[5]]
        self.send_response(status)
        for name, value in (headers | {"ETag": hashlib.sha1(body).hexdigest(), "Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def fetch_model(tmp_path):
    """Fetch a model in a new process, because the hub's client reads its endpoint on import."""
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}
        environment |= {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        environment["HF_HUB_ETAG_TIMEOUT"] = "1500000000"  # Uncapped, it overflows the client's poll timeout.
        yield lambda name: subprocess.run(
            [sys.executable, "-c", PROGRAM, name], env=environment, capture_output=True, encoding="utf-8", check=False
        )
        server.shutdown()


def test_download_includes_module_directories_and_completes_older_snapshot(fetch_model):
    result = fetch_model("test/model")
    assert result.returncode == 0, result.stderr
    directory = Path(result.stdout.strip())
    assert {path.relative_to(directory).as_posix() for path in directory.rglob("*.*")} == REQUIRED_FILES
    (directory / "1_Pooling/config.json").unlink()
    (directory / "1_Pooling").rmdir()
    fetch_model("test/model")
    assert (directory / "1_Pooling/config.json").exists()


def test_gated_model_raises_with_remedy(fetch_model):
    assert "“test/gated” is gated. Accept its terms" in fetch_model("test/gated").stderr
