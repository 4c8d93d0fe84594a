"""Every split is as good as the best that brute force finds."""

import numpy as np
import pytest
import sklearn.tree

import reference
from brute_force import check_against_brute_force, estimator
from cdtree import DecisionTreeClassifier, DecisionTreeRegressor

TASKS = [("gini", 2), ("gini", 3), ("gini", 11), ("entropy", 2), ("entropy", 4), ("entropy", 11), ("squared_error", 0)]


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("seed", range(10))
def test_small_trees_match_brute_force(criterion, n_classes, seed):
    rng = np.random.default_rng([seed, n_classes])
    min_leaf = int(rng.choice([1, 1, 4]))
    table = reference.random_table(rng, rng.integers(2, 60), n_classes, categories=min_leaf == 1)
    check_against_brute_force(criterion, *table, min_leaf, None)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("seed", range(6))
def test_skipping_blocks_loses_no_split(criterion, n_classes, seed):
    rng = np.random.default_rng([seed, n_classes, 1])
    min_leaf = int(rng.choice([1, 1, 40]))
    X, y, *rest = reference.random_table(rng, 500, n_classes, categories=min_leaf == 1)
    check_against_brute_force(criterion, X, rng.permutation(y) if seed % 2 else y, *rest, min_leaf, 2)


@pytest.mark.parametrize(("criterion", "n_classes"), TASKS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("missing_cells", [False, True])
def test_without_ties_the_tree_is_scikit_learns(criterion, n_classes, weighted, missing_cells):
    rng = np.random.default_rng(n_classes)
    X = rng.normal(size=(20_000, 5)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=len(X))
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    X[rng.random(X.shape) < 0.1 * missing_cells] = np.nan
    weights = rng.random(len(y)) if weighted else None
    limits = {"max_depth": 5, "min_samples_leaf": 150, "min_samples_split": 0.02, "min_impurity_decrease": 2e-4}
    limits["min_weight_fraction_leaf"] = 0.02 * weighted
    ours = estimator(criterion, **limits).fit(X, y, weights)
    theirs = estimator(criterion, sklearn.tree, random_state=0, **limits).fit(X, y, weights)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    method = "predict_proba" if n_classes else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize(("criterion", "n_classes"), [("gini", 2), ("entropy", 3), ("squared_error", 0)])
def test_ccp_alpha_and_its_path_are_scikit_learns(criterion, n_classes):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(2000, 3)).astype(np.float32), rng.random(2000)
    y = X[:, 0] + rng.normal(size=len(X))
    y = y.argsort().argsort() * n_classes // len(y) if n_classes else y
    ours, theirs = (estimator(criterion, module, min_samples_leaf=60) for module in (None, sklearn.tree))
    path, expected = (each.cost_complexity_pruning_path(X, y, weights) for each in (ours, theirs))
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(path.impurities, expected.impurities)
    for alpha in path.ccp_alphas:
        n_leaves = theirs.set_params(ccp_alpha=alpha * 1.000001).fit(X, y, weights).get_n_leaves()
        assert ours.set_params(ccp_alpha=alpha).fit(X, y, weights).get_n_leaves() == n_leaves


@pytest.mark.parametrize("seed", range(12))
def test_the_sort_is_exact_at_any_scale(seed):
    """Alternating labels in value order need every neighbouring pair told apart."""
    rng = np.random.default_rng(seed)
    n = 70_000 if seed < 4 else 300
    values = [
        rng.normal(size=n).astype(np.float32),
        rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
        1 + rng.integers(0, n, n) * 2.0**-52,
        np.concatenate([1e300 + rng.integers(0, 99, n // 2) * 1e285, 10 ** rng.uniform(40, 308, n // 2)]),
    ][seed % 4]
    rank = np.unique(values, return_inverse=True)[1]
    fitted = DecisionTreeRegressor().fit(values[:, None], rank)
    assert fitted.get_n_leaves() == rank.max() + 1
    np.testing.assert_array_equal(fitted.predict(values[:, None]), rank)


def test_labels_too_wide_for_an_entry_give_the_best_split():
    rng = np.random.default_rng(0)
    x = rng.integers(0, 12, 140_000).astype(float)  # 18 bits of row, 14 of label
    y = rng.integers(0, 5000, len(x)) + 5000 * (x > 4)
    tree = DecisionTreeClassifier(max_depth=1).fit(x[:, None], y).model_.trees[0]
    assert tree.threshold[0] == 4.5
    assert tree.gain[0] == pytest.approx(reference.best_gain("gini", x[:, None], y, np.ones(len(y)), []))


def test_of_equal_splits_the_first_column_and_lowest_threshold_win():
    x = np.arange(400.0)
    x[0] = -0.5  # or it would seem to number the rows
    y = (x >= 100) & (x < 300)
    tree = DecisionTreeClassifier(max_depth=1).fit(np.column_stack([x, -x, x]), y, np.full(400, 0.1))
    assert tree.to_text().startswith("x0 <= 99.5")


def test_an_impure_node_splits_at_zero_gain():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == y


def test_many_levels_and_classes_find_a_planted_division():
    rng = np.random.default_rng(0)
    for n_levels in (14, 60, 400):
        x = rng.integers(0, n_levels, 20_000)
        y = np.where(x % 2, rng.integers(0, 2, len(x)), rng.integers(2, 5, len(x)))
        fitted = DecisionTreeClassifier(max_depth=1, categorical_features=[0]).fit(x[:, None], y)
        np.testing.assert_array_equal(fitted.apply(x[:, None]), 1 + x % 2)
