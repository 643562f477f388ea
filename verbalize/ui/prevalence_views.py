"""The figures of the Prevalence page: what they rest on, their chart and their table."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from verbalize.common.errors import format_names
from verbalize.common.markdown import escape_markdown
from verbalize.evaluation.prevalence import Method
from verbalize.services.prevalence import NO_DATE, list_caveats
from verbalize.ui import file_review, prevalence_charts
from verbalize.ui.chart_downloads import Chart, render_chart
from verbalize.ui.formatting import format_count, render_percent_table
from verbalize.ui.prevalence_controls import Breakdown
from verbalize.workspace.predicted_files import PredictedFile
from verbalize.workspace.prevalence import Selection, get_title
from verbalize.workspace.project_state import ProjectState

_MAX_CHARTED_GROUPS = 30
_COLUMN_TITLES = {
    "group": "Group",
    "class": "Class",
    "prevalence": "Share",
    "ci_lower": "At least",
    "ci_upper": "At most",
    "predicted_share": "Plain count",
    "row_count": "Articles",
    "labelled_count": "Audit labels",
    "method": "Method",
}
PERCENT_COLUMNS = ("Share", "At least", "At most", "Plain count")


@dataclass(frozen=True)
class Estimates:
    table: pd.DataFrame
    breakdown: Breakdown
    classes: list[str]
    """Those to chart."""

    @property
    def title(self) -> str:
        kind = "Plain counts" if (self.table["method"] == Method.COUNTED).all() else "Class shares"
        return f"{kind} by {self.breakdown.title}" if self.breakdown.title else kind

    @property
    def chart_note(self) -> str:
        """What the chart leaves out."""
        sizes = self._group_sizes
        if self.breakdown.periods:
            return f"Not in the chart, for lack of a date: {sizes[NO_DATE]:,} articles." if NO_DATE in sizes else ""
        is_cut = len(sizes) > _MAX_CHARTED_GROUPS
        return f"The chart has the {_MAX_CHARTED_GROUPS} largest of {len(sizes):,} groups." if is_cut else ""

    def plot_chart(self) -> Chart:
        if self.breakdown.periods:
            return prevalence_charts.plot_periods(self.table, self.classes, self.breakdown.periods)
        if not self.breakdown.title:
            return prevalence_charts.plot_overall(self.table, self.classes)
        is_charted = self.table["group"].isin(self._group_sizes.nlargest(_MAX_CHARTED_GROUPS).index)
        return prevalence_charts.plot_groups(self.table[is_charted], self.classes)

    def format_table(self) -> pd.DataFrame:
        """Return the table with the analyst's headings, and without the columns that would say nothing."""
        table = self.table[list(_COLUMN_TITLES)]
        if (table["method"] == Method.COUNTED).all():
            table = table.drop(columns=["prevalence", "ci_lower", "ci_upper", "labelled_count", "method"])
        return table.drop(columns=[] if self.breakdown.title else ["group"]).rename(columns=_COLUMN_TITLES)

    @property
    def _group_sizes(self) -> pd.Series:
        return self.table.groupby("group", sort=False)["row_count"].first()


def list_notes(selection: Selection, table: pd.DataFrame) -> list[str]:
    notes = list_caveats(table)
    unaudited = [
        get_title(file.source) for file in selection.files if not file.audit_count and file.known_count < len(file.rows)
    ]
    if notes and unaudited and selection.population.is_sampled.any():
        notes.append(f"No audit label yet: {format_names(unaudited)}.")
    if names := selection.list_repeated_files():
        notes.append(f"Counted twice, as a classified file and as a file of the project: {format_names(names)}.")
    return notes + [
        f"{get_title(file.source)}: its run learned from {file.leaked_count:,} of the audit articles, so those correct "
        "nothing. Check more of the sample."
        for file in selection.files
        if file.leaked_count
    ]


def render_sample_summary(selection: Selection, table: pd.DataFrame) -> None:
    population = selection.population
    summary = f"**{format_count(len(population), 'article')}**"
    if audit_count := int(population.is_sampled.sum()):
        summary += f", of which {audit_count:,} are a checked random sample: the audit sample"
    st.markdown(
        f"{summary}.",
        help="A classifier's errors bias a plain count. The audit sample measures that bias, and it is subtracted. "
        "An interval contains the true share 95 times in 100.",
    )
    if notes := list_notes(selection, table):
        st.warning("\n\n".join(map(escape_markdown, notes)), icon=":material/info:")
        _render_review_link(selection)


def _render_review_link(selection: Selection) -> None:
    """Lead to the sample of the file that has the fewest audit labels."""
    if files := [file for file in selection.files if file.known_count + file.audit_count < len(file.rows)]:
        source = min(files, key=lambda file: file.audit_count).source
        label = f"Check a random sample of {escape_markdown(get_title(source))}"
        if st.button(label, type="tertiary", icon=":material/arrow_forward:"):
            file_review.open_audit(source if isinstance(source, PredictedFile) else None)


def render_estimates(state: ProjectState, estimates: Estimates) -> None:
    st.subheader(escape_markdown(estimates.title), anchor=False)
    table = estimates.format_table()
    with st.container():
        render_chart(estimates.plot_chart(), f"{state.name}-{estimates.title}".lower(), table)
        if estimates.chart_note:
            st.caption(estimates.chart_note)
    with st.expander("The figures for every class"):
        percent_columns = [name for name in PERCENT_COLUMNS if name in table]
        render_percent_table(table, percent_columns, hide_index=True, placeholder="")
