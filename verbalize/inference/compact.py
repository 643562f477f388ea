"""The compact classifier: a student that runs on NumPy or ONNX Runtime, without torch."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load
from tokenizers import Encoding, Tokenizer

from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.encoding.templates import TEXT, Article
from verbalize.inference.manifest import Manifest
from verbalize.inference.predictor import (
    Predictions,
    Predictor,
    apply_manifest_rules,
    compute_logit_margins,
    compute_predictions,
)

STATIC, MINILM = "static", "minilm"
WEIGHT_FILES = {STATIC: "table.safetensors", MINILM: "model.onnx"}
_MAX_CHARACTERS = 12_000


@dataclass(repr=False, eq=False)
class StudentPredictor(Predictor):
    manifest: Manifest
    tokenizer: Tokenizer
    weights: dict[str, bytes]
    """By kind. A MiniLM student with a static first stage has both."""
    chunk_size = 2048

    def __post_init__(self) -> None:
        self.manifest = replace(self.manifest, scorers=(), cascade=None)  # The rest of the manifest is the teacher's.

    def predict_batch(self, articles: Sequence[Article], progress: Progress = ignore_progress) -> Predictions:
        return compute_predictions(self.manifest, self._compute_batch, articles, progress)

    def save_state(self, directory: Path) -> None:
        (directory / "student").mkdir(exist_ok=True)
        self.tokenizer.save(str(directory / "student" / "tokenizer.json"), pretty=False)
        for kind, weights in self.weights.items():
            (directory / "student" / WEIGHT_FILES[kind]).write_bytes(weights)

    @classmethod
    def load_state(cls, manifest: Manifest, directory: Path) -> StudentPredictor:
        assert manifest.student is not None
        kinds = [manifest.student.kind] if manifest.student.static_margin is None else [STATIC, MINILM]
        weights = {kind: (directory / "student" / WEIGHT_FILES[kind]).read_bytes() for kind in kinds}
        predictor = cls(manifest, Tokenizer.from_file(str(directory / "student" / "tokenizer.json")), weights)
        for kind in kinds:  # Corrupt weights fail here, not at the first prediction.
            predictor._compute_logits(kind, [np.zeros(1, np.int64)])
        return predictor

    def _compute_batch(self, articles: Sequence[Article], progress: Progress) -> tuple[np.ndarray, list[bool]]:
        student = self.manifest.student
        assert student is not None
        encodings = tokenize_articles(self.tokenizer, articles, self.manifest.fields)
        token_ids = [np.array(encoding.ids, np.int64) for encoding in encodings]
        logits = self._compute_logits(student.kind if student.static_margin is None else STATIC, token_ids)
        if student.static_margin is not None:
            margins = compute_logit_margins(self.manifest, apply_manifest_rules(self.manifest, logits, articles))
            if len(rows := np.flatnonzero(margins < student.static_margin)):
                logits[rows] = self._compute_logits(MINILM, [token_ids[row] for row in rows])
        progress(Step("Classifying", len(articles), len(articles)))
        return logits, [
            bool(encoding.overflowing) or len(article[TEXT]) > _MAX_CHARACTERS
            for encoding, article in zip(encodings, articles, strict=True)
        ]

    def _compute_logits(self, kind: str, token_ids: list[np.ndarray]) -> np.ndarray:
        if kind == STATIC:
            sums = np.array([self._table[ids].sum(0, dtype=np.float32) for ids in token_ids])
            return sums[:, :-1] / sums[:, -1:]
        session = self._session
        # One row per call: int8 scales depend on the whole input, so batching would couple the rows' logits.
        with ThreadPoolExecutor(os.cpu_count()) as executor:
            return np.array(list(executor.map(lambda ids: session.run(None, {"ids": ids[None]})[0][0], token_ids)))

    @cached_property
    def _table(self) -> np.ndarray:
        """Shape (vocabulary, classes + 1)."""
        return load(self.weights[STATIC])["table"]

    @cached_property
    def _session(self) -> Any:
        runtime = import_onnxruntime()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        return runtime.InferenceSession(self.weights[MINILM], options, providers=["CPUExecutionProvider"])


def tokenize_articles(tokenizer: Tokenizer, articles: Sequence[Article], fields: Sequence[str]) -> list[Encoding]:
    """Tokenize each article's `fields` and text, joined by colons."""
    texts = (": ".join(article[name] for name in (*fields, TEXT))[:_MAX_CHARACTERS] for article in articles)
    return tokenizer.encode_batch_fast([text.encode(errors="replace").decode() for text in texts])


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this once, at import.
    import onnxruntime

    return onnxruntime
