"""Chooses a node's test, by gain or by C4.5's rules.

By gain: with G the best, the first column that has a candidate within the tolerance of G wins, with its first such
candidate. So rounding, and with it the order of the rows, does not decide between equal splits.

C4.5 (Quinlan, 1993 and 1996) takes each column's best test, charges a threshold for the cuts that it was chosen
from, and takes the highest gain ratio among the tests with at least the mean gain.
"""

cimport cython
from libc.math cimport M_LN2, log
from libc.stdint cimport int32_t

from cdtree._core.counters cimport (
    AnyClasses, Counter, Kind, ManyEntropy, ManyGini, Squares, SquaresWeighted, TwoGini, TwoGiniWeighted, prepare,
)
from cdtree._core.entries cimport RETIRED, count_known, is_missing
from cdtree._core.impurity cimport clear, subtract, tally, weight_of, xlogx
from cdtree._core.memory cimport Arena
from cdtree._core.midpoints cimport below
from cdtree._core.problem cimport BY_GAIN, C45_RATIO, LEARN, Cut, Problem, Search, new_cut
from cdtree._core.subsets cimport Levels
from cdtree._core.thresholds cimport (
    MIN_BLOCK, Scan, block_size, count_cuts, narrow_by_weight, put_missing_left, scan_cuts, scan_entries, sum_blocks,
)

cdef double TIE_TOLERANCE = 1e-10  # relative to the node's impurity
cdef double ROUNDING = 4e-15  # of a gain between classes, relative to the node's weight
cdef double EPSILON = 1e-6  # C4.5's margin on weights, and on gains in bits per unit of weight


cdef inline void search_column(
    Kind* kind, Splitter splitter, const Counter* whole, Py_ssize_t feature, Cut* cut
) noexcept nogil:
    cdef Search* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Py_ssize_t n = search.n
    cdef const double* total = search.total
    cdef double missing_weight = 0
    cdef Scan scan
    scan.column = &problem.columns[feature]
    scan.entries = search.lists + feature * search.stride
    if is_missing(scan.column, scan.entries[0]):
        return
    scan.n, scan.missing_left = count_known(scan.column, scan.entries, n), False
    if scan.n < n:
        tally(problem, search.mean, scan.entries + scan.n, n - scan.n, search.nothing, search.missing)
        missing_weight = weight_of(problem, search.missing)
        if problem.missing != LEARN:  # the column is searched on its known rows alone
            subtract(problem, total, search.missing, search.known)
            total, n = search.known, scan.n

    if scan.column.is_categorical:
        splitter.levels.count(search, scan.column, scan.entries, scan.n, n)
        if problem.multiway:
            splitter.levels.try_multiway(search, total, missing_weight, cut)
        else:
            splitter.levels.best_subset(search, total, cut)
        return

    cdef Counter counter = whole[0]
    if total != search.total:
        prepare(kind, &counter, search, total)
    scan.first, scan.last = problem.min_leaf, min(scan.n, n - problem.min_leaf)
    if problem.choice != BY_GAIN:
        search_like_c45(kind, &counter, search, &scan, missing_weight, cut)
        return

    # With the missing rows on the right, the cut after the last known entry sets them apart.
    sum_blocks(kind, search, &scan)
    narrow_by_weight(problem, &scan, 0, missing_weight if scan.n < n else 0, problem.min_leaf_weight)
    scan_cuts(kind, &counter, search, &scan, cut)
    if scan.n < n:
        put_missing_left(search, &scan)
        scan.first, scan.last = max(1, problem.min_leaf - (n - scan.n)), scan.n - problem.min_leaf
        narrow_by_weight(problem, &scan, missing_weight, 0, problem.min_leaf_weight)
        scan_cuts(kind, &counter, search, &scan, cut)


cdef inline void search_like_c45(
    Kind* kind, const Counter* counter, Search* search, Scan* scan, double missing_weight, Cut* cut
) noexcept nogil:
    cdef const Problem* problem = &search.problem
    cdef double tenth = min(25.0, 0.1 * counter.weight / problem.n_declared_classes)
    narrow_by_weight(problem, scan, 0, 0, max(problem.min_leaf_weight, tenth - EPSILON))
    cdef Py_ssize_t n_cuts = count_cuts(scan)
    if n_cuts == 0:
        return
    cut.floor = cut.charge = log(n_cuts)
    sum_blocks(kind, search, scan)
    scan_cuts(kind, counter, search, scan, cut)

    cdef Cut first = new_cut(below(cut.gain - search.tolerance), True)
    if cut.found and cut.runner_up > first.floor:
        scan_cuts(kind, counter, search, scan, &first)
        if first.found:
            cut.gain, cut.position, cut.left_weight = first.gain, first.position, first.left_weight
    cut.gain -= cut.charge
    cut.found = cut.found and cut.gain > search.tolerance
    if cut.found:
        cut.split_info = (
            xlogx(problem, counter.weight + missing_weight) - xlogx(problem, missing_weight)
            - xlogx(problem, cut.left_weight) - xlogx(problem, counter.weight - cut.left_weight)
        )


cdef Py_ssize_t choose_by_gain(Kind* kind, Splitter splitter, const Counter* counter) noexcept nogil:
    cdef Search* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Cut* cuts = splitter.cuts
    cdef Py_ssize_t j
    search.tolerance = max(TIE_TOLERANCE * search.impurity, ROUNDING * counter.weight if problem.n_classes else 0)
    cdef double least = search.tolerance if problem.needs_gain else -1, best = least

    # Most nodes are small, and there the set-up of a column would cost more than its scan.
    cdef bint is_small = block_size(problem, search.n) == 0 and problem.min_leaf_weight == 0
    cdef Scan scan = Scan(NULL, NULL, search.n, problem.min_leaf, search.n - problem.min_leaf, 0, False)
    for j in range(problem.n_features):
        cuts[j] = new_cut(best, False)
        scan.column, scan.entries = &problem.columns[j], search.lists + j * search.stride
        if not is_small or scan.column.is_categorical or scan.column.has_missing:
            search_column(kind, splitter, counter, j, &cuts[j])
        elif scan.entries[0] != RETIRED:
            scan_entries(kind, counter, search, &scan, 0, scan.last, search.nothing, &cuts[j])
        best = max(best, cuts[j].gain)
        if best >= search.impurity - search.tolerance / 2 or problem.cancelled[0]:
            break  # no later column can do better than a perfect split
    if best == least or best + search.tolerance < problem.min_gain:
        return -1

    best -= search.tolerance
    j = 0
    while not cuts[j].found or cuts[j].gain < best:
        j += 1
    cdef Cut first = new_cut(below(best), True)
    if cuts[j].runner_up >= best or problem.columns[j].is_categorical:
        search_column(kind, splitter, counter, j, &first)
        if first.found:
            cuts[j] = first
    return j


cdef Py_ssize_t choose_like_c45(Kind* kind, Splitter splitter, const Counter* counter) noexcept nogil:
    cdef Search* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Cut* cuts = splitter.cuts
    cdef Py_ssize_t j, n_counted = 0
    cdef double bit = M_LN2 * counter.weight  # a gain of one bit, as a total in nats
    cdef double total = 0, best = -1
    search.tolerance = EPSILON * bit
    for j in range(problem.n_features):
        cuts[j] = new_cut(-1, False)
        search_column(kind, splitter, counter, j, &cuts[j])
        if cuts[j].found and problem.columns[j].n_levels < problem.many_levels:
            n_counted += 1
            total += cuts[j].gain
        if problem.cancelled[0]:
            return -1
    if n_counted == 0 and problem.choice == C45_RATIO:
        return -1

    # From here on, `floor` holds what the test is judged by.
    for j in range(problem.n_features):
        if problem.choice == C45_RATIO:
            cuts[j].found = cuts[j].found and cuts[j].gain > total / n_counted - (0.001 + EPSILON) * bit
        if cuts[j].found:
            cuts[j].floor = cuts[j].gain / (cuts[j].split_info if problem.choice == C45_RATIO else bit)
            best = max(best, cuts[j].floor)
    for j in range(problem.n_features):
        if cuts[j].found and cuts[j].floor > best - EPSILON:
            if problem.columns[j].is_categorical:
                search_column(kind, splitter, counter, j, &cuts[j])  # to have its levels at hand
            return j
    return -1


cdef Py_ssize_t choose(Kind* kind, Splitter splitter) noexcept nogil:
    cdef Counter counter
    prepare(kind, &counter, &splitter.search, splitter.search.total)
    if Kind is ManyEntropy or Kind is AnyClasses:
        if splitter.search.problem.choice != BY_GAIN:
            return choose_like_c45(kind, splitter, &counter)
    return choose_by_gain(kind, splitter, &counter)


@cython.final
cdef class Splitter:
    """One worker's split search."""

    cdef int reserve(self, Py_ssize_t n_rows) except -1:
        """Allocate scratch space, once `search.problem` is set."""
        cdef Search* search = &self.search
        cdef const Problem* problem = &search.problem
        cdef Py_ssize_t j, n_levels = 2, stats_size = problem.n_stats * sizeof(double)
        cdef Py_ssize_t n_edges = n_rows // max(<int>MIN_BLOCK, 2 * problem.n_classes) + 2
        for j in range(problem.n_features):
            if problem.columns[j].is_categorical:
                n_levels = max(n_levels, problem.columns[j].n_distinct)
        self.levels = Levels(n_levels + 2, problem.n_stats)  # the builder adds up to two groups of gaps
        self.arena = Arena()
        self.cuts = <Cut*>self.arena.take(problem.n_features * sizeof(Cut))
        search.total = <double*>self.arena.take(stats_size)
        search.nothing = <double*>self.arena.take(stats_size)
        clear(problem, search.nothing)
        search.known = <double*>self.arena.take(stats_size)
        search.missing = <double*>self.arena.take(stats_size)
        search.left = <double*>self.arena.take(stats_size)
        search.right = <double*>self.arena.take(stats_size)
        search.counts = <int32_t*>self.arena.take(problem.n_classes * sizeof(int32_t))
        search.prefix = <double*>self.arena.take(n_edges * stats_size)
        search.bounds = <double*>self.arena.take(n_edges * sizeof(double))
        search.inverse_shares = <double*>self.arena.take(2 * stats_size)
        search.class_totals = <int32_t*>self.arena.take(2 * problem.n_classes * sizeof(int32_t))
        return 0

    cdef Py_ssize_t choose(self) noexcept nogil:
        cdef const Problem* problem = &self.search.problem
        cdef bint weighted = problem.weights != NULL
        if problem.n_classes == 0:
            if weighted:
                return choose(<SquaresWeighted*>NULL, self)
            return choose(<Squares*>NULL, self)
        if problem.n_classes == 2 and not problem.entropy:
            if weighted:
                return choose(<TwoGiniWeighted*>NULL, self)
            return choose(<TwoGini*>NULL, self)
        if weighted or not problem.layout.label_shift:
            return choose(<AnyClasses*>NULL, self)
        if problem.entropy:
            return choose(<ManyEntropy*>NULL, self)
        return choose(<ManyGini*>NULL, self)
