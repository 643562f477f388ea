import numpy as np
import pytest

from tests.projects import check_articles, load_state, remove_file
from verbalize.evaluation.agreement import compute_alpha, compute_class_agreement
from verbalize.workspace import annotators, labelling


def give_opinions(project, labels, annotator="Bea"):
    for label in labels:
        state = load_state(project)
        article = annotators.list_waiting_articles(state, annotator)[0]
        labelling.save_label(state, article, label, "second_opinion", annotator=annotator)


def test_alpha_matches_the_closed_form_for_two_annotators():
    # 1 - (n - 1) * disagreements / (n_0 * n_1), with n = 20 labels.
    first, second = [0, 1, 0, 0, 0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1, 0, 0, 0, 0]
    assert compute_alpha(first, second) == pytest.approx(1 - 19 * 4 / (14 * 6))
    table = compute_class_agreement([(0, 1), (0,), (1,), ()], [(0,), (0,), (1,), ()], "abc")
    assert table["alpha"].tolist() == pytest.approx([1, 1 - 7 / (5 * 3), np.nan], nan_ok=True)


def test_the_first_label_counts_until_it_is_adjudicated(project):
    check_articles(project, 3)
    audit = load_state(project).corpus.audit
    assert annotators.list_waiting_articles(load_state(project), "") == []
    give_opinions(project, [0, 3, None])
    state = load_state(project)
    assert (state.corpus.audit, len(state.corpus.labelled)) == (audit, 32)
    assert [len(annotators.list_waiting_articles(state, name)) for name in ("Bea", "Cy")] == [0, 1]
    assert "agree on 1 of 2 articles" in annotators.describe_agreement(state)

    (pair,) = (pair for pair in annotators.list_pairs(state) if pair.is_disputed)
    labelling.save_correction(state, pair.article, 3, annotator="Cy")
    settled = load_state(project)
    assert sorted(settled.corpus.audit.labels) == [0, 2, 3]
    assert not any(pair.is_disputed for pair in annotators.list_pairs(settled))
    assert annotators.get_class_table(settled).equals(annotators.get_class_table(state))
    assert annotators.list_annotators(project) == ["", "Bea", "Cy"]


def test_a_second_opinion_is_taken_back_and_leaves_with_its_file(project):
    check_articles(project, 2)
    give_opinions(project, [0, 3])
    annotation = labelling.find_last_annotation(load_state(project), "second_opinion", annotator="Bea")
    labelling.delete_annotation(project, annotation)
    assert [pair.second.label for pair in annotators.list_pairs(load_state(project))] == [0]
    remove_file(project, "unlabelled")
    assert annotators.list_pairs(load_state(project)) == []


def test_two_people_who_check_one_article_at_once_both_keep_their_label(project):
    state = load_state(project)
    article = labelling.list_unchecked_articles(state)[0]
    for annotator in ("Al", "Bea", "Bea"):
        labelling.save_label(state, article, len(annotator) - 2, "random", annotator=annotator)
    state = load_state(project)
    (pair,) = annotators.list_pairs(state)
    assert (pair.first, pair.second) == (annotators.Opinion("Al", 0), annotators.Opinion("Bea", 1))
    assert (state.corpus.audit.labels, len(state.annotation_log)) == ([0], 2)
