"""Finds a column's distinct values with a hash table.

A slot holds a position in `values`. An empty one holds 0, like the first value's, so a look-up is one comparison.
"""

cimport cython
from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcpy, memset

from cdtree._core.base.hints cimport unlikely
from cdtree._core.base.memory cimport Buffer
from cdtree._core.base.table cimport Column, cell

cdef enum:
    FIRST_BITS = 8
    SLOTS_PER_VALUE = 8  # at least; a collision costs as much as several look-ups


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline size_t first_slot(uint64_t key, int shift) noexcept nogil:
    return (key ^ key >> 32) * 0x9E3779B97F4A7C15ULL >> shift


cdef inline size_t find_slot(Distinct distinct, uint64_t key) noexcept nogil:
    """The key's slot, or the empty one where it belongs."""
    cdef size_t slot = first_slot(key, 64 - distinct.bits)
    while distinct.slots[slot] and bits_of(distinct.values[distinct.slots[slot]]) != key:
        slot = (slot + 1) & ((<size_t>1 << distinct.bits) - 1)
    return slot


cdef int make_slots(Distinct distinct, int bits) except -1 nogil:
    cdef Py_ssize_t i, n_slots = <Py_ssize_t>1 << bits
    distinct.bits = bits
    distinct.slots = <uint16_t*>memset(distinct.slot_buffer.reserve(2 * n_slots), 0, 2 * n_slots)
    distinct.values = <double*>distinct.value_buffer.reserve((n_slots // SLOTS_PER_VALUE + 1) * sizeof(double))
    for i in range(1, distinct.n):
        distinct.slots[find_slot(distinct, bits_of(distinct.values[i]))] = <uint16_t>i
    return 0


cdef inline Py_ssize_t number_known(
    Distinct distinct, const cython.floating* cells, Py_ssize_t stride, Py_ssize_t n, uint16_t* numbers
) noexcept nogil:
    """Stops at the first cell whose value is new, and returns its place."""
    cdef const uint16_t* slots = distinct.slots
    cdef const double* values = distinct.values
    cdef int shift = 64 - distinct.bits
    cdef uint64_t key
    cdef uint16_t number
    cdef Py_ssize_t i
    for i in range(n):
        key = bits_of((<const cython.floating*>(<const char*>cells + i * stride))[0])
        number = slots[first_slot(key, shift)]
        if unlikely(bits_of(values[number]) != key):
            number = slots[find_slot(distinct, key)]
            if bits_of(values[number]) != key:
                return i
        numbers[i] = number
    return n


@cython.final
cdef class Distinct:
    def __cinit__(self, Py_ssize_t limit):
        """`limit` is below 65,536."""
        self.limit, self.value_buffer, self.slot_buffer = limit, Buffer(), Buffer()

    cdef int reset(self, double first) except -1 nogil:
        self.n = 1
        make_slots(self, FIRST_BITS)
        self.values[0] = first
        return 0

    cdef int number(self, Column column, Py_ssize_t start, Py_ssize_t stop, uint16_t* numbers) except -1 nogil:
        cdef Py_ssize_t n_done
        cdef const char* cells
        while True:
            cells = column.data + start * column.stride
            if column.is_float32:
                n_done = number_known(self, <const float*>cells, column.stride, stop - start, numbers)
            else:
                n_done = number_known(self, <const double*>cells, column.stride, stop - start, numbers)
            start += n_done
            numbers += n_done
            if start == stop or self.n == self.limit:
                return start == stop
            self.add(cell(&column, start))

    cdef inline int add(self, double value) except -1 nogil:
        self.slots[find_slot(self, bits_of(value))] = <uint16_t>self.n
        self.values[self.n] = value
        self.n += 1
        if self.n * SLOTS_PER_VALUE > 1 << self.bits:
            make_slots(self, self.bits + 2)
        return 0
