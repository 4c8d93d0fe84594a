"""ID4: a tree that learns one row at a time from counts alone. docs/streams.md states the rules.

Categories and classes are numbered in the order of their first appearance, and no decision looks at the room that the
arrays have. So the tree depends on the rows and their order, and not on the batches.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, NAN, fabs, isnan, log, sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from cdtree._core.entries cimport SortedColumn
from cdtree._core.intervals cimport (
    SLOTS, Intervals, clear_intervals, count_intervals, count_stray, is_crowded, slot_of, total_of,
)
from cdtree._core.memory cimport address
from cdtree._core.midpoints cimport threshold_between
from cdtree._core.problem cimport TIDY_MIDPOINT
from cdtree._core.relevance cimport FEW_BRANCHES, Cut, Relevance, best_cut, exceeds, measure, p_value
from cdtree._core.table cimport Table, cell

import numpy as np

cdef double FIRST_REVIEW = 8  # the weight that a node waits for; later, a quarter of what it has
# A challenger's lead, in the square root of the chi-squared statistic, whose deviation is about 1. After an alarm a few
# rows stand against a whole subtree, which may need only new answers.
cdef double LEAD = 1.5, LEAD_AFTER_ALARM = 4
# From these weights on, a node that has a test counts only one row in eight, which is enough to notice a better one.
cdef double SAMPLES_NUMBERS = 256, SAMPLES_CATEGORIES = 4096
# A poor leaf errs more than the tree does, so it probably has something to learn.
cdef double POOR_LEVEL = 5  # times the significance, for its thresholds
cdef double TRIAL_WEIGHT = 200  # that it waits before it tries a column without evidence, and gives to each
cdef double TRIAL_GAIN = 8  # in nats, that the tests below a trial must make on its rows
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
        new.adopt(dict(
            fields=fields, nodes=nodes, counts=counts, intervals=intervals, children=children, spare=spare,
            columns=np.argsort(fields[:, 0] == CATEGORIES, kind="stable").astype(np.int32),
            by_node=np.zeros((capacity, 2), np.int32), by_column=np.zeros((self.n_features, 2), np.int32),
            real=np.zeros(self.n_features + 6 * n_classes),
        ))
        new.n_seen, new.n_nodes = self.n_seen, self.n_nodes
        if not new.n_nodes:
            new.sprout(0)
        return new

    cdef int adopt(self, dict arrays) except -1:
        """It must run no Python code: Ctrl-C there would leave pointers to arrays that have moved."""
        capacity, n_rows, n_classes = arrays["counts"].shape
        self.arrays, self.capacity, self.n_classes, self.node_size = arrays, capacity, n_classes, n_rows * n_classes
        self.n_numeric, self.n_branches = arrays["intervals"].shape[1], arrays["children"].shape[1]
        self.fields = <Field*>address(arrays["fields"])
        self.nodes = <Sprout*>address(arrays["nodes"])
        self.counts = <double*>address(arrays["counts"])
        self.intervals = <Intervals*>address(arrays["intervals"])
        self.children = <int32_t*>address(arrays["children"])
        self.spare = <int32_t*>address(arrays["spare"])
        self.family = <int32_t*>address(arrays["by_node"])
        self.path = self.family + self.capacity
        self.cells = <int32_t*>address(arrays["by_column"])
        self.strays = self.cells + self.n_features
        self.columns = <int32_t*>address(arrays["columns"])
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
        """In place, because a copy would touch each page again, and that costs as much as the counting."""
        cdef int capacity = min((<Py_ssize_t>self.n_nodes + self.n_branches) * 5 // 4 + 1, self.max_nodes)
        try:
            for name in ("spare", "nodes", "intervals", "children", "by_node", "counts"):  # the last sets the capacity
                self.arrays[name].resize((capacity, *self.arrays[name].shape[1:]), refcheck=False)
                if name == "spare":
                    self.arrays[name][self.capacity:] = np.arange(self.capacity, capacity)
        finally:
            self.adopt(self.arrays)
        return 0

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
            child = self.path[self.nodes[node].depth] = self.children_of(node)[self.branch_at(node)]
            child = child or self.children_of(node)[0]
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
        cdef Sprout* at
        cdef double code
        cdef bint counts_all
        cdef int32_t i, j, parent, answer = 0, node = 0
        # Multiples of the golden ratio fall evenly on the rows of any cycle in the stream.
        cdef bint is_sampled = <uint32_t>(<uint32_t>self.n_seen * 0x9E3779B9U) < 1U << 29
        for j in range(1, self.n_classes):
            if value[j] > value[answer]:
                answer = j
        for i in range(self.n_numeric, self.n_features):
            j = self.columns[i]
            code = self.values[j]
            self.cells[i] = self.fields[j].start + (0 if isnan(code) else <int32_t>code + 1)
        self.n_seen += 1
        while True:
            at = &self.nodes[node]
            if self.is_alarmed(node, answer != label):
                for j in range(self.gather(node)):
                    self.forget(self.family[j])
            counts_all = is_sampled or at.feature == LEAF
            if counts_all or at.weight < SAMPLES_CATEGORIES:
                self.count_categories(node, label, weight)
            if self.n_numeric and (counts_all or at.weight < SAMPLES_NUMBERS):
                self.count_numbers(node, label, weight)
            at.arrived += weight
            at.weight += weight
            self.counts_of(node, VALUE_ROW)[label] += weight
            if at.feature != LEAF and self.fields[at.feature].form != CATEGORIES:
                self.counts_of(node, SIDE_ROWS + self.branch_at(node))[label] += weight
            if at.weight >= at.due and self.review(node):
                return  # its new children start with this row in their counts
            if at.feature == LEAF:
                return
            parent, node = node, self.path[at.depth]
            if not node:
                if self.n_nodes == self.max_nodes:
                    return
                node = self.sprout(at.depth + 1)
                self.children_of(parent)[self.branch_at(parent)] = node

    cdef void count_categories(self, int32_t node, int label, double weight) noexcept nogil:
        cdef double* counts = self.counts_of(node, 0) + label
        cdef Py_ssize_t i, n_classes = self.n_classes
        for i in range(self.n_numeric, self.n_features):
            counts[self.cells[i] * n_classes] += weight

    cdef void count_numbers(self, int32_t node, int label, double weight) noexcept nogil:
        cdef Intervals* intervals = self.intervals + <Py_ssize_t>node * self.n_numeric
        cdef double* counts = self.counts_of(node, 0) + label
        cdef Py_ssize_t i, j, slot, n_strays = 0, n_classes = self.n_classes
        cdef bint is_inside
        # Values outside the intervals wait for a loop of their own, so that this one has no branch to mispredict.
        for i in range(self.n_numeric):
            j = self.columns[i]
            slot = slot_of(&intervals[i], self.values[j])
            is_inside = intervals[i].low[slot] <= self.values[j]
            counts[(self.fields[j].start + 1 + slot) * n_classes] += weight * is_inside
            self.strays[n_strays] = j
            n_strays += 1 - is_inside
        for i in range(n_strays):
            j = self.strays[i]
            counts = self.table_of(node, j)
            if isnan(self.values[j]):
                counts[label] += weight
            else:
                count_stray(self.intervals_of(node, j), counts + n_classes, n_classes, self.values[j], label, weight)

    cdef bint is_alarmed(self, int32_t node, bint is_wrong) noexcept nogil:
        """Page's cumulative sum of the errors beyond the node's usual rate, which starts from a cautious 1."""
        cdef Sprout* at = &self.nodes[node]
        cdef double excess = at.excess + is_wrong - ((at.n_errors + 8) / (at.n_rows + 8) + SLACK)
        at.excess = (excess + fabs(excess)) / 2  # at least 0; `max` becomes a branch, and a hard one to predict
        at.n_rows += 1
        at.n_errors += is_wrong
        return at.excess > ALARM and self.window < INFINITY

    cdef bint review(self, int32_t node) noexcept nogil:
        """Give the node the test that its counts call for. Returns whether that is a new one."""
        cdef Sprout* at = &self.nodes[node]
        cdef Relevance found, best = Relevance(0, 0, 0, 0, 0, 0, 1)
        cdef double usual = self.nodes[0].n_errors / self.nodes[0].n_rows * at.n_rows
        cdef bint is_new, is_poor = at.n_errors > usual + 2 * sqrt(usual)
        cdef double level
        cdef int32_t j, feature = LEAF
        if at.depth < self.max_depth:
            for j in range(self.n_features):
                level = self.significance / self.n_features
                if is_poor and at.feature == LEAF and self.fields[j].form != CATEGORIES:
                    level *= POOR_LEVEL
                found = self.weigh(node, j, level < 0.1)
                if exceeds(found.merit, best.merit) and p_value(found) * found.n_chances < level:
                    best, feature = found, j
        is_new = feature != LEAF if at.feature == LEAF else self.is_overtaken(node, feature, best)
        is_new, at.is_trial = is_new and self.split(node, feature, best), False
        if at.feature == LEAF and is_poor and at.weight >= TRIAL_WEIGHT and at.depth < self.max_depth:
            is_new = self.start_trial(node)
        self.fade(node)
        at.due = at.weight + (TRIAL_WEIGHT if at.is_trial else max(at.weight / 4, FIRST_REVIEW))
        return is_new

    cdef Relevance weigh(self, int32_t node, int32_t feature, bint skips_weak) noexcept nogil:
        """The best test on a column."""
        cdef const double* table = self.table_of(node, feature)
        cdef double* sides = self.scratch + 4 * self.n_classes
        if self.fields[feature].form == CATEGORIES:
            return measure(table, self.fields[feature].n_rows, self.n_classes, self.scratch, skips_weak)
        cdef int n_intervals = count_intervals(self.intervals_of(node, feature))
        cdef Cut cut = best_cut(table, n_intervals, self.n_classes, sides, self.scratch)
        cdef Relevance found = measure(sides, 2, self.n_classes, self.scratch, skips_weak)
        found.n_chances = max(cut.n_tried, 1)
        return found

    cdef bint is_overtaken(self, int32_t node, int32_t feature, Relevance best) noexcept nogil:
        """Whether `best` should replace the node's test. If not, a test that does nothing is removed."""
        cdef Sprout* at = &self.nodes[node]
        cdef Relevance held
        if self.fields[at.feature].form == CATEGORIES:
            held = self.weigh(node, at.feature, False)
        else:
            held = measure(self.counts_of(node, SIDE_ROWS), 2, self.n_classes, self.scratch, False)
        at.gain, at.worth = held.gain, held.merit + self.worth_below(node)
        # The subtree can correct a threshold, so a new one on the same column has all of that to beat.
        if best.merit > (at.worth if feature == at.feature else held.merit) + self.margin * at.worth:
            # The best of n chances leads by about sqrt(2 log n) through luck alone.
            if sqrt(2 * best.weight) * (sqrt(best.merit) - sqrt(held.merit)) > at.lead + sqrt(2 * log(best.n_chances)):
                return True
        if at.is_trial:
            if at.worth * TRIAL_WEIGHT < TRIAL_GAIN:
                self.drop_below(node)
        elif p_value(held) > IDLE_P_VALUE and held.weight >= IDLE_WEIGHT:
            if self.nodes[self.family[self.gather(node) - 1]].depth == at.depth + 1:
                self.drop_below(node)
        return False

    cdef bint start_trial(self, int32_t node) noexcept nogil:
        """Split on the next column of few categories: it may matter only together with another, as children can see."""
        cdef Sprout* at = &self.nodes[node]
        cdef Relevance found
        cdef int32_t feature
        for feature in range(at.next_trial, self.n_features):
            at.next_trial = feature + 1
            if self.fields[feature].form == CATEGORIES:
                found = self.weigh(node, feature, False)
                if 1 < found.n_branches <= FEW_BRANCHES and self.split(node, feature, found):
                    at.is_trial = True
                    return True
        return False

    cdef double worth_below(self, int32_t node) noexcept nogil:
        cdef const int32_t* children = self.children_of(node)
        cdef double total = 0, arrived = 0
        cdef int branch
        for branch in range(self.n_branches):
            if children[branch]:
                total += self.nodes[children[branch]].arrived * self.nodes[children[branch]].worth
                arrived += self.nodes[children[branch]].arrived
        return total / arrived

    cdef bint split(self, int32_t node, int32_t feature, Relevance found) noexcept nogil:
        """Unless that would take too many nodes. Each child starts with its branch's class counts."""
        cdef Sprout* at = &self.nodes[node]
        cdef double* table = self.table_of(node, feature)
        cdef int32_t child, branch, n_rows = self.fields[feature].n_rows
        cdef const Intervals* intervals
        cdef SortedColumn column
        cdef double weight
        cdef Cut cut
        if self.n_nodes - (self.gather(node) - 1) + found.n_branches > self.max_nodes:
            return False
        self.drop_below(node)
        at.feature, at.gain, at.worth, at.lead = feature, found.gain, found.merit, LEAD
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
            counts = self.table_of(node, i)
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
        self.nodes[node].lead = LEAD_AFTER_ALARM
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
        at.due, at.next_trial, at.is_trial = FIRST_REVIEW, 0, False
        memset(self.counts_of(node, SIDE_ROWS), 0, (self.node_size - self.n_classes) * sizeof(double))
        for i in range(self.n_numeric):
            clear_intervals(self.intervals + <Py_ssize_t>node * self.n_numeric + i)
