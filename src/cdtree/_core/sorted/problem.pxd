"""What a search of sorted lists reads: the training rows, the node's lists, and one worker's scratch space."""

from libc.stdint cimport int8_t, int32_t, uint64_t

from cdtree._core.base.cancel cimport Flag
from cdtree._core.base.settings cimport Settings
from cdtree._core.criteria.criterion cimport Criterion
from cdtree._core.search.search cimport Search
from cdtree._core.sorted.entries cimport Entry, Layout, SortedColumn


cdef struct Problem:
    Criterion criterion
    Settings settings
    const SortedColumn* columns
    Py_ssize_t n_features
    Py_ssize_t n_lists  # columns whose sorted lists are kept
    const int32_t* listed  # the column of each list
    bint is_gathered  # a column that is not counted has no list, and is gathered at each node
    Py_ssize_t few_rows  # a node of no more rows is searched by few_rows.pyx
    Py_ssize_t unlisted_rows  # a node of no more rows needs no lists
    Layout layout
    const Flag* cancelled  # once set, loops over columns end early
    const int8_t* directions  # each column's monotonic constraint; NULL if there are none

    # Targets and weights, by row number. `weights` is NULL when all are 1.
    const int32_t* labels
    const double* targets
    const int32_t* ranks  # for absolute error: each target's place in its output's sorted order
    const double* weights
    bint has_whole_weights  # so that a child's are exactly its parent's less its sibling's
    const double* count_weights  # without CART's priors and costs: what surrogates count
    # Unless NULL, each row stands for this many identical ones, whose targets have this squared error.
    const int32_t* merged_rows
    const double* merged_errors


cdef struct TargetLink:
    double target  # less the node's median
    double weight
    int32_t before, after


cdef struct Medians:
    # Scratch for absolute error; see medians.pyx.
    Py_ssize_t n  # the node's rows
    TargetLink* links  # per output, n + 2: the rows by rising target, between two ends
    int32_t* places  # by row and output: where its link is
    int32_t* order
    Entry* ranked  # a categorical column's entries, by the rank of their level
    uint64_t* items
    double* costs  # by position of a cut: the error of both sides
    double* sides[2]  # by position of a cut: each side's median. Only with `directions`


cdef struct ListSearch:
    Search node
    Problem problem

    # The entries of list j at the node are lists[j * stride :][:node.n].
    const Entry* lists
    const Entry* rows  # the list in row order
    Py_ssize_t stride
    Py_ssize_t* starts  # of each level's entries, in the categorical column last counted
    double drawn  # the last random threshold

    # Scratch space for a scan, with an item for each class.
    int32_t* counts
    double* terms
    # Each of these four has two halves: one for all the node's rows, and one for those whose value is known.
    int32_t* class_totals
    double* inverse_shares
    double* total_terms
    double residuals[4]
    double* prefix  # the stats before each block of a scan
    double* bounds  # on the gain in each block
    Medians medians


cdef inline double count_weight(const Problem* problem, Entry entry) noexcept nogil:
    return 1 if problem.count_weights == NULL else problem.count_weights[entry & problem.layout.row_mask]


cdef inline double least_side_weight(const Problem* problem) noexcept nogil:
    """Rows without weights are counted by their weight."""
    return max(problem.settings.min_leaf_weight, problem.settings.min_leaf if problem.weights == NULL else 0)
