"""Verbalizers map mask states to class scores."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from verbalize.verbalizers.label_words import LabelWord

type LinearMap = tuple[Tensor, Tensor]
"""Weights (classes, [alternatives,] hidden_size) and biases (classes, [alternatives])."""
type WordLists = Sequence[Sequence[LabelWord]]


def compute_class_scores(linear_map: LinearMap, states: Tensor) -> Tensor:
    """Map states (..., hidden_size) to scores (..., classes): the maximum of W h + b over a class's alternatives."""
    weight, bias = (tensor.to(states.device) for tensor in linear_map)
    scores = nn.functional.linear(states, weight.flatten(0, -2), bias.flatten())
    return scores.unflatten(-1, (len(bias), -1)).amax(-1)


class Verbalizer(nn.Module, ABC):
    """Every verbalizer is a linear map of mask states, so training, scoring and export are written once."""

    learning_rate: float | None = None
    """The learning rate of its parameters, if it differs from the recipe's."""

    def __init__(self, word_lists: WordLists, decoder: nn.Linear) -> None:
        super().__init__()
        self.class_count = len(word_lists)
        self.entries = [
            (class_index, variant, weight)
            for class_index, words in enumerate(word_lists)
            for word in words
            if word.on
            for variant, weight in word.weighted_variants
        ]
        self._decoder = (decoder,)  # The tuple keeps the decoder out of this module's parameters.

    @abstractmethod
    def get_linear_map(self) -> LinearMap: ...

    def forward(self, states: Tensor) -> Tensor:
        return compute_class_scores(self.get_linear_map(), states)

    def get_word_weights(self) -> Tensor:
        """Return the weights of shape (entries,)."""
        return torch.tensor([weight for _, _, weight in self.entries])

    def _compute_group_means(self, group_indices: Sequence[int]) -> LinearMap:
        """Return Σ wᵢ rowᵢ / Σ wᵢ over the entries i of each group, as (groups, hidden_size) and (groups,)."""
        rows = get_word_rows([variant.token_ids for _, variant, _ in self.entries], self._decoder[0])
        groups: list[list[int]] = [[] for _ in range(max(group_indices) + 1)]
        for entry_index, group_index in enumerate(group_indices):
            groups[group_index].append(entry_index)
        weights = self.get_word_weights().to(rows.device)[:, None]
        means = _sum_rows(rows * weights, groups) / _sum_rows(weights, groups)
        return means[:, :-1], means[:, -1]


class ManualVerbalizer(Verbalizer):
    """A class's score is the weighted mean of its words' logits: MaVEN's equation 1 when the weights are equal."""

    def get_linear_map(self) -> LinearMap:
        return self._compute_group_means([class_index for class_index, _, _ in self.entries])


class MavenVerbalizer(ManualVerbalizer):
    """MaVEN's equation 4: the weights are trained with the model, as logarithms so that they stay positive."""

    def __init__(self, word_lists: WordLists, decoder: nn.Linear) -> None:
        super().__init__(word_lists, decoder)
        self.log_weights = nn.Parameter(super().get_word_weights().log(), requires_grad=False)

    def get_word_weights(self) -> Tensor:
        return self.log_weights.exp()


class SoftVerbalizer(ManualVerbalizer):
    """WARP: one trainable vector per class, initialised with the weighted mean of its words."""

    learning_rate = 3e-4

    def __init__(self, word_lists: WordLists, decoder: nn.Linear) -> None:
        super().__init__(word_lists, decoder)
        self.weight, self.bias = (
            nn.Parameter(tensor.detach().clone(), requires_grad=False) for tensor in super().get_linear_map()
        )

    def get_linear_map(self) -> LinearMap:
        return self.weight, self.bias


class NPPromptVerbalizer(Verbalizer):
    """A class's score is the maximum over its core words of Σ softmax(cosine)ᵢ logitᵢ, over the word's neighbours i."""

    def get_word_weights(self) -> Tensor:
        return torch.tensor([variant.similarity for _, variant, _ in self.entries]).exp()

    def get_linear_map(self) -> LinearMap:
        keys = [(class_index, variant.core_word or variant.word) for class_index, variant, _ in self.entries]
        group_indices = {key: index for index, key in enumerate(dict.fromkeys(keys))}
        weight, bias = self._compute_group_means([group_indices[key] for key in keys])
        class_groups = defaultdict(list)
        for (class_index, _), group_index in group_indices.items():
            class_groups[class_index].append(group_index)
        # Classes are padded by repeating their alternatives, which does not change the maximum.
        count = max(map(len, class_groups.values()))
        alternatives = torch.tensor([(class_groups[index] * count)[:count] for index in range(self.class_count)])
        return weight[alternatives], bias[alternatives]


def get_word_rows(words: Sequence[tuple[int, ...]], decoder: nn.Linear) -> Tensor:
    """Return (words, hidden_size + 1): the mean of each word's decoder rows, with the bias last."""
    bias = decoder.weight.new_zeros(decoder.out_features) if decoder.bias is None else decoder.bias
    sums = torch.cat([_sum_rows(decoder.weight, words), _sum_rows(bias[:, None], words)], dim=1)
    return sums / torch.tensor(list(map(len, words)), device=sums.device)[:, None]


def _sum_rows(matrix: Tensor, groups: Sequence[Sequence[int]]) -> Tensor:
    """Return (groups, columns): the sum of each group's rows. Unlike index_add, this is deterministic on CUDA."""
    indices = torch.tensor([index for group in groups for index in group], device=matrix.device)
    offsets = torch.tensor([0, *accumulate(map(len, groups[:-1]))], device=matrix.device)
    return nn.functional.embedding_bag(indices, matrix, offsets, mode="sum")
