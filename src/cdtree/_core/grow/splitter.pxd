cimport cython
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport Test
from cdtree._core.counted.counts cimport Counts
from cdtree._core.counted.few_rows cimport FewRowSearch, LaneCut
from cdtree._core.search.bin_thresholds cimport Parent
from cdtree._core.search.search cimport Cut
from cdtree._core.search.subsets cimport Subsets
from cdtree._core.sorted.entries cimport Entry, SortedColumn
from cdtree._core.sorted.gather cimport Gatherer
from cdtree._core.sorted.problem cimport ListSearch
from cdtree._core.sorted.sort cimport SortedColumns


cdef struct Split:
    # A node's test, and how it divides the node's rows. All of it is the splitter's, until its next search.
    Test test
    double gain  # by which it was chosen, net of any charge. The test's own is at least 0, and has C4.5's charge back
    # The node's rows, in groups. Group i is entries[starts[i]:starts[i + 1]]; under a test with a branch for
    # each level it takes branch i, and otherwise branch goes_right[i]. The missing entries follow the last group,
    # and goes_right[n_groups] is the side that they did best on. Both arrays have room for two more groups.
    # Under the policy LEARN there may be no list: `entries` is then NULL, n_groups is 2, and `divide_rows` serves.
    Entry* entries
    bint has_missing  # set only if `entries` is NULL
    Py_ssize_t n_groups
    Py_ssize_t* starts
    char* goes_right


@cython.final
cdef class Splitter:
    cdef ListSearch search  # the caller sets the node's fields
    # Each of these three is None unless the table needs it. The caller enters the node in the first two.
    cdef Gatherer gatherer
    cdef Counts counts
    cdef FewRowSearch few
    cdef Parent whole  # the node's rows, for scans of histograms
    cdef double* factors
    cdef bint splits_pairs  # a node of two rows is split if they differ at all
    cdef bint is_of_few  # `few` found the last split
    cdef LaneCut lane_cut  # its cut, if so
    cdef Cut cut  # the last split's
    cdef SortedColumn counted_column  # the counted column last listed, and its list
    cdef Entry* counted_entries
    cdef Entry* grouped  # room for a split's groups
    cdef Entry* spill  # set by the creator
    cdef Subsets subsets
    cdef Split split
    cdef Cut* cuts  # one per column
    cdef int32_t* all_columns  # in order, twice over; shuffled during a search, and put back after it
    cdef int32_t* levels  # for the split's test
    cdef Py_ssize_t* positions  # of each column's random cut
    cdef Arena arena

    # The column last searched, and its list.
    cdef const SortedColumn* column
    cdef const Entry* entries

    cdef int reserve(self, SortedColumns columns) except -1

    # The best split, or NULL; on that column alone, if `only` is not -1.
    cdef Split* choose(self, Py_ssize_t only) except? NULL nogil
    cdef int best_cut(self, Py_ssize_t only) except -1 nogil
    cdef void split_at_threshold(self) noexcept nogil
    cdef void split_by_levels(self) noexcept nogil
    cdef void split_counted(self) noexcept nogil
    cdef void split_few_rows(self) noexcept nogil
    cdef void make_groups(self) noexcept nogil

    # Rearranges the node's rows so that those that the last split sends left come first, and returns their number.
    cdef Py_ssize_t divide_rows(self, Entry* rows) noexcept nogil

    cdef inline bint is_constant(self, Py_ssize_t feature) noexcept nogil:
        """Whether a counted column is known to be, at the node."""
        cdef Py_ssize_t slot = self.search.problem.columns[feature].slot
        return slot >= 0 and self.counts.is_constant(slot)

    cdef inline void fetch(self, Py_ssize_t feature) noexcept nogil:
        self.column = &self.search.problem.columns[feature]
        if self.column.list >= 0:
            self.entries = self.search.lists + self.column.list * self.search.stride
        elif self.column.slot >= 0:
            self.counted_column = self.column[0]
            self.counts.sort(&self.counted_column, self.counted_entries)
            self.column, self.entries = &self.counted_column, self.counted_entries
        else:
            self.gatherer.gather(feature)
            self.column, self.entries = &self.gatherer.column, self.gatherer.entries
