"""The sentence-transformers modules that turn a transformer's token vectors into one sentence vector.

The library loads and runs each module, but does not resolve their names: it would import whatever modules.json names.
"""

import re
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from verbalize.common.defaults import MEAN_POOLED_MODELS
from verbalize.common.errors import VerbalizeError, format_names
from verbalize.encoding.errors import summarize_exception
from verbalize.encoding.model_files import MODULES_FILE, list_modules, read_json, write_json

_MODULE_TYPES = ("Pooling", "Dense", "LayerNorm", "Normalize")
_TYPE_NAME = re.compile(r"sentence_transformers(?:\.\w+)*\.(\w+)")
_ACTIVATIONS = {
    f"{activation.__module__}.{activation.__name__}"
    for activation in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.SiLU, nn.Sigmoid)
}
_PROMPTS_FILE = "config_sentence_transformers.json"
_TRANSFORMER_FILE = "sentence_bert_config.json"


class SentenceHead(nn.Module):
    """Pooling and the layers after it. A directory without modules.json is mean-pooled.

    A final Normalize module is left out, because an article's passages are averaged before they are normalised.
    """

    def __init__(self, directory: Path, name: str) -> None:
        super().__init__()
        try:
            self.layers = nn.Sequential(*_load_modules(directory, name))
            settings = read_json(directory / _PROMPTS_FILE, {})
            self.prompt = str(settings.get("prompts", {}).get(settings.get("default_prompt_name")) or "")
            self.lowercases = bool(read_json(directory / _TRANSFORMER_FILE, {}).get("do_lower_case"))
        except (AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise VerbalizeError(
                f"The sentence-transformers modules of “{name}” cannot be loaded ({summarize_exception(error)}). "
                "Download the model again, or choose another sentence model."
            ) from error
        self.eval().requires_grad_(False)

    @property
    def is_plain_mean(self) -> bool:
        is_mean = not self.layers or (len(self.layers) == 1 and self.layers[0].pooling_mode == "mean")
        return is_mean and not (self.prompt or self.lowercases)

    def forward(self, token_vectors: Tensor, attention_mask: Tensor, prompt_length: int) -> Tensor:
        """Map token vectors (rows, tokens, hidden_size) and their mask (rows, tokens) to (rows, dimension)."""
        if not self.layers:
            return (token_vectors * attention_mask[..., None]).sum(1) / attention_mask.sum(1, keepdim=True).clamp(min=1)
        features = {"token_embeddings": token_vectors, "attention_mask": attention_mask, "prompt_length": prompt_length}
        return self.layers(features)["sentence_embedding"].float()

    def save_modules(self, directory: Path) -> None:
        """Write the modules beside the transformer's files, in sentence-transformers' layout."""
        paths = {"": "Transformer"}
        for index, module in enumerate(self.layers, 1):
            module_directory = directory / f"{index}_{type(module).__name__}"
            module_directory.mkdir(exist_ok=True)
            module.save(str(module_directory))  # type: ignore[operator]
            paths[module_directory.name] = type(module).__name__
        entries = [
            {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{type_name}"}
            for index, (path, type_name) in enumerate(paths.items())
        ]
        if self.layers:
            write_json(directory / MODULES_FILE, entries)
        prompts = {"prompts": {"default": self.prompt}, "default_prompt_name": "default"}
        write_json(directory / _PROMPTS_FILE, prompts if self.prompt else {})
        write_json(directory / _TRANSFORMER_FILE, {"do_lower_case": self.lowercases})


def _load_modules(directory: Path, name: str) -> list[nn.Module]:
    """Return no module for plain mean pooling, which is not worth the seconds that importing the library takes."""
    entries = list_modules(directory, name)
    if not entries or name in MEAN_POOLED_MODELS:
        return []
    from sentence_transformers.sentence_transformer import modules

    type_names = [match[1] if (match := _TYPE_NAME.fullmatch(entry["type"])) else None for entry in entries]
    if type_names[:2] != ["Transformer", "Pooling"] or not set(type_names[1:]) <= set(_MODULE_TYPES):
        raise VerbalizeError(
            f"“{name}” has the modules {format_names(entry['type'] for entry in entries)}. Choose a sentence model "
            f"that has a Transformer, then Pooling, and no other modules than {format_names(_MODULE_TYPES[1:])}."
        )
    if type_names[-1] == "Normalize":
        entries.pop()
    return [
        _load_module(getattr(modules, str(type_name)), directory, entry["path"])
        for type_name, entry in zip(type_names[1:], entries[1:], strict=False)
    ]


def _load_module(module_class: Any, directory: Path, path: str) -> nn.Module:
    if not re.fullmatch(r"\w+", path):
        raise ValueError(f"the module path {path!r} is not a directory of the model")
    if not (directory / path).is_dir():
        if module_class.__name__ == "Normalize":
            return module_class()
        raise ValueError(f"the directory {path!r} is missing")
    activation = read_json(directory / path / "config.json", {}).get("activation_function")
    if activation is not None and activation not in _ACTIVATIONS:
        raise ValueError(f"the activation function {activation!r} is not supported")
    return module_class.load(str(directory / path), local_files_only=True)
