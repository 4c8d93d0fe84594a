"""Encodes tables for a schema that is already known."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base.caching import importing
from cdtree._base.warn import warn
from cdtree._core.tables.encode import Encoder, as_level, is_compatible, is_plain_matrix
from cdtree._tables.columns import (
    FLOAT32,
    FLOAT64,
    Coded,
    Column,
    Encoded,
    Objects,
    RawTable,
    Typed,
    as_names,
    code_storage,
    from_array,
    from_values,
)
from cdtree._tables.containers import is_sparse, open_row, open_table
from cdtree._tables.spelling import Spellings, describe_levels
from cdtree._tree.schema import TEMPORAL_KINDS, Feature, Schema

if TYPE_CHECKING:
    from cdtree._tables.sparse_rows import SparseInput

ABSENT = -1


class Reader:
    """Reads tables and single rows, by the same rules. Error messages call whoever expects the columns `owner`.

    Only the columns that `is_required` marks, by default all, are looked for and checked. The others read as zeros.
    """

    def __init__(self, schema: Schema, owner: str = "the model", is_required: np.ndarray | None = None) -> None:
        features = schema.features
        self.schema = schema
        self.owner = owner
        self.names = [feature.name for feature in features]
        self.is_required = np.ones(len(features), bool) if is_required is None else is_required
        self.required: list[int] = np.flatnonzero(self.is_required).tolist()
        self.encoders = {j: make_encoder(features[j]) for j in self.required}
        # The width of a float array that needs no encoding; no array has -1 columns.
        self.plain_width = len(features) if all(encoder.numeric for encoder in self.encoders.values()) else -1
        self._takes_booleans = all(encoder.numeric or encoder.kind == "boolean" for encoder in self.encoders.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return Reader, (self.schema, self.owner, self.is_required)

    def read_batch(self, X: Any) -> Encoded | SparseInput:
        """Like `read`, but a sparse matrix stays sparse."""
        if type(X) is np.ndarray or not is_sparse(X):
            return self.read(X)
        with importing:
            from cdtree._tables.sparse_rows import read_sparse

        rows = read_sparse(X, is_encoded=self.plain_width >= 0)
        self._check_width(X.shape[1])
        return rows

    def read_columns(self, rows: SparseInput) -> Encoded:
        """The required columns of a sparse matrix, encoded."""
        columns = [np.zeros(rows.matrix.shape[0], FLOAT32)] * len(self.names)
        for j, values in zip(self.required, rows.matrix[:, self.required].toarray("F").T, strict=True):
            columns[j] = self._encode(j, from_array(values, self.names[j]))
        return columns

    def read(self, X: Any) -> Encoded:
        cells = self._read_lazily(X)
        return cells if isinstance(cells, np.ndarray) else list(cells)

    def each_column(self, X: Any) -> Iterator[np.ndarray]:
        """The columns of `read`, each encoded when its turn comes."""
        cells = self._read_lazily(X)
        return iter(cells.T) if isinstance(cells, np.ndarray) else cells

    def _read_lazily(self, X: Any) -> np.ndarray | Iterator[np.ndarray]:
        if is_plain_matrix(X, self.plain_width):
            return X
        if type(X) is np.ndarray and X.shape[1:] == (self.plain_width,) and X.dtype.kind in "fiub":
            return X.astype(FLOAT64)
        table = open_table(X)
        if not table.n_rows and not table.labels:
            return np.empty((0, len(self.names)))
        positions, matrix = self.positions(table.labels, table.is_ordered), table.matrix
        if matrix is not None and (self._takes_booleans if matrix.dtype == bool else self.plain_width >= 0):
            matrix = matrix if positions == range(matrix.shape[1]) else matrix[:, positions]
            if is_plain_matrix(matrix, len(positions)):
                return matrix
            return matrix.astype(FLOAT32 if matrix.itemsize <= 2 else FLOAT64)
        return self._encode_each(table, positions)

    def _encode_each(self, table: RawTable, positions: Sequence[int]) -> Iterator[np.ndarray]:
        zeros, n_done = np.zeros(table.n_rows, FLOAT32), 0
        for j in self.required:
            yield from [zeros] * (j - n_done)
            yield self._encode(j, table.column(positions[j]))
            n_done = j + 1
        yield from [zeros] * (len(positions) - n_done)

    def arrange_row(self, row: Any) -> list[Any]:
        """One row's raw values, in the order of the features. Those that are absent are None."""
        if (opened := open_row(row)) is None:
            found = f"an array of shape {row.shape}" if hasattr(row, "shape") else type(row).__name__
            is_table = len(getattr(row, "shape", ())) == 2
            advice = " Take one row of it, as with X.iloc[0] or polars' X.row(0, named=True)." if is_table else ""
            raise TypeError(f"A row should be a dict, a list, a tuple or a 1-D array, not {found}.{advice}")
        labels, values = opened
        if isinstance(labels, range) and len(labels) != len(self.names):
            raise ValueError(f"The row has {len(labels)} values, but {self.owner} is expecting {len(self.names)}.")
        positions = self.positions(labels, not isinstance(row, Mapping), "The row")
        return [None if position == ABSENT else values[position] for position in positions]

    def encode_row(self, values: list[Any]) -> list[float]:
        """The cells of a row that `arrange_row` gave."""
        cells = [0.0] * len(values)
        for j, encoder in self.encoders.items():
            cells[j] = encoder.encode_one(values[j])
        return cells

    def positions(self, labels: Sequence[Any], is_ordered: bool, subject: str = "X") -> Sequence[int]:
        """Where each feature is among some labels, or ABSENT. A `range` stands for columns without labels."""
        n_features, n_labels = len(self.names), len(labels)
        if isinstance(labels, range) or labels == self.names:
            self._check_width(n_labels)
            return range(n_features)
        places = {name: position for position, name in enumerate(as_names(labels))}
        by_name = [places.get(name, ABSENT) for name in self.names]
        if ABSENT not in by_name:
            return by_name

        # The columns of a model without names, and a table's default labels, are both numbered from 0.
        by_number = [places.get(str(j), ABSENT) for j in range(n_features)]
        n_numbered = n_features - by_number.count(ABSENT)
        if n_numbered == n_labels == n_features:
            return by_number
        if n_labels == n_features and is_ordered and (not self.schema.named or self._are_renamed(labels)):
            return range(n_features)
        are_default = places.keys() == set(map(str, range(n_labels)))  # so they do not say which columns are absent
        if are_default and n_labels:
            self._check_width(n_labels)
        found = by_number if n_numbered == n_labels and not self.schema.named else by_name
        if absent := [self.names[j] for j in self.required if found[j] == ABSENT]:
            if is_ordered and not self.schema.named:
                self._check_width(n_labels)
            hint = separator_hint(str(labels[0])) if n_labels == 1 else ""
            raise ValueError(f"{subject} lacks columns that {self.owner} was fitted on: {absent}.{hint}")
        return found

    def _are_renamed(self, labels: Sequence[Any]) -> bool:
        """A named tuple calls a field `_3` if its name is not an identifier, as in pandas' `itertuples`."""
        return all(label in (name, f"_{j}") for j, (label, name) in enumerate(zip(labels, self.names, strict=True)))

    def _check_width(self, width: int) -> None:
        if width != len(self.names):
            raise ValueError(
                f"X has {width} features, but {self.owner} is expecting {len(self.names)} features as input."
            )

    def _encode(self, j: int, column: Column) -> np.ndarray:
        feature, encoder = self.schema.features[j], self.encoders[j]
        if not feature.is_categorical:
            return encode_numbers(encoder, column)
        if feature.kind == "boolean" and isinstance(column, Typed) and column.kind == "boolean":
            return column.floats()
        coded = column.coded(feature.name).narrowed()
        values = coded.values if coded.origin == "text" else coded.observed()
        codes = encoder.encode_all(from_values(values).values)
        if feature.levels and len(coded.codes) > 1 and np.isnan(codes).all() and _count_values(coded, values) > 1:
            warn(
                f"No value in column {feature.name!r} is a category that training saw, so all of them count as "
                f"missing. Training saw {describe_levels(feature.levels)}."
            )
        return coded.spread(codes, code_storage(len(feature.levels)))


def _count_values(column: Coded, values: Sequence[Any]) -> int:
    """The cells that are not missing. One new category says nothing about a column."""
    return int(column.spread([as_level(value, "") is not None for value in values], np.int32, 0).sum())


def make_encoder(feature: Feature) -> Encoder:
    return Encoder(feature, Spellings(feature) if feature.is_categorical else None)


def separator_hint(header: str) -> str:
    """Advice for a table whose only column has this name, if that looks like a whole line of a file."""
    for separator in ";\t|":
        if separator in header:
            return f" Its only column is {header[:80]!r}: read the file again with sep={separator!r}."
    return ""


def encode_numbers(encoder: Encoder, column: Column) -> np.ndarray:
    """The cells of a feature that is not categorical."""
    if isinstance(column, Objects):
        return encoder.encode_all(column.values)
    if isinstance(column, Typed):
        temporal = column.kind in TEMPORAL_KINDS or encoder.kind in TEMPORAL_KINDS
        if not temporal or is_compatible(column.kind, encoder.kind):
            return column.floats()
        column = column.coded(encoder.name)  # the encoder refuses it, unless every value is missing
    return column.spread(encoder.encode_all(from_values(column.observed()).values), FLOAT64)
