"""What the commands print and write."""

import json
import re
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests import tiny_models
from verbalize import Classifier
from verbalize.cli.parser import build_parser
from verbalize.experiments.config import StudyConfig
from verbalize.services.options import InputOptions

TEST = pd.read_csv(tiny_models.TEST)
COMPACT_PATH = Path(__file__).parents[1] / "fixtures" / "format1" / "classifiers" / "static.zip"


def list_imported_packages(*arguments):
    process = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr[-2000:]
    return set(re.findall(r"^import time:.*\| +(\w+)", process.stderr, re.MULTILINE))


def test_help_imports_no_large_library():
    packages = list_imported_packages("-m", "verbalize", "--help")
    assert "argparse" in packages
    assert not packages & {"torch", "pandas", "numpy", "streamlit", "sklearn"}


def test_predicting_with_a_compact_classifier_imports_neither_torch_nor_scikit_learn(tmp_path):
    packages = list_imported_packages(
        "-m", "verbalize", "predict", COMPACT_PATH, tiny_models.TEST, "--out", tmp_path / "out.csv"
    )
    assert "tokenizers" in packages
    assert not packages & {"torch", "transformers", "sklearn"}


def test_the_services_and_a_compact_classifier_import_no_torch():
    program = f"""
from verbalize import Classifier
from verbalize.experiments.config import StudyConfig
from verbalize.services import evaluation, experiments, prediction, training
Classifier.load({str(COMPACT_PATH)!r}).predict(["The night bus will run again."])
"""
    assert not list_imported_packages("-c", program) & {"torch", "transformers"}


def test_inspect_imports_no_torch():
    packages = list_imported_packages("-m", "verbalize", "inspect", tiny_models.LABELLED, "--labelled")
    assert not packages & {"torch", "transformers", "sklearn"}


def test_inspect_counts_articles_and_classes(run_command, run_failing_command, tmp_path):
    (path := tmp_path / "in.csv").write_text(
        "text,labels\nThe bus is late.,Transport\nA school bus.,Transport|Education\n"
    )
    result = json.loads(run_command("inspect", path, "--multi-label", "--json"))
    assert (result["article_count"], result["class_counts"]) == (2, {"Education": 1, "Transport": 2})
    assert "multi-label" in run_failing_command("inspect", path, "--labelled")
    output = run_command("inspect", tiny_models.LABELLED, "--labelled")
    assert "Articles: 32." in output
    assert "8  Health" in output


def test_split_selects_the_articles_of_a_document(run_command, tmp_path):
    (path := tmp_path / "notes.txt").write_text("The bus is late.\nIt is full too.\n\nThe school is closed.\n")
    results = [run_command("inspect", path, "--json", split=split) for split in ("file", "paragraph", "line")]
    assert [json.loads(result)["article_count"] for result in results] == [1, 2, 3]


def test_compact_warns_that_a_format_1_threshold_is_not_transferred(capture_command, models, tmp_path):
    teacher = Classifier.load(COMPACT_PATH.with_name("quick.zip"))
    teacher.predictor_.manifest = replace(teacher.manifest, threshold=0.5)
    teacher.save(path := tmp_path / "teacher.zip")
    options = {"student": "static", "student_model": models["sentence_model"], "rows": 60}
    output = capture_command("compact", path, unlabelled=tiny_models.UNLABELLED, out=tmp_path / "s.zip", **options)
    assert "marks no answer as not sure" in output.err
    assert Classifier.load(tmp_path / "s.zip").manifest.threshold is None


def test_the_generated_options_have_the_defaults_of_the_keywords():
    options = vars(build_parser().parse_args(["train", "--out", "classifier.zip"]))
    for field in fields(InputOptions):
        assert options[field.name] == ([] if field.default == () else field.default)


def test_the_study_options_have_the_defaults_of_the_study_config():
    options = vars(build_parser().parse_args(["study", "lists"]))
    for name in ("labels", "recipe", "samplings", "test_rows", "instruct_model"):
        assert options[name] == getattr(StudyConfig, name)


def test_repeated_and_typed_options_are_parsed():
    arguments = "train --out c.zip --class A --class B --share A=30% --share B=70 -k 3 --k-auto 4 --text-column body"
    options = build_parser().parse_args(arguments.split())
    assert (options.classes, options.shares) == (["A", "B"], {"A": 0.3, "B": 0.7})
    assert (options.k, options.k_auto, options.text_columns) == (3, 4, ["body"])


def test_train_prints_its_classes_and_the_accuracy_that_evaluate_gives(run_command, models, tmp_path):
    pd.read_csv(tiny_models.UNLABELLED).head(20).to_csv(unlabelled := tmp_path / "unlabelled.csv", index=False)
    tables = {"labelled": tiny_models.LABELLED, "unlabelled": unlabelled, "test": tiny_models.TEST}
    output = run_command("train", out=(path := tmp_path / "c.zip"), recipe="quick", **tables, **models)
    assert re.findall(r"^ +(\d+)  (\w+)$", output, re.MULTILINE) == [
        ("8", name) for name in sorted(tiny_models.CLASSES)
    ]
    assert "Unlabelled articles used: 20 of 20." in output
    metrics = json.loads(run_command("evaluate", path, tiny_models.TEST, "--json"))
    assert list(metrics) == ["accuracy", "macro_f1", "rows", "interval", "classes", "unmeasured_classes"]
    assert list(metrics["classes"]["Health"]) == ["precision", "recall", "f1", "support"]
    assert metrics["accuracy"] == (Classifier.load(path).predict(TEST["text"]) == TEST["label"]).mean()
    assert f"{metrics['accuracy']:.1%}" in output


def test_an_unreachable_precision_saves_the_classifier_with_a_warning(capture_command, models, tmp_path):
    path = tmp_path / "classifier.zip"
    output = capture_command("train", labelled=tiny_models.LABELLED, recipe="quick", precision=0.99, out=path, **models)
    assert re.search(r"99%.* No answer is marked as not sure", output.err)
    manifest = Classifier.load(path).manifest
    assert (manifest.threshold, manifest.target_precision) == (None, 0.99)


def test_evaluate_gives_no_overall_accuracy_from_one_class(run_command, classifier_path, tmp_path):
    TEST[TEST["label"] == "Health"].to_csv(path := tmp_path / "health.csv", index=False)
    metrics = json.loads(run_command("evaluate", classifier_path, path, "--json"))
    assert (metrics["accuracy"], metrics["macro_f1"], metrics["interval"]) == (None, None, None)
    assert list(metrics["classes"]) == ["Health"]
    assert metrics["unmeasured_classes"] == ["Education", "Environment", "Transport"]
    output = run_command("evaluate", classifier_path, path)
    assert output.startswith("No overall accuracy")
    assert "“Education”, “Environment”, “Transport”" in output
    assert "macro" not in output


def test_evaluate_rejects_a_file_of_training_rows(run_failing_command, classifier_path):
    assert "did not learn from" in run_failing_command("evaluate", classifier_path, tiny_models.LABELLED)


def test_predict_reports_its_columns_and_empty_texts_and_writes_probabilities(capture_command, tmp_path):
    texts = [TEST["text"][0], "", TEST["text"][1]]
    pd.DataFrame({"id": [1, 2, 3], "text": texts}).to_csv(source := tmp_path / "in.csv", index=False)
    output = capture_command("predict", COMPACT_PATH, source, "--probabilities", out=tmp_path / "out.csv")
    assert "Text columns: “text”." in output.out
    assert "empty text, and so no class: 1." in output.err
    table, classifier = pd.read_csv(tmp_path / "out.csv"), Classifier.load(COMPACT_PATH)
    assert table["predicted"].isna().tolist() == [False, True, False]
    assert np.allclose(table.iloc[[0, 2], -len(classifier.classes_) :], classifier.predict_proba(texts[::2]), atol=1e-4)


@pytest.mark.parametrize(
    ("output_name", "expected_message"), [("missing/table.csv", "cannot be written"), ("table.png", "table.png")]
)
def test_study_rejects_its_output_before_reading_any_input(
    run_failing_command, tmp_path, output_name, expected_message
):
    assert expected_message in run_failing_command("study", "lists", labelled="absent.csv", out=tmp_path / output_name)
