cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.counted.codes cimport MAX_BINS, Code, CountedColumn
from cdtree._core.search.histogram cimport Histogram
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport Problem

cdef enum:
    ROW_BLOCK = 2048  # rows that are prepared at a time

# How a row is added to a bin.
cdef enum Form:
    PACKED  # both its stats, in one integer
    TWO_STATS
    ONE_CLASS  # its weight, at the place of its class


@cython.final
cdef class Adder:
    cdef const Problem* problem
    cdef const CountedColumn* columns
    cdef const Code* codes
    cdef Py_ssize_t n_counted, width

    # The node.
    cdef const Entry* rows
    cdef Py_ssize_t n
    cdef double mean
    cdef Form form
    cdef int shift  # of the second stat in a packed integer
    cdef double unit  # of that stat
    cdef bint is_prepared  # all its rows are

    # By prepared row.
    cdef const Code** row_codes
    cdef int64_t* packed
    cdef double* stats  # two each
    cdef int32_t* labels

    # Each of these is all zeros between uses.
    cdef int64_t* packed_bins  # of all columns
    cdef double* scattered  # one column's histogram
    cdef uint8_t marks[MAX_BINS]  # 1 for each occupied bin
    cdef Arena arena

    cdef void enter(self, const Entry* rows, Py_ssize_t n, double weight, double mean, double impurity) noexcept nogil
    # Writes some columns' histograms, each at its place among all the bins.
    cdef void count_columns(self, const int32_t* slots, Py_ssize_t n_slots, double* stats) noexcept nogil
    # Writes the occupied bins of one column, at a node of at most ROW_BLOCK rows.
    cdef void count_occupied(self, Py_ssize_t slot, Histogram* bins) noexcept nogil
    # Writes the marked codes, clears their marks, and returns their number. `groups` has a bit for each 64 with a mark.
    cdef Py_ssize_t list_marked(self, uint64_t groups, int32_t* codes) noexcept nogil
