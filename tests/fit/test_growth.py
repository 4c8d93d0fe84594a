"""scikit-learn's further criteria and options, against brute force and against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from scipy import sparse

import cdtree
import reference
from brute_force import check_against_brute_force, estimator

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]


def make_table(rng, criterion, n_rows, n_outputs=1, n_classes=None, **options):
    n_classes = (n_classes or rng.integers(2, 5)) if criterion in ("gini", "entropy") else 0
    X, y, weights, categorical = reference.random_table(rng, n_rows, n_classes, **options)
    if criterion == "poisson":
        y = np.maximum(y, 0)
        y[0] += 1
    if n_outputs > 1:
        others = [np.where(rng.random(n_rows) < 0.5, y, rng.permutation(y)) for _ in range(n_outputs - 1)]
        y = np.column_stack([y, *others])
    return X, y, weights, categorical


def smooth_table(rng, criterion, n_rows=400, n_outputs=1):
    """Without ties between splits, at least in large nodes."""
    X = rng.normal(size=(n_rows, 5)).astype(np.float32)
    y = X @ rng.normal(size=(5, n_outputs)) + rng.normal(size=(n_rows, n_outputs))
    y = (y > 0).astype(int) if criterion in ("gini", "entropy") else np.exp(y / 2)
    return X, y.squeeze(), rng.uniform(0.5, 2, n_rows)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize("seed", range(8))
def test_every_criterion_matches_brute_force(criterion, n_outputs, seed):
    rng = np.random.default_rng([seed, n_outputs])
    is_large, min_leaf = seed >= 6, int(rng.choice([1, 1, 3]))
    categories = min_leaf == 1 and criterion not in ("absolute_error", "poisson")
    table = make_table(rng, criterion, 230 if is_large else rng.integers(2, 50), n_outputs, categories=categories)
    check_against_brute_force(criterion, *table, min_leaf, 2 if is_large else None)


@pytest.mark.parametrize("criterion", ["absolute_error", "poisson"])
def test_categories_are_divided_by_their_level(criterion):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 20, 600)
    high = rng.random(20) < 0.5
    y = 1 + 10 * high[codes] + rng.random(600)
    tree = estimator(criterion, max_depth=1, categorical_features=[0]).fit(codes[:, None], y)
    centre = np.median if criterion == "absolute_error" else np.mean
    expected = np.where(high[codes], centre(y[high[codes]]), centre(y[~high[codes]]))
    np.testing.assert_allclose(tree.predict(codes[:, None]), expected)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize(
    ("n_outputs", "options"),
    [
        (1, {"max_leaf_nodes": 7}),
        (2, {"max_leaf_nodes": 9, "max_depth": 3}),
        (2, {"min_impurity_decrease": 0.02, "min_samples_leaf": 10}),
        (2, {"ccp_alpha": 0.02, "min_weight_fraction_leaf": 0.05}),
        (1, {"monotonic_cst": [1, -1, 0, 1, 0], "max_depth": 4, "min_samples_leaf": 15}),
        (1, {"monotonic_cst": [-1, 1, 1, 0, 0], "max_leaf_nodes": 6}),
    ],
)
def test_options_give_scikit_learns_predictions(criterion, n_outputs, options):
    X, y, weights = smooth_table(np.random.default_rng(1), criterion, n_outputs=n_outputs)
    ours, theirs = (estimator(criterion, module, **options).fit(X, y, weights) for module in (cdtree, sklearn.tree))
    method = "predict_proba" if criterion in ("gini", "entropy") else "predict"
    np.testing.assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-12)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_constrained_predictions_never_turn_back(criterion, splitter, seed):
    rng = np.random.default_rng(seed)
    X, y, weights, categorical = make_table(rng, criterion, 300, n_classes=2)
    direction = rng.choice([-1, 1])
    tree = estimator(criterion, splitter=splitter, random_state=seed, categorical_features=categorical)
    tree.set_params(monotonic_cst={"x0": direction}).fit(X, y, weights)
    values = []
    for value in np.unique(X[~np.isnan(X[:, 0]), 0]):
        X[:, 0] = value
        values.append(tree.predict_proba(X)[:, 1] if criterion in ("gini", "entropy") else tree.predict(X))
    assert (np.diff(values, axis=0) * direction >= 0).all()


def test_a_boolean_column_can_be_constrained_and_a_category_cannot():
    table = {"paid": [True, True, False, False], "town": ["a", "b", "a", "b"]}
    tree = cdtree.DecisionTreeRegressor(monotonic_cst={"paid": 1})
    assert tree.fit(table, [3, 3, 1, 1]).predict(table).tolist() == [3, 3, 1, 1]
    assert tree.fit(table, [1, 1, 3, 3]).predict(table).tolist() == [2, 2, 2, 2]
    with pytest.raises(ValueError, match="'town', whose categories have no order"):
        tree.set_params(monotonic_cst=[0, 1]).fit(table, [1, 1, 3, 3])


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(12))
def test_a_sparse_table_gives_the_tree_of_its_dense_copy(criterion, seed):
    rng = np.random.default_rng(seed)
    n_rows, n_outputs = rng.choice([12, 80, 700]), rng.choice([1, 1, 2])
    X, y, weights, _ = make_table(rng, criterion, n_rows, n_outputs, 2, missing_cells=seed % 2)
    X = np.hstack([X, rng.normal(size=(n_rows, 30)).round(seed % 3 * 4)])
    X[rng.random(X.shape) < rng.choice([0, 0.5, 0.9, 0.99, 1], X.shape[1])] = 0
    X = X.astype(rng.choice([np.float32, np.float64]))
    tree = estimator(
        criterion,
        splitter=rng.choice(["best", "random"]),
        max_features=[None, 1, 5, 20][rng.integers(4)],
        min_samples_leaf=rng.choice([1, 3]),
        min_weight_fraction_leaf=rng.choice([0, 0.0123]),
        monotonic_cst=rng.integers(-1, 2, X.shape[1]) if n_outputs == 1 and seed % 3 == 0 else None,
        missing=rng.choice(["learn", "learn", "mode"]),
        random_state=seed,
    )
    matrix = sparse.coo_array(X).asformat(rng.choice(["csr", "csc", "coo"]))
    reference.assert_same_tree(sklearn.clone(tree).fit(X, y, weights), tree.fit(matrix, y, weights), exact=False)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("seed", range(4))
def test_sorting_at_each_node_gives_the_tree_of_one_sort(criterion, seed, monkeypatch):
    X, y, weights, categorical = make_table(np.random.default_rng(seed), criterion, 300)
    tree = estimator(criterion, max_features=1 + seed % 2, random_state=seed, categorical_features=categorical)
    kept = sklearn.clone(tree).fit(X, y, weights)
    monkeypatch.setattr("cdtree._fit.sort.MAX_COLUMNS_PER_DRAW", 0)
    reference.assert_same_tree(kept, tree.fit(X, y, weights), exact=False)


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize(
    "options", [{}, {"max_features": 3, "random_state": 0}, {"splitter": "random", "random_state": 0}]
)
@pytest.mark.parametrize("form", ["C", "F", "frame"])
def test_a_table_of_mostly_zeros_gives_the_same_tree_when_compressed(criterion, options, form, monkeypatch):
    rng = np.random.default_rng(0)
    X, y, weights, categorical = make_table(rng, criterion, 1000)
    table = pd.get_dummies(pd.Series(rng.zipf(1.3, 1000) % 90), prefix="is")
    table = table.join(reference.as_frame(X, dict.fromkeys(categorical, 7)))
    table = table if form == "frame" else np.array(table.select_dtypes(exclude="category"), float, order=form)
    compressed = estimator(criterion, **options).fit(table, y, weights)
    monkeypatch.setattr("cdtree._fit.sort.MAX_DENSITY", 0)
    reference.assert_same_tree(compressed, estimator(criterion, **options).fit(table, y, weights), exact=False)


@pytest.mark.parametrize("options", [{"max_features": 2}, {"splitter": "random"}, {"max_leaf_nodes": 300}])
def test_random_trees_follow_the_seed_and_not_the_threads(options):
    X, y, _ = smooth_table(np.random.default_rng(0), "gini", 60_000)
    first, second, other = (
        estimator("gini", n_jobs=n_jobs, random_state=seed, **options).fit(X, y)
        for n_jobs, seed in [(1, 0), (2, 0), (1, 1)]
    )
    reference.assert_same_tree(first, second)
    assert np.array_equal(first.apply(X), other.apply(X)) == ("max_leaf_nodes" in options)
    assert first.score(X, y) == 1 or first.get_n_leaves() == 300


def test_columns_and_thresholds_are_drawn_evenly():
    X = np.random.default_rng(0).random((50, 4))
    X[:2], X[:, 3] = [[0], [1]], 7
    stump = estimator("squared_error", max_depth=1, max_features=1, splitter="random")
    trees = [stump.set_params(random_state=seed).fit(X, X[:, 0]).model_.trees[0] for seed in range(900)]
    np.testing.assert_allclose(np.bincount([tree.feature[0] for tree in trees]), [300] * 3, atol=50)
    np.testing.assert_allclose(np.histogram([tree.threshold[0] for tree in trees], 3, (0, 1))[0], [300] * 3, atol=50)


@pytest.mark.parametrize("criterion", ["absolute_error", "poisson"])
@pytest.mark.parametrize("unit", [2.0**-200, 2.0**200])
def test_the_targets_unit_does_not_matter(criterion, unit):
    X, y, _ = smooth_table(np.random.default_rng(0), criterion)
    plain = estimator(criterion, ccp_alpha=0.01).fit(X, y).model_.trees[0]
    scaled = estimator(criterion, ccp_alpha=0.01 * unit).fit(X, y * unit).model_.trees[0]
    np.testing.assert_allclose(scaled.value / unit, plain.value)
    np.testing.assert_allclose(scaled.impurity / unit, plain.impurity, atol=1e-12)
