"""Token sequences for an article and its templates.

In a packed sequence the text is encoded once, as the trunk, and each template is a branch. The trunk attends only to
itself, and a branch to the trunk and itself. Position ids put each prefix just before the text and each suffix just
after it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from verbalize.common.errors import VerbalizeError
from verbalize.encoding.templates import ENTITY, MASK, TEXT, Article, Template, get_template_columns
from verbalize.encoding.vocabulary import Vocabulary

TRUNK = 0
PADDING = -1
MIN_TEXT_TOKENS = 16
MAX_CHARACTERS_PER_TOKEN = 24


@dataclass
class TokenSequence:
    ids: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    branches: list[int] = field(default_factory=list)
    mask_indices: dict[int, int] = field(default_factory=dict)
    """The index in `ids` of each template's mask, by template index."""

    def append_tokens(self, ids: Sequence[int], first_position: int, branch: int = TRUNK) -> None:
        self.ids += ids
        self.positions += range(first_position, first_position + len(ids))
        self.branches += [branch] * len(ids)

    def pad_to_length(self, length: int, pad_id: int) -> None:
        self.append_tokens([pad_id] * (length - len(self.ids)), 0, PADDING)


type Prompt = list[TokenSequence]
"""The sequences of one article: one if its templates are packed, else one per template."""


def flatten_prompts(prompts: Sequence[Prompt]) -> list[TokenSequence]:
    return [sequence for prompt in prompts for sequence in prompt]


@dataclass(frozen=True)
class _TemplateTokens:
    """A filled template's tokens before and after the text."""

    template_index: int
    prefix: list[int]
    suffix: list[int]
    has_space_before_text: bool


@dataclass(frozen=True)
class Packer:
    vocabulary: Vocabulary
    templates: tuple[Template, ...]
    max_tokens: int
    model_length: int
    packed: bool

    def build_prompts(self, articles: Sequence[Article]) -> list[Prompt]:
        if get_template_columns(self.templates):  # Each article then fills the templates differently.
            return [self._build_prompts(self._group_templates(article), [article])[0] for article in articles]
        return self._build_prompts(self._group_templates({}), articles) if articles else []

    def require_text_capacity(self) -> None:
        """Raise if the templates, with empty fields, leave fewer than MIN_TEXT_TOKENS positions for the text."""
        for group in self._group_templates(dict.fromkeys(get_template_columns(self.templates), "")):
            if (capacity := self._get_text_capacity(group)) < MIN_TEXT_TOKENS:
                longest = max(group, key=lambda tokens: len(tokens.prefix) + len(tokens.suffix))
                raise VerbalizeError(
                    f"The template “{self.templates[longest.template_index].source[:50]}…” leaves no room for the "
                    f"text: the templates take {self.model_length - capacity:,} tokens, and the model's limit is "
                    f"{self.model_length:,}. Shorten it."
                )

    def _group_templates(self, article: Article) -> list[list[_TemplateTokens]]:
        """Return the templates of each sequence."""
        separate, shared = [], []
        for template_index, template in enumerate(self.templates):
            tokens = self._tokenize_template(template_index, article)
            if self.packed and template.has_text:
                shared.append(tokens)
            else:
                separate.append([tokens])
        return [*separate, shared] if shared else separate

    def _tokenize_template(self, template_index: int, article: Article) -> _TemplateTokens:
        prefix: list[int] = []
        suffix: list[int] = []
        side, ends_with_space, has_space_before_text = prefix, False, False
        for part in self.templates[template_index].fill_fields(article):
            if not part.is_field:
                literal = re.sub(r"\s+", " ", part.value)
                # A trailing space belongs to what follows: the mask absorbs it, and the text starts with it.
                side += self.vocabulary.encode(literal.rstrip())
                ends_with_space = literal.endswith(" ")
            elif part.value == MASK:
                side.append(self.vocabulary.tokenizer.mask_token_id)
                ends_with_space = False
            else:
                side, has_space_before_text = suffix, ends_with_space
        return _TemplateTokens(template_index, prefix, suffix, has_space_before_text)

    def _get_text_capacity(self, group: list[_TemplateTokens]) -> int:
        template_length = max(len(tokens.prefix) for tokens in group) + max(len(tokens.suffix) for tokens in group)
        return self.model_length - self.vocabulary.special_token_count - template_length

    def _build_prompts(self, groups: list[list[_TemplateTokens]], articles: Sequence[Article]) -> list[Prompt]:
        return list(map(list, zip(*(self._build_sequences(group, articles) for group in groups), strict=True)))

    def _build_sequences(self, group: list[_TemplateTokens], articles: Sequence[Article]) -> list[TokenSequence]:
        if (capacity := self._get_text_capacity(group)) < 1:
            raise VerbalizeError(
                f"The templates and their columns leave no room for the article “{articles[0][TEXT][:50]}…”. "
                "Only {text} is truncated, so choose long columns as text columns and not as template fields."
            )
        if not self.templates[group[0].template_index].has_text:
            return [self._build_sequence(group, []) for _ in articles]
        limit, leading_space = min(capacity, self.max_tokens), any(tokens.has_space_before_text for tokens in group)
        token_ids = truncate_texts(self.vocabulary, articles, limit, leading_space=leading_space)
        return [self._build_sequence(group, text_ids) for text_ids in token_ids]

    def _build_sequence(self, group: list[_TemplateTokens], text_ids: list[int]) -> TokenSequence:
        vocabulary = self.vocabulary
        text_start = len(vocabulary.prefix_ids) + max(len(tokens.prefix) for tokens in group)
        text_end = text_start + len(text_ids)
        sequence, mask_id = TokenSequence(), vocabulary.mask_id

        def append_branch(template_index: int, ids: list[int], first_position: int) -> None:
            if mask_id is not None and mask_id in ids:
                sequence.mask_indices[template_index] = len(sequence.ids) + ids.index(mask_id)
            sequence.append_tokens(ids, first_position, template_index + 1 if len(group) > 1 else TRUNK)

        sequence.append_tokens(vocabulary.prefix_ids, 0)
        for tokens in group:
            append_branch(tokens.template_index, tokens.prefix, text_start - len(tokens.prefix))
        sequence.append_tokens(text_ids, text_start)
        for tokens in group:
            append_branch(tokens.template_index, tokens.suffix, text_end)
        sequence.append_tokens(vocabulary.suffix_ids, text_end + max(len(tokens.suffix) for tokens in group))
        return sequence


def truncate_text(vocabulary: Vocabulary, article: Article, limit: int, *, leading_space: bool = False) -> list[int]:
    return truncate_texts(vocabulary, [article], limit, leading_space=leading_space)[0]


def truncate_texts(
    vocabulary: Vocabulary, articles: Sequence[Article], limit: int, *, leading_space: bool = False
) -> list[list[int]]:
    """Return at most `limit` token ids of each text: its start or, for an entity, a window around the mention."""
    texts = [" " * leading_space + " ".join(article[TEXT].split()) for article in articles]
    max_characters = limit * MAX_CHARACTERS_PER_TOKEN

    def select_tokens(article: Article, text: str, ids: list[int]) -> list[int]:
        if ENTITY not in article or (len(ids) <= limit and len(text) <= max_characters):
            return ids[:limit]
        if (mention_offset := text.find(" ".join(article[ENTITY].split()))) <= 0:
            return ids[:limit]
        split_offset = mention_offset - text[:mention_offset].endswith(" ")
        ids_before = vocabulary.encode(text[max(0, split_offset - max_characters) : split_offset])
        ids_after = vocabulary.encode(text[split_offset : split_offset + max_characters])
        start = max(0, len(ids_before) - max(limit // 2, limit - len(ids_after)))
        return (ids_before + ids_after)[start : start + limit]

    token_ids = vocabulary.encode_texts([text[:max_characters] for text in texts])
    return list(map(select_tokens, articles, texts, token_ids, strict=True))
