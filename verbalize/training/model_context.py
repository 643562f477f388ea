"""A configuration's models, label words and scorers, loaded on first use and shared within the process."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from torch.nn.functional import normalize

from verbalize.common import limits
from verbalize.common.defaults import MAX_TOKENS, get_word_model
from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.common.serialization import from_json, to_json
from verbalize.data.codebook import ClassDefinition
from verbalize.encoding.encoders import MaskEncoder, SentenceEncoder
from verbalize.encoding.entailment import EntailmentEncoder
from verbalize.encoding.hub import fetch_model_directory, get_public_name, get_revision
from verbalize.encoding.masked_model import MaskedModel
from verbalize.encoding.templates import TEXT
from verbalize.encoding.vocabulary import Vocabulary
from verbalize.scorers.article_encoder import ArticleEncoder
from verbalize.scorers.base import Scorer
from verbalize.scorers.class_embeddings import ClassEmbeddingScorer
from verbalize.scorers.entailment import MAX_HYPOTHESES_PER_ARTICLE, EntailmentScorer
from verbalize.scorers.masked_lm import MaskedLMScorer, TemplateHead
from verbalize.scorers.ngrams import NgramScorer
from verbalize.training.class_embeddings import embed_class_names, embed_classes
from verbalize.training.config import ClassifierConfig
from verbalize.verbalizers.class_neighbours import ClassNeighbours, list_retained_words
from verbalize.verbalizers.label_words import LabelWord, build_label_words
from verbalize.verbalizers.neighbours import ModelIndex, NeighbourIndex, NeighbourSource
from verbalize.verbalizers.terms import MAX_COMMON_WORDS, get_base_language, list_common_terms, merge_terms, parse_terms
from verbalize.verbalizers.verbalizer import (
    ManualVerbalizer,
    MavenVerbalizer,
    NPPromptVerbalizer,
    SoftVerbalizer,
    Verbalizer,
)
from verbalize.verbalizers.word_index import WordIndex
from verbalize.verbalizers.word_vectors import FileIndex

_load_lock = threading.RLock()
_word_index_lock = threading.Lock()
_word_indices: dict[tuple[object, ...], WordIndex | None] = {}
_MAX_WORD_INDICES = 4
_PROGRESS_DELAY_SECONDS = 0.5
_VERBALIZER_CLASSES: dict[str, type[Verbalizer]] = {
    "manual": ManualVerbalizer,
    "auto": ManualVerbalizer,
    "maven": MavenVerbalizer,
    "auto-maven": MavenVerbalizer,
    "soft": SoftVerbalizer,
    "npprompt": NPPromptVerbalizer,
}


def load_masked_model(name: str, progress: Progress = ignore_progress) -> MaskedModel:
    directory = fetch_model_directory(name, progress)
    with _load_lock:
        return _load_masked_model_revision(directory, name, get_revision(directory))


def load_neighbour_index(
    model: MaskedModel, space: str | None = None, format1_words: tuple[str, ...] = ()
) -> NeighbourIndex:
    with _load_lock:
        return _build_neighbour_index(model, space, format1_words)


def load_word_index(
    sentence_model: str,
    language: str,
    corpus_terms: str | None,
    progress: Progress = ignore_progress,
    *,
    with_common_words: bool = True,
) -> WordIndex | None:
    """Return the index of `corpus_terms` and of the language's common words, or None if there are no terms."""
    language = get_base_language(language)
    # With the default settings, this is the encoder of the articles, and the model is loaded once.
    encoder = _load_sentence_encoder(get_word_model(sentence_model), TEXT, MAX_TOKENS, progress)
    key = (encoder, language, corpus_terms, with_common_words)
    with suppress(KeyError):  # A lookup does not wait for another session's indexing.
        return _word_indices[key]
    with _word_index_lock:
        if key not in _word_indices:
            # A model with a small vocabulary cannot tell rarer words apart.
            word_count = min(MAX_COMMON_WORDS, len(encoder.vocabulary) // 2) if with_common_words else 0
            terms = merge_terms(list_common_terms(language, word_count), parse_terms(corpus_terms or ""), language)
            if len(_word_indices) >= _MAX_WORD_INDICES:
                del _word_indices[next(iter(_word_indices))]
                _build_cached_whole_words.cache_clear()
            _word_indices[key] = WordIndex(terms, language, encoder, progress) if terms else None
        return _word_indices[key]


def _load_sentence_encoder(name: str, field: str, max_tokens: int, progress: Progress) -> SentenceEncoder:
    directory = fetch_model_directory(name, progress)
    with _load_lock:
        return _load_sentence_encoder_revision(directory, name, get_revision(directory), field, max_tokens)


@lru_cache(maxsize=2)
def _load_masked_model_revision(directory: Path, name: str, revision: str) -> MaskedModel:
    return MaskedModel(directory, name)


@lru_cache(maxsize=4)
def _load_sentence_encoder_revision(
    directory: Path, name: str, revision: str, field: str, max_tokens: int
) -> SentenceEncoder:
    return SentenceEncoder(directory, name, field, max_tokens)


@lru_cache(maxsize=1)
def _load_entailment_encoder_revision(directory: Path, name: str, revision: str, max_tokens: int) -> EntailmentEncoder:
    return EntailmentEncoder(directory, name, max_tokens)


@lru_cache(maxsize=4)
def _build_neighbour_index(model: MaskedModel, space: str | None, format1_words: tuple[str, ...]) -> NeighbourIndex:
    _build_cached_label_words.cache_clear()  # Its keys would keep every earlier index in memory.
    if format1_words:
        index = _build_neighbour_index(model, space, ())
        return index.with_unfiltered_words(format1_words) if isinstance(index, ModelIndex) else index
    return FileIndex(model.vocabulary, space) if space else ModelIndex(model.vocabulary, model.embeddings.cpu().numpy())


@lru_cache(maxsize=2 * limits.MAX_CLASSES)
def _build_cached_label_words(definition_json: bytes, index: NeighbourIndex, k: int) -> list[LabelWord]:
    """Cached per class, because an edit changes only one."""
    return build_label_words(from_json(ClassDefinition, definition_json), index, k)


@lru_cache(maxsize=2 * limits.MAX_CLASSES)
def _build_cached_whole_words(
    definition_json: bytes, vocabulary: Vocabulary, index: WordIndex | None, k: int
) -> list[LabelWord]:
    definition = from_json(ClassDefinition, definition_json)
    return build_label_words(definition, ClassNeighbours(definition, vocabulary, index), k)


class ModelContext:
    def __init__(
        self, config: ClassifierConfig, progress: Progress = ignore_progress, extra_scorers: Sequence[Scorer] = ()
    ) -> None:
        self.config, self.progress, self.extra_scorers = config, progress, extra_scorers

    @cached_property
    def model(self) -> MaskedModel:
        return load_masked_model(self.config.model, self.progress)

    @cached_property
    def mask_encoder(self) -> MaskEncoder:
        return MaskEncoder(self.model, self.config.parsed_templates, self.config.max_tokens)

    @cached_property
    def sentence_encoder(self) -> SentenceEncoder:
        config = self.config
        return _load_sentence_encoder(config.sentence_model, config.sentence_field, config.max_tokens, self.progress)

    @cached_property
    def small_sentence_encoder(self) -> SentenceEncoder:
        """MiniLM in place of the English default, which is eight times slower. Otherwise `sentence_encoder`."""
        config = self.config
        name = get_word_model(config.sentence_model)
        return _load_sentence_encoder(name, config.sentence_field, config.max_tokens, self.progress)

    @cached_property
    def masked_lm_scorer(self) -> MaskedLMScorer:
        weight, bias = (tensor.cpu() for tensor in self.build_manual_verbalizer().get_linear_map())
        return MaskedLMScorer(
            encoders=[self.mask_encoder],
            word_map=(weight, bias),
            template_head=TemplateHead.from_linear_maps([(weight, bias)] * len(self.config.templates)),
            model_name=get_public_name(self.config.model),
            max_passages=self.config.passages,
        )

    @cached_property
    def class_embedding_scorer(self) -> ClassEmbeddingScorer:
        return ClassEmbeddingScorer(
            encoders=[self.sentence_encoder],
            class_embeddings=embed_classes(self.config, self.word_lists, self.sentence_encoder),
            name_embeddings=embed_class_names(self.config, self.sentence_encoder),
            model_name=get_public_name(self.config.sentence_model),
        )

    @cached_property
    def entailment_scorer(self) -> EntailmentScorer | None:
        config, name = self.config, self.config.nli_model
        if not name:
            return None
        directory = fetch_model_directory(name, self.progress)
        with _load_lock:
            encoder = _load_entailment_encoder_revision(directory, name, get_revision(directory), config.max_tokens)
        scorer = EntailmentScorer(encoders=[encoder], hypotheses=config.hypotheses, model_name=get_public_name(name))
        if len(config.classes) <= MAX_HYPOTHESES_PER_ARTICLE:
            return scorer
        small_encoder = _load_sentence_encoder(get_word_model(config.sentence_model), TEXT, MAX_TOKENS, self.progress)
        embeddings = normalize(small_encoder.encode_phrases(config.hypotheses), dim=1)
        return replace(scorer, encoders=[encoder, small_encoder], hypothesis_embeddings=embeddings)

    @cached_property
    def encoder(self) -> ArticleEncoder:
        """The scorers of the quick and finetune recipes and of the live model."""
        ngram_scorer = NgramScorer(field=self.config.sentence_field)
        scorers = [self.masked_lm_scorer, self.class_embedding_scorer, self.entailment_scorer, ngram_scorer]
        return ArticleEncoder([*filter(None, scorers), *self.extra_scorers])

    @cached_property
    def training_encoder(self) -> ArticleEncoder:
        """The encoder for training articles, which may use reduced precision."""
        return self.encoder.for_training()

    @cached_property
    def word_lists(self) -> list[list[LabelWord]]:
        word_lists, start_time = [], time.monotonic()
        for class_index, definition in enumerate(self.config.classes):
            if time.monotonic() - start_time > _PROGRESS_DELAY_SECONDS:
                self.progress(Step("Finding neighbours", class_index, len(self.config.classes)))
            word_lists.append(self._build_label_words(definition, self.config.get_neighbour_count(class_index)))
        return word_lists

    def get_neighbour_source(self, definition: ClassDefinition) -> NeighbourSource:
        if self._word_index is None:
            return self._token_index
        return ClassNeighbours(definition, self.model.vocabulary, self._word_index)

    def build_verbalizer(self, model: MaskedModel | None = None) -> Verbalizer:
        """Return a new verbalizer of the configured kind."""
        return _VERBALIZER_CLASSES[self.config.verbalizer](self._require_enabled_words(), (model or self.model).decoder)

    def build_manual_verbalizer(self) -> Verbalizer:
        """Return the verbalizer that takes the weighted mean of the enabled words."""
        return ManualVerbalizer(self._require_enabled_words(), self.model.decoder)

    @cached_property
    def _word_index(self) -> WordIndex | None:
        """None if the configuration uses tokens, or has neither articles nor a language with common words."""
        config = self.config
        if not config.uses_whole_words:
            return None
        return load_word_index(config.sentence_model, config.language, config.corpus_terms, self.progress)

    @cached_property
    def _token_index(self) -> NeighbourIndex:
        return load_neighbour_index(self.model, self.config.space, self.config.format1_words)

    def _build_label_words(self, definition: ClassDefinition, k: int) -> list[LabelWord]:
        if self.config.uses_whole_words and not (k or list_retained_words(definition)):
            return _build_cached_whole_words(to_json(definition), self.model.vocabulary, None, k)
        if self._word_index is None:
            return _build_cached_label_words(to_json(definition), self._token_index, k)
        return _build_cached_whole_words(to_json(definition), self.model.vocabulary, self._word_index, k)

    def _require_enabled_words(self) -> list[list[LabelWord]]:
        for name, words in zip(self.config.names, self.word_lists, strict=True):
            if not any(word.on for word in words):
                raise VerbalizeError(f"“{name}” needs at least one label word. Add another, or leave one switched on.")
        return self.word_lists
