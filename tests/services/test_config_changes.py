from dataclasses import replace

from verbalize.data.codebook import ClassDefinition
from verbalize.services.config_changes import describe_config_changes
from verbalize.training.config import ClassifierConfig

CONFIG = ClassifierConfig.from_defaults(
    ClassDefinition(name, {name.lower(): 1.0}, added=("news",)) for name in ("Sport", "Health", "Arts", "Music")
)


def test_word_edits_are_described():
    sport = CONFIG.classes[0].with_added(["rugby"]).without_added(["news"]).with_rules(exclude=["casino"])
    sport = replace(
        sport.with_edit("rugby", weight=2.5).with_edit("game", on=False), name="Sports", description="Games"
    )
    edited = CONFIG.with_class(0, sport)
    assert describe_config_changes(CONFIG, edited) == [
        "“Sports”: renamed from “Sport”; added “rugby”; removed “news”; added the rule never with “casino”; "
        "switched off “game”; weight of “rugby” from the default to 2.5; definition from none to “Games”."
    ]
    assert describe_config_changes(edited, edited.with_class(0, sport.with_edit("game", on=True))) == [
        "“Sports”: switched on “game”."
    ]


def test_class_template_and_setting_changes_are_described():
    edited = CONFIG.with_merged(3, 2).without_class(1)
    edited = replace(edited, classes=(*edited.classes, ClassDefinition("Law")), k=0, templates=CONFIG.templates[1:])
    assert describe_config_changes(CONFIG, edited) == [
        "Deleted the class “Health”.",
        "Merged “Music” into “Arts”.",
        "“Arts”: added “music”.",
        "Added the class “Law”.",
        f"Removed the template “{CONFIG.templates[0]}”.",
        "Neighbours for each core word from 15 to 0.",
    ]
    assert describe_config_changes(CONFIG, replace(CONFIG, corpus_terms="bus")) == []
