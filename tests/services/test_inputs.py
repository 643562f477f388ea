"""Files and data frames converted into a config and a corpus."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests import tiny_models
from verbalize import VerbalizeError
from verbalize.common.progress import ignore_progress
from verbalize.common.serialization import to_json
from verbalize.data.tables import open_table
from verbalize.services.inputs import load_training_inputs
from verbalize.services.options import InputOptions

LABELLED = pd.read_csv(tiny_models.LABELLED)


@pytest.fixture
def load_inputs(models):
    return lambda **options: load_training_inputs(InputOptions(**models, **options), ignore_progress)


@pytest.mark.parametrize("spelling", ["Health.", "\uff28\uff45\uff41\uff4c\uff54\uff48"])
def test_another_spelling_of_a_label_is_the_same_class(load_inputs, spelling):
    labelled = LABELLED.copy()
    labelled.loc[labelled["label"].eq("Health").idxmax(), "label"] = spelling
    inputs = load_inputs(labelled=labelled, shares={spelling: 0.4})
    assert inputs.config.names == ["Education", "Environment", "Health", "Transport"]
    assert inputs.corpus.labelled.labels.count(2) == 8
    assert inputs.config.classes[2].share == 0.4


def test_the_word_list_gives_the_first_classes_and_their_spelling(load_inputs):
    config = load_inputs(labelled=LABELLED, words={"transport": ["bus"], "Health.": ["doctor"]}).config
    assert config.names == ["transport", "Health.", "Education", "Environment"]
    assert [list(definition.core) for definition in config.classes[:2]] == [["bus"], ["doctor"]]


def test_named_classes_match_another_spelling_in_the_word_list(load_inputs):
    config = load_inputs(classes=["Transport", "Health"], words={"Health.": ["doctor"]}).config
    assert config.names == ["Transport", "Health"]
    assert list(config.classes[1].core) == ["doctor"]


def test_numpy_and_pandas_values_are_accepted(load_inputs):
    shares = pd.Series([0.25, 0.75], index=["Health", "Transport"], dtype=np.float32)
    config = load_inputs(classes=np.array(["Health", "Transport"]), shares=shares, k=np.int64(2)).config
    assert [(type(item.share), item.share) for item in config.classes] == [(float, 0.25), (float, 0.75)]
    assert b'"k":2' in to_json(config)


@pytest.mark.parametrize("options", [{"shares": {"Sport": 0.2}}, {"words": {"Sport": ["goal"]}}])
def test_words_or_a_share_for_an_unknown_class_are_rejected(load_inputs, options):
    with pytest.raises(VerbalizeError, match="“Sport”, which is not a class"):
        load_inputs(classes=["Health", "Transport"], **options)


@pytest.mark.parametrize(("task", "expected_fields"), [("topic", {"text"}), ("entity", {"text", "entity"})])
def test_a_mention_column_is_the_entity_only_in_the_entity_task(load_inputs, task, expected_fields):
    corpus = load_inputs(labelled=LABELLED.assign(mention="council"), task=task).corpus
    assert set(corpus.labelled.articles[0]) == expected_fields


def test_a_second_table_with_other_columns_is_read_by_its_own_and_reported(load_inputs):
    unlabelled = pd.DataFrame({"id": ["a"], "title": ["Night bus"], "body": ["It will run again from May."]})
    with pytest.warns(UserWarning, match="read from “title”, “body”"):
        inputs = load_inputs(labelled=LABELLED, unlabelled=unlabelled)
    assert inputs.text_columns == ["text"]
    assert inputs.corpus.unlabelled == [{"text": "Night bus It will run again from May."}]


def test_a_table_warning_is_reported(load_inputs, tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["text", "label"], ["The bus is late.", "Transport"], ["A new ward.", "Health"], ["#N/A", "Health"]):
        workbook.active.append(row)
    workbook.save(path := tmp_path / "labels.xlsx")
    with pytest.warns(UserWarning, match="labels.xlsx") as records:
        load_inputs(labelled=path)
    assert str(records[0].message) == open_table(path).warnings[0]


def test_one_frame_may_be_both_the_labelled_and_the_unlabelled_table(load_inputs):
    corpus = load_inputs(labelled=LABELLED, unlabelled=LABELLED).corpus
    assert (len(corpus.labelled), corpus.unlabelled) == (32, [])
