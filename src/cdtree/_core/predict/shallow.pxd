cimport cython
from libc.stdint cimport int32_t, uint32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.predict.ensemble cimport Ensemble

cdef enum:
    MOST_MASKED_INPUTS = 128


cdef struct Input:
    Py_ssize_t feature
    Py_ssize_t missing_state  # the last
    const double* edges  # padded to a power of two; NULL if a state is a category's code
    Py_ssize_t n_padded


cdef class ShallowTrees:
    cdef Ensemble ensemble
    cdef Input* inputs
    cdef Py_ssize_t n_inputs
    cdef const double* values  # by leaf
    cdef const int32_t* first_leaves  # by tree
    cdef object arrays
    cdef Arena arena


@cython.final
cdef class LeafMasks(ShallowTrees):
    cdef const uint32_t* masks
    cdef const int32_t* places  # [group, state of any input]: where the state's masks are
    cdef const int32_t* first_states  # by input, and then their number
    cdef Py_ssize_t group_size, words_per_tree
    cdef const double* all_edges  # `n_padded` for each input, so that all are searched in step
    cdef Py_ssize_t n_padded

    # Adds the values of one row, whose `cells` are by feature.
    cdef void add_row(self, const double* cells, double* totals) noexcept nogil
