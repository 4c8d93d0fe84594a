"""`predict_one` gives the batch's answer, for any form of row."""

import collections
import datetime as dt
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import zoo
from cdtree import DecisionTreeClassifier, DecisionTreeRegressor, Model
from processes import linux_only, run_python

FORMS = [
    dict,
    lambda row: {"extra": 1} | dict(reversed(row.items())),
    lambda row: {"".join(list(name)): value for name, value in row.items()},  # equal keys, but other objects
    collections.OrderedDict,
    lambda row: list(row.values()),
    lambda row: tuple(row.values()),
    lambda row: np.array(list(row.values()), object),
    lambda row: pd.Series(row, dtype=object)[::-1],
]


@pytest.mark.parametrize("name", zoo.NAMES)
def test_one_row_gets_the_batchs_answer(name):
    fitted, rows = zoo.case(name)
    shaped = [FORMS[i % len(FORMS)](row) for i, row in enumerate(rows)]
    answers = [fitted.predict_one(row) for row in shaped]
    assert answers == fitted.predict(rows).tolist()
    assert set(map(type, answers)) <= {str, int, float, bool}
    if hasattr(fitted, "classes_"):
        np.testing.assert_array_equal([fitted.predict_proba_one(row) for row in shaped], fitted.predict_proba(rows))


@pytest.mark.parametrize("n_features", [3, 300])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, ">f8"])
def test_arrays_of_any_type_and_stride(n_features, dtype):
    rng = np.random.default_rng(0)
    X = np.asfortranarray(rng.normal(size=(200, n_features)) * 9).astype(dtype)
    fitted = DecisionTreeRegressor().fit(X, rng.normal(size=200))
    if dtype != np.int64:
        X[rng.random(X.shape) < 0.2] = np.nan
    assert [fitted.predict_one(row) for row in X] == fitted.predict(X).tolist()
    masked = np.ma.masked_greater(X, 3)
    assert [fitted.predict_one(row) for row in masked] == fitted.predict(masked).tolist()


def test_several_trees_are_averaged():
    (first, rows), (second, _) = zoo.case("learn"), zoo.case("c45")
    both = Model(first.model_.schema, first.model_.trees + second.model_.trees, first.classes_)
    expected = (first.predict_proba(rows) + second.predict_proba(rows)) / 2
    np.testing.assert_allclose(both.predict_proba(rows), expected)
    np.testing.assert_allclose([both.predict_proba_one(row) for row in rows], expected)
    assert [both.predict_one(row) for row in rows] == both.predict(rows).tolist()
    assert both.apply(rows).shape == (len(rows), 2)


@pytest.fixture
def small():
    """It tests every column."""
    days = [dt.date(2020, 1, 1), dt.date(2020, 1, 9)]
    rows = [{"age": age, "town": town, "day": day} for age in (1, 9) for town in "ab" for day in days]
    return DecisionTreeClassifier().fit(rows, ["young"] * 4 + ["old"] * 3 + ["late"])


def test_a_named_tuple_is_matched_by_name_and_json_may_hold_dates(small):
    row = collections.namedtuple("Row", "Index town day age")(0, "a", "2020-01-09", 9)
    assert small.predict_one(row) == small.predict_one(json.loads(json.dumps(row._asdict()))) == "old"


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        ({"age": 1, "day": None}, ValueError, "lacks.*'town'"),
        (collections.defaultdict(int, age=1, day=None), ValueError, "lacks.*'town'"),
        ({"age": "old", "town": "a", "day": None}, ValueError, "'age'.*'old'"),
        ([1, "a", "soon"], ValueError, "'day'.*'soon'"),
        ([1, ["a"], None], TypeError, "'town'"),
        ([1, "a"], ValueError, "2 values.*expecting 3"),
        (np.zeros((1, 3)), TypeError, r"shape \(1, 3\)"),
        ("abc", TypeError, "not str"),
        (None, TypeError, "not NoneType"),
    ],
)
def test_a_bad_row_is_explained(small, row, error, message):
    with pytest.raises(error, match=message):
        small.predict_one(row)


@pytest.mark.parametrize("form", [dict, lambda row: [*row.values()], lambda row: np.array([*row.values()], object)])
def test_a_column_that_no_test_reads_is_not_checked(form):
    fitted = DecisionTreeClassifier().fit({"town": ["a", "a", "b"], "age": [1.5, 1.5, 1.5]}, [0, 0, 1])
    for age in (2.5, None, "b", 10**400, [1]):
        for town, answer in [("a", 0), ("b", 1), ("unseen", 0), (None, 0)]:
            assert fitted.predict_one(form({"town": town, "age": age})) == answer
    with pytest.raises(ValueError, match="'town' holds 7"):
        fitted.predict_one(form({"town": 7, "age": 1.5}))


def test_an_unfitted_estimator_and_a_regressors_probabilities_are_refused():
    with pytest.raises(NotFittedError):
        DecisionTreeClassifier().predict_one([1])
    with pytest.raises(TypeError, match="regression"):
        DecisionTreeRegressor().fit([[0]], [1]).model_.predict_proba_one([0])


def test_no_reference_to_a_value_is_kept(small):
    town = "".join(["new", "town"])
    before = sys.getrefcount(town)
    small.predict_one({"age": 1, "town": town, "day": None})
    small.predict_one({"town": town, "age": 1, "day": None})
    with pytest.raises(ValueError, match="day"):
        small.predict_one({"age": 1, "town": town})
    assert sys.getrefcount(town) == before


def test_threads_can_share_a_model():
    fitted, rows = zoo.case("c45")
    model = Model(fitted.model_.schema, fitted.model_.trees, fitted.classes_)
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda i: [*map(model.predict_one, rows)] if i % 2 else [*model.predict(rows)], range(16))
    assert list(results) == [fitted.predict(rows).tolist()] * 16


@linux_only
def test_ten_million_predictions_leave_memory_flat_even_in_a_forked_child():
    code = """
        import os, resource, numpy as np, cdtree
        rows = [{"x": i % 7, "word": "abc"[i % 3]} for i in range(200)]
        model = cdtree.C45Classifier().fit(rows, [row["x"] > 3 or row["word"] == "a" for row in rows]).model_
        def run(n):
            for i in range(n):
                model.predict_one({"x": i + 0.5, "word": f"a{i}"}), model.predict_one([None, "b"])
                model.predict_one((i, "a")), model.predict_proba_one([1.0, "c"])
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        run(10)
        if not os.fork():
            before = run(10_000)
            print(run(2_500_000) - before, flush=True)
            os._exit(0)
        os.wait()
    """
    assert int(run_python(code)) < 1024  # in KiB


def test_an_empty_row_is_told_which_columns_it_lacks():
    fitted = DecisionTreeClassifier().fit({"size": [1, 2]}, [0, 1])
    with pytest.raises(ValueError, match="size"):
        fitted.predict_one({})
