"""The scikit-learn estimator and the Python functions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import verbalize
from tests import tiny_models
from verbalize import Classifier, VerbalizeError

LABELLED = pd.read_csv(tiny_models.LABELLED)
TEXTS, LABELS = LABELLED["text"].tolist(), LABELLED["label"].tolist()
TEST_TEXTS = tiny_models.read_texts()[:12]
UNLABELLED_TEXTS = tiny_models.read_texts(tiny_models.UNLABELLED)[:20]


@pytest.fixture(scope="module")
def estimator(models):
    return Classifier(recipe="quick", **models)


@pytest.fixture(scope="module")
def fitted_classifier(estimator):
    return clone(estimator).fit(TEXTS, LABELS, unlabelled=UNLABELLED_TEXTS)


def test_fit_and_train_give_the_same_classifier(fitted_classifier, models):
    trained = verbalize.train(tiny_models.LABELLED, unlabelled=UNLABELLED_TEXTS, recipe="quick", **models)
    assert trained.classes_ == fitted_classifier.classes_.tolist() == sorted(tiny_models.CLASSES)
    assert np.array_equal(trained.predict_proba(TEST_TEXTS), fitted_classifier.predict_proba(TEST_TEXTS))
    assert trained.manifest.unlabelled_rows == 20


def test_a_clone_has_the_parameters_and_is_not_fitted(fitted_classifier):
    copy = clone(fitted_classifier)
    assert is_classifier(copy)
    assert copy.get_params() == fitted_classifier.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(TEST_TEXTS)


def test_a_saved_classifier_predicts_the_same_list(fitted_classifier, tmp_path):
    fitted_classifier.save(tmp_path / "classifier.zip")
    loaded = Classifier.load(tmp_path / "classifier.zip")
    assert loaded.predict(TEST_TEXTS) == fitted_classifier.predict(TEST_TEXTS)
    assert loaded.predict(TEST_TEXTS) == [
        loaded.classes_[index] for index in loaded.predict_proba(TEST_TEXTS).argmax(1)
    ]


def test_integer_labels_keep_their_type_and_numeric_order(estimator):
    codes = np.array([{"Education": 10, "Environment": 2, "Health": -1, "Transport": 33}[name] for name in LABELS])
    classifier = clone(estimator).fit(np.array(TEXTS), codes)
    assert classifier.classes_.tolist() == [-1, 2, 10, 33]
    assert classifier.classes_.dtype == codes.dtype
    assert classifier.predict(TEXTS) == classifier.classes_[classifier.predict_proba(TEXTS).argmax(1)].tolist()
    assert classifier.score(TEXTS, codes) > 0.8


def test_integer_labels_index_the_classes_parameter(estimator):
    named = clone(estimator).set_params(classes=tiny_models.CLASSES)
    by_index = clone(named).fit(TEXTS, [tiny_models.CLASSES.index(name) for name in LABELS])
    by_name = clone(named).fit(TEXTS, LABELS)
    assert by_name.classes_.tolist() == sorted(tiny_models.CLASSES)
    assert [tiny_models.CLASSES[index] for index in by_index.predict(TEST_TEXTS)] == by_name.predict(TEST_TEXTS)
    assert np.array_equal(
        by_index.predict_proba(TEST_TEXTS)[:, np.argsort(tiny_models.CLASSES)], by_name.predict_proba(TEST_TEXTS)
    )
    with pytest.raises(VerbalizeError, match="y has the label 4"):
        named.fit(TEXTS[:2], [0, 4])


@pytest.mark.parametrize(
    "labels", [np.array(LABELS), np.array(LABELS) == "Health", np.unique(LABELS, return_inverse=True)[1] * 5]
)
def test_cross_val_score_gives_the_log_loss_of_each_fold(estimator, labels):
    texts, folds = np.array(TEXTS, object), StratifiedKFold(2)
    scores = cross_val_score(estimator, TEXTS, labels, cv=folds, scoring="neg_log_loss", error_score="raise")
    train_rows, test_rows = next(folds.split(texts, labels))
    probabilities = clone(estimator).fit(texts[train_rows], labels[train_rows]).predict_proba(texts[test_rows])
    assert scores[0] == pytest.approx(-log_loss(labels[test_rows], probabilities))


def test_a_grid_search_accepts_numpy_parameters(estimator, tmp_path):
    grid = {"k": np.array([3]), "seed": np.array([1])}
    search = GridSearchCV(estimator, grid, cv=2, scoring="accuracy", error_score="raise").fit(TEXTS, LABELS)
    search.best_estimator_.save(tmp_path / "best.zip")
    assert Classifier.load(tmp_path / "best.zip").manifest.seed == 1


def test_a_pipeline_passes_the_unlabelled_texts(estimator, fitted_classifier):
    select_text = FunctionTransformer(lambda frame: frame["text"])
    pipeline = Pipeline([("select", select_text), ("classifier", clone(estimator))])
    pipeline.fit(LABELLED, LABELLED["label"], classifier__unlabelled=UNLABELLED_TEXTS)
    assert np.array_equal(
        pipeline.predict_proba(pd.DataFrame({"text": TEST_TEXTS})), fitted_classifier.predict_proba(TEST_TEXTS)
    )


def test_fit_accepts_a_shuffled_frame_and_missing_labels(estimator):
    frame = LABELLED.sample(frac=1, random_state=0)
    labels = frame["label"].where(frame.index >= 4)
    manifest = clone(estimator).fit(frame[["text"]], labels).manifest
    assert (manifest.labelled_rows, manifest.unlabelled_rows, manifest.text_columns) == (28, 4, ("text",))


def test_fit_never_splits_a_label(estimator):
    labels = [name.replace("Education", "Health|Transport") for name in LABELS]
    assert clone(estimator).fit(TEXTS, labels).classes_.tolist() == sorted(set(labels))


def test_an_empty_text_has_no_class(fitted_classifier):
    expected = fitted_classifier.predict(TEST_TEXTS[:1])
    assert fitted_classifier.predict(["", TEST_TEXTS[0], " "]) == [None, *expected, None]
    assert fitted_classifier.predict(pd.DataFrame({"text": [None, TEST_TEXTS[0]]})) == [None, *expected]
    assert fitted_classifier.score(["", TEST_TEXTS[0]], expected * 2) == 0.5
    assert fitted_classifier.predict([]) == []


@pytest.mark.parametrize(("texts", "expected_message"), [("One text.", "list of texts"), ([3], "must be a string")])
def test_predict_rejects_anything_but_a_collection_of_texts(fitted_classifier, texts, expected_message):
    with pytest.raises(VerbalizeError, match=expected_message):
        fitted_classifier.predict(texts)


def test_fit_rejects_labels_of_another_length(estimator):
    with pytest.raises(VerbalizeError, match="X has 32 rows and y has 31"):
        clone(estimator).fit(TEXTS, LABELS[1:])


def test_evaluate_excludes_the_training_rows(fitted_classifier):
    test = pd.read_csv(tiny_models.TEST)
    with pytest.warns(UserWarning, match="32 set aside"):
        metrics = verbalize.evaluate(fitted_classifier, pd.concat([LABELLED, test]))
    assert metrics["rows"] == len(test)
    assert metrics["accuracy"] == fitted_classifier.score(test["text"], test["label"])
