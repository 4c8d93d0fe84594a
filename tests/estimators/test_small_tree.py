"""Small trees: their promises, and the search against every tree of a tiny table."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cdtree import SmallTreeClassifier, SmallTreeRegressor
from cdtree._fit.boost.binning import Binning
from cdtree._fit.small import search
from cdtree._fit.small.binned import BinnedLesson


def mixed_table(seed, n_rows=1500):
    rng = np.random.default_rng(seed)
    shops = rng.integers(60, size=n_rows)
    X = pd.DataFrame(
        {
            "a": rng.normal(size=n_rows),
            "b": rng.integers(8, size=n_rows).astype(float),
            "kind": rng.choice(["x", "y", "z"], n_rows),
            "shop": [f"s{shop}" for shop in shops],
        }
    )
    mean = np.sin(2 * X.a) + X.a + 0.3 * X.b * np.where(X.kind == "x", 1, -1) + np.cos(shops)
    X = X.mask(rng.random(X.shape) < 0.08)
    return X, mean.to_numpy() + rng.normal(size=n_rows)


@pytest.mark.parametrize("seed", range(10))
def test_the_search_finds_the_best_trees_of_a_few_binary_columns(seed):
    rng = np.random.default_rng(seed)
    bins, y = rng.integers(2, size=(200, 3)).astype(np.uint8), rng.integers(-5, 6, 200)
    y = y + 4 * (bins[:, 0] ^ bins[:, 1]) * bins[:, 2]
    stats = np.column_stack([np.ones(200), y, y * y, np.ones(200)])
    binned = BinnedLesson([Binning(j, 2, np.array([0.5])) for j in range(3)], bins, stats, {})

    @functools.cache
    def best(rows, n_leaves):
        rows = np.array(rows)
        if n_leaves == 1:
            return ((y[rows] - y[rows].mean()) ** 2).sum()
        sides = [[tuple(rows[bins[rows, j] == side]) for side in (0, 1)] for j in range(3)]
        pairs = [(a, b, k) for a, b in sides if a and b for k in range(1, n_leaves)]
        return min((best(a, k) + best(b, n_leaves - k) for a, b, k in pairs), default=np.inf)

    found = search.find_shapes(binned, 0, search.Limits(8, 99, 1, np.zeros(3, np.int8)), int)
    least = np.array([best(tuple(range(200)), n_leaves) for n_leaves in range(1, len(found.losses) + 1)])
    assert (found.losses >= least - 1e-9).all()
    assert_allclose(found.losses[:2], least[:2])
    assert_allclose(found.losses, least, rtol=0.03)


def test_it_sees_past_a_split_that_gains_nothing_alone():
    X = np.random.default_rng(0).integers(2, size=(2000, 5))
    y = X[:, 1] ^ X[:, 3]
    tree = SmallTreeClassifier(max_leaf_nodes=8).fit(X, y)
    assert (tree.get_n_leaves(), tree.score(X, y)) == (4, 1)


@pytest.mark.parametrize("n_rows", [500, 5000])
def test_it_uses_no_more_leaves_than_help(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    assert SmallTreeClassifier().fit(X, rng.random(n_rows) < 0.4).get_n_leaves() == 1
    assert SmallTreeRegressor().fit(X, rng.normal(size=n_rows)).get_n_leaves() == 1
    assert SmallTreeClassifier().fit(X, X[:, 0] > 0.3).get_n_leaves() == 2
    assert SmallTreeClassifier().fit(X, (X[:, 0] > 0) ^ (rng.random(n_rows) < 0.1)).get_n_leaves() == 2
    assert SmallTreeRegressor().fit(X, 3 * (X[:, 0] > 0) + rng.normal(size=n_rows)).get_n_leaves() == 2


def test_probabilities_are_calibrated_and_never_certain():
    (X, y), (X_new, y_new) = mixed_table(0, 4000), mixed_table(1, 30_000)
    chances = SmallTreeClassifier().fit(X, y > 1).predict_proba(X_new)[:, 1]
    by_leaf = pd.DataFrame({"chance": chances, "seen": y_new > 1}).groupby("chance").transform("mean")
    assert np.abs(by_leaf.seen - chances).mean() < 0.035
    certain = SmallTreeClassifier().fit(X.fillna({"a": 0}), X.a > 0).predict_proba(X)
    assert 0 < certain.min() < certain.max() < 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", [SmallTreeClassifier, SmallTreeRegressor])
def test_every_size_keeps_its_limits_and_constraints_and_counts_real_rows(kind, seed):
    X, y = mixed_table(seed, 600)
    is_classifier = kind is SmallTreeClassifier
    y, directions = y > 0 if is_classifier else y, {"a": 1, "b": (-1) ** seed}
    fitted = kind(max_leaf_nodes=12, max_depth=5, min_samples_leaf=9, monotonic_cst=directions).fit(X, y)
    assert fitted.sizes_["n_leaves"][0] == 1 < fitted.sizes_["n_leaves"][-1] <= 12
    for size in fitted.sizes_["n_leaves"]:
        small = fitted.with_leaves(size)
        tree = small.model_.trees[0]
        leaves = tree.n_children == 0
        assert small.get_n_leaves() == size
        assert small.get_depth() <= 5
        assert_array_equal(np.bincount(small.apply(X), minlength=len(leaves))[leaves], tree.n_rows[leaves])
        assert tree.n_rows.min() >= 9
        if is_classifier:
            assert_array_equal(np.bincount(small.apply(X), y, len(leaves))[leaves], tree.observed[leaves, 1])
        for name, direction in directions.items():
            grid = np.linspace(-3, 8, 23)
            moved = X.loc[X.index[:150].repeat(len(grid))].assign(**{name: np.tile(grid, 150)})
            values = small.predict_proba(moved)[:, 1] if is_classifier else small.predict(moved)
            assert (np.diff(values.reshape(150, -1)) * direction >= 0).all()


def test_the_sizes_are_scored_drawn_and_pickled():
    X, y = mixed_table(0)
    fitted = pickle.loads(pickle.dumps(SmallTreeClassifier(max_leaf_nodes=6).fit(X, y > 0)))
    scores = [fitted.with_leaves(size).score(X, y > 0) for size in range(1, 7)]
    assert_allclose(fitted.sizes_["train_score"], scores)
    training, given, _ = fitted.plot_sizes(X, y > 0).lines
    assert_allclose(training.get_ydata(), given.get_ydata())


def test_threads_and_rows_of_no_weight_change_nothing():
    X, y = mixed_table(0, 40_000)
    one, two = (SmallTreeRegressor(n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict(X), two.predict(X))
    weighted = SmallTreeRegressor().fit(X[:900], y[:900], np.arange(900) < 600)
    assert_array_equal(weighted.predict(X), SmallTreeRegressor().fit(X[:600], y[:600]).predict(X))


def test_class_weights_move_the_answers_but_not_the_counts():
    X, y = mixed_table(0)
    plain, balanced = (SmallTreeClassifier(class_weight=w).fit(X, y > 3) for w in (None, "balanced"))
    assert balanced.predict(X).sum() > 2 * plain.predict(X).sum()
    assert_array_equal(balanced.model_.trees[0].observed[0], np.bincount(y > 3))


@pytest.mark.parametrize("wrong", [{"max_leaf_nodes": 1}, {"max_leaf_nodes": 257}, {"min_samples_leaf": 0}])
def test_a_bad_parameter_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        SmallTreeClassifier(**wrong).fit([[0], [1]], [0, 1])


def test_a_missing_value_takes_the_branch_with_the_most_rows_if_training_had_none():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4))
    fitted = SmallTreeClassifier(class_weight={True: 5}).fit(X, X.sum(axis=1) + rng.normal(size=600) > 1)
    tree = fitted.model_.trees[0]
    inner = np.flatnonzero(tree.n_children)
    assert len(inner) > 8
    assert (2 * tree.n_rows[tree.first_child[inner] + tree.fallback[inner]] >= tree.n_rows[inner]).all()


def test_a_large_table_has_tiny_leaves_only_if_its_target_has_little_noise():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(2500, 8))
    X[:6, 1] = 20
    exact = (X[:, 0] > 2) ^ (X[:, 1:4] > 2).all(axis=1)
    noisy = (rng.random(2500) < 0.01 + 0.06 * X[:, 0] * X[:, 2]) | (X[:, 1] == 20)

    def smallest_leaf(y, **settings):
        return SmallTreeClassifier(**settings).fit(X, y).model_.trees[0].n_rows.min()

    assert smallest_leaf(noisy, min_samples_leaf=1) < 8 <= smallest_leaf(noisy)
    assert SmallTreeClassifier().fit(X > 2, exact).score(X > 2, exact) == 1
