"""Which label words the lexical scorer searches for, and with what weights. No label is used."""

import math
from collections import Counter

from verbalize.data.normalization import strip_accents
from verbalize.data.term_matching import TermIndex, get_term_key
from verbalize.inference.rules import get_searched_field
from verbalize.scorers.lexical import LexicalScorer
from verbalize.training.config import ClassifierConfig
from verbalize.training.hyperparameters import Hyperparameters
from verbalize.verbalizers.label_words import LabelWord
from verbalize.verbalizers.verbalizer import WordLists


def build_lexical_scorer(
    config: ClassifierConfig,
    word_lists: WordLists,
    index: TermIndex,
    hyperparameters: Hyperparameters,
) -> LexicalScorer:
    """Weigh each enabled word by its weight and origin, less if it is common or belongs to several classes.

    `index` holds the training articles.
    """
    terms_by_class = []
    for name, words in zip(config.names, word_lists, strict=True):
        terms: dict[str, tuple[float, str]] = {}
        for word in words:
            if word.on and (weight := _get_base_weight(word, name, config, hyperparameters)):
                # Inflections of one word match the same text, which must count once.
                key = get_term_key(word.word, config.language)
                terms[key] = max(terms.get(key, (0.0, "")), (weight, word.word))
        terms_by_class.append(terms)
    total_weights: Counter[str] = Counter()
    for terms in terms_by_class:
        total_weights.update({key: weight for key, (weight, _) in terms.items()})

    def adjust_weight(key: str, weight: float, term: str) -> float:
        frequency = (index.count_articles(term) + 1) / (len(index) + hyperparameters.word_frequency_shrinkage_rows)
        rarity = min(1.0, math.log(frequency) / math.log(hyperparameters.common_word_frequency))
        exclusivity = (weight / total_weights[key]) ** hyperparameters.shared_word_exponent
        return round(hyperparameters.word_score * weight * rarity * exclusivity, 4)

    return LexicalScorer(
        term_weights=[
            {term: adjust_weight(key, weight, term) for key, (weight, term) in terms.items()}
            for terms in terms_by_class
        ],
        language=config.language,
        field=get_searched_field(config.task),
    )


def _get_base_weight(
    word: LabelWord, class_name: str, config: ClassifierConfig, hyperparameters: Hyperparameters
) -> float:
    """Return the weight of a word that the analyst typed, and less for one that the program supplied."""
    if word.origin == "neighbour":
        # An unreviewed token may be a fragment, or a word of another language.
        is_searched = config.uses_whole_words or word.edit.weight
        return max(word.weight, word.weight**hyperparameters.neighbour_weight_exponent) if is_searched else 0.0
    is_supplied = word.origin == "core" and (
        config.mines_words or strip_accents(word.word) in strip_accents(class_name)
    )
    # In multi-label, no other class loses by it, and a mention is good evidence.
    is_discounted = is_supplied and word.weight <= 1 and not config.multi_label
    return word.weight * (hyperparameters.name_word_factor if is_discounted else 1.0)
