"""Finds the rows that are alike in every column and in their class, so that each set can be grown on as one row."""

cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from cdtree._core.base.cancel cimport allow_interrupt
from cdtree._core.base.draws cimport mix
from cdtree._core.base.hints cimport unlikely
from cdtree._core.base.memory cimport Arena, Buffer, address
from cdtree._core.base.radix cimport bit_length
from cdtree._core.base.table cimport Column, Table

import numpy as np

cdef enum:
    BLOCK = 256  # rows that stay in cache while each column is read


cdef inline void read_cells(
    const Column* column, Py_ssize_t start, Py_ssize_t step, Py_ssize_t n, uint64_t* bits
) noexcept nogil:
    cdef const char* cells = column.data + start * column.stride
    cdef Py_ssize_t i, stride = step * column.stride
    if column.is_float32:
        for i in range(n):
            bits[i] = (<const uint32_t*>(cells + i * stride))[0]
    else:
        for i in range(n):
            bits[i] = (<const uint64_t*>(cells + i * stride))[0]


@cython.final
cdef class RowSets:
    """A hash table of whole rows."""

    cdef Table table
    cdef const int32_t* labels
    cdef Py_ssize_t n_sets, limit, width
    cdef int32_t* slots  # a set's number plus 1, or 0
    cdef int bits  # there are 2**bits slots
    cdef uint64_t* hashes  # by set
    cdef int32_t* firsts  # by set: its first row
    cdef uint64_t* block  # [column, row]
    cdef Buffer slot_buffer, cells  # [set, column]
    cdef Arena arena

    def __cinit__(self, Table table, labels, Py_ssize_t limit):
        self.table, self.labels, self.limit = table, <const int32_t*>address(labels, "i4"), limit
        self.width = table.n_features + (labels is not None)
        self.arena, self.slot_buffer, self.cells = Arena(), Buffer(), Buffer()
        self.hashes = <uint64_t*>self.arena.take((limit + BLOCK) * sizeof(uint64_t))
        self.firsts = <int32_t*>self.arena.take((limit + BLOCK) * sizeof(int32_t))
        self.block = <uint64_t*>self.arena.take(self.width * BLOCK * sizeof(uint64_t))

    cdef inline size_t find(self, uint64_t hashed) noexcept nogil:
        cdef size_t slot = hashed >> (64 - self.bits)
        while self.slots[slot] and self.hashes[self.slots[slot] - 1] != hashed:
            slot = (slot + 1) & ((<size_t>1 << self.bits) - 1)
        return slot

    cdef int make_room(self) except -1 nogil:
        """For a block of new sets."""
        cdef Py_ssize_t i
        self.cells.reserve((self.n_sets + BLOCK) * self.width * sizeof(uint64_t))
        if 4 * (self.n_sets + BLOCK) > <Py_ssize_t>1 << self.bits:
            self.bits = bit_length(8 * (self.n_sets + BLOCK))
            self.slots = <int32_t*>memset(self.slot_buffer.reserve(<size_t>4 << self.bits), 0, <size_t>4 << self.bits)
            for i in range(self.n_sets):
                self.slots[self.find(self.hashes[i])] = <int32_t>i + 1
        return 0

    cdef int add_block(self, Py_ssize_t start, Py_ssize_t step, Py_ssize_t n, int32_t* sets) except -1 nogil:
        """Returns False if two different rows have the same hash."""
        cdef uint64_t hashes[BLOCK]
        cdef uint64_t* block = self.block
        cdef Py_ssize_t i, j, width = self.width
        cdef uint64_t factor, differences = 0
        cdef size_t slot
        self.make_room()
        cdef uint64_t* cells = <uint64_t*>self.cells.data
        memset(hashes, 0, sizeof(hashes))
        for j in range(width):
            if j < self.table.n_features:
                read_cells(&self.table.columns[j], start, step, n, block + j * BLOCK)
            else:
                for i in range(n):
                    block[j * BLOCK + i] = self.labels[start + i * step]
            factor = mix(0, j) | 1
            for i in range(n):
                hashes[i] += (block[j * BLOCK + i] ^ block[j * BLOCK + i] >> 32) * factor
        for i in range(n):
            slot = self.find(hashes[i])
            if unlikely(not self.slots[slot]):
                self.hashes[self.n_sets], self.firsts[self.n_sets] = hashes[i], <int32_t>(start + i * step)
                for j in range(width):
                    cells[self.n_sets * width + j] = block[j * BLOCK + i]
                self.n_sets += 1
                self.slots[slot] = <int32_t>self.n_sets
            sets[i] = self.slots[slot] - 1
        for j in range(width):
            for i in range(n):
                differences |= cells[sets[i] * width + j] ^ block[j * BLOCK + i]
        return differences == 0


def find_repeats(Table table, labels, Py_ssize_t step, Py_ssize_t limit):
    """For every `step`-th row, the number of its set; and each set's first row. None if there are over `limit` sets."""
    cdef RowSets found = RowSets(table, labels, limit)
    cdef Py_ssize_t n_steps = 0, done = 0, n = (table.n_rows + step - 1) // step
    cdef int32_t[::1] sets = np.empty(n, np.int32)
    cdef bint is_exact = True
    with nogil:
        while done < n and is_exact and found.n_sets <= limit:
            is_exact = found.add_block(done * step, step, min(<Py_ssize_t>BLOCK, n - done), &sets[done])
            done += BLOCK
            allow_interrupt(&n_steps, BLOCK * found.width)
    if not is_exact or found.n_sets > limit:
        return None
    return sets.base, np.array(<int32_t[:found.n_sets]>found.firsts)


def sum_repeats(const int32_t[::1] sets, Py_ssize_t n_sets, weights, targets):
    """Each set's number of rows with any weight, and their weight; and with `targets`, their mean and squared error."""
    cdef const double* weight_of_row = <const double*>address(weights, "f8")
    cdef const double* target_of_row = <const double*>address(targets, "f8")
    cdef int32_t[::1] n_rows = np.zeros(n_sets, np.int32)
    # Weight; a target; the sums of the offsets from it and of their squares.
    cdef double[:, ::1] sums = np.zeros((n_sets, 4))
    cdef double* found
    cdef double weight, offset
    cdef Py_ssize_t i
    with nogil:
        for i in range(sets.shape[0]):
            weight, found = 1 if weight_of_row == NULL else weight_of_row[i], &sums[sets[i], 0]
            if target_of_row != NULL:
                found[1] = (target_of_row + i if n_rows[sets[i]] == 0 else <const double*>found + 1)[0]
                offset = target_of_row[i] - found[1]
                found[2] += weight * offset
                found[3] += weight * offset * offset
            found[0] += weight
            n_rows[sets[i]] += weight > 0
    set_weights, anchors, totals, squares = sums.base.T.copy()
    if targets is None:
        return n_rows.base, set_weights, None, None
    shifts = totals / np.where(set_weights > 0, set_weights, 1)
    return n_rows.base, set_weights, anchors + shifts, np.maximum(squares - totals * shifts, 0)
