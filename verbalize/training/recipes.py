"""The quick and paper recipes. A recipe turns a configuration and a corpus into scorers and a head."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import Step
from verbalize.data.corpus import Corpus
from verbalize.data.splits import get_complement, split_folds
from verbalize.encoding.encoders import MaskEncoder
from verbalize.encoding.templates import Article
from verbalize.evaluation.report import DEFINITIONS_STEP, LABELS_STEP, UNLABELLED_STEP, WORDS_STEP, Basis
from verbalize.inference.rules import index_articles
from verbalize.scorers.article_encoder import ArticleEncoder, Features, select_rows
from verbalize.scorers.base import Scorer
from verbalize.scorers.head import LinearHead, sum_direct_logits
from verbalize.scorers.masked_lm import MaskedLMScorer, TemplateHead
from verbalize.training import maven
from verbalize.training.class_embeddings import build_placeholder_articles
from verbalize.training.eligibility import can_fine_tune
from verbalize.training.hyperparameters import Hyperparameters
from verbalize.training.lexical_weights import build_lexical_scorer
from verbalize.training.model_context import ModelContext
from verbalize.training.trainer import HeadFit, build_trainer
from verbalize.training.zero_shot import build_calibrated_head
from verbalize.verbalizers.verbalizer import Verbalizer

_MIN_ROWS_PER_CLASS = 2
_PSEUDO_LABEL_FOLD_COUNT = 4


@dataclass(frozen=True)
class HeldOutScores:
    """Scores of labelled `rows`, from fits that did not use their labels."""

    basis: Basis
    rows: list[int]
    template_scores: Tensor
    logits: Tensor


@dataclass(frozen=True, kw_only=True)
class FitResult:
    masked_lm_scorer: MaskedLMScorer
    other_scorers: Sequence[Scorer] = ()
    head: LinearHead | None = None
    thresholds: Tensor | None = None
    """For multi-label, the probability from which each class is predicted."""
    verbalizers: Sequence[Verbalizer]
    held_out: HeldOutScores | None = None
    training_states: Tensor | None = None
    """The pretrained mask states of the rows that the head was fitted on."""
    calibrated_templates: TemplateHead | None = None
    """The templates before any fine-tuning."""
    steps: Mapping[str, HeadFit] = field(default_factory=dict)
    """The fits that lead up to the quick recipe's, each with one more source of evidence, and then that fit."""
    training_features: Features = field(default_factory=dict)
    """The pretrained features of `list_training_articles`."""
    fit_without_rows: Callable[[Collection[int]], HeadFit] | None = None
    """Refits the quick recipe's head, approximately, without the labels of some rows."""

    @property
    def encoder(self) -> ArticleEncoder:
        return ArticleEncoder([self.masked_lm_scorer, *self.other_scorers])


def list_training_articles(corpus: Corpus) -> list[Article]:
    """Return the labelled articles, then the unlabelled sample."""
    return [*corpus.labelled.articles, *corpus.unlabelled_sample]


class QuickRecipe:
    """An encoded corpus, on which the head can be fitted with any subset of the labels."""

    def __init__(self, context: ModelContext, corpus: Corpus, hyperparameters: Hyperparameters) -> None:
        config = context.config
        if config.verbalizer == "npprompt":
            raise VerbalizeError(
                "The verbalizer “npprompt” is not trainable. Use the paper recipe or another verbalizer."
            )
        self._context, self._corpus, self._hyperparameters = context, corpus, hyperparameters
        articles = list_training_articles(corpus)
        if len(articles) < _MIN_ROWS_PER_CLASS * len(config.classes):
            articles += build_placeholder_articles(config)
        features = context.training_encoder.encode_articles(articles, context.progress, "Reading the articles")
        index = index_articles(articles, config.task, config.language)
        lexical_scorer = build_lexical_scorer(config, context.word_lists, index, hyperparameters)
        self._scorers = [*context.encoder.scorers, lexical_scorer]
        self._features = {**features, lexical_scorer.kind: lexical_scorer.score_index(index)}
        self.states = self._features[MaskedLMScorer.kind]
        context.progress(Step("Learning", 0, 1))
        self._trainer = build_trainer(self._scorers, self._features, config, hyperparameters)

    def fit_classifier(self, seed: int) -> FitResult:
        context, labelled = self._context, self._corpus.labelled
        fit = self._trainer.fit_head(
            dict(enumerate(labelled.labels)),
            split_folds(labelled, self._hyperparameters.fold_count, seed),
            actively_sampled=self._corpus.actively_sampled,
            progress=context.progress,
        )
        verbalizer, rows = context.build_verbalizer(), list(range(len(labelled)))
        template_head = build_calibrated_head(verbalizer.get_linear_map(), self.states, self._hyperparameters)
        held_out = None
        if rows:
            logits = fit.logits[rows] + sum_direct_logits(self._scorers, select_rows(self._features, rows))
            held_out = HeldOutScores("cross-validation", rows, template_head.score_templates(self.states[rows]), logits)
        return FitResult(
            masked_lm_scorer=replace(context.masked_lm_scorer, template_head=template_head),
            other_scorers=[scorer for scorer in self._scorers if scorer is not context.masked_lm_scorer],
            head=fit.head,
            thresholds=fit.thresholds,
            verbalizers=[verbalizer],
            held_out=held_out,
            training_states=self.states,
            training_features=self._features,
            fit_without_rows=partial(self._fit_without_rows, seed=seed, fold_count=2),
            calibrated_templates=template_head,
            steps=self._fit_steps(fit) if rows or self._corpus.test else {},
        )

    def _fit_steps(self, final_fit: HeadFit) -> dict[str, HeadFit]:
        """Refit without labels, so that every step but the last is held out on the labelled rows too."""
        corpus, hyperparameters = self._corpus, self._hyperparameters
        without_rounds = replace(hyperparameters, round_count=0)
        fixed_kinds = {scorer.kind for scorer in self._scorers if scorer.has_fixed_weight}
        settings: dict[str, Hyperparameters] = {
            DEFINITIONS_STEP: replace(without_rounds, disabled_scorers=hyperparameters.disabled_scorers | fixed_kinds),
            WORDS_STEP: without_rounds,
        }
        if hyperparameters.can_self_train(len(self.states) - len(corpus.labelled), len(self._context.config.classes)):
            settings[UNLABELLED_STEP] = hyperparameters
        if corpus.labelled:
            settings[LABELS_STEP] = hyperparameters
        *steps, final_step = settings
        config, space = self._context.config, self._trainer.space
        fits = {
            step: build_trainer(self._scorers, self._features, config, settings[step], space).fit_head({})
            for step in steps
        }
        return fits | {final_step: final_fit}

    def compute_pseudo_labels(self, excluded_rows: Collection[int], seed: int) -> Tensor:
        """Return the unlabelled rows' class probabilities, from a fit without the labels of `excluded_rows`."""
        logits = self._fit_without_rows(excluded_rows, seed, _PSEUDO_LABEL_FOLD_COUNT).logits[
            len(self._corpus.labelled) :
        ]
        return logits.sigmoid() if self._context.config.multi_label else logits.softmax(1)

    def _fit_without_rows(self, excluded_rows: Collection[int], seed: int, fold_count: int) -> HeadFit:
        labelled = self._corpus.labelled
        rows = get_complement(excluded_rows, len(labelled))
        folds = split_folds(labelled.select_rows(rows), fold_count, seed)
        return self._trainer.fit_head(
            {row: labelled.labels[row] for row in rows},
            [[rows[index] for index in fold] for fold in folds],
            actively_sampled=self._corpus.actively_sampled,
        )


def fit_quick(context: ModelContext, corpus: Corpus, seed: int, hyperparameters: Hyperparameters) -> FitResult:
    """Fit the linear head on frozen features."""
    return QuickRecipe(context, corpus, hyperparameters).fit_classifier(seed)


def fit_paper(context: ModelContext, corpus: Corpus, seed: int, hyperparameters: Hyperparameters) -> FitResult:
    """Follow the MaVEN paper, whose settings replace `hyperparameters`. With nothing to train, it is zero-shot."""
    if context.extra_scorers:
        raise VerbalizeError("The paper recipe takes no `extra_scorers`. Use the quick or finetune recipe.")
    templates = context.config.parsed_templates

    def build_scorer(encoders: list[MaskEncoder], verbalizers: list[Verbalizer]) -> MaskedLMScorer:
        head = TemplateHead.from_linear_maps([verbalizer.get_linear_map() for verbalizer in verbalizers])
        return replace(
            context.masked_lm_scorer, encoders=encoders, template_head=head, template_weight=1.0, max_passages=1
        )

    if not corpus.labelled or context.config.verbalizer == "npprompt":
        verbalizer, rows = context.build_verbalizer(), list(range(len(corpus.labelled)))
        encoder = MaskEncoder(context.model, templates, maven.MAX_TOKENS, packed=False)
        scorer = build_scorer([encoder], [verbalizer] * len(templates))
        scores = scorer.score_templates(scorer.encode_articles(corpus.labelled.articles, context.progress))
        held_out = HeldOutScores("validation", rows, scores, scores.mean(1)) if rows else None
        return FitResult(masked_lm_scorer=scorer, verbalizers=[verbalizer], held_out=held_out)

    require_two_folds(corpus, "paper")
    folds = split_folds(corpus.labelled, 2, seed)
    training, validation = map(corpus.labelled.select_rows, folds)
    models = [
        maven.train_template(context, template, training, validation, seed, f"Template {number} of {len(templates)}")
        for number, template in enumerate(templates, 1)
    ]
    verbalizers = [model.verbalizer for model in models]
    scores = torch.stack([model.validation_scores for model in models], dim=1)
    return FitResult(
        masked_lm_scorer=build_scorer([model.encoder for model in models], verbalizers),
        verbalizers=verbalizers,
        held_out=HeldOutScores("validation", folds[1], scores, scores.mean(1)),
    )


def require_two_folds(corpus: Corpus, recipe: str) -> None:
    if not can_fine_tune(corpus):
        raise VerbalizeError(
            f"The {recipe} recipe needs at least two labelled articles that are not near-duplicates; "
            f"{len(corpus.labelled):,} are labelled. Add labels, or use the quick recipe."
        )
