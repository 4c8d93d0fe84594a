"""`with_costs` changes a model's answers, wherever they are given, and nothing else."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import cdtree
import zoo
from databases import Database
from exports import assert_same_answers, ensemble, needs_compiler, run_c

COSTS = np.array([[0, 1, 2], [9, 0, 7], [1, 3, 0.5]])
TREES = ["mode", "costs"]
ENSEMBLES = ["forest", "boosted-binary", "boosted-classes", "adaboost-binary", "adaboost-classes"]
every_model = pytest.mark.parametrize("name", TREES + ENSEMBLES)


def case(name):
    """The model with costs, its rows, and their cheapest answers, worked out from the probabilities before."""
    fitted, rows = zoo.case(name) if name in TREES else ensemble(name)
    costs = COSTS[: len(fitted.classes_), : len(fitted.classes_)]
    model, probabilities = fitted.with_costs(costs), fitted.predict_proba(rows)
    cheapest = fitted.classes_[(probabilities @ costs).round(11).argmin(axis=1)]
    assert (cheapest != fitted.predict(rows)).any()
    np.testing.assert_array_equal(model.predict_proba(rows), probabilities)
    return model, rows, cheapest.tolist()


@every_model
def test_answers_are_the_cheapest_in_memory_files_and_pickles(name, tmp_path):
    model, rows, cheapest = case(name)
    model.save(tmp_path / "model")
    for each in (model, cdtree.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert each.predict(rows).tolist() == list(map(each.predict_one, rows)) == cheapest
    assert cdtree.evaluate(model, rows, cheapest).accuracy == 1
    explanations = list(map(model.explain, rows[:40]))
    assert [each.prediction for each in explanations] == cheapest[:40]
    assert "chosen by cost" in repr(explanations[0])


@pytest.mark.parametrize("name", [*TREES, "forest"])
def test_text_and_rules_give_the_cheapest_answers(name):
    model, rows, _ = case(name)
    tree = model.tree(0)
    np.testing.assert_array_equal(tree.costs, model.costs)
    answers = dict(zip(tree.apply(rows), tree.predict(rows), strict=True))
    assert all(rule.prediction == answers.get(rule.node, rule.prediction) for rule in tree.rules())
    assert all(tree.to_dict()["nodes"][node]["prediction"] == answer for node, answer in answers.items())
    assert "least expected cost" in tree.to_text()
    assert "chosen by cost" in str(tree.rules())


@needs_compiler
@every_model
def test_c_gives_the_cheapest_answers(name, tmp_path):
    model, rows, _ = case(name)
    assert_same_answers(model, rows, *run_c(model, rows, tmp_path))


@needs_compiler
def test_c_weighs_the_costs_after_a_blend(tmp_path):
    fitted, rows = zoo.case("c45")
    model = fitted.with_costs(COSTS)
    assert_same_answers(model, rows, *run_c(model, rows, tmp_path))


@every_model
def test_onnx_gives_the_cheapest_answers(name):
    from onnx_runtime import make_feed, open_session

    model, rows, _ = case(name)
    session = open_session(model)
    assert_same_answers(model, rows, *session.run(None, make_feed(session, model, rows)))


@pytest.mark.parametrize("name", TREES)
def test_sql_gives_the_cheapest_answers(name):
    model, rows, _ = case(name)
    estimator = copy.copy(zoo.case(name)[0])
    estimator.model_ = model
    Database("sqlite").check(estimator, rows)


@pytest.mark.parametrize("cut_off", [0.1, 0.3, 0.75])
def test_costs_set_a_cut_off(cut_off):
    fitted, rows = ensemble("boosted-binary")
    model = fitted.with_costs({(False, True): cut_off, (True, False): 1 - cut_off})
    np.testing.assert_array_equal(model.predict(rows), fitted.predict_proba(rows)[:, 1] > cut_off)
    np.testing.assert_array_equal(model.with_costs(None).predict(rows), fitted.predict(rows))


def test_classes_can_be_named():
    fitted = zoo.case("learn")[0]
    a, b, c = classes = fitted.classes_.tolist()
    matrix = [[0, 1, 5], [2, 0, 1], [1, 1, 0]]
    shuffled = pd.DataFrame(matrix, classes, classes).loc[[c, a, b], [b, c, a]]
    for costs in (matrix, {(a, c): 5, (b, a): 2}, {a: {c: 5}, b: {a: 2}}, shuffled):
        assert fitted.with_costs(costs).costs.tolist() == matrix
    assert fitted.model_.costs is None


@pytest.mark.parametrize(
    "costs",
    [
        0.3,
        "a",
        [[0, 1]],
        np.eye(3),
        np.zeros((2, 2)),
        [[0, -1], [1, 0]],
        [[0, np.nan], [1, 0]],
        {True: 2},
        {(True, "x"): 1},
        {(True, False): -1},
        {True: {False: "2"}},
    ],
)
def test_bad_costs_are_refused(costs):
    with pytest.raises(ValueError, match="costs"):
        zoo.case("mode")[0].with_costs(costs)


def test_costs_need_a_classifier_with_one_output():
    with pytest.raises(TypeError, match="for classifiers"):
        zoo.case("median")[0].with_costs(COSTS)
    with pytest.raises(ValueError, match="one output"):
        zoo.with_two_outputs(zoo.case("learn")[0].model_).with_costs(COSTS)
