"""Applying the word editor's events to a project."""

from dataclasses import dataclass, replace
from typing import Any

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.data.normalization import normalize_text
from verbalize.data.word_lists import parse_weight, split_words
from verbalize.services import codebook
from verbalize.training.config import ClassifierConfig
from verbalize.ui import session
from verbalize.ui.components import Event
from verbalize.workspace.project_state import ProjectState


@dataclass(frozen=True)
class SuggestionRequest:
    class_id: str
    word: str
    """The word to find similar words for. Empty asks for suggestions for the whole class."""
    with_mining: bool = False


@dataclass
class WordEditorState:
    """What a browser session keeps of the word editor."""

    suggestion_request: SuggestionRequest | None = None
    suggestions: dict[str, Any] | None = None
    """Computed once for each request, so that adding one does not move the others."""
    searched_word: tuple[str, str] | None = None
    """The class id and the word whose articles are listed."""

    def handle_event(self, event: Event) -> None:
        match event["type"]:
            case "suggest":
                request = SuggestionRequest(event["classId"], event["word"], event.get("withMining", False))
                self.suggestion_request = request if event["source"] else None
                self.suggestions = None
            case "show_articles":
                self.searched_word = event["classId"], event["word"]
            case _:
                _save_edit(event)
                self.searched_word = None


def _save_edit(event: Event) -> None:
    state = ProjectState.load(session.get_project_state().project)
    if (class_index := state.get_class_index(frozenset([event["classId"]]))) is None:
        raise VerbalizeError("That class has just been deleted, perhaps in another tab.")
    change, config = _apply_event(state.config, class_index, event)
    session.save_edit(f"{change} in {config.names[class_index]}", lambda _: config)


def _apply_event(config: ClassifierConfig, class_index: int, event: Event) -> tuple[str, ClassifierConfig]:
    """Return the description of an edit to one class, and the edited configuration."""
    definition, word, text = config.classes[class_index], event.get("word", ""), event.get("text", "")
    words = event.get("words") or split_words(text)
    names = format_names(words, 3)
    match event["type"]:
        case "switch":
            change = f"Switch {'on' if event['isOn'] else 'off'} {names}"
            return change, _switch_words(config, class_index, words, is_on=event["isOn"])
        case "weight":
            weight = parse_weight(text)
            change, definition = f"Set the weight of “{word}” to {weight:g}", definition.with_edit(word, weight=weight)
        case "add":
            change, definition = f"Add {names}", definition.with_added(words)
        case "add_core":
            change = f"Add {names} with neighbours"
            definition = definition.with_core([*definition.core, *words]).without_added(words)
        case "remove":
            change, definition = f"Remove “{word}”", definition.without_core([word]).without_added([word])
        case "definition":
            change, definition = "Change the definition", replace(definition, description=normalize_text(text))
        case "neighbour_count":
            return f"Use {text} neighbours", config.with_neighbour_count(class_index, int(text))
        case "add_rule":
            change, definition = f"Always {event['kind']} {names}", definition.with_rules(**{event["kind"]: words})
        case "remove_rule":
            change, definition = f"Remove the rule “{word}”", definition.without_rules([word])
        case event_type:
            raise ValueError(f"Unknown event type {event_type!r}.")
    return change, config.with_class(class_index, definition)


def _switch_words(config: ClassifierConfig, class_index: int, words: list[str], *, is_on: bool) -> ClassifierConfig:
    """Switch the core words first, and edit only the other words that have not followed them."""
    definition = config.classes[class_index]
    for word in definition.core.keys() & words:
        definition = definition.with_edit(word, on=is_on)
    word_list = codebook.get_word_lists(config.with_class(class_index, definition))[class_index]
    settled_words = {word.word for word in word_list if word.on == is_on}
    for word in words:
        if word not in settled_words:
            definition = definition.with_edit(word, on=is_on)
    return config.with_class(class_index, definition)
