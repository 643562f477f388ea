import json
from dataclasses import replace

import pandas as pd
import pytest

import verbalize
from tests import tiny_models
from tests.projects import add_rows, load_state, remove_file, save_config, undo_edit
from verbalize.common.serialization import from_json, to_json
from verbalize.data.codebook import ClassDefinition
from verbalize.services import codebook
from verbalize.training.config import ClassifierConfig
from verbalize.training.corpus_terms import attach_corpus_terms
from verbalize.training.model_context import load_masked_model, load_neighbour_index
from verbalize.verbalizers.function_words import get_all_function_words


def list_neighbours(config, class_index=0):
    return [word.word for word in codebook.get_word_lists(config)[class_index] if word.origin == "neighbour"]


def test_stored_configuration_without_a_source_uses_tokens(config):
    stored = json.loads(to_json(config))
    assert stored.pop("neighbour_source") == "words"
    assert from_json(ClassifierConfig, json.dumps(stored)) == config.with_token_neighbours()


def test_switching_or_weighting_a_word_does_not_change_the_rows(config):
    config = config.with_class(0, config.classes[0].with_core(["transport", "bus"]))
    neighbours = list_neighbours(config)
    edited = config.classes[0].with_edit(neighbours[0], on=False).with_edit(neighbours[1], weight=4)
    assert list_neighbours(config.with_class(0, edited.with_edit("bus", weight=2))) == neighbours


def test_edits_outlast_a_change_of_the_articles(config):
    first, second = (attach_corpus_terms(config, (text,) * 2) for text in ("transporz transportt", "transportts"))
    definition = config.classes[0].with_edit("transporz", weight=3).with_edit("transportt", on=False)
    first, second = (item.with_class(0, definition).with_neighbour_count(0, 50) for item in (first, second))
    for item in (first, second):
        words = {word.word: word for word in codebook.get_word_lists(item)[0]}
        assert (words["transporz"].weight, words["transporz"].on) == (3, True)
        assert not any(word.on for word in words.values() if word.word.startswith("transportt"))


def test_project_terms_follow_the_training_files_and_not_undo(project, config):
    save_config(project, replace(load_state(project).config, k=3))
    add_rows(project, {"A zeppelin lands.": "Transport"})
    add_rows(project, {"A gondola sinks.": "Transport"}, "test")
    add_rows(project, {"A gondola sinks.": ""}, "unlabelled")
    state = load_state(project)
    assert state.previous_revision.config == replace(state.config, k=config.k)
    undo_edit(project)
    terms = load_state(project).config.corpus_terms.split()
    assert "zeppelin" in terms
    assert "gondola" not in terms
    remove_file(project, "labelled")
    assert load_state(project).config.corpus_terms.split() != terms
    assert load_state(project).revision.config == config


def test_unknown_language_uses_the_articles_or_else_tokens(config):
    config = replace(config, language="und")
    assert list_neighbours(config) == list_neighbours(config.with_token_neighbours())
    neighbours = list_neighbours(attach_corpus_terms(config, ("transportation hospital schools river village",)))
    assert neighbours
    assert set(neighbours) <= {"transportation", "hospital", "schools", "river", "village"}


def test_paper_recipe_uses_tokens(config, models):
    words = verbalize.train(classes=tiny_models.CLASSES, recipe="paper", **models).manifest.words["Transport"]
    token_words = codebook.get_word_lists(config.with_token_neighbours())[0]
    assert [word for word, _ in words] == [variant.word for word in token_words for variant in word.variants]


def test_token_neighbours_of_a_split_word_are_not_function_words_unless_migrated(tiny_model):
    model, word = load_masked_model(tiny_model()), "forwith"
    assert len(model.vocabulary.encode_word(word)) > 1

    def count_function_words(format1_words):
        neighbours = load_neighbour_index(model, None, format1_words).find_neighbours(word, 50)
        return sum(neighbour.word.lower() in get_all_function_words() for neighbour in neighbours)

    assert count_function_words((word,)) > 0
    assert count_function_words(()) == 0


def test_corpus_command_lists_terms_of_the_file(run_command, run_failing_command, models, tmp_path):
    options = {"corpus": tiny_models.UNLABELLED, "sentence_model": models["sentence_model"]}
    records = json.loads(run_command("neighbours", "hospital", "--json", "-k", 8, **options))
    text = " ".join(tiny_models.read_texts(tiny_models.UNLABELLED))
    assert len(records) == 8
    assert all(form.lower() in text.lower() for record in records for form in [record["word"], *record["inflections"]])
    pd.DataFrame({"text": ["and of the", "with or without"]}).to_csv(tmp_path / "empty.csv", index=False)
    assert "No words" in run_failing_command("neighbours", "bus", **options | {"corpus": tmp_path / "empty.csv"})


@pytest.mark.slow
def test_sense_follows_the_definition_and_the_other_words(real_models):
    config = ClassifierConfig.from_defaults(
        [
            ClassDefinition("Rivers", {"bank": 1.0}, ("river", "shore"), description="The edge of a river."),
            ClassDefinition("Finance", {"bank": 1.0}, ("loan",), description="Money and lending."),
        ],
        **real_models,
    )
    rivers, finance = (set(list_neighbours(config, class_index)) for class_index in (0, 1))
    assert rivers & {"lake", "creek", "water", "beach", "coast"}
    assert not finance & {"lake", "creek", "water", "beach", "coast"}
    assert finance & {"money", "credit", "mortgage"}
