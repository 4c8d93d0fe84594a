"""A training set in the form that the builder reads."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._core.base.table import Table
from cdtree._fit.limits import check_shapes
from cdtree._tables.containers import is_frame, is_sparse
from cdtree._tables.inference import check_shape, read_sparse_training, read_training
from cdtree._tables.targets import Labels, read_groups, read_outputs, read_weights

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._tree.schema import Schema
    from cdtree._tree.tree import Tree

    ClassFactors = Callable[[Labels], NDArray[np.float64] | None]


class Training(NamedTuple):
    """Rows of weight 0 are left out, and so are classes that then have no row."""

    schema: Schema
    encoded: Any  # `Encoded`, or a CSC matrix from `read_sparse_training`
    # int32 positions in `classes[present]`, or float64 in `target_unit`s. Several outputs have a column each; their
    # classes are then a list of arrays, and positions, `present` and `n_classes` run through all of them.
    target: NDArray[Any]
    weights: NDArray[np.float64] | None  # in `weight_unit`s; None if all are 1
    classes: Any = None  # None for regression
    present: NDArray[np.bool_] | None = None
    n_classes: int = 0  # that are present; 0 for regression
    target_unit: float = 1.0
    weight_unit: float = 1.0
    n_declared_classes: int = 0  # by y's dtype
    kept: NDArray[np.bool_] | None = None  # which of the user's rows these are, if not all
    fills: NDArray[np.float64] | None = None  # per column, the value that has replaced its missing values
    own_weights: NDArray[np.float64] | None = None  # under class weights: the weights without them, in user units
    groups: NDArray[np.intp] | None = None  # of each row, numbered from 0 in the order of their first rows
    level_means: Mapping[int, NDArray[np.float64]] = {}  # of each ranked column, by code
    # If each row stands for a set of identical ones: their number, and their targets' squared error about their mean.
    merged_rows: NDArray[np.int32] | None = None
    merged_errors: NDArray[np.float64] | None = None
    # If this is a partition of a table: the rows before it, in all and in each class.
    first_row: int = 0
    first_in_class: NDArray[np.intp] | None = None
    filled_columns: tuple[int, ...] | None = None  # with `fills`: those that had missing values

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def n_outputs(self) -> int:
        return 1 if self.target.ndim == 1 else self.target.shape[1]

    @property
    def is_sparse(self) -> bool:
        return is_sparse(self.encoded)

    @property
    def n_cells(self) -> int:
        """A measure of the work. A sparse table's trees are deep, so each stored cell counts for several."""
        n_cells = self.n_rows * len(self.schema.features)
        return min(n_cells, 8 * (self.encoded.nnz + self.n_rows)) if self.is_sparse else n_cells

    @property
    def work(self) -> int:
        """`n_cells`, or more if searching one node's categories may take long."""
        if self.n_classes < 20:
            return self.n_cells
        return max(self.n_cells, max(len(f.levels) for f in self.schema.features) * self.n_classes**2 // 50)

    @property
    def total_weight(self) -> float:
        return float(self.n_rows if self.weights is None else self.weights.sum())

    def columns(self) -> list[NDArray[Any]]:
        return list(self.encoded.T) if isinstance(self.encoded, np.ndarray) else self.encoded

    def most_missing(self) -> int:
        """The most missing values in any column."""
        parts = self.encoded if isinstance(self.encoded, list) else [self.encoded]
        return max((int(np.isnan(part).sum(axis=0).max()) for part in parts if np.isnan(part.max())), default=0)

    def columns_with_missing(self) -> tuple[int, ...]:
        cells = self.encoded
        if isinstance(cells, list):
            return Table(cells).columns_with_missing()
        if self.is_sparse:
            return tuple(np.unique(cells.indptr.searchsorted(np.isnan(cells.data).nonzero()[0], "right") - 1).tolist())
        return tuple(np.isnan(cells.max(axis=0)).nonzero()[0].tolist()) if math.isnan(cells.max()) else ()

    def with_columns(self, changed: dict[int, NDArray[Any]]) -> Training:
        if not changed:
            return self
        return self._replace(encoded=[changed.get(j, column) for j, column in enumerate(self.columns())])

    def take(self, rows: NDArray[np.intp]) -> Training:
        """These rows, in this order."""
        cells = self.encoded
        others = {name: getattr(self, name) for name in ("target", "weights", "own_weights", "groups")}
        return self._replace(
            encoded=[column[rows] for column in cells] if isinstance(cells, list) else cells[rows],
            kept=None,
            **{name: values[rows] for name, values in others.items() if values is not None},
        )

    def with_groups(self, groups: Any) -> Training:
        if groups is None:
            return self
        codes = read_groups(groups, self.n_rows if self.kept is None else len(self.kept))
        _, firsts, codes = np.unique(codes if self.kept is None else codes[self.kept], True, True)
        return self._replace(groups=firsts.argsort().argsort()[codes])

    def with_case_counts(self) -> Training:
        """Weights as numbers of cases: as the user gave them or, if their mean is below 1, scaled up to that."""
        if self.weights is None:
            return self
        mean = float(self.weights.mean())
        if mean * self.weight_unit >= 1:
            if self.weight_unit != 1:
                raise ValueError("sample_weight counts cases here, and a weight of 1e18 or more is too large.")
            return self
        return self._replace(weights=self.weights / mean, weight_unit=1.0)

    def in_user_units(self, tree: Tree) -> Tree:
        if self.weight_unit != 1:
            observed = None if tree.observed is None else tree.observed * self.weight_unit
            tree = tree._replace(weight=tree.weight * self.weight_unit, observed=observed)
        if self.target_unit != 1:
            with np.errstate(over="ignore"):
                impurity = tree.impurity * self.target_unit * self.target_unit
            tree = tree._replace(value=tree.value * self.target_unit, impurity=impurity)
        if self.present is not None and self.n_classes < len(self.present):
            observed = None if tree.observed is None else self.with_all_classes(tree.observed)
            tree = tree._replace(value=self.with_all_classes(tree.value), observed=observed)
        return tree

    def with_all_classes(self, by_class: NDArray[np.float64]) -> NDArray[np.float64]:
        """Adds zeros for the classes that have no row."""
        if self.present is None:
            return by_class
        widened = np.zeros((len(by_class), len(self.present)))
        widened[:, self.present] = by_class
        return widened

    def count_classes(self, groups: NDArray[np.intp] | int = 0, n_groups: int = 1) -> NDArray[np.float64]:
        """The weight of each group of rows in each class, as the user gave it."""
        weights = self.own_weights
        if weights is None and self.weights is not None:
            weights = self.weights * self.weight_unit
        size, outputs = n_groups * self.n_classes, self.target.reshape(self.n_rows, -1).T
        counts: Any
        if weights is None and size == 2 and self.n_outputs == 1 and self.n_classes == 2:  # ten times as quick
            counts = [self.n_rows - (n_second := np.count_nonzero(self.target)), n_second]
        else:
            counts = sum(np.bincount(groups * self.n_classes + labels, weights, size) for labels in outputs)
        return self.with_all_classes(np.asarray(counts, np.float64).reshape(n_groups, -1))


def read_training_set(
    X: Any,
    y: Any,
    sample_weight: Any,
    *,
    is_classifier: bool,
    categorical_features: Any,
    class_factors: ClassFactors | None = None,
    declared_levels: bool = False,
    ordered: bool = False,
    takes_sparse: bool = False,
    takes_outputs: bool = False,
) -> Training:
    """`class_factors` gives a multiplier for each class's weights, from the rows that have any weight."""
    check_shapes(X, y)
    if is_frame(X) and getattr(X, "shape", ())[1:] == (0,):  # its cause is often what is wrong with y too
        check_shape(len(X), 0)
    labels, target = read_outputs(y, is_classifier, takes_outputs)
    weights = read_weights(sample_weight, len(target))
    own_weights = None
    if labels and class_factors:
        factors = class_factors(labels if weights is None else labels._replace(codes=target[weights > 0]))
        if factors is not None:
            own_weights = np.ones(len(target)) if weights is None else weights
            weights = row_factors(factors, target) * own_weights
            if len(weights) and not 0 < weights.sum() < np.inf:
                raise ValueError("class_weight leaves no row with a positive, finite weight.")

    keep = None if weights is None or weights.all() else weights > 0
    if takes_sparse and is_sparse(X):
        schema, encoded = read_sparse_training(X, categorical_features, keep)
    else:
        schema, encoded = read_training(
            X, categorical_features, keep=keep, declared_levels=declared_levels, ordered=ordered
        )
    if keep is not None and weights is not None:
        target, weights, own_weights = target[keep], weights[keep], None if own_weights is None else own_weights[keep]
    n_rows = len(encoded[0]) if isinstance(encoded, list) else encoded.shape[0]
    if n_rows != len(target):
        raise ValueError(f"X has {n_rows} rows, but y has {len(target)}: inconsistent numbers of samples.")

    weight_unit = 1.0
    if weights is not None:
        if weights.min() < weights.max() * 1e-100:
            # Such a weight is already lost in every sum with the largest, but it must not underflow to 0.
            weights = np.maximum(weights, weights.max() * 1e-100)
        weights, weight_unit = (None, 1.0) if (weights == 1).all() else rescale(weights)
    if not labels:
        target, target_unit = rescale(target)
        return Training(schema, encoded, target, weights, target_unit=target_unit, weight_unit=weight_unit, kept=keep)

    present, n_classes = None, labels.n_classes
    if keep is not None:
        present = np.bincount(target.ravel(), minlength=n_classes) > 0
        target, n_classes = (np.cumsum(present) - 1).astype(np.int32)[target], int(present.sum())
    n_declared = labels.n_declared if labels.n_declared > labels.n_classes else n_classes
    return Training(
        schema, encoded, target, weights, labels.classes, present, n_classes, 1.0, weight_unit, n_declared, keep
    )._replace(own_weights=own_weights)


def row_factors(factors: NDArray[np.float64], target: NDArray[np.int32]) -> NDArray[np.float64]:
    """Each row's multiplier, from each class's: the product over its outputs."""
    return factors[target] if target.ndim == 1 else factors[target].prod(axis=1)


def rescale(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """Divide by a power of two, which is exact, if products of these values could overflow or vanish."""
    exponent = math.frexp(max(values.max(), -values.min()))[1]
    if abs(exponent) < 60:
        return np.require(values, requirements=["C", "A"]), 1.0
    return np.ldexp(values, 1 - exponent), math.ldexp(1, exponent - 1)


def fill_missing(training: Training) -> Training:
    """Replace each missing value with its column's commonest category or its median, both by weight."""
    training = training._replace(filled_columns=training.columns_with_missing())
    if training.is_sparse:
        return _fill_sparse_missing(training)
    columns, fills = [], []
    for feature, column in zip(training.schema.features, training.columns(), strict=True):
        is_missing = np.isnan(column)
        n_missing = np.count_nonzero(is_missing)
        known, weights = column, training.weights
        if n_missing:
            known, weights = column[~is_missing], None if weights is None else weights[~is_missing]
        if not len(known):
            fill = np.nan
        elif feature.is_categorical:
            fill = float(np.bincount(known.astype(np.intp), weights).argmax())
        else:
            fill = _median(known, weights)
        if feature.kind == "float32":
            fill = float(np.float32(fill))
        fills.append(fill)
        columns.append(np.where(is_missing, np.float64(fill), column) if n_missing else column)
    return training._replace(encoded=columns, fills=np.array(fills, np.float64))


def _fill_sparse_missing(training: Training) -> Training:
    """Columns are made dense one at a time, and only if they have missing values, or their zeros may not hold the
    median."""
    matrix = training.encoded.copy()
    fills = np.zeros(matrix.shape[1])
    weights = np.ones(training.n_rows) if training.weights is None else training.weights
    for j in np.flatnonzero(~(weights @ (matrix != 0) < 0.49 * weights.sum()) | np.isnan(weights @ matrix)):
        schema = training.schema._replace(features=training.schema.features[j : j + 1])
        column = fill_missing(training._replace(schema=schema, encoded=[matrix[:, [j]].toarray().ravel()]))
        stored = slice(*matrix.indptr[j : j + 2])
        matrix.data[stored], fills[j : j + 1] = column.encoded[0][matrix.indices[stored]], column.fills
    matrix.eliminate_zeros()
    return training._replace(encoded=matrix, fills=fills)


def _median(values: NDArray[Any], weights: NDArray[np.float64] | None) -> float:
    """The median that repeating each value by its weight would give."""
    if weights is None:
        middle = len(values) // 2
        values = values.copy()
        values.partition(middle)
        high = float(values[middle])
        low = high if len(values) % 2 else float(values[:middle].max())
    else:
        order = values.argsort()
        # Each end sums its own weights, so that rounding favours neither.
        low, high = (float(values[rows[_halfway(weights[rows])]]) for rows in (order, order[::-1]))
    return low / 2 + high / 2 if math.isfinite(high - low) and low != high else low


def _halfway(weights: NDArray[np.float64]) -> int:
    totals = weights.cumsum()
    return int((totals / totals[-1]).searchsorted(0.5))
