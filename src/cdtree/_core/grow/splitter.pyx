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
from cdtree._core.base.nodes cimport NO_BRANCH, Test
from cdtree._core.base.settings cimport ABSOLUTE, BY_GAIN, C45_MARGIN, C45_RATIO, Settings
from cdtree._core.criteria.impurity cimport clear
from cdtree._core.grow.column_order cimport ColumnOrder, column_at, plan_order, put_back
from cdtree._core.grow.column_search cimport draw_cut, search_column, search_tails
from cdtree._core.search.midpoints cimport FLOAT32, MICROSECONDS, below, threshold_between, widen_float32
from cdtree._core.search.search cimport Cut, new_cut
from cdtree._core.search.subsets cimport Subsets
from cdtree._core.sorted.counters cimport (
    Absolute, AnyClasses, AnyTargets, Counter, Kind, ManyEntropy, ManyGini, ManyWeighted, Squares, SquaresWeighted,
    TwoGini, TwoGiniWeighted, prepare,
)
from cdtree._core.sorted.entries cimport RETIRED, Entry, SortedColumn, count_known, is_missing, is_spent, value_of
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.medians cimport reserve_medians
from cdtree._core.sorted.problem cimport ListSearch, Problem
from cdtree._core.sorted.sort cimport SortedColumns
from cdtree._core.sorted.thresholds cimport MIN_BLOCK, Scan, block_size, scan_entries, try_cut

cdef double TIE_TOLERANCE = 1e-10  # relative to the node's impurity
cdef double ROUNDING = 4e-15  # of a gain between classes, relative to the node's weight


cdef void search_list(Kind* kind, Splitter splitter, const Counter* counter, Py_ssize_t j, Cut* cut) noexcept nogil:
    splitter.fetch(j)
    search_column(kind, counter, &splitter.search, splitter.subsets, j, splitter.column, splitter.entries, cut)


cdef inline bint search_gathered(
    Kind* kind, Splitter splitter, const Counter* counter, Py_ssize_t j, Cut* cut
) noexcept nogil:
    """Return whether the column varies at the node."""
    cdef ListSearch* search = &splitter.search
    cdef const SortedColumn* column = &search.problem.columns[j]
    cdef Py_ssize_t n_stored
    if not splitter.gatherer.looks_up(j):
        n_stored = splitter.gatherer.collect(j)
        if n_stored == 0:
            return False
        # Two levels, coded 0 and 1, can be divided in only the way that two numbers can.
        if Kind is not Absolute and n_stored < search.node.n and column.n_levels <= 2:
            if not (splitter.gatherer.n_tail[1] and is_missing(column, splitter.gatherer.tails[1][0])):
                search_tails(kind, counter, search, splitter.gatherer, j, cut)
                return True
    search_list(kind, splitter, counter, j, cut)
    return not is_spent(splitter.column, splitter.entries, search.node.n)


cdef inline double search_columns(
    Kind* kind, Splitter splitter, const Counter* counter, ColumnOrder* order, double best
) noexcept nogil:
    """Return the best gain. Each column that beats all before it leaves its test in the next of `cuts`."""
    cdef ListSearch* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Py_ssize_t min_leaf = problem.settings.min_leaf
    cdef Scan scan = Scan(NULL, NULL, search.node.n, min_leaf, search.node.n - min_leaf, 0, False, 0)
    cdef Cut* cut = splitter.cuts
    cdef Py_ssize_t turn, j, position
    cdef bint varies = not order.are_drawn

    # Most nodes are small, and there the set-up of a column would cost more than its search.
    cdef bint is_simple = block_size(problem, search.node.n) == 0 or problem.settings.random_cuts
    is_simple &= (
        problem.settings.min_leaf_weight == 0 and problem.criterion.loss != ABSOLUTE and problem.directions == NULL
    )
    # Random cuts wait on loads. Placing them all first lets those overlap.
    cdef bint are_placed = (
        is_simple and problem.settings.random_cuts and varies and order.n == problem.n_lists and search.node.n > 2
    )
    for j in range(problem.n_lists if are_placed else 0):
        scan.column, scan.entries = &problem.columns[j], search.lists + j * search.stride
        splitter.positions[j] = 0 if scan.entries[0] == RETIRED else draw_cut(search, &scan, j)

    for turn in range(order.n):
        j = column_at(order, splitter.gatherer, turn)
        cut[0] = new_cut(best, False)
        if not problem.n_lists:
            varies |= search_gathered(kind, splitter, counter, j, cut)
        else:
            scan.column, scan.entries = &problem.columns[j], search.lists + j * search.stride
            varies = varies or not is_spent(scan.column, scan.entries, search.node.n)
            if not is_simple or scan.column.is_categorical or scan.column.has_missing:
                search_list(kind, splitter, counter, j, cut)
            elif scan.entries[0] != RETIRED and problem.settings.random_cuts:
                position = splitter.positions[j] if are_placed else draw_cut(search, &scan, j)
                try_cut(kind, counter, search, &scan, position, cut)
            elif scan.entries[0] != RETIRED:
                scan_entries(kind, counter, search, &scan, 0, scan.last, search.node.nothing, cut)
        if cut.found:
            best, cut.feature = cut.gain, <int32_t>j
            cut += 1
        if best >= search.node.impurity - search.node.tolerance / 2:
            break  # no later column can do better than a perfect split
        if (varies and turn + 1 >= problem.settings.max_features) or problem.cancelled[0]:
            break
    return best


cdef const Cut* choose_by_gain(Kind* kind, Splitter splitter, const Counter* counter, Py_ssize_t only) noexcept nogil:
    cdef ListSearch* search = &splitter.search
    cdef const Problem* problem = &search.problem
    search.node.tolerance = max(
        TIE_TOLERANCE * search.node.impurity, ROUNDING * counter.weight if problem.criterion.n_classes else 0
    )
    cdef double least = search.node.tolerance if problem.settings.needs_gain else -1
    cdef ColumnOrder order = plan_order(search, splitter.gatherer, splitter.all_columns, only)
    cdef double best = search_columns(kind, splitter, counter, &order, least)
    put_back(&order)
    if best == least or best + search.node.tolerance < problem.settings.min_gain:
        return NULL

    best -= search.node.tolerance
    cdef Cut* cut = splitter.cuts
    while cut.gain < best:
        cut += 1
    cdef int32_t j = cut.feature
    if (
        problem.n_lists and cut.runner_up < best and not problem.columns[j].is_categorical
        and not problem.settings.random_cuts
    ):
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
    cdef ListSearch* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Cut* cuts = splitter.cuts
    cdef Py_ssize_t j, n_counted = 0
    cdef double bit = M_LN2 * counter.weight  # a gain of one bit, as a total in nats
    cdef double total = 0, best = -1
    search.node.tolerance = C45_MARGIN * bit
    for j in range(problem.n_features):
        cuts[j] = new_cut(-1, False)
        search_list(kind, splitter, counter, j, &cuts[j])
        if cuts[j].found and problem.columns[j].n_levels < problem.settings.many_levels:
            n_counted += 1
            total += cuts[j].gain
        if problem.cancelled[0]:
            return NULL
    if n_counted == 0 and problem.settings.choice == C45_RATIO:
        return NULL

    # From here on, `floor` holds what the test is judged by.
    for j in range(problem.n_features):
        if problem.settings.choice == C45_RATIO:
            cuts[j].found = cuts[j].found and cuts[j].gain > total / n_counted - (0.001 + C45_MARGIN) * bit
        if cuts[j].found:
            cuts[j].floor = cuts[j].gain / (cuts[j].split_info if problem.settings.choice == C45_RATIO else bit)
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
    prepare(kind, &counter, &splitter.search, splitter.search.node.total)
    if Kind is ManyEntropy or Kind is AnyClasses or Kind is ManyWeighted:
        if splitter.search.problem.settings.choice != BY_GAIN:
            return choose_like_c45(kind, splitter, &counter)
    return choose_by_gain(kind, splitter, &counter, only)


@cython.final
cdef class Splitter:
    """One worker's split search."""

    cdef int reserve(self, SortedColumns columns) except -1:
        """Allocate scratch space, once `search.problem` is set."""
        cdef ListSearch* search = &self.search
        cdef const Problem* problem = &search.problem
        cdef Py_ssize_t j, n_levels = 2, stats_size = problem.criterion.n_stats * sizeof(double)
        cdef Py_ssize_t n_edges = columns.n_rows // max(<int>MIN_BLOCK, 2 * problem.criterion.n_classes) + 2
        for j in range(problem.n_features):
            if problem.columns[j].is_categorical:
                n_levels = max(n_levels, problem.columns[j].n_distinct)
        # The builder adds up to two groups of missing values.
        self.subsets = Subsets(n_levels + 2, problem.criterion.n_stats)
        self.gatherer = None if problem.n_lists else Gatherer(columns)
        self.arena = Arena()
        search.node.criterion, search.node.settings = &problem.criterion, &problem.settings
        search.node.cancelled = problem.cancelled
        self.split.starts = search.starts = <Py_ssize_t*>self.arena.take((n_levels + 3) * sizeof(Py_ssize_t))
        self.split.goes_right = self.subsets.goes_right
        self.levels = <int32_t*>self.arena.take(2 * n_levels * sizeof(int32_t))
        if problem.criterion.loss == ABSOLUTE:
            reserve_medians(search, columns.n_rows, columns.n_table_rows, self.arena)
        self.positions = <Py_ssize_t*>self.arena.take(problem.n_features * sizeof(Py_ssize_t))
        self.all_columns = <int32_t*>self.arena.take(problem.n_features * sizeof(int32_t))
        for j in range(problem.n_features):
            self.all_columns[j] = <int32_t>j
        self.cuts = <Cut*>self.arena.take(problem.n_features * sizeof(Cut))
        search.node.total = <double*>self.arena.take(stats_size)
        search.node.nothing = <double*>self.arena.take(stats_size)
        clear(&problem.criterion, search.node.nothing)
        search.node.known = <double*>self.arena.take(stats_size)
        search.node.missing = <double*>self.arena.take(stats_size)
        search.node.left = <double*>self.arena.take(stats_size)
        search.node.right = <double*>self.arena.take(stats_size)
        search.counts = <int32_t*>self.arena.take(problem.criterion.n_classes * sizeof(int32_t))
        search.prefix = <double*>self.arena.take(n_edges * stats_size)
        search.bounds = <double*>self.arena.take(n_edges * sizeof(double))
        search.inverse_shares = <double*>self.arena.take(2 * stats_size)
        search.total_terms = <double*>self.arena.take(2 * (stats_size + sizeof(double)))
        search.terms = <double*>self.arena.take(stats_size)
        search.class_totals = <int32_t*>self.arena.take(2 * problem.criterion.n_classes * sizeof(int32_t))
        return 0

    cdef Split* choose(self, Py_ssize_t only) noexcept nogil:
        cdef const Cut* cut = self.best_cut(only)
        if cut == NULL:
            return NULL
        self.split.test = Test(0, max(cut.gain + cut.charge, 0.0), cut.feature, 0, 1, NULL)
        self.split.gain, self.split.entries = cut.gain, <Entry*>self.entries
        if self.column.is_categorical:
            self.split_by_levels()
        else:
            self.split_at_threshold(cut)
        return &self.split

    cdef inline void split_at_threshold(self, const Cut* cut) noexcept nogil:
        cdef const SortedColumn* column = self.column
        cdef const Settings* settings = self.search.node.settings
        cdef Split* split = &self.split
        cdef Py_ssize_t n_known = count_known(column, self.entries, self.search.node.n)
        split.n_groups = 2
        split.starts[0], split.starts[1], split.starts[2] = 0, cut.position, n_known
        split.goes_right[0], split.goes_right[1], split.goes_right[2] = False, True, not cut.missing_left
        if settings.random_cuts and cut.position < n_known and column.scale != MICROSECONDS:
            split.test.threshold = widen_float32(self.search.drawn) if column.scale == FLOAT32 else self.search.drawn
        else:
            split.test.threshold = threshold_between(
                column.scale, settings.midpoint, value_of(column, self.entries[cut.position - 1]),
                value_of(column, self.entries[cut.position]),
            )

    cdef inline void split_by_levels(self) noexcept nogil:
        cdef Split* split = &self.split
        cdef Py_ssize_t i, n = self.subsets.bins.n
        n -= split.starts[n] > count_known(self.column, self.entries, self.search.node.n)  # the last bin is the missing
        split.n_groups = split.test.n_levels = <int32_t>n
        split.test.levels, split.test.otherwise = self.levels, NO_BRANCH
        for i in range(n):
            self.levels[i] = <int32_t>value_of(self.column, self.entries[split.starts[i]])
            self.levels[n + i] = <int32_t>i if self.search.node.settings.multiway else split.goes_right[i]

    cdef inline const Cut* best_cut(self, Py_ssize_t only) noexcept nogil:
        cdef const Problem* problem = &self.search.problem
        cdef bint weighted = problem.weights != NULL
        if problem.criterion.loss == ABSOLUTE:
            return choose(<Absolute*>NULL, self, only)
        if problem.criterion.n_classes == 0 and not problem.criterion.is_plain_regression:
            return choose(<AnyTargets*>NULL, self, only)
        if problem.criterion.n_classes == 0:
            if weighted:
                return choose(<SquaresWeighted*>NULL, self, only)
            return choose(<Squares*>NULL, self, only)
        if problem.criterion.n_classes == 2 and not problem.criterion.entropy:
            if weighted:
                return choose(<TwoGiniWeighted*>NULL, self, only)
            return choose(<TwoGini*>NULL, self, only)
        cdef int few_classes = 9 if problem.criterion.entropy else 3
        if weighted and problem.layout.label_shift and problem.criterion.n_classes > few_classes:
            return choose(<ManyWeighted*>NULL, self, only)
        if weighted or not problem.layout.label_shift:
            return choose(<AnyClasses*>NULL, self, only)
        if problem.criterion.entropy:
            return choose(<ManyEntropy*>NULL, self, only)
        return choose(<ManyGini*>NULL, self, only)
