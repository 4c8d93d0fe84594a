"""A leaf's best split, from its histogram.

A Newton step is the squared error's mean, with the hessians as weights; so the builder's own searches serve. All cuts
are first scored at once, which bounds what each column can gain. The search of thresholds then sees only the columns
that may win, and in those only the cuts that may.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from cdtree._core.base.cancel cimport Signal
from cdtree._core.base.cpu cimport load_kernels
from cdtree._core.base.draws cimport draw_below, draw_share, order_seed
from cdtree._core.base.hints cimport unlikely
from cdtree._core.base.memory cimport Arena
from cdtree._core.base.settings cimport BY_GAIN, LEARN, SQUARED
from cdtree._core.boost.layout cimport BinLayout, BinnedColumn
from cdtree._core.boost.types cimport CHUNK_BINS, BoostKernels, Limits
from cdtree._core.criteria.criterion cimport new_criterion
from cdtree._core.criteria.impurity cimport score
from cdtree._core.search.bin_thresholds cimport Extra, Parent, best_threshold, describe_parent
from cdtree._core.search.histogram cimport Histogram
from cdtree._core.search.search cimport Cut, new_cut
from cdtree._core.search.subsets cimport Subsets

cdef const BoostKernels* kernels = <const BoostKernels*>load_kernels("cdtree._core.boost.kernels")

cdef double TIE_TOLERANCE = 1e-10  # relative to a score


cdef inline Sums sums_at(const double* histogram, Py_ssize_t n_bins, Py_ssize_t b) noexcept nogil:
    return Sums(histogram[b], histogram[n_bins + b], histogram[2 * n_bins + b])


cdef inline Sums less(Sums a, Sums b) noexcept nogil:
    return Sums(a.gradient - b.gradient, a.hessian - b.hessian, a.n_rows - b.n_rows)


cdef inline Sums plus(Sums a, Sums b) noexcept nogil:
    return Sums(a.gradient + b.gradient, a.hessian + b.hessian, a.n_rows + b.n_rows)


cdef inline void as_stats(Finder finder, Sums sums, double* stats) noexcept nogil:
    stats[0], stats[1] = sums.hessian * finder.hessian_unit, sums.gradient * finder.gradient_unit


cdef inline void put_bin(Finder finder, Histogram* bins, Py_ssize_t width, Sums sums, Py_ssize_t code) noexcept nogil:
    as_stats(finder, sums, bins.stats + bins.n * width)
    bins.n_rows[bins.n], bins.codes[bins.n] = <int32_t>min(sums.n_rows, 2e9), <int32_t>code
    bins.n += sums.n_rows > 0


cdef inline bint is_drawn(Finder finder, const Leaf* leaf, Py_ssize_t j) noexcept nogil:
    """One column always is."""
    return (
        finder.max_features >= 1 or draw_share(leaf.seed, j) < finder.max_features
        or j == draw_below(order_seed(leaf.seed), 0, finder.layout.n_columns)
    )


cdef inline void place_missing(const BinnedColumn* column, Leaf* leaf) noexcept nogil:
    """For a leaf that has none."""
    leaf.goes_right[column.n_values] = (
        leaf.goes_right[column.usual_bin] if column.is_filled else leaf.sums.n_rows > 2 * leaf.left.n_rows
    )


cdef void try_thresholds(Finder finder, Leaf* leaf, const double* histogram, Py_ssize_t j, double least) noexcept nogil:
    """Bins are merged wherever the cut between them scores under `least`."""
    cdef const BinnedColumn* column = &finder.layout.columns[j]
    cdef const double* own = finder.scores + column.first_bin
    cdef const double* copied = finder.scores + (column.first_copy if column.first_copy >= 0 else column.first_bin)
    cdef Py_ssize_t b, n_bins = finder.layout.n_bins, n = column.n_values
    cdef Sums sums, before = Sums(0, 0, 0)
    histogram += column.first_bin
    finder.merged.n = 0
    for b in range(n):
        if unlikely(max(own[b], copied[b]) >= least) or b == n - 1:
            sums = sums_at(histogram, n_bins, b)
            put_bin(finder, &finder.merged, 2, less(sums, before), b)
            before = sums
    cdef Sums missing = less(leaf.sums, before)
    cdef Parent parent = describe_parent(&finder.search, finder.search.total, 0, NULL)
    cdef Cut cut = new_cut(leaf.gain, False)
    as_stats(finder, missing, finder.search.missing)
    best_threshold(
        &finder.search, &parent, &finder.merged, Extra(finder.search.missing[0], <Py_ssize_t>missing.n_rows),
        column.direction, &cut,
    )
    if cut.found:
        take_threshold(leaf, column, j, histogram, n_bins, &cut)


cdef inline double bounded_score(Finder finder, const Leaf* leaf, Sums sums, double* step) noexcept nogil:
    """The score of some of a leaf's rows, whose step must stay within its bounds."""
    cdef double gradient = sums.gradient * finder.gradient_unit
    cdef double weight = sums.hessian * finder.hessian_unit + finder.criterion.l2
    step[0] = min(max(gradient / weight, leaf.lowest), leaf.highest)
    return step[0] * (2 * gradient - weight * step[0])


cdef void try_bounded(Finder finder, Leaf* leaf, const double* histogram, Py_ssize_t j) noexcept nogil:
    """Below a split on a monotonic column, a cut gains only what its steps do once they are clipped."""
    cdef const BinnedColumn* column = &finder.layout.columns[j]
    cdef Py_ssize_t b, missing_left, n_bins = finder.layout.n_bins
    cdef double gain, low, high, parent = bounded_score(finder, leaf, leaf.sums, &low)
    cdef Cut cut = new_cut(leaf.gain, False)
    histogram += column.first_bin
    cdef Sums left, right, missing = less(leaf.sums, sums_at(histogram, n_bins, column.n_values - 1))
    for missing_left in range(1 + (missing.n_rows > 0)):
        for b in range(column.n_values):
            left = plus(sums_at(histogram, n_bins, b), missing) if missing_left else sums_at(histogram, n_bins, b)
            right = less(leaf.sums, left)
            if min(left.n_rows, right.n_rows) < finder.settings.min_leaf:
                continue
            gain = bounded_score(finder, leaf, left, &low) + bounded_score(finder, leaf, right, &high) - parent
            if gain > cut.gain and low != high and (high - low) * column.direction >= 0:
                cut.found, cut.gain, cut.below, cut.missing_left = True, gain, b, missing_left
    if cut.found:
        take_threshold(leaf, column, j, histogram, n_bins, &cut)


cdef inline void take_threshold(
    Leaf* leaf, const BinnedColumn* column, Py_ssize_t j, const double* histogram, Py_ssize_t n_bins, const Cut* cut
) noexcept nogil:
    """`histogram` starts at the column. The threshold goes half way along any empty bins."""
    cdef Py_ssize_t first = cut.below, last = cut.below, n = column.n_values
    cdef Sums missing = less(leaf.sums, sums_at(histogram, n_bins, n - 1))
    cdef const double* n_rows = histogram + 2 * n_bins
    while first and n_rows[first - 1] == n_rows[first]:
        first -= 1
    while last < n - 1 and n_rows[last + 1] == n_rows[last]:
        last += 1
    leaf.gain, leaf.column, leaf.threshold = (
        cut.gain, <int32_t>j, <int32_t>(last if last == n - 1 else (first + last) // 2)
    )
    leaf.left = (
        plus(sums_at(histogram, n_bins, last), missing) if cut.missing_left else sums_at(histogram, n_bins, last)
    )
    memset(leaf.goes_right, 0, leaf.threshold + 1)
    memset(leaf.goes_right + leaf.threshold + 1, 1, n - leaf.threshold - 1)
    leaf.goes_right[n] = not cut.missing_left
    if missing.n_rows == 0:
        place_missing(column, leaf)


cdef void try_subsets(Finder finder, Leaf* leaf, const double* histogram, Py_ssize_t j) noexcept nogil:
    cdef const BinnedColumn* column = &finder.layout.columns[j]
    cdef Histogram* bins = &finder.subsets.bins
    cdef Py_ssize_t b, i, n_bins = finder.layout.n_bins, n = column.n_values
    cdef Sums sums, own, before = Sums(0, 0, 0)
    cdef double ceiling = 0
    histogram += column.first_bin
    bins.n = 0
    for b in range(n + 1):
        sums = sums_at(histogram, n_bins, b)
        own, before = less(sums, before), sums
        ceiling += own.gradient * own.gradient / max(own.hessian, 1.0)
        put_bin(finder, bins, 3, own, b)
    ceiling -= leaf.sums.gradient * leaf.sums.gradient / leaf.sums.hessian
    if not ceiling * finder.gradient_unit * finder.gradient_unit / finder.hessian_unit > leaf.gain:
        return  # not even a branch for each level would gain more
    cdef Cut cut = new_cut(leaf.gain, False)
    finder.subsets.n_declared = n
    finder.subsets.best_subset(&finder.search, finder.search.total, j, &cut)
    if not cut.found:
        return

    leaf.gain, leaf.column, leaf.left = cut.gain, <int32_t>j, Sums(0, 0, 0)
    memset(leaf.is_listed, 0, n + 1)
    for i in range(bins.n):
        b = bins.codes[i]
        leaf.is_listed[b], leaf.goes_right[b] = True, finder.subsets.goes_right[i]
        if not leaf.goes_right[b]:
            own = sums_at(histogram, n_bins, b)
            leaf.left = plus(leaf.left, less(own, sums_at(histogram, n_bins, b - 1)) if b else own)
    if not leaf.is_listed[n]:
        place_missing(column, leaf)
    for b in range(n):
        leaf.goes_right[b] = leaf.goes_right[b if leaf.is_listed[b] else n]


cdef inline void rule_out(Finder finder, Py_ssize_t start, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t b, first = start // CHUNK_BINS, last = (start + n - 1) // CHUNK_BINS
    memset(finder.scores + start, 0, n * sizeof(double))
    memset(finder.highest + first, 0, (last - first + 1) * sizeof(double))
    for b in range(first * CHUNK_BINS, start):
        finder.highest[first] = max(finder.highest[first], finder.scores[b])
    for b in range(start + n, (last + 1) * CHUNK_BINS):
        finder.highest[last] = max(finder.highest[last], finder.scores[b])


@cython.final
cdef class Finder:
    def __init__(self, BinLayout layout, settings):
        self.layout, self.max_features, self.signal = layout, settings.max_features, Signal()
        self.arena, self.subsets = Arena(), Subsets(257, 3)
        memset(self.subsets.bins.stats, 0, 257 * 3 * sizeof(double))
        self.criterion = new_criterion(0, 1, False, SQUARED)
        self.criterion.l2, self.settings.min_leaf = settings.l2, settings.min_leaf
        self.settings.missing, self.settings.choice = LEARN, BY_GAIN
        self.settings.category_penalty, self.settings.max_free_levels = settings.category_penalty, 4
        self.search.criterion, self.search.settings = &self.criterion, &self.settings
        self.search.cancelled = &self.signal.cancelled
        cdef double* stats = <double*>self.arena.take_zeros(15 * sizeof(double))
        self.search.total, self.search.nothing, self.search.missing = stats, stats + 3, stats + 6
        self.search.left, self.search.right = stats + 9, stats + 12
        self.scores = <double*>self.arena.take(layout.n_scanned * sizeof(double))
        self.highest = <double*>self.arena.take(layout.n_scanned // CHUNK_BINS * sizeof(double))
        self.merged.stats = <double*>self.arena.take(2 * 257 * sizeof(double))
        self.merged.n_rows = <int32_t*>self.arena.take(257 * sizeof(int32_t))
        self.merged.codes = <int32_t*>self.arena.take(257 * sizeof(int32_t))

    cdef void find(self, Leaf* leaf, const double* histogram) noexcept nogil:
        cdef const BinnedColumn* column
        cdef Py_ssize_t b, j, chunk, n_chunks = self.layout.n_scanned // CHUNK_BINS
        cdef Limits limits = Limits(
            leaf.sums.gradient, leaf.sums.hessian, leaf.sums.n_rows, self.criterion.l2 / self.hessian_unit,
            self.settings.min_leaf,
        )
        cdef double best, least, unit = self.gradient_unit * self.gradient_unit / self.hessian_unit  # of a score
        as_stats(self, leaf.sums, self.search.total)
        self.search.lowest, self.search.highest = leaf.lowest, leaf.highest
        self.search.n_unmerged, self.search.impurity = 1, self.noise
        cdef double parent = score(&self.criterion, self.search.total), no_gain = TIE_TOLERANCE * parent
        leaf.gain = no_gain

        cdef bint is_bounded = leaf.lowest > -INFINITY or leaf.highest < INFINITY
        if is_bounded:
            for j in range(self.layout.n_numeric):
                if is_drawn(self, leaf, j):
                    try_bounded(self, leaf, histogram, j)
        else:
            kernels.score_cuts(histogram, self.layout.n_bins, n_chunks, &limits, self.scores, self.highest)
        while not is_bounded:
            best, least, b = 0, (leaf.gain + parent) / unit * (1 + TIE_TOLERANCE), 0
            for chunk in range(n_chunks):
                best = max(best, self.highest[chunk])
            if not best > least:
                break
            while self.highest[b // CHUNK_BINS] < best:
                b += CHUNK_BINS
            while self.scores[b] < best:
                b += 1
            j = self.layout.column_of[b]
            column = &self.layout.columns[j]
            if is_drawn(self, leaf, j):
                try_thresholds(self, leaf, histogram, j, least if column.direction else best)
            rule_out(self, column.first_bin, column.n_values)
            if column.first_copy >= 0:
                rule_out(self, column.first_copy, column.n_values)
        for j in range(self.layout.n_numeric, self.layout.n_columns):
            if is_drawn(self, leaf, j):
                try_subsets(self, leaf, histogram, j)
        if leaf.gain == no_gain:
            leaf.gain = 0
