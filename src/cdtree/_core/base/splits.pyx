"""Estimates the numbers at a tree's splits from those at their children, so that a file need hold only the errors.

An error is the difference between the bits of two doubles, so nothing is lost however poor the estimate is. This
arithmetic is part of the file format: no operation may change, nor their order.
"""

cimport cython
from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from cdtree._core.base.hints cimport likely
from cdtree._core.base.memory cimport address

import numpy as np

cdef enum:
    SUM, MEAN, SHARES

ESTIMATES = {"sum": SUM, "mean": MEAN, "shares": SHARES}


cdef inline uint64_t bits_of(double number) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &number, 8)
    return bits


cdef inline double finite(double number) noexcept nogil:
    """Processors differ in the NaNs that they make."""
    return number if isfinite(number) else 0


cdef inline double term(double number, const double* weight, Py_ssize_t node, int estimate) noexcept nogil:
    if estimate == SUM:
        return number
    number *= weight[node]
    return number if estimate == MEAN else (fabs(number) + 2.0**52) - 2.0**52  # rounded to a whole number


@cython.final
cdef class Splits:
    """The nodes that have children, rising. Children that are not among the later nodes raise IndexError."""

    cdef const int64_t[::1] nodes, first_child, n_children
    cdef Py_ssize_t n_nodes

    def __cinit__(
        self, Py_ssize_t n_nodes, const int64_t[::1] nodes, const int64_t[::1] first_child,
        const int64_t[::1] n_children,
    ):
        cdef Py_ssize_t j, n_left = n_nodes - 1
        self.n_nodes, self.nodes, self.first_child, self.n_children = n_nodes, nodes, first_child, n_children
        for j in range(nodes.shape[0]):
            if not (2 <= n_children[j] <= n_left and 0 <= nodes[j] < first_child[j] <= n_nodes - n_children[j]):
                raise IndexError("a child is out of range")
            n_left -= n_children[j]

    def errors(self, numbers, str estimate, weight=None, extra=None):
        """The error of each number at each split. `numbers` has a row per node, and `extra` an item per split."""
        errors = np.empty(self.nodes.shape[0] * (numbers.size // self.n_nodes), np.int64)
        self.climb(numbers, errors, ESTIMATES[estimate], weight, extra, False)
        return errors

    def restore(
        self, const int64_t[::1] leaves, const double[::1] dictionary, const int64_t[::1] positions, errors,
        str estimate, weight=None, extra=None,
    ):
        """All nodes' numbers, row after row, given the positions of the leaves' in a dictionary."""
        cdef Py_ssize_t j, k, width = (positions.shape[0] + len(errors)) // self.n_nodes
        cdef double[::1] numbers = np.empty(self.n_nodes * width)
        cdef uint64_t highest = 0
        for j in range(positions.shape[0]):
            highest = max(highest, <uint64_t>positions[j])
        if highest >= <uint64_t>dictionary.shape[0]:
            raise IndexError("a position is outside its dictionary")
        if width == 1:
            for j in range(leaves.shape[0]):
                numbers[leaves[j]] = dictionary[positions[j]]
        else:
            for j in range(leaves.shape[0]):
                for k in range(width):
                    numbers[leaves[j] * width + k] = dictionary[positions[j * width + k]]
        self.climb(numbers.base, errors, ESTIMATES[estimate], weight, extra, True)
        return numbers.base

    cdef int climb(self, all_numbers, all_errors, int estimate, weights, extras, bint restores) except -1:
        cdef double* numbers = <double*>address(all_numbers, "f8")
        cdef uint64_t* errors = <uint64_t*>address(all_errors, "i8")
        cdef const double* weight = <const double*>address(weights, "f8")
        cdef const double* extra = <const double*>address(extras, "f8")
        cdef const int64_t* nodes = &self.nodes[0] if self.nodes.shape[0] else NULL
        cdef Py_ssize_t j, k, child, first, end, width = all_numbers.size // self.n_nodes
        cdef double total
        cdef uint64_t bits
        with nogil:
            for j in range(self.nodes.shape[0] - 1, -1, -1):
                first = self.first_child[j]
                end = first + self.n_children[j]
                for k in range(width):
                    total = (extra[j] if extra else 0) + term(numbers[first * width + k], weight, first, estimate)
                    total += term(numbers[(first + 1) * width + k], weight, first + 1, estimate)
                    if not likely(end == first + 2):
                        for child in range(first + 2, end):
                            total += term(numbers[child * width + k], weight, child, estimate)
                    bits = bits_of(finite(total if estimate == SUM else total / weight[nodes[j]]))
                    if restores:
                        bits += errors[j * width + k]
                        memcpy(&numbers[nodes[j] * width + k], &bits, 8)
                    else:
                        errors[j * width + k] = bits_of(numbers[nodes[j] * width + k]) - bits
        return 0

    def spreads(self, const double[:, ::1] value, const double[::1] weight):
        """The weighted sum of squares between each split's children, which is its gain in variance or Gini impurity."""
        cdef double[::1] spreads = np.empty(self.nodes.shape[0])
        cdef Py_ssize_t j, k, child
        cdef double total, distance
        with nogil:
            for j in range(self.nodes.shape[0]):
                total = 0
                for child in range(self.first_child[j], self.first_child[j] + self.n_children[j]):
                    for k in range(value.shape[1]):
                        distance = value[child, k] - value[self.nodes[j], k]
                        total += distance * distance * weight[child]
                spreads[j] = finite(total)
        return spreads.base
