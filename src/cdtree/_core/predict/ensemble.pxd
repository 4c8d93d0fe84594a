cimport cython
from cpython.object cimport PyObject

from cdtree._core.base.cancel cimport Signal
from cdtree._core.base.memory cimport Buffer
from cdtree._core.base.table cimport Column, Table
from cdtree._core.predict.sparse_rows cimport SparseRows


@cython.final
cdef class Ensemble:
    cdef readonly tuple routers
    cdef PyObject** trees  # the items of `routers`, for use without the GIL
    cdef Py_ssize_t n_trees
    cdef Py_ssize_t width  # of a tree's values
    cdef readonly Py_ssize_t n_scores, n_predicted  # before and after the link
    cdef bint is_one_tree  # so a node's value is the prediction
    cdef bint takes_first  # as a rule list does
    cdef const double[::1] offset
    cdef double divisor
    cdef int link
    cdef Py_ssize_t spacing  # between the totals of successive trees; 0 if they share them

    cdef inline Py_ssize_t first_score(self, Py_ssize_t tree) noexcept nogil:
        """The first that a tree feeds."""
        return tree * self.spacing if self.width == self.n_scores else tree % self.n_scores

    # The scores of `n` rows, before the trees are added and after.
    cdef void start(self, double* scores, Py_ssize_t n) noexcept nogil
    cdef void finish(self, double* scores, Py_ssize_t n) noexcept nogil
    # `predicted` may be `scores`, if that has room.
    cdef void link_row(self, const double* scores, double* predicted) noexcept nogil
    cdef int record(
        self, Py_ssize_t tree, const Column* columns, Py_ssize_t first, Py_ssize_t* nodes, Py_ssize_t n,
        double* totals, Py_ssize_t* ends, Buffer buffer,
    ) except -1 nogil

    # In each of these, a row's values are added to its `totals` and its nodes written to its `ends`, unless NULL.
    cdef int send_row(
        self, const Column* columns, Py_ssize_t row, double* totals, Py_ssize_t* ends, Buffer buffer
    ) except -1 nogil
    cdef int send_batch(self, rows, double* totals, Py_ssize_t* ends, Signal signal) except -1
    cdef int send_dense(self, Table table, double* totals, Py_ssize_t* ends, Signal signal) except -1
    cdef int send_sparse(self, SparseRows rows, double* totals, Py_ssize_t* ends, Signal signal) except -1
