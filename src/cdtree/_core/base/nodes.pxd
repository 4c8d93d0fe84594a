"""The one node form, and the one rule that routes a row through it.

A node has a list of tests. A row takes the branch of the first test that can direct it, and otherwise the
node's `fallback`. `cdtree._tree.tree.Tree` holds the same form as flat arrays.
"""

from libc.stdint cimport int32_t

from cdtree._core.base.table cimport Column, cell

cdef enum:
    NO_BRANCH = -1  # from a test: it cannot direct the row. As a fallback: the row stops at this node
    BLEND = -2  # as a fallback: the row takes every branch, in proportion to their weights


cdef struct Test:
    double threshold
    double gain
    int32_t feature
    int32_t n_levels  # 0 for a threshold test
    int32_t otherwise  # the branch of a value above the threshold, or of a level that is not listed
    int32_t* levels  # rising; followed in memory by each one's branch


cdef struct Node:
    double weight
    double impurity  # a total, not a mean
    double* value  # each class's weight, or the mean
    Test* tests
    Node* children
    int32_t n_rows
    int32_t n_tests
    int32_t n_children  # 0 for a leaf
    int32_t fallback


cdef inline int32_t* branches_of(const Test* test) noexcept nogil:
    return test.levels + test.n_levels


cdef inline int32_t branch_of(const Test* test, double value) noexcept nogil:
    cdef int32_t half, at = 0, n = test.n_levels
    if value != value:
        return NO_BRANCH
    if n == 0:
        return test.otherwise ^ (value <= test.threshold)
    cdef int32_t level = <int32_t>value
    while n > 1:
        half = n >> 1
        at += half & -<int32_t>(test.levels[at + half] <= level)
        n -= half
    return branches_of(test)[at] if test.levels[at] == level else test.otherwise


cdef inline int32_t route(const Node* node, const Column* columns, Py_ssize_t row) noexcept nogil:
    cdef int32_t t, branch
    for t in range(node.n_tests):
        branch = branch_of(&node.tests[t], cell(&columns[node.tests[t].feature], row))
        if branch != NO_BRANCH:
            return branch
    return node.fallback


cdef inline int32_t heavier_child(const Node* node) noexcept nogil:
    return node.children[1].weight > node.children[0].weight
