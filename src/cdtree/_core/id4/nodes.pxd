cimport cython
from libc.stdint cimport int32_t

from cdtree._core.base.memory cimport Buffer
from cdtree._core.id4.intervals cimport Intervals
from cdtree._core.id4.sparse_counts cimport SparseCounts

cdef enum:
    LEAF = -1
    # The first rows of a node's counts. The columns' tables follow, each starting with a row for its missing values.
    VALUE_ROW = 0  # what the node predicts from
    SIDE_ROWS = 1  # the two sides of its threshold
    FIRST_TABLE = 3
    DENSE_LEVELS = 16  # a column's later categories are counted sparsely

cdef enum Form:
    CATEGORIES, NUMBERS, MOMENTS


cdef struct Progress:
    # What a node has learnt, apart from its counts.
    double threshold
    double gain  # of its test, when last reviewed
    double worth  # the merit of its test and of all those below, per unit of its weight
    double arrived  # all the weight that has come this way
    double weight  # since its tables were cleared, and halved with them
    double lead  # that a challenger needs
    double due  # the weight at which it is next reviewed
    double n_rows, n_errors, excess  # the alarm's: rows, wrong answers, and the recent excess of those
    int32_t feature
    int32_t missing_side
    int32_t depth
    int32_t next_trial  # the first column that it has not tried without evidence
    bint is_trial  # its test is such a one, and is judged at the next review


cdef struct StreamNode:
    Progress at
    double* counts  # [row, class], and then the intervals of each numeric column
    SparseCounts* sparse  # one per column; NULL until some column needs it
    Py_ssize_t n_sparse_bytes
    StreamNode** children  # NULL for a branch without a child. A category's branch is its code plus 1
    int32_t n_branches
    StreamNode* next  # the child for the row at hand, or NULL, as the learner last found it


cdef struct Field:
    int32_t form
    int32_t start  # of its table
    int32_t n_rows  # in its table; 1 until the column has had a value
    int32_t place  # among the numeric columns; -1 if it is not one yet
    int32_t n_levels  # seen so far


@cython.final
@cython.no_gc
cdef class Nodes:
    cdef readonly int n_nodes, n_features, n_classes
    cdef readonly bint was_limited  # the budget has held the tree back
    cdef int max_nodes, n_numeric, n_rows
    cdef readonly Py_ssize_t max_bytes
    cdef Py_ssize_t n_branch_bytes, n_sparse_bytes
    cdef StreamNode* root
    cdef Field* fields
    cdef int32_t* columns  # the numeric ones by their place, then the others
    cdef StreamNode** family  # the result of `gather`
    cdef Buffer field_buffer, family_buffer

    cdef inline double* counts_of(self, const StreamNode* node, Py_ssize_t row) noexcept nogil:
        return node.counts + row * self.n_classes

    cdef inline double* table_of(self, const StreamNode* node, int32_t feature) noexcept nogil:
        return self.counts_of(node, self.fields[feature].start)

    cdef inline Intervals* intervals_of(self, const StreamNode* node, int32_t place) noexcept nogil:
        return <Intervals*>self.counts_of(node, self.n_rows) + place

    cdef inline SparseCounts* sparse_of(self, const StreamNode* node, int32_t feature) noexcept nogil:
        return NULL if node.sparse == NULL else node.sparse + feature

    cdef inline Py_ssize_t block_size(self) noexcept nogil:
        return <Py_ssize_t>self.n_rows * self.n_classes * sizeof(double) + self.n_numeric * sizeof(Intervals)

    cdef inline Py_ssize_t n_tree_bytes(self) noexcept nogil:
        return self.n_nodes * (self.block_size() + sizeof(StreamNode)) + self.n_branch_bytes

    # Whether the limits allow this many more nodes and branches.
    cdef bint has_room(self, Py_ssize_t n_nodes, Py_ssize_t n_branches) noexcept nogil
    cdef int widen(self, const int32_t* n_rows, int n_classes) except -1 nogil
    cdef int reserve_branches(self, StreamNode* node, int32_t n_branches) except -1 nogil
    cdef StreamNode* add_child(self, StreamNode* parent, int32_t branch) except NULL nogil
    cdef int count_sparsely(self, StreamNode* node, int32_t feature, int32_t level, int label, double w) except -1 nogil
    cdef int halve_sparse(self, StreamNode* node, double least) except -1 nogil
    cdef StreamNode* costliest(self) noexcept nogil
    cdef int gather(self, StreamNode* node) noexcept nogil
    cdef void drop_below(self, StreamNode* node) noexcept nogil
    cdef void clear_tables(self, StreamNode* node) noexcept nogil
    cdef void drop_sparse(self, StreamNode* node) noexcept nogil
