"""ID4: a tree that learns one row at a time from counts alone. docs/guide/streams.md states the rules.

Categories and classes are numbered in the order of their first appearance, and no decision looks at the room that the
arrays have. So the tree depends on the rows and their order, and not on the batches.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from cdtree._core.base.hints cimport isnan
from cdtree._core.base.memory cimport Buffer
from cdtree._core.base.settings cimport TIDY_MIDPOINT
from cdtree._core.base.table cimport Table, cell
from cdtree._core.id4.intervals cimport (
    SLOTS, Intervals, clear_intervals, count_intervals, count_stray, is_crowded, slot_of, total_of,
)
from cdtree._core.id4.nodes cimport (
    CATEGORIES, DENSE_LEVELS, LEAF, MOMENTS, SIDE_ROWS, VALUE_ROW, Field, Nodes, Progress, StreamNode,
)
from cdtree._core.id4.relevance cimport FEW_BRANCHES, IntervalCut, Relevance, best_cut, exceeds, measure, p_value
from cdtree._core.id4.sparse_counts cimport Count, SparseCounts
from cdtree._core.search.midpoints cimport FLOAT64, MICROSECONDS, threshold_between

cdef double LEAST_WAIT = 8  # the weight between a node's reviews; later, a quarter of what it has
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


cdef inline double worth_below(const StreamNode* node) noexcept nogil:
    cdef double total = 0, arrived = 0
    cdef int branch
    for branch in range(node.n_branches):
        if node.children[branch] != NULL:
            total += node.children[branch].at.arrived * node.children[branch].at.worth
            arrived += node.children[branch].at.arrived
    return total / arrived


@cython.final
cdef class Learner:
    """Takes any codes of categories and classes, and makes room for them. One thread may use it at a time."""

    def __cinit__(
        self, int n_features, int max_nodes, Py_ssize_t max_bytes, int max_depth, double significance, double margin,
        double window,
    ):
        self.nodes, self.max_depth = Nodes(n_features, max_nodes, max_bytes), max_depth
        self.significance, self.margin, self.window = significance, margin, window
        self.row_buffer, self.scratch_buffer, self.level_buffer = Buffer(), Buffer(), Buffer()
        self.values = <double*>self.row_buffer.reserve(n_features * (sizeof(double) + 2 * sizeof(int32_t)))
        self.rows = <int32_t*>(self.values + n_features)
        self.listed = self.rows + n_features
        self.reserve_scratch(1, 0)

    def to_state(self):
        """Plain data, which shares no memory with the learner."""
        settings = dict(
            n_features=self.nodes.n_features, max_nodes=self.nodes.max_nodes, max_bytes=self.nodes.max_bytes,
            max_depth=self.max_depth, significance=self.significance, margin=self.margin, window=self.window,
        )
        return self.nodes.to_state() | {"settings": settings, "n_seen": self.n_seen}

    @staticmethod
    def from_state(state):
        cdef Learner learner = Learner(**state["settings"])
        learner.nodes.restore(state)
        learner.reserve_scratch(learner.nodes.n_classes, max(state["n_levels"]))
        learner.n_seen = state["n_seen"]
        return learner

    def learn(self, Table table not None, const int32_t[::1] labels, const double[::1] weights):
        """Learn each row in turn; `weights` may be None. An interrupt leaves it between two rows."""
        cdef Py_ssize_t j, end, row = 0
        cdef bint is_weighted = weights is not None
        while row < table.n_rows:
            PyErr_CheckSignals()
            end = min(row + 1 + 50_000 // (table.n_features + self.nodes.n_classes), table.n_rows)
            with nogil:
                while row < end:
                    for j in range(table.n_features):
                        self.values[j] = cell(&table.columns[j], row)
                    self.learn_row(labels[row], weights[row] if is_weighted else 1)
                    row += 1

    cdef int make_room(self, int label) except -1 nogil:
        """For the class and the values of the row at hand."""
        cdef Field* fields = self.nodes.fields
        cdef int j, n_levels = 0, n_classes = self.nodes.n_classes
        cdef bint is_wider = label >= n_classes
        cdef double value
        if is_wider:
            n_classes = label + 1 if label < 16 else label * 5 // 4
        for j in range(self.nodes.n_features):
            value, self.listed[j] = self.values[j], fields[j].n_rows
            if fields[j].form != CATEGORIES and not isnan(value):
                self.listed[j] = 1 + SLOTS
            elif value >= fields[j].n_levels:
                n_levels = max(n_levels, <int>value + 1)
                self.listed[j] = 1 + (2 if value < 2 else 4 if value < 4 else 8 if value < 8 else <int>DENSE_LEVELS)
            is_wider |= self.listed[j] > fields[j].n_rows
        self.reserve_scratch(n_classes, n_levels)
        if is_wider:
            self.nodes.widen(self.listed, n_classes)
        for j in range(self.nodes.n_features):
            if fields[j].form == CATEGORIES and self.values[j] >= fields[j].n_levels:
                fields[j].n_levels = <int32_t>self.values[j] + 1
        return 0

    cdef int reserve_scratch(self, int n_classes, Py_ssize_t n_levels) except -1 nogil:
        self.scratch = <double*>self.scratch_buffer.reserve(6 * n_classes * sizeof(double))
        if n_levels > self.n_level_weights:
            self.level_weights = <double*>self.level_buffer.reserve(2 * n_levels * sizeof(double))
            self.n_level_weights = 2 * n_levels
            memset(self.level_weights, 0, self.n_level_weights * sizeof(double))
        return 0

    cdef inline int32_t branch_at(self, const StreamNode* node) noexcept nogil:
        cdef double value = self.values[node.at.feature]
        if self.nodes.fields[node.at.feature].form == CATEGORIES:
            return 0 if isnan(value) else <int32_t>value + 1
        return node.at.missing_side if isnan(value) else value > node.at.threshold

    cdef inline StreamNode* child_at(self, const StreamNode* node) noexcept nogil:
        cdef int32_t branch = self.branch_at(node)
        return node.children[branch] if branch < node.n_branches else NULL

    cdef StreamNode* find(self) noexcept nogil:
        """The node that answers for the row at hand. A category without a branch counts as missing."""
        cdef StreamNode* node = self.nodes.root
        cdef StreamNode* child
        while node.at.feature != LEAF:
            child = node.next = self.child_at(node)
            if child == NULL:
                child = node.children[0]
            if child == NULL:
                break
            node = child
        return node

    cdef void write_shares(self, const StreamNode* node, const int32_t[::1] positions, double* shares, int n) noexcept:
        """The node's probabilities of `n` classes. `positions` has the place of each of the learner's among them."""
        cdef const double* value = self.nodes.counts_of(node, VALUE_ROW)
        cdef double total = total_of(value, self.nodes.n_classes)
        cdef Py_ssize_t k
        memset(shares, 0, n * sizeof(double))
        for k in range(min(self.nodes.n_classes, positions.shape[0])):
            shares[positions[k]] = value[k] / total

    cdef int learn_row(self, int label, double weight) except -1 nogil:
        cdef StreamNode* node
        cdef double due
        if not self.place_row() or label >= self.nodes.n_classes:
            self.make_room(label)
            self.place_row()
        self.count_along_path(label, weight)

        # A node that loses its counts keeps its test, and is not judged again on a few rows.
        node = self.nodes.costliest() if self.nodes.n_sparse_bytes else NULL
        while node != NULL:
            due = node.at.weight / 2
            self.nodes.clear_tables(node)
            node.at.due, node.at.lead = max(node.at.due, due), LEAD_AFTER_ALARM
            node = self.nodes.costliest()
        return 0

    cdef inline bint place_row(self) noexcept nogil:
        """Fill `rows` for the row at hand, and return whether the tables have room for its values."""
        cdef const Field* fields = self.nodes.fields
        cdef const int32_t* columns = self.nodes.columns
        cdef int32_t i, code, n_features = self.nodes.n_features
        cdef bint is_known = True, is_dense = True
        cdef double value
        for i in range(self.nodes.n_numeric, n_features):
            value = self.values[columns[i]]
            code = -1 if isnan(value) else <int32_t>value if fields[columns[i]].n_levels else 0
            is_known &= code < fields[columns[i]].n_levels
            is_dense &= code < DENSE_LEVELS
            self.rows[i] = fields[columns[i]].start + 1 + code if code < DENSE_LEVELS else -1
        self.is_dense = is_dense
        return is_known

    cdef inline int count_along_path(self, int label, double weight) except -1 nogil:
        cdef const double* value = self.nodes.counts_of(self.find(), VALUE_ROW)
        cdef StreamNode* node = self.nodes.root
        cdef StreamNode* child
        cdef Progress* at
        cdef bint counts_all
        cdef int32_t j, branch, n_branches, answer = 0
        # Multiples of the golden ratio fall evenly on the rows of any cycle in the stream.
        cdef bint is_sampled = <uint32_t>(<uint32_t>self.n_seen * 0x9E3779B9U) < 1U << 29
        for j in range(1, self.nodes.n_classes):
            if value[j] > value[answer]:
                answer = j
        self.n_seen += 1
        while True:
            at = &node.at
            at.arrived += weight
            if self.is_alarmed(node, answer != label):
                for j in range(self.nodes.gather(node)):
                    self.forget(self.nodes.family[j])
            self.nodes.counts_of(node, VALUE_ROW)[label] += weight
            counts_all = is_sampled or at.feature == LEAF
            if counts_all or at.weight < SAMPLES_CATEGORIES:
                self.count_categories(node, label, weight)
            if self.nodes.n_numeric and (counts_all or at.weight < SAMPLES_NUMBERS):
                self.count_numbers(node, label, weight)
            at.weight += weight
            if at.feature != LEAF and self.nodes.fields[at.feature].form != CATEGORIES:
                self.nodes.counts_of(node, SIDE_ROWS + self.branch_at(node))[label] += weight
            if at.weight >= at.due and self.review(node):
                return 0  # its new children start with this row in their counts
            if at.feature == LEAF:
                return 0
            child = node.next
            if child == NULL:
                branch = self.branch_at(node)
                n_branches = node.n_branches if branch < node.n_branches else branch + 1 + branch // 4
                if not self.nodes.has_room(1, n_branches - node.n_branches):
                    return 0
                if n_branches > node.n_branches:
                    self.nodes.reserve_branches(node, n_branches)
                child = self.nodes.add_child(node, branch)
            node = child

    cdef inline int count_categories(self, StreamNode* node, int label, double weight) except -1 nogil:
        cdef double* counts = node.counts + label
        cdef Py_ssize_t i, n_classes = self.nodes.n_classes
        cdef int32_t j
        if self.is_dense:
            for i in range(self.nodes.n_numeric, self.nodes.n_features):
                counts[self.rows[i] * n_classes] += weight
            return 0
        for i in range(self.nodes.n_numeric, self.nodes.n_features):
            if self.rows[i] >= 0:
                counts[self.rows[i] * n_classes] += weight
            else:
                j = self.nodes.columns[i]
                self.nodes.count_sparsely(node, j, <int32_t>self.values[j], label, weight)
        return 0

    cdef void count_numbers(self, StreamNode* node, int label, double weight) noexcept nogil:
        cdef Intervals* intervals = self.nodes.intervals_of(node, 0)
        cdef const Field* fields = self.nodes.fields
        cdef const int32_t* columns = self.nodes.columns
        cdef int32_t* strays = self.listed
        cdef double* counts = node.counts + label
        cdef Py_ssize_t i, j, slot, n_strays = 0, n_classes = self.nodes.n_classes
        cdef bint is_inside
        # Values outside the intervals wait for a loop of their own, so that this one has no branch to mispredict.
        for i in range(self.nodes.n_numeric):
            j = columns[i]
            slot = slot_of(&intervals[i], self.values[j])
            is_inside = intervals[i].low[slot] <= self.values[j]
            counts[(fields[j].start + 1 + slot) * n_classes] += weight * is_inside
            strays[n_strays] = j
            n_strays += 1 - is_inside
        for i in range(n_strays):
            j = strays[i]
            counts = self.nodes.table_of(node, j)
            if isnan(self.values[j]):
                counts[label] += weight
            else:
                count_stray(intervals + fields[j].place, counts + n_classes, n_classes, self.values[j], label, weight)

    cdef inline bint is_alarmed(self, StreamNode* node, bint is_wrong) noexcept nogil:
        """Page's cumulative sum of the errors beyond the node's usual rate, which starts from a cautious 1."""
        cdef Progress* at = &node.at
        cdef double excess = at.excess + is_wrong - ((at.n_errors + 8) / (at.n_rows + 8) + SLACK)
        at.excess = (excess + fabs(excess)) / 2  # at least 0; `max` becomes a branch, and a hard one to predict
        at.n_rows += 1
        at.n_errors += is_wrong
        return at.excess > ALARM and self.window < INFINITY

    cdef bint review(self, StreamNode* node) except -1 nogil:
        """Give the node the test that its counts call for. Returns whether that is a new one."""
        cdef Progress* at = &node.at
        cdef Relevance found, best = Relevance(0, 0, 0, 0, 0, 0, 1)
        cdef double usual = self.nodes.root.at.n_errors / self.nodes.root.at.n_rows * at.n_rows
        cdef bint is_new, is_poor = at.n_errors > usual + 2 * sqrt(usual)
        cdef double level
        cdef int32_t j, feature = LEAF
        if at.depth < self.max_depth:
            for j in range(self.nodes.n_features):
                level = self.significance / self.nodes.n_features
                if is_poor and at.feature == LEAF and self.nodes.fields[j].place >= 0:
                    level *= POOR_LEVEL
                found = self.weigh(node, j, level < 0.1)
                if exceeds(found.merit, best.merit) and p_value(found) * found.n_chances < level:
                    best, feature = found, j
        is_new = feature != LEAF if at.feature == LEAF else self.is_overtaken(node, feature, best)
        is_new, at.is_trial = is_new and self.split(node, feature, best), False
        if at.feature == LEAF and is_poor and at.weight >= TRIAL_WEIGHT and at.depth < self.max_depth:
            is_new = self.start_trial(node)
        self.fade(node)
        at.due = at.weight + (TRIAL_WEIGHT if at.is_trial else max(at.weight / 4, LEAST_WAIT))
        return is_new

    cdef Relevance weigh(self, StreamNode* node, int32_t feature, bint skips_weak) noexcept nogil:
        """The best test on a column."""
        cdef const Field* field = self.nodes.fields + feature
        cdef const double* table = self.nodes.table_of(node, feature)
        cdef int n_classes = self.nodes.n_classes
        cdef double* sides = self.scratch + 4 * n_classes
        if field.place < 0:
            return measure(
                table, 1 + min(field.n_levels, field.n_rows - 1), self.nodes.sparse_of(node, feature),
                self.level_weights, n_classes, self.scratch, skips_weak,
            )
        cdef int n_intervals = count_intervals(self.nodes.intervals_of(node, field.place))
        cdef IntervalCut cut = best_cut(table, n_intervals, n_classes, sides, self.scratch)
        cdef Relevance found = measure(sides, 2, NULL, NULL, n_classes, self.scratch, skips_weak)
        found.n_chances = max(cut.n_tried, 1)
        return found

    cdef bint is_overtaken(self, StreamNode* node, int32_t feature, Relevance best) noexcept nogil:
        """Whether `best` should replace the node's test. If not, a test that does nothing is removed."""
        cdef Progress* at = &node.at
        cdef Relevance held
        if self.nodes.fields[at.feature].form == CATEGORIES:
            held = self.weigh(node, at.feature, False)
        else:
            held = measure(
                self.nodes.counts_of(node, SIDE_ROWS), 2, NULL, NULL, self.nodes.n_classes, self.scratch, False
            )
        at.gain, at.worth = held.gain, held.merit + worth_below(node)
        # The subtree can correct a threshold, so a new one on the same column has all of that to beat.
        if best.merit > (at.worth if feature == at.feature else held.merit) + self.margin * at.worth:
            # The best of n chances leads by about sqrt(2 log n) through luck alone.
            if sqrt(2 * best.weight) * (sqrt(best.merit) - sqrt(held.merit)) > at.lead + sqrt(2 * log(best.n_chances)):
                return True
        if at.is_trial:
            if at.worth * TRIAL_WEIGHT < TRIAL_GAIN:
                self.nodes.drop_below(node)
        elif p_value(held) > IDLE_P_VALUE and held.weight >= IDLE_WEIGHT:
            if self.nodes.family[self.nodes.gather(node) - 1].at.depth == at.depth + 1:
                self.nodes.drop_below(node)
        return False

    cdef bint start_trial(self, StreamNode* node) except -1 nogil:
        """Split on the next column of few categories: it may matter only together with another, as children can see."""
        cdef Relevance found
        cdef int32_t feature
        for feature in range(node.at.next_trial, self.nodes.n_features):
            node.at.next_trial = feature + 1
            if self.nodes.fields[feature].place < 0:
                found = self.weigh(node, feature, False)
                if 1 < found.n_branches <= FEW_BRANCHES and self.split(node, feature, found):
                    node.at.is_trial = True
                    return True
        return False

    cdef bint split(self, StreamNode* node, int32_t feature, Relevance found) except -1 nogil:
        """Unless that would pass a limit."""
        cdef const Field* field = self.nodes.fields + feature
        cdef int32_t n_branches = 1 + field.n_levels if field.place < 0 else 2
        if not self.nodes.has_room(found.n_branches - (self.nodes.gather(node) - 1), n_branches):
            return False
        self.nodes.drop_below(node)
        try:
            self.nodes.reserve_branches(node, n_branches)
            self.seed_children(node, feature)
            node.at.feature, node.at.gain, node.at.worth, node.at.lead = feature, found.gain, found.merit, LEAD
        finally:
            if node.at.feature == LEAF:  # there was no memory for all of them
                self.nodes.drop_below(node)
        return True

    cdef int seed_children(self, StreamNode* node, int32_t feature) except -1 nogil:
        """Place the threshold, if the test has one, and start each child with its branch's class counts."""
        cdef const Field* field = self.nodes.fields + feature
        cdef double* table = self.nodes.table_of(node, feature)
        cdef const SparseCounts* further = self.nodes.sparse_of(node, feature)
        cdef int32_t i, n_classes = self.nodes.n_classes
        cdef const Intervals* intervals
        cdef StreamNode* child
        cdef Count count
        cdef IntervalCut cut
        if field.place >= 0:
            intervals = self.nodes.intervals_of(node, field.place)
            cut = best_cut(
                table, count_intervals(intervals), n_classes, self.nodes.counts_of(node, SIDE_ROWS), self.scratch
            )
            node.at.threshold = threshold_between(
                MICROSECONDS if field.form == MOMENTS else FLOAT64, TIDY_MIDPOINT, intervals.high[cut.n_left - 1],
                intervals.low[cut.n_left]
            )
            node.at.missing_side, table = cut.missing_side, self.nodes.counts_of(node, SIDE_ROWS)
        for i in range(min(node.n_branches, field.n_rows)):
            if total_of(table + i * n_classes, n_classes) > 0:
                child = self.nodes.add_child(node, i)
                child.at.arrived = total_of(table + i * n_classes, n_classes)
                memcpy(self.nodes.counts_of(child, VALUE_ROW), table + i * n_classes, n_classes * sizeof(double))
        for i in range(0 if further == NULL else further.n):
            count = further.cells[i]
            child = node.children[1 + count.level]
            if child == NULL:
                child = self.nodes.add_child(node, 1 + count.level)
            child.at.arrived += count.weight
            self.nodes.counts_of(child, VALUE_ROW)[count.label] = count.weight
        return 0

    cdef int fade(self, StreamNode* node) except -1 nogil:
        """Restart intervals that have become too coarse, and halve the counts if the window is full."""
        cdef Progress* at = &node.at
        cdef double* counts
        cdef Py_ssize_t i, n_classes = self.nodes.n_classes
        for i in range(self.nodes.n_numeric):
            counts = self.nodes.table_of(node, self.nodes.columns[i])
            if is_crowded(self.nodes.intervals_of(node, i), counts + n_classes, n_classes):
                clear_intervals(self.nodes.intervals_of(node, i))
                memset(counts, 0, (SLOTS + 1) * n_classes * sizeof(double))
        if at.weight >= self.window:
            counts = node.counts
            for i in range(self.nodes.n_rows * n_classes):
                counts[i] = counts[i] / 2 if counts[i] >= 2 * FADED or i < n_classes else 0
            at.weight, at.n_rows, at.n_errors = at.weight / 2, at.n_rows / 2, at.n_errors / 2
            self.nodes.halve_sparse(node, FADED)
        return 0

    cdef void forget(self, StreamNode* node) noexcept nogil:
        """The node keeps its test and its answer, but a few rows can now overturn them."""
        cdef double* value = self.nodes.counts_of(node, VALUE_ROW)
        cdef double share = min(KEPT_WEIGHT / total_of(value, self.nodes.n_classes), 1.0)
        cdef int k
        for k in range(self.nodes.n_classes):
            value[k] *= share
        node.at.lead = LEAD_AFTER_ALARM
        self.nodes.clear_tables(node)
