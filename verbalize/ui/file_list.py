"""The project's files: removing one, undoing that, and a summary of what they hold."""

from functools import partial

import pandas as pd
import streamlit as st

from verbalize.common.errors import format_names
from verbalize.common.markdown import escape_markdown
from verbalize.data.labels import count_classes
from verbalize.ui import charts, dialogs, downloads, session
from verbalize.ui.chart_downloads import render_chart
from verbalize.ui.formatting import format_count, render_card_title
from verbalize.workspace.article_files import FileData, remove_file, restore_file, summarize_removal
from verbalize.workspace.project import Project
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.records import StoredFile

# A removed file is erased from disk at once, so only this process's memory can undo the removal.
_removed_files: dict[Project, list[FileData]] = {}


def render_file_list(state: ProjectState) -> None:
    for file, articles in state.contents.articles.items():
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            columns = f"text from {', '.join(file.text_columns)}"
            render_card_title(file.name, [f"{format_count(len(articles), 'row')}, {file.role}", columns])
            dialogs.render_confirm_button("Remove", f"remove-{file.id}", partial(_build_confirmation, state, file))
    for data in _removed_files.get(state.project, ()):
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.caption(f"{escape_markdown(data.file.name)} was removed.", width="stretch")
            restore = session.make_callback(_restore_file, state.project, data)
            st.button("Undo the removal", key=f"restore-{data.file.id}", icon=":material/undo:", on_click=restore)


def render_corpus_summary(state: ProjectState) -> None:
    """Show the rows that are set aside, the labels in each class, and the articles' lengths."""
    config, corpus = state.config, state.corpus
    if corpus.rejected_rows:
        rejected_rows = pd.DataFrame(corpus.rejected_rows)
        with st.expander(f"{len(rejected_rows):,} rows are set aside", icon=":material/warning:"):
            st.dataframe(rejected_rows.head(1000), hide_index=True)
            downloads.render_table_button("Download the list", rejected_rows, "set-aside.csv")

    left, right = st.columns(2, gap="large")
    sets = {"Labelled": corpus.labelled, "Test": corpus.test}
    if counts := {title: count_classes(examples.labels) for title, examples in sets.items() if examples}:
        class_indices = range(len(config.classes))
        left.dataframe(
            {"Class": config.names} | {title: [counts[title][index] for index in class_indices] for title in counts}
        )
        if corpus.labelled and (
            names := [config.names[index] for index in class_indices if not counts["Labelled"][index]]
        ):
            listed_names = escape_markdown(format_names(names))
            left.caption(f"No labelled article for {listed_names}. Such a class relies on its words alone.")
    if articles := [*corpus.labelled.articles[:2000], *corpus.unlabelled_sample]:
        word_counts = [article["text"].count(" ") + 1 for article in articles]
        with right:
            render_chart(charts.plot_lengths(word_counts), "article-lengths")
        if long_count := sum(count > config.max_word_count for count in word_counts):
            right.caption(
                f"{long_count / len(articles):.0%} run past the {config.max_word_count:,} or so words that are read. "
                "See Label words, Model."
            )


def _build_confirmation(state: ProjectState, file: StoredFile) -> dialogs.Confirmation:
    summary = summarize_removal(state, file)
    paragraphs = [
        f"This removes {format_count(len(state.contents.articles[file]), 'article')}, with "
        f"{format_count(summary.file_label_count, 'label')} from the file and "
        f"{format_count(summary.annotation_count, 'label')} given in the app.",
        f"The classes that it added have no other labels, and go too: {format_names(summary.class_names)}."
        if summary.class_names
        else "",
        "Its text is erased from the project; runs and studies keep their own copy until you delete them. You can undo "
        "this until the app is stopped. After that, adding the file again brings back the labels given in the app.",
    ]
    remove = partial(_remove_file, state.project, file)
    return dialogs.Confirmation(f"Remove “{file.name}”?", paragraphs, "Remove from the project", remove)


def _remove_file(project: Project, file: StoredFile) -> None:
    _removed_files.setdefault(project, []).append(remove_file(project, file))


def _restore_file(project: Project, data: FileData) -> None:
    if data in _removed_files[project]:
        restore_file(project, data)
        _removed_files[project].remove(data)
