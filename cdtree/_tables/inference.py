"""Decides what each column of a training table is, and encodes it."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress, repeat
from typing import Any

import numpy as np

from cdtree._base.caching import importing
from cdtree._core.base.table import Table
from cdtree._core.tables.encode import Encoder, survey_floats, survey_objects
from cdtree._tables.columns import (
    FLOAT32,
    FLOAT32_INTEGERS,
    FLOAT64,
    Block,
    Coded,
    Column,
    Encoded,
    Objects,
    RawTable,
    as_levels,
    as_names,
    float_storage,
    from_values,
    largest_magnitude,
)
from cdtree._tables.containers import open_table
from cdtree._tables.reading import separator_hint
from cdtree._tables.spelling import compose
from cdtree._tables.text import check_text, warn_of_spellings
from cdtree._tree.schema import TEMPORAL_KINDS, Feature, Kind, Schema, categorical

_FLOAT64_INTEGERS = 2**53


def read_training(
    X: Any,
    categorical_features: Any = "from_dtype",
    *,
    keep: np.ndarray | None = None,
    declared_levels: bool = False,
    ordered: bool = False,
) -> tuple[Schema, Encoded]:
    """The schema and the encoded cells of the rows of `X` that the mask `keep` selects.

    With `declared_levels`, a feature also has the levels that its dtype lists and no row holds. With `ordered`, so
    has one whose dtype orders them, and it is of that kind, unless `categorical_features` names it.
    """
    if keep is not None and isinstance(X, list | tuple):
        _check_length(len(X), keep)
        X, keep = list(compress(X, keep)), None
    table = open_table(X)
    n_rows, n_columns = table.n_rows, len(table.labels)
    if keep is not None:
        _check_length(n_rows, keep)
        n_rows = int(np.count_nonzero(keep))
        keep = keep if n_rows < table.n_rows else None
    check_shape(n_rows, n_columns)

    named, names = table.named, column_names(table)
    chosen = chosen_columns(categorical_features, names)
    if table.matrix is not None and not chosen:
        cells = table.matrix if keep is None else table.matrix[keep]
        kind, storage = _matrix_form(cells)
        # In a frame, missing values have a say in each column's kind.
        if kind and (isinstance(X, np.ndarray) or not np.isnan(cells).any()):
            cells = np.asarray(cells, storage)
            schema = Schema(_alike(names, kind), named=True) if named else _unnamed(kind, n_columns)
            return schema, cells if cells.flags.aligned else cells.copy()

    features: list[Any] = [None] * n_columns
    columns: list[Any] = [None] * n_columns
    for block in table.blocks():
        for j, feature, cells in _read_block(block, names, keep):
            features[j], columns[j] = feature, cells
    for j in [j for j, feature in enumerate(features) if feature is None or j in chosen]:
        column = table.column(j) if keep is None else table.column(j).take(keep)
        is_ordered = ordered and isinstance(column, Coded) and column.is_ordered and j not in chosen
        feature, cells = _read_column(names[j], column, j in chosen, declared_levels or is_ordered)
        if is_ordered and feature.kind == "category" and feature.levels:
            feature = feature._replace(kind="ordered")
        features[j], columns[j] = feature, cells
    if n_columns == 1 and not chosen:
        _refuse_whole_lines(features[0])
    return Schema(tuple(features), named), columns


def _read_block(block: Block, names: list[str], keep: np.ndarray | None) -> Iterable[tuple[int, Feature, np.ndarray]]:
    """Each column's position, and what `_read_column` would give. Nothing, if integers must be checked one by one."""
    positions, kind, values = block
    values = values if keep is None else values[:, keep]
    storage = FLOAT64 if kind == "float64" else FLOAT32
    if kind == "integer":
        largest = max(-float(np.fmin.reduce(values, None, initial=0)), float(np.fmax.reduce(values, None, initial=0)))
        if largest >= _FLOAT64_INTEGERS:
            return []
        storage = FLOAT32 if largest <= FLOAT32_INTEGERS else FLOAT64
    cells = np.require(values, storage, ["C", "A"])
    features = list(_alike([names[j] for j in positions], kind))
    for k in Table(cells.T).columns_with_missing() if values.dtype.kind == "f" else ():
        features[k] = _describe(features[k].name, kind, cells[k])[0]
    return zip(positions, features, cells, strict=True)


def _refuse_whole_lines(feature: Feature) -> None:
    hint = separator_hint(feature.name)
    if hint and feature.levels and all(separator_hint(str(level)) for level in feature.levels[:20]):
        raise ValueError(f"X holds whole lines of a file.{hint}")


def read_sparse_training(X: Any, categorical_features: Any, keep: np.ndarray | None) -> tuple[Schema, Any]:
    """The schema of a SciPy matrix, and a CSC copy: floats, rising int32 rows, and no stored zeros."""
    with importing:
        from cdtree._tables.sparse_rows import checked_csr

    matrix = checked_csr(X)
    if keep is not None:
        _check_length(matrix.shape[0], keep)
        matrix = matrix[keep]
    check_shape(*matrix.shape)
    storage = float_storage(matrix.dtype) if matrix.dtype.kind == "f" else FLOAT64
    schema = _unnamed("float32" if storage == FLOAT32 else "float64", matrix.shape[1])
    if chosen_columns(categorical_features, _default_names(matrix.shape[1])):
        raise ValueError("categorical_features names columns of a sparse X, which can hold only numbers.")
    matrix = matrix.tocsc()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.data, matrix.indices = matrix.data.astype(storage, copy=False), matrix.indices.astype(np.int32, copy=False)
    return schema, matrix


def _matrix_form(cells: np.ndarray) -> tuple[Kind | None, np.dtype]:
    """The kind that all of an array's columns are, and their storage. None if they must be checked one by one."""
    if cells.dtype.kind == "f":
        storage = float_storage(cells.dtype)
        return "float32" if storage == FLOAT32 else "float64", storage
    if cells.dtype.kind == "b":
        return "boolean", FLOAT32
    largest = 0 if cells.itemsize <= 2 else largest_magnitude(cells)
    return "integer" if largest <= _FLOAT64_INTEGERS else None, FLOAT32 if largest <= FLOAT32_INTEGERS else FLOAT64


def check_shape(n_rows: int, n_columns: int) -> None:
    if not n_rows or not n_columns:
        what = "no columns: 0 feature(s)" if n_rows else "no rows: 0 sample(s)"
        advice = (
            " If the table came from a file, it was probably read as one column, which then became y: pass the file's "
            "separator, as in read_csv(path, sep=';')."
        )
        raise ValueError(
            f"X has {what} (shape={(n_rows, n_columns)}) while a minimum of 1 is required.{advice * bool(n_rows)}"
        )


@lru_cache(maxsize=4)
def _unnamed(kind: Kind, n_columns: int) -> Schema:
    return Schema(_alike(_default_names(n_columns), kind), named=False)


def _alike(names: list[str], kind: Kind) -> tuple[Feature, ...]:
    levels = (False, True) if kind == "boolean" else ()
    # This is `Feature(name, kind, levels)` for each name, without a Python call for each.
    return tuple(map(tuple.__new__, repeat(Feature), zip(names, repeat(kind), repeat(levels))))


@lru_cache(maxsize=4)
def _default_names(n_columns: int) -> list[str]:
    return [f"x{j}" for j in range(n_columns)]


def column_names(table: RawTable) -> list[str]:
    return as_names(table.labels) if table.named else _default_names(len(table.labels))


def sort_levels(levels: Sequence[Any]) -> list[Any]:
    """Numbers, then text."""
    return sorted(level for level in levels if type(level) is not str) + sorted(
        level for level in levels if type(level) is str
    )


def _check_length(n_rows: int, keep: np.ndarray) -> None:
    if len(keep) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but there are {len(keep)} sample weights.")


def chosen_columns(choice: Any, names: list[str]) -> set[int]:
    """The positions of the columns that `categorical_features` names."""
    if choice is None or (isinstance(choice, str) and choice == "from_dtype"):
        return set()
    problem = "categorical_features should be 'from_dtype', or a list of names, of positions or of booleans"
    if isinstance(choice, str) or not np.iterable(choice):
        raise ValueError(f"{problem}, not {choice!r}.")
    items = list(choice)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"categorical_features has {len(items)} booleans for {len(names)} columns.")
        return set(compress(range(len(names)), items))
    positions = {name: j for j, name in enumerate(names)}
    chosen = set()
    for item in items:
        if isinstance(item, str):
            if item not in positions:
                raise ValueError(f"categorical_features names {item!r}, which is not a column of X.")
            chosen.add(positions[item])
        elif isinstance(item, int | np.integer) and not isinstance(item, bool):
            if not -len(names) <= item < len(names):
                raise ValueError(f"categorical_features holds {item}, but X has {len(names)} columns.")
            chosen.add(int(item) % len(names))
        else:
            raise ValueError(f"{problem}, but it holds {item!r}.")
    return chosen


def _read_column(name: str, column: Column, chosen: bool, declared_levels: bool) -> tuple[Feature, np.ndarray]:
    if isinstance(column, Coded) and column.origin == "objects" and not chosen:
        feature, cells = _read_objects(name, from_values([*column.observed(), None]))
        return feature, column.spread(cells[:-1], cells.dtype)
    if chosen or isinstance(column, Coded):
        return _read_categories(name, column.coded(name), chosen, declared_levels)
    if isinstance(column, Objects):
        return _read_objects(name, column)
    if column.kind == "integer":
        cells = column.floats()
        if cells.dtype == FLOAT64 and largest_magnitude(column.values) > _FLOAT64_INTEGERS:
            _check_distinct(name, np.unique(column.known()).tolist())
        return _describe(name, "integer", cells)
    return _describe(name, column.kind, column.floats())


def _read_objects(name: str, column: Objects) -> tuple[Feature, np.ndarray]:
    samples = survey_objects(column.values)
    sorts = set(samples)
    temporal = sorts.intersection(TEMPORAL_KINDS)
    kind: Any
    if temporal:
        if len(sorts) > 1 and sorts != {"date", "datetime"}:
            found = " and ".join(map(repr, samples.values()))
            zones = " Give all or none a time zone." if temporal >= {"datetime", "datetime_utc"} else ""
            raise ValueError(f"Column {name!r} mixes values that cannot be compared: {found}.{zones}")
        kind = "datetime" if len(sorts) > 1 else temporal.pop()
    elif sorts & {"text", "other"} or sorts <= {"boolean"}:
        return _read_categories(name, column.coded(name), chosen=False, declared_levels=False)
    elif sorts <= {"integer", "boolean"}:
        kind = "integer"
    else:
        kind = "float32" if sorts == {"float32"} else "float64"

    cells = Encoder(Feature(name, kind)).encode_all(column.values)
    if "integer" in sorts:
        large = np.isfinite(cells) & (np.abs(cells) >= _FLOAT64_INTEGERS)
        _check_distinct(name, sorted(set(map(int, column.values[large]))))
    if kind == "float32" or (kind == "integer" and not (np.abs(cells) > FLOAT32_INTEGERS).any()):
        cells = cells.astype(FLOAT32)
    return _describe(name, kind, cells)


def _describe(name: str, kind: Kind, cells: np.ndarray) -> tuple[Feature, np.ndarray]:
    """The feature for an encoded column, the same whichever dtype its container gave it."""
    content = survey_floats(cells) if kind == "float64" or math.isnan(cells[0]) else "real"
    if content == "empty":
        return Feature(name, "category"), cells  # with no levels it accepts any value later
    if content == "whole with missing" and kind == "float64":
        kind = "integer"  # missing values turn integers into floats in NumPy and pandas
    return Feature(name, kind, (False, True) if kind == "boolean" else ()), cells


def _check_distinct(name: str, integers: list[int]) -> None:
    """Refuses sorted, distinct integers of which two are the same double."""
    merged = np.flatnonzero(np.diff(np.array(integers, FLOAT64)) == 0)
    if len(merged):
        raise ValueError(
            f"Column {name!r} holds {integers[merged[0]]} and {integers[merged[0] + 1]}, which a float64 "
            "cannot tell apart. Subtract an offset, or name the column in categorical_features."
        )


def merge_accents(levels: list[Any]) -> list[Any]:
    """Texts that differ only in how an accent is stored become the first of them in sorted order."""
    if all(type(level) is not str or level.isascii() for level in levels):
        return levels
    first = {compose(text): text for text in sorted((level for level in levels if type(level) is str), reverse=True)}
    return [first[compose(level)] if type(level) is str else level for level in levels]


def category_kind(values: Sequence[Any]) -> Kind:
    return "bytes" if isinstance(next((value for value in values if value is not None), None), bytes) else "category"


def _read_categories(name: str, column: Coded, chosen: bool, declared_levels: bool) -> tuple[Feature, np.ndarray]:
    declared = column.origin == "declared"
    raw = column.values if declared and declared_levels else column.observed()
    values = merge_accents(as_levels(raw, name))
    levels = [level for level in dict.fromkeys(values) if level is not None]
    feature = categorical(name, category_kind(raw), levels if declared else sort_levels(levels))
    if column.origin == "text" and not chosen and feature.kind != "boolean":
        check_text(name, feature.levels, len(column.codes))
        warn_of_spellings(name, feature.levels)
    return feature, column.encode(values, feature.codes(), len(feature.levels))
