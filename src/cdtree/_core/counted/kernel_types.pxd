"""What `kernels` and its twin take and give."""

cdef enum:
    FEW_ROWS = 24  # from here on, comparing all pairs costs more than it saves
    MAX_DEVIATIONS = 8
    CHUNK = 4  # columns that are searched together
    # Rows that are. A node's are padded to a multiple, so that its loops have lengths that are easy to predict.
    QUAD = 4


cdef struct FewRows:
    Py_ssize_t n  # with the padding: copies of the first row, of weight 0
    Py_ssize_t n_deviations
    double weight  # summed in the order of the rows
    double least_weight  # of a side
    # Whether each deviation has its row's weight added. The weights are then whole, and the deviations are scaled so
    # that no sum of them reaches a half. So rounding a sum takes it apart again.
    bint is_packed
    double weights[FEW_ROWS]
    double deviations[MAX_DEVIATIONS][FEW_ROWS]  # for the target or for each class: each row's, from the mean


cdef struct CountedKernels:
    void (*try_every_row)(
        const FewRows* rows, Py_ssize_t n_chunks, const double* values, double* gains, double* highest
    ) noexcept nogil
