cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from cdtree._core.base.memory cimport Buffer
from cdtree._core.base.table cimport Table
from cdtree._core.predict.router cimport Router

cdef enum:
    SPARSE_BLOCK = 64  # the bits of a mask


@cython.final
cdef class SparseRows:
    cdef readonly Py_ssize_t n_rows, n_features
    cdef const Py_ssize_t[::1] starts
    cdef const int32_t[::1] columns
    cdef Table values  # one column
    cdef const uint8_t[::1] is_used
    # For the block that is loaded, by column: the rows that store a value, and which run of `cells` holds them.
    cdef uint64_t[::1] stored
    cdef int32_t[::1] slots
    cdef Buffer cells
    cdef Buffer kept  # where in `columns` and `values` the loaded cells are
    cdef Py_ssize_t n_kept

    # Loads the block that begins at a row, and returns its number of rows.
    cdef Py_ssize_t load(self, Py_ssize_t first) except -1 nogil
    cdef void descend(self, Router router, Py_ssize_t n, Py_ssize_t* found) noexcept nogil
