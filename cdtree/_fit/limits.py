"""The largest input that a fit takes. docs/reference/limits.md gives the reasons."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._core.sorted.sort import MAX_ROWS

if TYPE_CHECKING:
    from cdtree._fit.settings import Settings
    from cdtree._fit.training import Training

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
    (n_rows, n_columns), (n_labels, n_outputs) = _shape(X), _shape(y)
    _require("X", n_rows, "rows", MAX_ROWS)
    _require("X", n_columns, "columns", MAX_COLUMNS)
    _require("y", n_labels, "rows", MAX_ROWS)
    _require("y", n_outputs, "outputs", MAX_OUTPUTS)


def check_classes(training: Training, settings: Settings) -> None:
    """Each node holds a probability for each class, and a tree that grows until it is pure has a leaf for each."""
    n_classes = training.n_classes
    _require("y", n_classes, "classes", MAX_CLASSES)
    if 2 * n_classes**2 <= MAX_PROBABILITIES or settings.min_gain or settings.needs_gain or settings.choice:
        return
    n_leaves = min(
        n_classes // training.n_outputs,
        training.n_rows // max(settings.min_leaf, settings.min_split // 2),
        training.total_weight / settings.min_leaf_weight if settings.min_leaf_weight else math.inf,
        2 ** min(settings.max_depth, 30),
        settings.max_leaves or math.inf,
    )
    # Nor can it have more leaves than there are different rows.
    n_different = training.encoded.nnz + 1 if training.is_sparse else 1
    for column in [] if training.is_sparse else training.columns():
        n_different *= len(np.unique(column)) if n_different < n_leaves else 1
    n_probabilities = 2 * int(min(n_leaves, n_different)) * n_classes
    if n_probabilities > MAX_PROBABILITIES:
        raise ValueError(
            f"y has {n_classes:,} classes, so the tree would hold about {n_probabilities:,} probabilities; the limit "
            f"is {MAX_PROBABILITIES:,}. If y is a quantity, use a regressor. Otherwise set max_depth."
        )
