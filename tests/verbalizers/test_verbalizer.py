"""Class scores against the papers' equations, computed from an unmodified Transformers model's full logits."""

from dataclasses import replace

import pytest
import torch
import transformers
from torch.testing import assert_close

from tests import tiny_models
from verbalize.data.codebook import ClassDefinition
from verbalize.encoding.encoders import MaskEncoder
from verbalize.training.config import ClassifierConfig
from verbalize.training.model_context import ModelContext
from verbalize.verbalizers.mining import mine_petal_words
from verbalize.verbalizers.verbalizer import get_word_rows

TEMPLATES = ["{text} This topic is about {mask}.", "{mask} news: {text}"]
WORDS = {"Transport": ["transport", "bus lane"], "Health": ["health", "hospital", "cardiologists"]}
TEXTS = tiny_models.read_texts()[:4]


class ReferenceModel:
    def __init__(self, directory):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
        self.network = transformers.AutoModelForMaskedLM.from_pretrained(directory).eval().requires_grad_(False)
        self.logits = torch.stack(
            [torch.stack([self._compute_mask_logits(template, text) for template in TEMPLATES]) for text in TEXTS]
        )
        """Of shape (texts, templates, vocabulary size)."""

    def encode_word(self, word):
        return self.tokenizer.encode(f" {word}", add_special_tokens=False)

    def score_word(self, word):
        return self.logits[..., self.encode_word(word)].mean(-1)

    def find_neighbours(self, word, k):
        """Return the ids and cosines of the word's own token and its `k` nearest."""
        vectors, (word_id,) = self.network.get_input_embeddings().weight, self.encode_word(word)
        cosines = torch.cosine_similarity(vectors, vectors[word_id])
        ids = [
            token_id
            for token_id in cosines.argsort(descending=True).tolist()
            if any(map(str.isalnum, self.tokenizer.decode([token_id], skip_special_tokens=True)))
        ]
        return ids[: k + 1], cosines[ids[: k + 1]]

    def _compute_mask_logits(self, template, text):
        ids = self.tokenizer(template.format(text=text, mask="<mask>"), return_tensors="pt").input_ids
        return self.network(ids).logits[ids == self.tokenizer.mask_token_id][0]


def create_context(directory, word_lists, **changes):
    classes = [ClassDefinition(name, dict.fromkeys(words, 1.0)) for name, words in word_lists.items()]
    config = ClassifierConfig.from_defaults(classes, model=directory, templates=TEMPLATES)
    return ModelContext(replace(config.with_token_neighbours(), **changes))


def compute_states(context):
    encoder = MaskEncoder(context.model, context.config.parsed_templates, 128, packed=False)
    return encoder.encode_articles([{"text": text} for text in TEXTS])


def assert_scores(context, expected):
    assert_close(context.build_verbalizer()(compute_states(context)), torch.stack(expected, -1), atol=1e-4, rtol=0)


@pytest.mark.parametrize("architecture", tiny_models.ARCHITECTURES)
@pytest.mark.parametrize("verbalizer", ["manual", "soft"])
def test_equation_1_is_mean_logit_of_whole_words(tiny_model, architecture, verbalizer):
    reference = ReferenceModel(tiny_model(architecture))
    assert len(reference.encode_word("cardiologists")) > 1
    expected = [sum(map(reference.score_word, words)) / len(words) for words in WORDS.values()]
    assert_scores(create_context(tiny_model(architecture), WORDS, verbalizer=verbalizer), expected)


@pytest.mark.parametrize("architecture", tiny_models.ARCHITECTURES)
def test_equation_4_weights_neighbours_by_cosine(tiny_model, architecture):
    reference, expected = ReferenceModel(tiny_model(architecture)), []
    for word in ("transport", "health"):
        ids, cosines = reference.find_neighbours(word, 5)
        expected.append(reference.logits[..., ids] @ cosines / cosines.sum())
    assert_scores(create_context(tiny_model(architecture), {"A": ["transport"], "B": ["health"]}, k=5), expected)


def test_npprompt_takes_maximum_over_core_words_of_softmax_weighted_logits(tiny_model):
    reference = ReferenceModel(tiny_model())

    def score_core_word(word):
        ids, cosines = reference.find_neighbours(word, 3)
        return reference.logits[..., ids] @ cosines.softmax(0)

    expected = [torch.maximum(score_core_word("transport"), score_core_word("education")), score_core_word("health")]
    word_lists = {"A": ["transport", "education"], "B": ["health"]}
    assert_scores(create_context(tiny_model(), word_lists, k=3, verbalizer="npprompt"), expected)


def test_petal_ranks_words_by_log_odds_inside_minus_outside(tiny_model):
    reference = ReferenceModel(tiny_model())
    probabilities = reference.logits.softmax(-1)
    log_odds = probabilities.logit().mean(1)
    candidates = probabilities[:2].log().sum((0, 1)).topk(1000).indices.tolist()
    ranked = sorted(candidates, key=lambda token_id: log_odds[2:, token_id].mean() - log_odds[:2, token_id].mean())
    spellings = [reference.tokenizer.decode([token_id]) for token_id in ranked]
    expected = [word[1:] for word in spellings if word[0] == " " and len(word) > 2 and word[1:].isalpha()]
    context = create_context(tiny_model(), WORDS)
    mined = mine_petal_words(context.model, compute_states(context), [0, 0, 1, 1], 3, 4)
    assert (mined[0], mined[2]) == (expected[:4], [])


def test_edits_change_weighted_mean(tiny_model):
    score_word, config = ReferenceModel(tiny_model()).score_word, create_context(tiny_model(), WORDS, k=0).config
    health = config.classes[1].with_edit("Cardiologists", on=False).with_edit("hospital", weight=3)
    expected = [
        (score_word("transport") + score_word("bus lane")) / 2,
        (score_word("health") + 3 * score_word("hospital")) / 4,
    ]
    assert_scores(ModelContext(config.with_class(1, health)), expected)


def test_word_rows_are_token_means_and_pass_gradients_to_decoder():
    decoder = torch.nn.Linear(1, 3)
    decoder.load_state_dict({"weight": torch.tensor([[1.0], [2.0], [6.0]]), "bias": torch.tensor([0.0, 10.0, 20.0])})
    rows = get_word_rows([(1,), (1, 2)], decoder)
    assert rows.tolist() == [[2, 10], [4, 15]]
    rows.sum().backward()
    assert decoder.weight.grad.flatten().tolist() == decoder.bias.grad.tolist() == [0, 1.5, 0.5]
