cimport cython
from libc.stdint cimport int32_t, int64_t

from cdtree._core.base.memory cimport Buffer
from cdtree._core.id4.nodes cimport Nodes, StreamNode
from cdtree._core.id4.relevance cimport Relevance


@cython.final
cdef class Learner:
    cdef readonly Nodes nodes
    cdef readonly int64_t n_seen
    cdef int max_depth
    cdef double significance, margin, window
    cdef double* values  # the row at hand
    cdef int32_t* rows  # for the row at hand, where each column of categories is counted; -1 if sparsely
    cdef bint is_dense  # none is
    cdef int32_t* listed  # scratch: a number for each column
    cdef double* scratch  # room for six rows of counts
    cdef double* level_weights  # zeros, for `measure`
    cdef Py_ssize_t n_level_weights
    cdef Buffer row_buffer, scratch_buffer, level_buffer

    cdef int make_room(self, int label) except -1 nogil
    cdef int reserve_scratch(self, int n_classes, Py_ssize_t n_levels) except -1 nogil
    cdef int32_t branch_at(self, const StreamNode* node) noexcept nogil
    cdef StreamNode* child_at(self, const StreamNode* node) noexcept nogil
    cdef StreamNode* find(self) noexcept nogil
    cdef void write_shares(self, const StreamNode* node, const int32_t[::1] positions, double* shares, int n) noexcept
    cdef int learn_row(self, int label, double weight) except -1 nogil
    cdef bint place_row(self) noexcept nogil
    cdef int count_along_path(self, int label, double weight) except -1 nogil
    cdef int count_categories(self, StreamNode* node, int label, double weight) except -1 nogil
    cdef void count_numbers(self, StreamNode* node, int label, double weight) noexcept nogil
    cdef bint is_alarmed(self, StreamNode* node, bint is_wrong) noexcept nogil
    cdef bint review(self, StreamNode* node) except -1 nogil
    cdef Relevance weigh(self, StreamNode* node, int32_t feature, bint skips_weak) noexcept nogil
    cdef bint is_overtaken(self, StreamNode* node, int32_t feature, Relevance best) noexcept nogil
    cdef bint start_trial(self, StreamNode* node) except -1 nogil
    cdef bint split(self, StreamNode* node, int32_t feature, Relevance found) except -1 nogil
    cdef int seed_children(self, StreamNode* node, int32_t feature) except -1 nogil
    cdef int fade(self, StreamNode* node) except -1 nogil
    cdef void forget(self, StreamNode* node) noexcept nogil
