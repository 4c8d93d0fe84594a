"""Shapley values by their definition: a weighted sum over every subset of the columns."""

import itertools
import math

import numpy as np


def branch_taken(tree, node, row):
    for test in range(*tree.test_start[node : node + 2]):
        x, listed = row[tree.feature[test]], slice(*tree.level_start[test : test + 2])
        if np.isnan(x):
            continue
        branches = dict(zip(tree.levels[listed].tolist(), tree.branches[listed].tolist(), strict=True))
        if not branches:
            return tree.otherwise[test] if x > tree.threshold[test] else 1 - tree.otherwise[test]
        if (branch := branches.get(x, tree.otherwise[test])) >= 0:
            return branch
    return tree.fallback[node]


def worth(tree, row, known, node=0):
    """The tree's expected value for each subset. `known` is [subset, column]."""
    if not tree.n_children[node]:
        return np.tile(tree.value[node], (len(known), 1))
    children = tree.first_child[node] + np.arange(tree.n_children[node])
    below = np.array([worth(tree, row, known, child) for child in children])
    by_weight = np.average(below, axis=0, weights=tree.weight[children])
    branch = branch_taken(tree, node, row)
    own = below[branch] if branch >= 0 else tree.value[node] if branch == -1 else by_weight
    return np.where(known[:, [tree.feature[tree.test_start[node]]]], own, by_weight)


def shapley_values(model, row):
    """A `ModelData`'s values for an encoded row, [column, score], and its scores if no column is known."""
    n = len(row)
    known = np.array(list(itertools.product([False, True], repeat=n)))
    scores = np.tile(model.rule.start(model.tree_width), (len(known), 1))
    for t, tree in enumerate(model.trees):
        scores[:, model.rule.scores_fed(t, model.tree_width)] += worth(tree, row, known)
    scores /= model.rule.divisor(len(model.trees))
    values = []
    for has in known.T:
        weights = [1 / (n * math.comb(n - 1, size)) for size in known[~has].sum(axis=1)]
        values.append(weights @ (scores[has] - scores[~has]))
    return np.array(values), scores[0]


def assert_as_defined(fitted, X, encoded):
    model, values, expected = getattr(fitted, "model_", fitted)._data, fitted.shap_values(X), fitted.expected_value
    if isinstance(values, list):
        values, expected = np.concatenate(values, axis=2), np.concatenate(expected)
    tolerance = 1e-12 * max(np.abs(model.rule.start(1)).max(), *(np.abs(tree.value).max() for tree in model.trees))
    for found, row in zip(values, encoded, strict=True):
        defined, start = shapley_values(model, row)
        np.testing.assert_allclose(found.reshape(defined.shape), defined, rtol=0, atol=tolerance)
        np.testing.assert_allclose(expected, start, rtol=0, atol=tolerance)
