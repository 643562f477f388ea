"""MaVEN's published recipe: one fully fine-tuned model per template, with a validation split to select a checkpoint."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from verbalize.data.corpus import Examples
from verbalize.encoding.encoders import MaskEncoder
from verbalize.encoding.precision import enable_autocast
from verbalize.encoding.templates import Template
from verbalize.training.model_context import ModelContext
from verbalize.training.optimization import OptimizerConfig, fix_seed, run_optimizer
from verbalize.verbalizers.verbalizer import Verbalizer

SCHEDULE = OptimizerConfig(learning_rate=1e-5, epoch_count=10, batch_size=4)
MAX_TOKENS = 512


@dataclass(frozen=True)
class TemplateModel:
    encoder: MaskEncoder
    verbalizer: Verbalizer
    validation_scores: Tensor
    """Shape (rows, classes). To avoid selection bias, each row has the checkpoint that the others select."""


def train_template(
    context: ModelContext, template: Template, training: Examples, validation: Examples, seed: int, stage: str
) -> TemplateModel:
    model = context.model.load_trainable_copy()
    encoder, verbalizer = MaskEncoder(model, [template], MAX_TOKENS), context.build_verbalizer(model).to(model.device)
    use_bfloat16 = encoder.use_bfloat16
    prompts, labels = encoder.build_prompts(training.articles), torch.tensor(training.labels, device=model.device)
    true_labels = torch.tensor(validation.labels)
    modules = torch.nn.ModuleList([model.network, verbalizer])

    def compute_loss(batch: list[int]) -> Tensor:
        with enable_autocast(model.device, use_bfloat16=use_bfloat16):
            states = encoder.compute_states([prompts[row] for row in batch])
        return functional.cross_entropy(verbalizer(states[:, 0]), labels[batch])

    weights = list(model.network.parameters())
    parameter_groups: list[dict] = [
        {"params": [weight for weight in weights if weight.ndim > 1]},
        {"params": [weight for weight in weights if weight.ndim == 1], "weight_decay": 0.0},
        {
            "params": list(verbalizer.parameters()),
            "weight_decay": 0.0,
            "lr": verbalizer.learning_rate or SCHEDULE.learning_rate,
        },
    ]
    history, best_parameters = [], {}
    with fix_seed(seed):
        modules.train()
        for epoch in run_optimizer(parameter_groups, compute_loss, len(training), SCHEDULE, context.progress, stage):
            modules.eval()
            with torch.no_grad():
                history.append(verbalizer(encoder.encode_articles(validation.articles)[:, 0]))
            if score_checkpoints(torch.stack(history), true_labels).sum(1).argmax() == epoch:
                best_parameters = {
                    name: weight.detach().to("cpu", copy=True) for name, weight in modules.named_parameters()
                }
            modules.train()
    for name, weight in modules.eval().named_parameters():
        weight.copy_(best_parameters[name])
    return TemplateModel(encoder, verbalizer, select_leave_one_out_scores(torch.stack(history), true_labels))


def score_checkpoints(history: Tensor, true_labels: Tensor) -> Tensor:
    """Return scores of shape (checkpoints, rows): 1 for a correct row, minus a small loss term that breaks ties."""
    losses = functional.cross_entropy(history.mT.double(), true_labels.expand(len(history), -1), reduction="none")
    return (history.argmax(2) == true_labels).double() - losses / (1 + losses.sum())


def select_leave_one_out_scores(history: Tensor, true_labels: Tensor) -> Tensor:
    """Select from `history` (checkpoints, rows, classes) each row's scores at the other rows' best checkpoint."""
    checkpoint_scores = score_checkpoints(history, true_labels)
    return history[
        (checkpoint_scores.sum(1, keepdim=True) - checkpoint_scores).argmax(0), torch.arange(len(true_labels))
    ]
