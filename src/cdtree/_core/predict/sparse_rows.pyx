"""Sends the rows of a CSR matrix down a tree.

Most cells are zero, so most rows at a node go the same way. The rows of a block that share a node move as one row set,
a mask of bits, and only those that store a value in the node's column are looked at one by one.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t

from cdtree._core.base.hints cimport likely, unlikely
from cdtree._core.base.memory cimport Buffer
from cdtree._core.base.table cimport Column, Table, cell
from cdtree._core.base.vectors cimport lowest_bit
from cdtree._core.predict.router cimport PackedNode, Router, shortcut

import numpy as np

cdef enum:
    RUN = SPARSE_BLOCK + 8  # cells kept for a column; a power of two would crowd a few sets of the cache


cdef struct RowSet:
    uint64_t rows
    int32_t node


@cython.final
cdef class SparseRows:
    """Some rows of a valid CSR matrix, for one thread. Nothing here checks an index.

    Repeated cells are summed. Cells count only in the columns that `is_used` marks.
    """

    def __cinit__(self, starts, columns, values, is_used):
        self.starts, self.columns, self.values = starts, columns, Table([values])
        self.n_rows, self.n_features, self.is_used = len(starts) - 1, len(is_used), is_used.view(np.uint8)
        self.stored, self.slots = np.zeros(len(is_used), np.uint64), np.zeros(len(is_used), np.int32)
        self.cells, self.kept = Buffer(), Buffer()

    cdef Py_ssize_t load(self, Py_ssize_t first) except -1 nogil:
        cdef Py_ssize_t i, k, n_kept = 0, n = min(<Py_ssize_t>SPARSE_BLOCK, self.n_rows - first)
        cdef Py_ssize_t ends[SPARSE_BLOCK + 1]
        cdef uint64_t* stored = &self.stored[0]
        cdef int32_t* slots = &self.slots[0]
        cdef const int32_t* columns = &self.columns[0] if self.columns.shape[0] else NULL
        cdef const uint8_t* is_used = &self.is_used[0]
        cdef Column values = self.values.columns[0]
        cdef Py_ssize_t* kept = <Py_ssize_t*>self.kept.data
        cdef uint64_t before
        cdef int32_t j, slot, n_slots = 0
        cdef double value
        for k in range(self.n_kept):
            stored[columns[kept[k]]] = 0
        kept = <Py_ssize_t*>self.kept.reserve((self.starts[first + n] - self.starts[first]) * sizeof(Py_ssize_t))
        ends[0] = 0
        for i in range(n):
            for k in range(self.starts[first + i], self.starts[first + i + 1]):
                kept[n_kept] = k
                n_kept += is_used[columns[k]]
            ends[i + 1] = n_kept
        self.n_kept = n_kept
        cdef double* cells = <double*>self.cells.reserve(min(n_kept, self.n_features) * RUN * sizeof(double))
        for i in range(n):
            for k in range(ends[i], ends[i + 1]):
                j, value = columns[kept[k]], cell(&values, kept[k])
                before, slot = stored[j], slots[j]
                slot += (n_slots - slot) & -<int32_t>(before == 0)
                n_slots += before == 0
                stored[j], slots[j] = before | <uint64_t>1 << i, slot
                if unlikely(before >> i != 0):
                    value += cells[<Py_ssize_t>slot * RUN + i]
                    value = <float>value if values.is_float32 else value
                cells[<Py_ssize_t>slot * RUN + i] = value
        return n

    cdef void descend(self, Router router, Py_ssize_t n, Py_ssize_t* found) noexcept nogil:
        cdef RowSet row_sets[SPARSE_BLOCK]  # no two share a row
        cdef const uint64_t* stored = &self.stored[0]
        cdef const PackedNode* steps = router.steps
        cdef const PackedNode* step
        cdef const double* cells
        cdef RowSet* row_set
        cdef RowSet* end = row_sets + 1
        cdef uint64_t rows, apart
        cdef int32_t usual
        cdef int row
        row_sets[0] = RowSet(~(<uint64_t>0) >> (SPARSE_BLOCK - n), 0)
        while end > row_sets:
            row_set = end  # the row_sets take a step each in turn, so that their memory loads overlap
            while row_set > row_sets:
                row_set -= 1
                step = steps + row_set.node
                if step.child == row_set.node:
                    rows = row_set.rows
                    while rows:
                        found[lowest_bit(rows)] = row_set.node
                        rows &= rows - 1
                    end -= 1
                    row_set[0] = end[0]
                    continue
                usual = step.child + (0 > step.threshold)
                rows = row_set.rows & stored[step.feature]
                if likely(rows == 0):
                    row_set.node = usual
                    continue
                cells = <const double*>self.cells.data + <Py_ssize_t>self.slots[step.feature] * RUN
                apart = 0
                while rows:
                    row = lowest_bit(rows)
                    apart |= <uint64_t>(shortcut(router, row_set.node, cells[row]) != usual) << row
                    rows &= rows - 1
                row_set.node = usual
                if apart == row_set.rows:
                    row_set.node = 2 * step.child + 1 - usual
                elif apart:
                    row_set.rows ^= apart
                    end[0] = RowSet(apart, 2 * step.child + 1 - usual)
                    end += 1
