"""The contents of classifier.json. This module does not import torch."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from verbalize.common.errors import VerbalizeError
from verbalize.common.serialization import compute_digest, from_json, to_json
from verbalize.evaluation.report import BASIS_DESCRIPTIONS, Report
from verbalize.inference.cascade_spec import CascadeSpec
from verbalize.inference.format1 import convert_manifest
from verbalize.inference.rules import Rule
from verbalize.scorers.objective import Objective, build_objective
from verbalize.scorers.spec import ScorerSpec

FORMAT = 2


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    correct_count: int
    row_count: int
    basis: str
    micro_f1: float | None = None
    """Only for a multi-label classifier, whose `correct_count` counts the rows with exactly the right classes."""
    macro_f1: float | None = None


@dataclass(frozen=True)
class ClassMetrics:
    precision: float
    recall: float
    f1: float
    support: int


@dataclass(frozen=True, kw_only=True)
class Student:
    """A student's kind, and its metrics as measured after saving and reloading it."""

    kind: str
    model: str
    training_row_count: int
    static_margin: float | None = None
    """The logit margin from which a static first stage answers in place of MiniLM. None if there is no such stage."""
    agreement_count: int = 0
    compared_count: int = 0
    texts_per_second: float = 0
    bytes: int = 0
    teacher_correct_count: int | None = None
    """The full classifier's correct count on the rows of the student's accuracy."""
    teacher_micro_f1: float | None = None

    @property
    def agreement(self) -> float:
        return self.agreement_count / max(1, self.compared_count)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    id: str = ""
    """Traces a prediction file to this classifier. A change of the “not sure” threshold keeps it."""
    created_on: str = ""
    """An ISO date. Empty in format 1."""
    classes: tuple[str, ...]
    class_descriptions: tuple[str, ...] = ()
    """Each class's definition, or "". Empty in format 1."""
    class_codes: tuple[tuple[str, ...], ...] = ()
    """For each class, the codes that a label may give instead of its name. Empty in format 1."""
    class_groups: tuple[str, ...] = ()
    """Each class's group in the codebook, or "". Empty if no class has one."""
    multi_label: bool = False
    class_thresholds: tuple[float, ...] = ()
    """For a multi-label classifier, the probability from which each class is predicted."""
    trained_class_thresholds: tuple[float, ...] = ()
    """Those that training chose, if the analyst has changed `class_thresholds` since."""
    fallback_index: int | None = None
    """The class of the articles that belong to no other."""
    language: str
    task: str
    recipe: str
    seed: int = 0
    verbalizer: str
    model: str
    sentence_model: str | None
    templates: tuple[str, ...]
    fields: tuple[str, ...]
    """The columns that an article needs besides its text."""
    text_columns: tuple[str, ...] = ()
    max_tokens: int
    passages: int
    """The maximum number of passages, of `max_tokens` each, that are encoded per article."""
    scorers: tuple[ScorerSpec, ...] = ()
    """The scorers of a full classifier, in order. A student has none."""
    words: dict[str, list[tuple[str, float]]]
    """Each class's label words, with their weights after training."""
    rules: tuple[Rule, ...] = ()
    labelled_rows: int
    unlabelled_rows: int
    cascade: CascadeSpec | None = None
    """None if the scorers read every article."""
    student: Student | None = None
    accuracy: Accuracy | None = None
    class_metrics: dict[str, ClassMetrics] = field(default_factory=dict)
    """By the name of each measured class."""
    unmeasured_classes: tuple[str, ...] = ()
    """The classes that had no evaluated row."""
    threshold: float | None = None
    """The confidence below which the classifier abstains."""
    target_precision: float | None = None
    """The precision for which `threshold` was selected."""
    training_keys: tuple[str, ...] = field(default=(), repr=False)
    """Hashes of the labelled training texts, which evaluation excludes."""

    def __post_init__(self) -> None:
        for rule in self.rules:
            if not 0 <= rule.class_index < len(self.classes):
                raise ValueError(
                    f"A rule has class_index {rule.class_index}, and there are {len(self.classes)} classes."
                )
        if self.fallback_index is not None and not 0 <= self.fallback_index < len(self.classes):
            raise ValueError(f"fallback_index is {self.fallback_index}, and there are {len(self.classes)} classes.")
        expected_count = len(self.classes) if self.multi_label else 0
        if len(self.class_thresholds) != expected_count or not all(0 < value <= 1 for value in self.class_thresholds):
            raise ValueError(f"class_thresholds must have {expected_count} values above 0 and at most 1.")

    @property
    def names(self) -> tuple[str, ...]:
        return self.classes

    @property
    def objective(self) -> Objective:
        return build_objective(self.multi_label, self.class_thresholds, self.fallback_index)


def assign_id(manifest: Manifest, inputs: object) -> Manifest:
    """Date a new classifier, and derive its id from its manifest and the JSON value `inputs`, its training data."""
    today, digest = date.today().isoformat(), compute_digest([to_json(manifest).decode(), inputs])
    return replace(manifest, id=f"{today}-{digest[:6]}", created_on=today)


def change_class_thresholds(manifest: Manifest, changes: Mapping[int, float]) -> Manifest:
    """Return `manifest` with new thresholds by class index. Its id gets a suffix while they differ from the trained."""
    if invalid_values := [value for value in changes.values() if not 0 < value <= 1]:
        raise VerbalizeError(f"A threshold is {invalid_values[0]}. Give a value above 0 and at most 1.")
    thresholds = tuple(
        value if index == manifest.fallback_index else float(changes.get(index, value))
        for index, value in enumerate(manifest.class_thresholds)
    )
    if thresholds == manifest.class_thresholds:
        return manifest
    trained = manifest.trained_class_thresholds or manifest.class_thresholds
    suffix = "" if thresholds == trained else f".{compute_digest(thresholds)[:4]}"
    return replace(
        manifest,
        id=manifest.id.partition(".")[0] + suffix,
        class_thresholds=thresholds,
        trained_class_thresholds=trained if suffix else (),
        # A student's comparison with its teacher was made at the previous thresholds.
        student=manifest.student
        and replace(
            manifest.student, agreement_count=0, compared_count=0, teacher_correct_count=None, teacher_micro_f1=None
        ),
    )


def record_evaluation(manifest: Manifest, report: Report | None) -> Manifest:
    """Return `manifest` with the accuracy, the per-class metrics and the unmeasured classes of `report`."""
    accuracy = None
    if report and (proportion := report.overall_accuracy):
        basis = BASIS_DESCRIPTIONS[report.basis]
        accuracy = Accuracy(correct_count=proportion.correct_count, row_count=proportion.row_count, basis=basis)
        if report.is_multi_label:
            f1 = report.get_average_metrics()["f1"]
            accuracy = replace(accuracy, micro_f1=float(f1["micro"]), macro_f1=float(f1["macro"]))
    rows = report.get_class_metrics().round(4).itertuples() if report else ()
    return replace(
        manifest,
        accuracy=accuracy,
        class_metrics={
            name: ClassMetrics(precision, recall, f1, support)
            for name, precision, recall, f1, support, is_measured in rows
            if is_measured
        },
        unmeasured_classes=tuple(report.unmeasured_classes if report else ()),
    )


def read_manifest(directory: Path, name: str = "The classifier") -> Manifest:
    """Read classifier.json of any supported format. Error messages call the classifier `name`."""
    stored = json.loads((directory / "classifier.json").read_bytes())
    if stored["format"] > FORMAT:
        raise VerbalizeError(
            f"“{name}” has format {stored['format']} and was saved by a newer Verbalize; this one reads up to format "
            f"{FORMAT}. Upgrade Verbalize."
        )
    return from_json(Manifest, json.dumps(convert_manifest(stored) if stored["format"] == 1 else stored))
