"""The bins of a sparse table, whose zeros are never stored."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csc_array

from cdtree._core.base.table import Table
from cdtree._core.boost.layout import BinLayout
from cdtree._core.counted.bins import find_bins
from cdtree._fit.boost.binning import Binning, by_thresholds

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from cdtree._fit.boost.settings import BoostSettings
    from cdtree._tree.schema import Feature


class SparseBins:
    """Each stored value's place in a histogram, both by row and by column."""

    def __init__(self, by_column: Any) -> None:
        self._by_row = by_row = by_column.tocsr()
        self.row_starts, self.row_bins = by_row.indptr.astype(np.int64), by_row.data
        self.column_starts, self.column_bins = by_column.indptr.astype(np.int64), by_column.data
        self.column_rows = by_column.indices.astype(np.int32, copy=False)

    def take(self, rows: slice | NDArray[np.bool_]) -> SparseBins:
        return SparseBins(self._by_row[rows].tocsc())


def describe_sparse(
    matrix: Any, feature: Feature, directions: NDArray[np.int8], settings: BoostSettings
) -> list[Binning]:
    """A column with too few values to fill a leaf is left out."""
    described, starts = [], matrix.indptr.tolist()
    for j in np.flatnonzero(np.diff(matrix.indptr) >= settings.min_leaf).tolist():
        stored = matrix.data[starts[j] : starts[j + 1]]
        # Zeros fill one bin however many they are.
        sample = np.concatenate([stored, np.zeros(min(matrix.shape[0] - len(stored), len(stored)), stored.dtype)])
        binning = by_thresholds(j, feature, sample, settings.max_bins, int(directions[j]))
        assert binning.thresholds is not None
        has_missing, usual_bin = bool(np.isnan(stored.max())), int(binning.thresholds.searchsorted(0))
        described.append(binning._replace(has_missing=has_missing, usual_bin=usual_bin))
    return described


def bin_sparse(described: Sequence[Binning], matrix: Any) -> SparseBins:
    """`matrix` is in CSC form."""
    matrix = matrix[:, [binning.feature for binning in described]]
    bins, values, starts = np.empty(matrix.nnz, np.uint8), Table([matrix.data]), matrix.indptr.tolist()
    for binning, start, stop in zip(described, starts, starts[1:], strict=False):
        assert binning.thresholds is not None
        find_bins(values, 0, binning.thresholds, start, bins[start:stop])
    places = np.repeat(np.array(BinLayout(described).first_bins, np.int32), np.diff(matrix.indptr)) + bins
    return SparseBins(csc_array((places, matrix.indices, matrix.indptr), matrix.shape))
