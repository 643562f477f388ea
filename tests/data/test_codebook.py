import pytest

from verbalize import VerbalizeError
from verbalize.data.codebook import ClassDefinition

HEALTH = ClassDefinition("Health", {"health": 1.0}, description="Doctors.", share=0.2)


def test_merge_keeps_both_descriptions_ids_and_words():
    other = ClassDefinition("Care", {"care": 2.0}, ("health", "nurse"), description="Care homes.", share=0.1)
    merged = HEALTH.merge_with(other.with_edit("health", on=False))
    assert (merged.name, merged.description, merged.ids) == ("Health", "Doctors. Care homes.", HEALTH.ids + other.ids)
    assert (merged.core, merged.added, merged.edits) == ({"care": 2, "health": 1}, ("nurse",), {})
    assert merged.share == pytest.approx(0.3)


def test_added_phrase_is_removed_with_its_edit():
    edited = HEALTH.with_added(["-ve road", "nurse"]).with_edit("-ve road", weight=3)
    assert edited.without_added(["-VE Road"]) == HEALTH.with_added(["nurse"])


def test_removing_added_spelling_keeps_edit_of_core_word():
    edited = HEALTH.with_edit("health", weight=3)
    assert edited.with_added(["Health"]).without_added(["Health"]) == edited


def test_adding_disabled_word_enables_it():
    assert HEALTH.with_edit("nurse", on=False).with_added(["nurse"]).edits == {}


@pytest.mark.parametrize("weight", [0, -3, float("nan")])
def test_weight_must_be_positive(weight):
    with pytest.raises(VerbalizeError, match=f"weight is {weight}, and must be above 0"):
        HEALTH.with_edit("health", weight=weight)


@pytest.mark.parametrize("count", [-1, 51])
def test_neighbour_count_must_be_within_limit(count):
    with pytest.raises(VerbalizeError, match=f"is {count}. Give a number from 0 to 50"):
        ClassDefinition("Health", neighbour_count=count)
