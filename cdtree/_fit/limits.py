"""The largest input that a fit takes. docs/reference/limits.md gives the reasons."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cdtree._core.sorted.sort import MAX_ROWS
from cdtree._tables.containers import refuse_dask

MAX_COLUMNS = 1 << 25
MAX_OUTPUTS = 1 << 20
MAX_CLASSES = 1 << 24  # of all outputs together
MAX_PROBABILITIES = 1 << 33  # nodes times classes, in one tree
MAX_TREES = 10_000_000


def _require(name: str, count: int, things: str, limit: int) -> None:
    if count > limit:
        raise ValueError(f"{name} has {count:,} {things}; the limit is {limit:,}.")


def _shape(table: Any) -> tuple[int, int]:
    """Rows and columns, where they are known without reading a cell. Any other fault is left to the readers."""
    shape = getattr(table, "shape", None)
    if isinstance(shape, tuple):
        sizes = [size for size in shape if isinstance(size, int | np.integer)]  # a lazy table's are unknown
        return (int(sizes[0]), math.prod(map(int, sizes[1:2]))) if 0 < len(sizes) == len(shape) else (0, 0)
    if isinstance(table, dict):
        return _shape(next(iter(table.values()), None))[0], len(table)
    return (len(table), 1) if isinstance(table, list | tuple | range) else (0, 0)


def check_shapes(X: Any, y: Any) -> None:
    refuse_dask(X, "X")
    refuse_dask(y, "y")
    (n_rows, n_columns), (n_labels, n_outputs) = _shape(X), _shape(y)
    _require("X", n_rows, "rows", MAX_ROWS)
    _require("X", n_columns, "columns", MAX_COLUMNS)
    _require("y", n_labels, "rows", MAX_ROWS)
    _require("y", n_outputs, "outputs", MAX_OUTPUTS)


def check_class_count(n_classes: int) -> None:
    _require("y", n_classes, "classes", MAX_CLASSES)
