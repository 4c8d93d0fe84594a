"""Owned raw memory. Pointers only borrow: each block lives exactly as long as its arena."""

cimport cython
from libc.string cimport memset


@cython.final
cdef class Arena:
    cdef void* chunks  # a linked list: each chunk starts with a pointer to the one before
    cdef char* top
    cdef size_t room
    cdef size_t next_size
    cdef object first  # the array that is its first chunk, if it has one

    # Uninitialised and 8-byte aligned. The GIL is taken only to raise MemoryError.
    cdef void* take(self, size_t n_bytes) except NULL nogil

    cdef inline void* take_zeros(self, size_t n_bytes) except NULL nogil:
        return memset(self.take(n_bytes), 0, n_bytes)


@cython.final
cdef class Buffer:
    # A block that grows, keeping its contents. Growing may move it.
    cdef void* data
    cdef size_t size

    cdef inline void* reserve(self, size_t n_bytes) except NULL nogil:
        return self.data if n_bytes < self.size else self.enlarge(n_bytes)

    cdef void* enlarge(self, size_t n_bytes) except NULL nogil


cdef void* allocate(size_t n_bytes) except NULL nogil
cdef void* address(object array, const char* dtype) except? NULL
