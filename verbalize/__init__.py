"""Verbalize turns class names and a few labelled articles into a text classifier."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from verbalize.common.errors import VerbalizeError

if TYPE_CHECKING:
    from verbalize.api import Classifier, adapt, compact, evaluate, study, train
    from verbalize.services.prediction import classify_file

__all__ = ["Classifier", "VerbalizeError", "adapt", "classify_file", "compact", "evaluate", "study", "train"]

if sys.platform == "darwin":
    # FAISS and torch each bundle an OpenMP runtime, and the second aborts unless this is set before either loads.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `verbalize --help` and the app's first page do not wait for scikit-learn.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("verbalize.services.prediction" if name == "classify_file" else "verbalize.api"), name)
