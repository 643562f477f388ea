import random
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from tests import tiny_models
from verbalize.encoding import precision
from verbalize.encoding.batching import batch_by_fixed_shape
from verbalize.encoding.encoders import MaskEncoder, SentenceEncoder
from verbalize.encoding.masked_model import MaskedModel
from verbalize.encoding.templates import parse_templates
from verbalize.training.model_context import load_masked_model

TEMPLATES = parse_templates(["{text} This topic is about {mask}.", "{mask} news: {text}"])
ARTICLES = [{"text": text} for text in tiny_models.read_texts()]


@pytest.mark.parametrize("architecture", tiny_models.ARCHITECTURES)
def test_packed_template_does_not_attend_to_other_templates(tiny_model, architecture):
    def compute_states(second_template):
        templates = (TEMPLATES[0], *parse_templates([second_template]))
        encoder = MaskEncoder(load_masked_model(tiny_model(architecture)), templates, 128)
        assert encoder.packed
        return encoder.encode_articles(ARTICLES[:3])

    first, second = compute_states("{text} the {mask} news"), compute_states("{text} {mask} the news")
    assert_close(first[:, 0], second[:, 0], atol=1e-4, rtol=0)
    assert not torch.allclose(first[:, 1], second[:, 1], atol=1e-2)


@pytest.mark.parametrize("architecture", tiny_models.ARCHITECTURES)
def test_float32_state_does_not_depend_on_batch(tiny_model, architecture):
    encoder = MaskEncoder(load_masked_model(tiny_model(architecture)), TEMPLATES, 128).without_cache()
    batch = [ARTICLES[0], {"text": ARTICLES[1]["text"] * 3}]
    assert_close(encoder.encode_articles(batch)[0], encoder.encode_articles(ARTICLES[:1])[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["packed", "unpacked", "sentence"])
def test_bfloat16_vectors_are_identical_whichever_rows_filled_cache(tiny_model, home, monkeypatch, kind):
    monkeypatch.setattr(precision, "_has_bfloat16_hardware", lambda device: True)  # Autocast is then emulated.
    directory = Path(tiny_model())
    if kind == "sentence":
        encoder = SentenceEncoder(directory, "tiny", "text", 128)
    else:
        encoder = MaskEncoder(MaskedModel(directory, "tiny"), TEMPLATES, 128, packed=kind == "packed")
    training_encoder = encoder.for_training()
    assert training_encoder.use_bfloat16
    expected = training_encoder.without_cache().encode_articles(ARTICLES)
    training_encoder.encode_articles(ARTICLES[:1])
    training_encoder.encode_articles([*ARTICLES[::-3], {"text": "Short."}, {"text": "long " * 200}])
    assert torch.equal(training_encoder.encode_articles(ARTICLES), expected)
    assert 0 < (encoder.encode_articles(ARTICLES) - expected).norm() < 0.05 * expected.norm()


def test_fixed_batch_shape_depends_only_on_row_length():
    def get_shapes(lengths):
        batches = batch_by_fixed_shape(lengths, torch.device("cpu"), max_length=100)
        return {(lengths[row], len(rows), padded_length) for rows, padded_length in batches for row in rows}

    lengths = random.Random(0).choices(range(1, 110), k=500)
    shapes = get_shapes(lengths)
    assert shapes == set().union(*(get_shapes([length]) for length in lengths))
    assert all(length <= padded_length <= max(100, length) for length, _, padded_length in shapes)
