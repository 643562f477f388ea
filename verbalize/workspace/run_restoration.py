"""Putting a run's words, labels and target precision back into its project, in ways that can be undone."""

from dataclasses import dataclass
from functools import cached_property

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.services.config_changes import describe_config_changes
from verbalize.workspace import article_files, history
from verbalize.workspace.label_map import WITHDRAWN_IDS, LabelMap
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.records import StoredArticle, StoredFile
from verbalize.workspace.run_labels import LabelChanges, build_label_converter, compare_labels, index_labels
from verbalize.workspace.runs import Run


@dataclass(frozen=True, eq=False)
class Restoration:
    """What separates `state` from `run`. A step is refused if the project has changed since `state`."""

    state: ProjectState
    run: Run

    @cached_property
    def config_changes(self) -> list[str]:
        """The edits since the run, which `restore_config` reverts."""
        return describe_config_changes(self.run.request.config, self.state.config)

    @cached_property
    def label_changes(self) -> LabelChanges:
        """The changes since the run, which `restore_labels` reverts."""
        if self.run.request.is_imported:
            return LabelChanges({}, {}, {})
        convert_label = build_label_converter(self.run.request.config, self.state.config)
        return compare_labels(self.run.corpus.labelled, self.state.corpus.labelled, convert_label)

    @property
    def missing_classes(self) -> list[str]:
        """The names of the run's classes that have been deleted since."""
        classes = self.run.request.config.classes
        return [item.name for item in classes if self.state.get_class_index(frozenset(item.ids[:1])) is None]

    @property
    def label_file_name(self) -> str:
        return f"Labels of run {self.run.job.number}"

    def count_orphaned_labels(self) -> int:
        """Count the labels of the classes that `restore_config` removes."""
        run_ids = {class_id for definition in self.run.request.config.classes for class_id in definition.ids}
        indices = [index for index, ids in enumerate(self.state.class_ids) if run_ids.isdisjoint(ids)]
        return sum(map(self.state.count_labels, indices))

    def restore_config(self) -> None:
        """Save the run's classes, words, rules, templates and models as a new revision."""
        change, revision = f"Restore the words of run {self.run.job.number}", self.state.revision.number
        history.save_config(self.state.project, self.run.request.config, change, expected_revision=revision)

    def restore_labels(self) -> None:
        """Add a file that overrides each label that differs. Removing the file brings the later labels back."""
        if self.missing_classes:
            raise VerbalizeError(
                f"Run {self.run.job.number} has labels of {format_names(self.missing_classes)}, since deleted. "
                "Restore its words first."
            )
        if not (changes := self.label_changes):
            return
        label_map, run_rows = LabelMap.from_config(self.run.request.config), index_labels(self.run.corpus.labelled)
        class_ids = {key: label_map.get_class_ids(label) for key, (_, label) in run_rows.items()}
        differing = changes.changed | changes.removed | changes.added
        articles = [
            StoredArticle(row_number, key, article, class_ids.get(key, WITHDRAWN_IDS))
            for row_number, (key, article) in enumerate(differing.items(), 1)
        ]
        text_columns = self.run.request.text_columns
        file = StoredFile(name=self.label_file_name, role="labelled", text_columns=text_columns, replaces_labels=True)
        article_files.add_file(self.state, article_files.FileData(file, articles))

    def restore_target_precision(self) -> None:
        self.state.project.set_target_precision(self.run.manifest.target_precision)
