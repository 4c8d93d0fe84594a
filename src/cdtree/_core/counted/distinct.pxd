cimport cython
from libc.stdint cimport uint16_t, uint64_t

from cdtree._core.base.memory cimport Buffer
from cdtree._core.base.table cimport Column


@cython.final
cdef class Distinct:
    cdef double* values  # in the order in which they were met. Both zeros, and several NaNs, may be among them
    cdef Py_ssize_t n, limit
    cdef uint16_t* slots
    cdef int bits  # there are 2**bits slots
    cdef Buffer value_buffer, slot_buffer

    # Forgets every value, and starts again with one.
    cdef int reset(self, double first) except -1 nogil
    # Writes the position in `values` of each cell of a range of rows. Returns False if they would pass the limit.
    cdef int number(self, Column column, Py_ssize_t start, Py_ssize_t stop, uint16_t* numbers) except -1 nogil
    cdef int add(self, double value) except -1 nogil
