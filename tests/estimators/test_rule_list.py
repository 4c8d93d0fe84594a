"""A rule list against its own printed rules, in every form that it takes."""

import functools
import itertools
import json
import math
import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest

import cdtree
import exports
import zoo
from cdtree import RuleListClassifier
from cdtree._tree.output_rule import FIRST
from databases import connect
from onnx_runtime import make_feed, open_session


@functools.cache
def case(name):
    """A fitted list, its training rows and labels, and rows with missing values and unseen categories."""
    rng = np.random.default_rng(0)
    rows, signal = zoo.make_rows(rng, 400, 0.1 * (name != "complete"))
    y = np.array(["low", "mid", "high"])[np.digitize(signal, np.quantile(signal, [0.4, 0.7]))]
    y = np.full(len(y), "low") if name == "default alone" else y
    weights = {"high": 3} if name == "weighted" else None
    fitted = RuleListClassifier(max_conditions=14, class_weight=weights, random_state=0).fit(rows, y)
    return fitted, rows, y, zoo.hard_rows(fitted.model_, rows[:60], rng)


every_case = pytest.mark.parametrize("name", ["missing", "complete", "weighted", "default alone"])


@every_case
def test_the_first_rule_that_matches_decides(name):
    fitted, _, _, rows = case(name)
    rules = fitted.rules()
    first = [next(rule for rule in rules if rule.matches(row)) for row in rows]
    assert fitted.apply(rows).tolist() == [rule.node for rule in first]
    assert fitted.predict(rows).tolist() == [rule.prediction for rule in first] == list(map(fitted.predict_one, rows))
    np.testing.assert_array_equal(fitted.predict_proba(rows), list(map(fitted.predict_proba_one, rows)))
    assert fitted.predict_proba(rows).min() > 0
    assert not rules[-1].conditions
    assert sum(len(rule.conditions) for rule in rules) <= 14


@every_case
def test_counts_are_of_the_training_rows(name):
    fitted, rows, y, _ = case(name)
    numbers, lines = fitted.apply(rows), fitted.to_text().splitlines()
    for rule in fitted.rules():
        labels = y[numbers == rule.node]
        assert rule.support == len(labels) > 0
        assert rule.confidence == pytest.approx(np.mean(labels == rule.prediction))
        assert f"(n={len(labels)}: " in lines[rule.node]
    assert len(json.loads(json.dumps(fitted.to_dict()))["rules"]) == len(fitted.rules())


def test_columns_that_had_no_missing_values_do_not_mention_them():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 10, (600, 4))
    y = ((X[:, 0] > 6) & (X[:, 1] < 3)) | (X[:, 2] > 8)
    fitted = RuleListClassifier(random_state=0).fit(X, y)
    assert fitted.score(X, y) == 1
    assert sum(len(rule.conditions) for rule in fitted.rules()) <= 4
    assert "or missing" not in fitted.to_text()
    assert fitted.apply(np.full((1, 4), np.nan)) == len(fitted.rules()) - 1


@every_case
def test_files_and_pickles_keep_the_list(name, tmp_path):
    fitted, _, _, rows = case(name)
    fitted.save(tmp_path / "list")
    for copy in cdtree.load(tmp_path / "list"), pickle.loads(pickle.dumps(fitted)):
        assert copy.to_text() == fitted.to_text()
        np.testing.assert_array_equal(copy.predict_proba(rows), fitted.predict_proba(rows))


@every_case
@exports.needs_compiler
def test_c_and_onnx_agree(name, tmp_path):
    fitted, _, _, rows = case(name)
    exports.assert_same_answers(fitted, rows, *exports.run_c(fitted, rows, tmp_path))
    session = open_session(fitted)
    exports.assert_same_answers(fitted, rows, *session.run(None, make_feed(session, fitted, rows)))


@pytest.mark.parametrize("costs", [None, {(True, False): 20}])
def test_sql_is_one_flat_case(costs):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(size=500), "b": rng.normal(size=500), "it's": rng.choice(list("pqrst"), 500)})
    y = (X["a"].abs() + X["it's"].isin(["p", "s"]) * X["b"] + rng.normal(0, 0.3, 500) > 1).to_numpy()
    X = X.mask(rng.random(X.shape) < 0.1)
    model = RuleListClassifier(random_state=0).fit(X, y).with_costs(costs)
    X.loc[:20, "it's"] = "unseen"
    connection = sqlite3.connect(":memory:")
    X.to_sql("rows", connection)
    sql = model.to_sql("rows", node_column="rule")
    result = pd.read_sql(sql, connection).sort_values("index")
    connection.close()
    assert result["rule"].tolist() == model.apply(X).tolist()
    exports.assert_same_answers(model, X, result["prediction"], result[["probability_False", "probability_True"]])
    assert all(f" THEN {rule.node}\n" in sql for rule in model.rules()[:-1])


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgresql", "mysql"])
@pytest.mark.parametrize("name", ["missing", "default alone"])
def test_each_database_gives_the_lists_answers(name, dialect):
    fitted, _, _, rows = case(name)
    connect(dialect).check(fitted, rows, node_column="rule")


@every_case
def test_explanations_add_up(name):
    fitted, _, _, rows = case(name)
    shares = fitted.predict_proba(rows)
    np.testing.assert_allclose(fitted.shap_values(rows).sum(axis=1) + fitted.expected_value, shares, atol=1e-12)
    for row, expected, number in zip(rows[::7], shares[::7], fitted.apply(rows)[::7], strict=True):
        explanation = fitted.explain(row)
        np.testing.assert_allclose(explanation.baseline + sum(explanation.contributions.values()), expected, atol=1e-12)
        assert f"rule {number} decides" in repr(explanation)


def worth(trees, row, known):
    """The list's mean prediction when only the known columns' tests look at the row."""
    total, left = 0, 1
    for tree in trees:
        fires = 1
        for i, column in enumerate(tree.feature):
            passes = (row[column] > tree.threshold[i]) == tree.otherwise[i]
            fires *= passes if column in known else tree.weight[2 * i + 2] / tree.weight[2 * i]
        total, left = total + left * fires * tree.value[-1], left * (1 - fires)
    return total


def test_shap_values_are_those_of_the_definition():
    X = np.random.default_rng(0).normal(size=(500, 5))
    fitted = RuleListClassifier(random_state=0).fit(X, np.digitize(X[:, 0] ** 2 + X[:, 1:].sum(axis=1), [0, 2]))
    trees = fitted.model_.trees
    for row, values in zip(X[:4], fitted.shap_values(X[:4]), strict=True):
        expected = np.zeros_like(values)
        for size, column in itertools.product(range(5), repeat=2):
            for known in itertools.combinations(set(range(5)) - {column}, size):
                change = worth(trees, row, (*known, column)) - worth(trees, row, known)
                expected[column] += change / (5 * math.comb(4, size))
        np.testing.assert_allclose(values, expected, atol=1e-12)


def test_shap_values_refuse_a_list_whose_rules_share_too_many_columns():
    X = np.random.default_rng(0).normal(size=(200, 24))
    X[:, 0] = np.sign(X[:, 0])
    model = RuleListClassifier(max_conditions=1).fit(X, X[:, 0] > 0).model_
    rule, default = model.trees
    rules = [rule._replace(feature=np.array([j % 24], np.int32)) for j in range(48)]
    wide = cdtree.Model(model.schema, [*rules, default], model.classes_, rule=FIRST)
    with pytest.raises(ValueError, match="With 24 at once.*max_conditions"):
        wide.shap_values(X[:1])
    assert wide.explain(X[0]).prediction == wide.predict(X[:1])[0]


def test_trees_that_are_no_list_are_refused():
    model = case("missing")[0].model_
    *rules, default = model.trees
    stops = rules[0]._replace(fallback=np.full_like(rules[0].fallback, -1))
    certain = default._replace(value=np.array([[0.0, 0.0, 1.0]]))
    for trees in rules, [default, *rules], [stops, default], [*rules, certain]:
        with pytest.raises(ValueError, match="not a valid model"):
            cdtree.Model(model.schema, trees, model.classes_, rule=FIRST)


def test_calls_for_trees_say_what_to_use():
    fitted, rows, _, _ = case("missing")
    for call in fitted.plot, fitted.to_dot, fitted.to_shap, lambda: fitted.tree(0), lambda: fitted.decision_path(rows):
        with pytest.raises(ValueError, match="rule list"):
            call()


@pytest.mark.parametrize("value", [0, 2.5, None, "many"])
def test_a_bad_budget_is_named(value):
    with pytest.raises((ValueError, TypeError), match="max_conditions"):
        RuleListClassifier(max_conditions=value).fit([[0], [1]], [0, 1])


def test_a_report_has_a_line_for_each_rule():
    fitted, rows, y, _ = case("missing")
    lines = cdtree.evaluate(fitted, rows, y).by_leaf
    assert {line["node"]: line["rows"] for line in lines} == {rule.node: rule.support for rule in fitted.rules()}
