"""What a set of rows is summed up by, and how such statistics are scored. Nothing here knows where the rows are.

The *stats* of a set are `n_stats` numbers. For classes they are each class's weight. For regression they are the
weight, then each output's weighted sum of y - mean, then each one's of |y - mean|; for Poisson, those last count the
y above 0.
"""

from cdtree._core.base.settings cimport SQUARED


cdef struct Criterion:
    int n_outputs
    int n_classes  # of all outputs together; 0 for regression
    int n_first_classes  # of the first output
    int n_stats
    bint entropy  # otherwise Gini, or the `loss`
    int loss
    bint is_plain_regression  # one output, squared error
    double l2  # added to a set's weight in the score of plain regression, which shrinks its value towards 0
    const double* means  # what regression's sums are taken about: the node's means, or values near them
    const double* xlogx  # k ln k for every k that can occur, if the stats are whole counts; otherwise NULL


cdef inline Criterion new_criterion(int n_classes, int n_outputs, bint entropy, int loss) noexcept nogil:
    """With several outputs of classes, the caller sets `n_first_classes`."""
    return Criterion(
        n_outputs, n_classes, n_classes, n_classes or 1 + 2 * n_outputs, entropy, loss,
        n_classes == 0 and n_outputs == 1 and loss == SQUARED, 0, NULL, NULL,
    )
