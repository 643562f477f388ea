"""Predictions saved a chunk at a time, so that a killed batch resumes where it stopped."""

import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from verbalize.common.cluster import get_scheduler_address, map_tasks
from verbalize.common.errors import VerbalizeError
from verbalize.common.serialization import compute_digest
from verbalize.data.labels import NO_LABEL, from_indicators, to_indicators
from verbalize.encoding.templates import Article
from verbalize.inference.manifest import Manifest
from verbalize.inference.predictor import Predictions, Predictor
from verbalize.inference.storage import load_cached


@dataclass(frozen=True)
class CheckpointStore:
    """One file a chunk, named by a digest of the classifier and the articles, so that none can be stale."""

    directory: Path
    classifier_path: Path
    fingerprint: str
    with_probabilities: bool

    def get_path(self, articles: Sequence[Article]) -> Path:
        return self.directory / f"{compute_digest([self.fingerprint, self.with_probabilities, articles])}.npy"

    def load_records(self, articles: Sequence[Article]) -> np.ndarray | None:
        """Return the chunk's saved `predict_records`, or None if they are absent or truncated."""
        with suppress(FileNotFoundError, EOFError, ValueError):
            return np.load(self.get_path(articles))
        return None

    def predict_chunks(
        self,
        predictor: Predictor,
        chunks: Iterable[Sequence[Article]],
        scheduler: str | None,
        report_progress: Callable[[int], None],
    ) -> list[Path]:
        """Predict the chunks that have no checkpoint, and return the path of every chunk's checkpoint."""
        paths: list[Path] = []
        pending_paths: deque[Path] = deque()
        done_count = 0

        def iter_missing_chunks() -> Iterator[Sequence[Article]]:
            nonlocal done_count
            for articles in chunks:
                paths.append(self.get_path(articles))
                if self.load_records(articles) is None:
                    report_progress(done_count)
                    pending_paths.append(paths[-1])
                    yield articles
                else:
                    done_count += len(articles)

        predict_chunk = (
            partial(predict_on_worker, self.classifier_path, self.fingerprint, self.with_probabilities)
            if scheduler or get_scheduler_address()
            else partial(predict_records, predictor, self.with_probabilities)
        )
        for records in map_tasks(predict_chunk, iter_missing_chunks(), scheduler):
            np.save(pending_paths.popleft(), records)  # Not atomic: `load_records` rejects a truncated file.
            done_count += len(records)
            report_progress(done_count)
        return paths


@contextmanager
def lock_checkpoint_directory(output_path: Path) -> Iterator[Path]:
    """Yield the hidden directory beside `output_path`. It outlives a failure only if it holds checkpoints."""
    directory = output_path.with_name(f".{output_path.name}.unfinished")
    directory.mkdir(exist_ok=True)
    lock = FileLock(directory / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise VerbalizeError(
            f"“{output_path}” is being written by another command. Wait for it, or give another name."
        ) from error
    is_finished = False
    try:
        yield directory
        is_finished = True
    finally:
        lock.release()
        if is_finished or not any(directory.glob("*.npy")):
            shutil.rmtree(directory, ignore_errors=True)


def predict_on_worker(
    classifier_path: Path, fingerprint: str, with_probabilities: bool, articles: Sequence[Article]
) -> np.ndarray:
    """Call `predict_records` on a cluster worker, which must load the version that has `fingerprint`."""
    return predict_records(load_cached(classifier_path, fingerprint), with_probabilities, articles)


def predict_records(predictor: Predictor, with_probabilities: bool, articles: Sequence[Article]) -> np.ndarray:
    """Return the fields of `Predictions` as a structured array of shape (articles,)."""
    predictions = predictor.predict_batch(articles)
    names = ["labels", "confidence", "is_abstained", "is_truncated", *["probabilities"] * with_probabilities]
    arrays = {name: getattr(predictions, name) for name in names}
    if predictor.manifest.multi_label:
        indicators = to_indicators(predictions.labels, len(predictor.manifest.classes))
        arrays["labels"] = np.where((predictions.labels == NO_LABEL)[:, None], NO_LABEL, indicators).astype(np.int8)
    records = np.empty(len(articles), [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()])
    for name, array in arrays.items():
        records[name] = array
    return records


def convert_records(records: np.ndarray, manifest: Manifest) -> Predictions:
    """The inverse of `predict_records` with probabilities."""
    arrays = {name: np.asarray(records[name]) for name in records.dtype.names or ()}
    return Predictions(**arrays | {"labels": decode_labels(records, manifest)})


def decode_labels(records: np.ndarray, manifest: Manifest) -> np.ndarray:
    """Label sets are stored as one indicator per class, because a NumPy file cannot hold tuples safely."""
    labels = np.asarray(records["labels"])
    if not manifest.multi_label:
        return labels
    distinct, indices = np.unique(labels, axis=0, return_inverse=True)
    return np.where(distinct[:, 0] == NO_LABEL, NO_LABEL, from_indicators(distinct > 0, manifest.fallback_index))[
        indices
    ]


def concatenate_records(paths: Sequence[Path], output_path: Path) -> None:
    """Write the checkpoints at `paths` as one array, holding only one of them in memory at a time."""
    headers = [(len(records), records.dtype) for records in map(np.load, paths)]
    row_count = sum(length for length, _ in headers)
    header = {"descr": np.lib.format.dtype_to_descr(headers[0][1]), "fortran_order": False, "shape": (row_count,)}
    with output_path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(np.load(path).tobytes() for path in paths)
