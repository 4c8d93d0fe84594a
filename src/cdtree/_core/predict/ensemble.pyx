"""Sends rows down all the trees of a model.

Many rows go a tree at a time, so that the tree stays in the cache. A lone row descends many trees together, so that
their memory loads overlap. Either way a row's values are added in the order of the trees, and so give the same bits.
"""

cimport cython
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.math cimport exp, fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from cdtree._core.base.cancel cimport Signal, allow_interrupt
from cdtree._core.base.hints cimport likely, prefetch
from cdtree._core.base.memory cimport Buffer, address, allocate
from cdtree._core.base.nodes cimport BLEND
from cdtree._core.base.table cimport Column, Table, cell
from cdtree._core.predict.integer_keys cimport KeyStep, descend_keys, key_rows, key_steps
from cdtree._core.predict.router cimport (
    BLOCK, LEVELS_HERE, TAG_SHIFT, PackedNode, Router, Visit, next_node, threshold_bits,
)
from cdtree._core.predict.sparse_rows cimport SPARSE_BLOCK, SparseRows

import numpy as np

cdef extern from "math.h" nogil:
    bint isunordered(double, double)

cdef enum:
    TREES_IN_STEP = 128
    FEW_ROWS = 8
    KEYS_PER_TREE = 4  # a path saves about as much time as this many of a row's keys cost

cdef enum:
    IDENTITY, EXP, LOGISTIC, SOFTMAX

LINKS = {"identity": IDENTITY, "exp": EXP, "logistic": LOGISTIC, "softmax": SOFTMAX}


cdef struct Walker:
    const PackedNode* steps
    int32_t node
    int32_t tree


cdef inline bint is_stopped(Signal signal, Py_ssize_t* n_steps, Router router, Py_ssize_t n_rows) except -1 nogil:
    allow_interrupt(n_steps, n_rows * (router.n_nodes if router.blends else router.depth))
    return signal.cancelled != 0


cdef inline void add_values(
    Router router, const Py_ssize_t* nodes, Py_ssize_t n, double* totals, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t i, k, width = router.width
    cdef const double* values = router.values
    if width == 1:
        for i in range(n):
            totals[i * stride] += values[nodes[i]]
    elif width == 2:
        for i in range(n):
            for k in range(2):
                totals[2 * i + k] += values[2 * nodes[i] + k]
    else:
        for i in range(n):
            for k in range(width):
                totals[width * i + k] += values[width * nodes[i] + k]


cdef int blend(
    Router router, const Column* columns, Py_ssize_t row, Py_ssize_t* node, double* totals, Buffer buffer
) except -1 nogil:
    """Finishes a row that has stopped at a blending node. Its shares are summed before they join the other trees'."""
    cdef Py_ssize_t k
    cdef double* part = <double*>allocate(router.width * sizeof(double))
    memset(part, 0, router.width * sizeof(double))
    try:
        node[0] = router.add_value(columns, row, <int32_t>node[0], buffer, part)
        for k in range(router.width if totals else 0):
            totals[k] += part[k]
    finally:
        free(part)
    return 0


cdef inline bint gains_from_keys(Router router, Table table) noexcept nogil:
    return router.only_compares and router.n_nodes <= 2 * table.n_rows


@cython.final
cdef class Ensemble:
    """Routers for the same columns, whose values have one width, and the `OutputRule` that combines them.

    One that has a `spacing` keeps the trees' values apart, and serves `send_apart` alone.
    """

    def __cinit__(self, tuple routers, rule, Py_ssize_t spacing=0):
        self.spacing = spacing
        self.routers, self.trees, self.n_trees = routers, PySequence_Fast_ITEMS(routers), len(routers)
        self.width = (<Router?>routers[0]).width
        self.offset, self.divisor, self.link = rule.start(self.width), rule.divisor(self.n_trees), LINKS[rule.link]
        self.n_scores = self.offset.shape[0]
        self.n_predicted = 2 if self.link == LOGISTIC else self.n_scores
        self.is_one_tree = self.n_trees == 1 and rule.combine == "mean"
        self.takes_first = rule.combine == "first"

    def send(self, rows, double[:, ::1] scores, Py_ssize_t[:, ::1] ends, Signal signal not None):
        """Fills `scores` with each row's scores, or `ends` with its node in each tree.

        `rows` is a `Table` of one matrix, or `SparseRows` that need no more than the routers' steps.
        """
        cdef double* totals = NULL if scores is None else &scores[0, 0]
        cdef Py_ssize_t* end = NULL if ends is None else &ends[0, 0]
        cdef Py_ssize_t n_scored = 0 if scores is None else rows.n_rows
        self.start(totals, n_scored)
        self.send_batch(rows, totals, end, signal)
        self.finish(totals, n_scored)

    def send_apart(self, rows, double[::1] values, Signal signal not None):
        """Adds each tree's values for the rows to `values`, where tree t's begin at `t * spacing`."""
        if values.shape[0] < (self.n_trees - 1) * self.spacing + rows.n_rows * self.n_scores:
            raise ValueError("there is no room for the values")
        self.send_batch(rows, &values[0], NULL, signal)

    def apply_link(self, scores):
        """The probabilities or values for a matrix of scores."""
        if self.link == IDENTITY:
            return scores
        cdef const double[:, ::1] given = scores
        cdef double[:, ::1] predicted = np.empty((len(scores), self.n_predicted))
        cdef Py_ssize_t i
        with nogil:
            for i in range(given.shape[0]):
                self.link_row(&given[i, 0], &predicted[i, 0])
        return predicted.base

    cdef void start(self, double* scores, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i, k
        for k in range(self.n_scores):
            for i in range(n):
                scores[i * self.n_scores + k] = self.offset[k]

    cdef void finish(self, double* scores, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(n * self.n_scores if self.divisor != 1 else 0):
            scores[i] /= self.divisor

    cdef void link_row(self, const double* scores, double* predicted) noexcept nogil:
        cdef double small, largest = scores[0], total = 0
        cdef Py_ssize_t k
        if self.link == LOGISTIC:
            small = exp(-fabs(largest))
            predicted[largest >= 0], predicted[largest < 0] = 1 / (1 + small), small / (1 + small)
        elif self.link == SOFTMAX:
            for k in range(self.n_scores):
                largest = max(largest, scores[k])
            for k in range(self.n_scores):
                predicted[k] = exp(scores[k] - largest)
                total += predicted[k]
            for k in range(self.n_scores):
                predicted[k] /= total
        else:
            for k in range(self.n_scores):
                predicted[k] = exp(scores[k]) if self.link == EXP else scores[k]

    cdef inline int record(
        self, Py_ssize_t tree, const Column* columns, Py_ssize_t first, Py_ssize_t* nodes, Py_ssize_t n,
        double* totals, Py_ssize_t* ends, Buffer buffer,
    ) except -1 nogil:
        """Takes in the nodes that one tree found for `n` rows. `totals` and `ends` begin at the first of them."""
        cdef Py_ssize_t i, stride = self.n_scores
        cdef double* total
        if totals:
            totals += self.first_score(tree)
        if (<Router>self.trees[tree]).blends:
            for i in range(n):
                total = totals + i * stride if totals else NULL
                if (<Router>self.trees[tree]).nodes[nodes[i]].fallback == BLEND:
                    blend(<Router>self.trees[tree], columns, first + i, nodes + i, total, buffer)
                elif total:
                    add_values(<Router>self.trees[tree], nodes + i, 1, total, stride)
        elif totals and self.takes_first:
            for i in range(n):
                if totals[i * stride] == 0:  # no rule has fired, since a rule's probabilities are above 0
                    add_values(<Router>self.trees[tree], nodes + i, 1, totals + i * stride, stride)
        elif totals:
            add_values(<Router>self.trees[tree], nodes, n, totals, stride)
        for i in range(n if ends else 0):
            ends[i * self.n_trees + tree] = nodes[i]
        return 0

    def visits(self, Table table):
        """How many nodes each row visits, and those nodes, numbered on from tree to tree."""
        cdef Py_ssize_t[::1] counts = np.zeros(table.n_rows, np.intp)
        cdef Buffer buffer = Buffer(), found = Buffer()
        cdef Py_ssize_t row, t, v, n_visits, offset, n = 0, n_steps = 0
        cdef Py_ssize_t* nodes = NULL
        with nogil:
            for row in range(table.n_rows):
                offset = 0
                for t in range(self.n_trees):
                    n_visits = (<Router>self.trees[t]).visit(table.columns, row, 0, buffer)
                    nodes = <Py_ssize_t*>found.reserve((n + n_visits) * sizeof(Py_ssize_t))
                    for v in range(n_visits):
                        nodes[n + v] = offset + (<const Visit*>buffer.data)[v].node
                    n += n_visits
                    allow_interrupt(&n_steps, n_visits)
                    counts[row] += n_visits
                    offset += (<Router>self.trees[t]).n_nodes
        return counts.base, np.array(<Py_ssize_t[:n]>nodes) if n else np.empty(0, np.intp)

    cdef int send_row(
        self, const Column* columns, Py_ssize_t row, double* totals, Py_ssize_t* ends, Buffer buffer
    ) except -1 nogil:
        cdef Walker walkers[TREES_IN_STEP]
        cdef Py_ssize_t found[TREES_IN_STEP]
        cdef Walker walker
        cdef const PackedNode* step
        cdef Py_ssize_t i, n, n_walking, n_moved, first = 0
        cdef int32_t following
        cdef double value, shifted
        cdef uint64_t bits, code, has_levels
        while first < self.n_trees:
            n = n_walking = min(<Py_ssize_t>TREES_IN_STEP, self.n_trees - first)
            for i in range(n):
                walkers[i] = Walker((<Router>self.trees[first + i]).steps, 0, <int32_t>i)
            while n_walking:
                n_moved = 0
                for i in range(n_walking):
                    walker = walkers[i]
                    step = walker.steps + walker.node
                    value = cell(&columns[step.feature], row)
                    bits, shifted = threshold_bits(step), value + 2.0**52  # which leaves a code in the low bits
                    memcpy(&code, &shifted, 8)
                    has_levels = bits >> TAG_SHIFT == LEVELS_HERE
                    if likely(<uint64_t>(isunordered(value, step.threshold) != 0) <= has_levels & (value == value)):
                        following = step.child + <int32_t>((value > step.threshold) | bits >> (code & 63) & has_levels)
                    else:
                        following = next_node(<Router>self.trees[first + walker.tree], walker.node, columns, row)
                    prefetch(walker.steps + following)
                    found[walker.tree] = following
                    walkers[n_moved] = Walker(walker.steps, following, walker.tree)
                    n_moved += following != walker.node
                n_walking = n_moved
            for i in range(n):
                prefetch((<Router>self.trees[first + i]).values + found[i] * self.width)
            for i in range(n):
                self.record(first + i, columns, row, found + i, 1, totals, ends, buffer)
            first += n
        return 0

    cdef int send_batch(self, rows, double* totals, Py_ssize_t* ends, Signal signal) except -1:
        if rows.n_features != (<Router>self.trees[0]).n_features:
            raise ValueError(f"expected {(<Router>self.trees[0]).n_features} columns, not {rows.n_features}")
        if isinstance(rows, SparseRows):
            return self.send_sparse(rows, totals, ends, signal)
        return self.send_dense(rows, totals, ends, signal)

    cdef int send_dense(self, Table table, double* totals, Py_ssize_t* ends, Signal signal) except -1:
        cdef Py_ssize_t found[BLOCK + 1]
        cdef Py_ssize_t t, n, first, steps = 0, n_gaining = 0
        cdef Buffer buffer = Buffer(), row_keys = Buffer(), tree_keys = Buffer()
        cdef uint32_t* keys = NULL
        cdef KeyStep* keyed
        if not table.is_matrix:
            raise ValueError("expected one matrix")
        with nogil:
            if table.n_rows < FEW_ROWS:
                for first in range(table.n_rows):
                    self.send_row(
                        table.columns, first, totals + first * self.n_scores if totals else NULL,
                        ends + first * self.n_trees if ends else NULL, buffer,
                    )
                return 0
            for t in range(self.n_trees):
                n_gaining += gains_from_keys(<Router>self.trees[t], table)
            if table.n_features < KEYS_PER_TREE * n_gaining:
                keys = <uint32_t*>row_keys.reserve(table.n_rows * (table.n_features + 1) * sizeof(uint32_t))
                if not key_rows(table, keys):
                    keys = NULL
            for t in range(self.n_trees):
                first, keyed = 0, NULL
                if keys and gains_from_keys(<Router>self.trees[t], table):
                    keyed = <KeyStep*>tree_keys.reserve(((<Router>self.trees[t]).n_nodes + 1) * sizeof(KeyStep))
                    key_steps(<Router>self.trees[t], keyed)
                while first < table.n_rows:
                    n = min(<Py_ssize_t>BLOCK, table.n_rows - first)
                    if keyed:
                        descend_keys(<Router>self.trees[t], keyed, keys, table, first, n, found)
                    else:
                        (<Router>self.trees[t]).find_block(table, first, n, found, NULL)
                    self.record(
                        t, table.columns, first, found, n, totals + first * self.n_scores if totals else NULL,
                        ends + first * self.n_trees if ends else NULL, buffer,
                    )
                    if is_stopped(signal, &steps, <Router>self.trees[t], n):
                        return 0
                    first += n
        return 0

    cdef int send_sparse(self, SparseRows rows, double* totals, Py_ssize_t* ends, Signal signal) except -1:
        cdef Py_ssize_t found[SPARSE_BLOCK]
        cdef Py_ssize_t t, n, first = 0, steps = 0
        cdef Buffer buffer = Buffer()
        with nogil:
            while first < rows.n_rows:
                n = rows.load(first)
                for t in range(self.n_trees):
                    rows.descend(<Router>self.trees[t], n, found)
                    self.record(
                        t, NULL, first, found, n, totals + first * self.n_scores if totals else NULL,
                        ends + first * self.n_trees if ends else NULL, buffer,
                    )
                    if is_stopped(signal, &steps, <Router>self.trees[t], n):
                        return 0
                first += n
        return 0


def list_ancestors(const Py_ssize_t[::1] ends, const int32_t[::1] parents, const int32_t[::1] lengths, nodes):
    """Fills `nodes` with the path from the root to each end in turn. `lengths` counts the nodes of each one's path."""
    cdef int32_t* path = <int32_t*>address(nodes, "i4")
    cdef Py_ssize_t i, k, node
    with nogil:
        for i in range(ends.shape[0]):
            node = ends[i]
            for k in range(lengths[node] - 1, -1, -1):
                path[k] = <int32_t>node
                node = parents[node]
            path += lengths[ends[i]]
