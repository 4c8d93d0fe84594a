"""A tree of linked nodes, as it is grown, and its copy into the flat arrays of `cdtree._tree.tree.Tree`.

There, siblings are adjacent, and each node's descendants follow in one run, so the numbering depends on the tree
alone and not on which thread grew what.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from cdtree._core.base.hints cimport isnan, prefetch
from cdtree._core.base.memory cimport Arena, address
from cdtree._core.base.nodes cimport NO_BRANCH, Node, Test, branch_of, branches_of

import numpy as np


@cython.final
cdef class LinkedTree:
    def __cinit__(self, int width, bint holds_weights):
        self.width, self.holds_weights, self.arenas = width, holds_weights, []

    @property
    def root_test(self):
        """The root's column and its number of branches, or None for a leaf."""
        return (self.root.tests.feature, self.root.n_children) if self.root.n_children else None

    def to_arrays(self, fills):
        """`fills`, unless None, has the value that stands in for each column's missing values, which then take its
        branch."""
        return flatten(self, <const double*>address(fills, "f8"))


cdef int make_multiway(Node* node, int32_t n_present, Py_ssize_t n_declared, Arena arena) except -1 nogil:
    cdef Test* test = node.tests
    cdef int32_t i
    node.children = <Node*>arena.take((n_present + 1) * sizeof(Node))
    node.children[n_present] = Node(0, 0, NULL, NULL, NULL, 0, 0, 0, NO_BRANCH)
    node.n_children = n_present + (n_present < n_declared)
    test.levels = <int32_t*>arena.take(2 * n_present * sizeof(int32_t))
    test.n_levels = n_present
    test.otherwise = n_present if n_present < n_declared else NO_BRANCH
    for i in range(n_present):
        branches_of(test)[i] = i
    return 0


cdef dict flatten(LinkedTree tree, const double* fills):
    cdef Py_ssize_t capacity = tree.capacity
    # `order` holds each node under its number. `pending` is a stack of those whose children have none yet.
    scratch = np.empty(2 * capacity, np.int64)
    cdef const Node** order = <const Node**>address(scratch, "i8")
    cdef int32_t* first_child = <int32_t*>(order + capacity)
    cdef int32_t* pending = first_child + capacity
    cdef Py_ssize_t i, b, n_nodes = 1, n_pending = 1, n_tests = 0, n_levels = 0
    cdef const Node* node
    with nogil:
        order[0], pending[0] = &tree.root, 0
        while n_pending:
            n_pending -= 1
            i = pending[n_pending]
            node = order[i]
            first_child[i] = <int32_t>n_nodes if node.n_children else 0
            for b in range(node.n_tests if node.n_children else 0):
                n_tests += 1
                n_levels += node.tests[b].n_levels
            for b in range(node.n_children - 1, -1, -1):
                order[n_nodes + b] = &node.children[b]
                prefetch(node.children[b].children)
                prefetch(node.children[b].tests)
                pending[n_pending] = <int32_t>(n_nodes + b)
                n_pending += 1
            n_nodes += node.n_children
    if max(n_nodes, n_tests, n_levels) >= 2**31 - 1:
        raise ValueError("The tree has over 2**31 nodes, tests or listed categories. Limit its size.")

    # Two blocks rather than fifteen: fewer calls for a small tree, and huge pages for a large one.
    arrays = _carve(
        np.int32, first_child=n_nodes, n_children=n_nodes, fallback=n_nodes, n_rows=n_nodes, test_start=n_nodes + 1,
        feature=n_tests, otherwise=n_tests, level_start=n_tests + 1, levels=n_levels, branches=n_levels,
    ) | _carve(
        np.float64, weight=n_nodes, impurity=n_nodes, value=n_nodes * tree.width, threshold=n_tests, gain=n_tests
    )
    arrays["value"] = arrays["value"].reshape(n_nodes, -1)
    memcpy(address(arrays["first_child"], "i4"), first_child, n_nodes * sizeof(int32_t))
    copy_nodes(order, n_nodes, tree, fills, arrays)
    copy_tests(order, n_nodes, arrays)
    return arrays


def _carve(dtype, **sizes):
    block, arrays, start = np.empty(sum(sizes.values()), dtype), {}, 0
    for name, size in sizes.items():
        arrays[name] = block[start : start + size]
        start += size
    return arrays


cdef int copy_nodes(
    const Node** order, Py_ssize_t n_nodes, LinkedTree tree, const double* fills, dict arrays
) except -1:
    cdef const int32_t* first_child = <const int32_t*>address(arrays["first_child"], "i4")
    cdef int32_t* n_children = <int32_t*>address(arrays["n_children"], "i4")
    cdef int32_t* fallback = <int32_t*>address(arrays["fallback"], "i4")
    cdef int32_t* n_rows = <int32_t*>address(arrays["n_rows"], "i4")
    cdef double* weight = <double*>address(arrays["weight"], "f8")
    cdef double* impurity = <double*>address(arrays["impurity"], "f8")
    cdef double* value = <double*>address(arrays["value"], "f8")
    cdef const Node* node
    cdef Py_ssize_t i, b, k, width = tree.width
    with nogil:
        for i in range(n_nodes):
            prefetch(order[min(i + 32, n_nodes - 1)])
            prefetch(order[min(i + 16, n_nodes - 1)].value)
            node = order[i]
            n_children[i], n_rows[i], weight[i] = node.n_children, node.n_rows, node.weight
            fallback[i] = node.fallback if node.n_children else NO_BRANCH
            if node.n_children and fills != NULL and not isnan(fills[node.tests.feature]):
                fallback[i] = branch_of(node.tests, fills[node.tests.feature])
            if node.weight == 0:
                continue  # an empty leaf, which its parent has filled in
            impurity[i] = node.impurity / node.weight
            for k in range(width):
                value[i * width + k] = node.value[k] / node.weight if tree.holds_weights else node.value[k]
            for b in range(node.n_children):
                if node.children[b].weight == 0:
                    impurity[first_child[i] + b] = 0
                    memcpy(value + (first_child[i] + b) * width, value + i * width, width * sizeof(double))
    return 0


cdef int copy_tests(const Node** order, Py_ssize_t n_nodes, dict arrays) except -1:
    cdef int32_t* test_start = <int32_t*>address(arrays["test_start"], "i4")
    cdef int32_t* feature = <int32_t*>address(arrays["feature"], "i4")
    cdef double* threshold = <double*>address(arrays["threshold"], "f8")
    cdef int32_t* otherwise = <int32_t*>address(arrays["otherwise"], "i4")
    cdef double* gain = <double*>address(arrays["gain"], "f8")
    cdef int32_t* level_start = <int32_t*>address(arrays["level_start"], "i4")
    cdef int32_t* levels = <int32_t*>address(arrays["levels"], "i4")
    cdef int32_t* branches = <int32_t*>address(arrays["branches"], "i4")
    cdef const Test* test
    cdef Py_ssize_t i, j, k
    cdef int32_t t = 0, at = 0
    with nogil:
        for i in range(n_nodes):
            prefetch(order[min(i + 32, n_nodes - 1)])
            prefetch(order[min(i + 16, n_nodes - 1)].tests)
            test_start[i] = t
            for j in range(order[i].n_tests if order[i].n_children else 0):
                test = &order[i].tests[j]
                feature[t], threshold[t], otherwise[t] = test.feature, test.threshold, test.otherwise
                gain[t], level_start[t] = test.gain, at
                for k in range(test.n_levels):
                    levels[at], branches[at] = test.levels[k], branches_of(test)[k]
                    at += 1
                t += 1
        test_start[n_nodes], level_start[t] = t, at
    return 0
