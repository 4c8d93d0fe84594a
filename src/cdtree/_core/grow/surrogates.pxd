cimport cython
from libc.stdint cimport int8_t, int32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport Node, Test
from cdtree._core.base.table cimport Column
from cdtree._core.counted.counts cimport Counts
from cdtree._core.grow.splitter cimport Splitter
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport ListSearch, Problem


cdef struct Candidate:
    double agreement
    Py_ssize_t feature
    # Numeric: the values on each side of the threshold, and whether the low ones go right.
    double below, above
    bint flipped
    # Categorical: the number of levels that get a direction, and of the rows that go each way.
    int32_t n_levels
    Py_ssize_t n_left, n_right


cdef struct Sides:
    double weights[2]
    Py_ssize_t rows[2]


@cython.final
cdef class Surrogates:
    cdef Splitter splitter
    cdef const ListSearch* search  # the splitter's
    cdef const Column* columns
    cdef int8_t* row_sides  # by row: 1 if the split sends it left, -1 if right, 0 if it cannot direct it
    cdef Candidate* kept  # by falling agreement
    cdef Sides directed
    cdef double tolerance
    cdef Arena arena

    # Unless rows have weights, the sides are counted as two classes.
    cdef Counts counts
    cdef Problem two_sides
    cdef Entry* sided  # the rows that the split directs, each with its side as its label

    # `search` is at the node, whose split sends entries[starts[i]:starts[i + 1]] right if goes_right[i],
    # for i < n_groups. Appends the surrogates to the node's tests, which have room for them.
    cdef int find(
        self, Node* node, const Entry* entries, const Py_ssize_t* starts, const char* goes_right, Py_ssize_t n_groups,
        Arena arena,
    ) except -1 nogil

    # Directs the rows that lack the split's column, and sets the node's fallback. `weights` has the weight that
    # the split sends each way. The entries are rearranged, left rows first; returns the number of those.
    cdef Py_ssize_t direct(
        self, Node* node, Entry* entries, Py_ssize_t n, double* weights, Entry* spill
    ) noexcept nogil

    # For held-out rows: whether a test directs them all; and, rearranging them, how many the node sends left.
    cdef bint directs_all(self, const Test* test, const Entry* rows, Py_ssize_t n) noexcept nogil
    cdef Py_ssize_t send(self, const Node* node, Entry* rows, Py_ssize_t n, Entry* spill) noexcept nogil

    # A categorical rule's levels are written to `test`, unless it is NULL.
    cdef Candidate try_column(self, Py_ssize_t feature, double floor, Test* test) noexcept nogil
    cdef Candidate try_bins(self, Py_ssize_t feature, double floor, Test* test) noexcept nogil
    cdef Sides count(self, const Entry* entries, Py_ssize_t begin, Py_ssize_t end) noexcept nogil
    # These three read the list that the splitter has last fetched.
    cdef Candidate try_thresholds(
        self, Py_ssize_t feature, Py_ssize_t n_known, Sides known, double floor
    ) noexcept nogil
    cdef Candidate try_levels(self, Py_ssize_t feature, Py_ssize_t n_known, Sides known, Test* test) noexcept nogil
    cdef Sides known_sides(self, Py_ssize_t n_known) noexcept nogil
