import io
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

from tests.projects import add_rows, check_articles, get_labels_by_text, load_state, save_config
from verbalize import VerbalizeError
from verbalize.common import limits
from verbalize.common.progress import ignore_progress
from verbalize.data.annotations import select_holdout
from verbalize.data.codebook import ClassDefinition
from verbalize.data.columns import Columns
from verbalize.data.tables import open_table
from verbalize.services.live_model import LiveModel, encode_into_cache, list_training_articles
from verbalize.training.config import ClassifierConfig
from verbalize.workspace import article_files, labelling
from verbalize.workspace.article_export import build_page, export_rows, fits_xlsx
from verbalize.workspace.article_predictions import load_predictions, run_classification
from verbalize.workspace.article_query import ArticleQuery, ColumnFilter, select_rows, summarize_column
from verbalize.workspace.article_table import NO_CLASS, Use, load_article_table
from verbalize.workspace.jobs import Job, JobStatus
from verbalize.workspace.project import Project
from verbalize.workspace.requests import CLASSIFICATIONS

TEXTS = [
    "L'élève a un CŒUR d'or.",
    "The bus lane is NOT open.",
    "A lane for business, near the bus.",
    "东京大学公布了新的研究。",
    "รถไฟฟ้าสายใหม่เปิดแล้ว",
    "किताब मेज़ पर है",
    "Die Straße ist gesperrt.",
]


@pytest.fixture
def empty_project(home):
    return Project.create("Empty", ClassifierConfig.from_defaults(map(ClassDefinition, ["Sport", "Health"])))


def add_frame(project, frame, text_columns=("text",), label=None):
    state = load_state(project)
    role = "labelled" if label else "unlabelled"
    data = article_files.convert_table(state.config, open_table(frame), Columns(text_columns, label), role)
    article_files.add_file(state, data)


def find_rows(project, **query):
    return select_rows(load_predictions(load_state(project), None), ArticleQuery(**query)).tolist()


def label_rows(project, rows, class_index):
    state = load_state(project)
    plan = load_article_table(state).plan_labelling(np.array(rows), class_index)
    labelling.save_batch(state, plan.keys, class_index, corrected_keys=plan.replaced_keys, annotator="")
    return plan


def test_word_search_ignores_case_and_accents_and_has_no_operators(empty_project):
    add_frame(empty_project, pd.DataFrame({"text": TEXTS}))
    expected = {
        "ELEVE coeur": [0],
        "l’élève": [0],
        "bus": [1, 2],
        "busi*": [2],
        "lane bus": [1, 2],
        '"bus lane"': [1],
        "“bus lane”": [1],
        "bus NOT open": [1],
        "bus OR élève": [],
        "NEAR(bus": [],
        "text:bus": [],
        '-bus "': [1, 2],
        "*": [],
        "?!\0": [],
        "大学": [3],
        "学大": [],
        "รถไฟฟ้า": [4],
        "किताब": [5],
        "कताब": [],
        "strasse": [6],
    }
    assert {query: find_rows(empty_project, words=query) for query in expected} == expected


def test_excerpt_of_a_long_article_shows_the_searched_word(empty_project):
    add_frame(empty_project, pd.DataFrame({"text": ["Filler words. " * 50 + "Un élève arrive.", "Un élève part."]}))
    excerpts = build_page(load_predictions(load_state(empty_project), None), np.arange(2), "eleve")["Text"].tolist()
    assert excerpts == ["…" + "Filler words. " * 4 + "Un élève arrive.", "Un élève part."]


def test_search_and_cells_follow_the_removal_and_restoration_of_a_file(empty_project):
    add_frame(empty_project, pd.DataFrame({"text": ["A bus."], "notes": ["Clandestine. " * 100]}))
    add_frame(empty_project, pd.DataFrame({"text": ["Another bus."]}))
    state = load_state(empty_project)
    assert state.contents.articles[state.files[0]][0].fields == {"text": "A bus."}
    removed = article_files.remove_file(empty_project, state.files[0])
    assert find_rows(empty_project, words="bus") == [0]
    assert b"Clandestine" not in empty_project.database_path.read_bytes()
    article_files.restore_file(empty_project, removed)
    assert find_rows(empty_project, words="bus") == [0, 1]
    assert find_rows(empty_project, columns=(ColumnFilter("notes", substring="CLANDEST"),)) == [0]


def test_columns_are_filtered_by_value_range_and_date(empty_project):
    days = pd.date_range("2024-01-25 09:30", periods=20).astype(str)
    texts = [f"Article {index}." for index in range(20)]
    add_frame(empty_project, pd.DataFrame({"text": texts, "page": range(20), "day": days, "desk": ["a", "b"] * 10}))
    add_frame(empty_project, pd.DataFrame({"text": ["It has no other column."]}))
    state = load_state(empty_project)
    rows = load_article_table(state).rows
    assert [summarize_column(rows, name).kind for name in ("page", "day", "desk")] == ["number", "date", "category"]
    page_filter = ColumnFilter("page", minimum=8, maximum=11)
    assert find_rows(empty_project, columns=(page_filter, ColumnFilter("desk", ("b",)))) == [9, 11]
    assert find_rows(empty_project, columns=(ColumnFilter("day", maximum="2024-01-26"),)) == [0, 1]
    assert find_rows(empty_project, columns=(ColumnFilter("desk", ("",)),)) == [20]
    assert find_rows(empty_project, file_ids=(state.files[1].id,)) == [20]


def test_near_duplicates_are_listed_by_group(empty_project):
    story = (
        "The council voted on Monday to close the old bridge for repairs until the end of next summer, officials said."
    )
    texts = ["A short note.", story, TEXTS[1], f"LONDON (Wire) - {story}", "a short  NOTE.", story.upper(), "", ""]
    add_frame(empty_project, pd.DataFrame({"text": texts, "id": range(8)}))
    assert find_rows(empty_project, only_duplicates=True) == [1, 3, 5, 0, 4]


def test_labelling_everything_spares_the_articles_that_measure_and_is_undone_whole(project):
    check_articles(project, 3)
    before, labels_before = load_state(project), get_labels_by_text(project)
    holdout, test = select_holdout(before.uploaded), before.corpus.test
    add_rows(project, {test.articles[0]["text"]: ""}, "unlabelled")
    plan = label_rows(project, range(len(load_article_table(load_state(project)).rows)), 1)
    state = load_state(project)
    assert (len(plan.replaced_keys), plan.protected_count) == (24, len(holdout) + len(test))
    assert set(state.corpus.labelled.labels) == {1}
    assert {article["text"] for article in [*holdout, *test.articles]}.isdisjoint(get_labels_by_text(project))
    assert (state.corpus.audit, len(labelling.list_unchecked_articles(state))) == (
        before.corpus.audit,
        len(holdout) - 3,
    )
    batch = labelling.find_last_batch(state)
    assert (len(batch), {annotation.sampling for annotation in batch}) == (len(plan.keys), {"search"})
    label_rows(project, [0], 2)
    labelling.delete_batch(project, labelling.find_last_batch(load_state(project))[0])
    assert load_state(project).corpus == state.corpus
    labelling.delete_batch(project, batch[0])
    assert get_labels_by_text(project) == labels_before


def test_batch_is_refused_past_the_limit_or_after_another_tab_has_labelled(project, monkeypatch):
    state = load_state(project)
    table = load_article_table(state)
    rows = np.flatnonzero(table.uses == Use.UNLABELLED)[:3]
    plan = label_rows(project, rows, 0)
    with pytest.raises(VerbalizeError, match="another tab"):
        labelling.save_batch(state, plan.keys, 1, corrected_keys=(), annotator="")
    monkeypatch.setattr(limits, "MAX_LABELLED_ROWS", 34)
    with pytest.raises(VerbalizeError, match="limit is 34"):
        table.plan_labelling(rows, 0)


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
def test_export_has_every_cell_and_the_current_label(empty_project, extension):
    frame = pd.DataFrame(
        {
            "id": ["007", "1234567890123456789"],
            "title": ["=1+1", "Ward"],
            "body": ["One.\n\nTwo. " + "Long. " * 80 + "End.", "It is full."],
            "label": ["Sport", "Sport"],
        }
    )
    add_frame(empty_project, frame, ("title", "body"), "label")
    label_rows(empty_project, [1], 1)
    predictions = load_predictions(load_state(empty_project), None)
    data = io.BytesIO(export_rows(predictions, np.arange(2), f"articles.{extension}"))
    read_frame = pd.read_csv if extension == "csv" else partial(pd.read_excel, engine="openpyxl")
    exported = read_frame(data, dtype=str, keep_default_na=False)
    assert list(exported)[:7] == ["id", "title", "body", "label (original)", "label", "predicted", "confidence"]
    assert exported[["id", "body"]].equals(frame[["id", "body"]])
    assert exported["title"][0] == ("'=1+1" if extension == "csv" else "=1+1")
    assert (exported["label (original)"].tolist(), exported["label"].tolist()) == (["Sport"] * 2, ["Sport", "Health"])
    add_frame(empty_project, pd.DataFrame({"text": ["Short."], "notes": ["x" * 40_000]}))
    rows = load_article_table(load_state(empty_project)).rows
    assert (fits_xlsx(rows, np.arange(2)), fits_xlsx(rows, np.arange(3))) == (True, False)


def test_job_classifies_the_rest_and_hides_the_unchecked_holdout(project):
    def load_live_predictions():
        state = load_state(project)
        return load_predictions(state, LiveModel(state.config, state.corpus))

    check_articles(project, 2)
    state = load_state(project)
    encode_into_cache(state.config, list_training_articles(state.config, state.corpus))
    before = load_live_predictions()
    uses = before.table.uses
    assert np.array_equal(before.classes == NO_CLASS, np.isin(uses, (Use.HELD_OUT, Use.AUDIT, Use.TEST)))
    (job := Job(project.directory / CLASSIFICATIONS / "1")).directory.mkdir(parents=True)
    run_classification(job, ignore_progress)
    job.write_status(JobStatus("done"))
    after = load_live_predictions()
    assert after.is_encoded.all()
    assert np.array_equal(after.classes == NO_CLASS, uses == Use.HELD_OUT)
    assert not after.is_outdated.any()
    held_out_page = build_page(after, np.flatnonzero(uses == Use.HELD_OUT))
    assert set(held_out_page["Predicted"]) == {""}
    assert held_out_page["Confidence"].isna().all()

    for predictions, row in ((before, 5), (after, len(uses) - 1)):
        text = predictions.table.rows.articles[row].fields["text"]
        nearest = select_rows(predictions, ArticleQuery(meaning=text, nearest_count=7))
        assert (nearest[0], len(nearest)) == (row, 7)
    disagreeing = build_page(after, select_rows(after, ArticleQuery(only_disagreements=True, order="most_confident")))
    assert (disagreeing["Label"] != disagreeing["Predicted"]).tolist() == [True] * max(1, len(disagreeing))
    assert disagreeing["Confidence"].is_monotonic_decreasing

    save_config(project, replace(state.config, classes=state.config.classes[::-1]))
    reordered, is_test = load_live_predictions(), uses == Use.TEST
    assert np.array_equal(reordered.classes[is_test], 3 - after.classes[is_test])
    assert np.array_equal(reordered.is_outdated, np.isin(uses, (Use.AUDIT, Use.TEST)))
