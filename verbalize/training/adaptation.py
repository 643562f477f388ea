"""Domain adaptation: continued masked language modelling on the project's articles."""

import math
import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from verbalize.common.defaults import MAX_TOKENS
from verbalize.common.errors import VerbalizeError
from verbalize.common.files import write_atomically
from verbalize.common.limits import MIN_ADAPTATION_ROWS
from verbalize.common.progress import Progress, Step
from verbalize.data.corpus import get_text_key
from verbalize.encoding.batching import batch_by_length
from verbalize.encoding.masked_model import MaskedModel
from verbalize.encoding.packing import TokenSequence, truncate_text
from verbalize.encoding.precision import enable_autocast, should_use_bfloat16
from verbalize.encoding.templates import Article
from verbalize.encoding.vocabulary import Vocabulary
from verbalize.training.model_context import ModelContext
from verbalize.training.optimization import OptimizerConfig, fix_seed, run_optimizer

_MASK_RATIO = 0.15
_MAX_HELD_OUT_COUNT = 200
_LEARNING_RATE = 5e-5
_BATCH_SIZE = 8


@dataclass(frozen=True)
class _MaskedExample:
    sequence: TokenSequence
    target_ids: list[int]


def adapt_model(
    context: ModelContext, articles: Sequence[Article], output_directory: Path, *, epochs: int = 1, seed: int = 0
) -> pd.DataFrame:
    """Save an adapted copy of the model. `articles` must be in random order, because the first are held out.

    Returns the top-1 accuracy on held-out masks, before and after, for random tokens and for label words.
    """
    model, vocabulary, progress = context.model, context.model.vocabulary, context.progress
    if output_directory.exists():
        raise VerbalizeError(f"“{output_directory.name}” exists already. Give the adapted model another name.")
    distinct_articles = {get_text_key(article): article for article in articles}.values()
    max_tokens = min(MAX_TOKENS, model.max_length - vocabulary.special_token_count)
    rows = [ids for article in distinct_articles if (ids := truncate_text(vocabulary, article, max_tokens))]
    if len(rows) < MIN_ADAPTATION_ROWS or epochs < 1:
        raise VerbalizeError(
            f"Adapting needs at least {MIN_ADAPTATION_ROWS} articles and 1 epoch, and got {len(rows)} and {epochs}. "
            "It works best with thousands of articles."
        )
    held_out_count = min(_MAX_HELD_OUT_COUNT, len(rows) // 5)
    held_out_rows, training_rows = rows[:held_out_count], rows[held_out_count:]
    label_words = {
        variant.token_ids for words in context.word_lists for word in words if word.on for variant in word.variants
    }
    generator = random.Random(seed)
    test_sets = {
        "Random words": [_mask_tokens(vocabulary, ids, _sample_indices(ids, generator)) for ids in held_out_rows],
        "Label words": [
            _mask_tokens(vocabulary, ids, indices)
            for ids in held_out_rows
            if (indices := _find_word_indices(label_words, ids))
        ],
    }
    accuracies_before = [_compute_accuracy(model, examples, progress) for examples in test_sets.values()]
    adapted = model.load_trainable_copy()
    with fix_seed(seed):
        _train_model(adapted, training_rows, epochs, generator, progress)
    metrics = {
        "words": list(test_sets),
        "blanks": [sum(len(example.target_ids) for example in examples) for examples in test_sets.values()],
        "before": accuracies_before,
        "after": [_compute_accuracy(adapted, examples, progress) for examples in test_sets.values()],
    }
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with write_atomically(output_directory) as temporary_directory:
        adapted.save(temporary_directory)
    return pd.DataFrame(metrics)


def _train_model(
    model: MaskedModel, rows: Sequence[list[int]], epoch_count: int, generator: random.Random, progress: Progress
) -> None:
    use_bfloat16 = should_use_bfloat16(learning=True) and model.supports_bfloat16

    def compute_loss(batch: list[int]) -> Tensor:
        examples = [
            _mask_tokens(model.vocabulary, rows[row], _sample_indices(rows[row], generator), generator) for row in batch
        ]
        with enable_autocast(model.device, use_bfloat16=use_bfloat16):
            logits, target_ids = _predict_masks(model, examples)
        return functional.cross_entropy(logits.float(), target_ids)

    # The embeddings stay frozen: they are most of a multilingual model, and a few thousand articles change them little.
    parameters = [parameter for parameter in model.network.parameters() if len(parameter) < len(model.vocabulary)]
    config = OptimizerConfig(learning_rate=_LEARNING_RATE, epoch_count=epoch_count, batch_size=_BATCH_SIZE)
    model.network.train()
    list(run_optimizer([{"params": parameters}], compute_loss, len(rows), config, progress, "Adapting the model"))
    model.network.eval()


def _sample_indices(ids: list[int], generator: random.Random) -> list[int]:
    return sorted(generator.sample(range(len(ids)), max(1, round(_MASK_RATIO * len(ids)))))


def _find_word_indices(words: Collection[tuple[int, ...]], ids: list[int]) -> list[int]:
    """Return the indices of the tokens in `ids` that are part of one of `words`."""
    spans = (range(start, start + size) for size in {*map(len, words)} for start in range(len(ids) - size + 1))
    return sorted({index for span in spans if tuple(ids[span.start : span.stop]) in words for index in span})


def _mask_tokens(
    vocabulary: Vocabulary, ids: list[int], indices: list[int], generator: random.Random | None = None
) -> _MaskedExample:
    """Mask `indices`. With a `generator`, as in BERT, 10% keep their token and 10% get a random one."""
    masked_ids, mask_id = list(ids), vocabulary.tokenizer.mask_token_id
    for index in indices:
        masked_ids[index] = mask_id
        if generator:
            masked_ids[index] = generator.choice([*[mask_id] * 8, ids[index], generator.randrange(len(vocabulary))])
    sequence = TokenSequence(mask_indices=dict(enumerate(len(vocabulary.prefix_ids) + index for index in indices)))
    sequence.append_tokens(vocabulary.add_special_tokens(masked_ids), 0)
    return _MaskedExample(sequence, [ids[index] for index in indices])


def _predict_masks(model: MaskedModel, examples: Sequence[_MaskedExample]) -> tuple[Tensor, Tensor]:
    """Return the logits (masks, vocabulary size) and the target ids (masks,)."""
    logits = model.decoder(model.compute_mask_states([example.sequence for example in examples]))
    target_ids = [target_id for example in examples for target_id in example.target_ids]
    return logits, torch.tensor(target_ids, device=model.device)


@torch.no_grad()
def _compute_accuracy(model: MaskedModel, examples: Sequence[_MaskedExample], progress: Progress) -> float:
    correct_count = done_count = 0
    for batch in batch_by_length([len(example.sequence.ids) for example in examples], model.device):
        logits, target_ids = _predict_masks(model, [examples[row] for row in batch])
        correct_count += int((logits.argmax(1) == target_ids).sum())
        done_count += len(batch)
        progress(Step("Filling held-out blanks", done_count, len(examples)))
    return correct_count / sum(len(example.target_ids) for example in examples) if examples else math.nan
