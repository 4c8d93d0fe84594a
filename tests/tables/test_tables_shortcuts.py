"""The quick ways to read a table agree with the plain ones."""

import datetime as dt

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from cdtree import DecisionTreeRegressor
from cdtree._core.tables.encode import Encoder, factorize_objects
from cdtree._fit.training import fill_missing, read_training_set
from cdtree._tables.columns import from_values
from cdtree._tables.inference import read_training
from cdtree._tables.reading import Reader
from cdtree._tree.schema import Feature


def as_matrix(cells):
    return cells if isinstance(cells, np.ndarray) else np.column_stack(cells)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("dtypes", ["f8", "f4", "?", "i8", "u1", "f8 ?", "f4 i8 ?"])
@pytest.mark.parametrize("missing_cells", [False, True])
def test_a_wide_frame_reads_as_its_columns_do(container, dtypes, missing_cells):
    rng, dtypes = np.random.default_rng(0), dtypes.split()
    columns = {f"c{j}": rng.integers(3, size=20).astype(dtypes[j % len(dtypes)]) for j in range(42)}
    if missing_cells and columns["c0"].dtype.kind == "f":
        columns["c0"][3] = columns["c6"][:] = np.nan
    schema, cells = read_training(columns)
    found_schema, found = read_training(container(columns))
    assert found_schema == schema
    assert_array_equal(as_matrix(found), as_matrix(cells))
    for other in (columns, dict(reversed(columns.items())), {"extra": columns["c1"], **columns}):
        assert_array_equal(as_matrix(Reader(schema).read(container(other))), as_matrix(cells))


@pytest.mark.parametrize("n_rows", [10, 6000])
def test_short_and_long_frames_read_text_and_nulls_alike(n_rows):
    columns = {"word": ["b", None, "a", "", "é"] * (n_rows // 5), "flag": [True, None] * (n_rows // 2)}
    schema, cells = read_training(columns)
    in_python = pd.DataFrame(columns).astype({"word": "string[python]"})
    chunked = pa.concat_tables([pa.table(columns).slice(0, 3), pa.table(columns).slice(3)])
    for frame in (pd.DataFrame(columns), in_python, pl.DataFrame(columns), chunked):
        assert read_training(frame)[0] == schema
        assert_array_equal(Reader(schema).read(frame), cells)


def test_dicts_give_one_table_whatever_the_order_of_their_keys():
    rows = [{"a": 1, "b": 2}, {"a": 3, "b": 4}]
    for other in (rows, [rows[0], {"b": 4, "a": 3}]):
        assert_array_equal(read_training(other)[1], [[1, 3], [2, 4]])


def test_texts_that_differ_in_one_character_are_different_categories():
    texts = [""] + [
        "a" * i + other + "a" * (n - i - 1) for n in range(1, 40) for i in range(n) for other in ("a", "b", "š", "😀")
    ]
    cells = [texts[i].encode().decode() for i in np.random.default_rng(0).integers(len(texts), size=30_000)]
    levels, codes = factorize_objects(from_values(cells).values, "x")
    assert levels == list(dict.fromkeys(cells))
    assert [levels[code] for code in codes] == cells


def test_dates_are_counted_as_numpy_counts_them():
    ordinals = [*range(1, 1500), *range(1500, dt.date.max.toordinal(), 97), dt.date.max.toordinal()]
    days = list(map(dt.date.fromordinal, ordinals))
    found = Encoder(Feature("day", "date")).encode_all(from_values(days).values)
    assert_array_equal(found, np.array(days, "M8[us]").astype(np.int64))


@pytest.mark.parametrize("seed", range(20))
def test_a_missing_value_is_filled_with_the_median_of_the_rows_repeated_by_weight(seed):
    rng = np.random.default_rng(seed)
    x = np.append(rng.integers(9, size=seed + 1), np.nan)
    for weights in (np.ones(len(x), int), rng.integers(1, 4, size=len(x))):
        training = read_training_set({"x": x}, np.ones(len(x)), weights, is_classifier=False, categorical_features=None)
        assert fill_missing(training).fills[0] == np.nanmedian(x.repeat(weights))


@pytest.mark.parametrize("n_levels", [1, 12, 255, 256])
def test_every_text_gets_its_own_code_and_no_other_does(n_levels):
    # The cache does not hash the characters in which these differ.
    texts = [f"{'a' * 8}{i:03}{'a' * 40}" for i in range(n_levels + 1)]
    encoder = Encoder(Feature("x", "category", tuple(texts[:-1])))
    assert_array_equal([encoder.encode_one(text.encode().decode()) for text in texts], [*range(n_levels), np.nan])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cells_stored_by_column_get_the_answers_of_those_stored_by_row(dtype):
    X = np.random.default_rng(0).normal(size=(700, 6)).astype(dtype)
    fitted = DecisionTreeRegressor(max_depth=4).fit(X, X[:, 2] + X[:, 5])
    X[::7, 2] = X[::5, 0] = np.nan
    for other in (np.asfortranarray(X), np.asfortranarray(X.repeat(2, axis=0))[::2], dict(enumerate(X.T.copy()))):
        assert_array_equal(fitted.predict(other), fitted.predict(X))


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_that_no_test_reads_change_no_answer_whatever_they_hold(container):
    columns = {"count": [1, 1, 1], "flag": [True] * 3, "x": [1.5, 2.5, 3.5], "size": [0.5] * 3}
    fitted = DecisionTreeRegressor().fit(container(columns), [1, 2, 3])
    assert fitted.predict(container(dict(reversed(columns.items())))).tolist() == [1, 2, 3]
    assert fitted.predict(container(columns | {"size": ["a", "b", "c"]})).tolist() == [1, 2, 3]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_narwhals_frame_reads_as_the_one_it_wraps(container):
    frame = nw.from_native(container({"x": [1.5, 2.5], "word": ["a", "b"]}))
    assert DecisionTreeRegressor().fit(frame, frame["x"]).predict(frame).tolist() == [1.5, 2.5]


@pytest.mark.parametrize("column", [[1, None, 2**40], [True, None, False], [0.5, None, 1.5]])
def test_nulls_in_a_polars_frame_of_one_dtype_are_missing_values(column):
    columns = {"a": column, "b": column[::-1]}
    schema, cells = read_training(pl.DataFrame(columns))
    assert schema == read_training(columns)[0]
    assert_array_equal(as_matrix(cells), as_matrix(read_training(columns)[1]))
    assert_array_equal(as_matrix(Reader(schema).read(pl.DataFrame(columns))), as_matrix(cells))
