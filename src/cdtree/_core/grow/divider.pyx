"""Divides a node's lists between two sides.

The rows of the smaller side are marked in a bitmap, and each list is partitioned in place against it. A row with a
missing value under the fractional policy belongs to both sides, so there the smaller side is copied out, and the node's
range is left to the larger.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t

from cdtree._core.base.draws cimport child_seed
from cdtree._core.base.memory cimport Buffer, address, allocate
from cdtree._core.base.radix cimport Item
from cdtree._core.grow.pending cimport Pending, rows_of
from cdtree._core.sorted.entries cimport Entry, SortedColumn, value_of
from cdtree._core.sorted.partition cimport (
    SLACK, filter_lists, mark_all, split_columns, split_items, split_list, unmark_all,
)
from cdtree._core.sorted.problem cimport Problem
from cdtree._core.sorted.tally cimport row_weight

import numpy as np

# Sparse items are worth dividing if each column will be searched at about this many nodes below.
cdef Py_ssize_t MIN_SEARCHES = 200


cdef inline void name_sides(const Pending* pending, Pending* sides) noexcept nogil:
    cdef int side
    for side in range(2):
        sides[side] = pending[0]
        sides[side].counted = NULL
        sides[side].seed, sides[side].gain, sides[side].feature = child_seed(pending.seed, side), INFINITY, -1
    sides[0].high = sides[1].low = pending.middle


cdef inline void keep_weights(const Problem* problem, Pending* side) noexcept nogil:
    cdef const Entry* rows = rows_of(problem, side)
    cdef Py_ssize_t i
    for i in range(side.n if side.has_weights else 0):
        side.weights[i] = row_weight(problem, rows[i])


cdef inline void drop_unit_weights(const Problem* problem, Pending* side) noexcept nogil:
    """Rows that are all whole again can be counted, which is quicker than weighing them."""
    cdef Py_ssize_t i = 0
    if side.has_weights and problem.count_weights == NULL:
        while i < side.n and side.weights[i] == 1:
            i += 1
        side.has_weights = i < side.n


@cython.final
cdef class Divider:
    """One worker's scratch space for dividing."""

    def __cinit__(self, Py_ssize_t n_rows):
        # One NumPy block, for its huge pages: the marks of a large table are read in random order.
        self.storage, self.spilled_items = np.zeros(n_rows // 32 + 1 + 2 * n_rows, np.uint32), Buffer()
        self.spill = <Entry*>address(self.storage, "u4")
        self.marks = self.spill + n_rows  # in the middle, since the ends of a block get ordinary pages

    cdef Py_ssize_t divide_rows(
        self, const Pending* pending, const Entry* entries, const Py_ssize_t* starts, const char* goes_right,
        Py_ssize_t n_groups,
    ) noexcept nogil:
        cdef uint32_t row_mask = self.problem.layout.row_mask
        cdef Py_ssize_t i, n = pending.n, n_left = 0
        for i in range(n_groups):
            n_left += 0 if goes_right[i] else starts[i + 1] - starts[i]
        cdef int small = 2 * n_left >= n
        for i in range(n_groups):
            if goes_right[i] == small:
                mark_all(self.marks, entries + starts[i], starts[i + 1] - starts[i], row_mask)
        split_list(rows_of(self.problem, pending), n, self.marks, row_mask, not small, self.spill)
        self.has_marks = True
        return n_left

    cdef int begin(self, const Pending* pending, Py_ssize_t n_left, Pending* sides) noexcept nogil:
        cdef const Problem* problem = self.problem
        cdef Py_ssize_t i, n = pending.n
        name_sides(pending, sides)
        sides[0].n, sides[1].n = <int32_t>n_left, <int32_t>(n - n_left)
        sides[1].lists += n_left
        if pending.held_out != NULL:
            sides[0].n_held_out, sides[1].n_held_out = (
                pending.n_left_held_out, pending.n_held_out - pending.n_left_held_out
            )
            sides[1].held_out += pending.n_left_held_out
        if pending.weights != NULL:
            sides[1].weights += n_left
            for i in range(2):
                keep_weights(problem, &sides[i])
                drop_unit_weights(problem, &sides[i])
        return 2 * n_left >= n

    cdef int finish(self, const Pending* pending, Pending* sides, int small, bint is_needed) except -1 nogil:
        cdef const Problem* problem = self.problem
        cdef uint32_t row_mask = problem.layout.row_mask
        cdef Py_ssize_t n_large
        is_needed &= problem.n_lists > 0 or pending.items != NULL
        if is_needed and not self.has_marks:
            mark_all(self.marks, rows_of(problem, &sides[small]), sides[small].n, row_mask)
            self.has_marks = True
        if is_needed and pending.items == NULL:
            split_columns(
                problem, pending.lists, pending.stride, pending.n, sides[0].n, self.marks, not small, self.spill
            )
        elif is_needed and not pending.shares_items and (
            problem.settings.max_features * max(pending.n, 4 * MIN_SEARCHES) >= MIN_SEARCHES * problem.n_features
        ):
            n_large = split_items(
                pending.items, pending.n_items, self.marks, row_mask,
                <Item*>self.spilled_items.reserve(pending.n_items * sizeof(Item)),
            )
            sides[not small].n_items, sides[small].n_items = n_large, pending.n_items - n_large
            sides[small].items += n_large
        else:
            sides[0].shares_items = sides[1].shares_items = True
        if self.has_marks:
            unmark_all(self.marks, rows_of(problem, &sides[small]), sides[small].n, row_mask)
        self.has_marks = False
        return 0

    cdef int copy_apart(
        self, const Pending* pending, const Entry* entries, const Py_ssize_t* starts, Pending* sides
    ) except -1 nogil:
        cdef const Problem* problem = self.problem
        cdef Py_ssize_t feature = pending.node.tests.feature
        cdef const SortedColumn* column = &problem.columns[feature]
        cdef const Entry* rows
        cdef uint32_t row_mask = problem.layout.row_mask
        cdef int side, turn, small = 2 * starts[1] >= starts[2]
        cdef Py_ssize_t i, n_other
        cdef double value, share
        name_sides(pending, sides)
        for side in range(2):
            sides[side].n = <int32_t>(pending.n - (starts[2 - side] - starts[1 - side]))
            sides[side].has_weights = pending.has_weights or sides[side].high - sides[side].low == 1

        cdef Py_ssize_t n_entries = ((problem.n_lists + 1) * sides[small].n + SLACK + 1) & ~1
        sides[small].lists = <Entry*>allocate(n_entries * sizeof(Entry) + sides[small].n * sizeof(double))
        sides[small].weights = <double*>(sides[small].lists + n_entries)
        sides[small].stride = sides[small].n

        for turn in range(2):
            side = small ^ turn  # the copy first, while the node's lists are whole
            n_other = pending.n - sides[side].n
            mark_all(self.marks, entries + starts[not side], n_other, row_mask)
            filter_lists(
                problem.columns, problem.listed, problem.n_lists, pending.lists, pending.stride, pending.n, self.marks,
                sides[side].lists, sides[side].stride, self.spill,
            )
            unmark_all(self.marks, self.spill, n_other, row_mask)
            keep_weights(problem, &sides[side])
            if sides[side].high - sides[side].low == 1:
                rows, share = rows_of(problem, &sides[side]), pending.node.children[sides[side].low].weight
                for i in range(sides[side].n):
                    value = value_of(column, rows[i])
                    sides[side].weights[i] *= share if value != value else 1
        return small
