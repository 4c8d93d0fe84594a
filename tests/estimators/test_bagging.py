"""A forest that searches every column is bagging."""

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.datasets import make_friedman1

from cdtree import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor


@pytest.mark.parametrize(
    ("make_forest", "make_tree"),
    [(RandomForestClassifier, DecisionTreeClassifier), (RandomForestRegressor, DecisionTreeRegressor)],
)
def test_a_forest_with_every_column_is_the_mean_of_plain_trees_on_bootstrap_samples(make_forest, make_tree):
    X, y = make_friedman1(2000, 5, noise=3, random_state=0)
    forest = make_forest(10, max_features=None, max_depth=3, random_state=0)  # shallow, so that no splits tie
    y, call = (y > 14, "predict_proba") if is_classifier(forest) else (y, "predict")
    trees = [make_tree(max_depth=3).fit(X[rows], y[rows]) for rows in forest.fit(X, y).estimators_samples_]
    np.testing.assert_allclose(getattr(forest, call)(X), np.mean([getattr(tree, call)(X) for tree in trees], axis=0))
