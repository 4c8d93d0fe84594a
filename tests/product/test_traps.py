"""Small inputs that tree libraries get wrong."""

import datetime as dt
import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest

import reference
from cdtree import (
    C45Classifier,
    CARTClassifier,
    CARTRegressor,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)
from traps import GROWN_CART, NEIGHBOURS, column

CLASSIFIERS = [DecisionTreeClassifier, ID3Classifier, C45Classifier, CARTClassifier]
REGRESSORS = [DecisionTreeRegressor, CARTRegressor]
classifiers = pytest.mark.parametrize("make", CLASSIFIERS)
regressors = pytest.mark.parametrize("make", REGRESSORS)


@classifiers
@pytest.mark.parametrize(("low", "high", "dtype"), NEIGHBOURS)
def test_any_two_values_are_separated(make, low, high, dtype):
    X, y = column([low, high] * 20, dtype), [0, 1] * 20
    fitted = make().fit(X, y)
    assert fitted.get_n_leaves() == 2
    assert fitted.predict(X).tolist() == y


@classifiers
def test_negative_zero_equals_zero(make):
    assert make().fit(column([-0.0, 0.0] * 20), [0, 1] * 20).get_n_leaves() == 1


@classifiers
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("pair", [(0.001, 0.002), (0.1, 0.2), (1.9, 3.0), (1 / 3, 0.7), (-5, 1e20)])
def test_a_row_on_the_printed_threshold_goes_where_the_text_says(make, dtype, pair):
    fitted = make().fit(column(pair * 20, dtype), ["low", "high"] * 20)
    operator, text = re.search(r"x0 (<=?) ([-+.e0-9]+)", fitted.to_text()).groups()
    at = dtype(text)
    around = column([np.nextafter(at, dtype(-np.inf)), float(text), np.nextafter(at, dtype(np.inf))])
    assert fitted.predict(around).tolist() == ["low", "low" if operator == "<=" else "high", "high"]


def test_thresholds_print_short():
    assert "x0 <= 0.0015" in DecisionTreeClassifier().fit(column([0.001, 0.002]), [0, 1]).to_text()
    assert "x0 <= 0.15" in DecisionTreeClassifier().fit(column([0.1, 0.2]), [0, 1]).to_text()


@classifiers
def test_a_missing_value_takes_the_branch_of_a_median_that_no_row_has(make):
    fitted = make(missing="mode").fit(column([2, 3] * 20), [0, 1] * 20)
    assert fitted.predict([[np.nan]]) == fitted.predict([[2.5]])


@classifiers
def test_a_date_prints_as_a_date(make):
    X = pd.DataFrame({"day": [dt.datetime(2013, 4, 26), dt.datetime(2013, 4, 27)] * 20})
    fitted = make().fit(X, [0, 1] * 20)
    assert re.search(r"day (<= 2013-04-26|< 2013-04-27)(?! \d)", fitted.to_text())
    assert fitted.predict(X[:2]).tolist() == [0, 1]


@classifiers
@pytest.mark.parametrize("value", [0.7, 0.1, -0.7, 16777217.0])
def test_a_double_gets_the_answer_of_the_float32_that_it_rounds_to(make, value):
    at = np.float32(value)
    values = [np.nextafter(at, np.float32(-np.inf)), at, np.nextafter(at, np.float32(np.inf))]
    fitted = make().fit(column(values * 20, np.float32), [0, 1, 2] * 20)
    assert fitted.predict([[value]]) == [1]
    doubles = column(np.linspace(float(values[0]), float(values[2]), 41))
    np.testing.assert_array_equal(fitted.predict(doubles), fitted.predict(doubles.astype(np.float32)))


@regressors
@pytest.mark.parametrize("pair", [(0, 1e-8), (1e9, 1e9 + 1), (0, 1e-300), (-1e300, 1e300)])
def test_targets_split_at_any_scale(make, pair):
    X, y = column([0, 1, 2, 3] * 10), np.repeat(pair, 2).tolist() * 10
    fitted = make().fit(X, y)
    assert fitted.get_n_leaves() == 2
    assert fitted.predict(X).tolist() == y


@regressors
def test_a_constant_target_is_one_leaf(make):
    fitted = make().fit(column(range(100)), [1234.567] * 100)
    assert fitted.get_n_leaves() == 1
    assert fitted.predict([[3]]) == [1234.567]


@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(), CARTClassifier(missing="learn", category_penalty=0, **GROWN_CART)]
)
@pytest.mark.parametrize("known", [[1.0, 2.0], ["a", "b"]])
def test_missingness_alone_is_one_split(estimator, known):
    X = pd.DataFrame({"x": [*known, None, None]})
    fitted = estimator.fit(X, [0, 0, 1, 1])
    assert fitted.get_n_leaves() == 2
    assert "x is missing" in fitted.to_text()


@classifiers
@pytest.mark.parametrize("seed", range(5))
def test_a_row_of_weight_zero_is_as_if_left_out(make, seed):
    rng = np.random.default_rng(seed)
    X, y, _, categorical = reference.random_table(rng, 120, 3)
    kept = (rng.random(len(y)) < 0.7) & (y != seed)
    weighted = make(categorical_features=categorical).fit(X, y, kept.astype(float))
    reduced = make(categorical_features=categorical).fit(X[kept], y[kept])
    np.testing.assert_array_equal(weighted.apply(X), reduced.apply(X))
    np.testing.assert_array_equal(weighted.predict_proba(X)[:, reduced.classes_], reduced.predict_proba(X))


@pytest.mark.parametrize(
    ("make", "scale"),
    [
        *itertools.product([DecisionTreeClassifier, CARTClassifier, CARTRegressor], [1e-200, 0.1, 1e200]),
        *itertools.product([ID3Classifier, C45Classifier], [1e-200, 0.1]),  # larger weights are more cases
    ],
)
def test_the_scale_of_the_weights_does_not_matter(make, scale):
    X, y, _, _ = reference.random_table(np.random.default_rng(1), 300, 3)
    plain = make().fit(X, y)
    scaled = make().fit(X, y, np.full(len(y), scale))
    np.testing.assert_array_equal(scaled.apply(X), plain.apply(X))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_weights_of_very_different_sizes_still_fit_every_row(n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.integers(0, n_classes or 9, 300)
    make = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    np.testing.assert_array_equal(make().fit(X, y, 10 ** rng.uniform(-30, 0, 300)).predict(X), y)


@classifiers
def test_a_hundred_thousand_categories_fit(make):
    rng = np.random.default_rng(0)
    x = rng.permutation(np.repeat(np.arange(100_000), 4))
    settings = {**GROWN_CART, "category_penalty": 0} if make is CARTClassifier else {}
    fitted = make(categorical_features=[0], **settings).fit(x[:, None], x % 5)
    assert fitted.score(x[:, None], x % 5) == 1


@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(), ID3Classifier(), CARTClassifier(**GROWN_CART), CARTRegressor(**GROWN_CART)]
)
def test_nothing_recurses_on_depth(estimator):
    X, y = column(range(10_000)), np.arange(10_000) % 2
    fitted = pickle.loads(pickle.dumps(estimator.fit(X, y)))
    assert fitted.get_depth() == 9_999
    np.testing.assert_array_equal(fitted.predict(X), y)
    assert re.search(r"x0 <=? 0\.5", fitted.to_text())
    assert fitted.prune(X, y).get_depth() == 9_999
    assert fitted.prune(X[:100], y[:100]).get_depth() <= 100


@pytest.mark.parametrize(
    "estimator",
    [
        *(
            make(pruning=pruning, missing=missing)
            for make in (ID3Classifier, C45Classifier)
            for pruning in (None, "pessimistic", "reduced_error")
            for missing in ("fractional", "mode")
        ),
        *(
            make(pruning=pruning, missing=missing, cv=10)
            for make in (CARTClassifier, CARTRegressor)
            for pruning in (None, "cv", "reduced_error")
            for missing in ("surrogate", "learn", "mode")
        ),
    ],
    ids=lambda each: f"{type(each).__name__}-{each.pruning}-{each.missing}",
)
def test_a_table_with_nothing_to_learn_is_one_leaf(estimator):
    tables = [([1], [1]), ([1, 2], [1, 1]), ([3] * 5, [1, 1, 0, 1, 1]), ([np.nan] * 5, [1, 1, 0, 1, 1])]
    for (x, y), categorical in itertools.product(tables, ([], [0])):
        fitted = estimator.set_params(categorical_features=categorical).fit(column(x), y)
        assert fitted.get_n_leaves() == 1
        assert fitted.predict(column([1, np.nan])).round().tolist() == [1, 1]


@pytest.mark.parametrize("missing", ["surrogate", "learn"])
def test_priors_do_not_change_which_child_is_heavier(missing):
    fitted = CARTClassifier(priors=[1, 9], missing=missing, **GROWN_CART).fit(column([0, 0, 1]), [0, 0, 1])
    assert fitted.predict(column([0, 1, np.nan])).tolist() == [0, 1, 0]


def test_rounding_does_not_rank_categories_with_equal_means():
    """Levels 1 and 2 both average 0.3, and only their own order leaves three rows on each side."""
    X, y = column([2, 1, 0, 1, 3, 1, 1, 3]), [0.3, 0.2, 0.1, 0.3, 0.5, 0.3, 0.4, 0.6]
    assert DecisionTreeRegressor(min_samples_leaf=3, categorical_features=[0]).fit(X, y).get_n_leaves() == 2


def test_a_class_of_weight_zero_drops_out_of_priors_and_costs():
    X, y, _, _ = reference.random_table(np.random.default_rng(0), 150, 3)
    costs = np.array([[0, 9, 2], [1, 0, 1], [3, 9, 0]])
    weighted = CARTClassifier(priors=[0.2, 0.5, 0.3], costs=costs).fit(X, y, (y != 1) * 1.0)
    reduced = CARTClassifier(priors=[0.4, 0.6], costs=costs[::2, ::2]).fit(X[y != 1], y[y != 1])
    np.testing.assert_allclose(weighted.predict_proba(X)[:, ::2], reduced.predict_proba(X))
    np.testing.assert_array_equal(weighted.predict(X), reduced.predict(X))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_costs_does_not_matter(scale):
    X, y, _, _ = reference.random_table(np.random.default_rng(1), 200, 2)
    costs = np.array([[0, 1], [2, 0]])
    plain, scaled = (CARTClassifier(pruning="cv", risk="error", costs=costs * each).fit(X, y) for each in (1, scale))
    np.testing.assert_array_equal(scaled.apply(X), plain.apply(X))


def test_weights_too_far_apart_for_a_ratio_still_give_probabilities():
    fitted = CARTClassifier(priors=[1, 1]).fit([[0], [1]], [0, 1], [1e-200, 1e200])
    np.testing.assert_allclose(fitted.predict_proba([[0], [1]]).sum(axis=1), 1)
