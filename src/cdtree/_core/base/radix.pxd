"""A stable radix sort of items: a 32-bit key above a 32-bit payload."""

from libc.stdint cimport uint32_t, uint64_t

ctypedef uint64_t Item


cdef inline uint32_t key_of(Item item) noexcept nogil:
    return <uint32_t>(item >> 32)


cdef inline int bit_length(uint64_t value) noexcept nogil:
    cdef int length = 0
    while value:
        value >>= 1
        length += 1
    return length


# Returns whichever of the two buffers holds the result. Payloads must rise on entry.
cdef Item* sort_items(Item* items, Item* spare, Py_ssize_t n) noexcept nogil
