"""The editor of one class's definition, label words and rules."""

from collections import defaultdict
from itertools import zip_longest
from typing import Any

import streamlit as st

from verbalize.common import limits
from verbalize.common.errors import format_names
from verbalize.common.markdown import escape_markdown
from verbalize.common.serialization import compute_digest
from verbalize.data.normalization import get_name_key
from verbalize.services import codebook
from verbalize.services.codebook import LabelWord
from verbalize.services.live_model import LiveModel
from verbalize.services.suggestions import WordEffect, WordRecommender
from verbalize.training.config import ClassifierConfig
from verbalize.ui import components, session, word_suggestions
from verbalize.ui.formatting import format_count
from verbalize.ui.word_events import WordEditorState
from verbalize.workspace.project_state import ProjectState

_MAX_PILLS = 12


def get_editor_state() -> WordEditorState:
    return st.session_state.setdefault("word_editor_state", WordEditorState())


def select_class(class_id: str) -> None:
    st.session_state.class_id = class_id


def render_class_selector(config: ClassifierConfig) -> int:
    names = {definition.ids[0]: definition.name for definition in config.classes}
    class_id: Any = st.session_state.get("class_id") if st.session_state.get("class_id") in names else next(iter(names))
    binding = session.bind_widget(f"class-{compute_digest(names)}", class_id, select_class)
    if len(names) <= _MAX_PILLS:
        labels = {option: escape_markdown(name) for option, name in names.items()}
        st.pills("Class", names, required=True, format_func=labels.__getitem__, label_visibility="collapsed", **binding)
    else:
        st.selectbox("Class", names, format_func=names.__getitem__, width=420, label_visibility="collapsed", **binding)
    return list(names).index(class_id)


def render_word_editor(state: ProjectState, live_model: LiveModel, class_index: int) -> None:
    config, editor_state = state.config, get_editor_state()
    definition, request = config.classes[class_index], editor_state.suggestion_request
    if request is None or request.class_id != definition.ids[0]:
        editor_state.suggestion_request = editor_state.suggestions = None
    elif editor_state.suggestions is None:
        editor_state.suggestions = word_suggestions.build_suggestions(live_model, class_index, request)
    typos = WordRecommender(live_model).find_typos(class_index) if live_model.is_usable else {}
    data = {
        "classId": definition.ids[0],
        "revision": state.revision.number,
        "definition": definition.description,
        "groups": _build_groups(live_model, class_index),
        "neighbourCount": config.get_neighbour_count(class_index) if config.uses_neighbours else None,
        "maxNeighbourCount": limits.MAX_NEIGHBOURS,
        "rules": _build_rules(live_model, class_index),
        "warnings": [f"“{word}” is in none of your articles. Did you mean “{other}”?" for word, other in typos.items()],
        "suggestions": editor_state.suggestions,
    }
    components.render_editor("word_editor", "word-editor", data, editor_state.handle_event)


def _build_groups(live_model: LiveModel, class_index: int) -> list[dict[str, Any]]:
    """Return the added words, newest first, then each core word with its neighbours."""
    config = live_model.config
    word_lists = codebook.get_word_lists(config)
    words, shared = word_lists[class_index], codebook.find_shared_words(word_lists)
    effects = WordRecommender(live_model).compute_effects(class_index) or ()
    rows_by_core_word = defaultdict(list)
    for word, effect in zip_longest(words, effects):
        notes = _build_advice(config, class_index, effect) if effect and word.on else []
        if word.on and (others := [index for index in shared.get(get_name_key(word.word), ()) if index != class_index]):
            names = format_names((config.names[index] for index in others), 3)
            notes.append({"text": f"Also a word of {names}", "isWarning": True})
        rows_by_core_word[word.core_word].append(_build_row(live_model, class_index, word) | {"notes": notes})
    rows_by_core_word[""].reverse()
    core_words = dict.fromkeys(["", *config.classes[class_index].core, *rows_by_core_word])
    return [{"coreWord": word, "rows": rows} for word in core_words if (rows := rows_by_core_word[word])]


def _build_row(live_model: LiveModel, class_index: int, word: LabelWord) -> dict[str, Any]:
    usage = live_model.describe_word(word.word, class_index) if live_model.is_usable else None
    example = usage and usage.example
    return {
        "word": word.word,
        "inflections": list(word.inflections),
        "isOn": word.on,
        "isOwn": word.origin != "neighbour",
        "similarity": float(word.similarity),
        "weight": f"{word.weight:g}" if word.edit.weight or word.weight >= 1 else f"{word.weight:.2g}",
        "articleCount": usage and usage.article_count,
        "example": [{"text": example.before}, {"text": example.match, "style": "word"}, {"text": example.after}]
        if example
        else [],
    }


def _build_advice(config: ClassifierConfig, class_index: int, effect: WordEffect) -> list[dict[str, Any]]:
    if effect.rating == "little effect":
        return []
    if effect.rating == "helps":
        text = f"▲ Corrects {effect.helped_count} of your labelled articles, and spoils {effect.harmed_count}"
    else:
        text = f"▼ Spoils {effect.harmed_count} of your labelled articles, and corrects {effect.helped_count}"
        if effect.closest_class != class_index:
            text += f". It fits “{config.names[effect.closest_class]}” better"
    return [{"text": text, "isWarning": effect.rating == "hurts"}]


def _build_rules(live_model: LiveModel, class_index: int) -> list[dict[str, Any]]:
    if not live_model.is_usable:
        definition = live_model.config.classes[class_index]
        keywords = {"include": definition.include_keywords, "exclude": definition.exclude_keywords}
        return [{"kind": kind, "word": word, "articleCount": None} for kind in keywords for word in keywords[kind]]
    rules = []
    for usage in live_model.describe_rules(class_index):
        conflicts = []
        if usage.rule_conflict_rows:
            names = format_names((live_model.config.names[index] for index in usage.conflicting_classes), 3)
            conflicts.append(
                f"Conflicts with a rule of {names} in {format_count(len(usage.rule_conflict_rows), 'article')}."
            )
        if usage.label_conflict_rows:
            conflicts.append(f"Contradicts {len(usage.label_conflict_rows):,} of your labels.")
        rules.append(
            {
                "kind": usage.kind,
                "word": usage.keyword,
                "articleCount": usage.match_count,
                "conflict": " ".join(conflicts),
            }
        )
    return rules
