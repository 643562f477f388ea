from dataclasses import replace
from types import SimpleNamespace

from verbalize.data.codebook import ClassDefinition, WordEdit
from verbalize.training.config import upgrade_config
from verbalize.verbalizers.label_words import build_label_words, find_shared_words
from verbalize.verbalizers.neighbours import Neighbour

SIMILARITIES = {
    "bus": {"coach": 0.9, "Coach": 0.8, "ticket": 0.7, "van": 0.6},
    "train": {"rail": 0.85, "ticket": 0.5, "bus": 0.4},
}
INDEX = SimpleNamespace(
    vocabulary=SimpleNamespace(encode_word=lambda word: tuple(word.encode())),
    get_inflections=lambda word: (),
    find_neighbours=lambda word, k: [
        Neighbour(other, tuple(other.encode()), similarity) for other, similarity in SIMILARITIES[word].items()
    ][:k],
)
BUS, TRAIN = ClassDefinition("Bus", {"bus": 1.0}), ClassDefinition("Train", {"train": 1.0})
TRANSPORT = ClassDefinition("Transport", {"bus": 1.0, "train": 1.0})


def get_enabled_weights(definition, k=4):
    words = build_label_words(definition, INDEX, k)
    return {variant.word: weight for word in words if word.on for variant, weight in word.weighted_variants}


def test_spellings_form_one_word_and_shared_neighbour_counts_once():
    words = build_label_words(TRANSPORT, INDEX, 4)
    assert [[variant.word for variant in word.variants] for word in words] == [
        ["bus"], ["train"], ["coach", "Coach"], ["rail"], ["ticket"], ["van"]
    ]  # fmt: skip
    assert get_enabled_weights(TRANSPORT)["ticket"] == 0.7


def test_edits_apply_at_any_neighbour_count():
    definition = BUS.with_edit("van", weight=2.5).with_edit("ticket", on=False)
    assert get_enabled_weights(definition, k=0) == {"bus": 1, "van": 2.5}
    assert get_enabled_weights(definition, k=4) == {"bus": 1, "coach": 0.9, "Coach": 0.8, "van": 2.5}


def test_disabling_core_word_disables_its_neighbours_at_any_count():
    definition = TRANSPORT.with_edit("van", weight=2).with_edit("bus", on=False)
    assert get_enabled_weights(definition, k=1) == {"train": 1, "rail": 0.85}
    assert get_enabled_weights(definition, k=4) == {"train": 1, "rail": 0.85, "ticket": 0.5}


def test_reenabling_core_word_restores_its_neighbours():
    assert TRANSPORT.with_edit("bus", on=False).with_edit("bus", on=True) == TRANSPORT


def test_neighbour_of_disabled_core_word_can_be_enabled():
    definition = BUS.with_edit("bus", on=False).with_edit("coach", on=True)
    assert get_enabled_weights(definition) == {"coach": 0.9, "Coach": 0.8}


def test_upgraded_format1_edit_keeps_neighbours_until_word_is_toggled():
    stored = {"classes": [{"core": {"bus": 1.0}, "edits": {"bus": {"on": False}, "van": {"on": True, "weight": 2}}}]}
    edits = {key: WordEdit(**edit) for key, edit in upgrade_config(stored)["classes"][0]["edits"].items()}
    definition = replace(BUS, edits=edits)
    assert get_enabled_weights(definition) == {"coach": 0.9, "Coach": 0.8, "ticket": 0.7, "van": 2}
    assert get_enabled_weights(definition.with_edit("bus", on=True).with_edit("bus", on=False)) == {}


def test_merge_keeps_target_words_that_source_had_disabled():
    source = TRAIN.with_edit("bus", on=False).with_edit("ticket", on=False).with_edit("rail", on=False)
    assert get_enabled_weights(BUS.merge_with(source)) == get_enabled_weights(BUS) | {"train": 1}


def test_merge_keeps_source_core_word_that_target_had_disabled_as_neighbour():
    assert get_enabled_weights(TRAIN.with_edit("bus", on=False).merge_with(BUS)) == get_enabled_weights(TRANSPORT)


def test_shared_words_are_those_enabled_in_several_classes():
    word_lists = [build_label_words(definition, INDEX, 4) for definition in (BUS, TRAIN.with_edit("bus", on=False))]
    assert find_shared_words(word_lists) == {"ticket": [0, 1]}
