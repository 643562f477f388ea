"""Writing a zip file in chunks, so that it is neither held in memory nor staged on disk."""

import io
import zipfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

CHUNK_BYTES = 4 * 2**20


class _ChunkBuffer(io.RawIOBase):
    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self.chunks.append(bytes(data))
        return len(data)

    def pop_bytes(self) -> bytes:
        data, self.chunks = b"".join(self.chunks), []
        return data


def stream_files(paths: Mapping[str, Path], compressed_names: Collection[str] = ()) -> Iterator[bytes]:
    """Yield a zip file of `paths`, whose keys are the member names."""
    buffer = _ChunkBuffer()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, path in paths.items():
            member = zipfile.ZipInfo(name)  # No timestamp, so that the output is reproducible.
            member.file_size, member.external_attr = path.stat().st_size, 0o644 << 16
            if name in compressed_names:
                member.compress_type, member.compress_level = zipfile.ZIP_DEFLATED, 1
            with path.open("rb") as source, archive.open(member, "w") as target:
                while chunk := source.read(CHUNK_BYTES):
                    target.write(chunk)
                    yield buffer.pop_bytes()
    yield buffer.pop_bytes()
