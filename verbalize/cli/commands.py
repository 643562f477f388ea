"""One handler per command, whose docstring is the help text. Each imports its services, so `--help` imports none."""

import json
import sys
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from verbalize.common.defaults import get_default_model, get_default_sentence_model
from verbalize.common.errors import format_names
from verbalize.common.files import require_writable, write_bytes_atomically
from verbalize.common.progress import show_progress_bars
from verbalize.services.options import InputOptions, TableOptions

if TYPE_CHECKING:
    import pandas as pd

    from verbalize.services.prediction import Manifest


def serve_app(port: int | None, address: str | None, no_browser: bool) -> None:
    """Start the app (the default)."""
    from verbalize.cli.launcher import launch_app

    launch_app(port=port, address=address, open_browser=not no_browser)


def export_project(name: str, output_path: str) -> None:
    """Save a project of the app as one archive, with its runs, history and models."""
    from verbalize.workspace import import_export
    from verbalize.workspace.project import Project

    require_writable(output_path)
    import_export.export_project(Project.get_by_name(name), Path(output_path))
    print(f"Saved {output_path}.")


def import_project(input_path: str) -> None:
    """Add an exported project, or a classifier, to the app's projects."""
    from verbalize.workspace import import_export

    with Path(input_path).open("rb") as file, show_progress_bars() as progress:
        project = import_export.import_project(file, Path(input_path).name, progress=progress)
    print(f"Imported “{project.get_name()}”. Open it from the app's Start page.")


def serve_api(classifier_path: str, port: int, address: str) -> None:
    """Serve a classifier over HTTP."""
    from verbalize.cli.http_server import serve_classifier

    serve_classifier(classifier_path, address, port)


def estimate_prevalence(input_path: str, output_path: str, **options: Any) -> None:
    """Estimate each class's proportion in a classified file, with confidence intervals."""
    from verbalize.data.writers import check_output_name, serialize_table
    from verbalize.services.prevalence import estimate_file_prevalence

    require_writable(output_path, keep=[input_path])
    check_output_name(output_path)
    table = estimate_file_prevalence(input_path, **options).round(6)
    write_bytes_atomically(Path(output_path), serialize_table(table, output_path))
    row_count, labelled_count = table.drop_duplicates("group")[["row_count", "labelled_count"]].sum()
    print(f"Saved {output_path}. Rows: {row_count:,}, of which {labelled_count:,} have a true label.")


def inspect_file(input_path: str, labelled: bool, multi_label: bool, as_json: bool, **options: Any) -> None:
    """Show what is read from a file, without loading a model."""
    from verbalize.services import inspection
    from verbalize.services.inputs import get_read_options

    table_options = TableOptions(**options)
    result = inspection.inspect_file(
        input_path,
        labelled=labelled,
        multi_label=multi_label,
        text_columns=table_options.text_columns,
        label_column=table_options.label_column,
        read_options=get_read_options(table_options),
    )
    for message in result.warnings:
        print_warning(message)
    if as_json:
        print(json.dumps(asdict(result)))
        return
    print(f"“{result.name}” ({result.format}). Articles: {result.article_count:,}. Empty rows: {result.empty_count:,}.")
    columns = {"Columns": result.columns, "Text columns": result.text_columns, "Label columns": result.label_columns}
    print(*(f"{title}: {format_names(names, 50)}." for title, names in columns.items() if names), sep="\n")
    if result.class_counts:
        _print_class_counts(result.class_counts)


def train_classifier(
    output_path: str, recipe: str | None, seed: int, precision: float | None, cascade: bool, **options: Any
) -> None:
    """Train a classifier."""
    from verbalize.data.labels import count_classes
    from verbalize.services import prediction, workflows
    from verbalize.services.inputs import load_training_inputs

    require_writable(output_path, keep=options.values())
    with show_progress_bars() as progress:
        inputs = load_training_inputs(InputOptions(**options), progress, follows_paper=recipe == "paper")
    label_counts = count_classes(inputs.corpus.labelled.labels)
    _print_class_counts({name: label_counts[index] for index, name in enumerate(inputs.config.names)})
    if inputs.text_columns:
        print(f"Text columns: {format_names(inputs.text_columns)}.", flush=True)
    with show_progress_bars() as progress:
        predictor = workflows.train_from_inputs(
            inputs, recipe=recipe, seed=seed, precision=precision, cascade=cascade, progress=progress
        )
    prediction.save_predictor(predictor, output_path)
    print(f"Unlabelled articles used: {predictor.manifest.unlabelled_rows:,} of {len(inputs.corpus.unlabelled):,}.")
    _print_saved_classifier(output_path, predictor.manifest)


def predict_file(
    classifier_path: str,
    input_path: str,
    output_path: str,
    probabilities: bool,
    classifier_id: bool,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Classify the rows of a file. If it is interrupted, the same command resumes."""
    from verbalize.services.inputs import get_read_options
    from verbalize.services.prediction import classify_file

    table_options = TableOptions(**options)
    with show_progress_bars() as progress:
        summary = classify_file(
            classifier_path,
            input_path,
            output_path,
            text_columns=table_options.text_columns,
            layout=get_read_options(table_options),
            probabilities=probabilities,
            classifier_id=classifier_id,
            scheduler=scheduler,
            progress=progress,
        )
    print(f"Classified {summary.row_count:,} rows into {output_path}.")
    print(f"Text columns: {format_names(summary.text_columns)}.")
    print(f"Classifier ID: {summary.classifier_id}")
    print(summary.drift)
    for message in summary.warnings:
        print_warning(message)
    if summary.empty_count:
        print_warning(f"Rows with an empty text, and so no class: {summary.empty_count:,}.")
    if summary.truncated_count:
        print_warning(f"Rows too long to read to the end, marked in “shortened”: {summary.truncated_count:,}.")


def evaluate_classifier(classifier_path: str, input_path: str, as_json: bool, **options: Any) -> None:
    """Measure a classifier on labelled articles."""
    from verbalize.services import evaluation
    from verbalize.services.prediction import load_predictor

    predictor = load_predictor(classifier_path)
    with show_progress_bars() as progress:
        report = evaluation.evaluate_table(predictor, input_path, TableOptions(**options), progress)
    print(json.dumps(evaluation.collect_metrics(report)) if as_json else evaluation.format_metrics(report))


def distil_classifier(
    classifier_path: str,
    unlabelled: str,
    test: str | None,
    output_path: str,
    student: str | None,
    student_model: str | None,
    rows: int,
    seed: int,
    **options: Any,
) -> None:
    """Distil a classifier into a small, fast one."""
    from verbalize.services import prediction, workflows

    require_writable(output_path, keep=[classifier_path, unlabelled, test])
    with show_progress_bars() as progress:
        predictor = workflows.distil_from_tables(
            prediction.load_predictor(classifier_path),
            unlabelled,
            test,
            TableOptions(**options),
            student=student,
            student_model=student_model,
            max_row_count=rows,
            seed=seed,
            progress=progress,
        )
    prediction.save_predictor(predictor, output_path)
    _print_saved_classifier(output_path, predictor.manifest)


def run_study(output_path: str | None, scheduler: str | None, **options: Any) -> None:
    """Run one of the papers' studies. If it is interrupted, the same command resumes."""
    from verbalize.experiments.config import StudyConfig
    from verbalize.services import experiments, workflows

    if output_path:
        workflows.require_writable_table(output_path, options.values())
    study_options = {field.name: options.pop(field.name) for field in fields(StudyConfig) if field.name in options}
    study_options |= {name: tuple(value) for name, value in study_options.items() if isinstance(value, list)}
    study = StudyConfig(**study_options)
    with show_progress_bars() as progress:
        table = workflows.run_study_from_options(study, InputOptions(**options), scheduler, progress)
    if output_path:
        workflows.write_table(table, Path(output_path))
    _print_table(experiments.select_headline_accuracy(table).rename(columns={"mean": "accuracy"}))


def adapt_model(output_directory: str, epochs: int, seed: int, **options: Any) -> None:
    """Continue training a masked language model on your own articles."""
    from verbalize.services.workflows import adapt_from_options

    with show_progress_bars() as progress:
        table = adapt_from_options(
            InputOptions(**options), output_directory, epochs=epochs, seed=seed, progress=progress
        )
    print(f"Saved {output_directory}. Held-out fill-mask accuracy:")
    _print_table(table)


def list_neighbours(
    word: str,
    model: str | None,
    vectors: str | None,
    corpus: str | None,
    language: str,
    sentence_model: str | None,
    k: int,
    as_json: bool,
    **options: Any,
) -> None:
    """List the nearest neighbours of a word, among a model's tokens or the terms of some articles."""
    from verbalize.services import codebook
    from verbalize.services.inputs import load_term_texts

    if corpus and (model or vectors):
        print_warning("--corpus is searched with --sentence-model, so --model and --vectors are not used.")
    with show_progress_bars() as progress:
        if corpus:
            texts = load_term_texts(corpus, TableOptions(**options))
            sentence_model = sentence_model or get_default_sentence_model(language)
            neighbours = codebook.find_corpus_neighbours(texts, language, sentence_model, word, k, progress)
        else:
            space = codebook.import_space(vectors) if vectors else None
            neighbours = codebook.find_neighbours(model or get_default_model(language), space, word, k, progress)
    if as_json:
        records = [
            {"word": item.word, "similarity": round(item.similarity, 6)}
            | ({"inflections": item.inflections} if corpus else {})
            for item in neighbours
        ]
        print(json.dumps(records))
    else:
        print("\n".join(f"{item.similarity:.4f}  {', '.join((item.word, *item.inflections))}" for item in neighbours))


def probe_template(template: str, text: str, entity: str, model: str, k: int) -> None:
    """List the words that a model predicts for a template's mask."""
    from verbalize.services.codebook import ENTITY, TEXT, predict_mask_words

    article = {TEXT: text} | ({ENTITY: entity} if entity else {})
    with show_progress_bars() as progress:
        mask_predictions = predict_mask_words(model, template, article, k, progress)
    print("\n".join(f"{probability:.4f}  {word}" for word, probability in mask_predictions))


def print_warning(message: str) -> None:
    print(message, file=sys.stderr)


def _print_class_counts(class_counts: dict[str, int]) -> None:
    print("Labelled articles per class:", *(f"{count:>8,}  {name}" for name, count in class_counts.items()), sep="\n")


def _print_table(table: pd.DataFrame) -> None:
    print(table.round(3).to_string(index=False, na_rep=""))


def _print_saved_classifier(output_path: str, manifest: Manifest) -> None:
    from verbalize.services.prediction import format_accuracy, format_student, format_teacher_comparison

    print(f"Saved {output_path}. Accuracy: {format_accuracy(manifest)}")
    if manifest.student:
        print(f"{format_student(manifest.student)} {format_teacher_comparison(manifest)}".strip())
    if manifest.threshold is not None:
        print(f"Answers with a confidence below {manifest.threshold} are marked as not sure.")
