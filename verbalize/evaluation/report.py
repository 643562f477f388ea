"""The predictions of a classifier, its templates and the baselines on held-out articles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from verbalize.data.corpus import Examples, get_article_key
from verbalize.data.labels import (
    Label,
    compute_set_probabilities,
    count_classes,
    format_label,
    from_indicators,
    get_class_indices,
)
from verbalize.evaluation.ensembles import MEAN_LOGIT, MEAN_PROBABILITY, VOTE, predict_by_template, select_top_classes
from verbalize.evaluation.metrics import (
    Proportion,
    Score,
    compute_accuracy,
    compute_average_metrics,
    compute_class_metrics,
    compute_score,
    mark_correct_rows,
)

type Basis = Literal["test", "cross-validation", "validation"]

MAJORITY, ZERO_SHOT, CALIBRATED_ZERO_SHOT, FINAL = "Majority class", "Zero-shot", "Your words alone", "Final model"
TEACHER = "Full classifier"
ENSEMBLE_STEP, DEFINITIONS_STEP, WORDS_STEP = "Template ensemble", "Names and definitions", "Words in the text"
UNLABELLED_STEP, LABELS_STEP, FINE_TUNING_STEP, RULES_STEP = "Unlabelled articles", "Labels", "Fine-tuning", "Rules"
CASCADE_STEP, THRESHOLDS_STEP = "Fast stages", "Your thresholds"
STEP_DESCRIPTIONS = {
    ENSEMBLE_STEP: "How well your label words fill the templates' blank, before any learning.",
    DEFINITIONS_STEP: "How close an article's meaning is to each class's name, words and definition.",
    WORDS_STEP: "A label word found in an article counts for its class.",
    UNLABELLED_STEP: "The model learns from its own answers on the unlabelled articles.",
    LABELS_STEP: "The model learns from your labels.",
    FINE_TUNING_STEP: "The language model's top layers and the words' weights are trained.",
    RULES_STEP: "Your include and exclude rules override the model.",
    CASCADE_STEP: "Small, fast models answer for the clear articles, and the full model reads the rest.",
    THRESHOLDS_STEP: "You changed the probability from which some classes are given.",
}
BASIS_DESCRIPTIONS: dict[Basis, str] = {
    "test": "test articles",
    "cross-validation": "labelled articles, each held out of training in turn (cross-validation)",
    "validation": "labelled articles held out of training",
}
_METHOD_GROUPS = {
    **dict.fromkeys((MAJORITY, ZERO_SHOT, CALIBRATED_ZERO_SHOT, TEACHER), "Baseline"),
    **dict.fromkeys((VOTE, MEAN_PROBABILITY, MEAN_LOGIT), "Ensemble"),
    FINAL: FINAL,
}
_MAX_STORED_CHARACTERS = 2000


@dataclass(frozen=True, kw_only=True)
class Report:
    basis: Basis
    classes: list[str]
    keys: list[str]
    """Article keys, which pair the rows of two reports."""
    texts: list[str]
    entities: list[str]
    true_labels: list[Label]
    predictions: dict[str, list[Label]]
    """Labels by method. Only FINAL is required; MAJORITY is derived from `true_labels`."""
    confidence: list[float]
    steps: dict[str, list[Label]] = field(default_factory=dict)
    """Labels after each key of STEP_DESCRIPTIONS that applied, in order. The last are the final model's."""
    fallback_index: int | None = None
    class_groups: tuple[str, ...] = ()
    class_thresholds: tuple[float, ...] = ()
    """Empty unless the report is multi-label."""
    probabilities: list[list[float]] = field(default_factory=list, repr=False)
    """A multi-label report's, of shape (rows, classes), so that `class_thresholds` can be changed."""

    def __post_init__(self) -> None:
        # Training labels may be absent or balanced, so their most frequent class would understate the baseline.
        commonest = [index for index, _ in count_classes(self.true_labels).most_common()]
        named = tuple(index for index in commonest if index != self.fallback_index)
        majority = {MAJORITY: [named[:1] if self.is_multi_label else commonest[0]] * len(self.true_labels)}
        object.__setattr__(self, "predictions", majority | self.predictions | majority)

    @property
    def is_multi_label(self) -> bool:
        return isinstance(self.true_labels[0], tuple)

    @property
    def predicted_labels(self) -> list[Label]:
        return self.predictions[FINAL]

    @property
    def is_correct(self) -> np.ndarray:
        return mark_correct_rows(self.true_labels, self.predicted_labels)

    @property
    def unmeasured_classes(self) -> list[str]:
        return find_unmeasured_classes(self.true_labels, self.classes)

    @property
    def overall_accuracy(self) -> Proportion | None:
        """The share of exactly right labels, or None if the rows cover too few classes to represent the task."""
        return self.get_accuracy() if covers_enough_classes(self.true_labels, len(self.classes)) else None

    @property
    def overall_score(self) -> Score | None:
        """The headline metric to display, or None where `overall_accuracy` is."""
        return self.get_score() if self.overall_accuracy else None

    def get_accuracy(self, method: str = FINAL) -> Proportion:
        """Return the accuracy of `method` on these rows, whichever classes they cover."""
        return compute_accuracy(self.true_labels, self.predictions[method])

    def get_score(self, method: str = FINAL) -> Score:
        return compute_score(self.true_labels, self.predictions[method], self.fallback_index)

    def get_class_metrics(self) -> pd.DataFrame:
        return compute_class_metrics(self.true_labels, self.predicted_labels, self.classes)

    def get_average_metrics(self) -> pd.DataFrame:
        return compute_average_metrics(self.true_labels, self.predicted_labels, self.fallback_index)

    def get_score_table(self) -> pd.DataFrame:
        table = self._tabulate_scores("method", self.predictions)
        return table.assign(group=[_METHOD_GROUPS.get(method, "Template") for method in self.predictions])

    def get_step_table(self) -> pd.DataFrame:
        """Return the score after each step, and its `change` from the step before."""
        table = self._tabulate_scores("step", self.steps)
        return table.assign(change=table["score"].diff())

    def get_prediction_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                **({"entity": self.entities} if any(self.entities) else {}),
                "article": self.texts,
                "label": [format_label(label, self.classes) for label in self.true_labels],
                "predicted": [format_label(label, self.classes) for label in self.predicted_labels],
                "confidence": self.confidence,
            },
            index=self.keys,
        )

    def merge_groups(self) -> Report | None:
        """Return the final model's report with each class replaced by its group, or None if there are no groups.

        A class without a group stays as it is.
        """
        if not self.class_groups:
            return None
        names = [group or name for group, name in zip(self.class_groups, self.classes, strict=True)]
        groups = list(dict.fromkeys([*filter(None, self.class_groups), *names]))
        indices = list(map(groups.index, names))
        fallback_index = None if self.fallback_index is None else indices[self.fallback_index]
        fallback_index = fallback_index if fallback_index is not None and indices.count(fallback_index) == 1 else None

        def convert_label(label: Label) -> Label:
            return tuple(sorted({indices[index] for index in label})) if isinstance(label, tuple) else indices[label]

        return Report(
            basis=self.basis,
            classes=groups,
            keys=self.keys,
            texts=self.texts,
            entities=self.entities,
            true_labels=list(map(convert_label, self.true_labels)),
            predictions={FINAL: list(map(convert_label, self.predicted_labels))},
            confidence=self.confidence,
            fallback_index=fallback_index,
        )

    def with_class_thresholds(self, class_thresholds: Sequence[float]) -> Report:
        """Return the multi-label report of the same final model at other thresholds."""
        labels, confidence = _select_labels(np.array(self.probabilities), class_thresholds, self.fallback_index)
        steps = {step: values for step, values in self.steps.items() if step != THRESHOLDS_STEP}
        if steps and [*steps.values()][-1] != labels:
            steps[THRESHOLDS_STEP] = labels
        return replace(
            self,
            predictions=self.predictions | {FINAL: labels},
            confidence=confidence,
            steps=steps,
            class_thresholds=tuple(class_thresholds),
        )

    def _tabulate_scores(self, column: str, labels_by_name: Mapping[str, list[Label]]) -> pd.DataFrame:
        scores = [compute_score(self.true_labels, labels, self.fallback_index) for labels in labels_by_name.values()]
        rows = [(name, score.value, *score.interval) for name, score in zip(labels_by_name, scores, strict=True)]
        return pd.DataFrame(rows, columns=[column, "score", "low", "high"])


def find_unmeasured_classes(true_labels: Sequence[Label], classes: Sequence[str]) -> list[str]:
    """Return the classes that no evaluated row belongs to."""
    measured = count_classes(true_labels)
    return [name for index, name in enumerate(classes) if index not in measured]


def covers_enough_classes(true_labels: Sequence[Label], class_count: int) -> bool:
    """Return whether the rows cover at least 2 classes, and more than half of min(class_count, row count).

    The row count bounds what a small random sample of many classes can cover.
    """
    return len(count_classes(true_labels)) > max(1, min(class_count, len(true_labels)) / 2)


class ClassScheme(Protocol):
    """What a report records of a classifier's manifest."""

    @property
    def classes(self) -> Sequence[str]: ...
    @property
    def class_groups(self) -> tuple[str, ...]: ...
    @property
    def class_thresholds(self) -> tuple[float, ...]: ...
    @property
    def fallback_index(self) -> int | None: ...


def build_report(
    basis: Basis,
    scheme: ClassScheme,
    examples: Examples,
    probabilities: ArrayLike,
    *,
    baselines: Mapping[str, ArrayLike] | None = None,
    template_scores: ArrayLike | None = None,
    steps: Mapping[str, ArrayLike] | None = None,
) -> Report:
    """Build the report on non-empty `examples`, from `probabilities` of shape (rows, classes).

    Each of `baselines` and `steps` is labels of shape (rows,), or scores of shape (rows, classes). `template_scores`
    has shape (rows, templates, classes). Scores have no thresholds, so in a multi-label report they give each row as
    many classes as the final model does.
    """
    probabilities, thresholds, fallback_index = (
        np.asarray(probabilities),
        scheme.class_thresholds,
        scheme.fallback_index,
    )
    labels, confidence = _select_labels(probabilities, thresholds, fallback_index)
    set_sizes = np.array([len({*get_class_indices(label)} - {fallback_index}) for label in labels])
    selection = (set_sizes if thresholds else None, fallback_index)

    def select_labels(values_by_name: Mapping[str, ArrayLike] | None) -> dict[str, list[Label]]:
        arrays = {name: np.asarray(values) for name, values in (values_by_name or {}).items()}
        return {
            name: (array if array.ndim == 1 else select_top_classes(array, *selection)).tolist()
            for name, array in arrays.items()
        }

    by_template = {} if template_scores is None else predict_by_template(np.asarray(template_scores), *selection)
    return Report(
        basis=basis,
        classes=list(scheme.classes),
        keys=[get_article_key(article) for article in examples.articles],
        texts=[article["text"][:_MAX_STORED_CHARACTERS] for article in examples.articles],
        entities=[article.get("entity", "") for article in examples.articles],
        true_labels=examples.labels,
        predictions=select_labels(baselines) | select_labels(by_template) | {FINAL: labels},
        confidence=confidence,
        steps=select_labels(steps),
        fallback_index=fallback_index,
        class_groups=scheme.class_groups,
        class_thresholds=thresholds,
        probabilities=probabilities.tolist() if thresholds else [],
    )


def _select_labels(
    probabilities: np.ndarray, class_thresholds: Sequence[float], fallback_index: int | None
) -> tuple[list[Label], list[float]]:
    """Return the labels and their probabilities. Without thresholds, each row has one class."""
    if not class_thresholds:
        return probabilities.argmax(1).tolist(), probabilities.max(1).tolist()
    is_member = probabilities >= np.array(class_thresholds)
    confidence = compute_set_probabilities(probabilities, is_member, fallback_index)
    return from_indicators(is_member, fallback_index).tolist(), confidence.tolist()
