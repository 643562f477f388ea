"""Conversion of format-1 classifiers to format 2, in memory. This module does not import torch."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from verbalize.common.serialization import compute_digest, rename_keys
from verbalize.scorers.spec import CLASS_EMBEDDINGS, MASKED_LM, ScorerSpec

if TYPE_CHECKING:
    from torch import Tensor

_RENAMED_KEYS = {
    "taught": "training_keys",
    "right": "correct_count",
    "rows": "row_count",
    "learnt_rows": "training_row_count",
    "agreed": "agreement_count",
    "compared": "compared_count",
    "texts_a_second": "texts_per_second",
}


def convert_manifest(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the parsed classifier.json of format 1."""
    manifest = rename_keys(stored, _RENAMED_KEYS)
    for section in ("accuracy", "student"):
        manifest[section] = manifest[section] and rename_keys(manifest[section], _RENAMED_KEYS)
    masked_settings = {
        "model": manifest["model"],
        "model_count": manifest.pop("masked_models"),
        "templates": manifest["templates"],
        "max_tokens": manifest["max_tokens"],
        "max_passages": manifest["passages"],
        "packed": manifest.pop("packed"),
        "tuned_layer_count": manifest.pop("tuned_layers"),
        "template_weight": manifest.pop("template_share"),
    }
    sentence_settings = {
        "model": manifest["sentence_model"],
        "field": manifest.pop("sentence_field"),
        "max_tokens": manifest["max_tokens"],
    }
    scorers = [{"kind": MASKED_LM, "settings": masked_settings}]
    if manifest["sentence_model"] is not None:
        scorers.append({"kind": CLASS_EMBEDDINGS, "settings": sentence_settings})
    manifest["id"] = f"format-1-{compute_digest({**stored, 'threshold': None})[:6]}"
    return manifest | {"format": 2, "scorers": [] if manifest["student"] else scorers}


def convert_tensors(tensors: Mapping[str, Tensor], scorers: Sequence[ScorerSpec]) -> Mapping[str, Tensor]:
    """Convert the contents of heads.safetensors if they have format-1 names.

    The names decide, because `write_metadata` upgrades a directory's manifest and leaves its weights unchanged.
    """
    if "template.weight" not in tensors:
        return tensors
    template_weight, template_bias = tensors["template.weight"], tensors["template.bias"]
    converted = {
        f"scorer.{MASKED_LM}.template_weight": template_weight,
        f"scorer.{MASKED_LM}.template_bias": template_bias,
        # Without a linear head no word map was stored, so the first template's verbalizer is used.
        f"scorer.{MASKED_LM}.word_weight": template_weight[0],
        f"scorer.{MASKED_LM}.word_bias": template_bias[0],
    }
    if "quick.bias" not in tensors:
        return converted
    # Format 1 folded the gains into the scorers' weights, and scaled the head's logits at prediction time.
    bias, head_weight = tensors["quick.bias"], 1 - scorers[0].settings["template_weight"]
    gains = bias.new_full(bias.shape, head_weight)
    return converted | {
        f"scorer.{MASKED_LM}.word_weight": tensors["quick.word_weight"].T,
        f"scorer.{MASKED_LM}.word_bias": bias.new_zeros(bias.shape),
        f"scorer.{CLASS_EMBEDDINGS}.class_embeddings": tensors["quick.sentence_weight"].T,
        f"scorer.{CLASS_EMBEDDINGS}.name_embeddings": tensors["topics"],
        f"head.center.{MASKED_LM}": tensors["quick.state_centre"],
        f"head.center.{CLASS_EMBEDDINGS}": tensors["quick.embedding_centre"][None],
        f"head.gain.{MASKED_LM}": gains,
        f"head.gain.{CLASS_EMBEDDINGS}": gains,
        "head.feature_weight": head_weight * tensors["quick.feature_weight"],
        "head.bias": head_weight * bias,
    }
