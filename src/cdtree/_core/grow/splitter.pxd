cimport cython
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport Test
from cdtree._core.search.search cimport Cut
from cdtree._core.search.subsets cimport Subsets
from cdtree._core.sorted.entries cimport Entry, SortedColumn
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.problem cimport ListSearch
from cdtree._core.sorted.sort cimport SortedColumns


cdef struct Split:
    # A node's test, and how it divides the node's rows. All of it is the splitter's, until its next search.
    Test test
    double gain  # by which it was chosen: the test's own, less any charge for the number of candidates
    # The tested column's list, in groups. Group i is entries[starts[i]:starts[i + 1]]; under a test with a branch for
    # each level it takes branch i, and otherwise branch goes_right[i]. The missing entries follow the last group,
    # and goes_right[n_groups] is the side that they did best on. Both arrays have room for two more groups.
    Entry* entries
    Py_ssize_t n_groups
    Py_ssize_t* starts
    char* goes_right


@cython.final
cdef class Splitter:
    cdef ListSearch search  # the caller sets the node's fields
    cdef Gatherer gatherer  # None if lists are kept; otherwise the caller enters the node
    cdef Subsets subsets
    cdef Split split
    cdef Cut* cuts  # one per column
    cdef int32_t* all_columns  # in order; shuffled during a search, and put back after it
    cdef int32_t* levels  # for the split's test
    cdef Py_ssize_t* positions  # of each column's random cut
    cdef Arena arena

    # The column last searched, and its list.
    cdef const SortedColumn* column
    cdef const Entry* entries

    cdef int reserve(self, SortedColumns columns) except -1

    # The best split, or NULL; on that column alone, if `only` is not -1.
    cdef Split* choose(self, Py_ssize_t only) noexcept nogil
    cdef const Cut* best_cut(self, Py_ssize_t only) noexcept nogil
    cdef void split_at_threshold(self, const Cut* cut) noexcept nogil
    cdef void split_by_levels(self) noexcept nogil

    cdef inline void fetch(self, Py_ssize_t feature) noexcept nogil:
        if self.search.problem.n_lists:
            self.column = &self.search.problem.columns[feature]
            self.entries = self.search.lists + feature * self.search.stride
        else:
            self.gatherer.gather(feature)
            self.column, self.entries = &self.gatherer.column, self.gatherer.entries
