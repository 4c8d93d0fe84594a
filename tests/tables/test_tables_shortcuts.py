"""The quick ways to read a table agree with the plain ones."""

import datetime as dt
import itertools

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csc_array

from cdtree import DecisionTreeRegressor, GradientBoostingRegressor, RandomForestRegressor
from cdtree._core.base.table import Table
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


DTYPES = ["?", "i1", "u1", "i2", "u4", "i8", "u8", "f4", "f8"]


def extreme_column(dtype, rng, n_rows=12):
    """Values that a narrower type would change."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return rng.choice([0.1, -1e30, 3, np.inf], n_rows).astype(dtype)
    largest = 1 if dtype.kind == "b" else min(np.iinfo(dtype).max, 2**53 - 1)
    return rng.choice([0, 1, largest], n_rows).astype(dtype)


def assert_reads_alike(frame, columns, **options):
    (schema, cells), (found_schema, found) = read_training(columns, **options), read_training(frame, **options)
    assert found_schema == schema
    assert_array_equal(as_matrix(found), as_matrix(cells))
    assert_array_equal(as_matrix(Reader(schema).read(frame)), as_matrix(Reader(schema).read(columns)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("has_text", [False, True])
def test_columns_that_are_copied_together_keep_their_values_beside_any_other_type(container, has_text):
    rng = np.random.default_rng(0)
    for most, other in itertools.permutations(DTYPES, 2):
        columns = {f"c{j}": extreme_column(other if j == 3 else most, rng) for j in range(14)}
        columns |= {"word": ["a", "b"] * 6} if has_text else {}
        assert_reads_alike(container(columns), columns)
    assert_reads_alike(container(columns), columns, keep=np.arange(12) > 2, categorical_features=["c5"])


@pytest.mark.parametrize("most", ["?", "i1", "i8", "f4", "f8"])
@pytest.mark.parametrize("other", ["?", "u1", "f4", "U1"])
def test_nulls_among_columns_that_are_copied_together_are_missing_values(most, other):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({f"c{j}": rng.integers(2, size=8).astype(most if j else other) for j in range(16)})
    frame = frame.with_columns(frame["c2"].scatter(1, None), frame["c4"].clear(8))
    table = frame.to_arrow()
    for other_form in (frame, table, pa.concat_tables([table[:3], table[3:]])):
        assert_reads_alike(other_form, frame.to_dict())


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_integers_that_a_float_would_merge_are_refused_among_columns_that_are_copied_together(container):
    columns = {f"c{j}": np.array([1, 2]) for j in range(14)} | {"id": np.array([2**53, 2**53 + 1]), "x": [0.5, 1.5]}
    with pytest.raises(ValueError, match="Column 'id' holds 9007199254740992 and 9007199254740993"):
        read_training(container(columns))


def as_enum(frame):
    return pl.from_pandas(frame).cast(pl.String).cast(pl.Enum(frame["shop"].cat.categories.tolist()))


@pytest.mark.parametrize("container", [pd.DataFrame, pa.Table.from_pandas, pl.from_pandas, as_enum])
def test_a_few_rows_of_a_column_with_many_categories_read_as_their_text_does(container):
    words = [f"shop {i}" for i in range(300)]
    reader = Reader(read_training({"shop": words[:250]})[0])
    dtype = pd.CategoricalDtype(words[::-1])
    for cells in ([], [None], words[7:8], [words[299], words[3], None, words[3], words[0]], words * 2):
        frame = container(pd.DataFrame({"shop": pd.Series(cells, dtype=dtype)}))
        assert_array_equal(reader.read(frame), reader.read({"shop": cells}))


def test_a_frame_that_is_changed_in_place_is_read_afresh():
    words = [f"shop {i}" for i in range(300)]
    frame = pd.DataFrame({"shop": pd.Categorical(words, words)} | {f"c{j}": np.zeros(300) for j in range(14)})
    reader, frame = Reader(read_training(frame)[0]), frame[:1].copy()
    assert as_matrix(reader.read(frame))[0].tolist() == [0] * 15
    frame.loc[0, "c13"] = 2.0
    frame["shop"] = frame["shop"].cat.rename_categories(words[::-1])
    assert as_matrix(reader.read(frame))[0].tolist() == [299] + [0] * 13 + [2]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [1, 37, 9000])
def test_scans_of_a_table_agree_with_numpy_and_scipy(dtype, n_rows):
    matrix = np.random.default_rng(0).choice([0, -0.0, 0.1, np.inf, np.nan], (n_rows, 6)).astype(dtype)
    matrix[:, 1], matrix[:, 2], matrix[:-1, 5] = 0, 1, 0
    mixed = [matrix[:, 0].astype(np.float64), *matrix.T[1:].copy()]
    expected = csc_array(matrix)
    for table in map(Table, (matrix, np.asfortranarray(matrix), matrix[::-1].copy()[::-1], mixed)):
        assert table.columns_with_missing() == tuple(np.isnan(matrix).any(axis=0).nonzero()[0])
        assert table.share_not_zero(5) == (matrix[::5] != 0).mean()
        for found, array in zip(table.compressed(), (expected.data, expected.indices, expected.indptr), strict=True):
            assert_array_equal(found, array)


@pytest.mark.parametrize("estimator", [RandomForestRegressor, GradientBoostingRegressor])
def test_many_trees_answer_for_columns_as_for_a_matrix_when_they_read_only_some(estimator, monkeypatch):
    monkeypatch.setattr("cdtree._predict.batches.CELLS_PER_PART", 1)
    rng = np.random.default_rng(0)
    columns = {"unread": np.ones(600), "small": rng.random(600, np.float32), "large": 2**30 + rng.integers(9, size=600)}
    fitted = estimator(n_estimators=9, max_depth=3).fit(columns, columns["small"] + columns["large"] % 9)
    matrix = np.column_stack(list(columns.values()))
    assert fitted.required_columns == ["small", "large"]
    assert_array_equal(fitted.predict(columns), fitted.predict(matrix))
    assert_array_equal(fitted.apply(columns), fitted.apply(matrix))
