"""Makes a column's sorted list at the node that asks for it, for a table that keeps no lists (see sort.pyx).

A dense column is read and sorted on the spot. A sparse one's stored entries are sorted already, and are only
picked out; its zeros are listed only for the few searches that cannot do with their sum.
"""

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from cdtree._core.base.memory cimport Arena
from cdtree._core.base.radix cimport Item, key_of
from cdtree._core.sorted.entries cimport Entry
from cdtree._core.sorted.sort cimport SortedColumns, sort_rows


cdef inline void flag_rows(Gatherer gatherer, const Entry* rows, Py_ssize_t n, bint flag) noexcept nogil:
    cdef uint8_t* is_here = gatherer.is_here
    cdef uint32_t row_mask = gatherer.row_mask
    cdef Py_ssize_t i
    for i in range(n):
        is_here[rows[i] & row_mask] = flag


@cython.final
cdef class Gatherer:
    """One worker's scratch space for lists."""

    def __cinit__(self, SortedColumns columns):
        cdef Py_ssize_t n = columns.n_rows + 1
        self.columns, self.row_mask, self.is_sparse = columns.columns, columns.layout.row_mask, columns.items != NULL
        self.arena = Arena()
        self.entries = <Entry*>self.arena.take(n * sizeof(Entry))
        self.scratch = <Item*>self.arena.take(2 * n * sizeof(Item))
        if self.is_sparse:
            self.tails[0], self.tails[1] = <Entry*>self.scratch, <Entry*>self.scratch + n
            self.present = <int32_t*>self.arena.take(columns.n_features * sizeof(int32_t))
            self.spans = <Span*>self.arena.take(columns.n_features * sizeof(Span))
            self.is_here = <uint8_t*>self.arena.take(columns.n_table_rows)
            memset(self.spans, 0, columns.n_features * sizeof(Span))
            memset(self.is_here, 0, columns.n_table_rows)

    cdef void enter(self, const Entry* rows, Py_ssize_t n, const Item* items, Py_ssize_t n_items) noexcept nogil:
        cdef Py_ssize_t i, begin, end = 0
        cdef uint32_t key
        self.rows, self.n = rows, n
        if not self.is_sparse:
            return
        flag_rows(self, rows, n, True)
        if items == self.items and n_items == self.n_items:
            return

        for i in range(self.n_present):
            self.spans[self.present[i]].n = 0
        self.items, self.n_items, self.n_present = items, n_items, 0
        while end < n_items:
            begin, key = end, key_of(items[end]) | 1
            while end < n_items and key_of(items[end]) < key:
                end += 1
            i = end
            while end < n_items and key_of(items[end]) == key:
                end += 1
            self.spans[key >> 1] = Span(items + begin, <int32_t>(i - begin), <int32_t>(end - begin))
            self.present[self.n_present] = key >> 1
            self.n_present += 1

    cdef void leave(self) noexcept nogil:
        if self.is_sparse:
            flag_rows(self, self.rows, self.n, False)

    cdef void gather(self, Py_ssize_t feature) noexcept nogil:
        self.column = self.columns[feature]
        if self.looks_up(feature):
            sort_rows(&self.column, self.rows, self.n, self.entries, self.scratch)
            return
        self.collect(feature)
        cdef Entry zero = self.column.zero & self.column.layout.tag_mask
        cdef Py_ssize_t i, side, done = self.n_tail[0]
        memcpy(self.entries, self.tails[0], done * sizeof(Entry))
        for side in range(2):
            flag_rows(self, self.tails[side], self.n_tail[side], False)
        for i in range(self.n):
            self.entries[done] = self.rows[i] | zero
            done += self.is_here[self.rows[i] & self.row_mask]
        for i in range(self.n_tail[1]):
            self.entries[self.n - 1 - i] = self.tails[1][i]
        for side in range(2):
            flag_rows(self, self.tails[side], self.n_tail[side], True)
