"""Locating a model's files: in a directory, in the local Hugging Face cache, or by download."""

import hashlib
import io
import re
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

from huggingface_hub import constants, hf_hub_download, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import GatedRepoError, HFValidationError
from tqdm import tqdm

from verbalize.common.errors import VerbalizeError
from verbalize.common.paths import get_home_directory, get_home_subdirectory, is_shared
from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.encoding.model_files import MODULE_DIRECTORIES, has_module_files

ADAPTED = "adapted:"
_SUPPORT_PATTERNS = ("*.json", "*.txt", "*.model")
_WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")
_MAX_TIMEOUT_SECONDS = 86_400
"""The hub's HTTP client raises OverflowError above 2³¹ ms, which HF_HUB_ETAG_TIMEOUT may be set to for "no limit"."""


def list_adapted_models() -> dict[str, Path]:
    """Return the directories of the workspace's adapted models, by model name."""
    return {ADAPTED + directory.name: directory for directory in sorted(get_home_subdirectory("models").glob("[!.]*"))}


def get_adapted_directory(name: str) -> Path:
    if not re.fullmatch(r"\w[\w -]{0,60}", name):
        raise VerbalizeError(
            f"“{name[:70]}” cannot name an adapted model. Use up to 60 letters, digits, spaces and hyphens."
        )
    return get_home_subdirectory("models") / name


def find_local_directory(model: str) -> Path | None:
    """Return the model's directory, or None if any of its files must be downloaded."""
    if model.startswith(ADAPTED):
        if model not in list_adapted_models():
            raise VerbalizeError(f"The model “{model}” is not on this machine. Adapt it again, or choose another.")
        return list_adapted_models()[model]
    if not is_shared() and (directory := Path(model).expanduser()).is_dir():
        return directory.absolute()
    try:
        config_path = try_to_load_from_cache(model, "config.json")
    except HFValidationError as error:
        raise VerbalizeError(
            f"“{model}” is neither a directory nor a model name such as FacebookAI/roberta-base. Check its spelling."
        ) from error
    if not isinstance(config_path, str) or _get_marker_path(model).exists():
        return None
    directory = Path(config_path).parent
    has_weights = any(any(directory.glob(pattern)) for pattern in _WEIGHT_PATTERNS)
    return directory if has_weights and has_module_files(directory, model) else None


def fetch_model_directory(model: str, progress: Progress = ignore_progress) -> Path:
    """Return the model's directory, after downloading the files that are missing."""
    if directory := find_local_directory(model):
        return directory
    try:
        return _download_model(model, progress)
    except VerbalizeError:
        raise
    except Exception as error:  # The hub's client raises from three unrelated exception hierarchies.
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            raise VerbalizeError(
                f"The model “{model}” is gated. Accept its terms on its Hugging Face page, then sign in with "
                "`hf auth login` or set HF_TOKEN. Or choose another model."
            ) from error
        raise VerbalizeError(
            f"The model “{model}” could not be downloaded ({type(error).__name__}). Check its name on Hugging Face, "
            "your connection and your free disk space, or give a directory that holds the model."
        ) from error


def get_revision(directory: Path) -> str:
    """Return an id that changes whenever the model's files do."""
    if directory.parent.name == "snapshots":
        return directory.name
    paths = [*directory.iterdir(), *directory.glob(f"{MODULE_DIRECTORIES}/*")]
    files = sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
    return hashlib.sha256(repr((str(directory), files)).encode()).hexdigest()[:40]


def get_public_name(model: str) -> str:
    """Return the model's name without a local path, for classifier files that are shared."""
    directory = Path(model).expanduser()
    return directory.absolute().name if directory.is_dir() else model


def _get_marker_path(model: str) -> Path:
    """Return the path of a file that exists while the model's download is incomplete."""
    return get_home_directory() / f"downloading-{model.replace('/', '--')}"


def select_model_files(file_names: list[str]) -> list[str]:
    """Return the support files and one format of weights, from the root and from each module directory."""
    paths = list(map(PurePosixPath, file_names))
    selected = []
    for directory in dict.fromkeys(path.parent for path in paths):
        if len(directory.parts) <= 1 and (not directory.name or fnmatch(directory.name, MODULE_DIRECTORIES)):
            files = [path for path in paths if path.parent == directory]
            weight_patterns = [pattern for pattern in _WEIGHT_PATTERNS if any(file.match(pattern) for file in files)]
            selected += [
                str(file) for file in files if any(map(file.match, (*_SUPPORT_PATTERNS, *weight_patterns[:1])))
            ]
    return selected


def _download_model(model: str, progress: Progress) -> Path:
    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    done_bytes = total_bytes = 0

    class DownloadProgress(tqdm):
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **options | {"file": io.StringIO(), "disable": False})

        def update(self, n: float | None = 1) -> None:
            nonlocal done_bytes
            done_bytes += int(n or 0)
            if total_bytes:
                stage = f"Downloading {model} ({total_bytes / 1e6:,.0f} MB, once only)"
                progress(Step(stage, min(done_bytes, total_bytes), total_bytes))

    patterns = [*_SUPPORT_PATTERNS, *_WEIGHT_PATTERNS, *(f"{MODULE_DIRECTORIES}/{name}" for name in _WEIGHT_PATTERNS)]
    files = snapshot_download(model, allow_patterns=patterns, dry_run=True, tqdm_class=DownloadProgress)
    file_names = select_model_files([file.filename for file in files])
    if not any(fnmatch(name, pattern) for name in file_names for pattern in _WEIGHT_PATTERNS):
        raise VerbalizeError(f"“{model}” has no PyTorch weights. Choose a model such as FacebookAI/roberta-base.")
    done_bytes = 0
    total_bytes = sum(file.file_size or 0 for file in files if file.will_download and file.filename in file_names)
    _get_marker_path(model).touch()
    paths = [Path(hf_hub_download(model, name, tqdm_class=DownloadProgress)) for name in file_names]
    _get_marker_path(model).unlink(missing_ok=True)
    return min(paths, key=lambda path: len(path.parts)).parent
