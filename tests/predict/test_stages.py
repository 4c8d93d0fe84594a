"""A summed model's scores, in all and after each round."""

import numpy as np
import pytest
import scipy.sparse
from sklearn.exceptions import NotFittedError

import cdtree
import zoo
from cdtree._estimators.base import Classifier, Regressor
from cdtree._estimators.summed import Summed, SummedClassifier
from cdtree._tree.output_rule import OutputRule


class SomeClassifier(SummedClassifier, Classifier):
    n_jobs = 2


class SomeRegressor(Summed, Regressor):
    pass


def holding(model):
    estimator = SomeRegressor() if model.classes_ is None else SomeClassifier()
    estimator.model_ = model
    return estimator


def assert_stages_are_shorter_models(model, X):
    rule, n_trees, estimator = model._data.rule, len(model.trees), holding(model)
    per_round = len(rule.offset) // model.trees[0].value.shape[1]
    ends = range(per_round, n_trees + per_round, per_round)
    shorter = [cdtree.Model(model.schema, model.trees[:end], model.classes_, rule=rule) for end in ends]
    for call in ["predict", "decision_function"] + ["predict_proba"] * (model.classes_ is not None):
        stages = list(getattr(estimator, f"staged_{call}")(X))
        for stage, expected in zip(stages, shorter, strict=True):
            np.testing.assert_array_equal(stage, getattr(expected, call)(X), strict=True)
        whole = getattr(estimator if hasattr(estimator, call) else model, call)(X)
        np.testing.assert_array_equal(stages[-1], whole, strict=True)


@pytest.fixture(autouse=True)
def small_groups_and_parts(monkeypatch):
    for name, size in {"VALUES_PER_GROUP": 1, "MIN_VALUES_PER_ROW": 4, "CELLS_PER_PART": 1000}.items():
        monkeypatch.setattr(f"cdtree._predict.batches.{name}", size)
    monkeypatch.setattr("cdtree._predict.batches.MIN_THREADED_PATHS", 1000)


@pytest.mark.parametrize("name", zoo.SUMS)
def test_each_stage_has_the_bits_of_a_model_that_ends_there(name):
    model, rows = zoo.summed(name)
    assert_stages_are_shorter_models(model, rows[::2])
    assert_stages_are_shorter_models(model, rows[:3])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, lambda X: X[:0]])
def test_stages_of_a_matrix_end_with_a_round_that_is_not_whole(form):
    X = np.random.default_rng(0).normal(size=(700, 3)).clip(0)
    forest = cdtree.RandomForestRegressor(8, max_depth=4, random_state=0).fit(X, X[:, 0] * X[:, 1]).model_
    model = cdtree.Model(forest.schema, forest.trees, np.arange(3), rule=OutputRule("sum", (0, 1, 2), "softmax"))
    assert_stages_are_shorter_models(model, form(X))


@pytest.mark.parametrize("name", zoo.SUMS)
def test_scores_are_the_offset_and_each_trees_values(name):
    model, rows = zoo.summed(name)
    offset, n_rows = model._data.rule.offset, len(rows)
    scores = np.tile(offset, (n_rows, 1))
    for t, tree in enumerate(model.trees):
        values = cdtree.Model(model.schema, [tree], None).predict(rows).reshape(n_rows, -1)
        scores[:, [t % len(offset)] if values.shape[1] == 1 else slice(None)] += values
    np.testing.assert_array_equal(model.decision_function(rows), scores.squeeze(), strict=True)
    assert [model.predict_one(row) for row in rows] == model.predict(rows).tolist()
    if model.classes_ is not None:
        np.testing.assert_array_equal([model.predict_proba_one(row) for row in rows], model.predict_proba(rows))


def test_a_model_that_averages_has_no_scores():
    model, rows = zoo.forest("learn")
    with pytest.raises(TypeError, match="Only a boosted model.*predict_proba"):
        model.decision_function(rows)


def test_stages_need_a_fitted_estimator():
    with pytest.raises(NotFittedError):
        SomeRegressor().staged_predict([[0]])
