"""Checks the indices of a `Tree` whose arrays have the right lengths. Each function returns the first problem, or None.

The loops avoid asking whether a node is a leaf, which a processor cannot predict.
"""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t

from cdtree._core.base.nodes cimport BLEND, NO_BRANCH

import numpy as np


def shape_problem(tree):
    """Every node but the root must have one parent, which comes before it. Splits must have tests, and leaves none."""
    cdef const int32_t[::1] first_child = tree.first_child, n_children = tree.n_children, fallback = tree.fallback
    cdef const int32_t[::1] test_start = tree.test_start
    cdef const Py_ssize_t[::1] inner = (tree.n_children != 0).nonzero()[0]
    cdef Py_ssize_t i, j, child, n_nodes = n_children.shape[0], n_claimed = 0
    cdef uint8_t[::1] has_parent = np.zeros(n_nodes, np.uint8)
    cdef int is_odd_leaf = 0, is_mismatched = 0
    for i in range(n_nodes):
        is_odd_leaf |= (n_children[i] == 0) & ((first_child[i] != 0) | (fallback[i] != NO_BRANCH))
        is_mismatched |= (test_start[i + 1] > test_start[i]) != (n_children[i] > 0)
    if is_odd_leaf:
        return "a leaf has a child or a fallback"
    for j in range(inner.shape[0]):
        i = inner[j]
        if n_children[i] < 2:
            return "a node has a wrong number of children"
        if first_child[i] <= i:
            return "a node comes after its children"
        if not BLEND <= fallback[i] < n_children[i]:
            return "a node's fallback is out of range"
        if first_child[i] > n_nodes - n_children[i]:
            return "its nodes do not form a tree"
        for child in range(first_child[i], first_child[i] + n_children[i]):
            if has_parent[child]:
                return "its nodes do not form a tree"
            has_parent[child] = True
        n_claimed += n_children[i]
    if n_claimed != n_nodes - 1:
        return "its nodes do not form a tree"
    if not (rises(test_start, len(tree.feature)) and rises(tree.level_start, len(tree.levels))):
        return "its tests or levels are out of order"
    return "a split has no test, or a leaf has one" if is_mismatched else None


cdef bint rises(const int32_t[::1] starts, Py_ssize_t total) noexcept:
    cdef Py_ssize_t i, n = starts.shape[0] - 1
    cdef int falls = 0
    for i in range(n):
        falls |= starts[i + 1] < starts[i]
    return starts[0] == 0 and starts[n] == total and not falls


def tests_problem(tree, const int64_t[::1] n_levels, const uint8_t[::1] is_temporal):
    """For a tree whose shape has passed. `n_levels` is -1 for a column that is not categorical."""
    cdef const int32_t[::1] n_children = tree.n_children, test_start = tree.test_start, start = tree.level_start
    cdef const int32_t[::1] feature = tree.feature, otherwise = tree.otherwise
    cdef const int32_t[::1] levels = tree.levels, branches = tree.branches
    cdef const double[::1] threshold = tree.threshold
    cdef const Py_ssize_t[::1] inner = (tree.n_children != 0).nonzero()[0]
    cdef Py_ssize_t j, k, t
    cdef int32_t n_branches
    cdef bint compares
    for j in range(inner.shape[0]):
        n_branches = n_children[inner[j]]
        for t in range(test_start[inner[j]], test_start[inner[j] + 1]):
            compares = start[t] == start[t + 1]
            if not 0 <= feature[t] < n_levels.shape[0]:
                return "a test's column is out of range"
            if (n_levels[feature[t]] == 0) | ((n_levels[feature[t]] < 0) & (compares == 0)):
                return "a test does not suit its column"
            if compares & ((n_branches != 2) | (threshold[t] != threshold[t])):
                return "a threshold is not valid"
            if is_temporal[feature[t]] and not (fabs(threshold[t]) < 2.0**63 or threshold[t] == INFINITY):
                return "a threshold is out of range"
            if not NO_BRANCH + compares <= otherwise[t] < n_branches:
                return "a branch is out of range"
            for k in range(start[t], start[t + 1]):
                if not 0 <= levels[k] < n_levels[feature[t]]:
                    return "a level is out of range"
                if k > start[t] and levels[k] <= levels[k - 1]:
                    return "a test's levels are out of order"
                if not 0 <= branches[k] < n_branches:
                    return "a branch is out of range"
    return None
