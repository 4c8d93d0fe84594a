"""Reads a model file. Nothing in it is trusted, and nothing in it is run."""

from __future__ import annotations

import functools
import json
import os
import stat
import zlib
from typing import TYPE_CHECKING, Any, cast, get_args

import numpy as np

from cdtree._file import CHECKSUM, DICTIONARIES, MAGIC, PREAMBLE, VERSION, Layout, padding
from cdtree._file.sharing import when_free
from cdtree._file.unpacking import packed_trees, plain_trees
from cdtree._tree.check import DamagedError, check_model, checked_trees, require
from cdtree._tree.data import ModelData, PackedTrees
from cdtree._tree.output_rule import MEAN, OutputRule
from cdtree._tree.schema import CATEGORICAL_KINDS, Feature, Kind, Schema

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The dtypes of `classes_`, and the types that JSON may hold for each.
CLASS_TYPES: dict[str, tuple[type, ...]] = {
    "object": (str, int),
    "str": (str,),
    "bytes": (str,),
    "bool": (bool,),
    **{f"{sign}int{bits}": (int,) for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": (float,) for bits in (16, 32, 64)},
}
KINDS = get_args(Kind)
LONGEST_FIXED_TEXT = 256  # NumPy pads each label to the longest, so longer ones are kept as objects


def read_file(path: str | os.PathLike[str]) -> ModelData:
    name = repr(os.fspath(path))
    return from_bytes(when_free(lambda: _read_bytes(path, name)), name)


def _read_bytes(path: str | os.PathLike[str], name: str) -> bytes:
    with open(path, "rb") as file:  # noqa: PTH123 (importing pathlib would slow a service's start)
        start, about = file.read(PREAMBLE.size), os.fstat(file.fileno())
        if stat.S_ISREG(about.st_mode):
            _check_preamble(start, about.st_size, name)
            file.seek(0)
            return file.read(about.st_size)
        return start + file.read() if start.startswith(MAGIC) else start  # a pipe has no size


def from_bytes(data: bytes, name: str = "The data") -> ModelData:
    version, header_size = _check_preamble(data[: PREAMBLE.size], len(data), name)
    try:
        body = memoryview(data)[: -CHECKSUM.size]
        require(CHECKSUM.pack(zlib.crc32(body)) == data[-CHECKSUM.size :], "its checksum does not match")
        require(not padding(header_size) and PREAMBLE.size + header_size <= len(body), "its header has a wrong size")
        try:
            header = json.loads(data[PREAMBLE.size : PREAMBLE.size + header_size].decode("ascii"))
        except (ValueError, RecursionError):
            raise DamagedError("its header is not JSON") from None
        return _read_model(version, header, body[PREAMBLE.size + header_size :])
    except DamagedError as error:
        raise ValueError(f"{name} is a damaged cdtree model: {error}.") from None


def _check_preamble(start: bytes, n_bytes: int, name: str) -> tuple[int, int]:
    if not start.startswith(MAGIC):
        raise ValueError(f"{name} is not a cdtree model.")
    if len(start) < PREAMBLE.size:
        raise ValueError(f"{name} is a damaged cdtree model: it is cut short.")
    _, version, header_size, size = PREAMBLE.unpack(start)
    if version > VERSION:
        raise ValueError(f"{name} has format version {version}, and this cdtree reads up to {VERSION}. Upgrade cdtree.")
    if version < 1 or size != n_bytes or size < PREAMBLE.size + CHECKSUM.size:
        problem = "it is cut short" if size > n_bytes else "its first bytes do not describe it"
        raise ValueError(f"{name} is a damaged cdtree model: {problem}.")
    return version, header_size


def _field(record: Any, key: str, *types: type) -> Any:
    if type(record) is dict and key in record and type(record[key]) in types:
        return record[key]
    raise DamagedError(f"its header has no valid {key!r}")


def _items(record: Any, key: str, *types: type) -> list[Any]:
    items: list[Any] = _field(record, key, list)
    for item in items:
        if type(item) not in types or item != item:
            raise DamagedError(f"its header has no valid {key!r}")
    return items


def _read_model(version: int, header: Any, arrays: memoryview) -> ModelData:
    features = tuple(_read_feature(record) for record in _items(header, "features", dict))
    require(len({feature.name for feature in features}) == len(features) > 0, "its columns' names are not distinct")
    n_outputs = 1 if version == 1 else _field(header, "outputs", int)
    require(n_outputs > (version == 2), "its number of outputs is out of range")
    classes = []
    if _field(header, "classes", dict if version == 1 else list, type(None)) is not None:
        classes = list(map(_read_classes, [header["classes"]] if version == 1 else header["classes"]))
        require(len(classes) == n_outputs, "its classes do not match its outputs")
    n_classes = list(map(len, classes))
    n_predicted = sum(n_classes) or n_outputs
    rule = _read_rule(_field(header, "rule", dict)) if version >= 3 else MEAN

    costs = None
    if _field(header, "costs", list, type(None)) is not None:
        rows = _items(header, "costs", list)
        is_square = len(rows) == n_predicted and all(
            len(row) == len(rows) and set(map(type, row)) == {float} for row in rows
        )
        require(len(classes) == 1 and is_square, "its costs do not match its classes")
        costs = np.array(rows)

    class_counts = tuple(_items(header, "class_counts", float)) if "class_counts" in header else None
    require(class_counts is None or [len(class_counts)] == n_classes, "its class counts do not match its classes")
    layout = _read_layout(version, header, n_predicted)
    require(classes or not layout.has_observed, "a regression tree has class counts")

    unpack = functools.partial(packed_trees if version >= 3 else plain_trees, layout, arrays)
    is_forest = version >= 3 and rule.combine == "mean" and len(layout.trees) > 1
    trees = PackedTrees(len(layout.trees), layout.width, unpack) if is_forest else list(unpack())
    schema = Schema(features, _field(header, "named", bool))
    had_missing = tuple(_items(header, "had_missing", int)) if "had_missing" in header else None
    require(all(0 <= j < len(features) for j in had_missing or ()), "it names a column that it lacks")
    owner = _field(header, "estimator", str)
    model = ModelData(schema, trees, classes or None, costs, owner, class_counts, rule, had_missing)
    if is_forest:
        model.prepare(checked_trees(model, unpack()))
    else:
        check_model(model)
    require(model.n_outputs == n_outputs, "its output rule does not match its outputs")
    return model


def _read_rule(record: Any) -> OutputRule:
    return OutputRule(
        _field(record, "combine", str), tuple(_items(record, "offset", float)), _field(record, "link", str)
    )


def _read_layout(version: int, header: Any, n_predicted: int) -> Layout:
    trees = [
        (_field(record, "nodes", int), _field(record, "tests", int), _field(record, "levels", int))
        for record in _items(header, "trees", dict)
    ]
    require(trees, "it has no tree")
    require(all(sizes[0] > 0 <= min(sizes) and max(sizes) < 2**31 - 1 for sizes in trees), "a tree has a wrong size")
    if version < 3:
        return Layout(trees, n_predicted, False, [])
    width, dictionaries = _field(header, "width", int), _items(header, "dictionaries", int)
    require(width >= 1, "its output rule does not match its trees")
    require(len(dictionaries) == len(DICTIONARIES) and min(dictionaries) >= 0, "a dictionary has a wrong size")
    return Layout(trees, width, _field(header, "observed", bool), dictionaries)


def _read_feature(record: Any) -> Feature:
    name, kind, levels = record.get("name"), record.get("kind"), record.get("levels")
    if type(name) is not str or type(kind) is not str or type(levels) is not list:
        raise DamagedError("its header has a column with no valid 'name', 'kind' or 'levels'")
    if kind not in KINDS:
        raise DamagedError("a column is of an unknown kind")
    if kind == "boolean":
        is_valid = levels == [False, True]
    else:
        is_valid = not levels or (
            kind in CATEGORICAL_KINDS and len(set(_items(record, "levels", str, int, float, bool))) == len(levels)
        )
    if not is_valid:
        raise DamagedError("a column's categories are not valid")
    return Feature(name, cast(Kind, kind), tuple(levels))


def _read_classes(record: Any) -> NDArray[Any]:
    dtype = _field(record, "type", str)
    require(dtype in CLASS_TYPES, "its classes are of an unknown type")
    values = _items(record, "values", *CLASS_TYPES[dtype])
    try:
        if dtype == "bytes":
            values = [value.encode("latin-1") for value in values]
        if dtype in ("str", "bytes") and max(map(len, values)) > LONGEST_FIXED_TEXT:
            dtype = "object"
        with np.errstate(over="raise"):
            classes = np.array(values, dtype)
    except (ValueError, ArithmeticError):
        raise DamagedError("its classes do not fit their type") from None
    require(len(set(classes.tolist())) == len(values) > 0, "its classes are not distinct")
    return classes
