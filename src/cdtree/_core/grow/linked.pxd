cimport cython
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport Node


@cython.final
cdef class LinkedTree:
    cdef Node root
    cdef int width  # of a value
    cdef bint holds_weights  # values are classes' weights, still to be divided by their node's
    cdef Py_ssize_t capacity  # at least the number of nodes
    cdef list arenas  # own the nodes


# Gives a node a branch for each of `n_present` levels, and one shared empty leaf if the column has other levels.
# The caller lists the levels in the test and fills in their children.
cdef int make_multiway(Node* node, int32_t n_present, Py_ssize_t n_declared, Arena arena) except -1 nogil
