"""The labelled articles that are most similar to a given one."""

from torch.nn.functional import cosine_similarity

from verbalize.data.corpus import Examples
from verbalize.encoding.templates import Article
from verbalize.training.config import ClassifierConfig
from verbalize.training.model_context import ModelContext

_EXAMPLE_COUNT = 3


def find_nearest_examples(config: ClassifierConfig, examples: Examples, article: Article) -> Examples:
    if not examples:
        return examples
    encoder = ModelContext(config).sentence_encoder
    embeddings = encoder.for_training().encode_articles(examples.articles)
    similarities = cosine_similarity(embeddings, encoder.without_cache().encode_articles([article]))
    return examples.select_rows(similarities.topk(min(_EXAMPLE_COUNT, len(examples))).indices.tolist())
