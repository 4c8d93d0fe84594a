"""Stable partition of entries against one bit per row."""

from libc.stdint cimport uint32_t

from cdtree._core.entries cimport Entry, SortedColumn


cdef inline void mark(uint32_t* marks, uint32_t row) noexcept nogil:
    marks[row >> 5] |= 1U << (row & 31)


cdef inline uint32_t is_marked(const uint32_t* marks, uint32_t row) noexcept nogil:
    return marks[row >> 5] >> (row & 31) & 1


# Both targets need room for all n entries. Either may be `entries` itself. Returns the number sent left.
cdef Py_ssize_t partition(
    const Entry* entries, Py_ssize_t n, const uint32_t* marks, uint32_t row_mask, bint marked_left,
    Entry* left, Entry* right,
) noexcept nogil

# Rearranges one list, in place, into its left rows and then its right rows.
cdef void split_list(
    Entry* entries, Py_ssize_t n, const uint32_t* marks, uint32_t row_mask, bint marked_left, Entry* spill
) noexcept nogil

# `split_list` for several columns, `stride` entries apart. Constant ones are retired instead.
cdef void split_columns(
    const SortedColumn* columns, Py_ssize_t n_columns, Entry* lists, Py_ssize_t stride, Py_ssize_t n,
    Py_ssize_t n_left, const uint32_t* marks, bint marked_left, Entry* spill,
) noexcept nogil
