import numpy as np
import pytest
import torch

from verbalize.data.term_matching import TermIndex
from verbalize.inference.rules import Rule, apply_rules
from verbalize.scorers.objective import MULTI_LABEL, MultiLabelObjective


def test_the_multi_label_loss_is_binary_cross_entropy_summed_over_classes():
    logits, targets = torch.tensor([[2.0, -1.0], [0.0, 90.0]]), torch.tensor([[1.0, 0.3], [0.0, 0.0]])
    expected = 2 * torch.nn.functional.binary_cross_entropy_with_logits(logits, targets)
    assert MULTI_LABEL.compute_loss(logits, targets).item() == pytest.approx(expected.item())


def test_the_fallback_class_is_predicted_exactly_where_no_other_is():
    objective = MultiLabelObjective((0.5, 0.5, 0.2), fallback_index=1)
    probabilities = objective.compute_probabilities(np.array([[1.0, 9, -1], [-1, -9, -9]]))
    assert objective.select_labels(probabilities).tolist() == [(0, 2), (1,)]
    assert probabilities[0, 1] == pytest.approx((1 - probabilities[0, 0]) * (1 - probabilities[0, 2]))


def test_a_rule_switches_only_its_own_class():
    rules = [Rule(0, "include", "bus"), Rule(0, "exclude", "usb"), Rule(1, "exclude", "tram"), Rule(2, "include", "ad")]
    index = TermIndex(["a bus", "a usb bus", "a tram", "an ad", "a bus ad"], "en")
    objective = MultiLabelObjective(fallback_index=2)
    logits = apply_rules(np.tile([-5.0, 5, 0], (5, 1)), rules, index, objective)
    assert objective.select_labels(objective.compute_probabilities(logits)).tolist() == [(0, 1), (1,), (2,), (2,), (0,)]
