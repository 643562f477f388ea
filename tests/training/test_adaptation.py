import pytest
import torch
import transformers

import verbalize
from tests import tiny_models
from verbalize import VerbalizeError

TEXTS = [f"Report {number}: the health board met the transport board in the town." for number in range(200)]


def compute_loss(directory):
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
    ids = tokenizer(TEXTS[0], return_tensors="pt").input_ids
    masked_ids = ids.index_fill(1, torch.tensor([-3]), tokenizer.mask_token_id)
    return transformers.AutoModelForMaskedLM.from_pretrained(directory)(masked_ids, labels=ids).loss


def test_adapted_model_has_lower_loss_and_can_be_trained_on(models, tmp_path):
    directory = tmp_path / "adapted"
    metrics = verbalize.adapt(out=directory, unlabelled=TEXTS, classes=tiny_models.CLASSES, epochs=2, **models)
    assert list(metrics.columns) == ["words", "blanks", "before", "after"]
    assert list(metrics["words"]) == ["Random words", "Label words"]
    assert compute_loss(directory) < compute_loss(models["model"])
    assert list(tmp_path.iterdir()) == [directory]
    classifier = verbalize.train(tiny_models.LABELLED, recipe="quick", **models | {"model": str(directory)})
    assert classifier.manifest.model == "adapted"


def test_too_few_articles_raise_with_their_count(models, tmp_path):
    with pytest.raises(VerbalizeError, match="at least 20 articles and 1 epoch, and got 5 and 1"):
        verbalize.adapt(out=tmp_path / "adapted", unlabelled=TEXTS[:5], classes=tiny_models.CLASSES, epochs=1, **models)
