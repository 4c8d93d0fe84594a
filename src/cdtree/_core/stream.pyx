"""ID4: a tree that learns one row at a time from counts alone. docs/streams.md states the rules.

Categories and classes are numbered in the order of their first appearance, and no decision looks at the room that the
arrays have. So the tree depends on the rows and their order, and not on the batches.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, isnan, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from cdtree._core.entries cimport SortedColumn
from cdtree._core.intervals cimport (
    SLOTS, Intervals, clear_intervals, count_intervals, count_value, is_crowded, total_of,
)
from cdtree._core.memory cimport address
from cdtree._core.midpoints cimport threshold_between
from cdtree._core.problem cimport TIDY_MIDPOINT
from cdtree._core.relevance cimport Cut, Relevance, best_cut, exceeds, measure
from cdtree._core.table cimport Table, cell

import numpy as np

cdef double FIRST_REVIEW = 8  # the weight that a node waits for; later, a quarter of what it has
cdef double LEAD = 4  # a challenger's, in the square root of the chi-squared statistic, whose deviation is about 1
cdef double IDLE_P_VALUE = 0.1, IDLE_WEIGHT = 100  # a last test that is this weak, on this much evidence, is removed
cdef double SLACK = 0.1, ALARM = 20  # the rise in the error rate that is ignored, and the excess errors that are not
cdef double KEPT_WEIGHT = 4  # of a node's class counts, after an alarm
cdef double FADED = 0.01  # a count below this is gone


@cython.final
cdef class Learner:
    """`shaped` gives it columns and classes."""

    def __init__(self, int n_features, int max_nodes, int max_depth, double significance, double margin, double window):
        self.n_features, self.max_nodes, self.max_depth = n_features, max_nodes, max_depth
        self.significance, self.margin, self.window = significance, margin, window

    def __reduce__(self):
        self.check_idle()
        settings = self.n_features, self.max_nodes, self.max_depth, self.significance, self.margin, self.window
        return Learner, settings, (self.n_seen, self.n_nodes, self.arrays)

    def __setstate__(self, state):
        self.n_seen, self.n_nodes, arrays = state
        self.adopt({name: np.array(array, order="C") for name, array in arrays.items()})

    @property
    def n_bytes(self):
        """Of its arrays."""
        return sum([array.nbytes for array in self.arrays.values()])

    def shaped(self, list forms, list n_levels, int n_classes):
        """A learner in the same state, with room for these categories and classes: this one, if it has the room.

        A form is 0 for categories, 1 for numbers or 2 for times. It may change only in a column of gaps.
        """
        cdef int j, n, start = FIRST_TABLE, place = 0
        _, settings, _ = self.__reduce__()
        fields = np.empty((self.n_features, 4), np.int32)
        for j in range(self.n_features):
            n = SLOTS if forms[j] else n_levels[j] if n_levels[j] <= 8 else 1 << (n_levels[j] - 1).bit_length()
            fields[j] = forms[j], start, n + 1, place
            start, place = start + n + 1, place + (forms[j] != CATEGORIES)
        if self.arrays and n_classes == self.n_classes and np.array_equal(fields, self.arrays["fields"]):
            return self

        cdef int capacity = max(self.capacity, 1)
        cdef Learner new = Learner(*settings)
        counts = np.zeros((capacity, start, n_classes))
        intervals = np.empty((capacity, place, 2, SLOTS))
        intervals[:, :, 0], intervals[:, :, 1] = NAN, INFINITY
        children = np.zeros((capacity, fields[fields[:, 0] == CATEGORIES, 2].max(initial=2)), np.int32)
        nodes, spare = np.zeros((1, sizeof(Sprout)), np.uint8), np.zeros(1, np.int32)
        if self.arrays:
            nodes, spare, old = self.arrays["nodes"].copy(), self.arrays["spare"].copy(), self.arrays["counts"]
            children[:, :self.n_branches] = self.arrays["children"]
            counts[:, :FIRST_TABLE, :self.n_classes] = old[:, :FIRST_TABLE]
            for j in range(self.n_features):
                start, n = self.fields[j].start, self.fields[j].n_rows
                counts[:, fields[j, 1] : fields[j, 1] + n, :self.n_classes] = old[:, start : start + n]
                if self.fields[j].form != CATEGORIES:
                    intervals[:, fields[j, 3]] = self.arrays["intervals"][:, self.fields[j].place]
        new.adopt(dict(fields=fields, nodes=nodes, counts=counts, intervals=intervals, children=children, spare=spare))
        new.n_seen, new.n_nodes = self.n_seen, self.n_nodes
        if not new.n_nodes:
            new.sprout(0)
        return new

    cdef int adopt(self, dict arrays) except -1:
        capacity, n_rows, n_classes = arrays["counts"].shape
        arrays["whole"] = np.zeros(capacity + self.n_features, np.int32)
        arrays["real"] = np.zeros(self.n_features + 6 * n_classes)
        self.arrays, self.capacity, self.n_classes, self.node_size = arrays, capacity, n_classes, n_rows * n_classes
        self.n_numeric, self.n_branches = arrays["intervals"].shape[1], arrays["children"].shape[1]
        self.fields = <Field*>address(arrays["fields"])
        self.nodes = <Sprout*>address(arrays["nodes"])
        self.counts = <double*>address(arrays["counts"])
        self.intervals = <Intervals*>address(arrays["intervals"])
        self.children = <int32_t*>address(arrays["children"])
        self.spare = <int32_t*>address(arrays["spare"])
        self.family = <int32_t*>address(arrays["whole"])
        self.rows = self.family + self.capacity
        self.values = <double*>address(arrays["real"])
        self.scratch = self.values + self.n_features
        return 0

    cdef int check_idle(self) except -1:
        if self.is_busy:
            raise RuntimeError("Another thread is in partial_fit. Guard the estimator with a lock, or share model_.")
        return 0

    cdef bint has_room(self) noexcept nogil:
        """For all the nodes that one row can add."""
        return self.capacity == self.max_nodes or self.n_nodes + self.n_branches < self.capacity

    cdef int make_room(self) except -1:
        cdef int capacity = min(2 * (<Py_ssize_t>self.n_nodes + self.n_branches), self.max_nodes)
        arrays = {"fields": self.arrays["fields"], "spare": np.arange(capacity, dtype=np.int32)}
        arrays["spare"][:self.capacity] = self.arrays["spare"]
        for name in ("nodes", "counts", "intervals", "children"):
            old = self.arrays[name]
            arrays[name] = np.zeros((capacity, *old.shape[1:]), old.dtype)
            arrays[name][:self.capacity] = old
        return self.adopt(arrays)

    def learn(self, Table table not None, const int32_t[::1] labels, const double[::1] weights):
        """Learn each row in turn; `weights` may be None. An interrupt leaves it between two rows."""
        cdef Py_ssize_t j, end, row = 0
        cdef bint is_weighted = weights is not None
        self.check_idle()
        self.is_busy = True
        try:
            while row < table.n_rows:
                PyErr_CheckSignals()
                if not self.has_room():
                    self.make_room()
                end = min(row + 1 + 50_000 // self.n_features, table.n_rows)
                with nogil:
                    while row < end and self.has_room():
                        for j in range(self.n_features):
                            self.values[j] = cell(&table.columns[j], row)
                        self.learn_row(labels[row], weights[row] if is_weighted else 1)
                        row += 1
        finally:
            self.is_busy = False

    cdef int32_t branch_at(self, int32_t node) noexcept nogil:
        cdef const Sprout* at = &self.nodes[node]
        cdef double value = self.values[at.feature]
        if self.fields[at.feature].form == CATEGORIES:
            return 0 if isnan(value) else <int32_t>value + 1
        return at.gap_side if isnan(value) else value > at.threshold

    cdef int32_t find(self) noexcept nogil:
        """The node that answers for the row at hand. A category without a branch counts as a gap."""
        cdef int32_t child, node = 0
        while self.nodes[node].feature != LEAF:
            child = self.children_of(node)[self.branch_at(node)] or self.children_of(node)[0]
            if not child:
                break
            node = child
        return node

    cdef void write_shares(self, int32_t node, const int32_t* positions, double* shares, int width) noexcept nogil:
        """The node's class probabilities, each at its class's position."""
        cdef const double* value = self.counts_of(node, VALUE_ROW)
        cdef double total = total_of(value, self.n_classes)
        cdef int k
        memset(shares, 0, width * sizeof(double))
        for k in range(self.n_classes):
            shares[positions[k]] = value[k] / total

    cdef void learn_row(self, int label, double weight) noexcept nogil:
        cdef const double* value = self.counts_of(self.find(), VALUE_ROW)
        cdef int32_t* child
        cdef int32_t j, answer = 0, node = 0
        for j in range(1, self.n_classes):
            if value[j] > value[answer]:
                answer = j
        for j in range(self.n_features):
            self.rows[j] = self.fields[j].start
            if not isnan(self.values[j]):
                self.rows[j] = self.rows[j] + <int32_t>self.values[j] + 1 if self.fields[j].form == CATEGORIES else -1
        self.n_seen += 1
        while True:
            if self.is_alarmed(node, answer != label):
                for j in range(self.gather(node)):
                    self.forget(self.family[j])
            self.count(node, label, weight)
            if self.nodes[node].weight >= self.nodes[node].due and self.review(node):
                return  # its new children start with this row in their counts
            if self.nodes[node].feature == LEAF:
                return
            child = self.children_of(node) + self.branch_at(node)
            if not child[0]:
                if self.n_nodes == self.max_nodes:
                    return
                child[0] = self.sprout(self.nodes[node].depth + 1)
            node = child[0]

    cdef void count(self, int32_t node, int label, double weight) noexcept nogil:
        cdef Sprout* at = &self.nodes[node]
        cdef double* counts = self.counts_of(node, 0) + label
        cdef const int32_t* rows = self.rows
        cdef Py_ssize_t j, n_classes = self.n_classes
        at.arrived += weight
        at.weight += weight
        counts[VALUE_ROW] += weight
        if at.feature != LEAF and self.fields[at.feature].form != CATEGORIES:
            counts[(SIDE_ROWS + self.branch_at(node)) * n_classes] += weight
        for j in range(self.n_features):
            if rows[j] >= 0:
                counts[rows[j] * n_classes] += weight
            else:
                count_value(
                    self.intervals_of(node, j), self.counts_of(node, self.fields[j].start + 1), n_classes,
                    self.values[j], label, weight,
                )

    cdef bint is_alarmed(self, int32_t node, bint is_wrong) noexcept nogil:
        """Page's cumulative sum of the errors beyond the node's usual rate, which starts from a cautious 1."""
        cdef Sprout* at = &self.nodes[node]
        at.excess = max(at.excess + is_wrong - ((at.n_errors + 8) / (at.n_rows + 8) + SLACK), 0.0)
        at.n_rows += 1
        at.n_errors += is_wrong
        return at.excess > ALARM and self.window < INFINITY

    cdef bint review(self, int32_t node) noexcept nogil:
        """Give the node the test that its counts call for. Returns whether that is a new one."""
        cdef Sprout* at = &self.nodes[node]
        cdef Relevance found, held, best = Relevance(0, 0, 1, 0)
        cdef double* sides = self.scratch + 4 * self.n_classes
        cdef double* table
        cdef Cut cut
        cdef int32_t j, feature = LEAF
        cdef bint is_new = False
        for j in range(self.n_features if at.depth < self.max_depth else 0):
            table = self.counts_of(node, self.fields[j].start)
            if self.fields[j].form == CATEGORIES:
                found = measure(table, self.fields[j].n_rows, self.n_classes, self.scratch)
                found.p_value *= max(found.n_branches / 4.0, 1.0)  # or one chance split would breed more
            else:
                cut = best_cut(table, count_intervals(self.intervals_of(node, j)), self.n_classes, sides, self.scratch)
                found = measure(sides, 2, self.n_classes, self.scratch)
                found.p_value *= max(cut.n_tried, 1)
            if found.p_value * self.n_features < self.significance and exceeds(found.gain, best.gain):
                best, feature = found, j

        if at.feature == LEAF:
            is_new = feature != LEAF
        else:
            j = at.feature
            if self.fields[j].form == CATEGORIES:
                table = self.counts_of(node, self.fields[j].start)
                held = measure(table, self.fields[j].n_rows, self.n_classes, self.scratch)
            else:
                held = measure(self.counts_of(node, SIDE_ROWS), 2, self.n_classes, self.scratch)
            at.gain, at.worth = held.gain, held.gain + self.worth_below(node)
            # The subtree can correct a threshold, so a new one on the same column has all of that to beat.
            is_new = (
                best.gain > (at.worth if feature == j else held.gain) + self.margin * at.worth
                and sqrt(2 * best.weight) * (sqrt(best.gain) - sqrt(held.gain)) > LEAD
            )
            if not is_new and held.p_value > IDLE_P_VALUE and held.weight >= IDLE_WEIGHT:
                if self.nodes[self.family[self.gather(node) - 1]].depth == at.depth + 1:
                    self.drop_below(node)
        is_new = is_new and self.split(node, feature, best.n_branches)
        if is_new:
            at.gain = at.worth = best.gain
        self.fade(node)
        at.due = at.weight + max(at.weight / 4, FIRST_REVIEW)
        return is_new

    cdef double worth_below(self, int32_t node) noexcept nogil:
        cdef const int32_t* children = self.children_of(node)
        cdef double total = 0, arrived = 0
        cdef int branch
        for branch in range(self.n_branches):
            if children[branch]:
                total += self.nodes[children[branch]].arrived * self.nodes[children[branch]].worth
                arrived += self.nodes[children[branch]].arrived
        return total / arrived

    cdef bint split(self, int32_t node, int32_t feature, int n_branches) noexcept nogil:
        """Unless that would take too many nodes. Each child starts with its branch's class counts."""
        cdef Sprout* at = &self.nodes[node]
        cdef double* table = self.counts_of(node, self.fields[feature].start)
        cdef int32_t child, branch, n_rows = self.fields[feature].n_rows
        cdef const Intervals* intervals
        cdef SortedColumn column
        cdef double weight
        cdef Cut cut
        if self.n_nodes - (self.gather(node) - 1) + n_branches > self.max_nodes:
            return False
        self.drop_below(node)
        at.feature = feature
        if self.fields[feature].form != CATEGORIES:
            intervals = self.intervals_of(node, feature)
            cut = best_cut(
                table, count_intervals(intervals), self.n_classes, self.counts_of(node, SIDE_ROWS), self.scratch
            )
            column.is_temporal, column.is_float32 = self.fields[feature].form == MOMENTS, False
            at.threshold = threshold_between(
                &column, TIDY_MIDPOINT, intervals.high[cut.n_left - 1], intervals.low[cut.n_left]
            )
            at.gap_side, table, n_rows = cut.gap_side, self.counts_of(node, SIDE_ROWS), 2
        for branch in range(n_rows):
            weight = total_of(table + branch * self.n_classes, self.n_classes)
            if weight > 0:
                child = self.sprout(at.depth + 1)
                self.children_of(node)[branch] = child
                self.nodes[child].arrived = weight
                memcpy(
                    self.counts_of(child, VALUE_ROW), table + branch * self.n_classes, self.n_classes * sizeof(double)
                )
        return True

    cdef void fade(self, int32_t node) noexcept nogil:
        """Restart intervals that have become too coarse, and halve the counts if the window is full."""
        cdef Sprout* at = &self.nodes[node]
        cdef double* counts
        cdef Py_ssize_t i
        for i in range(self.n_features):
            counts = self.counts_of(node, self.fields[i].start)
            if self.fields[i].form != CATEGORIES:
                if is_crowded(self.intervals_of(node, i), counts + self.n_classes, self.n_classes):
                    clear_intervals(self.intervals_of(node, i))
                    memset(counts, 0, (SLOTS + 1) * self.n_classes * sizeof(double))
        if at.weight >= self.window:
            counts = self.counts_of(node, 0)
            for i in range(self.node_size):
                counts[i] = counts[i] / 2 if counts[i] >= 2 * FADED or i < self.n_classes else 0
            at.weight, at.n_rows, at.n_errors = at.weight / 2, at.n_rows / 2, at.n_errors / 2

    cdef void forget(self, int32_t node) noexcept nogil:
        """The node keeps its test and its answer, but a few rows can now overturn them."""
        cdef double* value = self.counts_of(node, VALUE_ROW)
        cdef double share = min(KEPT_WEIGHT / total_of(value, self.n_classes), 1.0)
        cdef int k
        for k in range(self.n_classes):
            value[k] *= share
        self.clear_tables(node)

    cdef int gather(self, int32_t node) noexcept nogil:
        """List the node and those below it in `family`, level by level, and return how many they are."""
        cdef int branch, i = 0, n = 1
        cdef const int32_t* children
        self.family[0] = node
        while i < n:
            children = self.children_of(self.family[i])
            for branch in range(self.n_branches if self.nodes[self.family[i]].feature != LEAF else 0):
                if children[branch]:
                    self.family[n] = children[branch]
                    n += 1
            i += 1
        return n

    cdef void drop_below(self, int32_t node) noexcept nogil:
        cdef int i
        for i in range(1, self.gather(node)):
            self.n_nodes -= 1
            self.spare[self.n_nodes] = self.family[i]
        self.nodes[node].feature, self.nodes[node].worth = LEAF, 0
        memset(self.children_of(node), 0, self.n_branches * sizeof(int32_t))

    cdef int32_t sprout(self, int depth) noexcept nogil:
        cdef int32_t node = self.spare[self.n_nodes]
        self.n_nodes += 1
        memset(&self.nodes[node], 0, sizeof(Sprout))
        self.nodes[node].feature, self.nodes[node].depth = LEAF, depth
        memset(self.children_of(node), 0, self.n_branches * sizeof(int32_t))
        memset(self.counts_of(node, VALUE_ROW), 0, self.n_classes * sizeof(double))
        self.clear_tables(node)
        return node

    cdef void clear_tables(self, int32_t node) noexcept nogil:
        cdef Sprout* at = &self.nodes[node]
        cdef int i
        at.weight = at.worth = at.n_rows = at.n_errors = at.excess = 0
        at.due = FIRST_REVIEW
        memset(self.counts_of(node, SIDE_ROWS), 0, (self.node_size - self.n_classes) * sizeof(double))
        for i in range(self.n_numeric):
            clear_intervals(self.intervals + <Py_ssize_t>node * self.n_numeric + i)
