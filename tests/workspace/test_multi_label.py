"""Label sets in a project: files, edits of the classes, and bulk labelling."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from tests.projects import load_state, save_config, undo_edit
from tests.workspace.test_upload_formats import upload_files, upload_sample
from verbalize import VerbalizeError
from verbalize.data.codebook import ClassDefinition
from verbalize.services.codebook import restore_version
from verbalize.training.config import ClassifierConfig
from verbalize.workspace import labelling
from verbalize.workspace.article_predictions import load_predictions
from verbalize.workspace.article_query import EMPTY_SET, ArticleQuery, select_rows
from verbalize.workspace.article_table import NO_CLASS, load_article_table
from verbalize.workspace.project import Project

ROWS = b"text,label\nA match,15\nA doctor at a match,15|Health\nRain,None of these\nA bus,Travel|Health\nSnow,\n"


@pytest.fixture
def project(home):
    classes = [ClassDefinition("Sport", code="15"), ClassDefinition("Health"), ClassDefinition("Travel")]
    project = Project.create("Label sets", config := ClassifierConfig.from_defaults(classes))
    save_config(project, replace(config, multi_label=True))
    return project


def get_row_labels(project):
    return load_article_table(load_state(project)).labels.tolist()


@pytest.mark.parametrize("form", ["columns.csv", "doccano.jsonl", "hash.csv", "list.csv", "rows.csv"])
def test_every_form_gives_the_same_label_sets(project, form):
    upload_sample(project, f"multi_label_{form}")
    state = load_state(project)
    assert state.config.names == ["Sport", "Health", "Travel"]
    assert state.corpus.labelled.labels == [(0,)] * 3 + [(1,)] * 3 + [(0, 1)] * 2
    assert not state.corpus.rejected_rows
    assert not {"Sport", "Health", "label"} & state.corpus.labelled.articles[0].keys()


def test_zeros_mean_no_class_and_blanks_mean_no_label(project):
    upload_files(project, [("marks.csv", b"text,Sport,Health\nA long match,1,0\nHeavy rain,0,0\nDeep snow,,\n")])
    assert get_row_labels(project) == [(0,), (), NO_CLASS]


def test_a_cell_that_is_no_mark_is_named_instead_of_its_class_being_lost(project):
    rows = [f"A long article number {row},{row % 2},1,{'?' if row == 3 else 0}" for row in range(8)]
    with pytest.raises(VerbalizeError, match=r"row 5 of “Travel” holds “\?”"):
        upload_files(project, [("marks.csv", "\n".join(["text,Sport,Health,Travel", *rows]).encode())])


def test_label_sets_follow_edits_of_the_classes(project):
    upload_files(project, [("rows.csv", ROWS)])
    config = load_state(project).config
    assert get_row_labels(project) == [(0,), (0, 1), (), (1, 2), NO_CLASS]
    for edited, expected in (
        (config.without_class(0), [(), (0,), (), (0, 1)]),
        (config.with_merged(2, 1), [(0,), (0, 1), (), (1,)]),
        (config.with_classes([*config.classes, ClassDefinition("Other")]), [(0,), (0, 1), (3,), (1, 2)]),
        (replace(config, multi_label=False), [0, NO_CLASS, NO_CLASS, NO_CLASS]),
        (config, [(0,), (0, 1), (), (1, 2)]),
    ):
        save_config(project, edited)
        assert get_row_labels(project) == [*expected, NO_CLASS]


def test_neither_undo_nor_a_version_takes_label_sets_out_of_use(project):
    upload_files(project, [("rows.csv", ROWS)])
    with pytest.raises(VerbalizeError, match="some articles have several"):
        undo_edit(project)
    state = load_state(project)
    assert restore_version(state.config, state.previous_revision.config).multi_label


def test_bulk_labelling_adds_or_removes_one_class(project):
    upload_files(project, [("rows.csv", ROWS)])

    def apply_change(change, class_index):
        state = load_state(project)
        plan = load_article_table(state).plan_labelling(np.arange(5), partial(change, state.config, class_index))
        labelling.save_batch(state, plan.keys, plan.labels, corrected_keys=plan.replaced_keys, annotator="")
        return get_row_labels(project)

    assert apply_change(labelling.remove_class, 0) == [(), (1,), (), (1, 2), NO_CLASS]
    predictions = load_predictions(load_state(project), None)
    assert select_rows(predictions, ArticleQuery(labels=(EMPTY_SET, 2))).tolist() == [0, 2, 3]
    assert apply_change(labelling.add_class, 2) == [(2,), (1, 2), (2,), (1, 2), (2,)]
    labelling.delete_batch(project, labelling.find_last_batch(load_state(project))[0])
    assert get_row_labels(project) == [(), (1,), (), (1, 2), NO_CLASS]


def test_a_class_name_cannot_hold_the_separator():
    with pytest.raises(VerbalizeError, match="separates the classes"):
        ClassifierConfig.from_defaults(map(ClassDefinition, ["A|B", "C"]), multi_label=True)
