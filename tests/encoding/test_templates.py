import pytest
from hypothesis import given
from hypothesis import strategies as st

from verbalize import VerbalizeError
from verbalize.common.defaults import LANGUAGES, TASKS, get_default_templates
from verbalize.encoding.packing import Packer, truncate_text
from verbalize.encoding.passages import split_passages
from verbalize.encoding.templates import Template, parse_templates
from verbalize.training.model_context import load_masked_model

MARKERS = st.sampled_from(["<mask>", "</s>", "{mask}", "{text}", " bus " * 40])
TEXTS_WITH_MARKERS = st.lists(st.text(max_size=20) | MARKERS).map("".join)


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("task", TASKS)
def test_each_task_has_four_templates_in_each_language(language, task):
    assert len(parse_templates(get_default_templates(language, task))) == 4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{text}", "exactly one"),
        ("{mask} {mask} {text}", "exactly one"),
        ("{mask}", "nothing of the article"),
        ("{text} {mask} {text}", "more than once"),
        ("{text} {mask} }", "stray brace"),
    ],
)
def test_invalid_template_raises_with_its_cause(source, message):
    with pytest.raises(VerbalizeError, match=message):
        Template.parse(source)


@given(st.text(), TEXTS_WITH_MARKERS)
def test_literals_and_column_values_are_not_interpreted(literal, title):
    escaped = literal.replace("{", "{{").replace("}", "}}")
    template = Template.parse(f"{{title}} {escaped} {{mask}}: {{text}}")
    assert template.render_preview({"title": title, "text": "{title}"}) == f"{title} {literal} _____: {{title}}"


@pytest.mark.parametrize("architecture", ["roberta", "bert", "xlm-roberta"])
@given(text=TEXTS_WITH_MARKERS, length=st.integers(40, 90), packed=st.booleans())
def test_only_text_is_truncated_and_it_has_no_special_tokens(tiny_model, architecture, text, length, packed):
    vocabulary = load_masked_model(tiny_model(architecture)).vocabulary
    templates = parse_templates(["{mask} news: {text}", "{text} This topic is about {mask}."])
    sequences = Packer(vocabulary, templates, 128, length, packed).build_prompts([{"text": text}])[0]
    assert sum(sequence.ids.count(vocabulary.mask_id) for sequence in sequences) == 2
    for sequence in sequences:
        assert max(sequence.positions) < length
        assert {sequence.ids[index] for index in sequence.mask_indices.values()} == {vocabulary.mask_id}
        assert sequence.ids.count(vocabulary.suffix_ids[0]) == 1
    assert "topic is about" in vocabulary.tokenizer.decode(sequences[-1].ids)


@given(count_before=st.integers(0, 400), count_after=st.integers(0, 400))
def test_truncation_keeps_entity_mention(tiny_model, count_before, count_after):
    vocabulary = load_masked_model(tiny_model()).vocabulary
    article = {"text": "the " * count_before + "Mill Lane" + " the" * count_after, "entity": "Mill Lane"}
    ids = truncate_text(vocabulary, article, 24)
    assert len(ids) <= 24
    assert "Mill Lane" in vocabulary.tokenizer.decode(ids)


def test_passages_cover_article_or_report_truncation(tiny_model):
    vocabulary, text = load_masked_model(tiny_model()).vocabulary, "The council met. " * 30 + "The end came."
    passages = split_passages([{"text": "Short."}, {"text": text}], vocabulary, 32, 20)
    assert passages.is_truncated == [False, False]
    assert passages.article_indices == [0] + [1] * (len(passages.parts) - 1)
    assert " ".join(part["text"] for part in passages.parts[1:]).split() == text.split()
    assert split_passages([{"text": text}], vocabulary, 32, 2).is_truncated == [True]
