"""The Python side of the builder."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from cdtree._base.progress import progress_bar
from cdtree._core.grow.builder import Builder, Job
from cdtree._tree.tree import Tree

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._core.grow.linked import LinkedTree
    from cdtree._core.sorted.sort import SortedColumns
    from cdtree._fit.settings import Settings
    from cdtree._fit.training import Training

MIN_SHARED_CELLS = 1 << 16  # a smaller subtree is not worth a task of its own


def grow(
    training: Training,
    columns: SortedColumns,
    settings: Settings,
    threads: Threads,
    verbose: bool = False,
    class_factors: NDArray[np.float64] | None = None,
    held_out: NDArray[np.intp] | None = None,
) -> Tree:
    """Grow one tree, using `columns` up. `class_factors` multiply the weights in everything but surrogates.

    If `held_out` are the only rows that the tree will predict, surrogates that no row needs are not searched for.
    """
    return flatten(
        grow_linked(training, columns, settings, threads, verbose, class_factors, held_out), training, settings
    )


def grow_linked(
    training: Training,
    columns: SortedColumns,
    settings: Settings,
    threads: Threads,
    verbose: bool = False,
    class_factors: NDArray[np.float64] | None = None,
    held_out: NDArray[np.intp] | None = None,
) -> LinkedTree:
    weights = training.weights
    if class_factors is not None:
        weights = class_factors[training.target] * (1 if weights is None else weights)
    builder = Builder(columns, training, weights, settings, held_out, threads.signal)
    n_workers = 1 if settings.max_leaves else threads.count
    idle = [builder.new_worker() for _ in range(n_workers)]
    share_from = columns.n_rows + 1
    if n_workers > 1:
        row_cells = max(columns.n_lists, min(settings.max_features, training.n_cells // training.n_rows))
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
