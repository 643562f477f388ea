"""The model card inside each classifier file."""

from textwrap import indent

from verbalize.common.markdown import escape_markdown
from verbalize.data.labels import build_label_set, format_label
from verbalize.evaluation.metrics import Proportion
from verbalize.evaluation.summary import describe_unmeasured_classes
from verbalize.inference.manifest import Manifest, Student

_MAX_WORDS_PER_CLASS = 12
_STANDALONE_SNIPPETS = {
    "static": """from safetensors.numpy import load_file

sums = load_file("student/table.safetensors")["table"][ids].sum(0, dtype="float32")
logits = sums[:-1] / sums[-1]""",
    "minilm": """import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from onnxruntime import InferenceSession

logits = InferenceSession("student/model.onnx").run(None, {"ids": [ids]})[0][0]""",
}
_LABEL_SET_SNIPPET = """import numpy

is_member = 1 / (1 + numpy.exp(-logits)) >= manifest["class_thresholds"]
print([name for i, name in enumerate(manifest["classes"]) if is_member[i] and i != manifest["fallback_index"]])"""
_STANDALONE_RULES_NOTE = """
These lines do not apply the rules below, so they can give another class to an article that a rule matches.
Verbalize applies them, and the accuracy above includes them.
"""


def render_model_card(manifest: Manifest) -> str:
    names = [manifest.model, manifest.sentence_model, *(spec.settings.get("model") for spec in manifest.scorers)]
    models = " and ".join(escape_markdown(name) for name in dict.fromkeys(names) if name)
    descriptions = dict(zip(manifest.classes, manifest.class_descriptions, strict=False))
    classes = "\n".join(
        f"| {escape_markdown(name)} | {escape_markdown(' '.join(descriptions.get(name, '').split()))} "
        f"| {', '.join(map(escape_markdown, list(dict(words))[:_MAX_WORDS_PER_CLASS]))} |"
        for name, words in manifest.words.items()
    )
    templates = "\n".join(f"- {escape_markdown(template)}" for template in manifest.templates)
    abstention_note = (
        f"\n- An answer with a confidence under {manifest.threshold:.3f} is not sure." if manifest.threshold else ""
    )
    label_note = "exactly one class"
    if manifest.multi_label:
        label_note = "every class whose probability reaches its threshold"
    token_limit = f"{manifest.passages} × " * (manifest.passages > 1) + f"{manifest.max_tokens} tokens"
    return f"""# Verbalize text classifier

Sorts articles into {len(manifest.classes)} classes.
Language: {escape_markdown(manifest.language)}. Task: {escape_markdown(manifest.task)}.
Trained by the {escape_markdown(manifest.recipe)} recipe (seed {manifest.seed})
on {manifest.labelled_rows:,} labelled and {manifest.unlabelled_rows:,} unlabelled articles,
from {models}, whose licences apply to this file.

{_render_identity(manifest)}

## Accuracy

{escape_markdown(format_accuracy(manifest))}
{_render_class_metrics(manifest)}
## Use

This file holds every weight, so it works offline.

```python
from verbalize import Classifier

classifier = Classifier.load("classifier.zip")
classifier.predict(["An article to classify."])
```

```sh
verbalize predict classifier.zip articles.csv --out classified.csv
```
{_render_cascade_section(manifest)}{_render_student_section(manifest)}
## Classes

| Class | Definition | First label words |
|---|---|---|
{classes}
{_render_thresholds_section(manifest)}{_render_rules_section(manifest)}
## Templates

{templates}

## Limits

- It reads up to {token_limit} of an article.
- It gives each article {label_note}, and an empty text none.{abstention_note}
- It may carry the biases of its models and its training articles, and do worse on articles unlike those.
- It holds no article, but holds hashes of the labelled ones, and weights that were learnt from them.
"""


def format_accuracy(manifest: Manifest) -> str:
    """Return plain text that includes class names."""
    if manifest.accuracy is None:
        summary = (
            "Not measured. Run “verbalize evaluate” on labelled articles of all classes that it did not learn from."
        )
    else:
        proportion = Proportion(manifest.accuracy.correct_count, manifest.accuracy.row_count)
        summary = f"{proportion}, on {manifest.accuracy.basis}."
        if manifest.multi_label:
            f1_scores = f"micro-F1 {manifest.accuracy.micro_f1:.1%}, macro-F1 {manifest.accuracy.macro_f1:.1%}"
            summary = f"{f1_scores}, and every class right in {summary}"
        if manifest.trained_class_thresholds:
            summary += " Its thresholds were adjusted with these articles in view, so expect a little less."
    return f"{summary} {describe_unmeasured_classes(manifest.unmeasured_classes)}".strip()


def format_student(student: Student) -> str:
    summary = (
        f"The {student.kind} student takes {student.bytes / 1e6:.1f} MB and read {student.texts_per_second:,.0f} "
        "texts a second where it was made."
    )
    if not student.compared_count:
        return summary
    agreement = Proportion(student.agreement_count, student.compared_count)
    return f"{summary} It agrees with the full classifier on {agreement} of articles that it did not learn from."


def format_teacher_comparison(manifest: Manifest) -> str:
    """Return a student's accuracy beside its teacher's, or "" if they were not measured on the same rows."""
    student, accuracy = manifest.student, manifest.accuracy
    if student is None or accuracy is None or student.teacher_correct_count is None:
        return ""
    if manifest.multi_label:
        return (
            f"On the same {accuracy.row_count:,} articles the student has a micro-F1 of {accuracy.micro_f1:.1%} "
            f"and the full classifier {student.teacher_micro_f1:.1%}."
        )
    return (
        f"On the same {accuracy.row_count:,} articles the student gets "
        f"{Proportion(accuracy.correct_count, accuracy.row_count)} and the full classifier "
        f"{Proportion(student.teacher_correct_count, accuracy.row_count)}."
    )


def _render_identity(manifest: Manifest) -> str:
    values = {
        "Classifier ID": manifest.id,
        "Created on": manifest.created_on or "not recorded",
        "Text columns": ", ".join(manifest.text_columns) or "not recorded",
        "Other input columns": ", ".join(manifest.fields),
    }
    return "\n".join(f"- {title}: {escape_markdown(value)}" for title, value in values.items() if value)


def _render_class_metrics(manifest: Manifest) -> str:
    rows = "".join(
        f"| {escape_markdown(name)} | {metrics.precision:.1%} | {metrics.recall:.1%} | {metrics.f1:.1%} "
        f"| {metrics.support:,} |\n"
        for name, metrics in manifest.class_metrics.items()
    )
    return rows and f"\n| Class | Precision | Recall | F1 | Scored articles |\n|---|---|---|---|---|\n{rows}"


def _render_thresholds_section(manifest: Manifest) -> str:
    if not manifest.multi_label:
        return ""
    rows = "\n".join(
        f"| {escape_markdown(name)} | {threshold:.2f} |"
        for index, (name, threshold) in enumerate(zip(manifest.classes, manifest.class_thresholds, strict=True))
        if index != manifest.fallback_index
    )
    fallback_name = format_label(build_label_set((), manifest.fallback_index), manifest.classes)
    return f"""
## Thresholds

This classifier is multi-label. `predicted` joins an article's classes with `|`, and is {escape_markdown(fallback_name)}
if none reaches its threshold. `confidence` is the probability that all of them, and no other, are right.

| Class | Threshold |
|---|---|
{rows}
"""


def _render_rules_section(manifest: Manifest) -> str:
    if not manifest.rules:
        return ""
    rows = "\n".join(
        f"| {escape_markdown(manifest.classes[rule.class_index])} | {rule.kind} | {escape_markdown(rule.keyword)} |"
        for rule in manifest.rules
    )
    inclusion = "one of their classes.\nIf the rules exclude every class, the model decides"
    return f"""
## Rules

Rules override the model, and the accuracy includes them. They ignore case, accents and inflection.
An article with an exclude keyword never gets that class. An article with include keywords gets
{"all their classes, besides those that the model gives" if manifest.multi_label else inclusion}.

| Class | Rule | Keyword |
|---|---|---|
{rows}
"""


def _render_cascade_section(manifest: Manifest) -> str:
    if (cascade := manifest.cascade) is None:
        return ""
    model = escape_markdown(cascade.small_model or manifest.sentence_model or "")
    return f"""
## Fast stages

Cheaper models, made from {model}, answer for the articles that are clear, and pass on the rest. They answered for
{sum(stage.exit_share for stage in cascade.stages):.0%} of the training articles, each held out in turn, and the class
was the full model's for {cascade.agreement:.1%} of all. The accuracy above includes them.
"""


def _render_student_code(student: Student) -> str:
    code = _STANDALONE_SNIPPETS[student.kind]
    if student.static_margin is None:
        return code
    condition = f"if logits.max() - sorted(logits)[-2] < {student.static_margin}:"
    return f"{_STANDALONE_SNIPPETS['static']}\n{condition}\n{indent(code, '    ')}"


def _render_student_section(manifest: Manifest) -> str:
    if (student := manifest.student) is None:
        return ""
    return f"""
## Compact student

This file holds a student of that classifier, made from {escape_markdown(student.model)}
on {student.training_row_count:,} articles.
{escape_markdown(format_student(student))}
{format_teacher_comparison(manifest)}

To run it without Verbalize, unzip it and run these lines in its folder. If the templates show other columns, put
their values before the text, each followed by a colon and a space.

```python
import json
from tokenizers import Tokenizer

text = "An article to classify."
ids = Tokenizer.from_file("student/tokenizer.json").encode(text).ids

{_render_student_code(student)}
manifest = json.load(open("classifier.json", encoding="utf-8"))
{_LABEL_SET_SNIPPET if manifest.multi_label else 'print(manifest["classes"][logits.argmax()])'}
```
{_STANDALONE_RULES_NOTE if manifest.rules else ""}"""
