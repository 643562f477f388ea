"""A cascade: cheap stages estimate the full model's logits, and pass on only the articles that are near a tie."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from verbalize.common.progress import Progress, Step
from verbalize.encoding.encoders import SentenceEncoder
from verbalize.encoding.templates import Article
from verbalize.inference.cascade_spec import CascadeSpec
from verbalize.inference.manifest import Manifest
from verbalize.inference.predictor import apply_manifest_rules, compute_logit_margins
from verbalize.inference.stage_inputs import StageInput, StageReader, TokenEmbedder, get_sentence_scorer
from verbalize.scorers.article_encoder import ArticleEncoder, Features
from verbalize.scorers.tensor_files import add_prefix, select_prefix

_MODEL_DIRECTORY = "small-model"


@dataclass(frozen=True)
class StageHead:
    """Estimates the full model's logits minus those that it gives to a stage's incomplete features."""

    token_weight: Tensor
    embedding_weight: Tensor
    bias: Tensor

    def compute_residuals(self, inputs: StageInput) -> Tensor:
        token_logits = torch.from_numpy(inputs.tokens @ self.token_weight.numpy())
        return token_logits + torch.cat(inputs.embeddings, 1) @ self.embedding_weight + self.bias


@dataclass(frozen=True)
class Cascade:
    """The weights of a `CascadeSpec`."""

    embedder: TokenEmbedder
    heads: Sequence[StageHead]
    small_encoder: SentenceEncoder | None

    def compute_logits(
        self,
        manifest: Manifest,
        encoder: ArticleEncoder,
        compute_full_logits: Callable[[Features], Tensor],
        articles: Sequence[Article],
        progress: Progress,
    ) -> tuple[np.ndarray, list[bool]]:
        """Return the logits before the rules, and each article's truncation flag."""
        spec = manifest.cascade
        assert spec is not None
        reader = StageReader.from_articles(encoder, self.small_encoder, self.embedder, articles)
        exact_reader, fast_reader = reader.with_memory_cache(), reader.for_training().with_memory_cache()
        has_two_precisions = fast_reader.uses_bfloat16 and not exact_reader.uses_bfloat16
        logits, is_pending = np.zeros((len(articles), len(manifest.classes))), np.ones(len(articles), bool)
        is_familiar = reader.passages.count_parts() <= spec.max_passage_count

        def report_progress(step: Step | None = None) -> None:
            progress(Step("Classifying", len(articles) - int(is_pending.sum()), len(articles)))

        def compute_margins(stage_index: int, reader: StageReader, rows: np.ndarray) -> np.ndarray:
            """Store the stage's logits of `rows`, and return their margins."""
            if stage_index == len(spec.stages):
                logits[rows] = compute_full_logits(reader.encode_rows(rows.tolist(), report_progress)).numpy()
            else:
                inputs = reader.read_rows(spec.stages[stage_index], rows.tolist(), report_progress)
                residuals = self.heads[stage_index].compute_residuals(inputs)
                logits[rows] = (compute_full_logits(inputs.features) + residuals).numpy()
            constrained = apply_manifest_rules(manifest, logits[rows], [articles[row] for row in rows])
            return compute_logit_margins(manifest, constrained)

        for stage_index, stage in enumerate([*spec.stages, None]):
            rows = np.flatnonzero(is_pending & is_familiar & reader.find_eligible_rows(stage) if stage else is_pending)
            if not len(rows):
                continue
            min_margin = stage.min_margin if stage else 0
            margins = compute_margins(stage_index, fast_reader if has_two_precisions else exact_reader, rows)
            if has_two_precisions and not (stage and stage.kind == "tokens"):
                is_near_tie = np.abs(margins - min_margin) < spec.tie_margin
                if is_near_tie.any():
                    margins[is_near_tie] = compute_margins(stage_index, exact_reader, rows[is_near_tie])
            exit_rows = rows[margins >= min_margin]
            logits[exit_rows] *= stage.logit_scale if stage else 1
            is_pending[exit_rows] = False
            report_progress()
        return logits, reader.passages.is_truncated

    def map_encoder(self, transform: Callable[[SentenceEncoder], SentenceEncoder]) -> Cascade:
        return replace(self, small_encoder=self.small_encoder and transform(self.small_encoder))

    def save_state(self, directory: Path) -> dict[str, Tensor]:
        if self.small_encoder:
            self.small_encoder.save(directory / _MODEL_DIRECTORY)
        tensors = add_prefix("tokens.", vars(self.embedder))
        for index, head in enumerate(self.heads):
            tensors |= add_prefix(f"stage.{index}.", vars(head))
        return tensors

    @classmethod
    def load_state(
        cls, spec: CascadeSpec, tensors: Mapping[str, Tensor], directory: Path, encoder: ArticleEncoder
    ) -> Cascade:
        small_encoder, sentence_encoder = None, get_sentence_scorer(encoder).encoders[0]
        if spec.small_model:
            field, max_tokens = sentence_encoder.field, sentence_encoder.max_tokens
            small_encoder = SentenceEncoder(
                directory / _MODEL_DIRECTORY, spec.small_model, field, max_tokens, cached=False
            )
        heads = [StageHead(**select_prefix(f"stage.{index}.", tensors)) for index in range(len(spec.stages))]
        return cls(TokenEmbedder(**select_prefix("tokens.", tensors)), heads, small_encoder)
