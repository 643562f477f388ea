"""The masked language model scorer: label-word logits at each template's mask."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor

from verbalize.common.progress import Progress, Step
from verbalize.encoding.encoders import FineTunedEncoder, MaskEncoder
from verbalize.encoding.masked_model import MaskedModel
from verbalize.encoding.passages import Passages, split_passages
from verbalize.encoding.templates import Article, parse_templates
from verbalize.scorers.base import Scorer
from verbalize.scorers.spec import MASKED_LM
from verbalize.scorers.tensor_files import save_tensors
from verbalize.verbalizers.verbalizer import LinearMap, compute_class_scores

_TUNED_LAYERS_FILE = "tuned_top.safetensors"


@dataclass(frozen=True)
class TemplateHead:
    """One frozen verbalizer per template: a `LinearMap` pair with templates as an extra first dimension."""

    weight: Tensor
    bias: Tensor

    @classmethod
    def from_calibration(cls, linear: LinearMap, gains: Tensor, offsets: Tensor) -> TemplateHead:
        """Fold `gains` and `offsets` of shape (templates, classes) into one shared verbalizer."""
        weight, bias = (tensor.detach().cpu() for tensor in linear)
        return cls(gains.cpu()[..., None] * weight, gains.cpu() * bias + offsets.detach().cpu())

    @classmethod
    def from_linear_maps(cls, linear_maps: Sequence[LinearMap]) -> TemplateHead:
        return cls(*(torch.stack(tensors).detach().cpu() for tensors in zip(*linear_maps, strict=True)))

    def score_templates(self, states: Tensor) -> Tensor:
        """Map states (articles, templates, width) to scores (articles, templates, classes)."""
        templates = zip(self.weight, self.bias, states.unbind(1), strict=True)
        return torch.stack([compute_class_scores((weight, bias), state) for weight, bias, state in templates], dim=1)


@dataclass(eq=False, kw_only=True)
class MaskedLMScorer(Scorer):
    """Features are mask states of shape (articles, templates, width).

    With a FineTunedEncoder, the second dimension doubles: the pretrained states, then the fine-tuned ones.
    """

    kind = MASKED_LM

    encoders: Sequence[MaskEncoder]
    """One encoder for all templates or, in the paper recipe, one per template."""
    word_map: LinearMap
    """The verbalizer that gives the class scores for the trainer."""
    template_head: TemplateHead
    template_weight: float = 0.0
    """The weight of the template ensemble in the final logits."""
    model_name: str
    max_passages: int = 1

    def encode_articles(self, articles: Sequence[Article], progress: Progress) -> Tensor:
        states = []
        for index, encoder in enumerate(self.encoders):

            def report_progress(step: Step, index: int = index) -> None:
                progress(Step(step.stage, index * step.total + step.done, len(self.encoders) * step.total))

            states.append(encoder.encode_articles(articles, report_progress))
        return torch.cat(states, dim=1)

    def score_classes(self, features: Tensor) -> Tensor:
        return compute_class_scores(self.word_map, self.get_vectors(features).mean(1))

    def score_templates(self, features: Tensor) -> Tensor:
        """Return scores of shape (articles, templates, classes), from the fine-tuned states if there are any."""
        return self.template_head.score_templates(features[:, -len(self.template_head.bias) :])

    def get_vectors(self, features: Tensor) -> Tensor:
        return features[:, : len(self.template_head.bias)]

    def compute_direct_logits(self, features: Tensor) -> Tensor | None:
        return self.template_weight * self.score_templates(features).mean(1) if self.template_weight else None

    def split_passages(self, articles: Sequence[Article]) -> Passages:
        encoder = self.encoders[0]
        return split_passages(articles, encoder.model.vocabulary, encoder.max_tokens, self.max_passages)

    def get_settings(self) -> dict[str, Any]:
        first = self.encoders[0]
        return {
            "model": self.model_name,
            "model_count": len(self.encoders),
            "templates": [template.source for encoder in self.encoders for template in encoder.templates],
            "max_tokens": first.max_tokens,
            "max_passages": self.max_passages,
            "packed": first.packed,
            "tuned_layer_count": len(first.top) if isinstance(first, FineTunedEncoder) else 0,
            "template_weight": self.template_weight,
        }

    def save_state(self, directory: Path) -> dict[str, Tensor]:
        for number, encoder in enumerate(self.encoders, 1):
            encoder.model.save(directory / f"masked-model-{number}")
            if isinstance(encoder, FineTunedEncoder):
                save_tensors(encoder.top.state_dict(), directory / _TUNED_LAYERS_FILE)
        return {
            "word_weight": self.word_map[0],
            "word_bias": self.word_map[1],
            "template_weight": self.template_head.weight,
            "template_bias": self.template_head.bias,
        }

    @classmethod
    def load_state(cls, settings: Mapping[str, Any], tensors: Mapping[str, Tensor], directory: Path) -> Self:
        templates = parse_templates(settings["templates"])
        template_groups = [(template,) for template in templates] if settings["model_count"] > 1 else [templates]
        encoders = []
        for number, group in enumerate(template_groups, 1):
            model = MaskedModel(directory / f"masked-model-{number}", settings["model"], cached=False)
            encoder = MaskEncoder(model, group, settings["max_tokens"], packed=settings["packed"])
            if settings["tuned_layer_count"]:
                layers = model.copy_top_layers(settings["tuned_layer_count"])
                layers.load_state_dict(load_file(directory / _TUNED_LAYERS_FILE))
                encoder = FineTunedEncoder(encoder, layers)
            encoders.append(encoder)
        return cls(
            encoders=encoders,
            word_map=(tensors["word_weight"], tensors["word_bias"]),
            template_head=TemplateHead(tensors["template_weight"], tensors["template_bias"]),
            template_weight=float(settings["template_weight"]),
            model_name=settings["model"],
            max_passages=int(settings["max_passages"]),
        )
