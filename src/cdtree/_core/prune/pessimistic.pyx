"""C4.5's collapsing, and its pessimistic pruning with subtree raising (Quinlan, 1993, chapter 4).

A *case* is a row with the weight that it has at some node. Pruning walks the tree with its cases, children first.
At each node it compares three estimates of error: of the subtree, of a leaf, and of the largest child's subtree
*raised* to take all the node's cases. That last needs a *trial*, a second walk that changes nothing. After a raise
the node is walked again, and since every walk sums each node afresh, that also updates it.

The subtree's own cases stay where they are in a trial, unless they have missing values: new cases change the shares in
which those are divided. So each node also keeps the class weights of its *complete* cases, after its value in memory,
and a trial adds to these the other children's cases and all the cases with missing values.
"""

cimport cython
from libc.math cimport INFINITY, pow, sqrt
from libc.stdint cimport int32_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from cdtree._core.base.cancel cimport Signal, allow_interrupt
from cdtree._core.base.hints cimport isnan
from cdtree._core.base.memory cimport Arena, Buffer, address
from cdtree._core.base.nodes cimport NO_BRANCH, Node, Test, branch_of
from cdtree._core.base.settings cimport C45_MARGIN
from cdtree._core.base.table cimport Column, cell
from cdtree._core.criteria.impurity cimport class_impurity
from cdtree._core.grow.linked cimport LinkedTree, make_multiway
from cdtree._core.sorted.sort cimport SortedColumns

from statistics import NormalDist

MARGIN = C45_MARGIN


cdef inline double errors_of(const double* counts, int n_classes, double weight) noexcept nogil:
    cdef double largest = 0
    cdef int k
    for k in range(n_classes):
        largest = max(largest, counts[k])
    return max(weight - largest, 0.0)


def collapse(LinkedTree tree):
    """Make a leaf of each node whose grown subtree does not lower the training errors."""
    cdef Buffer buffer = Buffer(), sums = Buffer()
    cdef Node** order = <Node**>buffer.reserve(tree.capacity * sizeof(Node*))
    cdef double* below = <double*>sums.reserve(tree.capacity * sizeof(double))
    cdef Py_ssize_t b, i = 0, n = 1
    cdef Node* node
    cdef double own
    with nogil:
        order[0] = &tree.root
        while i < n:
            for b in range(order[i].n_children):
                order[n + b] = &order[i].children[b]
            n += order[i].n_children
            i += 1
        for i in range(n - 1, -1, -1):
            node = order[i]
            own = errors_of(node.value, tree.width, node.weight) if node.weight else 0
            below[i] = 0 if node.n_children else own
            n -= node.n_children
            for b in range(node.n_children):
                below[i] += below[n + b]
            if below[i] > own - 0.001 - C45_MARGIN:
                node.n_children = 0


cdef struct Case:
    int32_t row
    int32_t label  # plus the number of classes, if the row has no missing values
    double weight


cdef struct Group:
    # The cases that have one level, or are on one side of a threshold.
    int32_t key
    Py_ssize_t begin, n
    double weight


cdef struct Frame:
    Node* node
    Py_ssize_t begin, n, n_missing  # of its cases; the missing ones are last
    Py_ssize_t top  # the cases above this are its own copy
    Py_ssize_t groups, n_groups, n_done
    double known_weight
    double estimate  # of the children that are done
    Py_ssize_t largest  # the group
    double largest_estimate


cdef int compare(const void* a, const void* b) noexcept nogil:
    return (<const Group*>a).key - (<const Group*>b).key


@cython.final
cdef class Pruner:
    """Prunes one tree that was grown on all the rows of `columns`."""

    cdef LinkedTree tree
    cdef SortedColumns columns
    cdef Signal signal
    cdef double confidence, z
    cdef bint raising
    cdef int n_classes
    cdef Arena arena
    cdef double* counts
    cdef int32_t* slots  # by key: its group while cases are being sorted, and otherwise -1
    cdef int32_t* keys
    cdef Case* spare
    cdef Buffer case_buffer, group_buffer, frame_buffer
    cdef Case* cases
    cdef Group* groups
    cdef Frame* frames
    cdef Py_ssize_t n_cases, n_groups, n_frames, n_steps

    def __init__(self, LinkedTree tree, SortedColumns columns, double confidence, bint raising, Signal signal):
        cdef Py_ssize_t j, n_keys = 2
        self.tree, self.columns, self.signal, self.n_classes = tree, columns, signal, tree.width
        self.confidence, self.z, self.raising = confidence, -NormalDist().inv_cdf(confidence), raising
        self.case_buffer, self.group_buffer, self.frame_buffer, self.arena = Buffer(), Buffer(), Buffer(), Arena()
        tree.arenas.append(self.arena)
        for j in range(columns.n_features):
            n_keys = max(n_keys, columns.columns[j].n_levels)
        self.slots = <int32_t*>memset(self.arena.take(n_keys * sizeof(int32_t)), -1, n_keys * sizeof(int32_t))
        self.counts = <double*>self.arena.take(2 * self.n_classes * sizeof(double))

    def prune(self, labels, weights):
        cdef Py_ssize_t i, j, n = self.columns.n_rows
        cdef const int32_t* label = <const int32_t*>address(labels, "i4")
        cdef const double* weight = <const double*>address(weights, "f8")
        # A node has each row once at most.
        cdef Buffer keys = Buffer(), spare = Buffer()
        self.keys = <int32_t*>keys.reserve(n * sizeof(int32_t))
        self.spare = <Case*>spare.reserve(n * sizeof(Case))
        with nogil:
            self.claim(n)
            for i in range(n):
                self.cases[i] = Case(<int32_t>i, label[i] + self.n_classes, 1 if weight == NULL else weight[i])
            for j in range(self.columns.n_features):
                for i in range(n if self.columns.columns[j].has_missing else 0):
                    if isnan(cell(&self.columns.table.columns[j], i)):
                        self.cases[i].label = label[i]
            self.walk(&self.tree.root, 0, n, 0, False)

    cdef inline Py_ssize_t claim(self, Py_ssize_t n) except -1 nogil:
        """Room for more cases, on top of the others."""
        self.cases = <Case*>self.case_buffer.reserve((self.n_cases + n) * sizeof(Case))
        self.n_cases += n
        return self.n_cases - n

    cdef double extra_errors(self, double n, double errors) noexcept nogil:
        """What the upper confidence limit on a leaf's error rate adds to its errors."""
        cdef double base, g = errors + 0.5, z = self.z
        if errors < 1:
            base = n * (1 - pow(self.confidence, 1 / n))
            return base + errors * (self.extra_errors(n, 1) - base) if errors else base
        if g >= n:
            return max(n - errors, 0.0)
        return n * (g + z * z / 2 + z * sqrt(g * (1 - g / n) + z * z / 4)) / (n + z * z) - errors

    cdef inline double estimate(self, const double* counts, double weight) noexcept nogil:
        cdef double errors = errors_of(counts, self.n_classes, weight)
        return errors + self.extra_errors(weight, errors) if weight > 0 else 0

    cdef inline double add_up(self, Py_ssize_t begin, Py_ssize_t n, const double* start, double* counts) noexcept nogil:
        """Set `counts` to the class weights of `start` (unless NULL) and the cases, then of the complete cases
        alone. Return the total weight."""
        cdef Py_ssize_t i, n_classes = self.n_classes
        cdef double weight = 0
        for i in range(n_classes):
            counts[i], counts[n_classes + i] = 0 if start == NULL else start[i], 0
        for i in range(begin, begin + n):
            counts[self.cases[i].label] += self.cases[i].weight
        for i in range(n_classes):
            counts[i] += counts[n_classes + i]
            weight += counts[i]
        return weight

    cdef double walk(self, Node* node, Py_ssize_t begin, Py_ssize_t n, Py_ssize_t top, bint is_trial) except? -1 nogil:
        """Prune a subtree and return its estimated errors, or try cases on it and return the rise in those.

        The cases from `top` on are then freed.
        """
        cdef Py_ssize_t floor = self.n_frames
        cdef Frame* frame
        cdef Group group
        cdef double result
        while not self.signal.cancelled:
            allow_interrupt(&self.n_steps, n + self.n_classes + 8)
            if node != NULL and node.n_children:
                self.enter(node, begin, n, top, is_trial)
            else:
                result = self.at_leaf(node, begin, n, is_trial)
                self.n_cases = top
                while self.n_frames > floor:
                    frame = self.report(result)
                    if frame.n_done < frame.n_groups:
                        break
                    result = frame.estimate if is_trial else self.decide()
                    frame = &self.frames[self.n_frames - 1]
                    self.n_frames, self.n_groups = self.n_frames - 1, frame.groups
                    if result == INFINITY:  # raised: walk it again
                        self.enter(frame.node, frame.begin, frame.n, frame.top, False)
                        break
                    self.n_cases = frame.top
                else:
                    return result

            frame = &self.frames[self.n_frames - 1]
            group = self.groups[frame.groups + frame.n_done]
            node, begin, n, top = child_for(frame.node, group.key), group.begin, group.n, self.n_cases
            if frame.n_missing:
                begin, n = self.copy(group.begin, group.n, 1), group.n + frame.n_missing
                self.copy(frame.begin + frame.n - frame.n_missing, frame.n_missing, group.weight / frame.known_weight)
        self.n_frames = floor
        return 0

    cdef inline Py_ssize_t copy(self, Py_ssize_t begin, Py_ssize_t n, double share) except -1 nogil:
        cdef Py_ssize_t i, at = self.claim(n)
        for i in range(n):
            self.cases[at + i] = self.cases[begin + i]
            self.cases[at + i].weight *= share
        return at

    cdef double at_leaf(self, Node* node, Py_ssize_t begin, Py_ssize_t n, bint is_trial) except? -1 nogil:
        if node == NULL:
            return self.estimate(self.counts, self.add_up(begin, n, NULL, self.counts))
        if is_trial:
            return (
                self.estimate(self.counts, self.add_up(begin, n, node.value + self.n_classes, self.counts))
                - self.estimate(node.value, node.weight)
            )
        self.add_up(begin, n, NULL, self.counts)
        return self.refresh(node, n)

    cdef double refresh(self, Node* node, Py_ssize_t n_cases) except? -1 nogil:
        """Give a node the sums in `counts`, and return its estimate as a leaf."""
        cdef size_t size = 2 * self.n_classes * sizeof(double)
        cdef int k
        node.value, node.n_rows, node.weight = <double*>memcpy(self.arena.take(size), self.counts, size), n_cases, 0
        for k in range(self.n_classes):
            node.weight += node.value[k]
        node.impurity = class_impurity(node.value, self.n_classes, node.weight, True)
        return self.estimate(node.value, node.weight)

    cdef int enter(self, Node* node, Py_ssize_t begin, Py_ssize_t n, Py_ssize_t top, bint is_trial) except -1 nogil:
        """Push a frame, with the node's cases sorted into groups."""
        self.frames = <Frame*>self.frame_buffer.reserve((self.n_frames + 1) * sizeof(Frame))
        cdef Frame* frame = <Frame*>memset(&self.frames[self.n_frames], 0, sizeof(Frame))
        self.n_frames += 1
        frame.node, frame.begin, frame.n, frame.top, frame.groups = node, begin, n, top, self.n_groups
        if node.tests.n_levels == 0 and not self.columns.columns[node.tests.feature].has_missing:
            self.sort_in_two(frame)
        else:
            self.sort_by_key(frame, is_trial)
        self.n_groups += frame.n_groups
        if not is_trial and 0 < node.tests.n_levels < frame.n_groups:
            self.add_branches(frame)
        return 0

    cdef int sort_in_two(self, Frame* frame) except -1 nogil:
        """`sort_by_key` for the commonest test, a threshold on a column without missing values, in one pass."""
        cdef Column column = self.columns.table.columns[frame.node.tests.feature]
        cdef double threshold = frame.node.tests.threshold, share, low = 0, high = 0
        cdef Case* cases = self.cases + frame.begin
        cdef Case* spare = self.spare
        cdef Py_ssize_t i, n_low = 0
        cdef Case case
        cdef bint is_low
        for i in range(frame.n):
            case = cases[i]
            is_low = cell(&column, case.row) <= threshold
            cases[n_low] = spare[i - n_low] = case
            n_low += is_low
            share = case.weight * <int>is_low
            low += share
            high += case.weight - share
        memcpy(cases + n_low, spare, (frame.n - n_low) * sizeof(Case))
        self.groups = <Group*>self.group_buffer.reserve((self.n_groups + 2) * sizeof(Group))
        self.groups[self.n_groups] = Group(0, frame.begin, n_low, low)
        self.groups[self.n_groups + (n_low > 0)] = Group(1, frame.begin + n_low, frame.n - n_low, high)
        frame.n_groups, frame.known_weight = (n_low > 0) + (n_low < frame.n), low + high
        return 0

    cdef int sort_by_key(self, Frame* frame, bint is_trial) except -1 nogil:
        cdef const Test* test = frame.node.tests
        cdef Column column = self.columns.table.columns[test.feature]
        cdef Case* cases = self.cases + frame.begin
        cdef Py_ssize_t i, g, at = 0, n_keys = max(2, self.columns.columns[test.feature].n_levels)
        cdef int32_t key
        cdef double value
        self.groups = <Group*>self.group_buffer.reserve((self.n_groups + n_keys) * sizeof(Group))
        cdef Group* groups = self.groups + self.n_groups
        cdef Group* group
        for i in range(frame.n):
            value = cell(&column, cases[i].row)
            key = NO_BRANCH if value != value else <int32_t>value if test.n_levels else value > test.threshold
            self.keys[i] = key
            if key == NO_BRANCH:
                frame.n_missing += 1
            else:
                group = self.group_for(frame, key)
                group.n += 1
                group.weight += cases[i].weight
        if is_trial and frame.n_missing:  # the shares count the complete cases too
            for g in range(test.n_levels or 2):
                group = self.group_for(frame, test.levels[g] if test.n_levels else <int32_t>g)
                for i in range(self.n_classes):
                    group.weight += frame.node.children[g].value[self.n_classes + i]

        qsort(groups, frame.n_groups, sizeof(Group), compare)
        for g in range(frame.n_groups):
            groups[g].begin, self.slots[groups[g].key] = frame.begin + at, <int32_t>at
            at += groups[g].n
            frame.known_weight += groups[g].weight
        for i in range(frame.n):
            key = self.keys[i]
            if key == NO_BRANCH:
                self.spare[at] = cases[i]
                at += 1
            else:
                self.spare[self.slots[key]] = cases[i]
                self.slots[key] += 1
        memcpy(cases, self.spare, frame.n * sizeof(Case))
        for g in range(frame.n_groups):
            self.slots[groups[g].key] = -1
        return 0

    cdef inline Group* group_for(self, Frame* frame, int32_t key) noexcept nogil:
        if self.slots[key] < 0:
            self.slots[key] = <int32_t>frame.n_groups
            self.groups[frame.groups + frame.n_groups] = Group(key, 0, 0, 0)
            frame.n_groups += 1
        return &self.groups[frame.groups + self.slots[key]]

    cdef int add_branches(self, const Frame* frame) except -1 nogil:
        """After a raise, levels that had no cases at a node may have some. Give each of them a leaf."""
        cdef Node* node = frame.node
        cdef Node before = node[0]
        cdef Test test = node.tests[0]
        cdef Node* child
        cdef Py_ssize_t g
        before.tests = &test
        make_multiway(node, <int32_t>frame.n_groups, self.columns.columns[test.feature].n_levels, self.arena)
        self.tree.capacity += node.n_children
        for g in range(frame.n_groups):
            node.tests.levels[g] = self.groups[frame.groups + g].key
            child = child_for(&before, node.tests.levels[g])
            node.children[g] = Node(0, 0, NULL, NULL, NULL, 0, 0, 0, NO_BRANCH) if child == NULL else child[0]
        return 0

    cdef inline Frame* report(self, double estimate) noexcept nogil:
        """Tell the top frame what its next child came to. Of equally large children, the last counts as largest."""
        cdef Frame* frame = &self.frames[self.n_frames - 1]
        cdef const Group* groups = self.groups + frame.groups
        if groups[frame.n_done].weight > groups[frame.largest].weight - C45_MARGIN:
            frame.largest, frame.largest_estimate = frame.n_done, estimate
        frame.estimate += estimate
        frame.n_done += 1
        return frame

    cdef double decide(self) except? -1 nogil:
        """Keep the top frame's subtree or make it a leaf, and return the estimate. Or raise, and return infinity."""
        cdef Frame frame = self.frames[self.n_frames - 1]
        cdef Node* node = frame.node
        cdef Group group = self.groups[frame.groups + frame.largest]
        cdef Node* largest = child_for(node, group.key)
        cdef Py_ssize_t b, k, top = self.n_cases
        for k in range(2 * self.n_classes):
            self.counts[k] = 0
            for b in range(frame.n_groups):
                self.counts[k] += node.children[b].value[k]
        cdef double raised = INFINITY, leaf = self.refresh(node, frame.n), margin = 0.1 + C45_MARGIN
        if self.raising and largest.n_children:
            self.claim(frame.n)
            self.n_cases = top
            for b in range(frame.begin, frame.begin + frame.n):
                self.cases[self.n_cases] = self.cases[b]
                self.n_cases += not group.begin <= b < group.begin + group.n or self.cases[b].label < self.n_classes
            raised = frame.largest_estimate + self.walk(largest, top, self.n_cases - top, top, True)

        if frame.estimate + margin > leaf and raised + margin > leaf:
            node.n_children = 0
            return leaf
        if frame.estimate + margin > raised:
            node[0] = largest[0]
            return INFINITY
        node.tests.gain = node.impurity
        for b in range(node.n_children):
            node.tests.gain = max(node.tests.gain - node.children[b].impurity, 0.0)
        return frame.estimate


cdef inline Node* child_for(const Node* node, int32_t key) noexcept nogil:
    """NULL for a level that has no cases in the tree as it stands."""
    cdef int32_t branch = branch_of(node.tests, key) if node.tests.n_levels else key
    return NULL if node.tests.n_levels and branch == node.tests.otherwise else &node.children[branch]
