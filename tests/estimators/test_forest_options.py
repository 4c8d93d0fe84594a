"""Forests with sampled columns, several outputs, sparse tables and the trees' other options."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

from cdtree import RandomForestClassifier, RandomForestRegressor
from forests import assert_same_forest, both_forests, needs_1_9, numbers, peer


@both_forests
def test_the_forest_is_as_accurate_as_scikit_learns(make):
    X, y = numbers(make, 3000, 9)
    forest = make(30, random_state=0).fit(X[:1000], y[:1000])
    expected = peer(forest).fit(X[:1000], y[:1000])
    assert forest.score(X[1000:], y[1000:]) == pytest.approx(expected.score(X[1000:], y[1000:]), abs=0.025)
    assert forest.get_n_leaves() == pytest.approx(sum(tree.get_n_leaves() for tree in expected), rel=0.05)


@pytest.mark.parametrize("max_features", [1, None])
def test_equal_columns_are_equally_important(max_features):
    X, y = numbers(RandomForestRegressor, n_columns=1)
    forest = RandomForestRegressor(300, max_depth=2, max_features=max_features, random_state=0).fit(np.tile(X, 3), y)
    np.testing.assert_allclose(forest.feature_importances_, 1 / 3, atol=0.1)


@both_forests
def test_the_paths_of_the_trees_lie_side_by_side(make):
    X, y = numbers(make)
    for n_trees in (1, 3):
        forest = make(n_trees, random_state=0).fit(X, y)
        paths, starts = forest.decision_path(X)
        assert len(starts) == n_trees + 1 and starts[-1] == paths.shape[1]
        for tree, start, stop in zip(forest, starts, starts[1:], strict=False):
            np.testing.assert_array_equal(paths[:, start:stop].toarray(), tree.decision_path(X).toarray())


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
@pytest.mark.parametrize(
    "forest",
    [
        RandomForestRegressor(),
        *(
            RandomForestClassifier(class_weight=each)
            for each in (None, "balanced", "balanced_subsample", [{0: 2, 1: 1}, {0: 1, 1: 3}])
        ),
    ],
    ids=repr,
)
@needs_1_9
def test_several_outputs_on_one_column_give_scikit_learns_forest(forest):
    X, y = numbers(RandomForestRegressor, n_columns=1)
    y = np.column_stack([y, np.random.default_rng(1).normal(X[:, 0] ** 2)])
    method, oob = "predict", "oob_prediction_"
    if isinstance(forest, RandomForestClassifier):
        y, method, oob = (y > 0.5).astype(int), "predict_proba", "oob_decision_function_"
    forest.set_params(n_estimators=20, max_depth=2, oob_score=True, random_state=0).fit(X, y)
    expected = peer(forest).fit(X, y)
    np.testing.assert_allclose(getattr(forest, method)(X), getattr(expected, method)(X), atol=1e-12)
    np.testing.assert_allclose(np.nan_to_num(getattr(forest, oob)), getattr(expected, oob), atol=1e-12)
    assert np.isnan(getattr(forest, oob)).any() or forest.oob_score_ == pytest.approx(expected.oob_score_)


def test_several_outputs_of_many_classes_have_no_oob_score():
    X, y = numbers(RandomForestClassifier)
    with pytest.raises(ValueError, match="two classes in each"):
        RandomForestClassifier(30, oob_score=True).fit(X, np.column_stack([y, y]))


@both_forests
def test_a_sparse_table_gives_the_forest_of_the_dense_one(make):
    X, y = numbers(make, n_columns=9)
    X[abs(X) < 1] = 0
    weights = np.arange(len(y)) % 4
    forest = make(40, max_depth=3, min_samples_leaf=10, oob_score=True, random_state=0)
    dense = clone(forest).fit(X, y, weights)
    forest.fit(sparse.csr_array(X), y, weights)
    np.testing.assert_array_equal(forest.apply(sparse.csr_array(X)), dense.apply(X))
    assert forest.oob_score_ == pytest.approx(dense.oob_score_)
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert_same_forest(clone(forest).fit(sparse.csc_array(X), y, weights), forest)


@pytest.mark.parametrize("settings", [{"criterion": "poisson"}, {"criterion": "absolute_error"}, {"max_leaf_nodes": 5}])
def test_the_trees_options_reach_each_tree(settings):
    X, y = numbers(RandomForestRegressor, n_columns=1)
    forest = RandomForestRegressor(3, max_depth=3, random_state=0, **settings).fit(X, np.exp(y))
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        alone = clone(tree).set_params(**settings).fit(X[rows], np.exp(y)[rows])
        np.testing.assert_allclose(tree.predict(X), alone.predict(X))


def test_a_poisson_sample_of_zeros_predicts_zero():
    X, y = np.arange(20.0)[:, None], np.arange(20) == 0
    forest = RandomForestRegressor(20, criterion="poisson", random_state=0).fit(X, y)
    lacking = [tree for tree, rows in zip(forest, forest.estimators_samples_, strict=True) if 0 not in rows]
    assert lacking and not any(tree.predict(X).any() for tree in lacking)


def test_a_monotonic_forest_is_monotonic():
    X, y = numbers(RandomForestRegressor)
    forest = RandomForestRegressor(10, monotonic_cst=[1, 0, 0, 0], max_features=2, random_state=0).fit(X, y)
    assert (forest.predict(X + np.array([0.1, 0, 0, 0])) >= forest.predict(X)).all()
    flags = pd.DataFrame(X > 0, columns=list("abcd"))
    forest.set_params(monotonic_cst={"a": -1}).fit(flags, y)
    assert (forest.predict(flags.assign(a=True)) <= forest.predict(flags.assign(a=False))).all()
