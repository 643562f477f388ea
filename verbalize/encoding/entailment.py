"""A natural language inference (NLI) model, which judges whether a text entails a hypothesis."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from verbalize.common.errors import VerbalizeError
from verbalize.encoding.batching import pad_rows
from verbalize.encoding.encoders import Encoder
from verbalize.encoding.hub import get_revision
from verbalize.encoding.packing import truncate_text
from verbalize.encoding.precision import supports_bfloat16
from verbalize.encoding.pretrained import get_max_length, load_pretrained, save_pretrained
from verbalize.encoding.templates import TEXT, Article

HYPOTHESIS = "hypothesis"
_MAX_HYPOTHESIS_TOKENS = 96


class EntailmentEncoder(Encoder):
    """Maps a text and its HYPOTHESIS to shape (1 + hidden_size,): the log-odds of entailment, then the first state."""

    def __init__(self, directory: Path, name: str, max_tokens: int, *, cached: bool = True) -> None:
        self.name, self.fields = name, [TEXT, HYPOTHESIS]
        self.network, self.vocabulary, missing = load_pretrained(AutoModelForSequenceClassification, directory, name)
        label_indices = {label.lower(): index for index, label in self.network.config.id2label.items()}
        if missing or "entailment" not in label_indices or len(label_indices) < 2:
            raise VerbalizeError(f"“{name}” has no output “entailment”. Choose an NLI model, such as the default.")
        self._entailment_index = label_indices.pop("entailment")
        self._other_indices = sorted(label_indices.values())
        pair = self.vocabulary.tokenizer.backend_tokenizer.encode("a", "a")
        first_end = max(index for index, sequence in enumerate(pair.sequence_ids) if sequence == 0) + 1
        self._separator_ids = pair.ids[first_end : pair.sequence_ids.index(1)]
        self._hypothesis_type = pair.type_ids[-1] if getattr(self.network.config, "type_vocab_size", 0) > 1 else 0
        self._max_length = get_max_length(self.network)
        capacity = self._max_length - self.vocabulary.special_token_count - len(self._separator_ids)
        self._max_hypothesis_tokens = min(_MAX_HYPOTHESIS_TOKENS, capacity // 2)
        self.max_tokens = min(max_tokens, capacity - self._max_hypothesis_tokens)
        self.shape = (1 + self.network.config.hidden_size,)
        self.cache_key = [get_revision(directory), self.max_tokens, HYPOTHESIS] if cached else None
        self._is_bfloat16_supported = supports_bfloat16(self.network, self.vocabulary)

    @property
    def device(self) -> torch.device:
        return self.network.device

    def save(self, directory: Path) -> None:
        save_pretrained(self.network, self.vocabulary, directory)

    def _supports_bfloat16(self) -> bool:
        return self._is_bfloat16_supported

    def _tokenize_pair(self, pair: Article) -> tuple[list[int], list[int]]:
        """Return the token ids, and the token type ids."""
        vocabulary = self.vocabulary
        premise = [*vocabulary.prefix_ids, *truncate_text(vocabulary, pair, self.max_tokens), *self._separator_ids]
        hypothesis = [*vocabulary.encode(pair[HYPOTHESIS])[: self._max_hypothesis_tokens], *vocabulary.suffix_ids]
        return premise + hypothesis, [0] * len(premise) + [self._hypothesis_type] * len(hypothesis)

    def _encode_batches(self, articles: Sequence[Article]) -> Iterator[tuple[list[int], Tensor]]:
        ids, types = zip(*map(self._tokenize_pair, articles), strict=True)
        for rows, min_length in self._plan_batches(list(map(len, ids)), self._max_length):
            inputs = {
                "input_ids": pad_rows([ids[row] for row in rows], self.vocabulary.pad_id, min_length),
                "attention_mask": pad_rows([[1] * len(ids[row]) for row in rows], 0, min_length),
            }
            if self._hypothesis_type:
                inputs["token_type_ids"] = pad_rows([types[row] for row in rows], 0, min_length)
            inputs = {key: tensor.to(self.device) for key, tensor in inputs.items()}
            output = self.network(**inputs, output_hidden_states=True)
            logits = output.logits.float()
            log_odds = logits[:, self._entailment_index] - logits[:, self._other_indices].logsumexp(1)
            states = (getattr(output, "hidden_states", None) or output.decoder_hidden_states)[-1]
            yield rows, torch.cat([log_odds[:, None], states[:, 0].float()], dim=1)
