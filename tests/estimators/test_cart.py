"""CART follows its published rules."""

import numpy as np
import pandas as pd
import pytest

import reference
import reference_cart
from cdtree import CARTClassifier, CARTRegressor

PLAIN = {"category_penalty": 0, "missing": "surrogate"}


def random_case(rng, n_rows):
    """An estimator, and the slow version with the same settings and its table."""
    n_classes = int(rng.choice([0, 2, 2, 3, 4]))
    X, y, weights, categorical = reference.random_table(rng, n_rows, n_classes)
    # A noisy copy of a column makes a good surrogate.
    twin = np.where(rng.random(n_rows) < 0.3, rng.permutation(X[:, 0]), X[:, 0]) * rng.choice([-1, 1])
    X = np.column_stack([X, twin])
    settings = {
        "criterion": str(rng.choice(["gini", "entropy"])) if n_classes else "squared_error",
        "min_samples_split": int(rng.choice([2, 6, 20])) if n_rows < 200 else 40,
        "min_samples_leaf": int(rng.choice([1, 2, 7])),
        "max_depth": 3 if rng.random() < 0.2 else None,
        "cp": rng.choice([0, 0.002, 0.02]),
        "max_surrogates": int(rng.choice([0, 1, 5, 5])),
    }
    if n_classes:
        settings["risk"] = str(rng.choice(["error", "brier"]))
        settings["priors"] = rng.uniform(0.2, 1, n_classes) if rng.random() < 0.3 else None
        costs = rng.integers(1, 5, (n_classes, n_classes)) * (1 - np.eye(n_classes))
        settings["costs"] = costs if rng.random() < 0.3 else None
    estimator = (CARTClassifier if n_classes else CARTRegressor)(categorical_features=categorical, **PLAIN, **settings)
    weights = np.ones(n_rows) if weights is None else weights
    return estimator, reference_cart.CART(X, y, weights, categorical, **settings)


def assert_matches(fitted, slow, root, alpha, rng):
    tolerance, steps, path = reference_cart.EPS * root.risk, slow.steps(root), fitted.pruning_path_
    assert path["n_splits"].tolist() == [len(root.splits(step + tolerance)) for step in steps]
    np.testing.assert_allclose(path["cp"], steps / root.risk, atol=1e-9)
    risks = [root.leaf_risk(step + tolerance) / root.risk for step in steps]
    np.testing.assert_allclose(path["rel_error"], risks, atol=1e-9)

    splits = root.splits(alpha + tolerance)
    assert fitted.get_n_leaves() == len(splits) + 1
    rows = reference.new_rows(rng, slow.X)
    values = np.array([root.end(row, alpha + tolerance).value for row in rows])
    if slow.n_classes:
        np.testing.assert_allclose(fitted.predict_proba(rows), values, atol=1e-9)
        assert fitted.predict(rows).tolist() == list(map(slow.label, values))
    else:
        np.testing.assert_allclose(fitted.predict(rows), values[:, 0], atol=1e-9)

    credits = np.zeros(slow.X.shape[1])
    for node in splits:
        credits[[rule.column for rule in node.rules]] += node.credits
    np.testing.assert_allclose(fitted.feature_importances_, credits / (credits.sum() or 1), atol=1e-9)


@pytest.mark.parametrize("seed", range(80))
def test_the_tree_and_its_cp_table_match_the_slow_version(seed):
    rng = np.random.default_rng(seed)
    estimator, slow = random_case(rng, 500 if seed % 20 == 0 else int(rng.integers(8, 90)))
    estimator.set_params(pruning=None).fit(slow.X, slow.y, slow.w)
    root = slow.fit(np.arange(len(slow.y)))
    assert_matches(estimator, slow, root, slow.cp * root.risk, rng)


@pytest.mark.parametrize("seed", range(30))
def test_cross_validation_matches_the_slow_version(seed):
    rng = np.random.default_rng(seed)
    estimator, slow = random_case(rng, int(rng.integers(12, 70)))
    fold_of, se_rule = rng.permutation(len(slow.y)) % 3, rng.choice([0, 0.5, 1])
    folds = [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(3)]
    estimator.set_params(pruning="cv", cv=folds, se_rule=se_rule).fit(slow.X, slow.y, slow.w)
    root = slow.fit(np.arange(len(slow.y)))
    steps = slow.steps(root)
    errors, spreads = slow.cross_validate(steps, folds)
    np.testing.assert_allclose(estimator.pruning_path_["cv_error"], errors, atol=1e-9)
    np.testing.assert_allclose(estimator.pruning_path_["cv_std"], spreads, atol=1e-7)
    best = np.argmax(errors <= errors.min() + 1e-10)
    chosen = np.argmax(errors <= errors[best] + se_rule * spreads[best] + 1e-10)
    assert_matches(estimator, slow, root, steps[chosen], rng)


@pytest.mark.parametrize("seed", range(10))
def test_each_cp_of_the_table_gives_its_tree_back(seed):
    estimator, slow = random_case(np.random.default_rng(seed), 100)
    path = estimator.set_params(pruning=None).fit(slow.X, slow.y, slow.w).pruning_path_
    for cp, n_splits in zip(path["cp"], path["n_splits"], strict=True):
        assert estimator.set_params(cp=cp).fit(slow.X, slow.y, slow.w).get_n_leaves() == n_splits + 1


@pytest.mark.parametrize("seed", range(15))
def test_learn_takes_the_best_split_with_the_missing_values_on_either_side(seed):
    X, y, _, categorical = reference.random_table(np.random.default_rng(seed), 80, 3)
    stump = CARTClassifier(criterion="gini", risk="brier", pruning=None, cp=0, max_depth=1, min_samples_leaf=1)
    stump.set_params(missing="learn", category_penalty=0, categorical_features=categorical).fit(X, y)
    gain = reference.gain("gini", y, np.ones(80), stump.apply(X) == 1)
    assert gain == pytest.approx(reference.best_gain("gini", X, y, np.ones(80), categorical))


@pytest.mark.parametrize("seed", range(3))
def test_the_search_among_more_than_twelve_levels_finds_the_best_subset_here(seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 13, 300), rng.integers(0, 4, 300)
    stump = CARTClassifier(criterion="gini", risk="brier", pruning=None, cp=0, max_depth=1, min_samples_leaf=1, **PLAIN)
    left = stump.set_params(categorical_features=[0]).fit(x[:, None], y).apply(x[:, None]) == 1
    best = reference.best_gain("gini", x[:, None], y, np.ones(300), [0])
    assert reference.gain("gini", y, np.ones(300), left) == pytest.approx(best)


@pytest.mark.parametrize("make", [CARTClassifier, CARTRegressor])
def test_the_category_penalty_keeps_an_identifier_out(make):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"signal": rng.normal(size=1000), "customer": pd.Categorical(rng.integers(0, 400, 1000))})
    y = (X.signal + 1.5 * rng.normal(size=1000) > 0).astype(int)
    stump = make(pruning=None, cp=0, max_depth=1, max_surrogates=0)
    assert stump.set_params(category_penalty=0).fit(X, y).feature_importances_.tolist() == [0, 1]
    assert stump.set_params(category_penalty=1).fit(X, y).feature_importances_.tolist() == [1, 0]


def test_priors_may_be_given_by_class():
    fitted = CARTClassifier(priors={"b": 3, "a": 1}).fit(np.zeros((10, 1)), list("aaaaaaaabb"))
    np.testing.assert_allclose(fitted.predict_proba([[0]]), [[0.25, 0.75]])


def test_listed_folds_count_the_rows_of_weight_zero():
    rng = np.random.default_rng(0)
    X, y, _, _ = reference.random_table(rng, 150, 3)
    kept, fold_of = rng.random(150) < 0.7, np.arange(150) % 3

    def errors(rows, weights):
        folds = [(np.flatnonzero(fold_of[rows] != k), np.flatnonzero(fold_of[rows] == k)) for k in range(3)]
        return CARTClassifier(pruning="cv", cv=folds).fit(X[rows], y[rows], weights).pruning_path_["cv_error"]

    np.testing.assert_allclose(errors(slice(None), kept * 1.0), errors(kept, None))
