"""Encoded columns, as the kernels see them: one float per cell, NaN for missing."""

cimport cython


cdef struct Column:
    const char* data
    Py_ssize_t stride  # in bytes
    bint is_float32


@cython.final
cdef class Table:
    cdef readonly Py_ssize_t n_rows, n_features
    cdef Column* columns
    cdef bint is_matrix  # all columns are views of one 2-D array
    cdef Py_ssize_t column_stride  # in bytes, if `is_matrix`
    cdef object source


cdef inline double cell(const Column* column, Py_ssize_t row) noexcept nogil:
    cdef const char* at = column.data + row * column.stride
    if column.is_float32:
        return (<const float*>at)[0]
    return (<const double*>at)[0]
