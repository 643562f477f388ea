"""Training on a CUDA device, compared with the CPU."""

import json
import shutil

import numpy as np
import pytest
import torch

import verbalize
from tests import tiny_models
from verbalize.common.defaults import RECIPES

TEXTS = tiny_models.read_texts()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("recipe", RECIPES)
def test_recipe_on_gpu_is_reproducible_and_agrees_with_cpu(models, tmp_path, monkeypatch, recipe):
    def train_classifier(run_name, device, precision):
        """Train on copies of the models, which no cache holds, and without dropout, which differs by device."""
        monkeypatch.setenv("VERBALIZE_DEVICE", device)
        monkeypatch.setenv("VERBALIZE_PRECISION", precision)
        copies = {name: shutil.copytree(directory, tmp_path / run_name / name) for name, directory in models.items()}
        path = copies["model"] / "config.json"
        dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
        path.write_text(json.dumps(json.loads(path.read_text()) | dropout))
        options = {name: str(directory) for name, directory in copies.items()} | {"out": tmp_path / f"{run_name}.zip"}
        classifier = verbalize.train(tiny_models.LABELLED, unlabelled=tiny_models.UNLABELLED, recipe=recipe, **options)
        return classifier.predict_proba(TEXTS)

    expected = train_classifier("cpu", "cpu", "full")
    allocation_count = torch.cuda.memory_stats().get("allocation.all.allocated", 0)
    actual = train_classifier("gpu", "cuda", "full")
    assert torch.cuda.memory_stats()["allocation.all.allocated"] > allocation_count + 100
    np.testing.assert_allclose(actual, expected, atol=0.01)

    mixed = train_classifier("mixed", "cuda", "mixed")
    np.testing.assert_allclose(train_classifier("repeated", "cuda", "mixed"), mixed, atol=1e-3)
    monkeypatch.setenv("VERBALIZE_DEVICE", "cpu")
    np.testing.assert_allclose(verbalize.Classifier.load(tmp_path / "mixed.zip").predict_proba(TEXTS), mixed, atol=1e-3)
