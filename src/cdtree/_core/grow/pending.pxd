"""Rows that are still to be divided, and the heap that orders them for best-first growth."""

from libc.stdint cimport int32_t, uint64_t

from cdtree._core.base.nodes cimport Node
from cdtree._core.base.radix cimport Item
from cdtree._core.counted.counts cimport Counted
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.problem cimport Problem


cdef struct Pending:
    Node* node  # NULL: `lists` is a copy, to be freed now that all its subtrees are grown
    Entry* lists  # the entries of list j are lists[j * stride :][:n]
    int32_t stride, n, depth
    int32_t low, high  # if high > 0, the node has its test, and the rows are those of branches low to high - 1
    int32_t middle  # the first branch of the right side
    double* weights  # room for a weight beside each entry of the list in row order, if rows can be divided
    bint has_weights  # otherwise the rows have their sample weights
    bint shares_items  # other nodes read them too
    Item* items  # a sparse table's: those of the rows, and perhaps more
    Py_ssize_t n_items
    Entry* held_out  # unless NULL, the held-out rows that reach the node: only they will ever be predicted
    int32_t n_held_out, n_left_held_out
    Counted* counted  # its first histograms, if they are known already
    uint64_t seed
    double lowest, highest  # bounds on the predictions below, under monotonic constraints
    double impurity  # of its rows about their own best prediction, which the bounds may not allow
    double excess  # for squared error: the sum of its targets less their mean; NaN if not known
    double gain  # best-first: of the best test, or infinity until that is known
    Py_ssize_t feature  # its column, or -1


cdef inline Entry* rows_of(const Problem* problem, const Pending* pending) noexcept nogil:
    return pending.lists + problem.n_lists * pending.stride


cdef inline void sift_in(Pending* heap, Py_ssize_t at) noexcept nogil:
    """Make a heap, with the highest gain first, of one and the item after it."""
    while at and heap[(at - 1) // 2].gain < heap[at].gain:
        heap[at], heap[(at - 1) // 2] = heap[(at - 1) // 2], heap[at]
        at = (at - 1) // 2


cdef inline void sift_out(Pending* heap, Py_ssize_t last) noexcept nogil:
    """Move a heap's first item to `last`, its end, and leave a heap before it."""
    cdef Py_ssize_t at = 0, child = 1
    heap[0], heap[last] = heap[last], heap[0]
    while child < last:
        child += child + 1 < last and heap[child + 1].gain > heap[child].gain
        if not heap[child].gain > heap[at].gain:
            break
        heap[at], heap[child] = heap[child], heap[at]
        at, child = child, 2 * child + 1
