"""start.py, run on a stand-in project with the real pip and uv and a local package index; and the built wheel."""

import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
import trustme
import uv

from start import UV_VERSION

ROOT = Path(__file__).parents[1]
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "verbalize"
version = "1"
dynamic = ["dependencies", "optional-dependencies"]
"""
BACKEND = """
import shutil
from pathlib import Path

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    return Path(shutil.copy("verbalize-1-py3-none-any.whl", wheel_directory)).name
"""
MAIN = """
import sys, library
print(__spec__.name, "%d.%d" % sys.version_info[:2], library.VERSION, *sys.argv[1:])
sys.exit(3 if "fail" in sys.argv else 0)
"""

pytestmark = pytest.mark.skipif(os.name == "nt", reason="The stand-in executables are shell scripts.")


def write_wheel(directory, name, version, files, *, metadata="", tag="py3-none-any"):
    directory.mkdir(parents=True, exist_ok=True)
    dist_info = f"{name}-{version}.dist-info"
    files = files | {
        f"{dist_info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        f"{dist_info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    files[f"{dist_info}/RECORD"] = "".join(f"{member},,\n" for member in [*files, f"{dist_info}/RECORD"])
    with zipfile.ZipFile(directory / f"{name}-{version}-{tag}.whl", "w") as wheel:
        for member, content in files.items():
            info = zipfile.ZipInfo(member)
            info.external_attr = 0o100755 << 16
            wheel.writestr(info, content)


def write_executable(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    path.chmod(0o755)


class Checkout:
    """A tiny project beside a copy of start.py, isolated from the user's pip and uv settings."""

    def __init__(self, directory):
        self.root, self.wheels, self.bin = directory / "my checkout", directory / "wheels", directory / "bin"
        test_extra = "Provides-Extra: test\nRequires-Dist: pytest; extra == 'test'\n"
        write_wheel(self.root, "verbalize", "1", {"verbalize.py": MAIN}, metadata=test_extra)
        write_wheel(self.wheels, "pytest", "1", {"pytest.py": MAIN})
        for version in "12":
            # The sizes differ, because a .pyc file hides a replaced module of the same size and modification second.
            source = f"VERSION = {version}" + "\n" * int(version)
            write_wheel(self.wheels, "library", version, {"library.py": source})
        uv_script = f'#!/bin/sh\nexec "{uv.find_uv_bin()}" "$@"\n'
        write_wheel(self.wheels, "uv", UV_VERSION, {f"uv-{UV_VERSION}.data/scripts/uv": uv_script})
        write_executable(self.root / ".uv" / UV_VERSION / "bin" / "uv", uv_script)
        write_executable(self.bin / "chromium", "#!/bin/sh\n")
        self.python = Path(sys.executable).resolve()
        (self.bin / "python3").symlink_to(self.python)
        for name in ("start.py", ".python-version"):
            shutil.copy(ROOT / name, self.root)
        self.write("pyproject.toml", PYPROJECT)
        self.write("backend.py", BACKEND)
        self.write("requirements.txt", "library==1")
        self.write("uv.toml", f'no-index = true\nfind-links = ["{self.wheels}"]')
        self.environment = {
            "HOME": str(directory),
            "PATH": str(self.bin),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(self.wheels),
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_HTTP_RETRIES": "0",
        }

    def write(self, name, content):
        (self.root / name).write_text(content)

    def run_start(self, *arguments):
        command = [self.python, self.root / "start.py", *arguments]
        options = {"capture_output": True, "text": True, "start_new_session": True, "timeout": 300}
        return subprocess.run(command, cwd=self.bin, env=self.environment, **options)

    def get_failure_cause(self):
        result = self.run_start()
        assert result.returncode == 1
        return result.stderr.rpartition("The installation failed: ")[2]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_first_start_states_the_size_and_installs_and_later_starts_only_run(checkout):
    shutil.rmtree(checkout.root / ".uv")
    first = checkout.run_start("predict", "a b")
    assert (first.returncode, first.stdout) == (0, "verbalize 3.14 1 predict a b\n"), first.stderr
    assert "downloads about" in first.stderr.splitlines()[0]
    second = checkout.run_start("fail")
    assert (second.returncode, second.stderr) == (3, "")


def test_test_command_installs_the_test_extra_which_also_serves_the_app(checkout):
    assert checkout.run_start("test", "-q").stdout == "pytest 3.14 1 -q\n"
    assert checkout.run_start().stderr == ""


def test_changed_requirements_are_installed_also_when_reverted(checkout):
    for version in "121":
        checkout.write("requirements.txt", f"library=={version}")
        assert checkout.run_start().stdout == f"verbalize 3.14 {version}\n"


@pytest.mark.parametrize("other_python", ["#!/bin/sh\necho 3.11 True", "#!/bin/sh\necho 3.14 False", "#!/missing"])
def test_venv_of_another_python_is_replaced(checkout, other_python):
    checkout.run_start()
    (python := checkout.root / ".venv" / "bin" / "python").unlink()
    write_executable(python, other_python)
    checkout.write(".venv/stale", "")
    assert checkout.run_start().stdout == "verbalize 3.14 1\n"
    assert not (checkout.root / ".venv" / "stale").exists()


def test_interrupted_installation_resumes(checkout):
    checkout.write("backend.py", f"import os\nos.killpg(0, {signal.SIGKILL.value})")
    assert checkout.run_start().returncode == -signal.SIGKILL
    checkout.write("backend.py", BACKEND)
    assert checkout.run_start().stdout == "verbalize 3.14 1\n"


def test_missing_python_is_requested_from_the_download_mirror(checkout, tmp_path):
    (checkout.bin / "python3").unlink()
    del checkout.environment["UV_PYTHON_DOWNLOADS"]
    checkout.environment["UV_PYTHON_INSTALL_MIRROR"] = (tmp_path / "empty-mirror").as_uri()
    assert re.search(r"empty-mirror/\d+/cpython-3\.14\.", checkout.run_start().stderr)


def test_refused_connection_is_named(checkout):
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        checkout.write("uv.toml", f'index-url = "http://127.0.0.1:{closed_socket.getsockname()[1]}"')
        assert checkout.get_failure_cause().startswith("there is no connection")


def test_untrusted_certificate_is_named(checkout):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        checkout.write("uv.toml", f'index-url = "https://127.0.0.1:{server.server_port}"')
        try:
            assert checkout.get_failure_cause().startswith("a TLS certificate is not trusted")
        finally:
            server.shutdown()


def test_full_disk_is_named(checkout):
    checkout.write("backend.py", "import errno, os\nraise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))")
    assert checkout.get_failure_cause().startswith("the disk is full")


@pytest.mark.parametrize("distribution", ["source", "other platform"])
def test_missing_wheel_is_named_and_nothing_is_compiled(checkout, distribution):
    if distribution == "source":
        (checkout.wheels / "native-1.tar.gz").touch()
    else:
        write_wheel(checkout.wheels, "native", "1", {}, tag="py3-none-win_arm64")
    checkout.write("requirements.txt", "native==1")
    assert "has no wheel" in checkout.get_failure_cause()


def test_python_without_pip_uses_the_system_uv_or_names_the_remedy(checkout, tmp_path):
    subprocess.run([checkout.python, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    checkout.python = tmp_path / "bare" / "bin" / "python"
    (checkout.root / ".uv" / UV_VERSION / "bin" / "uv").rename(tmp_path / "uv")
    shutil.rmtree(checkout.root / ".uv")
    # Debian's venv module fails like this until python3-venv is installed.
    (tmp_path / "venv.py").write_text("raise SystemExit('Not created because ensurepip is not\\navailable.')")
    checkout.environment["PYTHONPATH"] = str(tmp_path)
    assert "apt install python3-pip" in checkout.get_failure_cause()
    (tmp_path / "uv").rename(checkout.bin / "uv")
    assert checkout.run_start().stdout == "verbalize 3.14 1\n"


def test_built_wheel_contains_the_app_and_the_command(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        members = {name for name in wheel.namelist() if ".dist-info/" not in name}
        distribution = PathDistribution(next(zipfile.Path(wheel).glob("*.dist-info/")))
        assert callable(distribution.entry_points["verbalize"].load())
    app_files = [ROOT / "app.py", ROOT / ".streamlit" / "config.toml", *ROOT.glob("pages/**/*.py")]
    package_files = [*ROOT.glob("verbalize/**/*.py"), *ROOT.glob("verbalize/examples/*.csv")]
    expected = {f"verbalize/_app/{path.relative_to(ROOT).as_posix()}" for path in app_files}
    expected |= {path.relative_to(ROOT).as_posix() for path in package_files}
    assert expected <= members
    assert all(name.startswith("verbalize/") for name in members)
