"""The trainer on synthetic vectors with known classes."""

from typing import get_args

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge as ReferenceRidge
from sklearn.metrics import f1_score
from torch.nn.functional import normalize
from torch.testing import assert_close

from tests.scorers.toy_scorer import ProjectionScorer
from verbalize import VerbalizeError
from verbalize.common.progress import ignore_progress
from verbalize.data.corpus import Examples
from verbalize.scorers.head import LinearHead
from verbalize.scorers.ngrams import NgramScorer
from verbalize.training.active_learning import find_label_issues, select_query
from verbalize.training.class_priors import PriorEstimator
from verbalize.training.hyperparameters import DEFAULT_HYPERPARAMETERS, Hyperparameters, Stage
from verbalize.training.multi_label import MultiLabelTrainer, select_thresholds
from verbalize.training.ridge import Ridge
from verbalize.training.sampling import sample_stratified
from verbalize.training.temperature_scaling import compute_disagreement_discount
from verbalize.training.trainer import Trainer

FOLDS = [list(range(start, 64, 4)) for start in range(4)]
UNIFORM, SKEWED, UNSTATED = (0.25,) * 4, (0.7, 0.15, 0.1, 0.05), [None] * 4


def make_dataset(priors=UNIFORM, row_count=600, distance=3.0):
    """Return two noisy scorers, their features and the true labels. The first scorer is biased to the last class."""
    torch.manual_seed(0)
    centers, labels = distance * torch.eye(4, 32), torch.multinomial(torch.tensor(priors), row_count, replacement=True)
    features = {
        "words": centers[labels, None] + torch.randn(row_count, 2, 32),
        "sentences": normalize(centers[labels] + torch.randn(row_count, 32))[:, None],
    }
    word_weight, sentence_weight = (normalize(centers + 0.6 * torch.randn(4, 32)) for _ in range(2))
    scorers = [
        ProjectionScorer("words", word_weight, torch.tensor([0, 0, 0, 3.0])),
        ProjectionScorer("sentences", sentence_weight),
    ]
    return scorers, features, labels


def select_labels(true_labels):
    return dict(enumerate(true_labels[:64].tolist()))


def add_ngrams(scorers, features, labels):
    """Give each row a text with a term for its label, and a term of its own."""
    scorer = NgramScorer(field="text")
    articles = [{"text": f"the term{label} of row{row}"} for row, label in enumerate(labels.tolist())]
    return [*scorers, scorer], features | {scorer.kind: scorer.encode_articles(articles, ignore_progress)}


def compute_accuracy(logits, true_labels):
    return (logits.argmax(1) == true_labels).float().mean()


@pytest.mark.parametrize("row_count", [5, 30])
def test_ridge_matches_scikit_learn(row_count):
    torch.manual_seed(0)
    features, targets = torch.randn(row_count, 8), torch.randn(row_count, 3)
    ridge, reference = Ridge(features, 2.0), ReferenceRidge(2.0, fit_intercept=False)
    assert_close(ridge.solve_weights(targets), torch.tensor(reference.fit(features, targets).coef_.T).float())
    expected = reference.fit(features[1:], targets[1:]).predict(features[:1])
    assert_close(ridge.predict_leave_one_out(targets)[:1], torch.tensor(expected).float())


@pytest.mark.parametrize("priors", [UNIFORM, SKEWED, SKEWED[::-1]])
def test_unsupervised_fit_beats_raw_scores_and_estimates_priors(priors):
    scorers, features, true_labels = make_dataset(priors)
    fit = Trainer(scorers, features, UNSTATED).fit_head({})
    raw_accuracy = compute_accuracy(scorers[0].score_classes(features["words"]), true_labels)
    assert compute_accuracy(fit.head.compute_logits(scorers, features), true_labels) > max(0.9, raw_accuracy)
    assert_close(fit.priors, torch.tensor(priors), atol=0.12, rtol=0)


@pytest.mark.parametrize("row_count", [100, 400])
@pytest.mark.parametrize("fallback_index", [None, 2])
@pytest.mark.parametrize("trainer_class", [Trainer, MultiLabelTrainer])
def test_saved_head_reproduces_the_logits_of_unlabelled_rows(trainer_class, fallback_index, row_count):
    scorers, features, true_labels = make_dataset(row_count=row_count)
    scorers, features = add_ngrams(scorers, features, true_labels)
    fit = trainer_class(scorers, features, UNSTATED, fallback_index=fallback_index).fit_head(
        select_labels(true_labels), FOLDS
    )
    logits = LinearHead.from_tensors(fit.head.to_tensors()).compute_logits(scorers, features)
    columns = [index for index in range(4) if trainer_class is Trainer or index != fallback_index]
    assert fit.head.term_weight.abs().max() > 0
    # After self-training, a training row has its leave-one-out score.
    assert_close(logits[64:, columns], fit.logits[64:, columns], atol=1e-3 if row_count < 150 else 0.5, rtol=0)


def test_terms_decide_where_the_vectors_hold_nothing():
    scorers, features, true_labels = make_dataset(distance=0.0)
    fit = Trainer(*add_ngrams(scorers, features, true_labels), UNSTATED).fit_head(select_labels(true_labels), FOLDS)
    assert compute_accuracy(fit.logits[64:], true_labels[64:]) > 0.9
    unique_term = NgramScorer(field="text").encode_articles([{"text": "row3"}], ignore_progress)[0, 0]
    assert unique_term not in fit.head.term_ids


@pytest.mark.parametrize("trainer_class", [Trainer, MultiLabelTrainer])
def test_held_out_logits_know_nothing_of_random_labels(trainer_class):
    scorers, features, _ = make_dataset()
    random_labels = torch.randint(4, (600,))
    scorers, features = add_ngrams(scorers, features, torch.randint(4, (600,)))
    folds = [list(range(start, 400, 4)) for start in range(4)]
    fit = trainer_class(scorers, features, UNSTATED).fit_head(dict(enumerate(random_labels[:400].tolist())), folds)
    assert compute_accuracy(fit.logits[:400], random_labels[:400]) < 0.32


def make_fallback_dataset(share):
    """Class 3 has no center of its own: its rows are spread over 20 other topics."""
    scorers, features, true_labels = make_dataset((*[(1 - share) / 3] * 3, share), row_count=1500, distance=4.0)
    is_fallback = true_labels == 3
    topics = 4.0 * torch.eye(32)[torch.randint(4, 24, (int(is_fallback.sum()),))]
    features["words"][is_fallback] = topics[:, None] + torch.randn(len(topics), 2, 32)
    features["sentences"][is_fallback] = normalize(topics + torch.randn(len(topics), 32))[:, None]
    for scorer in scorers:
        scorer.weight = torch.eye(4, 32) * torch.tensor([[1.0], [1], [1], [0]])
    return scorers, features, true_labels


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_fallback_share_is_estimated_without_labels(share):
    scorers, features, true_labels = make_fallback_dataset(share)
    logits = Trainer(scorers, features, UNSTATED, fallback_index=3).fit_head({}).logits
    assert float((logits.argmax(1) == 3).float().mean()) == pytest.approx(share, abs=0.08)
    assert compute_accuracy(logits, true_labels) > 0.88


@pytest.mark.parametrize("is_marked", [True, False])
def test_labels_picked_from_the_named_classes_leave_the_fallback_share(is_marked):
    scorers, features, true_labels = make_fallback_dataset(0.85)
    rows = (true_labels != 3).nonzero()[:60, 0].tolist()
    fit = Trainer(scorers, features, UNSTATED, fallback_index=3).fit_head(
        {row: int(true_labels[row]) for row in rows}, [rows[::2], rows[1::2]], actively_sampled=rows * is_marked
    )
    assert float((fit.logits.argmax(1) == 3).float().mean()) == pytest.approx(0.85, abs=0.08)


@pytest.mark.parametrize(("label_count", "min_f1"), [(0, 0.7), (100, 0.88)])
def test_multi_label_finds_several_classes_in_a_row(label_count, min_f1):
    torch.manual_seed(0)
    is_member = torch.rand(800, 6) < 0.2
    features = {"words": (4 * is_member.float() @ torch.eye(6, 32) + torch.randn(800, 32))[:, None]}
    scorers = [ProjectionScorer("words", torch.eye(6, 32) + 0.1 * torch.randn(6, 32))]
    labels = {row: tuple(is_member[row].nonzero()[:, 0].tolist()) for row in range(label_count)}
    fit = MultiLabelTrainer(scorers, features, [None] * 6).fit_head(labels)
    is_predicted = fit.logits.sigmoid() >= fit.thresholds
    assert f1_score(is_member[100:], is_predicted[100:], average="macro") > min_f1
    assert {0, 1, 2} <= set(is_predicted.sum(1).tolist())


def test_threshold_is_half_the_expected_f1():
    # Predicting the ten rows at 0.8 has an expected F1 of 2 * 8 / (10 + 10).
    probabilities = torch.tensor([[0.8, 0.05]] * 10 + [[0.2, 0.05]] * 10)
    assert select_thresholds(probabilities, DEFAULT_HYPERPARAMETERS).tolist() == pytest.approx([0.4, 0.25])


@pytest.mark.parametrize("distance", [1.0, 1.5, 3.0])
def test_mean_confidence_matches_accuracy(distance):
    scorers, features, true_labels = make_dataset(row_count=1500, distance=distance)
    folds = [list(range(start, 200, 4)) for start in range(4)]
    logits = Trainer(scorers, features, UNSTATED).fit_head(dict(enumerate(true_labels[:200].tolist())), folds).logits
    assert_close(logits[200:].softmax(1).amax(1).mean(), compute_accuracy(logits, true_labels), atol=0.05, rtol=0)


def test_disagreement_discount_vanishes_with_agreement_or_labels():
    torch.manual_seed(0)
    scores, unrelated = torch.randn(2, 500, 4)
    assert compute_disagreement_discount([scores, 0.1 * scores + 7], 0, DEFAULT_HYPERPARAMETERS) == 1
    assert compute_disagreement_discount([scores, unrelated], 0, DEFAULT_HYPERPARAMETERS) < 0.5
    assert 0.9 < compute_disagreement_discount([scores, unrelated], 640, DEFAULT_HYPERPARAMETERS) < 1


@pytest.mark.parametrize("float_type", [float, np.float32, np.float64])
def test_stated_prior_is_kept(float_type):
    scorers, features, _ = make_dataset()
    fit = Trainer(scorers, features, [float_type(0.4), None, None, None]).fit_head({})
    assert fit.priors[0] == pytest.approx(0.4)


def test_labels_override_misleading_scorers():
    scorers, features, true_labels = make_dataset()
    for scorer in scorers:
        scorer.weight = scorer.weight.flip(0)
    fit = Trainer(scorers, features, UNSTATED).fit_head(select_labels(true_labels), FOLDS)
    assert compute_accuracy(fit.head.compute_logits(scorers, features)[64:], true_labels[64:]) > 0.9


@pytest.mark.parametrize("stage", get_args(Stage))
def test_disabling_a_stage_changes_the_logits(stage):
    scorers, features, true_labels = make_dataset(SKEWED)
    labels = select_labels(true_labels)
    default, ablated = (
        Trainer(scorers, features, UNSTATED, hyperparameters, fallback_index=0).fit_head(labels, FOLDS).logits
        for hyperparameters in (DEFAULT_HYPERPARAMETERS, Hyperparameters(disabled_stages=frozenset([stage])))
    )
    assert (default - ablated).abs().max() > 1e-2
    assert compute_accuracy(ablated, true_labels) > 0.7


def test_disabling_a_scorer_equals_omitting_it():
    scorers, features, _ = make_dataset()
    disabled = Trainer(scorers, features, UNSTATED, Hyperparameters(disabled_scorers=frozenset(["words"]))).fit_head({})
    omitted = Trainer(scorers[1:], features, UNSTATED).fit_head({})
    assert_close(disabled.head.compute_logits(scorers, features), omitted.head.compute_logits(scorers[1:], features))


def test_unknown_stage_or_scorer_is_refused():
    scorers, features, _ = make_dataset(row_count=10)
    with pytest.raises(VerbalizeError, match="disabled_stages"):
        Hyperparameters(disabled_stages=frozenset(["self-training"]))
    with pytest.raises(VerbalizeError, match="disabled_scorers"):
        Trainer(scorers, features, UNSTATED, Hyperparameters(disabled_scorers=frozenset(["nli"])))


def test_progress_is_reported_per_fold():
    scorers, features, true_labels = make_dataset(row_count=100)
    steps = []
    Trainer(scorers, features, UNSTATED).fit_head(select_labels(true_labels), FOLDS, progress=steps.append)
    assert [(step.stage, step.done, step.total) for step in steps] == [("Learning", done, 6) for done in range(7)]


@pytest.mark.parametrize("row_count", [999, 1000, 1001, 2001])
def test_stratified_sample_fills_the_limit(row_count):
    labels = np.random.default_rng(0).choice(4, row_count, p=SKEWED)
    rows = sample_stratified(labels.tolist(), 1000, seed=0)
    assert len(set(rows)) == min(row_count, 1000)
    np.testing.assert_allclose(np.bincount(labels[rows]), np.bincount(labels) * len(rows) / row_count, atol=1)


def test_flipped_labels_rank_first_in_label_issues():
    scorers, features, true_labels = make_dataset()
    labels, flipped_rows = select_labels(true_labels), (3, 20, 41)
    labels |= {row: (labels[row] + 1) % 4 for row in flipped_rows}
    logits = Trainer(scorers, features, UNSTATED).fit_head(labels, FOLDS).logits[:64]
    issues = find_label_issues(Examples([{"text": str(row)} for row in labels], list(labels.values())), logits)
    expected = {(str(row), labels[row], int(true_labels[row])) for row in flipped_rows}
    assert {(issue.article["text"], issue.label, issue.predicted) for issue in issues[:3]} == expected


def test_query_is_the_available_row_with_the_smallest_margin():
    logits, features = torch.tensor([[9.0, 0], [0.1, 0], [0, 0.2], [0, 5]]), torch.eye(4)
    assert select_query(logits, features, []) == 1
    assert select_query(logits, features, [1]) == 2
    assert select_query(logits, features, [0, 1], [2, 3]) is None


def test_class_without_labels_keeps_its_pseudo_label_prior():
    pseudo_labels = torch.eye(3).repeat(100, 1)
    priors = PriorEstimator([None] * 3, torch.tensor([900.0, 300, 0]), Hyperparameters()).estimate_priors(pseudo_labels)
    assert priors.tolist() == pytest.approx([1 / 2, 1 / 6, 1 / 3], abs=0.005)
