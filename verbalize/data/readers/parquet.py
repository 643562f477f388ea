"""Parquet."""

from collections.abc import Iterator

import pandas as pd

from verbalize.data.readers.base import (
    ReadRequest,
    RowStream,
    Source,
    check_column_count,
    check_unpacked_size,
    translate_format_errors,
)

_VALIDATION_CHUNK_SIZE = 1024


def read_parquet(source: Source, request: ReadRequest) -> RowStream:
    from pyarrow import ArrowException, parquet

    def iter_chunks(chunk_size: int) -> Iterator[pd.DataFrame]:
        next_number = 1
        with source.open() as file:
            for batch in parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False).iter_batches(chunk_size):
                frame = batch.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
                yield frame.set_axis(range(next_number, next_number + len(frame)))
                next_number += len(frame)

    with translate_format_errors(source.name, "Parquet", ArrowException, OSError):
        with source.open() as file:
            metadata = parquet.read_metadata(file)
        check_column_count(len(metadata.schema.to_arrow_schema()), source.name)
        request.check_row_count(metadata.num_rows, source.name)
        # Dictionary encoding hides the decoded size from the metadata.
        byte_count = 0
        for chunk in iter_chunks(_VALIDATION_CHUNK_SIZE):
            if not request.is_streamed:
                byte_count += chunk.memory_usage(index=False).sum()
                check_unpacked_size(byte_count, source.name)
    return RowStream(source.name, format="Parquet", row_count=metadata.num_rows, iter_chunks=iter_chunks)
