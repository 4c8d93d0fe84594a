"""What a model that adds up its trees tells about itself."""

import json

import numpy as np
import pytest

import cdtree
import zoo


def trees_of(model):
    return [cdtree.Model(model.schema, [tree], None) for tree in model.trees]


@pytest.mark.parametrize("name", zoo.SUMS)
def test_contributions_add_up_to_the_scores(name):
    model, rows = zoo.summed(name)
    rows = rows[::40]
    for row, scores, answer in zip(rows, model.decision_function(rows), model.predict(rows), strict=True):
        explanation = model.explain(row)
        total = explanation.baseline + sum(explanation.contributions.values())
        np.testing.assert_allclose(total, scores, atol=1e-12, strict=True)
        assert (explanation.prediction, explanation.steps) == (answer, [])
        if model.classes_ is not None:
            np.testing.assert_array_equal(explanation.probabilities, model.predict_proba_one(row))
        printed = scores[model.classes_.tolist().index(answer)] if scores.ndim else scores
        assert float(str(explanation).split()[-2]) == pytest.approx(printed, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("identity", "the prediction, summed over 9 trees"),
        ("exp", "the logarithm of the prediction, summed over 9 trees"),
        ("one-tree", "the log-odds of yes, summed over 1 tree"),
        ("softmax", "the score of {} before softmax, summed over 9 trees"),
    ],
)
def test_an_explanation_names_its_scale(name, words):
    model, rows = zoo.summed(name)
    explanation = model.explain(rows[0])
    assert f"Contributions to {words.format(explanation.prediction)}:" in str(explanation)


def test_importances_are_shares_of_the_gain_of_all_the_trees():
    model, _ = zoo.summed("softmax")
    gains = np.zeros(len(model.schema.features))
    for tree in model.trees:
        np.add.at(gains, tree.feature, tree.gain)
    np.testing.assert_allclose(model.feature_importances_, gains / gains.sum())
    assert not zoo.summed("leaves")[0].feature_importances_.any()


def test_only_the_columns_that_some_tree_tests_are_needed():
    model, rows = zoo.summed("one-tree")
    assert model.required_columns == trees_of(model)[0].required_columns
    fewer = [{name: row[name] for name in model.required_columns} for row in rows]
    np.testing.assert_array_equal(model.decision_function(fewer), model.decision_function(rows))
    assert zoo.summed("leaves")[0].required_columns == []


@pytest.mark.parametrize("name", zoo.SUMS)
def test_plain_data_holds_the_rule_and_every_tree(name):
    model, _ = zoo.summed(name)
    data = json.loads(json.dumps(model.to_dict(), allow_nan=False))
    assert ("sum", tuple(data["offset"]), data["link"]) == model._data.rule
    for t, (record, tree) in enumerate(zip(data["trees"], trees_of(model), strict=True)):
        assert record["scores"] == ([0, 1, 2] if tree.n_outputs == 3 else [t % len(data["offset"])])
        nodes = tree.to_dict()["nodes"]
        for node in nodes:
            node["values"] = np.ravel(node.pop("prediction")).tolist()
            del node["impurity"]
        assert record["nodes"] == nodes


@pytest.mark.parametrize("name", ["exp", "logistic", "softmax", "blending"])
def test_a_sum_can_be_evaluated(name):
    model, rows = zoo.summed(name)
    predicted = model.predict(rows)
    if model.classes_ is None:
        assert cdtree.evaluate(model, rows, predicted + 2).rmse == pytest.approx(2)
    else:
        y = np.resize(model.classes_, len(rows))
        assert cdtree.evaluate(model, rows, y).accuracy == pytest.approx(np.mean(y == predicted))


def test_repr_counts_the_trees():
    assert repr(zoo.summed("leaves")[0]) == "<cdtree.Model from Model: 11 columns, 9 leaves in a sum of 9 trees>"


@pytest.mark.parametrize("name", ["logistic", "one-tree"])
@pytest.mark.parametrize("call", ["to_text", "rules", "plot", "to_dot", "to_html"])
def test_a_call_for_one_tree_says_what_a_boosted_model_offers(name, call):
    with pytest.raises(ValueError, match=rf"{call}\(\) is limited to one tree.*boosted.*tree\(i\)\.{call}.*explain"):
        getattr(zoo.summed(name)[0], call)()
