"""Sort once, then grow: the Python side of the builder."""

from __future__ import annotations

import math
import threading
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cdtree._core.builder import Builder, Job
from cdtree._core.sort import SortedColumns
from cdtree._core.table import Table
from cdtree._tree import Tree

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._threads import Threads
    from cdtree._training import Training

LOAD_CELLS = 1 << 21  # in one task: a few milliseconds
MIN_SHARED_CELLS = 1 << 16  # a smaller subtree is not worth a task of its own
NO_LIMIT = 1 << 30


class Settings(NamedTuple):
    """How to grow. Gains are totals over a node's rows, in the units of the training set, and entropy is in nats."""

    entropy: bool = False
    min_leaf: int = 1
    min_leaf_weight: float = 0.0
    min_split: int = 2
    max_depth: int = NO_LIMIT
    min_gain: float = 0.0


def sort_columns(training: Training, threads: Threads) -> SortedColumns:
    labels = training.target if training.n_classes else None
    columns = SortedColumns(Table(training.encoded), training.schema.features, labels, training.n_classes)
    n_rows, n_features = columns.n_rows, columns.n_features
    rows_per_task = max(256, LOAD_CELLS // n_features)
    threads.run(lambda row: columns.load(row, row + rows_per_task), range(0, n_rows, rows_per_task))

    scratch: dict[int, NDArray[np.uint64]] = {}
    columns_per_task = max(1, min(LOAD_CELLS // n_rows, n_features // threads.count))

    def sort(first: int) -> None:
        thread = threading.get_ident()
        if thread not in scratch:
            scratch[thread] = np.empty(2 * n_rows, np.uint64)
        columns.sort(first, first + columns_per_task, scratch[thread])

    threads.run(sort, range(0, n_features, columns_per_task))
    return columns


def grow(
    training: Training, columns: SortedColumns, settings: Settings, threads: Threads, verbose: bool = False
) -> Tree:
    """Grow one tree, using `columns` up."""
    builder = Builder(columns, training.target, training.weights, training.n_classes, settings, threads.signal)
    idle = [builder.new_worker() for _ in range(threads.count)]
    share_from = columns.n_rows + 1
    if threads.count > 1:
        share_from = max(columns.n_rows // (16 * threads.count), MIN_SHARED_CELLS // columns.n_features)

    def grow_subtree(job: Job | None) -> list[Job]:
        worker = idle.pop()
        try:
            return worker.grow(job, share_from)
        finally:
            idle.append(worker)

    if verbose:
        from tqdm.auto import tqdm

        with tqdm(total=columns.n_rows, desc="Growing", unit=" rows") as bar:
            threads.run(grow_subtree, [None], lambda: bar.update(builder.n_rows_done - bar.n))
            bar.update(bar.total - bar.n)
    else:
        threads.run(grow_subtree, [None])
    tree = Tree(**builder.finish(training.fills))
    if settings.entropy:
        tree.impurity[:] /= math.log(2)
    return tree
