"""Turns each column that has few distinct values into *codes*: the ranks of those values.

1. The constructor looks at each column's first rows, and lists the `candidates` that may have few enough.
2. `number` finds the distinct values of some candidates.
3. `choose` ranks the values of those that kept to the limit, and marks them as counted.
4. `fill` writes the codes of some rows. A row's are adjacent, so a small node's stay in cache.

Calls of `number` on different columns, and of `fill` on different rows, may run on different threads.
"""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, uint16_t

from cdtree._core.base.memory cimport Arena, address
from cdtree._core.base.table cimport Column, cell
from cdtree._core.counted.distinct cimport Distinct
from cdtree._core.sorted.entries cimport SortedColumn
from cdtree._core.sorted.sort cimport SortedColumns

import numpy as np

MAX_VALUES = MAX_BINS - 1

cdef enum:
    BLOCK = 128  # rows that stay in cache while each column is read or written
    MAX_PROBED = 320  # five times the square root of MAX_BINS


cdef tuple rank(Distinct distinct):
    """The rising values followed by NaN, each number's code, and whether a value is missing."""
    found = np.asarray(<double[:distinct.n]>distinct.values)
    cdef const Py_ssize_t[::1] order = found.argsort()
    cdef double[::1] values = np.empty(distinct.n + 1)
    cdef Code[::1] codes = np.empty(distinct.n, np.uint16)
    cdef Py_ssize_t i, n = 0
    cdef double value = 0
    for i in range(distinct.n):
        value = distinct.values[order[i]]
        if value == value and (n == 0 or value != values[n - 1]):
            values[n] = value
            n += 1
        codes[order[i]] = <Code>(n - (value == value))
    values[n] = NAN
    return values.base[: n + 1], codes.base, value != value


@cython.final
cdef class Codes:
    def __init__(self, SortedColumns columns, Py_ssize_t limit):
        """A column is counted if it has at most `limit` distinct values."""
        # Among this many rows, a column within the limit is expected to repeat a value over ten times.
        cdef Py_ssize_t j, n_probed = min(<Py_ssize_t>(5 * sqrt(limit)), columns.n_rows)
        cdef Distinct distinct = Distinct(limit)
        cdef uint16_t numbers[MAX_PROBED]
        self.n_rows, self.limit, self.arena, self.candidates, self.found = columns.n_rows, limit, Arena(), [], {}
        for j in range(columns.n_features):
            distinct.reset(cell(&columns.columns[j].values, 0))
            if distinct.number(columns.columns[j].values, 0, n_probed, numbers):
                if distinct.n < n_probed - 3 or self.n_rows <= limit:
                    self.candidates.append(j)
        self.numbers = np.empty((len(self.candidates), self.n_rows), np.uint16)

    def number(self, SortedColumns columns, Py_ssize_t first, Py_ssize_t stop):
        """Read a range of the candidates."""
        features = self.candidates[first:stop]
        tables = [Distinct(self.limit) for _ in features]
        cdef Py_ssize_t i, start, block = BLOCK if columns.table.is_matrix else self.n_rows, n = len(features)
        cdef Arena arena = Arena()
        cdef PyObject** within = <PyObject**>arena.take(n * sizeof(void*))  # NULL once past the limit
        cdef Column* cells = <Column*>arena.take(n * sizeof(Column))
        cdef Code* numbers = <Code*>address(self.numbers, "u2") + first * self.n_rows
        for i in range(n):
            within[i], cells[i] = <PyObject*>tables[i], columns.columns[<Py_ssize_t>features[i]].values
            (<Distinct>within[i]).reset(cell(&cells[i], 0))
        with nogil:
            for start in range(0, (self.n_rows + block - 1) // block):
                for i in range(n):
                    if within[i] != NULL and not (<Distinct>within[i]).number(
                        cells[i], start * block, min((start + 1) * block, self.n_rows),
                        numbers + i * self.n_rows + start * block,
                    ):
                        within[i] = NULL
        self.found.update({first + i: rank(tables[i]) for i in range(n) if within[i] != NULL})

    def choose(self, SortedColumns columns):
        cdef Py_ssize_t slot, candidate, n_bins = 0
        cdef SortedColumn* column
        self.n_counted = len(self.found)
        self.columns = <CountedColumn*>self.arena.take((self.n_counted + 1) * sizeof(CountedColumn))
        self.sources = <const Code**>self.arena.take(self.n_counted * sizeof(void*))
        self.code_of_number = <const Code**>self.arena.take(self.n_counted * sizeof(void*))
        for slot, (_, candidate) in enumerate(sorted([(len(found[0]), at) for at, found in self.found.items()])):
            values, codes, has_missing = self.found[candidate]
            self.columns[slot] = CountedColumn(
                <const double*>address(values, "f8"), len(values) - 1, <int32_t>n_bins, self.candidates[candidate]
            )
            n_bins, self.most_bins = n_bins + len(values), len(values)
            self.sources[slot] = <const Code*>address(self.numbers, "u2") + candidate * self.n_rows
            self.code_of_number[slot] = <const Code*>address(codes, "u2")
            column = &columns.columns[self.columns[slot].feature]
            column.slot, column.n_distinct = <int32_t>slot, self.columns[slot].n_values
            column.has_missing, column.has_ties = has_missing, True
        self.columns[self.n_counted].first_bin = <int32_t>n_bins
        self.storage = np.empty((self.n_rows, self.n_counted), np.uint16)
        self.rows = <Code*>address(self.storage, "u2")
        columns.codes = self if self.n_counted else None

    def fill(self, Py_ssize_t start, Py_ssize_t stop):
        cdef Py_ssize_t slot, row, end, width = self.n_counted
        cdef const Code* source
        cdef const Code* code_of_number
        cdef Code* rows = self.rows
        stop = min(stop, self.n_rows)
        with nogil:
            while start < stop:
                end = min(start + BLOCK, stop)
                for slot in range(width):
                    source, code_of_number = self.sources[slot], self.code_of_number[slot]
                    for row in range(start, end):
                        rows[row * width + slot] = code_of_number[source[row]]
                start = end

    def finish(self):
        """Free what only the steps above need."""
        self.numbers = None
