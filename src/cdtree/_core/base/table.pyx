"""A borrowed view of encoded columns."""

cimport cython
cimport numpy as cnp
from libc.stdlib cimport free

from cdtree._core.base.memory cimport allocate

cnp.import_array()


cdef Column first_column(cnp.ndarray array, int ndim) except *:
    cdef int dtype = cnp.PyArray_TYPE(array)
    if array.ndim != ndim or dtype not in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64):
        raise ValueError(f"expected a {ndim}-D array of float32 or float64")
    if not cnp.PyArray_ISBEHAVED_RO(array):
        raise ValueError("expected an aligned array in native byte order")
    return Column(cnp.PyArray_BYTES(array), cnp.PyArray_STRIDE(array, 0), dtype == cnp.NPY_FLOAT32)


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
