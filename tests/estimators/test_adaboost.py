"""AdaBoost equals scikit-learn's on numbers, and a slow SAMME on any table."""

import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.utils.estimator_checks import parametrize_with_checks

import cdtree
import reference_adaboost
from cdtree import AdaBoostClassifier, C45Classifier, CARTClassifier, DecisionTreeClassifier, ID3Classifier
from cdtree._fit import sorters
from processes import posix_only, run_python

TREES = [
    DecisionTreeClassifier(max_depth=1),
    DecisionTreeClassifier(max_depth=2, criterion="entropy", max_bins=8),
    DecisionTreeClassifier(max_leaf_nodes=4, max_features=2, min_weight_fraction_leaf=0.05),
    DecisionTreeClassifier(max_depth=2, class_weight={"c0": 1.5}),
    CARTClassifier(max_depth=2, cv=3, missing="surrogate"),
    CARTClassifier(max_depth=2, pruning="reduced_error"),
    C45Classifier(max_depth=3),
    ID3Classifier(max_depth=2, missing="fractional"),
]


def numbers(n_classes, n_rows=600):
    X, y = make_classification(n_rows, 6, n_informative=5, n_redundant=0, n_classes=n_classes, random_state=0)
    return X.astype(np.float32), y


def table(seed, n_classes=3, n_rows=300):
    """Numbers, text and dates, each with missing values."""
    rng = np.random.default_rng(seed)
    size, count, colour, day = rng.normal(size=n_rows), *rng.integers(0, [[6], [5], [400]], (3, n_rows))
    signal = size + count / 3 + colour % 2 + day / 300 + rng.normal(size=n_rows) / 2
    X = pd.DataFrame(
        {
            "size": size,
            "count": count,
            "colour": np.array(["red", "green", "blue", "grey", "pink"])[colour],
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
        }
    )
    y = np.array([f"c{rank * n_classes // n_rows}" for rank in signal.argsort().argsort()])
    return X.mask(rng.random(X.shape) < 0.15), y


@parametrize_with_checks([AdaBoostClassifier(), AdaBoostClassifier(ID3Classifier(max_depth=2), n_estimators=5)])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:sklearn")
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("depth", "rate", "is_weighted"), [(1, 1.0, False), (1, 0.3, True), (2, 0.5, True)])
def test_it_equals_scikit_learns(n_classes, depth, rate, is_weighted):
    X, y = numbers(n_classes)
    weights = np.random.default_rng(0).integers(0, 4, len(y)) * np.linspace(1, 2, len(y)) if is_weighted else None
    ours, theirs = (
        ensemble.AdaBoostClassifier(trees.DecisionTreeClassifier(max_depth=depth), n_estimators=20, learning_rate=rate)
        for ensemble, trees in [(cdtree, cdtree), (sklearn.ensemble, sklearn.tree)]
    )
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    for name in ("estimator_weights_", "estimator_errors_", "feature_importances_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
    for call in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        assert_allclose(getattr(ours, call)(X), getattr(theirs, call)(X), atol=1e-10)
    for call in ("staged_predict", "staged_predict_proba", "staged_decision_function"):
        assert_allclose(list(getattr(ours, call)(X)), list(getattr(theirs, call)(X)), atol=1e-10)
    assert_allclose(list(ours.staged_score(X, y, weights)), list(theirs.staged_score(X, y, weights)))
    assert_allclose(ours.model_.decision_function(X) * (n_classes - 1), ours.decision_function(X))
    for tree, peer in zip(ours.estimators_, theirs.estimators_, strict=True):
        assert_allclose(tree.predict_proba(X), peer.predict_proba(X), atol=1e-10)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("tree", TREES, ids=repr)
def test_it_equals_a_slow_samme(tree, seed):
    (X, y), (X_new, _) = table(seed, 2 + seed % 2), table(seed + 100, n_rows=60)
    X_new.loc[:5, "colour"] = "unseen"
    rng = np.random.default_rng(seed)
    weights, rate = rng.uniform(1, 3, len(y)) * (rng.random(len(y)) > seed // 2 / 10), rng.uniform(0.3, 1)
    fitted = AdaBoostClassifier(tree, n_estimators=6, learning_rate=rate, random_state=seed).fit(X, y, weights)
    seeds = [each.random_state for each in fitted.estimators_]
    rounds = reference_adaboost.boost(tree, X, y, weights, rate, seeds)
    assert len(rounds) == len(seeds) > 1
    assert_allclose(fitted.estimator_errors_[: len(seeds)], [error for _, error, _ in rounds])
    assert_allclose(fitted.estimator_weights_[: len(seeds)], [weight for _, _, weight in rounds])
    assert_allclose(fitted.predict_proba(X_new), reference_adaboost.probabilities(rounds, X_new))
    assert_allclose(fitted.estimators_[-1].predict_proba(X_new), rounds[-1][0].predict_proba(X_new), atol=1e-10)


@pytest.mark.parametrize(
    "tree", [C45Classifier(max_depth=3), ID3Classifier(max_depth=2), CARTClassifier(costs=[[0, 1], [2, 0]])], ids=repr
)
def test_a_trees_error_is_that_of_the_vote_that_the_model_counts(tree):
    X, y = table(0, 2)
    fitted = AdaBoostClassifier(tree, n_estimators=1).fit(X, y)
    second = (fitted.decision_function(X) + 2) / 4  # its share of the vote
    assert fitted.estimator_errors_[0] == pytest.approx(np.abs(second - (y == "c1")).mean())
    assert_allclose(second, reference_adaboost.votes(fitted.estimators_[0], X)[:, 1], atol=1e-12)


@pytest.mark.parametrize("tree", TREES, ids=repr)
def test_the_table_is_sorted_once(tree):
    with mock.patch.object(sorters, "sort_columns", wraps=sorters.sort_columns) as sort:
        assert len(AdaBoostClassifier(tree, n_estimators=3, random_state=0).fit(*table(0)).estimators_) == 3
    assert sort.call_count == 1


def test_a_sparse_table_gives_the_model_of_the_dense_one():
    X, y = numbers(3)
    X[np.abs(X) < 1], X[::17, 0] = 0, np.nan
    dense, sparse = (AdaBoostClassifier(n_estimators=10).fit(each, y) for each in (X, scipy.sparse.csr_array(X)))
    assert_allclose(sparse.predict_proba(scipy.sparse.csc_array(X)), dense.predict_proba(X))


def test_threads_change_nothing():
    X, y = numbers(3, 30_000)
    boosters = (AdaBoostClassifier(DecisionTreeClassifier(max_depth=5), n_estimators=3, n_jobs=n) for n in (1, 2))
    assert_array_equal(*(booster.fit(X, y).predict_proba(X) for booster in boosters))


@pytest.mark.parametrize("n_classes", [1, 2, 3])
def test_it_is_saved_and_pickled(n_classes, tmp_path):
    X, y = table(0, n_classes)
    fitted = AdaBoostClassifier(C45Classifier(max_depth=2), n_estimators=5).fit(X, y)
    fitted.save(tmp_path / "model.cdtree")
    for copy in (cdtree.load(tmp_path / "model.cdtree"), pickle.loads(pickle.dumps(fitted))):
        assert_array_equal(copy.predict_proba(X), fitted.predict_proba(X))
        assert_allclose(copy.feature_importances_, fitted.feature_importances_)
        assert [copy.predict_one(row) for row in X[:20].to_dict("records")] == list(fitted.predict(X[:20]))


def test_a_perfect_tree_is_the_last():
    fitted = AdaBoostClassifier(n_estimators=3).fit([[0], [1], [2]], ["a", "a", "b"])
    assert len(fitted.estimators_) == 1
    assert (fitted.estimator_weights_.tolist(), fitted.estimator_errors_.tolist()) == ([1, 0, 0], [0, 1, 1])


def test_a_tree_that_is_no_better_than_guessing_is_dropped():
    assert len(AdaBoostClassifier().fit([[0], [0], [0]], ["a", "a", "b"]).estimators_) == 1
    with pytest.raises(ValueError, match="no better than random guessing"):
        AdaBoostClassifier().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])


@pytest.mark.filterwarnings("ignore:divide by zero:RuntimeWarning:sklearn")
def test_a_class_without_weight_keeps_its_column():
    X, y = numbers(3)
    ours, theirs = (
        make(n_estimators=5).fit(X, y, y != 0) for make in (AdaBoostClassifier, sklearn.ensemble.AdaBoostClassifier)
    )
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize(("rate", "scale"), [(1000, 1), (1, 1e-300), (1, 1e300)])
def test_extreme_rates_and_weights_do_not_overflow(rate, scale):
    X, y = numbers(2)
    fitted = AdaBoostClassifier(learning_rate=rate).fit(X, y, np.full(len(y), scale))
    assert_allclose(fitted.predict_proba(X).sum(axis=1), 1)
    assert fitted.estimator_errors_[0] == pytest.approx(AdaBoostClassifier().fit(X, y).estimator_errors_[0])


def test_either_estimator_can_name_the_categories():
    X, y = [[0], [1], [2]] * 2, ["a", "b", "a"] * 2
    stump = DecisionTreeClassifier(max_depth=1, categorical_features=[0])
    for booster in (AdaBoostClassifier(categorical_features=[0]), AdaBoostClassifier(stump)):
        assert booster.fit(X, y).estimator_errors_[0] == 0


def test_groups_reach_the_trees():
    X, y = table(0)
    tree, groups = CARTClassifier(cv=3), np.arange(len(y)) // 10
    first = AdaBoostClassifier(tree, n_estimators=1).fit(X, y, groups=groups).estimators_[0]
    assert_allclose(first.pruning_path_["cv_error"], clone(first).fit(X, y, groups=groups).pruning_path_["cv_error"])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("estimator", sklearn.tree.DecisionTreeClassifier()),
        ("estimator", cdtree.DecisionTreeRegressor()),
        ("estimator", cdtree.RandomForestClassifier()),
        ("estimator", cdtree.ID4Classifier()),
        ("estimator", DecisionTreeClassifier),
        ("n_estimators", 0),
        ("n_estimators", 10**12),
        ("learning_rate", 0),
        ("learning_rate", 1e308),
        ("n_jobs", 0),
        ("random_state", "seed"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        AdaBoostClassifier(**{name: value}).fit(*numbers(2))


def test_verbose_shows_one_bar(capsys):
    AdaBoostClassifier(DecisionTreeClassifier(max_depth=1, verbose=1), n_estimators=7, verbose=1).fit(*numbers(2))
    shown = capsys.readouterr().err
    assert "7/7" in shown
    assert "rows" not in shown


@posix_only
def test_ctrl_c_stops_a_fit_and_keeps_the_earlier_state():
    code = """
        import os, signal, threading, numpy as np, cdtree
        signal.signal(signal.SIGINT, signal.default_int_handler)
        booster = cdtree.AdaBoostClassifier(n_estimators=100_000, n_jobs=2).fit([[0], [1]], ["a", "b"])
        X = np.random.default_rng(0).normal(size=(100_000, 10))
        timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
        timer.start()
        try:
            booster.fit(X, X.sum(axis=1) > 0)
        except KeyboardInterrupt:
            timer.join()
            print(*booster.predict([[0], [1]]), threading.active_count())
    """
    assert run_python(code).strip() == b"a b 1"
