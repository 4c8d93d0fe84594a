"""Reads a Dask table as `read_training_set` would read the whole of it, without moving a row.

Each partition reports *witnesses* of each column: its distinct values or, for numbers and times, the few that decide
its kind. The ordinary readers then find the schema and the classes from those.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import dask.array
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat
from distributed import Client, futures_of, get_client

from cdtree._fit.dask.partitions import DaskPartitions, Piece, call_each
from cdtree._fit.training import Training, rescale
from cdtree._tables.containers import is_dask, is_sparse
from cdtree._tables.inference import check_shape, chosen_columns, read_training
from cdtree._tables.reading import Reader
from cdtree._tables.targets import label_positions, read_labels, read_numbers, read_weights

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.training import ClassFactors

    Floats = NDArray[np.float64]

MOST_LEVELS = 1_000_000  # of a column in one partition


class Recipe(NamedTuple):
    """How a partition becomes a `Training`."""

    head: Training
    factors: Floats | None = None  # of each class's weights
    least_weight: float = 0.0

    def targets_and_weights(self, y: Any, given: Any) -> tuple[NDArray[Any], Floats | None, Floats | None]:
        """Of all its rows. The weights are with the classes' factors, and then without."""
        classes, own = self.head.classes, read_weights(given, len(y), may_be_zero=True)
        if not len(y):
            target: NDArray[Any] = np.empty(0, np.float64 if classes is None else np.int32)
        else:
            target = read_numbers(y) if classes is None else label_positions(classes, y)
        if self.factors is None:
            return target, own, None
        own = np.ones(len(target)) if own is None else own
        return target, self.factors[target] * own, own

    def __call__(self, X: Any, y: Any, given: Any) -> Training:
        head, (target, weights, own) = self.head, self.targets_and_weights(y, given)
        keep = slice(None) if weights is None or weights.all() else weights > 0
        encoded = [] if X is None else Reader(head.schema, "fit").read(X[keep])
        target = target[keep]
        if head.classes is None:
            target = target / head.target_unit
        elif head.present is not None:
            target = (np.cumsum(head.present) - 1).astype(np.int32)[target]
        if weights is not None:
            weights = np.maximum(weights[keep], self.least_weight) / head.weight_unit
        return head._replace(
            encoded=encoded,
            target=target,
            weights=None if head.weights is None else weights,
            own_weights=None if own is None else own[keep],
        )


def read_partitions(
    X: Any, y: Any, sample_weight: Any, is_classifier: bool, categorical_features: Any, class_factors: ClassFactors
) -> DaskPartitions:
    try:
        client = get_client()
    except ValueError:
        raise ValueError("To fit a Dask table, first create a dask.distributed.Client.") from None
    with dask.config.set({"optimization.tune.active": False}):  # or one column's Parquet partitions would be merged
        pieces, is_frame = _pieces(client, X, y, sample_weight), not isinstance(X, dask.array.Array)
    recipe = Recipe(Training(None, [], np.empty(0), None))  # type: ignore[arg-type]
    if is_classifier:
        found = concat(call_each(client, _distinct_labels, pieces))
        check_shape(len(found), X.shape[1])
        labels = read_labels(found if not isinstance(y, dask.array.Array) else found.to_numpy(y.dtype))
        head = recipe.head._replace(target=labels.codes[:0], classes=labels.classes, n_classes=labels.n_classes)
        counts = np.sum([report.counts for report in call_each(client, _survey_targets, pieces, Recipe(head))], axis=0)
        recipe = Recipe(head, class_factors(labels._replace(counts=counts)))
        n_declared = labels.n_declared * (labels.n_declared > labels.n_classes)

    reports = call_each(client, _survey_targets, pieces, recipe)
    n_rows, counts = sum(report.n_rows for report in reports), np.sum([report.counts for report in reports], axis=0)
    check_shape(n_rows, X.shape[1])
    if not counts.any():
        raise ValueError("Every row's weight is zero, so there is nothing to fit. See sample_weight and class_weight.")
    targets_seen, weights_seen = (np.concatenate([report[k] for report in reports]) for k in (2, 3))
    head = recipe.head._replace(own_weights=None if recipe.factors is None else np.empty(0))
    if len(weights_seen) and (weights_seen != 1).any():
        head = head._replace(weights=np.empty(0), weight_unit=rescale(weights_seen)[1])
    if not is_classifier:
        head = head._replace(target_unit=rescale(targets_seen)[1])
    else:
        present, n_classes = counts > 0 if counts.sum() < n_rows else None, int(np.count_nonzero(counts))
        head = head._replace(present=present, n_classes=n_classes, n_declared_classes=n_declared or n_classes)

    names = list(map(str, X.columns)) if is_frame else [f"x{j}" for j in range(X.shape[1])]
    chosen = chosen_columns(categorical_features, names)
    by_partition = call_each(client, _witnesses, pieces, recipe, chosen, reads_cells=True)
    columns = [_joined(list(parts)) for parts in zip(*by_partition, strict=True)]
    length = max(*map(len, columns), min(int(counts.sum()), 100))
    frame = pd.concat([x.iloc[np.arange(length) % len(x)].reset_index(drop=True) for x in columns], axis=1)
    table = frame.set_axis(X.columns, axis=1) if is_frame else frame.to_numpy(X.dtype)
    head = head._replace(schema=read_training(table, categorical_features, ordered=True)[0])
    recipe = Recipe(head, recipe.factors, weights_seen.max(initial=0) * 1e-100)
    return DaskPartitions(client, pieces, recipe, head)


def _joined(parts: list[pd.Series]) -> pd.Series:
    """`astype("category")` sorts each partition's own categories. On the whole column, it would sort them all."""
    whole = concat(parts, ignore_index=True)
    are_sorted = all(part.dtype == "category" and part.cat.categories.is_monotonic_increasing for part in parts)
    if are_sorted and whole.dtype == "category" and not whole.cat.ordered:
        return whole.cat.reorder_categories(whole.cat.categories.sort_values())
    return whole


def _pieces(client: Client, X: Any, y: Any, sample_weight: Any) -> list[Piece]:
    if getattr(X, "ndim", None) != 2:
        raise ValueError("X should be two-dimensional: a Dask DataFrame or array.")
    if isinstance(X, dask.array.Array):
        if is_sparse(X._meta):
            raise TypeError("A Dask array of sparse blocks is not supported.")
        X = X if X.numblocks[1] == 1 else X.rechunk({1: -1})
    blocks = [np.ravel(X.to_delayed()).tolist() if isinstance(X, dask.array.Array) else X.to_delayed()]
    for name, given in ("y", y), ("sample_weight", sample_weight):
        if given is None and name != "y":
            blocks.append([None] * len(blocks[0]))
        elif not is_dask(given) or given.ndim != 1:
            raise ValueError(
                f"With a Dask X, {name} must be a Dask Series or one-dimensional array, partitioned like X."
            )
        else:
            blocks.append(list(given.to_delayed()))
            if len(blocks[-1]) != len(blocks[0]):
                raise ValueError(f"X has {len(blocks[0])} partitions, but {name} has {len(blocks[-1])}.")
    return list(map(Piece, *blocks, _homes(client, X, len(blocks[0]))))


def _homes(client: Client, X: Any, n_partitions: int) -> list[tuple[str, ...]]:
    """The key of a persisted partition is a name and then its number."""
    stored = [future for future in futures_of(X) if isinstance(future.key, tuple)]
    if len(stored) != n_partitions:
        return [()] * n_partitions
    homes = client.who_has(stored)
    return [tuple(homes.get(key, ())) for key in sorted((future.key for future in stored), key=lambda key: key[1:])]


def _distinct_labels(y: Any, weights: Any) -> pd.Series:
    distinct = pd.Series(y).drop_duplicates().reset_index(drop=True)
    if len(distinct) > MOST_LEVELS or distinct.isna().any():
        read_labels(y)  # says what is wrong
    return distinct


class _Report(NamedTuple):
    n_rows: int
    counts: NDArray[Any]  # of the rows that have weight, by class
    targets: NDArray[Any]  # the extremes of those rows'
    weights: NDArray[Any]  # likewise


def _survey_targets(y: Any, given: Any, recipe: Recipe) -> _Report:
    target, weights, _ = recipe.targets_and_weights(y, given)
    target, weights = (target, target[:0]) if weights is None else (target[weights > 0], weights[weights > 0])
    n_classes = recipe.head.n_classes
    counts = np.bincount(target, minlength=n_classes) if n_classes else np.array([len(target)])
    return _Report(len(y), counts, *(np.array([x.min(), x.max()] if len(x) else []) for x in (target, weights)))


def _witnesses(X: Any, y: Any, given: Any, recipe: Recipe, chosen: set[int]) -> list[pd.Series]:
    for name, other in ("y", y), ("sample_weight", given):
        if other is not None and len(other) != len(X):
            raise ValueError(f"A partition of X has {len(X)} rows, but that of {name} has {len(other)}.")
        are_labelled = isinstance(X, pd.DataFrame) and isinstance(other, pd.Series)
        if are_labelled and not X.index.equals(other.index) and X.index.sort_values().equals(other.index.sort_values()):
            raise ValueError(f"X and {name} have their rows in different orders. Persist the table before dividing it.")
    weights = recipe.targets_and_weights(y, given)[1]
    frame = pd.DataFrame(X if weights is None or weights.all() else X[weights > 0], copy=False)
    return [_witnesses_of(frame.iloc[:, j].reset_index(drop=True), j in chosen) for j in range(frame.shape[1])]


def _witnesses_of(column: pd.Series, is_chosen: bool) -> pd.Series:
    if is_chosen or column.dtype.kind not in "fiumM" or not len(column):
        distinct = column.drop_duplicates()
        if len(distinct) > MOST_LEVELS:
            raise ValueError(f"Column {column.name!r} has over {MOST_LEVELS:,} different values that are not numbers.")
        return distinct.reset_index(drop=True)
    is_missing = column.isna().to_numpy()
    rows = [is_missing.argmax(), is_missing.argmin()]
    if column.dtype.kind == "f":
        rows += _first_fraction(column.iloc[:64]) or _first_fraction(column)
    if not is_missing.all():
        values = column.array if is_missing.any() or not isinstance(column.dtype, np.dtype) else column.to_numpy()
        rows += [values.argmin(), values.argmax()]
    return column.iloc[rows].reset_index(drop=True)


def _first_fraction(column: pd.Series) -> list[int]:
    """The position of the first value that is not a whole number, if there is one."""
    values = column.to_numpy(np.float64, na_value=np.nan)
    return np.flatnonzero(np.floor(values) < values)[:1].tolist()
