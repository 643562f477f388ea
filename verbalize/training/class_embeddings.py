"""Class embeddings in the sentence model's space, from each class's name, own label words and description."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import normalize

from verbalize.common.defaults import get_class_prompts
from verbalize.encoding.encoders import SentenceEncoder
from verbalize.encoding.templates import TEXT, Article
from verbalize.training.config import ClassifierConfig
from verbalize.verbalizers.core_words import split_class_name
from verbalize.verbalizers.verbalizer import WordLists

_MAX_WORDS = 30


def embed_classes(config: ClassifierConfig, word_lists: WordLists, encoder: SentenceEncoder) -> Tensor:
    """Return unit vectors of shape (classes, width), in which the name, the words and the description weigh equally."""
    prompts = get_class_prompts(config.language, config.task)
    phrase_groups: list[tuple[int, dict[str, float]]] = []
    for class_index, (definition, label_words) in enumerate(zip(config.classes, word_lists, strict=True)):
        own_words = [word for word in label_words if word.on and word.primary.origin != "neighbour"][:_MAX_WORDS]
        for terms in ({_normalize_class_name(definition.name): 1.0}, {word.word: word.weight for word in own_words}):
            phrase_groups.append(
                (class_index, {prompt.format(term): terms[term] for term in terms for prompt in prompts})
            )
        phrase_groups.append((class_index, {definition.description: 1.0} if definition.description else {}))
    phrase_groups = [(class_index, phrases) for class_index, phrases in phrase_groups if phrases]

    vectors = normalize(encoder.encode_phrases([phrase for _, phrases in phrase_groups for phrase in phrases]), dim=1)
    embeddings = vectors.new_zeros(len(config.classes), vectors.shape[1])
    vector_groups = vectors.split([len(phrases) for _, phrases in phrase_groups])
    for (class_index, phrases), group in zip(phrase_groups, vector_groups, strict=True):
        embeddings[class_index] += normalize(group.new_tensor([*phrases.values()]) @ group, dim=0)
    return normalize(embeddings, dim=1)


def embed_class_names(config: ClassifierConfig, encoder: SentenceEncoder) -> Tensor:
    """Return `embed_classes` without the label words."""
    return embed_classes(config, [[] for _ in config.classes], encoder)


def build_placeholder_articles(config: ClassifierConfig) -> Sequence[Article]:
    """Return phrases that name each class, for calibration when the corpus is nearly empty."""
    names = [_normalize_class_name(name) for name in config.names]
    prompts = get_class_prompts(config.language, config.task)
    return [dict.fromkeys(config.fields, name) | {TEXT: prompt.format(name)} for name in names for prompt in prompts]


def _normalize_class_name(name: str) -> str:
    return " ".join(split_class_name(name)) or name
