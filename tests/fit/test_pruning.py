"""Pruning on held-out rows gives the smallest subtree with the least loss."""

import copy
import itertools

import numpy as np
import pytest

import reference
from cdtree import (
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)
from cdtree._fit.held_out import hold_out
from cdtree._fit.training import read_training_set

GROWN = {"pruning": None, "cp": 0, "max_depth": 4, "min_samples_split": 4, "min_samples_leaf": 2}
COSTS = np.array([[0, 1, 4], [2, 0, 1], [1, 3, 0]])
ESTIMATORS = [
    DecisionTreeClassifier(max_depth=4),
    DecisionTreeRegressor(max_depth=4),
    ID3Classifier(max_depth=2),
    C45Classifier(pruning=None, max_depth=3),
    CARTClassifier(risk="error", **GROWN),
    CARTClassifier(risk="error", costs=COSTS, **GROWN),
    CARTClassifier(risk="brier", **GROWN),
    CARTRegressor(**GROWN),
]


def is_regressor(estimator):
    return isinstance(estimator, DecisionTreeRegressor | CARTRegressor)


def losses(estimator, values, y):
    if is_regressor(estimator):
        return (values[:, 0] - y) ** 2
    if getattr(estimator, "risk", None) == "brier":
        return ((values - np.eye(3)[y]) ** 2).sum(axis=1)
    costs = 1 - np.eye(3) if getattr(estimator, "costs", None) is None else estimator.costs
    return costs[y, (values @ costs).round(11).argmin(axis=1)]


def all_subtrees(tree, as_leaf, stopped, node=0):
    """The loss and the number of leaves of each way to prune."""
    found = [(as_leaf[node], int(tree.weight[node] > 0))]
    if tree.n_children[node]:
        children = range(tree.first_child[node], tree.first_child[node] + tree.n_children[node])
        for parts in itertools.product(*(all_subtrees(tree, as_leaf, stopped, child) for child in children)):
            found.append((stopped[node] + sum(loss for loss, _ in parts), sum(size for _, size in parts)))
    return found


def node_losses(fitted, X, y, weights):
    """Per node, the loss of the rows that reach it and of those that end there. A blended row counts in parts."""
    tree = fitted.model_.trees[0]
    as_leaf, stopped = np.zeros((2, len(tree.weight)))
    for row, target, weight in zip(reference.encode(fitted.model_, X), y, weights, strict=True):
        loss = weight * losses(fitted, tree.value, np.full(len(tree.value), target))
        for node, share, ends in reference.visits(tree, row):
            as_leaf[node] += share * loss[node]
            stopped[node] += share * loss[node] * ends
    return as_leaf, stopped


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
@pytest.mark.parametrize("seed", range(6))
def test_prune_finds_the_best_of_all_subtrees_and_leaves_the_original_alone(estimator, seed):
    rng = np.random.default_rng(seed)
    X, y, _, categorical = reference.random_table(rng, 200, 0 if is_regressor(estimator) else 3)
    fitted = copy.copy(estimator).set_params(categorical_features=categorical).fit(X[:120], y[:120])
    before, held_out = copy.deepcopy(fitted), (X[120:], y[120:], rng.choice([0, 1, 2.5], 80))
    pruned = fitted.prune(*held_out)
    reference.assert_same_tree(fitted, before)
    subtrees = all_subtrees(fitted.model_.trees[0], *node_losses(fitted, *held_out))
    least = min(loss for loss, _ in subtrees)
    assert node_losses(pruned, *held_out)[1].sum() == pytest.approx(least)
    assert pruned.get_n_leaves() == min(size for loss, size in subtrees if loss <= least + 1e-9)


@pytest.mark.parametrize("estimator", ESTIMATORS[2:], ids=lambda each: type(each).__name__)
@pytest.mark.parametrize("seed", range(3))
def test_reduced_error_is_growing_on_some_rows_and_pruning_on_the_rest(estimator, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (240, 6)).astype(float)
    y = (X[:, 0] + X[:, 1] * X[:, 2] + (rng.random(240) < 0.3)).astype(int) % 3
    training = read_training_set(X, y, None, is_classifier=not is_regressor(estimator), categorical_features=None)
    held_out = np.isin(np.arange(240), hold_out(training, 0.25, seed))
    if not is_regressor(estimator):
        assert np.abs(np.bincount(y[held_out]) - np.bincount(y) / 4).max() < 1
    expected = copy.copy(estimator).fit(X[~held_out], y[~held_out]).prune(X[held_out], y[held_out])
    fitted = copy.copy(estimator).set_params(pruning="reduced_error", validation_fraction=0.25, random_state=seed)
    np.testing.assert_array_equal(fitted.fit(X, y).apply(X), expected.apply(X))


@pytest.mark.parametrize(("X", "y"), [([[0], [1]], ["a"]), ([[0], [1]], ["c", "d"])])
def test_held_out_labels_that_cannot_be_used_are_named(X, y):
    with pytest.raises(ValueError, match="y_val"):
        ID3Classifier().fit([[0], [1]], ["a", "b"]).prune(X, y)
