"""The Python side of the builder."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cdtree._core.builder import Builder, Job
from cdtree._parameters import NO_LIMIT
from cdtree._tree import Tree

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._core.linked import LinkedTree
    from cdtree._core.sort import SortedColumns
    from cdtree._threads import Threads
    from cdtree._training import Training

MIN_SHARED_CELLS = 1 << 16  # a smaller subtree is not worth a task of its own


class Missing(IntEnum):
    LEARN = 0  # gaps are tried on each side
    SURROGATE = 1  # a column is searched on its known rows, and surrogates direct the others
    FRACTIONAL = 2  # a column is searched on its known rows, and the others take every branch in part


class Choice(IntEnum):
    BY_GAIN = 0
    C45_RATIO = 1
    C45_GAIN = 2


class Midpoint(IntEnum):
    """Where a threshold goes between two values. The three differ only in rounding."""

    TIDY = 0
    CART = 1
    C45 = 2


class Loss(IntEnum):
    """A regression tree's impurity."""

    SQUARED = 0
    POISSON = 1
    ABSOLUTE = 2


class Settings(NamedTuple):
    """How to grow. Impurities and gains are totals over a node's rows and outputs, in the training set's units;
    entropy is in nats. The builder unpacks the fields in this order."""

    entropy: bool = False  # otherwise Gini, or the `loss`
    multiway: bool = False  # a branch per category; goes with Missing.FRACTIONAL
    missing: Missing = Missing.LEARN
    choice: Choice = Choice.BY_GAIN
    midpoint: Midpoint = Midpoint.TIDY
    min_leaf: int = 1  # rows on each side of a binary split
    min_leaf_weight: float = 0.0  # in at least two branches
    min_split: int = 2
    max_depth: int = NO_LIMIT
    min_impurity: float = 0.0  # of a node that is split
    min_gain: float = 0.0
    needs_gain: bool = False  # otherwise an impure node is split even at zero gain
    category_penalty: float = 0.0
    max_surrogates: int = 0
    n_declared_classes: int = 0  # for C4.5
    many_levels: float = math.inf  # C4.5 leaves a column with this many levels out of the mean gain

    # The rest go with Missing.LEARN and Choice.BY_GAIN.
    loss: Loss = Loss.SQUARED
    max_leaves: int = 0  # unless 0, the split that gains most is made first
    max_features: int = NO_LIMIT  # columns drawn at each node; more, until one of them varies there
    random_cuts: bool = False  # each column offers one test, drawn at random
    shuffles: bool = False  # of equal splits, a random column's wins rather than the first's
    seed: int = 0
    directions: NDArray[np.int8] | None = None  # per column: 1 if the prediction must rise with it, -1 if fall


@contextmanager
def progress_bar(show: bool, total: int, unit: str, count: Callable[[], int]) -> Iterator[Callable[[], Any] | None]:
    """Yields a function that brings the bar up to date."""
    if not show:
        yield None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc="Growing", unit=unit) as bar:
        yield lambda: bar.update(min(count(), total) - bar.n)
        bar.update(total - bar.n)


def grow(
    training: Training,
    columns: SortedColumns,
    settings: Settings,
    threads: Threads,
    verbose: bool = False,
    class_factors: NDArray[np.float64] | None = None,
    guests: NDArray[np.intp] | None = None,
) -> Tree:
    """Grow one tree, using `columns` up. `class_factors` multiply the weights in everything but surrogates.

    If `guests` are the only rows that the tree will predict, surrogates that no row needs are not searched for.
    """
    return flatten(
        grow_linked(training, columns, settings, threads, verbose, class_factors, guests), training, settings
    )


def grow_linked(
    training: Training,
    columns: SortedColumns,
    settings: Settings,
    threads: Threads,
    verbose: bool = False,
    class_factors: NDArray[np.float64] | None = None,
    guests: NDArray[np.intp] | None = None,
) -> LinkedTree:
    weights = training.weights
    if class_factors is not None:
        weights = class_factors[training.target] * (1 if weights is None else weights)
    builder = Builder(
        columns, training.target, weights, training.weights, training.n_classes, settings, guests, threads.signal
    )
    n_workers = 1 if settings.max_leaves else threads.count
    idle = [builder.new_worker() for _ in range(n_workers)]
    share_from = columns.n_rows + 1
    if n_workers > 1:
        row_cells = columns.n_lists or min(settings.max_features, training.n_cells // training.n_rows)
        share_from = max(columns.n_rows // (16 * n_workers), MIN_SHARED_CELLS // row_cells)

    jobs: list[Job | None] = [None]

    def grow_subtree(_: int) -> range:
        """Take the newest job, whose rows are likeliest to be in cache, and ask for a call for each job it leaves."""
        worker = idle.pop()
        try:
            left = worker.grow(jobs.pop(), share_from)
        finally:
            idle.append(worker)
        jobs.extend(left)
        return range(len(left))

    with progress_bar(verbose, columns.n_rows, " rows", lambda: builder.n_rows_done) as update:
        threads.run(grow_subtree, range(1), update)
    return builder.finish()


def flatten(linked: LinkedTree, training: Training, settings: Settings) -> Tree:
    tree = Tree(**linked.to_arrays(training.fills))
    if settings.entropy or training.n_outputs > 1:
        tree.impurity[:] /= training.n_outputs * (math.log(2) if settings.entropy else 1)
    return tree
