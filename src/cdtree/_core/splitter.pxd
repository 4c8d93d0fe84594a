cimport cython

from cdtree._core.memory cimport Arena
from cdtree._core.problem cimport Cut, Search
from cdtree._core.subsets cimport Levels


@cython.final
cdef class Splitter:
    cdef Search search  # the caller sets the node's fields
    cdef Levels levels
    cdef Cut* cuts  # one per column
    cdef Arena arena

    cdef int reserve(self, Py_ssize_t n_rows) except -1

    # Returns the best column, or -1. Its test is then in `cuts`, and for a categorical column in `levels`.
    cdef Py_ssize_t choose(self) noexcept nogil
