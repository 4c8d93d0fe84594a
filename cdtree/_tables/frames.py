"""Columns of pandas, polars and PyArrow tables. This module is imported when the first one arrives."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count, groupby
from typing import Any

import narwhals as nw
import numpy as np
from narwhals import dependencies as libraries

from cdtree._base.caching import is_forked
from cdtree._core.tables.encode import factorize_objects
from cdtree._tables.columns import (
    Block,
    Coded,
    Column,
    Objects,
    RawTable,
    Typed,
    Unlisted,
    from_array,
    from_values,
    kind_of,
)
from cdtree._tree.schema import Kind

# Handing out one column takes as long as copying several thousand cells, so a short frame's are copied together.
MAX_COPIED_ROWS = 5000
MIN_COPIED_COLUMNS = 12
MAX_LISTED_ROWS = 500  # up to here, polars lists its text sooner than it sets up a hash table
MOST_LISTED_LEVELS = 100  # more are left in their array, since a few rows need only a few of them
_POLARS_NUMBERS: dict[str, Kind] = {"Boolean": "boolean", "Float32": "float32", "Float64": "float64"}
_POLARS_NUMBERS |= {f"{sign}Int{n}": "integer" for sign in ("", "U") for n in (8, 16, 32, 64)}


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
        return _from_polars(values, values.dtype, name)
    return _from_arrow(series.to_native(), name) if series.implementation.is_pyarrow() else _convert(series, name)


def _open_pandas(X: Any) -> RawTable:
    labels, is_unique = X.columns.tolist(), X.columns.is_unique
    dtypes, is_short = X.dtypes.tolist(), len(X) <= MAX_COPIED_ROWS
    if is_short and dtypes and _is_numpy_number(dtypes[0]) and _are_alike(dtypes):
        matrix = X.to_numpy()
        return RawTable(labels, len(X), lambda j: from_array(matrix[:, j], labels[j]), matrix)

    def column(j: int) -> Column:
        return _from_pandas(X[labels[j]] if is_unique else X.iloc[:, j], labels[j])

    if not is_short or len(labels) < MIN_COPIED_COLUMNS:
        return RawTable(labels, len(X), column)
    copied: dict[int, np.ndarray] = {}
    n_asked = count()

    def column_or_copy(j: int) -> Column:
        if next(n_asked) == len(labels) // 32:  # by now the caller has spent about as long as the copies take
            for block in _pandas_blocks(X, dtypes):
                copied.update(zip(block.positions, block.columns, strict=True))
        return from_array(copied[j], labels[j]) if j in copied else column(j)

    return RawTable(labels, len(X), column_or_copy, blocks=partial(_pandas_blocks, X, dtypes))


def _is_numpy_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _are_alike(dtypes: list[Any]) -> bool:
    """Types are compared first, because NumPy cannot compare its dtypes with all of pandas'."""
    return len(set(map(type, dtypes))) == 1 and dtypes.count(dtypes[0]) == len(dtypes)


def _positions_by(keys: Iterable[Any]) -> dict[Any, list[int]]:
    groups, n_done = defaultdict[Any, list[int]](list), 0
    for key, run in groupby(keys):
        start, n_done = n_done, n_done + len(list(run))
        groups[key] += range(start, n_done)
    return groups


def _pick(columns: np.ndarray, positions: list[int]) -> np.ndarray:
    """Adjacent ones need no copy."""
    first, last = positions[0], positions[-1]
    return columns[first : last + 1] if last - first < len(positions) else columns[positions]


def _pandas_blocks(X: Any, dtypes: list[Any]) -> Iterator[Block]:
    groups = [(dtypes[positions[0]], positions) for positions in _positions_by(map(type, dtypes)).values()]
    has_only_numbers = all(_is_numpy_number(dtype) for dtype, _ in groups)
    for dtype, positions in groups:
        if len(positions) < MIN_COPIED_COLUMNS or not _is_numpy_number(dtype):
            continue
        if has_only_numbers and 2 * len(positions) > len(dtypes):
            # Selecting is slow in a frame of many pieces, as `get_dummies` makes. The others' casts are thrown away.
            with np.errstate(all="ignore"):
                columns = _pick(X.to_numpy(dtype).T, positions)
        else:
            columns = X.take(positions, axis=1).to_numpy().T
        yield Block(positions, kind_of(dtype), columns)


def _levels(array: Any, to_list: str, take: str) -> Sequence[Any]:
    """The values of an array, given its library's names for these two methods."""
    if len(array) <= MOST_LISTED_LEVELS:
        return getattr(array, to_list)()
    return Unlisted(len(array), lambda positions: getattr(getattr(array, take)(positions), to_list)())


def _from_pandas(series: Any, name: Any) -> Column:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return from_array(np.asarray(series.values), name)
    if dtype.name == "category":
        return Coded(_levels(dtype.categories, "tolist", "take"), series.array.codes, "declared", dtype.ordered)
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
    labels, dtypes = X.columns, X.dtypes
    table = RawTable(labels, len(X), lambda j: _from_polars(X.to_series(j), dtypes[j], labels[j]))
    if len(X) > MAX_COPIED_ROWS or is_forked():
        return table
    if len(set(map(type, dtypes))) == 1 and (name := type(dtypes[0]).__name__) in _POLARS_NUMBERS:
        matrix = X.to_numpy()
        # Nulls turn integers into floats, and booleans into objects.
        return table._replace(matrix=matrix) if matrix.dtype.kind in "iub" or name.startswith("Float") else table
    return table._replace(blocks=partial(_polars_blocks, X, dtypes))


def _polars_blocks(X: Any, dtypes: list[Any]) -> Iterator[Block]:
    groups = {dtype_class.__name__: positions for dtype_class, positions in _positions_by(map(type, dtypes)).items()}
    # Selecting takes longer than converting the whole frame to a common type, which these have among NumPy's.
    has_common_type = groups.keys() <= _POLARS_NUMBERS.keys() - {"UInt64"}
    for name, positions in groups.items():
        if name in _POLARS_NUMBERS and len(positions) >= MIN_COPIED_COLUMNS:
            is_whole = has_common_type and 2 * len(positions) > len(dtypes)
            columns = _pick(X.to_numpy().T, positions) if is_whole else X[:, positions].to_numpy().T
            if columns.dtype != object:
                yield Block(positions, _POLARS_NUMBERS[name], columns)


def _open_arrow(X: Any) -> RawTable:
    labels = X.column_names
    table = RawTable(labels, len(X), lambda j: _from_arrow(X.column(j), labels[j]))
    is_copied = 0 < len(X) <= MAX_COPIED_ROWS and len(labels) >= MIN_COPIED_COLUMNS
    return table._replace(blocks=partial(_arrow_blocks, X)) if is_copied else table


def _arrow_blocks(X: Any) -> Iterator[Block]:
    pa, arrays = libraries.get_pyarrow(), [batch.columns for batch in X.combine_chunks().to_batches()]
    for positions in _positions_by([array.type.id for array in arrays[0]]).values():
        dtype = arrays[0][positions[0]].type
        is_number = pa.types.is_floating(dtype) or pa.types.is_integer(dtype) or pa.types.is_boolean(dtype)
        if is_number and len(positions) >= MIN_COPIED_COLUMNS:
            cells = pa.concat_arrays([batch[j] for j in positions for batch in arrays]).to_numpy(zero_copy_only=False)
            if cells.dtype != object:  # as booleans with nulls are
                kind = "integer" if pa.types.is_integer(dtype) else kind_of(cells.dtype)
                yield Block(positions, kind, cells.reshape(len(positions), -1))


def _from_polars(series: Any, dtype: Any, name: Any) -> Column:
    """The dtype is passed in, because polars checks all of an Enum's categories whenever it is asked for."""
    kind = type(dtype).__name__
    is_plain = kind in _POLARS_NUMBERS and (dtype.is_float() or not series.null_count())
    if is_plain or (kind == "Datetime" and not dtype.time_zone):
        return from_array(series.to_numpy(), name)
    if kind == "Enum":
        return Coded(_levels(dtype.categories, "to_list", "gather"), _polars_codes(series), "declared", is_ordered=True)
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
    if types.is_timestamp(dtype) and dtype.tz:  # Stored in UTC. On Windows PyArrow may have no zone database.
        return Typed("datetime_utc", array.to_numpy())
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


def _factorize_arrow(array: Any) -> tuple[Sequence[Any], np.ndarray]:
    """The distinct values and each cell's code, from the library's own hash table."""
    if not len(array):  # PyArrow 16 cannot combine no chunks
        return [], np.empty(0, np.int32)
    pa = libraries.get_pyarrow()
    coded = array.dictionary_encode()
    if coded.type.index_type != pa.int32():  # the chunks' dictionaries together may outgrow a narrow index
        coded = coded.cast(pa.dictionary(pa.int32(), coded.type.value_type))
    coded = coded.chunk(0) if coded.num_chunks == 1 else coded.combine_chunks()
    codes = coded.indices.fill_null(-1) if coded.indices.null_count else coded.indices
    return _levels(coded.dictionary, "to_pylist", "take"), codes.to_numpy()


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
