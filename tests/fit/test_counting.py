"""Counting, and merging repeated rows, give the tree that the sorted lists give."""

import numpy as np
import pytest

import cdtree
from cdtree._fit import repeats, sort

ESTIMATORS = {
    "gini": cdtree.DecisionTreeClassifier(),
    "entropy": cdtree.DecisionTreeClassifier(criterion="entropy", min_samples_leaf=3),
    "best-first": cdtree.DecisionTreeClassifier(max_leaf_nodes=60, class_weight="balanced"),
    "squares": cdtree.DecisionTreeRegressor(min_samples_split=5),
    "monotonic": cdtree.DecisionTreeRegressor(monotonic_cst=[1, 0, 0, 0, 0, 0], min_samples_leaf=4),
    "forest": cdtree.RandomForestClassifier(2, random_state=0),
    "regression forest": cdtree.RandomForestRegressor(2, random_state=0, min_samples_leaf=2),
    "merged forest": cdtree.RandomForestRegressor(2, random_state=0),
    "CART": cdtree.CARTClassifier(cv=3, missing="surrogate", se_rule=0),
    "CART regression": cdtree.CARTRegressor(pruning=None),
    "C4.5": cdtree.C45Classifier(),
    "ID3": cdtree.ID3Classifier(max_depth=6),
}


def table(seed, n_rows=5000):
    """From 2 to 400 values in a column; or, for every third seed, so few that most rows repeat."""
    rng = np.random.default_rng(seed)
    sizes = [3, 2, 4, 3, 2, 5] if seed % 3 == 0 else [40, 2, 400, 7, 20, n_rows]
    X = np.column_stack([np.floor(rng.random(n_rows) ** 2 * size) for size in sizes])
    signal = X[:, 0] / sizes[0] + X[:, 1] * (X[:, 3] % 2) + X[:, 4] % 3 / 4 + rng.normal(size=n_rows) / 3
    X[:, 2] /= 7
    X[:, [2, 4]] += np.where(rng.random((n_rows, 2)) < 0.1 * (seed % 2), np.nan, 0)
    weights = [None, rng.integers(1, 4, n_rows), None, rng.random(n_rows) + 0.5][seed % 4]
    return X, signal, np.digitize(signal, [0.7] if seed < 3 else [0.3, 0.7, 1.2]), weights


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_tree_is_that_of_the_sorted_lists(name, seed, monkeypatch):
    X, signal, classes, weights = table(seed)
    estimator = ESTIMATORS[name].set_params(categorical_features=[3, 4])
    y = signal if "Regressor" in type(estimator).__name__ else classes
    counted = estimator.fit(X, y, weights).model_.trees
    monkeypatch.setattr(sort, "MIN_COUNTED_ROWS", np.inf)
    monkeypatch.setattr(repeats, "MIN_ROWS", np.inf)
    for ours, theirs in zip(counted, estimator.fit(X, y, weights).model_.trees, strict=True):
        for field, found, expected in zip(ours._fields, ours, theirs, strict=True):
            if field in ("weight", "impurity", "value", "gain"):
                np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-9, err_msg=field)
            else:
                np.testing.assert_array_equal(found, expected, err_msg=field)


def test_a_quiet_region_beside_an_outlier_is_split_exactly(monkeypatch):
    X = np.random.default_rng(0).integers(0, 30, (6000, 3)).astype(float)
    y = np.where(X[:, 0] == 0, 1e12, X[:, 1] % 7 * 1e-3)
    counted = cdtree.DecisionTreeRegressor().fit(X, y)
    monkeypatch.setattr(sort, "MIN_COUNTED_ROWS", np.inf)
    assert counted.to_text(max_leaves=None) == cdtree.DecisionTreeRegressor().fit(X, y).to_text(max_leaves=None)


@pytest.mark.parametrize("layout", ["dense", "sparse"])
@pytest.mark.parametrize("kind", [cdtree.DecisionTreeRegressor, cdtree.RandomForestRegressor])
def test_max_bins_limits_the_thresholds_and_keeps_the_rows_in_their_leaves(kind, layout):
    from scipy.sparse import csr_array

    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3)) * (rng.random((2000, 3)) < 0.7)
    X[::17, 1] = np.nan
    X = X if layout == "dense" else csr_array(X)
    options = {"n_estimators": 1, "bootstrap": False} if "Forest" in kind.__name__ else {}
    fitted = kind(max_bins=16, **options).fit(X, rng.normal(size=2000))
    tree = fitted.model_.trees[0]
    for j in range(3):
        assert 8 < len(set(tree.threshold[tree.feature == j]) - {np.inf}) < 16
    is_leaf = tree.n_children == 0
    np.testing.assert_array_equal(np.bincount(fitted.apply(X).ravel(), None, len(is_leaf)), tree.n_rows * is_leaf)


def test_bins_do_not_swallow_a_tail_and_enough_of_them_are_exact():
    x = np.arange(5000.0)[:, None]
    assert cdtree.DecisionTreeRegressor(max_bins=255).fit(x, 100 * (x[:, 0] > 4994)).predict(
        [[4990], [4999]]
    ).tolist() == [0, 100]
    X, y = x % 50, np.sin(x[:, 0] % 50)
    assert (
        cdtree.DecisionTreeRegressor(max_bins=50).fit(X, y).to_text()
        == cdtree.DecisionTreeRegressor().fit(X, y).to_text()
    )


@pytest.mark.parametrize("max_bins", [1, 2.5, 70_000, "many"])
def test_a_bad_max_bins_is_named(max_bins):
    with pytest.raises(ValueError, match="max_bins"):
        cdtree.DecisionTreeRegressor(max_bins=max_bins).fit([[0], [1]], [0, 1])
