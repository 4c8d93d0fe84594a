cimport cython

from cdtree._core.entries cimport Entry, Layout, SortedColumn
from cdtree._core.memory cimport Arena
from cdtree._core.table cimport Table


@cython.final
cdef class SortedColumns:
    cdef readonly Table table
    cdef readonly Py_ssize_t n_rows  # in the lists; a subset has fewer than the table
    cdef readonly Py_ssize_t n_features
    cdef Layout layout
    cdef SortedColumn* columns
    # n_features + 1 lists of n_rows entries: one per column in value order, then one in row order.
    cdef Entry* lists
    cdef object storage
    cdef Arena arena

    cdef int reserve(self, Py_ssize_t n_rows) except -1
