"""Classifying a file of any size, a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from verbalize.common.errors import VerbalizeError, translate_errors
from verbalize.common.files import require_writable, write_atomically
from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.data.cells import deduplicate_names
from verbalize.data.columns import extract_articles, match_columns
from verbalize.data.labels import NO_LABEL, format_labels, to_indicators
from verbalize.data.readers.base import Dialect, ReadOptions, ReadRequest, RowStream
from verbalize.data.readers.registry import read_path
from verbalize.data.tables import build_table
from verbalize.data.writers import check_output_capacity, check_output_name, write_chunks
from verbalize.encoding.templates import ENTITY, Article
from verbalize.inference.checkpoints import (
    CheckpointStore,
    concatenate_records,
    decode_labels,
    lock_checkpoint_directory,
)
from verbalize.inference.drift_report import ArticleSampler, DriftReport, check_drift
from verbalize.inference.manifest import Manifest
from verbalize.inference.storage import get_fingerprint, load_cached

_SAMPLE_ROW_COUNT = 1000
_PROBABILITY_DECIMALS = 4


@dataclass(frozen=True)
class PredictionSummary:
    row_count: int
    truncated_count: int
    not_sure_count: int
    empty_count: int
    """The rows that have no text, and so no class."""
    class_counts: dict[str, int]
    text_columns: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    classifier_id: str = ""
    drift: DriftReport | None = None
    """None only in a stored summary of format 1."""


def classify_file(
    classifier: str | Path,
    source: str | Path,
    out: str | Path,
    *,
    text_columns: Sequence[str] = (),
    layout: ReadOptions | None = None,
    name: str | None = None,
    scheduler: str | None = None,
    progress: Progress = ignore_progress,
    probabilities: bool = False,
    classifier_id: bool = False,
    records_path: Path | None = None,
) -> PredictionSummary:
    """Write every row and column of `source` to `out`, followed by `predicted` and `confidence`.

    With `probabilities`, a column `probability_<class>` follows for each class. With `classifier_id`, a last column
    of that name traces each row to the classifier. Messages call the source `name`.
    `records_path` receives every row's prediction as a NumPy file, for `rewrite_output`.

    >>> classify_file("news.zip", "archive.parquet", "classified.parquet")
    """
    classifier_path, source_path, output_path = Path(classifier).absolute(), Path(source), Path(out)
    check_output_name(output_path.name)
    require_writable(output_path, keep=[classifier_path, source_path])
    with translate_errors(), _guard_source(source_path, name or source_path.name) as check_source:
        fingerprint = get_fingerprint(classifier_path)
        predictor = load_cached(classifier_path, fingerprint)
        manifest = predictor.manifest
        stream = _open_source(source_path, manifest, text_columns, layout, name)
        sample = build_table(stream, next(stream.iter_chunks(_SAMPLE_ROW_COUNT)))
        columns = match_columns(sample, manifest.text_columns, text=text_columns, with_entity=ENTITY in manifest.fields)
        check_output_capacity(stream.iter_chunks(_SAMPLE_ROW_COUNT), stream.row_count, output_path.name)

        def iter_chunks() -> Iterator[tuple[pd.DataFrame, Sequence[Article]]]:
            for chunk in stream.iter_chunks(predictor.chunk_size):
                check_source()
                yield chunk, extract_articles(build_table(stream, chunk), columns, manifest.fields)
            check_source()

        sampler = ArticleSampler()

        def iter_sampled_chunks() -> Iterator[Sequence[Article]]:
            for chunk, articles in iter_chunks():
                sampler.add_rows(chunk.index.tolist(), articles)
                yield articles

        with lock_checkpoint_directory(output_path) as directory:
            store = CheckpointStore(directory, classifier_path, fingerprint, probabilities or records_path is not None)
            checkpoint_paths = store.predict_chunks(
                predictor,
                iter_sampled_chunks(),
                scheduler,
                lambda done_count: progress(Step("Classifying", done_count, stream.row_count)),
            )
            summary = _summarize_checkpoints(checkpoint_paths, manifest, columns.text, stream.warnings)
            summary = replace(summary, drift=check_drift(predictor, sampler.get_articles()))
            if records_path:
                concatenate_records(checkpoint_paths, records_path)

            def iter_output_chunks() -> Iterator[pd.DataFrame]:
                for chunk, articles in iter_chunks():
                    # Looked up by content, so a row cannot get another's prediction even if a change kept the mtime.
                    if (records := store.load_records(articles)) is None:
                        raise _create_changed_source_error(stream.name)
                    yield _append_columns(
                        chunk,
                        _build_columns(records, manifest, summary, probabilities=probabilities, with_id=classifier_id),
                    )

            _write_output(iter_output_chunks(), output_path, _select_dialect(stream, manifest.classes))
    return summary


def rewrite_output(
    manifest: Manifest,
    summary: PredictionSummary,
    records: np.ndarray,
    source_path: Path,
    output_path: Path,
    *,
    layout: ReadOptions,
    name: str,
    extra_columns: Mapping[str, np.ndarray],
) -> None:
    """Write the output of `classify_file` again from its `records`, followed by `extra_columns` of strings."""
    stream = _open_source(source_path, manifest, summary.text_columns, layout, name)

    def iter_output_chunks() -> Iterator[pd.DataFrame]:
        rows = slice(0, 0)
        for chunk in stream.iter_chunks(_SAMPLE_ROW_COUNT):
            rows = slice(rows.stop, rows.stop + len(chunk))
            columns = _build_columns(records[rows], manifest, summary, probabilities=False, with_id=True)
            yield _append_columns(chunk, columns | {title: values[rows] for title, values in extra_columns.items()})

    names = {*manifest.classes, *(value for values in extra_columns.values() for value in values.tolist())}
    _write_output(iter_output_chunks(), output_path, _select_dialect(stream, names))


def _open_source(
    path: Path, manifest: Manifest, text_columns: Sequence[str], layout: ReadOptions | None, name: str | None
) -> RowStream:
    request = ReadRequest(
        options=layout or ReadOptions(),
        expected_columns=[*text_columns, *manifest.text_columns],
        keep_all_rows=True,
        is_streamed=True,
    )
    return read_path(path, request, name)


def _write_output(chunks: Iterable[pd.DataFrame], output_path: Path, dialect: Dialect) -> None:
    with write_atomically(output_path) as temporary_path, temporary_path.open("wb") as file:
        write_chunks(chunks, file, output_path.name, dialect)


@contextmanager
def _guard_source(path: Path, name: str) -> Iterator[Callable[[], None]]:
    """Yield a function that raises if the file has changed. A change also replaces any error that it caused."""

    def get_version() -> tuple[int, ...] | None:
        if not path.is_file():  # A directory's files are each read once.
            return None
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    initial_version = get_version()

    def check_source() -> None:
        if get_version() != initial_version:
            raise _create_changed_source_error(name)

    try:
        yield check_source
    except Exception:
        check_source()
        raise


def _create_changed_source_error(name: str) -> VerbalizeError:
    return VerbalizeError(f"“{name}” changed while it was being classified, so nothing was written. Start again.")


def _summarize_checkpoints(
    paths: Sequence[Path], manifest: Manifest, text_columns: tuple[str, ...], warnings: tuple[str, ...]
) -> PredictionSummary:
    class_counts = np.zeros(len(manifest.classes), int)
    row_count = empty_count = truncated_count = not_sure_count = 0
    for records in map(np.load, paths):
        labels = decode_labels(records, manifest)
        class_counts += to_indicators(labels, len(class_counts)).sum(0)
        empty_count += int((labels == NO_LABEL).sum())
        row_count += len(records)
        truncated_count += int(records["is_truncated"].sum())
        not_sure_count += int(records["is_abstained"].sum())
    return PredictionSummary(
        row_count=row_count,
        truncated_count=truncated_count,
        not_sure_count=not_sure_count,
        empty_count=empty_count,
        class_counts=dict(zip(manifest.classes, class_counts.tolist(), strict=True)),
        text_columns=text_columns,
        warnings=warnings,
        classifier_id=manifest.id,
    )


def _build_columns(
    records: np.ndarray, manifest: Manifest, summary: PredictionSummary, *, probabilities: bool, with_id: bool
) -> dict[str, np.ndarray]:
    labels = decode_labels(records, manifest)
    has_text = labels != NO_LABEL
    columns = {
        "predicted": format_labels(labels, manifest.classes, None),
        "confidence": np.where(has_text, records["confidence"], np.nan),
    }
    if manifest.threshold is not None:
        columns["not_sure"] = records["is_abstained"]
    if summary.truncated_count:
        columns["shortened"] = records["is_truncated"]
    if probabilities:
        for class_name, values in zip(manifest.classes, records["probabilities"].astype(float).T, strict=True):
            columns[f"probability_{class_name}"] = np.where(has_text, values.round(_PROBABILITY_DECIMALS), np.nan)
    if with_id:
        columns["classifier_id"] = np.full(len(records), manifest.id, object)
    return columns


def _append_columns(chunk: pd.DataFrame, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    # An input column that has an output column's name, as in a file classified before, is renamed.
    input_names = deduplicate_names([*columns, *chunk.columns])[len(columns) :]
    added = pd.DataFrame({name: pd.Series(values, chunk.index, values.dtype) for name, values in columns.items()})
    return pd.concat([chunk.set_axis(input_names, axis=1), added], axis=1)


def _select_dialect(stream: RowStream, class_names: Iterable[str]) -> Dialect:
    """Return the input's dialect, in UTF-8 if a class name brings the first non-ASCII character."""
    keeps_encoding = stream.dialect.encoding != "ascii" or "".join(class_names).isascii()
    return stream.dialect if keeps_encoding else replace(stream.dialect, encoding="utf-8")
