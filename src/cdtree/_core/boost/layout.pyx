"""Where each column's bins are in a histogram."""

cimport cython
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Arena, address
from cdtree._core.boost.types cimport CHUNK_BINS, N_TOTALS


@cython.final
cdef class BinLayout:
    def __init__(self, described):
        """`described` has a `cdtree._fit.boost.binning.Binning` for each column, those with thresholds first."""
        cdef Py_ssize_t b, j, at = 0
        cdef BinnedColumn* column
        self.described, self.n_columns, self.arena = described, len(described), Arena()
        self.columns = <BinnedColumn*>self.arena.take(self.n_columns * sizeof(BinnedColumn))
        for j, binning in enumerate(described):
            self.columns[j] = BinnedColumn(
                binning.feature, binning.first_level, binning.n_values, 0, -1, binning.usual_bin, binning.is_filled,
                binning.direction, <const double*>address(binning.thresholds, "f8"),
            )
            if binning.thresholds is not None:
                self.n_numeric += 1
                if binning.has_missing:
                    self.columns[j].first_copy = <int32_t>at
                    at += binning.n_values
        self.n_copied = at
        for j in range(self.n_columns + 1):
            if j == self.n_numeric:
                self.n_scanned = at = (at + CHUNK_BINS - 1) // CHUNK_BINS * CHUNK_BINS
            if j < self.n_columns:
                self.columns[j].first_bin = <int32_t>at
                at += self.columns[j].n_values + 1
        if at >= 2**31:
            raise ValueError(f"X's columns have {at:,} bins in all, which is too many. Lower max_bins.")
        at = (at + 7) // 8 * 8 | 8  # whole cache lines, and an odd number, so that the arrays do not share cache sets
        self.n_bins, self.size = at, 3 * at + N_TOTALS
        self.column_of = <int32_t*>self.arena.take(self.n_scanned * sizeof(int32_t))
        for b in range(self.n_scanned):
            self.column_of[b] = -1
        for j in range(self.n_numeric):
            column = &self.columns[j]
            for b in range(column.n_values):
                self.column_of[column.first_bin + b] = <int32_t>j
                if column.first_copy >= 0:
                    self.column_of[column.first_copy + b] = <int32_t>j

    def __reduce__(self):
        return BinLayout, (self.described,)

    @property
    def first_bins(self):
        return [self.columns[j].first_bin for j in range(self.n_columns)]
