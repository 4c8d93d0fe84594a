"""The best threshold at a node of a few rows, for Gini or squared error.

Most nodes of a fully grown tree are such, and setting up a scan of each column would cost more than the scan. Here each
row's value is tried as a threshold by comparing it with every other's, for several columns at once and with no branch.
Gini is the squared error of the classes' indicators.
"""

cimport cython
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, uint32_t, uint64_t

from cdtree._core.base.cpu cimport load_kernels
from cdtree._core.base.memory cimport Arena
from cdtree._core.base.settings cimport LEARN
from cdtree._core.base.table cimport Column, cell
from cdtree._core.base.vectors cimport count_bits, lowest_bit
from cdtree._core.counted.codes cimport Code
from cdtree._core.counted.counts cimport Counts
from cdtree._core.counted.kernel_types cimport CHUNK, QUAD, CountedKernels, FewRows
from cdtree._core.search.search cimport NO_GAIN, Search
from cdtree._core.sorted.entries cimport Entry, SortedColumn
from cdtree._core.sorted.problem cimport Problem, least_side_weight
from cdtree._core.sorted.tally cimport label_of, row_weight

cdef double MAX_PACKED_WEIGHT = 128  # a heavier node's gains would lose too many digits
cdef double[2] NAN_IF = [0, NAN]  # added to a value, to drop it without a branch
cdef const CountedKernels* kernels = <const CountedKernels*>load_kernels("cdtree._core.counted.kernels")


cdef inline double* lane_of(double* chunks, Py_ssize_t lane, Py_ssize_t n_rows) noexcept nogil:
    """A lane's items are CHUNK apart."""
    return chunks + (lane & -CHUNK) * n_rows + (lane & (CHUNK - 1))


cdef inline bint read_codes(const Code** codes, Py_ssize_t n, Py_ssize_t slot, double* values) noexcept nogil:
    """Write the rows' codes, and return whether they differ."""
    cdef int32_t code, first = codes[0][slot], differences = 0
    cdef Py_ssize_t quad, i
    for quad in range(n // QUAD):
        for i in range(QUAD):
            code = codes[QUAD * quad + i][slot]
            values[(QUAD * quad + i) * CHUNK] = code
            differences |= code ^ first
    return differences != 0


cdef inline bint read_cells(FewRowSearch search, const SortedColumn* column, double* values) noexcept nogil:
    """Write the rows' values, and return whether they differ or are missing."""
    cdef uint32_t row_mask = column.layout.row_mask
    cdef Column cells = column.values
    cdef double value, first = cell(&cells, search.rows[0] & row_mask)
    cdef bint differ = False
    cdef Py_ssize_t quad, i
    for quad in range(search.few.n // QUAD):
        for i in range(QUAD):
            values[(QUAD * quad + i) * CHUNK] = value = cell(&cells, search.rows[QUAD * quad + i] & row_mask)
            differ |= value != first
    return differ


cdef void add_numbers(FewRowSearch search, const SortedColumn* column) noexcept nogil:
    """Add a lane, and one of negated values if some are missing; or none, if all the rows are alike."""
    cdef Py_ssize_t i, n_missing = 0, n = search.few.n
    cdef double* values = lane_of(search.values, search.n_lanes, n)
    cdef double* negated = lane_of(search.values, search.n_lanes + 1, n)
    cdef double value, missing_code = column.n_distinct if column.slot >= 0 else NAN
    cdef bint differ = (
        read_codes(search.codes, n, column.slot, values) if column.slot >= 0 else read_cells(search, column, values)
    )
    for i in range(n if column.has_missing or search.problem.is_gathered else 0):
        values[i * CHUNK] = value = values[i * CHUNK] + NAN_IF[values[i * CHUNK] == missing_code]
        negated[i * CHUNK] = -value
        n_missing += value != value
    search.lanes[search.n_lanes + 1] = search.lanes[search.n_lanes]
    search.lanes[search.n_lanes + 1].is_negated = True
    search.n_lanes += (differ & (n_missing < n)) << (n_missing > 0)


cdef inline bint reaches(FewRowSearch search, double gain, double least) noexcept nogil:
    """Whether one of the kernel's gains is that of a legal cut, and at least `least`."""
    return (gain * search.scale >= least) & (gain > 0)


cdef inline bint suits(const Problem* problem, const SortedColumn* column) noexcept nogil:
    """Two levels can be divided in only the way that two numbers can."""
    if column.is_categorical:
        return column.n_levels <= 2 and column.slot >= 0 and not column.has_missing
    return problem.settings.missing == LEARN or not column.has_missing


@cython.final
cdef class FewRowSearch:
    """One worker's scratch space."""

    cdef int reserve(self, const Problem* problem, Counts counts) except -1:
        cdef Py_ssize_t j, n_lanes = 2 * problem.n_features + CHUNK, n_bytes = n_lanes * problem.few_rows * 8
        cdef const SortedColumn* column
        self.problem, self.counts, self.arena = problem, counts, Arena()
        self.lanes = <Lane*>self.arena.take(n_lanes * sizeof(Lane))
        self.highest = <double*>self.arena.take(n_lanes * sizeof(double))
        self.values, self.gains = <double*>self.arena.take(n_bytes), <double*>self.arena.take(n_bytes)
        self.slots = <int32_t*>self.arena.take(problem.n_features * sizeof(int32_t))
        for j in range(problem.n_features):
            column = &problem.columns[j]
            self.slots[j] = (
                UNSUITED if not suits(problem, column) else OTHER_NUMBERS if column.has_missing else column.slot
            )
        return 0

    cdef void enter(self, const Entry* rows, const Search* search) noexcept nogil:
        cdef const Problem* problem = self.problem
        cdef FewRows* few = &self.few
        cdef const Code* codes = self.counts.codes if self.counts is not None else <const Code*>NULL
        cdef Py_ssize_t i, n = search.n, n_counted = 0 if self.counts is None else self.counts.n_counted
        cdef uint32_t row_mask = problem.layout.row_mask
        cdef int32_t k, n_present = 0
        cdef double share, weight = 0
        few.n = (n + QUAD - 1) & -QUAD
        for i in range(few.n):
            self.rows[i] = rows[i & -<Py_ssize_t>(i < n)]
            self.codes[i] = codes + (self.rows[i] & row_mask) * n_counted
            few.weights[i] = row_weight(problem, self.rows[i]) * <int>(i < n)
            weight += few.weights[i]
        few.weight, few.least_weight = weight, max(least_side_weight(problem), 1e-300)
        few.is_packed = problem.has_whole_weights and weight <= MAX_PACKED_WEIGHT and search.impurity > 1e-200
        self.n, self.n_lanes, self.n_searched, self.best, self.has_unsuited = n, 0, 0, NO_GAIN, False

        # By the Cauchy-Schwarz inequality, no sum of deviations passes the root of the weight times the impurity.
        cdef double squared_unit = 16 * weight * search.impurity if few.is_packed else 1
        cdef double factor = 1 / sqrt(squared_unit), packed = few.is_packed
        self.scale, few.n_deviations = weight * squared_unit, 1
        if problem.criterion.n_classes == 0:
            share = search.total[1] / weight
            for i in range(few.n):
                few.deviations[0][i] = few.weights[i] * (
                    packed + factor * (problem.targets[self.rows[i] & row_mask] - search.mean - share)
                )
            return
        for k in range(problem.criterion.n_classes):
            n_present += search.total[k] > 0
        if n_present == 2:  # their deviations are opposite
            n_present, self.scale = 1, 2 * self.scale
        few.n_deviations, k = 0, 0
        while few.n_deviations < n_present:
            if search.total[k] > 0:
                share = search.total[k] / weight
                for i in range(few.n):
                    few.deviations[few.n_deviations][i] = few.weights[i] * (
                        packed + factor * (<int>(label_of(problem, self.rows[i]) == k) - share)
                    )
                few.n_deviations += 1
            k += 1

    cdef bint split_pair(
        self, const Entry* rows, const Search* search, Py_ssize_t feature, LaneCut* cut
    ) noexcept nogil:
        cdef const Problem* problem = self.problem
        cdef const SortedColumn* column = &problem.columns[feature]
        cdef uint32_t first = rows[0] & column.layout.row_mask, second = rows[1] & column.layout.row_mask
        cdef const Code* codes
        cdef double a, b
        if column.slot >= 0:
            codes = self.counts.codes + column.slot
            a = self.counts.columns[column.slot].values[codes[first * self.counts.n_counted]]
            b = self.counts.columns[column.slot].values[codes[second * self.counts.n_counted]]
        else:
            a, b = cell(&column.values, first), cell(&column.values, second)
        if a == b or (a != a and b != b):
            return False
        cdef bint is_falling = (b < a) | (a != a)
        cdef double[2] values = [a, b]
        self.n, self.rows[0], self.rows[1], self.goes_right = 2, rows[0], rows[1], 2 - is_falling
        cut[0] = LaneCut(search.impurity, values[is_falling], values[not is_falling], (a != a) | (b != b), False)
        return True

    cdef void add(self, const int32_t* features, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef Py_ssize_t turn, slot, n_lanes = self.n_lanes, n = self.few.n
        for turn in range(first, stop):
            slot, self.lanes[n_lanes] = self.slots[features[turn]], Lane(features[turn], <int32_t>turn, False)
            if slot >= 0:
                n_lanes += read_codes(self.codes, n, slot, lane_of(self.values, n_lanes, n))
            elif slot == UNSUITED:
                self.has_unsuited = True
            else:
                self.n_lanes = n_lanes
                add_numbers(self, &self.problem.columns[features[turn]])
                n_lanes = self.n_lanes
        self.n_lanes = n_lanes

    cdef void search(self, bint is_last) noexcept nogil:
        cdef Py_ssize_t i, lane, first = self.n_searched & -CHUNK, n = self.few.n
        cdef Py_ssize_t stop = self.n_lanes if is_last else self.n_lanes & -CHUNK, end = (stop + CHUNK - 1) & -CHUNK
        cdef double* unused
        cdef double best = 0
        if stop <= self.n_searched:
            return
        for lane in range(stop, end):
            unused = lane_of(self.values, lane, n)
            for i in range(n):
                unused[i * CHUNK] = 0
        kernels.try_every_row(
            &self.few, (end - first) // CHUNK, self.values + first * n, self.gains + first * n, self.highest + first
        )
        for lane in range(first, end):
            best = max(best, self.highest[lane])
        self.n_searched = stop
        if best > 0:
            self.best = max(self.best, best * self.scale)

    cdef const Lane* first_lane(self, double least) noexcept nogil:
        cdef Py_ssize_t lane, first = 0
        cdef uint64_t good = 0
        if self.best < max(least, 0.0):
            return NULL
        while True:
            for lane in range(min(64, self.n_searched - first)):
                good |= <uint64_t>reaches(self, self.highest[first + lane], least) << lane
            if good:
                return self.lanes + first + lowest_bit(good)
            first += 64

    cdef LaneCut cut(self, const Lane* lane, double least) noexcept nogil:
        cdef Py_ssize_t i, n = self.few.n, slot = self.problem.columns[lane.feature].slot
        cdef const double* values = lane_of(self.values, lane - self.lanes, n)
        cdef const double* gains = lane_of(self.gains, lane - self.lanes, n)
        cdef double value, sign = -1 if lane.is_negated else 1, threshold = INFINITY, following = INFINITY, gain = 0
        cdef uint64_t higher = 0, missing = 0  # a bit for each row
        for i in range(n):
            value = sign * values[i * CHUNK] + NAN_IF[not reaches(self, gains[i * CHUNK], least)]
            threshold = value if value < threshold else threshold
        threshold *= sign
        for i in range(n):
            value = values[i * CHUNK]
            higher |= <uint64_t>(value > threshold) << i
            missing |= <uint64_t>(value != value) << i
            gain = max(gain, gains[i * CHUNK] * <int>(value == threshold))
            value += NAN_IF[not value > threshold]
            following = value if value < following else following
        cdef LaneCut cut = LaneCut(gain * self.scale, threshold, following if higher else NAN, missing != 0, False)
        cut.missing_left, self.goes_right = lane.is_negated, higher | missing
        if lane.is_negated:
            cut.below, cut.above, self.goes_right = -cut.above, -cut.below, ~self.goes_right
        if slot >= 0:
            cut.below = self.counts.columns[slot].values[<Py_ssize_t>cut.below]
            cut.above = self.counts.columns[slot].values[<Py_ssize_t>cut.above] if higher else NAN
        return cut

    cdef Py_ssize_t divide(self, Entry* rows) noexcept nogil:
        cdef uint64_t goes_right = self.goes_right & (~0ULL >> (64 - self.n))
        cdef Py_ssize_t i, is_right, n_left = self.n - count_bits(goes_right), left = 0, right = n_left
        for i in range(self.n):
            is_right = goes_right >> i & 1
            rows[left + ((right - left) & -is_right)] = self.rows[i]
            left, right = left + 1 - is_right, right + is_right
        return n_left
