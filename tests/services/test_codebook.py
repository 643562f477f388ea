import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from verbalize import VerbalizeError
from verbalize.common.serialization import from_json
from verbalize.services import codebook
from verbalize.training.config import ClassifierConfig, upgrade_config

FORMAT1 = Path(__file__).parents[1] / "fixtures" / "format1"


def test_services_import_without_torch():
    program = "import sys, verbalize.services.word_lists; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_added_class_gets_words_from_its_name_and_others_are_unchanged(config):
    extended = codebook.add_classes(config, ["Sci/Tech"])
    assert extended.classes[:-1] == config.classes
    assert list(extended.classes[-1].core) == ["science", "technology"]


def test_neighbour_count_changes_only_its_class(config):
    before, after = map(codebook.get_word_lists, (config, config.with_neighbour_count(1, 2)))
    assert [word.word for word in after[1]] == [word.word for word in before[1][:3]]
    assert (after[0], after[2:]) == (before[0], before[2:])


def test_validation_refuses_class_with_no_enabled_word(config):
    disabled = config.with_class(1, config.classes[1].with_edit("health", on=False))
    with pytest.raises(VerbalizeError, match="“Health” needs at least one"):
        codebook.validate_config(disabled, config)


def test_validation_refuses_template_that_leaves_no_room_for_text(config):
    codebook.validate_config(codebook.replace_templates(config, ["the " * 400 + "{mask} {text}"]), config)
    with pytest.raises(VerbalizeError, match=r"“the the.*leaves no room for the text.*limit is 512"):
        codebook.validate_config(codebook.replace_templates(config, ["the " * 600 + "{mask} {text}"]), config)


@pytest.mark.parametrize("parameter", ["model", "sentence_model"])
def test_validation_refuses_directory_without_model(config, tmp_path, parameter):
    with pytest.raises(VerbalizeError, match="cannot be loaded"):
        codebook.validate_config(replace(config, **{parameter: str(tmp_path)}), config)


def test_templates_must_use_columns_of_articles(config):
    with pytest.raises(VerbalizeError, match="use the column “title”"):
        codebook.replace_templates(config, ["{title} {mask} {text}"], [{"text": "A text."}])


def test_restoring_version_reverts_words_and_templates_and_keeps_classes(config):
    current = codebook.add_classes(config.with_merged(3, 2), ["Sport"])
    current = current.with_class(0, replace(current.classes[0], name="Travel").with_added(["ferry"]))
    current = replace(current.with_neighbour_count(2, 3), templates=("{mask} {text}",), k=1)
    restored = codebook.restore_version(current, config)
    assert restored.names == ["Travel", "Health", "Education", "Sport"]
    assert [definition.ids for definition in restored.classes] == [definition.ids for definition in current.classes]
    assert (restored.templates, restored.k) == (config.templates, config.k)
    assert (restored.classes[0].added, restored.classes[2].neighbour_count) == ((), None)
    assert set(restored.classes[2].core) == {"education", "environment"}
    assert restored.classes[3] == current.classes[3]


@pytest.mark.parametrize("source", ["words", "tokens"])
def test_similar_words_are_the_nearest_that_are_not_listed(config, source):
    config = replace(config, neighbour_source=source).with_neighbour_count(1, 2)
    nearest = codebook.find_word_neighbours(config, "health", 5)
    assert codebook.find_similar_words(config, 1, "health", count=3) == nearest[2:]


def test_mask_predictions_are_sorted_probabilities(config):
    predictions = codebook.predict_mask_words(config.model, "{text} {mask}", {"text": "The bus."}, 3)
    first, second, third = (probability for _, probability in predictions)
    assert 1 > first >= second >= third > 0


def test_assets_of_config_are_listed_and_deleted(config, home, tmp_path):
    (directory := codebook.get_adapted_directory("mine")).mkdir()
    (vector_path := tmp_path / "vectors.txt").write_text("bus 1 0\ntram 1 1\n")
    config = replace(config, model="adapted:mine", space=codebook.import_space(vector_path))
    paths = codebook.list_asset_paths(config)
    assert set(paths) == {directory, *(home / "spaces").iterdir()}
    codebook.delete_adapted_model(config.model)
    codebook.delete_space(config.space)
    assert not any(path.exists() for path in paths)


def test_format1_project_gives_same_words(monkeypatch):
    monkeypatch.chdir(FORMAT1)
    stored = json.loads(Path("project.json").read_bytes())["setup"]
    table = codebook.get_word_table(from_json(ClassifierConfig, json.dumps(upgrade_config(stored))))
    for name, expected in json.loads(Path("expected.json").read_bytes())["project"]["label_words"].items():
        rows = table[table["class"] == name]
        assert list(rows["word"]) == list(expected)
        assert list(rows["weight"]) == pytest.approx(list(expected.values()), abs=2e-4)
