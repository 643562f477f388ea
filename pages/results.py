from functools import partial

import streamlit as st

from verbalize.ui import class_metrics, run_errors, run_views, session
from verbalize.ui.run_comparison import render_comparison
from verbalize.ui.run_selector import render_run_selector
from verbalize.ui.tabs import render_tabs

TABS = {
    "Accuracy": run_views.render_accuracy,
    "What each step added": run_views.render_steps,
    "Classes": class_metrics.render_class_metrics,
    "Groups": class_metrics.render_group_metrics,
    "Errors": run_errors.render_errors,
    "Not sure": run_views.render_threshold,
}

state = session.get_project_state()
run = render_run_selector(state)
with st.container():
    run_views.render_rescoring_button(state)
if (report := run.latest_report) is None and run.request.is_imported:
    class_metrics.render_recorded_metrics(run)
    session.stop_with_link("To measure it on your own articles, add a test file.", "pages/articles.py", "Add articles")
if report is None:
    session.stop_with_link(
        "This run has no accuracy, since it had no fair labels to be measured on. Check 20 or more articles first.",
        "pages/review.py",
        "Check a random sample",
    )

run_views.render_summary(run, report)
tabs = {
    title: partial(render, run, report) for title, render in TABS.items() if title != "Groups" or report.class_groups
}
render_tabs("results-tab", tabs | {"Compare runs": partial(render_comparison, state, run)})
