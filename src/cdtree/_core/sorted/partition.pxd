"""Stable partition of entries against one bit per row."""

from libc.stdint cimport int32_t, uint32_t

from cdtree._core.base.radix cimport Item
from cdtree._core.sorted.entries cimport Entry, SortedColumn
from cdtree._core.sorted.problem cimport Problem

cdef enum:
    SLACK = 8  # entries that `filter_lists` may write past the end of its last list


cdef inline void mark_all(uint32_t* marks, const Entry* entries, Py_ssize_t n, uint32_t row_mask) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t row
    for i in range(n):
        row = entries[i] & row_mask
        marks[row >> 5] |= 1U << (row & 31)


cdef inline void unmark_all(uint32_t* marks, const Entry* entries, Py_ssize_t n, uint32_t row_mask) noexcept nogil:
    """Clear the bitmap, given every marked row."""
    cdef Py_ssize_t i
    for i in range(n):
        marks[(entries[i] & row_mask) >> 5] = 0


cdef inline uint32_t is_marked(const uint32_t* marks, uint32_t row) noexcept nogil:
    return marks[row >> 5] >> (row & 31) & 1


# Rearranges one list, in place, into its left rows and then its right rows.
cdef void split_list(
    Entry* entries, Py_ssize_t n, const uint32_t* marks, uint32_t row_mask, bint marked_left, Entry* spill
) noexcept nogil

# `split_list` for every column, `stride` entries apart. Constant ones are retired instead.
cdef void split_columns(
    const Problem* problem, Entry* lists, Py_ssize_t stride, Py_ssize_t n, Py_ssize_t n_left,
    const uint32_t* marks, bint marked_left, Entry* spill,
) noexcept nogil

# Copies the unmarked rows of every column's list and of the list in row order. `target` may be `lists`.
# Leaves the marked rows in `spill`.
cdef void filter_lists(
    const SortedColumn* columns, const int32_t* listed, Py_ssize_t n_lists, const Entry* lists, Py_ssize_t stride,
    Py_ssize_t n, const uint32_t* marks, Entry* target, Py_ssize_t target_stride, Entry* spill,
) noexcept nogil

# Two for a sparse table's items, each of which returns the number that are not marked. One copies those, and the
# other moves the marked ones to the end.
cdef Py_ssize_t keep_items(
    const Item* items, Py_ssize_t n, const uint32_t* marks, uint32_t row_mask, Item* kept
) noexcept nogil
cdef Py_ssize_t split_items(
    Item* items, Py_ssize_t n, const uint32_t* marks, uint32_t row_mask, Item* spill
) noexcept nogil
