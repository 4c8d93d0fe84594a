"""Predicts with many shallow trees without walking them. `cdtree._predict.shallow` describes both methods.

Values are added in the order of the trees, so the result has the bits that a walk gives.
"""

cimport cython
from libc.stdint cimport int8_t, int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cdtree._core.base.cancel cimport Signal, allow_interrupt
from cdtree._core.base.cpu cimport load_kernels
from cdtree._core.base.memory cimport Arena, Buffer, address
from cdtree._core.base.ranks cimport TOGETHER, count_below
from cdtree._core.base.table cimport Column, Table, cell
from cdtree._core.base.vectors cimport lowest_bit
from cdtree._core.predict.ensemble cimport Ensemble
from cdtree._core.predict.kernel_types cimport LINE, LineChoice, PredictKernels

import numpy as np

cdef const PredictKernels* kernels = <const PredictKernels*>load_kernels("cdtree._core.predict.kernels")

cdef enum:
    TREES_AT_ONCE = 4
    MOST_MASK_WORDS = 256

MAX_INPUTS, MASK_WORDS = MOST_MASKED_INPUTS, MOST_MASK_WORDS


cdef inline Py_ssize_t state_of(const Input* source, double value, Py_ssize_t rank) noexcept nogil:
    if source.edges != NULL:
        return rank + (source.missing_state & -<Py_ssize_t>(value != value))
    return <Py_ssize_t>(value if 0 <= value < source.missing_state else source.missing_state)


cdef class ShallowTrees:
    def __init__(self, Ensemble ensemble, tests):
        """`tests` is a `cdtree._predict.shallow.Tests`."""
        self.ensemble, self.arrays, self.arena, self.n_inputs = ensemble, [tests], Arena(), len(tests.inputs)
        self.values = <const double*>address(tests.values, "f8")
        self.first_leaves = <const int32_t*>address(tests.first_leaves, "i4")
        self.inputs = <Input*>self.arena.take(self.n_inputs * sizeof(Input))
        cdef Py_ssize_t j
        for j, source in enumerate(tests.inputs):
            self.inputs[j] = Input(source.feature, source.n_states - 1, NULL, 0)
            if source.edges is not None:
                padded = np.full(1 << len(source.edges).bit_length(), np.inf)
                padded[:len(source.edges)] = source.edges
                self.inputs[j].edges, self.inputs[j].n_padded = <const double*>address(padded, "f8"), len(padded)
                self.arrays.append(padded)


@cython.final
cdef class ByteLines(ShallowTrees):
    cdef LineChoice* choices
    cdef const int32_t* first_choices  # by tree
    cdef const uint32_t** tables  # for each input, [word, state]
    cdef Py_ssize_t* n_words
    cdef Py_ssize_t n_lines, n_constants, first_column

    def __init__(self, Ensemble ensemble, tests, tables, const int32_t[:, :] choices, first_choices, first_column):
        """`choices` has a row for each, with the fields of a `LineChoice`. Each word of a table fills four lines."""
        cdef Py_ssize_t j
        ShallowTrees.__init__(self, ensemble, tests)
        self.arrays += [tables, first_choices]
        self.first_choices = <const int32_t*>address(first_choices, "i4")
        self.n_constants, self.first_column = tests.most_leaves, first_column
        self.n_lines = first_column + 4 * sum(map(len, tables))
        self.choices = <LineChoice*>self.arena.take(len(choices) * sizeof(LineChoice))
        for j in range(choices.shape[0]):
            self.choices[j] = LineChoice(
                choices[j, 0], <uint8_t>choices[j, 1], <uint8_t>choices[j, 2], <uint8_t>choices[j, 3],
                <int8_t>choices[j, 4], <int8_t>choices[j, 5],
            )
        self.tables = <const uint32_t**>self.arena.take(self.n_inputs * sizeof(uint32_t*))
        self.n_words = <Py_ssize_t*>self.arena.take(self.n_inputs * sizeof(Py_ssize_t))
        for j, table in enumerate(tables):
            self.tables[j], self.n_words[j] = <const uint32_t*>address(table, "u4"), len(table)

    def send(self, Table table not None, double[:, ::1] scores, Signal signal not None):
        """Fills `scores` with each row's."""
        cdef Buffer buffer = Buffer()
        cdef int8_t* lines = <int8_t*>(<size_t>buffer.reserve((self.n_lines + TREES_AT_ONCE + 1) * LINE) + 63 & ~63)
        cdef Py_ssize_t k, n, first = 0, n_steps = 0
        with nogil:
            for k in range(self.n_constants):
                memset(lines + k * LINE, <int>k, LINE)
            while first < table.n_rows and not signal.cancelled:
                n = min(<Py_ssize_t>LINE, table.n_rows - first)
                self.fill_lines(table, first, n, lines + self.first_column * LINE)
                self.ensemble.start(&scores[first, 0], n)
                self.add_trees(lines, n, &scores[first, 0])
                self.ensemble.finish(&scores[first, 0], n)
                allow_interrupt(&n_steps, n * self.ensemble.n_trees)
                first += n

    cdef void fill_lines(self, Table table, Py_ssize_t first, Py_ssize_t n, int8_t* lines) noexcept nogil:
        cdef double values[LINE]
        cdef Py_ssize_t states[LINE]
        cdef uint32_t words[LINE]
        cdef const uint32_t* by_state
        cdef Column column
        cdef Input source
        cdef Py_ssize_t ranks[TOGETHER]
        cdef Py_ssize_t i, j, k, w, group
        memset(values, 0, sizeof(values))
        memset(words, 0, sizeof(words))
        for j in range(self.n_inputs):
            column = table.columns[self.inputs[j].feature]
            for i in range(n):
                values[i] = cell(&column, first + i)
            source = self.inputs[j]
            for group in range((n + TOGETHER - 1) // TOGETHER):
                i = group * TOGETHER
                for k in range(TOGETHER):
                    ranks[k] = 0
                count_below(source.edges, source.n_padded, values + i, TOGETHER, ranks)
                for k in range(TOGETHER):
                    states[i + k] = state_of(&source, values[i + k], ranks[k])
            for w in range(self.n_words[j]):
                by_state = self.tables[j] + w * (self.inputs[j].missing_state + 1)
                for i in range(n):
                    words[i] = by_state[states[i]]
                kernels.spread(words, lines)
                lines += 4 * LINE

    cdef void add_trees(self, int8_t* lines, Py_ssize_t n, double* totals) noexcept nogil:
        cdef uint8_t* leaves = <uint8_t*>lines + self.n_lines * LINE
        cdef const double* values[TREES_AT_ONCE]
        cdef double* fed
        cdef double total
        cdef Py_ssize_t i, k, g, t, first = 0, stride = self.ensemble.n_scores, width = self.ensemble.width
        cdef Py_ssize_t n_trees, n_choices
        while first < self.ensemble.n_trees:
            n_trees = min(<Py_ssize_t>TREES_AT_ONCE, self.ensemble.n_trees - first)
            for g in range(n_trees):
                t = first + g
                values[g] = self.values + self.first_leaves[t] * width
                n_choices = self.first_choices[t + 1] - self.first_choices[t]
                if n_choices:
                    kernels.choose(self.choices + self.first_choices[t], n_choices, lines, <int8_t*>leaves + g * LINE)
                else:
                    memset(leaves + g * LINE, 0, LINE)
            if stride == 1 and n_trees == TREES_AT_ONCE:
                for i in range(n):
                    total = totals[i]
                    for g in range(TREES_AT_ONCE):
                        total += values[g][leaves[g * LINE + i]]
                    totals[i] = total
            else:
                for g in range(n_trees):
                    fed = totals + self.ensemble.first_score(first + g)
                    for k in range(width):
                        for i in range(n):
                            fed[i * stride + k] += values[g][leaves[g * LINE + i] * width + k]
            first += n_trees


@cython.final
cdef class LeafMasks(ShallowTrees):
    def __init__(self, Ensemble ensemble, tests, masks, places, first_states, group_size, words_per_tree):
        ShallowTrees.__init__(self, ensemble, tests)
        self.arrays += [masks, places, first_states]
        self.masks, self.places = <const uint32_t*>address(masks, "u4"), <const int32_t*>address(places, "i4")
        self.first_states = <const int32_t*>address(first_states, "i4")
        self.group_size, self.words_per_tree = group_size, words_per_tree
        self.n_padded = max([self.inputs[j].n_padded for j in range(self.n_inputs)])
        edges = np.full((self.n_inputs, self.n_padded), np.inf)
        for row, source in zip(edges, tests.inputs):
            if source.edges is not None:
                row[:len(source.edges)] = source.edges
        self.all_edges = <const double*>address(edges, "f8")
        self.arrays.append(edges)

    cdef void add_row(self, const double* cells, double* totals) noexcept nogil:
        cdef Py_ssize_t states[MOST_MASKED_INPUTS]
        cdef double values[MOST_MASKED_INPUTS]
        cdef const uint32_t* rows[MOST_MASKED_INPUTS]
        cdef uint32_t remaining[MOST_MASK_WORDS]
        cdef const int32_t* places = self.places
        cdef const double* value
        cdef double total
        cdef uint64_t mask
        cdef Py_ssize_t i, j, k, n, first = 0, width = self.ensemble.width, n_rows = self.n_inputs + 3 & ~3
        for j in range(self.n_inputs):
            values[j], states[j] = cells[self.inputs[j].feature], j * self.n_padded
        count_below(self.all_edges, self.n_padded, values, self.n_inputs, states)
        for j in range(self.n_inputs):
            states[j] = self.first_states[j] + state_of(self.inputs + j, values[j], states[j] - j * self.n_padded)
        while first < self.ensemble.n_trees:
            n = min(self.group_size, self.ensemble.n_trees - first)
            for j in range(n_rows):
                rows[j] = self.masks + places[states[min(j, self.n_inputs - 1)]]
            kernels.intersect(rows, n_rows, n * self.words_per_tree + 7, remaining)
            if self.ensemble.n_scores == 1 and self.words_per_tree == 1:
                total = totals[0]
                for i in range(n):
                    total += self.values[self.first_leaves[first + i] + lowest_bit(remaining[i])]
                totals[0] = total
            else:
                for i in range(n):
                    mask = remaining[i]
                    if self.words_per_tree == 2:
                        memcpy(&mask, remaining + 2 * i, 8)
                    value = self.values + (self.first_leaves[first + i] + lowest_bit(mask)) * width
                    j = self.ensemble.first_score(first + i)
                    for k in range(width):
                        totals[j + k] += value[k]
            first, places = first + n, places + self.first_states[self.n_inputs]


def count_leaves(const int32_t[::1] low, const int32_t[::1] high, const Py_ssize_t[::1] inner, Py_ssize_t n_nodes):
    """For each node, the leaves below it, and those of its tree that come before them if low branches go first."""
    cdef int32_t[::1] below = np.ones(n_nodes, np.int32), before = np.zeros(n_nodes, np.int32)
    cdef Py_ssize_t i
    for i in range(inner.shape[0] - 1, -1, -1):
        below[inner[i]] = below[low[i]] + below[high[i]]
    for i in range(inner.shape[0]):
        before[low[i]], before[high[i]] = before[inner[i]], before[inner[i]] + below[low[i]]
    return below.base, before.base
