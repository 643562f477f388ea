"""The choices of the Prevalence page: which files to count, how to group their rows, and which classes to chart."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.data.annotations import MIN_AUDIT_ROWS
from verbalize.data.dates import PERIODS, AmbiguousDateError, DateOrder, Period, WrittenDate
from verbalize.services.prevalence import ALL, group_by_period, group_by_value, list_spanned_periods
from verbalize.ui import job_cards, session
from verbalize.ui.formatting import format_count
from verbalize.ui.model_loading import load_live_model
from verbalize.workspace import prevalence
from verbalize.workspace.article_predictions import start_classification
from verbalize.workspace.prevalence import Selection
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.records import StoredFile
from verbalize.workspace.requests import CLASSIFICATIONS, ENCODINGS

_MAX_DEFAULT_PERIODS = 40
_MAX_CHARTED_CLASSES, _MAX_CLASSES_WITHOUT_SELECTOR, _DEFAULT_CLASS_COUNT = 24, 9, 6


@dataclass(frozen=True)
class Breakdown:
    groups: pd.Categorical
    title: str = ""
    """What the groups are, such as a column's name or "month". Empty for a single group of all rows."""
    periods: list[str] = field(default_factory=list)
    """Over time, every period from the first to the last."""

    @classmethod
    def from_row_count(cls, row_count: int) -> Breakdown:
        return cls(pd.Categorical.from_codes(np.zeros(row_count, int), [ALL]))


def render_source_selector(state: ProjectState) -> Selection:
    """Return the selected files. The page ends here unless all their rows have a prediction."""
    if not (sources := prevalence.list_sources(state)):
        session.stop_with_link("There are no articles to count yet.", "pages/articles.py", "Add articles")
    by_title = prevalence.index_by_title(sources)
    defaults = prevalence.select_default_sources(sources)
    default_titles = [title for title, source in by_title.items() if source in defaults]
    titles = st.multiselect("Files to count", by_title, default_titles, select_all=False)
    if not (chosen := [source for title, source in by_title.items() if title in titles]):
        st.stop()
    with st.container():
        needs_model = state.has_articles and any(isinstance(source, StoredFile) for source in chosen)
        live_model = load_live_model(state) if needs_model else None
        with st.spinner("Counting…"):
            selection = prevalence.load_selection(state, chosen, live_model)
    if selection.unread_count:
        _render_reading_prompt(state, selection.unread_count)
    if selection.unread_count or not len(selection.population):
        st.stop()
    return selection


def render_breakdown_selector(selection: Selection) -> Breakdown:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        views = ["Overall", "By a column", "Over time", *["By file"] * (len(selection.files) > 1)]
        view = st.segmented_control("Show", views, default=views[0], required=True, label_visibility="collapsed")
        if view == "By file":
            return Breakdown(group_by_value(selection.read_file_names()), "file")
        if view == "Overall":
            return Breakdown.from_row_count(len(selection.population))
        columns = selection.list_date_columns() if view == "Over time" else selection.list_columns()
        if not columns:
            st.info(f"These files have no column {'of dates' if view == 'Over time' else 'besides the text'}.")
            st.stop()
        column = st.selectbox("Date column" if view == "Over time" else "Column", columns, width=190)
        if view == "By a column":
            return Breakdown(group_by_value(selection.read_column(column)), column)
        dates = _read_dates(selection, column)
        periods = _list_periods(dates)
        default_index = periods.index(_select_default_period(dates, periods, selection.population.is_sampled.sum()))
        period = st.selectbox("Period", periods, default_index, format_func=str.capitalize, width=120)
    return Breakdown(group_by_period(dates, period), period, list_spanned_periods(dates, period))


def render_class_selector(table: pd.DataFrame, breakdown: Breakdown) -> list[str]:
    """Return the classes to chart: all of them overall, and otherwise by default the most common."""
    totals = (table["prevalence"] * table["row_count"]).groupby(table["class"], sort=False).sum()
    names = totals.sort_values(ascending=False, kind="stable").index.tolist()
    if not breakdown.title or len(names) <= _MAX_CLASSES_WITHOUT_SELECTOR:
        return names
    defaults = names[:_DEFAULT_CLASS_COUNT]
    return (
        st.multiselect(
            "Classes in the chart", totals.index, defaults, key="chart-classes", max_selections=_MAX_CHARTED_CLASSES
        )
        or defaults
    )


def _render_reading_prompt(state: ProjectState, unread_count: int) -> None:
    jobs = state.project.list_jobs(CLASSIFICATIONS)
    if not jobs or job_cards.render_unless_done(jobs[0]):
        st.info(f"The figures need every article to be read. Still unread: {format_count(unread_count, 'article')}.")
        if not any(job.get_status().is_active for job in state.project.list_jobs(ENCODINGS)):
            start = session.make_callback(start_classification, state)
            st.button("Read and classify the rest", type="primary", on_click=start)


def _read_dates(selection: Selection, column: str) -> list[WrittenDate | None]:
    """If the day and the month cannot be told apart, the page ends here until the analyst answers."""
    try:
        return selection.read_dates(column, None)
    except AmbiguousDateError as error:
        orders: dict[DateOrder, str] = {"day-first": "The day", "month-first": "The month"}
        question = f"In “{escape_markdown(error.example)}”, which comes first?"
        order = st.segmented_control(question, orders, format_func=orders.__getitem__, key=f"order-{column}-{question}")
    if order is None:
        st.stop()
    return selection.read_dates(column, order)


def _list_periods(dates: list[WrittenDate | None]) -> tuple[Period, ...]:
    """Return the periods that most of the dates are precise enough for."""
    precisions = Counter(written.precision for written in dates if written)
    return PERIODS[PERIODS.index(max(precisions, key=precisions.__getitem__, default="year")) :]


def _select_default_period(dates: list[WrittenDate | None], periods: tuple[Period, ...], audit_count: int) -> Period:
    """Return the shortest period that gives a readable chart, with enough audit labels for each point."""
    distinct_dates = set(filter(None, dates))
    counts = {period: len({written.get_period_start(period) for written in distinct_dates}) for period in periods}
    max_count = min(_MAX_DEFAULT_PERIODS, audit_count // MIN_AUDIT_ROWS if audit_count else _MAX_DEFAULT_PERIODS)
    candidates = [period for period in periods if counts[period] > 1] or [periods[0]]
    return next((period for period in candidates if counts[period] <= max_count), candidates[-1])
