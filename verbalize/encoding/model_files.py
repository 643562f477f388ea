"""The JSON files of a model directory."""

import json
import re
from pathlib import Path
from typing import Any

from verbalize.common.defaults import MEAN_POOLED_MODELS

EXTERNAL_KEY = re.compile(r"auto_map|implementation|kernel(?!_size)|quantization|_files?$|transformers_weights")
"""Matches the settings with which Transformers would fetch code, or open a file outside the model directory."""
MODULES_FILE = "modules.json"
MODULE_DIRECTORIES = "[0-9]*_*"
"""The glob pattern of sentence-transformers' module directories, such as 1_Pooling."""


def read_json(path: Path, default: Any) -> Any:
    return json.loads(path.read_bytes()) if path.is_file() else default


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=2), encoding="utf-8")


def remove_external_keys(directory: Path) -> None:
    """Remove every EXTERNAL_KEY from the configuration files, since a classifier file that has one is refused."""

    def filter_keys(settings: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in settings.items() if not (value and EXTERNAL_KEY.search(key))}

    for path in directory.glob("*config.json"):
        write_json(path, json.loads(path.read_bytes(), object_hook=filter_keys))


def list_modules(directory: Path, model: str) -> list[dict[str, Any]]:
    """Return the entries of modules.json, or none for a plain transformer.

    Version 0.1 downloaded no module directories. The default models are mean-pooled, so they work offline without.
    """
    if model in MEAN_POOLED_MODELS and not any(directory.glob(MODULE_DIRECTORIES)):
        return []
    return read_json(directory / MODULES_FILE, [])


def has_module_files(directory: Path, model: str) -> bool:
    """Return whether the module directories that modules.json lists have been downloaded."""
    paths = [module["path"] for module in list_modules(directory, model)]
    return all((directory / path).is_dir() for path in paths if path.endswith(("Pooling", "Dense", "LayerNorm")))
