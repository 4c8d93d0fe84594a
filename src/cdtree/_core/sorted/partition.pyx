"""Splits sorted lists between a node's children, keeping their order."""

from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from cdtree._core.base.cpu cimport uses_avx2
from cdtree._core.base.radix cimport Item
from cdtree._core.sorted.entries cimport RETIRED, Entry, SortedColumn, is_spent
from cdtree._core.sorted.problem cimport Problem

cdef extern from "base/simd.h" nogil:
    const bint CDTREE_HAS_NEON
    uint32_t CDTREE_LANE(int)
    Py_ssize_t cdtree_partition(
        const uint32_t*, Py_ssize_t, const uint32_t*, uint32_t, bint, const uint32_t*, uint32_t*, uint32_t*
    )

cdef bint uses_vectors = CDTREE_HAS_NEON or uses_avx2()

cdef uint32_t lanes[256 * 8]


cdef void list_lanes() noexcept:
    cdef int mask, lane, n
    for mask in range(256):
        n = 0
        for lane in range(8):
            lanes[8 * mask + n] = CDTREE_LANE(lane)
            n += mask >> lane & 1


list_lanes()


cdef inline Py_ssize_t partition(
    const Entry* entries, Py_ssize_t n, const uint32_t* marks, uint32_t row_mask, bint marked_left,
    Entry* left, Entry* right,
) noexcept nogil:
    """Return the number sent left. `left` may be `entries`. Each side is overrun, but never past n entries."""
    cdef Py_ssize_t i, done = 0, n_left = 0
    cdef uint32_t flip = not marked_left
    cdef Entry entry
    if uses_vectors and n >= 8:
        n_left = cdtree_partition(entries, n >> 3, marks, row_mask, marked_left, lanes, left, right)
        done = n & ~7
    for i in range(done, n):
        entry = entries[i]
        left[n_left] = entry
        right[i - n_left] = entry
        n_left += is_marked(marks, entry & row_mask) ^ flip
    return n_left


cdef void split_list(
    Entry* entries, Py_ssize_t n, const uint32_t* marks, uint32_t row_mask, bint marked_left, Entry* spill
) noexcept nogil:
    cdef Py_ssize_t n_left = partition(entries, n, marks, row_mask, marked_left, entries, spill)
    memcpy(entries + n_left, spill, (n - n_left) * sizeof(Entry))


cdef void split_columns(
    const Problem* problem, Entry* lists, Py_ssize_t stride, Py_ssize_t n, Py_ssize_t n_left,
    const uint32_t* marks, bint marked_left, Entry* spill,
) noexcept nogil:
    cdef Py_ssize_t j
    cdef Entry* entries
    for j in range(problem.n_lists):
        entries = lists + j * stride
        if problem.cancelled[0] or is_spent(&problem.columns[problem.listed[j]], entries, n):
            entries[0] = entries[n_left] = RETIRED
        else:
            split_list(entries, n, marks, problem.layout.row_mask, marked_left, spill)


cdef void filter_lists(
    const SortedColumn* columns, const int32_t* listed, Py_ssize_t n_lists, const Entry* lists, Py_ssize_t stride,
    Py_ssize_t n, const uint32_t* marks, Entry* target, Py_ssize_t target_stride, Entry* spill,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n_lists + 1):
        if j < n_lists and is_spent(&columns[listed[j]], lists + j * stride, n):
            target[j * target_stride] = RETIRED
        else:
            partition(lists + j * stride, n, marks, columns.layout.row_mask, False, target + j * target_stride, spill)


cdef Py_ssize_t keep_items(
    const Item* items, Py_ssize_t n, const uint32_t* marks, uint32_t row_mask, Item* kept
) noexcept nogil:
    cdef Py_ssize_t i, n_kept = 0
    for i in range(n):
        kept[n_kept] = items[i]
        n_kept += 1 - is_marked(marks, <uint32_t>items[i] & row_mask)
    return n_kept


cdef Py_ssize_t split_items(
    Item* items, Py_ssize_t n, const uint32_t* marks, uint32_t row_mask, Item* spill
) noexcept nogil:
    cdef Py_ssize_t i, n_marked = 0
    cdef Item item
    for i in range(n):
        item = items[i]
        items[i - n_marked] = spill[n_marked] = item
        n_marked += is_marked(marks, <uint32_t>item & row_mask)
    memcpy(items + n - n_marked, spill, n_marked * sizeof(Item))
    return n - n_marked
