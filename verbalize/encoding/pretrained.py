"""Loading and saving a Transformers network with its tokenizer, from local files and without remote code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch
from torch import Tensor
from transformers import AutoTokenizer, TokenizersBackend
from transformers.utils import logging

from verbalize.common.errors import VerbalizeError
from verbalize.encoding.devices import move_to_device, select_device
from verbalize.encoding.errors import summarize_exception
from verbalize.encoding.model_files import read_json, remove_external_keys
from verbalize.encoding.vocabulary import Vocabulary

_LOCAL_ONLY: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_CAMEMBERT_TOKENS = {
    "bos_token": "<s>",
    "eos_token": "</s>",
    "unk_token": "<unk>",
    "pad_token": "<pad>",
    "mask_token": "<mask>",
}


def require_memory(byte_count: int, description: str) -> None:
    free_bytes = psutil.virtual_memory().available + psutil.swap_memory().free
    if byte_count > free_bytes:
        raise VerbalizeError(
            f"{description} needs about {byte_count / 1e9:.1f} GB of memory, and {free_bytes / 1e9:.1f} GB is free. "
            "Close other programs, or choose a smaller model."
        )


def load_pretrained(auto_class: Any, directory: Path, name: str) -> tuple[Any, Vocabulary, set[str]]:
    """Return the frozen float32 network on the selected device, its vocabulary, and the names of missing weights."""
    select_device()  # Refuse a bad VERBALIZE_DEVICE before the weights are read.
    weight_paths = [*directory.glob("*.safetensors")] or [*directory.glob("*.bin")]
    is_half = (directory / "config.json").exists() and b'float16"' in (directory / "config.json").read_bytes()
    require_memory((1 + is_half) * sum(path.stat().st_size for path in weight_paths), f"The model “{name}”")
    try:
        with _suppress_logging():
            network, loading_info = auto_class.from_pretrained(
                directory, dtype=torch.float32, output_loading_info=True, **_LOCAL_ONLY
            )
            vocabulary = Vocabulary(_load_tokenizer(directory, network.config.model_type))
    except Exception as error:  # Transformers passes on whatever its file readers raise.
        raise VerbalizeError(
            f"“{name}” cannot be loaded as this kind of model. Choose another, such as the default. "
            f"({summarize_exception(error)})"
        ) from error
    if len(vocabulary) <= 2 * len(vocabulary.special_ids):
        raise VerbalizeError(f"“{name}” has no tokenizer files. Save the tokenizer in the model's directory.")
    return move_to_device(network).eval().requires_grad_(False), vocabulary, set(loading_info["missing_keys"])


def save_pretrained(network: Any, vocabulary: Vocabulary, directory: Path) -> None:
    with _suppress_logging():
        network.save_pretrained(directory, state_dict=_narrow_weights(network.state_dict()))
        vocabulary.tokenizer.save_pretrained(directory)
    remove_external_keys(directory)


def get_first_position(network: Any) -> int:
    """Return the position id of the first token: padding_idx + 1 in RoBERTa-type models, else 0."""
    padding_index = getattr(getattr(network.base_model, "embeddings", None), "padding_idx", None)
    return 0 if padding_index is None else padding_index + 1


def get_max_length(network: Any) -> int:
    return getattr(network.config, "max_position_embeddings", 512) - get_first_position(network)


def _narrow_weights(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Convert to float16 the tensors that lose nothing by it: all of RoBERTa's and XLM-R's. Tied ones stay tied."""
    narrowed: dict[tuple[int, torch.Size], Tensor] = {}
    for tensor in state.values():
        if (key := (tensor.data_ptr(), tensor.shape)) not in narrowed:
            blocks = tensor.flatten().split(2**20)
            is_exact = tensor.is_floating_point() and all(torch.equal(block.half().float(), block) for block in blocks)
            narrowed[key] = tensor.half() if is_exact else tensor
    return {name: narrowed[tensor.data_ptr(), tensor.shape] for name, tensor in state.items()}


def _load_tokenizer(directory: Path, model_type: str) -> Any:
    # CamembertTokenizer rebuilds every vocabulary as Unigram, which fails on a BPE one such as UmBERTo's.
    if model_type == "camembert" and "merges" in read_json(directory / "tokenizer.json", {}).get("model", ()):
        settings = read_json(directory / "tokenizer_config.json", {})
        default_tokens: dict[str, Any] = {key: token for key, token in _CAMEMBERT_TOKENS.items() if key not in settings}
        return TokenizersBackend.from_pretrained(directory, **default_tokens, **_LOCAL_ONLY)
    return AutoTokenizer.from_pretrained(directory, **_LOCAL_ONLY)


@contextmanager
def _suppress_logging() -> Iterator[None]:
    verbosity, has_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_progress_bars:
            logging.enable_progress_bar()
