"""The models, the embedding space of the neighbours, and how much of an article is encoded."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import streamlit as st

from verbalize.common import limits
from verbalize.common.defaults import DEFAULT_K, NEIGHBOUR_SOURCES, get_default_nli_model
from verbalize.common.markdown import escape_markdown
from verbalize.common.paths import create_temporary_directory, is_shared
from verbalize.services import codebook
from verbalize.training.config import ClassifierConfig
from verbalize.ui import session
from verbalize.ui.new_project import render_model_selector


def render_model_settings(config: ClassifierConfig) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        _render_models(config)
    with right:
        _render_neighbour_source(config)
        _render_vector_import()
    if word := st.text_input("Compare the sources of neighbours on a word", width=320).strip():
        columns = {}
        for source, title in _list_sources().items():
            with session.show_progress() as progress:
                neighbours = codebook.find_word_neighbours(_replace_source(config, source), word, DEFAULT_K, progress)
            columns[title] = pd.Series([f"{item.word} ({item.similarity:.2f})" for item in neighbours], dtype=str)
        st.dataframe(pd.DataFrame(columns), hide_index=True, height="content", placeholder="")


def _list_sources() -> dict[str, str]:
    """Return the titles of the built-in neighbour sources and of the imported word vectors, by id."""
    return NEIGHBOUR_SOURCES | codebook.list_spaces()


def _replace_source(config: ClassifierConfig, source: str) -> ClassifierConfig:
    if source in NEIGHBOUR_SOURCES:
        return replace(config, neighbour_source=source, space=None)
    return replace(config, space=source)


def _render_neighbour_source(config: ClassifierConfig) -> None:
    def save_source(source: str) -> None:
        session.save_edit("Change the source of neighbours", lambda current: _replace_source(current, source))

    st.subheader("Where neighbours come from", anchor=False)
    titles, current = _list_sources(), config.space or config.neighbour_source
    titles.setdefault(current, "Word vectors that have been deleted")
    st.radio(
        "Source of neighbours",
        titles,
        format_func=lambda source: escape_markdown(titles[source]),
        label_visibility="collapsed",
        **session.bind_widget("neighbour-source", current, save_source),
    )
    st.caption("Whole words come from your articles and the language's common words. Tokens can be parts of words.")


def _render_models(config: ClassifierConfig) -> None:
    st.subheader("Model", anchor=False)
    model = render_model_selector(config.language, config.model, session.make_revision_key("model"))
    save = session.make_callback(session.save_edit, "Change the model", lambda current: replace(current, model=model))
    st.button("Use this model", on_click=save, disabled=model == config.model)
    st.text_input(
        "Sentence model",
        help="It gives a second view of each article: a sentence-transformers model on Hugging Face, or a folder.",
        **session.bind_config_field(config, "sentence_model", "Change the sentence model"),
    )
    _render_nli_model(config)
    st.slider(
        "Most passages read of a long article",
        1,
        limits.MAX_PASSAGES,
        help=f"A passage is about {config.max_word_count // config.passages} words. Each one takes time to read.",
        **session.bind_config_field(config, "passages", "Change the passages"),
    )


def _render_nli_model(config: ClassifierConfig) -> None:
    def save_choice(is_enabled: bool) -> None:
        model = get_default_nli_model(config.language) if is_enabled else ""
        session.save_edit("Change the NLI model", lambda current: replace(current, nli_model=model))

    st.toggle(
        "Test each class's definition on every article",
        help="For classes that share their words, such as for and against. An NLI (natural language inference) model "
        "judges whether each definition is true of an article, so write definitions as statements: “The author "
        "opposes the plan.” Reading takes about three times as long, and starts again when a definition changes.",
        **session.bind_widget("uses-nli", bool(config.nli_model), save_choice),
    )
    if config.nli_model:
        st.text_input("NLI model", **session.bind_config_field(config, "nli_model", "Change the NLI model"))


def _render_vector_import() -> None:
    with st.expander("Add word2vec, GloVe or fastText vectors"), session.display_errors():
        file = st.file_uploader("A file of word vectors")
        path = "" if is_shared() else st.text_input("Or, for a larger file, its path on this computer").strip(' "')
        if st.button("Add the vectors", disabled=not (file or path)):
            with st.spinner("Reading the vectors…"), create_temporary_directory() as directory:
                if file:
                    file.seek(0)
                    with (copy := Path(directory) / "vectors").open("wb") as output:
                        shutil.copyfileobj(file, output)
                codebook.import_space(copy if file else path, file.name if file else None)
            st.rerun()
