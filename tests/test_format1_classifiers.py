"""Classifier files saved in format 1 load and give the probabilities that they gave when saved."""

import json
from pathlib import Path

import numpy as np
import pytest

from verbalize import Classifier

FIXTURES = Path(__file__).parent / "fixtures" / "format1"
EXPECTED = json.loads((FIXTURES / "expected.json").read_bytes())


@pytest.mark.parametrize("kind", EXPECTED["classifiers"])
def test_format1_classifier_gives_the_same_probabilities(kind):
    expected = EXPECTED["classifiers"][kind]
    classifier = Classifier.load(FIXTURES / "classifiers" / f"{kind}.zip")
    probabilities = classifier.predict_proba(EXPECTED["entity_rows" if kind == "entity" else "texts"])
    assert list(classifier.classes_) == expected["classes"]
    np.testing.assert_allclose(probabilities, expected["probabilities"], rtol=0, atol=1e-3)
