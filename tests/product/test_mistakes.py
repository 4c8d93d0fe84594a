"""A newcomer's mistakes get a message that says what to do."""

from datetime import date

import pandas as pd
import pytest
from sklearn.metrics import accuracy_score

import cdtree

X = pd.DataFrame({"day": [date(2024, 5, d) for d in range(1, 5)], "wind": [1.0, 2, 3, 4]})
y = ["sun", "sun", "rain", "rain"]


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda tree: tree.predict_one(X.iloc[[0]]), TypeError, "Take one row of it"),
        (lambda tree: tree.explain(X), TypeError, "Take one row of it"),
        (lambda tree: tree.predict(X.iloc[0]), ValueError, "predict_one"),
        (lambda tree: tree.predict_one({"day": "2024/05/01", "wind": 1}), ValueError, "ISO 8601"),
        (lambda tree: tree.fit(X, "weather"), ValueError, "not the one value 'weather'"),
        (lambda tree: tree.save("nowhere/tree.cdtree"), FileNotFoundError, "'nowhere/tree.cdtree'$"),
        (lambda _: cdtree.CARTRegressor().fit(X, y), ValueError, "use a classifier"),
        (lambda _: cdtree.evaluate("tree.cdtree", X, y), TypeError, "cdtree.load, not str"),
    ],
)
def test_the_message_names_the_cure(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake(cdtree.DecisionTreeClassifier().fit(X, y))


@pytest.mark.parametrize("truth", [y, y[::-1], ["sun", "rain", "rain", "rain"], ["sun", "fog", "rain", "rain"]])
@pytest.mark.parametrize("weights", [None, [1, 2, 3, 0]])
def test_the_score_of_text_labels_is_scikit_learns(truth, weights):
    tree = cdtree.DecisionTreeClassifier().fit(X, y)
    assert tree.score(X, pd.Series(truth), weights) == pytest.approx(accuracy_score(truth, y, sample_weight=weights))


def test_two_spellings_of_a_category_are_pointed_out_unless_they_are_meant():
    table = {"island": ["Dream", "dream ", "Biscoe", "Biscoe"]}
    with pytest.warns(UserWarning, match="'island' holds 'Dream' and 'dream '") as caught:
        cdtree.DecisionTreeClassifier().fit(table, y)
    assert caught[0].filename == __file__
    assert cdtree.DecisionTreeClassifier(categorical_features=["island"]).fit(table, y).score(table, y) == 1


def test_a_missing_value_mark_is_quoted_with_its_spaces():
    with pytest.raises(ValueError, match="such as ' NA' missing"):
        cdtree.DecisionTreeClassifier().fit({"wind": [" 1.5", " NA", " 2", " 3"]}, y)
