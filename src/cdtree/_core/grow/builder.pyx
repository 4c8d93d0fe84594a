"""Grows a tree on sorted and counted columns.

A node's rows are the same range of every list: the one in row order, and that of each column that is not counted. To
split a node:

1. The splitter chooses a test, and says which rows go to each side.
2. The list in row order is divided, and each child's value and impurity are summed from it.
3. If a child is still to be searched, the other lists are divided too, and the smaller child is counted so that the
   larger can have what is left of their parent's histograms.

A test with more than two branches is carried out by halving its branches until each stands alone.

Nodes wait on an explicit stack, and the smaller side goes first, which keeps the stack and any copies small.
Subtrees share no memory that changes, so workers on different threads can grow them in any order. With a limit
on leaves there is one worker, and its stack is a heap.
"""

cimport cython
from libc.math cimport INFINITY, NAN, log
from libc.stdint cimport int8_t, int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from cdtree._core.base.cancel cimport Signal, allow_interrupt
from cdtree._core.base.memory cimport Arena, Buffer, address
from cdtree._core.base.nodes cimport BLEND, NO_BRANCH, Node, Test, branch_of, heavier_child
from cdtree._core.base.settings cimport ABSOLUTE, FRACTIONAL, LEARN, SURROGATE, Settings
from cdtree._core.counted.counts cimport Counted, Counts
from cdtree._core.counted.kernel_types cimport FEW_ROWS, MAX_DEVIATIONS, QUAD
from cdtree._core.criteria.criterion cimport Criterion, new_criterion
from cdtree._core.criteria.impurity cimport subtract
from cdtree._core.grow.divider cimport Divider
from cdtree._core.grow.linked cimport LinkedTree, make_multiway
from cdtree._core.grow.monotonic cimport bound_sides, predict_within
from cdtree._core.grow.pending cimport Pending, rows_of, sift_in, sift_out
from cdtree._core.grow.splitter cimport Split, Splitter
from cdtree._core.grow.surrogates cimport Surrogates
from cdtree._core.sorted.entries cimport Entry, SortedColumn, count_known, run_end, run_start, value_of
from cdtree._core.sorted.medians cimport order_targets, summarise_medians
from cdtree._core.sorted.problem cimport ListSearch, Problem, count_weight
from cdtree._core.sorted.sort cimport SortedColumns
from cdtree._core.sorted.tally cimport add_merged, row_weight, summarise, summarise_classes, summarise_quickly, tally

import numpy as np

# A node with less of an ancestor's impurity is counted afresh, or that one's rounding errors could break its ties.
cdef double LEAST_SHARE = 1e-5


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

    def __init__(self, SortedColumns columns, training, weights, settings, held_out, Signal signal):
        """`training` is a `cdtree._fit.training.Training`. `weights` stand in for its own, except in surrogates."""
        target, count_weights = training.target, training.weights
        cdef int n_classes = training.n_classes
        cdef Problem* problem = &self.problem
        cdef Py_ssize_t k, n = columns.n_rows
        self.columns, self.signal, self.workers = columns, signal, []
        problem.columns, problem.n_features, problem.layout = columns.columns, columns.n_features, columns.layout
        problem.cancelled, problem.n_lists = &signal.cancelled, columns.n_lists
        problem.listed, problem.is_gathered = columns.listed, columns.is_gathered
        problem.settings, self.whole.seed, directions = settings._asdict(), settings.seed, settings.directions
        problem.criterion = new_criterion(n_classes, target.size // len(target), settings.entropy, settings.loss)
        if n_classes and problem.criterion.n_outputs > 1:
            problem.criterion.n_first_classes = target[:, 0].max() + 1
        problem.labels = <const int32_t*>address(target if n_classes else None, "i4")
        problem.targets = <const double*>address(None if n_classes else target, "f8")
        problem.weights = <const double*>address(weights, "f8")
        problem.count_weights = <const double*>address(count_weights, "f8")
        problem.directions = <const int8_t*>address(directions, "i1")
        problem.merged_rows = <const int32_t*>address(training.merged_rows, "i4")
        problem.merged_errors = <const double*>address(training.merged_errors, "f8")
        ranks = None
        if problem.criterion.loss == ABSOLUTE:
            ranks = np.empty(target.shape, np.int32)
            np.put_along_axis(ranks.T, target.T.argsort(), np.arange(len(target)), -1)
        problem.ranks = <const int32_t*>address(ranks, "i4")
        problem.settings.min_split = max(problem.settings.min_split, 2 * problem.settings.min_leaf)
        problem.settings.max_surrogates = min(problem.settings.max_surrogates, problem.n_features - 1)
        self.plan_shortcuts(weights)

        logs = np.zeros(n + 1) if problem.criterion.entropy and weights is None else None
        cdef double* xlogx = <double*>address(logs, "f8")
        with nogil:
            for k in range(2, n + 1 if xlogx != NULL else 0):
                xlogx[k] = k * log(k)
        problem.criterion.xlogx = xlogx

        fractions = np.empty(n) if problem.settings.missing == FRACTIONAL and columns.has_missing else None
        self.tree = LinkedTree(n_classes or problem.criterion.n_outputs, n_classes and directions is None)
        self.whole.node, self.whole.lists, self.whole.n = &self.tree.root, columns.lists, <int32_t>n
        self.whole.stride, self.whole.items, self.whole.n_items = <int32_t>n, columns.items, columns.n_items
        self.whole.lowest, self.whole.highest, self.whole.gain, self.whole.feature = -INFINITY, INFINITY, INFINITY, -1
        self.whole.weights = <double*>address(fractions, "f8")
        if held_out is not None and problem.settings.max_surrogates:
            held_out = np.array(held_out, np.uint32)
            self.whole.held_out, self.whole.n_held_out = <Entry*>address(held_out, "u4"), <int32_t>len(held_out)
        self.arrays = training, weights, logs, fractions, held_out, directions, ranks

    cdef int plan_shortcuts(self, weights) except -1:
        """Decide whether histograms can be subtracted, and nodes of few rows searched without lists."""
        cdef Problem* problem = &self.problem
        cdef const Criterion* criterion = &problem.criterion
        cdef const Settings* settings = &problem.settings
        cdef const Entry* rows = self.columns.lists + problem.n_lists * self.columns.n_rows
        cdef double weight, lightest = INFINITY, total = 0
        cdef bint are_whole = True
        cdef Py_ssize_t i
        with nogil:
            for i in range(self.columns.n_rows if problem.weights != NULL else 0):
                weight = row_weight(problem, rows[i])
                lightest, total = min(lightest, weight), total + weight
                are_whole &= weight < 2e9 and weight == <int32_t>weight
        problem.has_whole_weights = are_whole and total < 9e15
        if not (
            (criterion.is_plain_regression or (criterion.n_classes and criterion.n_outputs == 1))
            and not (criterion.entropy or settings.random_cuts) and problem.directions == NULL
            and self.columns.items == NULL and total < 1e13 * lightest
            and (weights is None or (settings.min_leaf == 1 and (are_whole or settings.min_leaf_weight == 0)))
        ):
            return 0
        problem.few_rows = (
            FEW_ROWS if criterion.n_classes <= MAX_DEVIATIONS else QUAD
        )
        problem.unlisted_rows = problem.few_rows if settings.missing == LEARN else 0
        for i in range(problem.n_lists):
            if problem.columns[problem.listed[i]].is_categorical:
                problem.unlisted_rows = 0
        return 0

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
    cdef Counts counts  # the splitter's
    cdef bint has_whole_weights  # the sample weights are
    cdef Problem* problem
    cdef Pending whole
    cdef Arena arena, scratch
    cdef const double* sample_weights
    cdef double* fractions  # by row: the weights of the rows at hand, if they have their own
    cdef const double* xlogx  # the criterion's, for rows without weights
    cdef Buffer buffer
    cdef Pending* stack
    cdef Py_ssize_t n_pending, n_copies, n_nodes, n_rows_done
    cdef readonly double last_gain  # of the latest test chosen. Unlike a tree's, it may be negative

    def __init__(self, Builder builder):
        cdef SortedColumns columns = builder.columns
        cdef Py_ssize_t n_rows = columns.n_table_rows
        self.splitter, self.divider = Splitter(), Divider(n_rows)
        self.splitter.search.problem = builder.problem
        self.splitter.reserve(columns)
        self.problem, self.whole = &self.splitter.search.problem, builder.whole
        self.divider.problem, self.sample_weights = self.problem, self.problem.weights
        self.has_whole_weights = self.problem.has_whole_weights
        self.xlogx, self.counts = self.problem.criterion.xlogx, self.splitter.counts
        self.splitter.spill = self.divider.spill
        n_leaves = min(
            columns.n_rows // self.problem.settings.min_leaf, 2.0 ** min(self.problem.settings.max_depth, 30)
        )
        self.arena = Arena(int(n_leaves) * (2 * sizeof(Node) + sizeof(Test) + 16))
        self.scratch, self.buffer = Arena(), Buffer()
        if self.whole.weights != NULL:
            self.fractions = <double*>self.scratch.take(n_rows * sizeof(double))
        if self.problem.settings.missing == SURROGATE:
            self.surrogates = Surrogates(self.splitter, columns)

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
                    if self.problem.settings.max_leaves:
                        sift_out(self.stack, self.n_pending)
                    pending = self.stack[self.n_pending]
                    if pending.node == NULL:
                        free(pending.lists)
                        self.n_copies -= 1
                        if self.counts is not None:
                            self.counts.forget_constants()  # other rows may come to lie where those did
                    elif pending.high:
                        self.enter(&pending)
                        self.halve(&pending)
                    elif self.n_nodes // 2 + 1 == self.problem.settings.max_leaves:
                        self.n_pending = 0
                    else:
                        self.split(&pending)
                    if self.counts is not None:
                        self.counts.leave()
                    allow_interrupt(&n_steps, pending.n * (self.problem.n_features + self.problem.criterion.n_classes))
                    if self.n_pending and not self.n_copies and self.stack[0].n >= share_from:
                        break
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
        if self.problem.settings.max_leaves:
            sift_in(self.stack, self.n_pending)
        self.n_pending += 1
        return 0

    cdef inline void take_weights(self, const Pending* pending) noexcept nogil:
        """Make `problem.weights` those of these rows."""
        cdef const Entry* rows = rows_of(self.problem, pending)
        cdef Py_ssize_t i
        self.problem.weights = <const double*>self.fractions if pending.has_weights else self.sample_weights
        self.problem.has_whole_weights = self.has_whole_weights and not pending.has_weights
        self.problem.criterion.xlogx = self.xlogx if not pending.has_weights else <const double*>NULL
        for i in range(pending.n if pending.has_weights else 0):
            self.fractions[rows[i] & self.problem.layout.row_mask] = pending.weights[i]

    cdef int open(self, Pending* pending, const Node* sibling=NULL) except -1 nogil:
        """Return whether the rows are to be divided. If they are those of one node, make it a leaf for now.

        Its classes' weights are its parent's less those of `sibling`, if that is given.
        """
        cdef const Problem* problem = self.problem
        if pending.high - pending.low > 1:
            return True
        cdef const Node* parent = pending.node
        if pending.high:
            pending.node, pending.depth = pending.node.children + pending.low, pending.depth + 1
            pending.low = pending.high = 0
        cdef Node* node = pending.node
        node[0] = Node(0, 0, NULL, NULL, NULL, <int32_t>pending.n, 0, 0, NO_BRANCH)
        node.value = <double*>self.arena.take(
            (problem.criterion.n_classes or problem.criterion.n_outputs) * sizeof(double)
        )
        self.take_weights(pending)
        cdef bint is_mixed = pending.n > 1
        pending.excess = NAN
        if sibling != NULL:
            subtract(&problem.criterion, parent.value, sibling.value, node.value)
            is_mixed = summarise_classes(problem, node)
        elif not (
            problem.criterion.is_plain_regression and problem.directions == NULL
            and summarise_quickly(problem, rows_of(problem, pending), pending.n, node, &pending.excess)
        ):
            is_mixed = summarise(problem, rows_of(problem, pending), pending.n, node)
        if problem.merged_rows != NULL:
            is_mixed |= add_merged(problem, rows_of(problem, pending), pending.n, node)
        if problem.criterion.loss == ABSOLUTE and is_mixed:
            summarise_medians(&self.splitter.search, rows_of(problem, pending), pending.n, node)
        pending.impurity = node.impurity
        if problem.directions != NULL and problem.criterion.n_classes:
            predict_within(problem, node, node.value[1] / node.weight, 0, 1)
        if (
            is_mixed and pending.n > 1 and node.n_rows >= problem.settings.min_split
            and pending.depth < problem.settings.max_depth
            and node.impurity >= problem.settings.min_impurity and node.weight >= 2 * problem.settings.min_leaf_weight
        ):
            return True
        self.n_rows_done += pending.n
        return False

    cdef inline void enter(self, const Pending* pending) noexcept nogil:
        """Make these the rows that the splitter reads."""
        cdef ListSearch* search = &self.splitter.search
        self.take_weights(pending)
        search.lists, search.stride, search.node.n = pending.lists, pending.stride, pending.n
        search.rows, search.node.mean = rows_of(self.problem, pending), self.mean_of(pending)
        if self.counts is not None:
            self.enter_counts(pending)

    cdef inline void enter_counts(self, const Pending* pending) noexcept nogil:
        cdef const Entry* rows = rows_of(self.problem, pending)
        self.counts.enter(rows, pending.n, pending.counted)
        self.counts.adder.enter(rows, pending.n, pending.node.weight, self.mean_of(pending), pending.node.impurity)

    cdef inline double mean_of(self, const Pending* pending) noexcept nogil:
        return 0 if self.problem.criterion.n_classes else pending.node.value[0]

    cdef inline Split* choose(self, const Pending* pending) except? NULL nogil:
        cdef Problem* problem = self.problem
        cdef ListSearch* search = &self.splitter.search
        cdef const Node* node = pending.node
        cdef const Entry* rows = rows_of(problem, pending)
        cdef Py_ssize_t k
        self.enter(pending)
        search.node.impurity, search.node.seed, search.node.n_unmerged = pending.impurity, pending.seed, node.n_rows
        search.node.lowest, search.node.highest = pending.lowest, pending.highest
        problem.criterion.means = node.value
        if problem.criterion.n_classes and problem.directions == NULL:
            for k in range(problem.criterion.n_classes):
                search.node.total[k] = node.value[k]
        elif pending.excess == pending.excess:
            search.node.total[0], search.node.total[1], search.node.total[2] = node.weight, pending.excess, 0
        else:
            tally(problem, search.node.mean, rows, pending.n, search.node.nothing, search.node.total)
        if problem.criterion.loss == ABSOLUTE:
            order_targets(search, rows, pending.n)
        if not problem.is_gathered:
            return self.splitter.choose(pending.feature)
        self.splitter.gatherer.enter(rows, pending.n, pending.items, pending.n_items)
        cdef Split* split = self.splitter.choose(pending.feature)
        self.splitter.gatherer.leave()
        return split

    cdef int split(self, Pending* pending) except -1 nogil:
        cdef const Problem* problem = self.problem
        cdef Node* node = pending.node
        cdef Split* split = self.choose(pending)
        if split == NULL:
            self.n_rows_done += pending.n
            return 0
        self.last_gain = split.gain
        if problem.settings.max_leaves and pending.feature < 0:  # it waits its turn
            pending.gain, pending.feature = split.gain, split.test.feature
            if self.counts is not None and problem.settings.max_features >= problem.n_features:
                pending.counted, self.counts.counted = self.counts.counted, NULL
            return self.push(pending[0])

        cdef Test* test = <Test*>self.arena.take((1 + problem.settings.max_surrogates) * sizeof(Test))
        cdef size_t n_bytes = 2 * split.test.n_levels * sizeof(int32_t)
        test[0], node.tests, node.n_tests = split.test, test, 1
        if test.n_levels and problem.settings.multiway:
            make_multiway(node, test.n_levels, problem.columns[test.feature].n_levels, self.arena)
            memcpy(test.levels, split.test.levels, n_bytes)
            return self.branch_out(pending, split)
        if test.n_levels:
            test.levels = <int32_t*>memcpy(self.arena.take(n_bytes), split.test.levels, n_bytes)
        node.children, node.n_children = <Node*>self.arena.take(2 * sizeof(Node)), 2
        if problem.settings.missing == FRACTIONAL:
            return self.branch_out(pending, split)
        self.n_nodes += 2
        pending.middle, pending.high = 1, 2
        if problem.settings.missing == SURROGATE:
            return self.split_with_surrogates(pending, split)
        return self.split_with_missing(pending, split)

    cdef int split_with_missing(self, Pending* pending, Split* split) except -1 nogil:
        """Missing values go to the side that they did best on or, if the node has none, to the heavier."""
        cdef Node* node = pending.node
        cdef const Entry* rows = rows_of(self.problem, pending)
        cdef Py_ssize_t n_left
        cdef int missing_side = split.goes_right[split.n_groups]
        if split.entries == NULL:
            n_left = self.splitter.divide_rows(<Entry*>rows)
        else:
            split.has_missing, split.starts[split.n_groups + 1] = split.starts[split.n_groups] < pending.n, pending.n
            n_left = self.divider.divide_rows(
                pending, split.entries, split.starts, split.goes_right, split.n_groups + 1
            )
        self.open_sides(pending, n_left)
        if split.has_missing:
            node.fallback = missing_side
        elif self.problem.weights == self.problem.count_weights:
            node.fallback = heavier_child(node)
        else:  # the children's weights include CART's priors and costs
            node.fallback = self.weigh(rows + n_left, pending.n - n_left) > self.weigh(rows, n_left)
        if node.tests.n_levels:
            node.tests.otherwise = node.fallback
        return 0

    cdef inline double weigh(self, const Entry* entries, Py_ssize_t n) noexcept nogil:
        """Without CART's priors and costs."""
        cdef double weight = 0
        cdef Py_ssize_t i
        if self.problem.count_weights == NULL:
            return n
        for i in range(n):
            weight += count_weight(self.problem, entries[i])
        return weight

    cdef int split_with_surrogates(self, Pending* pending, Split* split) except -1 nogil:
        """The rows with missing values become two more groups: those that go left, and the others."""
        cdef Node* node = pending.node
        cdef Py_ssize_t g, n_groups = split.n_groups, n_known = split.starts[n_groups]
        cdef double[2] weights = [0, 0]
        # In a fold, surrogates are looked for only if a training row or a held-out row needs them.
        if self.problem.settings.max_surrogates and (
            pending.held_out == NULL or n_known < pending.n
            or not self.surrogates.directs_all(node.tests, pending.held_out, pending.n_held_out)
        ):
            self.surrogates.find(node, split.entries, split.starts, split.goes_right, n_groups, self.arena)
        for g in range(n_groups):
            weights[<int>split.goes_right[g]] += self.weigh(
                split.entries + split.starts[g], split.starts[g + 1] - split.starts[g]
            )
        split.starts[n_groups + 1] = n_known + self.surrogates.direct(
            node, split.entries + n_known, pending.n - n_known, weights, self.divider.spill
        )
        pending.n_left_held_out = <int32_t>self.surrogates.send(
            node, pending.held_out, pending.n_held_out, self.divider.spill
        )
        split.starts[n_groups + 2] = pending.n
        split.goes_right[n_groups], split.goes_right[n_groups + 1] = False, True
        return self.divide(pending, split.entries, split.starts, split.goes_right, n_groups + 2)

    cdef int branch_out(self, Pending* pending, const Split* split) except -1 nogil:
        """A branch for each group. Until a child is opened, its weight is its share of the known rows' weight."""
        cdef Node* node = pending.node
        cdef const Py_ssize_t* starts = split.starts
        cdef Py_ssize_t b, i, n_branches = split.n_groups
        cdef double weight, total = 0
        if starts[n_branches] < pending.n:
            for b in range(n_branches):
                weight = 0
                for i in range(starts[b], starts[b + 1]):
                    weight += row_weight(self.problem, split.entries[i])
                node.children[b].weight = weight
                total += weight
            for b in range(n_branches):
                node.children[b].weight /= total
        self.n_nodes += node.n_children
        node.fallback, pending.high = BLEND, <int32_t>n_branches
        pending.middle = 1
        return self.halve(pending) if n_branches > 2 else self.divide_at(pending, split.entries, starts[1], starts[2])

    cdef int halve(self, Pending* pending) except -1 nogil:
        """Divide a range of multiway branches at the edge nearest to its middle row, so that rows move few times."""
        cdef const Test* test = pending.node.tests
        self.splitter.fetch(test.feature)
        cdef const SortedColumn* column = self.splitter.column
        cdef const Entry* entries = self.splitter.entries
        cdef Py_ssize_t n_known = count_known(column, entries, pending.n), centre = n_known // 2
        cdef Py_ssize_t begin = run_start(column, entries, centre), end = run_end(column, entries, centre, n_known)
        cdef Py_ssize_t position = end if begin == 0 or n_known - end > begin else begin
        pending.middle = branch_of(test, value_of(column, entries[position]))
        return self.divide_at(pending, entries, position, n_known)

    cdef int divide_at(
        self, const Pending* pending, const Entry* entries, Py_ssize_t position, Py_ssize_t n_known
    ) except -1 nogil:
        cdef Py_ssize_t[3] starts = [0, position, n_known]
        cdef char[2] goes_right = [False, True]
        if n_known == pending.n:
            return self.divide(pending, entries, starts, goes_right, 2)
        return self.divide_with_copy(pending, entries, starts)

    cdef int divide(
        self, const Pending* pending, const Entry* entries, const Py_ssize_t* starts, const char* goes_right,
        Py_ssize_t n_groups,
    ) except -1 nogil:
        return self.open_sides(pending, self.divider.divide_rows(pending, entries, starts, goes_right, n_groups))

    cdef int open_sides(self, const Pending* pending, Py_ssize_t n_left) except -1 nogil:
        """The list in row order has been divided."""
        cdef const Problem* problem = self.problem
        cdef Pending sides[2]
        cdef int small = self.divider.begin(pending, n_left, sides)
        cdef bint is_exact = self.has_whole_weights and pending.node.n_children == 2 and not pending.has_weights
        cdef bint small_is_open = self.open(&sides[small])
        cdef bint large_is_open = self.open(
            &sides[not small],
            sides[small].node if is_exact and problem.criterion.n_classes and problem.directions == NULL else NULL,
        )
        self.divider.finish(
            pending, sides, small,
            (large_is_open and sides[not small].n > problem.unlisted_rows)
            or (small_is_open and sides[small].n > problem.unlisted_rows),
        )
        if problem.directions != NULL:
            bound_sides(problem, problem.directions[pending.node.tests.feature], sides)
        if (
            is_exact and large_is_open and self.counts is not None and problem.settings.max_features
            >= problem.n_features
        ):
            self.hand_down(&sides[not small], &sides[small], small_is_open)
        if large_is_open:
            self.push(sides[not small])
        if small_is_open:
            self.push(sides[small])
        return 0

    cdef int hand_down(self, Pending* large, Pending* small, bint small_is_open) except -1 nogil:
        """Count the smaller child, and give the larger what is left of their parent's histograms."""
        cdef Counted* parent = self.counts.counted
        cdef double mean = self.counts.adder.mean
        if parent == NULL or large.n <= self.problem.few_rows:
            return 0
        if not self.problem.criterion.n_classes and large.impurity < LEAST_SHARE * parent.impurity:
            return 0
        self.enter_counts(small)
        self.counts.count_first(self.counts.count_dense(large.n), small.impurity)
        self.counts.subtract(parent, self.counts.counted, self.mean_of(small) - mean, self.mean_of(large) - mean)
        large.counted = parent
        if small_is_open and small.n > self.problem.few_rows:
            small.counted, self.counts.counted = self.counts.counted, NULL
        return 0

    cdef int divide_with_copy(
        self, const Pending* pending, const Entry* entries, const Py_ssize_t* starts
    ) except -1 nogil:
        cdef Pending sides[2]
        self.stack = <Pending*>self.buffer.reserve((self.n_pending + 1) * sizeof(Pending))  # for the marker
        cdef int small = self.divider.copy_apart(pending, entries, starts, sides)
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
