"""Label words mined from the labelled articles."""

from dataclasses import replace

from verbalize.common.errors import VerbalizeError
from verbalize.data.corpus import Examples
from verbalize.data.labels import count_classes
from verbalize.training.config import ClassifierConfig
from verbalize.training.model_context import ModelContext
from verbalize.training.sampling import sample_stratified
from verbalize.verbalizers.mining import mine_petal_words

_MAX_ROWS = 512


def mine_label_words(context: ModelContext, examples: Examples, word_count: int) -> list[list[str]]:
    """Return up to `word_count` PETAL words per class."""
    if (class_count := len(count_classes(examples.labels))) < 2:
        raise VerbalizeError(
            f"Mining words needs labelled articles of at least two classes, and they cover {class_count}. Add labels."
        )
    examples = examples.select_rows(sample_stratified(examples.labels, _MAX_ROWS, seed=0))
    encoder = context.mask_encoder.for_training()
    states = encoder.encode_articles(examples.articles, context.progress, "Mining label words")
    return mine_petal_words(context.model, states, examples.labels, len(context.config.classes), word_count)


def apply_mined_words(context: ModelContext, examples: Examples) -> ClassifierConfig:
    """Return the configuration with mined words in place of the analyst's, except in classes with no example."""
    mined_words = mine_label_words(context, examples, context.config.k_auto)
    classes = [
        replace(definition, core=dict.fromkeys(words, 1.0), added=(), edits={}) if words else definition
        for definition, words in zip(context.config.classes, mined_words, strict=True)
    ]
    return replace(context.config, classes=tuple(classes))
