cimport cython
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.counted.adder cimport Adder
from cdtree._core.counted.codes cimport Code, CountedColumn
from cdtree._core.search.bin_thresholds cimport Extra
from cdtree._core.search.histogram cimport Histogram
from cdtree._core.sorted.entries cimport Entry, SortedColumn
from cdtree._core.sorted.problem cimport Problem


cdef struct Counted:
    # The histograms of a node's first few counted columns, one after another.
    double* stats
    Py_ssize_t n_slots  # how many columns are filled in
    double impurity  # of the largest node whose sums went into these: their rounding errors are in proportion to it
    int size_class  # there is room for 2**size_class stats
    Counted* next_spare


cdef struct RowRange:
    const Entry* start
    const Entry* stop


@cython.final
cdef class Counts:
    cdef const Problem* problem
    cdef Adder adder  # the caller enters each node in it too, before any counting
    cdef const CountedColumn* columns
    cdef const Code* codes
    cdef Py_ssize_t n_counted, width

    # The node.
    cdef const Entry* rows
    cdef Py_ssize_t n
    cdef Py_ssize_t n_dense  # the columns before this one have few bins for so many rows, and every bin is visited
    cdef Counted* counted  # its histograms; NULL if it has none yet

    # The result of `histogram`, with `missing_stats` and `missing`.
    cdef Histogram bins
    cdef const double* missing_stats
    cdef Extra missing

    cdef char* sides  # by code, for `divide_by_levels`
    cdef int32_t* slots
    cdef int32_t* row_counts  # by code; all zeros between uses
    cdef Histogram occupied  # room for the occupied bins
    cdef RowRange* constant_in  # by slot: the last node at which the column was found to be constant
    cdef Counted* spares[64]  # by size class
    cdef Arena arena

    cdef void enter(self, const Entry* rows, Py_ssize_t n, Counted* inherited) noexcept nogil
    cdef void leave(self) noexcept nogil
    cdef Py_ssize_t count_dense(self, Py_ssize_t n) noexcept nogil

    cdef inline bint is_constant(self, Py_ssize_t slot) noexcept nogil:
        """Whether the column is known to be. A node's rows lie within its ancestors', which were searched earlier."""
        return (self.constant_in[slot].start <= self.rows) & (self.rows < self.constant_in[slot].stop)

    cdef inline void set_constant(self, Py_ssize_t slot) noexcept nogil:
        self.constant_in[slot] = RowRange(self.rows, self.rows + self.n)

    cdef void forget_constants(self) noexcept nogil

    # Each makes histograms: of the first `n_slots` columns; or of the first `n_slots` of `slots`, which are dense.
    cdef int count_first(self, Py_ssize_t n_slots, double impurity) except -1 nogil
    cdef int count_chosen(self, Py_ssize_t n_slots) except -1 nogil
    # Sets `bins`. A column below `n_dense` must have been counted or inherited.
    cdef void histogram(self, Py_ssize_t slot) noexcept nogil
    # Copies the occupied bins, for a search of subsets.
    cdef void pack_levels(self, bint with_missing, Histogram* levels) noexcept nogil
    # The node's list for a column, with the flags that describe it.
    cdef void sort(self, SortedColumn* column, Entry* entries) noexcept nogil

    # Each rearranges some rows so that those that go left come first, and returns their number. A row goes right if its
    # code is from `low` to `high`; or if `sides` says so.
    cdef Py_ssize_t divide_by_range(
        self, Py_ssize_t slot, int32_t low, int32_t high, Entry* rows, Py_ssize_t n, Entry* spill
    ) noexcept nogil
    cdef Py_ssize_t divide_by_levels(self, Py_ssize_t slot, Entry* rows, Py_ssize_t n, Entry* spill) noexcept nogil

    cdef Counted* take(self, Py_ssize_t n_slots) except NULL nogil
    cdef void release(self, Counted* counted) noexcept nogil
    # Takes a child's histograms off its parent's, which become the other child's. A shift is a child's mean less the
    # parent's.
    cdef void subtract(self, Counted* parent, const Counted* child, double shift, double other_shift) noexcept nogil
