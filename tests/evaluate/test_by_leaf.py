"""The table of leaves agrees with grouping the new rows by `apply`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cdtree

RNG = np.random.default_rng(1)
X = pd.DataFrame(RNG.normal(size=(900, 2)), columns=["<b>", "age"])
SIGNAL = X.sum(axis=1).to_numpy() + RNG.normal(size=900)
TWO, THREE = np.where(SIGNAL > 1, "bad", "good"), np.digitize(SIGNAL, [-1, 1])


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 2, 40)])
@pytest.mark.parametrize(
    ("model", "y", "positive"),
    [
        (cdtree.DecisionTreeClassifier(max_leaf_nodes=40), TWO, "good"),
        (cdtree.DecisionTreeClassifier(max_leaf_nodes=40, class_weight="balanced"), TWO, "bad"),
        (cdtree.DecisionTreeClassifier(max_leaf_nodes=40), THREE, None),
        (cdtree.DecisionTreeRegressor(max_leaf_nodes=40), SIGNAL, None),
    ],
)
def test_each_leaf_is_set_beside_its_new_rows(model, y, positive, weights):
    model.fit(X[40:], y[40:])
    new, y, each = X[:40], y[:40], np.ones(40) if weights is None else weights
    report = pickle.loads(pickle.dumps(cdtree.evaluate(model, new, y, weights, positive_class=positive)))
    table = report.by_leaf
    assert [line["conditions"] for line in table] == [rule["conditions"] for rule in model.rules().to_table()]
    assert any(line["rows"] == 0 for line in table)
    for line in table:
        here = model.apply(new) == line["node"]
        assert (line["rows"], line["share"]) == pytest.approx((here.sum(), each[here].sum() / each.sum()))
        if not here.any():
            assert np.isnan(line["observed"])
            continue
        predicted, truth = model.predict(new[here]), y[here]
        if hasattr(model, "classes_"):
            label = positive or predicted[0]
            predicted, truth = model.predict_proba(new[here])[:, list(model.classes_).index(label)], truth == label
        assert (line["predicted"], line["observed"]) == pytest.approx(
            (predicted[0], np.average(truth, weights=each[here]))
        )
    assert pd.DataFrame(table).shape == pl.DataFrame(table).shape == (40, len(table[0]))
    assert "10 more lines" in repr(table)
    assert "<b>" in str(table)
    assert "<b>" not in table._repr_html_()


def test_rows_that_stop_at_a_test_get_a_line():
    tree = cdtree.ID3Classifier().fit(pd.DataFrame({"a": list("xxyyy"), "b": list("pqpqq")}), [0, 1, 0, 0, 0])
    stopping = tree.model_.trees[0]._replace(fallback=np.full(5, -1, np.int32))
    model = cdtree.Model(tree.model_.schema, [stopping], tree.classes_)
    table = cdtree.evaluate(model, pd.DataFrame({"a": ["x", "x", "new"], "b": ["q", None, "p"]}), [1, 1, 0]).by_leaf
    assert str(table).splitlines()[2:] == [
        "node  rows   share  cases  predicted  observed  prediction  conditions",
        "3        0    0.0%      0       0.0%         -  0           a = x AND b = p",
        "4        1   33.3%      1     100.0%    100.0%  1           a = x AND b = q",
        "2        0    0.0%      0       0.0%         -  0           a = y",
        "0        1   33.3%      0      20.0%      0.0%  0           a is missing or has no branch",
        "1        1   33.3%      1      50.0%    100.0%  0           a = x AND b is missing or has no branch",
        "all      3  100.0%      2      56.7%     66.7%",
    ]


def test_rows_pass_through_a_pipeline_inside_a_search():
    pipeline = make_pipeline(StandardScaler(), "passthrough", cdtree.DecisionTreeRegressor())
    search = GridSearchCV(pipeline, {"decisiontreeregressor__max_depth": [2]}, cv=2).fit(X + 9, SIGNAL)
    table = pd.DataFrame(cdtree.evaluate(search, X + 9, SIGNAL).by_leaf)
    np.testing.assert_allclose(table["observed"], table["predicted"])


def test_each_output_has_its_own_table():
    y = np.column_stack([SIGNAL > 1, THREE])
    for model in cdtree.DecisionTreeClassifier(max_depth=2), cdtree.DecisionTreeRegressor(max_depth=2):
        for report in cdtree.evaluate(model.fit(X, y), X, y):
            table = pd.DataFrame(report.by_leaf)
            np.testing.assert_allclose(table["observed"], table["predicted"])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cdtree.RandomForestClassifier(3), "forest averages 3 trees"),
        (cdtree.GradientBoostingRegressor(n_estimators=2), "boosted model adds up 2 trees"),
        (LogisticRegression(), "one of cdtree's trees"),
    ],
)
def test_other_models_say_why_they_have_no_table(model, message):
    report = cdtree.evaluate(model.fit(X, THREE), X, THREE)
    with pytest.raises(ValueError, match=message):
        _ = report.by_leaf


def test_a_rule_list_has_a_line_for_each_rule():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    y = (X[:, 0] > 0) & (X[:, 1] > 0) ^ (rng.random(600) < 0.05)
    rules = cdtree.RuleListClassifier().fit(X[:400], y[:400])
    lines, fired = cdtree.evaluate(rules, X[400:], y[400:]).by_leaf, rules.apply(X[400:])
    assert [line["rows"] for line in lines] == np.bincount(fired, minlength=len(lines)).tolist()
    assert lines[0]["observed"] == pytest.approx(y[400:][fired == 0].mean())
    assert lines[-1]["conditions"] == "OTHERWISE"
