"""Where a single tree gets its sorted table: made for it alone, or shared with trees that differ in their weights."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._fit.recoding import Recoded, recode
from cdtree._fit.repeats import look_for_repeats
from cdtree._fit.sort import sort_columns

if TYPE_CHECKING:
    from cdtree._base.threads import Threads
    from cdtree._core.sorted.sort import SortedColumns
    from cdtree._fit.settings import Settings
    from cdtree._fit.training import Training


class Sorter:
    """Prepares a table for one tree, and keeps nothing."""

    def recode(self, training: Training, max_bins: Any) -> Recoded:
        return recode(training, max_bins)

    def merge_repeats(self, training: Training, settings: Settings) -> Training:
        repeats = look_for_repeats(training, settings)
        return repeats.merge(training) if repeats else training

    def sort(self, training: Training, threads: Threads, settings: Settings) -> SortedColumns:
        return sort_columns(training, threads, settings)


class SharedSorter(Sorter):
    """Prepares a table once, for `n_trees` trees of one estimator. Each brings positive weights of its own."""

    def __init__(self, n_trees: int) -> None:
        self._n_trees = n_trees
        self._recoded: Recoded | None = None
        self._columns: SortedColumns | None = None

    def recode(self, training: Training, max_bins: Any) -> Recoded:
        if self._recoded is None:
            self._recoded = recode(training, max_bins)
        return self._recoded._replace(training=self._recoded.training._replace(weights=training.weights))

    def merge_repeats(self, training: Training, settings: Settings) -> Training:
        return training

    def sort(self, training: Training, threads: Threads, settings: Settings) -> SortedColumns:
        if self._columns is None:
            self._columns = sort_columns(training, threads, settings, self._n_trees)
        return self._columns.without(np.empty(0, np.intp))


AFRESH = Sorter()
