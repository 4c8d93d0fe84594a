"""Rules say what the tree does."""

import pandas as pd
import polars as pl
import pytest

import zoo
from cdtree import C45Classifier, DecisionTreeClassifier, ID3Classifier
from golf import GOLF


@pytest.mark.parametrize("estimator", [ID3Classifier(), C45Classifier()])
def test_golf_gives_the_rules_of_the_book(estimator):
    rules = estimator.fit(GOLF.drop(columns="play"), GOLF.play).rules()
    assert len(rules) == 5
    assert str(rules[3]) == "IF outlook = sunny AND humidity = high THEN no"
    assert str(rules).splitlines()[3] == f"{rules[3]} (support 3, confidence 100%)"
    assert str(rules).splitlines()[-1] == rules.default
    assert rules.default.startswith("OTHERWISE")


@pytest.mark.parametrize("name", zoo.NAMES)
def test_one_rule_fires_for_a_row_without_missing_values_on_its_way_and_no_rule_contradicts_predict(name):
    fitted, rows = zoo.case(name)
    rules = fitted.rules()
    rows = rows[:: len(rows) // (10 if name == "deep" else 100)]
    n_plain = 0
    for row, answer, node in zip(rows, fitted.predict(rows), fitted.apply(rows), strict=True):
        fired = [(rule.prediction, rule.node) for rule in rules if rule.matches(row)]
        is_plain = all(step.how == "test" for step in fitted.explain(row).steps)
        assert fired == [(answer, node)] or (not fired and not is_plain)
        n_plain += is_plain
    assert n_plain >= 5
    assert sum(rule.support > 0 for rule in rules) == fitted.get_n_leaves()
    assert "{}" not in str(rules)
    assert all(len({c.column for c in rule.conditions}) == len(rule.conditions) for rule in rules)


def test_repeated_conditions_are_merged():
    rule = DecisionTreeClassifier().fit({"age": [15, 25, 45]}, list("aba")).rules()[1]
    assert str(rule) == "IF 20 < age <= 35 THEN b"
    assert [(c.column, c.low, c.high) for c in rule.conditions] == [("age", 20, 35)]
    assert [rule.matches([age]) for age in (20, 21, 35, 36, None)] == [False, True, True, False, False]


@pytest.mark.parametrize("known", [[1.0, 2.0], ["a", "b"]])
def test_a_leaf_for_missing_values_has_its_rule(known):
    rules = DecisionTreeClassifier().fit({"x": [*known, None, None]}, [0, 0, 1, 1]).rules()
    assert [str(rule) for rule in rules if rule.matches({"x": None})] == ["IF x is missing THEN 1"]
    assert [rule.prediction for rule in rules if rule.matches({"x": known[0]})] == [0]


def test_a_branch_that_no_training_row_took_has_a_rule_without_support():
    X = {"a": list("ppppqqqqqq"), "b": list("xxyyxxyyzz")}
    fitted = ID3Classifier().fit(X, list("AABBCCCCCC"))
    [rule] = [rule for rule in fitted.rules() if rule.matches(["p", "z"])]
    assert (str(rule), rule.support, rule.confidence) == ("IF a = p AND b = z THEN A", 0, None)


def test_confidence_is_the_share_of_the_answer_even_if_costs_chose_it():
    fitted = zoo.case("costs")[0]
    counts, classes = fitted.model_.trees[0].observed, fitted.classes_.tolist()
    value = counts / counts.sum(axis=1, keepdims=True)
    rules = fitted.rules()
    assert all(rule.confidence == value[rule.node, classes.index(rule.prediction)] for rule in rules)
    assert any(rule.confidence < value[rule.node].max() for rule in rules)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("name", ["id3", "surrogate-regression"])
def test_rules_convert_to_a_table(frame, name):
    rules = zoo.case(name)[0].rules()
    table = frame(rules.to_table())
    assert list(table.columns) == ["conditions", "prediction", "support", "confidence", "node"]
    assert list(table["prediction"]) == [rule.prediction for rule in rules]


def test_repr_is_shortened_and_str_is_not():
    rules = zoo.case("deep")[0].rules()
    assert len(repr(rules).splitlines()) == 32
    assert "1,470 more rules" in repr(rules)
    assert len(str(rules).splitlines()) == 1501
