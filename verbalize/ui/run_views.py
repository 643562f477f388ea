"""The tabs of a run's results."""

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.evaluation.metrics import compute_score
from verbalize.evaluation.report import FINAL, STEP_DESCRIPTIONS, Report
from verbalize.evaluation.summary import summarize_report
from verbalize.evaluation.thresholds import compute_precision_curve, select_threshold
from verbalize.ui import charts, session
from verbalize.ui.chart_downloads import render_chart
from verbalize.ui.formatting import format_count
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import EVALUATIONS
from verbalize.workspace.runs import Run, list_runs_to_rescore, start_rescoring

_DEFAULT_TARGET_PRECISION = 0.9


def render_rescoring_button(state: ProjectState) -> None:
    """Offer to score runs on the project's current test rows, if some were scored on others."""
    is_scoring = any(job.get_status().is_active for job in state.project.list_jobs(EVALUATIONS))
    if list_runs_to_rescore(state) and not is_scoring:
        source = "test" if state.uploaded.test else "checked"
        label = f"Measure the runs on the {len(state.corpus.test):,} {source} articles"
        st.button(label, on_click=session.make_callback(start_rescoring, state), icon=":material/fact_check:")


def render_summary(run: Run, report: Report) -> None:
    summary = summarize_report(report)
    caveat = describe_tuning(run, report, session.get_project_state())
    with st.container(border=True, key="summary"):
        st.header(summary.headline, anchor=False)
        st.write(
            escape_markdown(f"{summary.uncertainty} {caveat} {summary.unmeasured_classes} {summary.sample_size_advice}")
        )
        st.write(f"{escape_markdown(summary.weakest_class)} **{escape_markdown(summary.next_step)}**")


def describe_tuning(run: Run, report: Report, state: ProjectState) -> str:
    """Say how the analyst's edits may have inflated the score. Empty if the scored rows played no part in them."""
    sentences = []
    source_keys = {key for definition in run.request.config.classes for key in definition.source_keys}
    unused_rows = [row for row, key in enumerate(report.keys) if key not in source_keys]
    if used_count := len(report.keys) - len(unused_rows):
        sentences.append(f"You took words or rules from {used_count:,} of these articles, which flatters the score.")
        if unused_rows:
            true_labels, predicted_labels = (
                [column[row] for row in unused_rows] for column in (report.true_labels, report.predicted_labels)
            )
            score = compute_score(true_labels, predicted_labels, report.fallback_index)
            sentences.append(f"On the other {score.row_count:,} it is {score.value:.0%}.")
    elif report.basis != "test" and run.is_curated:
        sentences.append("You have tuned the words against these articles, so expect a little less.")
    if run.manifest.trained_class_thresholds:
        sentences.append("You have adjusted the thresholds with these articles in view, which flatters the score.")
    scored_keys = set(report.keys)
    corrected_keys = {
        annotation.key
        for annotation in state.annotation_log
        if annotation.is_correction and annotation.key in scored_keys and annotation.created_at < run.job.created_at
    }
    if corrected_keys:
        sentences.append(
            f"You reviewed {format_count(len(corrected_keys), 'label')} among them with the model's answer in view, "
            "which can flatter it."
        )
    return " ".join(sentences)


def render_steps(run: Run, report: Report) -> None:
    if report.overall_accuracy is None or (steps := report.get_step_table()).empty:
        st.info("This run has no steps to show. They are measured for the quick and finetune recipes.")
        return
    st.write("From the templates' joint answer to the classifier that you download. Each step includes those above it.")
    left, right = st.columns([3, 2], gap="large")
    with left:
        render_chart(charts.plot_steps(report), f"run-{run.job.number}-steps", steps)
    row_count = len(report.true_labels)
    scale = "" if report.is_multi_label else f", so one article is {100 / row_count:.1f} points"
    left.caption(f"All on the same {row_count:,} articles{scale}. A change of a few articles may be chance.")
    for step in steps["step"]:
        right.caption(f"**{step}.** {STEP_DESCRIPTIONS[step]}")


def render_accuracy(run: Run, report: Report) -> None:
    if report.overall_accuracy is None:
        st.info("The scored articles cover too few classes for an overall accuracy. See Classes for those they cover.")
        return
    left, right = st.columns([2, 1], gap="large")
    with left:
        render_chart(charts.plot_accuracies(report), f"run-{run.job.number}-scores")
    if run.report and report is not run.report and run.report.overall_accuracy:
        left.caption(
            f"Above: on the project's current test articles. Below: as measured in training, on "
            f"{len(run.report.true_labels):,} other articles."
        )
        with left:
            render_chart(charts.plot_accuracies(run.report), f"run-{run.job.number}-scores-in-training")
    right.caption(
        "**Zero-shot** is your words with no learning at all. **Your words alone** also puts the classes on one "
        "scale. The **ensembles** combine the templates by vote, by mean probability, or by mean logit (the raw "
        f"score). The **{FINAL.lower()}** is the one that you download."
    )
    if report.is_multi_label:
        right.caption("Templates have no thresholds, so each gives an article as many classes as the final model does.")
    templates = run.request.config.templates
    right.text("\n".join(f"Template {number}: {template}" for number, template in enumerate(templates, 1)))


def render_threshold(run: Run, report: Report) -> None:
    st.write(
        "Doubtful answers can be marked “not sure”, for a person to look at. The fewer you keep, "
        "the more of them are right." + " An answer is right only if all its classes are." * report.is_multi_label
    )
    manifest, state = run.manifest, session.get_project_state()
    stored_target = manifest.target_precision or state.target_precision or _DEFAULT_TARGET_PRECISION
    percent = st.slider(
        "Target precision (%)",
        50,
        99,
        min(99, round(100 * stored_target)),
        key=f"target-{run.job.number}",
        persist_state="session",
    )
    choice = select_threshold(report, percent / 100)
    curve = compute_precision_curve(report)
    render_chart(charts.plot_precision_curve(curve, choice), f"run-{run.job.number}-precision", curve)
    (st.info if choice.threshold is None else st.write)(escape_markdown(choice.message))
    with st.container(horizontal=True):
        set_target = session.make_callback(run.set_target_precision, percent / 100)
        st.button("Use this threshold", type="primary", on_click=set_target, disabled=choice.threshold is None)
        has_target = any(value is not None for value in (manifest.threshold, state.target_precision))
        st.button(
            "Use no threshold", on_click=session.make_callback(run.set_target_precision, None), disabled=not has_target
        )
    if manifest.threshold is not None:
        st.success(
            f"This classifier marks answers under {manifest.threshold:.2f} as not sure, here and once downloaded."
        )
    if state.target_precision is not None:
        st.caption(f"Each new run gets its own threshold for a precision of {state.target_precision:.0%}.")
