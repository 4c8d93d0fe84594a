"""Labels, regression targets and weights."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import DataConversionWarning

from cdtree._tables.targets import read_labels, read_numbers, read_weights

CONTAINERS = [list, np.array, lambda y: np.array(y, object), pd.Series, pd.Categorical, pl.Series, pa.array]


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize(
    "pool",
    [[0, 1, 2], [-7, 3, 90], [5, 2**62, 2**62 + 1], [2.0, -1.0], [True, False], [True], ["b", "1.5", ""]],
)
def test_labels_equal_those_of_numpy_unique(container, pool):
    y = np.random.default_rng(0).choice(pool, 50)
    classes, codes = np.unique(y, return_inverse=True)
    labels = read_labels(container(y.tolist()))
    assert labels.classes.tolist() == classes.tolist()
    assert labels.classes.dtype.kind in ("UO" if y.dtype.kind == "U" else y.dtype.kind)
    assert_array_equal(labels.codes, codes.astype(np.int32), strict=True)
    assert labels.n_declared == len(classes)


@pytest.mark.parametrize("dtype", ["i1", "u8", "f4", "U4", "S4"])
def test_classes_keep_the_dtype_of_an_array(dtype):
    y = np.array([127, 0, 127]).astype(dtype)
    labels = read_labels(y)
    assert_array_equal(labels.classes[labels.codes], y, strict=True)


@pytest.mark.parametrize(
    "y", [pd.Categorical(["z", "a"], ["z", "m", "a"]), pl.Series(["z", "a"], dtype=pl.Enum(["z", "m", "a"]))]
)
def test_declared_classes_are_only_counted(y):
    classes, codes, n_declared, _ = read_labels(y)
    assert (classes.tolist(), codes.tolist(), n_declared) == (["a", "z"], [1, 0], 3)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("y", [[1, None], ["a", None], [1.0, np.nan], [True, None]])
def test_a_missing_label_is_refused(container, y):
    with pytest.raises(ValueError, match=r"missing.*row 1"):
        read_labels(container(y))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ([1, 0.5], "Unknown label type.*continuous"),
        (np.array([1, 0.5]), "Unknown label type.*continuous"),
        (np.array([1, np.inf]), "infinity"),
        ([1, "a"], "mixes text"),
        ([dt.date(2020, 1, 1)], "Unknown label type"),
        (np.array([1j]), "Complex data"),
        (np.eye(2), "2 columns"),
        (3, "one-dimensional"),
    ],
)
def test_other_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        read_labels(y)


@pytest.mark.parametrize("y", [[[3], [4]], np.array([[3], [4]]), pd.DataFrame({"y": [3, 4]})])
def test_a_single_column_is_accepted_with_a_warning(y):
    with pytest.warns(DataConversionWarning):
        assert read_numbers(y).tolist() == [3, 4]


@pytest.mark.parametrize("container", CONTAINERS)
def test_numbers_are_exact_doubles(container):
    assert_array_equal(read_numbers(container([0.1, 1e9 + 1])), np.array([0.1, 1e9 + 1]), strict=True)


@pytest.mark.parametrize(("y", "message"), [([1, None], "missing"), ([np.inf], "infinity"), (["a"], "text 'a'")])
def test_other_numbers_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        read_numbers(y)


def test_weights_are_a_copy():
    weights = np.array([0.0, 2.0])
    assert not np.shares_memory(read_weights(weights, 2), weights)
    assert read_weights(pd.Series([0, 2]), 2).tolist() == [0, 2]
    assert read_weights(3, 2).tolist() == [3, 3]
    assert read_weights(None, 2) is None


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "negative"),
        ([1, np.nan], "NaN"),
        ([1, np.inf], "infinite"),
        ([1e308, 1e308], "infinite"),
        ([0, 0], "zero"),
        ([1], "1 values"),
        (np.ones((2, 2)), "one-dimensional"),
        (["a", "b"], "text"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        read_weights(weights, 2)
