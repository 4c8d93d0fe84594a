cimport cython
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.radix cimport Item
from cdtree._core.base.table cimport Table
from cdtree._core.sorted.entries cimport Entry, Layout, SortedColumn


@cython.final
cdef class SortedColumns:
    cdef Table table  # of a sparse table, only the stored values
    cdef readonly Py_ssize_t n_rows  # in the lists; a subset has fewer than the table
    cdef readonly Py_ssize_t n_table_rows, n_features
    cdef readonly Py_ssize_t n_lists  # columns that have a list
    cdef int32_t* listed  # the column of each list
    cdef readonly bint is_gathered  # the columns that are not counted have no lists
    cdef object codes  # of the counted columns; None if there are none
    cdef Layout layout
    cdef SortedColumn* columns
    # n_lists + 1 lists of n_rows entries: one per listed column in value order, then one in row order.
    cdef Entry* lists
    # A sparse table's entries other than zeros, by column and value. The key is 2 * column + 1, less 1 if negative.
    cdef Item* items
    cdef Py_ssize_t n_items
    cdef object storage, item_storage, source, labels
    cdef Arena arena

    cdef int reserve(self, Py_ssize_t n_rows, Py_ssize_t n_items) except -1


# Makes a column's list for some rows, and sets the column's flags for it. `scratch` has room for 2 * n.
cdef void sort_rows(SortedColumn* column, const Entry* rows, Py_ssize_t n, Entry* entries, Item* scratch) noexcept nogil
