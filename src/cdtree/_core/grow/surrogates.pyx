"""Surrogate splits (Breiman, Friedman, Olshen and Stone, 1984, section 5.3).

A surrogate is the rule on another column that sends the most weight the way the node's split does. That weight is
its *agreement*. A rule must send at least two of the rows that the split directs each way, and must agree more
than sending them all to the heavier side would.
"""

cimport cython
from libc.stdint cimport int8_t, int32_t, uint32_t
from libc.string cimport memcpy

from cdtree._core.base.hints cimport prefetch, unlikely
from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport NO_BRANCH, Node, Test, branch_of, branches_of, route
from cdtree._core.base.settings cimport SQUARED
from cdtree._core.base.table cimport Column
from cdtree._core.counted.counts cimport Counts
from cdtree._core.criteria.criterion cimport new_criterion
from cdtree._core.grow.splitter cimport Splitter
from cdtree._core.search.histogram cimport Histogram, code_of
from cdtree._core.search.midpoints cimport threshold_between
from cdtree._core.sorted.entries cimport Entry, SortedColumn, count_known, differ, is_missing, run_end, value_of
from cdtree._core.sorted.problem cimport Problem, count_weight
from cdtree._core.sorted.sort cimport SortedColumns

cdef double TIE_TOLERANCE = 1e-10  # relative to the weight in question

cdef enum:
    MIN_ROWS = 2


cdef inline int heavier(const double* weights, int if_equal) noexcept nogil:
    cdef double margin = TIE_TOLERANCE * (weights[0] + weights[1])
    return 0 if weights[0] > weights[1] + margin else 1 if weights[1] > weights[0] + margin else if_equal


cdef inline Candidate no_rule(Py_ssize_t feature) noexcept nogil:
    return Candidate(0, feature, 0, 0, False, 0, 0, 0)


cdef inline double agreement_of(const Sides* known, double balance) noexcept nogil:
    """`balance` is the left rows' weight below a cut, less the right rows'."""
    return max(known.weights[0] - balance, known.weights[1] + balance)


cdef inline double record_cut(
    Candidate* rule, const Sides* known, double balance, double below, double above
) noexcept nogil:
    rule.agreement, rule.below, rule.above = agreement_of(known, balance), below, above
    rule.flipped = known.weights[0] - balance > known.weights[1] + balance
    return rule.agreement


cdef inline void direct_level(
    Candidate* rule, const Sides* level, int if_equal, double code, Test* test
) noexcept nogil:
    """A level goes the way that most of it does. It is written to `test`, unless that is NULL."""
    cdef int side = heavier(level.weights, if_equal)
    rule.agreement += level.weights[side]
    rule.n_right += side * (level.rows[0] + level.rows[1])
    rule.n_left += (1 - side) * (level.rows[0] + level.rows[1])
    if test != NULL:
        test.levels[rule.n_levels], branches_of(test)[rule.n_levels] = <int32_t>code, side
    rule.n_levels += 1


cdef inline Candidate if_both_ways(Candidate rule) noexcept nogil:
    return rule if min(rule.n_left, rule.n_right) >= MIN_ROWS else no_rule(rule.feature)


@cython.final
cdef class Surrogates:
    """One worker's surrogate search."""

    def __cinit__(self, Splitter splitter, SortedColumns columns):
        cdef const Problem* problem = &splitter.search.problem
        self.splitter, self.search, self.columns, self.arena = (
            splitter, &splitter.search, columns.table.columns, Arena()
        )
        self.row_sides = <int8_t*>self.arena.take(columns.n_table_rows)
        self.kept = <Candidate*>self.arena.take((problem.settings.max_surrogates + 1) * sizeof(Candidate))
        if columns.codes is not None and problem.count_weights == NULL:
            self.two_sides = problem[0]
            self.two_sides.criterion, self.two_sides.few_rows = new_criterion(2, 1, False, SQUARED), 0
            self.two_sides.weights, self.two_sides.has_whole_weights = NULL, True
            self.counts, self.sided = Counts(columns.codes, 2), <Entry*>self.arena.take(columns.n_rows * sizeof(Entry))
            self.counts.problem = self.counts.adder.problem = &self.two_sides

    cdef int find(
        self, Node* node, const Entry* entries, const Py_ssize_t* starts, const char* goes_right, Py_ssize_t n_groups,
        Arena arena,
    ) except -1 nogil:
        cdef const Problem* problem = &self.search.problem
        cdef uint32_t row_mask = problem.layout.row_mask
        cdef int8_t* row_sides = self.row_sides
        cdef Py_ssize_t g, i, j, n_kept = 0, n = self.search.node.n
        cdef int8_t side_sign
        for g in range(n_groups + 1):
            side_sign = 0 if g == n_groups else -1 if goes_right[g] else 1
            for i in range(starts[g], starts[g + 1] if side_sign else n):
                row_sides[entries[i] & row_mask] = side_sign
        self.directed = self.count(entries, 0, starts[n_groups])
        cdef double total = self.directed.weights[0] + self.directed.weights[1]
        cdef double majority = max(self.directed.weights[0], self.directed.weights[1])
        self.tolerance = TIE_TOLERANCE * total

        cdef Py_ssize_t n_slots = 0, n_directed = starts[n_groups]
        if self.counts is not None:
            for i in range(n_directed):
                self.sided[i] = entries[i] & row_mask | <Entry>(row_sides[entries[i] & row_mask] < 0) << 31
            self.counts.leave()
            self.counts.enter(self.sided, n_directed, NULL)
            self.counts.adder.enter(self.sided, n_directed, n_directed, 0, 0)
            for i in range(self.counts.n_dense):
                j, self.counts.slots[n_slots] = self.counts.columns[i].feature, <int32_t>i
                n_slots += j != node.tests.feature and not self.splitter.is_constant(j)
            self.counts.count_chosen(n_slots)

        cdef Candidate candidate
        cdef double floor = majority
        for j in range(problem.n_features):
            if j == node.tests.feature or problem.cancelled[0] or self.splitter.is_constant(j):
                continue
            candidate = self.try_column(j, floor, NULL)
            if candidate.agreement > floor + self.tolerance:
                i = n_kept
                while i and candidate.agreement > self.kept[i - 1].agreement + self.tolerance:
                    self.kept[i] = self.kept[i - 1]
                    i -= 1
                self.kept[i] = candidate
                n_kept = min(n_kept + 1, problem.settings.max_surrogates)
                if n_kept == problem.settings.max_surrogates:
                    floor = self.kept[n_kept - 1].agreement

        cdef Test* test
        cdef double value
        for i in range(n_kept):
            candidate = self.kept[i]
            j, test = candidate.feature, &node.tests[1 + i]
            test[0] = Test(0, 0, <int32_t>j, 0, not candidate.flipped, NULL)
            test.gain = node.tests.gain * (candidate.agreement - majority) / (total - majority)
            if problem.columns[j].is_categorical:
                test.n_levels, test.otherwise = candidate.n_levels, NO_BRANCH
                test.levels = <int32_t*>arena.take(2 * test.n_levels * sizeof(int32_t))
                self.try_column(j, 0, test)
            else:
                for g in range(n_directed, n):  # the other rows' values count as neighbours too
                    value = value_of(&problem.columns[j], entries[g])
                    candidate.above = value if candidate.below < value < candidate.above else candidate.above
                test.threshold = threshold_between(
                    problem.columns[j].scale, problem.settings.midpoint, candidate.below, candidate.above
                )
        node.n_tests = <int32_t>(1 + n_kept)
        return 0

    cdef Candidate try_column(self, Py_ssize_t feature, double floor, Test* test) noexcept nogil:
        cdef const SortedColumn* column = &self.search.problem.columns[feature]
        cdef Py_ssize_t n_known
        if self.counts is not None and column.slot >= 0:
            return self.try_bins(feature, floor, test)
        self.splitter.fetch(feature)
        if is_missing(self.splitter.column, self.splitter.entries[0]):
            return no_rule(feature)
        n_known = count_known(self.splitter.column, self.splitter.entries, self.search.node.n)
        if column.is_categorical:
            return self.try_levels(feature, n_known, self.known_sides(n_known), test)
        return self.try_thresholds(feature, n_known, self.known_sides(n_known), floor)

    cdef Candidate try_bins(self, Py_ssize_t feature, double floor, Test* test) noexcept nogil:
        """For a counted column. Its two classes are the split's sides, and each row weighs 1."""
        cdef const SortedColumn* column = &self.search.problem.columns[feature]
        cdef const double* values = self.counts.columns[column.slot].values
        cdef const Histogram* bins = &self.counts.bins
        cdef Candidate best = no_rule(feature)
        cdef Sides known = self.directed, level
        cdef Py_ssize_t b, last = 0
        cdef double n_low = 0, balance = 0
        self.counts.histogram(column.slot)
        for b in range(2 if self.counts.missing.weight else 0):
            known.weights[b] -= self.counts.missing_stats[b]
        cdef double n_known = known.weights[0] + known.weights[1]
        cdef int if_equal = heavier(known.weights, 0)
        for b in range(bins.n):
            level.weights[0], level.weights[1] = bins.stats[2 * b], bins.stats[2 * b + 1]
            if level.weights[0] + level.weights[1] == 0:
                continue
            if column.is_categorical:
                level.rows[0], level.rows[1] = <Py_ssize_t>level.weights[0], <Py_ssize_t>level.weights[1]
                direct_level(&best, &level, if_equal, values[code_of(bins, b)], test)
            elif unlikely(agreement_of(&known, balance) > floor) and min(n_low, n_known - n_low) >= MIN_ROWS:
                floor = record_cut(&best, &known, balance, values[code_of(bins, last)], values[code_of(bins, b)])
            n_low, last = n_low + level.weights[0] + level.weights[1], b
            balance += level.weights[0] - level.weights[1]
        return if_both_ways(best) if column.is_categorical else best

    cdef inline Sides count(self, const Entry* entries, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        cdef const Problem* problem = &self.search.problem
        cdef uint32_t row, row_mask = problem.layout.row_mask
        cdef Py_ssize_t i, side_sign, n_directed = 0, balance = 0
        cdef double left = 0, right = 0
        cdef Sides sides
        for i in range(begin, end):
            side_sign = self.row_sides[entries[i] & row_mask]
            n_directed += side_sign & 1
            balance += side_sign
        sides.rows[0], sides.rows[1] = (n_directed + balance) >> 1, (n_directed - balance) >> 1
        if problem.count_weights == NULL:
            left, right = sides.rows[0], sides.rows[1]
        else:
            for i in range(begin, end):
                row = entries[i] & row_mask
                left += problem.count_weights[row] * (self.row_sides[row] > 0)
                right += problem.count_weights[row] * (self.row_sides[row] < 0)
        sides.weights[0], sides.weights[1] = left, right
        return sides

    cdef inline Sides known_sides(self, Py_ssize_t n_known) noexcept nogil:
        """The directed rows that have this column."""
        cdef Sides sides = self.count(self.splitter.entries, n_known, self.search.node.n)
        cdef int side
        for side in range(2):
            sides.weights[side] = self.directed.weights[side] - sides.weights[side]
            sides.rows[side] = self.directed.rows[side] - sides.rows[side]
        return sides

    cdef Candidate try_thresholds(
        self, Py_ssize_t feature, Py_ssize_t n_known, Sides known, double floor
    ) noexcept nogil:
        cdef const Problem* problem = &self.search.problem
        cdef const SortedColumn* column = self.splitter.column
        cdef const Entry* entries = self.splitter.entries
        cdef const int8_t* row_sides = self.row_sides
        cdef uint32_t row_mask = problem.layout.row_mask
        cdef Candidate best = no_rule(feature)
        cdef Py_ssize_t i, first = 0, last = n_known, n_low = 0, n_high = 0
        if known.rows[0] + known.rows[1] < 2 * MIN_ROWS:
            return best
        while n_low < MIN_ROWS:
            n_low += row_sides[entries[first] & row_mask] & 1
            first += 1
        while n_high < MIN_ROWS:
            last -= 1
            n_high += row_sides[entries[last] & row_mask] & 1

        cdef double balance = 0
        cdef double high = floor + self.tolerance - known.weights[1], low = known.weights[0] - floor - self.tolerance
        cdef Py_ssize_t k, side_sign, n_safe
        i = 0
        while i < last:
            # Without weights, the balance moves by 1 a row at most. Until it could reach a bound, it is only summed.
            n_safe = <Py_ssize_t>min(high - balance, balance - low, last - i) if problem.count_weights == NULL else 0
            if n_safe >= 8:
                side_sign = 0
                for k in range(i, i + n_safe):
                    side_sign += row_sides[entries[k] & row_mask]
                balance += side_sign
                i += n_safe
                continue
            for k in range(i, min(i + 32, last)):
                balance += row_sides[entries[k] & row_mask] * count_weight(problem, entries[k])
                if unlikely(balance > high or balance < low) and k + 1 >= first:
                    if differ(column, entries[k], entries[k + 1]):
                        floor = self.tolerance + record_cut(
                            &best, &known, balance, value_of(column, entries[k]), value_of(column, entries[k + 1])
                        )
                        high, low = floor - known.weights[1], known.weights[0] - floor
            i += 32
        return best

    cdef Candidate try_levels(self, Py_ssize_t feature, Py_ssize_t n_known, Sides known, Test* test) noexcept nogil:
        cdef const SortedColumn* column = self.splitter.column
        cdef const Entry* entries = self.splitter.entries
        cdef Candidate rule = no_rule(feature)
        cdef int if_equal = heavier(known.weights, 0)
        cdef Py_ssize_t end, begin = 0
        cdef Sides level
        while begin < n_known:
            end = run_end(column, entries, begin, n_known)
            level = self.count(entries, begin, end)
            if level.rows[0] + level.rows[1]:
                direct_level(&rule, &level, if_equal, 0 if test == NULL else value_of(column, entries[begin]), test)
            begin = end
        return if_both_ways(rule)

    cdef Py_ssize_t direct(
        self, Node* node, Entry* entries, Py_ssize_t n, double* weights, Entry* spill
    ) noexcept nogil:
        cdef const Problem* problem = &self.search.problem
        cdef Py_ssize_t i, n_left = 0
        cdef int32_t side
        cdef Entry entry
        cdef double undirected = 0
        node.fallback = NO_BRANCH
        for i in range(n):
            side = route(node, self.columns, entries[i] & problem.layout.row_mask)
            self.row_sides[entries[i] & problem.layout.row_mask] = <int8_t>side
            if side == NO_BRANCH:
                undirected += count_weight(problem, entries[i])
            else:
                weights[side] += count_weight(problem, entries[i])
        cdef int larger = heavier(weights, 0)
        weights[larger] += undirected
        node.fallback = heavier(weights, NO_BRANCH)

        for i in range(n):
            entry = entries[i]
            side = self.row_sides[entry & problem.layout.row_mask]
            spill[i - n_left] = entries[n_left] = entry
            n_left += (larger if side == NO_BRANCH else side) == 0
        memcpy(entries + n_left, spill, (n - n_left) * sizeof(Entry))
        return n_left

    cdef bint directs_all(self, const Test* test, const Entry* rows, Py_ssize_t n) noexcept nogil:
        cdef const SortedColumn* column = &self.search.problem.columns[test.feature]
        cdef Py_ssize_t i
        if column.has_missing or 0 < test.n_levels < column.n_distinct:
            for i in range(n):
                if branch_of(test, value_of(column, rows[i])) == NO_BRANCH:
                    return False
        return True

    cdef Py_ssize_t send(self, const Node* node, Entry* rows, Py_ssize_t n, Entry* spill) noexcept nogil:
        # A row that stops here is sent right. At worst, it asks for surrogates that it will not use.
        cdef Py_ssize_t i, n_left = 0
        cdef Entry row
        cdef Column column = self.columns[node.tests.feature]
        for i in range(n):
            prefetch(column.data + rows[min(i + 16, n - 1)] * column.stride)
            row = rows[i]
            spill[i - n_left] = rows[n_left] = row
            n_left += route(node, self.columns, row) == 0
        if n:
            memcpy(rows + n_left, spill, (n - n_left) * sizeof(Entry))
        return n_left
