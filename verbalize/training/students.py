"""The two student models, each trained on the full classifier's probabilities."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors.numpy import save
from torch import Tensor, nn
from torch.nn import functional

from verbalize.common.paths import create_temporary_directory
from verbalize.common.progress import Progress
from verbalize.encoding.batching import batch_by_length, pad_rows
from verbalize.encoding.precision import enable_autocast
from verbalize.inference.compact import import_onnxruntime
from verbalize.scorers.objective import SINGLE_LABEL, MultiLabelObjective, Objective
from verbalize.training.optimization import OptimizerConfig, fix_seed, run_optimizer
from verbalize.training.ridge import Ridge

type TokenIds = Sequence[list[int]]

_MAX_LEXICAL_FEATURES = 8000
_LEXICAL_FEATURE_SCALE = 0.5
_FREQUENCY_SMOOTHING = 3e-3
_BATCH_SIZE = 16
_TARGET_STEP_COUNT = 300
_MAX_EPOCHS = 4
_LEARNING_RATE = 5e-5


def train_static_student(
    network: Any, token_ids: TokenIds, targets: Tensor, objective: Objective = SINGLE_LABEL
) -> bytes:
    """Return a safetensors table of shape (vocabulary, classes + 1), fitted to `targets` (rows, classes).

    Row t is weight[t] * [logits[t], 1], so a text's logits are the weighted mean of its tokens' logits. As in
    model2vec, token vectors are fixed and weight[t] = a / (a + frequency[t]). The linear head is folded into the table.
    """
    vectors = network.get_input_embeddings().weight.detach().cpu()
    vectors = functional.normalize(vectors - vectors.mean(0), dim=1)
    vocabulary_size, width = vectors.shape
    counts = Counter(token_id for row in token_ids for token_id in row)
    frequencies = torch.bincount(torch.tensor([*counts.elements()]), minlength=vocabulary_size) / counts.total()
    weights = _FREQUENCY_SMOOTHING / (_FREQUENCY_SMOOTHING + frequencies)

    frequent_ids = torch.tensor([token_id for token_id, _ in counts.most_common(_MAX_LEXICAL_FEATURES)])
    mean_vectors, lexical_features = [], []
    for row in map(torch.tensor, token_ids):
        weighted_counts = torch.bincount(row, minlength=vocabulary_size) * weights
        mean_vectors.append(weights[row] @ vectors[row] / weighted_counts.sum())
        lexical_features.append(weighted_counts[frequent_ids] / weighted_counts.sum())
    features = torch.cat([torch.stack(mean_vectors), _LEXICAL_FEATURE_SCALE * torch.stack(lexical_features)], dim=1)
    head, bias = _fit_linear_head(features, targets, objective)

    logits = vectors @ head[:width] + bias
    logits[frequent_ids] += _LEXICAL_FEATURE_SCALE * head[width:]
    table = torch.cat([logits, torch.ones(vocabulary_size, 1)], dim=1) * weights[:, None]
    return save({"table": table.half().numpy()})


class _MeanPoolingClassifier(nn.Module):
    def __init__(self, network: Any, class_count: int) -> None:
        super().__init__()
        self.network, self.head = network, nn.Linear(network.config.hidden_size, class_count, device=network.device)

    def forward(self, ids: Tensor) -> Tensor:
        """Map unpadded `ids` (1, tokens) to logits (1, classes). This is the exported graph."""
        return self.head(self.network(input_ids=ids).last_hidden_state.mean(1))

    def embed_rows(self, token_ids: TokenIds, *, use_bfloat16: bool) -> Tensor:
        """Return mean-pooled hidden states of shape (rows, width)."""
        device = self.network.device
        mask = pad_rows([[1] * len(row) for row in token_ids], 0).to(device)
        with enable_autocast(device, use_bfloat16=use_bfloat16):
            hidden = self.network(input_ids=pad_rows(token_ids, 0).to(device), attention_mask=mask).last_hidden_state
        return (hidden.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def train_minilm_student(
    network: Any,
    token_ids: TokenIds,
    targets: Tensor,
    objective: Objective = SINGLE_LABEL,
    *,
    use_bfloat16: bool,
    seed: int,
    progress: Progress,
) -> bytes:
    """Fine-tune `network` in place on `targets` (rows, classes), from a ridge head, and return an int8 ONNX graph."""
    lengths = [len(row) for row in token_ids]
    with fix_seed(seed):
        classifier = _MeanPoolingClassifier(network, targets.shape[1])

        def embed_batch(indices: list[int]) -> Tensor:
            return classifier.embed_rows([token_ids[index] for index in indices], use_bfloat16=use_bfloat16)

        embeddings = torch.empty(len(token_ids), classifier.head.in_features)
        for indices in batch_by_length(lengths, network.device):
            embeddings[indices] = embed_batch(indices).cpu()
        head, bias = _fit_linear_head(embeddings, targets, objective)
        classifier.head.load_state_dict({"weight": head.T, "bias": bias})

        # Batches of similar length halve the computation spent on padding.
        order = torch.tensor(lengths).mul(1 + 0.3 * torch.rand(len(lengths))).argsort()
        batches = [batch.tolist() for batch in order.split(_BATCH_SIZE)]

        def compute_loss(batch_indices: list[int]) -> Tensor:
            indices = batches[batch_indices[0]]
            logits = classifier.head(embed_batch(indices))
            return objective.compute_loss(logits, targets[indices].to(logits.device))

        # The transformer layers are `encoder` in BERT, `transformer` in DistilBERT and `layers` in ModernBERT.
        frozen_prefixes = ("network.embeddings.", "network.pooler.")
        parameters = [value for name, value in classifier.named_parameters() if not name.startswith(frozen_prefixes)]
        epoch_count = max(1, min(_MAX_EPOCHS, round(_TARGET_STEP_COUNT / len(batches))))
        schedule = OptimizerConfig(learning_rate=_LEARNING_RATE, epoch_count=epoch_count, batch_size=1)
        stage = "Teaching the student"
        list(run_optimizer([{"params": parameters}], compute_loss, len(batches), schedule, progress, stage))
    return _export_quantized_graph(classifier.cpu().eval())


def _fit_linear_head(features: Tensor, targets: Tensor, objective: Objective) -> tuple[Tensor, Tensor]:
    """Return weights (width, classes) and bias (classes,) from `features` (rows, width) and `targets` (rows, classes).

    logits = scale * ridge(features) + offsets, which minimize the leave-one-out loss. With one class per row, the scale
    is shared and the offsets are log(class prior) / 2.
    """
    feature_mean, priors = features.mean(0), targets.mean(0)
    mean_norm = (features - feature_mean).norm(dim=1).mean().clamp(min=1e-6)
    ridge = Ridge((features - feature_mean) / mean_norm, 1.0)
    leave_one_out = ridge.predict_leave_one_out(targets - priors)
    if isinstance(objective, MultiLabelObjective):
        scale, offsets = _fit_class_calibration(leave_one_out, targets, objective)
    else:
        offsets = 0.5 * priors.clamp(min=1e-4).log()
        scale = min(
            torch.logspace(0, 2, 41),
            key=lambda scale: objective.compute_loss(scale * leave_one_out + offsets, targets).item(),
        )
    head = ridge.solve_weights(targets - priors) * scale / mean_norm
    return head, offsets - feature_mean @ head


def _fit_class_calibration(scores: Tensor, targets: Tensor, objective: Objective) -> tuple[Tensor, Tensor]:
    """Return each class's scale and offset, by Platt scaling of `scores` (rows, classes) to soft `targets`."""
    deviations = scores.std(0).clamp(min=1e-6)
    parameters = torch.stack([torch.ones_like(deviations), targets.mean(0).logit(1e-4)]).requires_grad_()
    optimizer = torch.optim.LBFGS([parameters], max_iter=100, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        loss = objective.compute_loss(parameters[0] * scores / deviations + parameters[1], targets)
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    scales, offsets = parameters.detach()
    return scales / deviations, offsets


def _export_quantized_graph(classifier: _MeanPoolingClassifier) -> bytes:
    import_onnxruntime()
    from onnxruntime.quantization import QuantType, quantize_dynamic

    classifier.network.set_attn_implementation("eager")
    with create_temporary_directory() as directory, _suppress_warnings():
        float_path, quantized_path = Path(directory) / "float32.onnx", Path(directory) / "int8.onnx"
        # The dynamo exporter writes the paths of this machine's source files into the graph.
        torch.onnx.export(
            classifier,
            (torch.ones(1, 8, dtype=torch.long),),
            float_path,
            dynamo=False,
            input_names=["ids"],
            output_names=["logits"],
            dynamic_axes={"ids": {1: "tokens"}},
        )
        # Seven-bit weights cannot overflow on processors without VNNI, so predictions are the same on all.
        quantize_dynamic(float_path, quantized_path, per_channel=True, reduce_range=True, weight_type=QuantType.QInt8)
        return quantized_path.read_bytes()


@contextmanager
def _suppress_warnings() -> Iterator[None]:
    previous_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(previous_level)
