"""Kernels for pruning a flat tree.

Each works on a split's *saving*: its node's loss as a leaf, less the loss of its children as leaves. A subtree's
loss is then the root's, less the savings of the splits that it keeps. Children come after their parents, so a
pass over the nodes in reverse goes from the leaves up.
"""

from libc.stdint cimport int32_t

from cdtree._core.base.cancel cimport allow_interrupt
from cdtree._core.base.memory cimport Buffer, address
from cdtree._core.base.table cimport Table
from cdtree._core.predict.router cimport Router, Visit

import numpy as np


def held_out_savings(Router router, Table table, const Py_ssize_t[::1] parents, target, weights, losses):
    """Savings on the rows of a table: of the sum of their weighted losses, and of the sum of their squares.

    `losses[node, label]` is the loss of a row that ends at a node; None means squared error. A last row of the
    result has the two sums at the root. A blended row is judged share by share.
    """
    cdef double[:, ::1] savings = np.zeros((router.n_nodes + 1, 2))
    cdef const double* loss_of = <const double*>address(losses, "f8")
    cdef const double* weight_of = <const double*>address(weights, "f8")
    cdef const void* targets = address(target, "f8" if losses is None else "i4")
    cdef const Py_ssize_t[::1] ends = router.find(table)
    cdef Py_ssize_t v, row, node, n_steps = 0, n_classes = 0 if losses is None else losses.shape[1]
    cdef Buffer buffer = Buffer()
    cdef const Visit* visit
    cdef double weight, before, after
    with nogil:
        for row in range(table.n_rows):
            allow_interrupt(&n_steps, router.n_nodes if router.blends else router.depth)
            weight, node = 1 if weight_of == NULL else weight_of[row], ends[row]
            for v in range(1, router.visit(table.columns, row, <int32_t>node, buffer) if router.blends else 0):
                visit = <const Visit*>buffer.data + v
                before = weight * loss(router, loss_of, n_classes, targets, visit.parent, row)
                after = weight * loss(router, loss_of, n_classes, targets, visit.node, row)
                save(&savings[visit.parent, 0], visit.share, before, after)
            before = weight * loss(router, loss_of, n_classes, targets, node, row)
            while node:
                node, after = parents[node], before
                before = weight * loss(router, loss_of, n_classes, targets, node, row)
                save(&savings[node, 0], 1, before, after)
            save(&savings[router.n_nodes, 0], 1, before, 0)
    return savings.base


cdef inline void save(double* savings, double share, double before, double after) noexcept nogil:
    savings[0] += share * (before - after)
    savings[1] += share * (before * before - after * after)


cdef inline double loss(
    Router router, const double* losses, Py_ssize_t n_classes, const void* targets, Py_ssize_t node, Py_ssize_t row
) noexcept nogil:
    if n_classes:
        return losses[node * n_classes + (<const int32_t*>targets)[row]]
    cdef double error = (<const double*>targets)[row] - router.values[node]
    return error * error


def worth_keeping(const int32_t[::1] first_child, const int32_t[::1] n_children, savings, double tolerance):
    """Whether each split, with the best of what is below it, saves more than the tolerance."""
    cdef double[::1] best = np.array(savings, np.float64)
    cdef Py_ssize_t i, child
    with nogil:
        for i in range(first_child.shape[0] - 1, -1, -1):
            for child in range(first_child[i], first_child[i] + n_children[i]):
                best[i] += best[child]
            if best[i] <= tolerance:
                best[i] = 0
    return best.base > 0


def sum_upwards(const int32_t[::1] first_child, const int32_t[::1] n_children, double[:, ::1] values):
    """In place, add to each node's values those of all the nodes below it."""
    cdef Py_ssize_t i, child, k
    with nogil:
        for i in range(first_child.shape[0] - 1, -1, -1):
            for child in range(first_child[i], first_child[i] + n_children[i]):
                for k in range(values.shape[1]):
                    values[i, k] += values[child, k]


def least_on_path(const int32_t[::1] first_child, const int32_t[::1] n_children, values):
    """For each node, the least of its own value and its ancestors'."""
    cdef double[::1] least = np.array(values, np.float64)
    cdef Py_ssize_t i, child
    with nogil:
        for i in range(first_child.shape[0]):
            for child in range(first_child[i], first_child[i] + n_children[i]):
                least[child] = min(least[child], least[i])
    return least.base


cdef struct WeakestLink:
    # Splits that weakest-link pruning removes in one step. Links form skew heaps, the strongest on top.
    double saving
    double n_leaves  # that they add
    int32_t left, right  # -1 for none


cdef inline double strength(const WeakestLink* link) noexcept nogil:
    return link.saving / link.n_leaves


cdef int32_t meld(WeakestLink* links, int32_t a, int32_t b) noexcept nogil:
    cdef int32_t top, rest
    cdef int32_t* slot = &top
    while a >= 0 and b >= 0:
        if strength(&links[a]) < strength(&links[b]):
            a, b = b, a
        slot[0] = a
        slot = &links[a].left
        rest = links[a].right
        links[a].right = links[a].left
        a = rest
    slot[0] = max(a, b)
    return top


def weakest_links(const int32_t[::1] first_child, const int32_t[::1] n_children, const double[::1] savings):
    """The complexity at which each split would go, if its ancestors stayed; 0 for a leaf.

    From the leaves up, a split absorbs the links below it that are stronger than it is, since those go only
    when it does. That is exact, and takes O(n log n) for the whole sequence.
    """
    cdef Py_ssize_t n = first_child.shape[0], child
    cdef double[::1] alphas = np.zeros(n)
    cdef int32_t[::1] heaps = np.full(n, -1, np.int32)
    cdef Buffer buffer = Buffer()
    cdef WeakestLink* links = <WeakestLink*>buffer.reserve(n * sizeof(WeakestLink))
    cdef int32_t i, below
    with nogil:
        for i in range(<int32_t>n - 1, -1, -1):
            if n_children[i] == 0:
                continue
            links[i], below = WeakestLink(savings[i], n_children[i] - 1, -1, -1), -1
            for child in range(first_child[i], first_child[i] + n_children[i]):
                below = meld(links, below, heaps[child])
            while below >= 0 and strength(&links[below]) >= strength(&links[i]):
                links[i].saving += links[below].saving
                links[i].n_leaves += links[below].n_leaves
                below = meld(links, links[below].left, links[below].right)
            links[i].left, heaps[i] = below, i
            alphas[i] = max(strength(&links[i]), 0.0)
    return alphas.base


def merge_close(double[::1] rising, double tolerance):
    """In place, give each run of values that are within the tolerance of its first that first value."""
    cdef Py_ssize_t i
    for i in range(1, rising.shape[0]):
        if rising[i] <= rising[i - 1] + tolerance:
            rising[i] = rising[i - 1]
