"""Checks a tree's splits against every possible one."""

import numpy as np
import pytest

import cdtree
import reference


def estimator(criterion, module=None, **parameters):
    module = module or cdtree
    kind = module.DecisionTreeClassifier if criterion in ("gini", "entropy") else module.DecisionTreeRegressor
    return kind(criterion=criterion, **({"category_penalty": 0} if module is cdtree else {}) | parameters)


def check_against_brute_force(criterion, X, y, sample_weight, categorical, min_leaf, max_depth):
    fitted = estimator(criterion, categorical_features=categorical, min_samples_leaf=min_leaf, max_depth=max_depth).fit(
        X, y, sample_weight
    )
    tree = fitted.model_.trees[0]
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    masks = reference.rows_by_node(tree, reference.encode(fitted.model_, X))
    for node, (rows, depth) in enumerate(zip(masks, tree.depths(), strict=True)):
        assert rows.sum() == tree.n_rows[node] >= min(min_leaf, len(y))
        assert weights[rows].sum() == pytest.approx(tree.weight[node])
        total = reference.impurity(criterion, y[rows], weights[rows]) / (np.log(2) if criterion == "entropy" else 1)
        assert tree.impurity[node] * tree.weight[node] == pytest.approx(total * len(y) / y.size, abs=1e-8)
        if depth == max_depth or (y[rows] == y[rows][0]).all():
            assert tree.n_children[node] == 0
            continue
        best = reference.best_gain(criterion, X[rows], y[rows], weights[rows], categorical, min_leaf)
        assert (best is None) == (tree.n_children[node] == 0)
        if best is not None:
            left = masks[tree.first_child[node]][rows]
            assert reference.gain(criterion, y[rows], weights[rows], left) == pytest.approx(best, abs=1e-8)
            assert tree.gain[tree.test_start[node]] == pytest.approx(best, abs=1e-8)
