import importlib
import os
import sys

import numpy as np

import verbalize
from verbalize.verbalizers.neighbours import ModelIndex


def test_macos_allows_two_openmp_runtimes_and_limits_faiss_to_one_thread(monkeypatch):
    import faiss
    import torch  # noqa: F401  # It must not be imported for the first time under a patched platform.

    thread_counts = []
    monkeypatch.setattr(faiss, "omp_set_num_threads", thread_counts.append)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(sys, "platform", "darwin")
    importlib.reload(verbalize)
    assert os.environ == {"KMP_DUPLICATE_LIB_OK": "TRUE"}
    ModelIndex(None, np.eye(2, dtype=np.float32))
    assert thread_counts == [1]
