"""A tree that is grown from counts, on partitions, against the one grown on the whole table."""

import numpy as np
import pandas as pd
import pytest

from cdtree import DecisionTreeClassifier, DecisionTreeRegressor
from cdtree._fit.dask import trees
from cdtree._fit.partitions import Partitions
from cdtree._fit.tree_options import TreeOptions
from cluster import local_cluster

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")
pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    with local_cluster() as client:
        yield client


def table(rng, n):
    X = pd.DataFrame({
        "x": rng.normal(size=n).round(2),
        "single": rng.normal(size=n).astype(np.float32),
        "count": rng.integers(0, 6, n),
        "text": rng.choice(list("abcdefgh"), n),
        "size": pd.Categorical.from_codes(rng.integers(-1, 3, n), ["S", "M", "L"], ordered=True),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 40, n), "D"),
        "flag": rng.random(n) < 0.3,
    })  # fmt: skip
    y = X.x + X.text.isin(["a", "d"]) + X.flag * X.single + rng.normal(size=n)
    X.loc[n - 3 :, "text"] = "rare"
    for name in "x", "text", "day":
        X[name] = X[name].mask(rng.random(n) < 0.1)
    return X, y


def assert_same(found, expected, is_exact):
    for name, array in expected._asdict().items():
        if array is None:
            assert getattr(found, name) is None
        elif name in ("weight", "impurity", "value", "gain", "observed") and (not is_exact or name == "gain"):
            np.testing.assert_allclose(getattr(found, name), array, 1e-9, 1e-9, err_msg=name)
        else:
            np.testing.assert_array_equal(getattr(found, name), array, name, strict=True)


@pytest.mark.parametrize("seed", range(150))
def test_counts_give_the_builders_tree(seed, monkeypatch):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    monkeypatch.setattr(trees, "COUNTS_PER_PASS", pick(500, 10**6))
    X, y = table(rng, n := pick(12, 100, 700, 5000))
    X = X[pick(list(X), list(X), ["text", "count", "flag"])]
    options = pick({"max_depth": 5}, {"max_leaf_nodes": 12}, {"max_depth": 3, "max_leaf_nodes": 6})
    options |= {"min_samples_leaf": pick(1, 1, 4, 0.05), "max_bins": pick(None, 16)}
    options |= pick({}, {"min_samples_split": 30}, {"min_impurity_decrease": 0.003}, {"ccp_alpha": 0.004})
    options |= pick({}, {}, {"min_weight_fraction_leaf": 0.031})
    weights = pick(None, None, rng.integers(0, 4, n), fractions := rng.random(n))
    model, is_exact = DecisionTreeRegressor(**options), False
    if seed % 3:
        y, class_weight = np.digitize(y, pick([0], [-1, 0, 1, 2])), pick(None, None, {0: 3}, "balanced")
        model = DecisionTreeClassifier(criterion=pick("gini", "entropy"), class_weight=class_weight, **options)
        is_exact = weights is not fractions and class_weight != "balanced"
    found = trees.grow_in_partitions(Partitions(model._read(X, y, weights)), TreeOptions.of(model), model.max_bins)
    assert_same(found, model.fit(X, y, weights).model_.trees[0], is_exact)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(max_depth=4, verbose=1),
        DecisionTreeClassifier(max_leaf_nodes=8, class_weight={"low": 2}, min_samples_leaf=9, max_bins=20),
        DecisionTreeRegressor(max_depth=3),
    ],
)
def test_a_cluster_grows_the_local_tree(cluster, model):
    X, y = table(np.random.default_rng(0), 2000)
    if is_classifier := isinstance(model, DecisionTreeClassifier):
        y = pd.Series(np.where(y > 0, "high", "low")).mask(y.index > 1990, "rare")
    frame = X.assign(y=y, is_kept=(X.index < 400) | (X.index >= 800))  # which empties a partition
    spread = dd.from_pandas(frame, npartitions=5)
    spread, frame = spread[spread.is_kept], frame[frame.is_kept]
    expected = model.fit(frame[list(X)], frame.y).model_
    assert_same(model.fit(spread[list(X)], spread.y).model_.trees[0], expected.trees[0], is_classifier)
    assert (model.predict(X) == expected.predict(X)).all() or not is_classifier


@pytest.mark.parametrize("kind", [DecisionTreeClassifier, DecisionTreeRegressor])
@pytest.mark.parametrize("n_labels", [1, 3])
def test_weighted_arrays_are_rounded_as_local_ones_are(cluster, kind, n_labels):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(300_000, 3)).astype(np.float32), rng.integers(0, 9, 300_000)
    X[:, 2] = np.nan
    y = (X[:, 0] * X[:, 1] + rng.random(len(X))).astype(int) % n_labels
    model = kind(max_depth=3, max_bins=50, min_samples_leaf=5)
    expected = model.fit(X, y, weights).model_.trees[0]
    model.fit(*(da.from_array(array, 70_000).persist() for array in (X, y, weights)))
    assert_same(model.model_.trees[0], expected, kind is DecisionTreeClassifier)


def test_too_many_values_name_max_bins(cluster):
    frame = dd.from_pandas(pd.DataFrame({"x": np.arange(70_000) / 7, "y": 1.0}), npartitions=2)
    with pytest.raises(ValueError, match=r"'x'.*max_bins"):
        DecisionTreeRegressor(max_depth=2).fit(frame[["x"]], frame.y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_depth", None),
        ("criterion", "poisson"),
        ("splitter", "random"),
        ("max_features", 1),
        ("monotonic_cst", [1]),
        ("missing", "mode"),
    ],
)
def test_an_option_that_needs_the_rows_is_named(name, value):
    frame = dd.from_pandas(pd.DataFrame({"x": [1, 2], "y": [1, 2]}), npartitions=1)
    with pytest.raises(ValueError, match=name):
        DecisionTreeRegressor(**{"max_depth": 2, name: value}).fit(frame[["x"]], frame.y)
