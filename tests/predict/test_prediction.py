"""Batch prediction follows the routing rule, whatever the layout."""

import numpy as np
import pytest

import reference
from cdtree import DecisionTreeClassifier, DecisionTreeRegressor

LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    lambda X: X[::-1].copy()[::-1],
    lambda X: X.astype(np.float32),
    lambda X: X.tolist(),
]


@pytest.mark.parametrize("seed", range(18))
def test_batches_match_the_plain_rule(seed):
    rng = np.random.default_rng(seed)
    X, y, _, categorical = reference.random_table(rng, 900, 3, categories=seed % 4 == 0)
    layout = LAYOUTS[seed % len(LAYOUTS)]
    fitted = DecisionTreeClassifier(categorical_features=categorical).fit(layout(X[:300]), y[:300])
    X[rng.random(X.shape) < 0.03] = np.nan
    expected = reference.values(fitted.model_.trees[0], reference.encode(fitted.model_, layout(X)))
    np.testing.assert_array_equal(fitted.predict_proba(layout(X)), expected)
    np.testing.assert_array_equal(fitted.predict(layout(X)), fitted.classes_[expected.argmax(axis=1)])


def test_a_missing_value_that_training_never_saw_follows_the_heavier_child():
    X, y = [[0.0], [1.0], [2.0]], [0.0, 5.0, 5.0]
    assert DecisionTreeRegressor().fit(X, y).predict([[np.nan]]) == [5]
    assert DecisionTreeRegressor().fit(X, y, [3, 1, 1]).predict([[np.nan]]) == [0]


def test_no_rows_give_no_answers():
    fitted = DecisionTreeClassifier().fit([[0.0], [1.0]], ["a", "b"])
    assert fitted.predict_proba(np.empty((0, 1))).shape == (0, 2)
