"""What split search reads: the learning problem, the node at hand, and one worker's scratch space."""

from libc.stdint cimport int8_t, int32_t, uint64_t

from cdtree._core.base.cancel cimport Flag
from cdtree._core.sorted.entries cimport Entry, Layout, SortedColumn


# These four are mirrored in `cdtree._fit.settings`, which documents them along with the other settings.
cdef enum:
    LEARN, SURROGATE, FRACTIONAL
cdef enum:
    BY_GAIN, C45_RATIO, C45_GAIN
cdef enum:
    TIDY_MIDPOINT, CART_MIDPOINT, C45_MIDPOINT
cdef enum:
    SQUARED, POISSON, ABSOLUTE

cdef extern from *:
    const double C45_MARGIN "1e-6"  # within which C4.5 counts weights, and gains in bits per unit of weight, as equal


cdef struct Problem:
    const SortedColumn* columns
    Py_ssize_t n_features
    Py_ssize_t n_lists  # columns whose sorted lists are kept: all, or none if they are gathered at each node
    Layout layout
    const Flag* cancelled  # once set, loops over columns end early

    # Targets and weights, by row number. `weights` is NULL when all are 1.
    int n_outputs  # labels or targets in a row
    int n_classes  # of all outputs together; 0 for regression
    int n_first_classes  # of the first output
    const int32_t* labels
    const double* targets
    const int32_t* ranks  # for absolute error: each target's place in its output's sorted order
    const double* weights
    const double* count_weights  # without CART's priors and costs: what surrogates count

    # A set of rows is summed up by `n_stats` numbers: each class's weight or, for regression, the weight, then each
    # output's weighted sum of y - mean, then each one's of |y - mean|. For Poisson, those last count the y above 0.
    int n_stats
    const double* means  # of the node at hand, or near them
    bint is_plain_regression  # one output, squared error
    const double* xlogx  # k ln k for k up to the number of rows, for entropy without weights

    # See `cdtree._fit.settings.Settings`.
    bint entropy, multiway, needs_gain
    int missing, choice, midpoint
    Py_ssize_t min_leaf, min_split, max_depth, max_surrogates, n_declared_classes
    double min_leaf_weight, min_impurity, min_gain, category_penalty, many_levels
    int loss
    Py_ssize_t max_leaves, max_features
    bint random_cuts, shuffles
    const int8_t* directions  # NULL if there are none


cdef struct Link:
    double target  # less the node's median
    double weight
    int32_t before, after


cdef struct Medians:
    # Scratch for absolute error; see medians.pyx.
    Py_ssize_t n  # the node's rows
    Link* links  # per output, n + 2: the rows by rising target, between two ends
    int32_t* places  # by row and output: where its link is
    int32_t* order
    uint64_t* items
    double* costs  # by position of a cut: the error of both sides
    double* sides[2]  # likewise, each side's median. Only with `directions`


cdef struct Search:
    Problem problem

    # The node. If lists are kept, column j's entries are lists[j * stride :][:n].
    const Entry* lists
    Py_ssize_t stride
    Py_ssize_t n
    double mean
    double impurity
    double tolerance  # gains this close to the best are tied with it
    double* total
    uint64_t seed
    double lowest, highest  # under `directions`, the bounds on the children's predictions
    double drawn  # the last random threshold

    double* nothing  # the stats of no rows

    # Scratch. Each of the first four holds one set of stats.
    double* known
    double* missing
    double* left
    double* right
    int32_t* counts  # one per class
    int32_t* class_totals  # of the node, then of a column's known rows
    double* inverse_shares  # likewise
    double* total_terms  # likewise, with one more each
    double* terms  # one per class
    double residuals[4]  # likewise, two each
    double* prefix  # the stats before each block of a scan
    double* bounds  # one per block
    Medians medians


cdef struct Cut:
    # The best test found so far on one column. A candidate is recorded only if its gain exceeds `floor`.
    double floor
    bint first_only  # stop at the first such candidate
    bint found
    int32_t feature
    double gain
    double runner_up  # the best gain among the candidates listed earlier
    Py_ssize_t position  # numeric: how many known entries go left
    double left_weight
    bint missing_left
    double charge  # what has been taken off the gain for the number of candidates
    double split_info  # the entropy of the branches' weights, for C4.5


cdef inline Cut new_cut(double floor, bint first_only) noexcept nogil:
    return Cut(floor, first_only, False, 0, -1, -1, 0, 0, False, 0, 0)


cdef inline double count_weight(const Problem* problem, Entry entry) noexcept nogil:
    return 1 if problem.count_weights == NULL else problem.count_weights[entry & problem.layout.row_mask]


cdef extern from "math.h":
    const double INFINITY


cdef inline bint offer(Cut* cut, double gain) noexcept nogil:
    """Record the gain if it is the best yet. The caller then records where it was found."""
    if not gain > cut.floor:
        return False
    cut.found = True
    cut.runner_up = cut.gain
    cut.gain = gain
    cut.floor = INFINITY if cut.first_only else gain
    return True
