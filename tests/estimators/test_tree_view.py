"""`tree_`, and the parts of scikit-learn that read it."""

import gc
import pickle
import weakref

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.exceptions import NotFittedError
from sklearn.inspection import partial_dependence, permutation_importance

import cdtree
import zoo
from cdtree import C45Classifier, CARTClassifier, DecisionTreeClassifier, DecisionTreeRegressor, ID3Classifier
from twins import NAMES, twins


def preorder(tree):
    order, pending = [], [0]
    while pending:
        order.append(node := pending.pop())
        if tree.children_left[node] >= 0:
            pending += [tree.children_right[node], tree.children_left[node]]
    return order


def walk(tree, row):
    node = 0
    while tree.children_left[node] >= 0:
        x = float(row[tree.feature[node]])
        goes_left = tree.missing_go_to_left[node] if np.isnan(x) else x <= tree.threshold[node]
        node = (tree.children_left if goes_left else tree.children_right)[node]
    return node


@pytest.mark.parametrize("n_outputs", [1, 2])
@pytest.mark.parametrize("name", NAMES)
def test_the_arrays_are_scikit_learns_in_another_order(name, n_outputs):
    *estimators, X = twins(name, 0.2, n_outputs)
    ours, theirs = (estimator.tree_ for estimator in estimators)
    order = preorder(ours)
    for array in ("feature", "threshold", "value", "impurity", "n_node_samples", "weighted_n_node_samples"):
        np.testing.assert_allclose(getattr(ours, array)[order], getattr(theirs, array), atol=1e-12, strict=True)
    np.testing.assert_array_equal(ours.missing_go_to_left[order], theirs.missing_go_to_left, strict=True)
    for size in ("node_count", "max_depth", "n_leaves", "n_features", "n_outputs", "n_classes", "max_n_classes"):
        np.testing.assert_array_equal(getattr(ours, size), getattr(theirs, size))
    X = X.astype(np.float32)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), strict=True)
    np.testing.assert_array_equal(ours.decision_path(X).toarray()[:, order], theirs.decision_path(X).toarray())
    np.testing.assert_array_equal(ours.compute_node_depths()[order], theirs.compute_node_depths())
    for normalize in (True, False):
        np.testing.assert_allclose(*(tree.compute_feature_importances(normalize) for tree in (ours, theirs)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("estimator", [DecisionTreeClassifier(), CARTClassifier(missing="learn"), ID3Classifier()])
def test_walking_the_arrays_ends_where_apply_does(estimator, dtype):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 3)).round(1).astype(dtype)
    y = X.sum(axis=1) + rng.normal(size=300) > 0
    X[rng.random(X.shape) < 0.1] = np.nan
    tree = estimator.fit(X, y).tree_
    near = np.concatenate([np.nextafter(tree.threshold, -np.inf), tree.threshold, np.nextafter(tree.threshold, np.inf)])
    near = rng.choice(near[abs(near) < 9], (300, 3))
    for rows in (X, near, near.astype(np.float32)):
        np.testing.assert_array_equal([walk(tree, row) for row in rows], estimator.apply(rows))


@pytest.mark.parametrize("seed", range(5))
def test_columns_of_two_levels_have_thresholds(seed):
    rng = np.random.default_rng(seed)
    bits = np.where(rng.random((200, 3)) < 0.2, np.nan, rng.integers(0, 2, (200, 3)))
    X = pd.DataFrame(bits, columns=["flag", "sex", "code"])
    X["flag"] = X["flag"].astype("boolean")
    X["sex"] = X["sex"].map({0: "f", 1: "m"})
    X["code"] = pd.Categorical(10 + 10 * X["code"], [20, 10])
    fitted = DecisionTreeRegressor().fit(X, rng.normal(size=200))
    numbers = bits * [1, 1, 10] + [0, 0, 10]
    np.testing.assert_array_equal([walk(fitted.tree_, row) for row in numbers], fitted.apply(X))


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("learn", "threshold", "categories of column"),
        ("id3", "children_left", "a branch per category"),
        ("surrogate", "missing_go_to_left", "missing values do not all go to one child"),
    ],
)
def test_an_array_that_would_be_wrong_is_refused_and_the_others_remain(name, array, cause):
    fitted, rows = zoo.case(name)
    with pytest.raises(ValueError, match=cause):
        getattr(fitted.tree_, array)
    np.testing.assert_array_equal(fitted.tree_.value[fitted.apply(rows), 0], fitted.predict_proba(rows))


def test_a_tree_that_blends_has_no_side_for_missing_values():
    tree = C45Classifier().fit(np.arange(10.0)[:, None], np.arange(10) > 4).tree_
    assert tree.threshold[0] == 4
    with pytest.raises(ValueError, match="'x0', whose missing values"):
        _ = tree.missing_go_to_left


def test_it_is_read_only():
    tree = twins(NAMES[0])[0].tree_
    for array in (tree.value, tree.threshold, tree.impurity, tree.children_left):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError, match="read-only"):
        tree.max_depth = 1


def test_it_is_built_once_for_each_fit_and_leaves_no_trace():
    fitted, _, X = twins(NAMES[0])
    before = pickle.dumps(fitted)
    assert fitted.tree_.threshold is fitted.tree_.threshold
    assert pickle.dumps(fitted) == before
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted.tree_)).threshold, fitted.tree_.threshold)
    model = weakref.ref(fitted.model_)
    assert fitted.fit(X, np.zeros(len(X))).tree_.threshold.tolist() == [-2]
    gc.collect()
    assert model() is None


def test_a_forests_trees_have_one_each():
    X = twins(NAMES[1], 0.2)[2]
    forest = cdtree.RandomForestRegressor(3, random_state=0).fit(X, np.arange(len(X)))
    assert not hasattr(forest, "tree_")
    np.testing.assert_array_equal([[walk(tree.tree_, row) for tree in forest] for row in X], forest.apply(X))


def test_it_needs_a_fit():
    assert not hasattr(DecisionTreeClassifier(), "tree_")
    with pytest.raises(NotFittedError):
        sklearn.tree.export_text(DecisionTreeClassifier())


@pytest.mark.parametrize("name", NAMES)
def test_scikit_learn_prints_and_draws_it_as_its_own(name):
    ours, theirs, _ = twins(name)
    assert sklearn.tree.export_text(ours, show_weights=True) == sklearn.tree.export_text(theirs, show_weights=True)
    labels, boxes = [], []
    for tree in (ours, theirs):
        labels.append([label.get_text() for label in sklearn.tree.plot_tree(tree, filled=True)])
        dot = sklearn.tree.export_graphviz(tree, filled=True)
        boxes.append([line.partition(" ")[2] for line in dot.splitlines() if "[label=" in line])
    plt.close("all")
    assert labels[0] == labels[1]
    assert boxes[0] == boxes[1]
    assert len(boxes[0]) == ours.tree_.node_count


@pytest.mark.parametrize("features", [[0], [2, 0]])
@pytest.mark.parametrize("name", NAMES)
def test_partial_dependence_is_scikit_learns(name, features):
    *trees, X = twins(name)
    ours, theirs = (partial_dependence(tree, X, features, grid_resolution=7)["average"] for tree in trees)
    np.testing.assert_allclose(ours, theirs, strict=True)


def test_inspection_takes_a_table_with_categories():
    X = pd.DataFrame({"size": np.repeat([0.0, 1.0], 30), "colour": list("rgb") * 20, "noise": 0.0})
    y = X["size"] + X["colour"].map({"b": 10, "g": 40, "r": 20})
    fitted = DecisionTreeRegressor().fit(X, y)
    for method in ("recursion", "brute"):
        options = {"categorical_features": ["colour"], "method": method}
        np.testing.assert_allclose(partial_dependence(fitted, X, ["colour"], **options).average, [[10.5, 40.5, 20.5]])
        both = partial_dependence(fitted, X, ["size", "colour"], **options).average
        np.testing.assert_allclose(both, [[[10, 40, 20], [11, 41, 21]]])
    assert permutation_importance(fitted, X, y, random_state=0).importances_mean.argsort().tolist() == [2, 0, 1]
