"""An arena for nodes and scratch space, freed all at once, and a buffer for stacks."""

cimport cython
cimport numpy as cnp
from libc.stdlib cimport free, realloc

import numpy as np

cnp.import_array()

cdef extern from *:
    """
    #ifdef __SANITIZE_ADDRESS__
    #define CDTREE_EXACT 1
    #else
    #define CDTREE_EXACT 0
    #endif
    """
    const bint EXACT "CDTREE_EXACT"  # AddressSanitizer sees an overrun only if no spare room follows the block

cdef enum:
    FIRST_CHUNK = 1 << 14
    LARGEST_CHUNK = 1 << 20
    HUGE_CHUNK = 1 << 22


cdef void* reallocate(void* block, size_t n_bytes) except NULL nogil:
    block = realloc(block, max(n_bytes, <size_t>1))
    if block == NULL:
        with gil:
            raise MemoryError(f"cannot allocate {n_bytes:,} bytes")
    return block


cdef void* allocate(size_t n_bytes) except NULL nogil:
    """`malloc` that raises. The caller frees."""
    return reallocate(NULL, n_bytes)


cdef void* address(object array, const char* dtype) except? NULL:
    """The data of a C-contiguous array, or NULL for None. The caller keeps the array alive.

    `dtype` is NumPy's letter for the kind, then the bytes of an item: "f8". "i" is `intp`, and "V" is any record.
    """
    if array is None:
        return NULL
    cdef cnp.dtype found = (<cnp.ndarray?>array).descr
    cdef Py_ssize_t item_size = dtype[1] - c"0" if dtype[1] else <Py_ssize_t>sizeof(Py_ssize_t)
    if found.kind != dtype[0] or (found.kind != c"V" and found.itemsize != item_size):
        raise ValueError(f"expected an array of {dtype.decode()}, not {found}")
    if not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError("expected an aligned, C-contiguous array")
    return cnp.PyArray_DATA(array)


@cython.final
cdef class Arena:
    def __cinit__(self, size_t likely_size=0):
        self.next_size = FIRST_CHUNK
        # NumPy asks for huge pages, and pages that are never used cost nothing.
        if likely_size >= HUGE_CHUNK and not EXACT:
            self.room = min(likely_size, <size_t>(16 * HUGE_CHUNK))
            self.first = np.empty(self.room, np.uint8)
            self.top = <char*>address(self.first, "u1")

    def __dealloc__(self):
        cdef void* chunk
        while self.chunks != NULL:
            chunk = self.chunks
            self.chunks = (<void**>chunk)[0]
            free(chunk)

    cdef void* take(self, size_t n_bytes) except NULL nogil:
        cdef size_t size
        cdef void** chunk
        if not EXACT:
            n_bytes = (n_bytes + 7) & ~(<size_t>7)
        if n_bytes >= self.room:
            size = n_bytes if EXACT else max(n_bytes + 8, self.next_size)
            chunk = <void**>allocate(size + 8)
            chunk[0] = self.chunks
            self.chunks = chunk
            self.top = <char*>chunk + 8
            self.room = size
            self.next_size = min(2 * self.next_size, <size_t>LARGEST_CHUNK)
        self.top += n_bytes
        self.room -= n_bytes
        return self.top - n_bytes


@cython.final
cdef class Buffer:
    def __dealloc__(self):
        free(self.data)

    cdef void* enlarge(self, size_t n_bytes) except NULL nogil:
        if not EXACT:
            n_bytes += n_bytes // 2 + 1024
        self.data = reallocate(self.data, n_bytes)
        self.size = n_bytes + 1
        return self.data
