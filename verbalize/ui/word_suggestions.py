"""Words to add, and changes to apply, that the articles suggest."""

from itertools import compress
from typing import Any

import pandas as pd
import streamlit as st

from verbalize.data.labels import count_classes
from verbalize.services import codebook
from verbalize.services.live_model import LiveModel
from verbalize.services.suggestions import WordRecommender, apply_suggestions
from verbalize.ui import session
from verbalize.ui.formatting import format_count
from verbalize.ui.word_events import SuggestionRequest

_MAX_SEED_WORDS = 2


def build_suggestions(live_model: LiveModel, class_index: int, request: SuggestionRequest) -> dict[str, Any]:
    """Return the word editor's lists of suggested words."""
    config, recommender = live_model.config, WordRecommender(live_model)
    lists, seed_words = {}, [request.word]
    if not request.word:
        lists["Typical of this class's articles"] = recommender.suggest_typical_words(class_index)
        lists["The model puts these in the blank"] = recommender.suggest_mask_words(class_index)
        has_neighbours = config.get_neighbour_count(class_index) > 0
        seed_words = [] if has_neighbours else list(config.classes[class_index].core)[:_MAX_SEED_WORDS]
    for word in seed_words:
        lists[f"Near “{word}”"] = [similar.word for similar in codebook.find_similar_words(config, class_index, word)]
    if request.with_mining:
        lists["From your labelled articles (PETAL)"] = recommender.suggest_petal_words(class_index)
    return {
        "source": "word" if request.word else "class",
        "word": request.word,
        "lists": [{"title": title, "words": words} for title, words in lists.items() if words],
        "offersMining": not (request.word or request.with_mining)
        and len(count_classes(live_model.labels.values())) > 1,
    }


def render_suggested_changes(live_model: LiveModel) -> None:
    st.write("Words that mislead on your labelled articles. Untick any that you want to keep.")
    if not (suggestions := WordRecommender(live_model).suggest_changes()):
        st.info("Nothing to suggest. A change is suggested only when several labelled articles support it.")
        return
    names = live_model.config.names
    rows = [(True, names[item.class_index], item.word, item.reason) for item in suggestions]
    frame = pd.DataFrame(rows, columns=["Switch off", "Class", "Word", "Why"])
    key = session.make_revision_key("suggested-changes", len(live_model.articles))
    selected = list(
        compress(suggestions, st.data_editor(frame, disabled=frame.columns[1:], hide_index=True, key=key)["Switch off"])
    )
    save = session.make_callback(
        session.save_edit, "Apply the suggested changes", lambda config: apply_suggestions(config, selected)
    )
    st.button(f"Switch off {format_count(len(selected), 'word')}", type="primary", on_click=save, disabled=not selected)
