"""Sends batches of rows down one tree.

A block of rows descends together, a level at a time and without branches, so that the processor overlaps
their memory loads. Every few levels, the rows that have arrived leave the block.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from cdtree._core.base.cancel cimport allow_interrupt
from cdtree._core.base.hints cimport likely, prefetch
from cdtree._core.base.memory cimport Arena, Buffer, address, allocate
from cdtree._core.base.nodes cimport BLEND, NO_BRANCH, Node, Test, branch_of, branches_of
from cdtree._core.base.table cimport Column, Table, cell

import numpy as np

cnp.import_array()

cdef extern from "math.h" nogil:
    bint isunordered(double, double)

cdef enum:
    UNROLL = 8
    LEVELS_PER_ROUND = 4

ctypedef fused Real:
    float
    double

ctypedef void* Adjacent  # a row's cells are next to each other, which saves a multiplication at each step

ctypedef fused Stride:
    Py_ssize_t
    Adjacent


cdef struct Lane:
    const char* row
    int32_t node
    int32_t index  # of the row in its block


cdef inline void detour(
    Router router, Lane* lane, const Column* columns, Py_ssize_t first_row, Py_ssize_t* found
) noexcept nogil:
    """One step for a row with a missing value, or at a node that tests categories."""
    if router.steps[lane.node].child == lane.node:
        return
    cdef int32_t following = next_node(router, lane.node, columns, first_row + lane.index)
    if following != lane.node:
        lane.node = following
    else:
        found[lane.index] = lane.node
        lane.node, lane.index = router.n_nodes, BLOCK  # the spare slot of `found`


cdef void descend(
    Router router, const Real* data, Py_ssize_t row_stride, Stride stride,
    const Column* columns, Py_ssize_t first_row, Py_ssize_t n, Py_ssize_t* found,
) noexcept nogil:
    cdef Py_ssize_t column_stride = sizeof(Real)
    if Stride is Py_ssize_t:
        column_stride = stride
    cdef Lane lanes[BLOCK + UNROLL]
    cdef const PackedNode* steps = router.steps
    cdef const PackedNode* step
    cdef Lane* group
    cdef Lane lane
    cdef Lane* waiting[BLOCK + UNROLL]
    cdef Py_ssize_t i, k, n_moving, n_waiting
    cdef int _level, n_levels = router.first_round
    cdef double value
    cdef int32_t waits
    cdef bint often_waits = False
    # The next block is fetched a little at a time, while this one is worked on.
    cdef const char* ahead = <const char*>data + BLOCK * row_stride
    cdef Py_ssize_t pace = min(row_stride * UNROLL // n_levels, 64)
    for i in range(n):
        lanes[i] = Lane(<const char*>data + i * row_stride, 0, <int32_t>i)
    while n:
        for k in range(UNROLL):
            lanes[n + k] = Lane(<const char*>data, router.n_nodes, BLOCK)
        for _level in range(n_levels):
            group, n_waiting = lanes, 0
            while group < lanes + n:
                prefetch(ahead)
                ahead += pace
                if often_waits:
                    for k in range(UNROLL):
                        step = steps + group[k].node
                        value = (<const Real*>(group[k].row + step.feature * column_stride))[0]
                        waits = isunordered(value, step.threshold) != 0
                        group[k].node += (step.child + (value > step.threshold) - group[k].node) & (waits - 1)
                        waiting[n_waiting] = group + k
                        n_waiting += waits
                else:
                    for k in range(UNROLL):
                        step = steps + group[k].node
                        value = (<const Real*>(group[k].row + step.feature * column_stride))[0]
                        if likely(not isunordered(value, step.threshold)):
                            group[k].node = step.child + (value > step.threshold)
                        else:
                            waiting[n_waiting] = group + k
                            n_waiting += 1
                group += UNROLL
            often_waits = 32 * n_waiting > n  # then a branch on it would often be mispredicted
            for i in range(n_waiting):  # apart, so that the loop above keeps all its values in registers
                step = steps + waiting[i].node
                value = (<const Real*>(waiting[i].row + step.feature * column_stride))[0]
                if has_level_set(step) and value == value:
                    waiting[i].node = by_level_set(router, step, <Py_ssize_t>value)
                else:
                    detour(router, waiting[i], columns, first_row, found)
        n_moving = 0
        for i in range(n):
            lane = lanes[i]
            found[lane.index] = lane.node
            lanes[n_moving] = lane
            n_moving += steps[lane.node].child != lane.node
        n, n_levels, pace = n_moving, LEVELS_PER_ROUND, 0


cdef inline void copy_cells(const Column* column, Py_ssize_t first, Py_ssize_t n, double* out) noexcept nogil:
    cdef const char* data = column.data + first * column.stride
    cdef Py_ssize_t i
    if column.is_float32 and column.stride == 4:
        for i in range(n):
            out[i] = (<const float*>data)[i]
    elif not column.is_float32 and column.stride == 8:
        memcpy(out, data, n * 8)
    else:
        for i in range(n):
            out[i] = cell(column, first + i)


cdef inline void set_visit(Visit* visit, int32_t node, int32_t parent, double share) noexcept nogil:
    visit.node, visit.parent, visit.share, visit.ends = node, parent, share, False


@cython.final
cdef class Router:
    """A `Tree`, laid out for prediction. Nothing here checks an index: tree and cells must be valid for `features`.

    The full nodes, four fifths of its memory, are left out if its steps can direct every row.
    """

    def __cinit__(self, tree, features, bint keeps_tree=True):
        cdef const int32_t[::1] first_child = tree.first_child, n_children = tree.n_children
        cdef const int32_t[::1] fallback = tree.fallback, test_start = tree.test_start
        cdef const int32_t[::1] feature = tree.feature, otherwise = tree.otherwise, level_start = tree.level_start
        cdef const double[::1] threshold = tree.threshold, weight = tree.weight
        cdef const double[:, ::1] value = tree.value
        cdef int32_t[::1] depths = np.zeros(len(first_child), np.int32)
        cdef const Py_ssize_t[::1] inner = (tree.n_children != 0).nonzero()[0]
        cdef int32_t[::1] others = np.empty(len(inner) + 1, np.int32)  # the splits that take more than a comparison
        cdef int32_t i, j, k, t, n_others = 0
        cdef double mean_depth = 0
        self.tree, self.value = tree if keeps_tree else None, tree.value
        self.n_features, self.n_nodes = len(features), len(first_child)
        self.values, self.width, self.arena = &value[0, 0], value.shape[1], Arena()
        self.steps = <PackedNode*>self.arena.take((self.n_nodes + 1) * sizeof(PackedNode))
        self.missing_child = <int32_t*>self.arena.take((self.n_nodes + 1) * sizeof(int32_t))
        self.places_missing = True
        self.tested = None
        with nogil:
            for i in range(self.n_nodes + 1):
                self.steps[i] = PackedNode(INFINITY, 0, i)
                self.missing_child[i] = i
            for j in range(inner.shape[0]):
                i = <int32_t>inner[j]
                t = test_start[i]
                self.steps[i] = PackedNode(threshold[t], feature[t], first_child[i])
                others[n_others] = i
                n_others += (level_start[t + 1] > level_start[t]) | (otherwise[t] != 1)
                self.missing_child[i] = first_child[i] + fallback[i]
                if fallback[i] < 0 or test_start[i + 1] > t + 1:
                    self.missing_child[i] = -1
                self.places_missing &= self.missing_child[i] >= 0
                self.blends |= fallback[i] == BLEND
                for k in range(n_children[i]):
                    depths[first_child[i] + k] = depths[i] + 1
                self.depth = max(self.depth, depths[i] + 1)
                mean_depth += weight[i] / weight[0]
        self.first_round = min(self.depth, <int>min(16.0, 0.8 * mean_depth + 2)) or 1
        self.only_compares = n_others == 0
        if not (self.only_compares and self.places_missing):
            level_counts = np.array([len(column.levels) for column in features], np.intp)
            if not (self.divide_levels(tree, others[:n_others], level_counts) and self.places_missing):
                self.link(tree, level_counts)

    cdef bint divide_levels(self, tree, const int32_t[::1] nodes, const Py_ssize_t[::1] level_counts) except -1:
        """Gives each of these nodes' steps a set of levels, or else a plain NaN. Returns whether all have sets."""
        cdef const int32_t[::1] n_children = tree.n_children, test_start = tree.test_start, otherwise = tree.otherwise
        cdef const int32_t[::1] start = tree.level_start, levels = tree.levels, branches = tree.branches
        cdef Py_ssize_t j, k, t, n_levels, n_listed, n_words, n_used = 0, n_sets = 0
        cdef PackedNode* step
        cdef uint64_t bits
        cdef bint usual
        self.level_buffer = Buffer()
        for j in range(nodes.shape[0]):
            step, t = self.steps + nodes[j], test_start[nodes[j]]
            n_levels, n_listed, usual = level_counts[step.feature], start[t + 1] - start[t], otherwise[t] == 1
            step.threshold = NAN
            if n_children[nodes[j]] > 2 or not 0 < n_levels <= 512 * n_listed:
                continue
            if otherwise[t] == NO_BRANCH and n_listed < n_levels:
                continue
            if n_levels <= TAG_SHIFT:
                bits = <uint64_t>LEVELS_HERE << TAG_SHIFT | (<uint64_t>usual << n_levels) - usual
                for k in range(start[t], start[t + 1]):
                    bits ^= <uint64_t>(branches[k] ^ usual) << levels[k]
            else:
                bits, n_words = <uint64_t>LEVELS_APART << TAG_SHIFT | n_used, (n_levels + 63) // 64
                self.level_sets = <uint64_t*>self.level_buffer.reserve(8 * (n_used + n_words))
                memset(self.level_sets + n_used, 255 * usual, 8 * n_words)
                for k in range(start[t], start[t + 1]):
                    self.level_sets[n_used + (levels[k] >> 6)] ^= <uint64_t>(branches[k] ^ usual) << (levels[k] & 63)
                n_used += n_words
            memcpy(&step.threshold, &bits, 8)
            n_sets += 1
        return n_sets == nodes.shape[0]

    cdef int link(self, tree, const Py_ssize_t[::1] level_counts) except -1:
        """Make the full nodes, and the tables of levels."""
        cdef const int32_t[::1] first_child = tree.first_child, n_children = tree.n_children
        cdef const int32_t[::1] fallback = tree.fallback, test_start = tree.test_start
        cdef const double[::1] weight = tree.weight
        cdef Py_ssize_t i
        cdef Node* node
        cdef Test* tests = link_tests(tree, self.arena)
        self.nodes = <Node*>self.arena.take(self.n_nodes * sizeof(Node))
        with nogil:
            for i in range(self.n_nodes):
                self.nodes[i] = Node(
                    weight[i], 0, <double*>self.values + i * self.width, tests + test_start[i],
                    self.nodes + first_child[i], 0, test_start[i + 1] - test_start[i], n_children[i], fallback[i],
                )
        self.tables = <int32_t**>self.arena.take(self.n_nodes * sizeof(int32_t*))
        cdef Py_ssize_t level, n_levels
        cdef int32_t branch
        for i in range(self.n_nodes):
            node, self.tables[i] = &self.nodes[i], NULL
            n_levels = level_counts[node.tests.feature] if node.n_children and node.tests.n_levels else 0
            if has_level_set(self.steps + i):
                continue
            if 0 < n_levels <= 64 + 16 * <Py_ssize_t>node.tests.n_levels:
                self.tables[i] = <int32_t*>self.arena.take(n_levels * sizeof(int32_t))
                for level in range(n_levels):
                    branch = branch_of(node.tests, level)
                    self.tables[i][level] = first_child[i] + branch if branch >= 0 else -1

    def find(self, Table table):
        """The node at which each row ends: a leaf, or a node whose tests and fallback give it no one branch."""
        if table.n_features != self.n_features:
            raise ValueError(f"expected {self.n_features} columns, not {table.n_features}")
        cdef cnp.npy_intp n_rows = table.n_rows
        nodes = cnp.PyArray_EMPTY(1, &n_rows, cnp.NPY_INTP, 0)
        cdef Py_ssize_t* found = <Py_ssize_t*>address(nodes, "i")
        cdef double* buffer = NULL
        cdef uint8_t[::1] is_tested
        cdef const Py_ssize_t[::1] tested
        cdef bint is_listed
        cdef int32_t node
        cdef bint is_by_column = table.is_matrix and n_rows >= BLOCK and table.column_stride > table.columns.stride
        if is_by_column or not table.is_matrix:
            with cython.critical_section(self):
                is_listed = self.tested is not None
            if not is_listed:
                is_tested = np.zeros(self.n_features, np.uint8)
                for node in range(self.n_nodes + 1):
                    is_tested[self.steps[node].feature] = True
                tested = np.flatnonzero(is_tested)
                with cython.critical_section(self):
                    if self.tested is None:  # another thread may have set it since, and be reading it
                        self.tested = tested
            # Columns are copied at the speed of memory, which pays unless a row's path reads few of them.
            if not table.is_matrix or self.tested.shape[0] <= 2 * self.first_round:
                buffer = <double*>allocate(table.n_features * BLOCK * 8)
        try:
            if n_rows < BLOCK:  # sooner done than the GIL is handed over and back
                self.find_all(table, found, buffer)
            else:
                with nogil:
                    self.find_all(table, found, buffer)
        finally:
            free(buffer)
        return nodes

    def blend(self, Table table, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] starts):
        """For rows that `find` left at a blending node: their values, and the end with each one's largest share."""
        cdef double[:, ::1] values = np.zeros((len(rows), self.width))
        cdef Py_ssize_t[::1] ends = np.empty(len(rows), np.intp)
        cdef Buffer buffer = Buffer()
        cdef Py_ssize_t i, n_steps = 0
        with nogil:
            for i in range(rows.shape[0]):
                allow_interrupt(&n_steps, self.n_nodes)
                ends[i] = self.add_value(table.columns, rows[i], <int32_t>starts[i], buffer, &values[i, 0])
        return values.base, ends.base

    def trace(self, Table table):
        """Every node that a table's one row reaches, parents first.

        Each is (node, share of the row, position among the node's tests of the one that directs the row or -1).
        """
        if table.n_features != self.n_features or table.n_rows != 1:
            raise ValueError(f"expected one row of {self.n_features} columns")
        cdef Buffer buffer = Buffer()
        cdef Py_ssize_t v, n_visits = self.visit(table.columns, 0, 0, buffer)
        cdef const Visit* visits = <const Visit*>buffer.data
        cdef const Node* node
        cdef int32_t t
        cdef double value
        cdef list found = []
        for v in range(n_visits):
            if self.nodes == NULL:
                value = cell(&table.columns[self.steps[visits[v].node].feature], 0)
                found.append((visits[v].node, visits[v].share, -1 if visits[v].ends or value != value else 0))
                continue
            node = &self.nodes[visits[v].node]
            for t in range(node.n_tests):
                if branch_of(&node.tests[t], cell(&table.columns[node.tests[t].feature], 0)) != NO_BRANCH:
                    break
            else:
                t = -1
            found.append((visits[v].node, visits[v].share, t))
        return found

    cdef int32_t add_value(
        self, const Column* columns, Py_ssize_t row, int32_t start, Buffer buffer, double* total
    ) except -1 nogil:
        cdef Py_ssize_t v, k, n_visits = self.visit(columns, row, start, buffer)
        cdef const Visit* visits = <const Visit*>buffer.data
        cdef double largest = -1
        cdef int32_t end = start
        for v in range(n_visits):
            if visits[v].ends:
                for k in range(self.width):
                    total[k] += visits[v].share * self.values[visits[v].node * self.width + k]
                if visits[v].share > largest:
                    end, largest = visits[v].node, visits[v].share
        return end

    cdef Py_ssize_t visit(self, const Column* columns, Py_ssize_t row, int32_t start, Buffer buffer) except -1 nogil:
        cdef Visit* visits = <Visit*>buffer.reserve(sizeof(Visit))
        cdef Py_ssize_t i = 0, n = 1
        cdef const Node* node
        cdef int32_t at, following, branch
        set_visit(visits, start, -1, 1)
        while i < n:
            at = visits[i].node
            following = next_node(self, at, columns, row)
            if following > at:
                visits = <Visit*>buffer.reserve((n + 1) * sizeof(Visit))
                set_visit(visits + n, following, at, visits[i].share)
                n += 1
            elif self.blends and self.nodes[at].fallback == BLEND:
                node = &self.nodes[at]
                visits = <Visit*>buffer.reserve((n + node.n_children) * sizeof(Visit))
                for branch in range(node.n_children):
                    set_visit(
                        visits + n, self.steps[at].child + branch, at,
                        visits[i].share * (node.children[branch].weight / node.weight),
                    )
                    n += node.children[branch].weight > 0
            else:
                visits[i].ends = True
            i += 1
        return n

    cdef int find_all(self, Table table, Py_ssize_t* found, double* buffer) except -1 nogil:
        cdef Py_ssize_t block[BLOCK + 1]
        cdef Py_ssize_t i, n, first = 0, n_steps = 0
        while first < table.n_rows:
            n = min(<Py_ssize_t>BLOCK, table.n_rows - first)
            self.find_block(table, first, n, block, buffer)
            for i in range(n):
                found[first + i] = block[i]
            first += n
            allow_interrupt(&n_steps, n * self.depth)
        return 0

    cdef void find_block(
        self, Table table, Py_ssize_t first, Py_ssize_t n, Py_ssize_t* found, double* buffer
    ) noexcept nogil:
        cdef const Column* columns = table.columns
        cdef Py_ssize_t i, j, stride = columns.stride
        cdef const char* data = columns.data + first * stride
        if buffer != NULL:
            for i in range(self.tested.shape[0]):
                j = self.tested[i]
                copy_cells(&columns[j], first, n, buffer + j * BLOCK)
            descend(self, <const double*>buffer, 8, <Py_ssize_t>(BLOCK * 8), columns, first, n, found)
        elif columns.is_float32 and table.column_stride == 4:
            descend(self, <const float*>data, stride, <Adjacent>NULL, columns, first, n, found)
        elif columns.is_float32:
            descend(self, <const float*>data, stride, table.column_stride, columns, first, n, found)
        elif table.column_stride == 8:
            descend(self, <const double*>data, stride, <Adjacent>NULL, columns, first, n, found)
        else:
            descend(self, <const double*>data, stride, table.column_stride, columns, first, n, found)


cdef Test* link_tests(tree, Arena arena) except NULL:
    cdef const int32_t[::1] feature = tree.feature, otherwise = tree.otherwise, start = tree.level_start
    cdef const int32_t[::1] levels = tree.levels, branches = tree.branches
    cdef const double[::1] threshold = tree.threshold
    cdef Test* tests = <Test*>arena.take(len(feature) * sizeof(Test))
    cdef int32_t* pool = <int32_t*>arena.take(2 * len(levels) * sizeof(int32_t))
    cdef Py_ssize_t t, k
    with nogil:
        for t in range(feature.shape[0]):
            tests[t] = Test(
                threshold[t], 0, feature[t], start[t + 1] - start[t], otherwise[t], pool + 2 * <Py_ssize_t>start[t]
            )
            for k in range(tests[t].n_levels):
                tests[t].levels[k] = levels[start[t] + k]
                branches_of(&tests[t])[k] = branches[start[t] + k]
    return tests
