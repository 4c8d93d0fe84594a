"""Grows one boosted tree after another, always splitting the leaf that gains most. It sees sums, and never rows."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t, uint64_t

from cdtree._core.base.cancel cimport allow_interrupt
from cdtree._core.base.cpu cimport load_kernels
from cdtree._core.base.draws cimport child_seed, mix
from cdtree._core.base.memory cimport Arena, Buffer
from cdtree._core.base.nodes cimport NO_BRANCH, Node, Test, branches_of
from cdtree._core.boost.buckets cimport quantile_of
from cdtree._core.boost.finder cimport Finder, Leaf, Sums
from cdtree._core.boost.layout cimport BinLayout, BinnedColumn
from cdtree._core.boost.rows cimport RowSource
from cdtree._core.boost.types cimport (
    ADD, COUNT, GRADIENTS, HESSIANS, N_BUCKETS, QUANTILE, RESIDUALS, ROWS, SIZES, SPLIT, SQUARES, START, BoostKernels,
    Command, Step,
)
from cdtree._core.grow.linked cimport LinkedTree

cdef const BoostKernels* kernels = <const BoostKernels*>load_kernels("cdtree._core.boost.kernels")

cdef enum:
    MEAN_UNITS = 256  # that a row's gradient and hessian should have
    KEPT_BYTES = 1 << 28  # of leaves' histograms. A leaf that keeps none has both its children counted

cdef double LEAST_UNIT = 2.0**-50


cdef inline double better_unit(double unit, double mean_units) noexcept nogil:
    """A power of two, so that scaling is exact."""
    cdef int _step
    for _step in range(16):
        if mean_units >= 1.5 * MEAN_UNITS:
            unit, mean_units = 2 * unit, mean_units / 2
        elif mean_units < 0.6 * MEAN_UNITS and unit > LEAST_UNIT:
            unit, mean_units = unit / 2, 2 * mean_units
    return unit


@cython.final
cdef class Grower:
    cdef BinLayout layout
    cdef RowSource rows
    cdef RowSource held_out  # None if there are none
    cdef Finder finder
    cdef Command command
    cdef Py_ssize_t max_leaves, max_depth, n_leaves, n_steps
    cdef double min_leaf, l2, rate, longest_step, quantile, target_unit, n_rows
    cdef double* units  # of each score's gradients and hessians
    cdef Leaf* leaves
    cdef Node** splits  # in the order in which they were made
    cdef int32_t* directions  # of each of those
    cdef double* values  # by leaf
    cdef double** spares  # histograms
    cdef Py_ssize_t n_spares, n_unmade
    cdef Buffer buckets
    cdef Arena arena

    def __init__(self, BinLayout layout, RowSource rows, RowSource held_out, settings, double n_rows):
        """`settings` is a `cdtree._fit.boost.settings.BoostSettings`."""
        cdef Py_ssize_t k, n = settings.max_leaves
        self.layout, self.rows, self.held_out, self.finder = layout, rows, held_out, Finder(layout, settings)
        self.max_leaves, self.max_depth, self.min_leaf = n, settings.max_depth, settings.min_leaf
        self.l2, self.rate, self.longest_step = settings.l2, settings.rate, settings.longest_step
        self.quantile = settings.parameter if settings.objective == QUANTILE else 0
        self.target_unit, self.n_rows, self.arena, self.buckets = settings.target_unit, n_rows, Arena(), Buffer()
        self.units = <double*>self.arena.take(2 * settings.n_scores * sizeof(double))
        for k in range(2 * settings.n_scores):
            self.units[k] = 1.0 / MEAN_UNITS
        self.leaves = <Leaf*>self.arena.take(n * sizeof(Leaf))
        self.splits = <Node**>self.arena.take(n * sizeof(Node*))
        self.directions = <int32_t*>self.arena.take(n * sizeof(int32_t))
        self.command.values = self.values = <double*>self.arena.take(n * sizeof(double))
        self.spares = <double**>self.arena.take((n + 3) * sizeof(double*))
        self.n_unmade = max(KEPT_BYTES // (layout.size * 8), 2)

    def grow(self, int32_t score, uint64_t seed):
        """Grow a tree for one score, and add it to the rows' scores. A round's trees share a seed."""
        cdef LinkedTree tree = LinkedTree(1, False)
        cdef Arena arena = Arena()
        cdef Py_ssize_t i, best
        tree.arenas.append(arena)
        self.command.score, self.command.seed = score, <uint32_t>(mix(seed, 0) >> 32)
        with nogil:
            self.start(&tree.root, mix(seed, 1 + score))
            while self.n_leaves < self.max_leaves:
                best = 0
                for i in range(1, self.n_leaves):
                    best = i if self.leaves[i].gain > self.leaves[best].gain else best
                if not self.leaves[best].gain > 0:
                    break
                allow_interrupt(&self.n_steps, <Py_ssize_t>self.leaves[best].sums.n_rows * 8 + self.layout.n_bins)
                self.split(best, arena)
            self.finish(arena)
        tree.capacity = 2 * self.n_leaves
        return tree

    cdef inline int ask(self, Step step, double* sums) except -1 nogil:
        self.command.step = step
        if self.held_out is not None:
            self.held_out.run(&self.command, NULL)
        return self.rows.run(&self.command, sums)

    cdef inline double* take(self) except NULL nogil:
        if self.n_spares:
            self.n_spares -= 1
            return self.spares[self.n_spares]
        self.n_unmade -= 1
        return <double*>(<size_t>self.arena.take_zeros(self.layout.size * sizeof(double) + 63) + 63 & ~<size_t>63)

    cdef inline void release(self, Leaf* leaf) noexcept nogil:
        if leaf.histogram != NULL:
            self.spares[self.n_spares], leaf.histogram = leaf.histogram, NULL
            self.n_spares += 1

    cdef int count(self, Step step, Py_ssize_t leaf) except -1 nogil:
        """Give the leaf a histogram, in which the copied bins are filled in."""
        cdef double* sums = self.leaves[leaf].histogram if self.leaves[leaf].histogram != NULL else self.take()
        cdef const BinnedColumn* column
        cdef const double* own
        cdef double* copied
        cdef double missing
        cdef Py_ssize_t j, k, b
        self.leaves[leaf].histogram, self.command.counted_leaf = sums, <int32_t>leaf
        self.ask(step, sums)
        for j in range(self.layout.n_numeric if self.layout.n_copied else 0):
            column = &self.layout.columns[j]
            for k in range(3 if column.first_copy >= 0 else 0):
                own, copied = (
                    sums + k * self.layout.n_bins + column.first_bin, sums + k * self.layout.n_bins + column.first_copy
                )
                missing = own[column.n_values] - own[column.n_values - 1]
                for b in range(column.n_values):
                    copied[b] = own[b] + missing
        return 0

    cdef int start(self, Node* root, uint64_t seed) except -1 nogil:
        """The units that suited a score's last tree are tried first."""
        cdef Leaf* leaf = self.leaves
        cdef double* units = self.units + 2 * self.command.score
        cdef const double* totals
        cdef double n_rows, gradient_unit, hessian_unit
        cdef int _attempt
        leaf.histogram, self.n_leaves = NULL, 1
        for _attempt in range(12):
            gradient_unit, hessian_unit = self.command.gradient_unit, self.command.hessian_unit = units[0], units[1]
            self.count(START, 0)
            totals = leaf.histogram + 3 * self.layout.n_bins
            n_rows = max(totals[<int>ROWS], 1.0)
            units[0] = better_unit(gradient_unit, totals[<int>SIZES] / self.n_rows)
            units[1] = better_unit(hessian_unit, totals[<int>HESSIANS] / n_rows)
            if gradient_unit / 2 <= units[0] <= 2 * gradient_unit and hessian_unit / 2 <= units[1] <= 2 * hessian_unit:
                break
        self.finder.gradient_unit, self.finder.hessian_unit = gradient_unit, hessian_unit
        self.finder.noise = (
            1024 * totals[<int>SQUARES] / self.n_rows * gradient_unit * gradient_unit
            / (max(totals[<int>HESSIANS], 1.0) / n_rows * hessian_unit)
        )
        leaf.node, leaf.sums = root, Sums(totals[<int>GRADIENTS], totals[<int>HESSIANS], totals[<int>ROWS])
        leaf.depth, leaf.seed, leaf.lowest, leaf.highest = 0, seed, -INFINITY, INFINITY
        self.search(leaf)
        return 0

    cdef inline bint may_split(self, const Leaf* leaf) noexcept nogil:
        return leaf.depth < self.max_depth and leaf.sums.n_rows >= 2 * self.min_leaf and self.n_leaves < self.max_leaves

    cdef inline void search(self, Leaf* leaf) noexcept nogil:
        leaf.gain = 0
        if self.may_split(leaf):
            self.finder.find(leaf, leaf.histogram)
        if not leaf.gain > 0 or self.n_spares + self.n_unmade < 2:
            self.release(leaf)

    cdef inline double step_of(self, const Leaf* leaf) noexcept nogil:
        cdef double weight = leaf.sums.hessian * self.command.hessian_unit + self.l2
        cdef double step = leaf.sums.gradient * self.command.gradient_unit / weight if weight > 0 else 0
        return min(max(step, leaf.lowest), leaf.highest)

    cdef int split(self, Py_ssize_t number, Arena arena) except -1 nogil:
        """The left side keeps the leaf's number."""
        cdef Leaf parent = self.leaves[number]
        cdef Py_ssize_t[2] numbers = [number, self.n_leaves]
        cdef Leaf* sides[2]
        cdef double middle
        cdef int side, direction = self.layout.columns[parent.column].direction
        self.splits[self.n_leaves - 1], self.directions[self.n_leaves - 1] = parent.node, direction
        self.n_leaves += 1
        make_test(&self.layout.columns[parent.column], &parent, arena)
        parent.node.tests.gain = parent.gain
        for side in range(2):
            sides[side] = self.leaves + numbers[side]
            sides[side].node, sides[side].histogram, sides[side].gain = parent.node.children + side, NULL, 0
            sides[side].depth, sides[side].seed = parent.depth + 1, child_seed(parent.seed, side)
            sides[side].lowest, sides[side].highest = parent.lowest, parent.highest
        sides[0].sums = parent.left
        sides[1].sums = Sums(
            parent.sums.gradient - parent.left.gradient, parent.sums.hessian - parent.left.hessian,
            parent.sums.n_rows - parent.left.n_rows,
        )
        if direction:
            middle = self.step_of(sides[0]) / 2 + self.step_of(sides[1]) / 2
            sides[direction < 0].highest, sides[direction > 0].lowest = middle, middle

        cdef int small = sides[1].sums.n_rows < sides[0].sums.n_rows
        self.command.leaf, self.command.new_leaf = <int32_t>number, <int32_t>numbers[1]
        self.command.column, self.command.goes_right, self.command.counted_leaf = parent.column, parent.goes_right, -1
        sides[not small].histogram = parent.histogram
        if not self.may_split(sides[not small]):
            self.release(sides[not small])
            return self.ask(SPLIT, NULL)
        self.count(SPLIT, numbers[small])
        if parent.histogram == NULL:
            self.count(COUNT, numbers[not small])
        else:
            kernels.subtract(parent.histogram, sides[small].histogram, 3 * self.layout.n_bins)
        self.search(sides[small])
        self.search(sides[not small])
        return 0

    cdef int finish(self, Arena arena) except -1 nogil:
        """Give each node its value. An inner node's is the mean of its rows'."""
        cdef Py_ssize_t i
        cdef Node* node
        cdef double* buckets = NULL
        cdef double step
        self.command.n_leaves = <int32_t>self.n_leaves
        if self.quantile:
            buckets = <double*>self.buckets.reserve(self.n_leaves * N_BUCKETS * sizeof(double))
            self.ask(RESIDUALS, buckets)
        for i in range(self.n_leaves):
            self.release(self.leaves + i)
            step = (
                quantile_of(buckets + i * N_BUCKETS, self.quantile) if self.quantile else self.step_of(self.leaves + i)
            )
            node = self.leaves[i].node
            node[0] = Node(max(self.leaves[i].sums.n_rows, 1.0), 0, NULL, NULL, NULL, 0, 0, 0, NO_BRANCH)
            node.value = <double*>arena.take(sizeof(double))
            node.value[0] = min(max(self.rate * step, -self.longest_step), self.longest_step) * self.target_unit
            node.n_rows = <int32_t>min(self.leaves[i].sums.n_rows, 2147483647.0)
        self.average_upwards()
        if self.quantile:
            self.restore_order()
        for i in range(self.n_leaves):
            self.values[i] = self.leaves[i].node.value[0] / self.target_unit
        return self.ask(ADD, NULL)

    cdef void average_upwards(self) noexcept nogil:
        cdef const Node* left
        cdef const Node* right
        cdef Node* node
        cdef Py_ssize_t i
        for i in range(self.n_leaves - 2, -1, -1):
            node, left, right = self.splits[i], self.splits[i].children, self.splits[i].children + 1
            node.weight = left.weight + right.weight
            node.n_rows = <int32_t>min(node.weight, 2147483647.0)
            node.value[0] = left.weight / node.weight * left.value[0] + right.weight / node.weight * right.value[0]

    cdef void restore_order(self) noexcept nogil:
        """Quantiles can break a monotonic constraint that the gradients kept."""
        cdef const Node* node
        cdef Py_ssize_t i
        cdef double middle
        for i in range(self.n_leaves - 1):
            node = self.splits[i]
            if self.directions[i]:
                middle = node.children[0].value[0] / 2 + node.children[1].value[0] / 2
                bound(node.children + (self.directions[i] < 0), -INFINITY, middle)
                bound(node.children + (self.directions[i] > 0), middle, INFINITY)
        self.average_upwards()


cdef void bound(Node* node, double lowest, double highest) noexcept nogil:
    cdef int32_t side
    node.value[0] = min(max(node.value[0], lowest), highest)
    for side in range(node.n_children):
        bound(node.children + side, lowest, highest)


cdef int make_test(const BinnedColumn* column, const Leaf* leaf, Arena arena) except -1 nogil:
    cdef Node* node = leaf.node
    cdef Test* test = <Test*>arena.take(sizeof(Test))
    cdef int32_t b, n = 0
    node[0] = Node(0, 0, NULL, test, NULL, 0, 1, 2, leaf.goes_right[column.n_values])
    node.value, node.children = <double*>arena.take(sizeof(double)), <Node*>arena.take(2 * sizeof(Node))
    test[0] = Test(INFINITY, 0, column.feature, 0, 1, NULL)
    if column.thresholds != NULL:
        if leaf.threshold < column.n_values - 1:
            test.threshold = column.thresholds[leaf.threshold]
        return 0
    for b in range(column.n_values):
        test.n_levels += leaf.is_listed[b]
    test.threshold, test.otherwise = 0, node.fallback
    test.levels = <int32_t*>arena.take(2 * test.n_levels * sizeof(int32_t))
    for b in range(column.n_values):
        if leaf.is_listed[b]:
            test.levels[n], branches_of(test)[n] = column.first_level + b, leaf.goes_right[b]
            n += 1
    return 0
