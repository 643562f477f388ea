"""Classifying a typed text or an uploaded file."""

import hashlib

import pandas as pd
import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.data.columns import extract_articles, match_columns
from verbalize.data.labels import describe_label
from verbalize.data.normalization import normalize_text
from verbalize.services import prediction
from verbalize.services.codebook import ENTITY, TEXT
from verbalize.ui import charts, file_form, session
from verbalize.ui.article_inspector import render_run_explanation
from verbalize.ui.formatting import format_count
from verbalize.workspace.requests import PREDICTIONS, PredictionRequest
from verbalize.workspace.runs import Run
from verbalize.workspace.scheduling import launch_job

_MAX_CHARTED_CLASSES = 8


def render_text_form(run: Run) -> None:
    manifest = run.manifest
    with st.form("text-form", border=False):
        article = {TEXT: normalize_text(st.text_area("A text to classify", height=120))}
        for name in manifest.fields:
            article[name] = normalize_text(st.text_input(escape_markdown(name.capitalize()), key=f"field-{name}"))
        st.form_submit_button("Classify", type="primary")
    if not article[TEXT]:
        return
    with st.spinner("Classifying…"):
        predictions = prediction.predict_articles(run.classifier_directory, [article])
    label = predictions.labels.item(0)
    badge = " :orange-badge[Not sure]" if predictions.is_abstained[0] else ""
    left, right = st.columns(2, gap="large")
    with left, st.container(key="answer"):
        name = escape_markdown(describe_label(label, manifest.classes))
        confidence = f"{predictions.confidence[0]:.0%}"
        st.subheader(f"{name}{badge}" if manifest.multi_label else f"{name} ({confidence}){badge}", anchor=False)
        if manifest.multi_label:
            st.caption(f"The chance that no class is missing or wrong is {confidence}.")
        if predictions.is_truncated[0]:
            st.caption("The text was too long to be read to its end.")
        probabilities = pd.DataFrame({"name": manifest.classes, "value": predictions.probabilities[0]})
        st.altair_chart(charts.plot_bars(probabilities.nlargest(_MAX_CHARTED_CLASSES, "value"), "Probability"))
    with right, st.spinner("Working out why…"):
        render_run_explanation(run, article, label, "typed")


def render_file_form(run: Run) -> None:
    manifest = run.manifest
    note = "For a larger file, use verbalize predict."
    upload = file_form.render_article_uploader("A file of articles", "prediction-file", note, accepts_several=False)
    if upload is None:
        return
    upload = upload.pack_files()
    table, read_options = file_form.render_preview(upload, manifest.text_columns, keep_all_rows=True)
    text_columns = file_form.render_prediction_columns(table, manifest.text_columns, upload.key).text
    columns = match_columns(table, (), text=text_columns, with_entity=ENTITY in manifest.fields)
    extract_articles(table.head(1), columns, manifest.fields)  # Raises if a template's column is missing.
    distillation = run.find_distillation()
    is_compact = bool(distillation and distillation.job.is_done()) and st.toggle(
        "Use the compact classifier", key=f"compact-{run.job.number}"
    )
    file_name, data = upload.files[0]
    request = PredictionRequest(
        run_number=run.job.number,
        distillation_number=distillation.job.number if distillation and is_compact else None,
        file_name=file_name,
        file_digest=hashlib.sha256(data).hexdigest(),
        read_options=read_options,
        text_columns=text_columns,
    )
    st.button(
        f"Classify {format_count(len(table.frame), 'row')} with run {run.job.number}",
        type="primary",
        on_click=session.make_callback(launch_job, run.project, PREDICTIONS, request, source=data),
    )
