"""scikit-learn's conventions, and the parameters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import reference
from cdtree import DecisionTreeClassifier, DecisionTreeRegressor


@parametrize_with_checks([DecisionTreeClassifier(), DecisionTreeRegressor()])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("criterion", "squared_error"),
        ("max_depth", 0),
        ("max_depth", 2.5),
        ("min_samples_split", 1),
        ("min_samples_leaf", 1.5),
        ("min_samples_leaf", "3"),
        ("min_impurity_decrease", float("nan")),
        ("class_weight", "equal"),
        ("class_weight", {0: -1}),
        ("class_weight", {"0": 2}),
        ("class_weight", {0: 0, 1: 0}),
        ("categorical_features", ["absent"]),
        ("missing", "surrogate"),
        ("n_jobs", 0),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        DecisionTreeClassifier(**{name: value}).fit([[0.0], [1.0]], [0, 1])


def test_class_weight_multiplies_sample_weight():
    X, y, _, _ = reference.random_table(np.random.default_rng(0), 200, 3)
    weights = np.linspace(1, 2, len(y))
    weighted = DecisionTreeClassifier().fit(X, y, weights * np.array([2, 1, 0.5])[y])
    reference.assert_same_tree(DecisionTreeClassifier(class_weight={0: 2, 2: 0.5}).fit(X, y, weights), weighted)


def test_balanced_classes_have_equal_weight():
    fitted = DecisionTreeClassifier(class_weight="balanced").fit(np.zeros((10, 1)), list("aaaaaaabbc"))
    np.testing.assert_allclose(fitted.predict_proba([[0]]), [[1 / 3] * 3])
    assert fitted.predict([[0]]) == ["a"]


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
def test_mode_fills_gaps_in_training_and_prediction(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=300), "colour": rng.choice(list("rggb"), 300)})
    y = rng.integers(0, 3, 300)
    gappy = X.mask(rng.random(X.shape) < 0.2)
    filled = gappy.fillna({"size": gappy["size"].median(), "colour": "g"})
    fitted = kind(missing="mode").fit(gappy, y)
    np.testing.assert_array_equal(fitted.apply(gappy), kind().fit(filled, y).apply(filled))
    np.testing.assert_array_equal(fitted.apply(X.assign(colour="new")), fitted.apply(X.assign(colour="g")))


def test_verbose_shows_a_bar_that_ends_full(capsys):
    DecisionTreeClassifier(verbose=1).fit([[0.0], [1.0], [2.0]], [0, 1, 0])
    assert "3/3" in capsys.readouterr().err


def test_a_pickled_estimator_predicts_the_same():
    X, y, weights, categorical = reference.random_table(np.random.default_rng(3), 200, 3)
    fitted = DecisionTreeClassifier(categorical_features=categorical).fit(X, y, weights)
    expected = fitted.predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), expected)
