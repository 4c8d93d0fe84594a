"""Encodes tables for a schema that is already known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.encode import Encoder, is_compatible, is_plain_matrix
from cdtree._schema import TEMPORAL_KINDS, Schema
from cdtree._tables.columns import (
    FLOAT32,
    FLOAT64,
    Coded,
    Column,
    Encoded,
    Objects,
    Table,
    Typed,
    as_levels,
    code_storage,
    from_array,
    from_values,
)
from cdtree._tables.containers import is_sparse, open_table
from cdtree._tables.text import fold
from cdtree._warn import warn

if TYPE_CHECKING:
    from cdtree._tables.sparse_rows import SparseInput

# The sorts of column that each kind of feature takes as they are.
_SORTS_TAKEN = {"boolean": ("boolean",), **dict.fromkeys(["integer", "float32", "float64"], ("boolean", "number"))}


class Reader:
    """Reads tables for prediction. Error messages call whoever expects the columns `owner`."""

    def __init__(self, schema: Schema, owner: str = "the model") -> None:
        self.schema = schema
        self.owner = owner
        self.encoders = tuple(Encoder(feature) for feature in schema.features)
        numeric = not any(f.is_categorical or f.kind in TEMPORAL_KINDS for f in schema.features)
        # The width of a float array that needs no encoding; no array has -1 columns.
        self.plain_width = len(schema.features) if numeric else -1
        self._names = [feature.name for feature in schema.features]
        self._sorts = [_SORTS_TAKEN.get(feature.kind, ()) for feature in schema.features]
        self._takes_booleans = all(self._sorts)
        self._folded_levels: dict[int, dict[str, Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.schema, self.owner)

    def read_batch(self, X: Any, wanted: np.ndarray | None = None) -> Encoded | SparseInput:
        """Like `read`, but a sparse matrix stays sparse."""
        if type(X) is np.ndarray or not is_sparse(X):
            return self.read(X, wanted)
        from cdtree._tables.sparse_rows import read_sparse

        rows = read_sparse(X, is_encoded=self.plain_width >= 0)
        self._check_width(X.shape[1])
        return rows

    def read_columns(self, rows: SparseInput, wanted: np.ndarray) -> Encoded:
        """The wanted columns of a sparse matrix, encoded. The others share one column of gaps."""
        columns = [np.full(rows.matrix.shape[0], np.nan)] * len(wanted)
        positions = np.flatnonzero(wanted)
        for j, values in zip(positions.tolist(), rows.matrix[:, positions].toarray("F").T, strict=True):
            columns[j] = self._encode(j, from_array(values, self.encoders[j].name), [])
        return columns

    def _check_width(self, width: int) -> None:
        if width != len(self.encoders):
            raise ValueError(
                f"X has {width} features, but {self.owner} is expecting {len(self.encoders)} features as input."
            )

    def read(self, X: Any, wanted: np.ndarray | None = None) -> Encoded:
        """Every column is checked. One that is not `wanted`, and whose dtype is check enough, may read as zeros."""
        if is_plain_matrix(X, self.plain_width):
            return X
        if type(X) is np.ndarray and X.shape[1:] == (self.plain_width,) and X.dtype.kind in "fiub":
            return X.astype(FLOAT64)
        table = open_table(X)
        if not table.n_rows and not table.labels:
            return np.empty((0, len(self.encoders)))
        positions, matrix = self.positions(table), table.matrix
        if matrix is not None and (self._takes_booleans if matrix.dtype == bool else self.plain_width >= 0):
            matrix = matrix if positions == range(matrix.shape[1]) else matrix[:, positions]
            if is_plain_matrix(matrix, len(positions)):
                return matrix
            return matrix.astype(FLOAT32 if matrix.itemsize <= 2 else FLOAT64)
        near_misses: list[str] = []
        columns = [np.zeros(table.n_rows, FLOAT32)] * len(positions)
        is_wanted = wanted.tolist() if wanted is not None and table.sorts else None
        for j, position in enumerate(positions):
            if is_wanted is None or is_wanted[j] or table.sorts[position] not in self._sorts[j]:
                columns[j] = self._encode(j, table.column(position), near_misses)
        if near_misses:
            warn(
                "Some categories were not seen in training, and count as missing, though they differ from "
                f"known ones only by case, spaces or type: {'; '.join(near_misses)}."
            )
        return columns

    def arrange_row(self, row: Any) -> list[Any]:
        """One row's raw values, in the order of the features."""
        if len(getattr(row, "shape", ())) == 2:
            raise TypeError(
                f"A row should be a dict, a list, a tuple or a 1-D array, not an array of shape {row.shape}. "
                "Take one row of it, as with X.iloc[0]."
            )
        names = self._names
        by_name = None
        if hasattr(row, "keys"):  # a mapping, a pandas Series or a database row
            by_name = {str(key): row[key] for key in row.keys()}  # noqa: SIM118 (not all of them iterate over keys)
            if not self.schema.named and not isinstance(row, Mapping):
                row, by_name = list(by_name.values()), None
        elif self.schema.named and (fields := getattr(row, "_fields", None) or _field_names(row)):
            by_name = dict(zip(fields, row, strict=True))
        if by_name is not None:
            if absent := [name for name in names if name not in by_name]:
                raise ValueError(f"The row lacks columns that {self.owner} was fitted on: {absent}.")
            return [by_name[name] for name in names]

        if not (isinstance(row, list | tuple) or _field_names(row) or getattr(row, "ndim", None) == 1):
            found = f"an array of shape {row.shape}" if isinstance(row, np.ndarray) else type(row).__name__
            raise TypeError(f"A row should be a dict, a list, a tuple or a 1-D array, not {found}.")
        if len(row) != len(names):
            raise ValueError(f"The row has {len(row)} values, but {self.owner} is expecting {len(names)}.")
        return list(row)

    def positions(self, table: Table) -> Sequence[int]:
        """Where each feature is in the table."""
        n_features = len(self.encoders)
        if table.labels == (self._names if self.schema.named else range(n_features)):
            return range(n_features)
        positions = {name: position for position, name in enumerate(table.names())}
        absent = [encoder.name for encoder in self.encoders if encoder.name not in positions]
        if not absent:
            return [positions[encoder.name] for encoder in self.encoders]
        if self.schema.named and table.named:
            raise ValueError(f"X lacks columns that {self.owner} was fitted on: {absent}.")
        self._check_width(len(positions))
        if set(table.labels) == set(range(n_features)):  # pandas' default labels, perhaps reordered
            return sorted(range(n_features), key=table.labels.__getitem__)
        return range(n_features)

    def _encode(self, j: int, column: Column, near_misses: list[str]) -> np.ndarray:
        feature, encoder = self.schema.features[j], self.encoders[j]
        if feature.is_categorical:
            if feature.kind == "boolean" and isinstance(column, Typed) and column.kind == "boolean":
                return column.floats()
            coded = column.coded(feature.name)
            codes = encoder.encode_all(from_values(coded.values).values)
            if np.isnan(codes).any():
                near_misses += self._near_miss(j, coded, codes)
            return coded.spread(codes, code_storage(len(feature.levels)))
        return encode_numbers(encoder, column)

    def _near_miss(self, j: int, column: Coded, codes: np.ndarray) -> list[str]:
        """Describes the first unseen value that resembles a level, if there is one."""
        name, _, levels = self.schema.features[j]
        if j not in self._folded_levels:
            self._folded_levels[j] = {fold(level): level for level in levels}
        folded = self._folded_levels[j]
        unseen = np.flatnonzero(np.isnan(codes) & np.array(column.used())).tolist()
        for value in as_levels([column.values[i] for i in unseen], name):
            if value is not None and fold(value) in folded:
                return [f"{value!r} is not {folded[fold(value)]!r} in column {name!r}"]
        return []


def encode_numbers(encoder: Encoder, column: Column) -> np.ndarray:
    """The cells of a feature that is not categorical."""
    if isinstance(column, Objects):
        return encoder.encode_all(column.values)
    if isinstance(column, Typed):
        temporal = column.kind in TEMPORAL_KINDS or encoder.kind in TEMPORAL_KINDS
        if not temporal or is_compatible(column.kind, encoder.kind):
            return column.floats()
        column = column.coded(encoder.name)  # the encoder refuses it, unless it holds gaps alone
    return column.spread(encoder.encode_all(from_values(column.observed()).values), FLOAT64)


def _field_names(row: Any) -> tuple[str, ...] | None:
    return row.dtype.names if isinstance(row, np.void) else None
