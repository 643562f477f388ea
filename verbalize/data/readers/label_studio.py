"""Label Studio's full JSON export. Its JSON-MIN and CSV exports are ordinary tables."""

from collections.abc import Sequence
from typing import Any

from verbalize.data.readers.base import RowStream, create_record_stream, translate_format_errors

type Task = dict[str, Any]


def is_label_studio_export(tasks: Sequence[Task]) -> bool:
    has_annotations = any("annotations" in task or "completions" in task for task in tasks)
    return has_annotations and all(isinstance(task.get("data"), dict) for task in tasks)


def read_label_studio(name: str, tasks: Sequence[Task]) -> RowStream:
    """Return each task's data, and one column for each Choices or Taxonomy control. Predictions are ignored."""
    with translate_format_errors(name, "Label Studio", AttributeError, KeyError, IndexError, TypeError):
        choices_by_task = [_collect_choices(task) for task in tasks]
    data_columns = {"id", *(key for task in tasks for key in task["data"])}
    # The data of a re-annotated file may already have a column with the control's name.
    label_columns = {
        control: f"{control} (annotated)" if control in data_columns else control
        for choices in choices_by_task
        for control in choices
    }
    records, disputed_ids = [], []
    for task, choices in zip(tasks, choices_by_task, strict=True):
        record = {"id": task.get("id")} | task["data"]
        for control, answers in choices.items():
            if len(answers) > 1:
                disputed_ids.append(task.get("id"))
            labels = list(answers.pop()) if len(answers) == 1 else [None]
            record[label_columns[control]] = labels[0] if len(labels) == 1 else labels
        records.append(record)
    warnings = []
    if disputed_ids:
        warnings.append(
            f"Labels of “{name}” on which the annotators disagree were left blank: {len(disputed_ids):,}, "
            f"first in task {disputed_ids[0]}."
        )
    label_column = next(iter(label_columns.values()), None)
    if len(label_columns) > 1:
        warnings.append(f"“{name}” has several kinds of label. “{label_column}” is used unless you choose another.")
    return create_record_stream(
        name, records, format="Label Studio", label_column=label_column, warnings=tuple(warnings)
    )


def _collect_choices(task: Task) -> dict[str, set[tuple[str, ...]]]:
    """Return the distinct answers to each control, from the ground truth if an annotation is marked as such."""
    annotations = [
        annotation
        for annotation in task.get("annotations") or task.get("completions") or []
        if not annotation.get("was_cancelled")
    ]
    choices: dict[str, set[tuple[str, ...]]] = {}
    for annotation in [annotation for annotation in annotations if annotation.get("ground_truth")] or annotations:
        for result in annotation.get("result") or []:
            value = result.get("value", {})
            labels = value.get("choices") or [path[-1] for path in value.get("taxonomy", [])]
            if labels and "start" not in value:  # A result with offsets labels a span, not the text.
                choices.setdefault(result.get("from_name", "label"), set()).add(tuple(sorted(labels)))
    return choices
