"""The terms of the training articles, which a configuration carries so that its label words depend on nothing else."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from verbalize.data.corpus import ArticlePool, Fields, get_text_key
from verbalize.training.config import ClassifierConfig
from verbalize.verbalizers.terms import MAX_ARTICLES, extract_corpus_terms, get_base_language, serialize_terms


def select_term_texts(pool: ArticlePool, test_articles: Iterable[Fields] = ()) -> tuple[str, ...]:
    """Return a sample of the distinct texts of `pool` that no test row has. It depends on no label or row order."""
    test_keys = set(map(get_text_key, test_articles))
    texts = (article["text"] for article in pool.articles if not test_keys or get_text_key(article) not in test_keys)
    return tuple(dict.fromkeys(islice(texts, MAX_ARTICLES)))


def attach_corpus_terms(config: ClassifierConfig, texts: tuple[str, ...]) -> ClassifierConfig:
    """Return `config` with the terms of `texts`, from `select_term_texts`, if it searches whole words."""
    terms = build_corpus_terms(texts, config.language) if config.uses_whole_words else None
    return config if terms == config.corpus_terms else replace(config, corpus_terms=terms)


@lru_cache(maxsize=8)
def build_corpus_terms(texts: tuple[str, ...], language: str) -> str | None:
    return serialize_terms(extract_corpus_terms(texts, get_base_language(language))) or None if texts else None
