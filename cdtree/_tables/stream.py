"""The columns and classes of a stream, which become known as its rows arrive.

Everything here follows from the values in their order, and not from where a batch ends. Reading changes nothing: it
returns what is known afterwards, so a refused batch leaves no trace.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cdtree._core.encode import Encoder, as_level, survey_objects
from cdtree._schema import TEMPORAL_KINDS, Feature, Kind, Schema
from cdtree._tables.columns import Column, Objects, Table, Typed, as_levels, code_storage
from cdtree._tables.reader import Reader, encode_numbers
from cdtree._tables.targets import Labels
from cdtree._tables.text import FEW, check_text
from cdtree._tables.training import check_shape, chosen_columns, column_names, sort_levels


class StreamColumns(NamedTuple):
    """The reader's levels are in the order of their first appearance. A column of gaps is a category without any."""

    reader: Reader
    chosen: frozenset[int]  # by `categorical_features`
    max_categories: int

    @classmethod
    def start(cls, table: Table, categorical_features: Any, max_categories: int, owner: str) -> StreamColumns:
        check_shape(table.n_rows, len(table.labels))
        names = column_names(table)
        schema = Schema(tuple(Feature(name, "category") for name in names), table.named)
        return cls(Reader(schema, owner), frozenset(chosen_columns(categorical_features, names)), max_categories)

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.reader.schema.features

    def read(self, table: Table, keep: np.ndarray | None) -> tuple[StreamColumns, list[np.ndarray]]:
        """What is known after the rows that the mask `keep` selects, and their encoded cells."""
        features, cells = [], []
        for j, position in enumerate(self.reader.positions(table)):
            column = table.column(position)
            feature, encoded = self._read_column(j, column if keep is None else column.take(keep))
            features.append(feature)
            cells.append(encoded)
        if tuple(features) == self.features:
            return self, cells
        schema = self.reader.schema._replace(features=tuple(features))
        return self._replace(reader=Reader(schema, self.reader.owner)), cells

    def sorted_schema(self) -> tuple[Schema, list[list[int]]]:
        """The schema of a model, and the stream's code for each of its levels, or -1."""
        features, codes = [], []
        for feature in self.features:
            known = {level: code for code, level in enumerate(feature.levels)}
            if known and all(type(level) is bool for level in known):
                features.append(Feature(feature.name, "boolean", (False, True)))
            else:
                features.append(feature._replace(levels=tuple(sort_levels(feature.levels))))
            codes.append([known.get(level, -1) for level in features[-1].levels])
        return self.reader.schema._replace(features=tuple(features)), codes

    def _read_column(self, j: int, column: Column) -> tuple[Feature, np.ndarray]:
        feature = self.features[j]
        is_new = feature.is_categorical and not feature.levels and j not in self.chosen
        if is_new or feature.kind in ("float32", "date"):
            kinds = _kinds(column, feature.name)
            if is_new and kinds:
                feature = feature._replace(kind=kinds[0])
            if feature.kind in ("float32", "date") and set(kinds) - {feature.kind}:
                feature = feature._replace(kind="float64" if feature.kind == "float32" else "datetime")
        if not feature.is_categorical:
            return feature, encode_numbers(Encoder(feature), column)

        coded = column.coded(feature.name)
        values = as_levels(coded.observed(), feature.name)
        codes = _extend(feature.levels, values, coded.codes, self.max_categories)
        levels = tuple(codes)
        if coded.origin == "text" and j not in self.chosen:
            # At fixed points of the stream: its first level, and when its levels stop being few.
            for n_levels in (1, FEW + 1):
                if len(feature.levels) < n_levels <= len(levels) and any(type(v) is str for v in levels[:n_levels]):
                    check_text(feature.name, levels[:n_levels], n_levels**2)
        cells = coded.spread([codes.get(value, np.nan) for value in values], code_storage(len(levels)))
        return feature._replace(levels=levels), cells


class StreamClasses(NamedTuple):
    """All the classes, sorted, and a code for each that a row has had, in the order of their first appearance."""

    classes: np.ndarray | None
    codes: dict[Any, int]

    def including(self, classes: np.ndarray) -> StreamClasses:
        if self.classes is None:
            return self._replace(classes=classes)
        old, new = self.classes.tolist()[0], classes.tolist()[0]
        if type(old) is not type(new) and (isinstance(old, str | bytes) or isinstance(new, str | bytes)):
            raise ValueError(f"Unknown label type: y mixes text with other values, such as {old!r} and {new!r}.")
        return self._replace(classes=np.union1d(self.classes, classes))

    def read(self, labels: Labels, keep: np.ndarray | None) -> tuple[StreamClasses, np.ndarray]:
        """What is known after these labels, and the codes of those that `keep` selects."""
        values, positions = labels.classes.tolist(), labels.codes if keep is None else labels.codes[keep]
        codes = _extend(tuple(self.codes), values, positions, len(self.codes) + len(values))
        encoded = np.array([codes.get(value, -1) for value in values], np.int32)[positions]
        return self.including(labels.classes)._replace(codes=codes), encoded


def _extend(known: Sequence[Any], values: list[Any], positions: np.ndarray, limit: int) -> dict[Any, int]:
    """Codes for the known values and then, up to the limit, for those of `values[positions]` as they first appear."""
    codes = {value: code for code, value in enumerate(known)}
    if len(codes) < limit and any(value is not None and value not in codes for value in values):
        first = np.full(len(values) + 1, len(positions))  # the last is for the gaps
        np.minimum.at(first, positions, np.arange(len(positions)))
        for i in np.argsort(first[:-1]).tolist():
            if len(codes) == limit or first[i] == len(positions):
                break
            if values[i] is not None:
                codes.setdefault(values[i], len(codes))
    return codes


def _kinds(column: Column, name: str) -> list[Kind]:
    """The kinds of a column's values, in the order of their first appearance."""
    sorts: list[Any]
    if isinstance(column, Typed):
        sorts = [column.kind] if len(column.known()) else []
    elif isinstance(column, Objects):
        sorts = list(survey_objects(column.values))
    else:
        sorts = ["text"] if any(as_level(value, name) is not None for value in column.observed()) else []
    kinds: dict[str, Any] = {"integer": "float64", "float64": "float64", "float32": "float32"}
    return [sort if sort in TEMPORAL_KINDS else kinds.get(sort, "category") for sort in sorts]
