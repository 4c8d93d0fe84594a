cimport cython
from cpython.object cimport PyObject

from cdtree._core.base.cancel cimport Signal
from cdtree._core.base.memory cimport Buffer
from cdtree._core.base.table cimport Column, Table
from cdtree._core.predict.sparse_rows cimport SparseRows


@cython.final
cdef class Ensemble:
    cdef tuple routers
    cdef PyObject** trees  # the items of `routers`, for use without the GIL
    cdef Py_ssize_t n_trees, width

    # In each of these, a row's values are added to its `totals` and its nodes written to its `ends`, unless NULL.
    cdef int send_row(
        self, const Column* columns, Py_ssize_t row, double* totals, Py_ssize_t* ends, Buffer buffer
    ) except -1 nogil
    cdef int send_dense(self, Table table, double* totals, Py_ssize_t* ends, Signal signal) except -1
    cdef int send_sparse(self, SparseRows rows, double* totals, Py_ssize_t* ends, Signal signal) except -1
