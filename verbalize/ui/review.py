"""Labelling articles in the app: active learning, the blind audit sample, and label issues."""

import streamlit as st

from verbalize.common.markdown import escape_markdown
from verbalize.data.annotations import MIN_AUDIT_ROWS, Sampling
from verbalize.data.corpus import get_article_key
from verbalize.data.labels import Label, describe_label, get_class_indices
from verbalize.services.codebook import Article
from verbalize.services.live_model import LabelIssue, LiveModel
from verbalize.ui import session
from verbalize.ui.article_card import render_with_definitions
from verbalize.ui.label_buttons import render_label_buttons, render_label_editor
from verbalize.ui.model_loading import load_live_model
from verbalize.workspace import labelling
from verbalize.workspace.project_state import ProjectState

_LIKELY_CLASS_COUNT = 5
_MAX_LABEL_ISSUES = 20
_MIN_LABELS_FOR_ISSUES = 4


def render_active_learning(state: ProjectState) -> None:
    live_model = load_live_model(state)
    label_count = sum(
        annotation.sampling == "active" and annotation.class_ids is not None
        for annotation in state.annotations.values()
    )
    article = _select_query(state, live_model)
    if article is not None:
        st.caption(
            f"This is the article that the model would learn most from now. You have taught it {label_count} so far."
        )
        likely_classes = (-live_model.predict_probabilities(article)).argsort()[:_LIKELY_CLASS_COUNT].tolist()
        render_query(state, article, "active", likely_classes)
    elif live_model.encoded_count == live_model.total_count:
        session.render_link_card(
            "There is no unlabelled article left to teach from.", "pages/articles.py", "Add articles"
        )
        render_undo_button(state, "active")


def render_audit(state: ProjectState) -> None:
    audit = state.corpus.audit
    st.caption(
        "A random sample, with the model's answers hidden. Nothing learns from these labels, so they give an honest "
        f"accuracy. You have checked {len(audit)}."
    )
    if articles := labelling.list_unchecked_articles(state):
        render_query(state, articles[0], "random", [])
    else:
        session.render_link_card("There is no article left to check.", "pages/articles.py", "Add unlabelled articles")
        render_undo_button(state, "random")
    if len(audit) < MIN_AUDIT_ROWS:
        st.progress(len(audit) / MIN_AUDIT_ROWS, f"Figures appear after {MIN_AUDIT_ROWS} articles.")
        return
    if state.uploaded.test:
        st.caption("Runs are measured on your test file, not on these articles.")
    else:
        session.render_page_link("pages/results.py", "Runs are measured on these articles", ":material/bar_chart:")
    session.render_page_link("pages/prevalence.py", "They correct the class shares", ":material/monitoring:")


def render_label_issues(state: ProjectState) -> None:
    live_model = load_live_model(state)
    if len(live_model.labels) < _MIN_LABELS_FOR_ISSUES:
        st.info("Once there are a few labels, those that the model disputes appear here.")
        return
    settled_keys = {key for key, annotation in state.annotations.items() if annotation.is_correction}
    issues = [issue for issue in live_model.find_label_issues() if get_article_key(issue.article) not in settled_keys]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            f"The model, without seeing each label, disputes {len(issues)} of {len(live_model.labels):,}. "
            "It may be the one that is wrong.",
            width="stretch",
        )
        render_undo_button(state, None)
    for issue in issues[:_MAX_LABEL_ISSUES]:
        _render_label_issue(state, issue)


def _select_query(state: ProjectState, live_model: LiveModel) -> Article | None:
    """Keep the article on screen until it is labelled, even if more articles are encoded meanwhile."""
    excluded_keys = labelling.get_excluded_keys(state)
    revision, article = st.session_state.get("query", (None, None))
    if article is None or revision != state.articles_revision or article not in live_model.articles:
        article = live_model.select_query(excluded_keys) if live_model.is_usable else None
        st.session_state.query = (state.articles_revision, article)
    return article


def render_query(state: ProjectState, article: Article, sampling: Sampling, likely_classes: list[int]) -> None:
    def save_label(current: ProjectState, label: Label | None) -> None:
        labelling.save_label(current, article, label, sampling, annotator=session.get_annotator())

    key = f"{sampling}-{get_article_key(article)}"
    render_label_buttons(state, key, save_label, likely_classes, lambda: render_undo_button(state, sampling))
    classes = state.config.classes
    order = dict.fromkeys([*likely_classes, *range(len(classes))])
    render_with_definitions(article, [classes[index] for index in order], key="article")


def _render_label_issue(state: ProjectState, issue: LabelIssue) -> None:
    config, key = state.config, f"issue-{get_article_key(issue.article)}"

    def save_correction(label: Label) -> None:
        labelling.save_correction(state, issue.article, label, annotator=session.get_annotator())

    with st.container(border=True):
        class_indices = sorted({*get_class_indices(issue.label), *get_class_indices(issue.predicted)})
        render_with_definitions(issue.article, [config.classes[index] for index in class_indices])
        with st.container(horizontal=True, vertical_alignment="center"):
            for verb, label in (("Keep", issue.label), ("Change to", issue.predicted)):
                title = f"{verb} {escape_markdown(describe_label(label, config.names))}"
                st.button(title, key=f"{key}-{verb}", on_click=session.make_callback(save_correction, label))
            if len(config.classes) > 2 or config.multi_label:
                render_label_editor(config, key, issue.label, save_correction)
            st.caption(f"The model gives your label {issue.probability:.0%}.")


def render_undo_button(state: ProjectState, sampling: Sampling | None) -> None:
    """Offer to take back the latest label with this sampling method or, given None, the latest correction."""
    if annotation := labelling.find_last_annotation(state, sampling, annotator=session.get_annotator()):
        label = state.get_label(annotation.class_ids)
        name = "skipped" if label is None else escape_markdown(describe_label(label, state.config.names))
        st.button(
            f"Take back the last one ({name})",
            key=f"undo-{annotation.key}-{annotation.created_at}",
            on_click=session.make_callback(labelling.delete_annotation, state.project, annotation),
            shortcut="U",
            type="tertiary",
        )
