"""A borrowed view of encoded columns, and the scans that NumPy would need a call per column for."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from cdtree._core.base.cancel cimport allow_interrupt
from cdtree._core.base.memory cimport allocate

import numpy as np

cnp.import_array()

cdef enum:
    RUN = 4096  # cells that are counted in 32 bits, which lets a compiler use vectors


cdef Column first_column(cnp.ndarray array, int ndim) except *:
    cdef int dtype = cnp.PyArray_TYPE(array)
    if array.ndim != ndim or dtype not in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64):
        raise ValueError(f"expected a {ndim}-D array of float32 or float64")
    if not cnp.PyArray_ISBEHAVED_RO(array):
        raise ValueError("expected an aligned array in native byte order")
    return Column(cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0), dtype == cnp.NPY_FLOAT32)


cdef inline Py_ssize_t count_in(
    const cython.floating* cells, Py_ssize_t n, Py_ssize_t stride, bint only_missing
) noexcept nogil:
    """The cells that are missing, or else those that are not 0."""
    cdef Py_ssize_t i, first = 0, total = 0
    cdef int32_t n_found
    cdef cython.floating value
    if stride != sizeof(cython.floating):
        for i in range(n):
            value = (<const cython.floating*>(<const char*>cells + i * stride))[0]
            total += value != (value if only_missing else 0)
        return total
    while first < n:
        n_found = 0
        for i in range(first, min(first + RUN, n)):
            n_found += cells[i] != (cells[i] if only_missing else 0)
        total += n_found
        first += RUN
    return total


cdef inline Py_ssize_t count(const Column* column, Py_ssize_t n, Py_ssize_t step, bint only_missing) noexcept nogil:
    """Among `n` cells, `step` rows apart."""
    if column.is_float32:
        return count_in(<const float*>column.data, n, column.stride * step, only_missing)
    return count_in(<const double*>column.data, n, column.stride * step, only_missing)


cdef void gather(
    const Column* column, Py_ssize_t n_rows, int32_t* rows, cython.floating* values, Py_ssize_t room
) noexcept nogil:
    """The first `room` cells that are not 0, and their rows."""
    cdef Column source = column[0]
    cdef Py_ssize_t k, row = 0, n = 0
    while row < n_rows and n < room:
        rows[n] = <int32_t>row
        n += cell(&source, row) != 0
        row += 1
    for k in range(n):
        values[k] = <cython.floating>cell(&source, rows[k])


@cython.final
cdef class Table:
    """Wraps one 2-D array, or a list of 1-D arrays, without copying."""

    def __dealloc__(self):
        free(self.columns)

    def __cinit__(self, encoded):
        cdef Py_ssize_t j
        cdef Column first
        self.is_matrix = cnp.PyArray_Check(encoded)
        if self.is_matrix:
            self.source = encoded
            first = first_column(encoded, 2)
            self.n_rows = cnp.PyArray_DIM(encoded, 0)
            self.n_features = cnp.PyArray_DIM(encoded, 1)
            self.column_stride = cnp.PyArray_STRIDE(encoded, 1)
        else:
            self.source = tuple(encoded)
            self.n_rows = len(self.source[0])
            self.n_features = len(self.source)
        self.columns = <Column*>allocate(self.n_features * sizeof(Column))
        for j in range(self.n_features):
            if self.is_matrix:
                self.columns[j] = first
                self.columns[j].data += j * self.column_stride
            elif len(self.source[j]) != self.n_rows:
                raise ValueError("columns differ in length")
            else:
                self.columns[j] = first_column(self.source[j], 1)

    def columns_with_missing(self):
        """Their positions. The scan goes a column at a time, so it suits cells that are stored that way."""
        return tuple(self.counts(1, True).nonzero()[0].tolist())

    def share_not_zero(self, Py_ssize_t step):
        """Among the cells of one row in every `step`."""
        return self.counts(step, False).sum() / (len(range(0, self.n_rows, step)) * self.n_features)

    def counts(self, Py_ssize_t step, bint only_missing):
        """For each column, the missing cells or else those that are not 0, in one row of every `step`."""
        cdef int64_t[::1] counts = np.empty(self.n_features, np.int64)
        cdef Py_ssize_t j, n = len(range(self.n_rows)[::step]), n_steps = 0
        if step < 1:
            raise ValueError("expected a positive step")
        with nogil:
            for j in range(self.n_features):
                if only_missing:
                    counts[j] = count(self.columns + j, n, step, True)
                else:
                    counts[j] = count(self.columns + j, n, step, False)
                allow_interrupt(&n_steps, n)
        return counts.base

    def compressed(self):
        """The cells that are not 0, their rows, and where each column's start: the arrays of a CSC matrix."""
        cdef int64_t[::1] starts = np.append(0, self.counts(1, False).cumsum())
        cdef bint is_float32 = all([self.columns[k].is_float32 for k in range(self.n_features)])
        values = np.zeros(starts[self.n_features], np.float32 if is_float32 else np.float64)
        rows = np.zeros(len(values), np.int32)
        cdef int32_t* row = <int32_t*>cnp.PyArray_DATA(rows)
        cdef void* value = cnp.PyArray_DATA(values)
        cdef Py_ssize_t j, at, n_steps = 0
        with nogil:
            for j in range(self.n_features):
                at = starts[j]
                if is_float32:
                    gather(self.columns + j, self.n_rows, row + at, <float*>value + at, starts[j + 1] - at)
                else:
                    gather(self.columns + j, self.n_rows, row + at, <double*>value + at, starts[j + 1] - at)
                allow_interrupt(&n_steps, self.n_rows)
        return values, rows, starts.base
