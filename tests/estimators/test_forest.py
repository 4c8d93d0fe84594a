"""A forest is the mean of trees grown on scikit-learn's samples."""

import pickle

import numpy as np
import pytest
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, f1_score, mean_absolute_error, r2_score

import cdtree
import reference
from cdtree import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor
from cdtree._fit.forest import bagging
from forests import ADDED, FORESTS, assert_same_forest, both_forests, needs_1_9, numbers, peer, shop


@both_forests
def test_the_parameters_and_defaults_are_scikit_learns(make):
    assert make().get_params() == getattr(ensemble, make.__name__)().get_params() | ADDED


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("make", "settings"),
    [
        *((make, {"max_samples": max_samples}) for make in FORESTS for max_samples in (None, 100, 0.5, 1.5)),
        *((make, {"min_weight_fraction_leaf": 0.1, "max_samples": 150}) for make in FORESTS),
        *((make, {"min_impurity_decrease": 0.021, "max_samples": 150}) for make in FORESTS),
        *((make, {"ccp_alpha": 0.021, "max_samples": 150}) for make in FORESTS),
        *((make, {"min_samples_leaf": 0.1}) for make in FORESTS),
        (RandomForestClassifier, {"class_weight": {0: 3, 2: 0.5}}),
        (RandomForestClassifier, {"class_weight": "balanced"}),
        (RandomForestClassifier, {"class_weight": "balanced_subsample"}),
    ],
)
@needs_1_9
def test_on_one_column_the_forest_is_scikit_learns(make, settings, weighted):
    """One column and shallow trees leave no ties to break."""
    X, y = numbers(make, n_columns=1)
    weights = np.random.default_rng(1).uniform(0.5, 3, len(y)) if weighted else None
    forest = make(25, max_depth=2, oob_score=True, random_state=3, **settings)
    if is_classifier(forest):
        forest.set_params(criterion="entropy")
    expected = peer(forest).fit(X, y, weights)
    forest.fit(X, y, weights)
    for rows, expected_rows in zip(forest.estimators_samples_, expected.estimators_samples_, strict=True):
        np.testing.assert_array_equal(rows, np.sort(expected_rows))
    method, oob = (
        ("predict_proba", "oob_decision_function_") if is_classifier(forest) else ("predict", "oob_prediction_")
    )
    np.testing.assert_allclose(getattr(forest, method)(X), getattr(expected, method)(X), atol=1e-12)
    np.testing.assert_allclose(np.nan_to_num(values := getattr(forest, oob)), getattr(expected, oob), atol=1e-12)
    scored = ~np.isnan(values.reshape(len(y), -1)[:, 0])
    score, predicted = (accuracy_score, values.argmax(axis=1)) if is_classifier(forest) else (r2_score, values)
    weights = None if weights is None else weights[scored]
    assert forest.oob_score_ == pytest.approx(score(y[scored], predicted[scored], sample_weight=weights))


@pytest.mark.parametrize("class_weight", [None, "balanced", "balanced_subsample"])
@needs_1_9
def test_without_bootstrap_the_weights_go_to_the_trees(class_weight):
    X, y = numbers(RandomForestClassifier, n_columns=1)
    weights = np.random.default_rng(1).uniform(0.5, 3, len(y))
    forest = RandomForestClassifier(2, max_depth=2, bootstrap=False, class_weight=class_weight).fit(X, y, weights)
    np.testing.assert_allclose(forest.predict_proba(X), peer(forest).fit(X, y, weights).predict_proba(X))
    np.testing.assert_array_equal(forest.estimators_samples_[1], np.arange(len(y)))


@both_forests
def test_each_tree_is_the_tree_of_its_sample(make):
    X, y = numbers(make, 2000)
    forest = make(3, max_features=None, max_depth=3, random_state=0).fit(X, y)
    for tree, rows in zip(forest, forest.estimators_samples_, strict=True):
        alone = clone(tree).fit(X, y, np.bincount(rows, minlength=len(y)))
        reference.assert_same_tree(tree, alone, exact=False)


def test_the_trees_are_estimators_that_share_the_forests_arrays():
    X, y = shop()
    forest = RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, y)
    size = len(pickle.dumps(forest))
    assert len(forest) == 5 and list(forest) == list(forest.estimators_) and forest[-1] is forest.estimators_[4]
    assert type(forest[0]) is type(forest.estimator_) is DecisionTreeClassifier
    assert forest[0].max_depth == 4 and forest[0].max_features_ == 1
    assert forest[2].model_.trees[0] is forest.model_.trees[2]
    assert set(forest[0].predict(X)) == {"kept", "sold"}
    np.testing.assert_allclose(forest.predict_proba(X), np.mean([tree.predict_proba(X) for tree in forest], axis=0))
    np.testing.assert_array_equal(forest.apply(X).T, [tree.apply(X) for tree in forest])
    assert len(pickle.dumps(forest)) == size
    assert len(forest.set_params(n_estimators=2).fit(X, y).estimators_) == 2


def test_a_forest_of_one_tree_still_gives_a_column_of_leaves():
    X, y = shop()
    assert RandomForestClassifier(1).fit(X, y).apply(X).shape == (len(y), 1)


def test_an_unfitted_forest_says_so():
    forest = RandomForestRegressor()
    assert forest
    for name in ("estimators_", "estimators_samples_"):
        with pytest.raises(NotFittedError):
            getattr(forest, name)


@pytest.mark.parametrize("missing", ["learn", "mode"])
def test_a_saved_forest_gives_the_same_answers(tmp_path, missing):
    X, y = shop()
    forest = RandomForestClassifier(10, missing=missing, random_state=0).fit(X, y)
    assert forest.score(*shop(seed=1)) > 0.85
    forest.save(tmp_path / "forest.cdtree")
    for model in (forest, cdtree.load(tmp_path / "forest.cdtree"), pickle.loads(pickle.dumps(forest))):
        np.testing.assert_array_equal(model.predict_proba(X), forest.predict_proba(X))
        assert [model.predict_one(row) for row in X.to_dict("records")] == forest.predict(X).tolist()


@both_forests
def test_rows_of_weight_0_are_left_out_but_keep_their_place(make):
    X, y = numbers(make)
    kept = np.arange(len(y)) % 3 > 0
    forest = make(30, oob_score=True, random_state=0).fit(X, y, kept)
    without = clone(forest).fit(X[kept], y[kept])
    assert_same_forest(forest, without)
    np.testing.assert_array_equal(forest.estimators_samples_[0], np.flatnonzero(kept)[without.estimators_samples_[0]])
    method, oob = (
        ("predict_proba", "oob_decision_function_") if is_classifier(forest) else ("predict", "oob_prediction_")
    )
    np.testing.assert_allclose(getattr(forest, oob)[kept], getattr(without, oob))
    np.testing.assert_allclose(getattr(forest, oob)[~kept], getattr(forest, method)(X[~kept]))


def test_a_class_of_weight_0_keeps_its_column():
    X, y = numbers(RandomForestClassifier)
    forest = RandomForestClassifier(30, class_weight={0: 0}, oob_score=True, random_state=0).fit(X, y)
    assert not forest.oob_decision_function_[:, 0].any()
    assert forest.oob_score_ == np.mean(forest.oob_decision_function_.argmax(axis=1) == y)


@pytest.mark.parametrize("long_bits", [32, 64])
def test_weights_that_count_billions_of_rows_take_no_memory(long_bits, monkeypatch):
    monkeypatch.setattr(bagging, "MAX_LEGACY_DRAWS", min(bagging.MAX_LEGACY_DRAWS, 2 ** (long_bits - 5)))
    X, y = numbers(RandomForestRegressor)
    weights = np.where(X[:, 0] > 0, 3e9, 1e9)
    root = RandomForestRegressor(1, max_samples=0.5, random_state=0).fit(X, y, weights).model_.trees[0]
    assert root.weight[0] == weights.sum() / 2
    assert root.value[0, 0] == pytest.approx(np.average(y, weights=weights), abs=1e-4)


def test_oob_score_may_be_a_function():
    X, y = shop()
    forest = RandomForestClassifier(30, oob_score=f1_score, random_state=0).fit(X, y)
    assert forest.oob_score_ == f1_score(y == "sold", forest.oob_decision_function_.argmax(axis=1))
    X, y = numbers(RandomForestRegressor)
    forest = RandomForestRegressor(30, oob_score=mean_absolute_error, random_state=0).fit(X, y * 1e30)
    assert forest.oob_score_ == mean_absolute_error(y * 1e30, forest.oob_prediction_)
    assert not hasattr(forest.set_params(oob_score=False).fit(X, y), "oob_score_")


def test_too_few_trees_or_draws_warn():
    X, y = shop()
    with pytest.warns(UserWarning, match="do not have OOB scores"):
        RandomForestClassifier(2, oob_score=True).fit(X, y)
    with pytest.warns(UserWarning, match="draws only 1"):
        RandomForestClassifier(2, max_samples=0.5).fit(X, y, np.full(len(y), 1 / len(y)))


@both_forests
def test_a_warm_start_gives_the_forest_of_one_fit(make):
    X, y = numbers(make)
    forest = make(4, warm_start=True, random_state=0).fit(X, y)
    first = forest[0].model_.trees[0]
    forest.set_params(n_estimators=30, oob_score=True).fit(X, y)
    whole = make(30, oob_score=True, random_state=0).fit(X, y)
    assert_same_forest(forest, whole)
    assert forest[0].model_.trees[0] is first and forest.oob_score_ == whole.oob_score_
    with pytest.warns(UserWarning, match="does not fit new trees"):
        forest.fit(X, y)
    with pytest.raises(ValueError, match="n_estimators=3 must be larger"):
        forest.set_params(n_estimators=3).fit(X, y)


def test_a_warm_start_may_lack_categories():
    X, y = shop()
    forest = RandomForestClassifier(2, warm_start=True, random_state=0).fit(X, y)
    part = (X["colour"] != "blue").to_numpy()
    forest.set_params(n_estimators=4).fit(X[part], y[part])
    alone = RandomForestClassifier(4, random_state=0).fit(X[part], y[part])
    np.testing.assert_array_equal(forest[3].predict_proba(X[part]), alone[3].predict_proba(X[part]))
    assert [len(rows) for rows in forest.estimators_samples_] == [len(y)] * 2 + [part.sum()] * 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X.replace("blue", "azure"), y), "'colour' has the new category 'azure'"),
        (lambda X, y: (X[["price", "colour"]], y), "column 0 was 'colour'"),
        (lambda X, y: (X[["price"]], y), "had 2 features"),
        (lambda X, y: (X.astype({"price": "float32"}), y), "'price' was of kind float64"),
        (lambda X, y: (X, np.where(y == "sold", "gone", y)), "had the classes"),
        (lambda X, y: (X[:100], y[:100]), "oob_score needs the rows"),
    ],
)
def test_a_warm_start_refuses_another_kind_of_table(change, message):
    X, y = shop()
    forest = RandomForestClassifier(2, warm_start=True).fit(X, y)
    model = forest.model_
    with pytest.raises(ValueError, match=message):
        forest.set_params(n_estimators=4, oob_score=True).fit(*change(X, y))
    assert forest.model_ is model


@pytest.mark.parametrize(
    "settings",
    [
        {"n_estimators": 0},
        {"n_estimators": 2.5},
        {"bootstrap": "yes"},
        {"warm_start": None},
        {"oob_score": "f1"},
        {"oob_score": True, "bootstrap": False},
        {"max_samples": 0.5, "bootstrap": False},
        {"max_samples": 0},
        {"max_samples": 0.0},
        {"max_samples": 1e300},
        {"max_samples": "half"},
        {"class_weight": "even"},
        {"random_state": "seed"},
        {"max_features": 0},
        {"ccp_alpha": -1},
        {"missing": "surrogate"},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        RandomForestClassifier(**settings).fit(*shop())


def test_a_forest_is_not_pruned_as_if_it_were_its_first_tree():
    assert not hasattr(RandomForestClassifier(2).fit(*shop()), "prune")


def test_verbose_counts_trees(capsys):
    RandomForestClassifier(7, verbose=1).fit(*shop())
    assert "7/7" in capsys.readouterr().err
