"""The on-disk cache of encoded articles."""

import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from verbalize.common import limits
from verbalize.common.paths import get_home_subdirectory
from verbalize.common.serialization import compute_digest

_MIN_IDLE_SECONDS = 3600


class VectorCache:
    """Vectors by article key, in one SQLite file per `encoding_key`. A corrupt row or file counts as missing."""

    def __init__(self, encoding_key: object) -> None:
        self._path = get_home_subdirectory("cache") / f"{compute_digest(encoding_key)}.sqlite"

    def get_vectors(self, keys: Sequence[str]) -> dict[str, np.ndarray]:
        query = "SELECT key, checksum, vector FROM vectors WHERE key IN (SELECT value FROM json_each(?))"

        def select_vectors(database: sqlite3.Connection) -> dict[str, np.ndarray]:
            rows = database.execute(query, (json.dumps(keys),))
            return {key: np.frombuffer(blob, np.float32) for key, crc, blob in rows if zlib.crc32(blob) == crc}

        return self._run_transaction(select_vectors)

    def find_cached_keys(self, keys: Sequence[str]) -> set[str]:
        query = "SELECT key FROM vectors WHERE key IN (SELECT value FROM json_each(?))"
        return self._run_transaction(lambda database: {key for (key,) in database.execute(query, (json.dumps(keys),))})

    def put_vectors(self, vectors: Mapping[str, np.ndarray]) -> None:
        blobs = {key: vector.astype(np.float32).tobytes() for key, vector in vectors.items()}
        rows = [(key, zlib.crc32(blob), blob) for key, blob in blobs.items()]
        statement = "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)"
        self._run_transaction(lambda database: database.executemany(statement, rows))

    def _run_transaction[Result](self, operation: Callable[[sqlite3.Connection], Result]) -> Result:
        def run_operation() -> Result:
            self._path.touch()  # The modification time records the last use, for prune_cache.
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, checksum INT, vector BLOB)")
                return operation(database)

        try:
            return run_operation()
        except sqlite3.DatabaseError as error:
            # DBMOVED: another process cleared the cache during the transaction.
            if error.sqlite_errorcode not in (
                sqlite3.SQLITE_CORRUPT,
                sqlite3.SQLITE_NOTADB,
                sqlite3.SQLITE_READONLY_DBMOVED,
            ):
                raise
        self._path.unlink(missing_ok=True)
        return run_operation()


class MemoryCache:
    """VectorCache's interface over a dictionary, for articles that must not be written to disk."""

    def __init__(self) -> None:
        self._vectors: dict[str, np.ndarray] = {}

    def get_vectors(self, keys: Sequence[str]) -> dict[str, np.ndarray]:
        return {key: self._vectors[key] for key in self.find_cached_keys(keys)}

    def find_cached_keys(self, keys: Sequence[str]) -> set[str]:
        return self._vectors.keys() & keys

    def put_vectors(self, vectors: Mapping[str, np.ndarray]) -> None:
        self._vectors |= vectors


def prune_cache(max_bytes: int | None = None, min_idle_seconds: float = _MIN_IDLE_SECONDS) -> int:
    """Delete cache files, least recently used first, until at most `max_bytes` remain. Return the bytes freed.

    The default is MAX_CACHE_BYTES. A file used in the last `min_idle_seconds` stays, so that a job larger than the
    limit does not evict its own vectors.
    """
    max_bytes = limits.MAX_CACHE_BYTES if max_bytes is None else max_bytes
    files: list[tuple[float, int, Path]] = []
    for path in get_home_subdirectory("cache").glob("*.sqlite"):
        with suppress(FileNotFoundError):  # Another process may prune at the same time.
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    excess_bytes, freed_bytes = sum(size for _, size, _ in files) - max_bytes, 0
    for last_used, size, path in sorted(files):
        if freed_bytes >= excess_bytes or time.time() - last_used < min_idle_seconds:
            break
        with suppress(FileNotFoundError, PermissionError):  # Windows refuses to delete an open file.
            path.unlink()
            freed_bytes += size
    return freed_bytes


def clear_cache() -> int:
    """Delete every cached vector, and return the bytes freed."""
    return prune_cache(max_bytes=0, min_idle_seconds=-float("inf"))
