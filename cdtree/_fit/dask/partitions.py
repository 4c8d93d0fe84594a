"""The partitions of a Dask table. Each task reads its partition afresh, so Dask can redo it if a worker is lost."""

from __future__ import annotations

import copy
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import dask
import numpy as np

from cdtree._fit.partitions import Partitions

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from distributed import Client, Future

    from cdtree._fit.training import Training

T = TypeVar("T")
MOST_ATTEMPTS = 5


class WorkerLostError(RuntimeError):
    """A worker that held some of a fit's state has left the cluster."""


class Piece(NamedTuple):
    """One partition of each argument of `fit`, as `Delayed` values."""

    X: Any
    y: Any
    weights: Any
    homes: tuple[str, ...]  # the workers that hold it, if the table is persisted

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A task that runs where the partition is. Dask would otherwise often move the partition to the task."""
        with dask.annotate(**{"workers": self.homes, "allow_other_workers": True} if self.homes else {}):
            return dask.delayed(function)(*arguments)


@contextmanager
def computing(client: Client, tasks: list[Any]) -> Iterator[list[Future]]:
    """However the block ends, the cluster then forgets the tasks."""
    futures = client.compute(tasks, optimize_graph=False)
    try:
        yield futures
    finally:
        client.cancel(futures)


def shared(value: Any) -> Any:
    """A key of its own puts a value in the graph once, and Dask does not look inside it."""
    return dask.delayed(_Sealed(value), traverse=False)


class _Sealed:
    def __init__(self, value: Any) -> None:
        self.value = value


def call_each(
    client: Client, task: Callable[..., T], pieces: list[Piece], *arguments: Any, reads_cells: bool = False
) -> list[T]:
    """`task(y, weights, *arguments)` for each partition, with its X first if `reads_cells`."""
    common = shared(arguments)
    tasks = [piece.call(_call, task, common, *[piece.X] * reads_cells, piece.y, piece.weights) for piece in pieces]
    with computing(client, tasks) as futures:
        return client.gather(futures)


def _call(task: Callable[..., T], arguments: _Sealed, *own: Any) -> T:
    return task(*own, *arguments.value)


class DaskPartitions(Partitions):
    is_local = False

    def __init__(self, client: Client, pieces: list[Piece], read: Any, head: Training) -> None:
        """`read(X, y, weights)` gives a partition. It must take None for X, and may be sent to the workers."""
        self.client, self.pieces, self.head, self._read = client, pieces, head, read
        self._changes: list[tuple[Any, ...]] = []
        self._places: list[tuple[int, Any]] = [(0, None)] * len(pieces)
        self._located_after = 0  # changes
        self._locate()

    def _locate(self) -> None:
        """Counts the rows before each partition, and drops those that have none."""
        counts = np.array(self.map(_count_rows, reads_cells=False))
        before = (counts.cumsum(axis=0) - counts)[counts.any(axis=1)]
        self.pieces = [piece for piece, own in zip(self.pieces, counts, strict=True) if own.any()]
        self._places = [(int(earlier.sum()), earlier if self.head.n_classes else None) for earlier in before]
        self.n_rows = int(counts.sum())
        self._located_after = len(self._changes)

    def tasks(self, task: Callable[..., Any], *arguments: Any, reads_cells: bool = True) -> list[Any]:
        """What `map` computes, as `Delayed` values."""
        common = shared((self._read, self._changes, self._located_after, task, arguments))
        return [
            piece.call(_run, common, _Sealed(place), piece.X if reads_cells else None, piece.y, piece.weights)
            for piece, place in zip(self.pieces, self._places, strict=True)
        ]

    def map(self, task: Callable[..., T], *arguments: Any, reads_cells: bool = True) -> list[T]:
        with computing(self.client, self.tasks(task, *arguments, reads_cells=reads_cells)) as futures:
            return self.client.gather(futures)

    def changed(self, change: Callable[..., Training], *arguments: Any, adds_rows: bool = False) -> Partitions:
        changed = copy.copy(self)
        changed.head, changed._changes = change(self.head, *arguments), [*self._changes, (change, *arguments)]
        if adds_rows:
            changed._locate()
        return changed

    def despite_lost_workers(self, work: Callable[..., T], *arguments: Any) -> T:
        for _ in range(MOST_ATTEMPTS - 1):
            with suppress(WorkerLostError):
                return work(*arguments)
        return work(*arguments)


def _run(common: _Sealed, place: _Sealed, X: Any, y: Any, weights: Any) -> Any:
    read, changes, located_after, task, arguments = common.value
    part = read(X, y, weights)
    for change, *given in changes[:located_after]:
        part = change(part, *given)
    part = part._replace(first_row=place.value[0], first_in_class=place.value[1])
    for change, *given in changes[located_after:]:
        part = change(part, *given)
    return task(part, *arguments)


def _count_rows(part: Training) -> Any:
    return np.bincount(part.target, minlength=part.n_classes) if part.n_classes else [part.n_rows]
