"""Saving and loading predictors, as a zip file or as the directory that it extracts to."""

import threading
from functools import lru_cache
from pathlib import Path

from verbalize.common.errors import VerbalizeError
from verbalize.common.files import write_atomically, write_bytes_atomically
from verbalize.common.paths import create_temporary_directory
from verbalize.common.serialization import write_record
from verbalize.inference.archive import extract_archive, make_corruption_error, require_self_contained, stream_zip
from verbalize.inference.manifest import Manifest, read_manifest
from verbalize.inference.model_card import render_model_card
from verbalize.inference.predictor import Predictor
from verbalize.inference.reference_profile import load_profile, save_profile

_load_lock = threading.Lock()


def save_predictor(predictor: Predictor, path: str | Path) -> None:
    """Write one self-contained zip file, atomically."""
    with (
        create_temporary_directory() as directory,
        write_atomically(Path(path)) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        save_directory(predictor, Path(directory))
        file.writelines(stream_zip(Path(directory)))


def save_directory(predictor: Predictor, directory: Path) -> None:
    """Write the members of the classifier file into an existing directory."""
    predictor.save_state(directory)
    if predictor.profile:
        save_profile(predictor.profile, directory)
    write_metadata(directory, predictor.manifest)


def write_metadata(directory: Path, manifest: Manifest) -> None:
    """Write classifier.json and the model card. The weights in `directory` may be in either format."""
    write_bytes_atomically(directory / "README.md", render_model_card(manifest).encode())
    write_record(directory / "classifier.json", manifest)


def load_predictor(path: str | Path, name: str | None = None) -> Predictor:
    """Load a full or student classifier from a zip file or an extracted directory, without network access.

    Messages call it `name`, by default the name of `path`.
    """
    path = _require_existing_path(Path(path))
    temporary_directory = None if path.is_dir() else create_temporary_directory()
    directory = Path(temporary_directory.name) if temporary_directory else path
    if temporary_directory:
        extract_archive(path, directory)
    path = Path(name or path)
    try:
        manifest = read_manifest(directory, path.name)
        require_self_contained(directory, path)
        predictor = _load_state(manifest, directory)
        predictor.profile = load_profile(directory, len(manifest.classes))
    except VerbalizeError:
        raise
    except Exception as error:  # safetensors, tokenizers and ONNX Runtime share no exception type.
        raise make_corruption_error(path) from error
    predictor.temporary_directory = temporary_directory
    return predictor


def load_cached(path: Path, expected_fingerprint: str | None = None) -> Predictor:
    """Return the version of the classifier that has `expected_fingerprint`, by default the one now at `path`.

    Raises VerbalizeError if that version is no longer on disk or in memory.
    """
    with _load_lock:
        return _load_version(path, expected_fingerprint or get_fingerprint(path))


def get_fingerprint(path: Path) -> str:
    """Return a string that changes when the classifier at `path` is replaced or its manifest is rewritten."""
    status = _require_existing_path(path / "classifier.json" if path.is_dir() else path).stat()
    return f"{path} {status.st_size} {status.st_mtime_ns}"


@lru_cache(maxsize=2)
def _load_version(path: Path, fingerprint: str) -> Predictor:
    predictor = load_predictor(path)
    # Checked after loading, which also detects a replacement during it.
    if get_fingerprint(path) != fingerprint:
        raise VerbalizeError(f"The classifier “{path}” changed while it was in use. Start again.")
    return predictor


def _require_existing_path(path: Path) -> Path:
    if not path.exists():
        raise VerbalizeError(f"There is no classifier file “{path}”. Check the path.")
    return path


def _load_state(manifest: Manifest, directory: Path) -> Predictor:
    # Deferred imports: loading a student must not import torch.
    if manifest.student:
        from verbalize.inference.compact import StudentPredictor

        return StudentPredictor.load_state(manifest, directory)
    from verbalize.inference.full import FullPredictor

    return FullPredictor.load_state(manifest, directory)
