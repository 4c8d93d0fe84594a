"""Radix sort: from the low digit up for a list that fits the cache, after splitting on the high digit if not."""

from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

cdef enum:
    MAX_DIGIT = 11
    N_BUCKETS = 1 << MAX_DIGIT
    INSERTION_LIMIT = 24
    CACHE_LIMIT = 1 << 15
    TWO_PASS_LIMIT = 1 << 13  # up to here, two digits tell nearly all of a column's keys apart


cdef inline void insertion_sort(Item* items, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Item item
    for i in range(1, n):
        item = items[i]
        j = i
        while j > 0 and key_of(items[j - 1]) > key_of(item):
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


cdef inline void distribute(
    const Item* source, Item* target, Py_ssize_t n, int shift, int width, uint32_t* ends
) noexcept nogil:
    """One counting-sort pass on `width` bits. Leaves each bucket's end in `ends`."""
    cdef Py_ssize_t i
    cdef uint32_t count, total = 0
    cdef Item item, digit, mask = (1 << width) - 1
    memset(ends, 0, sizeof(uint32_t) << width)
    for i in range(n):
        ends[source[i] >> shift & mask] += 1
    for i in range(1 << width):
        count = ends[i]
        ends[i] = total
        total += count
    for i in range(n):
        item = source[i]
        digit = item >> shift & mask
        target[ends[digit]] = item
        ends[digit] += 1


cdef Item* sort_items(Item* items, Item* spare, Py_ssize_t n) noexcept nogil:
    cdef uint32_t ends[N_BUCKETS]
    cdef Py_ssize_t i, start = 0
    cdef Item varying = 0
    cdef int low = 32, high, width, n_passes
    if n <= INSERTION_LIMIT:
        insertion_sort(items, n)
        return items

    for i in range(n):
        varying |= items[i] ^ items[0]
    high = bit_length(varying)
    if high <= low:
        return items
    while not varying >> low & 1:
        low += 1

    if n > CACHE_LIMIT and high - low > 2 * MAX_DIGIT:
        distribute(items, spare, n, high - MAX_DIGIT, MAX_DIGIT, ends)
        for i in range(N_BUCKETS):
            if sort_items(spare + start, items + start, ends[i] - start) != spare + start:
                memcpy(spare + start, items + start, (ends[i] - start) * sizeof(Item))
            start = ends[i]
        return spare

    width = min(<int>MAX_DIGIT, max(bit_length(n), 7))
    cdef bint is_rough = n <= TWO_PASS_LIMIT and high - low > 2 * width
    if is_rough:
        low = high - 2 * width
    n_passes = (high - low + width - 1) // width
    width = (high - low + n_passes - 1) // n_passes
    for i in range(n_passes):
        distribute(items, spare, n, low + <int>i * width, width, ends)
        items, spare = spare, items
    if is_rough:
        sort_runs(items, spare, n, low)
    return items


cdef void sort_runs(Item* items, Item* spare, Py_ssize_t n, int shift) noexcept nogil:
    """Finish a list that is in order by its bits from `shift` up."""
    cdef Py_ssize_t start, end = 1
    while end < n:
        if key_of(items[end - 1]) > key_of(items[end]):
            start = end - 1
            while start and items[start - 1] >> shift == items[start] >> shift:
                start -= 1
            while end < n and items[end] >> shift == items[start] >> shift:
                end += 1
            if end - start <= INSERTION_LIMIT:
                insertion_sort(items + start, end - start)
            elif sort_items(items + start, spare, end - start) == spare:
                memcpy(items + start, spare, (end - start) * sizeof(Item))
        end += 1
