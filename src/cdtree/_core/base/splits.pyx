"""Estimates the numbers at a tree's splits from those at their children, so that a file need hold only the errors.

An error is the difference between the bits of two doubles, so nothing is lost however poor the estimate is. This
arithmetic is part of the file format: no operation may change, nor their order.
"""

cimport cython
from libc.math cimport fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint64_t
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


cdef inline void add_child(
    double* totals, const double* numbers, Py_ssize_t width, const double* weight, Py_ssize_t child, int estimate
) noexcept nogil:
    cdef double factor = weight[child] if weight else 1
    cdef Py_ssize_t k
    if estimate == SHARES:
        for k in range(width):
            totals[k] += (fabs(numbers[k] * factor) + 2.0**52) - 2.0**52  # rounded to a whole number
    else:
        for k in range(width):
            totals[k] += numbers[k] * factor


cdef inline void settle(
    double* totals, double* numbers, uint64_t* errors, Py_ssize_t width, const double* weight, Py_ssize_t node,
    bint restores,
) noexcept nogil:
    """Finds a split's numbers from their errors, or the reverse."""
    cdef double divisor = weight[node] if weight else 1
    cdef Py_ssize_t k
    cdef uint64_t bits
    for k in range(width if weight else 0):
        totals[k] /= divisor
    if restores:
        for k in range(width):
            bits = bits_of(finite(totals[k])) + errors[k]
            memcpy(numbers + k, &bits, 8)
    else:
        for k in range(width):
            errors[k] = bits_of(numbers[k]) - bits_of(finite(totals[k]))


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
        """Those of each split. `numbers` has a row per node, and `extra` an item per split. A sum has no `weight`."""
        errors = np.empty(self.nodes.shape[0] * (numbers.size // self.n_nodes), np.int64)
        self.climb(numbers, errors, ESTIMATES[estimate], weight, extra, False)
        return errors

    def restore(
        self, const int64_t[::1] leaves, const double[::1] dictionary, const int64_t[::1] positions, errors,
        str estimate, weight=None, extra=None, *, out=None,
    ):
        """All nodes' numbers, row after row, given the positions of the leaves' in a dictionary. They fill `out`, if
        that is given."""
        cdef Py_ssize_t j, k, width = (positions.shape[0] + len(errors)) // self.n_nodes
        cdef double[::1] numbers = np.empty(self.n_nodes * width) if out is None else out
        cdef const int64_t* position = &positions[0] if positions.shape[0] else NULL
        cdef uint64_t n_entries = dictionary.shape[0]
        cdef double* row
        if numbers.shape[0] != self.n_nodes * width:
            raise IndexError("there is no room for the numbers")
        for j in range(leaves.shape[0]):
            row = &numbers[leaves[j] * width]
            for k in range(width):
                if <uint64_t>position[k] >= n_entries:
                    raise IndexError("a position is outside its dictionary")
                row[k] = dictionary[position[k]]
            position += width
        self.climb(numbers.base, errors, ESTIMATES[estimate], weight, extra, True)
        return numbers.base

    cdef int climb(self, all_numbers, all_errors, int estimate, weights, extras, bint restores) except -1:
        cdef double* numbers = <double*>address(all_numbers, "f8")
        cdef uint64_t* errors = <uint64_t*>address(all_errors, "i8")
        cdef const double* weight = <const double*>address(weights, "f8")
        cdef const double* extra = <const double*>address(extras, "f8")
        cdef Py_ssize_t j, k, child, node, first, end, width = all_numbers.size // self.n_nodes
        cdef double[::1] all_totals = np.empty(width)
        cdef double* totals = &all_totals[0]
        cdef double total
        with nogil:
            for j in range(self.nodes.shape[0] - 1, -1, -1):
                node, first, total = self.nodes[j], self.first_child[j], extra[j] if extra else 0
                end = first + self.n_children[j]
                if likely(width == 1 and end == first + 2):
                    add_child(&total, numbers + first, 1, weight, first, estimate)
                    add_child(&total, numbers + first + 1, 1, weight, first + 1, estimate)
                    settle(&total, numbers + node, errors + j, 1, weight, node, restores)
                    continue
                for k in range(width):
                    totals[k] = total
                for child in range(first, end):
                    add_child(totals, numbers + child * width, width, weight, child, estimate)
                settle(totals, numbers + node * width, errors + j * width, width, weight, node, restores)
        return 0

    def by_node(self, const int64_t[::1] items, int32_t at_leaves=0):
        """An int32 array of all nodes, given the splits' items."""
        cdef int32_t[::1] array = np.empty(self.n_nodes, np.int32)
        cdef Py_ssize_t j
        for j in range(array.shape[0]):
            array[j] = at_leaves
        for j in range(self.nodes.shape[0]):
            array[self.nodes[j]] = <int32_t>items[j]
        return array.base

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
