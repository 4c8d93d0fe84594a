"""An explanation follows the row, and its contributions add up."""

import numpy as np
import pytest

import zoo
from cdtree import C45Classifier, CARTRegressor
from golf import GOLF

DAY = {"outlook": "sunny", "temperature": "hot", "humidity": "high", "wind": "weak"}


@pytest.fixture(scope="module")
def golf():
    return C45Classifier().fit(GOLF.drop(columns="play"), GOLF.play)


@pytest.mark.parametrize("name", zoo.NAMES)
def test_the_baseline_and_contributions_add_up_to_the_prediction(name):
    fitted, rows = zoo.case(name)
    rows = rows[:: len(rows) // (10 if name == "deep" else 150)]
    answers = fitted.predict(rows)
    totals = answers if fitted.model_.classes_ is None else fitted.predict_proba(rows)
    for row, answer, total, end in zip(rows, answers, totals, fitted.apply(rows), strict=True):
        why = fitted.explain(row)
        assert why.prediction == answer
        np.testing.assert_allclose(why.baseline + sum(why.contributions.values()), total, atol=1e-12)
        assert end in [0, *(step.child for step in why.steps)]
        assert all(step.value is row[step.column] and step.text.isprintable() for step in why.steps)


def test_an_explanation_prints_the_path_and_the_sum(golf):
    assert str(golf.explain(DAY)).splitlines() == [
        "Prediction: no (100%)",
        "Path:",
        "  outlook = sunny",
        "  humidity = high",
        "Contributions to the probability of no:",
        "   0.357  baseline",
        "  +0.400  humidity",
        "  +0.243  outlook",
        "   1.000  total",
    ]


@pytest.mark.parametrize(("value", "reason"), [(None, "is missing"), ("fog", "is fog, which training did not see")])
def test_a_blend_credits_the_columns_below_it_by_their_share_of_the_row(golf, value, reason):
    why = golf.explain(DAY | {"outlook": value})
    assert [step.how for step in why.steps] == ["blend", "blend", "test", "blend", "test"]
    assert why.steps[0].text == f"outlook {reason}, so 29% of the row goes to outlook = overcast"
    assert why.contributions["outlook"] == pytest.approx([0, 0])
    assert why.contributions["humidity"] == pytest.approx([5 / 14 * 0.4, -5 / 14 * 0.4])


def test_a_surrogate_gets_the_credit_for_a_row_that_it_directs():
    X = {"a": [1, 2, 3, 4], "b": [40, 30, 20, 10]}
    fitted = CARTRegressor(**zoo.FULL, min_samples_split=2).fit(X, [0, 0, 8, 8])
    why = fitted.explain({"a": None, "b": 12})
    assert (why.baseline, why.contributions) == (4, {"b": 4})
    assert [step.text for step in why.steps] == ["a is missing; the surrogate b < 25 (it is 12) leads to a >= 2.5"]
    stopped = fitted.explain([None, None])
    assert ([step.how for step in stopped.steps], stopped.contributions, stopped.prediction) == (["stop"], {}, 4)


def test_a_bad_row_is_refused_by_column(golf):
    with pytest.raises(ValueError, match="humidity"):
        golf.explain({"outlook": "sunny", "temperature": "hot", "wind": "weak"})
    fitted, rows = zoo.case("learn")
    with pytest.raises(ValueError, match="size"):
        fitted.explain(rows[0] | {"size": "large"})
