cimport cython
from libc.stdint cimport int32_t, int64_t

from cdtree._core.intervals cimport Intervals
from cdtree._core.relevance cimport Relevance

cdef enum:
    LEAF = -1
    # The first rows of a node's counts. The columns' tables follow, each starting with a row for its gaps.
    VALUE_ROW = 0  # what the node predicts from
    SIDE_ROWS = 1  # the two sides of its threshold
    FIRST_TABLE = 3

cdef enum Form:
    CATEGORIES, NUMBERS, MOMENTS


cdef struct Sprout:
    double threshold
    double gain  # of its test, when last reviewed
    double worth  # the merit of its test and of all those below, per unit of its weight
    double arrived  # all the weight that has come this way
    double weight  # since its tables were cleared, and halved with them
    double lead  # that a challenger needs
    double due  # the weight at which it is next reviewed
    double n_rows, n_errors, excess  # the alarm's: rows, wrong answers, and the recent excess of those
    int32_t feature
    int32_t gap_side
    int32_t depth
    int32_t next_trial  # the first column that it has not tried without evidence
    bint is_trial  # its test is such a one, and is judged at the next review


cdef struct Field:
    int32_t form
    int32_t start  # of its table
    int32_t n_rows  # in its table
    int32_t place  # among the numeric columns


@cython.final
cdef class Learner:
    cdef readonly int64_t n_seen
    cdef readonly int n_nodes, n_classes, n_features
    cdef int max_nodes, max_depth, capacity, n_numeric, n_branches
    cdef Py_ssize_t node_size  # counts
    cdef double significance, margin, window
    cdef bint is_busy
    cdef dict arrays  # own what the pointers below borrow
    cdef Field* fields
    cdef Sprout* nodes  # the root is first
    cdef double* counts
    cdef Intervals* intervals
    cdef int32_t* children  # by node and branch; 0 for none. A category's branch is its row in the table
    cdef int32_t* spare  # from `n_nodes` on, the nodes that are not in use
    cdef int32_t* family  # scratch for `gather`
    cdef int32_t* path  # by depth, the child for the row at hand, or 0, as `find` saw it
    cdef int32_t* columns  # the numeric ones by their place, then the others
    cdef int32_t* cells  # for the row at hand, where each of those others is counted
    cdef int32_t* strays  # scratch for `count_numbers`
    cdef double* values  # the row at hand
    cdef double* scratch

    cdef inline double* counts_of(self, int32_t node, Py_ssize_t row) noexcept nogil:
        return self.counts + node * self.node_size + row * self.n_classes

    cdef inline int32_t* children_of(self, int32_t node) noexcept nogil:
        return self.children + <Py_ssize_t>node * self.n_branches

    cdef inline double* table_of(self, int32_t node, int32_t feature) noexcept nogil:
        return self.counts_of(node, self.fields[feature].start)

    cdef inline Intervals* intervals_of(self, int32_t node, int32_t feature) noexcept nogil:
        return self.intervals + <Py_ssize_t>node * self.n_numeric + self.fields[feature].place

    cdef int adopt(self, dict arrays) except -1
    cdef int check_idle(self) except -1
    cdef bint has_room(self) noexcept nogil
    cdef int make_room(self) except -1
    cdef int32_t branch_at(self, int32_t node) noexcept nogil
    cdef int32_t find(self) noexcept nogil
    cdef void write_shares(self, int32_t node, const int32_t* positions, double* shares, int width) noexcept nogil
    cdef void learn_row(self, int label, double weight) noexcept nogil
    cdef void count_categories(self, int32_t node, int label, double weight) noexcept nogil
    cdef void count_numbers(self, int32_t node, int label, double weight) noexcept nogil
    cdef bint is_alarmed(self, int32_t node, bint is_wrong) noexcept nogil
    cdef bint review(self, int32_t node) noexcept nogil
    cdef Relevance weigh(self, int32_t node, int32_t feature, bint skips_weak) noexcept nogil
    cdef bint is_overtaken(self, int32_t node, int32_t feature, Relevance best) noexcept nogil
    cdef bint start_trial(self, int32_t node) noexcept nogil
    cdef double worth_below(self, int32_t node) noexcept nogil
    cdef bint split(self, int32_t node, int32_t feature, Relevance found) noexcept nogil
    cdef void fade(self, int32_t node) noexcept nogil
    cdef void forget(self, int32_t node) noexcept nogil
    cdef int gather(self, int32_t node) noexcept nogil
    cdef void drop_below(self, int32_t node) noexcept nogil
    cdef int32_t sprout(self, int depth) noexcept nogil
    cdef void clear_tables(self, int32_t node) noexcept nogil
