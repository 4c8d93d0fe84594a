"""The steps that the search for a small tree repeats: count a node's rows, find its best splits, divide the rows.

A row has *stats*: the weight that it gives each class or, for regression, its weight, weighted target and weighted
square. After them comes 1 for a real row, and otherwise 0. All are whole multiples of one unit, so that sums are exact.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cdtree._core.base.cancel cimport Signal
from cdtree._core.base.draws cimport mix
from cdtree._core.base.memory cimport Arena
from cdtree._core.base.settings cimport BY_GAIN, LEARN, SQUARED, Settings
from cdtree._core.criteria.criterion cimport Criterion, new_criterion
from cdtree._core.criteria.impurity cimport score, weight_of
from cdtree._core.search.bin_thresholds cimport Extra, Parent, best_threshold, describe_parent
from cdtree._core.search.histogram cimport Histogram, bin_width
from cdtree._core.search.search cimport Cut, Search, new_cut
from cdtree._core.search.subsets cimport Subsets

import numpy as np

cdef enum:
    MOST_BINS = 256


cdef inline void add_rows(
    NodeSearch search, const uint32_t* rows, Py_ssize_t n, double* histogram, Py_ssize_t width
) noexcept nogil:
    """Inlined with the commonest width as a constant."""
    cdef const uint8_t* bins
    cdef const double* stats
    cdef const int32_t* first_bins = &search.first_bins[0]
    cdef double* sums
    cdef double own[4]
    cdef Py_ssize_t i, j, k, n_columns = search.bins.shape[1]
    for i in range(n):
        bins, stats = &search.bins[rows[i], 0], &search.stats[rows[i], 0]
        if width == 4:
            memcpy(own, stats, sizeof(own))
            stats = own
        for j in range(n_columns):
            sums = histogram + (first_bins[j] + bins[j]) * width
            for k in range(width):
                sums[k] += stats[k]


@cython.final
cdef class NodeSearch:
    cdef const uint8_t[:, ::1] bins  # [row, column]. A column's last bin is for missing values
    cdef const double[:, ::1] stats  # [row, stat], at least four wide
    cdef const int32_t[::1] first_bins  # by column, and then their number
    cdef const uint8_t[::1] has_order
    cdef const int8_t[::1] directions
    cdef Py_ssize_t n_classes, width
    cdef Criterion criterion
    cdef Settings settings
    cdef Search search
    cdef Subsets subsets
    cdef Signal signal
    cdef double* factors
    cdef Arena arena

    def __init__(self, bins, stats, first_bins, has_order, directions, int n_classes, min_leaf, category_penalty):
        self.bins, self.stats, self.first_bins, self.has_order = bins, stats, first_bins, has_order
        self.directions, self.n_classes, self.width = directions, n_classes, stats.shape[1]
        self.criterion, self.signal, self.arena = new_criterion(n_classes, 1, False, SQUARED), Signal(), Arena()
        self.subsets = Subsets(MOST_BINS + 1, self.criterion.n_stats)
        self.settings.min_leaf, self.settings.missing, self.settings.choice = min_leaf, LEARN, BY_GAIN
        self.settings.category_penalty, self.settings.max_free_levels = category_penalty, 4
        self.search.criterion, self.search.settings = &self.criterion, &self.settings
        self.search.cancelled, self.search.lowest, self.search.highest = &self.signal.cancelled, -INFINITY, INFINITY
        cdef Py_ssize_t n = self.width
        cdef double* scratch = <double*>self.arena.take_zeros(6 * n * sizeof(double))
        self.search.total, self.search.nothing, self.search.missing = scratch, scratch + n, scratch + 2 * n
        self.search.left, self.search.right, self.factors = scratch + 3 * n, scratch + 4 * n, scratch + 5 * n

    def count(self, const uint32_t[::1] rows):
        """The rows' histogram: [bin of any column, stat]."""
        cdef double[:, ::1] histogram = np.zeros((self.first_bins[self.bins.shape[1]], self.width))
        with nogil:
            if self.width == 4:
                add_rows(self, &rows[0], rows.shape[0], &histogram[0, 0], 4)
            else:
                add_rows(self, &rows[0], rows.shape[0], &histogram[0, 0], self.width)
        return histogram.base

    def divide(self, const uint32_t[::1] rows, Py_ssize_t column, const uint8_t[::1] goes_right):
        """The left rows, the right rows, and a hash of the left ones. The hashes of two sets add up, modulo 2**64."""
        sides = np.empty((2, rows.shape[0]), np.uint32)
        cdef uint32_t[:, ::1] written = sides
        cdef uint64_t key = 0, is_right
        cdef Py_ssize_t i, n_right = 0
        with nogil:
            for i in range(rows.shape[0]):
                is_right = goes_right[self.bins[rows[i], column]]
                written[0, i - n_right] = written[1, n_right] = rows[i]
                n_right += is_right
                key += mix(1, rows[i]) & (is_right - 1)
        return sides[0, :rows.shape[0] - n_right], sides[1, :n_right], key

    def describe(self, const double[:, ::1] histogram):
        """A node's expected errors as a leaf, which are 0 for regression; and its Brier score or squared error."""
        cdef double largest = 0
        cdef Py_ssize_t k
        self.set_totals(&histogram[0, 0])
        if not self.n_classes:
            return 0, self.search.impurity
        for k in range(self.n_classes):
            largest = max(largest, self.search.total[k])
        return weight_of(&self.criterion, self.search.total) - largest, self.search.impurity

    def best_splits(self, const double[:, ::1] histogram, double least_gain, Py_ssize_t n):
        """The best split of each of the `n` best columns, best first: its gain, what it was charged for its
        categories, its column, and a byte for each bin, which is 1 if that goes right."""
        cdef uint8_t goes_right[MOST_BINS]
        cdef Cut cut
        cdef Py_ssize_t j
        self.set_totals(&histogram[0, 0])
        least_gain = max(least_gain, self.search.tolerance)
        found = []
        for j in range(self.bins.shape[1] if self.search.impurity > least_gain else 0):
            cut = new_cut(least_gain, False)
            with nogil:
                self.search_column(&histogram[self.first_bins[j], 0], j, &cut, goes_right)
            if cut.found:
                found.append((cut.gain, cut.charge, j, goes_right[:self.first_bins[j + 1] - self.first_bins[j]]))
                if n == 1:
                    least_gain = cut.gain
        return sorted(found, key=lambda split: -split[0])[:n]

    cdef void set_totals(self, const double* histogram) noexcept nogil:
        cdef double* total = self.search.total
        cdef Py_ssize_t b, k
        memset(total, 0, self.width * sizeof(double))
        for b in range(self.first_bins[1]):
            for k in range(self.width):
                total[k] += histogram[b * self.width + k]
        self.search.n = self.search.n_unmerged = max(<Py_ssize_t>total[self.width - 1], 1)
        cdef double ceiling = weight_of(&self.criterion, total) if self.n_classes else total[2]
        self.search.impurity, self.search.tolerance = max(ceiling - score(&self.criterion, total), 0.0), 1e-9 * ceiling

    cdef void search_column(self, const double* sums, Py_ssize_t j, Cut* cut, uint8_t* goes_right) noexcept nogil:
        """Bins that no row has go with the missing values, or by the threshold."""
        cdef Histogram* bins = &self.subsets.bins
        cdef Py_ssize_t b, k, missing = self.first_bins[j + 1] - self.first_bins[j] - 1
        cdef Py_ssize_t stride = bin_width(&self.criterion) if self.has_order[j] else self.criterion.n_stats
        cdef const double* own
        cdef double balance = 0
        cdef Parent parent
        bins.n = 0
        for b in range(missing + (not self.has_order[j])):
            own = sums + b * self.width
            for k in range(stride):
                bins.stats[bins.n * stride + k] = own[k]
            bins.n_rows[bins.n], bins.codes[bins.n] = <int32_t>own[self.width - 1], <int32_t>b
            bins.n += (weight_of(&self.criterion, own) > 0)
        own = sums + missing * self.width
        cdef Extra extra = Extra(weight_of(&self.criterion, own), <Py_ssize_t>own[self.width - 1])
        if self.has_order[j]:
            memcpy(self.search.missing, own, self.width * sizeof(double))
            parent = describe_parent(&self.search, self.search.total, 0, self.factors)
            best_threshold(&self.search, &parent, bins, extra, self.directions[j], cut)
        elif bins.n > 1:
            self.subsets.n_declared = missing
            self.subsets.best_subset(&self.search, self.search.total, j, cut)
        if not cut.found:
            return

        if self.has_order[j]:
            for b in range(missing):
                goes_right[b] = cut.above >= 0 and 2 * b >= cut.below + cut.above
            goes_right[missing] = not cut.missing_left
        else:
            for b in range(bins.n):
                goes_right[bins.codes[b]] = self.subsets.goes_right[b]
        if not extra.weight > 0:
            for b in range(bins.n):
                balance += weight_of(&self.criterion, bins.stats + b * stride) * (2 * goes_right[bins.codes[b]] - 1)
            goes_right[missing] = balance > 0
        for b in range(0 if self.has_order[j] else missing):
            if not weight_of(&self.criterion, sums + b * self.width) > 0:
                goes_right[b] = goes_right[missing]


def combine(const double[::1] left, const double[::1] right, double charge, double[::1] losses, choices, int32_t split):
    """Lowers a node's least loss for each number of leaves, less one, wherever this split's two sides can.

    `choices` [leaves - 1, 2] records the split, and the left side's leaves less one.
    """
    cdef int32_t[:, ::1] chosen = choices
    cdef Py_ssize_t a, b
    cdef double loss
    for a in range(min(left.shape[0], losses.shape[0] - 1)):
        for b in range(min(right.shape[0], losses.shape[0] - 1 - a)):
            loss = left[a] + right[b] + charge
            if loss < losses[a + b + 1]:
                losses[a + b + 1], chosen[a + b + 1, 0], chosen[a + b + 1, 1] = loss, split, <int32_t>a
