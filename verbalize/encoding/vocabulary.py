"""Conversion between text and token ids, in which users' text never becomes a special token."""

from collections.abc import Sequence
from typing import Any

from verbalize.common.errors import VerbalizeError


class Vocabulary:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self._backend = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self.mask_id: int | None = tokenizer.mask_token_id
        self.pad_id: int = tokenizer.pad_token_id or 0
        self.special_ids = frozenset(tokenizer.all_special_ids)

        encoding = self._backend.encode("a")
        text_indices = [index for index, is_special in enumerate(encoding.special_tokens_mask) if not is_special]
        self.prefix_ids: list[int] = encoding.ids[: text_indices[0]]
        """The special tokens before a text, such as [CLS]."""
        self.suffix_ids: list[int] = encoding.ids[text_indices[-1] + 1 :]
        """The special tokens after a text, such as [SEP]."""

        # No tokenizer option stops every family from reading a typed "<mask>" as the mask, so it is split up.
        self._escaped_ids = {}
        for token_id in self.special_ids - {tokenizer.unk_token_id}:
            token = self._backend.id_to_token(token_id)
            piece_ids = self._tokenize(f" {token[:1]} {token[1:-1]} {token[-1:]}").ids
            self._escaped_ids[token_id] = [piece_id for piece_id in piece_ids if piece_id not in self.special_ids]

    def __len__(self) -> int:
        return self._backend.get_vocab_size()

    @property
    def special_token_count(self) -> int:
        """The number of tokens that `add_special_tokens` adds."""
        return len(self.prefix_ids) + len(self.suffix_ids)

    def add_special_tokens(self, ids: Sequence[int]) -> list[int]:
        return [*self.prefix_ids, *ids, *self.suffix_ids]

    def encode(self, text: str) -> list[int]:
        return self._escape_special_tokens(self._tokenize(text).ids)

    def encode_texts(self, texts: Sequence[str]) -> list[list[int]]:
        """Return `encode` of each text. The tokenizer runs on all cores, without the GIL."""
        encodings = self._backend.encode_batch_fast(list(map(_replace_surrogates, texts)), add_special_tokens=False)
        return [self._escape_special_tokens(encoding.ids) for encoding in encodings]

    def list_token_offsets(self, texts: Sequence[str]) -> list[list[int]]:
        """Return the start of each token, in characters."""
        encodings = self._backend.encode_batch(list(map(_replace_surrogates, texts)), add_special_tokens=False)
        return [[start for start, _ in encoding.offsets] for encoding in encodings]

    def encode_word(self, word: str) -> tuple[int, ...]:
        """Return all token ids of a word or phrase, as it is tokenized after a space."""
        ids = self.encode(" " + word)
        if self.tokenizer.unk_token_id in ids or not ids:
            raise VerbalizeError(
                f"The model cannot spell the word “{word}”. Use another word, or a model made for its language."
            )
        # SentencePiece may give the space its own token, which carries no information about the word.
        return tuple(token_id for token_id in ids if self.decode_token(token_id)) or tuple(ids)

    def decode_token(self, token_id: int) -> str:
        """Return the token's text without word-boundary markers."""
        return self._backend.decode([token_id]).strip().removeprefix("##")

    def starts_word(self, token_id: int) -> bool:
        return self._tokenize(" " + self.decode_token(token_id)).ids == [token_id]

    def is_wordlike(self, token_id: int) -> bool:
        text = self.decode_token(token_id)
        return token_id not in self.special_ids and any(map(str.isalnum, text)) and "\ufffd" not in text

    def _tokenize(self, text: str) -> Any:
        return self._backend.encode(_replace_surrogates(text), add_special_tokens=False)

    def _escape_special_tokens(self, ids: list[int]) -> list[int]:
        if self._escaped_ids.keys().isdisjoint(ids):
            return ids
        return [piece_id for token_id in ids for piece_id in self._escaped_ids.get(token_id, (token_id,))]


def _replace_surrogates(text: str) -> str:
    """The tokenizer raises on a lone surrogate, which corrupt exports contain."""
    return text.encode(errors="replace").decode()
