"""A masked language model, split into mask states and the vocabulary projection that scores them."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForMaskedLM

from verbalize.common.errors import VerbalizeError
from verbalize.encoding.batching import build_additive_mask, pad_rows
from verbalize.encoding.hub import get_revision
from verbalize.encoding.packing import PADDING, TRUNK, TokenSequence
from verbalize.encoding.precision import supports_bfloat16
from verbalize.encoding.pretrained import get_first_position, get_max_length, load_pretrained, save_pretrained


class MaskedModel:
    def __init__(self, directory: Path, name: str, *, cached: bool = True) -> None:
        self.directory, self.name = directory, name
        self.revision = get_revision(directory) if cached else None
        """Identifies the weights in the vector cache. None disables caching."""
        self.network, self.vocabulary, missing_weights = load_pretrained(AutoModelForMaskedLM, directory, name)
        self.decoder: nn.Linear = self.network.get_output_embeddings()
        self.max_length = get_max_length(self.network)
        # Hooks and module replacements change the network, which threads share.
        self._lock = threading.RLock()
        if missing_weights or not self._has_usable_head():
            raise VerbalizeError(
                f"“{name}” has no usable masked-word head. Choose a fill-mask model, such as FacebookAI/roberta-base."
            )
        self.can_pack = self._supports_packing()

    @property
    def device(self) -> torch.device:
        return self.decoder.weight.device

    @property
    def embeddings(self) -> Tensor:
        """The input embeddings, of shape (vocabulary size, embedding size)."""
        return self.network.get_input_embeddings().weight[: len(self.vocabulary)].detach()

    @cached_property
    def supports_bfloat16(self) -> bool:
        with self._lock:
            return supports_bfloat16(self.network, self.vocabulary)

    def load_trainable_copy(self) -> MaskedModel:
        """Load the model again, with caching disabled, so that its weights may change."""
        return MaskedModel(self.directory, self.name, cached=False)

    def save(self, directory: Path) -> None:
        with self._lock:
            save_pretrained(self.network, self.vocabulary, directory)

    def compute_mask_states(self, sequences: Sequence[TokenSequence]) -> Tensor:
        """Return the input of the vocabulary projection at each mask in order, of shape (masks, hidden_size)."""
        rows = [row for row, sequence in enumerate(sequences) for _ in sequence.mask_indices]
        columns = [column for sequence in sequences for column in sequence.mask_indices.values()]
        inputs = self._build_inputs(sequences)
        with self._lock, self._restrict_head(torch.tensor([rows, columns], dtype=torch.long, device=self.device)):
            return self.network(**inputs).logits[:, 0].float()

    def copy_top_layers(self, layer_count: int) -> nn.ModuleList:
        """Return a copy of the last layers, which can be fine-tuned without changing this model."""
        with self._lock:
            return copy.deepcopy(nn.ModuleList(list(self._find_layers()[1])[-layer_count:]))

    def compute_states_and_top_input(
        self, sequences: Sequence[TokenSequence], layer_count: int
    ) -> tuple[Tensor, Tensor]:
        """Return the mask states, and the input (sequences, tokens, hidden_size) of the last `layer_count` layers."""
        layer_inputs: list[Tensor] = []
        with self._lock:
            layer = self._find_layers()[1][-layer_count]
            with layer.register_forward_pre_hook(lambda module, arguments: layer_inputs.append(arguments[0])):
                return self.compute_mask_states(sequences), layer_inputs[0]

    def compute_states_from_top(
        self, sequences: Sequence[TokenSequence], top: nn.ModuleList, top_input: Tensor
    ) -> Tensor:
        """Return the mask states that the layers `top` give for `top_input`, without running the lower layers."""
        pending_inputs = [top_input]

        def inject_input(module: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
            return (pending_inputs.pop(), *arguments[1:]) if pending_inputs else arguments

        with (
            self._lock,
            self._replace_module(self._find_layers()[0], top),
            top[0].register_forward_pre_hook(inject_input),
        ):
            return self.compute_mask_states(sequences)

    def _build_inputs(self, sequences: Sequence[TokenSequence]) -> dict[str, Any]:
        ids = pad_rows([sequence.ids for sequence in sequences], self.vocabulary.pad_id)
        branches = pad_rows([sequence.branches for sequence in sequences], PADDING)
        if not (branches > TRUNK).any():
            return {"input_ids": ids.to(self.device), "attention_mask": (branches != PADDING).long().to(self.device)}
        positions = pad_rows([sequence.positions for sequence in sequences], 0)
        # One copy, after all padding, because a copy waits for the GPU's earlier work.
        ids, branches, positions = torch.stack([ids, branches, positions]).to(self.device)
        is_visible = (branches[:, None, :] == TRUNK) | (branches[:, None, :] == branches[:, :, None])
        mask: Any = build_additive_mask(is_visible)
        if "sliding_attention" in (getattr(self.network.config, "layer_types", None) or ()):
            is_in_window = (positions[:, None, :] - positions[:, :, None]).abs() <= self.network.config.sliding_window
            mask = {"full_attention": mask, "sliding_attention": build_additive_mask(is_visible & is_in_window)}
        return {"input_ids": ids, "attention_mask": mask, "position_ids": positions + get_first_position(self.network)}

    @contextmanager
    def _restrict_head(self, indices: Tensor) -> Iterator[None]:
        """Run the head only on the tokens at `indices`, a row and a column each, and skip its vocabulary projection."""

        def select_masks(module: nn.Module, arguments: Any, output: Any) -> Any:
            output.last_hidden_state = output.last_hidden_state[indices[0], indices[1]][:, None]
            return output

        base_model = self.network.base_model
        with self._replace_module(self._decoder_path, nn.Identity()), base_model.register_forward_hook(select_masks):
            yield

    @cached_property
    def _decoder_path(self) -> str:
        return next(path for path, module in self.network.named_modules() if module is self.decoder)

    @contextmanager
    def _replace_module(self, path: str, replacement: nn.Module) -> Iterator[None]:
        original = self.network.get_submodule(path)
        self.network.set_submodule(path, replacement)
        try:
            yield
        finally:
            self.network.set_submodule(path, original)

    def _find_layers(self) -> tuple[str, nn.ModuleList]:
        modules = self.network.named_modules()
        return next((path, module) for path, module in modules if isinstance(module, nn.ModuleList))

    def _build_probe(self) -> TokenSequence:
        vocabulary = self.vocabulary
        ids = vocabulary.add_special_tokens([vocabulary.tokenizer.mask_token_id, *vocabulary.encode(" a b c")])
        sequence = TokenSequence(mask_indices={0: len(vocabulary.prefix_ids)})
        sequence.append_tokens(ids, 0)
        return sequence

    def _has_usable_head(self) -> bool:
        if self.vocabulary.mask_id is None or not isinstance(self.decoder, nn.Linear):
            return False
        # DeBERTa's published checkpoints load with no missing weight, but their mask predictions are meaningless.
        if self.decoder.out_features < len(self.vocabulary) or self.network.config.model_type.startswith("deberta"):
            return False
        probe = self._build_probe()
        try:
            logits = self.network(**self._build_inputs([probe])).logits[0, probe.mask_indices[0]]
            return torch.allclose(self.decoder(self.compute_mask_states([probe]))[0], logits, atol=1e-2)
        except AttributeError, RuntimeError, TypeError, ValueError:
            return False

    def _supports_packing(self) -> bool:
        """Return whether token order comes from position ids alone, and the trunk does not attend to a branch."""
        probe = self._build_probe()
        permuted = TokenSequence(mask_indices={0: len(probe.ids) + 1 - probe.mask_indices[0]})
        permuted.append_tokens([probe.ids[-2]] * 2, 1, branch=1)
        for position, token_id in reversed(list(enumerate(probe.ids))):
            permuted.append_tokens([token_id], position)
        try:
            return torch.allclose(self.compute_mask_states([permuted]), self.compute_mask_states([probe]), atol=1e-3)
        except RuntimeError, TypeError, ValueError, IndexError:
            return False
