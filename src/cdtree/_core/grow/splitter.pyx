"""Chooses a node's test, by gain or by C4.5's rules.

By gain: with G the best, the first column that has a candidate within the tolerance of G wins, with its first such
candidate. So rounding, and with it the order of the rows, does not decide between equal splits. If
columns are drawn at random, "first" is in the order of the draws.

C4.5 (Quinlan, 1993 and 1996) takes each column's best test, charges a threshold for the cuts that it was chosen
from, and takes the highest gain ratio among the tests with at least the mean gain.
"""

cimport cython
from libc.math cimport M_LN2
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.criteria.impurity cimport clear
from cdtree._core.grow.column_order cimport Turns, column_at, plan_turns, put_back
from cdtree._core.grow.column_search cimport draw_cut, search_column, search_tails
from cdtree._core.search.midpoints cimport below
from cdtree._core.search.subsets cimport Levels
from cdtree._core.sorted.counters cimport (
    Absolute, AnyClasses, AnyTargets, Counter, Kind, ManyEntropy, ManyGini, ManyWeighted, Squares, SquaresWeighted,
    TwoGini, TwoGiniWeighted, prepare,
)
from cdtree._core.sorted.entries cimport RETIRED, SortedColumn, is_missing, is_spent
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.medians cimport reserve_medians
from cdtree._core.sorted.problem cimport ABSOLUTE, BY_GAIN, C45_MARGIN, C45_RATIO, Cut, Problem, Search, new_cut
from cdtree._core.sorted.sort cimport SortedColumns
from cdtree._core.sorted.thresholds cimport MIN_BLOCK, Scan, block_size, scan_entries, try_cut

cdef double TIE_TOLERANCE = 1e-10  # relative to the node's impurity
cdef double ROUNDING = 4e-15  # of a gain between classes, relative to the node's weight


cdef void search_list(Kind* kind, Splitter splitter, const Counter* counter, Py_ssize_t j, Cut* cut) noexcept nogil:
    splitter.fetch(j)
    search_column(kind, counter, &splitter.search, splitter.levels, j, splitter.column, splitter.entries, cut)


cdef inline bint search_gathered(
    Kind* kind, Splitter splitter, const Counter* counter, Py_ssize_t j, Cut* cut
) noexcept nogil:
    """Return whether the column varies at the node."""
    cdef Search* search = &splitter.search
    cdef const SortedColumn* column = &search.problem.columns[j]
    cdef Py_ssize_t n_stored
    if not splitter.gatherer.looks_up(j):
        n_stored = splitter.gatherer.collect(j)
        if n_stored == 0:
            return False
        # Two levels, coded 0 and 1, can be divided in only the way that two numbers can.
        if Kind is not Absolute and n_stored < search.n and column.n_levels <= 2:
            if not (splitter.gatherer.n_tail[1] and is_missing(column, splitter.gatherer.tails[1][0])):
                search_tails(kind, counter, search, splitter.gatherer, j, cut)
                return True
    search_list(kind, splitter, counter, j, cut)
    return not is_spent(splitter.column, splitter.entries, search.n)


cdef inline double search_columns(
    Kind* kind, Splitter splitter, const Counter* counter, Turns* turns, double best
) noexcept nogil:
    """Return the best gain. Each column that beats all before it leaves its test in the next of `cuts`."""
    cdef Search* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Scan scan = Scan(NULL, NULL, search.n, problem.min_leaf, search.n - problem.min_leaf, 0, False, 0)
    cdef Cut* cut = splitter.cuts
    cdef Py_ssize_t turn, j, position
    cdef bint varies = not turns.are_drawn

    # Most nodes are small, and there the set-up of a column would cost more than its search.
    cdef bint is_simple = block_size(problem, search.n) == 0 or problem.random_cuts
    is_simple &= problem.min_leaf_weight == 0 and problem.loss != ABSOLUTE and problem.directions == NULL
    # Random cuts wait on loads. Placing them all first lets those overlap.
    cdef bint are_placed = is_simple and problem.random_cuts and varies and turns.n == problem.n_lists and search.n > 2
    for j in range(problem.n_lists if are_placed else 0):
        scan.column, scan.entries = &problem.columns[j], search.lists + j * search.stride
        splitter.positions[j] = 0 if scan.entries[0] == RETIRED else draw_cut(search, &scan, j)

    for turn in range(turns.n):
        j = column_at(turns, splitter.gatherer, turn)
        cut[0] = new_cut(best, False)
        if not problem.n_lists:
            varies |= search_gathered(kind, splitter, counter, j, cut)
        else:
            scan.column, scan.entries = &problem.columns[j], search.lists + j * search.stride
            varies = varies or not is_spent(scan.column, scan.entries, search.n)
            if not is_simple or scan.column.is_categorical or scan.column.has_missing:
                search_list(kind, splitter, counter, j, cut)
            elif scan.entries[0] != RETIRED and problem.random_cuts:
                position = splitter.positions[j] if are_placed else draw_cut(search, &scan, j)
                try_cut(kind, counter, search, &scan, position, cut)
            elif scan.entries[0] != RETIRED:
                scan_entries(kind, counter, search, &scan, 0, scan.last, search.nothing, cut)
        if cut.found:
            best, cut.feature = cut.gain, <int32_t>j
            cut += 1
        if best >= search.impurity - search.tolerance / 2:
            break  # no later column can do better than a perfect split
        if (varies and turn + 1 >= problem.max_features) or problem.cancelled[0]:
            break
    return best


cdef const Cut* choose_by_gain(Kind* kind, Splitter splitter, const Counter* counter, Py_ssize_t only) noexcept nogil:
    cdef Search* search = &splitter.search
    cdef const Problem* problem = &search.problem
    search.tolerance = max(TIE_TOLERANCE * search.impurity, ROUNDING * counter.weight if problem.n_classes else 0)
    cdef double least = search.tolerance if problem.needs_gain else -1
    cdef Turns turns = plan_turns(search, splitter.gatherer, splitter.deck, only)
    cdef double best = search_columns(kind, splitter, counter, &turns, least)
    put_back(&turns)
    if best == least or best + search.tolerance < problem.min_gain:
        return NULL

    best -= search.tolerance
    cdef Cut* cut = splitter.cuts
    while cut.gain < best:
        cut += 1
    cdef int32_t j = cut.feature
    if problem.n_lists and cut.runner_up < best and not problem.columns[j].is_categorical and not problem.random_cuts:
        splitter.fetch(j)
        return cut
    cut[0] = new_cut(below(best), True)
    search_list(kind, splitter, counter, j, cut)
    if not cut.found:  # the tails' sums were rounded differently
        cut[0] = new_cut(least, False)
        search_list(kind, splitter, counter, j, cut)
    cut.feature = j
    return cut if cut.found else NULL


cdef const Cut* choose_like_c45(Kind* kind, Splitter splitter, const Counter* counter) noexcept nogil:
    cdef Search* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Cut* cuts = splitter.cuts
    cdef Py_ssize_t j, n_counted = 0
    cdef double bit = M_LN2 * counter.weight  # a gain of one bit, as a total in nats
    cdef double total = 0, best = -1
    search.tolerance = C45_MARGIN * bit
    for j in range(problem.n_features):
        cuts[j] = new_cut(-1, False)
        search_list(kind, splitter, counter, j, &cuts[j])
        if cuts[j].found and problem.columns[j].n_levels < problem.many_levels:
            n_counted += 1
            total += cuts[j].gain
        if problem.cancelled[0]:
            return NULL
    if n_counted == 0 and problem.choice == C45_RATIO:
        return NULL

    # From here on, `floor` holds what the test is judged by.
    for j in range(problem.n_features):
        if problem.choice == C45_RATIO:
            cuts[j].found = cuts[j].found and cuts[j].gain > total / n_counted - (0.001 + C45_MARGIN) * bit
        if cuts[j].found:
            cuts[j].floor = cuts[j].gain / (cuts[j].split_info if problem.choice == C45_RATIO else bit)
            best = max(best, cuts[j].floor)
    for j in range(problem.n_features):
        if cuts[j].found and cuts[j].floor > best - C45_MARGIN:
            if problem.columns[j].is_categorical:
                search_list(kind, splitter, counter, j, &cuts[j])  # to have its levels at hand
            splitter.fetch(j)
            cuts[j].feature = <int32_t>j
            return &cuts[j]
    return NULL


cdef const Cut* choose(Kind* kind, Splitter splitter, Py_ssize_t only) noexcept nogil:
    cdef Counter counter
    prepare(kind, &counter, &splitter.search, splitter.search.total)
    if Kind is ManyEntropy or Kind is AnyClasses or Kind is ManyWeighted:
        if splitter.search.problem.choice != BY_GAIN:
            return choose_like_c45(kind, splitter, &counter)
    return choose_by_gain(kind, splitter, &counter, only)


@cython.final
cdef class Splitter:
    """One worker's split search."""

    cdef int reserve(self, SortedColumns columns) except -1:
        """Allocate scratch space, once `search.problem` is set."""
        cdef Search* search = &self.search
        cdef const Problem* problem = &search.problem
        cdef Py_ssize_t j, n_levels = 2, stats_size = problem.n_stats * sizeof(double)
        cdef Py_ssize_t n_edges = columns.n_rows // max(<int>MIN_BLOCK, 2 * problem.n_classes) + 2
        for j in range(problem.n_features):
            if problem.columns[j].is_categorical:
                n_levels = max(n_levels, problem.columns[j].n_distinct)
        # The builder adds up to two groups of gaps.
        self.levels = Levels(n_levels + 2, problem.n_stats, columns.n_rows if problem.loss == ABSOLUTE else 0)
        self.gatherer = None if problem.n_lists else Gatherer(columns)
        self.arena = Arena()
        if problem.loss == ABSOLUTE:
            reserve_medians(search, columns.n_rows, columns.n_table_rows, self.arena)
        self.positions = <Py_ssize_t*>self.arena.take(problem.n_features * sizeof(Py_ssize_t))
        self.deck = <int32_t*>self.arena.take(problem.n_features * sizeof(int32_t))
        for j in range(problem.n_features):
            self.deck[j] = <int32_t>j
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
        search.total_terms = <double*>self.arena.take(2 * (stats_size + sizeof(double)))
        search.terms = <double*>self.arena.take(stats_size)
        search.class_totals = <int32_t*>self.arena.take(2 * problem.n_classes * sizeof(int32_t))
        return 0

    cdef const Cut* choose(self, Py_ssize_t only) noexcept nogil:
        cdef const Problem* problem = &self.search.problem
        cdef bint weighted = problem.weights != NULL
        if problem.loss == ABSOLUTE:
            return choose(<Absolute*>NULL, self, only)
        if problem.n_classes == 0 and not problem.is_plain_regression:
            return choose(<AnyTargets*>NULL, self, only)
        if problem.n_classes == 0:
            if weighted:
                return choose(<SquaresWeighted*>NULL, self, only)
            return choose(<Squares*>NULL, self, only)
        if problem.n_classes == 2 and not problem.entropy:
            if weighted:
                return choose(<TwoGiniWeighted*>NULL, self, only)
            return choose(<TwoGini*>NULL, self, only)
        if weighted and problem.layout.label_shift and problem.n_classes > (9 if problem.entropy else 3):
            return choose(<ManyWeighted*>NULL, self, only)
        if weighted or not problem.layout.label_shift:
            return choose(<AnyClasses*>NULL, self, only)
        if problem.entropy:
            return choose(<ManyEntropy*>NULL, self, only)
        return choose(<ManyGini*>NULL, self, only)
