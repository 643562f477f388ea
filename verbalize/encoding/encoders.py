"""Encoders map articles to vectors: one mask state per template, or one sentence embedding."""

import copy
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.common.serialization import compute_digest
from verbalize.encoding.batching import batch_by_fixed_shape, batch_by_length, pad_rows
from verbalize.encoding.cache import MemoryCache, VectorCache, prune_cache
from verbalize.encoding.devices import move_to_device, run_with_cpu_fallback
from verbalize.encoding.hub import get_revision
from verbalize.encoding.masked_model import MaskedModel
from verbalize.encoding.model_files import MODULES_FILE
from verbalize.encoding.packing import Packer, Prompt, flatten_prompts, truncate_texts
from verbalize.encoding.precision import enable_autocast, should_use_bfloat16, supports_bfloat16
from verbalize.encoding.pretrained import get_max_length, load_pretrained, save_pretrained
from verbalize.encoding.sentence_modules import SentenceHead
from verbalize.encoding.templates import ENTITY, TEXT, Article, Template, get_template_columns, require_fields

# By use_bfloat16. Increment one when the same model and text would give another vector in that precision.
_CACHE_VERSIONS = {False: 1, True: 2}
_CHUNK_SIZE = 4096


def group_by_template(states: Tensor, prompts: Sequence[Prompt]) -> Tensor:
    """Reorder states (masks, hidden_size), in the order of the masks, as (articles, templates, hidden_size)."""
    template_indices = [index for sequence in prompts[0] for index in sequence.mask_indices]
    return states.reshape(len(prompts), len(template_indices), -1)[:, np.argsort(template_indices).tolist()]


class Encoder(ABC):
    """Encodes each distinct article once, through the cache if it has one."""

    shape: tuple[int, ...]
    """The shape of one article's output."""
    fields: list[str]
    cache_key: list[object] | None
    """Everything that the vectors depend on besides the article and the precision. None disables caching."""
    is_training: bool = False
    _memory_cache: MemoryCache | None = None

    @property
    @abstractmethod
    def device(self) -> torch.device: ...

    @property
    def use_bfloat16(self) -> bool:
        return should_use_bfloat16(learning=self.is_training) and self._supports_bfloat16()

    @property
    def cache(self) -> VectorCache | MemoryCache | None:
        if self.cache_key is None:
            return self._memory_cache
        return VectorCache([_CACHE_VERSIONS[self.use_bfloat16], self.use_bfloat16, *self.cache_key])

    def for_training(self) -> Self:
        encoder = copy.copy(self)
        encoder.is_training = True
        return encoder

    def without_cache(self) -> Self:
        encoder = copy.copy(self)
        encoder.cache_key = None
        return encoder

    def with_memory_cache(self) -> Self:
        """Return a copy that encodes no article twice, for several calls with few rows each."""
        # Its bfloat16 batches are smaller, and so rounded differently from those in the disk cache.
        encoder = self.without_cache() if self.use_bfloat16 else copy.copy(self)
        encoder._memory_cache = MemoryCache()
        return encoder

    def encode_articles(
        self, articles: Sequence[Article], progress: Progress = ignore_progress, stage: str = "Reading"
    ) -> Tensor:
        """Return a float32 CPU tensor of shape (articles, *self.shape)."""
        return run_with_cpu_fallback(lambda: self._encode_with_cache(articles, progress, stage))

    def find_uncached_rows(self, articles: Sequence[Article]) -> list[int]:
        keys, cache = self._compute_keys(articles), self.cache
        cached_keys = cache.find_cached_keys(keys) if cache else set()
        return [row for row, key in enumerate(keys) if key not in cached_keys]

    def _encode_with_cache(self, articles: Sequence[Article], progress: Progress, stage: str) -> Tensor:
        keys, cache = self._compute_keys(articles), self.cache
        vectors = cache.get_vectors(keys) if cache else {}
        uncached = {key: article for key, article in zip(keys, articles, strict=True) if key not in vectors}
        if isinstance(cache, VectorCache) and uncached:
            prune_cache()
        done_count = 0
        for chunk_keys in batched(uncached, _CHUNK_SIZE, strict=False):
            progress(Step(stage, done_count, len(uncached)))
            with torch.no_grad(), enable_autocast(self.device, use_bfloat16=self.use_bfloat16):
                for rows, outputs in _copy_to_host(self._encode_batches([uncached[key] for key in chunk_keys])):
                    new_vectors = {chunk_keys[row]: vector for row, vector in zip(rows, outputs, strict=True)}
                    if cache:
                        cache.put_vectors(new_vectors)
                    vectors |= new_vectors
                    done_count += len(new_vectors)
                    progress(Step(stage, done_count, len(uncached)))
        return torch.from_numpy(np.array([vectors[key] for key in keys], np.float32).reshape(len(keys), *self.shape))

    def _compute_keys(self, articles: Sequence[Article]) -> list[str]:
        return [compute_digest([article.get(name, "") for name in self.fields]) for article in articles]

    def _plan_batches(
        self, lengths: Sequence[int], max_length: int, sequences_per_row: int = 1
    ) -> Iterable[tuple[list[int], int]]:
        """Return (rows, minimum padded length). In bfloat16 a vector would otherwise depend on its batch."""
        if self.use_bfloat16:
            is_small = self.cache_key is None and self._memory_cache is not None
            return batch_by_fixed_shape(lengths, self.device, max_length, sequences_per_row, is_small=is_small)
        return ((rows, 0) for rows in batch_by_length([sequences_per_row * length for length in lengths], self.device))

    @abstractmethod
    def _supports_bfloat16(self) -> bool: ...

    @abstractmethod
    def _encode_batches(self, articles: Sequence[Article]) -> Iterator[tuple[list[int], Tensor]]:
        """Yield row indices, which may repeat, with their vectors of shape (rows, *self.shape)."""


class MaskEncoder(Encoder):
    """Returns mask states of shape (articles, templates, hidden_size)."""

    def __init__(
        self, model: MaskedModel, templates: Sequence[Template], max_tokens: int, *, packed: bool = True
    ) -> None:
        self.model, self.templates, self.max_tokens = model, tuple(templates), max_tokens
        self.packed = packed and model.can_pack
        self.packer = Packer(model.vocabulary, self.templates, max_tokens, model.max_length, self.packed)
        self.shape = (len(self.templates), model.decoder.in_features)
        self.fields = list(dict.fromkeys([TEXT, ENTITY, *get_template_columns(templates)]))
        sources = [template.source for template in templates]
        self.cache_key = [model.revision, sources, max_tokens, self.packed] if model.revision else None

    @property
    def device(self) -> torch.device:
        return self.model.device

    def build_prompts(self, articles: Sequence[Article]) -> list[Prompt]:
        return self.packer.build_prompts(articles)

    def batch_prompts(self, prompts: Sequence[Prompt]) -> Iterator[list[int]]:
        return batch_by_length([len(prompt) * _get_prompt_length(prompt) for prompt in prompts], self.device)

    def compute_states(self, prompts: Sequence[Prompt]) -> Tensor:
        """Return states of shape (prompts, *self.shape), on the model's device and with gradients if enabled."""
        return group_by_template(self.model.compute_mask_states(flatten_prompts(prompts)), prompts)

    def _compute_keys(self, articles: Sequence[Article]) -> list[str]:
        require_fields(get_template_columns(self.templates), articles)
        return super()._compute_keys(articles)

    def _supports_bfloat16(self) -> bool:
        return self.model.supports_bfloat16

    def _encode_batches(self, articles: Sequence[Article]) -> Iterator[tuple[list[int], Tensor]]:
        prompts = self.build_prompts(articles)
        lengths = list(map(_get_prompt_length, prompts))
        for rows, min_length in self._plan_batches(lengths, self.model.max_length, len(prompts[0])):
            batch = [prompts[row] for row in rows]
            for sequence in flatten_prompts(batch):
                sequence.pad_to_length(min_length, self.model.vocabulary.pad_id)
            yield rows, self.compute_states(batch)


class FineTunedEncoder(MaskEncoder):
    """Returns (articles, 2 * templates, hidden_size): the pretrained states, then those of the fine-tuned layers.

    The two share one forward pass through the lower layers.
    """

    def __init__(self, base: MaskEncoder, top: nn.ModuleList) -> None:
        super().__init__(base.model, base.templates, base.max_tokens, packed=base.packed)
        self.top = move_to_device(top)
        self.shape = (2 * len(self.templates), self.shape[1])
        self.cache_key = None

    def compute_states(self, prompts: Sequence[Prompt]) -> Tensor:
        sequences = flatten_prompts(prompts)
        base_states, top_input = self.model.compute_states_and_top_input(sequences, len(self.top))
        tuned_states = self.model.compute_states_from_top(sequences, self.top, top_input)
        return torch.cat([group_by_template(base_states, prompts), group_by_template(tuned_states, prompts)], dim=1)


class SentenceEncoder(Encoder):
    """Returns a sentence model's embeddings before normalisation, of shape (articles, dimension)."""

    def __init__(self, directory: Path, name: str, field: str, max_tokens: int, *, cached: bool = True) -> None:
        self.name, self.field, self.fields = name, field, [field]
        self.network, self.vocabulary, missing_weights = load_pretrained(AutoModel, directory, name)
        if missing_weights := {weight for weight in missing_weights if "pooler" not in weight}:
            raise VerbalizeError(
                f"“{name}” lacks the weights {format_names(sorted(missing_weights), 3)}. Choose another sentence model."
            )
        hidden_size = self.network.config.hidden_size
        head = SentenceHead(directory, name)
        self.shape = tuple(head(torch.ones(1, 1, hidden_size), torch.ones(1, 1), 0).shape[1:])
        self.head = move_to_device(head)
        prompt = self._convert_case(head.prompt)
        # A trailing space is tokenized with the first word of the text.
        self._prompt_ids = self.vocabulary.encode(prompt.rstrip(" "))
        self._prompt_length = len(self.vocabulary.prefix_ids) + len(self.vocabulary.encode(prompt)) if prompt else 0
        self._max_length = get_max_length(self.network)
        capacity = self._max_length - self.vocabulary.special_token_count - len(self._prompt_ids)
        if capacity < 1:
            raise VerbalizeError(f"The prompt of “{name}” leaves no room for the text. Choose another sentence model.")
        self.max_tokens = min(max_tokens, capacity)
        # Vectors that were cached when every model was mean-pooled remain valid only for a mean-pooled model.
        head_key = [] if head.is_plain_mean else [MODULES_FILE]
        self.cache_key = [get_revision(directory), self.max_tokens, *head_key] if cached else None
        self._is_bfloat16_supported = supports_bfloat16(self.network, self.vocabulary)

    @property
    def device(self) -> torch.device:
        return self.network.device

    def encode_phrases(self, phrases: Sequence[str]) -> Tensor:
        return self.encode_articles([{self.field: phrase} for phrase in phrases])

    def tokenize_articles(self, articles: Sequence[Article], max_tokens: int) -> list[list[int]]:
        """Return the ids of each article's `field`, without the prompt and special tokens."""
        texts = [{TEXT: self._convert_case(article[self.field])} for article in articles]
        return truncate_texts(self.vocabulary, texts, max_tokens, leading_space=self.head.prompt.endswith(" "))

    def save(self, directory: Path) -> None:
        save_pretrained(self.network, self.vocabulary, directory)
        self.head.save_modules(directory)

    def _supports_bfloat16(self) -> bool:
        return self._is_bfloat16_supported

    def _convert_case(self, text: str) -> str:
        return text.lower() if self.head.lowercases else text

    def _encode_batches(self, articles: Sequence[Article]) -> Iterator[tuple[list[int], Tensor]]:
        ids = self.tokenize_articles(articles, self.max_tokens)
        ids = [self.vocabulary.add_special_tokens(self._prompt_ids + text_ids) for text_ids in ids]
        for rows, min_length in self._plan_batches(list(map(len, ids)), self._max_length):
            input_ids = pad_rows([ids[row] for row in rows], self.vocabulary.pad_id, min_length)
            mask = (torch.arange(input_ids.shape[1]) < torch.tensor([[len(ids[row])] for row in rows])).long()
            input_ids, mask = input_ids.to(self.device), mask.to(self.device)
            token_vectors = self.network(input_ids=input_ids, attention_mask=mask).last_hidden_state.float()
            yield rows, self.head(token_vectors, mask, self._prompt_length)


def _copy_to_host(batches: Iterator[tuple[list[int], Tensor]]) -> Iterator[tuple[list[int], np.ndarray]]:
    """Yield flattened vectors. A GPU's lag one batch behind, so that the next is prepared while the GPU computes."""
    pending: deque[tuple[list[int], Tensor]] = deque()
    for rows, batch in batches:
        pending.append((rows, batch.flatten(1)))
        if len(pending) > (batch.device.type != "cpu"):
            rows, batch = pending.popleft()
            yield rows, batch.cpu().numpy()
    yield from ((rows, batch.cpu().numpy()) for rows, batch in pending)


def _get_prompt_length(prompt: Prompt) -> int:
    return max(len(sequence.ids) for sequence in prompt)
