"""What adding a class does to the other classes, and to the labels given before it existed."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from verbalize.data.labels import count_classes, get_class_indices
from verbalize.services.live_model import LiveModel

_MIN_CANDIDATE_ODDS = 1 / 3
"""A row is a candidate if the class has at least this fraction of the probability of its most probable class."""


@dataclass(frozen=True)
class ClassSources:
    row_count: int
    class_counts: Counter[int]
    """The classes that those rows get without the new class. Empty if only one other class exists."""


@dataclass(frozen=True)
class NewClassEffects:
    predicted: ClassSources
    """The rows that the live model puts in the class."""
    label_free: ClassSources
    """The rows that a fit without labels puts there. Older labels teach that its subject belongs to other classes."""
    candidate_rows: list[int]
    """The rows that are labelled without the class and may belong to it, the most probable first."""


def analyze_new_class(live_model: LiveModel, class_index: int) -> NewClassEffects:
    config, predictions = live_model.config, live_model.predict_rows()
    label_free = predictions.probabilities.copy()
    label_free[live_model.fit_rows] = live_model.fitter.fit_head({}).logits.softmax(1).numpy()
    previous_labels = None
    if len(config.classes) > 2:
        previous_labels = predictions.find_previous_classes(live_model.predict_rows(config.without_class(class_index)))

    def count_sources(is_member: np.ndarray) -> ClassSources:
        labels = [] if previous_labels is None else previous_labels[is_member].tolist()
        return ClassSources(int(is_member.sum()), count_classes(labels))

    both = np.stack([predictions.probabilities, label_free])
    is_close = (both[..., class_index] > _MIN_CANDIDATE_ODDS * both.max(2)).any(0)
    rows = [
        row for row, label in live_model.labels.items() if is_close[row] and class_index not in get_class_indices(label)
    ]
    return NewClassEffects(
        count_sources(predictions.is_member[:, class_index]),
        count_sources(label_free.argmax(1) == class_index),
        sorted(rows, key=lambda row: -both[:, row, class_index].sum()),
    )
