"""The defaults on tables with many categories, ordered ones, telling missing values, and groups of rows."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

import cdtree
from golf import GOLF

GRADES = [f"{letter}{digit}" for letter in "ABCDEFG" for digit in range(1, 6)]


def shops(effect, n_classes=2, n_rows=6000, n_shops=300):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3))).add_prefix("x")
    shop = rng.integers(0, n_shops, n_rows)
    signal = X["x0"] + X["x1"] + effect * rng.normal(size=n_shops)[shop] + rng.normal(size=n_rows)
    return X.assign(shop=[f"s{code}" for code in shop]), X.assign(shop=shop), pd.qcut(signal, n_classes, labels=False)


@pytest.mark.parametrize("kind", [cdtree.DecisionTreeClassifier, cdtree.RandomForestClassifier])
def test_noise_with_many_categories_gets_no_more_importance_than_its_codes(kind):
    X, codes, y = shops(0)
    assert (
        kind(random_state=0).fit(X, y).feature_importances_[3]
        < kind(random_state=0).fit(codes, y).feature_importances_[3]
    )


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_forest_ranks_telling_categories_and_is_not_flattered_out_of_bag(n_classes, tmp_path):
    X, codes, y = shops(2, n_classes)
    forest = cdtree.RandomForestClassifier(40, oob_score=True, random_state=0).fit(X[:4000], y[:4000])
    plain = cdtree.RandomForestClassifier(40, random_state=0).fit(codes[:4000], y[:4000])
    assert forest.score(X[4000:], y[4000:]) > plain.score(codes[4000:], y[4000:]) + 0.08
    assert forest.oob_score_ < forest.score(X[4000:], y[4000:]) + 0.015
    assert not any(len(tree.levels) for tree in forest.model_.trees)
    assert "shop in {" in forest.estimators_[0].to_text()
    forest.save(tmp_path / "forest")
    np.testing.assert_array_equal(cdtree.load(tmp_path / "forest").predict_proba(X), forest.predict_proba(X))


def test_a_ranked_forest_is_the_same_from_a_warm_start():
    X, _, y = shops(2)
    forest = cdtree.RandomForestClassifier(2, warm_start=True, random_state=0).fit(X, y)
    whole = cdtree.RandomForestClassifier(4, random_state=0).fit(X, y)
    np.testing.assert_array_equal(forest.set_params(n_estimators=4).fit(X, y).predict_proba(X), whole.predict_proba(X))
    assert roc_auc_score(y, forest.set_params(n_estimators=6).fit(X[:5000], y[:5000]).predict_proba(X)[:, 1]) > 0.9


def test_many_classes_and_categories_are_divided_by_their_main_component():
    shop = np.arange(6000) % 300
    y = shop % 2 * 15 + np.random.default_rng(0).integers(0, 15, 6000)
    stump = cdtree.DecisionTreeClassifier(max_depth=1, categorical_features=[0]).fit(shop[:, None], y)
    np.testing.assert_array_equal(stump.apply(shop[:, None]), 1 + shop % 2)


@pytest.mark.parametrize("container", [pd.DataFrame, pa.table, pl.DataFrame])
@pytest.mark.parametrize("kind", [cdtree.DecisionTreeClassifier, cdtree.CARTClassifier])
def test_an_ordered_category_is_cut_by_its_order(kind, container):
    seen = GRADES[:-1] * 10
    X = pd.DataFrame({"grade": pd.Categorical(seen, GRADES, ordered=True)})
    X = container({"grade": pl.Series(seen, dtype=pl.Enum(GRADES))} if container is pl.DataFrame else X)
    tree = kind().fit(X, [grade > "B3" for grade in seen])
    assert tree.to_text().startswith("grade <= B3")
    assert [str(rule) for rule in tree.rules()] == ["IF grade <= B3 THEN False", "IF grade > B3 THEN True"]
    assert tree.predict({"grade": ["A1", "B3", "B4", "G5"]}).tolist() == [False, False, True, True]
    assert tree.tree_.threshold[0] == pytest.approx(7.5)


def test_an_ordered_category_can_be_constrained_or_taken_for_a_plain_one():
    X, y = pd.DataFrame({"grade": pd.Categorical(GRADES, GRADES, ordered=True)}), np.arange(35) % 2 * 9 + np.arange(35)
    assert (np.diff(cdtree.DecisionTreeRegressor(monotonic_cst={"grade": 1}).fit(X, y).predict(X)) >= 0).all()
    assert "grade in {" in cdtree.DecisionTreeRegressor(categorical_features=["grade"]).fit(X, y).to_text()
    assert "grade = A1" in cdtree.ID3Classifier().fit(X, y % 3).to_text()


def test_cart_learns_that_a_missing_value_decides_the_class():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.arange(300) % 3 == 0
    X[y, 0] = np.nan
    assert cdtree.CARTClassifier().fit(X, y).score(X, y) == 1
    assert cdtree.CARTClassifier(missing="surrogate").fit(X, y).score(X, y) < 0.8


def test_cart_keeps_apart_two_rates_that_give_the_same_answer():
    group = np.arange(4000) % 2
    y = np.random.default_rng(0).random(4000) < np.where(group, 0.45, 0.1)
    rates = cdtree.CARTClassifier().fit(group[:, None], y).predict_proba([[0], [1]])[:, 1]
    np.testing.assert_allclose(rates, [0.1, 0.45], atol=0.03)


def test_cart_puts_outlook_at_the_root_of_golf():
    assert (
        cdtree.CARTClassifier(pruning=None)
        .fit(GOLF.iloc[:, :-1], GOLF.iloc[:, -1])
        .to_text()
        .lower()
        .startswith("outlook")
    )


@pytest.mark.parametrize("options", [{}, {"cv": GroupKFold(5)}, {"pruning": "reduced_error"}])
def test_rows_of_one_group_are_held_out_together(options):
    rng = np.random.default_rng(0)
    X, y, groups = (
        np.repeat(each, 10, 0) for each in (rng.normal(size=(300, 3)), rng.normal(size=300), np.arange(300))
    )
    assert cdtree.CARTRegressor().fit(X, y).get_n_leaves() > 200
    tree = cdtree.CARTRegressor(**options).fit(X, y, np.arange(3000) % 11, [f"c{group}" for group in groups])
    assert tree.get_n_leaves() < 60


@pytest.mark.parametrize("groups", [[1, 2], [1, 1, 1, 1], [1, None, 2, 2], "a", np.ones((4, 2))])
def test_bad_groups_are_named(groups):
    with pytest.raises(ValueError, match="groups"):
        cdtree.CARTClassifier().fit([[0], [1], [2], [3]], [0, 1, 0, 1], groups=groups)
