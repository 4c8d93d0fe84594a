cimport cython
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.search.subsets cimport Levels
from cdtree._core.sorted.entries cimport Entry, SortedColumn
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.problem cimport Cut, Search
from cdtree._core.sorted.sort cimport SortedColumns


@cython.final
cdef class Splitter:
    cdef Search search  # the caller sets the node's fields
    cdef Gatherer gatherer  # None if lists are kept; otherwise the caller enters the node
    cdef Levels levels
    cdef Cut* cuts  # one per column
    cdef int32_t* deck  # the columns in order; shuffled during a search, and put back after it
    cdef Py_ssize_t* positions  # of each column's random cut
    cdef Arena arena

    # The column last searched, and its list.
    cdef const SortedColumn* column
    cdef const Entry* entries

    cdef int reserve(self, SortedColumns columns) except -1

    # The best test, or NULL; on that column alone, if `only` is not -1. A categorical test's sides are in `levels`.
    cdef const Cut* choose(self, Py_ssize_t only) noexcept nogil

    cdef inline void fetch(self, Py_ssize_t feature) noexcept nogil:
        if self.search.problem.n_lists:
            self.column = &self.search.problem.columns[feature]
            self.entries = self.search.lists + feature * self.search.stride
        else:
            self.gatherer.gather(feature)
            self.column, self.entries = &self.gatherer.column, self.gatherer.entries
