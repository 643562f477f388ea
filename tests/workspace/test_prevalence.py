"""Which rows and labels the Prevalence page counts, and its report."""

import base64
import re
from dataclasses import replace

import lxml.html
import pandas as pd
import pytest

from tests.projects import check_articles, load_state, save_config
from tests.workspace.test_predicted_files import (  # noqa: F401
    TEXTS,
    _run_jobs_in_process,
    get_sample,
    label_row,
    predict_file,
    project,
    template,
)
from verbalize.data.columns import Columns
from verbalize.data.tables import open_table
from verbalize.evaluation.prevalence import compute_audit_metrics
from verbalize.services.live_model import LiveModel
from verbalize.services.prevalence import estimate_prevalence, group_by_value
from verbalize.ui.prevalence_controls import Breakdown
from verbalize.ui.prevalence_report import build_report
from verbalize.ui.prevalence_views import Estimates
from verbalize.workspace import article_files, labelling, prevalence

# ruff: noqa: F811


def load_selection(project, sources=None):
    state = load_state(project)
    sources = sources or prevalence.select_default_sources(prevalence.list_sources(state))
    return prevalence.load_selection(state, sources, LiveModel(state.config, state.corpus))


def estimate_by_file(selection):
    table = estimate_prevalence(selection.population, group_by_value(selection.read_file_names()))
    return table[table["class"] == "Health"]


def audit_file(project, file, count, class_index=1):
    for _ in range(count):
        label_row(project, file, get_sample(project, file).next_row, class_index, "random")


def test_each_file_is_corrected_by_its_own_sample(project):
    audit_file(project, predict_file(project), 10)
    predict_file(project)  # The same rows again, which must not count twice.
    june = predict_file(project, [f"June. {text}" for text in TEXTS[:20]] + [""])
    table = estimate_by_file(load_selection(project))
    assert table[["row_count", "labelled_count", "method"]].to_numpy().tolist() == [
        [30, 10, "corrected"],
        [20, 0, "plain count"],
    ]
    audit_file(project, june, 2, class_index=0)
    assert estimate_by_file(load_selection(project))["prevalence"].tolist() == pytest.approx([1, 0], abs=0.3)


def test_a_correction_counts_only_until_there_is_a_sample(project):
    file = predict_file(project)
    row = int(prevalence.file_audit.list_audit_rows(file)[-1])
    label_row(project, file, row, 1, "active")
    (counted,) = load_selection(project).files
    assert (counted.predicted[row], counted.known_count, counted.audit_count) == (("Health",), 1, 0)
    audit_file(project, file, 3)
    (counted,) = load_selection(project).files
    assert (counted.labels[row], counted.known_count, counted.audit_count) == (None, 0, 3)


def test_rows_that_the_run_trained_on_correct_nothing(project):
    file = predict_file(project, [article["text"] for article in load_state(project).corpus.labelled.articles])
    audit_file(project, file, 3)
    (counted,) = load_selection(project).files
    assert (counted.audit_count, counted.leaked_count, counted.known_count) == (0, 3, 32)


def test_a_file_added_after_the_audit_is_not_corrected_by_it(project):
    check_articles(project, 5)
    state = load_state(project)
    labelling.save_label(state, state.corpus.unlabelled[0], 1, "active")
    frame = pd.DataFrame({"text": TEXTS, "day": "03/05/2027", "id": range(40000, 40030), "outlet": "Echo"})
    data = article_files.convert_table(state.config, open_table(frame), Columns(("text",)), "unlabelled")
    article_files.add_file(load_state(project), data)
    assert load_selection(project).unread_count == 30
    LiveModel(state.config, state.corpus).classify_articles([{"text": text} for text in TEXTS])
    selection = load_selection(project, load_state(project).files)
    table = estimate_by_file(selection).set_index("group")
    assert table[["labelled_count", "method"]].to_numpy().tolist() == [
        [0, "fully labelled"],
        [0, "fully labelled"],
        [5, "corrected"],
        [0, "plain count"],
    ]
    assert table.loc[table["method"] == "fully labelled", "prevalence"].tolist() == [0.25, 0.25]
    assert selection.list_date_columns() == ["day", "id"]


def test_the_report_stands_alone_and_keeps_markup_as_text(project, config):
    name = '<img src="x"> & Co'
    classes = (replace(config.classes[0], name=name, description="<script>1</script>"), *config.classes[1:])
    save_config(project, config.with_classes(classes))
    audit_file(project, predict_file(project), 4, class_index=0)
    selection = load_selection(project)
    breakdown = Breakdown(group_by_value(selection.read_column("outlet")), "outlet")
    estimates = Estimates(estimate_prevalence(selection.population, breakdown.groups), breakdown, [name])
    page = lxml.html.fromstring(build_report(selection, estimates))
    assert page.xpath("//h2/text()") == [
        *("Class shares", "Class shares by outlet", "Sample sizes", "Method"),
        *("The classifier on the audit sample", "Codebook"),
    ]
    assert {name, "<script>1</script>"} <= set(page.xpath("//td/text()"))
    assert not page.xpath("//script | //*[@href]")
    images = [re.fullmatch("data:image/svg\\+xml;base64,(.*)", source)[1] for source in page.xpath("//@src")]
    assert [b"&lt;img src=" in base64.b64decode(image) for image in images] == [True, True]


def test_a_multi_label_project_counts_each_class_and_reports_agreement(project, config):
    save_config(project, replace(config, multi_label=True))
    articles = labelling.list_unchecked_articles(load_state(project))[:4]
    for article, first, second in zip(articles, [(0, 1), (1,), (), (1,)], [(0, 1), (1,), (), (1, 2)], strict=True):
        labelling.save_label(load_state(project), article, first, "random")
        labelling.save_label(load_state(project), article, second, "second_opinion", annotator="B")
    selection = load_selection(project)
    counts = compute_audit_metrics(selection.population).set_index("class")["labelled_count"]
    assert counts[counts > 0].to_dict() == {"Transport": 1, "Health": 3, "None of these": 1}
    breakdown = Breakdown.from_row_count(len(selection.population))
    estimates = Estimates(estimate_prevalence(selection.population, breakdown.groups), breakdown, ["Health"])
    # 16 yes-or-no decisions each, 9 of the 32 are yes, and one pair differs: 1 - 31 / (9 * 23).
    assert "agree on 3 of 4 articles, and Krippendorff&#39;s alpha is 0.85" in build_report(selection, estimates)
