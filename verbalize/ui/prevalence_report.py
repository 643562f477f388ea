"""The report: one HTML page with no script and no outside resource, for a reader who does not have the app."""

import base64
from datetime import date
from functools import partial
from typing import Any

import jinja2
import pandas as pd
import streamlit as st

from verbalize.data.cells import format_cell
from verbalize.evaluation.prevalence import compute_audit_accuracy, compute_audit_metrics, estimate_prevalence
from verbalize.services.codebook_files import export_codebook
from verbalize.services.prediction import format_accuracy
from verbalize.ui.chart_downloads import export_svg
from verbalize.ui.downloads import sanitize_file_name
from verbalize.ui.prevalence_controls import Breakdown
from verbalize.ui.prevalence_views import PERCENT_COLUMNS, Estimates, list_notes
from verbalize.workspace import annotators
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.prevalence import ClassifiedFile, Selection, get_title

_MAX_TABLE_ROWS = 300


def render_report_button(selection: Selection, estimates: Estimates) -> None:
    st.download_button(
        "Download the report",
        partial(build_report, selection, estimates),
        sanitize_file_name(f"{selection.state.name}-report.html"),
        on_click="ignore",
        type="primary",
        icon=":material/description:",
        help="One web page with these figures, the method, the sample sizes and the codebook. It has no article.",
    )


def build_report(selection: Selection, estimates: Estimates) -> str:
    """Return the overall figures and, if `estimates` is a breakdown, those too."""
    population, state = selection.population, selection.state
    breakdown = Breakdown.from_row_count(len(population))
    table = estimate_prevalence(population, breakdown.groups)
    classes = table.sort_values("prevalence", ascending=False, kind="stable")["class"].tolist()
    sections = [Estimates(table, breakdown, classes), *[estimates] * bool(estimates.breakdown.title)]
    audit_count = int(population.is_sampled.sum())
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("verbalize.ui", "frontend"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return environment.get_template("report.html").render(
        name=state.name,
        today=date.today(),
        row_count=len(population),
        audit_count=audit_count,
        is_multi_label=state.config.multi_label,
        sections=[_describe_section(selection, section) for section in sections],
        files=pd.DataFrame([_describe_file(selection, file) for file in selection.files]),
        accuracy=compute_audit_accuracy(population) if audit_count else None,
        metrics=_format_metrics(compute_audit_metrics(population)) if audit_count else None,
        agreements=_list_agreements(selection),
        codebook=_format_codebook(selection),
    )


def _describe_section(selection: Selection, estimates: Estimates) -> dict[str, Any]:
    table = estimates.format_table()
    table = table[table["Class"].isin(estimates.classes)]
    if not estimates.breakdown.title:  # The same on every row, and given under Sample sizes.
        table = table.drop(columns=["Articles", "Audit labels", "Method"], errors="ignore")
    return {
        "title": estimates.title,
        "image": base64.b64encode(export_svg(estimates.plot_chart()).encode()).decode(),
        "notes": list(filter(None, [*list_notes(selection, estimates.table), estimates.chart_note])),
        "table": _format_percentages(table, PERCENT_COLUMNS) if len(table) <= _MAX_TABLE_ROWS else None,
    }


def _describe_file(selection: Selection, file: ClassifiedFile) -> dict[str, object]:
    if isinstance(file.source, PredictedFile):
        manifest = file.source.manifest
        recipe, model, label_count = manifest.recipe, manifest.model, manifest.labelled_rows
        classifier, accuracy = f"Run {file.source.request.run_number}", format_accuracy(manifest)
    else:
        recipe, model, label_count = "quick", selection.state.config.model, len(selection.state.corpus.labelled)
        classifier, accuracy = "The current words and labels", ""
    return {
        "File": get_title(file.source),
        "Articles": len(file.rows),
        "Audit labels": file.audit_count,
        "Counted by their own label": file.known_count,
        "Classifier": f"{classifier}: recipe {recipe}, on {model}, with {label_count:,} training labels. {accuracy}",
    }


def _format_codebook(selection: Selection) -> pd.DataFrame:
    codebook = export_codebook(selection.state.config).map(format_cell)
    return codebook.loc[:, (codebook != "").any()].rename(columns=lambda name: name.replace("_", " ").capitalize())


def _format_metrics(metrics: pd.DataFrame) -> pd.DataFrame:
    titles = {"class": "Class", "precision": "Precision", "recall": "Recall", "labelled_count": "Audit labels"}
    return _format_percentages(metrics.rename(columns=titles), ("Precision", "Recall"))


def _format_percentages(table: pd.DataFrame, columns: tuple[str, ...]) -> pd.DataFrame:
    return table.assign(
        **{name: table[name].map("{:.1%}".format, na_action="ignore").fillna("–") for name in columns if name in table}
    )


def _list_agreements(selection: Selection) -> list[dict[str, Any]]:
    """Return one entry for each audit sample that has second opinions."""
    state = selection.state
    states = {
        source.title if isinstance(source, PredictedFile) else "The project's articles": (
            source.load_state(state) if isinstance(source, PredictedFile) else state
        )
        for source in (file.source for file in selection.files)
    }
    return [
        {"title": title, "summary": annotators.describe_agreement(scoped), "table": annotators.get_class_table(scoped)}
        for title, scoped in states.items()
        if annotators.list_pairs(scoped)
    ]
