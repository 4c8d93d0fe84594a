cimport cython
from libc.stdint cimport uint32_t

from cdtree._core.base.memory cimport Buffer
from cdtree._core.grow.pending cimport Pending
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport Problem


@cython.final
cdef class Divider:
    cdef const Problem* problem  # set by the creator
    cdef Entry* spill
    cdef uint32_t* marks  # a bit per row; all clear between splits
    cdef bint has_marks
    cdef object storage
    cdef Buffer spilled_items

    # Divides the list in row order, and returns the number of rows on the left. Group i is
    # entries[starts[i]:starts[i + 1]], and goes right if goes_right[i].
    cdef Py_ssize_t divide_rows(
        self, const Pending* pending, const Entry* entries, const Py_ssize_t* starts, const char* goes_right,
        Py_ssize_t n_groups,
    ) noexcept nogil

    # Sets up the two `sides`, once the list in row order is divided, and returns the number of the smaller. `finish`
    # must follow, and divides the other lists if they are still needed.
    cdef int begin(self, const Pending* pending, Py_ssize_t n_left, Pending* sides) noexcept nogil
    cdef int finish(self, const Pending* pending, Pending* sides, int small, bint is_needed) except -1 nogil

    # In place of all three: each side gets its group of known entries, and all the missing ones. The caller frees the
    # smaller's lists.
    cdef int copy_apart(
        self, const Pending* pending, const Entry* entries, const Py_ssize_t* starts, Pending* sides
    ) except -1 nogil
