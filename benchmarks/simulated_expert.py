"""A simulated expert, who reads labelled pool rows and picks label words from them."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from wordfreq import zipf_frequency

from verbalize.data.corpus import Row
from verbalize.data.term_matching import get_term_key, split_tokens
from verbalize.training.config import ClassifierConfig

_MAX_ZIPF_FREQUENCY = 5.7
"""More frequent words of a language are function words, which no expert would pick."""
_PRECISION_SMOOTHING = 2


def rank_class_terms(config: ClassifierConfig, rows: Sequence[Row]) -> list[list[str]]:
    """Return each class's words that are in at least two of its `rows`, by descending count * precision².

    The class's own label words are omitted, and each word has its most frequent spelling.
    """
    language, counts = config.language, [Counter[str]() for _ in config.classes]
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        words = [word for word in split_tokens(row.article["text"]) if word.isalpha() and len(word) > 2]
        keys = {
            get_term_key(word, language): word for word in words if zipf_frequency(word, language) < _MAX_ZIPF_FREQUENCY
        }
        for key, word in keys.items():
            spellings[key][word] += 1
        assert isinstance(row.label, int)
        counts[row.label].update(keys.keys())

    def rank_terms(class_counts: Counter[str], own_words: Sequence[str]) -> list[str]:
        own_keys = {get_term_key(word, language) for word in own_words}
        scores = {
            key: count * (count / (spellings[key].total() + _PRECISION_SMOOTHING)) ** 2
            for key, count in class_counts.items()
            if count > 1 and key not in own_keys
        }
        return [spellings[key].most_common(1)[0][0] for key in sorted(scores, key=lambda key: -scores[key])]

    return [
        rank_terms(class_counts, [*definition.core, *definition.added])
        for class_counts, definition in zip(counts, config.classes, strict=True)
    ]


def add_terms(config: ClassifierConfig, terms: Sequence[Sequence[str]]) -> ClassifierConfig:
    pairs = zip(config.classes, terms, strict=True)
    return config.with_classes(definition.with_added(words) for definition, words in pairs)
