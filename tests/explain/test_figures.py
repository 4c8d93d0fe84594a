"""A printed figure is what it seems: counts and rates are observed ones, unless they are marked."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.pipeline import make_pipeline

import cdtree
from cdtree import CARTClassifier, DecisionTreeClassifier, DecisionTreeRegressor, RandomForestClassifier

# In group a, 12 of 100 rows are bad. In group b, 2 of 200.
LOANS = pd.DataFrame({"group": ["a"] * 100 + ["b"] * 200})
BAD = np.array(["bad"] * 12 + ["good"] * 286 + ["bad"] * 2)


def test_rows_that_every_tree_drew_are_not_scored_and_weights_count():
    x = np.random.default_rng(0).random((500, 1))
    y, weights = 1000 + x[:, 0], np.ones(500)
    with pytest.warns(UserWarning, match="NaN and are left out"):
        forest = cdtree.RandomForestRegressor(10, oob_score=True, random_state=0).fit(x, y)
    assert np.isnan(forest.oob_prediction_).any()
    assert forest.oob_score_ > 0.99
    y[:50], weights[:25], weights[25:50] = 0, 0, 1e-12
    with pytest.warns(UserWarning, match="NaN and are left out"):
        assert forest.fit(x, y, weights).oob_score_ > 0.99


def test_a_class_that_is_never_out_of_the_bag_is_named():
    X = np.random.default_rng(0).random((1000, 2))
    with pytest.warns(UserWarning, match="Class 1 is never out of the bag"):
        RandomForestClassifier(20, oob_score=True, class_weight="balanced", random_state=0).fit(
            X, np.arange(1000) // 980
        )


@pytest.mark.parametrize(
    "estimator",
    [
        CARTClassifier(),
        CARTClassifier(priors=[0.9, 0.1]),
        DecisionTreeClassifier(class_weight={"bad": 1000}),
        RandomForestClassifier(3, class_weight="balanced"),
        cdtree.ID4Classifier(),
    ],
)
def test_the_positive_class_is_the_rarer_in_training(estimator):
    fitted = estimator.fit(LOANS, BAD)
    for model in (fitted, make_pipeline(fitted), pickle.loads(pickle.dumps(fitted.model_))):
        report = cdtree.evaluate(model, LOANS[:15], BAD[:15])
        assert report.positive_class == "bad"
        assert "The positive class is bad" in str(report)


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (False, True), ("no", "Yes"), ("FALSE", "TRUE")])
def test_one_true_or_yes_is_positive_however_common(labels):
    y = np.where(BAD == "bad", *labels)
    assert cdtree.evaluate(CARTClassifier().fit(LOANS, y), LOANS, y).positive_class == labels[1]


@pytest.mark.parametrize(
    ("estimator", "mark"),
    [
        (DecisionTreeClassifier(class_weight="balanced"), "adjusted 74%"),
        (CARTClassifier(priors=[1, 1], pruning=None), "adjusted 74%"),
        (CARTClassifier(costs=[[0, 20], [1, 0]], pruning=None), "chosen by cost"),
    ],
)
def test_counts_are_observed_and_adjusted_figures_are_marked(estimator, mark):
    model = pickle.loads(pickle.dumps(estimator.fit(LOANS, BAD).model_))
    assert ": bad (n=100; good 88 (88%), bad 12 (12%)" in model.to_text()
    rule = model.rules()[0]
    assert (rule.support, rule.confidence) == pytest.approx((100, 0.12))
    assert repr(rule) == f"IF group = a THEN bad (support 100, observed 12%, {mark}; good 88 (88%), bad 12 (12%))"
    assert mark.split()[0] in str(model.explain(["a"])).splitlines()[0]
    for shown in (model.to_text(), str(model.rules()), model.to_html(), model.to_dot()):
        assert "adjusted" in shown or "expected cost" in shown
    assert "100 rows" in model.to_dot()


def test_observed_counts_survive_sparse_input_weights_and_pruning():
    X, weights = scipy.sparse.csr_array((LOANS == "b").to_numpy(float)), np.full(300, 2.0)
    fitted = DecisionTreeClassifier(class_weight="balanced").fit(X, BAD, weights)
    assert [node["observed"] for node in fitted.to_dict()["nodes"]] == [[28, 572], [24, 176], [4, 396]]
    assert "not of rows" in fitted.to_text()
    assert fitted.prune(X, ["bad"] * 300).to_dict()["nodes"][0]["observed"] == [28, 572]


def test_a_quantity_is_scored_by_the_fall_in_variance():
    X = {"group": ["a", "b", "c"] * 20, "size": np.arange(60) % 2}
    y = np.arange(60) % 3 * 100 + np.arange(60)
    scores = cdtree.split_scores(X, y)
    for name, column in X.items():
        means = pd.Series(y).groupby(column).transform("mean")
        assert scores[name].variance_decrease == scores[name].gain == pytest.approx(means.var(ddof=0))
    assert cdtree.split_scores(X, y, target="classes")["size"].gain == pytest.approx(1)
    assert "gini_decrease" in cdtree.split_scores(X, y % 3)["size"]


@pytest.mark.parametrize(("criterion", "power"), [("squared_error", 2), ("absolute_error", 1)])
def test_a_clipped_leaf_has_the_impurity_of_the_value_that_it_predicts(criterion, power):
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    y = X[:, 0] + rng.normal(size=200)
    fitted = DecisionTreeRegressor(criterion=criterion, monotonic_cst=[1, 0]).fit(X, y)
    losses = pd.Series(abs(fitted.predict(X) - y) ** power).groupby(fitted.apply(X)).mean()
    assert (losses[fitted.tree_.n_node_samples[losses.index] == 1] > 0).any()
    np.testing.assert_allclose(fitted.tree_.impurity[losses.index], losses, atol=1e-12)


@pytest.mark.parametrize(
    "estimator", [CARTClassifier(), cdtree.C45Classifier(), RandomForestClassifier(5, random_state=0)]
)
@pytest.mark.parametrize("rows", [slice(None), np.random.default_rng(0).permutation(300)[:200]])
def test_a_column_that_only_numbers_the_rows_is_warned_of(estimator, rows):
    frame = pd.DataFrame({"size": np.random.default_rng(0).random(300), "y": np.arange(300) // 100})
    frame = pd.read_csv(io.StringIO(frame.to_csv())).iloc[rows]
    with pytest.warns(UserWarning, match="'Unnamed: 0'.*number the rows"):
        estimator.fit(frame.drop(columns="y"), frame["y"])


@pytest.mark.parametrize("estimator", [cdtree.ID3Classifier(), cdtree.C45Classifier(pruning=None)])
def test_a_branch_for_each_of_thousands_of_categories_is_warned_of(estimator):
    rng = np.random.default_rng(0)
    X = {"customer": [f"c{i}" for i in rng.integers(2000, size=20_000)], "size": rng.normal(size=20_000)}
    with pytest.warns(UserWarning, match="'customer'"):
        estimator.fit(X, rng.normal(X["size"], 8) > 0)
