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
from libc.string cimport memcpy

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport NO_BRANCH, Test
from cdtree._core.base.settings cimport ABSOLUTE, BY_GAIN, C45_MARGIN, C45_RATIO, LEARN, Settings
from cdtree._core.counted.counts cimport Counts
from cdtree._core.counted.few_rows cimport UNSUITED, FewRowSearch, Lane, LaneCut
from cdtree._core.criteria.impurity cimport clear, weight_of
from cdtree._core.grow.column_order cimport ColumnOrder, column_at, plan_order, put_back
from cdtree._core.grow.column_search cimport draw_cut, search_column, search_tails
from cdtree._core.grow.counted_search cimport search_counted
from cdtree._core.search.bin_thresholds cimport describe_parent
from cdtree._core.search.histogram cimport Histogram, bin_width
from cdtree._core.search.midpoints cimport FLOAT32, MICROSECONDS, below, threshold_between, widen_float32
from cdtree._core.search.search cimport NO_GAIN, Cut, Search, new_cut
from cdtree._core.search.subsets cimport Subsets
from cdtree._core.sorted.counters cimport (
    Absolute, AnyClasses, AnyTargets, Counter, Kind, ManyEntropy, ManyGini, ManyWeighted, Squares, SquaresWeighted,
    TwoGini, TwoGiniWeighted, prepare,
)
from cdtree._core.sorted.entries cimport (
    RETIRED, Entry, SortedColumn, count_known, find_runs, is_missing, is_spent, value_of,
)
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.medians cimport reserve_medians
from cdtree._core.sorted.problem cimport ListSearch, Problem, least_side_weight
from cdtree._core.sorted.sort cimport SortedColumns
from cdtree._core.sorted.thresholds cimport MIN_BLOCK, Scan, block_size, scan_entries, try_cut

cdef enum:
    BATCH = 16  # columns that a node of few rows reads before it looks for a perfect split among them

cdef double TIE_TOLERANCE = 1e-10  # relative to the node's impurity
cdef double ROUNDING = 4e-15  # of a gain between classes, relative to the node's weight


cdef inline bint is_perfect(const Search* node, double gain) noexcept nogil:
    """Whether no later column can do better."""
    return gain >= node.impurity - node.tolerance / 2


cdef inline void prepare_scans(Kind* kind, Splitter splitter, Counter* counter) noexcept nogil:
    cdef ListSearch* search = &splitter.search
    prepare(kind, counter, search, search.node.total)
    if splitter.counts is not None:
        splitter.whole = describe_parent(
            &search.node, search.node.total, least_side_weight(&search.problem), splitter.factors
        )


cdef void search_any(Kind* kind, Splitter splitter, const Counter* counter, Py_ssize_t j, Cut* cut) noexcept nogil:
    if splitter.search.problem.columns[j].slot >= 0:
        search_counted(&splitter.search, &splitter.whole, splitter.counts, splitter.subsets, j, cut)
        return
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
    search_any(kind, splitter, counter, j, cut)
    return not is_spent(splitter.column, splitter.entries, search.node.n)


cdef inline bint search_pair(Splitter splitter, ColumnOrder* order) noexcept nogil:
    """Two rows are split perfectly by the first column in which they differ. Returns False if that needs a search."""
    cdef Py_ssize_t turn, j
    for turn in range(order.n):
        j = column_at(order, splitter.gatherer, turn)
        if splitter.few.slots[j] == UNSUITED:
            return False
        if splitter.few.split_pair(splitter.search.rows, &splitter.search.node, j, &splitter.lane_cut):
            splitter.is_of_few, splitter.cut.feature = True, <int32_t>j
            return True
    return False


cdef inline bint search_few_rows(Splitter splitter, ColumnOrder* order) noexcept nogil:
    """Search the columns that suit it, and return whether any others are still to be searched."""
    cdef ListSearch* search = &splitter.search
    cdef Py_ssize_t first, max_features = search.problem.settings.max_features
    splitter.few.enter(search.rows, &search.node)
    while True:
        first = order.n_tried
        order.n_tried = min(first + BATCH, order.n, max(max_features, first + 1))
        column_at(order, splitter.gatherer, order.n_tried - 1)
        splitter.few.add(order.columns + order.start, first, order.n_tried)
        if order.n_tried == order.n:
            break
        if order.n_tried >= max_features and (splitter.few.n_lanes or splitter.few.has_unsuited):
            break
        splitter.few.search(False)
        if is_perfect(&search.node, splitter.few.best):
            break
    splitter.few.search(True)
    return splitter.few.has_unsuited


cdef inline Py_ssize_t count_drawn(Splitter splitter, ColumnOrder* order, Py_ssize_t turn) except -1 nogil:
    """Count the dense columns of the coming turns, and return the first turn after those."""
    cdef const Problem* problem = &splitter.search.problem
    cdef Py_ssize_t slot, n_slots = 0, stop = min(max(problem.settings.max_features, turn + 1), order.n)
    for turn in range(turn, stop):
        slot = problem.columns[column_at(order, splitter.gatherer, turn)].slot
        if 0 <= slot < splitter.counts.n_dense and not splitter.counts.is_constant(slot):
            splitter.counts.slots[n_slots] = <int32_t>slot
            n_slots += 1
    splitter.counts.count_chosen(n_slots)
    return stop


cdef inline Py_ssize_t search_columns(
    Kind* kind, Splitter splitter, const Counter* counter, ColumnOrder* order, double best
) except -1 nogil:
    """Each column that beats `best` and all before it leaves its test in the next of `cuts`. Return their number."""
    cdef ListSearch* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Py_ssize_t min_leaf = problem.settings.min_leaf
    cdef Scan scan = Scan(NULL, NULL, search.node.n, min_leaf, search.node.n - min_leaf, 0, False, 0)
    cdef Cut* cut = splitter.cuts
    cdef Py_ssize_t turn, j, position, n_counted = order.n
    cdef bint varies = not order.are_drawn
    if splitter.counts is not None and splitter.counts.n_dense and problem.settings.max_features < problem.n_features:
        n_counted = 0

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
        if turn == n_counted:
            n_counted = count_drawn(splitter, order, turn)
        j = column_at(order, splitter.gatherer, turn)
        scan.column = &problem.columns[j]
        cut[0] = new_cut(best, False)
        if search.node.n <= problem.few_rows and splitter.few.slots[j] != UNSUITED:
            if turn >= order.n_tried:
                splitter.few.add(order.columns + order.start, turn, turn + 1)
                splitter.few.search(True)
            varies |= splitter.few.n_lanes > 0
        elif scan.column.slot >= 0:
            varies |= search_counted(search, &splitter.whole, splitter.counts, splitter.subsets, j, cut)
        elif problem.is_gathered:
            varies |= search_gathered(kind, splitter, counter, j, cut)
        else:
            scan.entries = search.lists + scan.column.list * search.stride
            varies = varies or not is_spent(scan.column, scan.entries, search.node.n)
            if not is_simple or scan.column.is_categorical or scan.column.has_missing:
                search_any(kind, splitter, counter, j, cut)
            elif scan.entries[0] != RETIRED and problem.settings.random_cuts:
                position = splitter.positions[j] if are_placed else draw_cut(search, &scan, j)
                try_cut(kind, counter, search, &scan, position, cut)
            elif scan.entries[0] != RETIRED:
                scan_entries(kind, counter, search, &scan, 0, scan.last, search.node.nothing, cut)
        if cut.found:
            best, cut.feature, cut.turn = cut.gain, <int32_t>j, <int32_t>turn
            cut += 1
        if is_perfect(&search.node, best):
            break
        if turn + 1 == order.n_tried and is_perfect(&search.node, splitter.few.best):
            break
        if (varies and turn + 1 >= problem.settings.max_features) or problem.cancelled[0]:
            break
    return cut - splitter.cuts


cdef int choose_by_gain(Kind* kind, Splitter splitter, Py_ssize_t only) except -1 nogil:
    """Return whether there is a split. If so, set the splitter's `cut`, or its column and `lane_cut`."""
    cdef ListSearch* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef double weight = weight_of(&problem.criterion, search.node.total)
    cdef double tolerance = max(
        TIE_TOLERANCE * search.node.impurity, ROUNDING * weight if problem.criterion.n_classes else 0
    )
    cdef double least = tolerance if problem.settings.needs_gain else NO_GAIN, best = least
    cdef bint is_few = search.node.n <= problem.few_rows
    cdef ColumnOrder order = plan_order(search, splitter.gatherer, splitter.all_columns, only)
    cdef Py_ssize_t n_cuts = 0
    cdef Counter counter
    search.node.tolerance = tolerance
    if is_few and search.node.n == 2 and splitter.splits_pairs and search_pair(splitter, &order):
        put_back(&order)
        return True
    if not is_few or search_few_rows(splitter, &order):
        prepare_scans(kind, splitter, &counter)
        n_cuts = search_columns(
            kind, splitter, &counter, &order, max(least, splitter.few.best - 2 * tolerance) if is_few else least
        )
    put_back(&order)
    if n_cuts:
        best = splitter.cuts[n_cuts - 1].gain
    if is_few:
        best = max(best, splitter.few.best)
    if best == least or (problem.settings.min_gain > 0 and best + tolerance < problem.settings.min_gain):
        return False

    best -= tolerance
    cdef const Cut* first = splitter.cuts
    cdef Cut* cut = &splitter.cut
    cdef const Lane* lane = splitter.few.first_lane(best) if is_few else <const Lane*>NULL
    while n_cuts and first.gain < best:
        first += 1
        n_cuts -= 1
    cdef int32_t j = first.feature if n_cuts else -1
    if lane != NULL and not (n_cuts and first.turn < lane.turn):
        splitter.is_of_few, cut.feature, splitter.lane_cut = True, lane.feature, splitter.few.cut(lane, best)
        return True
    if (
        first.runner_up < best and not problem.columns[j].is_categorical and not problem.settings.random_cuts
        and (problem.columns[j].slot >= 0 or not problem.is_gathered)
    ):
        cut[0] = first[0]
        if problem.columns[j].slot < 0:
            splitter.fetch(j)
        return True
    cut[0] = new_cut(below(best), True)
    search_any(kind, splitter, &counter, j, cut)
    if not cut.found:  # the tails' sums were rounded differently
        cut[0] = new_cut(least, False)
        search_any(kind, splitter, &counter, j, cut)
    cut.feature = j
    return cut.found


cdef bint choose_like_c45(Kind* kind, Splitter splitter, const Counter* counter) noexcept nogil:
    cdef ListSearch* search = &splitter.search
    cdef const Problem* problem = &search.problem
    cdef Cut* cuts = splitter.cuts
    cdef Py_ssize_t j, n_counted = 0
    cdef double bit = M_LN2 * counter.weight  # a gain of one bit, as a total in nats
    cdef double total = 0, best = -1
    search.node.tolerance = C45_MARGIN * bit
    for j in range(problem.n_features):
        cuts[j] = new_cut(-1, False)
        search_any(kind, splitter, counter, j, &cuts[j])
        if cuts[j].found and problem.columns[j].n_levels < problem.settings.many_levels:
            n_counted += 1
            total += cuts[j].gain
        if problem.cancelled[0]:
            return False
    if n_counted == 0 and problem.settings.choice == C45_RATIO:
        return False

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
                search_any(kind, splitter, counter, j, &cuts[j])  # to have its levels at hand
            elif problem.columns[j].slot < 0:
                splitter.fetch(j)
            cuts[j].feature = <int32_t>j
            splitter.cut = cuts[j]
            return True
    return False


cdef int choose(Kind* kind, Splitter splitter, Py_ssize_t only) except -1 nogil:
    cdef Counter counter
    if Kind is ManyEntropy or Kind is AnyClasses or Kind is ManyWeighted:
        if splitter.search.problem.settings.choice != BY_GAIN:
            prepare_scans(kind, splitter, &counter)
            return choose_like_c45(kind, splitter, &counter)
    return choose_by_gain(kind, splitter, only)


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
        self.gatherer = Gatherer(columns) if problem.is_gathered else None
        self.arena = Arena()
        if columns.codes is not None:
            self.counts = Counts(columns.codes, bin_width(&problem.criterion))
            self.counts.problem = self.counts.adder.problem = problem
            self.factors = <double*>self.arena.take(2 * stats_size)
        if problem.few_rows:
            self.few = FewRowSearch()
            self.few.reserve(problem, self.counts)
            self.splits_pairs = not (
                problem.settings.min_leaf_weight or problem.settings.min_gain or problem.settings.needs_gain
                or problem.merged_errors != NULL
            )
        if problem.settings.missing != LEARN:
            self.grouped = <Entry*>self.arena.take(columns.n_rows * sizeof(Entry))
            self.counted_entries = <Entry*>self.arena.take(columns.n_rows * sizeof(Entry))
        search.node.criterion, search.node.settings = &problem.criterion, &problem.settings
        search.node.cancelled = problem.cancelled
        self.split.starts = search.starts = <Py_ssize_t*>self.arena.take((n_levels + 3) * sizeof(Py_ssize_t))
        self.split.goes_right = self.subsets.goes_right
        self.levels = <int32_t*>self.arena.take(2 * n_levels * sizeof(int32_t))
        if problem.criterion.loss == ABSOLUTE:
            reserve_medians(search, columns.n_rows, columns.n_table_rows, self.arena)
        self.positions = <Py_ssize_t*>self.arena.take(problem.n_features * sizeof(Py_ssize_t))
        self.all_columns = <int32_t*>self.arena.take(2 * problem.n_features * sizeof(int32_t))
        for j in range(problem.n_features):
            self.all_columns[j] = self.all_columns[problem.n_features + j] = <int32_t>j
        self.cuts = <Cut*>self.arena.take(problem.n_features * sizeof(Cut))
        search.node.total = <double*>self.arena.take(stats_size)
        search.node.nothing = <double*>self.arena.take(stats_size)
        clear(&problem.criterion, search.node.nothing)
        search.node.known = <double*>self.arena.take(stats_size)
        search.node.missing = <double*>self.arena.take(stats_size)
        clear(&problem.criterion, search.node.missing)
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

    cdef Split* choose(self, Py_ssize_t only) except? NULL nogil:
        cdef const Problem* problem = &self.search.problem
        cdef const Cut* cut = &self.cut
        if self.counts is not None and problem.settings.max_features >= problem.n_features:
            if self.counts.counted == NULL and self.counts.n_dense:
                self.counts.count_first(self.counts.n_dense, self.search.node.impurity)
        self.is_of_few = False
        if not self.best_cut(only):
            return NULL
        self.split.test, self.split.entries = Test(0, 0, cut.feature, 0, 1, NULL), NULL
        if self.is_of_few:
            self.split_few_rows()
        elif problem.columns[cut.feature].slot >= 0:
            self.split_counted()
        elif self.column.is_categorical:
            self.split_by_levels()
        else:
            self.split_at_threshold()
        self.split.gain, self.split.test.gain = (
            cut.gain, max(cut.gain + cut.charge * (problem.settings.choice != BY_GAIN), 0.0)
        )
        if self.split.entries == NULL and problem.settings.missing != LEARN:
            self.make_groups()
        return &self.split

    cdef inline void split_few_rows(self) noexcept nogil:
        cdef const SortedColumn* column = &self.search.problem.columns[self.cut.feature]
        cdef LaneCut found = self.lane_cut
        cdef Split* split = &self.split
        self.cut.gain, self.cut.charge = found.gain, 0
        split.n_groups, split.has_missing, split.goes_right[2] = 2, found.has_missing, not found.missing_left
        if column.is_categorical:
            split.test.n_levels, split.test.levels, split.test.otherwise = 2, self.levels, NO_BRANCH
            self.levels[0], self.levels[1], self.levels[2], self.levels[3] = 0, 1, 0, 1
        else:
            split.test.threshold = threshold_between(
                column.scale, self.search.node.settings.midpoint, found.below, found.above
            )

    cdef inline void split_counted(self) noexcept nogil:
        cdef const SortedColumn* column = &self.search.problem.columns[self.cut.feature]
        cdef const double* values = self.counts.columns[column.slot].values
        cdef const Histogram* bins = &self.subsets.bins
        cdef Split* split = &self.split
        cdef Py_ssize_t i, n
        split.n_groups = 2
        if not column.is_categorical:
            split.has_missing, split.goes_right[2] = self.cut.has_missing, not self.cut.missing_left
            split.test.threshold = threshold_between(
                column.scale, self.search.node.settings.midpoint, values[self.cut.below],
                values[column.n_distinct if self.cut.above < 0 else self.cut.above],
            )
        elif self.search.node.settings.multiway:
            self.fetch(self.cut.feature)
            find_runs(
                self.column, self.entries, count_known(self.column, self.entries, self.search.node.n), split.starts
            )
            self.split_by_levels()
        else:
            self.counts.sides[column.n_distinct] = True
            for i in range(bins.n):
                self.counts.sides[bins.codes[i]] = split.goes_right[i]
            n = bins.n - (bins.codes[bins.n - 1] == column.n_distinct)
            split.test.n_levels, split.test.levels, split.test.otherwise = <int32_t>n, self.levels, NO_BRANCH
            for i in range(n):
                self.levels[i], self.levels[n + i] = <int32_t>values[bins.codes[i]], split.goes_right[i]
            split.has_missing = self.counts.missing.weight > 0
            split.goes_right[2] = self.counts.sides[column.n_distinct]

    cdef Py_ssize_t divide_rows(self, Entry* rows) noexcept nogil:
        cdef const SortedColumn* column = &self.search.problem.columns[self.cut.feature]
        cdef Py_ssize_t n = self.search.node.n
        if self.is_of_few:
            return self.few.divide(rows)
        if column.is_categorical:
            return self.counts.divide_by_levels(column.slot, rows, n, self.spill)
        return self.counts.divide_by_range(
            column.slot, self.cut.below + 1, column.n_distinct - self.cut.missing_left, rows, n, self.spill
        )

    cdef void make_groups(self) noexcept nogil:
        """The rows that go left, those that go right, and those with missing values."""
        cdef const SortedColumn* column = &self.search.problem.columns[self.cut.feature]
        cdef Split* split = &self.split
        cdef Py_ssize_t n = self.search.node.n
        split.entries = <Entry*>memcpy(self.grouped, self.search.rows, n * sizeof(Entry))
        cdef Py_ssize_t n_left = self.divide_rows(split.entries)
        split.starts[0], split.starts[1], split.starts[2] = 0, n_left, n
        split.goes_right[0], split.goes_right[1] = False, True
        if split.has_missing:
            split.starts[2] = n_left + self.counts.divide_by_range(
                column.slot, column.n_distinct, column.n_distinct, split.entries + n_left, n - n_left, self.spill
            )

    cdef inline void split_at_threshold(self) noexcept nogil:
        cdef const Cut* cut = &self.cut
        cdef const SortedColumn* column = self.column
        cdef const Settings* settings = self.search.node.settings
        cdef Split* split = &self.split
        cdef Py_ssize_t n_known = count_known(column, self.entries, self.search.node.n)
        split.entries, split.n_groups = <Entry*>self.entries, 2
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
        split.entries = <Entry*>self.entries
        split.n_groups = split.test.n_levels = <int32_t>n
        split.test.levels, split.test.otherwise = self.levels, NO_BRANCH
        for i in range(n):
            self.levels[i] = <int32_t>value_of(self.column, self.entries[split.starts[i]])
            self.levels[n + i] = <int32_t>i if self.search.node.settings.multiway else split.goes_right[i]

    cdef inline int best_cut(self, Py_ssize_t only) except -1 nogil:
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
