"""Tables and checks that the tests of forests share."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble

import reference
from cdtree import RandomForestClassifier, RandomForestRegressor

FORESTS = [RandomForestClassifier, RandomForestRegressor]
both_forests = pytest.mark.parametrize("make", FORESTS)
needs_1_9 = pytest.mark.skipif(sklearn.__version__.startswith("1.8"), reason="1.8 weighs its bootstrap differently")


def numbers(make, n_rows=300, n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)).astype(np.float32)
    y = X.sum(axis=1) + rng.normal(size=n_rows)
    return X, np.digitize(y, [-1, 2]) if make is RandomForestClassifier else y


def shop(n_rows=200, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"colour": rng.choice(["blue", "green", "red"], n_rows), "price": rng.random(n_rows)})
    y = np.where((X["colour"] == "green") ^ (X["price"] > 0.7), "sold", "kept")
    return X.mask(rng.random(X.shape) < 0.05), y


def assert_same_forest(forest, other):
    for tree, expected in zip(forest, other, strict=True):
        reference.assert_same_tree(tree, expected)


ADDED = {
    "categorical_features": "from_dtype",
    "category_penalty": 2.0,
    "max_unranked_levels": 16,
    "max_bins": None,
    "missing": "learn",
}


def peer(forest):
    settings = forest.get_params()
    for name in ADDED:
        del settings[name]
    return getattr(ensemble, type(forest).__name__)(**settings)
