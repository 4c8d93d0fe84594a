"""What split search reads: the learning problem, the node at hand, and one worker's scratch space."""

from libc.stdint cimport int32_t

from cdtree._core.entries cimport Entry, Layout, SortedColumn


cdef struct Problem:
    const SortedColumn* columns
    Py_ssize_t n_features
    Layout layout

    # Targets and weights, by row number. `weights` is NULL when all are 1.
    int n_classes  # 0 for regression
    const int32_t* labels
    const double* targets
    const double* weights

    # A set of rows is summed up by `n_stats` numbers: each class's weight or, for regression, the weight,
    # then the weighted sums of y - mean and of |y - mean|, where the mean is the node's.
    int n_stats
    bint entropy  # in nats; otherwise Gini or squared error
    const double* xlogx  # k ln k for k up to the number of rows, if `entropy`

    Py_ssize_t min_leaf  # rows on each side of a split
    double min_leaf_weight
    Py_ssize_t min_split
    Py_ssize_t max_depth
    double min_gain  # impurities and gains are totals over a node's rows, not means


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
    int32_t* counts  # two per class
    double residuals[2]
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
    bint missing_left


cdef inline Cut new_cut(double floor, bint first_only) noexcept nogil:
    return Cut(floor, first_only, False, -1, -1, 0, False)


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
