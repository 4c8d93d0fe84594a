"""The ONNX export, checked and run in ONNX Runtime."""

import functools

import numpy as np
import pytest

import cdtree
import zoo
from cdtree._tree.output_rule import OutputRule
from exports import CASES, assert_same_answers, categories
from onnx_runtime import make_feed, open_session


def operators(fitted):
    """Those of the graph, and of the bodies of its loops."""
    nodes = list(fitted.to_onnx().graph.node)
    for node in nodes:
        nodes.extend(inner for attribute in node.attribute for inner in attribute.g.node)
    return [node.op_type for node in nodes]


def thrice(name):
    fitted, rows = CASES[name]()
    return cdtree.Model(fitted.model_.schema, fitted.model_.trees * 3, fitted.model_.classes_), rows


FORESTS = {f"forest-{name}": functools.partial(zoo.forest, name) for name in zoo.FORESTS} | {
    f"thrice-{name}": functools.partial(thrice, name)
    for name in ("deep", "extremes", "is-missing", "matrix", "matrix-categories", "matrix-blend")
}
FORESTS["random-forest"] = lambda: zoo.random_forest(True)[:2]
FORESTS["random-forest-regression"] = lambda: zoo.random_forest(False)[:2]
FORESTS |= {f"summed-{name}": functools.partial(zoo.summed, name) for name in zoo.SUMS}


@pytest.mark.parametrize("name", CASES | FORESTS)
def test_the_graph_gives_the_models_answers_for_many_rows_one_row_and_none(name):
    fitted, rows = (CASES | FORESTS)[name]()
    session = open_session(fitted)
    feed = make_feed(session, fitted, rows)
    outputs = session.run(None, feed)
    assert_same_answers(fitted, rows, *outputs)
    for n_rows in (0, 1, 8192):  # the last is one whole batch
        few = session.run(None, {name: column[:n_rows] for name, column in feed.items()})
        for part, whole in zip(few, outputs, strict=True):
            np.testing.assert_array_equal(part, whole[:n_rows], strict=True)


@pytest.mark.parametrize("name", ["learn", "c45", "learn-regression", "forest-learn", "forest-surrogate-regression"])
def test_each_of_several_outputs_gets_its_answers(name):
    fitted, rows = (CASES | FORESTS)[name]()
    model = zoo.with_two_outputs(getattr(fitted, "model_", fitted))
    session = open_session(model)
    outputs = session.run(None, make_feed(session, model, rows))
    if model.classes_ is None:
        assert_same_answers(model, rows, *outputs)
        return
    assert [entry.name for entry in session.get_outputs()] == [
        "label_0",
        "probabilities_0",
        "label_1",
        "probabilities_1",
    ]
    for k, probabilities in enumerate(model.predict_proba(rows)):
        assert outputs[2 * k].tolist() == model.predict(rows)[:, k].tolist()
        np.testing.assert_allclose(outputs[2 * k + 1], probabilities, rtol=0, atol=1e-12)


def test_a_forest_with_categories_and_missing_values_is_one_operator_whatever_its_size():
    model, _ = zoo.forest("learn")
    assert operators(model).count("TreeEnsembleRegressor") == 1
    assert operators(cdtree.Model(model.schema, model.trees * 10, model.classes_)) == operators(model)


@pytest.mark.parametrize("link", ["identity", "exp", "logistic", "softmax"])
@pytest.mark.parametrize("name", ["is-missing", "extremes", "matrix", "matrix-categories", "matrix-blend", "ordered"])
@pytest.mark.parametrize("scale", [1, 150])
def test_a_sum_goes_through_its_link_whatever_its_tests_and_the_size_of_its_scores(link, name, scale):
    fitted, rows = CASES[name]()
    tree, rng = fitted.model_.trees[0], np.random.default_rng(0)
    trees = [tree._replace(value=rng.uniform(-scale, scale, (len(tree.value), 1)), observed=None) for _ in range(4)]
    n_classes = {"logistic": 2, "softmax": 3}.get(link)
    rule = OutputRule("sum", (0.5, -0.5, 0.0) if link == "softmax" else (0.5,), link)
    model = cdtree.Model(fitted.model_.schema, trees, n_classes and np.arange(n_classes), rule=rule)
    session = open_session(model)
    assert_same_answers(model, rows, *session.run(None, make_feed(session, model, rows)))


def test_votes_that_tie_but_for_rounding_go_to_the_first_class():
    stump = cdtree.DecisionTreeClassifier().fit([[0.0], [1.0]], ["a", "b"]).model_
    votes = [[0.3, 0.7], [0.4, 0.6], [0.6, 0.4], [0.7 - 1e-15, 0.3 + 1e-15]]
    trees = tuple(stump.trees[0]._replace(value=np.array([vote] * 3)) for vote in votes)
    model = cdtree.Model(stump.schema, trees, stump.classes_)
    labels, probabilities = open_session(model).run(None, {"X": np.zeros((1, 1))})
    assert probabilities[0, 0] < probabilities[0, 1]
    assert labels.tolist() == model.predict([[0.0]]).tolist() == ["a"]


@pytest.mark.parametrize("n_levels", [2, 5, 70, 3000])
def test_every_category_takes_its_own_branch(n_levels):
    rng = np.random.default_rng(n_levels)
    X = rng.integers(0, n_levels, (6000, 2)).astype(float)
    y = rng.normal(size=n_levels)[X.astype(int)].prod(axis=1)
    X[rng.random(X.shape) < 0.05] = np.nan
    fitted = cdtree.DecisionTreeRegressor(categorical_features=[0, 1], max_depth=8).fit(X[:3000], y[:3000])
    assert ("TreeEnsembleRegressor" in operators(fitted)) == (n_levels < 3000)
    assert_same_answers(fitted, X, *open_session(fitted).run(None, {"X": X}))


def test_inputs_are_named_after_columns_and_versions_are_fixed():
    fitted, rows = zoo.case("c45")
    proto = fitted.to_onnx()
    assert [entry.name for entry in proto.graph.input] == list(rows[0])
    assert [entry.name for entry in proto.graph.output] == ["label", "probabilities"]
    assert (proto.ir_version, [opset.version for opset in proto.opset_import]) == (9, [19, 4])


def test_a_number_and_its_text_stay_two_categories():
    session = open_session(categories([1, "1"], [], ["number", "text"])[0])
    assert session.run(["label"], {"x": np.array(["1", "1_"], object)})[0].tolist() == ["text", "number"]


def test_a_model_past_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr("cdtree._export.onnx.graph.MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="size limit"):
        zoo.case("c45")[0].to_onnx()
