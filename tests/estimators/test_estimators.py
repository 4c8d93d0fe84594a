"""scikit-learn's conventions, and the parameters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import reference
from cdtree import (
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
    ID4Classifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from every_estimator import ALL, ESTIMATORS


def checks_that_cannot_hold(estimator):
    if isinstance(estimator, CARTClassifier | CARTRegressor):
        return {"check_sample_weight_equivalence_on_dense_data": "size limits and folds count rows, not weight"}
    if isinstance(estimator, RandomForestClassifier | RandomForestRegressor):
        reason = "a bootstrap draws as many times as there are rows"
        return {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}
    if isinstance(estimator, ID4Classifier):
        return {"check_sample_weight_equivalence_on_dense_data": "it shuffles the rows, and a stream's order matters"}
    return {}


# Such a check can pass by chance, when both trees are one leaf.
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=checks_that_cannot_hold, xfail_strict=False)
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


QUINLAN_REFUSES = {
    "missing": ["surrogate", "learn", None],
    "pruning": ["cv", True],
    "confidence": [0, 0.6, "low"],
    "subtree_raising": ["yes"],
    "max_depth": [0],
}
CART_REFUSES = {
    "missing": ["fractional"],
    "pruning": ["pessimistic"],
    "criterion": ["gain_ratio"],
    "cp": [-0.1, np.nan],
    "cv": [1, 2.5, "ten", None, [], [([0, 9], [1])], [([], [0, 1])]],
    "se_rule": [-1],
    "max_surrogates": [-1, 1.5],
    "category_penalty": [-1],
    "min_samples_leaf": [0],
    "random_state": ["seed"],
}
REFUSED = {
    ID3Classifier: QUINLAN_REFUSES,
    C45Classifier: QUINLAN_REFUSES | {"criterion": ["gini"], "min_cases": [0, np.nan]},
    CARTRegressor: CART_REFUSES,
    CARTClassifier: CART_REFUSES
    | {
        "risk": ["gini"],
        "priors": [[1], [1, 0], [2, -1], {0: 1}, "equal"],
        "costs": [[0, 1], [[1, 1], [1, 0]], [[0, 0], [1, 0]], [[0, -1], [1, 0]], [[0, np.inf], [1, 0]]],
    },
}


@pytest.mark.parametrize(
    ("make", "name", "value"),
    [(make, name, value) for make, names in REFUSED.items() for name, values in names.items() for value in values],
)
def test_a_setting_that_an_algorithm_does_not_take_is_named(make, name, value):
    with pytest.raises(ValueError, match=name):
        make(**{name: value}).fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize("make", REFUSED)
@pytest.mark.parametrize("fraction", [0, 1])
def test_a_bad_validation_fraction_is_named(make, fraction):
    with pytest.raises(ValueError, match="validation_fraction"):
        make(pruning="reduced_error", validation_fraction=fraction).fit([[0.0], [1.0]], [0, 1])


def test_class_weight_multiplies_sample_weight():
    X, y, _, _ = reference.random_table(np.random.default_rng(0), 200, 3)
    weights = np.linspace(1, 2, len(y))
    weighted = DecisionTreeClassifier().fit(X, y, weights * np.array([2, 1, 0.5])[y])
    reference.assert_same_tree(DecisionTreeClassifier(class_weight={0: 2, 2: 0.5}).fit(X, y, weights), weighted)


def test_balanced_classes_have_equal_weight():
    fitted = DecisionTreeClassifier(class_weight="balanced").fit(np.zeros((10, 1)), list("aaaaaaabbc"))
    np.testing.assert_allclose(fitted.predict_proba([[0]]), [[1 / 3] * 3])
    assert fitted.predict([[0]]) == ["a"]


@pytest.mark.parametrize("kind", ALL)
def test_mode_fills_missing_values_in_training_and_prediction(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=300), "colour": rng.choice(list("rggb"), 300)})
    y = rng.integers(0, 2, 300) + (X["size"] > 0) + 2 * (X["colour"] == "g")
    gappy = X.mask(rng.random(X.shape) < 0.2)
    filled = gappy.fillna({"size": gappy["size"].median(), "colour": "g"})
    fitted = kind(missing="mode").fit(gappy, y)
    np.testing.assert_array_equal(fitted.apply(gappy), kind(missing="mode").fit(filled, y).apply(filled))
    with pytest.warns(UserWarning, match="No value in column 'colour'"):
        np.testing.assert_array_equal(fitted.apply(X.assign(colour="new")), fitted.apply(X.assign(colour="g")))


def test_verbose_shows_a_bar_that_ends_full(capsys):
    DecisionTreeClassifier(verbose=1).fit([[0.0], [1.0], [2.0]], [0, 1, 0])
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize("make", [DecisionTreeClassifier, ID3Classifier, C45Classifier, CARTClassifier])
def test_a_pickled_estimator_predicts_the_same(make):
    X, y, weights, categorical = reference.random_table(np.random.default_rng(3), 200, 3)
    fitted = make(categorical_features=categorical).fit(X, y, weights)
    expected = fitted.predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), expected)


@pytest.mark.parametrize(
    ("criterion", "y", "cause"),
    [
        ("absolute_error", [1, 2], "absolute_error"),
        ("poisson", [1, 2], "poisson"),
        ("squared_error", np.eye(2), "one output"),
    ],
)
def test_prune_refuses_a_tree_whose_loss_it_does_not_have(criterion, y, cause):
    fitted = DecisionTreeRegressor(criterion=criterion).fit([[0], [1]], y)
    with pytest.raises(ValueError, match=cause):
        fitted.prune([[0], [1]], y)
