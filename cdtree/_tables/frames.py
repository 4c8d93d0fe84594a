"""Columns of pandas, polars and PyArrow tables. This module is imported when the first one arrives."""

from typing import Any

import narwhals as nw
import numpy as np

from cdtree._tables.columns import Coded, Column, Table, Typed, from_array, from_values


def open_frame(X: Any) -> Table:
    if hasattr(type(X), "collect"):
        raise TypeError(f"X is a {type(X).__name__}. Call its collect() first.")
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        frame = nw.from_arrow(X, backend="pyarrow")
    labels = frame.columns
    return Table(labels, len(frame), lambda j: _convert(frame.get_column(labels[j]), labels[j]))


def from_series(values: Any, name: Any) -> Column:
    series = nw.from_native(values, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        if type(values).__module__.startswith("pyarrow"):
            values = nw.dependencies.get_pyarrow().chunked_array([values])
        else:  # an Index, a Categorical or another pandas array
            values = nw.dependencies.get_pandas().Series(values)
        series = nw.from_native(values, series_only=True)
    return _convert(series, name)


def _convert(series: nw.Series[Any], name: Any) -> Column:
    native = series.to_native()
    if series.implementation.is_pandas():
        if isinstance(native.dtype, np.dtype):
            return from_array(native.to_numpy(), name)
        if native.dtype.name == "category":
            return Coded(native.dtype.categories.tolist(), native.array.codes, "declared")
        if hasattr(native.dtype, "pyarrow_dtype"):
            return from_series(native.array.__arrow_array__(), name)

    dtype = series.dtype
    if dtype == nw.Enum:
        return Coded(native.dtype.categories.to_list(), _polars_codes(native), "declared")
    if dtype == nw.String or dtype == nw.Categorical:
        return Coded(*_factorize(series), "text" if dtype == nw.String else "categorical")
    if dtype.is_float() or dtype == nw.Date or dtype == nw.Duration:
        return from_array(series.to_numpy(), name)
    if isinstance(dtype, nw.Datetime):
        if dtype.time_zone is None:
            return from_array(series.to_numpy(), name)
        return Typed("datetime_utc", series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy())
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        # Going through floats would round large integers.
        gaps = series.is_null().to_numpy() if series.null_count() else None
        filled = series if gaps is None else series.fill_null(False if dtype == nw.Boolean else 0)
        return Typed("boolean" if dtype == nw.Boolean else "integer", filled.to_numpy(), gaps)
    return from_values(series.to_list())


def _factorize(series: nw.Series[Any]) -> tuple[list[Any], np.ndarray]:
    """The distinct values and each cell's code, from the library's own hash table."""
    native = series.to_native()
    if series.implementation.is_polars():
        pl = nw.get_native_namespace(series)
        # Categories of its own keep the column out of polars' process-wide dictionary.
        categories = pl.Categories.random()
        coded = native.cast(pl.String).cast(pl.Categorical(categories))
        codes = _polars_codes(coded)
        # By index, because in polars 1.x iterating over the categories never ends.
        return [categories[code] for code in range(codes.max(initial=-1) + 1)], codes
    if series.implementation.is_pyarrow():
        coded = native.dictionary_encode().combine_chunks()
        return coded.dictionary.to_pylist(), coded.indices.cast("int32").fill_null(-1).to_numpy()
    codes, values = native.array.factorize()
    return values.tolist(), codes


def _polars_codes(native: Any) -> np.ndarray:
    return native.to_physical().cast(nw.dependencies.get_polars().Int32).fill_null(-1).to_numpy()
