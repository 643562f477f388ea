"""Install Verbalize into .venv, unless it is there already, and run it.

python3 start.py [COMMAND ...]    the app, or another command of `verbalize`
python3 start.py test [OPTION ...]    the tests

This script runs on Python 3.9 or later. uv finds or downloads the Python that .python-version names.
"""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).absolute().parent
VENV_DIRECTORY = ROOT / ".venv"
VENV_PYTHON_PATH = "Scripts/python.exe" if os.name == "nt" else "bin/python"
PYTHON = VENV_DIRECTORY / VENV_PYTHON_PATH
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
UV_VERSION = "0.14.1"
# PyTorch's Linux wheels include CUDA.
DOWNLOAD_SIZE, DISK_SIZE = ("3.5 GB", "7 GB") if sys.platform == "linux" else ("0.4 GB", "2 GB")

# Patterns in the output of pip and uv. The first match wins: a certificate error also reports a failed connection.
FAILURE_CAUSES = {
    "no space left|not enough space|quota exceeded": f"the disk is full. Verbalize needs about {DISK_SIZE}.",
    "certificate": "a TLS certificate is not trusted. Behind a proxy, set SSL_CERT_FILE and PIP_CERT to its CA file.",
    "failed to (fetch|download)|connection|timed out": "there is no connection. Check your network and HTTPS_PROXY.",
    "no (usable )?wheels|no binary distribution|no matching distribution": (
        "a library, named above, has no wheel (prebuilt package) for this operating system and processor."
    ),
    "ensurepip": "this Python has no pip. Install pip (on Debian or Ubuntu: sudo apt install python3-pip) or uv.",
}


class InstallationError(Exception):
    """An installation step failed. The message gives the cause."""


def run_step(*command: str | Path) -> None:
    """Run `command` and show its output. If it fails, raise InstallationError with the cause found in the output."""
    # uv ignores the system's certificates by default, and times out after 30 seconds.
    environment = {"UV_SYSTEM_CERTS": "1", "UV_HTTP_TIMEOUT": "180", **os.environ}
    output = b""
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        for line in process.stdout or ():
            sys.stderr.buffer.write(line)
            sys.stderr.flush()
            output += line
    if process.returncode:
        text = " ".join(output.decode(errors="replace").lower().split())
        causes = (cause for pattern, cause in FAILURE_CAUSES.items() if re.search(pattern, text))
        raise InstallationError(next(causes, f"{Path(command[0]).name} reported the error above."))


def install_uv() -> Path:
    """Return the path of uv, after installing it into .uv if needed."""
    directory = ROOT / ".uv" / UV_VERSION
    if not directory.exists():
        pip_python = Path(sys.executable)
        if not importlib.util.find_spec("pip"):
            if system_uv := shutil.which("uv"):
                return Path(system_uv)
            run_step(sys.executable, "-m", "venv", "--clear", directory.with_name("pip"))
            pip_python = directory.with_name("pip") / VENV_PYTHON_PATH
        temporary_directory = directory.with_name("partial")
        options = ["--upgrade", "--no-user", "--only-binary=:all:", f"--target={temporary_directory}"]
        run_step(pip_python, "-m", "pip", "install", *options, f"uv=={UV_VERSION}")
        temporary_directory.rename(directory)
    return directory / "bin" / "uv"


def has_expected_python() -> bool:
    """Whether the interpreter in .venv runs, and is PYTHON_VERSION with the GIL, which the wheels require."""
    program = "import sysconfig; print(sysconfig.get_python_version(), not sysconfig.get_config_var('Py_GIL_DISABLED'))"
    try:
        result = subprocess.run([PYTHON, "-I", "-c", program], capture_output=True, text=True)
    except OSError:
        return False
    return result.stdout.split() == [PYTHON_VERSION, "True"]


def create_venv(uv: Path) -> None:
    # "+gil" excludes free-threaded builds, but uv never downloads a Python for such a request.
    request = f"{PYTHON_VERSION}+gil"
    is_installed = subprocess.run([uv, "python", "find", "--system", request], capture_output=True).returncode == 0
    options = [f"--python={request}"] if is_installed else [f"--python={PYTHON_VERSION}", "--managed-python"]
    run_step(uv, "venv", "--clear", "--force", *options, VENV_DIRECTORY)


def install_environment(*, for_tests: bool) -> None:
    """Bring .venv up to date. Markers are written last, so an interrupted installation resumes from uv's cache."""
    inputs = [bytes(ROOT), (ROOT / "requirements.txt").read_bytes(), (ROOT / "pyproject.toml").read_bytes()]
    digest = hashlib.sha256(b"".join(inputs)).hexdigest()[:12]
    markers = [VENV_DIRECTORY / f"installed-{digest}{suffix}" for suffix in (["", "-test"] if for_tests else [""])]
    is_reusable = has_expected_python()
    if is_reusable and markers[-1].exists():
        return
    print(
        f"Installing Verbalize for Python {PYTHON_VERSION}. The first time, this downloads about {DOWNLOAD_SIZE} "
        f"and takes about {DISK_SIZE} of disk space. If it is interrupted, the same command resumes it.",
        file=sys.stderr,
    )
    uv = install_uv()
    if not is_reusable:
        create_venv(uv)
    for marker in VENV_DIRECTORY.glob("installed-*"):
        marker.unlink()
    package = ".[test]" if for_tests else "."
    options = [f"--python={PYTHON}", "--only-binary=:all:", "--no-binary=verbalize", "--compile-bytecode"]
    run_step(uv, "pip", "install", *options, "-r", "requirements.txt", "-e", package)
    if for_tests and not (shutil.which("chromium") or shutil.which("chromium-browser")):
        run_step(PYTHON, "-m", "playwright", "install", "chromium")
    for marker in markers:
        marker.touch()


def main(arguments: list[str]) -> int:
    for_tests = arguments[:1] == ["test"]
    try:
        install_environment(for_tests=for_tests)
        if for_tests:
            return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
        return subprocess.call([PYTHON, "-m", "verbalize", *arguments])
    except (InstallationError, OSError) as error:
        sys.exit(f"The installation failed: {error}\nRun the same command again to resume it.")
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
