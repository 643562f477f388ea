"""SetFit's prediction speed. It predicts by its body's `encode` and a logistic head, so an untrained body serves."""

from collections.abc import Callable, Sequence

from sentence_transformers import SentenceTransformer

from verbalize.encoding.hub import fetch_model_directory
from verbalize.encoding.templates import TEXT, Article

_ENGLISH_BODY = "sentence-transformers/paraphrase-mpnet-base-v2", 512
_MULTILINGUAL_BODY = "FacebookAI/xlm-roberta-base", 128
"""The architecture and the token limit of paraphrase-multilingual-mpnet-base-v2."""


def load_body_encoder(language: str) -> Callable[[Sequence[Article]], object]:
    name, max_tokens = _ENGLISH_BODY if language == "en" else _MULTILINGUAL_BODY
    body = SentenceTransformer(str(fetch_model_directory(name)))
    body.max_seq_length = max_tokens
    body.encode(["The first call includes one-time initialization."])
    return lambda articles: body.encode([article[TEXT] for article in articles])
