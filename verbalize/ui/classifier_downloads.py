"""Downloading a run's full classifier, and making and downloading its compact one."""

import streamlit as st

from verbalize.common.limits import MIN_STUDENT_ROWS
from verbalize.common.markdown import escape_markdown
from verbalize.evaluation.metrics import Proportion
from verbalize.services import prediction
from verbalize.ui import downloads, job_cards, session
from verbalize.ui.formatting import format_size
from verbalize.ui.run_list import render_threshold_warning
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.runs import ClassifierJob, Run
from verbalize.workspace.storage import measure_disk_usage


def render_downloads(state: ProjectState, run: Run) -> None:
    name = f"{state.name}-run-{run.job.number}"
    if run.manifest.student:  # An imported compact classifier, which has no full one.
        with st.container(border=True):
            st.subheader("Compact classifier", anchor=False)
            _render_student(run, run, name)
    else:
        _render_both_classifiers(state, run, name)
    st.code("verbalize predict classifier.zip articles.csv --out classified.csv", "sh")
    st.code('from verbalize import Classifier\n\nClassifier.load("classifier.zip").predict(["An article."])')


def _render_both_classifiers(state: ProjectState, run: Run, name: str) -> None:
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("Full classifier", anchor=False)
        size = format_size(measure_disk_usage(run.classifier_directory))
        st.write(f"One zip of {size}, with its model card. It works offline.")
        st.caption(f"Accuracy: {escape_markdown(prediction.format_accuracy(run.manifest))}")
        render_threshold_warning(run)
        downloads.render_file_link("Download the classifier", run.classifier_directory, f"{name}.zip", primary=True)
    with right:
        st.subheader("Compact classifier", anchor=False)
        if (distillation := run.find_distillation()) is None:
            _render_distillation_button(state, run)
        elif job_cards.render_unless_done(distillation.job):
            _render_student(distillation, run, name)


def _render_distillation_button(state: ProjectState, run: Run) -> None:
    st.write("A small student learns the classifier's answers on your articles. It is made for millions of rows.")
    row_count = len(state.corpus.unlabelled) + (0 if run.request.is_imported else run.manifest.labelled_rows)
    start = session.make_callback(run.start_distillation, state)
    st.button("Make a compact classifier", on_click=start, disabled=row_count < MIN_STUDENT_ROWS)
    st.caption(f"It needs at least {MIN_STUDENT_ROWS} articles, and does best with thousands. You have {row_count:,}.")


def _render_student(distillation: ClassifierJob, run: Run, name: str) -> None:
    manifest = distillation.manifest
    student, accuracy = manifest.student, manifest.accuracy
    assert student is not None
    with st.container(horizontal=True):
        st.metric("Size", format_size(student.bytes))
        st.metric("Texts a second", f"{student.texts_per_second:,.0f}")
    if accuracy:
        st.write(f"Compact: {escape_markdown(prediction.format_accuracy(manifest))}")
        if student.teacher_micro_f1 is not None:
            st.write(f"Full, on the same articles: micro-F1 {student.teacher_micro_f1:.1%}")
        elif student.teacher_correct_count is not None:
            teacher_accuracy = Proportion(student.teacher_correct_count, accuracy.row_count)
            st.write(f"Full, on the same articles: {escape_markdown(teacher_accuracy)}")
    else:
        st.write("Its accuracy is not measured. Add a test file, or check a random sample, then train again.")
    if student.compared_count:
        agreement = escape_markdown(Proportion(student.agreement_count, student.compared_count))
        st.caption(f"Agreement with the full classifier, on articles that the student did not learn from: {agreement}.")
    render_threshold_warning(distillation)
    with st.container(horizontal=True):
        label = "Download the compact classifier"
        downloads.render_file_link(label, distillation.classifier_directory, f"{name}-compact.zip")
        if distillation is not run:
            job_cards.render_delete_button(distillation.job, f"the compact classifier of {run.title}")
