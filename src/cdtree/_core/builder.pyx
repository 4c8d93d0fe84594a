"""Grows a tree on sorted columns.

A node's rows are the same range of every column's list. To split a node:

1. The splitter chooses a test. It cuts the tested column's list into *groups*, each bound for one side.
2. The rows of the smaller side are marked in a bitmap.
3. The list in row order is partitioned, and each child's value and impurity are summed from it.
4. Unless both children are leaves, every column's list is partitioned too.

A test with more than two branches is carried out by halving its branches until each stands alone. A row with a
gap under the fractional policy belongs to both sides, so there the smaller side is copied out, and the node's
range is left to the larger.

Nodes wait on an explicit stack, and the smaller side goes first, which keeps the stack and the copies small.
Subtrees share no memory that changes, so workers on different threads can grow them in any order.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, uint32_t
from libc.stdlib cimport free

from cdtree._core.cancel cimport Signal
from cdtree._core.entries cimport Entry, SortedColumn, count_known, run_end, run_start, value_of
from cdtree._core.hints cimport prefetch
from cdtree._core.impurity cimport row_weight, summarise, tally
from cdtree._core.linked cimport LinkedTree, make_multiway
from cdtree._core.memory cimport Arena, Buffer, address, allocate
from cdtree._core.midpoints cimport threshold_between
from cdtree._core.nodes cimport BLEND, NO_BRANCH, Node, Test, branch_of, branches_of, heavier_child
from cdtree._core.partition cimport SLACK, filter_lists, mark_all, split_columns, split_list, unmark_all
from cdtree._core.problem cimport FRACTIONAL, LEARN, SURROGATE, Cut, Problem, Search, count_weight
from cdtree._core.sort cimport SortedColumns
from cdtree._core.splitter cimport Splitter
from cdtree._core.surrogates cimport Surrogates

import numpy as np


cdef struct Pending:
    # Rows that are still to be divided. Column j's entries are lists[j * stride :][:n].
    Node* node  # NULL: `lists` is a copy, to be freed now that all its subtrees are grown
    Entry* lists
    Py_ssize_t stride
    Py_ssize_t n
    Py_ssize_t depth
    int32_t low, high  # if high > 0, the node has its test, and the rows are those of branches low to high - 1
    int32_t middle  # the first branch of the right side
    double* weights  # room for a weight beside each entry of the list in row order, if rows can be divided
    bint has_weights  # otherwise the rows have their sample weights
    Entry* guests  # unless NULL, the held-out rows that reach the node: only they will ever be predicted
    Py_ssize_t n_guests, n_left_guests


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
        problem.n_stats = n_classes or 3
        problem.labels = <const int32_t*>address(target)
        problem.targets = <const double*>address(target)
        problem.weights = <const double*>address(weights)
        problem.count_weights = <const double*>address(count_weights)
        (
            problem.entropy, problem.multiway, problem.missing, problem.choice, problem.midpoint,
            problem.min_leaf, problem.min_leaf_weight, problem.min_split, problem.max_depth, problem.min_impurity,
            problem.min_gain, problem.needs_gain, problem.category_penalty, problem.max_surrogates,
            problem.n_declared_classes, problem.many_levels,
        ) = settings[:16]
        problem.min_split = max(problem.min_split, 2 * problem.min_leaf)
        problem.max_surrogates = min(problem.max_surrogates, problem.n_features - 1)

        logs = np.zeros(n + 1) if problem.entropy and weights is None else None
        cdef double* xlogx = <double*>address(logs)
        with nogil:
            for k in range(2, n + 1 if xlogx != NULL else 0):
                xlogx[k] = k * log(k)
        problem.xlogx = xlogx

        fractions = np.empty(n) if problem.missing == FRACTIONAL and columns.has_missing else None
        self.tree = LinkedTree(n_classes)
        self.whole.node, self.whole.lists, self.whole.stride, self.whole.n = &self.tree.root, columns.lists, n, n
        self.whole.weights = <double*>address(fractions)
        if guests is not None and problem.max_surrogates:
            guests = np.array(guests, np.uint32)
            self.whole.guests, self.whole.n_guests = <Entry*>address(guests), len(guests)
        self.arrays = target, weights, count_weights, logs, fractions, guests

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
    cdef Surrogates surrogates
    cdef Problem* problem
    cdef Pending whole
    cdef Arena arena, scratch
    cdef object storage
    cdef Entry* spill
    cdef uint32_t* marks  # a bit per row; all clear between splits
    cdef const double* sample_weights
    cdef double* fractions  # by row: the weights of the rows at hand, if they have their own
    cdef Test* unsettled  # its threshold is still to be put between the values of these two entries
    cdef Entry low, high
    cdef Buffer buffer
    cdef Pending* stack
    cdef Py_ssize_t n_pending, n_copies, n_nodes, n_rows_done

    def __init__(self, Builder builder):
        cdef SortedColumns columns = builder.columns
        cdef Py_ssize_t n_rows = columns.table.n_rows, n_words = n_rows // 32 + 1
        cdef Py_ssize_t n_spilled = max(columns.n_rows, self.whole.n_guests)
        self.splitter = Splitter()
        self.splitter.search.problem = builder.problem
        self.splitter.reserve(columns.n_rows)
        self.problem, self.whole = &self.splitter.search.problem, builder.whole
        self.sample_weights = self.problem.weights
        self.arena, self.scratch, self.buffer = Arena(), Arena(), Buffer()
        # One NumPy block, for its huge pages: the marks of a large table are read in random order.
        self.storage = np.zeros(n_words + 2 * n_spilled, np.uint32)
        self.spill = <Entry*>address(self.storage)
        self.marks = self.spill + n_spilled  # in the middle, since the ends of a block get ordinary pages
        if self.whole.weights != NULL:
            self.fractions = <double*>self.scratch.take(n_rows * sizeof(double))
        if self.problem.missing == SURROGATE:
            self.surrogates = Surrogates(n_rows, self.problem.max_surrogates)
            self.surrogates.search, self.surrogates.columns = &self.splitter.search, columns.table.columns

    def grow(self, Job job, Py_ssize_t share_from):
        """Grow a job's subtree (None for the root's). Return, as new jobs, its nodes of `share_from` rows or more."""
        cdef Pending pending
        cdef Py_ssize_t i
        try:
            with nogil:
                if job is not None:
                    self.push(job.pending)
                elif self.open(&self.whole):
                    self.push(self.whole)
                while self.n_pending and not self.problem.cancelled[0]:
                    self.n_pending -= 1
                    pending = self.stack[self.n_pending]
                    if pending.node == NULL:
                        free(pending.lists)
                        self.n_copies -= 1
                    elif pending.high:
                        self.take_weights(&pending)
                        self.halve(&pending)
                    else:
                        self.split(&pending)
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
        self.n_pending += 1
        return 0

    cdef inline Entry* list_of(self, const Pending* pending, Py_ssize_t feature) noexcept nogil:
        return pending.lists + feature * pending.stride

    cdef inline Entry* rows_of(self, const Pending* pending) noexcept nogil:
        return self.list_of(pending, self.problem.n_features)

    cdef inline void take_weights(self, const Pending* pending) noexcept nogil:
        """Make `problem.weights` those of these rows."""
        cdef const Entry* rows = self.rows_of(pending)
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
        node.value = <double*>self.arena.take(max(problem.n_classes, 1) * sizeof(double))
        self.take_weights(pending)
        if (
            summarise(problem, self.rows_of(pending), pending.n, node)
            and pending.n >= problem.min_split and pending.depth < problem.max_depth
            and node.impurity >= problem.min_impurity and node.weight >= 2 * problem.min_leaf_weight
        ):
            return True
        self.n_rows_done += pending.n
        return False

    cdef int split(self, Pending* pending) except -1 nogil:
        cdef const Problem* problem = self.problem
        cdef Search* search = &self.splitter.search
        cdef Node* node = pending.node
        cdef Py_ssize_t k, feature
        self.take_weights(pending)
        search.lists, search.stride, search.n = pending.lists, pending.stride, pending.n
        search.impurity = node.impurity
        if problem.n_classes:
            for k in range(problem.n_classes):
                search.total[k] = node.value[k]
        else:
            search.mean = node.value[0]
            tally(problem, search.mean, self.rows_of(pending), pending.n, search.nothing, search.total)

        feature = self.splitter.choose()
        if feature < 0:
            self.n_rows_done += pending.n
            return 0
        cdef const Cut* cut = &self.splitter.cuts[feature]
        cdef const SortedColumn* column = &problem.columns[feature]
        node.tests = <Test*>self.arena.take((1 + problem.max_surrogates) * sizeof(Test))
        node.tests[0] = Test(0, max(cut.gain + cut.charge, 0.0), <int32_t>feature, 0, 1, NULL)
        node.n_tests = 1
        if column.is_categorical:
            return self.split_by_levels(pending, column)

        # The two values are seldom in cache, so the threshold is left until the next split, unless guests need it.
        cdef const Entry* entries = self.list_of(pending, feature)
        self.settle_threshold()
        self.unsettled, self.low, self.high = node.tests, entries[cut.position - 1], entries[cut.position]
        prefetch(column.values.data + (self.low & column.layout.row_mask) * column.values.stride)
        prefetch(column.values.data + (self.high & column.layout.row_mask) * column.values.stride)
        if pending.n_guests:
            self.settle_threshold()
        cdef Py_ssize_t* starts = self.splitter.levels.starts
        cdef char* apart = self.splitter.levels.apart
        starts[0], starts[1], starts[2] = 0, cut.position, count_known(column, entries, pending.n)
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
        cdef const Entry* entries = self.list_of(pending, test.feature)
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
            return self.divide(pending, starts, apart, n_groups + 2)
        starts[n_groups + 1] = pending.n
        self.divide(pending, starts, apart, n_groups + 1)
        node.fallback = apart[n_groups] if starts[n_groups] < pending.n else heavier_child(node)
        return 0

    cdef int use_surrogates(self, Pending* pending, Py_ssize_t n_groups) except -1 nogil:
        """Find the node's surrogates, and add its gaps to the groups: those that go left, then the others."""
        cdef const Problem* problem = self.problem
        cdef Node* node = pending.node
        cdef Entry* entries = self.list_of(pending, node.tests.feature)
        cdef Py_ssize_t* starts = self.splitter.levels.starts
        cdef char* apart = self.splitter.levels.apart
        cdef Py_ssize_t g, i, n_known = starts[n_groups]
        cdef double[2] weights = [0, 0]
        if problem.max_surrogates and (
            pending.guests == NULL or n_known < pending.n
            or not self.surrogates.directs_all(node.tests, pending.guests, pending.n_guests)
        ):
            self.surrogates.find(node, entries, starts, apart, n_groups, self.arena)
        for g in range(n_groups):
            if problem.count_weights == NULL:
                weights[<int>apart[g]] += starts[g + 1] - starts[g]
            else:
                for i in range(starts[g], starts[g + 1]):
                    weights[<int>apart[g]] += count_weight(problem, entries[i])
        starts[n_groups + 1] = n_known + self.surrogates.direct(
            node, entries + n_known, pending.n - n_known, weights, self.spill
        )
        pending.n_left_guests = self.surrogates.send(node, pending.guests, pending.n_guests, self.spill)
        starts[n_groups + 2] = pending.n
        apart[n_groups], apart[n_groups + 1] = False, True
        return 0

    cdef int branch_out(self, Pending* pending, int32_t n_branches) except -1 nogil:
        """A branch for each group. Until a child is opened, its weight is its share of the known rows' weight."""
        cdef Node* node = pending.node
        cdef const Entry* entries = self.list_of(pending, node.tests.feature)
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
        cdef const Entry* entries = self.list_of(pending, test.feature)
        cdef Py_ssize_t n_known = count_known(column, entries, pending.n), centre = n_known // 2
        cdef Py_ssize_t begin = run_start(column, entries, centre), end = run_end(column, entries, centre, n_known)
        cdef Py_ssize_t position = end if begin == 0 or n_known - end > begin else begin
        pending.middle = branch_of(test, value_of(column, entries[position]))
        return self.divide_at(pending, position, n_known)

    cdef int divide_at(self, const Pending* pending, Py_ssize_t position, Py_ssize_t n_known) except -1 nogil:
        cdef Py_ssize_t[3] starts = [0, position, n_known]
        cdef char[2] apart = [False, True]
        if n_known == pending.n:
            return self.divide(pending, starts, apart, 2)
        return self.divide_with_copy(pending, starts)

    cdef inline void name_sides(self, const Pending* pending, Pending* sides) noexcept nogil:
        sides[0] = sides[1] = pending[0]
        sides[0].high = sides[1].low = pending.middle

    cdef inline void keep_weights(self, const Pending* side) noexcept nogil:
        cdef const Entry* rows = self.rows_of(side)
        cdef Py_ssize_t i
        for i in range(side.n if side.has_weights else 0):
            side.weights[i] = row_weight(self.problem, rows[i])

    cdef int divide(
        self, const Pending* pending, const Py_ssize_t* starts, const char* apart, Py_ssize_t n_groups
    ) except -1 nogil:
        """Partition in place: every row is in one group of the tested column's list."""
        cdef const Problem* problem = self.problem
        cdef const Entry* entries = self.list_of(pending, pending.node.tests.feature)
        cdef uint32_t row_mask = problem.layout.row_mask
        cdef Py_ssize_t i, n = pending.n, n_left = 0
        for i in range(n_groups):
            n_left += 0 if apart[i] else starts[i + 1] - starts[i]
        cdef int small = 2 * n_left >= n
        for i in range(n_groups):
            if apart[i] == small:
                mark_all(self.marks, entries + starts[i], starts[i + 1] - starts[i], row_mask)
        split_list(self.rows_of(pending), n, self.marks, row_mask, not small, self.spill)

        cdef Pending sides[2]
        self.name_sides(pending, sides)
        sides[0].n, sides[1].n = n_left, n - n_left
        sides[1].lists += n_left
        if pending.guests != NULL:
            sides[0].n_guests, sides[1].n_guests = pending.n_left_guests, pending.n_guests - pending.n_left_guests
            sides[1].guests += pending.n_left_guests
        if pending.weights != NULL:
            sides[1].weights += n_left
            self.keep_weights(&sides[0])
            self.keep_weights(&sides[1])
        cdef bint large_is_open = self.open(&sides[not small]), small_is_open = self.open(&sides[small])
        if large_is_open or small_is_open:
            split_columns(problem, pending.lists, pending.stride, n, n_left, self.marks, not small, self.spill)
        unmark_all(self.marks, self.rows_of(&sides[small]), sides[small].n, row_mask)
        if large_is_open:
            self.push(sides[not small])
        if small_is_open:
            self.push(sides[small])
        return 0

    cdef int divide_with_copy(self, const Pending* pending, const Py_ssize_t* starts) except -1 nogil:
        """Each side gets its group of known entries, and all the missing ones."""
        cdef const Problem* problem = self.problem
        cdef Py_ssize_t feature = pending.node.tests.feature
        cdef const SortedColumn* column = &problem.columns[feature]
        cdef const Entry* entries = self.list_of(pending, feature)
        cdef const Entry* rows
        cdef uint32_t row_mask = problem.layout.row_mask
        cdef int side, turn, small = 2 * starts[1] >= starts[2]
        cdef Py_ssize_t i, n_other
        cdef double value, share
        cdef Pending sides[2]
        self.name_sides(pending, sides)
        for side in range(2):
            sides[side].n = pending.n - (starts[2 - side] - starts[1 - side])
            sides[side].has_weights = pending.has_weights or sides[side].high - sides[side].low == 1

        cdef Py_ssize_t n_entries = ((problem.n_features + 1) * sides[small].n + SLACK + 1) & ~1
        self.stack = <Pending*>self.buffer.reserve((self.n_pending + 1) * sizeof(Pending))  # for the marker
        sides[small].lists = <Entry*>allocate(n_entries * sizeof(Entry) + sides[small].n * sizeof(double))
        sides[small].weights = <double*>(sides[small].lists + n_entries)
        sides[small].stride = sides[small].n
        cdef Pending marker = sides[small]
        marker.node = NULL

        for turn in range(2):
            side = small ^ turn  # the copy first, while the node's lists are whole
            n_other = pending.n - sides[side].n
            mark_all(self.marks, entries + starts[not side], n_other, row_mask)
            filter_lists(
                problem.columns, problem.n_features, pending.lists, pending.stride, pending.n, self.marks,
                sides[side].lists, sides[side].stride, self.spill,
            )
            unmark_all(self.marks, self.spill, n_other, row_mask)
            self.keep_weights(&sides[side])
            if sides[side].high - sides[side].low == 1:
                rows, share = self.rows_of(&sides[side]), pending.node.children[sides[side].low].weight
                for i in range(sides[side].n):
                    value = value_of(column, rows[i])
                    sides[side].weights[i] *= share if value != value else 1

        # The marker goes on the stack before anything can fail, and the larger side is slipped in beneath it.
        self.push(marker)
        self.n_copies += 1
        if self.open(&sides[not small]):
            self.stack[self.n_pending - 1] = sides[not small]
            self.push(marker)
        if self.open(&sides[small]):
            self.push(sides[small])
        return 0
