"""The live model: the quick recipe on the articles encoded so far, refitted after each edit or label."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import batched

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from verbalize.common import limits
from verbalize.common.cluster import map_tasks
from verbalize.common.progress import Progress, Step, ignore_progress
from verbalize.common.serialization import to_json
from verbalize.data.corpus import Corpus, Examples, get_article_key
from verbalize.data.labels import Label, build_label_set, get_class_indices, to_indicators
from verbalize.data.splits import split_folds
from verbalize.data.term_matching import TermIndex
from verbalize.encoding.passages import split_passages
from verbalize.encoding.templates import Article, require_fields
from verbalize.evaluation.metrics import Score, compute_score
from verbalize.inference.highlights import TermMatcher
from verbalize.inference.rules import apply_rules, index_articles, list_rules
from verbalize.scorers.article_encoder import Features
from verbalize.scorers.objective import Objective, build_objective
from verbalize.scorers.spec import CLASS_EMBEDDINGS
from verbalize.services.feature_store import get_feature_store, get_pooling_key
from verbalize.services.live_fitting import LiveFitter, select_fit_inputs
from verbalize.services.live_predictions import (
    ArticlePredictions,
    LivePredictions,
    RuleUsage,
    WordUsage,
    describe_class_rules,
)
from verbalize.training import active_learning, recipes
from verbalize.training.active_learning import LabelIssue
from verbalize.training.config import ClassifierConfig
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS
from verbalize.training.model_context import ModelContext
from verbalize.training.trainer import HeadFit
from verbalize.verbalizers.lexicon import Lexicon

__all__ = ["LabelIssue", "LiveModel", "encode_into_cache", "list_training_articles"]

# These limits keep a refit fast enough to follow a click.
_MAX_FIT_LABELS = 1000
_MAX_CACHED_FITS = 4
_SCORING_CHUNK_SIZE = 256
_MIN_ENCODING_CHUNK_SIZE, _MAX_ENCODING_CHUNK_SIZE = 8, 128


def list_training_articles(config: ClassifierConfig, corpus: Corpus) -> list[Article]:
    """Return the articles that the live model and the quick recipe encode. Raise if one lacks a template's field."""
    articles = recipes.list_training_articles(corpus)
    require_fields(config.fields, articles)
    return articles


def encode_into_cache(
    config: ClassifierConfig, articles: Sequence[Article], progress: Progress = ignore_progress
) -> int:
    """Encode `articles` in order into the disk cache, and return their count."""
    context = ModelContext(config, progress)  # Loads the models here, where a download reports progress.
    _ = context.mask_encoder, context.sentence_encoder, context.small_sentence_encoder, context.entailment_scorer
    progress(Step("Reading the articles", encoded_count := 0, len(articles)))
    for count in map_tasks(partial(_encode_chunk, config), _split_growing_chunks(articles)):
        progress(Step("Reading the articles", encoded_count := encoded_count + count, len(articles)))
    return encoded_count


def _split_growing_chunks(articles: Sequence[Article]) -> Iterator[Sequence[Article]]:
    """Small chunks make the live model usable early, and large ones waste less on padded batches."""
    start = 0
    while start < len(articles):
        end = start + min(_MAX_ENCODING_CHUNK_SIZE, max(_MIN_ENCODING_CHUNK_SIZE, start))
        yield articles[start:end]
        start = end


def _encode_chunk(config: ClassifierConfig, articles: Sequence[Article]) -> int:
    context = ModelContext(config)
    # The scorers are not used, because they would wait for the index of whole words.
    passages = split_passages(articles, context.model.vocabulary, config.max_tokens, config.passages)
    for encoder in (context.mask_encoder, context.sentence_encoder):
        encoder.for_training().encode_articles(passages.parts)
    if scorer := context.entailment_scorer:
        scorer.map_encoders(lambda encoder: encoder.for_training()).encode_articles(passages.parts, ignore_progress)
    first_passages = passages.select_leading_parts(range(len(articles)), 1)
    context.small_sentence_encoder.for_training().encode_articles(first_passages.parts)  # For Train's cascade.
    return len(articles)


def _build_objective(config: ClassifierConfig, fit: HeadFit | None = None) -> Objective:
    return build_objective(
        config.multi_label, fit.thresholds if fit and config.multi_label else None, config.fallback_index
    )


class LiveModel:
    """Rows index `articles`: the labelled ones, the unlabelled sample, then other unlabelled ones that are cached.

    Test and audit articles are excluded, so no edit overfits them.
    """

    def __init__(self, config: ClassifierConfig, corpus: Corpus, *, load_cached: bool = True) -> None:
        """With `load_cached=False`, no model is loaded, and only the articles already in memory are used."""
        self.config, self.context = config, ModelContext(config)
        self.total_count = len(recipes.list_training_articles(corpus))
        """The number of articles that Train would use, of which `encoded_count` are rows."""
        articles = [*corpus.labelled.articles, *corpus.unlabelled[: limits.MAX_LIVE_UNLABELLED_ROWS]]
        self._store, self._pooling_key = get_feature_store(config, len(articles)), get_pooling_key(config)
        indices = self._store.find_indices(articles, self._pooling_key)
        if load_cached and None in indices:
            require_fields(config.fields, articles)
            encoder, first_missing = self.context.training_encoder, indices.index(None)
            # Most projects never encode the articles beyond the sample, so one is probed before a whole chunk.
            if first_missing < self.total_count or encoder.find_cached_rows([articles[first_missing]]):
                self._store.load_cached(encoder, articles, self._pooling_key)
                indices = self._store.find_indices(articles, self._pooling_key)
        encoded = {corpus_row: index for corpus_row, index in enumerate(indices) if index is not None}
        self.encoded_count = self.total_count - indices[: self.total_count].count(None)
        self.articles = [articles[corpus_row] for corpus_row in encoded]
        self._indices = list(encoded.values())
        labels = corpus.labelled.labels
        self.labels = {row: labels[corpus_row] for row, corpus_row in enumerate(encoded) if corpus_row < len(labels)}
        self._actively_sampled = {
            row for row, corpus_row in enumerate(encoded) if corpus_row in corpus.actively_sampled
        }

    @property
    def is_usable(self) -> bool:
        return self.encoded_count >= 2

    @cached_property
    def mean_states(self) -> Tensor:
        return self._store.get_mean_states(self._indices)

    @cached_property
    def term_index(self) -> TermIndex:
        return self._store.get_term_index(self._indices, self.config.task, self.config.language)

    @cached_property
    def term_matcher(self) -> TermMatcher:
        config, term_weights = self.config, self.fitter.lexical_scorer.term_weights if self.is_usable else []
        return TermMatcher(term_weights, list_rules(config.classes), config.task, config.language)

    def predict_rows(self, config: ClassifierConfig | None = None) -> LivePredictions:
        """Return what the quick recipe predicts under `config`, by default the current one. Requires `is_usable`.

        `config` must have the current encoding key, task and language. A labelled row is cross-validated.
        """
        if config is None:
            return self._predictions
        fit, logits = self._fit_config(config)
        probabilities = self._compute_probabilities(config, logits, self.term_index)
        return LivePredictions(probabilities, _build_objective(config, fit), logits.numpy(), config)

    def predict_articles(self, articles: Sequence[Article]) -> ArticlePredictions:
        """Predict those of `articles` whose features are cached, and encode none. Rows agree with `predict_rows`."""
        probabilities = np.full((len(articles), len(self.config.classes)), np.nan)
        if self.is_usable:
            rows_by_index: dict[int | None, int] = {index: row for row, index in enumerate(self._indices)}
            rows = np.array(
                [rows_by_index.get(index, -1) for index in self._store.find_indices(articles, self._pooling_key)], int
            )
            probabilities[rows >= 0] = self._predictions.probabilities[rows[rows >= 0]]
            for indices, features in self._load_cached_features(articles, np.flatnonzero(rows < 0).tolist()):
                probabilities[indices] = self.predict_features([articles[index] for index in indices], features)
        return ArticlePredictions(
            probabilities, _build_objective(self.config, self.head_fit if self.is_usable else None)
        )

    def classify_articles(self, articles: Sequence[Article]) -> tuple[ArticlePredictions, np.ndarray]:
        """Encode any `articles` through the disk cache, and return their predictions and unit sentence embeddings."""
        features = self.context.training_encoder.encode_articles(articles)
        predictions = ArticlePredictions(
            self.predict_features(articles, features), _build_objective(self.config, self.head_fit)
        )
        return predictions, normalize(features[CLASS_EMBEDDINGS], dim=1).numpy()

    def predict_features(self, articles: Sequence[Article], features: Features) -> np.ndarray:
        """Return the probabilities of encoded `articles`, from the fit on all labels."""
        index = index_articles(articles, self.config.task, self.config.language)
        return self._compute_probabilities(
            self.config, self.fitter.score_articles(self.head_fit, features, index), index
        )

    def get_embeddings(self, articles: Sequence[Article]) -> tuple[list[int], np.ndarray]:
        """Return the indices of those of `articles` whose features are cached, and their unit sentence embeddings."""
        store_indices = self._store.find_indices(articles, self._pooling_key)
        stored = {index: store_index for index, store_index in enumerate(store_indices) if store_index is not None}
        chunks = (
            [(list(stored), self._store.get_scoring_features(list(stored.values()))[CLASS_EMBEDDINGS])]
            if stored
            else []
        )
        others = [index for index in range(len(articles)) if index not in stored]
        chunks += [
            (indices, features[CLASS_EMBEDDINGS]) for indices, features in self._load_cached_features(articles, others)
        ]
        if not chunks:
            return [], np.empty((0, len(self.embed_query(self.config.names[0]))), np.float32)
        indices = np.concatenate([indices for indices, _ in chunks])
        embeddings = normalize(torch.cat([embeddings for _, embeddings in chunks]), dim=1).numpy()
        return np.sort(indices).tolist(), embeddings[np.argsort(indices)]

    def embed_query(self, text: str) -> np.ndarray:
        return normalize(self.context.sentence_encoder.without_cache().encode_phrases([text]), dim=1)[0].numpy()

    def describe_word(self, word: str, class_index: int | None = None) -> WordUsage:
        """Count the rows that contain `word`. The example is from the one that is most probably in the class."""
        rows, row = self.term_index.find_rows(word), None
        if len(rows) and class_index is not None and self.is_usable:
            row = int(rows[self._predictions.probabilities[rows, class_index].argmax()])
        return WordUsage(len(rows), self.term_index.find_example(word, row))

    def describe_rules(self, class_index: int) -> list[RuleUsage]:
        """Return the class's include rules, then its exclude rules. Requires `is_usable`."""
        rules = list_rules(self.config.classes)
        return describe_class_rules(class_index, rules, self.term_index, self._predictions, self.labels)

    def compute_score(self, predicted_labels: np.ndarray) -> Score | None:
        """Score one label per row against the labels that were not actively sampled. None if there are none."""
        rows = [row for row in self.labels if row not in self._actively_sampled]
        true_labels = [self.labels[row] for row in rows]
        return compute_score(true_labels, predicted_labels[rows], self.config.fallback_index) if rows else None

    def select_query(self, excluded_keys: Collection[str] = ()) -> Article | None:
        """Return the unlabelled article to label next, among those whose article key is not excluded."""
        if not self.is_usable:
            return None
        fit_indices = self.fitter.fit_indices
        excluded = [index for row, index in fit_indices.items() if self._get_key(row) in excluded_keys]
        labelled = [fit_indices[row] for row in self.labels if row in fit_indices]
        fit, matrix = self._query_fit, self.fitter.inputs.space.matrix
        index = active_learning.select_query(fit.logits, matrix, labelled, excluded, _build_objective(self.config, fit))
        return None if index is None else self.articles[self.fit_rows[index]]

    def predict_probabilities(self, article: Article) -> np.ndarray:
        """Return the class probabilities of an article that `select_query` returned."""
        logits = self._query_fit.logits[self.fitter.fit_indices[self.articles.index(article)]]
        index = index_articles([article], self.config.task, self.config.language)
        return self._compute_probabilities(self.config, logits[None], index)[0]

    def find_label_issues(self) -> list[LabelIssue]:
        """Return the labels that cross-validation contradicts, the least probable first."""
        if not (self.is_usable and self.labels):
            return []
        fit, logits = self._fit_config(self.config)
        return active_learning.find_label_issues(
            self.get_examples(self.labels), logits[list(self.labels)], _build_objective(self.config, fit)
        )

    def get_examples(self, rows: Collection[int]) -> Examples:
        return Examples([self.articles[row] for row in rows], [self.labels[row] for row in rows])

    def get_lexicon(self) -> tuple[Lexicon, list[int]]:
        """Return the lexicon of the articles, and the row of each of its texts."""
        rows = sorted(range(len(self.articles)), key=self._indices.__getitem__)
        return self._store.get_lexicon([self._indices[row] for row in rows]), rows

    @cached_property
    def estimated_membership(self) -> Tensor:
        """Booleans of shape (rows, classes), from each row's label or, for an unlabelled row, its prediction."""
        labels = [*self.labels.values(), *self._predictions.classes[len(self.labels) :].tolist()]
        return torch.from_numpy(to_indicators(labels, len(self.config.classes)))

    @property
    def fit_rows(self) -> list[int]:
        """The rows that a refit uses, in the order of its logits."""
        return self.fitter.fit_rows

    @cached_property
    def fitter(self) -> LiveFitter:
        random_rows = self._sample_rows(self.labels.keys() - self._actively_sampled, _MAX_FIT_LABELS)
        active_rows = self._sample_rows(self._actively_sampled, _MAX_FIT_LABELS)
        labelled = {self._indices[row] for row in (*random_rows, *active_rows)}
        unlabelled = self._indices[len(self.labels) : self.encoded_count]
        inputs = select_fit_inputs(self._store, self.context.encoder.scorers, labelled, unlabelled)
        rows_by_index = {index: row for row, index in enumerate(self._indices)}
        return LiveFitter(
            context=self.context,
            store=self._store,
            inputs=inputs,
            store_indices=self._indices,
            fit_rows=[rows_by_index[index] for index in inputs.indices],
            term_index=self.term_index,
            training_index=self._store.get_term_index(
                self._indices[: self.encoded_count], self.config.task, self.config.language
            ),
            actively_sampled=self._actively_sampled,
        )

    @cached_property
    def head_fit(self) -> HeadFit:
        return self._fit_config(self.config)[0]

    @cached_property
    def _predictions(self) -> LivePredictions:
        return self.predict_rows(self.config)

    @cached_property
    def _query_fit(self) -> HeadFit:
        """Choosing a query needs no cross-validation."""
        return self.fitter.fit_head(self.labels)

    def _fit_config(self, config: ClassifierConfig) -> tuple[HeadFit, Tensor]:
        """Return the fit and the logits of all rows. Rules take no part in it, so editing one needs no new fit."""
        fitter, labels = self.fitter, self._convert_labels(config)
        classes = [replace(definition, include_keywords=(), exclude_keywords=()) for definition in config.classes]
        config_json = to_json(replace(config, classes=tuple(classes)))
        key = config_json, tuple(self._indices), tuple(labels.items()), frozenset(self._actively_sampled)
        if (entry := fitter.inputs.fits.get(key)) is None:
            fitter = fitter if config is self.config else replace(fitter, context=ModelContext(config))
            fit = fitter.fit_head(labels, self._split_folds(labels))
            entry = fit, fitter.compute_logits(fit, labels)
        # Replaced and not modified, because other threads read it.
        others = [item for item in fitter.inputs.fits.items() if item[0] != key]
        fitter.inputs.fits = dict([*others, (key, entry)][-_MAX_CACHED_FITS:])
        return entry

    def _convert_labels(self, config: ClassifierConfig) -> dict[int, Label]:
        """Return the labels in the classes of `config`, without those whose counterpart there is unknown."""
        indices = {class_id: index for index, definition in enumerate(config.classes) for class_id in definition.ids}
        matches = [{indices[key] for key in definition.ids if key in indices} for definition in self.config.classes]
        labels: dict[int, Label] = {}
        for row, label in self.labels.items():
            candidates = [matches[index] for index in get_class_indices(label)]
            converted = set().union(*candidates)
            if config.multi_label and all(len(candidate) <= 1 for candidate in candidates):
                labels[row] = build_label_set(converted, config.fallback_index)
            elif not config.multi_label and len(converted) == 1:
                labels[row] = converted.pop()
        return labels

    def _split_folds(self, labelled_rows: Collection[int]) -> list[list[int]]:
        fold_count = DEFAULT_HYPERPARAMETERS.fold_count
        rows = [row for row in labelled_rows if row in self.fitter.fit_indices]
        return [[rows[index] for index in fold] for fold in split_folds(self.get_examples(rows), fold_count, seed=0)]

    def _compute_probabilities(self, config: ClassifierConfig, logits: Tensor, index: TermIndex) -> np.ndarray:
        objective = _build_objective(config)
        return objective.compute_probabilities(
            apply_rules(logits.double().numpy(), list_rules(config.classes), index, objective)
        )

    def _load_cached_features(
        self, articles: Sequence[Article], indices: Sequence[int]
    ) -> Iterator[tuple[list[int], Features]]:
        """Yield chunks of those of `indices` whose articles are in the disk cache, with their features."""
        for chunk in batched(indices, _SCORING_CHUNK_SIZE, strict=False):
            encoder = self.context.training_encoder
            if cached := [chunk[row] for row in encoder.find_cached_rows([articles[index] for index in chunk])]:
                yield cached, encoder.encode_articles([articles[index] for index in cached])

    def _sample_rows(self, rows: Collection[int], max_count: int) -> list[int]:
        """Sample by article key, which is a hash, so that one more row changes the sample by at most one row."""
        return sorted(rows if len(rows) <= max_count else sorted(rows, key=self._get_key)[:max_count])

    def _get_key(self, row: int) -> str:
        return get_article_key(self.articles[row])
