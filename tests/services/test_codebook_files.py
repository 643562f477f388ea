import json
from dataclasses import replace

import pandas as pd
import pytest

from verbalize.common.errors import VerbalizeError
from verbalize.common.progress import ignore_progress
from verbalize.data.writers import serialize_table
from verbalize.services import codebook, codebook_files
from verbalize.services.inputs import load_training_inputs
from verbalize.services.options import InputOptions

CODEBOOK = pd.DataFrame(
    {
        "code": ["15", "3"],
        "group": ["Services", "Services"],
        "name": ["Transport", "Health"],
        "definition": ["Buses, trains and roads.", ""],
        "keywords": ["bus; cycle lane", "nurses, doctors;"],
        "include_keywords": ["tram", ""],
        "exclude_keywords": ["", "ambulance; air quality"],
        "share": ["12.5%", ""],
    }
)


def read_csv_codebook(tmp_path, text):
    (path := tmp_path / "codebook.csv").write_text(text, encoding="utf-8")
    return codebook_files.read_codebook(path)


@pytest.mark.parametrize(
    "header",
    [
        "Topic code|Major topic|Topic name|Description|Key words|Inclusion terms|ExcludeKeywords|Expected share (%)",
        "Code du thème|Domaine|Libellé|Définition|Mots-clés|Mots à inclure|Mots-clés à exclure|Part",
        "Codice|Gruppo|Categoria|Descrizione|Parole chiave|Parole da includere|Parole da escludere|Quota",
        "ID|Category|Name|Meaning|Terms|Include|Exclude|%",
    ],
)
def test_headings_are_recognised_in_three_languages(tmp_path, header):
    rows = '15.0,Services,Transport,Roads.,"bus, train",tram,ambulance,30\n3,Services,Health,,,,,0.5\n'
    transport, health = read_csv_codebook(tmp_path, header.replace("|", ",") + "\n" + rows)
    assert (transport.code, transport.group, transport.name, transport.description) == (
        "15", "Services", "Transport", "Roads."
    )  # fmt: skip
    assert (transport.added, transport.include_keywords, transport.exclude_keywords) == (
        ("bus", "train"), ("tram",), ("ambulance",)
    )  # fmt: skip
    assert (transport.share, health.share) == (0.3, 0.005)


def test_textual_codes_are_names_and_instructions_are_not_rules():
    instruction = "Use when the speaker mentions a doctor, or a nurse"
    frame = pd.DataFrame({"Code": ["Care", "Cost"], "Include": [instruction, ""], "Exclusion criteria": ["price", ""]})
    assert [(item.name, item.include_keywords) for item in codebook_files.read_codebook(frame)] == [
        ("Care", ()), ("Cost", ())
    ]  # fmt: skip
    assert codebook_files.list_ignored_columns(frame) == ["Include", "Exclusion criteria"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Topic,Subtopic\nA,B\nA,C\n", "“Topic”.*“Subtopic” could each be a class's name. Rename"),
        ("code,definition\n1,Roads\n2,Care\n", "needs a header row with a column “name”"),
        ("name,code\nHealth,1\nhealth,2\n", "Row 3 .*“health” has an earlier row"),
        ("name,code\nHealth,1\n,2\n", "Row 3 .*needs a name"),
        ("name,share\nHealth,half\nRoads,\n", "Row 2 .*the share “half”"),
        ("name,include_keywords,exclude_keywords\nHealth,Nurse,nurse\n", "Row 2 .*both includes and excludes"),
    ],
)
def test_invalid_codebook_is_refused(tmp_path, text, message):
    with pytest.raises(VerbalizeError, match=message):
        read_csv_codebook(tmp_path, text)


@pytest.mark.parametrize("name", ["codebook.csv", "codebook.xlsx"])
def test_export_round_trips(models, tmp_path, name):
    config = codebook_files.create_config(CODEBOOK, **models)
    assert [word.lower() for word in config.classes[1].core] == ["health"]
    assert config.classes[1].added == ("nurses, doctors",)
    (tmp_path / name).write_bytes(serialize_table(codebook_files.export_codebook(config), name))
    imported = codebook_files.create_config(tmp_path / name, **models)
    pd.testing.assert_frame_equal(codebook_files.export_codebook(imported), CODEBOOK)


def test_reimporting_an_export_keeps_weights_edits_and_merged_codes(models):
    config = codebook_files.create_config(CODEBOOK, **models)
    config = codebook.add_classes(config, ["Education"]).with_merged(1, into=0)
    edited = config.classes[0].with_edit("bus", weight=3).with_edit("cycle lane", on=False).with_edit("rail", on=False)
    config = config.with_class(0, edited)
    assert (edited.codes, edited.include_keywords, edited.exclude_keywords) == (("15", "3"), ("tram",), ())
    assert codebook_files.apply_codebook(config, codebook_files.export_codebook(config)) == config


def test_import_updates_listed_columns_and_renames_by_code(models):
    config = codebook_files.create_config(CODEBOOK, **models)
    frame = pd.DataFrame({"code": [15, 6], "name": ["Mobility", "Education"], "keywords": ["bus; ferry", "school"]})
    summary = codebook_files.describe_codebook_import(config, frame)
    assert (summary.added_classes, summary.updated_classes) == (["Education"], ["Transport"])
    mobility, health, education = codebook_files.apply_codebook(config, frame).classes
    assert {word.lower() for word in summary.removed_words["Transport"]} == {"transport", "cycle lane"}
    assert (mobility.name, mobility.ids, mobility.added) == ("Mobility", config.classes[0].ids, ("bus", "ferry"))
    assert (mobility.description, mobility.include_keywords) == ("Buses, trains and roads.", ("tram",))
    assert (health, education.code, education.added) == (config.classes[1], "6", ("school",))


def test_restoring_a_version_restores_rules_and_keeps_codes(models):
    version = codebook_files.create_config(CODEBOOK, **models)
    edited = replace(version.classes[0].with_rules(exclude=["TRAM"]), code="16")
    assert (edited.include_keywords, edited.exclude_keywords) == ((), ("TRAM",))
    restored = codebook.restore_version(version.with_class(0, edited), version).classes[0]
    assert (restored.include_keywords, restored.exclude_keywords, restored.code) == (("tram",), (), "16")


def test_training_labels_may_be_codes_or_names(models):
    labelled = pd.DataFrame(
        {"text": ["A bus.", "A nurse.", "A tram.", "A ward."], "label": ["15.0", "3", "15", "health"]}
    )
    options = InputOptions(labelled=labelled, codebook=CODEBOOK, shares={"Health": 0.4}, **models)
    inputs = load_training_inputs(options, ignore_progress)
    assert inputs.corpus.labelled.labels == [0, 1, 0, 1]
    assert [(item.name, item.share) for item in inputs.config.classes] == [("Transport", 0.125), ("Health", 0.4)]
    with pytest.raises(VerbalizeError, match="labels that are not classes: “4”"):
        load_training_inputs(replace(options, labelled=labelled.assign(label=["15", "3", "4", "3"])), ignore_progress)


def test_commands_train_from_a_codebook_and_evaluate_on_codes(models, run_command, tmp_path):
    CODEBOOK.to_csv(codebook_path := tmp_path / "codebook.csv", index=False)
    run_command("train", codebook=codebook_path, out=tmp_path / "classifier.zip", **models)
    rows = pd.DataFrame({"text": ["The tram is late.", "The ambulance is late."], "label": [15.0, 15.0]})
    rows.loc[2] = ["A new tram for the nurses.", 3.0]
    rows.to_csv(tmp_path / "test.csv", index=False)
    metrics = json.loads(run_command("evaluate", tmp_path / "classifier.zip", tmp_path / "test.csv", "--json"))
    # The rules put all three rows in Transport.
    assert (metrics["rows"], metrics["accuracy"]) == (3, pytest.approx(2 / 3, abs=1e-3))
