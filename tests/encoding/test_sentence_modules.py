"""Sentence embeddings against those of sentence-transformers itself."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, LayerNorm, Normalize, Pooling, Transformer
from torch.nn.functional import normalize
from torch.testing import assert_close

import verbalize
from tests import tiny_models
from verbalize import VerbalizeError
from verbalize.encoding.encoders import SentenceEncoder
from verbalize.encoding.hub import get_revision
from verbalize.encoding.model_files import has_module_files

TEXTS = tiny_models.read_texts()[:4]
PROMPT = {"prompts": {"query": "Topic of: "}, "default_prompt_name": "query"}
VARIANTS = {
    "mean": lambda: ([Pooling(48, "mean")], {}),
    "cls": lambda: ([Pooling(48, "cls")], {}),
    "dense": lambda: ([Pooling(48, ("max", "mean")), Normalize(), Dense(96, 16), LayerNorm(16)], {}),
    "prompt": lambda: ([Pooling(48, "mean")], PROMPT),
    "excluded prompt": lambda: ([Pooling(48, "mean", include_prompt=False)], PROMPT),
}


@pytest.fixture
def save_model(tiny_model, tmp_path):
    def save_variant(variant, architecture="roberta"):
        modules, options = VARIANTS[variant]()
        modules = [Transformer(tiny_model(architecture)), *modules, Normalize()]
        model = SentenceTransformer(modules=modules, device="cpu", **options)
        model.save(str(tmp_path / "model"), create_model_card=False)
        return model, tmp_path / "model"

    return save_variant


def load_encoder(directory, name="tiny"):
    return SentenceEncoder(Path(directory), name, "text", 128)


def edit_json(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("architecture", ["roberta", "bert"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_embeddings_match_library_before_and_after_saving(save_model, tmp_path, variant, architecture):
    model, directory = save_model(variant, architecture)
    encoder = load_encoder(directory)
    embeddings = encoder.encode_phrases(TEXTS)
    assert_close(normalize(embeddings), model.encode(TEXTS, convert_to_tensor=True))
    assert (embeddings.norm(dim=1) > 1.5).all()
    encoder.save(tmp_path / "saved")
    assert_close(load_encoder(tmp_path / "saved").encode_phrases(TEXTS), embeddings)


def test_plain_transformer_gives_unnormalised_mean(tiny_model):
    encoder = load_encoder(tiny_model("bert"))
    inputs = encoder.vocabulary.tokenizer(TEXTS[0], return_tensors="pt")
    assert_close(encoder.encode_phrases(TEXTS)[0], encoder.network(**inputs).last_hidden_state[0].mean(0))


@pytest.mark.parametrize("variant", ["mean", "cls", "prompt"])
def test_only_mean_pooled_model_reuses_format1_cache_key(save_model, variant):
    _, directory = save_model(variant)
    assert (load_encoder(directory).cache_key == [get_revision(directory), 128]) == (variant == "mean")


def test_lowercase_setting_applies(save_model):
    _, directory = save_model("mean")
    expected = load_encoder(directory).encode_phrases(["the bus"])
    (directory / "sentence_bert_config.json").write_text(json.dumps({"do_lower_case": True}))
    assert_close(load_encoder(directory).encode_phrases(["The BUS"]), expected)


def test_special_token_in_text_is_encoded_as_text(tiny_model):
    encoder = load_encoder(tiny_model("bert"))
    embeddings = encoder.encode_phrases(["bus </s> lane", "bus < / s > lane"])
    assert torch.equal(embeddings[0], embeddings[1])


@pytest.mark.parametrize(
    ("file_name", "old", "new", "message"),
    [
        ("modules.json", "sentence_transformers.base.modules.dense", "custom_code", "custom_code.Dense"),
        ("modules.json", "dense.Dense", "router.Router", "router.Router"),
        ("modules.json", '"3_Dense"', '"../3_Dense"', "not a directory of the model"),
        ("3_Dense/config.json", "torch.nn.modules.activation.Tanh", "torch.hub.load", "not supported"),
        ("1_Pooling/config.json", '"max"', '"median"', "cannot be loaded"),
    ],
)
def test_module_outside_allow_list_is_refused(save_model, file_name, old, new, message):
    _, directory = save_model("dense")
    edit_json(directory / file_name, old, new)
    with pytest.raises(VerbalizeError, match=message):
        load_encoder(directory)


def test_only_default_models_load_without_module_directories(save_model):
    _, directory = save_model("mean")
    expected, default_name = load_encoder(directory).encode_phrases(TEXTS), "sentence-transformers/all-mpnet-base-v2"
    assert has_module_files(directory, "tiny")
    for module_directory in directory.glob("[0-9]_*"):
        shutil.rmtree(module_directory)
    assert (has_module_files(directory, default_name), has_module_files(directory, "tiny")) == (True, False)
    assert_close(load_encoder(directory, default_name).encode_phrases(TEXTS), expected)
    with pytest.raises(VerbalizeError, match="'1_Pooling' is missing"):
        load_encoder(directory)


def test_classifier_file_keeps_modules(save_model, models, tmp_path):
    _, directory = save_model("dense")
    options = models | {"sentence_model": str(directory), "out": tmp_path / "classifier.zip"}
    expected = verbalize.train(tiny_models.LABELLED, recipe="quick", **options).predict_proba(TEXTS)
    assert verbalize.Classifier.load(options["out"]).predict_proba(TEXTS) == pytest.approx(expected, abs=1e-4)
