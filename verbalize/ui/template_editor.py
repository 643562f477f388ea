"""Editing the templates, and probing the model's predictions at their masks."""

import pandas as pd
import streamlit as st

from verbalize.common.defaults import get_default_templates
from verbalize.common.errors import format_names
from verbalize.common.markdown import escape_markdown
from verbalize.data.normalization import normalize_text
from verbalize.services import codebook
from verbalize.services.codebook import MASK, TEXT
from verbalize.ui import charts, session
from verbalize.workspace.project_state import ProjectState

_PROBED_WORD_COUNT = 8


def render_template_editor(state: ProjectState) -> None:
    config, corpus = state.config, state.corpus
    articles = [*corpus.labelled.articles, *corpus.unlabelled_sample]
    article = articles[0] if articles else dict.fromkeys(config.fields, "…") | {TEXT: "Your article goes here."}
    fields = format_names((f"{{{name}}}" for name in article if name not in (TEXT, MASK)), 12)
    st.write(
        "A template wraps each article in a sentence with a blank. The model then judges how well each label word "
        "fills it. Write `{mask}` for the blank and `{text}` for the article."
        + (f" You can also show the columns {escape_markdown(fields)}." if fields else "")
    )
    # The key depends on the templates alone, so that typed text survives a refusal.
    with st.form(f"templates-{hash(config.templates)}", border=False):
        typed = st.text_area("Templates, one a line", "\n".join(config.templates), height="content")
        with st.container(horizontal=True):
            is_saved = st.form_submit_button("Save templates", type="primary")
            is_reset = st.form_submit_button("Restore the defaults")
    with st.container(), session.display_errors():
        if is_saved or is_reset:
            lines = (
                map(normalize_text, typed.splitlines())
                if is_saved
                else get_default_templates(config.language, config.task)
            )
            session.save_edit(
                "Change the templates",
                lambda current: codebook.replace_templates(current, lines, [*articles, *corpus.test.articles]),
            )
            st.rerun()

    st.subheader("What the model reads", anchor=False)
    if len(articles) > 1:
        article = articles[st.number_input("Article", 1, len(articles), width=160) - 1]
    if text := normalize_text(st.text_input("Or a text of your own")):
        article = {**article, TEXT: text}
    article = dict.fromkeys(config.fields, "…") | dict(article)
    is_probing = st.toggle("Show the likeliest words for each blank")
    for number, template in enumerate(config.parsed_templates, 1):
        with st.container(border=True):
            st.text(f"{number}. {template.render_preview(article)}")
            if is_probing:
                words = codebook.predict_mask_words(config.model, template.source, article, _PROBED_WORD_COUNT)
                st.altair_chart(charts.plot_bars(pd.DataFrame(words, columns=["name", "value"]), "Probability"))
