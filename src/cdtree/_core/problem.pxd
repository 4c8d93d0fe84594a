"""What split search reads: the learning problem, the node at hand, and one worker's scratch space."""

from libc.stdint cimport int32_t

from cdtree._core.cancel cimport Flag
from cdtree._core.entries cimport Entry, Layout, SortedColumn


# These three are mirrored in `cdtree._grow`, which documents them along with the other settings.
cdef enum:
    LEARN, SURROGATE, FRACTIONAL
cdef enum:
    BY_GAIN, C45_RATIO, C45_GAIN
cdef enum:
    TIDY_MIDPOINT, CART_MIDPOINT, C45_MIDPOINT


cdef struct Problem:
    const SortedColumn* columns
    Py_ssize_t n_features
    Layout layout
    const Flag* cancelled  # once set, loops over columns end early

    # Targets and weights, by row number. `weights` is NULL when all are 1.
    int n_classes  # 0 for regression
    const int32_t* labels
    const double* targets
    const double* weights
    const double* count_weights  # without CART's priors and costs: what surrogates count

    # A set of rows is summed up by `n_stats` numbers: each class's weight or, for regression, the weight,
    # then the weighted sums of y - mean and of |y - mean|, where the mean is the node's.
    int n_stats
    const double* xlogx  # k ln k for k up to the number of rows, for entropy without weights

    # See `cdtree._grow.Settings`.
    bint entropy, multiway, needs_gain
    int missing, choice, midpoint
    Py_ssize_t min_leaf, min_split, max_depth, max_surrogates, n_declared_classes
    double min_leaf_weight, min_impurity, min_gain, category_penalty, many_levels


cdef struct Search:
    Problem problem

    # The node. Column j's entries are lists[j * stride :][:n].
    const Entry* lists
    Py_ssize_t stride
    Py_ssize_t n
    double mean
    double impurity
    double tolerance  # gains this close to the best are tied with it
    double* total

    double* nothing  # the stats of no rows

    # Scratch. Each of the first four holds one set of stats.
    double* known
    double* missing
    double* left
    double* right
    int32_t* counts  # one per class
    int32_t* class_totals  # of the node, then of a column's known rows
    double* inverse_shares  # likewise
    double residuals[4]  # likewise, two each
    double* prefix  # the stats before each block of a scan
    double* bounds  # one per block


cdef struct Cut:
    # The best test found so far on one column. A candidate is recorded only if its gain exceeds `floor`.
    double floor
    bint first_only  # stop at the first such candidate
    bint found
    double gain
    double runner_up  # the best gain among the candidates listed earlier
    Py_ssize_t position  # numeric: how many known entries go left
    double left_weight
    bint missing_left
    double charge  # what has been taken off the gain for the number of candidates
    double split_info  # the entropy of the branches' weights, for C4.5


cdef inline Cut new_cut(double floor, bint first_only) noexcept nogil:
    return Cut(floor, first_only, False, -1, -1, 0, 0, False, 0, 0)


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
