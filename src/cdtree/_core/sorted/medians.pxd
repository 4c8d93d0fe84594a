from cdtree._core.base.memory cimport Arena
from cdtree._core.base.nodes cimport Node
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport ListSearch

cdef int reserve_medians(ListSearch* search, Py_ssize_t n_rows, Py_ssize_t n_table_rows, Arena arena) except -1

# Sets a node's value to the medians of its rows, and its impurity to their absolute error.
cdef void summarise_medians(ListSearch* search, const Entry* rows, Py_ssize_t n, Node* node) noexcept nogil

# Orders a node's rows by target, about `problem.criterion.means`. The other two calls are then about that node.
cdef void order_targets(ListSearch* search, const Entry* rows, Py_ssize_t n) noexcept nogil

# Fills `costs` and `sides` for a list of all the node's rows, read from `start` and round to it again.
cdef void cost_cuts(ListSearch* search, const Entry* entries, Py_ssize_t start) noexcept nogil

# Where the median of some of the node's rows, of this total weight, stands among them all.
cdef double median_place(
    ListSearch* search, int output, const Entry* entries, Py_ssize_t n, double weight
) noexcept nogil
