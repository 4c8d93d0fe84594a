"""Grows a forest's trees on one sort: on threads, or on the workers of the joblib backend that the user selected."""

from __future__ import annotations

import copy
import threading
from collections import deque
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend

from cdtree._base.progress import progress_bar
from cdtree._base.threads import Threads, count_threads
from cdtree._fit.class_weights import balance
from cdtree._fit.forest.bagging import Bagging
from cdtree._fit.repeats import Repeats, look_for_repeats
from cdtree._fit.sort import sort_columns
from cdtree._fit.tree_options import TreeOptions, grow_pruned

if TYPE_CHECKING:
    from cdtree._core.sorted.sort import SortedColumns
    from cdtree._fit.training import Training
    from cdtree._tree.tree import Tree

DASK_TASKS_PER_THREAD = 4  # so that a fast worker can take over from a slow one


class ForestGrower:
    """All that it takes to grow the tree of any seed. Each process that gets a copy sorts the table once."""

    def __init__(
        self, options: TreeOptions, training: Training, bagging: Bagging, balances: bool, n_trees: int
    ) -> None:
        self.options = options
        self.training = training
        self.settings = options.settings(training)
        self.alpha = options.alpha
        self.bagging = bagging
        self.balances = balances
        self.n_trees = n_trees
        self._columns: SortedColumns | None = None
        self._repeats: Repeats | None = None
        self._sorting = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.options, self.training, self.bagging, self.balances, self.n_trees)

    def __sizeof__(self) -> int:
        """A rough size, which Dask weighs before it moves a task to a worker that lacks the table."""
        return 4 * self.training.n_cells

    def sorted_columns(self, threads: Threads) -> SortedColumns:
        with self._sorting:
            if self._columns is None:
                self._repeats = look_for_repeats(self.training, self.settings)
                rows = self._repeats.firsts if self._repeats else self.training
                self._columns = sort_columns(rows, threads, self.settings, self.n_trees)
            return self._columns

    def grow(self, seed: int, threads: Threads) -> Tree:
        sample, settings, columns = self.training, self.settings, self.sorted_columns(threads)
        if self.bagging.n_draws is not None:
            sample = sample._replace(weights=self.bagging.counts(seed).astype(np.float64), weight_unit=1.0)
            if self.balances:
                sample = balance(sample)
            if settings.min_leaf_weight or settings.min_gain:  # both are shares of the total weight
                settings = self.options.settings(sample)
        if self._repeats:
            sample = self._repeats.merge(sample)
        columns = columns.without(
            np.empty(0, np.intp) if sample.weights is None else (sample.weights == 0).nonzero()[0]
        )
        tree = grow_pruned(sample, columns, settings._replace(seed=seed, shuffles=True), self.alpha, threads)
        return sample.in_user_units(tree)


def _arrive(*arguments: Any) -> ForestGrower:
    """Dask hands over arrays as views of a message, at any alignment. The kernels need aligned ones."""
    return ForestGrower(*copy.deepcopy(arguments))


def grow_forest(grower: ForestGrower, seeds: list[int], n_jobs: int | None, verbose: bool) -> list[Tree]:
    """The tree of each seed. It does not depend on who grows it."""
    grown: dict[int, Tree] = {}
    backend, configured_jobs = get_active_backend(prefer="threads")
    n_workers = 1
    if not getattr(backend, "uses_threads", False):
        n_workers = backend.effective_n_jobs(n_jobs or configured_jobs or count_threads(None))
    with progress_bar(verbose, len(seeds), " trees", lambda: len(grown)) as update:
        if n_workers > 1:
            _grow_on_workers(grower, seeds, backend, n_workers, grown, update)
        else:
            _grow_on_threads(grower, seeds, n_jobs, grown, update)
    return [grown[position] for position in range(len(seeds))]


def _grow_on_threads(
    grower: ForestGrower, seeds: list[int], n_jobs: int | None, grown: dict[int, Tree], update: Any
) -> None:
    waiting = deque(enumerate(seeds))

    def work(_: int) -> None:
        """A task per tree would cost more than a small tree does."""
        inside = threads.inside_task()
        while True:
            try:
                position, seed = waiting.popleft()
            except IndexError:
                return
            grown[position] = grower.grow(seed, inside)

    with Threads(n_jobs, grower.training.work * len(seeds)) as threads:
        try:
            grower.sorted_columns(threads)
            threads.run(work, range(threads.count), update)
        finally:
            waiting.clear()


def _grow_on_workers(
    grower: ForestGrower, seeds: list[int], backend: Any, n_workers: int, grown: dict[int, Tree], update: Any
) -> None:
    # A pool of processes pickles a task's arguments afresh, so each worker gets one task.
    shared, n_tasks = grower, n_workers
    if hasattr(backend, "client"):
        # Dask keeps data between tasks. joblib would scatter it to one worker, and the tasks would follow it there.
        shared, n_tasks = backend.client.scatter(grower, broadcast=True, hash=False), DASK_TASKS_PER_THREAD * n_workers
    jobs = list(enumerate(seeds))
    return_as = "generator_unordered" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_workers, return_as=return_as, batch_size=1, pre_dispatch="all")
    for trees in parallel(
        joblib.delayed(_grow_share)(shared, jobs[i::n_tasks]) for i in range(min(n_tasks, len(jobs)))
    ):
        grown.update(copy.deepcopy(trees))  # aligned, as in _arrive
        if update:
            update()


def _grow_share(grower: ForestGrower, jobs: list[tuple[int, int]]) -> dict[int, Tree]:
    threads = Threads(1, 0)
    return {position: grower.grow(seed, threads) for position, seed in jobs}
