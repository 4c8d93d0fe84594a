"""The columns and classes of a stream, which become known as its rows arrive.

Everything here follows from the values in their order, and not from where a batch ends. Reading changes nothing: it
returns what is known afterwards, so a refused batch leaves no trace.
"""

from __future__ import annotations

import sys
from collections.abc import Container
from typing import Any, NamedTuple

import numpy as np

from cdtree._base.warn import warn
from cdtree._core.tables.encode import Encoder, as_level, survey_objects
from cdtree._tables.columns import Coded, Column, Objects, RawTable, Typed, as_levels, from_values
from cdtree._tables.inference import category_kind, check_shape, chosen_columns, column_names, sort_levels
from cdtree._tables.reading import Reader, encode_numbers
from cdtree._tables.spelling import Spellings, compose, describe_levels
from cdtree._tables.targets import Labels
from cdtree._tables.text import FEW, check_text, warn_of_spellings
from cdtree._tree.schema import TEMPORAL_KINDS, Feature, Kind, Schema, categorical

BYTES_PER_LEVEL = 150  # in the tuples and dicts that hold it, beside the object itself


class StreamColumns(NamedTuple):
    """The reader's levels are in the order of their first appearance. A column that has had no value is a category
    without any."""

    reader: Reader
    chosen: frozenset[int]  # by `categorical_features`
    max_categories: float
    max_level_bytes: int  # in each column
    full: frozenset[int] = frozenset()  # the columns that have had to turn a category away

    @classmethod
    def start(
        cls, table: RawTable, categorical_features: Any, max_categories: float, max_bytes: int, owner: str
    ) -> StreamColumns:
        """The categories of all columns together may take `max_bytes`."""
        check_shape(table.n_rows, len(table.labels))
        names = column_names(table)
        schema = Schema(tuple(Feature(name, "category") for name in names), table.named)
        chosen = frozenset(chosen_columns(categorical_features, names))
        return cls(Reader(schema, owner), chosen, max_categories, max_bytes // len(names))

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.reader.schema.features

    def read(self, table: RawTable, keep: np.ndarray | None) -> tuple[StreamColumns, list[np.ndarray]]:
        """What is known after the rows that the mask `keep` selects, and their encoded cells."""
        positions = self.reader.positions(table.labels, table.is_ordered)
        if len(positions) < len(table.labels):
            new = [table.labels[j] for j in sorted(set(range(len(table.labels))).difference(positions))]
            raise ValueError(
                f"X has columns that the stream did not start with: {new}. Leave them out, or start again with "
                "them in the first batch, as None where they have no value yet."
            )
        features, cells, full = [], [], set(self.full)
        for j, position in enumerate(positions):
            column = table.column(position)
            feature, encoded = self._read_column(j, column if keep is None else column.take(keep), full)
            features.append(feature)
            cells.append(encoded)
        known = self._replace(full=frozenset(full))
        if tuple(features) == self.features:
            return self if full == self.full else known, cells
        schema = self.reader.schema._replace(features=tuple(features))
        return known._replace(reader=Reader(schema, self.reader.owner)), cells

    def sorted_schema(self) -> tuple[Schema, list[list[int]]]:
        """The schema of a model, and the stream's code for each of its levels, or -1."""
        features, codes = [], []
        for feature in self.features:
            known = feature.codes()
            features.append(categorical(feature.name, feature.kind, sort_levels(feature.levels)))
            codes.append([known.get(level, -1) for level in features[-1].levels])
        return self.reader.schema._replace(features=tuple(features)), codes

    def _read_column(self, j: int, column: Column, full: set[int]) -> tuple[Feature, np.ndarray]:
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
        raw = coded.observed()
        values = as_levels(raw, feature.name)
        codes: dict[Any, float] = dict(feature.codes())
        if new := _new_in_order(codes, values, coded.codes):
            if not feature.levels:
                feature = feature._replace(kind=category_kind([raw[new[0]]]))
            is_plain_text = coded.origin == "text" and j not in self.chosen
            feature = self._add_levels(j, feature, [raw[i] for i in new], codes, is_plain_text, full)
        return feature, coded.encode(values, codes, len(feature.levels))

    def _add_levels(
        self, j: int, feature: Feature, values: list[Any], codes: dict[Any, float], is_plain_text: bool, full: set[int]
    ) -> Feature:
        """Put a code in `codes` for each of these new values, unless there is no room. It may be a known level's."""
        name, levels = feature.name, list(feature.levels)
        accented = {compose(text): code for code, text in enumerate(levels) if type(text) is str and not text.isascii()}
        room = self.max_level_bytes - sum(map(sys.getsizeof, levels)) - BYTES_PER_LEVEL * len(levels)
        for value, level in zip(values, as_levels(values, name), strict=True):
            code = accented.get(compose(level)) if type(level) is str else None
            if code is None and levels and _type_of(level) is not _type_of(levels[0]):
                level, code = self._in_first_type(j, feature._replace(levels=tuple(levels)), value)
            if code is None:
                room -= sys.getsizeof(level) + BYTES_PER_LEVEL
                if j in full or (len(levels) >= 2 and (room < 0 or len(levels) >= self.max_categories)):
                    self._turn_away(j, len(levels), full)
                    continue
                code = len(levels)
                levels.append(level)
                if type(level) is str and not level.isascii():
                    accented[compose(level)] = code
                # At fixed points of the stream: its first level, when its levels stop being few, and each doubling.
                is_due = len(levels) in (1, FEW + 1) or (len(levels) > FEW and len(levels).bit_count() == 1)
                if is_plain_text and is_due and type(levels[0]) is str:
                    check_text(name, levels, len(levels) ** 2)
            codes[as_level(value, name)] = code
        if is_plain_text and len(levels) > len(feature.levels):
            warn_of_spellings(name, levels, len(feature.levels))
        return feature._replace(levels=tuple(levels))

    def _in_first_type(self, j: int, feature: Feature, value: Any) -> tuple[Any, int | None]:
        """The level for a value of another type than the column's first, and its code if it is a known one."""
        name, _, levels = feature
        level = as_level(value, name)
        if _type_of(levels[0]) is bool:  # the other truth value may be still to come
            code = Spellings(Feature(name, "boolean", (False, True))).find(value)
            return bool(code), levels.index(bool(code)) if bool(code) in levels else None
        spellings = Spellings(feature)
        if spellings.matches(level):
            return level, int(spellings.find(value))
        if j not in self.chosen:
            raise ValueError(
                f"Column {name!r} began with {describe_levels(levels)}, and so holds categories, but now has "
                f"{value!r}. If it holds numbers, start again with None in place of the text. If these are all "
                "categories, name the column in categorical_features."
            )
        return level, None

    def _turn_away(self, j: int, n_levels: int, full: set[int]) -> None:
        if j not in full:
            limit = "max_categories" if n_levels >= self.max_categories else "max_bytes"
            warn(
                f"Column {self.features[j].name!r} has more than the {n_levels:,} categories that {limit} allows. "
                f"Those that first appear from now on count as missing. Raise {limit}, unless it identifies rows."
            )
        full.add(j)


class StreamClasses(NamedTuple):
    """All the classes, sorted, and a code for each that a row has had, in the order of their first appearance."""

    classes: np.ndarray | None
    codes: dict[Any, int]

    def is_like(self, other: StreamClasses) -> bool:
        """Whether a later state has nothing that this one lacks."""
        if self.classes is None or other.classes is None:
            return False
        return self.codes == other.codes and (self.classes.dtype, len(self.classes)) == (
            other.classes.dtype,
            len(other.classes),
        )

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
        codes = dict(self.codes)
        for i in _new_in_order(codes, values, positions):
            codes[values[i]] = len(codes)
        encoded = np.array([codes.get(value, -1) for value in values], np.int32)[positions]
        return self.including(labels.classes)._replace(codes=codes), encoded


def _new_in_order(known: Container[Any], values: list[Any], positions: np.ndarray) -> list[int]:
    """Which of the values that `positions` picks are not known, in the order of their first appearance."""
    new = [i for i, value in enumerate(values) if value is not None and value not in known]
    if not new:
        return []
    first = np.full(len(values) + 1, len(positions))  # the last is for the missing ones
    np.minimum.at(first, positions, np.arange(len(positions)))
    in_order = [i for i in sorted(new, key=first.__getitem__) if first[i] < len(positions)]
    return list({values[i]: i for i in in_order}.values())


def _type_of(level: Any) -> type:
    return int if type(level) is float else type(level)


def _kinds(column: Column, name: str) -> list[Kind]:
    """The kinds of a column's values, in the order of their first appearance."""
    sorts: list[Any]
    if isinstance(column, Typed):
        sorts = [column.kind] if len(column.known()) else []
    elif isinstance(column, Objects):
        sorts = list(survey_objects(column.values))
    elif isinstance(column, Coded) and column.origin == "objects":
        sorts = list(survey_objects(from_values(column.observed()).values))
    else:
        sorts = ["text"] if any(as_level(value, name) is not None for value in column.observed()) else []
    kinds: dict[str, Any] = {"integer": "float64", "float64": "float64", "float32": "float32"}
    return [sort if sort in TEMPORAL_KINDS else kinds.get(sort, "category") for sort in sorts]
