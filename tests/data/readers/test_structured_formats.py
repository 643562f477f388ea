"""JSON, Label Studio, fastText, Parquet, SPSS and Stata."""

import json

import pandas as pd
import pyreadstat
import pytest

from tests.data.sample_files import ARTICLES, TEXTS, read_pairs, read_texts
from verbalize import VerbalizeError
from verbalize.data.tables import open_table, read_table

FRAME = pd.DataFrame(ARTICLES, columns=["text", "label"])


@pytest.mark.parametrize(
    "text",
    [
        *(FRAME.to_json(orient=orient) for orient in ("records", "columns", "index", "split", "table")),
        FRAME.to_json(orient="records", lines=True),
        json.dumps(FRAME.to_dict("list"), indent=1),
        json.dumps({"status": "ok", "articles": FRAME.to_dict("records")}),
    ],
    ids=["records", "columns", "index", "split", "table", "lines", "lists", "wrapped"],
)
def test_json_layouts_give_one_table(text):
    assert read_pairs(text.encode(), "f.json") == ARTICLES


def test_json_list_of_strings_is_a_text_column():
    assert read_texts(json.dumps(TEXTS).encode(), "f.json") == TEXTS


def test_lone_surrogate_is_replaced_and_a_pair_is_kept():
    assert read_texts(rb'{"text": "Goal \ud83d\ude00 \ud83d"}', "f.jsonl") == ["Goal 😀 ?"]


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        (b'{"text": "a"}\n{"text": ', "f.jsonl", "Line 2"),
        (b'[\n{"text": "a"},\n{"text": }]', "f.json", "line 3"),
        (b'{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "f.json", "“train”, “test”"),
        (b"[1, 2]", "f.json", "list of objects"),
        (b'{"text": "Paris is big.", "label": [[0, 5, "LOC"]]}', "f.jsonl", "not of spans"),
    ],
)
def test_unusable_json_is_refused_with_its_cause(data, name, message):
    with pytest.raises(VerbalizeError, match=message):
        read_pairs(data, name)


def build_annotation(kind="choices", *, labels, **flags):
    return {"result": [{"from_name": "beat", "type": kind, "value": {kind: labels}}], **flags}


def test_label_studio_uses_agreed_or_ground_truth_annotations_only():
    sport, health = build_annotation(labels=["Sport"]), build_annotation(labels=["Health"])
    annotations = [
        [sport, sport],
        [sport, health],
        [health, sport | {"ground_truth": True}],
        [sport | {"was_cancelled": True}, health],
        [build_annotation("taxonomy", labels=[["News", "Health"]])],
        [],
    ]
    tasks = [
        {"id": index, "data": {"body": text, "type": "wire"}, "annotations": task_annotations, "predictions": [sport]}
        for index, (text, task_annotations) in enumerate(zip(TEXTS, annotations, strict=True))
    ]
    data = json.dumps(tasks).encode()
    assert read_pairs(data, "f.json") == list(zip(TEXTS, ["Sport", "", "Sport", "Health", "Health", ""], strict=True))
    assert "disagree were left blank: 1, first in task 1" in read_table(data, "f.json").warnings[0]


@pytest.mark.parametrize("line", ["__label__{1} , {0}", "{0}\t__label__{1}"])
def test_fasttext_label_may_precede_a_comma_or_follow_the_text(line):
    assert read_pairs("\n".join(line.format(*row) for row in ARTICLES).encode(), "news.train") == ARTICLES


def test_parquet_list_column_holds_labels():
    assert read_pairs(FRAME.assign(label=[[label] for _, label in ARTICLES]).to_parquet(), "f.parquet") == ARTICLES


@pytest.mark.parametrize(("name", "write_file"), [("f.sav", pyreadstat.write_sav), ("f.dta", pyreadstat.write_dta)])
def test_value_labels_replace_codes_and_other_codes_stay(tmp_path, name, write_file):
    frame = pd.DataFrame({"q1": TEXTS[:4], "code": [1, 2, 9, None]})
    write_file(
        frame,
        tmp_path / name,
        column_labels=["Top story", None],
        variable_value_labels={"code": {1: "Sport", 2: "Santé"}},
    )
    table = open_table(tmp_path / name)
    assert table.frame["code"].tolist() == ["Sport", "Santé", "9", ""]
    assert table.get_column("top story") == "q1"
