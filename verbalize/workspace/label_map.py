"""Converting between stored class ids and the labels of a configuration."""

from dataclasses import dataclass
from functools import cached_property

from verbalize.data.labels import Label, build_label_set, get_class_indices
from verbalize.training.config import ClassifierConfig

type ClassIds = tuple[tuple[str, ...], ...]

WITHDRAWN_IDS = frozenset(["withdrawn"])
"""In a file that replaces labels, leaves an article unlabelled. None would leave its earlier label in force."""


@dataclass(frozen=True)
class LabelMap:
    """Equal for configurations that read stored labels identically."""

    class_ids: ClassIds
    multi_label: bool
    fallback_index: int | None

    @classmethod
    def from_config(cls, config: ClassifierConfig) -> LabelMap:
        return cls(tuple(definition.ids for definition in config.classes), config.multi_label, config.fallback_index)

    @cached_property
    def class_indices(self) -> dict[str, int]:
        return {class_id: class_index for class_index, ids in enumerate(self.class_ids) for class_id in ids}

    def get_label(self, class_ids: frozenset[str] | None) -> Label | None:
        """Deleted classes are left out. A single-label project cannot use a label that then has none, or several."""
        if class_ids is None or class_ids == WITHDRAWN_IDS:
            return None
        indices = {self.class_indices[class_id] for class_id in class_ids if class_id in self.class_indices}
        if self.multi_label:
            return build_label_set(indices, self.fallback_index)
        if not class_ids:
            return self.fallback_index
        return indices.pop() if len(indices) == 1 else None

    def get_class_ids(self, label: Label) -> frozenset[str]:
        return frozenset(self.class_ids[index][0] for index in get_class_indices(label))
