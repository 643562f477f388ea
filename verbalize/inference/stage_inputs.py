"""The inputs of a cascade's stages, which are the same in training and in prediction."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

from verbalize.common.progress import Progress, ignore_progress
from verbalize.encoding.encoders import SentenceEncoder
from verbalize.encoding.passages import Passages
from verbalize.encoding.templates import Article
from verbalize.inference.cascade_spec import Stage
from verbalize.scorers.article_encoder import ArticleEncoder, Features, select_rows
from verbalize.scorers.class_embeddings import ClassEmbeddingScorer

MAX_TOKENS = 1024
_FREQUENCY_SMOOTHING = 3e-3
_MAX_TOKEN_FEATURES = 6000


def get_sentence_scorer(encoder: ArticleEncoder) -> ClassEmbeddingScorer:
    return next(scorer for scorer in encoder.scorers if isinstance(scorer, ClassEmbeddingScorer))


def count_tokens(encoder: SentenceEncoder, articles: Sequence[Article]) -> sparse.csr_array:
    """Return token counts of shape (articles, vocabulary size)."""
    token_ids = encoder.tokenize_articles(articles, MAX_TOKENS)
    ids = np.fromiter(chain.from_iterable(token_ids), np.int32)
    row_starts = np.cumsum([0, *map(len, token_ids)])
    shape = len(articles), len(encoder.vocabulary)
    counts = sparse.csr_array((np.ones(len(ids), np.float32), ids, row_starts), shape)
    counts.sum_duplicates()
    return counts


@dataclass(frozen=True)
class TokenEmbedder:
    """Features of a bag of tokens, in which a token of frequency f has the weight a / (a + f)."""

    weights: Tensor
    """Shape (vocabulary size,)."""
    feature_ids: Tensor
    """The tokens that are features of their own."""
    mean_embedding: Tensor

    @classmethod
    def from_counts(cls, encoder: SentenceEncoder, counts: sparse.csr_array) -> TokenEmbedder:
        row_counts = torch.from_numpy(np.bincount(counts.indices, minlength=counts.shape[1]))
        frequencies = torch.from_numpy(counts.sum(0) / max(1, counts.sum())).float()
        ranked_ids = row_counts.argsort(descending=True, stable=True)[:_MAX_TOKEN_FEATURES]
        return cls(
            _FREQUENCY_SMOOTHING / (_FREQUENCY_SMOOTHING + frequencies),
            ranked_ids[row_counts[ranked_ids] > 1].sort().values,
            encoder.network.get_input_embeddings().weight.mean(0).cpu(),
        )

    def embed_counts(self, encoder: SentenceEncoder, counts: sparse.csr_array) -> tuple[sparse.csr_array, Tensor]:
        """Return the weighted counts of `feature_ids`, and the weighted sum of unit embeddings. Both are normalized."""
        weighted = counts.copy()
        weighted.data *= self.weights.numpy()[counts.indices]
        used_ids = np.unique(counts.indices)
        embeddings = encoder.network.get_input_embeddings().weight[torch.from_numpy(used_ids).long()].cpu()
        sums = weighted[:, used_ids] @ normalize(embeddings - self.mean_embedding, dim=1).numpy()
        weighted.data /= np.repeat(np.sqrt(weighted.power(2).sum(1)), np.diff(weighted.indptr))
        return weighted[:, self.feature_ids.numpy()], normalize(torch.from_numpy(sums), dim=1)


@dataclass(frozen=True)
class StageInput:
    features: Features
    """The full model's, with zeros for the scorers that the stage does not run."""
    tokens: sparse.csr_array
    embeddings: list[Tensor]
    """Unit vectors of shape (articles, width), one tensor for each source so far."""


@dataclass(frozen=True, kw_only=True)
class StageReader:
    """A batch of articles, of which any rows can be read to any depth."""

    encoder: ArticleEncoder
    small_encoder: SentenceEncoder | None
    articles: Sequence[Article]
    passages: Passages
    tokens: sparse.csr_array
    static_embeddings: Tensor
    cheap_features: Features
    """Those of the scorers that need no model, such as the lexical scorer, which every stage applies exactly."""
    zero_features: Features

    @classmethod
    def from_articles(
        cls,
        encoder: ArticleEncoder,
        small_encoder: SentenceEncoder | None,
        embedder: TokenEmbedder,
        articles: Sequence[Article],
    ) -> StageReader:
        token_encoder = small_encoder or get_sentence_scorer(encoder).encoders[0]
        with ThreadPoolExecutor() as executor:  # The tokenizers release the GIL.
            passages = executor.submit(encoder.split_passages, articles)
            counts = executor.submit(count_tokens, token_encoder, articles)
            cheap_features = {
                scorer.kind: scorer.encode_articles(articles, ignore_progress)
                for scorer in encoder.scorers
                if scorer.reads_whole_articles and not scorer.encoders
            }
        tokens, static_embeddings = embedder.embed_counts(token_encoder, counts.result())
        other_scorers = [scorer for scorer in encoder.without_cache().scorers if scorer.kind not in cheap_features]
        shapes = {scorer.kind: scorer.encode_articles([], ignore_progress).shape[1:] for scorer in other_scorers}
        return cls(
            encoder=encoder,
            small_encoder=small_encoder,
            articles=articles,
            passages=passages.result(),
            tokens=tokens,
            static_embeddings=static_embeddings,
            cheap_features=cheap_features,
            zero_features={kind: torch.zeros(shape) for kind, shape in shapes.items()},
        )

    @property
    def uses_bfloat16(self) -> bool:
        encoders = [encoder for scorer in self.encoder.scorers for encoder in scorer.encoders]
        return any(encoder and encoder.use_bfloat16 for encoder in (*encoders, self.small_encoder))

    def for_training(self) -> StageReader:
        small_encoder = self.small_encoder and self.small_encoder.for_training()
        return replace(self, encoder=self.encoder.for_training(), small_encoder=small_encoder)

    def with_memory_cache(self) -> StageReader:
        small_encoder = self.small_encoder and self.small_encoder.with_memory_cache()
        return replace(self, encoder=self.encoder.with_memory_cache(), small_encoder=small_encoder)

    def read_rows(self, stage: Stage, rows: list[int], progress: Progress = ignore_progress) -> StageInput:
        features = {kind: zeros.expand(len(rows), *zeros.shape) for kind, zeros in self.zero_features.items()}
        features |= select_rows(self.cheap_features, rows)
        embeddings = [self.static_embeddings[rows]]
        if stage.kind != "tokens":
            passages = self.passages.select_leading_parts(rows, stage.passage_count)
            if self.small_encoder:
                first_parts = self.passages.select_leading_parts(rows, 1).parts
                embeddings.append(normalize(self.small_encoder.encode_articles(first_parts, progress), dim=1))
            if stage.kind != "small":
                scorer = get_sentence_scorer(self.encoder)
                encoder = ArticleEncoder([scorer]) if stage.kind == "sentence" else self.encoder
                features |= encoder.encode_passages(passages, progress)
                embeddings.append(normalize(features[scorer.kind], dim=1))
        return StageInput(features, self.tokens[rows], embeddings)

    def encode_rows(self, rows: list[int], progress: Progress = ignore_progress) -> Features:
        return self.encoder.encode_articles([self.articles[row] for row in rows], progress)

    def find_eligible_rows(self, stage: Stage) -> np.ndarray:
        """Return the mask of the articles that `stage` applies to."""
        return self.passages.count_parts() > (stage.passage_count if stage.kind == "passages" else 0)
