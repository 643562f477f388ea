import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from tests import tiny_models
from verbalize.common import limits
from verbalize.encoding.cache import VectorCache, clear_cache, prune_cache
from verbalize.encoding.encoders import SentenceEncoder

TEXTS = tiny_models.read_texts()[:4]


@pytest.fixture
def encoder(tiny_model, home):
    return SentenceEncoder(Path(tiny_model("bert")), "tiny", "text", 128)


@pytest.mark.parametrize("corruption", ["row", "file"])
def test_corrupt_cache_is_recomputed(encoder, home, corruption):
    expected = encoder.encode_phrases(TEXTS)
    (path,) = home.glob("cache/*.sqlite")
    if corruption == "file":
        path.write_bytes(b"invalid" * 1000)
    else:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE vectors SET vector = randomblob(length(vector))")
    assert torch.equal(encoder.encode_phrases(TEXTS), expected)


def test_pruning_deletes_least_recently_used_idle_files(home):
    caches = [VectorCache(index) for index in range(3)]
    paths = []
    for index, cache in enumerate(caches):
        cache.put_vectors({"key": np.zeros(4)})
        (path,) = set(home.glob("cache/*.sqlite")) - set(paths)
        os.utime(path, (index, index))
        paths.append(path)
    caches[0].get_vectors(["key"])
    size = paths[0].stat().st_size
    assert prune_cache(max_bytes=2 * size) == size
    assert [path.exists() for path in paths] == [True, False, True]
    prune_cache(max_bytes=0)
    assert [path.exists() for path in paths] == [True, False, False]
    assert clear_cache() == size
    assert caches[0].get_vectors(["key"]) == {}


def test_encoding_prunes_cache_over_limit(encoder, home, monkeypatch):
    VectorCache("stale").put_vectors({"key": np.zeros(4)})
    (stale_path,) = home.glob("cache/*.sqlite")
    os.utime(stale_path, (0, 0))
    encoder.encode_phrases(TEXTS[:1])
    assert stale_path.exists()
    monkeypatch.setattr(limits, "MAX_CACHE_BYTES", 1)
    encoder.encode_phrases(TEXTS)
    assert not stale_path.exists()
    assert encoder.find_uncached_rows([{"text": text} for text in TEXTS]) == []
