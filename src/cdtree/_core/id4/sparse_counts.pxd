"""Counts by category and class, for a column with many categories. Only the pairs that have been seen take room.

The cells are kept in the order of their first appearance, so sums over them do not depend on the hash table.
"""

from libc.stdint cimport int32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from cdtree._core.base.memory cimport allocate


cdef struct Count:
    int32_t level
    int32_t label
    double weight


cdef struct SparseCounts:
    Count* cells  # followed in memory by the hash table: twice as many slots, each a cell's number plus 1, or 0
    int32_t n
    int32_t capacity  # the least power of two, from 4, that holds the cells; 0 if there are none


cdef inline Py_ssize_t bytes_of(const SparseCounts* counts) noexcept nogil:
    return counts.capacity * (sizeof(Count) + 2 * sizeof(int32_t))


cdef inline int32_t* slot_for(const SparseCounts* counts, int32_t level, int32_t label) noexcept nogil:
    """The slot that holds the pair, or the empty one where it would go."""
    cdef int32_t* slots = <int32_t*>(counts.cells + counts.capacity)
    cdef size_t at = (<uint64_t>label << 20 ^ <uint64_t>level) * 0x9E3779B97F4A7C15ULL >> 32
    while True:
        at &= 2 * <size_t>counts.capacity - 1
        if not slots[at] or (counts.cells[slots[at] - 1].level == level and counts.cells[slots[at] - 1].label == label):
            return slots + at
        at += 1


cdef inline void index_cells(SparseCounts* counts) noexcept nogil:
    cdef int32_t i
    memset(counts.cells + counts.capacity, 0, 2 * <size_t>counts.capacity * sizeof(int32_t))
    for i in range(counts.n):
        slot_for(counts, counts.cells[i].level, counts.cells[i].label)[0] = i + 1


cdef inline int resize(SparseCounts* counts, Py_ssize_t n) except -1 nogil:
    """Give it the capacity for `n` cells."""
    cdef SparseCounts new = SparseCounts(NULL, counts.n, 4)
    while new.capacity < n:
        new.capacity *= 2
    new.cells = <Count*>allocate(bytes_of(&new))
    if counts.n:
        memcpy(new.cells, counts.cells, counts.n * sizeof(Count))
    index_cells(&new)
    free(counts.cells)
    counts[0] = new
    return 0


cdef inline Py_ssize_t add_count(SparseCounts* counts, int32_t level, int32_t label, double weight) except -1 nogil:
    """Returns the bytes by which it grew."""
    cdef Py_ssize_t before = bytes_of(counts)
    cdef int32_t* slot = slot_for(counts, level, label) if counts.capacity else NULL
    if slot == NULL or not slot[0]:
        if counts.n == counts.capacity:
            resize(counts, counts.n + 1)
            slot = slot_for(counts, level, label)
        counts.cells[counts.n] = Count(level, label, 0)
        counts.n += 1
        slot[0] = counts.n
    counts.cells[slot[0] - 1].weight += weight
    return bytes_of(counts) - before


cdef inline void release(SparseCounts* counts) noexcept nogil:
    free(counts.cells)
    counts[0] = SparseCounts(NULL, 0, 0)


cdef inline int halve_counts(SparseCounts* counts, double least) except -1 nogil:
    """A count that falls below `least` is dropped."""
    cdef int32_t i, n = 0
    for i in range(counts.n):
        counts.cells[n] = counts.cells[i]
        counts.cells[n].weight /= 2
        n += counts.cells[n].weight >= least
    if n == 0:
        release(counts)
    elif n < counts.n:
        counts.n = n
        index_cells(counts)  # so that it is whole even if there is no memory to move to
        resize(counts, n)
    return 0
