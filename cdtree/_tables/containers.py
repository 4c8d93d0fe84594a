"""Opens whatever holds a table or a single column."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from cdtree._base.caching import importing
from cdtree._core.tables.encode import transpose_records
from cdtree._tables.columns import Column, Objects, RawTable, as_names, from_array, from_values

_FRAME_LIBRARIES = ("pandas", "polars", "pyarrow", "narwhals")
_RESHAPE = (
    "Reshape your data with X.reshape(-1, 1) if it is a single feature, or X.reshape(1, -1) if it is a single row."
    " For one row there is also predict_one."
)


def is_dask(table: Any) -> bool:
    return hasattr(type(table), "__dask_graph__")


def refuse_dask(table: Any, name: Any) -> None:
    """Reading it would pull the whole of it into this process."""
    if is_dask(table):
        raise TypeError(
            f"{name} is a Dask collection, and this call needs it in memory. GradientBoostingClassifier and "
            "GradientBoostingRegressor can fit X and y in their partitions, as can DecisionTreeClassifier and "
            "DecisionTreeRegressor with max_depth or max_leaf_nodes. If it fits in memory, call .compute() on it."
        )


def refuse_dask_rows(X: Any, y: Any, sample_weight: Any) -> None:
    for given, name in (X, "X"), (y, "y"), (sample_weight, "sample_weight"):
        refuse_dask(given, name)


def open_table(X: Any) -> RawTable:
    if isinstance(X, np.ndarray):
        return _open_array(X)
    refuse_dask(X, "X")
    if is_sparse(X):  # before mappings: one sparse format is a dict
        raise TypeError("Sparse input is not supported. Convert it with X.toarray().")
    if isinstance(X, Mapping):
        return _open_columns(X)
    if isinstance(X, list | tuple):
        return _open_rows(X)
    if is_frame(X):
        with importing:
            from cdtree._tables.frames import open_frame

        return open_frame(X)
    if not hasattr(X, "__array__"):
        raise TypeError(
            f"X should be an array, a data frame, a list of rows or a dict of columns, not {type(X).__name__}."
        )
    return _open_array(np.asarray(X))


def open_column(values: Any, name: Any) -> Column:
    if isinstance(values, np.ndarray):
        return from_array(values, name)
    refuse_dask(values, name)
    if _is_sequence(values):
        return from_values(values)
    if any(base.__module__.partition(".")[0] in _FRAME_LIBRARIES for base in type(values).__mro__):
        with importing:
            from cdtree._tables.frames import from_series

        return from_series(values, name)
    return from_array(np.asarray(values), name)


def open_row(row: Any) -> tuple[Sequence[Any], Sequence[Any]] | None:
    """A row's labels, which are a `range` if it has none, and its values. None if this is no row."""
    if type(row) is list or type(row) is tuple:
        return range(len(row)), row
    if len(getattr(row, "shape", ())) > 1:
        return None
    if hasattr(row, "keys"):  # a mapping, a pandas Series or a database row
        keys = row.keys()
        labels = keys.tolist() if hasattr(keys, "tolist") else list(keys)  # a pandas Index is slow to iterate over
        return labels, row.to_numpy() if hasattr(row, "to_numpy") else [row[label] for label in labels]
    fields = row.dtype.names if isinstance(row, np.void) else getattr(row, "_fields", None)
    if fields:
        return list(fields), list(row)
    return (range(len(row)), list(row)) if _is_vector(row) else None


def is_frame(X: Any) -> bool:
    """One in memory. A Dask Series has `columns` too."""
    return hasattr(type(X), "columns") and not is_dask(X)


def is_sparse(X: Any) -> bool:
    """Asked without importing SciPy."""
    return hasattr(type(X), "nnz")


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _is_vector(value: Any) -> bool:
    return _is_sequence(value) or (hasattr(value, "__array__") and getattr(value, "ndim", 1) == 1)


def _open_array(X: np.ndarray) -> RawTable:
    fields = X.dtype.names
    if fields and X.ndim == 1:
        return RawTable(list(fields), len(X), lambda j: from_array(X[fields[j]], fields[j]))
    if X.ndim != 2:
        advice = _RESHAPE if X.ndim < 2 else "It needs one row per sample and one column per feature."
        raise ValueError(f"X should be two-dimensional, but its shape is {X.shape}. {advice}")
    if isinstance(X, np.matrix):
        X = np.asarray(X)
    matrix = np.asarray(X) if X.dtype.kind in "fiub" and not hasattr(X, "mask") else None
    return RawTable(range(X.shape[1]), len(X), lambda j: from_array(X[:, j], f"x{j}"), matrix)


def _open_columns(X: Mapping[Any, Any]) -> RawTable:
    labels = list(X)
    for label, values in X.items():
        if not _is_vector(values):
            raise ValueError(
                f"A dict should map names to columns, but {label!r} is of type {type(values).__name__}. "
                "If this is a single row, put it in a list."
            )
        if len(values) != len(X[labels[0]]):
            raise ValueError(
                f"Column {label!r} has {len(values)} rows, but column {labels[0]!r} has {len(X[labels[0]])}."
            )
    return RawTable(labels, len(X[labels[0]]) if labels else 0, lambda j: open_column(X[labels[j]], labels[j]))


def _open_rows(rows: Sequence[Any]) -> RawTable:
    if rows and type(rows[0]) is dict and (by_key := transpose_records(rows)) is not None:
        return RawTable(list(rows[0]), len(rows), lambda j: Objects(by_key[j]), is_ordered=False)
    if not rows:
        return _open_alike(range(0), rows)
    # Rows of one type have the same labels if that is a list, a tuple or a named tuple.
    is_one_type = len(set(map(type, rows))) == 1 and (type(rows[0]) is list or isinstance(rows[0], tuple))
    opened: list[tuple[Sequence[Any], Sequence[Any]]] = []
    for i, row in enumerate(rows[:1] if is_one_type and not hasattr(rows[0], "keys") else rows):
        if (found := open_row(row)) is None:
            raise ValueError(f"X should be two-dimensional, but row {i} is {row!r}. {_RESHAPE}")
        if opened and isinstance(found[0], range) != isinstance(opened[0][0], range):
            kinds = f"{type(rows[0]).__name__} and {type(row).__name__}"
            raise ValueError(f"X mixes rows that name their values with rows that do not: {kinds}.")
        opened.append(found)
    labels = opened[0][0]
    is_ordered = not any(isinstance(row, Mapping) for row in rows[: len(opened)])
    if isinstance(labels, range) or all(own == labels for own, _ in opened):
        values = rows if len(opened) < len(rows) else [values for _, values in opened]
        return _open_alike(labels, values)._replace(is_ordered=is_ordered)
    for own, _ in opened:
        as_names(own)  # refuses a label that a row repeats
    return _open_records([dict(zip(own, values, strict=True)) for own, values in opened])


def _open_alike(labels: Sequence[Any], rows: Sequence[Any]) -> RawTable:
    width, lengths = len(labels), list(map(len, rows))
    if set(lengths) - {width}:
        i = next(i for i, length in enumerate(lengths) if length != width)
        raise ValueError(f"Row {i} of X has {lengths[i]} values, but row 0 has {width}.")
    cells = np.fromiter(chain.from_iterable(rows), object, len(rows) * width)
    return RawTable(labels, len(rows), lambda j: Objects(cells[j::width]))


def _open_records(rows: list[dict[Any, Any]]) -> RawTable:
    """Rows whose keys differ, or come in different orders."""
    labels = list(dict.fromkeys(chain.from_iterable(rows)))

    def column(j: int) -> Objects:
        label = labels[j]
        values = [row[label] for row in rows if label in row]
        if len(values) < len(rows):
            first = next(i for i, row in enumerate(rows) if label not in row)
            raise ValueError(f"Row {first} of X has no key {label!r}. Use None for a missing value.")
        return from_values(values)

    return RawTable(labels, len(rows), column, is_ordered=False)
