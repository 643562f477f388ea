"""Why an article got its class, and correcting that with a word, a rule or a label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import streamlit as st

from verbalize.common.errors import VerbalizeError, format_names
from verbalize.common.markdown import escape_markdown
from verbalize.data.corpus import get_article_key
from verbalize.data.labels import Label, describe_label
from verbalize.data.word_lists import parse_weight, split_words
from verbalize.services import prediction
from verbalize.services.codebook import Article
from verbalize.services.explanation import Explanation, explain_article, explain_live_article
from verbalize.services.live_model import LiveModel
from verbalize.services.live_predictions import ArticlePredictions
from verbalize.training.config import ClassifierConfig
from verbalize.ui import session
from verbalize.ui.article_list import ArticleCard, render_article_cards
from verbalize.workspace import labelling
from verbalize.workspace.project_state import ProjectState
from verbalize.workspace.runs import Run

_ARTICLE_EXCERPT_CHARACTERS = 1200
_MAX_PASSAGES = 2
_PASSAGE_CHARACTERS = 300
_MAX_NAMED_WORDS = 6


@dataclass(frozen=True)
class ArticleStatus:
    label: Label | None
    is_held_out: bool
    """Whether it is a test or audit article."""


def open_dialog(article: Article) -> None:
    st.session_state.inspected_article = article


def render_open_dialog(state: ProjectState, run: Run | None = None) -> None:
    """Keep the dialog open across reruns, so that it shows the effect of each fix."""
    if (article := st.session_state.get("inspected_article")) and not st.session_state.get("confirmation"):
        close_dialog = session.make_callback(st.session_state.pop, "inspected_article", None)
        dialog = st.dialog("Explain and fix", width="medium", on_dismiss=close_dialog)
        dialog(render_article_inspector)(state, article, key="inspector", run=run)


def render_article_inspector(
    state: ProjectState, article: Article, *, key: str, run: Run | None = None, with_label: bool = True
) -> None:
    """Explain the prediction of `run`, by default of the live model, and offer the fixes.

    Not for an unchecked article of the audit sample, whose prediction must stay hidden.
    """
    status, names = _find_status(state, article), state.config.names
    with session.display_errors(), st.spinner("Working out why…"):
        if run:
            render_run_explanation(run, article, _render_run_prediction(run, article), key)
        live_label = _render_live_prediction(state.config, LiveModel(state.config, state.corpus), article, key, run)
        if status.label is not None:
            verdict = ":green-badge[They agree]" if status.label == live_label else ""
            st.markdown(f"Its label is **{escape_markdown(describe_label(status.label, names))}**. {verdict}")
    with st.form(form_key := f"{key}-{get_article_key(article)}"), session.display_errors():
        _render_fixes(state, article, status, form_key, with_label=with_label)


def render_run_explanation(run: Run, article: Article, label: Label, key: str) -> None:
    predictor = prediction.load_cached(run.classifier_directory)
    class_index = _select_explained_class(label, predictor.manifest.classes, f"{key}-{get_article_key(article)}")
    explanation = explain_article(predictor, run.request.config, run.corpus.labelled, article, class_index)
    _render_explanation(key, article, explanation, class_index, predictor.manifest.classes)


def _select_explained_class(label: Label, class_names: Sequence[str], key: str) -> int:
    """Offer any class of a multi-label classifier, since a missing one is as much an error as a wrong one."""
    if not isinstance(label, tuple):
        return label
    names = [class_names[index] for index in dict.fromkeys([*label, *range(len(class_names))])]
    return class_names.index(st.selectbox("Show the evidence for", names, key=f"{key}-explained", width=260))


def _render_explanation(
    key: str, article: Article, explanation: Explanation, class_index: int, class_names: Sequence[str]
) -> None:
    card = ArticleCard(article, explanation.highlights, class_index)
    render_article_cards(f"{key}-text", [card], class_names, excerpt_characters=_ARTICLE_EXCERPT_CHARACTERS)
    st.markdown("\n".join(f"- {reason}" for reason in _list_reasons(explanation, class_index, class_names)))
    if len(explanation.passages) > 1 or explanation.examples:
        with st.expander("Similar labelled articles" if explanation.examples else "Passages", key=f"{key}-evidence"):
            for passage, probability in list(explanation.passages.items())[:_MAX_PASSAGES]:
                st.text(f"{probability:.0%} from this passage alone: {passage[:_PASSAGE_CHARACTERS]}")
            examples = zip(explanation.examples.articles, explanation.examples.labels, strict=True)
            cards = [
                ArticleCard(example, (), None, f"Labelled {describe_label(label, class_names)}")
                for example, label in examples
            ]
            render_article_cards(f"{key}-examples", cards, class_names)


def _list_reasons(explanation: Explanation, class_index: int, class_names: Sequence[str]) -> list[str]:
    """Return Markdown sentences, whose badges have the colours of the highlights."""

    def format_class(index: int, color: str) -> str:
        return f":{color}-background[{escape_markdown(class_names[index])}]"

    reasons = [
        f"A rule says {'always' if rule.kind == 'include' else 'never'} {format_class(rule.class_index, 'violet')} "
        f"with “{escape_markdown(rule.keyword)}”."
        for rule in explanation.rules
    ]
    words_by_class: dict[int, dict[str, None]] = {class_index: {}}
    for highlight in sorted(explanation.highlights, key=lambda highlight: -highlight.weight):
        if highlight.kind == "word":
            words_by_class.setdefault(highlight.class_index, {})[highlight.term] = None
    for index, words in words_by_class.items():
        name = format_class(index, "primary" if index == class_index else "orange")
        found = escape_markdown(format_names(words, _MAX_NAMED_WORDS))
        reasons.append(f"Words of {name} in the text: {found}." if words else f"No word of {name} is in the text.")
    if explanation.words:
        reasons.append(
            f"The model finds that it is about {escape_markdown(format_names(list(explanation.words)[:4]))}."
        )
    return reasons


def _render_run_prediction(run: Run, article: Article) -> Label:
    """Prefer the report's prediction, which is held out even for an article that the run then trained on."""
    report, key = run.latest_report, get_article_key(article)
    if report and key in report.keys:
        row = report.keys.index(key)
        label, confidence = report.predicted_labels[row], report.confidence[row]
    else:
        predictions = prediction.predict_articles(run.classifier_directory, [article])
        label, confidence = predictions.labels.item(0), predictions.confidence[0]
    _render_prediction(f"Run {run.job.number} said", describe_label(label, run.manifest.classes), confidence)
    return label


def _render_live_prediction(
    config: ClassifierConfig, live_model: LiveModel, article: Article, key: str, run: Run | None
) -> Label | None:
    """Return the live model's label. Beside a run it is shown only once the words differ, and is not explained."""
    if run and run.request.config.classes == config.classes:
        return None
    if not live_model.is_usable:
        if not run:
            render_article_cards(f"{key}-text", [ArticleCard(article, (), None)], config.names)
        return None
    predictions: ArticlePredictions
    if article in live_model.articles:  # A labelled row is cross-validated there.
        predictions, row = live_model.predict_rows(), live_model.articles.index(article)
    else:
        predictions, row = live_model.classify_articles([article])[0], 0
    label = predictions.classes.item(row)
    lead = "With your edits, a quick run would say" if run else "The classifier says"
    _render_prediction(lead, describe_label(label, config.names), predictions.confidence[row])
    if not run:
        class_index = _select_explained_class(label, config.names, f"{key}-{get_article_key(article)}")
        explanation = explain_live_article(live_model, article, class_index, with_passages=False)
        _render_explanation(key, article, explanation, class_index, config.names)
    return label


def _render_prediction(lead: str, class_name: str, confidence: float) -> None:
    st.markdown(f"{lead} **{escape_markdown(class_name)}** ({confidence:.0%} sure).")


def _find_status(state: ProjectState, article: Article) -> ArticleStatus:
    corpus, key = state.corpus, get_article_key(article)
    for examples in (state.uploaded.test, corpus.audit, corpus.labelled):
        if key in (keys := list(map(get_article_key, examples.articles))):
            return ArticleStatus(examples.labels[keys.index(key)], examples is not corpus.labelled)
    return ArticleStatus(None, is_held_out=False)


def _render_fixes(state: ProjectState, article: Article, status: ArticleStatus, key: str, *, with_label: bool) -> None:
    names = {definition.ids[0]: definition.name for definition in state.config.classes}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        class_id = st.selectbox(
            "Class to fix",
            names,
            status.label if isinstance(status.label, int) else None,
            names.__getitem__,
            key=f"{key}-class",
            placeholder="Choose one",
            width=260,
        )
        text = st.text_input("Word or phrase", key=f"{key}-words", placeholder="From the article", width=260)
        weight = st.text_input("Weight", "1", key=f"{key}-weight", help="At 5 a word nearly decides.", width=80)
    with st.container(horizontal=True):
        actions = {
            "word": st.form_submit_button("Add the word", key=f"{key}-word", type="primary"),
            "include": st.form_submit_button("Rule: always this class", key=f"{key}-include"),
            "exclude": st.form_submit_button("Rule: never this class", key=f"{key}-exclude"),
        }
        if with_label and not status.is_held_out:
            title = "Add it to the label" if state.config.multi_label else "Label it as this class"
            actions["label"] = st.form_submit_button(title, key=f"{key}-label")
            if state.config.multi_label and status.label:
                actions["unlabel"] = st.form_submit_button("Remove it from the label", key=f"{key}-unlabel")
    if status.is_held_out:
        st.caption(
            "This article is kept for measuring accuracy, so it cannot be labelled here. "
            "If you take a word or a rule from it, later results will say so."
        )
    if not (action := next((name for name, is_clicked in actions.items() if is_clicked), None)):
        return
    if class_id is None:
        raise VerbalizeError("Choose the class first.")
    class_index = list(names).index(class_id)
    if action in ("label", "unlabel"):
        change_label = labelling.add_class if action == "label" else labelling.remove_class
        if (label := change_label(state.config, class_index, status.label)) is not None:
            _save_label(state, article, status, label)
    else:
        _save_words(article, class_index, names[class_id], action, split_words(text), weight)
    st.rerun()


def _save_label(state: ProjectState, article: Article, status: ArticleStatus, label: Label) -> None:
    if status.label is None:
        labelling.save_label(state, article, label, "search", annotator=session.get_annotator())
    else:
        labelling.save_correction(state, article, label, annotator=session.get_annotator())
    session.queue_toast(f"Labelled as {describe_label(label, state.config.names)}.", ":material/check:")


def _save_words(article: Article, class_index: int, name: str, action: str, words: list[str], weight: str) -> None:
    if not words:
        raise VerbalizeError("Type a word or a phrase first.")

    def edit_class(config: ClassifierConfig) -> ClassifierConfig:
        definition = config.classes[class_index]
        if action == "word":
            definition = definition.with_added(words)
            for word in words:
                definition = definition.with_edit(word, weight=parse_weight(weight))
        else:
            definition = definition.with_rules(**{action: words})
        source_keys = tuple(dict.fromkeys([*definition.source_keys, get_article_key(article)]))
        return config.with_class(class_index, replace(definition, source_keys=source_keys))

    change = f"{'Add' if action == 'word' else f'Always {action}'} {format_names(words, 3)} in {name}"
    session.save_edit(change, edit_class)
    session.queue_toast(f"Saved: {change}. Undo is on Label words.", ":material/check:")
