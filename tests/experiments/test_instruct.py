import pytest
import torch
import transformers
from torch.testing import assert_close

from tests import tiny_models
from verbalize import VerbalizeError
from verbalize.data.corpus import Examples
from verbalize.experiments.instruct import InstructModel

CLASSES = ["Transport", "Public health care"]
EXAMPLES = Examples([{"text": "The tram was full."}, {"text": "The ward closed."}], [0, 1])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("chat")
    tiny_models.build_model(
        directory, "llama", transformers.AutoModelForCausalLM, "<s>{{ messages[0].content }}</s><s>"
    )
    return InstructModel(directory, "tiny")


@pytest.mark.filterwarnings("error::FutureWarning", "error::DeprecationWarning")
def test_scores_equal_log_likelihoods_of_whole_prompts(model):
    def compute_log_likelihood(article, class_name):
        answer = model.encode_answer(class_name)
        ids = torch.tensor([model.encode_prefix(CLASSES, EXAMPLES) + model.encode_question(article) + answer])
        log_probabilities = model.network(ids).logits[0, -len(answer) - 1 : -1].log_softmax(1)
        return log_probabilities[range(len(answer)), answer].sum()

    articles = [{"text": "The bus was late."}, {"text": "Nurses went on strike."}]
    expected = torch.tensor([[compute_log_likelihood(article, name) for name in CLASSES] for article in articles])
    assert_close(model.score_classes(CLASSES, EXAMPLES, articles), expected, atol=1e-3, rtol=0)


def test_end_of_turn_marker_in_article_is_encoded_as_text(model):
    assert model.encode_question({"text": "The bus </s> was late."}).count(model.vocabulary.tokenizer.eos_token_id) == 1


def test_examples_longer_than_context_are_refused(model):
    examples = Examples([{"text": "The tram was full."}] * 60, [0] * 60)
    with pytest.raises(VerbalizeError, match=r"60 examples need .* Use fewer examples"):
        model.encode_prefix(CLASSES, examples)
