"""Adds a node's rows up, bin by bin.

Real columns are skewed, so that one bin is added to again and again. A processor does that several times as fast with
integers as with floats. Where the weights are whole, a row's two stats are therefore packed into one
integer. That is exact for two classes. A target is rounded, by far less than the tolerance for ties.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.vectors cimport lowest_bit
from cdtree._core.counted.codes cimport Code, Codes, CountedColumn
from cdtree._core.search.histogram cimport Histogram
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport Problem
from cdtree._core.sorted.tally cimport ONE_HOT, label_of

cdef enum:
    GROUP = 8  # columns counted in one pass, so that the additions to one bin need not wait for each other
    MAX_GROUP = 11  # the last pass takes the remainder, up to this many
    TARGET_SHIFT = 11  # leaves a target enough digits, in a node that weighs less than 2**11


cdef void prepare_rows(Adder adder, const Entry* rows, Py_ssize_t n) noexcept nogil:
    cdef const Problem* problem = adder.problem
    cdef const double* weights = problem.weights
    cdef const double* targets = problem.targets
    cdef const Code* codes = adder.codes
    cdef const Code** row_codes = adder.row_codes
    cdef int64_t* packed = adder.packed
    cdef double* stats = adder.stats
    cdef uint32_t row, row_mask = problem.layout.row_mask
    cdef Py_ssize_t i, n_counted = adder.n_counted
    cdef double weight, mean = adder.mean, factor = 1 / adder.unit
    cdef bint has_classes = problem.criterion.n_classes
    cdef Form form = adder.form
    if form == PACKED and has_classes:
        for i in range(n):
            row = rows[i] & row_mask
            row_codes[i] = codes + row * n_counted
            packed[i] = (<int64_t>1 if weights == NULL else <int64_t>weights[row]) << (rows[i] >> 31 << 5)
        return
    for i in range(n):
        row = rows[i] & row_mask
        weight = 1 if weights == NULL else weights[row]
        row_codes[i] = codes + row * n_counted
        if form == PACKED:
            packed[i] = <int64_t>weight + <int64_t>(weight * (targets[row] - mean) * factor) * (1 << TARGET_SHIFT)
        elif form == ONE_CLASS:
            stats[2 * i], adder.labels[i] = weight, label_of(problem, rows[i])
        elif has_classes:
            stats[2 * i + 1] = weight * ONE_HOT[2 * (rows[i] >> 31) + 1]
            stats[2 * i] = weight - stats[2 * i + 1]
        else:
            stats[2 * i], stats[2 * i + 1] = weight, weight * (targets[row] - mean)


cdef struct Addend:
    int64_t packed
    double first, second
    Py_ssize_t label, width


cdef inline Addend addend_of(Adder adder, Form form, Py_ssize_t i) noexcept nogil:
    if form == PACKED:
        return Addend(adder.packed[i], 0, 0, 0, 0)
    if form == TWO_STATS:
        return Addend(0, adder.stats[2 * i], adder.stats[2 * i + 1], 0, 0)
    return Addend(0, adder.stats[2 * i], 0, adder.labels[i], adder.width)


cdef inline void add_to_bin(Form form, void* bins, Py_ssize_t code, Addend addend) noexcept nogil:
    cdef double* stats = <double*>bins + 2 * code
    if form == PACKED:
        (<int64_t*>bins)[code] += addend.packed
    elif form == TWO_STATS:
        stats[0], stats[1] = stats[0] + addend.first, stats[1] + addend.second
    else:
        (<double*>bins)[code * addend.width + addend.label] += addend.first


cdef inline void unpack(int64_t packed, int shift, double unit, double* stats) noexcept nogil:
    stats[0], stats[1] = packed & ((1LL << shift) - 1), (packed >> shift) * unit


cdef inline void add_group(
    Adder adder, Form form, Py_ssize_t n, const int32_t* slots, Py_ssize_t n_slots, double* stats
) noexcept nogil:
    """Inlined with a constant `form` and `n_slots`, and unrolled."""
    cdef void* bins[MAX_GROUP]
    cdef Py_ssize_t places[MAX_GROUP]
    cdef const Code** row_codes = adder.row_codes
    cdef const Code* codes
    cdef Addend addend
    cdef Py_ssize_t i, g, first
    for g in range(n_slots):
        places[g], first = slots[g], adder.columns[slots[g]].first_bin
        bins[g] = <void*>(adder.packed_bins + first) if form == PACKED else <void*>(stats + first * adder.width)
    for i in range(n):
        codes, addend = row_codes[i], addend_of(adder, form, i)
        for g in range(n_slots):
            add_to_bin(form, bins[g], codes[places[g]], addend)


cdef inline void add_groups(
    Adder adder, Form form, Py_ssize_t n, const int32_t* slots, Py_ssize_t n_slots, double* stats
) noexcept nogil:
    while n_slots > MAX_GROUP or n_slots == GROUP:
        add_group(adder, form, n, slots, GROUP, stats)
        slots += GROUP
        n_slots -= GROUP
    if n_slots > 4:
        add_group(adder, form, n, slots, n_slots, stats)
    elif n_slots == 4:
        add_group(adder, form, n, slots, 4, stats)
    elif n_slots == 3:
        add_group(adder, form, n, slots, 3, stats)
    elif n_slots == 2:
        add_group(adder, form, n, slots, 2, stats)
    elif n_slots:
        add_group(adder, form, n, slots, 1, stats)


cdef inline uint64_t add_and_mark(Adder adder, Form form, Py_ssize_t slot, void* bins) noexcept nogil:
    cdef const Code** row_codes = adder.row_codes
    cdef uint64_t groups = 0
    cdef Py_ssize_t i, code
    for i in range(adder.n):
        code = row_codes[i][slot]
        add_to_bin(form, bins, code, addend_of(adder, form, i))
        adder.marks[code] = 1
        groups |= 1ULL << (code >> 6)
    return groups


cdef inline uint64_t take_marks(uint8_t* marks) noexcept nogil:
    """A bit for each of 64 marks, which are cleared."""
    cdef uint64_t eight, word = 0
    cdef int i
    for i in range(8):
        memcpy(&eight, marks + 8 * i, 8)
        word |= eight * 0x0102040810204080ULL >> 56 << 8 * i
    memset(marks, 0, 64)
    return word


@cython.final
cdef class Adder:
    """One worker's scratch space. Its creator sets `problem`."""

    def __cinit__(self, Codes codes, Py_ssize_t width):
        cdef Py_ssize_t n = min(codes.n_rows, <Py_ssize_t>ROW_BLOCK), n_bins = codes.columns[codes.n_counted].first_bin
        self.columns, self.codes, self.n_counted, self.width = codes.columns, codes.rows, codes.n_counted, width
        self.arena = Arena()
        self.row_codes = <const Code**>self.arena.take(n * sizeof(void*))
        self.packed = <int64_t*>self.arena.take(n * sizeof(int64_t))
        self.stats = <double*>self.arena.take(2 * n * sizeof(double))
        self.labels = <int32_t*>self.arena.take(n * sizeof(int32_t))
        self.packed_bins = <int64_t*>self.arena.take_zeros(n_bins * sizeof(int64_t))
        self.scattered = <double*>self.arena.take_zeros(codes.most_bins * width * sizeof(double))

    cdef void enter(self, const Entry* rows, Py_ssize_t n, double weight, double mean, double impurity) noexcept nogil:
        cdef bint has_classes = self.problem.criterion.n_classes
        self.rows, self.n, self.mean, self.is_prepared = rows, n, mean, False
        self.form, self.shift, self.unit = TWO_STATS if self.width == 2 else ONE_CLASS, 32, 1
        if self.width > 2 or not self.problem.has_whole_weights or n <= self.problem.few_rows:
            return
        if has_classes and weight < 2e9:
            self.form = PACKED
        elif not has_classes and weight < 1 << TARGET_SHIFT and impurity > 1e-200:
            # By the Cauchy-Schwarz inequality, no sum of deviations passes the root of the weight times the impurity.
            self.form, self.shift = PACKED, TARGET_SHIFT
            self.unit = sqrt(weight * impurity) / (1LL << (62 - TARGET_SHIFT))

    cdef void count_columns(self, const int32_t* slots, Py_ssize_t n_slots, double* stats) noexcept nogil:
        cdef Py_ssize_t i, b, n, start = 0
        cdef const CountedColumn* column
        cdef int64_t* packed_bins = self.packed_bins
        cdef double unit = self.unit
        cdef int shift = self.shift
        for i in range(n_slots if self.form != PACKED else 0):
            column = &self.columns[slots[i]]
            memset(stats + column.first_bin * self.width, 0, (column.n_values + 1) * self.width * sizeof(double))
        while n_slots and start < self.n and not self.problem.cancelled[0]:
            n = min(self.n - start, ROW_BLOCK if self.is_prepared or n_slots <= MAX_GROUP else <Py_ssize_t>256)
            if not self.is_prepared:
                prepare_rows(self, self.rows + start, n)
            self.is_prepared = n == self.n
            if self.form == PACKED:
                add_groups(self, PACKED, n, slots, n_slots, stats)
            elif self.form == TWO_STATS:
                add_groups(self, TWO_STATS, n, slots, n_slots, stats)
            else:
                add_groups(self, ONE_CLASS, n, slots, n_slots, stats)
            start += n
        for i in range(n_slots if self.form == PACKED else 0):
            for b in range(self.columns[slots[i]].first_bin, self.columns[slots[i] + 1].first_bin):
                unpack(packed_bins[b], shift, unit, stats + 2 * b)
                packed_bins[b] = 0

    cdef void count_occupied(self, Py_ssize_t slot, Histogram* bins) noexcept nogil:
        cdef int64_t* packed_bins = self.packed_bins
        cdef double* scattered = self.scattered
        cdef double* stats = bins.stats
        cdef const int32_t* codes = bins.codes
        cdef double unit = self.unit
        cdef Py_ssize_t i, k, width = self.width
        cdef int shift = self.shift
        if not self.is_prepared:
            prepare_rows(self, self.rows, self.n)
            self.is_prepared = True
        if self.form == PACKED:
            bins.n = self.list_marked(add_and_mark(self, PACKED, slot, packed_bins), bins.codes)
            for i in range(bins.n):
                unpack(packed_bins[codes[i]], shift, unit, stats + 2 * i)
                packed_bins[codes[i]] = 0
            return
        if self.form == TWO_STATS:
            bins.n = self.list_marked(add_and_mark(self, TWO_STATS, slot, scattered), bins.codes)
        else:
            bins.n = self.list_marked(add_and_mark(self, ONE_CLASS, slot, scattered), bins.codes)
        for i in range(bins.n):
            for k in range(width):
                stats[i * width + k], scattered[codes[i] * width + k] = scattered[codes[i] * width + k], 0

    cdef inline Py_ssize_t list_marked(self, uint64_t groups, int32_t* codes) noexcept nogil:
        cdef Py_ssize_t first, _step, n = 0
        cdef uint64_t word
        while groups:
            first = 64 * lowest_bit(groups)
            groups &= groups - 1
            word = take_marks(self.marks + first)
            while word:
                for _step in range(4):  # a loop that ended after any number of bits would often be mispredicted
                    codes[n] = <int32_t>(first + lowest_bit(word | 1ULL << 63))
                    n += word != 0
                    word &= word - 1
        return n
