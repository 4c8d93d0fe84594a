"""A training set as a fit sees it when the rows may be elsewhere: it sends tasks to the partitions, and adds up."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from cdtree._fit.observed import class_counts, rounded_counts

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from cdtree._fit.training import Training

T = TypeVar("T")


class Partitions:
    """One partition, in this process. `cdtree._fit.dask.partitions` has the subclass for many."""

    is_local = True

    def __init__(self, head: Training) -> None:
        self.head = head  # has the schema, the classes and the units. Only if `is_local` does it have the rows
        self.n_rows = head.n_rows

    def map(self, task: Callable[..., T], *arguments: Any, reads_cells: bool = True) -> list[T]:
        """`task(partition, *arguments)` for each partition that has rows, in order. Each is a `Training`."""
        return [task(self.head, *arguments)]

    def changed(self, change: Callable[..., Training], *arguments: Any, adds_rows: bool = False) -> Partitions:
        """With each partition replaced by `change(partition, *arguments)`."""
        return Partitions(change(self.head, *arguments))

    def despite_lost_workers(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work(*arguments)`, begun again if a worker that holds some of its state is lost."""
        return work(*arguments)

    def total(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """The sum of a task's results. It may read only the targets and weights."""
        return np.sum(self.map(task, *arguments, reads_cells=False), axis=0)

    def target_range(self) -> NDArray[Any]:
        ranges = np.array(self.map(_target_range, reads_cells=False))
        return np.array([ranges.min(), ranges.max()])

    def summary(self) -> dict[str, Any]:
        """What a `ModelData` records of the training rows."""
        counts, columns = zip(*self.map(_summary), strict=True)
        had_missing = tuple(sorted(set().union(*columns)))
        return {"class_counts": counts[0] and rounded_counts(np.sum(counts, axis=0)), "had_missing": had_missing}


def _target_range(part: Training) -> tuple[Any, Any]:
    return part.target.min(), part.target.max()


def _summary(part: Training) -> tuple[Any, tuple[int, ...]]:
    return class_counts(part) and part.count_classes()[0].tolist(), part.columns_with_missing()


def own_rows(part: Training, rows: NDArray[np.intp] | slice) -> NDArray[np.intp] | slice:
    """Which of a partition's rows are among these of the whole table, which rise or are all of them."""
    if isinstance(rows, slice):
        return rows
    return rows[slice(*rows.searchsorted([part.first_row, part.first_row + part.n_rows]))] - part.first_row
