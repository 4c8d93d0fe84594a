"""Sorts a training set once, in the form that will be quickest to grow on. Every form gives the same tree."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from cdtree._core.base.settings import Loss, Missing
from cdtree._core.sorted.sort import SortedColumns
from cdtree._fit.settings import Settings
from cdtree._fit.tree_size import check_tree_size

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cdtree._base.threads import Threads
    from cdtree._fit.training import Training

LOAD_CELLS = 1 << 21  # in one task: a few milliseconds
MAX_COLUMNS_PER_DRAW = 24  # from here on, sorting the drawn columns at each node costs less than keeping them all
MAX_DENSITY = 0.12  # a table with no more than this share of cells other than 0 is sorted as a sparse one
MIN_SPARSE_CELLS = 50_000
COMPRESS_CELLS = 1 << 17  # at a time, so that they stay in cache


def sort_columns(training: Training, threads: Threads, settings: Settings) -> SortedColumns:
    check_tree_size(training, settings)
    labels = training.target if training.n_classes and training.n_outputs == 1 else None
    n_rows, n_features = training.n_rows, len(training.schema.features)
    if settings.missing == Missing.LEARN and settings.loss != Loss.ABSOLUTE and _is_mostly_zeros(training):
        training = training._replace(encoded=_compress(training.encoded))
    has_lists = settings.max_features * MAX_COLUMNS_PER_DRAW > n_features
    columns = SortedColumns(training.encoded, training.schema.features, labels, training.n_classes, has_lists)
    if columns.n_lists:
        rows_per_task = max(256, LOAD_CELLS // n_features)
        threads.run(lambda row: columns.load(row, row + rows_per_task), range(0, n_rows, rows_per_task))
    elif not training.is_sparse:
        return columns

    scratch: dict[int, NDArray[np.uint64]] = {}
    columns_per_task = max(1, min(LOAD_CELLS * n_features // training.n_cells, n_features // threads.count))

    def sort(first: int) -> None:
        thread = threading.get_ident()
        if thread not in scratch:
            scratch[thread] = np.empty(3 * (n_rows + 1), np.uint64)
        columns.sort(first, first + columns_per_task, scratch[thread])

    threads.run(sort, range(0, n_features, columns_per_task))
    return columns


def _is_mostly_zeros(training: Training) -> bool:
    """Judged by a few rows, as it decides only the speed."""
    if training.is_sparse or training.n_cells < MIN_SPARSE_CELLS or len(training.schema.features) < 16:
        return False
    rows = slice(None, None, training.n_rows // 16 + 1)
    encoded = training.encoded
    sample = np.array([column[rows] for column in encoded]) if isinstance(encoded, list) else encoded[rows]
    return bool(np.count_nonzero(sample != 0) <= MAX_DENSITY * sample.size)


def _compress(encoded: Any) -> Any:
    """SciPy's own conversion takes several times as long."""
    if not isinstance(encoded, list) and not encoded.flags.f_contiguous:
        matrix = csr_array(_compress_lines(encoded), encoded.shape).tocsc()
    else:
        columns = encoded if isinstance(encoded, list) else encoded.T
        matrix = csc_array(_compress_lines(columns), (len(columns[0]), len(columns)))
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    return matrix


def _compress_lines(lines: Any) -> tuple[NDArray[Any], ...]:
    step = max(1, COMPRESS_CELLS // len(lines[0]))
    values, places, counts = [], [], [np.zeros(1, np.intp)]
    for start in range(0, len(lines), step):
        block = np.asarray(lines[start : start + step])
        line, place = np.divmod(np.flatnonzero(block != 0), block.shape[1])
        values.append(block[line, place])
        places.append(place)
        counts.append(np.bincount(line, minlength=len(block)))
    return np.concatenate(values), np.concatenate(places), np.concatenate(counts).cumsum()
