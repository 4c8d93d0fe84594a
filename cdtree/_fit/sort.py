"""Sorts a training set once, in the form that will be quickest to grow on. Every form gives the same tree."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from cdtree._core.base.settings import Loss, Missing
from cdtree._core.base.table import Table
from cdtree._core.counted.codes import MAX_VALUES, Codes
from cdtree._core.sorted.sort import SortedColumns
from cdtree._fit.settings import Settings
from cdtree._fit.tree_size import check_tree_size

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._fit.training import Training

LOAD_CELLS = 1 << 21  # in one task: a few milliseconds
MAX_COLUMNS_PER_DRAW = 24  # from here on, sorting the drawn columns at each node costs less than keeping them all
MIN_COUNTED_ROWS = 256
MIN_ROWS_PER_VALUE = 8
MAX_STATS_OF_MANY_CLASSES = 256  # in a histogram. A scan of a list takes no longer for more classes
MAX_NUMBERED_TOGETHER = 32  # columns whose hash tables share the cache
MAX_DENSITY = 0.12  # a table with no more than this share of cells other than 0 is sorted as a sparse one
MIN_SPARSE_CELLS = 50_000


def sort_columns(training: Training, threads: Threads, settings: Settings, n_trees: int = 1) -> SortedColumns:
    check_tree_size(training, settings)
    labels = training.target if training.n_classes and training.n_outputs == 1 else None
    if settings.missing == Missing.LEARN and settings.loss != Loss.ABSOLUTE and _is_mostly_zeros(training):
        training = training._replace(encoded=_compress(training.encoded))
    columns = SortedColumns(training.encoded, training.schema.features, labels, training.n_classes)
    if limit := _most_counted_values(training, settings, n_trees):
        _count(columns, limit, threads)
    columns.make_lists(settings.max_features * MAX_COLUMNS_PER_DRAW <= columns.n_features)
    n_sorted = columns.n_features if training.is_sparse else columns.n_lists
    if not n_sorted:
        return columns
    if columns.n_lists:
        _by_rows(columns.load, columns.n_rows, n_sorted, threads)

    scratch: dict[int, NDArray[np.uint64]] = {}
    columns_per_task = max(1, min(LOAD_CELLS * columns.n_features // training.n_cells, n_sorted // threads.count))

    def sort(first: int) -> None:
        thread = threading.get_ident()
        if thread not in scratch:
            scratch[thread] = np.empty(3 * (columns.n_rows + 1), np.uint64)
        columns.sort(first, first + columns_per_task, scratch[thread])

    threads.run(sort, range(0, n_sorted, columns_per_task))
    return columns


def _by_rows(step: Callable[[int, int], None], n_rows: int, n_columns: int, threads: Threads) -> None:
    rows_per_task = max(256, LOAD_CELLS // n_columns)
    threads.run(lambda row: step(row, row + rows_per_task), range(0, n_rows, rows_per_task))


def _most_counted_values(training: Training, settings: Settings, n_trees: int) -> int:
    """A column with no more distinct values than this is quicker to count than to sort."""
    n_features = len(training.schema.features)
    if training.is_sparse or training.n_outputs > 1 or settings.loss != Loss.SQUARED or settings.random_cuts:
        return 0
    if settings.min_leaf_weight and training.weights is not None and not settings.multiway:
        return 0  # the order of a sum could decide whether a side is heavy enough
    if training.n_rows < MIN_COUNTED_ROWS or n_trees * settings.max_features * MAX_COLUMNS_PER_DRAW <= n_features:
        return 0
    limit = min(MAX_VALUES, int(training.n_rows / MIN_ROWS_PER_VALUE))
    return limit if training.n_classes <= 8 else min(limit, MAX_STATS_OF_MANY_CLASSES // training.n_classes)


def _count(columns: SortedColumns, limit: int, threads: Threads) -> None:
    codes = Codes(columns, limit)
    if n_candidates := len(codes.candidates):
        step = max(1, min(-(-n_candidates // threads.count), MAX_NUMBERED_TOGETHER, 16 * LOAD_CELLS // columns.n_rows))
        threads.run(lambda first: codes.number(columns, first, first + step), range(0, n_candidates, step))
        codes.choose(columns)
    if codes.n_counted:
        _by_rows(codes.fill, columns.n_rows, codes.n_counted, threads)
    codes.finish()


def _is_mostly_zeros(training: Training) -> bool:
    """Judged by a few rows, as it decides only the speed."""
    if training.is_sparse or training.n_cells < MIN_SPARSE_CELLS or len(training.schema.features) < 16:
        return False
    return Table(training.encoded).share_not_zero(training.n_rows // 16 + 1) <= MAX_DENSITY


def _compress(encoded: Any) -> Any:
    """SciPy's own conversion takes several times as long."""
    if not isinstance(encoded, list) and not encoded.flags.f_contiguous:
        matrix = csr_array(Table(encoded.T).compressed(), encoded.shape).tocsc()
    else:
        table = Table(encoded)
        matrix = csc_array(table.compressed(), (table.n_rows, table.n_features))
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    return matrix
