import pandas as pd
import pytest

from tests.projects import (
    add_rows,
    convert_rows,
    count_labels,
    get_labels_by_text,
    load_state,
    remove_file,
    save_config,
)
from verbalize import VerbalizeError
from verbalize.common import limits
from verbalize.data import corpus
from verbalize.data.columns import choose_columns
from verbalize.data.tables import open_table
from verbalize.services.codebook import add_classes
from verbalize.workspace import article_files, labelling


def add_corrections(project, labels_by_text, *, replace_labels):
    state, data = load_state(project), convert_rows(project, labels_by_text)
    keys = article_files.find_conflicting_keys(state, data)
    article_files.add_file(state, article_files.resolve_conflicts(data, keys, replace_labels=replace_labels))
    return keys


def test_removal_counts_the_labels_given_in_the_app_and_can_be_undone(project):
    for index in range(3):
        state = load_state(project)
        labelling.save_label(state, state.corpus.unlabelled[0], index, "active")
    state = load_state(project)
    summaries = [article_files.summarize_removal(state, file) for file in state.files]
    assert [(summary.file_label_count, summary.annotation_count) for summary in summaries] == [(32, 0), (0, 3), (56, 0)]
    removed = remove_file(project, "unlabelled")
    assert count_labels(project).total() == 32
    article_files.restore_file(project, removed)
    assert load_state(project).corpus == state.corpus


def test_removal_takes_the_classes_that_only_the_file_used(project, config):
    file = add_rows(project, {"The band played.": "Music", "The striker scored.": "Sport"})
    add_rows(project, {"The keeper saved it.": "Sport"})
    assert article_files.summarize_removal(load_state(project), file).class_names == ["Music"]
    removed = article_files.remove_file(project, file)
    assert load_state(project).config.names == [*config.names, "Sport"]
    article_files.restore_file(project, removed)
    assert (count_labels(project)["Music"], count_labels(project)["Sport"]) == (1, 2)


def test_removal_erases_the_text(project):
    file = add_rows(project, {f"Confidential memorandum number {number}.": "" for number in range(300)})
    add_rows(project, {"A later file, whose tokens share the search index.": ""})
    assert b"Confidential" in project.database_path.read_bytes()
    article_files.remove_file(project, file)
    # The search index holds tokens in lower case, without the prefix that they share with the previous token.
    assert not [path for path in project.directory.rglob("*") if path.is_file() and b"fidential" in path.read_bytes()]


@pytest.mark.parametrize("replace_labels", [True, False])
def test_corrected_labels_replace_the_old_ones_or_are_ignored(project, replace_labels):
    state = load_state(project)
    labelling.save_label(state, annotated := state.corpus.unlabelled[0], 0, "active")
    before = get_labels_by_text(project)
    uploaded_text = next(text for text, label in before.items() if label == "Transport")
    unchanged_text = next(text for text, label in before.items() if label == "Health")
    corrections = dict.fromkeys([uploaded_text, annotated["text"], unchanged_text], "Health")
    assert len(add_corrections(project, corrections, replace_labels=replace_labels)) == 2
    assert get_labels_by_text(project) == (before | corrections if replace_labels else before)
    article_files.remove_file(project, load_state(project).files[-1])
    assert get_labels_by_text(project) == before


def test_a_file_is_added_once_from_one_state(project):
    state, data = load_state(project), convert_rows(project, {"The ferry was late.": "Transport"})
    article_files.add_file(state, data)
    with pytest.raises(VerbalizeError, match="just changed"):
        article_files.add_file(state, data)
    assert len(load_state(project).files) == 4


def test_a_file_past_the_limit_adds_no_class(project, config, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LABELLED_ROWS", 33)
    with pytest.raises(VerbalizeError, match="limit is 33"):
        add_rows(project, {"The band played.": "Music", "A choir sang.": "Music"})
    assert (load_state(project).revision.config, len(load_state(project).files)) == (config, 3)


def test_an_entity_column_is_ordinary_in_a_topic_project(project, config):
    frame = pd.DataFrame({"text": ["The ferry was late."] * 2, "entity": ["Port", "Harbour"]})
    table = open_table(frame)
    data = article_files.convert_table(config, table, choose_columns(table), "unlabelled")
    assert len({article.key for article in data.articles}) == 1


def test_adding_a_class_does_not_hash_the_unlabelled_articles_again(project, config, monkeypatch):
    texts = {article["text"] for article in load_state(project).corpus.unlabelled}
    hashed, hash_text = [], corpus._hash_text
    monkeypatch.setattr(corpus, "_hash_text", lambda text: hashed.append(text) or hash_text(text))
    save_config(project, add_classes(config, ["Music"]))
    assert len(load_state(project).corpus.unlabelled) == len(texts)
    assert hashed
    assert not texts.intersection(hashed)
