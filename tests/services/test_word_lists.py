from dataclasses import replace

import pandas as pd
import pytest
from torch.testing import assert_close

import verbalize
from tests import tiny_models
from verbalize.data.codebook import WordEdit
from verbalize.data.tables import read_table
from verbalize.data.writers import serialize_table
from verbalize.services.codebook import add_classes, get_word_lists, get_word_table
from verbalize.services.word_lists import (
    ImportSummary,
    apply_word_lists,
    describe_import,
    export_word_lists,
    read_classes,
)
from verbalize.training.model_context import ModelContext


@pytest.fixture(scope="module", params=["words", "tokens"])
def curated(config, request):
    """A configuration with every kind of edit."""
    config = replace(config, k=40, neighbour_source=request.param)
    transport, health, education, environment = config.classes
    neighbours = [[word.word for word in words[1:]] for words in get_word_lists(config)]
    transport = replace(transport, core={"transport": 2.0, "bus": 0.5}).with_edit("transport", weight=3)
    transport = transport.with_added(["-ve road", "Transport", "rail, road"]).with_edit("-ve road", weight=0.25)
    health = health.with_edit(neighbours[1][0], on=False).with_edit(neighbours[1][30], weight=2.5)
    education = education.with_core(["education", "school"]).with_edit("education", on=False)
    education = education.with_edit(neighbours[2][1], on=True)
    environment = replace(environment, edits={"environment": WordEdit(on=False, keeps_neighbours=True)})
    config = config.with_classes([transport, replace(health, neighbour_count=4), education, environment])
    assert any(word.inflections and word.origin == "neighbour" for words in get_word_lists(config) for word in words)
    return config


def assert_same_words_and_scores(actual, expected):
    table = get_word_table(actual)
    pd.testing.assert_frame_equal(table[table["class"].isin(expected.names)], get_word_table(expected))
    actual_map, expected_map = (
        ModelContext(config).build_verbalizer().get_linear_map() for config in (actual, expected)
    )
    assert_close([tensor[: len(expected.classes)] for tensor in actual_map], list(expected_map))


@pytest.mark.parametrize("file_name", ["words.csv", "words.xlsx"])
@pytest.mark.parametrize("extra_classes", [[], ["Sport"]])
@pytest.mark.parametrize("verbalizer", ["maven", "npprompt"])
def test_export_round_trip_gives_same_words_and_scores(config, curated, file_name, extra_classes, verbalizer):
    source, target = (
        replace(base, verbalizer=verbalizer, neighbour_source=curated.neighbour_source) for base in (curated, config)
    )
    table = read_table(serialize_table(export_word_lists(source), file_name), file_name)
    imported = apply_word_lists(add_classes(target, extra_classes), table)
    assert_same_words_and_scores(imported, source)
    assert [definition.ids for definition in imported.classes[:4]] == [definition.ids for definition in config.classes]
    assert imported.k == config.k


def test_unedited_export_adds_no_edits(config):
    assert apply_word_lists(config, export_word_lists(config)) == config


def test_rows_deleted_from_or_added_to_export_take_effect(config):
    table = export_word_lists(config)
    deleted_word = table.loc[1, "word"]
    table = pd.concat([table.drop(index=1), pd.DataFrame([{"class": "Transport", "word": "ferry"}])])
    enabled = {word.word for word in get_word_lists(apply_word_lists(config, table))[0] if word.on}
    assert "ferry" in enabled
    assert deleted_word not in enabled


def test_export_gives_same_words_with_another_model(config, tiny_model):
    source = replace(config.with_token_neighbours(), k=5, model=tiny_model("xlm-roberta"))
    tables = map(get_word_table, (source, apply_word_lists(config, export_word_lists(source))))
    expected, actual = ({(name, word.lower()): weight for name, word, weight in table.values} for table in tables)
    assert actual == expected


def test_plain_list_gives_core_words_with_k_neighbours_from_any_source(config, tmp_path):
    word_lists = {"transport.": ["bus", "train"], "Health": "hospital", "Sport": ["team"]}
    (path := tmp_path / "words.csv").write_text('class,word\ntransport.,"bus, train"\nHealth,hospital\nSport,team\n')
    for source in (word_lists, path):
        imported = apply_word_lists(config.with_neighbour_count(1, 0), source)
        assert imported.names == [*tiny_models.CLASSES, "Sport"]
        assert [list(definition.core) for definition in imported.classes] == [
            ["bus", "train"], ["hospital"], ["education"], ["environment"], ["team"]
        ]  # fmt: skip
        assert list(map(imported.get_neighbour_count, range(5))) == [config.k] * 5


@pytest.mark.parametrize("is_export", [False, True])
def test_train_command_and_import_give_same_words(config, curated, models, run_command, tmp_path, is_export):
    table = export_word_lists(curated) if is_export else get_word_table(replace(config, k=1))
    (path := tmp_path / "words.csv").write_bytes(serialize_table(table, "words.csv"))
    run_command("train", words=path, out=tmp_path / "classifier.zip", **models)
    trained_words = verbalize.Classifier.load(tmp_path / "classifier.zip").manifest.words
    for name, words in zip(config.names, get_word_lists(apply_word_lists(config, path)), strict=True):
        expected = {variant.word for word in words if word.on for variant in word.variants}
        assert {word for word, _ in trained_words[name]} == expected


def test_import_summary_names_new_classes_and_removed_words(config):
    summary = describe_import(config, {"Transport": ["bus"], "health": ["Health", "nurse"], "Sport": ["team"]})
    assert summary == ImportSummary(["Sport"], ["Transport", "Health"], {"Transport": ["transport"]})


@pytest.mark.parametrize("name", ["sectors_fr", "administration_topics_it", "administration_entities_it"])
def test_expert_list_gives_only_core_words_at_k_zero(config, name):
    config = replace(config, classes=tuple(read_classes(tiny_models.EXAMPLES / f"{name}.csv")), k=0)
    assert {word.primary.origin for words in get_word_lists(config) for word in words} == {"core"}
