"""Tables on which boosters go wrong, fitted with the defaults."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, r2_score

from cdtree import GradientBoostingClassifier, GradientBoostingRegressor

LOSSES = ["squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def smooth(rng, n_rows=2000):
    """X, a positive y, and its mean."""
    X = rng.random((n_rows, 3))
    mean = 2 + 4 * X[:, 0] + 2 * (X[:, 1] > 0.5)
    return X, mean + rng.uniform(-0.5, 0.5, n_rows), mean


def test_the_bins_do_not_swallow_a_tail():
    x = np.arange(5000)[:, None]
    booster, y = GradientBoostingRegressor(min_samples_leaf=1), 100.0 * (x[:, 0] >= 4995)
    assert_allclose(booster.set_params(n_estimators=300).fit(x, y).predict([[4990], [4999]]), [0, 100], atol=1)
    assert_allclose(booster.set_params(n_estimators="auto").fit(x, y).predict([[4990], [4999]]), [0, 100], atol=1)


def test_the_parity_of_ten_categories_is_learnt_from_150_rows():
    codes = np.arange(150) % 10
    X = {"kind": [f"k{code}" for code in codes]}
    assert GradientBoostingClassifier().fit(X, codes % 2).score(X, codes % 2) == 1


@pytest.mark.parametrize("l2", ["auto", 0])
def test_many_small_classes_at_rate_one_never_lose_to_guessing(rng, l2):
    y = np.arange(800) % 50
    X = rng.normal(size=(50, 5))[y] + rng.normal(size=(800, 5))
    fitted = GradientBoostingClassifier(learning_rate=1, n_estimators=20, l2_regularization=l2).fit(X, y)
    assert max(log_loss(y, shares) for shares in fitted.staged_predict_proba(X)) < np.log(50)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("make", [GradientBoostingClassifier, GradientBoostingRegressor])
def test_repeated_noise_stops_at_once_with_groups(rng, make):
    groups = np.arange(400).repeat(10)
    X = pd.DataFrame(rng.random((400, 3))[groups], columns=list("abc")).assign(name=[f"g{g}" for g in groups])
    y = rng.integers(0, 2, 400)[groups]
    assert make().fit(X, y, groups=groups).n_estimators_ < 15
    assert make(n_iter_no_change=3).fit(X, y).n_estimators_ > 50


@pytest.mark.parametrize("loss", [*LOSSES, "log_loss"])
def test_rows_of_weight_zero_leave_the_model_of_the_others(rng, loss):
    X, y, _ = smooth(rng, 600)
    X = pd.DataFrame(X, columns=list("abc")).assign(kind=[f"k{i}" for i in rng.integers(0, 25, 600)])
    kept, make = rng.random(600) < 0.7, GradientBoostingClassifier if loss == "log_loss" else GradientBoostingRegressor
    y = y > 5 if loss == "log_loss" else np.where(kept, y, 1e12)
    weighted, without = make(loss=loss).fit(X, y, kept * 1.0), make(loss=loss).fit(X[kept], y[kept])
    assert_array_equal(weighted.model_.decision_function(X), without.model_.decision_function(X))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_constraint_holds_with_missing_values_in_its_column_and_beside_it(rng, loss, direction):
    X = rng.random((1600, 3))
    y = 5 + direction * X[:, 0] + np.sin(12 * X[:, 0]) * X[:, 1] + rng.random(1600)
    X[rng.random(X.shape) < 0.2] = np.nan
    fitted = GradientBoostingRegressor(loss=loss, monotonic_cst=[direction, 0, 0]).fit(X, y)
    swept = X[:40].repeat(100, axis=0)
    swept[:, 0] = np.tile(np.linspace(-0.1, 1.1, 100), 40)
    rises = direction * np.diff(fitted.predict(swept).reshape(40, 100))
    assert rises.min() >= 0 < rises.max()


@pytest.mark.parametrize(("scale", "offset"), [(1e-300, 0), (1e-20, 0), (1e20, 0), (1e300, 0), (1, 1e12)])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_targets_unit_does_not_matter(rng, loss, scale, offset):
    X, y, mean = smooth(rng)
    offset *= loss in LOSSES[:3]
    fitted = GradientBoostingRegressor(loss=loss).fit(X, y * scale + offset)
    assert r2_score(mean, (fitted.predict(X) - offset) / scale) > 0.98
    assert not np.isnan(fitted.validation_loss_).any()


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**-30, 2.0**40, 2.0**1000])
def test_the_weights_unit_does_not_matter(rng, scale):
    (X, y, _), weights = smooth(rng), rng.uniform(1, 3, 2000)
    first, second = (
        GradientBoostingRegressor().fit(
            X[:1600], y[:1600], w[:1600], X_val=X[1600:], y_val=y[1600:], sample_weight_val=w[1600:]
        )
        for w in (weights, weights * scale)
    )
    assert_allclose(first.predict(X), second.predict(X))


@pytest.mark.parametrize("loss", ["absolute_error", "quantile"])
@pytest.mark.parametrize("size", [1e3, 1e9, 1e30])
def test_wild_targets_do_not_move_a_median(rng, loss, size):
    X, y, mean = smooth(rng)
    y[::50] = size
    assert np.median(abs(GradientBoostingRegressor(loss=loss).fit(X, y).predict(X) - mean)) < 0.15
    fitted = GradientBoostingRegressor(loss="absolute_error", n_estimators=2).fit(X, y, X_val=X, y_val=y)
    assert_allclose(fitted.validation_loss_[-1], abs(y - fitted.predict(X)).mean(), 1e-6)


def test_a_huge_effect_does_not_hide_a_small_one(rng):
    X, y, mean = smooth(rng, 6000)
    huge = 1e6 * (X[:, 2] > 0.9)
    X[:, 2] = huge > 0
    assert r2_score(mean, GradientBoostingRegressor().fit(X, y + huge).predict(X) - huge) > 0.95


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_means_of_very_different_sizes_are_each_found(rng, loss):
    x = rng.integers(0, 4, 4000)
    base = 30.0
    y = base**x * rng.gamma(20, 1 / 20, 4000)
    assert_allclose(GradientBoostingRegressor(loss=loss).fit(x[:, None], y).predict(np.c_[:4]), base ** np.r_[:4], 0.2)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_quantile_is_found_where_most_targets_are_equal(rng, share):
    x = rng.integers(0, 10, 3000)
    y = np.where(x == 0, -5.0, np.where(x == 9, 7.0, 0.0))
    fitted = GradientBoostingRegressor(loss="quantile", quantile=share).fit(x[:, None], y)
    assert_allclose(fitted.predict([[0], [5], [9]]), [-5, 0, 7], atol=0.05)


def test_a_rare_class_is_found(rng):
    X = rng.random((20_000, 3))
    y = X[:, 0] > 0.998
    assert (GradientBoostingClassifier().fit(X, y).predict(X) != y).sum() < 8


@pytest.mark.parametrize("n_rows", [1, 2, 50, 300])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_constant_target_is_predicted(rng, loss, n_rows):
    X = rng.random((n_rows, 2))
    assert_allclose(GradientBoostingRegressor(loss=loss).fit(X, np.full(n_rows, 0.3)).predict(X), 0.3, 1e-6)


@pytest.mark.parametrize("n_rows", [1, 300])
def test_one_class_is_certain(rng, n_rows):
    X = rng.random((n_rows, 2))
    fitted = GradientBoostingClassifier().fit(X, ["only"] * n_rows)
    assert_array_equal(fitted.predict_proba(X), np.ones((n_rows, 1)))
    assert set(fitted.predict(X)) == {"only"}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_without_weight_keeps_its_column_and_is_never_predicted(rng, n_classes, by_class):
    X = rng.random((600, 2))
    y = (X[:, 0] * n_classes).astype(int)
    fitted = GradientBoostingClassifier(class_weight={0: 0} if by_class else None).fit(
        X, y, None if by_class else y > 0
    )
    assert fitted.predict_proba(X).shape == (600, n_classes)
    assert fitted.predict_proba(X)[:, 0].max() < 1e-9
    assert fitted.score(X[y > 0], y[y > 0]) > 0.98


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "column", [[1.0] * 200, [np.nan] * 200, ["a"] * 200, [None] * 200, [f"k{i}" for i in range(200)]]
)
def test_a_table_with_no_usable_column_predicts_the_mean(rng, column):
    y = rng.random(200)
    assert_allclose(GradientBoostingRegressor().fit({"x": column}, y).predict({"x": column}), y.mean(), atol=0.06)


def test_dates_booleans_and_ordered_categories_are_learnt(rng):
    day, flag, rank = rng.integers(0, [[900], [2], [300]], (3, 6000))
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
            "flag": flag == 1,
            "rank": pd.Categorical.from_codes(rank, [f"r{300 - i}" for i in range(300)], ordered=True),
        }
    )
    y = (day > 400) + 2 * flag + rank / 100
    assert GradientBoostingRegressor(monotonic_cst={"flag": 1, "rank": 1}).fit(X, y).score(X, y) > 0.998


@pytest.mark.parametrize("n_levels", [200, 600])
def test_large_groups_that_matter_only_with_another_column_are_learnt(rng, n_levels):
    codes, x = rng.integers(0, n_levels, 200 * n_levels), rng.normal(size=200 * n_levels)
    X = pd.DataFrame({"group": pd.Categorical(codes), "x": x})
    y = rng.choice([-1, 1], n_levels)[codes] * np.sign(x) + rng.normal(size=len(x)) / 2
    fitted = GradientBoostingRegressor().fit(X[5000:], y[5000:])
    assert fitted.score(X[:5000], y[:5000]) > 0.78  # the noise allows 0.8


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("n_levels", [5, 40, 256, 1200])
def test_categories_are_learnt_and_an_unseen_one_counts_as_missing(rng, n_levels, n_classes):
    codes = rng.integers(0, n_levels, 15 * n_levels + 500)
    X, y = {"kind": [f"k{code}" for code in codes]}, codes % (n_classes or 4)
    fitted = (GradientBoostingClassifier if n_classes else GradientBoostingRegressor)().fit(X, y)
    assert fitted.score(X, y) > 0.97
    assert_array_equal(*fitted.model_.decision_function({"kind": ["unseen", None]}))


def test_a_table_with_nothing_to_learn_is_tried_in_every_part_on_threads(rng):
    X, y = rng.random((45_000, 20)), rng.normal(size=45_000)
    one, two = (GradientBoostingRegressor(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.predict(X), two.predict(X))
    assert one.predict(X).std() < 0.02
