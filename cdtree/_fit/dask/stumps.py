"""Counts a node's rows by their value in one column, and has the builder find the best test from those counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._base.threads import Threads
from cdtree._core.counted.repeats import sum_repeats
from cdtree._core.grow.builder import Builder
from cdtree._fit.grow import flatten
from cdtree._fit.sort import sort_columns

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._fit.settings import Settings
    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree

MOST_COPIES = 10_000_000
TIE_TOLERANCE, ROUNDING = 1e-10, 4e-15  # as in splitter.pyx


class Counts(NamedTuple):
    """An item for each set of rows that share a key, which stands for a node, a value and a class."""

    keys: NDArray[Any]
    n_rows: Any  # None if each item is one row
    weights: Any
    means: Any  # of the targets; None for classes
    errors: Any  # squared, about the means

    def merged(self) -> Counts:
        """With one item for each key, in rising order."""
        if self.keys.max(initial=0) < 4 * len(self.keys):
            is_used = np.bincount(self.keys) > 0
            keys, sets = is_used.nonzero()[0], (is_used.cumsum(dtype=np.int32) - 1)[self.keys]
        else:
            keys, sets = np.unique(self.keys, return_inverse=True)
        n_rows, weights, means, errors = sum_repeats(sets.astype(np.int32), len(keys), self.weights, self.means)
        if self.n_rows is not None:
            n_rows = np.bincount(sets, self.n_rows).astype(np.int32)
        if errors is not None and self.errors is not None:
            errors = errors + np.bincount(sets, self.errors)
        return Counts(keys, n_rows, weights, means, errors)

    def take(self, items: Any) -> Counts:
        return Counts._make(None if field is None else field[items] for field in self)


def add_up(each: list[Counts]) -> Counts:
    return Counts._make(None if x[0] is None else np.concatenate(x) for x in zip(*each, strict=True)).merged()


class Stump(NamedTuple):
    tree: Tree  # of one test at most
    gain: float  # -inf without a test


def grow_stump(head: Training, column: int, values: NDArray[np.float64], counts: Counts, settings: Settings) -> Stump:
    """`counts` are one node's. Their keys number the column's `values`, and within each the classes."""
    settings = settings._replace(max_depth=1, max_leaves=0, max_features=1)
    if settings.min_leaf > 1 and head.weights is None:
        settings = settings._replace(min_leaf=1, min_leaf_weight=max(settings.min_leaf_weight, settings.min_leaf))
    elif settings.min_leaf > 1:
        counts = _with_copies(counts, settings.min_leaf)
    codes, labels = np.divmod(counts.keys, head.n_classes or 1)
    training = head._replace(
        schema=head.schema._replace(features=(head.schema.features[column],)),
        encoded=[values[codes]],
        target=labels.astype(np.int32) if head.n_classes else counts.means,
        weights=counts.weights,
        merged_rows=counts.n_rows,
        merged_errors=counts.errors,
    )
    with Threads(1, 0) as threads:
        columns = sort_columns(training, threads, settings)
        builder = Builder(columns, training, training.weights, settings, None, threads.signal)
        worker = builder.new_worker()
        worker.grow(None, training.n_rows + 1)
    tree = flatten(builder.finish(), training, settings)
    tree.feature[:] = column
    return Stump(tree, worker.last_gain if len(tree.feature) else -np.inf)


def _with_copies(counts: Counts, min_leaf: int) -> Counts:
    """The builder counts items towards `min_leaf`. So each is divided into as many as it has rows, up to that."""
    n_copies = np.minimum(counts.n_rows, min_leaf)
    if n_copies.sum() > MOST_COPIES:
        raise ValueError(
            f"min_samples_leaf of {min_leaf:,} rows is too large for a Dask table with weights. Lower it or max_bins, "
            "or use min_weight_fraction_leaf."
        )
    copies, firsts = counts.take(np.arange(len(n_copies)).repeat(n_copies)), n_copies.cumsum() - n_copies
    shares = np.ldexp(0.5, np.frexp(counts.weights / n_copies)[1])  # powers of two, so that sums stay exact
    for field, whole, share in zip(copies[1:], counts[1:], (1, shares, None, 0), strict=True):
        if field is not None and share is not None:
            field[:] = np.broadcast_to(share, len(whole)).repeat(n_copies)
            field[firsts] = whole - share * (n_copies - 1)
    return copies


def best_stump(stumps: list[Stump], head: Training, settings: Settings) -> Stump:
    """Of one for each column, the first that is as good as any, with the splitter's tolerance."""
    root = stumps[0].tree
    impurity = root.impurity[0] * (np.log(2) if settings.entropy else 1)
    tolerance = root.weight[0] * max(TIE_TOLERANCE * impurity, ROUNDING if head.n_classes else 0)
    best = max(stump.gain for stump in stumps)
    return next(stump for stump in stumps if stump.gain >= best - tolerance)
