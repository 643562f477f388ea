"""Selecting the run that Results and Predict show."""

from functools import partial

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.ui import job_cards, session
from verbalize.ui.run_comparison import render_promotion_button
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.requests import RUNS
from verbalize.workspace.runs import Run

_SELECTION_KEY = "run_number"


def render_run_selector(state: ProjectState, *, prefers_production: bool = False) -> Run:
    """Return the selected run, which changes only when the analyst changes it. With no run, the page ends here.

    The default is the newest run. With `prefers_production` it is the production run, if there is one.
    """
    runs = {run.job.number: run for run in Run.list_finished(state.project)}
    if not runs:
        if active_jobs := [job for job in state.project.list_jobs(RUNS) if job.get_status().is_active]:
            job_cards.render_unless_done(active_jobs[-1])
            st.stop()
        session.stop_with_link("Nothing has been trained yet.", "pages/train.py", "Train a classifier")
    production = Run.find_production(state.project)
    default, key, link_label = runs[max(runs)], _SELECTION_KEY, "Show the newest"
    if production and prefers_production:
        # A key for each promotion, so that neither Results nor an earlier choice overrides the production run.
        key = f"{_SELECTION_KEY}-{production.details.promotion_times[-1]}"
        default, link_label = production, "Use the one in production"
    select = partial(select_run, key=key)
    run = runs.get(st.session_state.get(key, 0), default)
    select(run.job.number)
    titles = {number: run.title for number, run in runs.items()}
    with st.container(horizontal=True, vertical_alignment="center"):
        binding = session.bind_widget("run-selector", run.job.number, select)
        st.selectbox("Run", titles, format_func=titles.__getitem__, width=340, label_visibility="collapsed", **binding)
        if run == production:
            st.badge("In production", icon=":material/verified:", color="green")
        else:
            render_promotion_button(state, run)
        if run != default:
            label = f"{link_label}, {escape_markdown(default.title)}"
            st.button(
                label, on_click=select, args=(default.job.number,), type="tertiary", icon=":material/arrow_forward:"
            )
    with st.container():
        if changes := " and ".join(run.list_changes(state)):
            if run == production:
                st.caption(f"The {changes} have changed since this run. It gives the same answers as before.")
            else:
                st.warning(
                    f"This run is stale: the {changes} have changed since. Train again to include that.",
                    icon=":material/history:",
                )
    return run


def select_run(number: int | None, key: str = _SELECTION_KEY) -> None:
    """None selects whichever run is the default when a page next shows one."""
    st.session_state[key] = number
