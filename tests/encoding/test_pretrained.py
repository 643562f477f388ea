import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import transformers
from tokenizers import SentencePieceBPETokenizer, processors

import verbalize
from tests import tiny_models
from verbalize import VerbalizeError
from verbalize.encoding.masked_model import MaskedModel


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_model_without_masked_head_is_refused(tmp_path):
    tiny_models.build_model(tmp_path, "bert", transformers.AutoModel)
    with pytest.raises(VerbalizeError, match="no usable masked-word head"):
        MaskedModel(tmp_path, "tiny")


def test_model_larger_than_free_memory_is_refused_before_loading(tiny_model, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=0))
    with pytest.raises(VerbalizeError, match=r"“tiny” needs about .* GB of memory"):
        MaskedModel(Path(tiny_model()), "tiny")


def test_classifier_from_model_with_auto_map_can_be_loaded(tiny_model, tmp_path):
    directory = shutil.copytree(tiny_model(), tmp_path / "model")
    update_json(directory / "config.json", auto_map={"AutoModel": "custom.Model"})
    update_json(directory / "tokenizer_config.json", auto_map={"AutoTokenizer": ["custom.Tokenizer", None]})
    options = {"model": str(directory), "sentence_model": str(directory), "out": tmp_path / "classifier.zip"}
    texts = tiny_models.read_texts()[:4]
    expected = verbalize.train(tiny_models.LABELLED, recipe="quick", **options).predict_proba(texts)
    assert verbalize.Classifier.load(options["out"]).predict_proba(texts) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("tokenizer_config", [None, {"tokenizer_class": "CamembertTokenizer"}])
def test_camembert_model_with_bpe_tokenizer_loads_and_saves(tiny_model, tmp_path, tokenizer_config):
    directory = shutil.copytree(tiny_model("camembert"), tmp_path / "model")
    tokenizer, texts = SentencePieceBPETokenizer(), tiny_models.read_texts()
    special_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train_from_iterator(texts, vocab_size=500, special_tokens=special_tokens, show_progress=False)
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    tokenizer.save(str(directory / "tokenizer.json"))
    (directory / "tokenizer_config.json").unlink()
    if tokenizer_config:
        (directory / "tokenizer_config.json").write_text(json.dumps(tokenizer_config))
    MaskedModel(directory, "tiny").save(tmp_path / "saved")
    for path in (directory, tmp_path / "saved"):
        vocabulary = MaskedModel(path, "tiny").vocabulary
        assert vocabulary.add_special_tokens(vocabulary.encode(texts[0])) == tokenizer.encode(texts[0]).ids
        assert (vocabulary.mask_id, vocabulary.pad_id) == (4, 1)
