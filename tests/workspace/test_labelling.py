import pytest

from tests.projects import (
    check_articles,
    count_labels,
    get_labels_by_text,
    load_state,
    remove_file,
    save_config,
    undo_edit,
)
from verbalize import VerbalizeError
from verbalize.data.annotations import MIN_AUDIT_ROWS
from verbalize.data.corpus import get_article_key
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS
from verbalize.workspace import labelling


def test_audit_labels_are_scored_and_never_trained_on(project):
    remove_file(project, "test")
    check_articles(project, MIN_AUDIT_ROWS - 1)
    assert not load_state(project).corpus.test
    check_articles(project, 1)
    state = load_state(project)
    corpus = state.corpus
    assert (len(corpus.test), len(corpus.labelled)) == (MIN_AUDIT_ROWS, 32)
    assert not [article for article in corpus.test.articles if article in corpus.unlabelled]
    assert set(map(get_article_key, labelling.list_unchecked_articles(state))) <= labelling.get_excluded_keys(state)
    assert len(corpus.unlabelled) >= DEFAULT_HYPERPARAMETERS.min_self_training_rows


def test_taking_back_a_taught_label_leaves_a_later_correction(project):
    state = load_state(project)
    taught, corrected = state.corpus.unlabelled[0], state.corpus.labelled.articles[0]
    new_label = (state.corpus.labelled.labels[0] + 1) % 4
    labelling.save_label(state, taught, 0, "active")
    labelling.save_correction(load_state(project), corrected, new_label)
    labelling.delete_annotation(project, labelling.find_last_annotation(load_state(project), "active"))
    labels = get_labels_by_text(project)
    assert taught["text"] not in labels
    assert labels[corrected["text"]] == state.config.names[new_label]


def test_taking_back_a_correction_restores_the_taught_label(project):
    state = load_state(project)
    labelling.save_label(state, article := state.corpus.unlabelled[0], 0, "active", annotator="a@example.org")
    labelling.save_correction(load_state(project), article, 2)
    state = load_state(project)
    assert (state.corpus.labelled.labels[-1], state.corpus.actively_sampled) == (2, {32})
    labelling.delete_annotation(project, labelling.find_last_annotation(state))
    annotation = load_state(project).annotations[get_article_key(article)]
    assert (annotation.class_ids, annotation.annotator) == (set(state.class_ids[0]), "a@example.org")


@pytest.mark.parametrize("sampling", ["active", "random"])
def test_articles_of_a_deleted_class_can_be_labelled_again(project, config, sampling):
    state = load_state(project)
    article = labelling.list_unchecked_articles(state)[0] if sampling == "random" else state.corpus.unlabelled[0]
    labelling.save_label(state, article, 3, sampling)
    save_config(project, config.without_class(3))
    state = load_state(project)
    if sampling == "random":
        assert article in labelling.list_unchecked_articles(state)
    else:
        assert get_article_key(article) not in labelling.get_excluded_keys(state)
    undo_edit(project)
    assert load_state(project).count_labels(3) == 8 + 14 + 1
    save_config(project, config.without_class(3))
    labelling.save_label(load_state(project), article, 0, sampling)
    assert load_state(project).count_labels(0) == 8 + 14 + 1


def test_a_stale_session_cannot_use_a_deleted_class(project, config):
    stale = load_state(project)
    save_config(project, config.without_class(3))
    with pytest.raises(VerbalizeError, match="deleted"):
        labelling.save_label(stale, stale.corpus.unlabelled[0], 3, "active")
    assert load_state(project).annotation_log == []


def test_a_stale_session_cannot_overwrite_a_label(project):
    stale = load_state(project)
    for _ in range(2):
        labelling.save_label(stale, stale.corpus.unlabelled[0], 0, "active")
    with pytest.raises(VerbalizeError, match="just been labelled"):
        labelling.save_label(stale, stale.corpus.unlabelled[0], 1, "active")
    assert (count_labels(project)["Transport"], len(load_state(project).annotation_log)) == (9, 1)
