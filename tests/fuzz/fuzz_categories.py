"""Random fits on a column of tens to thousands of categories, which are ranked, or searched in runs."""

import numpy as np

import cdtree
import reference_binary as reference
from fuzz_tables import assert_close, pick
from reference_shapley import assert_as_defined


def draw(rng, n_classes):
    """The first column has the categories, and the second numbers. A few categories may hold most of the rows."""
    n_levels, n_rows = pick(rng, 13, 17, 33, 70, 255, 257, 600, 3000), pick(rng, 60, 400, 4000)
    codes = (rng.random(n_rows) ** pick(rng, 1, 4) * n_levels).astype(int)
    X = np.column_stack([codes, rng.integers(0, pick(rng, 1, 5, 1000), n_rows)]).astype(float)
    y = rng.normal(size=n_levels)[codes] * pick(rng, 0, 1, 3) + X[:, 1] / 500 + rng.normal(size=n_rows)
    X[rng.random(n_rows) < pick(rng, 0, 0.2), 0] = np.nan
    return X, (y.argsort().argsort() * n_classes // n_rows if n_classes else y)


def encode(X, model):
    positions = {level: position for position, level in enumerate(model.schema.features[0].levels)}
    return np.column_stack([[positions.get(code, np.nan) for code in X[:, 0].tolist()], X[:, 1]])


def best_subset(rng):
    """For two classes or a quantity, the best subset is a run of the categories in the order of their means."""
    n_classes = pick(rng, 0, 2)
    X, y = draw(rng, n_classes)
    kind = cdtree.DecisionTreeClassifier if n_classes else cdtree.DecisionTreeRegressor
    fitted = kind(max_depth=1, categorical_features=[0], category_penalty=0).fit(X[:, :1], y)
    groups = np.unique(X[:, 0], return_inverse=True)[1]  # The missing values are one more.
    counts, sums = np.bincount(groups), np.bincount(groups, y - y.mean())
    order = np.argsort(sums / counts)
    n_left, left = counts[order].cumsum()[:-1], sums[order].cumsum()[:-1]
    best = (left**2 / n_left + left**2 / (len(y) - n_left)).max()
    found = fitted.predict_proba(X[:, :1])[:, 1] if n_classes else fitted.predict(X[:, :1])
    assert_close(((found - y.mean()) ** 2).sum(), best, 1e-9 * best, "the stump's gain")


def many_categories(rng):
    n_classes = pick(rng, 0, 2, 3, 9)
    X, y = draw(rng, n_classes)
    family, options = pick(
        rng,
        ("DecisionTree", {"max_depth": 4, "category_penalty": pick(rng, 0, 1)}),
        ("CART", {"max_depth": 3, "missing": "learn", "cv": 2}),
        ("RandomForest", {"n_estimators": 2, "max_depth": 4}),
        ("GradientBoosting", {"n_estimators": 2, "max_leaf_nodes": 6}),
    )
    kind = getattr(cdtree, family + ("Classifier" if n_classes else "Regressor"))
    weights = pick(rng, None, rng.lognormal(0, 1, len(y)))
    one, two = (kind(**options, categorical_features=[0], random_state=0, n_jobs=n).fit(X, y, weights) for n in (1, 2))
    model, rows = one.model_, np.vstack([X[:40], [[np.nan, 0], [-1, 0]]])
    leaves = np.column_stack([reference.leaves(tree, encode(rows, model)) for tree in model.trees])
    assert (one.apply(rows).reshape(leaves.shape) == leaves).all(), "apply"
    call = "predict_proba" if n_classes else "predict"
    assert_close(getattr(two, call)(rows), getattr(one, call)(rows), 0, "on two threads")
    assert [one.predict_one(row) for row in rows[-5:]] == one.predict(rows[-5:]).tolist(), "predict_one"
    if family in ("DecisionTree", "CART"):
        assert (reference.route(model.trees[0], encode(X, model)).sum(axis=1) == model.trees[0].n_rows).all(), "counts"
    assert_as_defined(one, rows[:1], encode(rows[:1], model))
