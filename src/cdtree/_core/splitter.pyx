"""Chooses a node's test.

With G the best gain, the first column that has a candidate within the tolerance of G wins, with its first such
candidate. So rounding, and with it the order of the rows, does not decide between equal splits.
"""

cimport cython
from libc.stdint cimport int32_t

from cdtree._core.counters cimport (
    AnyClasses, Counter, Kind, ManyEntropy, ManyGini, Squares, SquaresWeighted, TwoGini, TwoGiniWeighted, prepare,
)
from cdtree._core.entries cimport RETIRED, count_known, is_missing
from cdtree._core.impurity cimport clear, tally, weight_of
from cdtree._core.memory cimport Arena
from cdtree._core.midpoints cimport below
from cdtree._core.problem cimport Cut, Problem, Search, new_cut
from cdtree._core.subsets cimport Levels
from cdtree._core.thresholds cimport (
    MIN_BLOCK, Scan, block_size, narrow_by_weight, put_missing_left, scan_cuts, scan_entries, sum_blocks,
)

cdef double TIE_TOLERANCE = 1e-10  # relative to the node's impurity
cdef double ROUNDING = 4e-15  # of a gain between classes, relative to the node's weight


cdef inline void search_column(
    Kind* kind, Splitter splitter, const Counter* counter, Py_ssize_t feature, Cut* cut
) noexcept nogil:
    cdef Search* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Py_ssize_t n = search.n
    cdef Scan scan
    scan.column = &problem.columns[feature]
    scan.entries = search.lists + feature * search.stride
    if is_missing(scan.column, scan.entries[0]):
        return
    scan.n = count_known(scan.column, scan.entries, n)
    if scan.column.is_categorical:
        splitter.levels.count(search, scan.column, scan.entries, scan.n, n)
        splitter.levels.best_subset(search, search.total, cut)
        return

    cdef double missing_weight = 0
    if scan.n < n:
        tally(problem, search.mean, scan.entries + scan.n, n - scan.n, search.nothing, search.missing)
        missing_weight = weight_of(problem, search.missing)

    # With the missing rows on the right, the cut after the last known entry sets them apart.
    sum_blocks(kind, search, &scan)
    scan.first, scan.last, scan.missing_left = problem.min_leaf, min(scan.n, n - problem.min_leaf), False
    narrow_by_weight(problem, &scan, 0, missing_weight, problem.min_leaf_weight)
    scan_cuts(kind, counter, search, &scan, cut)
    if scan.n < n:
        put_missing_left(search, &scan)
        scan.first, scan.last = max(1, problem.min_leaf - (n - scan.n)), scan.n - problem.min_leaf
        narrow_by_weight(problem, &scan, missing_weight, 0, problem.min_leaf_weight)
        scan_cuts(kind, counter, search, &scan, cut)


cdef Py_ssize_t choose_by_gain(Kind* kind, Splitter splitter) noexcept nogil:
    cdef Search* search = &splitter.search
    cdef Cut* cuts = splitter.cuts
    cdef Py_ssize_t j
    cdef double best = -1
    cdef Counter counter
    search.tolerance = TIE_TOLERANCE * search.impurity
    prepare(kind, &counter, search, search.total)
    if search.problem.n_classes:
        search.tolerance = max(search.tolerance, ROUNDING * counter.weight)

    # Most nodes are small, and there the set-up of a column would cost more than its scan.
    cdef bint is_small = block_size(&search.problem, search.n) == 0 and search.problem.min_leaf_weight == 0
    cdef Scan scan = Scan(NULL, NULL, search.n, search.problem.min_leaf, search.n - search.problem.min_leaf, 0, False)
    for j in range(search.problem.n_features):
        cuts[j] = new_cut(best, False)
        scan.column, scan.entries = &search.problem.columns[j], search.lists + j * search.stride
        if not is_small or scan.column.is_categorical or scan.column.has_missing:
            search_column(kind, splitter, &counter, j, &cuts[j])
        elif scan.entries[0] != RETIRED:
            scan_entries(kind, &counter, search, &scan, 0, scan.last, search.nothing, &cuts[j])
        best = max(best, cuts[j].gain)
        if best >= search.impurity - search.tolerance / 2 or splitter.cancelled[0]:
            break  # no later column can do better than a perfect split
    if best == -1:
        return -1

    best -= search.tolerance
    j = 0
    while cuts[j].gain < best:
        j += 1
    cdef Cut first = new_cut(below(best), True)
    if cuts[j].runner_up >= best or search.problem.columns[j].is_categorical:
        search_column(kind, splitter, &counter, j, &first)
        if first.found:
            cuts[j] = first
    return j


@cython.final
cdef class Splitter:
    """One worker's split search."""

    cdef int reserve(self, Py_ssize_t n_rows) except -1:
        """Allocate scratch space, once `search.problem` is set."""
        cdef Search* search = &self.search
        cdef const Problem* problem = &search.problem
        cdef Py_ssize_t j, n_levels = 0, stats_size = problem.n_stats * sizeof(double)
        cdef Py_ssize_t n_edges = n_rows // max(<int>MIN_BLOCK, 2 * problem.n_classes) + 2
        for j in range(problem.n_features):
            if problem.columns[j].is_categorical:
                n_levels = max(n_levels, problem.columns[j].n_distinct)
        self.levels = Levels(n_levels + 1, problem.n_stats)
        self.arena = Arena()
        self.cuts = <Cut*>self.arena.take(problem.n_features * sizeof(Cut))
        search.total = <double*>self.arena.take(stats_size)
        search.nothing = <double*>self.arena.take(stats_size)
        clear(problem, search.nothing)
        search.known = <double*>self.arena.take(stats_size)
        search.missing = <double*>self.arena.take(stats_size)
        search.left = <double*>self.arena.take(stats_size)
        search.right = <double*>self.arena.take(stats_size)
        search.counts = <int32_t*>self.arena.take(2 * problem.n_classes * sizeof(int32_t))
        search.prefix = <double*>self.arena.take(n_edges * stats_size)
        search.bounds = <double*>self.arena.take(n_edges * sizeof(double))
        return 0

    cdef Py_ssize_t choose(self) noexcept nogil:
        cdef const Problem* problem = &self.search.problem
        cdef bint weighted = problem.weights != NULL
        if problem.n_classes == 0:
            if weighted:
                return choose_by_gain(<SquaresWeighted*>NULL, self)
            return choose_by_gain(<Squares*>NULL, self)
        if problem.n_classes == 2 and not problem.entropy:
            if weighted:
                return choose_by_gain(<TwoGiniWeighted*>NULL, self)
            return choose_by_gain(<TwoGini*>NULL, self)
        if weighted or not problem.layout.label_shift:
            return choose_by_gain(<AnyClasses*>NULL, self)
        if problem.entropy:
            return choose_by_gain(<ManyEntropy*>NULL, self)
        return choose_by_gain(<ManyGini*>NULL, self)
