"""The same data gives the same schema and cells in every container."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from cdtree._tables.inference import read_training
from cdtree._tables.reading import Reader
from cdtree._tree.schema import Feature
from processes import run_python

NAN = np.nan
EPOCH = dt.datetime(1970, 1, 1)
MICROSECOND = dt.timedelta(microseconds=1)


def moment(rng):
    return EPOCH + int(rng.integers(-(10**15), 10**15)) * MICROSECOND


# name: (kind, a random value, the obvious way to encode one)
COLUMNS = {
    "real": ("float64", lambda rng: float(rng.choice([rng.normal(), np.inf], p=[0.9, 0.1])), float),
    "small": ("integer", lambda rng: int(rng.integers(-5, 5)), float),
    "large": ("integer", lambda rng: int(rng.integers(2**40)), float),
    "money": ("float64", lambda rng: Decimal(int(rng.integers(10**12))) / 100, float),
    "flag": ("boolean", lambda rng: bool(rng.integers(2)), float),
    "text": ("category", lambda rng: str(rng.choice(["b", "a", "", "é" * 20, "Z"])), None),
    "day": ("date", lambda rng: moment(rng).date(), lambda v: (v - EPOCH.date()) / MICROSECOND),
    "naive": ("datetime", moment, lambda v: (v - EPOCH) / MICROSECOND),
    "aware": (
        "datetime_utc",
        lambda rng: moment(rng).replace(tzinfo=dt.timezone(dt.timedelta(hours=2))),
        lambda v: (v - EPOCH.replace(tzinfo=dt.UTC)) / MICROSECOND,
    ),
    "clock": (
        "time",
        lambda rng: moment(rng).time(),
        lambda v: (dt.datetime.combine(EPOCH, v) - EPOCH) / MICROSECOND,
    ),
    "span": ("duration", lambda rng: moment(rng) - EPOCH, lambda v: v / MICROSECOND),
    "empty": ("category", lambda rng: None, None),
}


def chunked(data):
    table = pa.table(data)
    return pa.concat_tables([table[:7], table[7:]])


CONTAINERS = {
    "dict": dict,
    "records": lambda data: [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)],
    "dict of series": lambda data: {name: pd.Series(values) for name, values in data.items()},
    "pandas": pd.DataFrame,
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame({name: pd.array(values) for name, values in data.items()}),
    "pandas arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": chunked,
    "arrow batch": pa.record_batch,
}


def random_data(missing_cells, n_rows=40):
    rng = np.random.default_rng(0)
    return {
        name: [None if rng.random() < missing_cells else make(rng) for _ in range(n_rows)]
        for name, (_, make, _) in COLUMNS.items()
    }


def obvious(data):
    features, columns = [], []
    for name, values in data.items():
        kind, _, encode = COLUMNS[name]
        levels = (False, True) if kind == "boolean" else () if encode else tuple(sorted(set(values) - {None}))
        features.append(Feature(name, kind, levels))
        columns.append([NAN if value is None else (encode or levels.index)(value) for value in values])
    return tuple(features), columns


@pytest.mark.parametrize("missing_cells", [0, 0.2])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_obvious_encoding(container, missing_cells):
    data = random_data(missing_cells)
    features, expected = obvious(data)
    X = CONTAINERS[container](data)
    schema, cells = read_training(X)
    assert schema == (features, True)
    assert_array_equal(cells, expected)
    assert_array_equal(Reader(schema).read(X), expected)


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_column_can_be_named_categorical(container):
    data = random_data(0.2)
    schema, expected = read_training(data, list(data))
    X = CONTAINERS[container](data)
    assert [len(f.levels) for f in schema.features] == [len(set(v) - {None}) for v in data.values()]
    assert read_training(X, list(data))[0] == schema
    assert_array_equal(Reader(schema).read(X), expected)


@pytest.mark.parametrize("container", CONTAINERS)
def test_rows_left_out_leave_no_trace(container):
    data = random_data(0.2)
    keep = np.array([value != "a" for value in data["text"]])
    features, expected = obvious({name: np.array(v, object)[keep].tolist() for name, v in data.items()})
    schema, cells = read_training(CONTAINERS[container](data), keep=keep)
    assert schema.features == features
    assert_array_equal(cells, expected)


@pytest.mark.parametrize("container", ["pandas", "pandas nullable", "pandas arrow", "polars", "arrow", "records"])
def test_zero_rows_can_be_read(container):
    X = CONTAINERS[container](random_data(0.2))
    assert np.size(Reader(read_training(X)[0]).read(X[:0])) == 0


def test_a_row_left_out_causes_no_error():
    schema, cells = read_training([[1.5], ["?"], [2.5]], keep=np.array([True, False, True]))
    assert schema.features == (Feature("x0", "float64"),)
    assert_array_equal(cells, [[1.5, 2.5]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_arrays_are_not_copied(dtype):
    X = np.arange(24, dtype=dtype).reshape(4, 6)[::-1, ::2]
    X.flags.writeable = False
    schema, cells = read_training(X)
    assert cells is X
    assert Reader(schema).read(X) is X
    assert schema == (tuple(Feature(f"x{j}", dtype.__name__) for j in range(3)), False)
    frame = pd.DataFrame(X, columns=list("abc"))
    assert np.shares_memory(read_training(frame)[1][0], frame["a"].to_numpy())


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "convert",
    [
        *(lambda X, t=t: X.astype(t) for t in [">f8", ">i4", "f2", "u1", "i8", object, np.longdouble]),
        lambda X: np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape),
        lambda X: np.rec.fromarrays(X.T, dtype=[("a", "u1"), ("b", ">f8"), ("c", object)]),
        np.matrix,
        np.ma.array,
        np.ndarray.tolist,
        list,
        pd.DataFrame,
    ],
)
def test_arrays_of_any_layout_become_aligned_native_floats(convert):
    X = np.arange(12.0).reshape(4, 3)
    schema, trained = read_training(convert(X))
    for cells in (trained, Reader(schema).read(convert(X))):
        columns = cells if isinstance(cells, list) else list(cells.T)
        assert_array_equal(columns, X.T)
        assert all(c.flags.aligned and c.dtype in (np.float32, np.float64) for c in columns)


@pytest.mark.parametrize("dtype", [float, int, bool, object, "M8[s]"])
def test_masked_cells_are_missing_and_the_array_is_unchanged(dtype):
    data = np.array([[1], [1], [0]]).astype(dtype)
    X = np.ma.array(data.copy(), mask=[[False], [True], [False]])
    assert np.isnan(read_training(X)[1][0]).tolist() == [False, True, False]
    assert_array_equal(X.data, data)


@pytest.mark.parametrize("dtype", ["U", "S", "T"])
def test_arrays_of_text_are_categories(dtype):
    schema, cells = read_training(np.array([["b"], ["a"], ["b"]], dtype))
    assert schema.features == (Feature("x0", "bytes" if dtype == "S" else "category", ("a", "b")),)
    assert_array_equal(cells, [[1, 0, 1]])


def test_float32_is_used_only_where_it_is_exact():
    X = {"a": np.array([0, 2**24]), "b": [0, 2**24 + 1], "c": ["x", "y"], "d": [True, False], "e": [1, None]}
    assert [cells.itemsize for cells in read_training(X)[1]] == [4, 8, 4, 4, 4]


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"a": pd.Categorical(["low", "high", None], ["low", "mid", "high"])}),
        pl.DataFrame({"a": pl.Series(["low", "high", None], dtype=pl.Enum(["low", "mid", "high"]))}),
    ],
)
def test_declared_levels_keep_their_order(X):
    schema, cells = read_training(X)
    assert schema.features[0].levels == ("low", "high")
    assert_array_equal(cells, [[0, 1, NAN]])
    schema, cells = read_training(X, declared_levels=True)
    assert schema.features[0].levels == ("low", "mid", "high")
    assert_array_equal(cells, [[0, 2, NAN]])


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["z", "a", None], dtype=pl.Categorical),
        pa.chunked_array([pa.array(["z"]).dictionary_encode(), pa.array(["a", None]).dictionary_encode()]),
        pa.DictionaryArray.from_arrays(pa.array([0, 2, 3], pa.uint8()), ["z", "unused", "a", None]),
        pa.array(["z", "a", None], pa.string_view()),
    ],
)
def test_a_dictionary_is_not_a_declaration(column):
    schema, cells = read_training({"a": column}, declared_levels=True)
    assert schema.features[0].levels == ("a", "z")
    assert_array_equal(cells, [[1, 0, NAN]])


def test_intervals_are_levels_by_their_text():
    X = pd.DataFrame({"a": pd.cut([1, 15, 7], [0, 5, 10, 20])})
    schema, cells = read_training(X)
    assert schema.features[0].levels == ("(0, 5]", "(5, 10]", "(10, 20]")
    assert_array_equal(Reader(schema).read(X.astype(object)), cells)


@pytest.mark.parametrize("choice", [["b"], [1], [-1], [False, True], np.array([False, True]), pd.Index(["b"])])
def test_categorical_features_takes_names_positions_or_a_mask(choice):
    schema, _ = read_training(pd.DataFrame({"a": [1.5, 2.5], "b": [7.0, 3.0]}), choice)
    assert schema.features == (Feature("a", "float64"), Feature("b", "category", (3, 7)))
    assert type(schema.features[1].levels[0]) is int


def test_arrays_and_dicts_need_numpy_alone():
    script = """
import sys, numpy
from cdtree._tables.reading import Reader
from cdtree._tables.targets import read_labels
from cdtree._tables.inference import read_training
for X in numpy.eye(2), [{"a": "x", "b": 1}], {"a": [None, 2.5]}:
    Reader(read_training(X)[0]).read(X)
read_labels(["a", "b"])
print(sorted({"narwhals", "pandas", "scipy", "sklearn", "numpy.ma"} & set(sys.modules)))
"""
    assert run_python(script).strip() == b"[]"
