"""The classifier file."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from tests import tiny_models
from tests.corpora import make_articles
from tests.test_format1_classifiers import EXPECTED, FIXTURES
from verbalize import VerbalizeError
from verbalize.data.codebook import ClassDefinition
from verbalize.data.corpus import Corpus
from verbalize.data.labels import NO_LABEL
from verbalize.inference.manifest import read_manifest
from verbalize.inference.model_card import render_model_card
from verbalize.inference.storage import get_fingerprint, load_cached, load_predictor, save_predictor, write_metadata
from verbalize.services.codebook import add_classes
from verbalize.training.pipeline import train_classifier

ARTICLES = make_articles(tiny_models.read_texts()[:12])


def copy_with_json_changes(source, target, changes):
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w") as copy:
        for name in dict.fromkeys([*original.namelist(), *changes]):
            data = original.read(name) if name in original.namelist() else b"{}"
            copy.writestr(name, json.dumps(json.loads(data) | changes[name]) if name in changes else data)
    return target


def run_python(program, *arguments, **environment):
    return subprocess.check_output([sys.executable, "-c", program, *arguments], env=os.environ | environment, text=True)


def test_predictions_agree_with_probabilities_and_threshold(classifier_path):
    predictor = load_predictor(classifier_path)
    predictions = predictor.predict_batch(ARTICLES)
    assert predictions.labels.tolist() == predictions.probabilities.argmax(1).tolist()
    assert predictions.confidence.tolist() == predictions.probabilities.max(1).round(4).tolist()
    assert not predictions.is_abstained.any()
    predictor.manifest = replace(predictor.manifest, threshold=sorted(predictions.confidence)[5])
    abstained_rows = predictor.predict_batch(ARTICLES).is_abstained.nonzero()[0]
    assert set(abstained_rows) == set(predictions.confidence.argsort()[:5])


def test_empty_text_has_no_label(classifier_path):
    predictor = load_predictor(classifier_path)
    predictions = predictor.predict_batch([{"text": ""}, ARTICLES[0], {"text": " \n"}])
    assert predictions.labels.tolist() == [NO_LABEL, *predictor.predict_batch(ARTICLES[:1]).labels, NO_LABEL]
    assert predictions.confidence[[0, 2]].tolist() == [0, 0]
    assert predictor.predict_batch([]).probabilities.shape == (0, 4)


def test_file_lists_scorers_has_no_code_and_loads_offline(classifier_path, models, tmp_path):
    with zipfile.ZipFile(classifier_path) as archive:
        assert {name.rpartition(".")[2] for name in archive.namelist()} == {"json", "safetensors", "md"}
        assert models["model"] not in (archive.read("classifier.json") + archive.read("README.md")).decode()
        stored = json.loads(archive.read("classifier.json"))
    assert (stored["format"], [spec["kind"] for spec in stored["scorers"]]) == (
        2,
        ["masked_lm", "class_embeddings", "ngrams", "lexical"],
    )
    program = "import sys, verbalize as v; print(v.Classifier.load(sys.argv[1]).predict_proba(sys.argv[2:]).tolist())"
    environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "VERBALIZE_HOME": str(tmp_path)}
    output = run_python(program, classifier_path, *(article["text"] for article in ARTICLES), **environment)
    expected = load_predictor(classifier_path).predict_batch(ARTICLES).probabilities
    np.testing.assert_allclose(json.loads(output), expected, atol=1e-5)


def test_students_and_manifests_load_without_torch(classifier_path, tmp_path):
    shutil.unpack_archive(classifier_path, tmp_path / "format2")
    shutil.unpack_archive(FIXTURES / "classifiers" / "finetune.zip", tmp_path / "format1")
    program = """
import sys
from pathlib import Path
from verbalize.inference.manifest import read_manifest
from verbalize.inference.storage import load_predictor
print([len(read_manifest(Path(path)).scorers) for path in sys.argv[1:3]])
print([len(load_predictor(path).predict_batch([{"text": "bus"}]).labels) for path in sys.argv[3:]])
print(sorted({"torch", "transformers"} & set(sys.modules)))
"""
    students = [FIXTURES / "classifiers" / f"{kind}.zip" for kind in ("static", "minilm")]
    output = run_python(program, tmp_path / "format1", tmp_path / "format2", *students)
    assert output.splitlines() == ["[2, 4]", "[1, 1]", "[]"]


@pytest.mark.parametrize("kind", sorted(EXPECTED["classifiers"].keys() - {"entity"}))
def test_format1_directory_survives_new_metadata_and_saving(kind, tmp_path):
    shutil.unpack_archive(FIXTURES / "classifiers" / f"{kind}.zip", directory := tmp_path / "classifier")
    write_metadata(directory, replace(read_manifest(directory), threshold=0.5, target_precision=0.9))
    save_predictor(converted := load_predictor(directory), tmp_path / "format2.zip")
    for predictor in (converted, load_predictor(tmp_path / "format2.zip")):
        assert (predictor.manifest.threshold, predictor.manifest.target_precision) == (0.5, 0.9)
        probabilities = predictor.predict_batch(make_articles(EXPECTED["texts"])).probabilities
        np.testing.assert_allclose(probabilities, EXPECTED["classifiers"][kind]["probabilities"], atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"classifier.json": {"format": 99}}, "newer"),
        ({"sentence-model/config.json": {"auto_map": {"AutoModel": "code.Model"}}}, "asks for code"),
        ({"classifier.json": {"classes": 3}}, "damaged"),
        ({"classifier.json": {"scorers": [{"kind": "json.JSONDecoder"}]}}, "not registered"),
    ],
)
def test_invalid_classifier_is_refused(classifier_path, tmp_path, changes, message):
    with pytest.raises(VerbalizeError, match=message):
        load_predictor(copy_with_json_changes(classifier_path, tmp_path / "invalid.zip", changes))


def test_truncated_file_is_named_in_the_error(classifier_path, tmp_path):
    (path := tmp_path / "truncated.zip").write_bytes(classifier_path.read_bytes()[:50_000])
    with pytest.raises(VerbalizeError, match=r"“truncated\.zip” is damaged"):
        load_predictor(path)


def test_unlisted_members_are_not_extracted(classifier_path, tmp_path, home):
    names = ["../x.json", "../../x.json", str(tmp_path / "x.json"), "sentence-model/1_Pooling/../../../x.json"]
    predictor = load_predictor(
        copy_with_json_changes(classifier_path, tmp_path / "c.zip", {name: {} for name in names})
    )
    assert len(predictor.manifest.classes) == 4
    assert not list(tmp_path.rglob("x.json"))


def test_expected_fingerprint_never_gives_another_version(tmp_path):
    shutil.copy(FIXTURES / "classifiers" / "static.zip", path := tmp_path / "classifier.zip")
    unloaded_fingerprint = get_fingerprint(path)
    shutil.copy(FIXTURES / "classifiers" / "minilm.zip", path)
    with pytest.raises(VerbalizeError, match="changed while it was in use"):
        load_cached(path, unloaded_fingerprint)
    predictor = load_cached(path, fingerprint := get_fingerprint(path))
    shutil.copy(FIXTURES / "classifiers" / "static.zip", path)
    assert load_cached(path, fingerprint) is predictor
    assert (predictor.manifest.student.kind, load_cached(path).manifest.student.kind) == ("minilm", "static")


def test_model_with_auto_map_saves_a_loadable_file(config, tmp_path):
    directories = {}
    for field in ("model", "sentence_model"):
        directories[field] = str(shutil.copytree(getattr(config, field), tmp_path / field))
        path = tmp_path / field / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"auto_map": {"AutoModel": "code.Model"}}))
    predictor = train_classifier(replace(config, **directories), Corpus()).classifier
    save_predictor(predictor, tmp_path / "classifier.zip")
    actual = load_predictor(tmp_path / "classifier.zip").predict_batch(ARTICLES).probabilities
    np.testing.assert_allclose(actual, predictor.predict_batch(ARTICLES).probabilities, atol=1e-5)


def test_model_card_escapes_class_names(config):
    names = ("<img src=x>", "[a](b) | {text}")
    config = add_classes(replace(config, classes=tuple(map(ClassDefinition, names))))
    card = render_model_card(replace(train_classifier(config, Corpus()).classifier.manifest, unmeasured_classes=names))
    assert card.count("img src") == 2
    assert not re.search(r"(?<!\\)<img|\[a\]\(b\)", card)
