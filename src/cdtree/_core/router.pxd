cimport cython
from libc.stdint cimport int32_t

from cdtree._core.memory cimport Arena
from cdtree._core.nodes cimport Node
from cdtree._core.table cimport Table


cdef struct Step:
    # All that most rows need of a node: go to `child`, or to the node after it if above the threshold.
    # A leaf leads to itself. A NaN threshold, like a NaN value, sends the row to the full rule, `route`.
    double threshold
    int32_t feature
    int32_t child


@cython.final
cdef class Router:
    cdef Node* nodes
    cdef Step* steps  # one per node, then a leaf for rows that have stopped early
    cdef int32_t* gaps  # for each step, the node that a missing value leads to, or -1 to ask `route`
    cdef int32_t n_nodes
    cdef int first_round  # levels to descend before looking for rows that have arrived
    cdef Py_ssize_t n_features
    cdef object tree
    cdef Arena arena

    cdef void find_all(self, Table table, Py_ssize_t* found, double* buffer) noexcept nogil
