import json
from dataclasses import replace

import pytest

from verbalize import VerbalizeError
from verbalize.common.serialization import from_json, to_json
from verbalize.data.codebook import ClassDefinition
from verbalize.training.config import ClassifierConfig, upgrade_config

CONFIG = ClassifierConfig.from_defaults(map(ClassDefinition, ["Health", "Transport", "Sport"]))


@pytest.mark.parametrize("name", ["health", "Health.", "\uff28ealth"])
def test_new_or_renamed_class_must_have_distinct_label_key(name):
    with pytest.raises(VerbalizeError, match="name the same class"):
        ClassifierConfig.from_defaults(map(ClassDefinition, ["Health", name]))
    with pytest.raises(VerbalizeError, match="name the same class"):
        CONFIG.with_class(1, ClassDefinition(name))


def test_stored_config_with_equal_label_keys_opens_and_can_be_edited():
    stored = json.loads(to_json(CONFIG))
    stored["classes"][1]["name"] = "Health."
    config = from_json(ClassifierConfig, json.dumps(upgrade_config(stored)))
    assert config.with_class(2, ClassDefinition("Arts")).names == ["Health", "Health.", "Arts"]
    assert [config.find_class_index(name) for name in ("health.", "health", "Sport.", "Arts")] == [1, 0, 2, None]
    assert config.with_merged(1, 0).names == ["Health", "Sport"]


def test_neighbour_count_defaults_to_k_and_is_zero_for_manual_verbalizer():
    config = CONFIG.with_neighbour_count(1, 0).with_neighbour_count(2, 30)
    assert list(map(config.get_neighbour_count, range(3))) == [15, 0, 30]
    assert replace(config, verbalizer="manual").get_neighbour_count(2) == 0


@pytest.mark.parametrize(
    ("names", "language", "expected"),
    [
        (["Sport", "OTHER."], "en", 1),
        (["None of these", "Sport"], "fr", 0),
        (["Sport", "Divers"], "fr", 1),
        (["Sailors", "Divers"], "en", None),
        (["Sport", "Other sports"], "de", None),
    ],
)
def test_fallback_class_is_found_by_name_in_the_projects_language(names, language, expected):
    assert ClassifierConfig.from_defaults(map(ClassDefinition, names), language=language).fallback_index == expected


def test_any_class_can_be_the_fallback_class_and_has_no_neighbours():
    config = ClassifierConfig.from_defaults(map(ClassDefinition, ["Sport", "Rest", "Other"]))
    assert [config.with_fallback(index).fallback_index for index in (1, None)] == [1, None]
    assert list(map(config.with_fallback(1).get_neighbour_count, range(3))) == [15, 0, 15]
