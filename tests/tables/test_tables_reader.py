"""Reading a table for prediction."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from cdtree._tables.inference import read_training
from cdtree._tables.reading import Reader
from cdtree._tree.schema import Feature, Schema

NAN = np.nan
DAY = 86_400e6
KINDS = ["float64", "integer", "boolean", "category", "date", "datetime", "datetime_utc", "time", "duration"]


def reader_for(X, *choice):
    return Reader(read_training(X, *choice)[0])


def encode(kind, column, levels=()):
    return Reader(Schema((Feature("a", kind, levels),), True)).read({"a": column})[0]


def test_columns_are_matched_by_name_and_extra_ones_are_not_read():
    reader = reader_for({"a": [1.5], "b": ["x"]})
    assert_array_equal(reader.read(pd.DataFrame({"c": [1j], "b": ["x"], "a": [2]})), [[2], [0]])
    assert_array_equal(pickle.loads(pickle.dumps(reader)).read([[2, "x"]]), [[2], [0]])
    with pytest.raises(ValueError, match=r"lacks.*\['b'\]"):
        reader.read([{"a": 1}])
    with pytest.raises(ValueError, match="Row 1 of X has no key 'b'"):
        reader.read([{"a": 1, "b": "x"}, {"a": 1}])


@pytest.mark.parametrize("labels", [[0, 1], [1, 0], [2020, "a"], [("a", 1), ("a", 2)]])
def test_labels_that_are_not_text_are_matched_too(labels):
    X = pd.DataFrame([[1.5, 2.5]], columns=labels)
    assert_array_equal(np.ravel(reader_for(X).read(X.iloc[:, ::-1])), [1.5, 2.5])


def test_an_unnamed_schema_matches_by_position():
    reader = Reader(read_training(np.eye(2))[0], "Tree")
    assert_array_equal(reader.read({"b": [1], "a": [2]}), [[1], [2]])
    with pytest.raises(ValueError, match="X has 1 features, but Tree is expecting 2 features as input"):
        reader.read(np.ones((3, 1)))


def test_values_count_and_codes_do_not():
    reader = reader_for({"a": pd.Categorical(["x", "y"])})
    assert_array_equal(reader.read({"a": pd.Categorical(["x", "y", "new"], ["new", "y", "x"])}), [[0, 1, NAN]])


@pytest.mark.parametrize("column", [[1, 3, None], np.array([1, 3, NAN]), [Decimal(1), np.float32(3), 2]])
def test_a_whole_number_is_one_category_in_any_type(column):
    assert_array_equal(encode("category", column, (1, 3)), [0, 1, NAN])


def test_another_case_or_spacing_is_the_known_category():
    reader = reader_for({"a": ["red", "blue"], "b": ["New York", "Rome"]})
    assert_array_equal(reader.read({"a": ["Red", "BLUE"], "b": ["Rome ", "Oslo"]}), [[1, 0], [1, NAN]])


@pytest.mark.filterwarnings("error")
def test_unused_levels_cause_no_warning_or_error():
    assert encode("category", pd.Categorical(["red"], ["red", "RED"]), ("red",)) == 0
    assert encode("float64", pd.Categorical([1.5], [1.5, "?"])) == 1.5


@pytest.mark.parametrize("kind", KINDS)
def test_every_sort_of_missing_value_is_missing(kind):
    missing_cells = [None, NAN, pd.NA, pd.NaT, np.ma.masked, np.float32(NAN), Decimal("NaN")]
    missing_cells += [np.datetime64("NaT", "s"), np.timedelta64("NaT", "s")]
    for column in (missing_cells, np.full(2, NAN), pl.Series([None], dtype=pl.String), pd.Series([pd.NaT])):
        assert np.isnan(encode(kind, column)).all()


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("float32", [0.7, Decimal("0.7"), np.float64(0.7)], 0.7),
        ("integer", [-1, np.int8(-1), np.float16(-1)], -1),
        ("float64", [True, np.True_], 1),
        ("date", ["1970-01-02", dt.datetime(1970, 1, 2), np.datetime64("1970-01-02")], DAY),
        ("datetime", ["1969-12-31T23:59:59.999999", pd.Timestamp(-1), np.datetime64(-1, "ns")], -1),
        (
            "datetime_utc",
            ["1970-01-02T00:00Z", "1970-01-02T01:00+01:00", pd.Timestamp(0, tz="CET") + pd.Timedelta(days=1)],
            DAY,
        ),
        ("time", ["12:00", dt.time(12)], DAY / 2),
        (
            "duration",
            ["-P1DT12H", "-PT129600.0S", pd.Timedelta(hours=-36), np.timedelta64(-36, "h")],
            -1.5 * DAY,
        ),
    ],
)
def test_equal_values_get_one_number(kind, values, expected):
    assert encode(kind, values).tolist() == [expected] * len(values)


def test_nanoseconds_round_down_in_columns_as_in_single_values():
    for kind, column in [
        ("datetime", np.array([-1, 1999], "M8[ns]")),
        ("duration", np.array([-1, 1999], "m8[ns]")),
    ]:
        for form in (column, list(column), pd.Series(column).tolist()):
            assert encode(kind, form).tolist() == [-1, 1]


@pytest.mark.parametrize(
    ("kind", "column", "message"),
    [
        ("float64", [1, "1.5"], "numbers.*text '1.5'"),
        ("float64", pl.Series(["tall"]), "numbers.*text 'tall'"),
        ("float64", np.array(["2020-01-01"], "M8[D]"), "numbers"),
        ("date", np.array([20200101]), "dates.*20200101"),
        ("date", ["soon"], "dates.*'soon'"),
        ("duration", ["P1M"], "durations.*'P1M'"),
        ("datetime", pd.Series([pd.Timestamp(0, tz="UTC")]), "datetimes without a time zone"),
        ("datetime_utc", pd.Series([pd.Timestamp(0)]), "datetimes with a time zone"),
        ("datetime_utc", ["2020-01-01T10:00"], "datetimes with a time zone"),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(kind, column, message):
    with pytest.raises(ValueError, match=f"'a' should hold {message}"):
        encode(kind, column)
