"""Labels across configurations, whose classes are matched by id."""

from collections.abc import Callable
from dataclasses import dataclass

from verbalize.data.corpus import Examples, Fields, get_article_key
from verbalize.data.labels import NO_LABEL, Label
from verbalize.training.config import ClassifierConfig
from verbalize.workspace.label_map import LabelMap


@dataclass(frozen=True)
class LabelChanges:
    """The articles whose training labels differ between an old and a new set, by article key."""

    added: dict[str, Fields]
    removed: dict[str, Fields]
    changed: dict[str, Fields]

    def __len__(self) -> int:
        return len(self.added) + len(self.removed) + len(self.changed)

    def __str__(self) -> str:
        return ", ".join(f"{len(articles):,} {verb}" for verb, articles in vars(self).items() if articles)


def build_label_converter(source: ClassifierConfig, target: ClassifierConfig) -> Callable[[Label], Label]:
    """Return a function from labels of `source` to labels of `target`.

    A class that `target` lacks is left out of a label set, and is NO_LABEL as a single label.
    """
    source_map, target_map = LabelMap.from_config(source), LabelMap.from_config(target)

    def convert_label(label: Label) -> Label:
        converted = target_map.get_label(source_map.get_class_ids(label))
        return NO_LABEL if converted is None else converted

    return convert_label


def index_labels(examples: Examples) -> dict[str, tuple[Fields, Label]]:
    return {get_article_key(pair[0]): pair for pair in zip(examples.articles, examples.labels, strict=True)}


def compare_labels(old: Examples, new: Examples, convert_old: Callable[[Label], Label]) -> LabelChanges:
    old_rows, new_rows = index_labels(old), index_labels(new)
    return LabelChanges(
        added={key: article for key, (article, _) in new_rows.items() if key not in old_rows},
        removed={key: article for key, (article, _) in old_rows.items() if key not in new_rows},
        changed={
            key: article
            for key, (article, label) in old_rows.items()
            if key in new_rows and convert_old(label) != new_rows[key][1]
        },
    )
