"""The Python API: a scikit-learn estimator, and one function for each command."""

import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from verbalize.common.defaults import STUDENT_ROWS
from verbalize.common.errors import VerbalizeError
from verbalize.common.files import require_writable
from verbalize.common.progress import Progress, ignore_progress, show_progress_bars
from verbalize.data.labels import NO_LABEL, get_class_indices, to_indicators
from verbalize.services import evaluation, prediction, workflows
from verbalize.services.experiments import StudyConfig
from verbalize.services.inputs import build_frame, load_training_inputs
from verbalize.services.options import InputOptions, ModelOptions, Source, TableOptions
from verbalize.services.prediction import Manifest, Predictions, Predictor, Texts
from verbalize.services.targets import Targets, name_labels, read_targets

_LABEL_COLUMN = "y (labels)"


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, BaseEstimator, ModelOptions):
    """A text classifier with scikit-learn's interface. Its parameters are the keywords of `train`.

    >>> classifier = Classifier(recipe="quick").fit(texts, labels, unlabelled=archive)
    >>> Classifier.load("news.zip").predict(["The keeper saved two penalties."])
    ['Sports']
    """

    text_columns: Sequence[str] = ()
    recipe: str | None = None
    seed: int = 0
    precision: float | None = None
    cascade: bool = True
    progress: bool | None = None

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Load a full or compact classifier from its zip file or extracted directory, without network access."""
        return cls._wrap_predictor(prediction.load_predictor(path))

    def save(self, path: str | Path) -> None:
        """Write one self-contained zip file. It stores the class names, not the type of the labels given to `fit`."""
        check_is_fitted(self)
        prediction.save_predictor(self.predictor_, path)

    @property
    def manifest(self) -> Manifest:
        """The contents of classifier.json."""
        return self.predictor_.manifest

    def fit(self, X: Texts, y: ArrayLike, *, unlabelled: Source | Iterable[str] | None = None) -> Self:
        """Train on the texts or rows `X` and the labels `y`. A row whose label is None counts as unlabelled.

        Labels are class names. Integer labels index `classes` if that is given, which gives them label words.
        A multi-label `y` has a list of labels for each row, or is an indicator matrix whose columns are `classes`.
        """
        frame, targets = build_frame(_require_collection(X)), self._read_targets(y, self.multi_label)
        if len(frame) != len(targets.rows):
            raise VerbalizeError(
                f"X has {len(frame):,} rows and y has {len(targets.rows):,}. Give one label for each row."
            )
        label_counts = Counter(label for labels in targets.rows for label in labels or ())
        class_names = list(map(str, targets.column_names or self.classes))
        label_names = name_labels([label for label, _ in label_counts.most_common()], class_names)
        overrides: dict[str, Any] = {"classes": class_names, "multi_label": targets.is_multi_label}
        options = InputOptions(
            labelled=frame.assign(**{_LABEL_COLUMN: targets.format_cells(label_names)}),
            label_column=_LABEL_COLUMN,
            unlabelled=unlabelled,
            text_columns=self.text_columns,
            **_get_model_options(self) | overrides,
        )
        predictor = self._train_predictor(options, list(label_names.values()))
        # Each class is represented by its most frequent label, or by its name if it has no labelled row.
        class_indices = workflows.match_class_names(list(label_names.values()), predictor.manifest)
        class_labels = dict(enumerate(predictor.manifest.classes)) | dict(
            zip(reversed(class_indices), reversed(label_names), strict=True)
        )
        class_labels.pop(None, None)
        if len({isinstance(label, str) for label in class_labels.values()}) > 1:
            raise VerbalizeError("Some classes have no label in y. Name every class in `classes`, in label order.")
        classes, class_order = np.unique(list(class_labels.values()), return_index=True)
        return self._set_predictor(predictor, classes, class_order, returns_matrix=bool(targets.column_names))

    def predict(self, texts: Texts, *, progress: Progress = ignore_progress) -> Any:
        """Return the class of each text, or None for an empty one. A text may also be a row of the trained columns.

        A multi-label classifier returns a list of classes per text, or an indicator matrix if it was fitted on one.
        """
        labels = self._predict_texts(texts, progress).labels
        indicators = to_indicators(labels, len(self._class_order))[:, self._class_order]
        if self._returns_matrix:
            return indicators.astype(int)
        rows = (np.asarray(self.classes_)[row].tolist() for row in indicators)
        return [
            None if label == NO_LABEL else row if self.manifest.multi_label else row[0]
            for label, row in zip(labels.tolist(), rows, strict=True)
        ]

    def predict_proba(self, texts: Texts, *, progress: Progress = ignore_progress) -> np.ndarray:
        """Return probabilities of shape (texts, classes), in the order of `classes_`.

        Those of an empty text are uniform. A multi-label classifier's need not sum to 1, and are 0 for an empty text.
        """
        return self._predict_texts(texts, progress).probabilities[:, self._class_order]

    def score(self, X: Texts, y: ArrayLike, sample_weight: Sequence[float] | None = None) -> float:
        """Return the share of `X` whose classes are exactly right. `evaluate` gives F1, and excludes training rows."""
        labels = self._predict_texts(X, ignore_progress).labels
        manifest, targets = self.manifest, self._read_targets(y, self.manifest.multi_label)
        indices = dict(zip(np.asarray(self.classes_).tolist(), self._class_order.tolist(), strict=True))
        if targets.column_names:
            indices = dict(enumerate(self._class_order.tolist()))
        expected = targets.index_rows(indices, manifest.fallback_index)
        is_correct = [
            label != NO_LABEL and get_class_indices(label) == row
            for label, row in zip(labels.tolist(), expected, strict=True)
        ]
        return float(np.average(is_correct, weights=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return replace(tags, input_tags=replace(tags.input_tags, string=True, one_d_array=True, two_d_array=False))

    @classmethod
    def _wrap_predictor(cls, predictor: Predictor) -> Self:
        manifest = predictor.manifest
        names = ("classes", "language", "task", "multi_label", "recipe", "seed")
        return cls(**{name: getattr(manifest, name) for name in names})._set_predictor(predictor)

    def _set_predictor(
        self,
        predictor: Predictor,
        classes: np.ndarray | None = None,
        class_order: np.ndarray | None = None,
        *,
        returns_matrix: bool = False,
    ) -> Self:
        """`class_order[i]` is the predictor's index of `classes[i]`. By default, both follow the predictor."""
        self.predictor_, self._returns_matrix = predictor, returns_matrix
        self.classes_ = list(predictor.manifest.classes) if classes is None else classes
        self._class_order = np.arange(len(self.classes_)) if class_order is None else class_order
        return self

    def _train_predictor(self, options: InputOptions, atomic_labels: Sequence[str] = ()) -> Predictor:
        with _show_progress(self.progress) as progress:
            inputs = load_training_inputs(options, progress, atomic_labels, follows_paper=self.recipe == "paper")
            return workflows.train_from_inputs(
                inputs,
                recipe=self.recipe,
                seed=self.seed,
                precision=self.precision,
                cascade=self.cascade,
                progress=progress,
            )

    def _read_targets(self, y: ArrayLike, multi_label: bool) -> Targets:
        return read_targets(y, list(map(str, self.classes)), multi_label=multi_label)

    def _predict_texts(self, texts: Texts, progress: Progress) -> Predictions:
        check_is_fitted(self)
        return prediction.predict_texts(self.predictor_, _require_collection(texts), progress)


def train(
    labelled: Source | None = None,
    *,
    recipe: str | None = None,
    seed: int = 0,
    precision: float | None = None,
    cascade: bool = True,
    out: str | Path | None = None,
    progress: bool | None = None,
    **inputs: Any,
) -> Classifier:
    """Train a classifier, and save it if `out` is given. The other keywords are the fields of `InputOptions`.

    >>> classifier = train("labelled.csv", unlabelled="archive.csv", out="news.zip")
    >>> classifier = train(classes=["Sports", "Business"])
    """
    options = InputOptions(labelled=labelled, **inputs)
    if out is not None:
        require_writable(out, keep=vars(options).values())
    classifier = Classifier(
        recipe=recipe,
        seed=seed,
        precision=precision,
        cascade=cascade,
        progress=progress,
        text_columns=options.text_columns,
        **_get_model_options(options),
    )
    classifier._set_predictor(classifier._train_predictor(options))
    if out is not None:
        classifier.save(out)
    return classifier


def evaluate(
    classifier: Classifier | str | Path, labelled: Source, *, progress: bool | None = None, **table_options: Any
) -> dict[str, Any]:
    """Return the metrics of `verbalize evaluate --json`. The other keywords are the fields of `TableOptions`.

    >>> evaluate("news.zip", "test.csv")["accuracy"]
    """
    with _show_progress(progress) as callback:
        report = evaluation.evaluate_table(
            _get_predictor(classifier), labelled, TableOptions(**table_options), callback
        )
    return evaluation.collect_metrics(report)


def compact(
    classifier: Classifier | str | Path,
    unlabelled: Source | Iterable[str],
    *,
    test: Source | None = None,
    student: str | None = None,
    student_model: str | None = None,
    rows: int = STUDENT_ROWS,
    seed: int = 0,
    out: str | Path | None = None,
    progress: bool | None = None,
    **table_options: Any,
) -> Classifier:
    """Distil a classifier into a fast one that needs no torch. The other keywords are the fields of `TableOptions`.

    >>> small = compact("news.zip", "archive.csv", out="small.zip")
    """
    if out is not None:
        require_writable(out, keep=[classifier, unlabelled, test])
    with _show_progress(progress) as callback:
        predictor = workflows.distil_from_tables(
            _get_predictor(classifier),
            unlabelled,
            test,
            TableOptions(**table_options),
            student=student,
            student_model=student_model,
            max_row_count=rows,
            seed=seed,
            progress=callback,
        )
    if out is not None:
        prediction.save_predictor(predictor, out)
    return Classifier._wrap_predictor(predictor)


def study(
    kind: str,
    labelled: Source | None = None,
    *,
    labels: Sequence[int] = StudyConfig.labels,
    recipe: str = StudyConfig.recipe,
    samplings: int = StudyConfig.samplings,
    test_rows: int = StudyConfig.test_rows,
    models: Sequence[str] = (),
    spaces: Sequence[str | Path] = (),
    instruct_model: str | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
    **inputs: Any,
) -> pd.DataFrame:
    """Run one of the papers' studies. The other keywords are the fields of `InputOptions`.

    >>> study("neighbours", "labelled.csv", test="test.csv")
    """
    config = StudyConfig(
        kind=kind,
        labels=tuple(labels),
        recipe=recipe,
        samplings=samplings,
        test_rows=test_rows,
        models=tuple(models),
        spaces=tuple(map(str, spaces)),
        instruct_model=instruct_model,
    )
    with _show_progress(progress) as callback:
        return workflows.run_study_from_options(config, InputOptions(labelled=labelled, **inputs), scheduler, callback)


def adapt(
    *, out: str | Path, epochs: int = 1, seed: int = 0, progress: bool | None = None, **inputs: Any
) -> pd.DataFrame:
    """Adapt a model to some articles, into a directory that serves as `model`. Return held-out fill-mask accuracy.

    >>> adapt(unlabelled="archive.csv", words="words.csv", out="adapted-model")
    """
    with _show_progress(progress) as callback:
        return workflows.adapt_from_options(InputOptions(**inputs), out, epochs=epochs, seed=seed, progress=callback)


def _get_model_options(options: ModelOptions) -> dict[str, Any]:
    return {field.name: getattr(options, field.name) for field in fields(ModelOptions)}


def _get_predictor(classifier: Classifier | str | Path) -> Predictor:
    if not isinstance(classifier, Classifier):
        return prediction.load_predictor(classifier)
    check_is_fitted(classifier)
    return classifier.predictor_


def _require_collection(texts: Texts) -> Texts:
    if isinstance(texts, str | Mapping):
        raise VerbalizeError("Give a list of texts, even for one: predict([text]).")
    return texts


def _show_progress(enabled: bool | None) -> AbstractContextManager[Progress]:
    """If `enabled` is None, progress bars are shown in a terminal only."""
    return show_progress_bars(enabled=sys.stderr.isatty() if enabled is None else enabled)
