"""What the grower and the holders of the rows tell each other.

Each row's gradient and hessian are rounded to whole numbers of a *unit* that is about 1/256 of their mean size. Their
sums are then exact, so a tree does not depend on how the rows are shared among threads or machines.

A *histogram* is three arrays of such sums: of the negated gradients, of the hessians, and of the rows. Each column has
a bin for each range of values and then one for missing values, and its sums run on from bin to bin. The arrays are
followed by the *totals*.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cpdef enum Objective:
    SQUARED_ERROR, QUANTILE, TWEEDIE, LOGISTIC_LOSS, SOFTMAX_LOSS

cpdef enum Step:
    START  # work out the gradients, make all rows leaf 0, and count them
    SPLIT  # move a leaf's right side to a new leaf; then count, unless the leaf to count is -1
    COUNT
    RESIDUALS  # count each leaf's residuals into buckets
    ADD  # add each leaf's value to its rows' scores

cdef enum:
    # The totals. The last two are set only by START.
    GRADIENTS, HESSIANS, ROWS, SIZES, SQUARES, N_TOTALS

cdef enum:
    CHUNK_BINS = 32  # share one upper bound
    N_BUCKETS = 1024  # of residuals
    LOSS_BITS = 26  # that a row's loss keeps after the point

cdef enum:
    # A row is packed into one integer: its gradient, its hessian and a 1. Up to BLOCK_ROWS of those can be added.
    BLOCK_ROWS = 8191
    HESSIAN_SHIFT = 13
    GRADIENT_SHIFT = 38
    MOST_UNITS = 4095
    LARGE = 2  # in place of the 1, in a row that has more units: its gradient is then the high half


cdef struct Command:
    Step step
    int32_t score  # the one that the tree feeds
    uint32_t seed  # of the round
    double gradient_unit, hessian_unit
    int32_t leaf, new_leaf, counted_leaf, column
    const uint8_t* goes_right  # by bin
    int32_t n_leaves
    const double* values  # by leaf


cdef struct Gradients:
    # Some rows of one score.
    Objective objective
    double parameter  # the quantile, or Tweedie's power
    Py_ssize_t n
    uint32_t first_row  # its number in the whole table
    const double* scores
    const double* targets
    const int32_t* labels
    const double* normalisers  # for the softmax: the logarithm of each row's sum of exp(score)
    const double* weights  # NULL if all are 1
    int64_t* packed
    float least_hessian  # in units


cdef struct Limits:
    # For a scan of bins, in units.
    double gradient, hessian, n_rows, l2, min_leaf


cdef struct BoostKernels:
    void (*pack_gradients)(const Gradients* rows, const Command* command, double* totals) noexcept nogil
    void (*sum_losses)(const Gradients* rows, Py_ssize_t stride, int64_t* halves) noexcept nogil
    void (*normalise)(const double* scores, Py_ssize_t n, Py_ssize_t stride, int n_scores, double* out) noexcept nogil
    void (*unpack)(const uint64_t* running, Py_ssize_t n, double* sums, Py_ssize_t stride, bint is_first) noexcept nogil
    void (*subtract)(double* sums, const double* part, Py_ssize_t n) noexcept nogil
    void (*score_cuts)(
        const double* sums, Py_ssize_t stride, Py_ssize_t n_chunks, const Limits* limits, double* scores,
        double* highest,
    ) noexcept nogil
