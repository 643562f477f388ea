import streamlit as st

from verbalize.services.prevalence import estimate_prevalence
from verbalize.ui import prevalence_controls, prevalence_report, prevalence_views, session

state = session.get_project_state()
selection = prevalence_controls.render_source_selector(state)
breakdown = prevalence_controls.render_breakdown_selector(selection)
table = estimate_prevalence(selection.population, breakdown.groups)
with st.container():
    prevalence_views.render_sample_summary(selection, table)
classes = prevalence_controls.render_class_selector(table, breakdown)
estimates = prevalence_views.Estimates(table, breakdown, classes)
prevalence_views.render_estimates(state, estimates)
prevalence_report.render_report_button(selection, estimates)
