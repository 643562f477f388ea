"""The hyperparameters of the quick and finetune recipes. This module does not import torch."""

from dataclasses import dataclass
from typing import Literal, get_args

from verbalize.common.errors import VerbalizeError, format_names

Stage = Literal[
    "fallback_share",
    "class_balancing",
    "label_fit",
    "self_training",
    "prior_correction",
    "temperature_scaling",
    "stacking",
]
type WeightPrior = tuple[float, float]
"""The mean and the standard deviation of a Gaussian prior."""


@dataclass(frozen=True, kw_only=True)
class MultiLabelSettings:
    centering_class_count: int = 3
    """Subtracting a row's mean score removes what all classes share, but with few classes makes them exclusive.

    The fraction subtracted is (classes - 1) / (classes - 1 + this).
    """
    labels_per_article: float = 0.65
    class_count_exponent: float = 0.25
    max_share: float = 0.4
    """Without labels, an article is expected to have labels_per_article * classes ** exponent classes."""
    round_count: int = 3
    anchor_weight: float = 0.3
    label_free_gain: float = 2.0
    """Log-odds per standard deviation of the label-free scores."""
    fixed_gain: float = 5.0
    min_fixed_gain: float = 1.3
    """Log-odds per unit of lexical score. Labels adjust it, down to the influence that it has in single-label."""
    label_free_prior: WeightPrior = (0.8, 0.4)
    ridge_prior: WeightPrior = (1.5, 4.0)
    intercept_prior: WeightPrior = (0.0, 1.0)
    logit_prior: WeightPrior = (1.0, 0.3)
    rival_prior: WeightPrior = (-0.15, 0.3)
    """The weight of the strongest other class, which is negative where most articles have one class."""
    min_threshold: float = 0.25
    """Bounds the false positives of a class whose expected F1 is low."""


@dataclass(frozen=True)
class FineTuningSettings:
    learning_rate: float
    gain: float
    """Scales the fine-tuned scores, which hard targets leave overconfident."""
    template_weight: float
    """The prior mean of the fine-tuned templates' weight in the final logits. The linear head's is the remainder."""


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    """One set of defaults serves all data sets. Other values are for ablations."""

    disabled_stages: frozenset[Stage] = frozenset()
    disabled_scorers: frozenset[str] = frozenset()
    """Kinds whose scores and vectors the trainer ignores."""
    fold_count: int = 5
    fold_round_count: int = 2
    """The folds are few and their self-training short, because the live model repeats them after every edit."""

    # Label words in the text
    word_score: float = 0.8
    """The score of a word of weight 1, in standard deviations of the other scores: it decides close calls only."""
    name_word_factor: float = 0.3
    """For a word taken from the class's name, or mined, which nobody chose as a sign of the class, up to weight 1."""
    neighbour_weight_exponent: float = 0.6
    """Applies to a neighbour's weight below 1. It starts near 0.05, which suits a mean of logits but not a match."""
    common_word_frequency: float = 0.1
    """A word in a larger proportion p of the articles is weighted by log(p) / log(this)."""
    word_frequency_shrinkage_rows: int = 30
    """Added to the article count, so that a word in a few articles of a small corpus is not taken for common."""
    shared_word_exponent: float = 0.5
    """A word in several classes is weighted by its share of their total weight, to this power."""
    fixed_score_guidance: float = 0.9
    """The weight of these scores in pseudo-labels, which spreads a word to similar articles. Higher spreads errors."""

    # Calibration
    pseudo_label_sharpness: float = 5.0
    """The inverse temperature that turns unit-variance scores into nearly one-hot pseudo-labels."""
    class_size_smoothing: float = 0.05
    """Added to each class's size, as a fraction of the mean size, so that a near-empty class cannot dominate."""
    variance_equalization: float = 0.7
    """0 keeps each class's score variance, and 1 equalizes them. Partial, because some of the difference is signal."""
    variance_shrinkage_rows: int = 8
    """The row count at which equalization is halved, because a variance from few rows is noisy."""
    biased_scorer_weight: float = 0.3
    """The weight in the first pseudo-labels of a scorer with class bias, against 1 minus this for one without.

    Before any class size is known, removing the bias also removes the evidence that a class is large.
    """

    # Class priors
    prior_skew_exponent: float = 1.3
    """Errors move rows from large classes to small ones, so pseudo-labels understate the skew."""
    error_imbalance: float = 0.15
    error_imbalance_exponent: float = 0.6
    """Errors alone vary class sizes by error_imbalance * (classes / 8) ** exponent; less is taken for equal priors."""
    prior_concentrations: tuple[float, ...] = (1.5, 6.0, 24.0, 96.0)
    """Candidate weights of the pseudo-label priors, in labels per class. The label counts decide among them."""
    balanced_sample_p_value: float = 0.02
    """Label counts more even than this under random sampling were balanced by hand, and do not estimate priors."""
    pseudo_label_prior_weight: float = 0.5
    """The weight of the log priors in pseudo-labels. Below 1, to damp the feedback between the two."""
    prior_weight: float = 0.3
    """The weight of the log priors in the final scores without self-training, where their estimate is weakest."""
    prior_matching_weight: float = 0.5
    """After self-training, the fraction applied of the offsets that would match the estimated priors exactly."""

    # Fallback class
    initial_match_score: float = 1.5
    """The standard deviations by which a named class must lead for a row to start in its mixture component."""
    mixture_covariance_ridge: float = 0.07
    """Added to the unit variances. Lower lets a component absorb similar articles, and higher loses vague ones."""
    absorption_rate: float = 0.025
    min_retention: float = 0.35
    """Each named component takes about this fraction of the fallback class's articles, leaving at least the minimum."""
    unmatched_rate: float = 0.05
    """The fraction of the named classes' articles that are too vague for any component."""
    fallback_estimate_weight: float = 12.0
    """The number of random labels that the label-free estimate of the share is worth."""

    # Label fit
    scorer_weight_penalty: float = 10.0
    """The L2 penalty that pulls scorer weights towards 1, so that a few labels cannot discard a scorer."""
    feature_weight_variance: float = 10.0
    """The Gaussian prior's variance in the logistic fit. Large, because feature rows have unit norm."""
    intercept_scale: float = 0.45
    """The value of the constant feature, which sets how strongly the intercept is regularized."""
    label_ridge_weight: float = 4.0
    """The weight of the ridge fit, which also learns from the labelled rows that the scorers already get right."""

    # Self-training
    round_count: int = 6
    """Rounds reuse one matrix inverse, so each is cheap."""
    min_self_training_rows: int = 150
    min_self_training_rows_per_class: int = 5
    """With fewer unlabelled rows, leave-one-out predictions are too noisy to improve on the scorers."""
    ridge_penalty: float = 2.0
    """Strong for unit-norm rows, so that the fit smooths noisy pseudo-labels instead of reproducing them."""
    target_sharpness: float = 2.0
    """The inverse temperature of the targets. Lower than `pseudo_label_sharpness`, so uncertain rows count less."""
    target_prior_matching_weight: float = 0.8
    """The fraction applied to the targets of the prior-matching offsets, which stops a class from vanishing."""
    self_training_equalization: float = 0.5
    """`variance_equalization` for ridge predictions, whose targets are already scaled by class size."""
    anchor_scale: float = 1.1
    max_anchor_weight: float = 0.5
    labels_per_class_name: int = 4
    """The anchor prevents drift. Its weight is scale * sqrt((labels + this * classes) / rows), up to the maximum."""

    # Temperature scaling
    target_margin: float = 2.9
    margin_class_exponent: float = 0.13
    """Calibrated logits have a mean top-two margin near target_margin * (classes / 8) ** exponent."""
    typical_margin_variation: float = 0.6
    margin_variation_slope: float = 2.2
    """Margins that vary less than is typical indicate separable classes, and raise the log scale at this slope."""
    typical_agreement: float = 0.65
    min_agreement: float = 0.3
    disagreement_slope: float = 2.5
    """Scorers that correlate less than is typical make confident errors, and lower the log scale at this slope."""
    disagreement_half_life: int = 64
    """The label count at which that discount is halved, because labels correct such errors."""
    statistic_shrinkage_rows: int = 30
    """The row count at which the variation and agreement terms are halved, because few rows make them noisy."""
    log_scale_deviation: float = 0.3
    """The prior standard deviation of the log scale around the label-free estimate. Stops few labels overfitting."""

    # Stacking
    max_stacking_rows: int = 3000
    """Bounds two matrix inverses. Self-training uses all labels."""
    vector_ridge_penalty: float = 0.2
    joint_ridge_penalty: float = 1.0
    self_trained_prior: WeightPrior = (0.8, 0.2)
    label_free_prior: WeightPrior = (0.15, 0.2)
    ridge_prior: WeightPrior = (0.5, 1.5)
    """With few labels the stack stays near these means, which favour the words. Many labels decide alone."""
    sampling_offset_prior: WeightPrior = (1.0, 0.5)
    """1 suits labels picked by their class, and 0 those picked by their text alone."""

    multi_label: MultiLabelSettings = MultiLabelSettings()

    # Fine-tuning
    min_fine_tuning_labels: int = 128
    """With fewer labels, and unlabelled articles to self-train on, fine-tuning gains nothing and is not the default."""
    blend_deviation: float = 0.2
    """The prior standard deviation of the two weights of the blend, which cross-validation decides."""
    min_blend_weight: float = 0.01
    tuned_layer_count: int = 4
    """The layers below are frozen, so they run once for all epochs and folds."""
    max_fine_tuning_rows: int = 1000
    """Bounds time and the memory for cached activations. The linear head uses all labels."""
    pseudo_labelled_row_count: int = 160
    """Fine-tuning on a few labels alone would undo part of the gain from self-training."""
    fine_tuning_fold_count: int = 2
    """Each fold repeats the fine-tuning, so this is the minimum."""
    fine_tuning_batch_size: int = 4
    """Small, so that a few labels still give many optimizer steps."""
    word_learning_rate: float = 1e-2
    """Word weights and class offsets are few and of order 1, so they need a far higher rate than the layers."""
    min_epoch_count: int = 2
    max_epoch_count: int = 5
    row_presentation_count: int = 400
    """The epoch count is this divided by the row count, within the limits above, which bounds the time."""
    with_pseudo_labels: FineTuningSettings = FineTuningSettings(learning_rate=1e-4, gain=1.0, template_weight=0.25)
    without_pseudo_labels: FineTuningSettings = FineTuningSettings(learning_rate=5e-5, gain=0.55, template_weight=0.7)
    """With self-training, the linear head is the more accurate of the two. Without it, the templates are."""

    def __post_init__(self) -> None:
        if unknown_stages := self.disabled_stages - set(get_args(Stage)):
            raise VerbalizeError(
                f"`disabled_stages` contains {format_names(unknown_stages)}. Use {format_names(get_args(Stage))}."
            )

    def is_enabled(self, stage: Stage) -> bool:
        return stage not in self.disabled_stages

    def can_self_train(self, unlabelled_count: int, class_count: int) -> bool:
        min_row_count = max(self.min_self_training_rows, self.min_self_training_rows_per_class * class_count)
        return self.is_enabled("self_training") and self.round_count > 0 and unlabelled_count >= min_row_count

    def get_epoch_count(self, row_count: int) -> int:
        return max(self.min_epoch_count, min(self.max_epoch_count, round(self.row_presentation_count / row_count)))


DEFAULT_HYPERPARAMETERS = Hyperparameters()
