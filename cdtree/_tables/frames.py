"""Columns of pandas, polars and PyArrow tables. This module is imported when the first one arrives."""

from collections import defaultdict
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries

from cdtree._base.caching import is_forked
from cdtree._core.tables.encode import factorize_objects
from cdtree._tables.columns import Coded, Column, Objects, RawTable, Typed, from_array, from_values

# Handing out one column takes as long as copying several thousand cells, so a short frame's are copied together.
MAX_COPIED_ROWS = 5000
MIN_COPIED_COLUMNS = 12
MAX_LISTED_ROWS = 500  # up to here, polars lists its text sooner than it sets up a hash table
_POLARS_NUMBERS = {"Boolean", "Float32", "Float64"} | {f"{sign}Int{n}" for sign in ("", "U") for n in (8, 16, 32, 64)}


def open_frame(X: Any) -> RawTable:
    """The common types of column are read natively: on a short frame, narwhals' wrappers cost more than the cells."""
    X = nw.to_native(X, pass_through=True)
    if libraries.is_pandas_dataframe(X):
        return _open_pandas(X)
    if libraries.is_polars_dataframe(X):
        return _open_polars(X)
    if libraries.is_pyarrow_table(X):
        return _open_arrow(X)
    if hasattr(type(X), "collect"):
        raise TypeError(f"X is a {type(X).__name__}. Call its collect() first.")
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        return open_frame(nw.from_arrow(X, backend="pyarrow").to_native())
    labels = frame.columns
    return RawTable(labels, len(frame), lambda j: from_series(frame.get_column(labels[j]).to_native(), labels[j]))


def from_series(values: Any, name: Any) -> Column:
    values = nw.to_native(values, pass_through=True)
    if libraries.is_pandas_series(values):
        return _from_pandas(values, name)
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        if type(values).__module__.startswith("pyarrow"):
            return _from_arrow(libraries.get_pyarrow().chunked_array([values]), name)
        return _from_pandas(libraries.get_pandas().Series(values), name)  # an Index, a Categorical or another array
    if series.implementation.is_polars():
        return _from_polars(series.to_native(), name)
    return _from_arrow(series.to_native(), name) if series.implementation.is_pyarrow() else _convert(series, name)


def _open_pandas(X: Any) -> RawTable:
    labels, is_unique = X.columns.tolist(), X.columns.is_unique
    dtypes = X.dtypes.tolist()
    copied: dict[int, np.ndarray] = {}
    matrix = None
    if len(X) <= MAX_COPIED_ROWS:
        groups = defaultdict(list)
        for j, dtype in enumerate(dtypes):
            if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
                groups[dtype].append(j)
        for positions in groups.values():
            if len(positions) == len(labels):
                matrix = X.to_numpy()
            elif len(positions) >= MIN_COPIED_COLUMNS:
                copied.update(zip(positions, X.take(positions, axis=1).to_numpy().T, strict=True))

    def column(j: int) -> Column:
        if matrix is not None or j in copied:
            return from_array(copied[j] if matrix is None else matrix[:, j], labels[j])
        return _from_pandas(X[labels[j]] if is_unique else X.iloc[:, j], labels[j])

    return RawTable(labels, len(X), column, matrix)


def _from_pandas(series: Any, name: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(np.asarray(series.values), name)
    if dtype.name == "category":
        return Coded(dtype.categories.tolist(), series.array.codes, "declared", dtype.ordered)
    if dtype.name.startswith("period"):
        codes, periods = series.factorize()
        return Coded(list(periods), codes, "objects")
    if hasattr(dtype, "pyarrow_dtype"):
        return from_series(series.array.__arrow_array__(), name)
    if isinstance(dtype, libraries.get_pandas().StringDtype):
        if dtype.storage == "python":
            return Objects(np.asarray(series.array)).coded(str(name))
        return Coded(*_factorize_arrow(series.array.__arrow_array__()), "text")
    return _convert(nw.from_native(series, series_only=True), name)


def _open_polars(X: Any) -> RawTable:
    labels, kinds = X.columns, [type(dtype).__name__ for dtype in X.dtypes]
    matrix = None
    if len(X) <= MAX_COPIED_ROWS and len(set(kinds)) == 1 and kinds[0] in _POLARS_NUMBERS and not is_forked():
        matrix = X.to_numpy()
        if matrix.dtype.kind not in "iub" and not kinds[0].startswith("Float"):
            matrix = None  # nulls have turned integers into floats, or booleans into objects
    return RawTable(labels, len(X), lambda j: _from_polars(X.to_series(j), labels[j]), matrix)


def _open_arrow(X: Any) -> RawTable:
    labels = X.column_names
    return RawTable(labels, len(X), lambda j: _from_arrow(X.column(j), labels[j]))


def _from_polars(series: Any, name: Any) -> Column:
    dtype = series.dtype
    kind = type(dtype).__name__
    is_plain = kind in _POLARS_NUMBERS and (dtype.is_float() or not series.null_count())
    if is_plain or (kind == "Datetime" and not dtype.time_zone):
        return from_array(series.to_numpy(), name)
    if kind == "Enum":
        return Coded(dtype.categories.to_list(), _polars_codes(series), "declared", is_ordered=True)
    if is_forked():  # polars' own threads did not come along, and most of its calls would wait for them for ever
        column = from_values(series.to_list())
        return column.coded(str(name))._replace(origin="categorical") if kind == "Categorical" else column
    if kind in ("String", "Categorical"):
        return Coded(*_factorize_polars(series, name), "text" if kind == "String" else "categorical")
    return _convert(nw.from_native(series, series_only=True), name)


def _from_arrow(array: Any, name: Any) -> Column:
    types, dtype = libraries.get_pyarrow().types, array.type
    if types.is_floating(dtype) or ((types.is_integer(dtype) or types.is_boolean(dtype)) and not array.null_count):
        return from_array(array.to_numpy(), name)
    if types.is_string(dtype) or types.is_large_string(dtype) or types.is_string_view(dtype):
        return Coded(*_factorize_arrow(array), "text")
    if types.is_dictionary(dtype):
        return Coded(*_factorize_arrow(array), "declared" if dtype.ordered else "categorical", dtype.ordered)
    if getattr(dtype, "extension_name", "").startswith("pandas."):  # periods and intervals
        return _from_pandas(array.to_pandas(), name)
    return _convert(nw.from_native(array, series_only=True), name)


def _convert(series: nw.Series[Any], name: Any) -> Column:
    """The types that every library handles alike."""
    dtype = series.dtype
    if dtype.is_float() or dtype == nw.Date or dtype == nw.Duration:
        return from_array(series.to_numpy(), name)
    if isinstance(dtype, nw.Datetime):
        if dtype.time_zone is None:
            return from_array(series.to_numpy(), name)
        return Typed("datetime_utc", series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        # Going through floats would round large integers.
        is_missing = series.is_null().to_numpy() if series.null_count() else None
        filled = series if is_missing is None else series.fill_null(False if dtype == nw.Boolean else 0)
        return Typed("boolean" if dtype == nw.Boolean else "integer", filled.to_numpy(), is_missing)
    column = from_values(series.to_list())
    return column.coded(str(name))._replace(origin="categorical") if dtype in (nw.Categorical, nw.Enum) else column


def _factorize_arrow(array: Any) -> tuple[list[Any], np.ndarray]:
    """The distinct values and each cell's code, from the library's own hash table."""
    if not len(array):  # PyArrow 16 cannot combine no chunks
        return [], np.empty(0, np.int32)
    pa = libraries.get_pyarrow()
    coded = array.dictionary_encode()
    if coded.type.index_type != pa.int32():  # the chunks' dictionaries together may outgrow a narrow index
        coded = coded.cast(pa.dictionary(pa.int32(), coded.type.value_type))
    coded = coded.chunk(0) if coded.num_chunks == 1 else coded.combine_chunks()
    codes = coded.indices.fill_null(-1) if coded.indices.null_count else coded.indices
    return coded.dictionary.to_pylist(), codes.to_numpy()


def _factorize_polars(series: Any, name: Any) -> tuple[list[Any], np.ndarray]:
    if len(series) <= MAX_LISTED_ROWS:
        return factorize_objects(from_values(series.to_list()).values, str(name))
    pl = libraries.get_polars()
    # Categories of its own keep the column out of polars' process-wide dictionary.
    categories = pl.Categories.random()
    coded = series.cast(pl.String).cast(pl.Categorical(categories))
    codes = _polars_codes(coded)
    # By index, because in polars 1.x iterating over the categories never ends.
    return [categories[code] for code in range(codes.max(initial=-1) + 1)], codes


def _polars_codes(series: Any) -> np.ndarray:
    if is_forked():
        return np.nan_to_num(series.to_physical().to_numpy(), nan=-1).astype(np.int32)
    codes = series.to_physical().cast(libraries.get_polars().Int32)
    return (codes.fill_null(-1) if codes.null_count() else codes).to_numpy()
