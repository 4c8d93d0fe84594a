"""Grows a tree on sorted columns.

A node's rows are the same range of every column's list. To split a node:

1. The splitter chooses a test.
2. The rows of the smaller side are marked in a bitmap.
3. The list in row order is partitioned, and each child's value and impurity are summed from it.
4. Unless both children are leaves, every column's list is partitioned too.

Nodes wait on an explicit stack. The smaller child goes first, which keeps the stack shallow at any depth.
Subtrees share no memory that changes, so workers on different threads can grow them in any order.
"""

cimport cython
from libc.math cimport log
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memset

from cdtree._core.entries cimport Entry, SortedColumn, count_known, value_of
from cdtree._core.flatten cimport flatten
from cdtree._core.hints cimport prefetch
from cdtree._core.impurity cimport class_impurity, clear, row_weight, tally, weight_of
from cdtree._core.memory cimport Arena, address
from cdtree._core.midpoints cimport threshold_between
from cdtree._core.nodes cimport NO_BRANCH, Node, Test, branches_of, heavier_child
from cdtree._core.partition cimport mark, split_columns, split_list
from cdtree._core.problem cimport Cut, Problem, Search
from cdtree._core.sort cimport SortedColumns
from cdtree._core.splitter cimport Flag, Splitter

import numpy as np

cdef enum:
    STACK_SIZE = 64


cdef struct Pending:
    # A node that may still be split. Column j's entries are lists[j * stride :][:n].
    Node* node
    Entry* lists
    Py_ssize_t stride
    Py_ssize_t n
    Py_ssize_t depth


@cython.final
cdef class Signal:
    """Shared by the workers of one fit, so that Ctrl-C can stop them all."""

    cdef Flag cancelled

    def cancel(self):
        self.cancelled = True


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
    cdef Node root
    cdef list workers
    cdef object arrays  # keeps alive what `problem` points to

    def __init__(self, SortedColumns columns, target, weights, int n_classes, settings, Signal signal):
        cdef Problem* problem = &self.problem
        cdef double[::1] xlogx = None
        cdef Py_ssize_t k
        self.columns, self.signal, self.workers = columns, signal, []
        problem.columns, problem.n_features, problem.layout = columns.columns, columns.n_features, columns.layout
        problem.n_classes = n_classes
        problem.n_stats = n_classes or 3
        problem.labels = <const int32_t*>address(target)
        problem.targets = <const double*>address(target)
        problem.weights = <const double*>address(weights)
        problem.entropy = settings.entropy
        problem.min_leaf = settings.min_leaf
        problem.min_leaf_weight = settings.min_leaf_weight
        problem.min_split = max(settings.min_split, 2 * problem.min_leaf)
        problem.max_depth = settings.max_depth
        problem.min_gain = settings.min_gain
        if problem.entropy and weights is None:
            xlogx = np.zeros(columns.n_rows + 1)
            problem.xlogx = &xlogx[0]
            with nogil:
                for k in range(2, columns.n_rows + 1):
                    xlogx[k] = k * log(k)
        self.arrays = target, weights, xlogx

    def new_worker(self):
        worker = Worker(self)
        self.workers.append(worker)
        return worker

    @property
    def n_rows_done(self):
        """Rows that have reached their leaf."""
        return sum([(<Worker>worker).n_rows_done for worker in self.workers])

    def finish(self, fills):
        """The tree's arrays, once every job is done."""
        n_nodes = 1 + sum([(<Worker>worker).n_nodes for worker in self.workers])
        self.columns = None
        return flatten(&self.root, n_nodes, self.problem.n_classes, <const double*>address(fills))


@cython.final
cdef class Worker:
    """One thread's scratch space, and the nodes that it has made."""

    cdef Splitter splitter
    cdef Problem* problem
    cdef Pending whole  # the root
    cdef Arena arena
    cdef Entry* spill
    cdef uint32_t* marks  # a bit per row; all clear between splits
    cdef Pending stack[STACK_SIZE]
    cdef int n_pending
    cdef Py_ssize_t n_nodes, n_rows_done

    def __init__(self, Builder builder):
        cdef SortedColumns columns = builder.columns
        cdef Py_ssize_t marks_size = (columns.table.n_rows // 32 + 1) * sizeof(uint32_t)
        self.splitter = Splitter()
        self.splitter.search.problem = builder.problem
        self.splitter.cancelled = &builder.signal.cancelled
        self.splitter.reserve(columns.n_rows)
        self.problem = &self.splitter.search.problem
        self.whole = Pending(&builder.root, columns.lists, columns.n_rows, columns.n_rows, 0)
        self.arena = Arena()
        self.spill = <Entry*>self.arena.take(columns.n_rows * sizeof(Entry))
        self.marks = <uint32_t*>memset(self.arena.take(marks_size), 0, marks_size)

    def grow(self, Job job, Py_ssize_t share_from):
        """Grow a job's subtree (None for the root's). Return, as new jobs, its nodes of `share_from` rows or more."""
        cdef Pending pending
        with nogil:
            if job is not None:
                self.push(job.pending)
            elif self.summarise(&self.whole):
                self.push(self.whole)
            while self.n_pending and not self.splitter.cancelled[0]:
                self.n_pending -= 1
                pending = self.stack[self.n_pending]
                self.split(&pending)
                if self.n_pending and self.stack[0].n >= share_from:
                    break
        jobs = [Job() for _ in range(self.n_pending)]
        for job in reversed(jobs):
            self.n_pending -= 1
            job.pending = self.stack[self.n_pending]
        return jobs

    cdef inline void push(self, Pending pending) noexcept nogil:
        self.stack[self.n_pending] = pending
        self.n_pending += 1

    cdef inline Entry* rows_of(self, const Pending* pending) noexcept nogil:
        return pending.lists + self.problem.n_features * pending.stride

    cdef int summarise(self, const Pending* pending) except -1 nogil:
        """Make the node a leaf with its rows' value, weight and impurity. Return whether it may be split."""
        cdef const Problem* problem = self.problem
        cdef Node* node = pending.node
        cdef bint is_mixed
        cdef int k, n_present = 0
        node[0] = Node(0, 0, NULL, NULL, NULL, <int32_t>pending.n, 0, 0, NO_BRANCH)
        node.value = <double*>self.arena.take(max(problem.n_classes, 1) * sizeof(double))
        if problem.n_classes:
            clear(problem, node.value)
            tally(problem, 0, self.rows_of(pending), pending.n, node.value, node.value)
            node.weight = weight_of(problem, node.value)
            for k in range(problem.n_classes):
                n_present += node.value[k] > 0
            is_mixed = n_present > 1
            if is_mixed:
                node.impurity = class_impurity(problem, node.value, node.weight)
        else:
            is_mixed = summarise_targets(problem, self.rows_of(pending), pending.n, node)
        if is_mixed and pending.n >= problem.min_split and pending.depth < problem.max_depth:
            return True
        self.n_rows_done += pending.n
        return False

    cdef int split(self, const Pending* pending) except -1 nogil:
        cdef const Problem* problem = self.problem
        cdef Search* search = &self.splitter.search
        cdef Node* node = pending.node
        cdef Py_ssize_t k, feature
        search.lists, search.stride, search.n = pending.lists, pending.stride, pending.n
        search.impurity = node.impurity
        if problem.n_classes:
            for k in range(problem.n_classes):
                search.total[k] = node.value[k]
        else:
            search.mean = node.value[0]
            clear(problem, search.total)
            tally(problem, search.mean, self.rows_of(pending), pending.n, search.total, search.total)

        feature = self.splitter.choose()
        if feature < 0 or self.splitter.cuts[feature].gain + search.tolerance < problem.min_gain:
            self.n_rows_done += pending.n
            return 0
        node.tests = <Test*>self.arena.take(sizeof(Test))
        node.tests[0] = Test(0, max(self.splitter.cuts[feature].gain, 0.0), <int32_t>feature, 0, 1, NULL)
        node.children = <Node*>self.arena.take(2 * sizeof(Node))
        node.n_tests, node.n_children = 1, 2
        self.n_nodes += 2
        if problem.columns[feature].is_categorical:
            self.split_by_subset(pending)
        else:
            self.split_by_threshold(pending)
        if node.fallback == NO_BRANCH:
            node.fallback = heavier_child(node)
        if node.tests.n_levels:
            node.tests.otherwise = node.fallback
        return 0

    cdef int split_by_threshold(self, const Pending* pending) except -1 nogil:
        cdef Test* test = pending.node.tests
        cdef const Cut* cut = &self.splitter.cuts[test.feature]
        cdef const SortedColumn* column = &self.problem.columns[test.feature]
        cdef const Entry* entries = pending.lists + test.feature * pending.stride
        cdef Py_ssize_t n = pending.n, n_known = count_known(column, entries, n), at = cut.position
        cdef Py_ssize_t n_left = at + (n - n_known if cut.missing_left else 0)
        cdef bint mark_left = 2 * n_left < n
        cdef Entry low = entries[at - 1], high = entries[at]
        prefetch(column.values.data + (low & column.layout.row_mask) * column.values.stride)
        prefetch(column.values.data + (high & column.layout.row_mask) * column.values.stride)
        if n_known < n:
            pending.node.fallback = not cut.missing_left

        if mark_left:
            self.mark_all(entries, 0, at)
        else:
            self.mark_all(entries, at, n_known)
        if mark_left == cut.missing_left:
            self.mark_all(entries, n_known, n)
        self.divide(pending, n_left, mark_left)
        test.threshold = threshold_between(column, value_of(column, low), value_of(column, high))
        return 0

    cdef int split_by_subset(self, const Pending* pending) except -1 nogil:
        cdef Test* test = pending.node.tests
        cdef const SortedColumn* column = &self.problem.columns[test.feature]
        cdef const Entry* entries = pending.lists + test.feature * pending.stride
        cdef const Py_ssize_t* starts = self.splitter.levels.starts
        cdef const char* apart = self.splitter.levels.apart
        cdef Py_ssize_t i, n_left = 0, n_groups = self.splitter.levels.n
        test.n_levels = <int32_t>n_groups
        if count_known(column, entries, pending.n) < pending.n:
            test.n_levels -= 1
            pending.node.fallback = apart[n_groups - 1]
        test.levels = <int32_t*>self.arena.take(2 * test.n_levels * sizeof(int32_t))
        for i in range(test.n_levels):
            test.levels[i] = <int32_t>value_of(column, entries[starts[i]])
            branches_of(test)[i] = apart[i]

        for i in range(n_groups):
            n_left += 0 if apart[i] else starts[i + 1] - starts[i]
        cdef bint mark_left = 2 * n_left < pending.n
        for i in range(n_groups):
            if apart[i] != mark_left:
                self.mark_all(entries, starts[i], starts[i + 1])
        return self.divide(pending, n_left, mark_left)

    cdef inline void mark_all(self, const Entry* entries, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
        cdef uint32_t row_mask = self.problem.layout.row_mask
        cdef uint32_t* marks = self.marks
        cdef Py_ssize_t i
        for i in range(begin, end):
            mark(marks, entries[i] & row_mask)

    cdef int divide(self, const Pending* pending, Py_ssize_t n_left, bint marked_left) except -1 nogil:
        cdef const Problem* problem = self.problem
        cdef uint32_t row_mask = problem.layout.row_mask
        cdef Py_ssize_t i, n = pending.n
        cdef Pending sides[2]
        cdef bint is_open[2]
        sides[0] = Pending(pending.node.children, pending.lists, pending.stride, n_left, pending.depth + 1)
        sides[1] = Pending(
            pending.node.children + 1, pending.lists + n_left, pending.stride, n - n_left, pending.depth + 1
        )
        split_list(self.rows_of(pending), n, self.marks, row_mask, marked_left, self.spill)
        for i in range(2):
            is_open[i] = self.summarise(&sides[i])
        if is_open[0] or is_open[1]:
            split_columns(
                problem.columns, problem.n_features, pending.lists, pending.stride, n, n_left,
                self.marks, marked_left, self.spill,
            )

        cdef const Entry* marked = self.rows_of(&sides[not marked_left])
        for i in range(sides[not marked_left].n):
            self.marks[(marked[i] & row_mask) >> 5] = 0
        cdef int larger = 2 * n_left < n
        if is_open[larger]:
            self.push(sides[larger])
        if is_open[not larger]:
            self.push(sides[not larger])
        return 0


cdef bint summarise_targets(const Problem* problem, const Entry* rows, Py_ssize_t n, Node* node) noexcept nogil:
    """Set the mean, weight and squared error, and return whether the targets differ.

    Sums are taken about the first target, then about the mean, so a large common offset costs no precision
    and equal targets give exactly their value.
    """
    cdef uint32_t row_mask = problem.layout.row_mask
    cdef double first = problem.targets[rows[0] & row_mask]
    cdef double weight, offset, mean, total_weight = 0, total = 0, squares = 0
    cdef bint is_mixed = False
    cdef Py_ssize_t i
    for i in range(n):
        weight = row_weight(problem, rows[i])
        offset = problem.targets[rows[i] & row_mask] - first
        is_mixed |= offset != 0
        total_weight += weight
        total += weight * offset
    mean = first + total / total_weight
    for i in range(n if is_mixed else 0):
        offset = problem.targets[rows[i] & row_mask] - mean
        squares += row_weight(problem, rows[i]) * offset * offset
    node.value[0], node.weight, node.impurity = mean, total_weight, squares
    return is_mixed
