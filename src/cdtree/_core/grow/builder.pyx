"""Grows a tree on sorted columns.

A node's rows are the same range of every list. To split a node:

1. The splitter chooses a test. It cuts the tested column's list into *groups*, each bound for one side.
2. The list in row order is divided, and each child's value and impurity are summed from it.
3. Unless both children are leaves, every column's list is divided too.

A test with more than two branches is carried out by halving its branches until each stands alone.

Nodes wait on an explicit stack, and the smaller side goes first, which keeps the stack and any copies small.
Subtrees share no memory that changes, so workers on different threads can grow them in any order. With a limit
on leaves there is one worker, and its stack is a heap.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int8_t, int32_t
from libc.stdlib cimport free

from cdtree._core.base.cancel cimport Signal, allow_interrupt
from cdtree._core.base.hints cimport prefetch
from cdtree._core.base.memory cimport Arena, Buffer, address
from cdtree._core.base.nodes cimport BLEND, NO_BRANCH, Node, Test, branch_of, branches_of, heavier_child
from cdtree._core.criteria.impurity cimport row_weight, summarise, tally
from cdtree._core.grow.divider cimport Divider
from cdtree._core.grow.linked cimport LinkedTree, make_multiway
from cdtree._core.grow.monotonic cimport bound_sides, predict_within
from cdtree._core.grow.pending cimport Pending, list_of, rows_of, sift_in, sift_out
from cdtree._core.grow.splitter cimport Splitter
from cdtree._core.grow.surrogates cimport Surrogates
from cdtree._core.search.midpoints cimport threshold_between, widen_float32
from cdtree._core.sorted.entries cimport Entry, SortedColumn, count_known, run_end, run_start, value_of
from cdtree._core.sorted.medians cimport order_targets, summarise_medians
from cdtree._core.sorted.problem cimport (
    ABSOLUTE, FRACTIONAL, INFINITY, LEARN, SQUARED, SURROGATE, Cut, Problem, Search, count_weight,
)
from cdtree._core.sorted.sort cimport SortedColumns

import numpy as np


@cython.final
cdef class Job:
    """A subtree for some worker to grow."""

    cdef Pending pending


@cython.final
cdef class Builder:
    """One tree in the making."""

    cdef Problem problem
    cdef SortedColumns columns
    cdef Signal signal
    cdef LinkedTree tree
    cdef Pending whole  # the root
    cdef list workers
    cdef object arrays  # keeps alive what the structs point to

    def __init__(
        self, SortedColumns columns, target, weights, count_weights, int n_classes, settings, guests, Signal signal
    ):
        cdef Problem* problem = &self.problem
        cdef Py_ssize_t k, n = columns.n_rows
        self.columns, self.signal, self.workers = columns, signal, []
        problem.columns, problem.n_features, problem.layout = columns.columns, columns.n_features, columns.layout
        problem.cancelled, problem.n_classes = &signal.cancelled, n_classes
        problem.n_lists, problem.n_outputs = columns.n_lists, target.size // len(target)
        problem.n_first_classes = target[:, 0].max() + 1 if n_classes and problem.n_outputs > 1 else n_classes
        problem.n_stats = n_classes or 1 + 2 * problem.n_outputs
        problem.labels = <const int32_t*>address(target)
        problem.targets = <const double*>address(target)
        problem.weights = <const double*>address(weights)
        problem.count_weights = <const double*>address(count_weights)
        (
            problem.entropy, problem.multiway, problem.missing, problem.choice, problem.midpoint,
            problem.min_leaf, problem.min_leaf_weight, problem.min_split, problem.max_depth, problem.min_impurity,
            problem.min_gain, problem.needs_gain, problem.category_penalty, problem.max_surrogates,
            problem.n_declared_classes, problem.many_levels, problem.loss, problem.max_leaves,
            problem.max_features, problem.random_cuts, problem.shuffles, self.whole.seed, directions,
        ) = settings
        problem.is_plain_regression = n_classes == 0 and problem.n_outputs == 1 and problem.loss == SQUARED
        problem.directions = <const int8_t*>address(directions)
        ranks = None
        if problem.loss == ABSOLUTE:
            ranks = np.empty(target.shape, np.int32)
            np.put_along_axis(ranks.T, target.T.argsort(), np.arange(len(target)), -1)
        problem.ranks = <const int32_t*>address(ranks)
        problem.min_split = max(problem.min_split, 2 * problem.min_leaf)
        problem.max_surrogates = min(problem.max_surrogates, problem.n_features - 1)

        logs = np.zeros(n + 1) if problem.entropy and weights is None else None
        cdef double* xlogx = <double*>address(logs)
        with nogil:
            for k in range(2, n + 1 if xlogx != NULL else 0):
                xlogx[k] = k * log(k)
        problem.xlogx = xlogx

        fractions = np.empty(n) if problem.missing == FRACTIONAL and columns.has_missing else None
        self.tree = LinkedTree(n_classes or problem.n_outputs, n_classes and directions is None)
        self.whole.node, self.whole.lists, self.whole.n = &self.tree.root, columns.lists, <int32_t>n
        self.whole.stride, self.whole.items, self.whole.n_items = <int32_t>n, columns.items, columns.n_items
        self.whole.lowest, self.whole.highest, self.whole.gain, self.whole.feature = -INFINITY, INFINITY, INFINITY, -1
        self.whole.weights = <double*>address(fractions)
        if guests is not None and problem.max_surrogates:
            guests = np.array(guests, np.uint32)
            self.whole.guests, self.whole.n_guests = <Entry*>address(guests), <int32_t>len(guests)
        self.arrays = target, weights, count_weights, logs, fractions, guests, directions, ranks

    def new_worker(self):
        cdef Worker worker = Worker(self)
        self.workers.append(worker)
        self.tree.arenas.append(worker.arena)
        return worker

    @property
    def n_rows_done(self):
        """Rows that have reached a leaf. A divided row counts at each of its leaves."""
        return sum([(<Worker>worker).n_rows_done for worker in self.workers])

    def finish(self):
        """The tree, once every job is done."""
        self.tree.capacity = 1 + sum([(<Worker>worker).n_nodes for worker in self.workers])
        return self.tree


@cython.final
cdef class Worker:
    """One thread's scratch space, and the nodes that it has made."""

    cdef Splitter splitter
    cdef Divider divider
    cdef Surrogates surrogates
    cdef Problem* problem
    cdef Pending whole
    cdef Arena arena, scratch
    cdef const double* sample_weights
    cdef double* fractions  # by row: the weights of the rows at hand, if they have their own
    cdef Test* unsettled  # its threshold is still to be put between the values of these two entries
    cdef Entry low, high
    cdef Buffer buffer
    cdef Pending* stack
    cdef Py_ssize_t n_pending, n_copies, n_nodes, n_rows_done

    def __init__(self, Builder builder):
        cdef SortedColumns columns = builder.columns
        cdef Py_ssize_t n_rows = columns.n_table_rows
        self.splitter, self.divider = Splitter(), Divider(n_rows)
        self.splitter.search.problem = builder.problem
        self.splitter.reserve(columns)
        self.problem, self.whole = &self.splitter.search.problem, builder.whole
        self.divider.problem, self.sample_weights = self.problem, self.problem.weights
        n_leaves = min(columns.n_rows // self.problem.min_leaf, 2.0 ** min(self.problem.max_depth, 30))
        self.arena = Arena(int(n_leaves) * (2 * sizeof(Node) + sizeof(Test) + 16))
        self.scratch, self.buffer = Arena(), Buffer()
        if self.whole.weights != NULL:
            self.fractions = <double*>self.scratch.take(n_rows * sizeof(double))
        if self.problem.missing == SURROGATE:
            self.surrogates = Surrogates(n_rows, self.problem.max_surrogates)
            self.surrogates.search, self.surrogates.columns = &self.splitter.search, columns.table.columns

    def grow(self, Job job, Py_ssize_t share_from):
        """Grow a job's subtree (None for the root's). Return, as new jobs, its nodes of `share_from` rows or more."""
        cdef Pending pending
        cdef Py_ssize_t i, n_steps = 0
        try:
            with nogil:
                if job is not None:
                    self.push(job.pending)
                elif self.open(&self.whole):
                    self.push(self.whole)
                while self.n_pending and not self.problem.cancelled[0]:
                    self.n_pending -= 1
                    if self.problem.max_leaves:
                        sift_out(self.stack, self.n_pending)
                    pending = self.stack[self.n_pending]
                    if pending.node == NULL:
                        free(pending.lists)
                        self.n_copies -= 1
                    elif pending.high:
                        self.take_weights(&pending)
                        self.halve(&pending)
                    elif self.n_nodes // 2 + 1 == self.problem.max_leaves:
                        self.n_pending = 0
                    else:
                        self.split(&pending)
                    allow_interrupt(&n_steps, pending.n * (self.problem.n_features + self.problem.n_classes))
                    if self.n_pending and not self.n_copies and self.stack[0].n >= share_from:
                        break
                self.settle_threshold()
            jobs = [] if self.problem.cancelled[0] else [Job() for _ in range(self.n_pending)]
            for i, job in enumerate(jobs):
                job.pending = self.stack[i]
            return jobs
        finally:
            for i in range(self.n_pending):
                if self.stack[i].node == NULL:
                    free(self.stack[i].lists)
            self.n_pending = self.n_copies = 0

    cdef inline int push(self, Pending pending) except -1 nogil:
        self.stack = <Pending*>self.buffer.reserve((self.n_pending + 1) * sizeof(Pending))
        self.stack[self.n_pending] = pending
        if self.problem.max_leaves:
            sift_in(self.stack, self.n_pending)
        self.n_pending += 1
        return 0

    cdef inline void take_weights(self, const Pending* pending) noexcept nogil:
        """Make `problem.weights` those of these rows."""
        cdef const Entry* rows = rows_of(self.problem, pending)
        cdef Py_ssize_t i
        self.problem.weights = <const double*>self.fractions if pending.has_weights else self.sample_weights
        for i in range(pending.n if pending.has_weights else 0):
            self.fractions[rows[i] & self.problem.layout.row_mask] = pending.weights[i]

    cdef int open(self, Pending* pending) except -1 nogil:
        """Return whether the rows are to be divided. If they are those of one node, make it a leaf for now."""
        cdef const Problem* problem = self.problem
        if pending.high - pending.low > 1:
            return True
        if pending.high:
            pending.node, pending.depth = pending.node.children + pending.low, pending.depth + 1
            pending.low = pending.high = 0
        cdef Node* node = pending.node
        node[0] = Node(0, 0, NULL, NULL, NULL, <int32_t>pending.n, 0, 0, NO_BRANCH)
        node.value = <double*>self.arena.take((problem.n_classes or problem.n_outputs) * sizeof(double))
        self.take_weights(pending)
        cdef bint is_mixed = summarise(problem, rows_of(problem, pending), pending.n, node)
        if problem.loss == ABSOLUTE and is_mixed:
            summarise_medians(&self.splitter.search, rows_of(problem, pending), pending.n, node)
        pending.impurity = node.impurity
        if problem.directions != NULL and problem.n_classes:
            predict_within(problem, node, node.value[1] / node.weight, 0, 1)
        if (
            is_mixed and pending.n >= problem.min_split and pending.depth < problem.max_depth
            and node.impurity >= problem.min_impurity and node.weight >= 2 * problem.min_leaf_weight
        ):
            return True
        self.n_rows_done += pending.n
        return False

    cdef inline const Cut* choose(self, const Pending* pending) noexcept nogil:
        cdef Problem* problem = self.problem
        cdef Search* search = &self.splitter.search
        cdef const Node* node = pending.node
        cdef const Entry* rows = rows_of(problem, pending)
        cdef Py_ssize_t k
        self.take_weights(pending)
        search.lists, search.stride, search.n = pending.lists, pending.stride, pending.n
        search.impurity, search.seed = pending.impurity, pending.seed
        search.lowest, search.highest = pending.lowest, pending.highest
        if problem.n_classes and problem.directions == NULL:
            for k in range(problem.n_classes):
                search.total[k] = node.value[k]
        else:
            problem.means, search.mean = node.value, 0 if problem.n_classes else node.value[0]
            tally(problem, search.mean, rows, pending.n, search.nothing, search.total)
        if problem.loss == ABSOLUTE:
            order_targets(search, rows, pending.n)
        if problem.n_lists:
            return self.splitter.choose(pending.feature)
        self.splitter.gatherer.enter(rows, pending.n, pending.items, pending.n_items)
        cdef const Cut* cut = self.splitter.choose(pending.feature)
        self.splitter.gatherer.leave()
        return cut

    cdef int split(self, Pending* pending) except -1 nogil:
        cdef const Problem* problem = self.problem
        cdef Node* node = pending.node
        cdef const Cut* cut = self.choose(pending)
        if cut == NULL:
            self.n_rows_done += pending.n
            return 0
        if problem.max_leaves and pending.feature < 0:  # it waits its turn
            pending.gain, pending.feature = cut.gain, cut.feature
            return self.push(pending[0])
        cdef const SortedColumn* column = self.splitter.column
        node.tests = <Test*>self.arena.take((1 + problem.max_surrogates) * sizeof(Test))
        node.tests[0] = Test(0, max(cut.gain + cut.charge, 0.0), cut.feature, 0, 1, NULL)
        node.n_tests = 1
        if column.is_categorical:
            return self.split_by_levels(pending, column)

        cdef const Entry* entries = self.splitter.entries
        cdef Py_ssize_t n_known = count_known(column, entries, pending.n)
        if problem.random_cuts and cut.position < n_known and not column.is_temporal:
            node.tests.threshold = self.splitter.search.drawn
            if column.is_float32:
                node.tests.threshold = widen_float32(node.tests.threshold)
        else:
            # The two values are seldom in cache, so the threshold is left until the next split, unless guests need it.
            self.settle_threshold()
            self.unsettled, self.low, self.high = node.tests, entries[cut.position - 1], entries[cut.position]
            prefetch(column.values.data + (self.low & column.layout.row_mask) * column.values.stride)
            prefetch(column.values.data + (self.high & column.layout.row_mask) * column.values.stride)
            if pending.n_guests:
                self.settle_threshold()
        cdef Py_ssize_t* starts = self.splitter.levels.starts
        cdef char* apart = self.splitter.levels.apart
        starts[0], starts[1], starts[2] = 0, cut.position, n_known
        apart[0], apart[1], apart[2] = False, True, not cut.missing_left
        return self.split_in_two(pending, 2)

    cdef inline void settle_threshold(self) noexcept nogil:
        if self.unsettled == NULL:
            return
        cdef const SortedColumn* column = &self.problem.columns[self.unsettled.feature]
        self.unsettled.threshold = threshold_between(
            column, self.problem.midpoint, value_of(column, self.low), value_of(column, self.high)
        )
        self.unsettled = NULL

    cdef int split_by_levels(self, Pending* pending, const SortedColumn* column) except -1 nogil:
        cdef Node* node = pending.node
        cdef Test* test = node.tests
        cdef const Entry* entries = self.splitter.entries
        cdef const Py_ssize_t* starts = self.splitter.levels.starts
        cdef int32_t i, n_levels = <int32_t>self.splitter.levels.n
        n_levels -= starts[n_levels] > count_known(column, entries, pending.n)  # the gaps were searched as a level
        if self.problem.multiway:
            make_multiway(node, n_levels, column.n_levels, self.arena)
        else:
            test.n_levels, test.otherwise = n_levels, NO_BRANCH
            test.levels = <int32_t*>self.arena.take(2 * n_levels * sizeof(int32_t))
            for i in range(n_levels):
                branches_of(test)[i] = self.splitter.levels.apart[i]
        for i in range(n_levels):
            test.levels[i] = <int32_t>value_of(column, entries[starts[i]])
        if self.problem.multiway:
            return self.branch_out(pending, n_levels)
        self.split_in_two(pending, n_levels)
        if self.problem.missing == LEARN:
            test.otherwise = node.fallback
        return 0

    cdef int split_in_two(self, Pending* pending, Py_ssize_t n_groups) except -1 nogil:
        """The splitter's `levels` has the groups of known entries, and after them the side that gaps did best on."""
        cdef const Problem* problem = self.problem
        cdef Node* node = pending.node
        cdef Py_ssize_t* starts = self.splitter.levels.starts
        cdef char* apart = self.splitter.levels.apart
        node.children = <Node*>self.arena.take(2 * sizeof(Node))
        node.n_children = 2
        if problem.missing == FRACTIONAL:
            return self.branch_out(pending, 2)

        self.n_nodes += 2
        pending.middle, pending.high = 1, 2
        if problem.missing == SURROGATE:
            self.use_surrogates(pending, n_groups)
            return self.divide(pending, self.splitter.entries, starts, apart, n_groups + 2)
        starts[n_groups + 1] = pending.n
        cdef double[2] weights = [0, 0]
        cdef bint has_factors = problem.weights != problem.count_weights  # which the children's weights include
        if has_factors:
            self.weigh_sides(self.splitter.entries, n_groups, weights)
        self.divide(pending, self.splitter.entries, starts, apart, n_groups + 1)
        if starts[n_groups] < pending.n:
            node.fallback = apart[n_groups]
        else:
            node.fallback = weights[1] > weights[0] if has_factors else heavier_child(node)
        return 0

    cdef inline void weigh_sides(self, const Entry* entries, Py_ssize_t n_groups, double* weights) noexcept nogil:
        """Add each group's weight, without CART's priors and costs, to that of its side."""
        cdef const Py_ssize_t* starts = self.splitter.levels.starts
        cdef const char* apart = self.splitter.levels.apart
        cdef Py_ssize_t g, i
        for g in range(n_groups):
            if self.problem.count_weights == NULL:
                weights[<int>apart[g]] += starts[g + 1] - starts[g]
            else:
                for i in range(starts[g], starts[g + 1]):
                    weights[<int>apart[g]] += count_weight(self.problem, entries[i])

    cdef int use_surrogates(self, Pending* pending, Py_ssize_t n_groups) except -1 nogil:
        """Find the node's surrogates, and add its gaps to the groups: those that go left, then the others."""
        cdef const Problem* problem = self.problem
        cdef Node* node = pending.node
        cdef Entry* entries = list_of(pending, node.tests.feature)
        cdef Py_ssize_t* starts = self.splitter.levels.starts
        cdef char* apart = self.splitter.levels.apart
        cdef Py_ssize_t n_known = starts[n_groups]
        cdef double[2] weights = [0, 0]
        if problem.max_surrogates and (
            pending.guests == NULL or n_known < pending.n
            or not self.surrogates.directs_all(node.tests, pending.guests, pending.n_guests)
        ):
            self.surrogates.find(node, entries, starts, apart, n_groups, self.arena)
        self.weigh_sides(entries, n_groups, weights)
        starts[n_groups + 1] = n_known + self.surrogates.direct(
            node, entries + n_known, pending.n - n_known, weights, self.divider.spill
        )
        pending.n_left_guests = <int32_t>self.surrogates.send(
            node, pending.guests, pending.n_guests, self.divider.spill
        )
        starts[n_groups + 2] = pending.n
        apart[n_groups], apart[n_groups + 1] = False, True
        return 0

    cdef int branch_out(self, Pending* pending, int32_t n_branches) except -1 nogil:
        """A branch for each group. Until a child is opened, its weight is its share of the known rows' weight."""
        cdef Node* node = pending.node
        cdef const Entry* entries = list_of(pending, node.tests.feature)
        cdef const Py_ssize_t* starts = self.splitter.levels.starts
        cdef Py_ssize_t b, i
        cdef double weight, total = 0
        if starts[n_branches] < pending.n:
            for b in range(n_branches):
                weight = 0
                for i in range(starts[b], starts[b + 1]):
                    weight += row_weight(self.problem, entries[i])
                node.children[b].weight = weight
                total += weight
            for b in range(n_branches):
                node.children[b].weight /= total
        self.n_nodes += node.n_children
        node.fallback, pending.high = BLEND, n_branches
        pending.middle = 1
        return self.halve(pending) if n_branches > 2 else self.divide_at(pending, starts[1], starts[2])

    cdef int halve(self, Pending* pending) except -1 nogil:
        """Divide a range of multiway branches at the edge nearest to its middle row, so that rows move few times."""
        cdef const Test* test = pending.node.tests
        cdef const SortedColumn* column = &self.problem.columns[test.feature]
        cdef const Entry* entries = list_of(pending, test.feature)
        cdef Py_ssize_t n_known = count_known(column, entries, pending.n), centre = n_known // 2
        cdef Py_ssize_t begin = run_start(column, entries, centre), end = run_end(column, entries, centre, n_known)
        cdef Py_ssize_t position = end if begin == 0 or n_known - end > begin else begin
        pending.middle = branch_of(test, value_of(column, entries[position]))
        return self.divide_at(pending, position, n_known)

    cdef int divide_at(self, const Pending* pending, Py_ssize_t position, Py_ssize_t n_known) except -1 nogil:
        cdef Py_ssize_t[3] starts = [0, position, n_known]
        cdef char[2] apart = [False, True]
        if n_known == pending.n:
            return self.divide(pending, list_of(pending, pending.node.tests.feature), starts, apart, 2)
        return self.divide_with_copy(pending, starts)

    cdef int divide(
        self, const Pending* pending, const Entry* entries, const Py_ssize_t* starts, const char* apart,
        Py_ssize_t n_groups,
    ) except -1 nogil:
        cdef Pending sides[2]
        cdef int small = self.divider.begin(pending, entries, starts, apart, n_groups, sides)
        cdef bint large_is_open = self.open(&sides[not small]), small_is_open = self.open(&sides[small])
        self.divider.finish(pending, sides, small, large_is_open or small_is_open)
        if self.problem.directions != NULL:
            bound_sides(self.problem, self.problem.directions[pending.node.tests.feature], sides)
        if large_is_open:
            self.push(sides[not small])
        if small_is_open:
            self.push(sides[small])
        return 0

    cdef int divide_with_copy(self, const Pending* pending, const Py_ssize_t* starts) except -1 nogil:
        cdef Pending sides[2]
        self.stack = <Pending*>self.buffer.reserve((self.n_pending + 1) * sizeof(Pending))  # for the marker
        cdef int small = self.divider.copy_apart(pending, starts, sides)
        cdef Pending marker = sides[small]
        marker.node = NULL

        # The marker goes on the stack before anything can fail, and the larger side is slipped in beneath it.
        self.push(marker)
        self.n_copies += 1
        if self.open(&sides[not small]):
            self.stack[self.n_pending - 1] = sides[not small]
            self.push(marker)
        if self.open(&sides[small]):
            self.push(sides[small])
        return 0
