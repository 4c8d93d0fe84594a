"""Counts a node's rows into a histogram for each counted column.

Where a column has few bins for the node's rows, it is *dense*: it is counted along with other such columns, and a scan
visits every bin. The larger child of a split gets those histograms by subtraction. Any other column is counted alone,
and its occupied bins are marked, so that only those are visited and cleared.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.radix cimport bit_length
from cdtree._core.counted.adder cimport ROW_BLOCK, Adder
from cdtree._core.counted.codes cimport Code, Codes, CountedColumn
from cdtree._core.criteria.criterion cimport Criterion
from cdtree._core.criteria.impurity cimport weight_of
from cdtree._core.search.bin_thresholds cimport Extra
from cdtree._core.search.histogram cimport Histogram, bin_weight, code_of
from cdtree._core.sorted.entries cimport Entry, Layout, SortedColumn

cdef enum:
    FEW_BINS = 8  # a column with no more is always dense


cdef void count_rows(Counts counts, Py_ssize_t slot, Py_ssize_t n_bins) noexcept nogil:
    """Give `bins` their numbers of rows."""
    cdef uint32_t row_mask = counts.problem.layout.row_mask
    cdef Py_ssize_t i, code
    for i in range(counts.n):
        counts.row_counts[counts.codes[(counts.rows[i] & row_mask) * counts.n_counted + slot]] += 1
    counts.bins.n_rows = counts.occupied.n_rows
    for i in range(n_bins):
        code = code_of(&counts.bins, i)
        counts.bins.n_rows[i], counts.row_counts[code] = counts.row_counts[code], 0


@cython.final
cdef class Counts:
    """One worker's histograms. Its creator sets `problem`, and the adder's."""

    def __cinit__(self, Codes codes, Py_ssize_t width):
        cdef Py_ssize_t n_bins = codes.most_bins
        self.columns, self.codes, self.n_counted, self.width = codes.columns, codes.rows, codes.n_counted, width
        self.arena, self.adder = Arena(), Adder(codes, width)
        self.slots = <int32_t*>self.arena.take(self.n_counted * sizeof(int32_t))
        self.row_counts = <int32_t*>self.arena.take_zeros(n_bins * sizeof(int32_t))
        self.occupied.stats = <double*>self.arena.take(n_bins * width * sizeof(double))
        self.occupied.codes = <int32_t*>self.arena.take((n_bins + 1) * sizeof(int32_t))
        self.occupied.n_rows = <int32_t*>self.arena.take(n_bins * sizeof(int32_t))
        self.constant_in = <RowRange*>self.arena.take(self.n_counted * sizeof(RowRange))
        self.forget_constants()
        self.sides = <char*>self.arena.take(n_bins)

    cdef void enter(self, const Entry* rows, Py_ssize_t n, Counted* inherited) noexcept nogil:
        self.rows, self.n, self.counted = rows, n, inherited
        self.n_dense = self.count_dense(n) if n > self.problem.few_rows else 0

    cdef void leave(self) noexcept nogil:
        self.release(self.counted)
        self.counted = NULL

    cdef inline Py_ssize_t count_dense(self, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t half, at = 0, n_left = self.n_counted + 1, most = max(<Py_ssize_t>FEW_BINS, n)
        if n > ROW_BLOCK:
            return self.n_counted
        while n_left > 1:
            half = n_left >> 1
            at += half & -<Py_ssize_t>(self.columns[at + half - 1].n_values <= most)
            n_left -= half
        return at

    cdef void forget_constants(self) noexcept nogil:
        memset(self.constant_in, 0, self.n_counted * sizeof(RowRange))

    cdef int count_first(self, Py_ssize_t n_slots, double impurity) except -1 nogil:
        """A constant column is left empty. Subtracting that leaves a wrong weight in its one bin, but still no cut."""
        cdef Py_ssize_t slot, n_varying = 0
        self.counted = self.take(n_slots)
        self.counted.n_slots, self.counted.impurity = n_slots, impurity
        memset(self.counted.stats, 0, self.columns[n_slots].first_bin * self.width * sizeof(double))
        for slot in range(n_slots):
            self.slots[n_varying] = <int32_t>slot
            n_varying += not self.is_constant(slot)
        self.adder.count_columns(self.slots, n_varying, self.counted.stats)
        return 0

    cdef int count_chosen(self, Py_ssize_t n_slots) except -1 nogil:
        if n_slots:
            self.counted = self.counted if self.counted != NULL else self.take(self.n_dense)
            self.adder.count_columns(self.slots, n_slots, self.counted.stats)
        return 0

    cdef void histogram(self, Py_ssize_t slot) noexcept nogil:
        cdef const CountedColumn* column = &self.columns[slot]
        cdef Py_ssize_t n_bins = column.n_values + 1
        if slot < self.n_dense:
            self.bins = Histogram(column.n_values, NULL, NULL, self.counted.stats + column.first_bin * self.width)
        else:
            self.adder.count_occupied(slot, &self.occupied)
            n_bins = self.occupied.n
            self.bins = Histogram(n_bins, NULL, self.occupied.codes, self.occupied.stats)
            self.bins.n -= self.occupied.codes[n_bins - 1] == column.n_values
        if self.problem.weights != NULL and self.problem.settings.min_leaf > 1:
            count_rows(self, slot, n_bins)
        self.missing = Extra(0, 0)
        if self.bins.n < n_bins:
            self.missing_stats = self.bins.stats + self.bins.n * self.width
            self.missing.weight = weight_of(&self.problem.criterion, self.missing_stats)
            self.missing.n_rows = 0 if self.bins.n_rows == NULL else self.bins.n_rows[self.bins.n]

    cdef void pack_levels(self, bint with_missing, Histogram* levels) noexcept nogil:
        """Where rows have weights and no limit counts them, each level is said to have one."""
        cdef const Criterion* criterion = &self.problem.criterion
        cdef const Histogram* bins = &self.bins
        cdef Py_ssize_t b, k, n = 0
        cdef double weight
        for b in range(bins.n + (with_missing and self.missing.weight > 0)):
            weight = bin_weight(criterion, bins, b)
            levels.stats[(n + 1) * criterion.n_stats - 1] = 0
            for k in range(self.width):
                levels.stats[n * criterion.n_stats + k] = bins.stats[b * self.width + k]
            levels.codes[n] = code_of(bins, b)
            if bins.n_rows != NULL:
                levels.n_rows[n] = bins.n_rows[b]
            else:
                levels.n_rows[n] = <int32_t>weight if self.problem.weights == NULL else 1
            n += weight > 0
        levels.n = n

    cdef void sort(self, SortedColumn* column, Entry* entries) noexcept nogil:
        cdef const Code* codes = self.codes + column.slot
        cdef const Entry* rows = self.rows
        cdef int32_t* places = self.row_counts
        cdef int32_t* occupied = self.occupied.codes
        cdef Entry* tags = <Entry*>self.occupied.n_rows  # by code
        cdef Layout layout = column.layout
        cdef Entry tag = 0
        cdef uint8_t* marks = self.adder.marks
        cdef uint64_t groups = 0
        cdef Py_ssize_t i, code, n_counted = self.n_counted
        cdef int32_t done = 0
        for i in range(self.n):
            code = codes[(rows[i] & layout.row_mask) * n_counted]
            places[code] += 1
            marks[code] = 1
            groups |= 1ULL << (code >> 6)
        cdef Py_ssize_t n_occupied = self.adder.list_marked(groups, occupied)
        column.tags_wrap = False
        for i in range(n_occupied):
            code = occupied[i]
            places[code], done = done, done + places[code]
            if tag == layout.tag_mask:
                tag, column.tags_wrap = 0, True
            tags[code] = tag
            tag += layout.row_mask + 1
        tags[column.n_distinct] = layout.tag_mask
        for i in range(self.n):
            code = codes[(rows[i] & layout.row_mask) * n_counted]
            entries[places[code]] = rows[i] | tags[code]
            places[code] += 1
        for i in range(n_occupied):
            places[occupied[i]] = 0

    cdef Py_ssize_t divide_by_range(
        self, Py_ssize_t slot, int32_t low, int32_t high, Entry* rows, Py_ssize_t n, Entry* spill
    ) noexcept nogil:
        cdef const Code* codes = self.codes + slot
        cdef uint32_t span = high - low, row_mask = self.problem.layout.row_mask
        cdef Py_ssize_t i, n_left = 0, n_counted = self.n_counted
        cdef Entry entry
        for i in range(n):
            entry = rows[i]
            rows[n_left] = spill[i - n_left] = entry
            n_left += <uint32_t>(codes[(entry & row_mask) * n_counted] - low) > span
        memcpy(rows + n_left, spill, (n - n_left) * sizeof(Entry))
        return n_left

    cdef Py_ssize_t divide_by_levels(self, Py_ssize_t slot, Entry* rows, Py_ssize_t n, Entry* spill) noexcept nogil:
        cdef const Code* codes = self.codes + slot
        cdef const char* sides = self.sides
        cdef uint32_t row_mask = self.problem.layout.row_mask
        cdef Py_ssize_t i, n_left = 0, n_counted = self.n_counted
        cdef Entry entry
        for i in range(n):
            entry = rows[i]
            rows[n_left] = spill[i - n_left] = entry
            n_left += 1 - sides[codes[(entry & row_mask) * n_counted]]
        memcpy(rows + n_left, spill, (n - n_left) * sizeof(Entry))
        return n_left

    cdef Counted* take(self, Py_ssize_t n_slots) except NULL nogil:
        cdef int size_class = bit_length(self.columns[n_slots].first_bin * self.width)
        cdef Counted* counted = self.spares[size_class]
        if counted == NULL:
            counted = <Counted*>self.arena.take(sizeof(Counted))
            counted.stats, counted.size_class = <double*>self.arena.take(sizeof(double) << size_class), size_class
        else:
            self.spares[size_class] = counted.next_spare
        counted.n_slots = 0
        return counted

    cdef inline void release(self, Counted* counted) noexcept nogil:
        if counted != NULL:
            counted.next_spare, self.spares[counted.size_class] = self.spares[counted.size_class], counted

    cdef void subtract(self, Counted* parent, const Counted* child, double shift, double other_shift) noexcept nogil:
        cdef double* stats = parent.stats
        cdef const double* taken = child.stats
        cdef Py_ssize_t i, n_bins = self.columns[child.n_slots].first_bin
        cdef double weight
        parent.n_slots = child.n_slots
        if self.problem.criterion.n_classes:
            for i in range(n_bins * self.width):
                stats[i] -= taken[i]
            return
        for i in range(n_bins):
            stats[2 * i] = weight = stats[2 * i] - taken[2 * i]
            stats[2 * i + 1] -= taken[2 * i + 1] + taken[2 * i] * shift + weight * other_shift
