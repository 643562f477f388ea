import streamlit as st

from verbalize.ui import new_project, project_list
from verbalize.workspace.project import Project

st.title("Verbalize", anchor=False)
st.write(
    "Name your classes, choose the words that describe them, add a few labelled articles, "
    "and take away a classifier. Your articles stay on this machine."
)

with st.container():
    if projects := Project.list_all():
        st.header("Your projects", anchor=False)
        project_list.render_projects(projects)
    project_list.render_deleted_projects()

left, right = st.columns([5, 2], gap="large")
with left:
    st.header("New project", anchor=False)
    new_project.render_creation_form()
with right:
    st.header("Try it first", anchor=False)
    new_project.render_example_button()
    with st.expander("Starter projects"):
        new_project.render_presets()
    with st.expander("Import a project or a classifier"):
        new_project.render_import_form()
    with st.expander("Disk use", on_change="rerun") as expander:
        if expander.open:
            project_list.render_storage()
new_project.reset_creation_id()
