"""Cuts a batch of rows into parts, which bound the memory that a call takes and are shared among threads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cdtree._base.caching import importing
from cdtree._core.base.cancel import Signal
from cdtree._core.base.table import Table
from cdtree._core.predict.ensemble import Ensemble
from cdtree._tree.output_rule import MEAN

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from numpy.typing import NDArray

    from cdtree._core.predict.router import Router
    from cdtree._core.predict.shallow import ByteLines
    from cdtree._tables.columns import Encoded
    from cdtree._tables.reading import Reader
    from cdtree._tables.sparse_rows import SparseInput

# Each tree is fetched from memory once per part, so a part is as large as the last-level cache allows.
CELLS_PER_PART = 2_000_000
MIN_THREADED_PATHS = 200_000  # rows times trees
# Trees whose values are wanted apart go in groups, which share the cost of preparing the rows.
VALUES_PER_GROUP, MIN_VALUES_PER_ROW = 2**22, 16


class Batch:
    def __init__(self, cells: Encoded | SparseInput, reader: Reader, ensemble: Ensemble) -> None:
        routers = ensemble.routers
        self._cells, self._reader, self.ensemble, self._n_trees = cells, reader, ensemble, len(routers)
        self.is_sparse = False
        width = len(reader.names)
        if isinstance(cells, np.ndarray | list):
            self.n_rows = len(cells[0] if isinstance(cells, list) else cells)
        else:
            self.n_rows = cells.matrix.shape[0]
            # Categories, surrogates and blends take the full rule, which reads dense rows.
            self.is_sparse = (
                cells.is_encoded
                and all(router.only_compares for router in routers)
                and (all(router.places_missing for router in routers) or not cells.has_missing())
            )
            if self.is_sparse:
                width = cells.matrix.nnz // max(self.n_rows, 1) + 1
        self._part_size = max(CELLS_PER_PART // width, 256 if isinstance(cells, np.ndarray | list) else 1)

    def scores(self, n_jobs: int | None, lines: ByteLines | None = None) -> NDArray[np.float64]:
        """Each row's scores, before the link."""
        scores = np.empty((self.n_rows, self.ensemble.n_scores))
        if lines:
            self.each(lambda part, rows, signal: lines.send(part, scores[rows], signal), n_jobs, as_matrix=False)
        else:
            self.each(lambda part, rows, signal: self.ensemble.send(part, scores[rows], None, signal), n_jobs)
        return scores

    def ends(self, n_jobs: int | None) -> NDArray[np.intp]:
        """The node at which each row ends in each tree."""
        ends = np.empty((self.n_rows, self._n_trees), np.intp)
        self.each(lambda part, rows, signal: self.ensemble.send(part, None, ends[rows], signal), n_jobs)
        return ends

    def values_by_tree(self, width: int, n_jobs: int | None) -> Iterator[NDArray[np.float64]]:
        """Each tree's `width` values for every row, tree after tree."""
        per_row = max(VALUES_PER_GROUP // max(self.n_rows, 1), MIN_VALUES_PER_ROW)
        size = -(-per_row // width)
        for first in range(0, self._n_trees, size):
            yield from self._values_apart(self.ensemble.routers[first : first + size], width, n_jobs)

    def _values_apart(self, routers: tuple[Router, ...], width: int, n_jobs: int | None) -> NDArray[np.float64]:
        values = np.zeros((len(routers), self.n_rows, width))
        group, flat = Ensemble(routers, MEAN, self.n_rows * width), values.ravel()
        self.each(lambda part, rows, signal: group.send_apart(part, flat[rows.start * width :], signal), n_jobs)
        return values

    def _part(self, rows: slice, as_matrix: bool) -> Any:
        cells = self._cells
        if isinstance(cells, np.ndarray):
            return Table(cells[rows])
        if isinstance(cells, list):
            return self._required_part(cells, rows, as_matrix)
        if self.is_sparse:
            return cells.rows(rows, self._reader.is_required)
        dense = self._reader.read(cells.matrix[rows].toarray())
        return self._required_part(dense, slice(None), True) if isinstance(dense, list) else Table(dense)

    def _required_part(self, cells: list[NDArray[Any]], rows: slice, as_matrix: bool) -> Table:
        """The columns that no test reads are zeros."""
        required, n_rows = {j: cells[j][rows] for j in self._reader.required}, len(cells[0][rows])
        if not as_matrix:
            columns = [np.zeros(n_rows, np.float32)] * len(cells)
            for j, column in required.items():
                columns[j] = column
            return Table(columns)
        is_float32 = all(column.dtype == np.float32 for column in required.values())
        matrix = np.zeros((n_rows, len(cells)), np.float32 if is_float32 else np.float64)
        for j, column in required.items():
            matrix[:, j] = column
        return Table(matrix)

    def each(self, task: Callable[[Any, slice, Signal], None], n_jobs: int | None = 1, as_matrix: bool = True) -> None:
        """Call `task` with each part and the rows that it holds; in order, if `n_jobs` is 1."""
        signal = Signal()

        def run(rows: slice) -> None:
            task(self._part(rows, as_matrix), rows, signal)

        if n_jobs == 1 or self.n_rows * self._n_trees < MIN_THREADED_PATHS:
            for rows in self._cut(1):
                run(rows)
            return
        with importing:
            from cdtree._base.threads import Threads

        with Threads(n_jobs, self.n_rows * self._n_trees, signal) as threads:
            threads.run(run, self._cut(threads.count))

    def _cut(self, n_threads: int) -> list[slice]:
        """Parts of equal size, as many for each thread."""
        n = min(-(-self.n_rows // (self._part_size * n_threads)) * n_threads, self.n_rows)
        return [slice(self.n_rows * i // n, self.n_rows * (i + 1) // n) for i in range(n)]
