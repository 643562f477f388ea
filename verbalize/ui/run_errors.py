"""A run's confusion matrix and misclassified articles, each of which can be explained and fixed."""

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.data.corpus import get_article_key
from verbalize.data.labels import describe_label, get_class_indices
from verbalize.evaluation.report import Report
from verbalize.services.codebook import ENTITY, TEXT
from verbalize.services.explanation import find_highlights
from verbalize.ui import article_inspector, charts, downloads, session
from verbalize.ui.article_list import ArticleCard, render_paged_cards
from verbalize.ui.chart_downloads import render_chart
from verbalize.workspace.runs import Run

_MAX_CLASSES_BESIDE_LIST = 8


def render_errors(run: Run, report: Report) -> None:
    is_small = len(report.classes) <= _MAX_CLASSES_BESIDE_LIST or report.is_multi_label
    chart_area, list_area = st.columns([2, 3], gap="medium") if is_small else (st.container(), st.container())
    with chart_area:
        chart = (charts.plot_class_errors if report.is_multi_label else charts.plot_confusion_matrix)(report)
        key = f"matrix-{run.job.number}-{run.test_digest}"
        event = render_chart(chart, f"run-{run.job.number}-errors", on_select="rerun", key=key)
        st.caption(f"Click a {'bar' if report.is_multi_label else 'cell'} to see its articles alone.")
        table, name = report.get_prediction_table(), f"run-{run.job.number}-answers.csv"
        downloads.render_table_button("Download all the answers", table, name)
    title, is_selected = "Misclassified articles", ~report.is_correct
    if (cells := event["selection"].get("cell")) and report.is_multi_label:
        name, error = cells[0]["name"], cells[0]["error"]
        title, is_selected = (
            f"{name}, {error.lower()}",
            charts.find_class_errors(report)[error][:, report.classes.index(name)],
        )
    elif cells:
        label, predicted = cells[0]["label"], cells[0]["predicted"]
        title = f"{label}, predicted as {predicted}"
        is_selected = ((table["label"] == label) & (table["predicted"] == predicted)).to_numpy()
    rows = sorted(is_selected.nonzero()[0].tolist(), key=lambda row: -report.confidence[row])
    with list_area:
        st.subheader(f"{escape_markdown(title)}: {len(rows):,}", anchor=False)
        _render_articles(run, report, rows)


def _render_articles(run: Run, report: Report, rows: list[int]) -> None:
    state, manifest, corpus = session.get_project_state(), run.manifest, run.corpus
    # A report keeps only the start of a long text, and no other column.
    articles = [*state.corpus.test.articles, *corpus.test.articles, *corpus.labelled.articles]
    articles_by_key = dict(zip(map(get_article_key, articles), articles, strict=True))

    def build_card(row: int) -> ArticleCard:
        article = articles_by_key.get(report.keys[row]) or {TEXT: report.texts[row], ENTITY: report.entities[row]}
        predicted = report.predicted_labels[row]
        caption = (
            f"Labelled {describe_label(report.true_labels[row], report.classes)} · "
            f"predicted {describe_label(predicted, report.classes)} ({report.confidence[row]:.0%} sure)"
        )
        return ArticleCard(
            article, find_highlights(manifest, article), next(iter(get_class_indices(predicted)), None), caption
        )

    render_paged_cards("errors", rows, build_card, report.classes, article_inspector.open_dialog)
    article_inspector.render_open_dialog(state, run)
