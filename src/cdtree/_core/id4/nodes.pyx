"""The nodes of a stream's tree and their counts, within a budget of bytes.

The nodes may take half of the budget, and the sparse counts what is left of three quarters. The last quarter is for
the categories themselves, which Python holds. Room is added at the row that first needs it, so the bytes in use, like
the tree, depend on the rows and not on the batches.
"""

cimport cython
from libc.stdint cimport int32_t
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from cdtree._core.base.memory cimport Buffer, address, allocate
from cdtree._core.id4.intervals cimport SLOTS, Intervals, clear_intervals
from cdtree._core.id4.sparse_counts cimport Count, SparseCounts, add_count, bytes_of, halve_counts, release

import numpy as np

cdef double FIRST_REVIEW = 8  # the weight that a node waits for

PROGRESS = np.dtype(
    [(name, "f8") for name in "threshold gain worth arrived weight lead due n_rows n_errors excess".split()]
    + [(name, "i4") for name in "feature missing_side depth next_trial is_trial".split()],
    align=True,
)
SPARSE_COUNT = np.dtype([("node", "i4"), ("feature", "i4"), ("level", "i4"), ("label", "i4"), ("weight", "f8")])
N_DENSE_LEVELS = DENSE_LEVELS

cdef struct StoredCount:
    int32_t node, feature
    Count count


def largest_node(Py_ssize_t n_features, Py_ssize_t n_classes):
    """An upper bound on the bytes of one node, without its sparse counts."""
    return (n_features + 1) * ((SLOTS + 1) * (n_classes * 5 // 4 + 1) * sizeof(double) + sizeof(Intervals))


@cython.final
@cython.no_gc
cdef class Nodes:
    """It starts as a root, with room for one class and for missing values alone."""

    def __cinit__(self, int n_features, int max_nodes, Py_ssize_t max_bytes):
        cdef int32_t j
        self.n_features, self.max_nodes, self.max_bytes = n_features, max_nodes, max_bytes
        self.field_buffer, self.family_buffer = Buffer(), Buffer()
        self.fields = <Field*>self.field_buffer.reserve(n_features * (sizeof(Field) + sizeof(int32_t)))
        self.columns = <int32_t*>(self.fields + n_features)
        for j in range(n_features):
            self.fields[j], self.columns[j] = Field(CATEGORIES, FIRST_TABLE + j, 1, -1, 0), j
        self.n_rows, self.n_classes = FIRST_TABLE + n_features, 1
        self.root = self.add_child(NULL, 0)

    def __dealloc__(self):
        if self.root != NULL:
            self.drop_below(self.root)
            self.drop_sparse(self.root)
            free(self.root.counts)
            free(self.root)

    @property
    def n_bytes(self):
        return self.n_tree_bytes() + self.n_sparse_bytes

    def set_features(self, features):
        """A column's form may change only while it has had no value."""
        for j, feature in enumerate(features):
            if self.fields[j].n_rows == 1:
                form = MOMENTS if feature.is_temporal else NUMBERS
                self.fields[j].form = CATEGORIES if feature.is_categorical else form

    cdef bint has_room(self, Py_ssize_t n_nodes, Py_ssize_t n_branches) noexcept nogil:
        cdef Py_ssize_t n_bytes = n_nodes * (self.block_size() + sizeof(StreamNode)) + n_branches * sizeof(void*)
        if self.n_nodes + n_nodes > self.max_nodes:
            return False
        cdef bint fits = self.n_tree_bytes() + n_bytes <= self.max_bytes // 2
        self.was_limited |= not fits
        return fits

    cdef int widen(self, const int32_t* n_rows, int n_classes) except -1 nogil:
        """Give every node's tables these rows and classes. If they would not fit, the deepest nodes are dropped."""
        cdef Py_ssize_t i, j, row, start, n_made = 0, n_all_rows = FIRST_TABLE, n_numeric = 0
        for j in range(self.n_features):
            n_all_rows += n_rows[j]
            n_numeric += self.fields[j].form != CATEGORIES and n_rows[j] > 1
        cdef Py_ssize_t size = n_all_rows * n_classes * sizeof(double) + n_numeric * sizeof(Intervals)
        cdef int depth, n = self.gather(self.root)
        while n > 1 and n * (size + <Py_ssize_t>sizeof(StreamNode)) + self.n_branch_bytes > self.max_bytes // 2:
            depth, self.was_limited = self.family[n - 1].at.depth, True
            i = n - 1
            while self.family[i].at.depth == depth or self.family[i].at.feature == LEAF:
                i -= 1
            self.drop_below(self.family[i])
            n = self.gather(self.root)

        cdef double** blocks = <double**>allocate(n * sizeof(double*))
        cdef Intervals* intervals
        cdef StreamNode* node
        try:
            while n_made < n:  # all first, so that running out of memory changes nothing
                blocks[n_made] = <double*>allocate(size)
                n_made += 1
            for i in range(n):
                node, start = self.family[i], FIRST_TABLE
                memset(blocks[i], 0, size)
                intervals = <Intervals*>(blocks[i] + n_all_rows * n_classes)
                for row in range(FIRST_TABLE):
                    memcpy(blocks[i] + row * n_classes, self.counts_of(node, row), self.n_classes * sizeof(double))
                for j in range(self.n_features):
                    for row in range(self.fields[j].n_rows):
                        memcpy(
                            blocks[i] + (start + row) * n_classes, self.counts_of(node, self.fields[j].start + row),
                            self.n_classes * sizeof(double),
                        )
                    start += n_rows[j]
                    if self.fields[j].form != CATEGORIES and n_rows[j] > 1:
                        clear_intervals(intervals)
                        if self.fields[j].place >= 0:
                            intervals[0] = self.intervals_of(node, self.fields[j].place)[0]
                        intervals += 1
                node.counts, blocks[i] = blocks[i], node.counts
        finally:
            for i in range(n_made):
                free(blocks[i])
            free(blocks)

        self.n_rows, self.n_classes, self.n_numeric, i = FIRST_TABLE, n_classes, 0, n_numeric
        for j in range(self.n_features):
            self.fields[j].start, self.fields[j].n_rows = self.n_rows, n_rows[j]
            self.n_rows += n_rows[j]
            if self.fields[j].form != CATEGORIES and n_rows[j] > 1:
                self.fields[j].place, self.columns[self.n_numeric] = self.n_numeric, <int32_t>j
                self.n_numeric += 1
            else:
                self.columns[i] = <int32_t>j
                i += 1
        return 0

    cdef int reserve_branches(self, StreamNode* node, int32_t n_branches) except -1 nogil:
        cdef StreamNode** children = <StreamNode**>allocate(n_branches * sizeof(void*))
        cdef int32_t branch
        for branch in range(n_branches):
            children[branch] = node.children[branch] if branch < node.n_branches else NULL
        free(node.children)
        self.n_branch_bytes += (n_branches - node.n_branches) * sizeof(void*)
        node.children, node.n_branches = children, n_branches
        return 0

    cdef StreamNode* add_child(self, StreamNode* parent, int32_t branch) except NULL nogil:
        """A leaf without counts. The root has no parent."""
        self.family = <StreamNode**>self.family_buffer.reserve((self.n_nodes + 1) * sizeof(void*))
        cdef StreamNode* node = <StreamNode*>memset(allocate(sizeof(StreamNode)), 0, sizeof(StreamNode))
        try:
            node.counts = <double*>allocate(self.block_size())
        finally:
            if node.counts == NULL:
                free(node)
        node.at.feature = LEAF
        if parent != NULL:
            parent.children[branch], node.at.depth = node, parent.at.depth + 1
        self.n_nodes += 1
        memset(self.counts_of(node, VALUE_ROW), 0, self.n_classes * sizeof(double))
        self.clear_tables(node)
        return node

    cdef int count_sparsely(
        self, StreamNode* node, int32_t feature, int32_t level, int label, double w
    ) except -1 nogil:
        cdef Py_ssize_t added = self.n_features * sizeof(SparseCounts)
        if node.sparse == NULL:
            node.sparse = <SparseCounts*>memset(allocate(added), 0, added)
            node.n_sparse_bytes = added
            self.n_sparse_bytes += added
        added = add_count(node.sparse + feature, level, label, w)
        node.n_sparse_bytes += added
        self.n_sparse_bytes += added
        return 0

    cdef int halve_sparse(self, StreamNode* node, double least) except -1 nogil:
        cdef Py_ssize_t j, freed, n_left = 0
        for j in range(self.n_features if node.sparse != NULL else 0):
            freed = bytes_of(node.sparse + j)
            halve_counts(node.sparse + j, least)
            freed -= bytes_of(node.sparse + j)
            node.n_sparse_bytes -= freed
            self.n_sparse_bytes -= freed
            n_left += node.sparse[j].n
        if not n_left:
            self.drop_sparse(node)
        return 0

    cdef StreamNode* costliest(self) noexcept nogil:
        """The node with the most sparse counts, if the budget is overspent. Otherwise NULL."""
        cdef StreamNode* node = self.root
        cdef int i
        if not self.n_sparse_bytes or self.n_tree_bytes() + self.n_sparse_bytes <= self.max_bytes // 4 * 3:
            return NULL
        self.was_limited = True
        for i in range(self.gather(self.root)):
            if self.family[i].n_sparse_bytes > node.n_sparse_bytes:
                node = self.family[i]
        return node

    cdef int gather(self, StreamNode* node) noexcept nogil:
        """List the node and those below it in `family`, level by level, and return how many they are."""
        cdef int branch, i = 0, n = 1
        self.family[0] = node
        while i < n:
            node = self.family[i]
            for branch in range(node.n_branches):
                if node.children[branch] != NULL:
                    self.family[n] = node.children[branch]
                    n += 1
            i += 1
        return n

    cdef void drop_below(self, StreamNode* node) noexcept nogil:
        cdef StreamNode* below
        cdef int i
        for i in range(self.gather(node)):
            below = self.family[i]
            self.n_branch_bytes -= below.n_branches * sizeof(void*)
            free(below.children)
            if i:
                self.drop_sparse(below)
                free(below.counts)
                free(below)
                self.n_nodes -= 1
        node.children, node.n_branches, node.at.feature, node.at.worth = NULL, 0, LEAF, 0

    cdef void clear_tables(self, StreamNode* node) noexcept nogil:
        cdef Progress* at = &node.at
        cdef int i
        at.weight = at.worth = at.n_rows = at.n_errors = at.excess = 0
        at.due, at.next_trial, at.is_trial = FIRST_REVIEW, 0, False
        memset(self.counts_of(node, SIDE_ROWS), 0, <Py_ssize_t>(self.n_rows - 1) * self.n_classes * sizeof(double))
        for i in range(self.n_numeric):
            clear_intervals(self.intervals_of(node, i))
        self.drop_sparse(node)

    cdef void drop_sparse(self, StreamNode* node) noexcept nogil:
        cdef int j
        for j in range(self.n_features if node.sparse != NULL else 0):
            release(node.sparse + j)
        free(node.sparse)
        self.n_sparse_bytes -= node.n_sparse_bytes
        node.sparse, node.n_sparse_bytes = NULL, 0

    def to_state(self):
        """Everything, as arrays of its own. Nodes are numbered level by level, and `links` has each one's parent, its
        branch there, and its own number of branches."""
        cdef Py_ssize_t i, j, k, n = self.gather(self.root), n_linked = 1, n_stored = 0
        cdef const StreamNode* node
        for i in range(n):
            for j in range(self.n_features if self.family[i].sparse != NULL else 0):
                n_stored += self.family[i].sparse[j].n
        state = {
            "forms": [self.fields[j].form for j in range(self.n_features)],
            "n_rows": [self.fields[j].n_rows for j in range(self.n_features)],
            "n_levels": [self.fields[j].n_levels for j in range(self.n_features)],
            "was_limited": self.was_limited,
            "links": np.zeros((n, 3), np.int32),
            "progress": np.empty(n, PROGRESS),
            "counts": np.empty((n, self.n_rows, self.n_classes)),
            "intervals": np.empty((n, self.n_numeric, 2, SLOTS)),
            "sparse": np.empty(n_stored, SPARSE_COUNT),
        }
        cdef int32_t[:, ::1] links = state["links"]
        cdef Progress* progress = <Progress*>address(state["progress"], "V")
        cdef double* counts = <double*>address(state["counts"], "f8")
        cdef Intervals* intervals = <Intervals*>address(state["intervals"], "f8")
        cdef StoredCount* stored = <StoredCount*>address(state["sparse"], "V")
        cdef Py_ssize_t n_counts = <Py_ssize_t>self.n_rows * self.n_classes
        for i in range(n):
            node = self.family[i]
            progress[i], links[i, 2] = node.at, node.n_branches
            memcpy(counts + i * n_counts, node.counts, n_counts * sizeof(double))
            memcpy(intervals + i * self.n_numeric, self.intervals_of(node, 0), self.n_numeric * sizeof(Intervals))
            for k in range(node.n_branches):
                if node.children[k] != NULL:
                    links[n_linked, 0], links[n_linked, 1] = <int32_t>i, <int32_t>k
                    n_linked += 1
            for j in range(self.n_features if node.sparse != NULL else 0):
                for k in range(node.sparse[j].n):
                    stored.node, stored.feature, stored.count = <int32_t>i, <int32_t>j, node.sparse[j].cells[k]
                    stored += 1
        return state

    def restore(self, state):
        """Take the result of `to_state`, in place of a new root."""
        dtypes = {"links": np.int32, "n_rows": np.int32, "progress": PROGRESS, "sparse": SPARSE_COUNT}
        arrays = {
            name: np.require(state[name], dtypes.get(name, np.float64), ["C", "A"])
            for name in (*dtypes, "counts", "intervals")
        }
        cdef const int32_t[:, ::1] links = arrays["links"]
        cdef const Progress* progress = <const Progress*>address(arrays["progress"], "V")
        cdef const double* counts = <const double*>address(arrays["counts"], "f8")
        cdef const Intervals* intervals = <const Intervals*>address(arrays["intervals"], "f8")
        cdef const StoredCount* stored = <const StoredCount*>address(arrays["sparse"], "V")
        for j in range(self.n_features):
            self.fields[j].form, self.fields[j].n_levels = state["forms"][j], state["n_levels"][j]
        self.widen(<const int32_t*>address(arrays["n_rows"], "i4"), arrays["counts"].shape[2])
        self.was_limited = state["was_limited"]

        cdef Py_ssize_t i, n_counts = <Py_ssize_t>self.n_rows * self.n_classes
        cdef Buffer buffer = Buffer()
        cdef StreamNode** made = <StreamNode**>buffer.reserve(links.shape[0] * sizeof(void*))
        for i in range(links.shape[0]):
            made[i] = self.add_child(made[links[i, 0]], links[i, 1]) if i else self.root
            made[i].at = progress[i]
            memcpy(made[i].counts, counts + i * n_counts, n_counts * sizeof(double))
            memcpy(self.intervals_of(made[i], 0), intervals + i * self.n_numeric, self.n_numeric * sizeof(Intervals))
            if links[i, 2]:
                self.reserve_branches(made[i], links[i, 2])
        for i in range(len(arrays["sparse"])):
            self.count_sparsely(
                made[stored[i].node], stored[i].feature, stored[i].count.level, stored[i].count.label,
                stored[i].count.weight,
            )
