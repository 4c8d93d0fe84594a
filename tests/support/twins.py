"""Pairs of equal trees, one cdtree's and one scikit-learn's."""

import numpy as np
import sklearn.tree

import cdtree

NAMES = ["DecisionTreeClassifier", "DecisionTreeRegressor"]


def twins(name, missing_cells=0.0, n_outputs=1):
    """cdtree's tree and scikit-learn's, on rows whose weights leave no ties."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 50, (600, 4)).astype(float)
    y = X[:, :n_outputs] + X[:, [2]] + 10 * rng.normal(size=(600, n_outputs))
    if name.endswith("Classifier"):
        y = np.minimum(np.digitize(y, [35, 60]), [2, 1][:n_outputs])
    X[rng.random(X.shape) < missing_cells] = np.nan
    weights = rng.uniform(1, 2, len(y))
    trees = (getattr(library, name)(max_depth=3, min_samples_leaf=30) for library in (cdtree, sklearn.tree))
    return *(tree.fit(X, y.squeeze(), weights) for tree in trees), X
