"""classify_file returns every row, with its own prediction, from one version of each input."""

import datetime
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests import tiny_models
from tests.data.sample_files import INPUTS, build_xlsx, build_zip
from tests.evaluation.reports import make_scheme
from verbalize import VerbalizeError
from verbalize.data.columns import choose_columns, extract_rows
from verbalize.data.tables import open_table, read_table
from verbalize.inference.batch import classify_file
from verbalize.inference.checkpoints import lock_checkpoint_directory, predict_on_worker
from verbalize.inference.storage import get_fingerprint, load_cached, load_predictor, save_predictor

# A student: it needs no training here, and loads without torch.
STUDENT = Path(__file__).parents[1] / "fixtures" / "format1" / "classifiers" / "static.zip"
TEXTS = tiny_models.read_texts()
READERS = {
    "csv": lambda path: pd.read_csv(path, dtype={"id": str}),
    "tsv": lambda path: pd.read_csv(path, sep="\t", dtype={"id": str}),
    "xlsx": lambda path: pd.read_excel(path, dtype={"id": str}, engine="openpyxl"),
    "json": lambda path: pd.read_json(path, dtype=False),
    "jsonl": lambda path: pd.read_json(path, lines=True, dtype=False),
    "parquet": pd.read_parquet,
}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}


@pytest.fixture(autouse=True)
def _use_small_chunks_in_a_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(type(load_cached(STUDENT)), "chunk_size", 16)


def build_frame(row_count):
    texts = [f"{TEXTS[index % len(TEXTS)]} {index}" for index in range(row_count)]
    return pd.DataFrame({"id": [f"{index:05}" for index in range(row_count)], "text": texts})


def predict_classes(texts):
    predictor = load_cached(STUDENT)
    labels = predictor.predict_batch([{"text": text} for text in texts]).labels
    return [predictor.manifest.classes[label] if text else "" for label, text in zip(labels, texts, strict=True)]


def save_variant(path, **manifest_changes):
    predictor = load_predictor(STUDENT)
    predictor.manifest = replace(predictor.manifest, **manifest_changes)
    save_predictor(predictor, path)
    return path


def call_once_midway(action):
    """Return a progress callback that calls `action` after the first chunk."""
    pending_actions = [action]
    return lambda step: pending_actions.pop()() if step.done and pending_actions else None


def list_files():
    return sorted(path.name for path in Path().iterdir())


def fail_on_progress(step):
    pytest.fail("Classification started.")


@pytest.mark.parametrize("extension", READERS)
def test_every_row_and_column_is_kept_in_order(extension):
    frame = build_frame(40)
    frame.loc[:15, "text"] = ""
    WRITERS[extension](frame, f"in.{extension}")
    summary = classify_file(STUDENT, f"in.{extension}", f"out.{extension}")
    output = READERS[extension](f"out.{extension}")
    assert output[["id", "text"]].fillna("").to_numpy().tolist() == frame.to_numpy().tolist()
    assert output["predicted"].fillna("").tolist() == predict_classes(frame["text"])
    assert output["confidence"].isna().tolist() == [True] * 16 + [False] * 24
    assert (summary.row_count, summary.empty_count, summary.text_columns) == (40, 16, ("text",))
    assert {name: count for name, count in summary.class_counts.items() if count} == dict(
        output["predicted"].value_counts()
    )


@pytest.mark.parametrize("name", ["in.csv", "in.txt", "in.xlsx"])
def test_blank_rows_and_a_row_equal_to_the_header_come_back_as_previewed(name):
    texts = ["", "The first text", "", "", "text", "The last text"]
    data = "\n".join(["text", *texts, ""]).encode()
    Path(name).write_bytes(build_xlsx(Sheet=[[text or None] for text in ["text", *texts]]) if "xlsx" in name else data)
    summary = classify_file(STUDENT, name, "out.jsonl")
    assert READERS["jsonl"]("out.jsonl")["text"].tolist() == texts
    assert summary.row_count == len(read_table(Path(name).read_bytes(), name, keep_all_rows=True).frame) == 6


def test_missing_learnt_column_is_refused_and_a_named_one_is_used():
    build_frame(5).rename(columns={"text": "story"}).to_csv("in.csv", index=False)
    with pytest.raises(VerbalizeError, match=r"learnt from “text”.*“upload\.csv”"):
        classify_file(STUDENT, "in.csv", "out.csv", name="upload.csv")
    assert list_files() == ["in.csv"]
    assert classify_file(STUDENT, "in.csv", "out.csv", text_columns=["Story"]).text_columns == ("story",)
    assert classify_file(save_variant("c.zip", text_columns=()), "in.csv", "out.csv").text_columns == ("story",)


def test_documents_are_classified_from_a_zip_or_a_directory():
    Path("in.zip").write_bytes(build_zip({"a.txt": TEXTS[0], "b.txt": TEXTS[-1], "c.pdf": "Not a PDF."}))
    shutil.unpack_archive("in.zip", "documents")
    for source in ("in.zip", "documents"):
        assert "“c.pdf” is damaged" in classify_file(STUDENT, source, "out.csv").warnings[0]
        output = pd.read_csv("out.csv", keep_default_na=False)
        assert output["file"].tolist() == ["a.txt", "b.txt", "c.pdf"]
        assert output["predicted"].tolist() == predict_classes([TEXTS[0], TEXTS[-1], ""])


def test_xlsx_values_keep_their_types():
    def pad_first_value(workbook):
        workbook.active["B2"].number_format = "000"

    values = [7, 1.5, "008", True, datetime.datetime(2026, 3, 1), datetime.time(9, 30), datetime.timedelta(hours=30)]
    rows = [["text", "value"], *([TEXTS[0], value] for value in values)]
    Path("in.xlsx").write_bytes(build_xlsx(pad_first_value, Sheet=rows))
    classify_file(STUDENT, "in.xlsx", "out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["B"][1:]
    assert [(type(cell.value), cell.value) for cell in cells] == [(type(value), value) for value in values]
    assert cells[0].number_format == "000"


@pytest.mark.parametrize("output_name", ["out.xlsx", "out.csv", "out.json", "out.parquet"])
def test_long_ids_keep_their_digits(output_name):
    ids = [1234567890123456781, 1234567890123456782, 1234567890123456783]
    pd.DataFrame({"tweet_id": pd.array([*ids, None], "Int64"), "text": TEXTS[:4]}).to_parquet("in.parquet")
    for source in (INPUTS / "long_ids.jsonl", "in.parquet"):
        classify_file(STUDENT, source, output_name)
        assert open_table(output_name).frame["tweet_id"].tolist()[:3] == [*map(str, ids)]


def test_french_csv_keeps_its_delimiter_and_gets_decimal_commas():
    text = "id;text\r\n007;Le café de l’école a été fermé, hélas.\r\n008;Les élèves étaient là, à côté du lycée.\r\n"
    Path("in.csv").write_bytes(text.encode("cp1252"))
    classify_file(STUDENT, "in.csv", "out.csv")
    header, line, _ = Path("out.csv").read_text("utf-8").splitlines()
    assert header.startswith('\ufeff"id";"text";"predicted";"confidence"')
    assert re.match(r'"007";"Le café de l’école a été fermé, hélas.";"\w+";"[01],\d+"', line)


def test_classes_that_look_like_formulas_are_read_back_as_labels():
    classes = ("+ve", "-ve", "=same", "@home", "-x", "+y")[: len(load_cached(STUDENT).manifest.classes)]
    build_frame(30).to_csv("in.csv", index=False)
    summary = classify_file(save_variant("c.zip", classes=classes), "in.csv", "out.csv")
    assert pd.read_csv("out.csv")["predicted"].str.startswith("'").all()
    table = open_table("out.csv")
    labels = [row.label for row in extract_rows(table, choose_columns(table, label="predicted"), make_scheme(classes))]
    assert np.bincount(labels, minlength=len(classes)).tolist() == list(summary.class_counts.values())


def test_probabilities_threshold_and_renamed_input_column():
    frame = build_frame(30).assign(predicted="earlier")
    frame.to_csv("in.csv", index=False)
    predictor = load_cached(STUDENT)
    expected = predictor.predict_batch([{"text": text} for text in frame["text"]])
    threshold = float(np.sort(expected.confidence)[10])
    summary = classify_file(save_variant("c.zip", threshold=threshold), "in.csv", "out.csv", probabilities=True)
    output, names = pd.read_csv("out.csv"), [f"probability_{name}" for name in predictor.manifest.classes]
    assert output.columns.tolist() == ["id", "text", "predicted (2)", "predicted", "confidence", "not_sure", *names]
    np.testing.assert_allclose(output[names], expected.probabilities, atol=1e-4)
    assert output["not_sure"].tolist() == (output["confidence"] < threshold).tolist()
    assert summary.not_sure_count == output["not_sure"].sum() > 0


def test_truncated_row_is_flagged():
    pd.DataFrame({"text": ["Short.", " ".join(TEXTS * 2)]}).to_csv("in.csv", index=False)
    assert classify_file(STUDENT.with_name("minilm.zip"), "in.csv", "out.csv").truncated_count == 1
    assert pd.read_csv("out.csv")["shortened"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("output_name", "message"),
    [("out.xls", r"\.xlsx"), ("out.dat", r"\.csv"), ("out", r"\.csv"), ("out.xlsx", "row 41, column “notes”")],
)
def test_unwritable_output_is_refused_before_classifying(output_name, message):
    build_frame(40).assign(notes=[""] * 39 + ["x" * 32_768]).to_csv("in.csv", index=False)
    with pytest.raises(VerbalizeError, match=message):
        classify_file(STUDENT, "in.csv", output_name, progress=fail_on_progress)
    assert list_files() == ["in.csv"]


@pytest.mark.parametrize("change", ["replace", "rewrite", "rewrite with the same mtime", "append", "delete"])
def test_input_changed_during_prediction_is_refused(change):
    frame, source = build_frame(400), Path("in.csv")
    frame.to_csv(source, index=False)
    status, reordered = source.stat(), frame[::-1].to_csv(index=False).encode()

    def change_source():
        if change in ("replace", "delete"):
            source.unlink()
        if change != "delete":
            source.write_bytes(source.read_bytes() + b"1,One more.\n" if change == "append" else reordered)
        if "mtime" in change:
            os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))

    with pytest.raises(VerbalizeError, match=r"“in\.csv” changed"):
        classify_file(STUDENT, source, "out.csv", progress=call_once_midway(change_source))
    assert not Path("out.csv").exists()


def test_classifier_replaced_during_prediction_is_not_used():
    (frame := build_frame(60)).to_csv("in.csv", index=False)
    shutil.copy(STUDENT, "c.zip")
    classify_file(STUDENT, "in.csv", "expected.csv")
    replace_classifier = call_once_midway(lambda: shutil.copy(STUDENT.with_name("minilm.zip"), "c.zip"))
    classify_file("c.zip", "in.csv", "out.csv", progress=replace_classifier)
    assert Path("out.csv").read_bytes() == Path("expected.csv").read_bytes()
    assert pd.read_csv("out.csv")["predicted"].tolist() == predict_classes(frame["text"])


def test_cluster_task_refuses_another_version_of_the_classifier():
    path, articles = Path(shutil.copy(STUDENT, "c.zip")).absolute(), [{"text": TEXTS[0]}]
    fingerprint = get_fingerprint(path)
    shutil.copy(STUDENT.with_name("minilm.zip"), path)
    with pytest.raises(VerbalizeError, match=r"c\.zip” changed"):
        predict_on_worker(path, fingerprint, False, articles)


def test_second_writer_of_one_output_is_refused():
    build_frame(5).to_csv("in.csv", index=False)
    with lock_checkpoint_directory(Path("out.csv")), pytest.raises(VerbalizeError, match="another command"):
        classify_file(STUDENT, "in.csv", "out.csv")


KILLED_SCRIPT = """
import os, sys
from verbalize.inference import batch, compact
compact.StudentPredictor.chunk_size = 16
batch.write_chunks = lambda chunks, file, *_: (file.write(b"partial"), file.flush(), os._exit(9))
batch.classify_file(sys.argv[1], "in.csv", "out.csv")
"""


def test_killed_prediction_resumes_and_leaves_nothing_after_the_next_run(home):
    build_frame(64).to_csv("in.csv", index=False)
    classifier_path = shutil.copy(STUDENT, "c.zip")
    assert subprocess.run([sys.executable, "-c", KILLED_SCRIPT, classifier_path]).returncode == 9
    assert not Path("out.csv").exists()
    abandoned_paths = list((home / "scratch").iterdir())
    assert abandoned_paths
    checkpoint = next(Path(".out.csv.unfinished").glob("*.npy"))
    checkpoint.write_bytes(checkpoint.read_bytes()[:-20])
    steps = []
    classify_file(classifier_path, "in.csv", "out.csv", progress=steps.append)
    assert len(steps) == 2, "Only the truncated chunk is predicted again."
    assert pd.read_csv("out.csv")["predicted"].tolist() == predict_classes(build_frame(64)["text"])
    assert list_files() == ["c.zip", "home", "in.csv", "out.csv"]
    assert not any(path.exists() for path in abandoned_paths)


FULL_DISK_SCRIPT = """
import json, resource, sys
from verbalize import VerbalizeError
from verbalize.inference.batch import classify_file
classify_file(sys.argv[1], "in.csv", "complete.parquet")
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
for extension in ("csv", "xlsx", "json", "parquet"):
    try:
        classify_file(sys.argv[1], "in.csv", f"out.{extension}")
    except VerbalizeError as error:
        print(json.dumps(str(error)))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Needs RLIMIT_FSIZE.")
def test_failed_write_gives_a_message_and_no_traceback_or_partial_output():
    build_frame(200).assign(hashes=[os.urandom(200).hex() for _ in range(200)]).to_csv("in.csv", index=False)
    result = subprocess.run([sys.executable, "-c", FULL_DISK_SCRIPT, STUDENT], capture_output=True, text=True)
    assert result.stderr == ""
    assert ["disk space" in json.loads(line) for line in result.stdout.splitlines()] == [True] * 4
    assert not list(Path().glob("out.*"))
