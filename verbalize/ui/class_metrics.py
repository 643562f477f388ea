"""A run's metrics by class and by group, and a multi-label run's thresholds."""

import pandas as pd
import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.evaluation.report import Report
from verbalize.services.evaluation import get_class_table
from verbalize.services.prediction import format_accuracy
from verbalize.ui import session
from verbalize.ui.formatting import render_percent_table
from verbalize.workspace.runs import Run

_METRIC_COLUMNS = ("precision", "recall", "f1")


def render_class_metrics(run: Run, report: Report) -> None:
    st.caption(
        "Precision: of the articles given a class, how many belong there. Recall: of those that belong, "
        "how many were found. F1 combines both. Support is the number of scored articles."
    )
    table = get_class_table(report).rename_axis("class")
    if report.class_thresholds:
        _render_threshold_editor(run, report, table)
    else:
        render_percent_table(table, _METRIC_COLUMNS, placeholder="not measured", height="content")
    if report.overall_accuracy:
        render_percent_table(report.get_average_metrics().rename_axis("average"), _METRIC_COLUMNS)


def render_group_metrics(run: Run, report: Report) -> None:
    if not (groups := report.merge_groups()):
        return
    st.caption(
        "An answer counts as right here if it is in the right group, even with the wrong class. "
        "A class that has no group stands for itself."
    )
    if (score := groups.overall_score) and (class_score := report.overall_score):
        lower, upper = score.interval
        st.write(
            f"**{score.name} by group: {score.value:.1%}** (95% interval {lower:.1%} to {upper:.1%}), "
            f"against {class_score.value:.1%} by class."
        )
    table = get_class_table(groups).rename_axis("group")
    render_percent_table(table, _METRIC_COLUMNS, placeholder="not measured", height="content")


def _render_threshold_editor(run: Run, report: Report, table: pd.DataFrame) -> None:
    manifest = run.manifest
    key = session.make_revision_key("thresholds", run.job.number, hash(report.class_thresholds))

    def save_thresholds() -> None:
        edits = st.session_state[key]["edited_rows"]
        run.set_class_thresholds({row: cells["threshold"] for row, cells in edits.items() if cells["threshold"]})

    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            "A class is given once its probability reaches its **threshold**. Double-click one to change it: "
            "lower finds more of the class, and higher makes fewer false finds.",
            width="stretch",
        )
        reset = session.make_callback(run.set_class_thresholds, dict(enumerate(manifest.trained_class_thresholds)))
        st.button("Reset the thresholds", on_click=reset, disabled=not manifest.trained_class_thresholds)
    threshold_column = st.column_config.NumberColumn(min_value=0.01, max_value=1.0, step=0.01, format="%.2f")
    st.data_editor(
        table.assign(**{name: 100 * table[name] for name in _METRIC_COLUMNS}),
        column_config=dict.fromkeys(_METRIC_COLUMNS, st.column_config.NumberColumn(format="%.1f%%"))
        | {"threshold": threshold_column, "_index": st.column_config.TextColumn(width="medium")},
        disabled=["_index", *table.columns.drop("threshold")],
        key=key,
        on_change=session.make_callback(save_thresholds),
        placeholder="–",
        height="content",
    )


def render_recorded_metrics(run: Run) -> None:
    """Show what an imported classifier's file says of its accuracy."""
    manifest = run.manifest
    st.write(f"**Before it was downloaded:** {escape_markdown(format_accuracy(manifest))}")
    if manifest.class_metrics:
        table = pd.DataFrame(list(manifest.class_metrics.values()), index=list(manifest.class_metrics))
        render_percent_table(table.rename_axis("class"), _METRIC_COLUMNS, height="content")
