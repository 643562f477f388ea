import streamlit as st

from verbalize.ui import article_inspector, components, session, versions, word_editor, word_suggestions
from verbalize.ui.class_editor import render_class_editor, render_label_mode
from verbalize.ui.class_overview import render_class_overview
from verbalize.ui.codebook_transfer import render_codebook_transfer
from verbalize.ui.edit_log import render_log
from verbalize.ui.model_loading import load_live_model
from verbalize.ui.model_settings import render_model_settings
from verbalize.ui.new_class import render_new_class
from verbalize.ui.tabs import render_tabs
from verbalize.ui.template_editor import render_template_editor
from verbalize.ui.word_effects import render_effects
from verbalize.workspace.runs import list_new_classes

TABS_KEY = "words-tab"

state = session.get_project_state()


def render_words() -> None:
    class_index = word_editor.render_class_selector(state.config)
    live_model = load_live_model(state)
    with st.container():
        if class_index in list_new_classes(state):
            render_new_class(state, live_model, class_index)
    left, right = st.columns([13, 7], gap="medium")
    with left:
        with st.container():
            if class_index == state.config.fallback_index:
                st.caption(
                    "This class takes the articles that match no other, so it needs no words. If it is too large or "
                    "too small, label some random articles, or give its rough share under All classes."
                )
        word_editor.render_word_editor(state, live_model, class_index)
    with right, st.container(key="effects"):
        if live_model.is_usable:
            render_effects(state, live_model, class_index)
        elif not state.has_articles:
            session.render_link_card(
                "With articles, each edit shows its effect at once.", "pages/articles.py", "Add articles"
            )


def open_class(class_id: str) -> None:
    word_editor.select_class(class_id)
    st.session_state[TABS_KEY] = "Words"


def render_classes() -> None:
    live_model = load_live_model(state)
    render_class_overview(live_model, open_class)
    render_label_mode(state)
    with st.expander("Add, rename, merge or delete classes", key="class-editor", on_change="rerun") as expander:
        if expander.open:
            render_class_editor(state)
    with st.container():
        if expander.open and (new_classes := list_new_classes(state)):
            render_new_class(state, live_model, new_classes[-1], expanded=True)
    if live_model.is_usable:
        with st.expander("Suggested changes", key="suggested-changes", on_change="rerun") as expander:
            if expander.open:
                word_suggestions.render_suggested_changes(live_model)


components.render_page_style("label_words")
with st.container(horizontal=True, vertical_alignment="center"):
    classes = "every class" if state.config.multi_label else "the class"
    st.caption(f"An article goes to {classes} whose words it contains, or is most about.", width="stretch")
    versions.render_undo_buttons(state)
    with st.popover("Versions", icon=":material/history:", key="versions", on_change="rerun") as popover:
        if popover.open:
            versions.render_versions(state)

render_tabs(
    TABS_KEY,
    {
        "Words": render_words,
        "All classes": render_classes,
        "Import and export": lambda: render_codebook_transfer(state),
        "Templates": lambda: render_template_editor(state),
        "Model": lambda: render_model_settings(state.config),
        "History": lambda: render_log(state),
    },
)
article_inspector.render_open_dialog(state)
