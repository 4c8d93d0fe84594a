"""A training table that is wrong or ambiguous gets an error that names the cause."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from cdtree._tables.inference import read_training


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones(3), ValueError, "Reshape your data"),
        ([1, 2, 3], ValueError, "Reshape your data"),
        (["ab", "cd"], ValueError, "Reshape your data"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, "two-dimensional"),
        (np.ones((0, 3)), ValueError, "no rows"),
        ([], ValueError, "no rows"),
        (np.ones((3, 0)), ValueError, "no columns"),
        (np.ones((2, 2), complex), ValueError, "Complex data not supported"),
        ({"a": [1, 2j]}, ValueError, "Complex data not supported.*'a'"),
        (scipy.sparse.eye_array(3), TypeError, "Sparse"),
        (scipy.sparse.dok_array((3, 3)), TypeError, "Sparse"),
        (None, TypeError, "not NoneType"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
        ([[1, 2], [3]], ValueError, "Row 1 of X has 1 values"),
        ([{"a": 1}, {"a": 1, "b": 2}], ValueError, "Row 0 of X has no key 'b'"),
        ([{"a": 1}, [1]], ValueError, "mixes rows that name"),
        ({"a": [1], "b": [1, 2]}, ValueError, "'b' has 2 rows"),
        ({"a": 1.0}, ValueError, "single row"),
        ({"a": np.float64(1)}, ValueError, "single row"),
        ({"a": [1.0, {}]}, TypeError, "'a' holds a dict"),
        (pl.DataFrame({"a": [[1], [2]]}), TypeError, "'a' holds a list"),
        ({"a": [10**400]}, ValueError, "'a' holds a number too large"),
        ({"a": [dt.date(2020, 1, 1), "?"]}, ValueError, r"'a' mixes.*'\?'"),
        ({"a": [dt.datetime.now(), dt.datetime.now(dt.UTC)]}, ValueError, "'a' mixes.*time zone"),
        (pd.DataFrame([[1, 2]], columns=["twin", "twin"]), ValueError, "twin"),
        (pa.table([[1], [2]], names=["twin", "twin"]), ValueError, "twin"),
        ({1: [1], "1": [2]}, ValueError, r"duplicate column names: \['1'\]"),
    ],
)
def test_bad_tables_are_refused(X, error, message):
    with pytest.raises(error, match=message):
        read_training(X)


@pytest.mark.parametrize("choice", ["a", 0, ["z"], [2], [True], [0.5]])
def test_bad_categorical_features_are_refused(choice):
    with pytest.raises(ValueError, match="categorical_features"):
        read_training({"a": [1], "b": [2]}, choice)


@pytest.mark.parametrize("X", [np.ones((3, 1)), [[1], [2], [3]]])
def test_a_mask_of_the_wrong_length_is_refused(X):
    with pytest.raises(ValueError, match="3 rows"):
        read_training(X, keep=np.ones(2, bool))


@pytest.mark.parametrize("container", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "2", "?"], r"numbers as text.*'1'.*'\?'"),
        (["1,5", "2,25", "3"], "numbers as text.*'1,5'.*decimal"),
        (["1.5", " 2e3"], "numbers as text"),
        ([f"{i / 2} km/h" for i in range(30)], "numbers as text.*'0.0 km/h'.*unit"),
        ([*map(str, range(30)), "refused"], "numbers as text.*'refused'"),
        (["2020-01-01", "2020-01-02", "2020-01-03T10:00:00Z"], "as text.*'2020-01-01'.*to_datetime"),
        ([f"{day}/1/2020" for day in range(1, 20)] * 5, "dates or times as text"),
    ],
)
def test_numbers_and_dates_as_text_are_refused_unless_called_categories(container, values, message):
    with pytest.raises(ValueError, match=f"'a'.*{message}.*categorical_features"):
        read_training(container({"a": values}))
    for X, choice in [(container({"a": values}), ["a"]), ({"a": pd.Categorical(values)}, "from_dtype")]:
        assert set(read_training(X, choice)[0].features[0].levels) == set(values)


@pytest.mark.parametrize(
    "values",
    [
        ["2", "3", "4", "5more"],
        ["1", "2", "3"],
        ["y", "n", "?"],
        ["10-19", "20-29"],
        [f"0{i}" for i in range(50)],
    ],
)
def test_ordinary_categories_are_accepted(values):
    assert read_training({"a": values})[0].features[0].levels == tuple(sorted(values))


@pytest.mark.parametrize("column", [list, pd.array, pl.Series, pa.array])
def test_large_integers_are_refused_only_if_they_would_merge(column):
    with pytest.raises(ValueError, match=f"'id' holds {2**53} and {2**53 + 1}"):
        read_training({"id": column([2**53, None, 2**53 + 1])})
    assert read_training({"id": column([2**60 + 1, None, 2**61])})[1][0][2] == 2.0**61
    schema, _ = read_training({"id": column([2**53, None, 2**53 + 1])}, ["id"])
    assert schema.features[0].levels == (2**53, 2**53 + 1)
