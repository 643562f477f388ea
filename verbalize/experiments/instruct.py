"""The instruct baseline: a chat model ranks the class names by likelihood, so its answer is always a class."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, Cache, DynamicCache

from verbalize.common.defaults import MAX_TOKENS
from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.data.corpus import Examples
from verbalize.encoding.batching import build_additive_mask
from verbalize.encoding.packing import TRUNK, TokenSequence, truncate_text
from verbalize.encoding.pretrained import get_max_length, load_pretrained
from verbalize.encoding.templates import ENTITY, Article

_CONTENT_PLACEHOLDER = "\x00content\x00"
_RESERVED_TOKEN_COUNT = 64


class InstructModel:
    def __init__(self, directory: Path, name: str) -> None:
        self.name = name
        self.network, self.vocabulary, missing_weights = load_pretrained(AutoModelForCausalLM, directory, name)
        tokenizer = self.vocabulary.tokenizer
        if missing_weights or not tokenizer.chat_template:
            raise VerbalizeError(
                f"“{name}” is not a complete causal model with a chat template. "
                "Choose a model such as HuggingFaceTB/SmolLM2-135M-Instruct."
            )
        chat = tokenizer.apply_chat_template(
            [{"role": "user", "content": _CONTENT_PLACEHOLDER}], add_generation_prompt=True, tokenize=False
        )
        # The chat template is tokenized apart from the articles, so that only its markers become special tokens.
        self._chat_prefix, self._chat_suffix = (
            tokenizer.encode(side, add_special_tokens=False) for side in chat.split(_CONTENT_PLACEHOLDER)
        )

    def encode_prefix(self, classes: Sequence[str], examples: Examples) -> list[int]:
        """Return the token ids that all prompts share: the instruction and the examples."""
        task = f"Classify the text into one of these classes: {', '.join(classes)}. Answer with the class alone.\n\n"
        ids = self._chat_prefix + self.vocabulary.encode(task)
        for article, label in zip(examples.articles, examples.class_indices, strict=True):
            ids += self._encode_article(article) + self.vocabulary.encode(f" {classes[label]}\n\n")
        token_count, max_length = len(ids) + MAX_TOKENS + _RESERVED_TOKEN_COUNT, get_max_length(self.network)
        if token_count > max_length:
            raise VerbalizeError(
                f"{len(examples)} examples need {token_count:,} tokens, and the limit of “{self.name}” is "
                f"{max_length:,}. Use fewer examples."
            )
        return ids

    def encode_question(self, article: Article) -> list[int]:
        return self._encode_article(article) + self._chat_suffix

    def encode_answer(self, class_name: str) -> list[int]:
        """Include the end-of-turn token, so that a name gains nothing from being a prefix of another."""
        return [*self.vocabulary.encode(class_name), self.vocabulary.tokenizer.eos_token_id]

    @torch.no_grad()
    def score_classes(
        self,
        classes: Sequence[str],
        examples: Examples,
        articles: Sequence[Article],
        progress: Progress = ignore_progress,
    ) -> Tensor:
        """Return log P(class name | prompt), of shape (articles, classes). The prefix is encoded once."""
        prefix = torch.tensor([self.encode_prefix(classes, examples)], device=self.network.device)
        cache = DynamicCache()
        self.network(prefix, cache=cache, use_cache=True, logits_to_keep=1)
        answers, scores = list(map(self.encode_answer, classes)), torch.empty(len(articles), len(classes))
        for row, article in enumerate(articles):
            progress(Step(f"Asking {self.name}", row, len(articles)))
            scores[row] = self._score_answers(cache, self.encode_question(article), answers)
        return scores

    def _score_answers(self, cache: Cache, question: list[int], answers: list[list[int]]) -> Tensor:
        """Return the log-likelihoods (answers,) from one forward pass, with each answer as a branch of the question."""
        device, prefix_length = self.network.device, cache.get_seq_length()
        sequence = TokenSequence()
        sequence.append_tokens(question[:-1], prefix_length)
        for branch, answer in enumerate(answers, 1):
            sequence.append_tokens([question[-1], *answer[:-1]], prefix_length + len(question) - 1, branch)
        ids, positions, branches = (
            torch.tensor([values], device=device) for values in (sequence.ids, sequence.positions, sequence.branches)
        )
        is_visible = ((branches[:, None] == TRUNK) | (branches[:, None] == branches[..., None])).tril()
        mask = build_additive_mask(torch.nn.functional.pad(is_visible, (prefix_length, 0), value=True))
        target_ids = torch.tensor([token_id for answer in answers for token_id in answer], device=device)
        output = self.network(
            ids, attention_mask=mask, position_ids=positions, cache=cache, logits_to_keep=len(target_ids)
        )
        cache.crop(-len(sequence.ids))
        log_probabilities = output.logits[0].log_softmax(1).gather(1, target_ids[:, None])
        return torch.stack([values.sum() for values in log_probabilities.split(list(map(len, answers)))])

    def _encode_article(self, article: Article) -> list[int]:
        entity = f"\nEntity to classify: {article[ENTITY]}" if article.get(ENTITY) else ""
        text_ids = truncate_text(self.vocabulary, article, MAX_TOKENS, leading_space=True)
        return self.vocabulary.encode("Text:") + text_ids + self.vocabulary.encode(f"{entity}\nClass:")
