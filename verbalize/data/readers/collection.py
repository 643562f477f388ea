"""Many files as one table, with each row's file and directories as columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Any

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.cells import deduplicate_names
from verbalize.data.readers.base import (
    Reader,
    ReadRequest,
    RowStream,
    Source,
    UnreadableFileError,
    check_member_count,
    check_row_count,
    check_unpacked_size,
    create_record_stream,
)

DOCUMENT_EXTENSIONS = ("txt", "md", "docx", "pdf", "html", "htm")
TABLE_EXTENSIONS = (
    "csv",
    "tsv",
    "xlsx",
    "xlsm",
    "xls",
    "ods",
    "json",
    "jsonl",
    "ndjson",
    "parquet",
    "sav",
    "zsav",
    "dta",
)

_DATASET_SPLITS = frozenset("train training test testing dev val valid validation".split())
_MAX_LISTED_WARNINGS = 5
_CHUNK_SIZE = 10_000

type Record = dict[str, Any]


def read_collection(name: str, sources: Sequence[Source], request: ReadRequest, read_member: Reader) -> RowStream:
    """Concatenate `sources`, whose names are relative paths. They are either documents or tables of one layout."""
    check_member_count(len(sources), name)
    check_unpacked_size(sum(source.byte_count for source in sources), name)
    members, skipped_names = _select_members(name, sources)
    warnings = []
    if skipped_names:
        warnings.append(f"Files of another kind were not read: {format_names(skipped_names)}.")
    if len(members) == 1 and members[0].extension in TABLE_EXTENSIONS:
        stream = read_member(members[0], request)
        return replace(stream, warnings=(*warnings, *stream.warnings))
    request = replace(request, is_collection_member=len(members) > 1, is_streamed=False)
    streams, records_by_member, errors = _read_members(name, members, request, read_member)
    # One scanned PDF must not hide among a thousand files: its message is kept, and the rest are counted.
    warnings += _truncate_warnings(errors, "files could not be read")
    warnings += _truncate_warnings([warning for stream in streams for warning in stream.warnings], "warnings")
    directories = _list_distinguishing_directories([member.name for member in members])
    data_columns = list({column: None for records in records_by_member for column in (records[0] if records else ())})
    depth = max(map(len, directories))
    file_column, *directory_columns = deduplicate_names([*data_columns, "file", *["directory"] * depth])[-depth - 1 :]
    records = [
        {file_column: member.name} | dict(zip(directory_columns, [*parents, *[""] * depth], strict=False)) | record
        for member, parents, member_records in zip(members, directories, records_by_member, strict=True)
        for record in member_records
    ]
    text_columns = max((stream.text_columns for stream in streams), key=len)
    label_column = streams[0].label_column
    if text_columns and directory_columns and not label_column:
        is_dataset_split = all(parents[0].lower() in _DATASET_SPLITS for parents in directories if parents)
        label_column = directory_columns[1 if is_dataset_split and depth > 1 else 0]
    return create_record_stream(
        name,
        records,
        format=", ".join(sorted({stream.format for stream in streams})),
        warnings=tuple(warnings),
        option_names=tuple(
            {
                option_name: None
                for stream in streams
                for option_name in stream.option_names
                if not text_columns or option_name in ("split", "encoding")
            }
        ),
        split=next((stream.split for stream in streams if stream.split), None),
        text_columns=text_columns,
        label_column=label_column,
        column_aliases=streams[0].column_aliases,
    )


def _select_members(name: str, sources: Sequence[Source]) -> tuple[list[Source], list[str]]:
    """Return the documents or the tables, whichever are more, and the names of the other files."""
    documents = [source for source in sources if source.extension in DOCUMENT_EXTENSIONS]
    tables = [source for source in sources if source.extension in TABLE_EXTENSIONS]
    articles = [source for source in documents if not _is_readme(source)]
    members = max(tables, articles, key=len) or documents
    if not members:
        found = f"only {format_names(source.name for source in sources)}" if sources else "no files"
        raise VerbalizeError(f"“{name}” holds {found}. Add TXT, DOCX, PDF or HTML documents, or tables.")
    member_names = {member.name for member in members}
    return members, [source.name for source in sources if source.name not in member_names]


def _is_readme(source: Source) -> bool:
    return PurePosixPath(source.name).stem.lower() in ("readme", "license", "licence")


def _read_members(
    name: str, members: Sequence[Source], request: ReadRequest, read_member: Reader
) -> tuple[list[RowStream], list[list[Record]], list[str]]:
    """Return the readable members' streams, each member's records, and the unreadable members' messages."""
    streams: list[RowStream] = []
    records_by_member, errors = [], []
    row_count = character_count = 0
    first_columns: set[str] = set()
    for member in members:
        is_document = member.extension in DOCUMENT_EXTENSIONS
        try:
            # Readers open a source several times, and a zip member would be inflated each time.
            stream = read_member(Source.from_bytes(member.read_bytes(), member.name), request)
        except UnreadableFileError as error:
            if not is_document:
                raise
            errors.append(str(error))
            records_by_member.append([{"text": ""}] if request.keep_all_rows else [])
            continue
        records = list(_iter_records(stream))
        if not streams:
            first_columns = set(records[0])
        elif set(records[0]) != first_columns and not (stream.text_columns and streams[0].text_columns):
            raise VerbalizeError(
                f"“{member.name}” has the columns {format_names(records[0])}, but “{streams[0].name}” has "
                f"{format_names(sorted(first_columns))}. Add tables with different columns one at a time."
            )
        row_count += len(records)
        character_count += sum(len(cell) for record in records for cell in record.values() if isinstance(cell, str))
        check_row_count(row_count, name)
        check_unpacked_size(character_count, name)
        # Only the metadata is kept, so that the member's bytes are released.
        streams.append(replace(stream, iter_chunks=lambda _: iter(())))
        records_by_member.append(records)
    if not streams:
        raise VerbalizeError(f"No file in “{name}” could be read. {errors[0]}")
    return streams, records_by_member, errors


def _iter_records(stream: RowStream) -> Iterator[Record]:
    for chunk in stream.iter_chunks(_CHUNK_SIZE):
        yield from (dict(zip(chunk.columns, row, strict=True)) for row in chunk.to_numpy(object).tolist())


def _list_distinguishing_directories(paths: Sequence[str]) -> list[tuple[str, ...]]:
    """Return each path's directories, without the leading ones that all paths share."""
    directories = [PurePosixPath(path).parent.parts for path in paths]
    shared_count = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*directories, strict=False))))
    return [parents[shared_count:] for parents in directories]


def _truncate_warnings(warnings: Sequence[str], remainder_noun: str) -> list[str]:
    remainder_count = len(warnings) - _MAX_LISTED_WARNINGS
    summary = [f"{remainder_count:,} more {remainder_noun}."] if remainder_count > 0 else []
    return [*warnings[:_MAX_LISTED_WARNINGS], *summary]
